use super::*;
use crate::speech::{Fact, Kind, Locale, Source};

const PHONE: &str = "+33612345678";

fn said(kind: Kind, value: &str) -> Fact {
    Fact::new(kind, value, Source::Caller)
}

fn person(name: &str, contract: &str) -> History {
    let profile = Profile {
        id: name.into(),
        customer_id: Some(format!("C-{contract}")),
        name: Some(name.into()),
        phones: vec![PHONE.into()],
        facts: vec![said(Kind::Identifier, contract)],
        call_count: 1,
        ..Profile::default()
    };
    let record = CallRecord { reason: Some(format!("cancel contract {contract}")), ..CallRecord::default() };
    History { profile, records: vec![record], open_follow_ups: Vec::new() }
}

#[test]
fn a_number_is_the_same_however_it_is_typed() {
    for phone in ["06 12 34 56 78", "06.12.34.56.78", "0033612345678", " +33 (0)6 12 34 56 78 "] {
        let identity = Identity::of_request(RawIdentity { phone, ..RawIdentity::default() }, "FR").unwrap();
        assert_eq!(identity.phone.as_deref(), Some(PHONE), "{phone}");
    }
}

#[test]
fn a_request_must_name_somebody_but_a_call_need_not() {
    for phone in ["", "  ", "anonymous", "+266696687", "+17378742833", "0000000000", "+33999999999"] {
        let raw = RawIdentity { phone, customer_id: " ", ..RawIdentity::default() };
        assert!(Identity::of_request(raw, "FR").is_err(), "{phone}");
        assert!(Identity::of_call(raw, "FR").unwrap().is_empty(), "{phone}");
    }
}

#[test]
fn names_survive_speech_recognition_but_tell_relatives_apart() {
    for (a, b, same) in [
        ("Hélène Dupont", "DUPONT helene", true),
        ("Marie Dupont", "Marie Dupond", true),
        ("Marie Dupont", "Dupont", true),
        ("Jean Dupont", "Jeanne Dupont", false),
        ("Maria Rossi", "Mario Rossi", false),
        ("Maria", "Mario", false),
        ("Marie Dupont", "", false),
    ] {
        assert_eq!(names::compatible(a, b), same, "{a} and {b}");
    }
}

#[test]
fn only_a_full_name_names_a_person() {
    for (a, b, same) in [
        ("Claire Fontaine", "FONTAINE claire", true),
        ("Marie Claire Dupont", "Marie Dupont", true),
        ("Marie Dupont", "Marie Dupond", true),
        ("Luc Le Gall", "Luc le Gall", true),
        ("Claire Fontaine", "Fontaine", false),
        ("Claire de la Fontaine", "de la Fontaine", false),
        ("Anne Martin Dupont", "Martin Dupont", false),
        ("Jean-Pierre Roux", "Jean-Pierre", false),
        ("Le Gall", "Le Gall", false),
    ] {
        assert_eq!(names::same_person(a, b), same, "{a} and {b}");
    }
}

#[test]
fn a_contact_from_version_1_is_confirmed_by_a_line_or_by_its_place() {
    let record = |line: &str, heard: &[&str]| CallRecord {
        phone: Some(line.into()),
        facts: heard.iter().map(|number| said(Kind::Phone, number)).collect(),
        ..CallRecord::default()
    };
    let records = [record("line", &["crm", "overheard", "later line"]), record("later line", &[])];
    let phones = ["crm", "crm 2", "line", "overheard", "later line"].map(String::from).to_vec();
    for (call_count, expected) in [(2, &["overheard"][..]), (3, &["crm 2", "overheard"])] {
        let mut profile = Profile { phones: phones.clone(), call_count, ..Profile::default() };
        profile.mark_overheard_contacts(&records);
        assert_eq!(profile.unconfirmed_contacts, expected);
    }
}

#[test]
fn disclosure_follows_the_policy_and_what_the_caller_has_shown() {
    use Disclosure::{Full, Greeting, Nothing, Number};
    use Recognition::{CallerId, Confirm, Host};
    let household = [person("Marie Dupont", "0047112"), person("Paul Dupont", "0099334")];
    let marie = Some("Marie Dupont");
    for (recognition, people, vouched_id, name, identifier, expected) in [
        (Confirm, 1, None, "", "", (None, Number)),
        (Confirm, 2, None, "Marie Dupont", "", (marie, Greeting)),
        (Confirm, 2, None, "Dupont", "", (None, Number)),
        (Confirm, 2, None, "Dupont", "00 47 112", (marie, Full)),
        (Confirm, 2, None, "Marie Dupont", "0099334", (marie, Greeting)),
        (Confirm, 1, None, "Luc Martin", "0047112", (None, Number)),
        (Confirm, 2, Some("C-0047112"), "", "", (marie, Full)),
        (Confirm, 1, Some("C-new"), "Marie Dupont", "", (None, Nothing)),
        (CallerId, 1, None, "", "", (marie, Full)),
        (CallerId, 1, None, "Luc Martin", "", (None, Number)),
        (CallerId, 2, None, "", "", (None, Number)),
        (Host, 1, None, "Marie Dupont", "0047112", (None, Nothing)),
        (Host, 1, Some("C-0047112"), "", "", (marie, Full)),
    ] {
        let candidates = Candidates { profiles: household[..people].to_vec(), ..Candidates::default() };
        let identity =
            Identity { phone: Some(PHONE.into()), customer_id: vouched_id.map(Into::into), ..Identity::default() };
        assert!(!Direction::Outbound.vouches(&identity, None));
        let facts = [said(Kind::Name, name), said(Kind::Identifier, identifier)];
        let facts = facts.iter().filter(|fact| !fact.value.is_empty());
        let policy = Policy { recognition, ..Policy::default() };
        let found = recognise(&policy, &identity, Direction::Inbound.vouches(&identity, None), &candidates, facts);
        assert_eq!((found.profile_id.as_deref(), found.disclosure), expected, "{recognition:?} {name} {identifier}");
    }
}

#[test]
fn a_greeting_does_not_give_away_the_proof() {
    let candidates = Candidates { profiles: vec![person("Marie Dupont", "0047112")], ..Candidates::default() };
    let recognised = Recognised { profile_id: Some("Marie Dupont".into()), disclosure: Disclosure::Greeting };
    let text = render(
        &candidates,
        &recognised,
        &crate::speech::Locale::parse("en").unwrap(),
        &jiff::Timestamp::UNIX_EPOCH.in_tz("UTC").unwrap(),
    )
    .join("\n");
    assert!(text.contains("cancel contract") && !text.contains("47112"), "{text}");
}

#[test]
fn ibans_health_and_words_as_said_are_not_stored_by_default() {
    let facts = [
        said(Kind::Iban, "FR7630006000011234567890189"),
        said(Kind::Decision, "virement sur FR76 3000 6000 0112 3456 7890 189"),
        said(Kind::Reason, "je suis à l'hôpital pour un cancer"),
        Fact { said: "soixante-quinze zéro onze".into(), ..said(Kind::Postcode, "75011") },
    ];
    let mut record = CallRecord::build(EndedCall { locale: "fr-FR".into(), ..EndedCall::default() }, &facts);
    let mut allowed = record.clone();
    Policy::default().admit(&mut record);
    assert_eq!((record.reason, record.decisions, record.facts), (None, vec![], vec![said(Kind::Postcode, "75011")]));

    toml::from_str::<Policy>("store_health = true\nstored_kinds = ['reason', 'iban']").unwrap().admit(&mut allowed);
    assert_eq!((allowed.reason.is_some(), &allowed.facts[..]), (true, &facts[..1]));
}

#[test]
fn a_policy_refuses_unknown_keys_and_absurd_retention() {
    assert_eq!(toml::from_str(""), Ok(Policy::default()));
    for text in ["retention = 30", "retention_days = 0", "remember = 'always'", "stored_kinds = ['card']"] {
        assert!(toml::from_str::<Policy>(text).is_err(), "{text}");
    }
}

#[test]
fn the_notice_states_the_retention_and_its_version_names_its_words() {
    let policy = Policy { retention_days: 30, ..Policy::default() };
    for (tag, words, version) in
        [("fr-BE", "30 jours", "1/fr/unless_refused/30"), ("de", "30 days", "1/en/unless_refused/30")]
    {
        let notice = notice(&policy, &Locale::parse(tag).unwrap()).unwrap();
        assert!(notice.text.contains(words) && notice.version == version, "{notice:?}");
    }
}
