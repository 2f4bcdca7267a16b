//! Ends a call from a hosted platform's report.
//!
//! A report may come late or twice, and may describe a call that callmem never saw.

use jiff::{SignedDuration, Timestamp};

use super::{CallEnder, Hangup};
use crate::call::{Message, Messages, Role, Turn};
use crate::config::Tenant;
use crate::service::calls::{CallKey, IfIdle, NewCall, WritePolicy};
use crate::service::lifecycle::start::start_if_absent;
use crate::service::{Error, Result};

/// The store forgets a call's id a week after its end. So an unknown call that is older than this may have a record.
const UNKNOWN_CALL_AGE_MAX: SignedDuration = SignedDuration::from_hours(6 * 24);

/// A platform's report of a call that has ended.
#[derive(Debug, Clone, Default)]
pub struct CallReport {
    /// The call to create, if it never reached the service.
    pub call: NewCall,
    /// When the call began, if the platform says.
    pub started_at: Option<Timestamp>,
    /// All of the call's messages, without the instructions.
    pub transcript: Vec<Message>,
    /// Whether an answering machine took the call.
    pub voicemail: bool,
}

impl CallEnder {
    pub async fn end_reported_call(&self, tenant: &Tenant, call_id: &str, report: CallReport) -> Result<()> {
        let now = Timestamp::now();
        let started_at = report.started_at.map_or(now, |time| time.min(now));
        let needs_record = !report.voicemail
            && report.transcript.iter().any(|message| message.role == Role::Caller)
            && now.duration_since(started_at) < UNKNOWN_CALL_AGE_MAX;
        let mut hangup = Hangup { discard: report.voicemail, ..Hangup::default() };
        if !report.voicemail && !report.transcript.is_empty() {
            hangup.last = Turn { messages: Messages::Resent(report.transcript), ..Turn::default() };
        }
        match self.end_even_without_transcript(tenant, call_id, &hangup).await {
            Err(Error::UnknownCall) if needs_record => {}
            Err(Error::UnknownCall) => return Ok(()),
            ended => return ended,
        }
        match self.start_backdated(tenant, call_id, report.call, started_at).await {
            // `CallEnded` means that another delivery of the same report came first.
            Ok(()) | Err(Error::CallEnded) => self.end_even_without_transcript(tenant, call_id, &hangup).await,
            Err(error) => Err(error),
        }
    }

    /// If the engine refuses the transcript, the call ends without it. The platform would only send the same one again.
    async fn end_even_without_transcript(&self, tenant: &Tenant, call_id: &str, hangup: &Hangup) -> Result<()> {
        match self.end_call(tenant, call_id, hangup.clone()).await {
            Err(Error::Call(error)) => {
                tracing::warn!(call_id, %error, "a call ends without the transcript of its report");
                self.end_call(tenant, call_id, Hangup::default()).await.map(drop)
            }
            ended => ended.map(drop),
        }
    }

    /// Starts the call at its real start time, so that an erasure made before the report arrived applies to it.
    async fn start_backdated(&self, tenant: &Tenant, call_id: &str, mut new: NewCall, at: Timestamp) -> Result<()> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        new.party.reference_time = Some(at);
        if lock.is_empty() {
            start_if_absent(&self.config, tenant, &mut lock, &new, at)?;
        }
        let policy = WritePolicy { timeout: self.config.limits.end_deadline(), if_idle: IfIdle::Refuse };
        self.committer.commit(&mut lock, policy, |_| Ok(())).await.map(drop)
    }
}
