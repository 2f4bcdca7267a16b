//! The messages of `ProfileService` and `PrivacyService`.

use std::ops::RangeInclusive;

use jiff::civil::Date;

use super::{common, count, number, present, read_enum, timestamp};
use crate::call::NAME_BYTES_MAX;
use crate::config::Tenant;
use crate::profile::{
    ErasureRequest, ErasureRequestState, Identity, Profile, ProfileUpdate, RawIdentity, RecordSearch, ReviewReason,
};
use crate::proto;
use crate::service::{Error, ProfileWrite, Result, UNREACHED_COPIES};
use crate::speech::{Fact, Source};
use crate::store::{
    Access, Change, ChangeKind, ConsentAction, Counts, DueFollowUp, Erasure, Page, PageRequest, Preview,
};

same_variants!(ChangeKind => proto::ChangeKind: ProfileUpdated, ProfileMerged, ProfileErased, ProfileExpired,
    RecordUpdated, RecordErased, RecordExpired, ErasureRequested, ErasureRequestDecided);
same_variants!(ReviewReason => proto::ReviewReason: UnclearWords, NotRecognised, Restricted, LegalHold, Discarded, Policy);
same_variants!(ErasureRequestState, proto::ErasureRequestState: Pending, Approved, Rejected);

const WRITABLE: [&str; 7] = ["customer_id", "name", "phones", "emails", "locale", "facts", "attributes"];

/// An update mask may name these fields, as a mask made from a whole profile does. They are ignored.
const READ_ONLY: [&str; 13] = [
    "proposed_changes",
    "fields_json",
    "unconfirmed_contacts",
    "profile_id",
    "provisional",
    "consent",
    "restricted",
    "call_count",
    "last_call_time",
    "create_time",
    "update_time",
    "expire_time",
    "etag",
];

/// The person that a list is filtered by. An empty caller is refused, so that it cannot list everybody by mistake.
pub fn filter(caller: Option<proto::Caller>, tenant: &Tenant) -> Result<Option<Identity>> {
    caller.map(|caller| common::subject(Some(caller), tenant)).transpose()
}

/// A request's `page_size` and token.
pub fn page(size: i32, token: &str) -> Result<PageRequest<'_>> {
    let size = usize::try_from(size).map_err(|_| Error::invalid("page_size", "is negative"))?;
    Ok(PageRequest { size, token: key("the page token or cursor", token)? })
}

/// A page's items and token, as a response holds them.
pub fn listed<Own, Proto: From<Own>>(page: Page<Own>) -> (Vec<Proto>, String) {
    (page.items.into_iter().map(Into::into).collect(), page.next_token.unwrap_or_default())
}

/// Trims and checks a short text that is used to search the store.
pub fn key<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match text.trim() {
        text if text.len() > NAME_BYTES_MAX => {
            Err(Error::invalid(field, format!("is over the limit of {NAME_BYTES_MAX} bytes")))
        }
        text if text.contains(char::is_control) => Err(Error::invalid(field, "has a control character")),
        text => Ok(text),
    }
}

/// Reads a required id that callmem generated.
pub fn own_id(field: &str, text: &str) -> Result<String> {
    present(key(field, text)?.to_lowercase()).ok_or_else(|| Error::invalid(field, "is required"))
}

pub fn profile_write(request: proto::UpdateProfileRequest, tenant: &Tenant) -> Result<ProfileWrite> {
    let profile = request.profile.ok_or_else(|| Error::invalid("profile", "is required"))?;
    let raw = RawIdentity { profile_id: &profile.profile_id, customer_id: &profile.customer_id, ..Default::default() };
    let target = Identity::of_call(raw, &tenant.region)
        .map_err(|error| Error::invalid(format!("profile.{}", error.field), error.cause))?;

    let paths = request.update_mask.unwrap_or_default().paths;
    let is_known = |path: &str| path == "*" || WRITABLE.contains(&path) || READ_ONLY.contains(&path);
    if !paths.iter().all(|path| is_known(path)) {
        return Err(Error::invalid("update_mask", format!("may only name {}, or *", WRITABLE.join(", "))));
    }
    let names = |field: &str| paths.iter().any(|path| path == field);
    let writes = |field: &str, is_empty: bool| names(field) || names("*") || (paths.is_empty() && !is_empty);
    let writes_id = names("customer_id") || (target.customer_id.is_some() && writes("customer_id", false));
    let update = ProfileUpdate {
        customer_id: writes_id.then_some(profile.customer_id),
        name: writes("name", profile.name.trim().is_empty()).then_some(profile.name),
        phones: writes("phones", profile.phones.is_empty()).then_some(profile.phones),
        emails: writes("emails", profile.emails.is_empty()).then_some(profile.emails),
        locale: writes("locale", profile.locale.trim().is_empty()).then_some(profile.locale),
        facts: writes("facts", profile.facts.is_empty()).then(|| written_facts(profile.facts)).transpose()?,
        attributes: writes("attributes", profile.attributes.is_empty()).then_some(profile.attributes),
        merge: request.merge,
        rejected_changes: request.rejected_changes,
    };
    let (etag, allow_missing, agent) = (present(profile.etag), request.allow_missing, request.agent);
    Ok(ProfileWrite { target, update, etag, allow_missing, agent })
}

/// Facts keep the source that they were read with, so that one written back unchanged matches the stored one.
fn written_facts(facts: Vec<proto::Fact>) -> Result<Vec<Fact>> {
    let source = |fact: &proto::Fact| match fact.source() {
        proto::FactSource::Caller => Source::Caller,
        proto::FactSource::Agent => Source::Agent,
        proto::FactSource::Tool => Source::Tool,
        proto::FactSource::Profile => Source::Profile,
        proto::FactSource::Host | proto::FactSource::Unspecified => Source::Host,
    };
    let sources: Vec<_> = facts.iter().map(source).collect();
    let facts = common::host_facts(facts, "profile.facts")?;
    Ok(facts.into_iter().zip(sources).map(|(fact, source)| Fact { source, ..fact }).collect())
}

pub fn record_search(request: &proto::SearchCallRecordsRequest) -> Result<RecordSearch> {
    let time = |field: &str, time: Option<pbjson_types::Timestamp>| {
        let time = time.map(|time| jiff::Timestamp::new(time.seconds, time.nanos)).transpose();
        time.map_err(|_| Error::invalid(field, "is out of range"))
    };
    Ok(RecordSearch {
        query: request.query.clone(),
        started_from: time("start_time", request.start_time)?,
        started_before: time("end_time", request.end_time)?,
        agent: present(request.agent.clone()),
        satisfaction: read_enum::<proto::Satisfaction, _>(request.satisfaction, || "satisfaction".into())?,
        fields: request.fields.clone(),
    })
}

/// The due dates to list. Follow-ups without one count as `Date::MAX`, which only a range with no bound reaches.
pub fn due_range(request: &proto::ListFollowUpsRequest) -> Result<RangeInclusive<Date>> {
    let date = |field: &str, text: &str| {
        let date = present(text.to_owned()).map(|text| text.parse::<Date>()).transpose();
        date.map_err(|_| Error::invalid(field, "is not a date such as 2026-03-10"))
    };
    let last_dated = Date::MAX.yesterday().unwrap_or(Date::MAX);
    Ok(match (date("due_from", &request.due_from)?, date("due_until", &request.due_until)?) {
        (None, None) => Date::ZERO..=Date::MAX,
        (from, until) => from.unwrap_or(Date::ZERO)..=until.unwrap_or(last_dated).min(last_dated),
    })
}

impl From<DueFollowUp> for proto::DueFollowUp {
    fn from(due: DueFollowUp) -> Self {
        Self { follow_up: Some(due.follow_up.into()), record: Some(due.record.into()) }
    }
}

pub fn consent_action(request: &proto::UpdateConsentRequest) -> Result<ConsentAction> {
    let notice_version = present(key("notice_version", &request.notice_version)?.to_owned());
    match request.action() {
        proto::ConsentAction::Unspecified => Err(Error::invalid("action", "is required")),
        proto::ConsentAction::Grant => Ok(ConsentAction::Grant { notice_version }),
        proto::ConsentAction::Refuse => Ok(ConsentAction::Refuse),
        proto::ConsentAction::Restrict => Ok(ConsentAction::Restrict),
        proto::ConsentAction::Unrestrict => Ok(ConsentAction::Unrestrict),
    }
}

impl From<Change> for proto::Change {
    fn from(change: Change) -> Self {
        Self {
            kind: number::<proto::ChangeKind>(change.kind),
            profile_id: change.profile_id.unwrap_or_default(),
            record_id: change.record_id.unwrap_or_default(),
            merged_into_profile_id: change.merged_into.unwrap_or_default(),
            erasure_request_id: change.erasure_request_id.unwrap_or_default(),
            change_time: Some(timestamp(change.changed_at)),
            profile: change.profile.map(Into::into),
            record: change.record.map(Into::into),
        }
    }
}

impl From<Erasure> for proto::EraseCallerResponse {
    fn from(erasure: Erasure) -> Self {
        Self {
            erasure_id: erasure.id,
            erase_time: Some(timestamp(erasure.erased_at)),
            counts: Some(erasure.counts.into()),
            reference: erasure.reference.unwrap_or_default(),
            unreached_copies: UNREACHED_COPIES.map(str::to_owned).into(),
            ..Self::default()
        }
    }
}

impl From<ErasureRequest> for proto::ErasureRequest {
    fn from(request: ErasureRequest) -> Self {
        let caller = Some(request.caller).filter(|caller| !caller.is_empty()).map(|caller| proto::Caller {
            phone: caller.phone.unwrap_or_default(),
            customer_id: caller.customer_id.unwrap_or_default(),
            email: caller.email.unwrap_or_default(),
            profile_id: caller.profile_id.unwrap_or_default(),
        });
        Self {
            request_id: request.id,
            call_id: request.call_id,
            request_time: Some(timestamp(request.requested_at)),
            reason: number::<proto::ReviewReason>(request.reason),
            state: number::<proto::ErasureRequestState>(request.state),
            decide_time: request.decided_at.map(timestamp),
            caller,
            name: request.name.unwrap_or_default(),
            words: request.words.unwrap_or_default(),
        }
    }
}

impl From<Profile> for proto::ProfileMatch {
    fn from(profile: Profile) -> Self {
        Self {
            profile_id: profile.id,
            customer_id: profile.customer_id.unwrap_or_default(),
            name: profile.name.unwrap_or_default(),
            call_count: profile.call_count,
        }
    }
}

impl From<Preview> for proto::EraseCallerResponse {
    fn from(preview: Preview) -> Self {
        Self {
            counts: Some(preview.counts.into()),
            legal_hold: preview.is_on_hold,
            needs_choice: preview.people_to_choose_from.is_some(),
            matches: preview.profiles.into_iter().map(Into::into).collect(),
            unreached_copies: UNREACHED_COPIES.map(str::to_owned).into(),
            ..Self::default()
        }
    }
}

impl From<Counts> for proto::ErasureCounts {
    fn from(Counts { profiles, records, live_calls }: Counts) -> Self {
        Self { profiles: count(profiles), call_records: count(records), live_calls: count(live_calls) }
    }
}

impl From<Erasure> for proto::Erasure {
    fn from(erasure: Erasure) -> Self {
        Self {
            consent: erasure.is_consent(),
            partial: erasure.is_of_record() || erasure.is_of_fact(),
            reference: erasure.reference.unwrap_or_default(),
            erasure_id: erasure.id,
            erase_time: Some(timestamp(erasure.erased_at)),
            hash_key_id: erasure.hash_key_id,
            subjects: erasure.subjects,
            refused: erasure.refused,
            counts: Some(erasure.counts.into()),
        }
    }
}

impl TryFrom<proto::Erasure> for Erasure {
    type Error = Error;

    fn try_from(erasure: proto::Erasure) -> Result<Self> {
        let time = erasure.erase_time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok());
        let proto::ErasureCounts { profiles, call_records, live_calls } = erasure.counts.unwrap_or_default();
        Ok(Self {
            id: erasure.erasure_id,
            reference: present(key("reference", &erasure.reference)?.to_owned()),
            erased_at: time.ok_or_else(|| Error::invalid("erase_time", "is missing, or out of range"))?,
            hash_key_id: erasure.hash_key_id,
            subjects: erasure.subjects,
            refused: erasure.refused,
            counts: Counts {
                profiles: profiles as usize,
                records: call_records as usize,
                live_calls: live_calls as usize,
            },
        })
    }
}

impl From<Access> for proto::Access {
    fn from(access: Access) -> Self {
        Self {
            access_time: Some(timestamp(access.accessed_at)),
            actor: access.actor,
            action: access.action,
            profile_id: access.profile_id.unwrap_or_default(),
        }
    }
}
