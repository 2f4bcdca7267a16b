//! Short answers that complete the value just given, after "and the year?", "morning or evening?" or "June or July?"

use std::sync::Arc;

use jiff::civil::Date;

use super::tone::only;
use super::{Input, State};
use crate::speech::find::Candidate;
use crate::speech::words::{Line, Qualifier, Tag};
use crate::speech::{Fact, Kind, Source};

impl State {
    /// If the message is such an answer, completes the value, clears `found` and returns true.
    pub(super) fn complete_part(&mut self, input: Input<'_>, found: &mut Vec<Candidate>) -> bool {
        let is_just_given = |fact: &&Arc<Fact>| fact.source == Source::Caller && fact.message == self.recent[0];
        let completed = self.facts.current().filter(is_just_given).find_map(|fact| {
            let value = match fact.kind {
                Kind::Time if fact.uncertain => with_day_part(input.line, &fact.value),
                Kind::BirthDate if fact.value.starts_with("--") => with_year(input, &fact.value),
                Kind::BirthDate | Kind::Date if self.question.slots.is_empty() => with_month(input.line, &fact.value),
                _ => None,
            };
            Some((fact.clone(), value?))
        });
        let Some((old, value)) = completed else { return false };
        let said = super::fact_list::truncated(&format!("{}, {}", old.said, input.line.text));
        self.facts.replace(&old, Fact { said, ..input.fact(old.kind, value) });
        self.attempts.clear();
        found.clear();
        true
    }

    /// Moves the caller's "seven thirty" to the half of the day in which the agent restates it.
    pub(super) fn settle_half_of_day(&mut self, input: Input<'_>, found: &[Candidate]) {
        let line = input.line;
        let times = || found.iter().filter(|time| time.kind == Kind::Time && !time.uncertain);
        let confirms = (line.has(Tag::ReadBack) || line.has(Tag::Done)) && !line.has(Tag::Negation);
        for time in times() {
            let is_open = |fact: &Fact| {
                // On a 24-hour clock "huit heures" is taken as said, yet may mean the evening.
                let is_bare = || fact.value < time.value && !Line::new(&fact.said, line.language).has(Tag::DayPart);
                fact.uncertain || (confirms && self.recent.contains(&fact.message) && is_bare())
            };
            let old = self.facts.latest(|fact| {
                (fact.kind, fact.source) == (Kind::Time, Source::Caller)
                    && times().filter(|other| in_half(&other.value, true) == in_half(&fact.value, true)).count() == 1
                    && in_half(&time.value, true) == in_half(&fact.value, true)
                    && is_open(fact)
            });
            if let Some(old) = old {
                // If the agent asks, the caller's answer settles it.
                let uncertain = line.is_question(&line.ahead(time.span.end, 8));
                self.facts.update(&old, |fact| (fact.value, fact.uncertain) = (time.value.clone(), uncertain));
            }
        }
    }
}

const EMPTY: [Tag; 6] = [Tag::Lead, Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::InTown, Tag::The];

/// Moves an ambiguous time to the morning or to the afternoon.
pub fn in_half(time: &str, is_afternoon: bool) -> Option<String> {
    let (hour, minutes) = time.split_once(':')?;
    Some(format!("{:02}:{minutes}", hour.parse::<u8>().ok()? % 12 + if is_afternoon { 12 } else { 0 }))
}

fn with_day_part(line: &Line<'_>, time: &str) -> Option<String> {
    let part =
        line.all(Tag::DayPart).next().filter(|_| only(line, &[&EMPTY[..], &[Tag::DayPart, Tag::No]].concat()))?;
    matches!(part.qualifier, Qualifier::Am | Qualifier::Pm).then(|| in_half(time, part.is(Qualifier::Pm)))?
}

fn with_month(line: &Line<'_>, date: &str) -> Option<String> {
    let month = line.all(Tag::Month).next().filter(|_| only(line, &[&EMPTY[..], &[Tag::Month]].concat()))?;
    let date = date.parse::<Date>().ok()?.with().month(i8::try_from(month.number).ok()?).build().ok()?;
    Some(date.to_string())
}

fn with_year(input: Input<'_>, day: &str) -> Option<String> {
    let line = input.line;
    if !(0..line.len()).all(|at| line.number_over(at).is_some() || line.within(at, &EMPTY)) {
        return None;
    }
    let this_year = u64::try_from(input.setting.started_at.year()).ok()?;
    let year = match line.numbers.as_slice() {
        [century, rest] if matches!(century.value, 19 | 20) && rest.width == 2 => century.value * 100 + rest.value,
        [short] if short.width == 2 => short.value + if 2000 + short.value > this_year { 1900 } else { 2000 },
        [whole] => whole.value,
        _ => return None,
    };
    let date = format!("{year}{}", day.get(1..)?);
    ((1900..=this_year).contains(&year) && date.parse::<Date>().is_ok()).then_some(date)
}
