//! Stand-ins for the four hosted APIs, which refuse what those refuse: [`validate`] alone, or a scripted [`StandIn`].

mod models;
mod replies;
mod rules;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use callmem::llm::Api;
use callmem::llm::settings::ProviderSettings;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

pub use models::validate as validate_for_model;
pub use rules::validate;

pub const APIS: [Api; 4] = [Api::Openai, Api::Anthropic, Api::Mistral, Api::Gemini];

/// What a stand-in does with one valid request.
#[derive(Clone, Default)]
pub struct Script {
    pub text: String,
    /// Each call's name and JSON arguments.
    pub calls: Vec<(String, String)>,
    /// Gives reasoning state, where the API has any.
    pub thinks: bool,
    /// Stops at the token limit.
    pub truncated: bool,
    /// The reason to finish with instead, in the provider's words.
    pub finish: Option<&'static str>,
    /// Gives the text as OpenAI's `refusal`.
    pub refuses: bool,
    /// The wait before OpenAI's usage chunk.
    pub usage_delay: Duration,
    /// The input tokens to report, of which half are cached. By default, a quarter of the request's bytes.
    pub input_tokens: Option<u32>,
    /// The wait before the status line.
    pub delay: Duration,
    /// Sends this many chunks, and then nothing until the client hangs up.
    pub stall_after: Option<usize>,
    /// Sends this many chunks, and then ends the body.
    pub cut_after: Option<usize>,
    /// An error status, sent in the provider's envelope.
    pub status: Option<u16>,
    /// Refuses the prompt as too long, in the provider's words.
    pub overflow: bool,
    /// A body to send instead.
    pub body: Option<String>,
    /// Headers to add, or to replace.
    pub headers: Vec<(&'static str, &'static str)>,
}

impl Script {
    pub fn say(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: &str) -> Self {
        Self { calls: vec![(name.to_owned(), arguments.to_owned())], ..Self::default() }
    }

    pub fn fail(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }
}

/// A request that a stand-in received.
#[derive(Clone, Debug)]
pub struct Seen {
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub body: Value,
    /// The rule that it broke.
    pub refused: Option<String>,
    /// The client left before the reply's end.
    pub hung_up: bool,
}

/// A server on loopback, which stops accepting when dropped.
pub struct StandIn {
    /// The base URL, version included.
    pub url: String,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

type Responder = Box<dyn Fn(&Value) -> Script + Send>;

struct Shared {
    api: Api,
    queue: Mutex<VecDeque<Script>>,
    otherwise: Mutex<Responder>,
    seen: Mutex<Vec<Seen>>,
}

impl StandIn {
    /// Starts one that says "Hello there." until told otherwise.
    pub async fn start(api: Api) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let otherwise: Responder = Box::new(|_| Script::say("Hello there."));
        let shared =
            Arc::new(Shared { api, queue: Mutex::default(), otherwise: otherwise.into(), seen: Mutex::default() });
        let router = axum::Router::new().fallback(axum::routing::post(serve)).with_state(Arc::clone(&shared));
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        Self { url, shared, server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    pub fn settings(&self) -> ProviderSettings {
        ProviderSettings { api: self.shared.api, base_url: Some(self.url.clone()), ..ProviderSettings::default() }
    }

    /// Queues a script for one request.
    pub fn then(&self, script: Script) -> &Self {
        self.shared.queue.lock().push_back(script);
        self
    }

    /// Sets what happens when the queue is empty, given the request's body.
    pub fn otherwise(&self, responder: impl Fn(&Value) -> Script + Send + 'static) {
        *self.shared.otherwise.lock() = Box::new(responder);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().clone()
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Records a hang-up if it is dropped before the reply's end.
struct Line {
    shared: Arc<Shared>,
    index: usize,
    complete: bool,
}

impl Line {
    fn end(mut self) {
        self.complete = true;
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.shared.seen.lock()[self.index].hung_up = !self.complete;
    }
}

async fn serve(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let (api, body) = (shared.api, serde_json::from_slice(&bytes).unwrap_or(Value::Null));
    let name = body["model"].as_str().unwrap_or(uri.path());
    let refused = rules::endpoint(api, &uri, &headers).and_then(|()| validate(api, &body));
    let refused = refused.and_then(|()| models::validate(api, name, &body)).err();
    let mut script = match refused {
        Some(_) => Script::fail(400),
        None => shared.queue.lock().pop_front().unwrap_or_else(|| shared.otherwise.lock()(&body)),
    };
    script.input_tokens.get_or_insert(bytes.len() as u32 / 4);
    let index = {
        let mut seen = shared.seen.lock();
        seen.push(Seen { headers, bytes, body: body.clone(), refused: refused.clone(), hung_up: false });
        seen.len() - 1
    };
    let line = Line { shared, index, complete: false };
    if !script.delay.is_zero() {
        tokio::time::sleep(script.delay).await;
    }
    let status = script.status.unwrap_or(if script.overflow { 400 } else { 200 });
    let streams = status == 200 && (api == Api::Gemini || body["stream"] == true);
    let mut chunks = match &script.body {
        Some(body) => vec![body.clone()],
        None if status != 200 => vec![replies::error(api, status, script.overflow, refused.as_deref()).to_string()],
        None if streams => replies::events(api, &script, &body, index),
        None => vec![replies::completion(api, &script, &body, index).to_string()],
    };
    chunks.truncate(script.stall_after.or(script.cut_after).unwrap_or(usize::MAX));
    let usage_delay = script.usage_delay;
    let chunks = stream::iter(chunks).then(move |chunk| async move {
        if !usage_delay.is_zero() && chunk.contains(r#""choices":[]"#) {
            tokio::time::sleep(usage_delay).await;
        }
        chunk
    });
    let end = stream::once(async move {
        if script.stall_after.is_some() {
            std::future::pending::<()>().await;
        }
        line.end();
        String::new()
    });
    let mut response = Response::new(Body::from_stream(chunks.chain(end).map(Ok::<_, Infallible>)));
    *response.status_mut() = status.try_into().unwrap();
    let content_type = ("content-type", if streams { "text/event-stream" } else { "application/json" });
    for (name, value) in [content_type].into_iter().chain(script.headers) {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    response
}
