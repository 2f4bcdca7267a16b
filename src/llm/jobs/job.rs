//! One request to the light model for a JSON object.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::llm::{Failure, FinishReason, Fitted, Gateway, Options, ResponseFormat, Route};
use crate::prompt::{Layer, Message, Prompt, Role};
use crate::tokens;

/// Added to the model's limit where its window has room, so that thinking does not cut an acceptable output short.
const SLACK_TOKENS: u32 = 1_024;

/// Why a job gave nothing. No message quotes the call or the model.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum JobError {
    /// The model gave no reply.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// The call does not fit the model.
    #[error("the transcript is larger than the model's window")]
    InputTooLarge,
    /// The reply was cut off, withheld or refused.
    #[error("the model refused or did not finish")]
    Unfinished,
    /// The reply is not the object that was asked for.
    #[error("the model's output does not follow the schema")]
    Schema,
    /// The reply is too long.
    #[error("the model's output is too large")]
    TooLarge,
    /// The reply is empty, answers the caller, apologises or reports an error.
    #[error("the model's output is not notes on the call")]
    OffTask,
    /// The reply holds a number, name or identifier that the call does not.
    #[error("the model's output holds a value that the call does not")]
    Ungrounded,
}

pub struct Job {
    name: &'static str,
    messages: Vec<Arc<Message>>,
    schema: Value,
    /// The room that the reply needs.
    reply_tokens: u32,
}

impl Job {
    /// The call goes in the user role as JSON, so that nothing said in it can pass for an instruction.
    pub fn new(name: &'static str, instructions: String, input: &Value, schema: Value, reply_tokens: u32) -> Self {
        let messages = vec![
            Arc::new(Message::text(Role::System, Layer::Instructions, instructions)),
            Arc::new(Message::text(Role::User, Layer::Turn, input.to_string())),
        ];
        Self { name, messages, schema, reply_tokens }
    }

    /// The job that follows the model's `reply` with another request.
    pub fn continued(mut self, reply: &Value, request: String, schema: Value, reply_tokens: u32) -> Self {
        self.messages.push(Arc::new(Message::text(Role::Assistant, Layer::Turn, reply.to_string())));
        self.messages.push(Arc::new(Message::text(Role::User, Layer::Turn, request)));
        Self { schema, reply_tokens, ..self }
    }

    pub async fn run(&self, gateway: &Gateway, route: &Route) -> Result<Value, JobError> {
        let schema = self.schema.to_string();
        let texts = self.messages.iter().map(|message| &*message.text).chain([schema.as_str()]);
        let tokens =
            texts.map(|text| tokens::count(text).saturating_add(tokens::PER_MESSAGE)).fold(0, u32::saturating_add);
        let fitted = Fitted { prompt: Prompt { messages: self.messages.clone(), ..Prompt::default() }, tokens };

        // Some servers cut a long prompt without a word, and what they cut would be lost from the summary.
        let room = |model: &_| gateway.usable_window(model).saturating_sub(tokens);
        let (has_models, mut route) = (!route.models.is_empty(), route.clone());
        route.models.retain(|model| room(model) >= self.reply_tokens);
        if has_models && route.models.is_empty() {
            return Err(JobError::InputTooLarge);
        }
        let max_tokens = route.models.iter().map(room).fold(self.reply_tokens.saturating_add(SLACK_TOKENS), u32::min);
        let format = ResponseFormat::JsonSchema(json!({ "name": self.name, "strict": true, "schema": self.schema }));
        let options = Options { max_tokens: Some(max_tokens), response_format: Some(format), ..Options::default() };
        let reply = gateway.stream(&route, &fitted, &options, |_| async { None }).await?.whole().await?;
        if reply.finish != Some(FinishReason::Stop) || !reply.refusal.is_empty() {
            return Err(JobError::Unfinished);
        }
        // Servers that do not enforce the schema often fence the object.
        let text = reply.text.trim().trim_matches('`').trim_start_matches("json");
        serde_json::from_str(text).ok().filter(Value::is_object).ok_or(JobError::Schema)
    }
}

/// Every field is required and none has bounds: the only kind of schema that all four providers enforce.
pub fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

pub fn text() -> Value {
    json!({ "type": "string" })
}

pub fn one_of<const N: usize>(choices: [&str; N]) -> Value {
    json!({ "type": "string", "enum": choices[..] })
}

pub fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}
