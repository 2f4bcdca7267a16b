//! Bad input is refused by its field and its cause, and changes nothing.

use callmem::call::{Delivery, Limits, Pin};
use callmem::prompt::Tool;

use super::*;

#[test]
fn a_refused_turn_names_its_field_and_changes_nothing() {
    let limits = Limits { messages_per_call: 6, ..Limits::default() };
    let mut call = instructed(Policy { limits, ..Policy::new(1000) });
    play(&mut call, vec![caller("Hello.").with_id("m")]);
    call.take_changes();
    let before = call.snapshot();

    let long = "word ".repeat(1000);
    let second = |message: Message| Turn::from(vec![agent("Fine."), message]);
    let with = |update: Update| Turn { update, ..chatter(0).into() };
    let tool = |name: &str, parameters: &str| Update {
        tools: Some([Tool { name: name.into(), description: String::new(), parameters: parameters.into() }].into()),
        ..Update::default()
    };
    for (turn, expected) in [
        (
            second(caller(&" ".repeat(1 << 20))),
            "messages[1].text: 1048576 is over the limit of 32768 (limits.call.speech_bytes)",
        ),
        (second(agent("Hello.").with_id("m")), "messages[1].id: already names a message of another role"),
        (second(Message::tool_result("nobody", "{}")), "messages[1].tool_call_id: names no tool call"),
        (second(Message::new(Role::Tool, "{}")), "messages[1].tool_call_id: is required"),
        (second(calling("", &[("", "find", "{}")])), "messages[1].tool_calls[0].id: is required"),
        (
            second(Message { delivery: Delivery::CutShort, ..caller("Hi") }),
            "messages[1].interrupted: applies to an agent's",
        ),
        ([chatter(0), chatter(1), chatter(2)].concat().into(), "messages: the call has reached its limit of 6"),
        (Turn { retrieved: vec![long.repeat(60).into()], ..Turn::default() }, "context: 300001 is over the limit"),
        (
            with(Update { instructions: Some(Instruction::from_text(&long)), ..Update::default() }),
            "instructions: the pinned part",
        ),
        (
            with(Update {
                pins: vec![Pin { name: "p".into(), text: long.as_str().into(), from_caller: false }],
                ..Update::default()
            }),
            "instructions: the pinned part",
        ),
        (with(tool("find trains", "")), "tools[0].name: must be 1 to 64"),
        (with(tool("find", "[1]")), "tools[0].parameters_json: is not a JSON object"),
    ] {
        let error = call.turn(turn).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
        assert_eq!((call.snapshot(), call.take_changes()), (before.clone(), Default::default()), "{error}");
    }
}

#[test]
fn leading_system_messages_count_as_pinned() {
    let error =
        call(500).turn(vec![Message::new(Role::System, "word ".repeat(600)), caller("Hello.")].into()).unwrap_err();
    assert!(error.to_string().contains("the window of 500 has room for"), "{error}");
}
