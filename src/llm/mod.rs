//! Talks to language models. `providers` holds each API's format and says how to add one, [`Gateway`] sends the
//! requests, and [`jobs`] holds the light model's tasks.

mod adapt;
mod client;
mod failure;
mod gateway;
pub mod jobs;
mod message_fields;
mod options;
mod providers;
mod reply;
pub mod settings;
mod sse;

pub(crate) use client::http_client;
pub use failure::{Class, Deadline, Failure, Upstream};
pub(crate) use gateway::USAGE_WAIT;
pub use gateway::{
    Attempt, AttemptResult, BreakerState, BreakerStore, Fitted, Gateway, Observer, ReplyStream, Route, StoreResult,
    is_the_clients_fault,
};
pub use message_fields::MessageFields;
pub(crate) use message_fields::Owner;
pub use options::{Effort, InvalidOption, Options, ReasoningField, ResponseFormat, ToolChoice};
pub use providers::{openai, render};
pub use reply::{Delta, Event, FinishReason, Reply, Usage};
pub use settings::{Api, Model};

pub use crate::compat::llm::*;
