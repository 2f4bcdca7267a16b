//! What a tool's result means, for platforms that cannot call `UpdateCall`.

use serde::Deserialize;
use serde_json::Value;

/// One of an agent's `tool_outcomes`. It applies to results that did not fail.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolOutcome {
    /// The tool's name.
    pub tool: String,
    /// The field of its JSON result to look at, as `check.passed`. By default, the whole result.
    #[serde(default)]
    pub field: String,
    /// The value that it must have. Case, outer spaces and quotes do not matter.
    pub equals: Scalar,
    /// What a matching result means.
    pub means: Meaning,
    /// The field that names the customer who was verified. A result without it verifies nobody.
    pub customer_id_field: Option<String>,
}

/// A string, number or boolean, as text.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Scalar(String);

/// What a result can mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// The platform has verified the caller's identity.
    IdentityVerified,
    /// The caller agrees to be remembered.
    ConsentGiven,
    /// The caller refuses to be remembered.
    ConsentRefused,
}

/// What a rule read from a result that matches it.
#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    /// The value of `customer_id_field`.
    pub customer_id: Option<String>,
}

impl ToolOutcome {
    /// Tells whether the rule applies to this result of its tool.
    pub fn read(&self, result: &str) -> Option<Found> {
        let parse = |text: &str| {
            let json = serde_json::from_str(text).ok().or_else(|| python_literal(text));
            json.unwrap_or_else(|| Value::from(text))
        };
        // A framework that encodes whatever a tool returns encodes JSON text a second time.
        let result = match parse(result) {
            Value::String(text) => parse(&text),
            result => result,
        };
        if field(&result, &self.field)?.to_lowercase() != self.equals.0.to_lowercase() {
            return None;
        }
        let customer_id = match &self.customer_id_field {
            Some(path) => Some(field(&result, path)?),
            None => None,
        };
        Some(Found { customer_id })
    }

    pub(super) fn check(&self) -> Result<(), (&'static str, &'static str)> {
        if self.tool.trim().is_empty() {
            return Err(("tool", "is empty"));
        }
        if self.customer_id_field.is_some() && self.means != Meaning::IdentityVerified {
            return Err(("customer_id_field", "goes with `identity_verified` only"));
        }
        Ok(())
    }
}

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        field(&value, "").map(Self).ok_or("must be a boolean, a number or a string that is not empty")
    }
}

/// Reads a dict or a list as Python's `str()` writes it, which is how LiveKit sends one to a model.
fn python_literal(text: &str) -> Option<Value> {
    let (mut json, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\'' | '"' => {
                let mut string = String::new();
                loop {
                    match characters.next()? {
                        end if end == character => break,
                        '\\' => string.push(python_escape(&mut characters)?),
                        other => string.push(other),
                    }
                }
                json.push_str(&Value::from(string).to_string());
            }
            'N' => {
                characters = characters.as_str().strip_prefix("one")?.chars();
                json.push_str("null");
            }
            other => json.push(other.to_ascii_lowercase()),
        }
    }
    serde_json::from_str(&json).ok().filter(|json: &Value| json.is_object() || json.is_array())
}

/// Reads what follows a backslash.
fn python_escape(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digit_count = match characters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&characters.take(digit_count).collect::<String>(), 16).ok()?)
}

/// The scalar at a dotted path, as text that is not empty.
fn field(json: &Value, path: &str) -> Option<String> {
    let mut keys = path.split('.').map(str::trim).filter(|key| !key.is_empty());
    let value = keys.try_fold(json, |json, key| json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?)))?;
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(keys: &str) -> ToolOutcome {
        toml::from_str(&format!("tool = 't'\nmeans = 'identity_verified'\n{keys}")).unwrap()
    }

    #[test]
    fn a_value_matches_however_it_is_written() {
        let rule = rule("field = 'checks.0.passed'\nequals = true");
        let twice_encoded = r#""{\"checks\": [{\"passed\": true}]}""#;
        for result in [r#"{"checks": [{"passed": true}]}"#, r#"{"checks": [{"passed": " True"}]}"#, twice_encoded] {
            assert!(rule.read(result).is_some(), "{result}");
        }
        for result in [r#"{"checks": [{"passed": false}]}"#, r#"{"passed": true}"#, "true", ""] {
            assert!(rule.read(result).is_none(), "{result}");
        }
    }

    #[test]
    fn a_python_dict_is_read_and_its_strings_stay_strings() {
        let rule = rule("field = 'ok'\nequals = true\ncustomer_id_field = 'id'");
        let found = rule.read(r#"{'note': None, 'name': "O'Neil", 'ok': True, 'id': 'C\'N\xe9'}"#);
        assert_eq!(found, Some(Found { customer_id: Some("C'Né".to_owned()) }));
        assert_eq!(rule.read(r#"{'ok': False, 'id': 1, 'note': "', 'ok': True, 'x': '"}"#), None);
    }

    #[test]
    fn a_text_result_must_match_whole() {
        let rule = rule("equals = 'verified'");
        assert!(rule.read("Verified\n").is_some() && rule.read("\"verified\"").is_some());
        assert!(rule.read("not verified").is_none());
    }

    #[test]
    fn a_result_that_names_no_customer_verifies_nobody() {
        let rule = rule("field = 'ok'\nequals = true\ncustomer_id_field = 'id'");
        assert_eq!(rule.read(r#"{"ok": true, "id": 42}"#), Some(Found { customer_id: Some("42".to_owned()) }));
        assert_eq!(rule.read(r#"{"ok": true, "id": ""}"#), None);
    }
}
