//! A whole OpenAI chat request, and the forms in which it can be sent to a model.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::Invalid;
use crate::call::{PaymentMask, Turn};
use crate::llm::{Fitted, Model};
use crate::tokens;

/// An OpenAI chat request to pass on to a model.
pub struct Relayed {
    /// The request's fields.
    pub request: Map<String, Value>,
    /// The request's original bytes, as long as the fields have not been changed.
    pub body: Option<Bytes>,
}

impl Relayed {
    /// Reads the request as a turn of a call.
    pub(crate) fn to_turn(&self) -> Result<Turn, Invalid> {
        super::turn(&self.request)
    }

    /// Reads the request as a prompt, which can be translated for any provider's API.
    pub(crate) fn to_prompt(&self) -> Result<Fitted, Invalid> {
        let prompt = super::prompt(&self.request)?;
        Ok(Fitted { prompt, tokens: tokens::count(&serde_json::to_string(&self.request).unwrap_or_default()) })
    }

    /// Applies a model's configured name and fields to the request, and returns the body to send to that model.
    pub(crate) fn body_for(&mut self, model: &Model) -> Bytes {
        if model.impose_on(&mut self.request) {
            self.body = None;
        }
        self.body.clone().unwrap_or_else(|| serde_json::to_vec(&self.request).unwrap_or_default().into())
    }

    /// Masks the request's messages as in a payment.
    pub(crate) fn masked(mut self, mask: &mut PaymentMask) -> Self {
        super::mask(&mut self.request, mask);
        Self { body: None, ..self }
    }
}
