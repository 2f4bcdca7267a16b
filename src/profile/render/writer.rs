//! Writes each thing that a profile or a record holds as one line, in the call's language.

use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::needs_purpose;
use crate::profile::wording::{Calendar, Wording, translate_label};
use crate::profile::{
    Action, CallRecord, FollowUp, History, Outcome, Profile, ProposedChange, Restater, Satisfaction, StoredField,
    change, names,
};
use crate::speech::mentions::Mentions;
use crate::speech::{Fact, Kind, Locale, Owner, Source, Speaker, Status};
use crate::strings::share_most_words;

/// A longer line is cut, so that one value cannot take the room of all the others.
const LINE_BYTES_MAX: usize = 1100;

pub struct Writer<'a> {
    pub words: &'static Wording,
    pub locale: &'a Locale,
    pub calendar: Calendar,
    now: &'a ZonedDateTime,
}

impl<'a> Writer<'a> {
    pub fn new(locale: &'a Locale, now: &'a ZonedDateTime) -> Self {
        Self { words: Wording::of(locale), locale, calendar: Calendar::new(locale, now.date()), now }
    }

    pub fn greeting(&self, history: &History) -> Vec<String> {
        let mut lines = Vec::from_iter(history.profile.name.iter().map(|name| self.words.name.with(&[name])));
        lines.extend(self.call_count(history));
        if let Some(reason) = history.records.iter().find_map(|record| self.reason(record)) {
            // A reference quoted in the reason would give away the proof that unlocks the rest.
            let words = reason.split_whitespace().map(|word| if word.contains(char::is_numeric) { "…" } else { word });
            lines.push(self.words.last_reason.with(&[&words.collect::<Vec<_>>().join(" ")]));
        }
        lines.push(self.words.name_only.clone());
        lines
    }

    pub fn identity(&self, history: &History) -> Vec<String> {
        let profile = &history.profile;
        let mut lines = Vec::from_iter(profile.name.iter().map(|name| self.words.name.with(&[name])));
        lines.extend(profile.customer_id.iter().map(|id| self.words.customer_id.with(&[id])));
        lines.extend(self.call_count(history));
        lines
    }

    /// What lasts from call to call. A value that the caller has changed is left to [`Self::change`].
    pub fn details(&self, profile: &Profile) -> Vec<String> {
        let is_changed = |value: &String| {
            profile.proposed_changes.iter().any(|change| change.replaces == *value || change.fact.value == *value)
        };
        let contacts = |kind, list: &[String]| {
            let current = list.iter().filter(|contact| profile.has_contact(contact) && !is_changed(contact));
            let current: Vec<_> = current.map(String::as_str).collect();
            (!current.is_empty()).then(|| self.words.line.with(&[&self.kind(kind), &current.join(", ")]))
        };
        let facts = profile.facts.iter().rev().filter(|fact| !is_changed(&fact.value) && !is_remark(fact));
        let mut lines: Vec<_> = profile.fields.iter().map(|field| self.field(field)).collect();
        lines.extend(contacts(Kind::Phone, &profile.phones).into_iter().chain(contacts(Kind::Email, &profile.emails)));
        lines.extend(facts.map(|fact| self.fact(fact, None)));
        lines.extend(profile.attributes.iter().map(|(key, value)| self.words.line.with(&[key, value])));
        lines.iter_mut().for_each(|line| line.truncate(line.floor_char_boundary(LINE_BYTES_MAX)));
        lines
    }

    /// The wishes that the rules took from the caller's words. Many were only meant for their own call.
    pub fn remarks(&self, profile: &Profile) -> Vec<String> {
        let remarks = profile.facts.iter().rev().filter(|fact| is_remark(fact));
        remarks.map(|fact| self.words.remark.with(&[&fact.value])).collect()
    }

    pub fn change(&self, change: &ProposedChange) -> String {
        self.words.change.with(&[&self.kind(change.fact.kind).to_lowercase(), &change.fact.value])
    }

    fn call_count(&self, history: &History) -> Option<String> {
        let total = history.profile.call_count;
        let in_month = |record: &&CallRecord| self.day(record).first_of_month() == self.now.date().first_of_month();
        let this_month = history.records.iter().filter(in_month).count();
        let some_unseen = this_month > 0 && this_month == history.records.len() && this_month < total as usize;
        let this_month = if some_unseen { self.words.at_least.with(&[&this_month]) } else { this_month.to_string() };
        (total > 0).then(|| self.words.call_count.with(&[&total, &this_month]))
    }

    pub fn call(&self, record: &CallRecord) -> String {
        let date = self.day(record);
        let age = match self.days_since(date) {
            ..=0 => self.words.today.clone(),
            1 => self.words.yesterday.clone(),
            days => self.words.days_ago.with(&[&days]),
        };
        let reason = self.reason(record).unwrap_or_else(|| self.words.no_reason.clone());
        self.words.call.with(&[&self.calendar.date_with_year(date), &age, &reason])
    }

    pub fn reason(&self, record: &CallRecord) -> Option<String> {
        record.reason.as_ref().map(|reason| self.sentence(reason, record))
    }

    /// The calls of one matter, given newest first, under the reason of the first.
    pub fn matter(&self, calls: &[&CallRecord]) -> String {
        let mut days: Vec<_> = calls.iter().rev().map(|record| self.calendar.day(self.day(record))).collect();
        days.dedup();
        let reason = calls.iter().rev().find_map(|record| self.reason(record));
        self.words.matter.with(&[&calls.len(), &days.join(", "), reason.as_ref().unwrap_or(&self.words.no_reason)])
    }

    pub fn follow_up(&self, item: &FollowUp, record: Option<&CallRecord>) -> String {
        let words = self.words;
        let who = if item.source == Source::Caller { &words.by_caller } else { &words.by_business };
        let text = record.map_or_else(|| item.text.clone(), |record| self.sentence(&item.text, record));
        let terms = match item.due {
            Some(due) if self.is_past(item) => words.overdue.with(&[who, &self.calendar.date(due)]),
            Some(due) if !text.contains(&self.calendar.day(due)) => words.due.with(&[who, &self.calendar.date(due)]),
            _ => who.clone(),
        };
        words.follow_up.with(&[&terms, &text])
    }

    /// An appointment that nothing has closed.
    pub fn appointment(&self, item: &FollowUp, record: &CallRecord) -> Option<String> {
        let mut text = self.sentence(&item.text, record);
        if let Some(due) = item.due.filter(|due| !text.contains(&self.calendar.day(*due))) {
            text = format!("{}, {text}", self.calendar.date(due));
        }
        let phrase = if self.is_past(item) { &self.words.past } else { &self.words.coming };
        item.closed_at.is_none().then(|| phrase.with(&[&text]))
    }

    pub fn notes_heading(&self, record: &CallRecord) -> String {
        self.words.notes.with(&[&self.calendar.day(self.day(record))])
    }

    /// A record's notes, and the decisions that they leave out. The rules' questions and answers are among the notes.
    pub fn notes(&self, record: &CallRecord) -> Vec<String> {
        let is_noted = |decision: &&String| {
            let mut told = record.notes.iter().chain(record.items().map(|item| &item.text));
            !record.notes.is_empty() && (decision.contains('?') || told.any(|note| share_most_words(note, decision, 3)))
        };
        let decisions = record.decisions.iter().filter(|decision| !is_noted(decision));
        record.notes.iter().chain(decisions).map(|text| self.sentence(text, record)).collect()
    }

    /// What was said and settled in a call, apart from its open items and from what the lines in `told` give.
    pub fn account(&self, record: &CallRecord, history: &History, told: &[&str]) -> Vec<String> {
        let words = self.words;
        let setting = record.setting(self.now.time_zone());
        let values_in = |text: &str| {
            let values = setting.iter().flat_map(|setting| Mentions::read(text, Speaker::Agent, setting).values);
            values.map(|mention| (mention.kind, mention.value)).collect::<Vec<_>>()
        };
        let overtaken = self.overtaken(record, history, &values_in);
        let is_overtaken =
            |kind, value: &str| overtaken.iter().any(|old| old.0 == kind && change::is_same(kind, &old.1, value));
        let mut lines = self.notes(record);
        if !overtaken.is_empty() {
            lines.retain(|line| !values_in(line).iter().any(|(kind, value)| is_overtaken(*kind, value)));
        }
        for item in record.items().filter(|item| item.closed_at.is_some()) {
            match item.outcome {
                Some(Outcome::Done) => lines.push(words.done.with(&[&self.sentence(&item.text, record)])),
                Some(Outcome::Dropped) => lines.push(words.dropped.with(&[&self.sentence(&item.text, record)])),
                Some(Outcome::Replaced) | None => {}
            }
        }
        let past = record.appointments.iter().filter(|item| self.is_past(item));
        lines.extend(past.filter_map(|item| self.appointment(item, record)));

        let mut text = told.iter().copied().chain(lines.iter().map(String::as_str)).collect::<Vec<_>>().join("\n");
        let mut known: Vec<_> = text.lines().flat_map(values_in).map(|(_, value)| value).collect();
        known.extend(record.items().filter_map(|item| Some(item.due?.to_string())));
        let mut add = |value: &str, line: String| {
            let (wanted, letters) = (names::squash(value), names::squash(&text));
            if !known.iter().any(|known| known == value) && (wanted.len() < 3 || !letters.contains(&wanted)) {
                text.push_str(&line);
                lines.push(line);
            }
        };
        let is_news = |fact: &&Fact| {
            let is_explained = match fact.kind {
                // The notes have chosen among these and the problems, and left out the doubtful ones.
                Kind::Date | Kind::Time | Kind::Amount if !record.notes.is_empty() => fact.source == Source::Host,
                Kind::Date | Kind::Time | Kind::Amount | Kind::Person => fact.purpose.is_some() || fact.label.is_some(),
                // One that nobody claimed could pass for the caller's own.
                Kind::Phone | Kind::Email | Kind::Address if fact.owner == Owner::Unknown && fact.purpose.is_none() => {
                    record.facts.iter().all(|own| (own.kind, own.owner) != (fact.kind, Owner::Caller))
                }
                Kind::Problem if !record.notes.is_empty() => fact.source == Source::Host,
                Kind::Problem => {
                    record.facts.iter().filter(|it| it.kind == Kind::Problem).take(2).any(|it| it == *fact)
                }
                kind => !needs_purpose(kind) || self.purpose(fact, Some(record)).is_some(),
            };
            let is_told =
                fact.kind.is_statement() && record.notes.iter().any(|note| share_most_words(note, &fact.value, 3));
            (is_explained && !is_told && !is_overtaken(fact.kind, &fact.value))
                && !matches!(fact.kind, Kind::Name | Kind::Reason)
                && !is_remark(fact)
                && (fact.owner != Owner::Former && fact.status != Status::Offered)
        };
        for fact in record.facts.iter().filter(is_news) {
            add(&fact.value, self.fact(fact, Some(record)));
        }
        let is_latest = history.records.first().is_some_and(|latest| latest.id == record.id);
        // The notes have chosen among the dates, times and amounts that the rules heard.
        let is_passed_over = |field: &StoredField| {
            field.is_guess && !record.notes.is_empty() && field.kinds.iter().any(|kind| kind.is_negotiable())
        };
        for field in record.fields.iter().filter(|field| is_latest && !is_passed_over(field)) {
            add(&field.text(), self.field(field));
        }
        lines.extend(
            (is_latest && record.satisfaction == Some(Satisfaction::Negative)).then(|| words.displeased.clone()),
        );
        lines
    }

    /// The values of a call that later calls have overtaken: the days and hours of what was moved or dropped, and the
    /// caller's details that have changed.
    fn overtaken(
        &self,
        record: &CallRecord,
        history: &History,
        values_in: &dyn Fn(&str) -> Vec<(Kind, String)>,
    ) -> Vec<(Kind, String)> {
        let mut values = Vec::new();
        for item in record.items().filter(|item| matches!(item.outcome, Some(Outcome::Replaced | Outcome::Dropped))) {
            values.extend(item.due.map(|due| (Kind::Date, due.to_string())));
            values.extend(values_in(&item.text).into_iter().filter(|(kind, _)| *kind == Kind::Time));
        }
        let later = || history.records.iter().take_while(|later| later.id != record.id).flat_map(|later| &later.facts);
        let is_changed = |old: &&Fact| {
            let has_one = matches!(old.kind, Kind::Address | Kind::Postcode | Kind::Email | Kind::Phone);
            let replaces = |new: &Fact| {
                let moves = (old.kind, new.kind) == (Kind::Postcode, Kind::Address);
                new.owner == Owner::Caller && (new.kind == old.kind || moves)
            };
            has_one && old.owner == Owner::Caller && later().any(replaces)
        };
        let given_up = later().filter(|fact| fact.owner == Owner::Former);
        values
            .extend(record.facts.iter().filter(is_changed).chain(given_up).map(|fact| (fact.kind, fact.value.clone())));
        values
    }

    /// A value with what it is for. With its `record`, it also says whose it is.
    pub fn fact(&self, fact: &Fact, record: Option<&CallRecord>) -> String {
        let words = self.words;
        let owner = match fact.owner {
            Owner::Other => Some(words.someone_elses.clone()),
            Owner::Caller if record.is_some() && fact.kind.has_owner() => Some(words.own.clone()),
            _ => None,
        };
        let doubt = fact.uncertain.then(|| words.uncertain.clone());
        let remarks: Vec<_> = self.purpose(fact, record).into_iter().chain(owner).chain(doubt).collect();
        let kind = self.kind(fact.kind);
        let name = if remarks.is_empty() { kind.to_owned() } else { format!("{kind} ({})", remarks.join("; ")) };
        let value = match (fact.kind, fact.value.parse::<Date>(), record) {
            (Kind::Date, Ok(date), _) => self.calendar.date(date),
            (kind, _, Some(record)) if kind.is_statement() => self.sentence(&fact.value, record),
            _ => fact.value.clone(),
        };
        words.line.with(&[&name, &value])
    }

    fn purpose(&self, fact: &Fact, record: Option<&CallRecord>) -> Option<String> {
        // A purpose that was taken from a tool call is the tool's name and one of its parameters.
        let names_tool = |purpose: &&String| match record {
            Some(record) => record.actions.iter().any(|action| purpose.starts_with(&action.name.replace('_', " "))),
            None => fact.source != Source::Host && fact.kind == Kind::Identifier && fact.status == Status::Confirmed,
        };
        let label = fact.label.as_deref().map(|label| translate_label(label, self.locale).to_owned());
        let explains_itself = fact.kind.is_statement() || (fact.owner == Owner::Caller && !needs_purpose(fact.kind));
        let context = || {
            let record = record.filter(|_| !fact.context.is_empty() && !explains_itself)?;
            Some(self.words.quotation.with(&[&self.absolute(&fact.context, record)]))
        };
        let purpose = fact.purpose.as_ref().filter(|purpose| !names_tool(purpose)).cloned();
        match fact.kind {
            Kind::Identifier | Kind::Person | Kind::Phone => purpose.or(label).or_else(context),
            _ => purpose.or_else(context).or(label),
        }
    }

    pub fn field(&self, field: &StoredField) -> String {
        let name =
            if field.is_guess { format!("{} ({})", field.path, self.words.unconfirmed) } else { field.path.clone() };
        self.words.line.with(&[&name, &field.text()])
    }

    pub fn actions(&self, record: &CallRecord) -> Vec<String> {
        let line = |action: &Action| self.words.action.with(&[&action.name, &action.status, &action.ids.join(", ")]);
        record.actions.iter().map(|action| line(action).trim().to_owned()).collect()
    }

    /// A stored sentence. Records that have no `local_date` were stored with their relative dates.
    fn sentence(&self, text: &str, record: &CallRecord) -> String {
        if record.local_date.is_some() { text.to_owned() } else { self.absolute(text, record) }
    }

    fn absolute(&self, text: &str, record: &CallRecord) -> String {
        match record.setting(self.now.time_zone()) {
            Some(setting) => Restater::new(&setting, &[]).blanked(text, Speaker::Agent, None).text,
            None => text.to_owned(),
        }
    }

    fn kind(&self, kind: Kind) -> &'static str {
        self.words.kinds.get(&kind).map_or(kind.into(), String::as_str)
    }

    pub fn is_past(&self, item: &FollowUp) -> bool {
        item.due.is_some_and(|due| due < self.now.date())
    }

    pub fn days_since(&self, date: Date) -> i64 {
        date.duration_until(self.now.date()).as_hours() / 24
    }

    pub fn day(&self, record: &CallRecord) -> Date {
        record.day(self.now.time_zone())
    }
}

fn is_remark(fact: &Fact) -> bool {
    (fact.kind, fact.source) == (Kind::Preference, Source::Caller) && fact.label.is_none() && fact.purpose.is_none()
}
