//! What a value is for, whose it is, and whether it still stands.

use super::*;

/// Each script, the kind to look at, and the facts of that kind as `describe` writes them, oldest first.
fn check(locale: &str, describe: fn(&Fact) -> Option<String>, cases: &[(&str, Kind, &[&str])]) {
    let mut faults = Vec::new();
    for (script, kind, expected) in cases {
        let call = Call::new(locale).converse(script);
        let facts = call.dialogue.facts().iter().filter(|fact| fact.kind == *kind);
        let got: Vec<String> = facts.filter_map(|fact| describe(fact)).collect();
        if got != *expected {
            faults.push(format!("{script}\n    got {got:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn current(fact: &Fact) -> Option<String> {
    let offered = if fact.status == Status::Offered { " offered" } else { "" };
    let due = fact.due.map(|due| format!(" due {due}")).unwrap_or_default();
    fact.stands().then(|| format!("{}{offered}{due}", fact.value))
}

#[test]
#[rustfmt::skip]
fn a_refused_or_changed_value_gives_way_to_the_next() {
    use Kind::*;
    check("en-GB", current, &[
        ("a table at 14:00 | A: 14:00 is full. | How about 13:00?", Time, &["13:00"]),
        ("a table at 14:00 | A: Sorry, that is not available. | How about 13:00?", Time, &["13:00"]),
        ("a table at 14:00 | A: I'm afraid not. | Try 13:00 then", Time, &["13:00"]),
        ("a table at 14:00 | A: 14:00 is full. How about 13:00?", Time, &["13:00 offered"]),
        ("a table at 14:00 | A: How about 13:00? | Yes", Time, &["13:00"]),
        ("a table at 14:00 | A: How about 13:00? | No", Time, &["14:00"]),
        ("Friday at 14:00 | A: That is full. | 13:00 then", Date, &["2026-03-13"]),
        ("Friday at 14:00 | A: We are full. | Saturday then", Date, &["2026-03-14"]),
        ("A: I have 13:30 or 15:45. | the later one", Time, &["15:45"]),
        ("A: Thursday at 13:00 or Friday at 15:00? | Thursday", Time, &["13:00"]),
        ("A: I have 13:30 or 15:45. | hmm | A: You are booked for 13:30.", Time, &["13:30"]),
        ("at 14:00 please | A: Okay. | can we push it back to 15:00", Time, &["15:00"]),
        ("I need to move my appointment on Thursday | A: How about Friday? | fine", Date, &["2026-03-13"]),
        ("A: That is a refund of £10.95. | and the bread | A: The refund is £14.45.", Amount, &["14.45 GBP"]),
        ("at 14:00 | A: I can't do 14:00. I could do 15:00. | okay", Time, &["15:00"]),
        ("I can pay £300 | A: £300. Shall I schedule it? | Hmm, £225 is more realistic", Amount, &["225.00 GBP"]),
        ("A: 13:00 or 15:00? | 15:00 | A: Your name? | on second thoughts, the first one", Time, &["13:00"]),
        // Values with different purposes both stand.
        ("A: The refund is £10. | okay | A: The fee is £4.", Amount, &["10.00 GBP", "4.00 GBP"]),
        ("I arrive on Thursday | A: We have no parking. When do you leave? | Friday", Date, &["2026-03-12", "2026-03-13"]),
        ("any time after 14:00 | A: How about 15:00? | Yes", Time, &["14:00", "15:00"]),
    ]);
    check("fr-FR", current, &[
        ("une table à 20 h | A: Nous sommes complets à 20 h. Il me reste 19 h ou 21 h 30. | le deuxième", Time, &["21:30"]),
        ("jeudi | A: Jeudi est complet. Vendredi, cela vous irait ? | oui", Date, &["2026-03-13"]),
        ("A: Je vous propose jeudi. | non, vendredi", Date, &["2026-03-13"]),
        ("A: Le total est de 56 euros. | enlevez le riz | A: Cela fait 53 euros.", Amount, &["53.00 EUR"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_decision_holds_the_answer_and_goes_with_its_promise_when_taken_back() {
    use Kind::*;
    let changed = "I'll take the refund | A: I will refund you today. | actually no give me the credit instead";
    check("en-GB", current, &[
        (changed, Decision, &["actually no give me the credit instead"]),
        (changed, Commitment, &[]),
        ("I'll take the refund | A: Your postcode? | N1 9GU no sorry N1 9GA", Decision, &["I'll take the refund"]),
        ("A: Would you like to cancel your policy? | Yes please", Decision, &["Would you like to cancel your policy? Yes"]),
        ("A: Do you want to cancel or keep your policy? | Okay, keep it", Decision, &["Do you want to cancel or keep your policy? “Okay, keep it”"]),
    ]);
    check("fr-FR", current, &[
        ("A: Voulez-vous résilier votre contrat ? | D'accord, je le garde", Decision, &["Voulez-vous résilier votre contrat ? “D'accord, je le garde”"]),
        ("A: Voulez-vous résilier votre contrat ? | Oui | A: Bien. | Non, attendez, je me suis trompée, je le garde", Decision, &["Non, attendez, je me suis trompée, je le garde"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn follow_ups_places_and_the_reason_are_kept() {
    use Kind::*;
    check("en-GB", current, &[
        ("A: The loss adjuster will visit on Monday at 9 am.", Commitment, &["The loss adjuster will visit on Monday at 9 am due 2026-03-16"]),
        ("A: I'll ask the manager to call you back by Friday.", Commitment, &["I'll ask the manager to call you back by Friday due 2026-03-13"]),
        ("A: It will be £20 on Monday. Will you be in on Friday?", Commitment, &[]),
        ("A: the place is called the blue heron is that okay", Place, &["the blue heron"]),
        ("A: How can I help? | hang on, the dog is barking | I need to change my address", Reason, &["I need to change my address"]),
        ("A: Acme Heating, good morning. | the boiler makes a banging noise", Reason, &["the boiler makes a banging noise"]),
    ]);
    check("fr-FR", current, &[
        ("A: L'expert examinera la toiture lundi.", Commitment, &["L'expert examinera la toiture lundi due 2026-03-16"]),
        ("A: Bonjour. | j'aurais voulu vous poser une question | A: Oui ? | je voudrais résilier mon contrat", Reason, &["je voudrais résilier mon contrat"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_is_the_caller_s_only_if_nothing_says_otherwise() {
    use Kind::*;
    let owner = |fact: &Fact| fact.stands().then(|| format!("{:?}", fact.owner));
    check("en-GB", owner, &[
        ("I live at 4 Mill Road | before that I lived at 9 High Street | my sister lives at 2 Park Lane", Address, &["Caller", "Former", "Other"]),
        ("A: Your postcode? | N1 9GU | A: Your postcode again? | my address is 4 Mill Road N1 9GA", Address, &["Caller"]),
        ("A: What is your address? | 4 Mill Road, N1 9GU", Postcode, &["Caller"]),
        ("A: What is your delivery address? | 4 Mill Road", Address, &["Unknown"]),
        ("A: I have 4 Mill Road. Is that your home address? | yes", Address, &["Caller"]),
        ("A: What is your emergency contact number? | 07700 900461", Phone, &["Other"]),
        ("A: What is your backup phone number? | 07700 900461", Phone, &["Unknown"]),
        ("Call me on 07700 900461, that's the hotel reception", Phone, &["Unknown"]),
        ("Call me on 07700 900461, that's my mobile", Phone, &["Caller"]),
        ("A: Which reference? | ML3028, which is hers. Mine's ML3064.", Identifier, &["Other", "Caller"]),
    ]);
    check("fr-FR", owner, &[
        ("j'habite au 4 rue des Lilas | j'ai eu un accident devant le 12 avenue Foch", Address, &["Caller", "Unknown"]),
        ("A: Quel est votre numéro d'urgence ? | 06 39 98 77 10", Phone, &["Unknown"]),
        ("A: Votre numéro d'urgence, la personne à prévenir ? | 06 39 98 77 10", Phone, &["Other"]),
        ("A: Son numéro ? | 06 39 98 77 10 | A: Et le vôtre ? | 06 39 98 12 34", Phone, &["Other", "Caller"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_value_has_a_purpose_or_the_words_around_it() {
    use Kind::*;
    let meaning = |fact: &Fact| Some(fact.purpose.clone().unwrap_or_else(|| format!("“{}”", fact.context)));
    check("en-GB", meaning, &[
        ("A: The refund is £14.45.", Amount, &["refund"]),
        ("A: The king prawn balti is £12.95.", Amount, &["“The king prawn balti is …”"]),
        ("A: When did the ceiling fall in? | yesterday", Date, &["“When did the ceiling fall in?”"]),
        ("the van came yesterday with parcel 4471 2209 inside", Date, &["“the van came … with parcel … inside”"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_bargain_is_followed_by_its_shape() {
    use Kind::*;
    let aside = "A: Anything to add? | nothing | ".repeat(7);
    let second_thoughts = format!("A: I have 12 March or 17 March. | the first one | {aside}A: Noted. | I can't make it. \
        Is the other one free? | A: I have 17 March. | yes please");
    check("en-GB", current, &[
        ("A: The fee is £25. | that's a bit steep | A: I can reduce the fee to £15. | okay", Amount, &["15.00 GBP"]),
        ("A: He could come at 14:00. | I'm not home until later | A: He could come at 17:00. | lovely, yes", Time, &["17:00"]),
        ("A: There is an activation fee of £25. | £25, really | A: I can reduce the activation fee to £10.", Amount, &["10.00 GBP"]),
        (&second_thoughts, Date, &["2026-03-17"]),
    ]);
    check("fr-FR", current, &[
        ("A: Je peux vous proposer 14 h. | je travaille, je ne suis pas là | A: J'ai 18 h. | oui très bien", Time, &["18:00"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_day_or_an_hour_is_read_against_those_under_discussion() {
    use Kind::*;
    check("en-GB", current, &[
        ("A: Your visit is on Tuesday 24 March. | can we move it to Thursday", Date, &["2026-03-26"]),
        ("A: You are booked for Friday 20 March at 2:40 pm. | okay | A: I've booked Friday at 2:40.", Time, &["14:40"]),
        ("A: You are booked for Friday 20 March. | okay | A: I've booked Friday.", Date, &["2026-03-20"]),
    ]);
    check("fr-FR", current, &[
        ("A: Il me reste 20 h 30. | va pour huit heures et demie", Time, &["20:30", "20:30"]),
        ("A: Le plombier passe jeudi.", Date, &["2026-03-12"]),
        ("il est venu jeudi passé", Date, &["2026-03-05"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn another_name_neither_replaces_the_caller_s_nor_gets_a_role_that_is_not_theirs() {
    use Kind::*;
    let named = |fact: &Fact| fact.stands().then(|| format!("{} {}", fact.value, fact.label.as_deref().unwrap_or("-")));
    let en = "A: Your full name? | anna brook | A: Go on. | fine | A: Yes? | one more thing | A: Whose name goes on the card?";
    let fr = "A: Votre nom ? | Paul Ferrand | A: Merci. | voilà | A: Quel est son nom ?";
    check("en-GB", named, &[(&format!("{en} | they would think it's me so put harold"), Name, &["Anna Brook -"])]);
    check("fr-FR", named, &[
        (&format!("{fr} | Odile Marty. Elle ne s'appelle pas comme moi, elle a repris son nom. M, A, R, T, Y."), Name, &["Paul Ferrand -"]),
        ("C'est le numéro de sa mère, Odile Marty.", Person, &["Odile Marty -"]),
        ("C'est le numéro de ma mère, Odile Marty.", Person, &["Odile Marty mother"]),
        ("Et le docteur voulait une ordonnance.", Person, &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn no_value_is_made_of_words_that_are_not_one() {
    use Kind::*;
    check("fr-FR", current, &[
        ("bonjour madame tessier monique tessier je voulais savoir", Name, &["Monique Tessier"]),
        ("Le premier que vous m'avez proposé est toujours libre ?", Date, &[]),
    ]);
    check("en-GB", current, &[
        ("A: Your number? | 07700 900152 | A: That's 07700 900152? | i flipped the last two so 07700 900125", Phone, &["+447700900125"]),
    ]);
    let call = Call::new("en-GB").converse("Mine is 07700 900118, but it's indoors, so don't use that.");
    assert!(call.dialogue.privacy_request().is_none());
}

#[test]
fn a_successful_tool_call_confirms_its_arguments_and_names_their_purpose() {
    let mut call = Call::new("en-GB").converse("Thursday at 14:00 for 4, or else Friday");
    call.dialogue.hear_tool_success("book_table", r#"{"slot": {"start": "2026-03-12T14:00:00"}, "guests": 4}"#, &[]);
    let facts: Vec<_> = call.standing().map(|fact| (&*fact.value, fact.certainty(), fact.purpose.as_deref())).collect();
    let booked = |value| (value, Certainty::Confirmed, Some("book table start"));
    assert_eq!(facts, [booked("2026-03-12"), booked("14:00"), ("2026-03-13", Certainty::Heard, None)]);
}
