//! Fields: their schemas, and how the words and the tools fill them.

use std::sync::Arc;

use callmem::call::{Call, FieldSchema, Message, Policy, Update};
use callmem::prompt::Tool;
use callmem::speech::Source;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{agent, call_with, caller, calling};

fn schema(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn booking() -> Value {
    schema(json!({
        "name": {"type": "string", "format": "name"},
        "day": {"type": "string", "format": "date", "x-cues": ["table"]},
        "time": {"type": "string", "format": "time"},
        "guests": {"type": "integer", "minimum": 1, "x-cues": ["personnes"]},
        "seating": {"enum": ["inside", "terrace"], "x-synonyms": {"terrace": ["outside", "terrasse"], "inside": ["salle"]}},
        "high_chair": {"type": "boolean", "x-cues": ["high chair", "chaise haute"]},
        "occasion": {"type": "string", "x-cues": ["celebrating", "fêter"]},
        "dishes": {"type": "array", "items": schema(json!({"name": {"type": "string"}, "count": {"type": "integer"}}))},
    }))
}

/// A call on Tuesday 10 March 2026.
fn call(schema: &Value, locale: &str) -> Call {
    let mut call = call_with(Policy::new(4000), locale);
    let field_schema = Some(Arc::new(FieldSchema::parse(&schema.to_string()).unwrap()));
    call.update(Update { field_schema, ..Update::default() }).unwrap();
    call
}

fn say(call: &mut Call, messages: Vec<Message>) -> Value {
    call.turn(messages.into()).unwrap();
    call.fields_json()
}

/// The fields after a dialogue that the caller opens, with ` | ` between its messages.
fn filled(schema: &Value, locale: &str, dialogue: &str) -> Value {
    let messages =
        dialogue.split(" | ").enumerate().map(|(n, text)| if n % 2 == 0 { caller(text) } else { agent(text) });
    say(&mut call(schema, locale), messages.collect())
}

fn assert_filled(schema: &Value, locale: &str, cases: &[(&str, Value)]) {
    let results = cases.iter().map(|(dialogue, wanted)| (dialogue, wanted, filled(schema, locale, dialogue)));
    let wrong: Vec<_> =
        results.filter(|(_, wanted, got)| *wanted != got).map(|(said, _, got)| format!("{said}: {got}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn english_words_fill_scalars() {
    assert_filled(
        &booking(),
        "en-GB",
        &[
            (
                "a table for four outside on friday at 8 pm",
                json!({"day": "2026-03-13", "time": "20:00", "guests": 4, "seating": "terrace"}),
            ),
            (
                "I'd like a table | How many guests? | six | And your name? | ada whitlock",
                json!({"name": "Ada Whitlock", "guests": 6}),
            ),
            ("a table please | Do you need a high chair? | no thanks", json!({"high_chair": false})),
            (
                "a table please | Do you need a high chair? | yes | It is £2. | oh never mind then",
                json!({"high_chair": false}),
            ),
            ("a table for four adults and two children", json!({"guests": 6})),
            ("are you open on monday | We're closed on Monday. We open on Tuesday. | ok thanks bye", json!({})),
            ("we need a high chair", json!({"high_chair": true})),
            ("we are celebrating a silver wedding", json!({"occasion": "silver wedding"})),
            ("inside please, not outside", json!({"seating": "inside"})),
            ("we have two dogs and it took us 40 minutes", json!({})),
        ],
    );
}

#[test]
fn french_words_fill_scalars() {
    assert_filled(
        &booking(),
        "fr-FR",
        &[
            (
                "une table en terrasse demain à vingt heures pour trois personnes",
                json!({"day": "2026-03-11", "time": "20:00", "guests": 3, "seating": "terrace"}),
            ),
            ("pour deux à 20 h | C'est noté. | finalement on sera sept", json!({"time": "20:00", "guests": 7})),
            ("une table | Faut-il une chaise haute ? | oui volontiers", json!({"high_chair": true})),
            ("c'est pour fêter un départ en retraite", json!({"occasion": "départ en retraite"})),
            ("à midi | Midi est complet. Il me reste 13 h ou 13 h 45. | le plus tôt", json!({"time": "13:00"})),
            ("jeudi | Jeudi 12 mars, c'est noté. | pardon plutôt vendredi", json!({"day": "2026-03-13"})),
            ("une table | Je peux vous proposer 19 h 30. | non c'est trop tôt", json!({})),
        ],
    );
}

#[test]
fn an_offer_counts_only_once_it_is_accepted() {
    let offer = "a table at 7 pm | 7 pm is full, I'm afraid. I can do 8:30 pm.";
    assert_filled(
        &booking(),
        "en-GB",
        &[
            (offer, json!({})),
            (&format!("{offer} | no, that's too late"), json!({})),
            (&format!("{offer} | is there parking nearby?"), json!({})),
            (&format!("{offer} | yes, that's fine"), json!({"time": "20:30"})),
            (&format!("{offer} | hmm, how about 6 pm?"), json!({"time": "18:00"})),
            ("a table | I have Thursday 12 or Monday 16 March. | the monday", json!({"day": "2026-03-16"})),
            (
                "a table | Inside or on the terrace? | inside | Noted. | sorry, the other one",
                json!({"seating": "terrace"}),
            ),
        ],
    );
}

#[test]
fn a_later_change_and_the_agents_restatement_replace_the_value() {
    assert_filled(
        &booking(),
        "en-GB",
        &[
            ("a table for two | For two, certainly. | actually make it three", json!({"guests": 3})),
            ("a table for two at 8 pm | Two at 8 pm. | actually make it three", json!({"time": "20:00", "guests": 3})),
            ("a table for two at 8 pm | Two at 8 pm. | actually make it nine", json!({"time": "21:00", "guests": 2})),
            ("a table at 7 pm | <think>I've moved you to 9 pm.</think> Certainly.", json!({"time": "19:00"})),
            ("a table at seven thirty | 7:30 pm, certainly.", json!({"time": "19:30"})),
            ("a table at 7 pm | I've moved you to 7:15 pm.", json!({"time": "19:15"})),
            ("a table at 7 pm | Certainly. The kitchen closes at 10 pm.", json!({"time": "19:00"})),
        ],
    );
}

#[test]
fn a_value_goes_to_the_field_that_the_words_name_or_to_none() {
    let leg = |cue| json!({"x-cues": [cue], "properties": {"day": {"format": "date"}}});
    let trip = schema(json!({"ferry": leg("crossing"), "cottage": leg("stay")}));
    assert_filled(
        &trip,
        "en-GB",
        &[
            (
                "I need a ferry | Which day? | friday | Noted. | and a cottage from saturday",
                json!({"ferry": {"day": "2026-03-13"}, "cottage": {"day": "2026-03-14"}}),
            ),
            ("friday would be good", json!({})),
        ],
    );
    let stay = schema(json!({"check_in": {"format": "date"}, "check_out": {"format": "date"}}));
    let said = "a room | When do you check in? | on 3 April | And check out? | 6 April";
    assert_filled(&stay, "en-GB", &[(said, json!({"check_in": "2026-04-03", "check_out": "2026-04-06"}))]);
    let people = schema(json!({"caller_name": {"format": "name"}, "patient_name": {"format": "name"}}));
    let said = "my name is Omar Haddad and I'm calling for my daughter, her name is Lina Haddad";
    assert_filled(&people, "en-GB", &[(said, json!({"caller_name": "Omar Haddad", "patient_name": "Lina Haddad"}))]);
}

fn tool(call: &mut Call, name: &str, arguments: Value, result: &str) -> Value {
    let id = call.messages().len().to_string();
    say(call, vec![calling("", &[(&id, name, &arguments.to_string())]), Message::tool_result(id.as_str(), result)])
}

#[test]
fn only_a_tool_that_acts_and_succeeds_fills_fields() {
    let mut call = call(&booking(), "en-GB");
    say(&mut call, vec![caller("hello")]);
    assert_eq!(tool(&mut call, "check_availability", json!({"time": "19:00"}), r#"{"free": false}"#), json!({}));
    assert_eq!(tool(&mut call, "book", json!({"time": "19:00"}), r#"{"error": "full"}"#), json!({}));
    let arguments =
        json!({"time": "8 pm", "guests": 0, "booking": {"dishes": [{"name": "soup", "count": 2, "sku": 7}]}});
    let wanted = json!({"time": "20:00", "dishes": [{"name": "soup", "count": 2}]});
    assert_eq!(tool(&mut call, "book", arguments, r#"{"id": "B1"}"#), wanted);
    assert!(call.fields().iter().all(|field| field.source == Source::Tool));

    assert_eq!(say(&mut call, vec![agent("Booked for 8 pm."), caller("sorry, make it 9 pm")])["time"], "21:00");
    assert_eq!((call.fields()[0].source, call.fields()[0].message), (Source::Caller, Some(8)));
}

#[test]
fn the_tools_parameters_can_be_the_fields() {
    let mut call = call_with(Policy { fields_from_tools: true, ..Policy::new(4000) }, "en-GB");
    let mut offer = |parameters: &[Value]| {
        let tool = |(n, parameters): (usize, &Value)| Tool {
            name: format!("t{n}"),
            description: String::new(),
            parameters: parameters.to_string(),
        };
        call.update(Update { tools: Some(parameters.iter().enumerate().map(tool).collect()), ..Update::default() })
            .unwrap();
        say(&mut call, vec![caller("my email is ada@example.org and I'd like to come tomorrow")])
    };
    let recursive = schema(json!({"part": {"$ref": "#/properties/part"}}));
    assert_eq!(offer(&[recursive, schema(json!({"email": {"type": "string"}}))]), json!({"email": "ada@example.org"}));
    assert_eq!(
        offer(&[schema(json!({"date": {"type": "string"}}))]),
        json!({"email": "ada@example.org", "date": "2026-03-11"})
    );
}

#[test]
fn card_data_and_secrets_never_reach_a_field() {
    let mut call = call(
        &schema(json!({"card": {"format": "identifier"}, "pin": {"type": "integer"}, "note": {"type": "string"}})),
        "en-GB",
    );
    say(&mut call, vec![agent("What is your card number?"), caller("4111 1111"), caller("1111 1111")]);
    say(&mut call, vec![agent("And your PIN?"), caller("4821")]);
    let fields = tool(
        &mut call,
        "pay",
        json!({"card": "4111111111111111", "pin": 4821, "note": "card 4111111111111111"}),
        "paid",
    );
    assert!(
        fields.get("card").is_none() && fields.get("pin").is_none() && !fields.to_string().contains("41111"),
        "{fields}"
    );
    assert!(call.check_field("card", &json!("4111 1111 1111 1111")).is_err());
}

#[test]
fn amendments_and_reloads_give_the_fields_of_the_final_transcript() {
    let agents = [
        "How many guests?",
        "I have 7 pm or 9 pm.",
        "Friday is full.",
        "Do you need a high chair?",
        "That's booked.",
        "Your name?",
    ];
    let callers = [
        "four",
        "the later one",
        "yes",
        "no",
        "a table on friday at 6 pm",
        "outside",
        "actually make it monday",
        "ada whitlock",
        "",
    ];
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (mut live, mut last) = (call(&booking(), "en-GB"), Vec::new());
        for _ in 0..40 {
            let at = if rng.random_bool(0.3) { rng.random_range(0..=last.len()) } else { last.len() };
            let message = if at % 2 == 0 {
                agent(agents.choose(&mut rng).unwrap())
            } else {
                caller(callers.choose(&mut rng).unwrap())
            };
            let message = message.with_id(at.to_string());
            last.splice(at..last.len().min(at + 1), [message.clone()]);
            say(&mut live, vec![message]);
        }
        assert_eq!(live.fields_json(), say(&mut call(&booking(), "en-GB"), last), "seed {seed}");
        for journal in [live.snapshot(), live.take_changes().entries] {
            let mut reloaded = call_with(Policy::new(4000), "en-GB");
            reloaded.replay(serde_json::from_value::<Vec<_>>(json!(journal)).unwrap());
            assert_eq!(reloaded.fields(), live.fields(), "seed {seed}");
        }
    }
}

#[test]
fn schemas_from_pydantic_and_zod_work_as_they_are() {
    let pydantic = json!({
        "$defs": {
            "Plan": {"enum": ["basic", "plus"], "title": "Plan", "type": "string"},
            "Visit": {"properties": {"at": {"anyOf": [{"format": "date-time", "type": "string"}, {"type": "null"}], "default": null, "title": "At"}}, "title": "Visit", "type": "object"},
        },
        "properties": {
            "plan": {"allOf": [{"$ref": "#/$defs/Plan"}], "default": "basic"},
            "visit": {"anyOf": [{"$ref": "#/$defs/Visit"}, {"type": "null"}], "default": null},
            "extra": {"additionalProperties": true, "title": "Extra", "type": "object"},
        },
        "required": ["extra"], "title": "Order", "type": "object",
    });
    let zod = json!({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/Order", "definitions": {"Order": {
        "type": "object", "additionalProperties": false, "properties": {
            "plan": {"anyOf": [{"not": {}}, {"type": "string", "const": "basic"}, {"type": "string", "const": "plus"}]},
            "visit": {"type": ["object", "null"], "properties": {"at": {"type": ["string", "null"], "format": "date-time", "pattern": "^.*$"}}},
    }}}});
    for schema in [pydantic, zod] {
        let wanted = json!({"plan": "plus", "visit": {"at": "2026-03-11T09:00:00+01:00"}});
        assert_filled(
            &schema,
            "en-GB",
            &[("the plus plan | And the visit? | tomorrow | What time? | 9 am", wanted), ("hello", json!({}))],
        );
    }
}

#[test]
fn a_value_is_checked_and_made_canonical() {
    let call =
        call(&schema(json!({"phone": {"format": "phone"}, "sum": {"format": "amount"}, "order": booking()})), "fr-FR");
    for (path, given, wanted) in [
        ("phone", json!("06 39 98 12 34"), json!("+33639981234")),
        ("sum", json!(14.5), json!("14.50 EUR")),
        ("order.day", json!("2026-04-02T10:00"), json!("2026-04-02")),
        ("order.time", json!("9h30"), json!("09:30")),
        ("order.guests", json!("4"), json!(4)),
        ("order.seating", json!("Terrasse"), json!("terrace")),
    ] {
        assert_eq!(call.check_field(path, &given), Ok(wanted), "{path}");
    }
    for (path, given, cause) in [
        ("order.day", json!("2026-02-30"), "order.day: must be a date"),
        ("order.guests", json!(0), "order.guests: is out of"),
        ("order.dishes", json!([{"count": 1.5}]), "order.dishes[0].count: must be an integer"),
        ("order.occasion", json!("a".repeat(5000)), "order.occasion: 5002 is over the limit"),
        ("order", json!({}), "order: is not a field"),
    ] {
        let error = call.check_field(path, &given).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn a_bad_or_oversized_schema_is_refused_by_its_path() {
    let many = |count| schema((0..count).map(|n| (format!("f{n}"), json!({"type": "string"}))).collect());
    let doubled = |n: usize| {
        schema(json!({"a": {"$ref": format!("#/$defs/{}", n + 1)}, "b": {"$ref": format!("#/$defs/{}", n + 1)}}))
    };
    let bomb: Value = (0..40).map(|n| (n.to_string(), doubled(n))).collect();
    for (schema, cause) in [
        (json!([]), "#: must be an object"),
        (json!({"type": "string"}), "#: must be an object with `properties`"),
        (schema(json!({"a": {"type": "text"}})), "#/properties/a/type: must be"),
        (schema(json!({"a": {"$ref": "#"}})), "#/properties/a/$ref: is recursive"),
        (schema(json!({"a": {"$ref": "other.json"}})), "#/properties/a/$ref: must point to a part"),
        (schema(json!({"a": {"x-cues": "day"}})), "#/properties/a/x-cues: must be an array"),
        (schema(json!({"a": {"x-keep": true}})), "#/properties/a/x-keep: must be"),
        (schema(json!({"a": {"enum": ["b"], "x-synonyms": {"c": []}}})), "#/properties/a/x-synonyms/c: is not a value"),
        (schema(json!({"a.b": {}})), "#/properties: a name must"),
        (many(129), "f128: is over the limit of 128 fields"),
        (many(4000), "#: 1"),
        (json!({"$ref": "#/$defs/0", "$defs": bomb}), "#/$defs/8: is over the limit"),
    ] {
        let error = FieldSchema::parse(&schema.to_string()).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn a_day_that_the_agent_gives_for_something_else_leaves_the_booked_one() {
    let sample = include_str!("../../../examples/boiler-repair.en.json");
    let mut call = call(&serde_json::from_str::<Value>(sample).unwrap()["fields"], "en-GB");
    let recording = callmem::replay::read(sample).pop().unwrap().unwrap();
    let messages = recording.entries.into_iter().filter_map(|entry| entry.message).collect();
    assert_eq!(say(&mut call, messages)["visit"], json!({"day": "2026-03-12", "time": "14:00"}));
}
