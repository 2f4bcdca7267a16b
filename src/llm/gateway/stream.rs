//! A reply that has begun.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::attempt::AttemptTracker;
use super::timeouts::within;
use crate::llm::client::Incoming;
use crate::llm::{Deadline, Event, Failure, Reply};

/// How long a caller may be kept waiting for the usage that a provider sends after the end of its reply.
pub(crate) const USAGE_WAIT: Duration = Duration::from_millis(100);

/// A stream that is being read sees its deadline first, and reports it as the provider's failure.
const EXPIRY_DELAY: Duration = Duration::from_millis(250);

/// A reply that has begun. Dropping it closes the connection to the provider.
pub struct ReplyStream {
    model: String,
    headers: HeaderMap,
    relayable: bool,
    reply: Reply,
    buffered: VecDeque<Event>,
    upstream: Option<Upstream>,
    deadline: Instant,
    silence_max: Option<Duration>,
}

/// The connection to the provider, and its slot. A task frees both at the deadline, because nothing polls the stream of
/// a client that has stopped reading.
struct Upstream {
    open: Arc<Mutex<Option<(Incoming, AttemptTracker)>>>,
    _expiry: AbortOnDropHandle<()>,
}

impl Upstream {
    fn new(incoming: Incoming, tracker: AttemptTracker, deadline: Instant) -> Self {
        let open = Arc::new(Mutex::new(Some((incoming, tracker))));
        let weak = Arc::downgrade(&open);
        let expiry = tokio::spawn(async move {
            sleep_until(deadline + EXPIRY_DELAY).await;
            drop(weak.upgrade().and_then(|open| open.lock().take()));
        });
        Self { open, _expiry: AbortOnDropHandle::new(expiry) }
    }

    /// `Incoming::next` keeps no state of its own while it waits, so each poll may use a new one.
    fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Result<Option<Event>, Failure>> {
        let mut open = self.open.lock();
        let Some((incoming, tracker)) = &mut *open else { return Poll::Ready(Err(Failure::Timeout(Deadline::Total))) };
        let received = ready!(pin!(incoming.next()).poll(cx));
        received.iter().flatten().for_each(|event| tracker.observe(event));
        Poll::Ready(received)
    }
}

impl ReplyStream {
    pub(super) fn new(
        tracker: AttemptTracker,
        incoming: Incoming,
        buffered: VecDeque<Event>,
        deadline: Instant,
        silence_max: Option<Duration>,
    ) -> Self {
        Self {
            model: tracker.model().to_owned(),
            headers: incoming.headers().clone(),
            relayable: buffered.iter().any(|event| event.raw.is_some()),
            reply: Reply::default(),
            buffered,
            upstream: Some(Upstream::new(incoming, tracker, deadline)),
            deadline,
            silence_max,
        }
    }

    /// The next event. A failure is the last item. Nothing is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Option<Result<Event, Failure>> {
        let event = match self.buffered.pop_front() {
            Some(event) => Ok(event),
            None => self.receive().await.transpose()?,
        };
        event.iter().flat_map(|event| &event.deltas).for_each(|delta| self.reply.add(delta));
        Some(event)
    }

    /// Reads to the end.
    pub async fn whole(mut self) -> Result<Reply, Failure> {
        while self.next().await.transpose()?.is_some() {}
        Ok(self.reply)
    }

    /// Takes the connection of a finished reply, if it is still open, to be read elsewhere. This stream then ends.
    pub(crate) fn take_rest(&mut self) -> Option<Self> {
        let upstream = Some(self.upstream.take()?);
        let (model, reply) = (self.model.clone(), self.reply.clone());
        Some(Self { model, headers: HeaderMap::new(), reply, buffered: VecDeque::new(), upstream, ..*self })
    }

    /// The reply assembled from the events so far.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// The configured name of the model that answers, which may be a fallback.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// Whether relaying each event's `raw`, where there is one, gives an OpenAI client the whole reply.
    pub fn is_relayable(&self) -> bool {
        self.relayable
    }

    /// The headers of the provider's response.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    async fn receive(&mut self) -> Result<Option<Event>, Failure> {
        let Some(upstream) = &self.upstream else { return Ok(None) };
        // The lock is held only during a poll, since the client may stop reading between two of them.
        let received =
            within(self.deadline, self.silence_max, Deadline::Chunk, poll_fn(|cx| upstream.poll_next(cx))).await;
        if let Ok(Some(_)) = received {
            return received;
        }
        let open = self.upstream.take().and_then(|upstream| upstream.open.lock().take());
        match (received, open) {
            // A failure after the model has finished is ignored, because only the usage report can be missing.
            (Err(failure), Some((_, tracker))) if self.reply.finish.is_none() => Err(tracker.fail(failure)),
            (Err(failure), None) if self.reply.finish.is_none() => Err(failure),
            _ => Ok(None),
        }
    }
}

impl std::fmt::Debug for ReplyStream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("ReplyStream").field("model", &self.model).finish_non_exhaustive()
    }
}
