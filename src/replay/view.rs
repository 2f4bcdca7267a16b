//! A replayed call for a person to read: one line a message, with the fill and what callmem did.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::{Recording, Replayed};
use crate::call::{CutCause, Message, Outcome, Role, Step};
use crate::speech::{Fact, Source, Status};

const GAUGE_CELLS: usize = 10;
const TEXT_CHARS_MAX: usize = 88;

/// Writes the call turn by turn, then its memory.
pub fn write_call(out: &mut impl Write, recording: &Recording, replayed: &Replayed) -> io::Result<()> {
    let call = &replayed.call;
    let policy = call.policy();
    writeln!(
        out,
        "== {} ({}, {}, window of {} tokens)",
        clip(&recording.name()),
        call.setting().locale.tag(),
        policy.strategy,
        policy.window_tokens
    )?;

    // The call's own messages are shown, and not the recording's, since they are masked.
    let mut turns = replayed.turns.iter();
    for (index, message) in call.messages().enumerate() {
        let outcome =
            matches!(message.role, Role::Caller | Role::Tool).then(|| turns.next()).flatten().map(|turn| &turn.outcome);
        let fill = outcome.map(|outcome| gauge(outcome.fill)).unwrap_or_default();
        writeln!(out, "{index:>4} {fill:<16} {:<7}{}", message.role.to_string(), clip(&words(message)))?;
        let facts = call
            .all_facts()
            .filter(|fact| fact.message == Some(index as u32))
            .map(|fact| format!("+ {}", describe_fact(fact)));
        for note in facts.chain(outcome.into_iter().flat_map(describe_turn)) {
            writeln!(out, "{:29}{note}", "")?;
        }
    }

    writeln!(out, "Memory at the end:")?;
    for fact in call.facts() {
        writeln!(out, "  {}", describe_fact(fact))?;
    }
    for action in call.actions() {
        writeln!(
            out,
            "  {}",
            clip(&format!("action: {} {} {}", action.call.name, action.status, action.ids().join(" ")))
        )?;
    }
    let outcomes = || replayed.turns.iter().map(|turn| &turn.outcome);
    for warning in outcomes().flat_map(|outcome| &outcome.warnings).map(ToString::to_string).collect::<BTreeSet<_>>() {
        writeln!(out, "Warning: {warning}")?;
    }
    let sent: u64 = outcomes().map(|outcome| u64::from(outcome.tokens.total())).sum();
    let unmanaged: u64 = outcomes().map(|outcome| u64::from(outcome.tokens.unmanaged)).sum();
    let (prompts, compactions) = (replayed.turns.len(), call.compaction_count());
    writeln!(
        out,
        "Prompts: {prompts}. Compactions: {compactions}. Tokens: {sent}, against {unmanaged} with the whole history.\n"
    )
}

/// A fill as a bar and a percentage.
pub fn gauge(fill: f64) -> String {
    let full = ((fill * GAUGE_CELLS as f64).round() as usize).min(GAUGE_CELLS);
    format!("{}{} {:>3.0} %", "█".repeat(full), "░".repeat(GAUGE_CELLS - full), 100.0 * fill)
}

/// A fact in one line.
fn describe_fact(fact: &Fact) -> String {
    let notes = [
        fact.label.clone(),
        (fact.source != Source::Caller).then(|| format!("from the {}", fact.source)),
        (fact.status != Status::Stated).then(|| fact.status.to_string()),
        fact.uncertain.then(|| "uncertain".to_owned()),
        fact.due.map(|due| format!("due {due}")),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let line = format!("{}: {}", fact.kind, clip(&fact.value));
    if notes.is_empty() { line } else { format!("{line} ({})", clip(&notes)) }
}

/// What callmem did on a turn, a line for each thing.
fn describe_turn(outcome: &Outcome) -> Vec<String> {
    let compaction = outcome.compaction;
    let (before, moment) = (100.0 * compaction.fill_before, outcome.sensitivity.cause.replace('_', " "));
    let freed = format!("{} messages out, {} results stubbed", compaction.evicted, compaction.stubbed);
    let mut notes = Vec::from_iter(match compaction.step {
        Step::NotNeeded | Step::Running | Step::Futile => None,
        Step::Deferred => Some(format!("~ compaction waits ({moment})")),
        Step::Started => Some(format!("~ compaction starts ({moment})")),
        Step::Applied => Some(format!("~ compacted from {before:.0} %: {freed}")),
        Step::Forced => Some(format!("~ compacted at once from {before:.0} %: {freed}")),
    });
    let overflows = outcome.cuts.iter().filter(|cut| cut.cause == CutCause::Overflow);
    notes.extend(overflows.map(|cut| format!("~ {} tokens cut from {}", cut.tokens, <&str>::from(cut.layer))));
    let signals = outcome.signals.iter().map(|signal| format!("! {} {}", <&str>::from(signal.kind), signal.subject));
    notes.extend(signals.map(|signal| clip(&signal)));
    notes
}

fn words(message: &Message) -> String {
    message
        .tool_calls
        .iter()
        .fold(message.text.to_string(), |text, call| format!("{text} {}({})", call.name, call.arguments))
}

/// Shortens a text to one line, without the control characters that a terminal would interpret.
pub fn clip(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .take(TEXT_CHARS_MAX)
        .collect();
    let line = words.join(" ");
    match line.char_indices().nth(TEXT_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
