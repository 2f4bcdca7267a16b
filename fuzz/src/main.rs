//! One fuzzer for all of callmem's own parsers. `FUZZ_TARGET` chooses which. What parses is then played on a call.

#![no_main]

#[path = "../../src/llm/sse.rs"]
mod sse;

use std::sync::LazyLock;

use callmem::call::{Call, Entry, Message, Messages, Role, Turn, Update};
use callmem::config::{Agent, Config, DEFAULT, Settings};
use callmem::speech::{self, Locale};
use callmem::{chat, replay};
use serde_json::Value;

/// So small that a few lines reach compaction and recall.
const WINDOW_TOKENS: u32 = 300;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("speech") => spoken_lines,
    Ok("chat") => resent_histories,
    Ok("replay") => recordings,
    Ok("sse") => events,
    Ok("journal") => journal,
    _ => panic!("FUZZ_TARGET must be speech, chat, replay, sse or journal"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn agent() -> &'static Agent {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| {
        let mut settings = Settings::default();
        settings.agent_mut(DEFAULT).window_tokens = Some(WINDOW_TOKENS);
        settings.check().unwrap()
    });
    CONFIG.agent_or_default(DEFAULT)
}

fn new_call(locale: &str) -> Call {
    agent().new_call(Locale::parse(locale).unwrap(), None, jiff::Timestamp::from_second(1_773_133_200).unwrap())
}

/// A turn may be refused, but a prompt must fit.
fn play(call: &mut Call, turn: Turn) {
    if let Ok(outcome) = call.turn(turn) {
        assert!(outcome.tokens.total() + outcome.tokens.reply <= WINDOW_TOKENS);
    }
}

/// The agent and the caller take a line each in turn, in both languages.
fn spoken_lines(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    speech::mask_cards(&text);
    for locale in ["fr-FR", "en-GB"] {
        let mut call = new_call(locale);
        for (line, role) in text.lines().zip([Role::Agent, Role::Caller].into_iter().cycle()) {
            play(&mut call, vec![Message::new(role, line)].into());
        }
        call.brief();
    }
}

/// Each line is a chat request, whose history is aligned with those before it.
fn resent_histories(bytes: &[u8]) {
    let mut call = new_call("en-GB");
    for request in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok()) {
        let list = |key: &str| request[key].as_array().map(Vec::as_slice).unwrap_or_default();
        let (Ok(entries), Ok(tools)) = (chat::messages(list("messages")), chat::tools(list("tools"))) else { continue };
        let turn = Turn {
            retrieved: entries.iter().flat_map(|entry| entry.retrieved.clone()).collect(),
            messages: Messages::Resent(entries.into_iter().filter_map(|entry| entry.message).collect()),
            update: Update { tools: Some(tools), ..Update::default() },
            ..Turn::default()
        };
        play(&mut call, turn);
    }
}

fn recordings(bytes: &[u8]) {
    for recording in replay::read(&callmem::text::decode(bytes)).into_iter().flatten() {
        drop(replay::replay(&recording, agent()));
    }
}

/// The events must be the same wherever the bytes are cut.
fn events(bytes: &[u8]) {
    let split = |size: usize| {
        let mut splitter = sse::Splitter::default();
        let mut events: Vec<_> = bytes.chunks(size).flat_map(|bytes| splitter.push(bytes)).collect();
        events.extend(splitter.finish());
        events
    };
    assert_eq!(split(1 + bytes.len() % 7), split(usize::MAX));
}

/// Each line is an entry. A damaged journal may lose what it held, but the call must go on.
fn journal(bytes: &[u8]) {
    let mut call = new_call("en-GB");
    call.replay(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok()));
    play(&mut call, vec![Message::new(Role::Caller, "As I said earlier, the contract.")].into());
    new_call("en-GB").replay(call.snapshot());
}
