//! What a dialogue promises across turns.

use super::*;

fn rule(toml: &str) -> Result<IdentifierRule, toml::de::Error> {
    toml::from_str(toml)
}

fn hear_with(call: &mut Call, text: &str, alternatives: &[&str]) {
    let alternatives: Vec<String> = alternatives.iter().map(|&text| text.to_owned()).collect();
    call.hear(Utterance { alternatives: &alternatives, ..Utterance::new(0, Speaker::Caller, text) });
}

#[test]
fn a_correction_leaves_one_current_value_and_keeps_the_old_one_as_superseded() {
    let call = Call::new("fr-FR").converse("A: Votre nom ? | Dupont | A: Dupont ? | non, Dupond avec un D");
    let names: Vec<_> = call.dialogue.facts().iter().map(|fact| (&*fact.value, fact.status, fact.message)).collect();
    assert_eq!(names, [("Dupont", Status::Superseded, Some(1)), ("Dupond", Status::Stated, Some(3))]);
}

#[test]
fn a_wrong_read_back_overwrites_nothing_and_is_no_fact() {
    for answer in ["oui", "non", "", "euh je ne sais pas"] {
        let script = format!("A: Votre numéro de contrat ? | AB 00 47 29 | A: AB 00 47 99, c'est bien ça ? | {answer}");
        let call = Call::new("fr-FR").converse(&script);
        assert_eq!(call.values(Kind::Identifier), ["AB004729"], "{answer}");
        assert!(call.standing().all(|fact| fact.status == Status::Stated), "{answer}");
    }
}

#[test]
fn a_promise_that_was_cut_off_is_no_commitment() {
    let whole = Call::new("en-GB").converse("A: I'm sorry about that. I'll refund you tomorrow.");
    assert_eq!(whole.values(Kind::Commitment), ["I'll refund you tomorrow"]);
    assert_eq!(Call::new("en-GB").converse("A: I'm sorry about that. I'll").values(Kind::Commitment), [""; 0]);
}

#[test]
fn small_talk_gives_no_fact() {
    let call = Call::new("fr-FR").converse(
        "A: Un instant. | il fait un temps magnifique chez vous aussi | A: Oui. | mes deux chats dorment au soleil",
    );
    assert_eq!(call.dialogue.facts(), []);
    let call =
        Call::new("en-US").converse("A: One moment. | lovely weather we're having | my two cats are asleep in the sun");
    assert_eq!(call.dialogue.facts(), []);
}

#[test]
fn attempts_and_alternatives_are_weighed_together() {
    let mut call = Call::new("en-GB").converse("A: What's your postcode?");
    hear_with(&mut call, "and 7 6 a bee", &["m 7 6 a b"]);
    let mut call = call.converse("A: Sorry, could you repeat that?");
    hear_with(&mut call, "7 6 a b", &["n 7 6 a b"]);
    let mut call = call.converse("A: Please spell it. | november seven six alpha | A: And your name?");
    assert_eq!(call.values(Kind::Postcode), ["N7 6AB"]);

    hear_with(&mut call, "Helen right", &["Ellen Wright", "Helen Wright"]);
    let call = call.converse("A: Could you spell your name? | h EL e n w r i g h tea");
    assert_eq!(call.values(Kind::Name), ["Helen Wright"]);

    let call = call.converse("A: Date of birth? | the 14th of March | A: Again, please. | of March 1981");
    assert_eq!(call.values(Kind::BirthDate), ["1981-03-14"]);
}

#[test]
fn a_value_is_sure_only_if_it_was_heard_cleanly_and_nothing_contradicts_it() {
    let is_uncertain = |question: &str, attempts: &[(&str, &[&str])]| {
        let mut call = Call::new("en-GB");
        for (text, alternatives) in attempts {
            call = call.converse(&format!("A: {question}"));
            hear_with(&mut call, text, alternatives);
        }
        call.standing().find(|fact| !fact.kind.is_statement()).unwrap().uncertain
    };
    let (policy, birth) = ("Your policy number?", "Your date of birth?");
    assert!(!is_uncertain(policy, &[("AB 4729", &["a b 47 29"])]));
    assert!(is_uncertain(policy, &[("AB 4729", &["AB 4739"])]));
    assert!(!is_uncertain(policy, &[("AB 4729", &["AB 4739"]), ("AB 4729", &[])]));
    assert!(is_uncertain(policy, &[("AB 4729", &[]), ("AB 4739", &[])]));
    assert!(is_uncertain("Hello.", &[("my reference is 456789", &["my reference is 456780"])]));
    assert!(is_uncertain("Your phone number?", &[("07700 9004", &[]), ("07700 9004", &[])]));
    assert!(is_uncertain(birth, &[("the 14th of March", &[]), ("of March 1981", &[])]));
}

#[test]
fn a_correction_that_fits_nowhere_keeps_both_hearings() {
    let call = Call::new("en-GB").converse("A: Your reference? | 41 42 43 | no, 49");
    let facts: Vec<_> = call.standing().map(|fact| (&*fact.value, &*fact.said, fact.uncertain)).collect();
    assert_eq!(facts, [("414243", "41 42 43, no, 49", true)]);
}

#[test]
fn an_alternative_gives_the_value_that_the_transcript_lacks() {
    let mut call = Call::new("fr-FR").converse("A: Votre téléphone ?");
    hear_with(&mut call, "zéro six douze trente-quatre cinquante si", &["06 12 34 56 78"]);
    assert_eq!(call.values(Kind::Phone), ["+33612345678"]);
}

#[test]
fn keys_answer_the_question_and_a_menu_choice_is_no_fact() {
    let keyed = |script: &str, keys: &str| {
        let mut call = Call::new("fr-FR").converse(script);
        assert!(!call.hear(Utterance { keypad: true, ..Utterance::new(0, Speaker::Caller, keys) }).courtesy);
        call.standing().map(|fact| format!("{} {}", fact.kind, fact.value)).collect::<Vec<_>>()
    };
    assert_eq!(keyed("A: Tapez votre numéro de client.", "0047291#"), ["identifier 0047291"]);
    assert_eq!(keyed("A: Tapez votre date de naissance.", "27091979#"), ["birth_date 1979-09-27"]);
    assert_eq!(keyed("A: Bonjour.", "4729"), ["identifier 4729"]);
    assert_eq!(keyed("A: Pour un sinistre, tapez 2.", "2"), [""; 0]);
}

#[test]
fn an_operators_identifier_is_read_by_its_cue_its_shape_and_its_checksum() {
    let rules = || {
        vec![
            rule("label = 'policy'\ncues = ['garantie habitation']\nshape = 'HB#{8}'").unwrap(),
            rule("label = 'badge'\ncues = ['badge']\nshape = '#{6}'\nchecksum = 'luhn'").unwrap(),
        ]
    };
    let heard = |script: &str| {
        let call = Call::with_rules("fr-FR", rules()).converse(script);
        let fact = call.standing().find(|fact| fact.kind == Kind::Identifier).unwrap();
        (fact.label.clone().unwrap(), fact.value.clone(), fact.uncertain)
    };
    let fact = |label: &str, value: &str, uncertain| (label.to_owned(), value.to_owned(), uncertain);
    assert_eq!(heard("j'ai h b 00 47 29 16 sous les yeux"), fact("policy", "HB00472916", false));
    assert_eq!(heard("A: Votre garantie habitation ? | 00 47 29 16"), fact("policy", "HB00472916", false));
    // Only 80 then 17 has six digits and the right check digit.
    assert_eq!(heard("mon badge c'est douze quatre vingt dix sept"), fact("badge", "128017", false));
    assert_eq!(heard("mon badge c'est 148018"), fact("badge", "148018", true));
}

#[test]
fn a_faulty_rule_is_refused_with_its_cause() {
    for (toml, cause) in [
        ("label = ''\nshape = '#'", "label"),
        ("label = 'a'\nshape = '[0-9]+'", "use # for a digit"),
        ("label = 'a'\nshape = '#{9,2}'", "count"),
        ("label = 'a'\nshape = ''", "1 to 64"),
        ("label = 'a'\nshape = '#'\ncues = ['?']", "at least one word"),
        ("label = 'a'\nshape = '#'\nchecksum = 'crc'", "luhn"),
    ] {
        let error = rule(toml).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_call_keeps_a_bounded_number_of_facts_and_loses_the_least_important() {
    let mut call = Call::new("en-US").converse("A: Your name? | Ada Byron | A: Your policy number? | AB 004729");
    for price in 0..2 * FACTS_MAX {
        call = call.converse(&format!("A: That one is ${price}.99."));
    }
    assert_eq!(call.dialogue.facts().len(), FACTS_MAX);
    assert_eq!((call.values(Kind::Name), call.values(Kind::Identifier)), (vec!["Ada Byron"], vec!["AB004729"]));
}

#[test]
fn a_clone_is_not_touched_by_later_turns_and_shares_unchanged_facts() {
    let before = Call::new("fr-FR").converse("je m'appelle Léa Roux | mon numéro est le 06 12 34 56 78");
    let after = before.clone().converse("non pardon le 06 12 34 56 79");
    assert_eq!((before.values(Kind::Phone), after.values(Kind::Phone)), (vec!["+33612345678"], vec!["+33612345679"]));
    assert!(Arc::ptr_eq(&before.dialogue.facts()[0], &after.dialogue.facts()[0]));
}
