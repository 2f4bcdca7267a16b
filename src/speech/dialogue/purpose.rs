//! Says what each value is for: its purpose where the words name one, and otherwise a short quotation.

use std::ops::Range;

use serde_json::Value;

use super::fact_list::truncated;
use super::{Input, State};
use crate::speech::find::Candidate;
use crate::speech::words::{Line, Qualifier, Tag, fold};
use crate::speech::{Fact, Kind, Owner, Source, Status};

/// How many tokens of context are kept before a value, and after it.
const BEFORE_TOKENS: usize = 8;
const AFTER_TOKENS: usize = 5;
const QUESTION_TOKENS_MAX: usize = 14;
/// How many tokens may stand between a topic and the value whose purpose it names.
const TOPIC_REACH: usize = 5;
/// Longer arguments are a document, not values from the call.
const ARGUMENTS_BYTES_MAX: usize = 8 << 10;

impl State {
    /// Gives a purpose and a context to the facts that these values are, where they have none.
    pub(super) fn describe(&mut self, input: Input<'_>, values: &[Candidate]) {
        for value in values.iter().filter(|value| value.kind != Kind::Name) {
            let is_it = |fact: &Fact| fact.kind == value.kind && fact.value == value.value;
            let Some(fact) = self.facts.latest(is_it) else { continue };
            let purpose = purpose(input.line, value, values);
            let around = around(input.line, value, values);
            let answers = input.source() == Source::Caller && !self.question.text.is_empty();
            // Of two addresses in one answer, only the words around them tell which is the one that was asked for.
            let is_alone = values.iter().filter(|other| other.kind == value.kind).count() == 1;
            let is_asked = answers && is_alone && self.question.slots.iter().any(|slot| slot.kind == value.kind);
            // A value that the caller repeats after the agent means what it meant then.
            let first = self.facts.latest(|old| is_it(old) && old.source != fact.source && old.message < fact.message);
            let purpose = purpose.or_else(|| first.as_ref()?.purpose.clone());
            let is_fresh = around.is_some() && fact.message == Some(input.index);
            let context = match (first.filter(|first| !first.context.is_empty()), around) {
                (Some(first), _) => first.context.clone(),
                (None, Some(around)) if !is_asked => around,
                _ if answers => self.question.text.clone(),
                _ => String::new(),
            };
            self.facts.update(&fact, |fact| {
                fact.purpose = fact.purpose.take().or(purpose);
                if fact.context.is_empty() || (is_fresh && !fact.kind.is_dictated()) {
                    fact.context = context;
                }
            });
        }
    }

    /// Confirms the values that a successful tool call took, and names their purpose after the tool and the argument.
    pub(super) fn confirm_arguments(&mut self, tool: &str, arguments: &str) {
        let parsed = (arguments.len() <= ARGUMENTS_BYTES_MAX).then(|| serde_json::from_str(arguments).ok());
        let Some(Some(arguments)) = parsed else { return };
        let mut leaves = Vec::new();
        collect_leaves("", &arguments, &mut leaves);
        for (key, text) in leaves {
            let taken: Vec<_> = self.facts.current().filter(|fact| is_argument(fact, &text)).cloned().collect();
            for fact in taken {
                self.facts.update(&fact, |fact| {
                    (fact.status, fact.uncertain) = (Status::Confirmed, false);
                    if fact.purpose.is_none() && fact.label.is_none() && fact.owner != Owner::Caller {
                        fact.purpose = Some(truncated(&format!("{tool} {key}").replace('_', " ")));
                    }
                });
            }
        }
    }
}

/// The parser bounds the depth of the recursion.
fn collect_leaves<'a>(key: &'a str, value: &'a Value, leaves: &mut Vec<(&'a str, String)>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, member)| collect_leaves(key, member, leaves)),
        Value::Array(items) => items.iter().for_each(|item| collect_leaves(key, item, leaves)),
        Value::String(text) => leaves.push((key, text.clone())),
        Value::Number(number) => leaves.push((key, number.to_string())),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Whether a value that a tool took or gave is this fact.
pub fn is_argument(fact: &Fact, text: &str) -> bool {
    // A timestamp holds both a date and a time.
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, text));
    match fact.kind {
        kind if kind.is_statement() => false,
        Kind::Date | Kind::BirthDate => date == fact.value,
        Kind::Time => fact.value.len() == 5 && time.starts_with(&fact.value),
        Kind::Amount => {
            let sum = fact.value.split(' ').next().and_then(|sum| sum.parse::<f64>().ok());
            // A small whole number is more likely to be a count.
            let is_count = text.parse::<u8>().is_ok_and(|count| count < 20);
            !is_count && sum.is_some() && text.parse().ok() == sum
        }
        _ => fact.value.len() >= 4 && fold(text) == fold(&fact.value),
    }
}

/// The topic that the grammar ties to a value: "the refund is £14", "£2.50 for delivery", "that comes to £56".
fn purpose(line: &Line<'_>, value: &Candidate, values: &[Candidate]) -> Option<String> {
    if !matches!(value.kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Address) {
        return None;
    }
    let Range { start, end } = value.span;
    let is_link = |at| {
        let is_other_kind = |other: &Candidate| other.kind != value.kind && other.span.contains(&at);
        line.is(at, Tag::Stop) && !line.is_any(at, &[Tag::And, Tag::But, Tag::Negation])
            || line.within(at, &[Tag::Is, Tag::At, Tag::Of, Tag::The, Tag::Done, Tag::Costs, Tag::Field])
            || line.has_status(at..at + 1, Qualifier::Revised)
            || values.iter().any(is_other_kind)
    };
    let is_tied = |from: usize| (from..start).all(is_link) && (from..=start).all(|at| !line.gap(at).is_break());
    let before = line.back(start, TOPIC_REACH + 4);
    let mut totals = line.statuses(before.clone(), Qualifier::Total);
    if value.kind == Kind::Amount && totals.any(|total| is_tied(total.end)) {
        return Some(line.language.rules.total.clone());
    }
    let noun = line.skip(line.skip(line.skip(end, Tag::Of), Tag::At), Tag::The);
    let after = line.hit(noun, Tag::Topic).filter(|_| (end..=noun).all(|at| !line.gap(at).is_break()));
    let topic = after.or_else(|| line.hits(before, Tag::Topic).last().filter(|topic| is_tied(topic.end)))?;
    // "The March invoice" and "la facture de gaz" say more than their topic, so they are left to the quotation.
    let is_alone = !is_content(line, topic.start.wrapping_sub(1))
        || line.has_status(line.back(topic.start, 1), Qualifier::Revised)
        || line.gap(topic.start).is_break();
    let is_whole = after.is_none() || line.gap(topic.end).is_break() || !line.is(topic.end, Tag::Of);
    (is_alone && is_whole).then(|| line.said(topic.start..topic.end).to_lowercase())
}

/// The words around a value, if they say anything. They stop at another value of its kind.
fn around(line: &Line<'_>, value: &Candidate, values: &[Candidate]) -> Option<String> {
    let rivals = || values.iter().filter(|other| other.kind == value.kind);
    let from = rivals().map(|other| other.span.end).filter(|&end| end <= value.span.start).max();
    let to = rivals().map(|other| other.span.start).filter(|&start| start >= value.span.end).min();
    let start = line.back(value.span.start, BEFORE_TOKENS).start.max(from.unwrap_or(0));
    let end = line.ahead(value.span.end, AFTER_TOKENS).end.min(to.unwrap_or(line.len()));
    let start = line.skip_all(start, &[Tag::Filler, Tag::Yes, Tag::And]).min(value.span.start);
    let end = (value.span.end..end).rfind(|&at| is_content(line, at)).map_or(value.span.end, |last| last + 1);
    let is_word = |at: &usize| is_content(line, *at) && values.iter().all(|value| !value.span.contains(at));
    (start..end).any(|at| is_word(&at)).then(|| quote(line, start..end, values))
}

/// The agent's question, as the context of its answer.
pub fn question(line: &Line<'_>, sentence: &Range<usize>, values: &[Candidate]) -> String {
    let start = sentence.start.max(sentence.end.saturating_sub(QUESTION_TOKENS_MAX));
    quote(line, start..sentence.end, values) + line.language.rules.question_mark().trim_end()
}

/// These words with `…` in place of each value and long number, so that a quotation outlives no correction or erasure.
fn quote(line: &Line<'_>, span: Range<usize>, values: &[Candidate]) -> String {
    let is_hidden = |at: usize| {
        let in_digits = line.number_over(at).is_some_and(|number| {
            number.width > 2 || line.number(number.end).is_some() || line.number_before(number.start).is_some()
        });
        in_digits || values.iter().any(|value| value.span.contains(&at))
    };
    // The window may have cut a word such as "l'adresse" or "it's".
    let start = span.clone().find(|&at| !line.gap(at).is_tight() || is_hidden(at)).unwrap_or(span.end);
    let mut text = String::new();
    for at in start..span.end {
        let hidden = is_hidden(at);
        if hidden && at > start && is_hidden(at - 1) {
            continue;
        }
        if at > start {
            text.push_str(if line.before(at).len() <= 4 { line.before(at) } else { " " });
        }
        text.push_str(if hidden { "…" } else { line.said(at..at + 1) });
    }
    truncated(&text)
}

/// Whether the token is a word that carries meaning.
pub fn is_content(line: &Line<'_>, at: usize) -> bool {
    use Tag::{Correction, Courtesy, Filler, Lead, No, The, Title, Yes};
    line.is_word(at)
        && line.word(at).len() > 2
        && !line.is_alone(at, Tag::Stop)
        && !line.within(at, &[Correction, Courtesy, Filler, Lead, No, The, Title, Yes])
}
