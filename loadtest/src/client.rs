//! Plays calls on callmem or on the floor, over any transport. It does the same work for both: no prompt is decoded.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use callmem::proto;
use http::uri::PathAndQuery;
use tokio::sync::mpsc;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic_prost::ProstCodec;

use crate::workload::{SCRIPTS, Script, TURNS_PER_CALL};

const UNARY_CONNECTIONS: usize = 4;

/// The server allows 200.
const STREAMS_PER_CONNECTION: usize = 150;

static CALLS_BEGUN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq, Debug, clap::ValueEnum)]
pub enum Transport {
    Unary,
    Stream,
    /// A stream that asks for `changes_only`
    Changes,
    Proxy,
}

/// An `AddTurnResponse` whose prompt is left as bytes.
#[derive(Clone, prost::Message)]
pub struct Reply {
    #[prost(bytes = "bytes", tag = "1")]
    pub body: Bytes,
    #[prost(bool, optional, tag = "2")]
    pub durable: Option<bool>,
}

#[derive(Clone, prost::Message)]
pub struct StreamReply {
    #[prost(message, optional, tag = "1")]
    pub turn: Option<Reply>,
}

/// What one request made callmem send and commit, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub reply: usize,
    pub commit: usize,
}

pub struct Target {
    address: SocketAddr,
    channels: Vec<Channel>,
    unary_connections: usize,
    http: reqwest::Client,
    pub scripts: Arc<[Script]>,
    /// Only the floor has these: for each script, those of its start and then of each turn.
    floor_sizes: Option<Vec<Vec<Sizes>>>,
    chat_bodies: Vec<OnceLock<Bytes>>,
}

/// One call after another, as on a telephone line.
pub struct Line {
    number: usize,
    call: usize,
    pub next_turn: usize,
    stream: Option<(mpsc::Sender<proto::ConverseRequest>, tonic::Streaming<StreamReply>)>,
}

pub struct Answer {
    /// When the prompt came or, through the proxy, the first token.
    pub at: Instant,
    pub durable: bool,
}

impl Line {
    pub fn new(number: usize) -> Self {
        Self { number, call: CALLS_BEGUN.fetch_add(1, Ordering::Relaxed), next_turn: 0, stream: None }
    }

    pub fn call_id(&self) -> String {
        format!("{:08x}-{}", (self.call as u32).wrapping_mul(0x9E37_79B9), self.call)
    }

    pub fn caller(&self) -> proto::Caller {
        let (phone, customer_id) = (format!("+3361{:07}", self.call), format!("C-{}", self.call));
        proto::Caller { phone, customer_id, ..Default::default() }
    }

    fn script(&self) -> usize {
        self.number % SCRIPTS
    }
}

impl Target {
    pub fn new(
        address: SocketAddr,
        scripts: Arc<[Script]>,
        lines: usize,
        floor_sizes: Option<Vec<Vec<Sizes>>>,
    ) -> Result<Arc<Self>> {
        #[allow(deprecated, reason = "the client speaks plain HTTP, and only needs some provider to exist")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let endpoint = Channel::from_shared(format!("http://{address}"))?;
        let connections = UNARY_CONNECTIONS + lines.div_ceil(STREAMS_PER_CONNECTION);
        Ok(Arc::new(Self {
            address,
            channels: (0..connections).map(|_| endpoint.connect_lazy()).collect(),
            unary_connections: UNARY_CONNECTIONS,
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?,
            scripts,
            floor_sizes,
            chat_bodies: vec![OnceLock::new(); SCRIPTS * TURNS_PER_CALL],
        }))
    }

    /// A target with so many connections that no unary request waits in the client, even if every line has one.
    pub fn unqueued(address: SocketAddr, scripts: Arc<[Script]>, lines: usize) -> Result<Arc<Self>> {
        let target = Arc::into_inner(Self::new(address, scripts, lines, None)?).context("the target is shared")?;
        Ok(Arc::new(Self { unary_connections: target.channels.len(), ..target }))
    }

    /// Starts the line's call, and plays so many turns in one request.
    pub async fn start(&self, line: &mut Line, transport: Transport, turns: usize) -> Result<()> {
        if transport == Transport::Proxy {
            line.next_turn = turns;
            if turns > 0 && self.floor_sizes.is_none() {
                self.chat(line, turns - 1).await?;
            }
            return Ok(());
        }
        let request = self.scripts[line.script()].start_request(self.call_id(line, 0), line.caller());
        self.unary::<_, ()>(line, "/callmem.v1.CallService/StartCall", request).await?;
        if turns > 0 && self.floor_sizes.is_none() {
            self.add_turns::<()>(line, 0..turns).await?;
        }
        line.next_turn = turns;
        self.connect(line, transport).await
    }

    /// Opens the line's stream if the transport has one, and otherwise closes it.
    pub async fn connect(&self, line: &mut Line, transport: Transport) -> Result<()> {
        line.stream = None;
        if matches!(transport, Transport::Stream | Transport::Changes) {
            let mut grpc = Grpc::new(self.channels[UNARY_CONNECTIONS + line.number / STREAMS_PER_CONNECTION].clone());
            grpc.ready().await?;
            let (sender, requests) = mpsc::channel(1);
            let request = tonic::Request::new(tokio_stream::wrappers::ReceiverStream::new(requests));
            let path = PathAndQuery::from_static("/callmem.v1.CallService/Converse");
            line.stream = Some((sender, grpc.streaming(request, path, ProstCodec::default()).await?.into_inner()));
        }
        Ok(())
    }

    /// Plays the line's next turn. After a failure, that is still the next.
    pub async fn turn(&self, line: &mut Line, transport: Transport) -> Result<Answer> {
        let answer = self.send_turn(line, transport).await?;
        line.next_turn += 1;
        Ok(answer)
    }

    async fn send_turn(&self, line: &mut Line, transport: Transport) -> Result<Answer> {
        let turn = line.next_turn;
        let reply: Reply = match transport {
            Transport::Proxy => return self.chat(line, turn).await,
            Transport::Unary => self.add_turns(line, turn..turn + 1).await?,
            Transport::Stream | Transport::Changes => {
                let changes_only = transport == Transport::Changes;
                let turn = Some(proto::AddTurnRequest { changes_only, ..self.turn_request(line, turn..turn + 1) });
                let (requests, replies) = line.stream.as_mut().context("the stream is not open")?;
                requests.send(proto::ConverseRequest { turn }).await?;
                replies.message().await?.and_then(|reply| reply.turn).context("the turn was refused")?
            }
        };
        Ok(Answer { at: Instant::now(), durable: reply.durable == Some(true) })
    }

    pub async fn add_turns<T: prost::Message + Default + 'static>(
        &self,
        line: &Line,
        turns: Range<usize>,
    ) -> Result<T> {
        self.unary(line, "/callmem.v1.CallService/AddTurn", self.turn_request(line, turns)).await
    }

    /// Ends the line's call, and gives it a new one to start.
    pub async fn end(&self, line: &mut Line) -> Result<()> {
        let request = proto::EndCallRequest { call_id: self.call_id(line, 0), ..Default::default() };
        self.unary::<_, ()>(line, "/callmem.v1.CallService/EndCall", request).await?;
        *line = Line::new(line.number);
        Ok(())
    }

    pub async fn unary<In, Out>(&self, line: &Line, path: &'static str, request: In) -> Result<Out>
    where
        In: prost::Message + 'static,
        Out: prost::Message + Default + 'static,
    {
        let mut grpc = Grpc::new(self.channels[line.number % self.unary_connections].clone());
        grpc.ready().await?;
        let reply = grpc.unary(tonic::Request::new(request), PathAndQuery::from_static(path), ProstCodec::default());
        Ok(reply.await.context(path)?.into_inner())
    }

    fn turn_request(&self, line: &Line, turns: Range<usize>) -> proto::AddTurnRequest {
        self.scripts[line.script()].turn_request(self.call_id(line, turns.end), turns)
    }

    /// The floor is told its sizes in place of an id.
    fn call_id(&self, line: &Line, request: usize) -> String {
        match self.floor_sizes.as_ref().map(|sizes| sizes[line.script()][request]) {
            Some(Sizes { reply, commit }) => format!("{reply} {commit}"),
            None => line.call_id(),
        }
    }

    pub fn chat_body(&self, seed: usize) -> Bytes {
        let write = || {
            let mut request = self.scripts[seed / TURNS_PER_CALL].chat_request(seed % TURNS_PER_CALL);
            request["seed"] = seed.into();
            request.to_string().into()
        };
        self.chat_bodies[seed].get_or_init(write).clone()
    }

    async fn chat(&self, line: &Line, turn: usize) -> Result<Answer> {
        let caller = line.caller();
        let request = (self.http.post(format!("http://{}/v1/chat/completions", self.address)))
            .header("content-type", "application/json")
            .header("x-call-id", line.call_id())
            .header("x-caller-phone", caller.phone)
            .header("x-customer-id", caller.customer_id)
            .header("x-locale", &self.scripts[line.script()].locale);
        let mut response = request.body(self.chat_body(line.script() * TURNS_PER_CALL + turn)).send().await?;
        ensure!(response.status().is_success(), "the chat request failed: {}", response.text().await?);
        let durable = self.floor_sizes.is_some()
            || response.headers().get("x-callmem-durable").context("the proxy did not manage the call")? == "true";
        let mut first_token_at = None;
        while let Some(chunk) = response.chunk().await? {
            first_token_at = first_token_at.or_else(|| has_token(&String::from_utf8_lossy(&chunk)).then(Instant::now));
        }
        Ok(Answer { at: first_token_at.context("the reply had no token")?, durable })
    }
}

/// An event that only announces the role is not a token.
fn has_token(events: &str) -> bool {
    events.contains("tool_calls") || events.split(r#""content":""#).skip(1).any(|text| !text.starts_with('"'))
}
