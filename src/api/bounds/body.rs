//! Puts a request's body under the budget and the read time-out, and frees its charge when it is answered.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep};
use tonic::Status;

use super::budget::{ACCOUNT, Account, Budget};
use crate::config::Limits;

/// The RPCs whose clients may stay silent between two messages.
const CLIENT_STREAMS: [&str; 2] = ["/Converse", "/ServerReflectionInfo"];

/// A gRPC message follows a byte of flags and four of length.
const PREFIX_BYTES: usize = 5;

/// The bounds that the requests of one server share.
#[derive(Clone)]
pub struct Bounds {
    budget: Arc<Budget>,
    read_timeout: Duration,
}

impl Bounds {
    pub fn new(limits: &Limits) -> Self {
        let budget = Budget::new(limits.bytes_in_flight.max(4 * limits.request_bytes));
        Self { budget, read_timeout: limits.read_timeout() }
    }

    /// Serves a request. `held` is kept until the response has been sent.
    pub async fn serve<F: Future<Output = Response>>(
        self,
        request: Request,
        held: impl Send + Unpin + 'static,
        serve: impl FnOnce(Request) -> F,
    ) -> Response {
        let account = self.budget.open_account();
        let is_stream = CLIENT_STREAMS.iter().any(|method| request.uri().path().ends_with(method));
        let request = request.map(|body| {
            let (account, timeout, framing) = (account.clone(), self.read_timeout, is_stream.then(Framing::default));
            Body::new(RequestBody { body, account, timeout, deadline: None, framing })
        });
        let response = ACCOUNT.scope(account.clone(), serve(request)).await;
        response.map(|body| Body::new(ResponseBody { body, account, _held: held }))
    }
}

struct RequestBody {
    body: Body,
    account: Arc<Account>,
    timeout: Duration,
    /// It is set when the body, or a stream's current message, first has to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
    /// Only a stream has it.
    framing: Option<Framing>,
}

impl http_body::Body for RequestBody {
    type Data = Bytes;
    type Error = axum::BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let this = self.get_mut();
        match Pin::new(&mut this.body).poll_frame(cx) {
            Poll::Ready(Some(Ok(frame))) => {
                let data = frame.data_ref().map_or(&[][..], |data| data);
                if this.framing.as_mut().is_some_and(|framing| framing.advance(data)) {
                    this.deadline = None;
                }
                Poll::Ready(Some(this.account.charge(data.len()).map(|()| frame).map_err(Into::into)))
            }
            Poll::Ready(end) => Poll::Ready(end.map(|failed| failed.map_err(axum::Error::into_inner))),
            Poll::Pending if this.framing.as_ref().is_some_and(Framing::is_between_messages) => Poll::Pending,
            Poll::Pending => {
                this.deadline.get_or_insert_with(|| Box::pin(sleep(this.timeout))).as_mut().poll(cx).map(|()| {
                    Some(
                        Err(Status::deadline_exceeded("request: was not sent in time (limits.read_timeout_ms)").into()),
                    )
                })
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The position within a stream of gRPC messages.
#[derive(Default)]
struct Framing {
    prefix_bytes_read: usize,
    /// The last four bytes of the prefix. Once that is whole, how much of the message is still to come.
    length: u32,
}

impl Framing {
    fn is_between_messages(&self) -> bool {
        self.prefix_bytes_read == 0
    }

    /// Moves past these bytes, and returns whether they ended a message.
    fn advance(&mut self, mut data: &[u8]) -> bool {
        let mut has_ended = false;
        while let Some((byte, rest)) = data.split_first() {
            if self.prefix_bytes_read < PREFIX_BYTES {
                (self.prefix_bytes_read, self.length, data) =
                    (self.prefix_bytes_read + 1, self.length << 8 | u32::from(*byte), rest);
            } else {
                let taken = data.len().min(self.length as usize);
                (self.length, data) = (self.length - taken as u32, &data[taken..]);
            }
            if (self.prefix_bytes_read, self.length) == (PREFIX_BYTES, 0) {
                (self.prefix_bytes_read, has_ended) = (0, true);
            }
        }
        has_ended
    }
}

/// A stream's requests are decoded while its response is polled, and each is answered by one frame.
struct ResponseBody<T> {
    body: Body,
    account: Arc<Account>,
    _held: T,
}

impl<T: Unpin> http_body::Body for ResponseBody<T> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let this = self.get_mut();
        let frame = ACCOUNT.sync_scope(this.account.clone(), || Pin::new(&mut this.body).poll_frame(cx));
        if frame.is_ready() {
            this.account.release();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_wherever_the_bytes_are_cut() {
        let stream = [&[1, 0, 0, 1, 2][..], &[7; 258], &[0; 5], &[0, 0, 0, 0, 1, 9]].concat();
        for cut in 0..=stream.len() {
            let mut framing = Framing::default();
            assert_eq!(framing.advance(&stream[..cut]), cut >= 263);
            assert_eq!(framing.is_between_messages(), [0, 263, 268, 274].contains(&cut), "{cut}");
            framing.advance(&stream[cut..]);
            assert!(framing.is_between_messages());
        }
    }
}
