//! Stores a provider's reasoning state with a fingerprint of the prompt for which it is valid.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::prompt::{Message, Reasoning};

const VERSION: u32 = 1;

/// The placeholder signature that Google accepts for a call that its model did not sign.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

/// The stored form.
#[derive(Serialize, Deserialize)]
struct Sealed {
    version: u32,
    fingerprint: String,
    items: Vec<Value>,
}

/// A running hash of whatever a provider ties its reasoning state to.
#[derive(Clone)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    /// Starts from the model's name, because no reasoning state is valid for another model.
    pub fn new(model: &str) -> Self {
        let mut fingerprint = Self(Sha256::new());
        fingerprint.add(&model.into());
        fingerprint
    }

    pub fn add(&mut self, value: &Value) {
        self.0.update(value.to_string());
        self.0.update([0]);
    }

    /// The state to store, unless there is none.
    pub fn seal(&self, items: Vec<Value>) -> Option<Reasoning> {
        if items.iter().all(Value::is_null) {
            return None;
        }
        serde_json::to_string(&Sealed { version: VERSION, fingerprint: self.digest(), items }).ok().map(Reasoning)
    }

    /// The message's state, if it was sealed under this very fingerprint.
    pub fn open(&self, message: &Message) -> Option<Vec<Value>> {
        let sealed: Sealed = serde_json::from_str(&message.reasoning.as_ref()?.0).ok()?;
        (sealed.version == VERSION && sealed.fingerprint == self.digest()).then_some(sealed.items)
    }

    fn digest(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }
}
