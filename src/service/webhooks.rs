//! Delivering the change feed to webhooks, as the Standard Webhooks specification describes.
//!
//! Each receiver gets its tenant's changes in order, one at a time. The position is saved only after a delivery
//! succeeds, so a change is sent at least once.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::config::Webhook;
use crate::store::{self, Change, Store};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const BATCH: usize = 200;

/// How long a claim outlasts the time-out of the delivery that it covers.
const CLAIM_MARGIN: Duration = Duration::from_secs(2);

const BACKOFF_FIRST: Duration = Duration::from_secs(1);
const BACKOFF_MAX: Duration = Duration::from_hours(1);

/// The wait after a 410, and the longest that a `Retry-After` can ask for.
const PAUSE_MAX: Duration = Duration::from_hours(24);

/// Sends one tenant's changes to one receiver.
pub(super) struct WebhookSender {
    store: Store,
    tenant: String,
    url: reqwest::Url,
    /// The hash by which the store and the log know the URL, which may hold a token.
    target: String,
    keys: Vec<Vec<u8>>,
    http: reqwest::Client,
    claim_duration: Duration,
    started_at: Timestamp,
}

/// A delivery that failed.
struct Failure {
    cause: String,
    /// The least time that the receiver asked to be left alone.
    pause: Duration,
}

impl WebhookSender {
    pub fn new(store: Store, tenant: &str, webhook: &Webhook) -> Result<Self, String> {
        let url = reqwest::Url::parse(&webhook.url).map_err(|error| error.to_string())?;
        let timeout = Duration::from_millis(webhook.timeout_ms);
        let http = crate::llm::http_client(url.scheme() == "http").timeout(timeout).build();
        Ok(Self {
            store,
            tenant: tenant.to_owned(),
            target: hex::encode(&Sha256::digest(url.as_str())[..8]),
            url,
            keys: webhook.keys()?,
            http: http.map_err(|error| error.to_string())?,
            claim_duration: timeout + CLAIM_MARGIN,
            started_at: Timestamp::now(),
        })
    }

    pub async fn run(self) {
        while self.store.register_webhook(&self.tenant, &self.target, self.started_at).await.is_err() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        loop {
            match self.deliver_batch().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!(tenant = self.tenant, %error, "a webhook cannot read the change feed"),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Delivers the next changes, if this replica can claim the webhook. Returns whether more may be ready.
    async fn deliver_batch(&self) -> store::Result<bool> {
        let claim = self.store.claim_webhook(&self.tenant, &self.target, after(self.claim_duration), Timestamp::now());
        let Some(mut claim) = claim.await? else { return Ok(false) };
        let changes = self.store.undelivered_changes(&mut claim, BATCH, Timestamp::now()).await?;
        for (seq, change) in &changes {
            if change.changed_at >= claim.created_at {
                if !self.store.save_webhook(&mut claim, after(self.claim_duration)).await? {
                    return Ok(false);
                }
                if let Err(Failure { cause, pause }) = self.post(*seq, change).await {
                    let wait = backoff(claim.failures).max(pause);
                    claim.failures += 1;
                    let (tenant, host, failures) = (&self.tenant, self.url.host_str(), claim.failures);
                    tracing::warn!(tenant, host, cause, failures, retry_in_s = wait.as_secs(), "a webhook failed");
                    return self.store.save_webhook(&mut claim, after(wait)).await.map(|_| false);
                }
            }
            (claim.seq, claim.failures) = (*seq, 0);
        }
        Ok(self.store.save_webhook(&mut claim, Timestamp::now()).await? && changes.len() == BATCH)
    }

    async fn post(&self, seq: u64, change: &Change) -> Result<(), Failure> {
        // The time keeps the id unique after a restore, which gives the same numbers to other changes.
        let id = format!("chg_{seq}_{:x}", change.changed_at.as_microsecond());
        let (timestamp, body) = (Timestamp::now().as_second(), payload(&self.tenant, change));
        let request = (self.http.post(self.url.clone()))
            .header(http::header::CONTENT_TYPE, "application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", sign(&self.keys, &format!("{id}.{timestamp}.{body}")));
        let response = request.body(body).send().await.map_err(|error| {
            let cause = if error.is_timeout() { "no answer in time" } else { "no connection" };
            Failure { cause: cause.to_owned(), pause: Duration::ZERO }
        })?;
        let retry_after = response.headers().get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        let pause = match response.status() {
            status if status.is_success() => return Ok(()),
            StatusCode::GONE => PAUSE_MAX,
            _ => Duration::from_secs(retry_after.and_then(|seconds| seconds.trim().parse().ok()).unwrap_or(0)),
        };
        Err(Failure { cause: response.status().to_string(), pause: pause.min(PAUSE_MAX) })
    }
}

/// The body of a delivery, which holds only callmem's own ids. `profile_updated` has the type `profile.updated`.
fn payload(tenant: &str, change: &Change) -> String {
    let (subject, event) = <&str>::from(change.kind).rsplit_once('_').unwrap_or_default();
    let ids = [
        ("profileId", &change.profile_id),
        ("recordId", &change.record_id),
        ("mergedIntoProfileId", &change.merged_into),
        ("erasureRequestId", &change.erasure_request_id),
    ];
    let ids = ids.into_iter().filter_map(|(name, id)| Some((name, id.as_deref()?)));
    let data: serde_json::Value = std::iter::once(("tenant", tenant)).chain(ids).collect();
    serde_json::json!({"type": format!("{subject}.{event}"), "timestamp": change.changed_at, "data": data}).to_string()
}

fn sign(keys: &[Vec<u8>], content: &str) -> String {
    let macs = keys.iter().filter_map(|key| Hmac::<Sha256>::new_from_slice(key).ok());
    let signatures = macs.map(|mac| BASE64_STANDARD.encode(mac.chain_update(content).finalize().into_bytes()));
    signatures.map(|signature| format!("v1,{signature}")).collect::<Vec<_>>().join(" ")
}

/// The wait after a failure doubles with each earlier one.
fn backoff(earlier_failures: u64) -> Duration {
    BACKOFF_FIRST.saturating_mul(1 << earlier_failures.min(31)).min(BACKOFF_MAX)
}

fn after(duration: Duration) -> Timestamp {
    Timestamp::now().checked_add(duration).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_an_hour() {
        assert_eq!([0, 1, 5, 12, u64::MAX].map(|failures| backoff(failures).as_secs()), [1, 2, 32, 3600, 3600]);
    }
}
