//! Short answers that settle one part of the value just given: "and the year?", "morning or evening?", "June or July?"

use std::sync::Arc;

use jiff::civil::Date;

use super::tone::only;
use super::{State, Turn};
use crate::speech::find::Candidate;
use crate::speech::words::{Line, Tag};
use crate::speech::{Fact, Kind, Source};

impl State {
    /// Applies such an answer, and empties `found` of what it gave by itself.
    pub(super) fn complete_part(&mut self, turn: Turn<'_>, found: &mut Vec<Candidate>) -> bool {
        let is_just_given = |fact: &&Arc<Fact>| fact.source == Source::Caller && fact.message == self.recent[0];
        let completed = self.ledger.standing().filter(is_just_given).find_map(|fact| {
            let value = match fact.kind {
                Kind::Time if fact.uncertain => with_day_part(turn.line, &fact.value),
                Kind::BirthDate if fact.value.starts_with("--") => with_year(turn, &fact.value),
                Kind::BirthDate | Kind::Date if self.question.wants.is_empty() => with_month(turn.line, &fact.value),
                _ => None,
            };
            Some((fact.clone(), value?))
        });
        let Some((old, value)) = completed else { return false };
        let said = super::ledger::clipped(&format!("{}, {}", old.said, turn.line.text));
        self.ledger.replace(&old, Fact { said, ..turn.fact(old.kind, value) });
        self.attempts.clear();
        found.clear();
        true
    }
}

const EMPTY: [Tag; 6] = [Tag::Lead, Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::InTown, Tag::The];

/// A time whose half of the day was open, in the afternoon or not.
pub fn in_half(time: &str, is_afternoon: bool) -> Option<String> {
    let (hour, minutes) = time.split_once(':')?;
    Some(format!("{:02}:{minutes}", hour.parse::<u8>().ok()? % 12 + if is_afternoon { 12 } else { 0 }))
}

fn with_day_part(line: &Line<'_>, time: &str) -> Option<String> {
    let part = line.all(Tag::DayPart).next().filter(|_| only(line, &[&EMPTY[..], &[Tag::DayPart]].concat()))?;
    matches!(part.value, "am" | "pm").then(|| in_half(time, part.value == "pm"))?
}

fn with_month(line: &Line<'_>, date: &str) -> Option<String> {
    let month = line.all(Tag::Month).next().filter(|_| only(line, &[&EMPTY[..], &[Tag::Month]].concat()))?;
    let date = date.parse::<Date>().ok()?.with().month(i8::try_from(month.number).ok()?).build().ok()?;
    Some(date.to_string())
}

fn with_year(turn: Turn<'_>, day: &str) -> Option<String> {
    let line = turn.line;
    if !(0..line.len()).all(|at| line.number_over(at).is_some() || line.within(at, &EMPTY)) {
        return None;
    }
    let this_year = u64::try_from(turn.setting.started_at.year()).ok()?;
    let year = match line.numbers.as_slice() {
        [century, rest] if matches!(century.value, 19 | 20) && rest.width == 2 => century.value * 100 + rest.value,
        [short] if short.width == 2 => short.value + if 2000 + short.value > this_year { 1900 } else { 2000 },
        [whole] => whole.value,
        _ => return None,
    };
    let date = format!("{year}{}", day.get(1..)?);
    ((1900..=this_year).contains(&year) && date.parse::<Date>().is_ok()).then_some(date)
}
