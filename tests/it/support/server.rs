//! A real server on a loopback port: inside the test's process, or as a process of its own.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use callmem::api::Server;
use callmem::config::Settings;
use callmem::service::Service;
use callmem::store::Location;
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::Channel;

use super::database::TestDatabase;

/// Tests share a machine, and must not see a write as late unless they mean to.
const PATIENT_MS: u64 = 30_000;

/// Talks to a server as a platform would.
#[derive(Clone)]
pub struct Client {
    pub address: SocketAddr,
    pub http: reqwest::Client,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        #[allow(deprecated, reason = "the client speaks plain HTTP, and only needs some provider to exist")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self { address, http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub async fn channel(&self) -> Channel {
        Channel::from_shared(self.url("")).unwrap().connect().await.unwrap()
    }

    /// Posts JSON to `Service/Method`, or to a bare method of `CallService`. Returns the HTTP status and the body.
    pub async fn post(&self, method: &str, body: Value) -> (u16, Value) {
        let service = if method.contains('/') { "" } else { "CallService/" };
        let response =
            self.http.post(self.url(&format!("/callmem.v1.{service}{method}"))).json(&body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// The same, for a request that must succeed.
    pub async fn rpc(&self, method: &str, body: Value) -> Value {
        let (status, body) = self.post(method, body).await;
        assert_eq!(status, 200, "{method}: {body}");
        body
    }

    /// One turn: the agent's words and the caller's answer, with the ids `a{n}` and `c{n}`.
    pub async fn exchange(&self, call_id: &str, n: usize, agent: &str, caller: &str) -> Value {
        let messages = json!([
            {"id": format!("a{n}"), "role": "ROLE_AGENT", "text": agent},
            {"id": format!("c{n}"), "role": "ROLE_CALLER", "text": caller},
        ]);
        self.rpc("AddTurn", json!({"callId": call_id, "messages": messages})).await
    }
}

/// A server in this process. Dropping it stops it.
pub struct TestServer {
    pub client: Client,
    pub service: Service,
    _stop: DropGuard,
}

impl TestServer {
    /// Starts with this TOML. Deadlines that it does not name are long, and it sweeps only if it names an interval.
    pub async fn start(database: &TestDatabase, toml: &str) -> Self {
        let mut settings = Settings::parse(toml).unwrap();
        settings.server.listen.set_port(0);
        let limits = &mut settings.limits;
        for (key, value) in [
            ("write_deadline_ms", &mut limits.write_deadline_ms),
            ("load_deadline_ms", &mut limits.load_deadline_ms),
            ("sweep_interval_ms", &mut limits.sweep_interval_ms),
        ] {
            if !toml.contains(key) {
                *value = PATIENT_MS;
            }
        }
        let service = Service::start(settings.check().unwrap(), database.open().await).await.unwrap();
        let server = Server::bind(service.clone()).await.unwrap();
        let (client, stop) = (Client::new(server.address()), CancellationToken::new());
        tokio::spawn(server.run(stop.clone()));
        Self { client, service, _stop: stop.drop_guard() }
    }
}

impl std::ops::Deref for TestServer {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The `callmem` binary, with nothing of the developer's environment that it would read.
pub fn callmem() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_callmem"));
    command.env_remove("DATABASE_URL").env_remove("CALLMEM_CONFIG").env_remove("RUST_LOG");
    command
}

/// `callmem serve` as a process. Dropping it is a `kill -9`.
pub struct ServerProcess {
    pub client: Client,
    pub child: Child,
    /// All that it has logged.
    pub log: Arc<Mutex<String>>,
}

impl ServerProcess {
    pub fn start(location: &Location, flags: &[&str]) -> Self {
        let mut command = callmem();
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags).stderr(Stdio::piped());
        match location {
            Location::Postgres(url) => command.env("DATABASE_URL", url),
            Location::Sqlite(directory) => command.arg("--data-dir").arg(directory),
        };
        let mut child = command.spawn().unwrap();
        let (log, (sender, listening)) = (Arc::new(Mutex::new(String::new())), mpsc::channel());
        let (stderr, written) = (BufReader::new(child.stderr.take().unwrap()), log.clone());
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                written.lock().unwrap().push_str(&format!("{line}\n"));
                let mut words = line.split(|c: char| !c.is_ascii_digit() && c != '.' && c != ':');
                if let Some(address) = words.find_map(|word| word.parse().ok()).filter(|_| line.contains("listening")) {
                    let _ = sender.send(address);
                }
            }
        });
        let address = listening.recv().unwrap_or_else(|_| panic!("the server did not start: {}", log.lock().unwrap()));
        Self { client: Client::new(address), child, log }
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl std::ops::Deref for ServerProcess {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// The texts of the prompt in a response of `AddTurn`, one a line.
pub fn prompt_text(response: &Value) -> String {
    let messages = response["prompt"]["messages"].as_array().unwrap();
    messages.iter().filter_map(|message| message["text"].as_str()).collect::<Vec<_>>().join("\n")
}
