//! Builds the record that a call leaves when it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::LiveCall;
use crate::call;
use crate::heavy;
use crate::llm::jobs::{self, Handover};
use crate::profile::{self, CallRecord, Conversation, EndedCall, FollowUp, Restater, Satisfaction};
use crate::review::{Operation, Review};
use crate::service::calls::DraftSlot;
use crate::service::calls::caller::CallerContext;
use crate::speech::{Fact, Kind, Source};

/// Making a record costs about as much as analysing the whole call this many times.
const READINGS_PER_RECORD: usize = 3;

impl LiveCall {
    /// Gives the caller's context its final consent and metadata, just before the call is ended.
    pub fn finalise_caller(&mut self, metadata: BTreeMap<String, String>) {
        self.set_caller_unjournalled(CallerContext { metadata, ..self.caller_with_spoken_consent() });
    }

    /// The record that the call would leave if it ended at this time.
    pub fn record(&self, call_id: &str, ended_at: Timestamp) -> CallRecord {
        heavy::analyse(self.call.bytes() * READINGS_PER_RECORD, || self.drafted_record(call_id, ended_at))
    }

    fn drafted_record(&self, call_id: &str, ended_at: Timestamp) -> CallRecord {
        let drafted = self.current_draft().and_then(|slot| Some((&slot.review, slot.draft.get()?.as_ref()?)));
        let Some((review, draft)) = drafted else { return self.record_of_memory(call_id, ended_at) };
        // The edits go to a copy, because a write to the journal would postpone an idle time-out.
        let mut edited = self.preview();
        edited.apply_review(review, draft.operations.clone());
        edited.with_handover(edited.record_of_memory(call_id, ended_at), draft.handover.clone())
    }

    /// The light model's draft of the record, if it covers all that has been said.
    pub fn current_draft(&self) -> Option<&Arc<DraftSlot>> {
        self.jobs.draft_for(&self.call)
    }

    /// Applies the light model's operations to the memory.
    pub fn apply_review(&mut self, review: &Review, operations: Vec<Operation>) {
        let asked = operations.len();
        let applied = self.call.apply_review(review, operations);
        tracing::debug!(asked, applied, "the light model edited the memory");
    }

    fn record_of_memory(&self, call_id: &str, ended_at: Timestamp) -> CallRecord {
        let action = |action: &call::Action| profile::Action {
            name: action.call.name.to_string(),
            status: action.status,
            ids: action.ids(),
        };
        let ended = EndedCall {
            call_id: call_id.to_owned(),
            agent: self.agent.name.clone(),
            locale: self.call.setting().locale.tag().to_owned(),
            previous_call_id: self.caller.previous_call_id.clone(),
            started_at: self.started_at,
            ended_at: ended_at.max(self.started_at),
            actions: self.call.actions().map(action).collect(),
            metadata: self.caller.metadata.clone(),
        };
        let fields = self.call.fields_to_record();
        let mut record = CallRecord { fields, ..CallRecord::build(ended, self.facts_to_record()) };
        let facts: Vec<_> = self.call.all_facts().map(Arc::as_ref).collect();
        let conversation =
            Conversation { setting: self.call.setting(), facts: &facts, with_health: self.agent.privacy.store_health };
        conversation.hand_over(self.call.spoken().collect(), &self.open_items(), &mut record);
        record
    }

    /// The call's facts. If the caller only gave their name before a transfer, that name is added.
    fn facts_to_record(&self) -> impl Iterator<Item = &Fact> {
        let is_name = |fact: &&Fact| fact.kind == Kind::Name;
        let is_nameless = !self.call.facts().any(|fact| is_name(&fact));
        self.previous_call_facts().filter(is_name).last().filter(|_| is_nameless).into_iter().chain(self.call.facts())
    }

    /// Puts the light model's handover in place of what the rules made of the call. What the platform set stays, and
    /// so does a list for which the model gave nothing.
    fn with_handover(&self, mut record: CallRecord, handover: Handover) -> CallRecord {
        let from_host = |kind| self.call.facts().filter(move |fact| fact.kind == kind && fact.source == Source::Host);
        let restater = Restater::new(self.call.setting(), &[]);
        let absolute = |text: String| restater.dated(&text);
        let item = |promise: jobs::Promise| FollowUp::new(absolute(promise.text), promise.by, promise.due);
        if from_host(Kind::Reason).next().is_none() {
            record.reason = handover.reason.map(absolute).or(record.reason);
        }
        record.satisfaction = match handover.satisfaction {
            _ if from_host(Kind::Sentiment).next().is_some() => record.satisfaction,
            jobs::Satisfaction::Positive => Some(Satisfaction::Positive),
            jobs::Satisfaction::Neutral => Some(Satisfaction::Neutral),
            jobs::Satisfaction::Negative => Some(Satisfaction::Negative),
            jobs::Satisfaction::Unknown => record.satisfaction,
        };
        if !handover.decisions.is_empty() {
            let written = handover.decisions.into_iter().map(absolute);
            record.decisions = from_host(Kind::Decision).map(|fact| fact.value.clone()).chain(written).collect();
            record.notes.clear();
        }
        if !handover.follow_ups.is_empty() || !handover.appointments.is_empty() {
            record.follow_ups.retain(|follow_up| follow_up.source == Source::Host);
            record.follow_ups.extend(handover.follow_ups.into_iter().map(item));
            record.appointments = handover.appointments.into_iter().map(item).collect();
        }
        if let Some(closures) = handover.closures {
            let open = self.open_items();
            record.closures = closures.into_iter().filter(|it| open.iter().any(|open| open.item.id == it.id)).collect();
        }
        record
    }
}
