//! Profiles, people's rights and access control, through real servers.

mod access;
mod commands;
mod compliance;
mod consent;
mod crm;
mod decisions;
mod erasure;
mod fields;
mod handover;
mod import;
mod lapses;
mod national_ids;
mod overheard;
mod races;
mod recognition;
mod reporting;
mod search;
mod spoken;
mod tls;

use std::process::Command;

use callmem::store::{Location, Scope};
use serde_json::{Value, json};

use crate::support::database::TestDatabase;
use crate::support::server::{Client, callmem};

const PHONE: &str = "+33639981234";
const OTHER_PHONE: &str = "+33639985678";
const ALL_SCOPES: [Scope; 4] = [Scope::Calls, Scope::Profiles, Scope::Privacy, Scope::Operations];

/// The agent's question and the caller's answer.
type Exchange<'a> = (&'a str, &'a str);

const NAME: Exchange = ("À qui ai-je l'honneur ?", "Je m'appelle Martine Guillemot.");
const CONTRACT: Exchange = ("Quel est votre numéro de contrat ?", "C'est le HB00472916.");
const REASON: Exchange = ("Que puis-je pour vous ?", "Je vous appelle pour un remboursement de ma facture.");

fn by_phone(phone: &str) -> Value {
    json!({"caller": {"phone": phone}})
}

fn by_id(customer_id: &str) -> Value {
    json!({"caller": {"customerId": customer_id}})
}

fn customer(customer_id: &str, phone: &str) -> Value {
    json!({"caller": {"customerId": customer_id, "phone": phone}})
}

/// A request with more fields.
fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

/// A list of a response, which leaves it out when it is empty.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has(answer: &Value, text: &str) -> bool {
    answer.to_string().to_lowercase().contains(&text.to_lowercase())
}

impl Client {
    fn with_key(&self, secret: &str) -> Self {
        let headers = [(http::header::AUTHORIZATION, format!("Bearer {secret}").parse().unwrap())];
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self { http: builder.default_headers(headers.into_iter().collect()).build().unwrap(), ..self.clone() }
    }

    /// Starts a call and plays its exchanges. Returns the last answer.
    async fn talk(&self, call_id: &str, start: Value, exchanges: &[Exchange<'_>]) -> Value {
        let mut last = self.rpc("StartCall", with(start, json!({"callId": call_id}))).await;
        for (n, (agent, caller)) in exchanges.iter().enumerate() {
            last = self.exchange(call_id, n, agent, caller).await;
        }
        last
    }

    /// Ends a call and returns its record, or null.
    async fn hang_up(&self, call_id: &str) -> Value {
        self.rpc("EndCall", json!({"callId": call_id})).await["record"].take()
    }

    async fn whole_call(&self, call_id: &str, start: Value, exchanges: &[Exchange<'_>]) -> Value {
        self.talk(call_id, start, exchanges).await;
        self.hang_up(call_id).await
    }

    async fn crm(&self, method: &str, request: Value) -> Value {
        self.rpc(&format!("ProfileService/{method}"), request).await
    }

    async fn dpo(&self, method: &str, request: Value) -> Value {
        self.rpc(&format!("PrivacyService/{method}"), request).await
    }

    async fn preload(&self, customer_id: &str, name: &str, phone: &str) -> Value {
        let profile = json!({"customerId": customer_id, "name": name, "phones": [phone]});
        self.crm("UpdateProfile", json!({"profile": profile, "allowMissing": true})).await["profile"].take()
    }

    async fn pending_requests(&self) -> Vec<Value> {
        items(&self.dpo("ListErasureRequests", json!({})).await["requests"]).to_vec()
    }

    async fn exported(&self, request: Value) -> Value {
        serde_json::from_str(self.dpo("ExportCaller", request).await["json"].as_str().unwrap()).unwrap()
    }
}

/// What a command did: whether it succeeded, and what it printed on each stream.
struct Ran {
    ok: bool,
    out: String,
    err: String,
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { ok: output.status.success(), out: text(output.stdout), err: text(output.stderr) }
}

/// The output of a command that must succeed.
fn output(command: &mut Command) -> String {
    let ran = run(command);
    assert!(ran.ok, "{command:?}: {}{}", ran.out, ran.err);
    ran.out
}

/// `callmem` with these arguments, on this store.
fn on(database: &TestDatabase, arguments: &[&str]) -> Command {
    let mut command = callmem();
    command.args(arguments);
    match database.location() {
        Location::Postgres(url) => command.env("DATABASE_URL", url),
        Location::Sqlite(directory) => command.arg("--data-dir").arg(directory),
    };
    command
}
