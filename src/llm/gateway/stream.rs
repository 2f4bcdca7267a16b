//! A reply that has begun.

use std::collections::VecDeque;
use std::time::Duration;

use http::HeaderMap;
use tokio::time::Instant;

use super::attempt::AttemptTracker;
use super::timeouts::within;
use crate::llm::client::Incoming;
use crate::llm::{Deadline, Event, Failure, Reply};

/// How long a caller may be kept waiting for the usage that a provider sends after the end of its reply.
pub(crate) const USAGE_WAIT: Duration = Duration::from_millis(100);

/// A reply that has begun. Dropping it closes the connection to the provider.
pub struct ReplyStream {
    model: String,
    headers: HeaderMap,
    relayable: bool,
    reply: Reply,
    buffered: VecDeque<Event>,
    upstream: Option<(Incoming, AttemptTracker)>,
    deadline: Instant,
    silence_max: Option<Duration>,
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
            upstream: Some((incoming, tracker)),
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
        let Some((incoming, tracker)) = &mut self.upstream else { return Ok(None) };
        let received = within(self.deadline, self.silence_max, Deadline::Chunk, incoming.next()).await;
        if let Ok(Some(event)) = &received {
            tracker.observe(event);
            return received;
        }
        match (self.upstream.take(), received) {
            // A failure after the model has finished is ignored, because only the usage report can be missing.
            (Some((_, tracker)), Err(failure)) if self.reply.finish.is_none() => Err(tracker.fail(failure)),
            _ => Ok(None),
        }
    }
}

impl std::fmt::Debug for ReplyStream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("ReplyStream").field("model", &self.model).finish_non_exhaustive()
    }
}
