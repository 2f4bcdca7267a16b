//! Whose a number, an address or a name is.

use super::*;

/// Each script, and the owners of the values that the caller gave in it.
fn check(locale: &str, cases: &[(&str, &[Owner])]) {
    let heard = |script: &str| {
        let call = Call::new(locale).converse(script);
        let told = call
            .standing()
            .filter(|fact| matches!(fact.kind, Kind::Phone | Kind::Email | Kind::Identifier | Kind::BirthDate));
        told.map(|fact| fact.owner).collect::<Vec<_>>()
    };
    let faults: Vec<_> = cases
        .iter()
        .filter(|(script, owners)| heard(script) != *owners)
        .map(|(script, _)| (script, heard(script)))
        .collect();
    assert_eq!(faults, []);
}

#[test]
fn a_french_number_is_the_caller_s_only_when_given_as_such() {
    use Owner::*;
    check(
        "fr-FR",
        &[
            ("mon numéro c'est le 06 39 98 77 10", &[Caller]),
            ("vous pouvez me joindre au 06 39 98 77 10", &[Caller]),
            ("mon mail c'est claire@example.org", &[Caller]),
            ("A: Votre numéro ? | 06 39 98 77 10", &[Caller]),
            ("A: Sur quel numéro vous rappeler ? | Au 06 39 98 77 10.", &[Caller]),
            ("A: Sur quel numéro le technicien peut-il vous joindre ? | 06 39 98 77 10", &[Caller]),
            ("A: Votre téléphone ? | 06 39 98 | A: Oui ? | 77 10", &[Caller]),
            ("A: Votre téléphone ? | 06 39 98 77 10 | A: 06 39 98 77 10, c'est ça ? | non, 11 à la fin", &[Caller]),
            ("A: Votre téléphone ? | euh | A: Pouvez-vous répéter ? | 06 39 98 77 10", &[Caller]),
            ("j'ai eu un accrochage avec monsieur Durand, son numéro c'est le 06 39 98 77 10", &[Other]),
            ("A: Avez-vous son numéro ? | Oui, 06 39 98 77 10", &[Other]),
            ("A: Votre numéro ? | prenez celui de ma fille, 06 39 98 77 10", &[Other]),
            ("A: Votre numéro ? | 06 39 98 77 10, c'est celui de mon mari", &[Other]),
            ("A: Votre numéro ? | 06 39 98 77 10 | A: Merci. | c'est le portable de ma voisine", &[Other]),
            ("mon ancien numéro c'est le 06 39 98 77 10, le nouveau c'est le 06 39 98 12 34", &[Former, Caller]),
            ("mon numéro c'est le 06 39 98 12 34 et celui de ma femme le 06 39 98 77 10", &[Caller, Other]),
            ("mon téléphone a sonné et ça affichait 06 39 98 77 10", &[Unknown]),
            ("j'ai vu le 06 39 98 77 10 sur le camion", &[Unknown]),
            ("le numéro de contrat de mon père c'est HB00472916", &[Other]),
            ("mon conseiller m'a donné le numéro de dossier 4729163", &[Unknown]),
        ],
    );
}

#[test]
fn an_english_number_or_address_is_the_caller_s_only_when_given_as_such() {
    use Owner::*;
    check(
        "en-US",
        &[
            ("you can reach me on 415 555 0177", &[Caller]),
            ("my email is jo@example.org", &[Caller]),
            ("A: What's the best number to reach you? | 415 555 0177", &[Caller]),
            ("A: Can I have your name and email address? | Jo Brown, jo@example.org", &[Caller]),
            ("I got a strange message from billing@example.org", &[Other]),
            ("don't use 415 555 0177 any more", &[Former]),
            ("don't use 415 555 0177 any more, my new number is 415 555 0188", &[Former, Caller]),
            ("don't call me on 415 555 0177", &[Former]),
            ("my daughter's number is 415 555 0177", &[Other]),
            ("A: What is your landlord's phone number? | 415 555 0177", &[Other]),
            ("A: Which number called you? | 415 555 0177", &[Unknown]),
            ("her policy number is AB004729", &[Other]),
        ],
    );
}

#[test]
fn the_name_of_a_role_is_not_the_caller_s_unless_they_say_so() {
    let (hers, own) = ((Kind::Person, Some("policyholder")), (Kind::Name, None));
    for (locale, script, expected) in [
        ("fr-FR", "A: Quel est le nom de l'assuré ? | Claire Fontaine", hers),
        ("fr-FR", "A: Quel est le nom de l'assuré ? | C'est madame Claire Fontaine.", hers),
        ("fr-FR", "A: Quel est le nom de l'assuré ? | C'est au nom de Claire Fontaine.", hers),
        ("fr-FR", "A: Quel est son nom ? | Claire Fontaine", (Kind::Person, None)),
        ("fr-FR", "Le contrat est au nom de Claire Fontaine.", (Kind::Person, Some("holder"))),
        ("fr-FR", "A: Quel est le nom de l'assuré ? | C'est moi, Claire Fontaine.", own),
        ("en-GB", "A: What is the policyholder's name? | Claire Fontaine", hers),
        ("en-GB", "A: What's the name on the account? | Claire Fontaine", (Kind::Person, Some("holder"))),
        ("en-GB", "A: What is the policyholder's name? | Claire Fontaine, that's me.", own),
    ] {
        let call = Call::new(locale).converse(script);
        let names = call.standing().filter(|fact| matches!(fact.kind, Kind::Name | Kind::Person));
        let names: Vec<_> = names.map(|fact| (&*fact.value, (fact.kind, fact.label.as_deref()))).collect();
        assert_eq!(names, [("Claire Fontaine", expected)], "{script}");
    }
}
