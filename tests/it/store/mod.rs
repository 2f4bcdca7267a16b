//! The store's contract. Every test runs on Postgres and on SQLite.

mod erasure;
mod journal;
mod operations;
mod profiles;
mod races;

use callmem::profile::{
    CallRecord, Consent, Direction, EndedCall, Identity, Policy, Profile, ProfileUpdate, RawIdentity, Recognised,
};
use callmem::speech::{Fact, Kind, Source};
use callmem::store::{
    CallState, EndOutcome, Ending, NewCall, PageRequest, RecordFilter, Result, Started, Store, Upsert,
};
use jiff::{SignedDuration, Timestamp};

const TENANT: &str = "acme";
const PHONE: &str = "+33612345678";
const ALL: PageRequest<'static> = PageRequest { size: 500, token: "" };
const DAY: i64 = 24 * 60;

/// So many minutes after 10 March 2026, 09:00 UTC.
fn at(minutes: i64) -> Timestamp {
    "2026-03-10T09:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes)
}

fn who(phone: &str, customer_id: &str) -> Identity {
    Identity::of_call(RawIdentity { phone, customer_id, ..RawIdentity::default() }, "FR").unwrap()
}

/// A call as the service would drive it. It lasts a minute, and times out after ten.
#[derive(Clone)]
struct Call {
    tenant: &'static str,
    id: String,
    caller: Identity,
    minute: i64,
    facts: Vec<Fact>,
    idle: bool,
    head: Option<u64>,
    recognised: Recognised,
    policy: Policy,
    consent: Consent,
}

impl Call {
    fn new(id: impl Into<String>, caller: Identity, minute: i64) -> Self {
        let (facts, recognised, policy, consent) = Default::default();
        Self {
            tenant: TENANT,
            id: id.into(),
            caller,
            minute,
            facts,
            idle: false,
            head: None,
            recognised,
            policy,
            consent,
        }
    }

    fn says(mut self, kind: Kind, value: &str) -> Self {
        self.facts.push(Fact::new(kind, value, Source::Caller));
        self
    }

    async fn start(&self, store: &Store) -> Started {
        let (started_at, idle_at) = (at(self.minute), at(self.minute + 10));
        let entry = &format!("start {:?}", self.facts);
        let call = NewCall {
            call_id: &self.id,
            agent: "default",
            locale: "fr-FR",
            caller: &self.caller,
            started_at,
            idle_at,
            entry,
        };
        store.start_call(self.tenant, call, started_at).await.unwrap()
    }

    async fn outcome(&self, store: &Store) -> EndOutcome {
        let (started_at, ended_at) = (at(self.minute), at(self.minute + 1));
        let ended = EndedCall { locale: "fr-FR".into(), started_at, ended_at, ..EndedCall::default() };
        let record = CallRecord::build(ended, &self.facts);
        let ending = Ending {
            call_id: &self.id,
            expected_head: self.head,
            idle: self.idle,
            record: Some(&record),
            caller: &self.caller,
            vouched: Direction::Inbound.vouches(&self.caller, None),
            recognised: &self.recognised,
            policy: &self.policy,
            consent: &self.consent,
        };
        store.end_call(self.tenant, ending, ended_at).await.unwrap()
    }

    async fn end(&self, store: &Store) -> Option<CallRecord> {
        match self.outcome(store).await {
            EndOutcome::Ended { record, .. } => record.map(|record| *record),
            behind => panic!("{behind:?}"),
        }
    }

    async fn play(&self, store: &Store) -> Option<CallRecord> {
        self.start(store).await;
        self.end(store).await
    }

    async fn state(&self, store: &Store) -> CallState {
        store.call(self.tenant, &self.id).await.unwrap().unwrap().state
    }
}

fn named(name: &str, phone: &str) -> ProfileUpdate {
    ProfileUpdate { name: Some(name.into()), phones: Some(vec![phone.into()]), ..ProfileUpdate::default() }
}

/// A CRM's write.
async fn sync(
    store: &Store,
    customer_id: &str,
    update: &ProfileUpdate,
    etag: Option<&str>,
    minute: i64,
) -> Result<Profile> {
    let (target, policy) = (&who("", customer_id), &Policy::default());
    let upsert = Upsert { target, update, etag, allow_missing: true, policy, region: "FR" };
    Ok(store.upsert_profile(TENANT, upsert, at(minute)).await?.profile)
}

async fn profile_of(store: &Store, caller: &Identity) -> Result<Profile> {
    Ok(store.profile(TENANT, caller, at(0)).await?.profile)
}

async fn all_records(store: &Store) -> Vec<CallRecord> {
    store.list_records(TENANT, RecordFilter::All, ALL, at(0)).await.unwrap().items
}
