//! The floor: the least that any durable service could do. It has callmem's transport, commits as many bytes as callmem
//! does with one prepared `INSERT` into a table without an index, and sends a reply of the same size.
//!
//! The same process stands in for a model that answers at once, which is the floor of the proxy.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::serve::ListenerExt;
use bytes::Bytes;
use deadpool_postgres::{Manager, Pool, QueueMode};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tonic::server::Grpc;
use tonic::{Response, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::client::{Reply, StreamReply};
use crate::rig::Rig;
use crate::workload::{Script, TURNS_PER_CALL, chat_message};

/// As many as callmem has.
const CONNECTIONS: usize = 16;

/// Any request of `CallService`. Its call id says what to do, as `REPLY_BYTES COMMIT_BYTES`.
#[derive(Clone, prost::Message)]
struct Order {
    #[prost(string, tag = "1")]
    sizes: String,
}

#[derive(Clone, prost::Message)]
struct StreamOrder {
    #[prost(message, optional, tag = "1")]
    turn: Option<Order>,
}

struct Floor {
    pool: Pool,
    filler: Bytes,
    scripts: Vec<Script>,
}

pub async fn serve(rig: &Rig) -> Result<()> {
    let manager = Manager::new(rig.postgres_url()?.parse()?, tokio_postgres::NoTls);
    let pool = Pool::builder(manager).max_size(CONNECTIONS).queue_mode(QueueMode::Lifo).build()?;
    pool.get().await?.batch_execute("CREATE TABLE floor (entry BYTEA) WITH (toast_tuple_target = 8160)").await?;
    let floor = Floor { pool, filler: vec![b'x'; 1 << 22].into(), scripts: rig.workload.scripts(TURNS_PER_CALL + 1)? };
    let routes = axum::Router::new()
        .route("/callmem.v1.CallService/Converse", post(stream))
        .route("/callmem.v1.CallService/{method}", post(unary))
        .route("/v1/chat/completions", post(chat))
        .with_state(Arc::new(floor));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}

impl Floor {
    async fn answer(&self, order: Order) -> Result<Reply, Status> {
        let work = async {
            let (reply_bytes, commit_bytes) = order.sizes.split_once(' ').unwrap_or_default();
            let client = self.pool.get().await?;
            let insert = client.prepare_cached("INSERT INTO floor VALUES ($1)").await?;
            client.execute(&insert, &[&&self.filler[..commit_bytes.parse()?]]).await?;
            anyhow::Ok(Reply { body: self.filler.slice(..reply_bytes.parse::<usize>()?), durable: Some(true) })
        };
        work.await.map_err(|error| Status::internal(error.to_string()))
    }
}

async fn unary(State(floor): State<Arc<Floor>>, request: Request) -> impl IntoResponse {
    let service = tower::service_fn(|order: tonic::Request<Order>| {
        let floor = floor.clone();
        async move { floor.answer(order.into_inner()).await.map(Response::new) }
    });
    Grpc::new(ProstCodec::default()).unary(service, request).await
}

async fn stream(State(floor): State<Arc<Floor>>, request: Request) -> impl IntoResponse {
    let service = tower::service_fn(|orders: tonic::Request<Streaming<StreamOrder>>| {
        let floor = floor.clone();
        let replies = orders.into_inner().then(move |order| {
            let floor = floor.clone();
            async move { Ok(StreamReply { turn: Some(floor.answer(order?.turn.unwrap_or_default()).await?) }) }
        });
        std::future::ready(Ok(Response::new(replies.boxed())))
    });
    Grpc::new(ProstCodec::default()).streaming(service, request).await
}

#[derive(serde::Deserialize)]
struct Chat {
    /// The script and the turn, so that the reply is what the client's next history will hold.
    seed: usize,
}

async fn chat(State(floor): State<Arc<Floor>>, axum::Json(Chat { seed }): axum::Json<Chat>) -> impl IntoResponse {
    let reply = &floor.scripts[seed / TURNS_PER_CALL].turns[seed % TURNS_PER_CALL + 1].messages[0];
    let event = |delta: Value, finish_reason: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        format!("data: {}\n\n", json!({"id": "1", "object": "chat.completion.chunk", "choices": [choice]}))
    };
    let finish_reason = if reply.tool_calls.is_empty() { "stop" } else { "tool_calls" };
    let events = [event(chat_message(reply), None), event(json!({}), Some(finish_reason)), "data: [DONE]\n\n".into()];
    let body = axum::body::Body::from_stream(futures_util::stream::iter(events.map(Ok::<_, Infallible>)));
    ([(http::header::CONTENT_TYPE, "text/event-stream")], body)
}
