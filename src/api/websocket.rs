//! What every WebSocket shares: its limits, its part in a drain, and how it closes.

use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use tokio::time::timeout;

use super::Api;

/// The default, 128 KiB, is as much as the call itself takes.
const READ_BUFFER_BYTES: usize = 4096;

/// How long the peer may take to accept one message, and to answer a close.
const SEND_WAIT: Duration = Duration::from_secs(30);
const CLOSE_WAIT: Duration = Duration::from_secs(2);

/// The most that a close frame has room for.
const REASON_BYTES_MAX: usize = 123;

/// Completes the handshake. A message is held to `limits.request_bytes`, and a drain waits for `serve` to end.
pub fn accept<Served: Future<Output = ()> + Send + 'static>(
    api: &Api,
    upgrade: WebSocketUpgrade,
    serve: impl FnOnce(WebSocket) -> Served + Send + 'static,
) -> Response {
    let (bytes_max, open) = (api.service.config().limits.request_bytes, api.drain.sockets.token());
    let upgrade = upgrade.max_message_size(bytes_max).max_frame_size(bytes_max).read_buffer_size(READ_BUFFER_BYTES);
    upgrade.on_upgrade(move |socket| async move {
        serve(socket).await;
        drop(open);
    })
}

/// `None` if the peer has gone, or has stopped reading.
pub async fn send(socket: &mut WebSocket, message: Message) -> Option<()> {
    timeout(SEND_WAIT, socket.send(message)).await.ok()?.ok()
}

pub async fn close(socket: &mut WebSocket, code: u16, reason: &str) {
    let reason = reason.get(..reason.floor_char_boundary(REASON_BYTES_MAX)).unwrap_or_default().into();
    // Dropping a socket that has unread input resets the connection, which could lose the last frames sent.
    let closed = async {
        socket.send(Message::Close(Some(CloseFrame { code, reason }))).await.ok();
        while let Some(Ok(_)) = socket.recv().await {}
    };
    timeout(CLOSE_WAIT, closed).await.ok();
}
