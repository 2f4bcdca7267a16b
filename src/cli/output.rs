//! Formatting that several commands share.

use callmem::profile::Profile;
use callmem::store::{Counts, Erasure};

/// Replaces control and text-direction characters with `\uXXXX`, so that the text is one line and safe on a terminal.
pub fn escape_controls(text: &str) -> String {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// Indented JSON that is safe on a terminal, and reads back the same.
pub fn json(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)?.lines().map(escape_controls).collect::<Vec<_>>().join("\n"))
}

pub fn describe_counts(counts: Counts) -> String {
    let of = |count: usize, thing: &str| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let Counts { profiles, records, live_calls } = counts;
    format!("{}, {}, {}", of(profiles, "profile"), of(records, "call record"), of(live_calls, "live call"))
}

pub fn describe_possible_match(profile: &Profile) -> String {
    let id = &profile.id;
    format!(
        "a possible match, in whose calls the number or address was only overheard; if it is them, give --profile-id {id}"
    )
}

pub fn describe_receipt(erasure: &Erasure) -> String {
    format!("receipt {} at {:.0}{}", erasure.id, erasure.erased_at, describe_reference(erasure))
}

pub fn describe_reference(erasure: &Erasure) -> String {
    erasure
        .reference
        .as_ref()
        .map(|reference| format!(", reference {}", escape_controls(reference)))
        .unwrap_or_default()
}
