//! The facts and fields of a history, with its edits applied.

use std::sync::Arc;

use super::History;
use crate::call::edit::{Edit, EditAuthor, EditOp, FactName};
use crate::call::fields::FieldValue;
use crate::call::{Delivery, Role};
use crate::speech::{Dialogue, Fact, Kind, Source, Status, Utterance};

impl History {
    /// The facts of the conversation, as edited.
    pub fn facts(&self) -> impl Iterator<Item = &Arc<Fact>> {
        let edited = self.overlay.facts();
        edited.into_iter().flatten().chain(edited.is_none().then(|| self.heard_facts()).into_iter().flatten())
    }

    /// The fields that have a value, as edited, in the schema's order.
    pub fn field_values(&self) -> Vec<FieldValue> {
        let Some(fields) = &self.fields else { return Vec::new() };
        let value = |(path, heard): (&str, Option<&FieldValue>)| match self.field_edit(path, heard) {
            Some(edit @ Edit { op: EditOp::SetField { value, .. }, .. }) => (!value.is_null()).then(|| FieldValue {
                path: path.to_owned(),
                value: value.clone(),
                source: self.source_of(edit),
                message: edit.cites,
            }),
            _ => heard.cloned(),
        };
        fields.by_path().filter_map(value).collect()
    }

    /// The latest edit of a field, unless the caller or a tool call has given the field a value since.
    pub fn field_edit(&self, path: &str, heard: Option<&FieldValue>) -> Option<&Edit> {
        let sets = |edit: &&Arc<Edit>| matches!(&edit.op, EditOp::SetField { path: set, .. } if set == path);
        let edit = self.edits().iter().rfind(sets)?;
        let is_reopened = heard.is_some_and(|heard| {
            (heard.source != Source::Agent || edit.author == EditAuthor::Record) && heard.message >= Some(edit.seen)
        });
        (!is_reopened).then_some(edit)
    }

    /// Who gave the value that an edit sets.
    pub fn source_of(&self, edit: &Edit) -> Source {
        match edit.cites.and_then(|index| self.messages.get(index as usize)).map(|stored| stored.message.role) {
            _ if edit.author == EditAuthor::Platform => Source::Host,
            _ if edit.author == EditAuthor::Record => Source::Profile,
            Some(Role::Caller) => Source::Caller,
            Some(Role::Tool) => Source::Tool,
            _ => Source::Agent,
        }
    }

    pub fn edits(&self) -> &[Arc<Edit>] {
        self.overlay.edits()
    }

    /// Adds an edit. The facts show it after the next [`Self::analyse_pending`].
    pub fn add_edit(&mut self, edit: Arc<Edit>) {
        self.overlay.add(edit);
    }

    /// The values that stand by the rules, and that an edit has retired.
    pub fn retired_values(&self) -> Vec<Arc<Fact>> {
        let Some(edited) = self.overlay.facts() else { return Vec::new() };
        let stands =
            |heard: &Fact| edited.iter().any(|it| it.stands() && it.kind == heard.kind && it.value == heard.value);
        self.heard_facts().filter(|fact| fact.stands() && !fact.kind.is_statement() && !stands(fact)).cloned().collect()
    }

    /// The edits that restore those of the `retired` values that the caller's message at `index` gives or confirms.
    pub fn restorations(&self, retired: &[Arc<Fact>], index: usize) -> Vec<Edit> {
        if retired.is_empty() || !self.messages[index].is_caller() {
            return Vec::new();
        }
        // The call's dialogue ignores a value that it already holds, so the exchange is read again by an empty one.
        let mut dialogue = Dialogue::new(self.setting.clone());
        for position in index.saturating_sub(1)..=index {
            let message = &self.messages[position].message;
            if let Some(speaker) = message.role.speaker() {
                dialogue.hear(&Utterance::new(position as u32, speaker, &message.text));
            }
        }
        let is_back = |old: &&Arc<Fact>| {
            let name = FactName::of(old);
            let is_given = |fact: &Arc<Fact>| name.names(fact) && fact.stands() && fact.message == Some(index as u32);
            let is_confirmed = |fact: &Arc<Fact>| name.names(fact) && fact.status == Status::Confirmed;
            dialogue.facts().iter().any(is_given) || (!is_confirmed(old) && self.heard_facts().any(is_confirmed))
        };
        let restore = |fact: &Arc<Fact>| Edit {
            author: EditAuthor::Caller,
            cites: Some(index as u32),
            seen: index as u32 + 1,
            op: EditOp::Restore(FactName::of(fact)),
        };
        retired.iter().filter(is_back).map(restore).collect()
    }

    /// The facts that the rules found, without the promises that may never have been heard.
    pub fn heard_facts(&self) -> impl Iterator<Item = &Arc<Fact>> + Clone {
        self.dialogue.facts().iter().filter(|fact| {
            let source = || self.messages.get(fact.message? as usize);
            // The context of the agent's date or time may quote the promise.
            let is_deadline = matches!(fact.kind, Kind::Date | Kind::Time)
                && (fact.source, fact.status) == (Source::Agent, Status::Stated);
            !(is_deadline || matches!(fact.kind, Kind::Commitment | Kind::Decision))
                || source().is_none_or(|stored| stored.message.delivery != Delivery::Interrupted)
        })
    }

    pub(super) fn refresh_overlay(&mut self) {
        let mut overlay = std::mem::take(&mut self.overlay);
        overlay.refresh(self.heard_facts());
        self.overlay = overlay;
    }

    /// Drops the edits that may hold digits from the message at `first` or a later one, which have just been masked.
    pub(super) fn drop_edits_with_masked_digits(&mut self, first: usize) {
        let heard = self.dialogue.facts();
        self.overlay.retain(|edit| {
            let has_digits = |text: &str| text.contains(|c: char| c.is_ascii_digit());
            let names_no_fact = |name: &FactName| has_digits(&name.value) && !heard.iter().any(|fact| name.names(fact));
            let may_quote = match &edit.op {
                EditOp::Describe { fact, purpose, .. } => {
                    names_no_fact(fact) || purpose.as_deref().is_some_and(has_digits)
                }
                EditOp::Retire { fact, .. } | EditOp::Restore(fact) => names_no_fact(fact),
                // The platform's own values do not come from the conversation.
                _ if edit.author == EditAuthor::Platform => false,
                op => has_digits(&serde_json::json!(op).to_string()),
            };
            edit.seen as usize <= first || !may_quote
        });
    }
}
