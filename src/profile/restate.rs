//! Rewrites a sentence of a call so that it is true on any later day: with absolute dates, with values in figures, and
//! without those that were replaced.

use std::ops::Range;

use jiff::civil::Date;

use super::wording::Calendar;
use crate::speech::mentions::{Joint, Mention, Mentions, Relative};
use crate::speech::{self, Fact, Kind, Owner, Setting, Speaker, Status};

/// For how many messages a weekday stands for the date that was last named with it.
const WEEKDAY_REACH: u32 = 14;

/// The agent names a date afresh when it comes this many messages after one that was turned down.
const RETIRED_REACH: u32 = 12;

/// Room for an "okay" and a few small words.
const BARE_CHARS_MAX: usize = 14;

/// A sentence as a record keeps it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Restated {
    pub text: String,
    /// The values that it still gives.
    pub values: Vec<(Kind, String)>,
    /// It lost a value that no longer stands.
    pub was_cut: bool,
    /// It holds a value that was offered and not answered.
    pub is_offered: bool,
    /// The caller accepted one of its dates, times or amounts.
    pub is_confirmed: bool,
    /// It has hardly a word besides its values.
    pub is_bare: bool,
    /// It still gives a choice between two values.
    pub has_options: bool,
    /// It holds a number that is best kept as a fact alone, where the storage policy knows its kind.
    pub is_private: bool,
}

impl Restated {
    pub fn dates(&self) -> impl Iterator<Item = Date> {
        self.values.iter().filter(|(kind, _)| *kind == Kind::Date).filter_map(|(_, value)| value.parse().ok())
    }
}

/// Rewrites the sentences of one call.
pub(crate) struct Restater<'a> {
    setting: &'a Setting,
    /// All of the call's facts, including those that no longer stand.
    facts: &'a [&'a Fact],
    calendar: Calendar,
    /// The dates that were named with their month, each with the position of its message.
    named_dates: Vec<(u32, Date)>,
    /// The values that no longer stand whatever the facts say, and those that do.
    overtaken: Vec<(Kind, String)>,
    settled: Vec<String>,
}

impl<'a> Restater<'a> {
    pub fn new(setting: &'a Setting, facts: &'a [&'a Fact]) -> Self {
        let calendar = Calendar::new(&setting.locale, setting.started_at.date());
        Self { setting, facts, calendar, named_dates: Vec::new(), overtaken: Vec::new(), settled: Vec::new() }
    }

    /// The values of a sentence. Give the call's sentences in order, since a "Friday" may stand for an earlier date.
    pub fn learn(&mut self, text: &str, mentions: Mentions, speaker: Speaker, message: u32) -> Vec<(Kind, String)> {
        let values = self.in_context(text, mentions, speaker, Some(message)).values;
        let named = values.iter().filter(|value| value.kind == Kind::Date && value.has_month);
        self.named_dates.extend(named.filter_map(|date| Some((message, date.value.parse().ok()?))));
        values.into_iter().map(|mention| (mention.kind, mention.value)).collect()
    }

    /// Sets the values that were `overtaken`, and those that are `settled` since a field holds them.
    pub fn settle(&mut self, overtaken: Vec<(Kind, String)>, settled: Vec<String>) {
        (self.overtaken, self.settled) = (overtaken, settled);
    }

    /// Where a sentence gives its date, up to the hours that follow it.
    pub fn when(&self, text: &str) -> Option<Range<usize>> {
        let values = Mentions::read(text, Speaker::Agent, self.setting).values;
        let start = values.iter().find(|it| it.kind == Kind::Date)?.bytes.start;
        Some(start..values.iter().rfind(|it| matches!(it.kind, Kind::Date | Kind::Time))?.bytes.end)
    }

    /// The words of an agent's sentence before its first value, if there are a few.
    pub fn lead<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mentions = Mentions::read(text, Speaker::Agent, self.setting);
        let values = mentions.values.iter().filter(|it| it.kind != Kind::Person).map(|it| it.bytes.start);
        let end = values.chain(mentions.relatives.iter().map(|(bytes, _)| bytes.start)).min()?;
        text.get(..end).map(str::trim_end).filter(|lead| lead.split(' ').count() > 2)
    }

    /// The parts of a sentence that still hold, if any. An offer keeps only the options that were not turned down.
    pub fn standing(&self, text: &str, speaker: Speaker, message: Option<u32>) -> Option<Restated> {
        self.standing_with(text, Mentions::read(text, speaker, self.setting), speaker, message)
    }

    /// The same for a sentence that has been read already.
    pub fn standing_with(
        &self,
        text: &str,
        mentions: Mentions,
        speaker: Speaker,
        message: Option<u32>,
    ) -> Option<Restated> {
        let mentions = self.in_context(text, mentions, speaker, message);
        let outdated: Vec<_> = mentions.values.iter().filter(|value| self.is_outdated(value, message)).collect();
        if outdated.is_empty() {
            return Some(self.write_whole(text, &mentions, message));
        }
        let parts = parts(text, &mentions);
        let is_kept = |part: &Range<usize>| outdated.iter().all(|value| !part.contains(&value.bytes.start));
        let has_value = |part: &Range<usize>| mentions.values.iter().any(|value| part.contains(&value.bytes.start));
        let mut kept: Vec<_> = parts.iter().filter(|part| is_kept(part) && has_value(part)).cloned().collect();
        let first = kept.first()?.start;
        let is_offer = mentions.joints.iter().any(|joint| joint.is_choice);
        // What is left of a clause without its value says nothing, or something else.
        if !is_offer && first > 0 && text.get(..first).is_some_and(|cut| !cut.trim_end().ends_with(char::is_alphabetic))
        {
            return None;
        }
        // The words that introduce the first option introduce the others too.
        if first > 0 && is_offer {
            let start = mentions.values.iter().find(|value| value.kind.is_negotiable())?.bytes.start;
            let own = mentions.values.iter().find(|value| value.bytes.start >= first && start < first);
            if let Some(own) = own.filter(|own| own.bytes.start - first <= "on the ".len()) {
                kept[0].start = own.bytes.start;
                kept.insert(0, 0..start);
            }
        }
        Some(Restated { was_cut: true, ..self.write(text, &mentions, &kept, message) })
    }

    /// The whole sentence, with a blank for each value that no longer stands.
    pub fn blanked(&self, text: &str, speaker: Speaker, message: Option<u32>) -> Restated {
        let mentions = self.in_context(text, Mentions::read(text, speaker, self.setting), speaker, message);
        self.write_whole(text, &mentions, message)
    }

    /// A model's sentence with a date for any "tomorrow" in it. A weekday stays, since it may name a habit.
    pub fn dated(&self, text: &str) -> String {
        let mut mentions = Mentions::read(text, Speaker::Agent, self.setting);
        let has_figures =
            |bytes: &Range<usize>| text.get(bytes.clone()).is_some_and(|it| it.contains(char::is_numeric));
        mentions.values.retain(|it| it.kind == Kind::Date && !it.is_weekday && !has_figures(&it.bytes));
        self.write_whole(text, &mentions, None).text
    }

    /// Corrects a sentence's values by the facts of its message, which were read in context.
    fn in_context(&self, text: &str, mut mentions: Mentions, speaker: Speaker, message: Option<u32>) -> Mentions {
        let own = self.facts.iter().filter(|fact| message.is_some() && fact.message == message);
        for fact in own.filter(|fact| !fact.kind.is_statement() && !fact.said.is_empty()) {
            let Some(bytes) = find_words(text, &fact.said) else { continue };
            let (kind, value, uncertain) = (fact.kind, fact.value.clone(), fact.uncertain);
            match mentions.values.iter_mut().find(|known| overlap(&known.bytes, &bytes)) {
                Some(known)
                    if known.value == value || !matches!(known.kind, Kind::Date | Kind::Amount) || known.is_weekday =>
                {
                    *known = Mention { kind, value, uncertain, ..known.clone() };
                }
                Some(_) => {}
                None => {
                    mentions.relatives.retain(|(span, _)| kind == Kind::Date || !overlap(span, &bytes));
                    mentions.unread_numbers.retain(|span| !overlap(span, &bytes));
                    mentions.values.push(Mention {
                        kind,
                        value,
                        bytes,
                        uncertain,
                        has_month: false,
                        is_weekday: false,
                    });
                }
            }
        }
        for mention in mentions.values.iter_mut().filter(|mention| mention.is_weekday) {
            let Ok(guess) = mention.value.parse::<Date>() else { continue };
            let today = self.calendar.today;
            let is_meant = |(at, date): &&(u32, Date)| {
                let is_near = message.is_some_and(|message| (*at..=at + WEEKDAY_REACH).contains(&message));
                // A caller also tells of past days, while the agent speaks of what is being arranged.
                let is_same_side = (*date > today) == (guess > today) || (speaker == Speaker::Agent && *date > today);
                is_near && date.weekday() == guess.weekday() && is_same_side
            };
            mention.value = self.named_dates.iter().rfind(is_meant).map_or(guess, |(_, date)| *date).to_string();
        }
        mentions.values.sort_by_key(|value| value.bytes.start);
        mentions
    }

    fn facts_of(&self, mention: &Mention) -> impl Iterator<Item = &Fact> {
        // "At 2:40" may be either half of the day.
        let clock = |time: &str| Some((time.get(..2)?.parse::<u8>().ok()? % 12, time.get(2..)?.to_owned()));
        self.facts.iter().copied().filter(move |fact| match (fact.kind, mention.kind) {
            (Kind::Time, Kind::Time) => clock(&fact.value) == clock(&mention.value),
            (Kind::Address, Kind::Address) => fact.value.to_lowercase().starts_with(&mention.value.to_lowercase()),
            _ => !fact.kind.is_statement() && fact.value == mention.value,
        })
    }

    fn is_outdated(&self, mention: &Mention, message: Option<u32>) -> bool {
        if self.settled.contains(&mention.value) {
            return false;
        }
        let holds = |fact: &Fact| fact.stands() && fact.owner != Owner::Former;
        let is_near = |fact: &Fact| {
            !fact.kind.is_negotiable()
                || fact.message.zip(message).is_none_or(|(then, now)| then + RETIRED_REACH >= now)
        };
        self.overtaken.iter().any(|(kind, value)| (*kind, value) == (mention.kind, &mention.value))
            || (self.facts_of(mention).any(is_near) && !self.facts_of(mention).any(holds))
    }

    fn is_private(&self, mention: &Mention) -> bool {
        match mention.kind {
            Kind::Iban | Kind::NationalId | Kind::BirthDate => true,
            // Somebody else's date of birth is an ordinary date among the facts.
            Kind::Date => {
                self.facts_of(mention).any(|fact| fact.label.as_ref().is_some_and(|it| it.starts_with("birth")))
            }
            Kind::Identifier | Kind::Phone | Kind::Email => {
                self.facts_of(mention).next().is_none() || self.facts_of(mention).any(|fact| fact.kind != mention.kind)
            }
            _ => false,
        }
    }

    fn write_whole(&self, text: &str, mentions: &Mentions, message: Option<u32>) -> Restated {
        self.write(text, mentions, std::slice::from_ref(&(0..text.len())), message)
    }

    fn write(&self, text: &str, mentions: &Mentions, parts: &[Range<usize>], message: Option<u32>) -> Restated {
        let mut restated = Restated { is_private: speech::has_mask(text), ..Restated::default() };
        for part in parts {
            let words = |bytes: &Range<usize>| text.get(bytes.clone()).unwrap_or_default();
            let mut edits = Vec::new();
            for (bytes, relative) in mentions.relatives.iter().filter(|(bytes, _)| part.contains(&bytes.start)) {
                edits.push((bytes.clone(), self.absolute(*relative, words(bytes), text.get(bytes.end..))));
            }
            for mention in mentions.values.iter().filter(|value| part.contains(&value.bytes.start)) {
                if self.is_outdated(mention, message) {
                    restated.was_cut = true;
                    edits.push((mention.bytes.clone(), "…".to_owned()));
                    continue;
                }
                restated.is_private |= self.is_private(mention);
                restated.is_offered |= self.facts_of(mention).any(|fact| fact.status == Status::Offered);
                restated.is_confirmed |=
                    mention.kind.is_negotiable() && self.facts_of(mention).any(|fact| fact.status == Status::Confirmed);
                let is_option = |joint: &Joint| {
                    let is_before = |other: &Mention| {
                        other.kind == mention.kind && (part.start..joint.bytes.start).contains(&other.bytes.start)
                    };
                    joint.is_choice && joint.bytes.end <= mention.bytes.start && mentions.values.iter().any(is_before)
                };
                restated.has_options |= mentions.joints.iter().any(is_option);
                restated.values.push((mention.kind, mention.value.clone()));
                edits.extend(self.exact(mention, words(&mention.bytes)).map(|exact| (mention.bytes.clone(), exact)));
            }
            // In "tomorrow, 7 August" the first words only repeat the date.
            for (bytes, written) in &mut edits {
                let repeats = |next: &&Mention| {
                    let is_beside = text.get(bytes.end..next.bytes.start).is_some_and(|gap| matches!(gap, ", " | " "));
                    is_beside && next.value.parse().is_ok_and(|date| self.calendar.date(date) == *written)
                };
                if let Some(next) = mentions.values.iter().find(repeats) {
                    (bytes.end, *written) = (next.bytes.start, String::new());
                }
            }
            restated.is_private |= mentions.unread_numbers.iter().any(|number| part.contains(&number.start));
            if !restated.text.is_empty() && !restated.text.ends_with(' ') {
                restated.text.push_str(", ");
            }
            self.append(&mut restated.text, text, part.clone(), edits);
        }
        let length = |bytes: &Range<usize>| text.get(bytes.clone()).map_or(0, |words| words.chars().count());
        let of_values: usize = mentions.values.iter().map(|value| length(&value.bytes)).sum();
        restated.is_bare = of_values > 0 && text.chars().count() <= of_values + BARE_CHARS_MAX;
        restated.text.truncate(restated.text.trim_end().len());
        restated
    }

    /// Appends a part of a text with some spans replaced. Of two that overlap, the first wins.
    fn append(&self, out: &mut String, text: &str, part: Range<usize>, mut edits: Vec<(Range<usize>, String)>) {
        edits.sort_by_key(|(bytes, _)| bytes.start);
        let mut at = part.start;
        for (bytes, written) in edits {
            let Some(before) = text.get(at..bytes.start) else { continue };
            match before.strip_suffix(['\'', '’']) {
                Some(elided) => out.extend([elided, &self.calendar.words.elided]),
                None => out.push_str(before),
            }
            out.push_str(&written);
            at = bytes.end;
        }
        out.push_str(text.get(at..part.end).unwrap_or_default());
    }

    /// What replaces the words of a value, unless they already give it exactly.
    fn exact(&self, mention: &Mention, words: &str) -> Option<String> {
        let has_figures = words.contains(|c: char| c.is_ascii_digit());
        match mention.kind {
            Kind::Date if mention.has_month && has_figures => None,
            Kind::Date => {
                let doubt = if mention.uncertain { " (?)" } else { "" };
                Some(self.calendar.date(mention.value.parse().ok()?) + doubt)
            }
            Kind::Time | Kind::Amount | Kind::Identifier | Kind::Phone | Kind::Postcode | Kind::Address => {
                (!has_figures && !mention.uncertain).then(|| mention.value.clone())
            }
            Kind::Email => Some(mention.value.clone()),
            _ => None,
        }
    }

    fn absolute(&self, relative: Relative, words: &str, after: Option<&str>) -> String {
        let (calendar, wording) = (&self.calendar, self.calendar.words);
        match relative {
            Relative::Day(date) => calendar.date(date),
            Relative::DayPart(date) => {
                format!("{} {}", calendar.date(date), words.rsplit_once(' ').map_or(&*wording.night, |(_, part)| part))
            }
            Relative::Week(monday) => wording.week.with(&[&calendar.day(monday)]),
            Relative::Month(day) => wording.month.with(&[&calendar.month(day), &day.year()]),
            Relative::Deadline(_) if after.is_some_and(|after| after.starts_with(" (")) => words.to_owned(),
            Relative::Deadline(date) => wording.deadline.with(&[&words, &calendar.date(date)]),
        }
    }
}

/// Cuts a sentence between its options, and at each pause after which a value of the same kind comes again.
fn parts(text: &str, mentions: &Mentions) -> Vec<Range<usize>> {
    let kinds = |span: Range<usize>| {
        mentions.values.iter().filter(move |value| span.contains(&value.bytes.start)).map(|value| value.kind)
    };
    let (mut parts, mut start) = (Vec::new(), 0);
    for (place, Joint { bytes, is_choice }) in mentions.joints.iter().enumerate() {
        let next = mentions.joints.get(place + 1).map_or(text.len(), |next| next.bytes.start);
        let repeats = kinds(bytes.end..next).any(|kind| kinds(start..bytes.start).any(|seen| seen == kind));
        // A conjunction after a pause opens another clause.
        let has_word = text.get(bytes.clone()).is_some_and(|joint| joint.contains(char::is_alphabetic));
        if bytes.start > start && (*is_choice || repeats || has_word) {
            parts.push(start..bytes.start);
            start = bytes.end;
        }
    }
    parts.push(start..text.len());
    parts
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Where a text has these whole words.
fn find_words(text: &str, words: &str) -> Option<Range<usize>> {
    let is_whole = |bytes: &Range<usize>| {
        !text[..bytes.start].ends_with(char::is_alphanumeric) && !text[bytes.end..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(words).map(|(at, _)| at..at + words.len()).find(is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::speech::{Locale, Source};

    fn restated(tag: &str, text: &str, declined: &[(Kind, &str)]) -> Option<String> {
        let started_at = "2026-03-10T10:00:00Z".parse::<jiff::Timestamp>().unwrap().in_tz("UTC").unwrap();
        let setting = Setting { locale: Locale::parse(tag).unwrap(), started_at, identifiers: [].into() };
        let fact =
            |(kind, value): &(Kind, &str)| Fact { status: Status::Declined, ..Fact::new(*kind, *value, Source::Agent) };
        let facts: Vec<_> = declined.iter().map(fact).collect();
        let facts: Vec<_> = facts.iter().collect();
        Restater::new(&setting, &facts).standing(text, Speaker::Agent, None).map(|restated| restated.text)
    }

    #[test]
    fn relative_words_become_dates_once() {
        for (tag, text, expected) in [
            ("en-GB", "I'll ring you tomorrow", "I'll ring you Wednesday 11 March"),
            ("en-US", "It ships on Friday", "It ships on Friday, March 13"),
            ("en-GB", "It comes this evening", "It comes Tuesday 10 March evening"),
            ("en-GB", "We write next week", "We write the week of 16 March"),
            ("en-GB", "It is paid within 3 days", "It is paid within 3 days (by Friday 13 March)"),
            ("fr-FR", "Le colis d'hier est reparti", "Le colis de lundi 9 mars est reparti"),
            ("fr-FR", "Il passera ce soir", "Il passera mardi 10 mars soir"),
        ] {
            assert_eq!(restated(tag, text, &[]).as_deref(), Some(expected));
            assert_eq!(restated(tag, expected, &[]).as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_offer_keeps_the_option_that_was_taken() {
        let offer = "Il peut venir le 12 mars à 9 h, ou le 17 mars à 16 h";
        let without = |date| restated("fr-FR", offer, &[(Kind::Date, date)]);
        assert_eq!(without("2026-03-12").as_deref(), Some("Il peut venir le 17 mars à 16 h"));
        assert_eq!(without("2026-03-17").as_deref(), Some("Il peut venir le 12 mars à 9 h"));
        assert_eq!(restated("en-GB", "That comes to £12", &[(Kind::Amount, "12.00 GBP")]), None);
    }
}
