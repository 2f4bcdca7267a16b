//! Checks edits to the memory, and applies those that pass.

use std::sync::Arc;

use serde_json::Value;

use crate::call::edit::{Edit, EditAuthor, EditOp, FactName, RetireCause};
use crate::call::journal::Entry;
use crate::call::policy::{FACT_BYTES_MAX, NAME_BYTES_MAX};
use crate::call::redaction::without_card_data;
use crate::call::{Call, Delivery, Error};
use crate::speech::{self, Fact, Source, Status};

/// The most edits that a call keeps. Models may use three quarters of them, so that the platform always has room.
const EDITS_MAX: usize = 1024;

impl Call {
    /// Applies each edit that passes its checks, in order. Returns the position of each other one, and why it failed.
    pub fn edit(&mut self, edits: Vec<Edit>) -> Vec<(usize, Error)> {
        let apply = |(position, edit)| match self.check_edit(edit) {
            Ok(entry) => {
                self.record(entry);
                self.unsaved.rewrite |= self.analyse_pending();
                None
            }
            Err(error) => Some((position, error)),
        };
        edits.into_iter().enumerate().filter_map(apply).collect()
    }

    /// Applies all of the edits or, if any fails its checks, none.
    pub(in crate::call) fn edit_all_or_none(&mut self, edits: Vec<Edit>) -> Result<(), Error> {
        let entries = edits.into_iter().map(|edit| self.check_edit(edit)).collect::<Result<Vec<_>, _>>()?;
        entries.into_iter().for_each(|entry| self.record(entry));
        self.unsaved.rewrite |= self.analyse_pending();
        Ok(())
    }

    /// Checks the platform's requests to remove facts. An empty value in `set` removes those of its kind and label.
    pub(super) fn check_removals(&self, named: Vec<FactName>, set: &[Fact]) -> Result<Vec<Entry>, Error> {
        let max = self.policy.limits.added_facts;
        Error::check_size(|| "remove_facts".into(), named.len(), "limits.call.added_facts", max)?;
        let mut names = Vec::new();
        for (position, name) in named.into_iter().enumerate() {
            if self.facts().any(|fact| name.names(fact)) {
                names.push(name);
                continue;
            }
            // A retried request finds its fact already gone, and succeeds.
            let was_removed = self.history.edits().iter().any(|edit| edit.op.target() == Some(&name));
            if !was_removed && !self.all_facts().any(|fact| name.names(fact)) {
                return Err(Error::invalid(format!("remove_facts[{position}]"), UNKNOWN_FACT));
            }
        }
        let is_emptied = |fact: &&Fact| {
            let empties = |it: &Fact| it.value.is_empty() && it.source == Source::Host && it.kind == fact.kind;
            fact.source != Source::Host && set.iter().any(|it| empties(it) && it.label == fact.label)
        };
        names.extend(self.facts().filter(is_emptied).map(FactName::of));
        let remove = |fact| self.platform_edit(EditOp::Retire { fact, cause: RetireCause::Withdrawn });
        names.into_iter().map(remove).collect()
    }

    /// Checks a JSON merge patch of the fields, in which null clears a field or a whole group.
    pub(super) fn check_field_patch(&self, patch: &Value) -> Result<Vec<Entry>, Error> {
        let in_request = |error: Error| error.within("fields_json");
        let changes = self.field_changes(patch).map_err(in_request)?;
        let set = |(path, value)| self.platform_edit(EditOp::SetField { path, value }).map_err(in_request);
        changes.into_iter().map(set).collect()
    }

    fn platform_edit(&self, op: EditOp) -> Result<Entry, Error> {
        self.check_edit(Edit { author: EditAuthor::Platform, cites: None, seen: self.history.len() as u32, op })
    }

    fn check_edit(&self, mut edit: Edit) -> Result<Entry, Error> {
        let is_platform = edit.author == EditAuthor::Platform;
        let max = if is_platform { EDITS_MAX } else { EDITS_MAX * 3 / 4 };
        if self.history.edits().len() >= max {
            return Err(Error::Full { field: "edits", limit: "edits in a call", max });
        }
        let cited = edit.cites.and_then(|index| self.message(index as usize));
        if cited.is_none_or(|message| message.delivery == Delivery::Withdrawn) && (edit.cites.is_some() || !is_platform)
        {
            return Err(Error::invalid("cites", "names no message of the call"));
        }
        edit.seen = edit.seen.clamp(edit.cites.map_or(0, |index| index + 1), self.history.len() as u32);
        if !is_platform {
            self.check_rank(&edit)?;
        }
        let source = self.history.source_of(&edit);
        match &mut edit.op {
            EditOp::Describe { purpose, .. } => check_text("purpose", purpose, NAME_BYTES_MAX)?,
            EditOp::Retire { .. } | EditOp::Restore(_) => {}
            EditOp::Add(fact) => {
                check_added(fact)?;
                (fact.source, fact.message) = (source, edit.cites);
            }
            EditOp::SetField { path, value } if value.is_null() => self.check_field_path(path)?,
            EditOp::SetField { path, value } => *value = self.check_field(path, value)?,
        }
        if edit.op.target().is_some_and(|name| !self.all_facts().any(|fact| name.names(fact))) {
            return Err(Error::invalid("fact", UNKNOWN_FACT));
        }
        Ok(Entry::Edit(Arc::new(edit)))
    }

    /// A model cannot overrule the platform, a tool call or an accepted read-back, unless it cites a later message.
    fn check_rank(&self, edit: &Edit) -> Result<(), Error> {
        let overrules_platform = |other: &Edit| other.author == EditAuthor::Platform && edit.cites < Some(other.seen);
        let was_removed_by_platform = |name: &FactName| {
            self.history.edits().iter().any(|other| other.op.target() == Some(name) && overrules_platform(other))
        };
        let is_outranked = match &edit.op {
            EditOp::Describe { fact: name, .. } => self.memory.added_facts().iter().any(|fact| name.names(fact)),
            EditOp::Retire { fact: name, cause } => {
                let is_established = |fact: &Fact| fact.status == Status::Confirmed || fact.source == Source::Tool;
                let changes_later = |fact: &Fact| *cause != RetireCause::Noise && edit.cites > fact.message;
                let is_protected = |fact: &Fact| {
                    matches!(fact.source, Source::Host | Source::Profile)
                        || (is_established(fact) && !changes_later(fact))
                };
                self.facts().any(|fact| name.names(fact) && is_protected(fact))
            }
            EditOp::Restore(name) => was_removed_by_platform(name),
            EditOp::Add(fact) => was_removed_by_platform(&FactName::of(fact)),
            EditOp::SetField { path, .. } => {
                let heard = self.history.fields().and_then(|fields| fields.values().find(|field| field.path == *path));
                heard.is_some_and(|heard| heard.source == Source::Tool && heard.message > edit.cites)
                    || self.history.field_edit(path, heard).is_some_and(overrules_platform)
            }
        };
        if is_outranked { Err(Error::invalid("fact", OUTRANKED)) } else { Ok(()) }
    }
}

const UNKNOWN_FACT: &str = "names no fact of the call";
const OUTRANKED: &str = "was established by the platform, a tool call or a read-back";

fn check_added(fact: &mut Fact) -> Result<(), Error> {
    Error::check_size(|| "value".into(), fact.value.len(), "bytes in a fact", FACT_BYTES_MAX)?;
    let unmasked = without_card_data(fact.label.as_deref().unwrap_or_default(), fact.value.clone());
    if fact.value.trim().is_empty() || unmasked != fact.value || speech::has_mask(&fact.value) {
        return Err(Error::invalid("value", "must not be empty, or hold card data or a secret"));
    }
    check_text("label", &mut fact.label, NAME_BYTES_MAX)?;
    check_text("purpose", &mut fact.purpose, NAME_BYTES_MAX)?;
    // Only the rules quote the call.
    (fact.said, fact.context) = Default::default();
    Ok(())
}

/// Refuses a text that is too long, and masks its card data.
fn check_text(field: &str, text: &mut Option<String>, max: usize) -> Result<(), Error> {
    Error::check_size(|| field.into(), text.as_ref().map_or(0, String::len), "bytes in a name", max)?;
    *text = text.take().map(|text| without_card_data("", text));
    Ok(())
}
