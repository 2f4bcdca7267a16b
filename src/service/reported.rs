//! The end of a call as a hosted platform reports it: late, perhaps twice, and perhaps of a call never seen here.

use jiff::{SignedDuration, Timestamp};

use super::calls::key;
use super::loading::IfIdle;
use super::session::Terms;
use super::{Error, Hangup, NewCall, Result, Service};
use crate::call::{Message, Messages, Role, Turn};
use crate::config::Tenant;

/// A call is recognised for a week after its end. An older one may have been recorded already.
const UNSEEN_AGE_MAX: SignedDuration = SignedDuration::from_hours(6 * 24);

/// A call that is over.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// The call to make, if it never reached the service.
    pub call: NewCall,
    /// When it began, if the platform says.
    pub started_at: Option<Timestamp>,
    /// All that was said and done, without the instructions.
    pub transcript: Vec<Message>,
    /// A machine answered.
    pub voicemail: bool,
}

impl Service {
    /// Ends a call from its report. A repeat changes nothing.
    pub async fn end_reported_call(&self, tenant: &Tenant, call_id: &str, report: Report) -> Result<()> {
        let now = Timestamp::now();
        let started_at = report.started_at.map_or(now, |time| time.min(now));
        let is_worth_a_record = !report.voicemail
            && report.transcript.iter().any(|message| message.role == Role::Caller)
            && now.duration_since(started_at) < UNSEEN_AGE_MAX;
        let mut hangup = Hangup { discard: report.voicemail, ..Hangup::default() };
        if !report.voicemail && !report.transcript.is_empty() {
            hangup.last = Turn { messages: Messages::Resent(report.transcript), ..Turn::default() };
        }
        match self.end_anyway(tenant, call_id, &hangup).await {
            Err(Error::UnknownCall) if is_worth_a_record => {}
            Err(Error::UnknownCall) => return Ok(()),
            ended => return ended,
        }
        match self.start_in_the_past(tenant, call_id, report.call, started_at).await {
            // Another delivery of the report came first.
            Ok(()) | Err(Error::CallEnded) => self.end_anyway(tenant, call_id, &hangup).await,
            Err(error) => Err(error),
        }
    }

    /// The platform would only send a refused transcript again, so the call ends with what it has.
    async fn end_anyway(&self, tenant: &Tenant, call_id: &str, hangup: &Hangup) -> Result<()> {
        match self.end_call(tenant, call_id, hangup.clone()).await {
            Err(Error::Call(error)) => {
                tracing::warn!(call_id, %error, "a call ends without the transcript of its report");
                self.end_call(tenant, call_id, Hangup::default()).await.map(drop)
            }
            ended => ended.map(drop),
        }
    }

    /// With its true start, a call is reached by an erasure that came before its report.
    async fn start_in_the_past(&self, tenant: &Tenant, call_id: &str, mut new: NewCall, at: Timestamp) -> Result<()> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        new.party.reference_time = Some(at);
        if held.live.is_none() {
            self.seed(tenant, &mut held, &new)?;
            held.live.iter_mut().for_each(|live| live.started_at = at);
        }
        let terms = Terms { patience: self.config.limits.end_deadline(), if_idle: IfIdle::Refuse };
        self.play(&key, &mut held, terms, |_| Ok(())).await.map(drop)
    }
}
