//! The renderers, the gateway and the light model's jobs, against the stand-ins.

mod breaker;
mod gateway;
mod jobs;
mod rendering;
mod replies;
mod stand_ins;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use callmem::llm::settings::{ModelSettings, ProviderSettings};
use callmem::llm::{Failure, Fitted, Gateway, Model, Options, Reply, ReplyStream, Route};
use callmem::prompt::{Layer, Message, Prompt, Role};

use crate::support::providers::APIS;

/// A gateway, and a route through one model at each provider, named `m0`, `m1` and so on.
struct Rig {
    gateway: Gateway,
    route: Route,
}

impl Rig {
    fn new(providers: impl IntoIterator<Item = ProviderSettings>) -> Self {
        let providers =
            providers.into_iter().enumerate().map(|(index, settings)| (format!("m{index}"), settings)).collect();
        let gateway = Gateway::new(&providers, |name| Some(format!("value-of-{name}"))).unwrap();
        let model = |name: &String| {
            let settings = ModelSettings {
                provider: Some(name.clone()),
                window_tokens: Some(count(17_000)),
                ..Default::default()
            };
            Model::resolve(name, &settings).unwrap()
        };
        Self { gateway, route: Route { models: providers.keys().map(model).collect(), ..Route::default() } }
    }

    async fn open(&self) -> Result<ReplyStream, Failure> {
        self.gateway.stream(&self.route, &hello(1000), &streamed(), |_| async { None }).await
    }

    async fn ask(&self) -> Result<Reply, Failure> {
        self.open().await?.whole().await
    }
}

fn count(value: u32) -> NonZeroU32 {
    value.try_into().unwrap()
}

fn streamed() -> Options {
    Options { model: "m0".into(), stream: true, ..Options::default() }
}

fn said(role: Role, text: &str) -> Message {
    Message::text(role, Layer::History, text)
}

fn prompt(messages: impl IntoIterator<Item = Message>) -> Prompt {
    Prompt { messages: messages.into_iter().map(Arc::new).collect(), ..Prompt::default() }
}

fn hello(tokens: u32) -> Fitted {
    Fitted { prompt: prompt([said(Role::User, &format!("Hello {tokens}"))]), tokens }
}

async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..2000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the condition never held");
}
