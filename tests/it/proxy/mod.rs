//! Turns that callmem has a model answer, and the light model's work, against the providers' stand-ins.

mod blind;
mod chat;
mod failures;
mod guards;
mod light;
mod memory_tools;
mod messages;
mod mismatches;
mod odd_input;
mod respond;
mod responses;

use std::time::Duration;

use callmem::llm::Api;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::support::database::TestDatabase;
use crate::support::providers::{APIS, StandIn};
use crate::support::server::{Client, TestServer};

/// A server whose default agent is answered by a stand-in.
struct Rig {
    server: TestServer,
    model: StandIn,
    database: TestDatabase,
}

/// The tables of a provider and of its one model, which both have this name.
fn served(name: &str, api: Api, stand_in: &StandIn, window_tokens: u32) -> String {
    format!(
        "[providers.{name}]\napi = '{api}'\nbase_url = '{}'\nretries_max = 0\n\
         [models.{name}]\nprovider = '{name}'\nwindow_tokens = {window_tokens}\n",
        stand_in.url
    )
}

impl Rig {
    /// `toml` begins inside the default agent's table.
    async fn start(api: Api, toml: &str) -> Self {
        Self::with_model(api, "", toml).await
    }

    /// The same, with more keys in the model's table.
    async fn with_model(api: Api, keys: &str, toml: &str) -> Self {
        let (model, database) = (StandIn::start(api).await, TestDatabase::sqlite());
        let main = served("main", api, &model, 100_000) + keys + "\n";
        let toml = format!("{main}[agents.default]\nmodel = 'main'\nlocale = 'en-GB'\n{toml}");
        Self { server: TestServer::start(&database, &toml).await, model, database }
    }

    /// The last request that the model was sent, as text. It has refused none.
    fn last_request(&self) -> String {
        let seen = self.model.seen();
        assert_eq!(seen.iter().find_map(|request| request.refused.clone()), None);
        seen.last().unwrap().body.to_string()
    }

    async fn call(&self, call_id: &str) -> Value {
        self.server.rpc("GetCall", json!({"callId": call_id})).await["call"].take()
    }
}

/// A platform that keeps the history, and sends all of it each time.
#[derive(Clone)]
struct Platform {
    client: Client,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

/// A reply, whether it was streamed or not.
#[derive(Debug, Default)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    /// The chunks, or the one body.
    chunks: Vec<Value>,
    text: String,
    calls: Vec<Value>,
    finish: Vec<String>,
}

impl Platform {
    fn new(client: &Client, call_id: &str) -> Self {
        let tool = |name| json!({"type": "function", "function": {"name": name, "parameters": {"type": "object"}}});
        let messages = [json!({"role": "system", "content": "You answer for an insurer."})];
        let body =
            json!({"model": "asked", "stream": true, "messages": messages, "tools": [tool("find"), tool("cancel")]});
        Self { client: client.clone(), headers: vec![("x-call-id", call_id.to_owned())], body }
    }

    fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    fn history(&mut self) -> &mut Vec<Value> {
        self.body["messages"].as_array_mut().unwrap()
    }

    fn push(&mut self, role: &str, text: &str) -> &mut Self {
        self.history().push(json!({"role": role, "content": text}));
        self
    }

    async fn open(&self) -> reqwest::Response {
        let request = self.client.http.post(self.client.url("/v1/chat/completions")).json(&self.body);
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value)).send().await.unwrap()
    }

    /// Sends the history, and adds the reply to it.
    async fn send(&mut self) -> Reply {
        let reply = Reply::read(self.open().await).await;
        assert_eq!(reply.status, 200, "{:?}", reply.chunks);
        self.history().push(json!({"role": "assistant", "content": reply.text}));
        if !reply.calls.is_empty() {
            self.history().last_mut().unwrap()["tool_calls"] = reply.calls.clone().into();
        }
        reply
    }

    async fn say(&mut self, text: &str) -> Reply {
        self.push("user", text).send().await
    }

    /// Gives every call of the reply this result.
    async fn run(&mut self, reply: &Reply, result: &str) -> Reply {
        assert!(!reply.calls.is_empty(), "{reply:?}");
        let results =
            reply.calls.iter().map(|call| json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
        self.history().extend(results);
        self.send().await
    }
}

impl Reply {
    async fn read(response: reqwest::Response) -> Self {
        let mut reply =
            Self { status: response.status().as_u16(), headers: response.headers().clone(), ..Self::default() };
        let body = response.text().await.unwrap();
        if reply.header("content-type") == "text/event-stream" {
            let events = body.split_terminator("\n\n").map(|event| event.strip_prefix("data: ").unwrap());
            reply.chunks = events.filter(|data| *data != "[DONE]").map(|data| data.parse().unwrap()).collect();
            assert_eq!(body.ends_with("data: [DONE]\n\n"), reply.error().is_null(), "{body}");
        } else {
            reply.chunks = vec![body.parse().unwrap()];
        }
        for choice in reply.chunks.iter().map(|chunk| &chunk["choices"][0]) {
            let part = choice.get("delta").unwrap_or(&choice["message"]);
            reply.text += part["content"].as_str().unwrap_or_default();
            reply.finish.extend(choice["finish_reason"].as_str().map(str::to_owned));
            for call in part["tool_calls"].as_array().into_iter().flatten() {
                if call["id"].is_string() {
                    reply.calls.push(json!({"id": call["id"], "type": "function", "function": call["function"]}));
                } else {
                    let arguments = &mut reply.calls[call["index"].as_u64().unwrap() as usize]["function"]["arguments"];
                    let pieces = [&*arguments, &call["function"]["arguments"]];
                    *arguments = pieces.map(|piece| piece.as_str().unwrap_or_default()).concat().into();
                }
            }
        }
        reply
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn error(&self) -> &Value {
        &self.chunks.last().unwrap()["error"]
    }
}

/// Posts a request in any protocol. A stream's events must each be named after their type.
async fn post(client: &Client, path: &str, body: &Value) -> Reply {
    let response = client.http.post(client.url(path)).json(body).send().await.unwrap();
    let mut reply =
        Reply { status: response.status().as_u16(), headers: response.headers().clone(), ..Reply::default() };
    let text = response.text().await.unwrap();
    let event = |event: &str| {
        let (name, data) = event.strip_prefix("event: ").unwrap().split_once("\ndata: ").unwrap();
        let data: Value = data.parse().unwrap();
        assert_eq!(data["type"], name);
        data
    };
    reply.chunks = match reply.header("content-type") {
        "text/event-stream" => text.split_terminator("\n\n").map(event).collect(),
        _ => vec![text.parse().unwrap()],
    };
    reply
}

/// A name for each number that has no digit, so that no rule takes it for dictation.
fn room(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).chain(['x']).collect()
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the condition never held");
}
