//! Corrections to the memory, and the understanding that the journal keeps.

use callmem::call::{Edit, EditAuthor, EditOp, Entry, FactName, FieldSchema, RetireCause};
use callmem::speech::{Fact, Source};
use serde_json::{Value, json};

use super::*;

const SCHEMA: &str = r#"{"type": "object", "properties": {"email": {"type": "string", "format": "email"},
    "visit": {"type": "object", "properties": {"day": {"type": "string", "format": "date"}, "guests": {"type": "integer"}}}}}"#;

fn with_fields() -> Call {
    let mut call = call(8000);
    let field_schema = Some(Arc::new(FieldSchema::parse(SCHEMA).unwrap()));
    call.update(Update { field_schema, ..Update::default() }).unwrap();
    call
}

fn order(value: &str) -> FactName {
    FactName { kind: Kind::Identifier, value: value.into() }
}

fn by_model(call: &Call, cites: u32, op: EditOp) -> Edit {
    Edit { author: EditAuthor::LightModel, cites: Some(cites), seen: call.messages().len() as u32, op }
}

fn retire(value: &str) -> EditOp {
    EditOp::Retire { fact: order(value), cause: RetireCause::Withdrawn }
}

fn patch(call: &mut Call, patch: Value) -> Result<(), String> {
    call.update(Update { field_patch: Some(patch), ..Update::default() }).map_err(|error| error.to_string())
}

/// The call that another process rebuilds from this journal.
fn load(journal: &str) -> Call {
    let mut call = call_with(Policy::new(8000), "en-GB");
    call.replay(serde_json::from_str::<Vec<Entry>>(journal).unwrap());
    call
}

fn json_of(entries: &[Entry]) -> String {
    serde_json::to_string(entries).unwrap()
}

#[test]
fn the_platform_removes_and_replaces_heard_facts_until_the_caller_gives_them_again() {
    let mut call = call(8000);
    play(&mut call, vec![caller("My order number is 456789, and my email is ann@example.org.")]);
    let replace = Update {
        remove_facts: vec![order("456789")],
        facts: vec![Fact::new(Kind::Identifier, "456780", Source::Host), Fact::new(Kind::Email, "", Source::Host)],
        ..Update::default()
    };
    for _retry in 0..2 {
        call.update(replace.clone()).unwrap();
    }
    for copy in [load(&json_of(&call.snapshot())), load(&json_of(&call.take_changes().entries)), call.clone()] {
        assert_eq!((values(&copy, Kind::Identifier), values(&copy, Kind::Email)), (vec!["456780"], vec![]));
    }
    let unknown = call.update(Update { remove_facts: vec![order("456780"), order("1")], ..Update::default() });
    assert!(unknown.unwrap_err().to_string().starts_with("remove_facts[1]: "));
    assert_eq!(values(&call, Kind::Identifier), ["456780"]);

    play(&mut call, vec![agent("What is your email?"), caller("It is ann@example.org.")]);
    assert_eq!(values(&call, Kind::Email), ["ann@example.org"]);
}

#[test]
fn a_patch_of_the_fields_is_applied_whole_or_refused_by_its_path() {
    let mut call = with_fields();
    play(&mut call, vec![agent("What is your email?"), caller("It is ann@example.org.")]);
    patch(&mut call, json!({"email": null, "visit": {"day": "2026-03-12", "guests": 3}})).unwrap();
    let patched = json!({"visit": {"day": "2026-03-12", "guests": 3}});
    for (bad, path) in [
        (json!({"visit": {"guests": 4, "day": "soon"}}), "fields_json.visit.day: "),
        (json!({"visit": {"colour": null}}), "fields_json.visit.colour: "),
        (json!({"visit": 3}), "fields_json.visit: "),
        (json!([]), "fields_json: "),
    ] {
        assert!(patch(&mut call, bad).unwrap_err().starts_with(path), "{path}");
        assert_eq!(call.fields_json(), patched);
    }
    let overrule = by_model(&call, 1, EditOp::SetField { path: "visit.guests".into(), value: json!(9) });
    assert_eq!(call.edit(vec![overrule]).len(), 1);

    play(&mut call, vec![agent("What is your email?"), caller("Use bob@example.org instead.")]);
    for _ in 0..2000 {
        patch(&mut call, json!({"visit": null})).unwrap();
    }
    assert_eq!(load(&json_of(&call.snapshot())).fields_json(), json!({"email": "bob@example.org"}));
}

#[test]
fn a_models_edit_is_checked_and_falls_with_the_message_that_it_cites() {
    let mut call = call(8000);
    call.update(Update { facts: vec![Fact::new(Kind::Identifier, "C77", Source::Host)], ..Update::default() }).unwrap();
    play(&mut call, vec![caller("My order number is 456789."), agent("Thanks."), caller("Leave it.").with_id("m3")]);
    let card = EditOp::Add(Fact::new(Kind::Decision, "Pay with 4111 1111 1111 1111", Source::Caller));
    let edits = [(2, retire("C77")), (2, retire("000")), (9, retire("456789")), (2, card), (2, retire("456789"))];
    let refused = call.edit(edits.into_iter().map(|(cites, op)| by_model(&call, cites, op)).collect());
    assert_eq!(refused.iter().map(|(position, _)| *position).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(values(&call, Kind::Identifier), ["C77"]);

    play(&mut call, vec![caller("Lovely.").with_id("m3")]);
    assert_eq!(values(&call, Kind::Identifier), ["C77", "456789"]);
    assert_eq!(values(&load(&json_of(&call.take_changes().entries)), Kind::Identifier), ["C77", "456789"]);
}

#[test]
fn digits_that_turn_out_to_be_a_card_leave_the_edits_and_the_understanding() {
    let mut call = call(8000);
    play(&mut call, vec![caller("My reference is 45395787")]);
    let note = EditOp::Add(Fact::new(Kind::Decision, "Use 45395787", Source::Caller));
    assert_eq!(call.edit(vec![by_model(&call, 0, note), by_model(&call, 0, retire("45395787"))]), []);
    assert!(json_of(&call.snapshot()).matches("45395787").count() >= 4);
    play(&mut call, vec![caller("6362 1486")]);
    assert!(call.take_changes().rewrite);
    assert!(!json_of(&call.snapshot()).contains("45395787"));
}

#[test]
fn a_stored_understanding_is_kept_where_todays_rules_would_differ() {
    // The first call is read again for context, and most of the second is not.
    for exchanges in [1, 60] {
        let mut call = with_fields();
        play(
            &mut call,
            vec![agent("What is your email?"), caller("It is ann@example.org. My order number is 456789.")],
        );
        (0..exchanges).for_each(|n| drop(play(&mut call, chatter(n))));
        play(&mut call, vec![agent("Anything else?").with_id("last")]);
        let by_other_rules = |entry: &Entry| match (entry, serde_json::to_string(entry).unwrap()) {
            (Entry::Understood(..), text) => text.replace("456789", "456700").replace("ann@", "anne@"),
            (_, text) => text,
        };
        let entries = call.take_changes().entries;
        let mut loaded = load(&format!("[{}]", entries.iter().map(by_other_rules).collect::<Vec<_>>().join(",")));
        play(&mut loaded, vec![agent("Anything").with_id("last"), caller("That is all for now.")]);
        for copy in [load(&json_of(&loaded.snapshot())), loaded] {
            assert_eq!(values(&copy, Kind::Identifier), ["456700"]);
            assert_eq!(
                (values(&copy, Kind::Email), &copy.fields_json()["email"]),
                (vec!["anne@example.org"], &json!("anne@example.org"))
            );
        }

        let released: Vec<_> = entries.into_iter().filter(|entry| !matches!(entry, Entry::Understood(..))).collect();
        assert!(load(&json_of(&released)).all_facts().eq(call.all_facts()));
    }
}

#[test]
fn a_reloaded_call_goes_on_as_the_original_does_and_a_turn_writes_only_its_own_understanding() {
    let mut call = with_fields();
    play(
        &mut call,
        vec![agent("What is your email?"), caller("It is ann@example.org."), caller("Do not record this call.")],
    );
    (0..60).for_each(|n| drop(play(&mut call, chatter(n))));
    let mut loaded = load(&json_of(&call.take_changes().entries));
    for each in [&mut call, &mut loaded] {
        play(each, vec![agent("What is your email?"), caller("Sorry, it is bob@example.org.")]);
    }
    assert!(loaded.all_facts().eq(call.all_facts()));
    assert_eq!((loaded.fields(), &call.fields_json()["email"]), (call.fields(), &json!("bob@example.org")));
    let written = loaded.take_changes().entries;
    assert!(written.iter().any(|entry| matches!(entry, Entry::Understood(123, both) if both.len() == 2)));
}
