//! The store's operations that add to a journal, behind a trait so that tests can delay them and make them fail.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;

use crate::service::calls::key::CallKey;
use crate::store::{NewCall, Result, Started, Store, Written};

/// Where batches are written.
pub trait JournalSink: Send + Sync {
    /// Creates a call with its first batch.
    fn create<'a>(&'a self, tenant: &'a str, call: NewCall<'a>, now: Timestamp) -> BoxFuture<'a, Result<Started>>;

    /// Writes a batch, provided that the call is live and its journal is at the expected head.
    fn write<'a>(&'a self, write: JournalWrite<'a>) -> BoxFuture<'a, Result<Written>>;
}

/// A batch for a call that the store already has.
#[derive(Debug, Clone, Copy)]
pub struct JournalWrite<'a> {
    pub key: &'a CallKey,
    pub expected_head: u64,
    pub batch: &'a str,
    pub kind: Kind,
    /// When the call will time out, unless it gets another batch.
    pub idle_at: Timestamp,
}

/// What a batch does to the journal.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Append,
    Replace,
    /// It replaces the journal of a call that has timed out, and makes the call live again.
    Restore,
}

impl JournalSink for Store {
    fn create<'a>(&'a self, tenant: &'a str, call: NewCall<'a>, now: Timestamp) -> BoxFuture<'a, Result<Started>> {
        self.start_call(tenant, call, now).boxed()
    }

    fn write<'a>(&'a self, write: JournalWrite<'a>) -> BoxFuture<'a, Result<Written>> {
        let JournalWrite { key, expected_head, batch, kind, idle_at } = write;
        match kind {
            Kind::Restore => self.restore(&key.tenant, &key.call_id, expected_head, batch, idle_at).boxed(),
            Kind::Replace => self.replace(&key.tenant, &key.call_id, expected_head, batch, idle_at).boxed(),
            Kind::Append => self.append(&key.tenant, &key.call_id, expected_head, batch, idle_at).boxed(),
        }
    }
}
