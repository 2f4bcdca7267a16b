//! The JSON that a call's journal is stored as. Fields may be added, but never renamed or changed.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::caller::CallerContext;
use crate::call::Entry;
use crate::service::{Error, Result};
use crate::telemetry::notes::{Compaction, ModelNote, Note, TurnNote};

const FORMAT_VERSION: u32 = 1;

/// What one write adds to the journal. The store keeps it as one opaque text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch<'a> {
    version: u32,
    /// The caller's context, if it has changed since the previous batch.
    #[serde(rename = "party", default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Cow<'a, CallerContext>>,
    pub entries: Cow<'a, [Entry]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The call timed out, and this batch is all that is left of its journal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
}

impl<'a> Batch<'a> {
    pub fn new(caller: Option<&'a CallerContext>, entries: Cow<'a, [Entry]>, notes: Vec<Note>) -> Self {
        Self { version: FORMAT_VERSION, caller: caller.map(Cow::Borrowed), entries, notes, timed_out: false }
    }

    /// The batch that replaces the journal of a call that times out.
    pub fn after_time_out(caller: &'a CallerContext, entries: Vec<Entry>, notes: Vec<Note>) -> Self {
        Self { timed_out: true, ..Self::new(Some(caller), entries.into(), notes) }
    }

    pub fn encode(&self) -> String {
        // Serialising only fails on a map whose keys are not strings, and these types have none.
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn decode(text: &str) -> Result<Self> {
        match serde_json::from_str::<Self>(text) {
            Ok(batch) if batch.version <= FORMAT_VERSION => Ok(batch),
            _ => Err(Error::Internal("the call's journal is damaged, or was written by a newer version")),
        }
    }

    pub fn decode_all(texts: &[String]) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::decode(text)).collect()
    }

    /// The most recent caller's context in these batches.
    pub fn latest_caller(batches: &[Self]) -> Option<CallerContext> {
        batches.iter().rev().find_map(|batch| batch.caller.as_deref()).cloned()
    }
}

// The stored forms of the telemetry's notes. Serde's `remote` makes the compiler check them against the real types.

#[derive(Serialize, Deserialize)]
#[serde(remote = "Note", rename_all = "snake_case")]
enum StoredNote {
    Turn(TurnNote),
    Model(ModelNote),
    Counted,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TurnNote", default = "TurnNote::default")]
struct StoredTurnNote {
    number: u32,
    at_secs: u32,
    entries: Option<u32>,
    messages: u32,
    layers: [u32; 9],
    reply: u32,
    window: u32,
    unmanaged: u32,
    spoken: u32,
    shape: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape_before_retrieved: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeated: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    keeps_recalled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    compaction: Option<Compaction>,
    #[serde(skip_serializing_if = "is_zero")]
    cut: u32,
    #[serde(skip_serializing_if = "is_zero")]
    asked_again: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Compaction", rename_all = "snake_case")]
enum StoredCompaction {
    Deferred,
    Applied,
    Forced,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ModelNote", default = "ModelNote::default")]
struct StoredModelNote {
    answers: Option<u32>,
    input: u32,
    cached: u32,
    output: u32,
    cost: Option<f64>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// Implements `Serialize` and `Deserialize` for each type by means of its stored form.
macro_rules! stored_as {
    ($($type:ty => $stored:ty),+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$stored>::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$stored>::deserialize(deserializer)
            }
        }
    )+};
}

stored_as!(Note => StoredNote, TurnNote => StoredTurnNote, Compaction => StoredCompaction, ModelNote => StoredModelNote);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::notes::Bill;

    #[test]
    fn stored_notes_are_still_read() {
        let stored = r#"[{"turn":{"number":2,"at_secs":9,"entries":3,"messages":4,"layers":[1,2,3,4,5,6,7,8,9],
            "reply":12,"window":100,"unmanaged":60,"spoken":1,"shape":1,"compaction":"forced","later":1}},
            {"model":{"answers":2,"input":50,"cached":20,"output":4,"cost":0.5}}]"#;
        let notes: Vec<Note> = serde_json::from_str(stored).unwrap();
        let bill = Bill::of(&notes, None);
        assert_eq!((bill.prompt_tokens, bill.cached_tokens, bill.compactions, bill.cost), (45, 20, 1, Some(0.5)));
    }
}
