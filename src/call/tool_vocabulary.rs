//! The field names and status words that tools use in their arguments and results.
//!
//! They are protocol vocabulary, not speech: the tool's author chose them, so every list applies to every call whatever
//! its language.

use heck::ToSnakeCase;

/// Results that hold nothing.
pub const EMPTY_RESULTS: &[&str] = &["", "null", "None", "{}", "[]", "\"\""];

/// The result that Pipecat sends while a tool is running, and replaces when it ends.
pub const PENDING_RESULT: &str = "IN_PROGRESS";

/// A plain-text result that starts with one of these words, in any case, is a failure.
pub const ERROR_WORDS: &[&str] = &["error", "erreur", "failed", "failure"];

/// A JSON result is a failure if one of these keys has a value other than null, false, zero or empty.
pub const ERROR_KEYS: &[&str] = &["error", "errors", "erreur", "isError", "is_error"];

/// A JSON result is a failure if one of these keys is false.
pub const SUCCESS_KEYS: &[&str] = &["ok", "success"];

/// A JSON result is a failure if it has one of these keys with this value, in any case. "failed" is not listed, because
/// it may be the status of a payment that the tool looked up successfully.
pub const ERROR_STATUSES: &[(&str, &str)] = &[("status", "error")];

/// A value is a secret if its key, in snake case, ends with one of these names.
pub const SECRET_KEYS: &[&str] = &[
    "pin",
    "pin_code",
    "password",
    "passcode",
    "passphrase",
    "mot_de_passe",
    "code_secret",
    "code_confidentiel",
    "cvv",
    "cvc",
    "cvv2",
    "security_code",
    "cryptogramme",
];

/// A tool whose name starts with one of these words only reads.
const LOOK_UP_VERBS: &[&str] = &[
    "get",
    "find",
    "search",
    "list",
    "lookup",
    "look",
    "fetch",
    "read",
    "query",
    "check",
    "verify",
    "validate",
    "calculate",
    "estimate",
    "chercher",
    "rechercher",
    "trouver",
    "consulter",
    "lire",
    "lister",
    "verifier",
    "calculer",
    "simuler",
];

/// A tool whose name starts with one of these words changes something that exists.
const CHANGE_VERBS: &[&str] = &[
    "update",
    "modify",
    "change",
    "edit",
    "amend",
    "reschedule",
    "move",
    "extend",
    "modifier",
    "changer",
    "reprogrammer",
    "deplacer",
    "decaler",
    "reporter",
    "prolonger",
];

/// The words of a name that only give the type of its value.
pub const TYPE_WORDS: &[&str] =
    &["date", "day", "time", "number", "count", "amount", "type", "jour", "heure", "nombre", "numero", "montant"];

/// The words of a tool's or a parameter's name, in lower case.
pub fn name_words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}

fn starts_with_one_of(tool: &str, verbs: &[&str]) -> bool {
    name_words(tool).first().is_some_and(|verb| verbs.contains(&verb.as_str()))
}

/// Whether a tool's name shows that it changes something that exists.
pub fn changes(tool: &str) -> bool {
    starts_with_one_of(tool, CHANGE_VERBS)
}

/// Whether a tool's name shows that it changes nothing.
pub fn only_reads(tool: &str) -> bool {
    starts_with_one_of(tool, LOOK_UP_VERBS) || lists_availability(tool)
}

/// Whether a tool's name shows that it lists what is free.
pub fn lists_availability(tool: &str) -> bool {
    const WORDS: [&str; 6] = ["availability", "available", "slots", "disponibilite", "disponibilites", "creneaux"];
    name_words(tool).iter().any(|word| WORDS.contains(&word.as_str()))
}

/// Whether a JSON key names an id.
pub fn is_id_key(key: &str) -> bool {
    key.eq_ignore_ascii_case("id") || key.ends_with("_id") || key.ends_with("Id")
}
