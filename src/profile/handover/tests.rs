//! The hand-over of short calls, from the messages alone.

use super::*;
use crate::profile::{FollowUp, Outcome, Policy};
use crate::speech::Locale;

/// The record of a call on Tuesday 10 March 2026, in which the agent speaks first.
fn record(tag: &str, said: &[&str], open: &[OpenItem]) -> CallRecord {
    let started_at = "2026-03-10T10:00:00Z".parse::<jiff::Timestamp>().unwrap().in_tz("UTC").unwrap();
    let setting = Setting { locale: Locale::parse(tag).unwrap(), started_at, identifiers: [].into() };
    let messages = said.iter().enumerate().map(|(at, text)| (at, [Speaker::Agent, Speaker::Caller][at % 2], *text));
    let mut record = CallRecord { locale: tag.into(), ..CallRecord::default() };
    Conversation { setting: &setting, facts: &[], with_health: false }.hand_over(messages.collect(), open, &mut record);
    record
}

fn text(record: &CallRecord) -> String {
    record.items().map(|item| &item.text).chain(&record.notes).cloned().collect::<Vec<_>>().join("\n")
}

#[test]
fn a_deadline_has_its_debtor_and_another_date_is_an_appointment() {
    let said = [
        "Bonjour.",
        "Ma chaudière fuit.",
        "Le plombier passe jeudi à 9 h. Il faut signer le devis au plus tard demain. La garantie court avant le 20 mars.",
    ];
    let record = record("fr-FR", &said, &[]);
    let summary = |item: &FollowUp| (item.source, item.due.unwrap().day());
    assert_eq!(Vec::from_iter(record.follow_ups.iter().map(summary)), [(Source::Caller, 11), (Source::Agent, 20)]);
    assert_eq!(record.appointments[0].text, "Le plombier passe jeudi 12 mars à 9 h");
}

#[test]
fn only_the_last_word_is_handed_over() {
    for (said, kept, gone) in [
        (
            &[
                "Hello.",
                "I need a fitter.",
                "The fitter has 12 March or 17 March.",
                "The 12th.",
                "Booked for 12 March.",
                "Ah.",
                "The fitter is booked for 17 March.",
            ][..],
            "17 March",
            "12 March",
        ),
        (
            &["Hello.", "A taxi please.", "Pickup at 6:15 pm.", "No wait, make it 5:45 pm.", "Pickup at 5:45 pm."],
            "5:45",
            "6:15",
        ),
        (
            &["Hello.", "My parcel broke.", "The voucher is worth £20.", "Forget the voucher.", "The refund is £14."],
            "£14",
            "£20",
        ),
        (&["Hello.", "I want a quote.", "The premium is £30. I can offer breakdown cover for £8.", "No."], "£30", "£8"),
    ] {
        let text = text(&record("en-GB", said, &[]));
        assert!(text.contains(kept) && !text.contains(gone), "{text}");
    }
}

#[test]
fn notes_hold_no_health_detail_no_unread_number_and_no_barred_kind() {
    let said = [
        "Hello.",
        "I want to order a hamper for the office.",
        "Do you have any allergies?",
        "I must avoid sesame seeds.",
        "Which size would you like for the hamper?",
        "I want the hamper marked 1 85 05 78 006 084 please.",
        "The hamper costs £45.",
    ];
    let mut record = record("en-GB", &said, &[]);
    let notes = text(&record);
    assert!(notes.contains("£45") && !notes.contains("sesame") && !notes.contains("084"), "{notes}");
    let mut policy = Policy::default();
    policy.stored_kinds.remove(&Kind::Amount);
    policy.admit(&mut record);
    assert!(text(&record).contains("hamper") && !text(&record).contains("£45"));
}

#[test]
fn an_appointment_with_a_doctor_keeps_only_its_date() {
    let record = record("en-GB", &["Hello.", "I need a slot.", "The dentist will see you on 12 March at 9 am."], &[]);
    assert_eq!(record.appointments[0].text, "12 March at 9 am");
}

#[test]
fn a_later_call_closes_only_what_it_plainly_shows_to_be_over() {
    use Outcome::*;
    let open = |id: &str, text: &str, source, day, is_appointment| OpenItem {
        item: FollowUp { id: id.into(), ..FollowUp::new(text.into(), source, Some(jiff::civil::date(2026, 3, day))) },
        is_appointment,
        reason: None,
    };
    let open = [
        open("form", "Je vous envoie le formulaire", Source::Agent, 6, false),
        open("return", "Il faut renvoyer le formulaire signé", Source::Caller, 20, false),
        open("refund", "Le remboursement sera versé", Source::Agent, 9, false),
        open("visit", "Le technicien passe le 12 mars", Source::Agent, 12, true),
    ];
    for (said, expected) in [
        (&["J'ai bien reçu le formulaire."][..], &[("form", Done)][..]),
        (&["J'ai renvoyé le formulaire."], &[("return", Done)]),
        (&["J'ai reçu le formulaire, mais je n'ai toujours pas reçu le remboursement."], &[("form", Done)]),
        (&["J'ai reçu le remboursement. Non, en fait j'attends le remboursement."], &[]),
        (&["J'ai bien reçu ma nouvelle carte."], &[]),
        (&["J'ai reçu un message au sujet du remboursement."], &[]),
        (&["Une question.", "Vous pouvez annuler le technicien sans frais."], &[]),
        (&["Annulez le technicien.", "C'est fait."], &[("visit", Dropped)]),
        (&["Je voudrais annuler le technicien.", "Il y aura des frais.", "Alors je le garde."], &[]),
        (&["Je dois décaler le technicien.", "Il n'y a plus de place."], &[]),
        (&["Je dois décaler le technicien.", "C'est noté pour le 19 mars à 10 h."], &[("visit", Replaced)]),
    ] {
        let closures = record("fr-FR", &[&["Bonjour."], said].concat(), &open).closures;
        assert_eq!(Vec::from_iter(closures.iter().map(|it| (it.id.as_str(), it.outcome))), expected, "{said:?}");
    }
}
