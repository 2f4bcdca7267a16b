//! Card data and secrets, beyond what a transcript can show.

use super::*;

fn caller(text: &str) -> Utterance<'_> {
    Utterance::new(0, Speaker::Caller, text)
}

#[test]
fn a_fragment_that_proves_to_be_a_card_is_overwritten_and_leaves_no_fact() {
    let call = Call::new("fr-FR").converse("A: Votre numéro de contrat ? | alors 4970 1058");
    assert_eq!(call.values(Kind::Identifier), ["49701058"]);
    let call = call.converse("3629 4715");
    assert_eq!(call.last.overwrites, [Overwrite { index: 1, spans: Vec::from_iter(Some(6..15)) }]);
    assert_eq!(call.dialogue.facts(), []);
}

#[test]
fn a_card_in_an_alternative_alone_masks_the_message() {
    let mut call = Call::new("en-US").converse("A: Your order number?");
    let alternatives = ["4111 1111 1111 1111".to_owned()];
    let reading = call.hear(Utterance { alternatives: &alternatives, ..caller("for 111 1111 1111 1111") });
    assert_eq!(reading.masked.as_deref(), Some("for ••••"));
    assert_eq!(call.dialogue.facts(), []);
}

#[test]
fn payment_mode_masks_every_digit() {
    let mut call = Call::new("en-US");
    let reading =
        call.hear(Utterance { mask_digits: true, ..caller("one moment, it's four two, 12 dollars, May 3rd") });
    assert_eq!(reading.masked.as_deref(), Some("one moment, it's ••••, •••• dollars, May ••••"));
    assert_eq!(reading.moment, Moment::Payment);
}

#[test]
fn a_secret_reaches_the_answering_model_alone_and_a_card_does_not() {
    let mut call = Call::new("en-US");
    let reading = call.hear(caller("my pin is 4821 and my card number is 4111 1111 1111 1111"));
    assert_eq!(reading.masked.as_deref(), Some("my pin is •••••• and my card number is ••••"));
    assert_eq!(reading.with_secret.as_deref(), Some("my pin is 4821 and my card number is ••••"));

    let mut call = Call::new("en-US").converse("A: What was the name of your first school?");
    let reading = call.hear(Utterance { secret: true, ..caller("Holy Cross") });
    assert_eq!((reading.masked.as_deref(), reading.with_secret.as_deref()), (Some("••••••"), Some("Holy Cross")));
    assert_eq!(call.dialogue.facts(), []);
}

#[test]
fn card_entry_ends_when_the_caller_talks_of_other_things() {
    let call = Call::new("fr-FR").converse(
        "A: Votre numéro de carte ? | je ne l'ai pas sur moi | A: Très bien. | je paierai plus tard | 06 12 34 56 78",
    );
    assert_eq!(call.values(Kind::Phone), ["+33612345678"]);
}

#[test]
fn json_stays_valid_and_keeps_its_ids() {
    let json = r#"{"pan":4111111111111111,"cvv":123,"note":"carte\n4970 1058 3629 4715, CVC: 9876","id":"credit_card_4421486",
        "order_id":"4111111111111111","siret":"41111111111111 11","ratio":0.4111111111111111,"nested":"{\"cvc\":\"321\"}"}"#;
    let masked: serde_json::Value = serde_json::from_str(&mask_cards(json).unwrap()).unwrap();
    let expected = serde_json::json!({
        "pan": "••••", "cvv": "••••", "note": "carte\n••••, CVC: ••••", "id": "credit_card_4421486",
        "order_id": "4111111111111111", "siret": "41111111111111 11", "ratio": masked["ratio"].as_f64().unwrap(),
        "nested": "{\"cvc\":\"••••\"}",
    });
    assert_eq!(masked, expected);
    assert_eq!(mask_cards(r#"{"last_four":"1111","at":1773133200000,"zip":"4111"}"#), None);
}

#[test]
fn resent_text_is_compared_around_its_masks() {
    assert!(same_but_for_masks("c'est •••• et •••• merci", "c'est 4970 1058 et douze merci"));
    assert!(same_but_for_masks(r#"{"pan":"••••"}"#, r#"{"pan":4111111111111111}"#));
    assert!(!same_but_for_masks("c'est •••• merci", "c'est 4970 1058 non"));
    assert!(!same_but_for_masks("c'est ••••", "c'est "));
    assert!(!same_but_for_masks("• a", "b a"));
    assert!(has_mask("c'est ••••") && !has_mask("• a list"));
}

#[test]
fn times_are_no_pieces_of_a_card() {
    // 30, 11, 45 and the number would pass the check together.
    let call = Call::new("fr-FR").converse(
        "Disons 10 h 30. Non, mettez 11 h 45, le plus tard possible. | A: Qui sera là ? | Son portable, c'est le 06 39 98 85 40.",
    );
    assert_eq!(call.values(Kind::Phone), ["+33639988540"]);
    assert!(!call.transcript().contains('•'));
}
