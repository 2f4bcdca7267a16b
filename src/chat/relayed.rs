//! An OpenAI chat request that passes through, with everything in it that callmem does not understand.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::{Invalid, json_text, message};
use crate::call::{PaymentMask, Role};
use crate::llm::{Fitted, Model};
use crate::prompt::Media;

/// An OpenAI chat request to pass on to a model.
pub struct Relayed {
    /// The request's fields.
    pub request: Map<String, Value>,
    /// The request's original bytes, as long as the fields have not been changed.
    pub body: Option<Bytes>,
}

impl Relayed {
    /// Reads the request as a prompt, which can be translated for any provider's API.
    pub(crate) fn to_fitted(&self) -> Result<Fitted, Invalid> {
        Ok(super::read(&self.request)?.to_fitted())
    }

    /// Applies a model's configured name and fields to the request, and returns the body to send to that model.
    pub(crate) fn body_for(&mut self, model: &Model) -> Bytes {
        if model.impose_on(&mut self.request) {
            self.body = None;
        }
        self.body.clone().unwrap_or_else(|| serde_json::to_vec(&self.request).unwrap_or_default().into())
    }

    /// Masks the request's messages as in a payment. Whatever is not understood is taken for speech.
    pub(crate) fn mask(&mut self, mask: &mut PaymentMask) {
        self.body = None;
        for message in self.request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten() {
            let role = message["role"].as_str().and_then(message::role);
            mask_value(message, role.unwrap_or(Role::Caller), mask);
        }
    }
}

fn mask_value(json: &mut Value, role: Role, mask: &mut PaymentMask) {
    match (Media::of(json), json) {
        // Audio is replaced by its marker, because the digits in it cannot be masked.
        (Some(Media::Audio), part) => *part = serde_json::json!({ "type": "text", "text": Media::Audio.marker() }),
        (Some(_), _) => {}
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| mask_value(item, role, mask)),
        (None, Value::Object(fields)) => {
            for (name, value) in fields {
                match name.as_str() {
                    "role" | "type" | "id" | "tool_call_id" | "name" | "index" | "extra_content" => {}
                    "arguments" => *value = mask.arguments(&json_text(value)).into(),
                    "content" if role == Role::Tool && value.is_object() => {
                        *value = mask.text(role, &value.to_string()).into();
                    }
                    _ => mask_value(value, role, mask),
                }
            }
        }
        (None, text @ (Value::String(_) | Value::Number(_))) => *text = mask.text(role, &json_text(text)).into(),
        (None, Value::Null | Value::Bool(_)) => {}
    }
}
