//! Keeps card data and secrets out of the text that is not speech: tool calls, tool results, notices, retrieved text.

use std::sync::Arc;

use serde_json::Value;

use crate::speech;

const MASK: &str = "••••";

/// Argument names, without case or separators, under which a model passes on what the caller confided.
const SECRET_KEYS: [&str; 14] = [
    "pin",
    "pincode",
    "codepin",
    "password",
    "passcode",
    "passphrase",
    "motdepasse",
    "codesecret",
    "codeconfidentiel",
    "cvv",
    "cvc",
    "cvv2",
    "securitycode",
    "cryptogramme",
];

/// The text without card numbers.
pub fn without_cards(text: &Arc<str>) -> Arc<str> {
    speech::mask_cards(text).map_or_else(|| text.clone(), Arc::from)
}

/// A tool's arguments or result without card numbers, values under a secret's name, or values among `confided`.
pub fn without_secrets(text: &Arc<str>, confided: &[String]) -> Arc<str> {
    let text = without_cards(text);
    let Ok(mut json) = serde_json::from_str::<Value>(&text) else { return text };
    if mask_values(&mut json, false, confided) { json.to_string().into() } else { text }
}

/// The words of `with_secret` that masking removed, singly and run together.
pub fn confided_words(with_secret: &str, masked: &str) -> Vec<String> {
    let words = with_secret.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let kept: Vec<_> = masked.split(|c: char| !c.is_alphanumeric()).collect();
    let mut removed: Vec<_> = words.filter(|word| !kept.contains(word)).map(str::to_owned).collect();
    removed.push(removed.concat());
    removed.retain(|word| word.len() >= 4);
    removed
}

fn mask_values(value: &mut Value, secret: bool, confided: &[String]) -> bool {
    let is_confided = |text: &str| secret || confided.iter().any(|word| word.eq_ignore_ascii_case(text));
    let masked = match value {
        Value::Object(fields) => {
            let each = fields.iter_mut().map(|(key, field)| mask_values(field, is_secret_key(key), confided));
            return each.fold(false, |any, masked| any | masked);
        }
        Value::Array(items) => {
            return items.iter_mut().fold(false, |any, item| any | mask_values(item, secret, confided));
        }
        Value::String(text) => text != MASK && !text.is_empty() && is_confided(text),
        Value::Number(number) => (secret || !confided.is_empty()) && is_confided(&number.to_string()),
        Value::Bool(_) | Value::Null => false,
    };
    if masked {
        *value = MASK.into();
    }
    masked
}

fn is_secret_key(key: &str) -> bool {
    let letters = || key.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
    SECRET_KEYS.iter().any(|name| name.bytes().eq(letters()))
}
