//! A person's data as a text that they can read, with what Article 15 of the GDPR requires beside it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::wording::Phrase;
use super::{CallRecord, ConsentState, ErasureRequest, Objection, Profile, ProposedChange, StoredField};
use crate::speech::{Fact, Kind, Locale, Owner, Source, Status, Translated};

/// What a tenant tells a person who asks for their data. The texts are shown as they are written.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Controller {
    /// The organisation that is responsible for the data.
    pub name: Option<String>,
    /// Where to send a request about it.
    pub contact: Option<String>,
    /// What the data is used for, besides continuing a conversation from one call to the next.
    pub purposes: Vec<String>,
    /// Who receives it, besides the telephony platform and the providers of language models.
    pub recipients: Vec<String>,
}

/// One language's phrases: see `speech/languages/en/export.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wording {
    date_format: String,
    line: Phrase,
    title: Phrase,
    nothing: String,
    controller: String,
    contact: String,
    profile: Phrase,
    call: Phrase,
    live_call: Phrase,
    customer_id: String,
    line_used: String,
    action: String,
    note: String,
    proposed: String,
    due: Phrase,
    closed: Phrase,
    from_business: String,
    somebody_else: String,
    former: String,
    offered: String,
    consented: String,
    refused: String,
    restricted: String,
    erasure_request: Phrase,
    purposes: String,
    purpose: String,
    recipients: String,
    standard_recipients: Vec<String>,
    retention: String,
    retention_text: String,
    rights: String,
    rights_text: String,
    kinds: BTreeMap<Kind, String>,
    moods: BTreeMap<String, String>,
}

static WORDINGS: Translated<Wording> = Translated::new(|files| files.export);

/// Builds the text, one section at a time.
pub(crate) struct ReadableExport {
    words: &'static Wording,
    lines: Vec<String>,
    has_data: bool,
}

impl ReadableExport {
    pub fn new(locale: &Locale, controller: &Controller, exported_at: Timestamp) -> Self {
        let words = WORDINGS.of(locale);
        let mut export = Self { words, lines: Vec::new(), has_data: false };
        export.lines.push(words.title.with(&[&export.date(exported_at)]));
        export.values(&words.controller, &controller.name);
        export.values(&words.contact, &controller.contact);
        export
    }

    pub fn profile(&mut self, profile: &Profile) {
        let words = self.words;
        self.data_heading(words.profile.with(&[&self.date(profile.expires_at)]));
        self.values(self.kind(Kind::Name), &profile.name);
        self.values(&words.customer_id, profile.customer_ids());
        self.values(self.kind(Kind::Phone), &profile.phones);
        self.values(self.kind(Kind::Email), &profile.emails);
        self.details(&profile.facts, &profile.fields, &profile.attributes);
        for ProposedChange { fact, .. } in &profile.proposed_changes {
            self.values(self.kind(fact.kind), [with_notes(&fact.value, [&words.proposed])]);
        }
        if profile.consent.state == ConsentState::Granted {
            self.item(&words.consented);
        }
    }

    pub fn call(&mut self, record: &CallRecord, is_live: bool) {
        let words = self.words;
        let heading = if is_live { &words.live_call } else { &words.call };
        self.data_heading(heading.with(&[&self.date(record.started_at), &self.date(record.expires_at)]));
        self.values(&words.line_used, &record.phone);
        self.values(self.kind(Kind::Reason), &record.reason);
        self.details(&record.facts, &record.fields, &record.metadata);
        self.values(self.kind(Kind::Decision), &record.decisions);
        self.values(&words.note, &record.notes);
        for follow_up in record.items() {
            let due = follow_up.due.map(|due| words.due.with(&[&due.strftime(&words.date_format)]));
            let closed = follow_up.closed_at.map(|at| words.closed.with(&[&self.date(at)]));
            self.values(self.kind(Kind::Commitment), [with_notes(&follow_up.text, due.iter().chain(&closed))]);
        }
        self.values(&words.action, record.actions.iter().map(|action| with_notes(&action.name, &action.ids)));
        self.values(
            self.kind(Kind::Sentiment),
            record.satisfaction.and_then(|mood| words.moods.get(&mood.to_string())),
        );
    }

    pub fn erasure_request(&mut self, request: &ErasureRequest) {
        self.data_heading(self.words.erasure_request.with(&[&self.date(request.requested_at)]));
        self.values(self.kind(Kind::Name), &request.name);
        request.words.iter().for_each(|words| self.item(words));
    }

    /// Adds the person's objection and the legal information, and returns the text.
    pub fn finish(mut self, objection: Option<Objection>, controller: &Controller) -> String {
        let words = self.words;
        if !self.has_data {
            self.heading(&words.nothing);
        }
        match objection {
            Some(Objection::Refused) => self.heading(&words.refused),
            Some(Objection::Restricted) => self.heading(&words.restricted),
            None => {}
        }
        self.heading(&words.purposes);
        std::iter::once(&words.purpose).chain(&controller.purposes).for_each(|purpose| self.item(purpose));
        self.heading(&words.recipients);
        words.standard_recipients.iter().chain(&controller.recipients).for_each(|recipient| self.item(recipient));
        for (heading, text) in [(&words.retention, &words.retention_text), (&words.rights, &words.rights_text)] {
            self.heading(heading);
            self.item(text);
        }
        self.lines.join("\n")
    }

    fn details(&mut self, facts: &[Fact], fields: &[StoredField], pairs: &BTreeMap<String, String>) {
        let words = self.words;
        for fact in facts {
            let owner = match fact.owner {
                Owner::Other => Some(&words.somebody_else),
                Owner::Former => Some(&words.former),
                Owner::Caller | Owner::Unknown => None,
            };
            let context = Some(&fact.context).filter(|context| !context.is_empty());
            let status = (fact.status == Status::Offered).then_some(&words.offered);
            let source = (fact.source == Source::Host).then_some(&words.from_business);
            let notes = fact.label.iter().chain(&fact.purpose).chain(context).chain(status).chain(owner).chain(source);
            self.values(self.kind(fact.kind), [with_notes(&fact.value, notes)]);
        }
        fields.iter().for_each(|field| self.values(&field.path, [field.text()]));
        pairs.iter().for_each(|(key, value)| self.values(key, [with_notes(value, [&words.from_business])]));
    }

    fn data_heading(&mut self, heading: String) {
        self.has_data = true;
        self.heading(&heading);
    }

    fn heading(&mut self, heading: &str) {
        self.lines.extend([String::new(), heading.to_owned()]);
    }

    fn values(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) {
        values.into_iter().for_each(|value| self.item(&self.words.line.with(&[&name, &value.as_ref()])));
    }

    /// A line break in a stored value must not pass for a heading.
    fn item(&mut self, text: &str) {
        self.lines.push(format!("- {}", text.split_whitespace().collect::<Vec<_>>().join(" ")));
    }

    fn kind(&self, kind: Kind) -> &'static str {
        self.words.kinds.get(&kind).map_or(kind.into(), String::as_str)
    }

    fn date(&self, time: Timestamp) -> String {
        time.strftime(&self.words.date_format).to_string()
    }
}

fn with_notes<'a>(text: &str, notes: impl IntoIterator<Item = &'a String>) -> String {
    match notes.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ") {
        notes if notes.is_empty() => text.to_owned(),
        notes => format!("{text} ({notes})"),
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_language_names_every_kind() {
        WORDINGS.assert_valid();
        assert!(WORDINGS.all().all(|words| Kind::iter().all(|kind| words.kinds.contains_key(&kind))));
    }
}
