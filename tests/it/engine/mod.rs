//! The call engine by itself, with no clock, store or network.

mod compaction;
mod edits;
mod fields;
mod layout;
mod memory;
mod recall;
mod refusals;
mod simulation;
mod voice;

use std::sync::Arc;

use callmem::call::{Call, Instruction, Level, Message, Outcome, Policy, Role, Step, Turn, Update};
use callmem::prompt::{self, Layer, Prompt, ToolCall};
use callmem::speech::{Kind, Locale, Setting};
use callmem::tokens;

const INSTRUCTIONS: &str = "You are the phone assistant of a rail company. Answer briefly.";

fn call_with(policy: Policy, locale: &str) -> Call {
    let started_at = "2026-03-10T10:00:00+01:00[Europe/Paris]".parse().unwrap();
    let setting = Setting { locale: Locale::parse(locale).unwrap(), started_at, identifiers: Arc::new([]) };
    Call::new(Arc::new(policy), Arc::new(setting))
}

fn instructed(policy: Policy) -> Call {
    let mut call = call_with(policy, "en-GB");
    call.update(Update { instructions: Some(Instruction::from_text(INSTRUCTIONS)), ..Update::default() }).unwrap();
    call
}

fn call(window_tokens: u32) -> Call {
    instructed(Policy::new(window_tokens))
}

/// A call whose summaries are asked of a model.
fn modelled(window_tokens: u32) -> Call {
    instructed(Policy { model_summaries: true, ..Policy::new(window_tokens) })
}

fn caller(text: &str) -> Message {
    Message::new(Role::Caller, text)
}

fn agent(text: &str) -> Message {
    Message::new(Role::Agent, text)
}

/// An agent's words, with calls given as id, name and arguments.
fn calling(text: &str, calls: &[(&str, &str, &str)]) -> Message {
    let call = |(id, name, arguments): &(&str, &str, &str)| ToolCall {
        id: (*id).into(),
        name: (*name).into(),
        arguments: (*arguments).into(),
    };
    Message { tool_calls: calls.iter().map(call).collect(), ..agent(text) }
}

/// Plays a turn, and checks that its prompt is sound.
fn play(call: &mut Call, turn: impl Into<Turn>) -> Outcome {
    let outcome = call.turn(turn.into()).unwrap();
    assert_sound(&outcome);
    outcome
}

/// An exchange that holds no fact, and that its number makes unlike any other.
fn chatter(n: usize) -> Vec<Message> {
    let mark = marker(n);
    vec![
        agent(&format!("The line through the valley gets crowded around the holidays, as the {mark}board shows.")),
        caller(&format!("Well the weather was lovely and we watched the {mark}birds from the carriage all the way.")),
    ]
}

/// A word for a number, since digits would make a turn a dictation.
fn marker(n: usize) -> String {
    format!("zq{}", n.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect::<String>())
}

/// Chatters at this sensitivity until an outcome is as wanted.
fn chatter_until(call: &mut Call, level: Level, is_wanted: impl Fn(&Outcome) -> bool) -> Outcome {
    let outcomes = (0..500).map(|_| {
        let messages = chatter(call.messages().len());
        play(call, Turn { sensitivity: Some(level), ..messages.into() })
    });
    outcomes.into_iter().find(is_wanted).expect("the wanted turn never came")
}

fn compact(call: &mut Call) -> Outcome {
    chatter_until(call, Level::Low, |outcome| matches!(outcome.compaction.step, Step::Applied | Step::Forced))
}

fn text(prompt: &Prompt) -> String {
    let words = |message: &Arc<prompt::Message>| {
        message
            .tool_calls
            .iter()
            .fold(message.text.to_string(), |text, call| format!("{text} {} {}", call.name, call.arguments))
    };
    prompt.messages.iter().map(words).collect::<Vec<_>>().join("\n")
}

fn layer(outcome: &Outcome, layer: Layer) -> String {
    let sections = outcome.prompt.messages.iter().flat_map(|message| message.sections());
    sections.filter(|(each, _)| *each == layer).map(|(_, text)| text).collect::<Vec<_>>().join("\n")
}

/// What a strict chat template requires: one leading system message, then the user's, and no role twice in a row.
fn assert_alternates(prompt: &Prompt) {
    let roles: Vec<_> = prompt.messages.iter().map(|message| message.role).collect();
    assert!(
        roles[0] == prompt::Role::System && roles.get(1).is_none_or(|role| *role == prompt::Role::User),
        "{roles:?}"
    );
    assert!(!roles[1..].contains(&prompt::Role::System), "{roles:?}");
    assert!(roles.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == prompt::Role::Tool), "{roles:?}");
}

fn values(call: &Call, kind: Kind) -> Vec<&str> {
    call.facts().filter(|fact| fact.kind == kind).map(|fact| fact.value.as_str()).collect()
}

/// The prompt fits by a count made afresh, its report adds up, and every tool call is followed by its result.
fn assert_sound(outcome: &Outcome) {
    let Outcome { prompt, tokens: reported, .. } = outcome;
    let message = |message: &Arc<prompt::Message>| {
        let calls =
            message.tool_calls.iter().map(|call| 6 + tokens::count(&call.name) + tokens::count(&call.arguments));
        4 + tokens::count(&message.text) + calls.sum::<u32>()
    };
    let tool = |tool: &prompt::Tool| {
        16 + tokens::count(&tool.name) + tokens::count(&tool.description) + tokens::count(&tool.parameters)
    };
    let counted = 3 + prompt.messages.iter().map(message).sum::<u32>() + prompt.tools.iter().map(tool).sum::<u32>();
    assert_eq!(counted, reported.total(), "the reported size is not the real one");
    assert!(counted + reported.reply <= reported.window, "{counted} tokens do not fit: {reported:?}");

    let mut awaited = Vec::new();
    for message in &prompt.messages {
        if message.role == prompt::Role::Tool {
            assert!(!awaited.is_empty(), "a result without its call");
            assert_eq!(message.tool_call_id, Some(awaited.remove(0)));
        } else {
            assert_eq!(awaited, [], "a call without its result");
            awaited = message.tool_calls.iter().map(|call| call.id.clone()).collect();
        }
    }
    assert_eq!(awaited, [], "a call without its result");
}
