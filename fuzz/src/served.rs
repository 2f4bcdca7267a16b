//! The parsers that only a server reaches. It runs in this process, on loopback, with a stand-in for its models.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use callmem::api::Server;
use callmem::config::Settings;
use callmem::service::Service;
use callmem::store::Store;
use futures_util::{SinkExt, StreamExt};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

/// `scripts/fuzz` sets it.
const TWILIO_TOKEN_VARIABLE: &str = "FUZZ_TWILIO_TOKEN";

/// The paths and content types, by the name that starts a line of the input.
const ROUTES: [(&str, &str, &str); 9] = [
    ("chat ", "/v1/chat/completions", "application/json"),
    ("responses ", "/v1/responses", "application/json"),
    ("messages ", "/v1/messages", "application/json"),
    ("retell ", "/retell/none/default", "application/json"),
    ("json ", "/callmem.v1.CallService/AddTurn", "application/json"),
    ("proto ", "/callmem.v1.CallService/AddTurn", "application/proto"),
    ("connect ", "/callmem.v1.CallService/Respond", "application/connect+proto"),
    ("grpc ", "/callmem.v1.CallService/Converse", "application/grpc"),
    ("search ", "/callmem.v1.ProfileService/SearchCallRecords", "application/json"),
];

/// A socket that has sent nothing for so long has dealt with its last frame.
const QUIET: Duration = Duration::from_millis(4);

/// What the stand-in answers.
static REPLY: Mutex<String> = Mutex::new(String::new());

static RIG: LazyLock<Rig> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let address = runtime.block_on(start(directory.path()));
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    Rig { runtime, address, http, _directory: directory }
});

struct Rig {
    runtime: Runtime,
    address: SocketAddr,
    http: reqwest::Client,
    _directory: tempfile::TempDir,
}

async fn start(directory: &std::path::Path) -> SocketAddr {
    let complete = async || {
        let message = json!({"role": "assistant", "content": *REPLY.lock().unwrap()});
        axum::Json(json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let toml = format!(
        "server.listen = '127.0.0.1:0'
         limits = {{ cache_idle_ms = 1000, busy_percent = 100 }}
         tenants.default.twilio_auth_token_env = '{TWILIO_TOKEN_VARIABLE}'
         providers.stand_in.base_url = 'http://{}'
         models.main = {{ provider = 'stand_in', window_tokens = 16000 }}
         agents.default = {{ model = 'main', locale = 'en-GB' }}
         agents.edited = {{ light_model = 'main', locale = 'en-GB' }}",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(complete)).into_future());
    let config = Settings::parse(&toml).unwrap().check().unwrap();
    let service = Service::start(config, Store::sqlite(directory).await.unwrap()).await.unwrap();
    let server = Server::bind(service).await.unwrap();
    let address = server.address();
    tokio::spawn(server.run(tokio_util::sync::CancellationToken::new()));
    address
}

/// An input writes its call's id as `THECALL!`. This is as long, so that the lengths in protobuf stay right.
fn with_new_call(bytes: &[u8]) -> (String, Vec<u8>) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let (call_id, mut bytes) = (format!("{:08x}", CALLS.fetch_add(1, Ordering::Relaxed)), bytes.to_vec());
    while let Some(at) = bytes.windows(call_id.len()).position(|it| it == b"THECALL!") {
        bytes[at..at + call_id.len()].copy_from_slice(call_id.as_bytes());
    }
    (call_id, bytes)
}

impl Rig {
    /// Any request may be refused, but none is an internal error.
    async fn post(&self, path: &str, content_type: &str, call_id: &str, body: Vec<u8>) -> u16 {
        let request = self.http.post(format!("http://{}{path}", self.address)).header("content-type", content_type);
        let response = request.header("x-call-id", call_id).body(body).send().await.unwrap();
        let (status, body) = (response.status().as_u16(), response.text().await);
        assert_ne!(status, 500, "{body:?}");
        status
    }

    async fn rpc(&self, method: &str, body: Value) -> u16 {
        self.post(&format!("/callmem.v1.CallService/{method}"), "application/json", "", body.to_string().into()).await
    }
}

/// Requests on one call, each after the name of its route. Protobuf has line feeds, so only two in a row end a request.
pub fn requests(bytes: &[u8]) {
    let ((call_id, bytes), rig) = (with_new_call(bytes), &*RIG);
    *REPLY.lock().unwrap() = "Go on.".to_owned();
    rig.runtime.block_on(async {
        assert_eq!(rig.rpc("StartCall", json!({"callId": call_id})).await, 200);
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let end = rest.windows(2).position(|pair| pair == b"\n\n").unwrap_or(rest.len());
            for (name, path, content_type) in ROUTES {
                if let Some(body) = rest[..end].strip_prefix(name.as_bytes()) {
                    rig.post(path, content_type, &call_id, body.to_vec()).await;
                }
            }
            rest = rest.get(end + 2..).unwrap_or_default();
        }
        rig.rpc("EndCall", json!({"callId": call_id})).await;
    });
}

/// The first line names a protocol, and each other is a frame.
pub fn sockets(bytes: &[u8]) {
    let ((call_id, bytes), rig) = (with_new_call(bytes), &*RIG);
    *REPLY.lock().unwrap() = "Go on, please.".to_owned();
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.lines();
    let path = match lines.next() {
        Some("twilio") => "/twilio/default/default".to_owned(),
        Some("retell") => format!("/retell/none/default/{call_id}"),
        Some("responses") => format!("/v1/calls/{call_id}/responses"),
        _ => return,
    };
    let mac = Hmac::<sha1::Sha1>::new_from_slice(std::env::var(TWILIO_TOKEN_VARIABLE).unwrap().as_bytes()).unwrap();
    let signature = mac.chain_update(format!("wss://{}{path}", rig.address)).finalize().into_bytes();
    let mut request = format!("ws://{}{path}", rig.address).into_client_request().unwrap();
    request.headers_mut().insert("x-twilio-signature", BASE64_STANDARD.encode(signature).parse().unwrap());
    rig.runtime.block_on(async {
        let (mut socket, _) = tokio_tungstenite::connect_async_with_config(request, None, true).await.unwrap();
        for line in lines.take(8) {
            drop(socket.send(Message::text(line)).await);
            while let Ok(Some(Ok(_))) = tokio::time::timeout(QUIET, socket.next()).await {}
        }
        drop(socket.close(None).await);
        rig.rpc("EndCall", json!({"callId": call_id})).await;
    });
}

/// The input is what the light model answers when a call ends. The call must get its record all the same.
pub fn editor(bytes: &[u8]) {
    let ((call_id, _), rig) = (with_new_call(b""), &*RIG);
    *REPLY.lock().unwrap() = String::from_utf8_lossy(bytes).into_owned();
    let schema = json!({"type": "object", "properties": {"day": {"type": "string", "format": "date"}}}).to_string();
    let messages = json!([
        {"role": "ROLE_CALLER", "text": "I am Ada King. My contract is 483920, and the kitchen leaks."},
        {"role": "ROLE_AGENT", "text": "An engineer will come on Friday. I will refund 40 euros."},
    ]);
    rig.runtime.block_on(async {
        rig.rpc("StartCall", json!({"callId": call_id, "agent": "edited", "fieldsSchemaJson": schema})).await;
        assert_eq!(rig.rpc("EndCall", json!({"callId": call_id, "messages": messages})).await, 200);
    });
}
