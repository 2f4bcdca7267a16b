//! The messages that several services share.

use super::{number, present, read_enum, timestamp};
use crate::call::NAME_BYTES_MAX;
use crate::config::Tenant;
use crate::profile::{self, CallRecord, Consent, ConsentState, FollowUp, Identity, Outcome, RawIdentity};
use crate::proto;
use crate::service::{Error, Result};
use crate::speech::{Certainty, Fact, Kind, Owner, Source, Status};

same_variants!(Kind, proto::FactKind: Name, Phone, Email, Address, Postcode, Identifier, Iban, BirthDate, Date, Time, Amount,
    Person, Reason, Problem, Decision, Commitment, Preference, Sentiment, NationalId, Place);
same_variants!(Source => proto::FactSource: Caller, Agent, Tool, Host, Profile);
same_variants!(Status => proto::FactStatus: Stated, Confirmed, Superseded, Offered, Declined, Withdrawn);
same_variants!(Certainty => proto::FactCertainty: Confirmed, Heard, Uncertain);
same_variants!(profile::ActionStatus, proto::ActionStatus: Pending, Done, Failed);
same_variants!(profile::Satisfaction, proto::Satisfaction: Positive, Neutral, Negative);

fn raw(caller: &proto::Caller) -> RawIdentity<'_> {
    RawIdentity {
        phone: &caller.phone,
        customer_id: &caller.customer_id,
        email: &caller.email,
        profile_id: &caller.profile_id,
    }
}

/// The identifiers of a call's caller. They may all be missing.
pub fn caller_of_call(caller: Option<proto::Caller>, tenant: &Tenant) -> Result<Identity> {
    Identity::of_call(raw(&caller.unwrap_or_default()), &tenant.region).map_err(Error::in_caller)
}

/// The identifiers of the person that a request is about. At least one is required.
pub fn subject(caller: Option<proto::Caller>, tenant: &Tenant) -> Result<Identity> {
    Identity::of_request(raw(&caller.unwrap_or_default()), &tenant.region).map_err(Error::in_caller)
}

/// Reads the facts that the platform or a CRM sets. `list` is the name of their field, for error messages.
pub fn host_facts(facts: Vec<proto::Fact>, list: &str) -> Result<Vec<Fact>> {
    let read = |(position, fact): (usize, proto::Fact)| {
        let field = |name: &str| format!("{list}[{position}].{name}");
        let kind = read_enum::<proto::FactKind, Kind>(fact.kind, || field("kind"))?;
        let kind = kind.ok_or_else(|| Error::invalid(field("kind"), "is required"))?;
        let status = if fact.status() == proto::FactStatus::Confirmed { Status::Confirmed } else { Status::Stated };
        let owner = match fact.owner() {
            proto::FactOwner::Unspecified => Owner::Unknown,
            proto::FactOwner::Caller => Owner::Caller,
            proto::FactOwner::Other => Owner::Other,
            proto::FactOwner::Former => Owner::Former,
        };
        let due = present(fact.due_date).map(|date| date.parse()).transpose();
        let due = due.map_err(|_| Error::invalid(field("due_date"), "is not a date such as 2026-03-10"))?;
        Ok(Fact {
            label: present(fact.label),
            purpose: present(fact.purpose),
            status,
            due,
            owner,
            ..Fact::new(kind, fact.value.trim(), Source::Host)
        })
    };
    facts.into_iter().enumerate().map(read).collect()
}

/// Reads a request's `consent`. Its time is ignored, because the server sets that.
pub fn consent(consent: proto::Consent) -> Result<Consent> {
    let state = match proto::ConsentState::try_from(consent.state) {
        Ok(proto::ConsentState::Unspecified) => ConsentState::Unknown,
        Ok(proto::ConsentState::Granted) => ConsentState::Granted,
        Ok(proto::ConsentState::Refused) => ConsentState::Refused,
        Err(_) => return Err(Error::invalid("consent.state", "is not one of its enum's values")),
    };
    if consent.notice_version.len() > NAME_BYTES_MAX {
        return Err(Error::invalid("consent.notice_version", format!("is over the limit of {NAME_BYTES_MAX} bytes")));
    }
    Ok(Consent {
        state,
        notice_version: present(consent.notice_version),
        notice_heard: consent.notice_heard,
        updated_at: None,
    })
}

impl From<Fact> for proto::Fact {
    fn from(fact: Fact) -> Self {
        Self {
            kind: number::<proto::FactKind>(fact.kind),
            certainty: number::<proto::FactCertainty>(fact.certainty()),
            value: fact.value,
            purpose: fact.purpose.unwrap_or_default(),
            context: fact.context,
            label: fact.label.unwrap_or_default(),
            said: fact.said,
            source: number::<proto::FactSource>(fact.source),
            message_index: fact.message,
            status: number::<proto::FactStatus>(fact.status),
            uncertain: fact.uncertain,
            owner: i32::from(match fact.owner {
                Owner::Unknown => proto::FactOwner::Unspecified,
                Owner::Caller => proto::FactOwner::Caller,
                Owner::Other => proto::FactOwner::Other,
                Owner::Former => proto::FactOwner::Former,
            }),
            due_date: fact.due.map(|due| due.to_string()).unwrap_or_default(),
        }
    }
}

impl From<Consent> for proto::Consent {
    fn from(consent: Consent) -> Self {
        let state = match consent.state {
            ConsentState::Unknown => proto::ConsentState::Unspecified,
            ConsentState::Granted => proto::ConsentState::Granted,
            ConsentState::Refused => proto::ConsentState::Refused,
        };
        Self {
            state: state.into(),
            notice_version: consent.notice_version.unwrap_or_default(),
            notice_heard: consent.notice_heard,
            update_time: consent.updated_at.map(timestamp),
        }
    }
}

same_variants!(Outcome => proto::FollowUpOutcome: Done, Replaced, Dropped);

impl From<profile::ProposedChange> for proto::ProposedChange {
    fn from(change: profile::ProposedChange) -> Self {
        Self {
            fact: Some(change.fact.into()),
            replaces: change.replaces,
            record_id: change.record_id,
            propose_time: Some(timestamp(change.proposed_at)),
        }
    }
}

impl From<FollowUp> for proto::FollowUp {
    fn from(follow_up: FollowUp) -> Self {
        Self {
            follow_up_id: follow_up.id,
            text: follow_up.text,
            source: number::<proto::FactSource>(follow_up.source),
            due_date: follow_up.due.map(|due| due.to_string()).unwrap_or_default(),
            close_time: follow_up.closed_at.map(timestamp),
            outcome: follow_up.outcome.map_or(0, number::<proto::FollowUpOutcome>),
        }
    }
}

pub fn field_source(path: String, source: Source, message_index: Option<u32>) -> proto::FieldSource {
    proto::FieldSource { path, source: number::<proto::FactSource>(source), message_index }
}

fn stored_fields_json(fields: &[profile::StoredField]) -> String {
    let values = fields.iter().map(|field| (field.path.as_str(), &field.value));
    if fields.is_empty() { String::new() } else { crate::call::nest_fields(values).to_string() }
}

impl From<CallRecord> for proto::CallRecord {
    fn from(record: CallRecord) -> Self {
        let action = |action: profile::Action| proto::RecordedAction {
            name: action.name,
            status: number::<proto::ActionStatus>(action.status),
            ids: action.ids,
        };
        Self {
            record_id: record.id,
            call_id: record.call_id,
            fields_json: stored_fields_json(&record.fields),
            field_sources: record
                .fields
                .into_iter()
                .map(|field| field_source(field.path, field.source, None))
                .collect(),
            profile_id: record.profile_id.unwrap_or_default(),
            phone: record.phone.unwrap_or_default(),
            agent: record.agent,
            locale: record.locale,
            previous_call_id: record.previous_call_id.unwrap_or_default(),
            start_time: Some(timestamp(record.started_at)),
            end_time: Some(timestamp(record.ended_at)),
            expire_time: Some(timestamp(record.expires_at)),
            reason: record.reason.unwrap_or_default(),
            decisions: record.decisions,
            facts: record.facts.into_iter().map(Into::into).collect(),
            actions: record.actions.into_iter().map(action).collect(),
            satisfaction: record.satisfaction.map_or(0, number::<proto::Satisfaction>),
            follow_ups: record.follow_ups.into_iter().map(Into::into).collect(),
            notes: record.notes,
            appointments: record.appointments.into_iter().map(Into::into).collect(),
            closed_follow_up_ids: record.closures.into_iter().map(|closure| closure.id).collect(),
            metadata: record.metadata,
            consent: Some(record.consent.into()),
        }
    }
}

impl From<profile::Profile> for proto::Profile {
    fn from(profile: profile::Profile) -> Self {
        Self {
            provisional: profile.is_provisional(),
            etag: profile.etag(),
            profile_id: profile.id,
            customer_id: profile.customer_id.unwrap_or_default(),
            name: profile.name.unwrap_or_default(),
            phones: profile.phones,
            emails: profile.emails,
            unconfirmed_contacts: profile.unconfirmed_contacts,
            locale: profile.locale.unwrap_or_default(),
            facts: profile.facts.into_iter().map(Into::into).collect(),
            fields_json: stored_fields_json(&profile.fields),
            proposed_changes: profile.proposed_changes.into_iter().map(Into::into).collect(),
            attributes: profile.attributes,
            consent: Some(profile.consent.into()),
            restricted: profile.restricted,
            call_count: profile.call_count,
            last_call_time: profile.last_call_at.map(timestamp),
            create_time: Some(timestamp(profile.created_at)),
            update_time: Some(timestamp(profile.updated_at)),
            expire_time: Some(timestamp(profile.expires_at)),
        }
    }
}
