//! The JSON in which profiles, records and ledger entries are stored.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Error, Result};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document<T> {
    version: u32,
    data: T,
}

pub(super) fn encode<T: Serialize>(data: &T) -> Result<String> {
    serde_json::to_string(&Document { version: VERSION, data })
        .map_err(|_| Error::Internal("a document cannot be encoded".to_owned()))
}

/// The parser's error message is dropped, because it would quote personal data.
pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    let document: Document<&RawValue> = serde_json::from_str(text).map_err(|_| Error::damaged("document"))?;
    if document.version > VERSION {
        return Err(Error::Setup(format!("a stored document has version {}: upgrade callmem", document.version)));
    }
    serde_json::from_str(document.data.get()).map_err(|_| Error::damaged("document"))
}

pub(super) fn decode_all<T: DeserializeOwned>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| decode(text)).collect()
}
