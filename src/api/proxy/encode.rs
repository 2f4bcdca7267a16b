//! Encodes a reply for an OpenAI client. JSON that already has that form is relayed, and the rest is built from deltas.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, header};
use serde_json::{Value, json};

use super::refusal::Refusal;
use crate::llm::{Delta, Event, FinishReason, Options, Reply, Usage};
use crate::service::Answer;

pub struct Encoder {
    streams: bool,
    sends_usage: bool,
    model: String,
    /// The first chunk that was relayed. Chunks that are built here must have the same id.
    first_relayed: Option<String>,
    /// The fields that are the same in every chunk that is built here.
    envelope: Option<Value>,
    /// The usage that the client has not been sent.
    usage: Option<Usage>,
}

impl Encoder {
    pub fn new(options: &Options) -> Self {
        Self {
            streams: options.stream,
            sends_usage: options.wants_usage_chunk(),
            model: options.model.clone(),
            first_relayed: None,
            envelope: None,
            usage: None,
        }
    }

    pub async fn respond(mut self, answer: Answer) -> Result<Response, Refusal> {
        let mut headers = passed_on(answer.headers());
        super::set_header(&mut headers, "x-callmem-model", answer.model());
        if self.model.is_empty() {
            answer.model().clone_into(&mut self.model);
        }
        if !self.streams {
            let body = self.whole(answer).await?;
            return Ok((headers, [(header::CONTENT_TYPE, "application/json")], body).into_response());
        }
        let events = futures_util::stream::unfold(Some((self, answer)), |state| async {
            let (mut encoder, mut answer) = state?;
            let (text, goes_on) = encoder.next_events(&mut answer).await;
            Some((Ok::<_, Infallible>(text), goes_on.then_some((encoder, answer))))
        });
        // The last header keeps nginx from holding the reply back until it is whole.
        let own = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
        Ok((headers, own, Body::from_stream(events)).into_response())
    }

    async fn whole(mut self, mut answer: Answer) -> Result<String, Refusal> {
        let (mut reply, mut relayed) = (Reply::default(), None);
        while let Some(event) = answer.next().await.transpose()? {
            event.deltas.iter().for_each(|delta| reply.add(delta));
            relayed = event.raw;
        }
        Ok(relayed.unwrap_or_else(|| self.completion(&reply).to_string()))
    }

    fn completion(&mut self, reply: &Reply) -> Value {
        let calls: Vec<_> =
            reply.tool_calls().iter().map(|call| tool_call(&call.id, &call.name, &call.arguments)).collect();
        let mut message = json!({
            "role": "assistant",
            "content": Some(&reply.text).filter(|text| !text.is_empty() || calls.is_empty()),
            "refusal": Some(&reply.refusal).filter(|refusal| !refusal.is_empty()),
        });
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let finish: &str = reply.finish.unwrap_or(FinishReason::Stop).into();
        let mut completion = self.envelope();
        completion["object"] = "chat.completion".into();
        completion["choices"] = json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": finish }]);
        completion["usage"] = reply.usage.map(usage).into();
        completion
    }

    /// The next server-sent events, and whether more follow.
    async fn next_events(&mut self, answer: &mut Answer) -> (String, bool) {
        let mut text = String::new();
        while text.is_empty() {
            match answer.next().await {
                Some(Ok(event)) => self.write(event, &mut text),
                Some(Err(failure)) => {
                    send(&Refusal::from(failure).body.to_string(), &mut text);
                    return (text, false);
                }
                None => {
                    if let Some(unsent) = self.usage.filter(|_| self.sends_usage) {
                        let mut chunk = self.envelope();
                        (chunk["choices"], chunk["usage"]) = (json!([]), usage(unsent));
                        send(&chunk.to_string(), &mut text);
                    }
                    send("[DONE]", &mut text);
                    return (text, false);
                }
            }
        }
        (text, true)
    }

    fn write(&mut self, event: Event, text: &mut String) {
        if let Some(raw) = event.raw {
            send(&raw, text);
            self.first_relayed.get_or_insert(raw);
            return;
        }
        for delta in event.deltas {
            let (mut delta, finish) = match delta {
                Delta::Text(content) => (json!({ "content": content }), None),
                Delta::Refusal(refusal) => (json!({ "refusal": refusal }), None),
                Delta::ToolCall { index, id, name } => {
                    let mut call = tool_call(&id, &name, "");
                    call["index"] = index.into();
                    (json!({ "tool_calls": [call] }), None)
                }
                Delta::ToolArguments { index, text } => {
                    (json!({ "tool_calls": [{ "index": index, "function": { "arguments": text } }] }), None)
                }
                Delta::Finish(reason) => (json!({}), Some(<&str>::from(reason))),
                Delta::Usage(usage) => {
                    self.usage = Some(usage);
                    continue;
                }
                Delta::Thinking | Delta::Reasoning(_) => continue,
            };
            if self.envelope.is_none() && self.first_relayed.is_none() {
                delta["role"] = "assistant".into();
            }
            let mut chunk = self.envelope();
            chunk["choices"] = json!([{ "index": 0, "delta": delta, "logprobs": null, "finish_reason": finish }]);
            send(&chunk.to_string(), text);
        }
    }

    fn envelope(&mut self) -> Value {
        let make = || {
            let mut envelope = json!({
                "id": format!("chatcmpl-{}", uuid::Uuid::new_v4().simple()),
                "object": "chat.completion.chunk",
                "created": jiff::Timestamp::now().as_second(),
                "model": self.model,
            });
            let relayed: Value = self.first_relayed.as_deref().and_then(|raw| raw.parse().ok()).unwrap_or_default();
            for field in ["id", "created", "model"].into_iter().filter(|field| !relayed[field].is_null()) {
                envelope[field] = relayed[field].clone();
            }
            envelope
        };
        self.envelope.get_or_insert_with(make).clone()
    }
}

/// Writes one event. A line break in JSON is only spacing, and would end the event.
fn send(data: &str, text: &mut String) {
    text.push_str("data: ");
    text.extend(data.split(['\r', '\n']));
    text.push_str("\n\n");
}

fn tool_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

fn usage(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
        "prompt_tokens_details": { "cached_tokens": usage.cached_tokens },
        "completion_tokens_details": { "reasoning_tokens": usage.reasoning_tokens },
    })
}

/// The provider's headers that help a client to trace a request and to pace itself.
fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let is_useful = |name: &str| matches!(name, "x-request-id" | "request-id") || name.starts_with("x-ratelimit-");
    let useful = headers.iter().filter(|(name, _)| is_useful(name.as_str()));
    useful.map(|(name, value)| (name.clone(), value.clone())).collect()
}
