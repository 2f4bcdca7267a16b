//! Accepts connections up to a limit, serves HTTP/1.1 and HTTP/2 on them, and closes those that are not used.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api::tls::{MaybeTls, SharedAcceptor};
use crate::config::Limits;

/// A silent peer is probed after this long, by TCP and by HTTP/2.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// The listening socket, and the connections that it may still accept.
pub struct Listener {
    socket: TcpListener,
    slots: Arc<Semaphore>,
}

impl Listener {
    pub fn new(socket: TcpListener, limits: &Limits) -> Self {
        Self { socket, slots: Arc::new(Semaphore::new(limits.connections.min(descriptors_for_clients()))) }
    }
}

/// Half of the process's descriptors, since a proxied request needs another to its provider.
fn descriptors_for_clients() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return usize::try_from(limit / 2).unwrap_or(usize::MAX);
    }
    usize::MAX
}

impl axum::serve::Listener for Listener {
    type Io = Socket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Socket, SocketAddr) {
        let slot = self.slots.clone().acquire_owned().await.ok();
        let (stream, peer) = axum::serve::Listener::accept(&mut self.socket).await;
        // Without this, a small reply waits 40 ms for the client's delayed acknowledgement.
        stream.set_nodelay(true).ok();
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE)).ok();
        // This ends a connection whose peer has vanished, or has stopped reading.
        #[cfg(target_os = "linux")]
        SockRef::from(&stream).set_tcp_user_timeout(Some(2 * KEEP_ALIVE)).ok();
        (Socket { stream, _slot: slot }, peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

/// Serves until `closing` is cancelled and the requests in progress have been answered.
pub async fn serve<F: Future<Output = Response> + Send + 'static>(
    listener: Listener,
    tls: SharedAcceptor,
    limits: &Limits,
    closing: CancellationToken,
    answer: impl Fn(Request, InProgress) -> F + Clone + Send + 'static,
) {
    let mut http = Builder::new(TokioExecutor::new());
    // WebSockets over HTTP/2 need the CONNECT protocol.
    http.http2().enable_connect_protocol().timer(TokioTimer::new()).keep_alive_interval(KEEP_ALIVE);
    let (read_timeout, idle_max) = (limits.read_timeout(), Duration::from_millis(limits.connection_idle_ms));
    let (http, slots, connections) = (Arc::new(http), listener.slots.clone(), TaskTracker::new());
    let mut listener = MaybeTls::new(listener, tls);
    while let Some((socket, _)) = closing.run_until_cancelled(axum::serve::Listener::accept(&mut listener)).await {
        // A token of its own spares each poll a lock that all connections share.
        let (http, slots, closing, answer) = (http.clone(), slots.clone(), closing.child_token(), answer.clone());
        connections.spawn(async move {
            let usage = Arc::new(Mutex::new(Usage { requests: 0, idle_since: Instant::now(), is_new: true }));
            let counted = usage.clone();
            let service = hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                answer(request.map(Body::new), InProgress::begin(&counted)).map(Ok::<_, Infallible>)
            });
            let is_unused = || {
                let usage = usage.lock();
                // While there is no room for a new connection, the idle ones make way.
                let allowed = if usage.is_new || slots.available_permits() == 0 { read_timeout } else { idle_max };
                usage.has_been_idle_for(allowed.min(idle_max))
            };
            let check_interval = read_timeout.min(idle_max) / 2;
            let unused = async {
                while !is_unused() {
                    sleep(check_interval).await;
                }
            };
            let mut connection = pin!(http.serve_connection_with_upgrades(TokioIo::new(socket), service));
            tokio::select! {
                biased;
                _ = &mut connection => return,
                _ = closing.run_until_cancelled(unused) => connection.as_mut().graceful_shutdown(),
            }
            // A client that has sent half of a request's head, or does not read, would never let it close.
            let abandoned = async {
                sleep(check_interval).await;
                while !usage.lock().has_been_idle_for(check_interval) {
                    sleep(check_interval).await;
                }
            };
            tokio::select! {
                _ = connection => {}
                () = abandoned => {}
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// How a connection is being used.
struct Usage {
    requests: usize,
    idle_since: Instant,
    /// It has not had a request yet.
    is_new: bool,
}

impl Usage {
    fn has_been_idle_for(&self, duration: Duration) -> bool {
        self.requests == 0 && self.idle_since.elapsed() >= duration
    }
}

/// A request whose response has not been sent yet. Its connection is not idle while this exists.
pub struct InProgress(Arc<Mutex<Usage>>);

impl InProgress {
    fn begin(usage: &Arc<Mutex<Usage>>) -> Self {
        let mut current = usage.lock();
        (current.requests, current.is_new) = (current.requests + 1, false);
        Self(usage.clone())
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        let mut usage = self.0.lock();
        (usage.requests, usage.idle_since) = (usage.requests - 1, Instant::now());
    }
}

/// A connection. It holds its slot itself, because a WebSocket outlives the HTTP connection that opened it.
pub struct Socket {
    stream: TcpStream,
    _slot: Option<OwnedSemaphorePermit>,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
