//! Builds the record that a call leaves when it ends.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::LiveCall;
use crate::call;
use crate::llm::jobs;
use crate::profile::{self, CallRecord, EndedCall, FollowUp, Satisfaction};
use crate::service::calls::caller::CallerContext;
use crate::speech::{Fact, Kind, Source};

impl LiveCall {
    /// Gives the caller's context its final consent and metadata, just before the call is ended.
    pub fn finalise_caller(&mut self, metadata: BTreeMap<String, String>) {
        self.set_caller_unjournalled(CallerContext { metadata, ..self.caller_with_spoken_consent() });
    }

    /// The record that the call would leave if it ended at this time.
    pub fn record(&self, call_id: &str, ended_at: Timestamp) -> CallRecord {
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
        self.with_draft(CallRecord {
            fields: self.call.fields_to_record(),
            ..CallRecord::build(ended, self.facts_to_record())
        })
    }

    /// The call's facts. If the caller only gave their name before a transfer, that name is added.
    fn facts_to_record(&self) -> impl Iterator<Item = &Fact> {
        let is_name = |fact: &&Fact| fact.kind == Kind::Name;
        let is_nameless = !self.call.facts().any(|fact| is_name(&fact));
        self.previous_call_facts().filter(is_name).last().filter(|_| is_nameless).into_iter().chain(self.call.facts())
    }

    /// Adds the light model's draft to the record that the rules built, without removing anything from it.
    ///
    /// A draft is ignored if more has been said since it was made.
    fn with_draft(&self, mut record: CallRecord) -> CallRecord {
        let current = self.jobs.draft_slot().filter(|slot| slot.transcript == self.call.transcript(0));
        let Some(draft) = current.and_then(|slot| slot.draft.get()?.clone()) else { return record };

        let stated = self.call.facts().find(|fact| fact.kind == Kind::Reason && fact.source != Source::Profile);
        if !draft.reason.trim().is_empty() && stated.is_none_or(|fact| fact.source != Source::Host) {
            record.facts.extend(stated.cloned());
            record.reason = Some(draft.reason);
        }
        record.satisfaction = match draft.satisfaction {
            jobs::Satisfaction::Positive => Some(Satisfaction::Positive),
            jobs::Satisfaction::Neutral => Some(Satisfaction::Neutral),
            jobs::Satisfaction::Negative => Some(Satisfaction::Negative),
            jobs::Satisfaction::Unknown => record.satisfaction,
        };
        for text in draft.decisions {
            if is_new(&text, record.decisions.iter()) {
                record.decisions.push(text);
            }
        }
        for text in draft.follow_ups {
            if is_new(&text, record.follow_ups.iter().map(|follow_up| &follow_up.text)) {
                let follow_up = FollowUp { id: String::new(), text, source: Source::Agent, due: None, closed_at: None };
                record.follow_ups.push(follow_up);
            }
        }
        record
    }
}

/// Whether a note says something that none of the existing ones says in other words.
fn is_new<'a>(note: &str, mut existing: impl Iterator<Item = &'a String>) -> bool {
    !note.trim().is_empty() && !existing.any(|text| crate::similarity::share_most_words(note, text, 4))
}
