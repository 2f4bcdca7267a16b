//! What a caller asks about their data, and whether it still stands.

use super::*;

fn check(locale: &str, expected: Option<PrivacyWish>, scripts: &[&str]) {
    let heard =
        |script: &str| Call::new(locale).converse(script).dialogue.privacy_request().map(|request| request.wish);
    let faults: Vec<_> =
        scripts.iter().map(|script| (script, heard(script))).filter(|(_, wish)| *wish != expected).collect();
    assert_eq!(faults, [], "expected {expected:?}");
}

#[test]
fn a_whole_french_message_that_is_the_order_erases() {
    check(
        "fr-FR",
        Some(PrivacyWish::Erasure),
        &[
            "Effacez mes données",
            "Bonjour, euh, supprimez toutes mes données personnelles de vos fichiers, s'il vous plaît.",
            "Je ne veux pas que vous gardiez mes données.",
            "Pouvez-vous effacer mes données ?",
            "Effacez mes données | A: Vous confirmez ? | Oui. | A: Autre chose ? | Non merci, c'est tout. | Au revoir",
            "Effacez mes données | A: Votre nom ? | Claire Fontaine | merci pour votre aide",
            "Effacez mes données | N'enregistrez pas cet appel.",
        ],
    );
}

#[test]
fn a_whole_english_message_that_is_the_order_erases() {
    check(
        "en-GB",
        Some(PrivacyWish::Erasure),
        &[
            "Delete my data.",
            "could you please erase all my personal information",
            "I want my data deleted",
            "Please remove me from your system.",
            "Delete my data. | A: Anything else? | No, that's all, thanks. Bye.",
        ],
    );
}

#[test]
fn any_other_french_request_is_only_likely() {
    check(
        "fr-FR",
        Some(PrivacyWish::LikelyErasure),
        &[
            "Je retire mon consentement",
            "Je m'oppose au traitement de mes données",
            "bon j'en ai marre je change d'assureur effacez mes données et qu'on n'en parle plus",
            "Je ne veux plus figurer dans vos fichiers.",
            "J'aimerais que tout ce que vous avez sur moi soit supprimé.",
            "Comment faire pour exercer mon droit à l'oubli ?",
            "Oubliez-moi.",
            "Effacez mes données si je résilie.",
            "Effacez mes données | attendez",
            "Effacez mes données | c'était pour rire",
            "Effacez mes données | A: Préférez-vous les conserver ? | Oui",
            "A: Je peux réinitialiser le téléphone, avec ou sans vos données. | Effacez mes données",
            "A: Voulez-vous que j'efface vos données ? | Oui",
        ],
    );
}

#[test]
fn any_other_english_request_is_only_likely() {
    check(
        "en-GB",
        Some(PrivacyWish::LikelyErasure),
        &[
            "I withdraw my consent.",
            "I object to the processing of my data",
            "I'm leaving, so get rid of whatever you've got on me",
            "Take me off your database, I've had enough.",
            "I don't want you holding my details any more",
            "I want to be forgotten",
            "My husband said delete my data",
            "Delete my data. | never mind",
            "Delete my data. | on reflection that would make my next call rather a chore",
        ],
    );
}

#[test]
fn refusing_the_recording_concerns_this_call_alone() {
    check(
        "fr-FR",
        Some(PrivacyWish::NoRecord),
        &[
            "N'enregistrez pas cet appel.",
            "Je refuse d'être enregistrée.",
            "A: Cet appel est mémorisé. Êtes-vous d'accord ? | Non.",
            "A: Cet appel est enregistré. | Je refuse.",
            "N'enregistrez pas cet appel. | Effacez mes données | Non, n'effacez rien.",
        ],
    );
    check("en-GB", Some(PrivacyWish::NoRecord), &["Do not record this call.", "stop recording", "Don't record this."]);
}

#[test]
fn ordinary_french_and_an_order_taken_back_ask_nothing() {
    check(
        "fr-FR",
        None,
        &[
            "A: Acceptez-vous la proposition d'indemnisation de 300 euros ? | Non, je refuse.",
            "Ne gardez pas mes coordonnées bancaires.",
            "L'application a planté et supprimé mes données.",
            "n'effacez pas mes données",
            "Supprimez mon rendez-vous de mardi.",
            "Je retire mon consentement pour l'opération.",
            "Effacez mes données | Non non, surtout pas, gardez tout !",
            "Effacez mes données | A: Vous confirmez ? | Non.",
        ],
    );
}

#[test]
fn ordinary_english_and_an_order_taken_back_ask_nothing() {
    check(
        "en-GB",
        None,
        &[
            "Don't record this as a claim, I'm only asking.",
            "You deleted my data!",
            "I want to pay but I don't remember my details",
            "Remove my data plan.",
            "A: Do you mind if we record this call? | No.",
            "Delete my data. | No wait, don't delete anything.",
            "Delete my data. | A: Do you confirm? | no",
        ],
    );
}

#[test]
fn an_order_that_its_context_puts_in_doubt_goes_to_review() {
    check(
        "en-GB",
        Some(PrivacyWish::LikelyErasure),
        &[
            "I don't want you to | delete my data",
            "A: Which option did you tap? | Delete my data",
            "Delete my data | A: I can just stop the marketing e-mails instead. Is that OK? | Yes, thanks",
            "Delete my data | A: Are you sure?",
        ],
    );
    check(
        "fr-FR",
        Some(PrivacyWish::LikelyErasure),
        &[
            "A: Que dit le SMS ? | Supprimez mes données",
            "A: Je garde vos coordonnées bancaires pour la prochaine fois ? | Non, effacez mes données.",
            "Effacez mes données | A: Vous confirmez ?",
        ],
    );
}

#[test]
fn a_request_is_heard_whatever_its_mood() {
    check("en-GB", Some(PrivacyWish::Erasure), &["Delete my data, OK?", "A: How can I help? | Delete my data"]);
    check(
        "en-GB",
        Some(PrivacyWish::LikelyErasure),
        &["Delete my account.", "You no longer have my permission to store anything."],
    );
    check(
        "fr-FR",
        Some(PrivacyWish::LikelyErasure),
        &[
            "Supprimez mon compte",
            "Je vous mets en demeure de cesser tout traitement de mes données, sinon je saisis la CNIL.",
        ],
    );
}
