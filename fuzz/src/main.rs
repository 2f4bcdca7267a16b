//! One fuzzer for all of callmem's own parsers. `FUZZ_TARGET` chooses which. What parses is then played on a call.

#![no_main]

mod files;
mod served;
#[path = "../../src/llm/sse.rs"]
mod sse;

use std::sync::LazyLock;

use callmem::call::{Call, Entry, FieldSchema, Message, Messages, Role, Turn, Update};
use callmem::config::{Agent, Config, DEFAULT, Settings};
use callmem::speech::{self, Locale};
use callmem::{chat, replay, text};
use serde_json::Value;

/// So small that a few lines reach compaction and recall.
const WINDOW_TOKENS: u32 = 300;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("speech") => spoken_lines,
    Ok("chat") => resent_histories,
    Ok("replay") => recordings,
    Ok("sse") => events,
    Ok("journal") => journal,
    Ok("fields") => fields,
    Ok("customers") => files::customers,
    Ok("embeddings") => files::embeddings,
    Ok("requests") => served::requests,
    Ok("sockets") => served::sockets,
    Ok("editor") => served::editor,
    _ => panic!("FUZZ_TARGET must name a folder of fuzz/seeds"),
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
    for recording in replay::read(&text::decode(bytes)).into_iter().flatten() {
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

/// The first line is a schema. Each other is a patch if it is a JSON object, and else is said.
fn fields(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let Some(Ok(schema)) = lines.next().map(FieldSchema::parse) else { return };
    let mut call = new_call(if bytes.len().is_multiple_of(2) { "en-GB" } else { "fr-FR" });
    drop(call.update(Update { field_schema: Some(schema.into()), ..Update::default() }));
    for (line, role) in lines.zip([Role::Agent, Role::Caller].into_iter().cycle()) {
        match serde_json::from_str(line) {
            Ok(patch @ Value::Object(_)) => drop(call.update(Update { field_patch: Some(patch), ..Update::default() })),
            _ => play(&mut call, vec![Message::new(role, line)].into()),
        }
    }
    let mut reloaded = new_call(call.setting().locale.tag());
    reloaded.replay(call.snapshot());
    assert_eq!(reloaded.fields_json(), call.fields_json());
}
