//! Short calls written as text, one a line: `A: question | answer => what must be heard; and this`.
//!
//! A fact is written `[agent] kind[(label)] value`, then `?` if uncertain, `!` if confirmed and `due DATE`. The caller's
//! values must all be listed, so nothing after `=>` means that there are none. Other facts are checked when their kind
//! is listed, and a clause need only contain the words given. `+word` and `-word` are about the last message, and
//! `kept: text` gives the call as it is kept, where something is masked.

use super::*;

#[test]
fn french_calls_are_understood() {
    check(include_str!("fr.txt"));
}

#[test]
fn english_calls_are_understood() {
    check(include_str!("en.txt"));
}

fn check(file: &str) {
    let mut locale = "";
    let mut faults = Vec::new();
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(tag) = line.strip_prefix('[') {
            locale = tag.trim_end_matches(']');
            continue;
        }
        let (script, expected) = line.split_once(" =>").unwrap();
        let call = Call::new(locale).converse(script);
        let expected: Vec<&str> = expected.split(';').map(str::trim).filter(|item| !item.is_empty()).collect();
        let rebuilt = call.rebuilt();
        if !holds(&call, &expected) || rebuilt.dialogue.facts() != call.dialogue.facts() || rebuilt.kept != call.kept {
            let facts: Vec<String> = call.standing().map(|fact| written(fact, true)).collect();
            let kept = Some(call.transcript()).filter(|kept| has_mask(kept)).unwrap_or_default();
            faults.push(format!("{line}\n    got {}; {} {kept}", facts.join("; "), traits(&call.last).join(" ")));
        }
    }
    assert!(faults.is_empty(), "{} calls misheard:\n{}", faults.len(), faults.join("\n"));
}

fn holds(call: &Call, expected: &[&str]) -> bool {
    let traits = traits(&call.last);
    let kept = expected.iter().find_map(|item| item.strip_prefix("kept: "));
    let is_met = |item: &&str| match item.split_at(1) {
        ("+", name) => traits.iter().any(|known| known == name),
        ("-", name) => {
            traits.iter().all(|known| known != name) && call.standing().all(|fact| fact.kind.to_string() != name)
        }
        _ => item.starts_with("kept: ") || call.standing().any(|fact| matches(fact, item)),
    };
    let is_listed = |fact: &Fact| {
        let head = written(fact, false);
        let head = head.split_inclusive(' ').take(if fact.source == Source::Agent { 2 } else { 1 }).collect::<String>();
        let is_checked = expected.iter().any(|item| item.replace('(', " ").starts_with(&head));
        !(is_checked || (fact.source == Source::Caller && fact.kind.is_correctable()))
            || expected.iter().any(|item| matches(fact, item))
    };
    let transcript = call.transcript();
    expected.iter().all(is_met)
        && call.standing().all(is_listed)
        && kept.map_or(!has_mask(&transcript), |kept| transcript.ends_with(kept))
}

fn matches(fact: &Fact, item: &str) -> bool {
    let whole = written(fact, item.split(' ').take(2).any(|word| word.contains('(')));
    match whole.split_once(&fact.value).filter(|_| fact.kind.is_statement()) {
        Some((head, tail)) => item
            .strip_prefix(head)
            .and_then(|rest| rest.strip_suffix(tail))
            .is_some_and(|words| fact.value.contains(words)),
        None => whole == item,
    }
}

fn written(fact: &Fact, with_label: bool) -> String {
    let source = if fact.source == Source::Agent { "agent " } else { "" };
    let label = fact.label.as_ref().filter(|_| with_label).map(|label| format!("({label})")).unwrap_or_default();
    let doubt = if fact.uncertain {
        "?"
    } else if fact.status == Status::Confirmed {
        "!"
    } else {
        ""
    };
    let due = fact.due.map(|due| format!(" due {due}")).unwrap_or_default();
    format!("{source}{}{label} {}{doubt}{due}", fact.kind, fact.value)
}

fn traits(reading: &Reading) -> Vec<String> {
    let flags = [
        ("courtesy", reading.courtesy),
        ("agrees", reading.agrees),
        ("question", reading.question),
        ("refers_back", reading.refers_back),
        ("asks", !reading.asks.is_empty()),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.to_owned());
    let signals = reading.signals.iter().map(|signal| format!("{signal:?}"));
    let asks = reading.asks.iter().map(|ask| format!("asks:{}", ask.kind));
    flags.chain(signals).chain(asks).chain([format!("{:?}", reading.moment)]).collect()
}
