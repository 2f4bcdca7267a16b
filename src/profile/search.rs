//! What a call record can be found by. A search is a set of terms, all of which a record must have.
//!
//! Stored terms depend on `speech::keywords`. A release that changes its stems needs a migration that puts every
//! record back in `unindexed_records`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{CallRecord, InvalidField, Satisfaction};
use crate::speech::{self, Locale};
use crate::strings;

/// The most distinct words indexed for one record. Its reason and follow-ups come first.
const RECORD_WORDS_MAX: usize = 1000;
const QUERY_BYTES_MAX: usize = 1024;
const FIELD_FILTERS_MAX: usize = 20;

/// Which records to find. Every part that is given must match.
#[derive(Debug, Clone, Default)]
pub struct RecordSearch {
    /// Words that must all appear, in any order and any inflection.
    pub query: String,
    /// The earliest start of a call.
    pub started_from: Option<Timestamp>,
    /// The time before which a call started.
    pub started_before: Option<Timestamp>,
    /// The agent that took the call.
    pub agent: Option<String>,
    /// How the caller felt.
    pub satisfaction: Option<Satisfaction>,
    /// The values of fields, by their paths.
    pub fields: BTreeMap<String, String>,
}

/// One thing that a record can be found by. The store indexes only a keyed hash of it.
pub(crate) type Term = String;

/// The term that every record has, for a search with no other.
const ANY_RECORD: &str = "record";

impl RecordSearch {
    /// The sets of terms to search for, of which a record must match one. Words give a set for each language, because
    /// a record is indexed in the language of its call and the language of the query is not known.
    pub(crate) fn alternatives(&self) -> Result<Vec<BTreeSet<Term>>, InvalidField> {
        if self.query.len() > QUERY_BYTES_MAX {
            return Err(InvalidField { field: "query", cause: "is longer than 1,024 bytes" });
        }
        if self.fields.len() > FIELD_FILTERS_MAX {
            return Err(InvalidField { field: "fields", cause: "has more than 20 entries" });
        }
        let mut filters: BTreeSet<_> = self.fields.iter().map(|(path, value)| field_term(path.trim(), value)).collect();
        filters.extend(call_terms(self.agent.as_deref(), self.satisfaction));
        if self.query.trim().is_empty() {
            return Ok(vec![if filters.is_empty() { [ANY_RECORD.to_owned()].into() } else { filters }]);
        }
        let words = Locale::one_per_language().map(|locale| word_terms(&self.query, &locale).collect::<BTreeSet<_>>());
        let alternatives: Vec<_> = words.filter(|words| !words.is_empty()).map(|words| &words | &filters).collect();
        if alternatives.is_empty() {
            return Err(InvalidField { field: "query", cause: "has no word to search for" });
        }
        Ok(alternatives)
    }
}

impl CallRecord {
    /// Everything that the record can be found by.
    pub(crate) fn terms(&self) -> BTreeSet<Term> {
        let mut leaves = Vec::new();
        self.fields.iter().for_each(|field| add_leaves(&field.path, &field.value, &mut leaves));
        let follow_ups = self.items().map(|item| &item.text);
        let facts = self
            .facts
            .iter()
            .flat_map(|fact| [&fact.value, &fact.context].into_iter().chain(&fact.label).chain(&fact.purpose));
        let ids = self.actions.iter().flat_map(|action| &action.ids);
        let texts = (self.reason.iter().chain(follow_ups).chain(&self.decisions))
            .chain(leaves.iter().map(|(_, text)| text))
            .chain(facts)
            .chain(ids)
            .chain(&self.notes);

        let mut terms = BTreeSet::new();
        if let Ok(locale) = Locale::parse(&self.locale).or_else(|_| Locale::parse("und")) {
            for term in texts.flat_map(|text| word_terms(text, &locale)) {
                if terms.len() < RECORD_WORDS_MAX {
                    terms.insert(term);
                }
            }
        }
        terms.extend(leaves.iter().map(|(path, text)| field_term(path, text)));
        terms.extend(call_terms(Some(&self.agent), self.satisfaction).chain([ANY_RECORD.to_owned()]));
        terms
    }
}

fn word_terms(text: &str, locale: &Locale) -> impl Iterator<Item = Term> {
    let language = if locale.is_supported() { locale.language() } else { "" };
    speech::keywords(text, locale).into_iter().map(move |stem| format!("word {language} {stem}"))
}

fn call_terms(agent: Option<&str>, satisfaction: Option<Satisfaction>) -> impl Iterator<Item = Term> {
    agent
        .map(|agent| format!("agent {agent}"))
        .into_iter()
        .chain(satisfaction.map(|mood| format!("satisfaction {mood}")))
}

fn field_term(path: &str, value: &str) -> Term {
    let sign = if value.trim().starts_with('-') { "-" } else { "" };
    format!("field {path}={sign}{}", strings::words(value).join(" "))
}

/// Adds each scalar of a value with its path. The items of an array share its path.
fn add_leaves(path: &str, value: &Value, leaves: &mut Vec<(String, String)>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| add_leaves(path, item, leaves)),
        Value::Object(object) => {
            object.iter().for_each(|(key, item)| add_leaves(&format!("{path}.{key}"), item, leaves))
        }
        Value::String(text) => leaves.push((path.to_owned(), text.clone())),
        scalar => leaves.push((path.to_owned(), scalar.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_in_any_inflection_and_all_are_needed() {
        for (locale, reason, query, expected) in [
            ("fr-FR", "le remboursement de mes factures", "rembourser facture", true),
            ("fr-FR", "une box résiliée", "RESILIER", true),
            ("fr-FR", "le remboursement de mes factures", "rembourser billet", false),
            ("en-GB", "cancelling two bookings", "the cancelled booking", true),
            ("de-DE", "meine Rechnung", "rechnung", true),
            ("fr-FR", "le contrat HB00472916", "hb00472916", true),
        ] {
            let terms =
                CallRecord { locale: locale.into(), reason: Some(reason.into()), ..CallRecord::default() }.terms();
            let alternatives = RecordSearch { query: query.into(), ..RecordSearch::default() }.alternatives().unwrap();
            assert_eq!(alternatives.iter().any(|wanted| wanted.is_subset(&terms)), expected, "{query} in {reason}");
        }
    }
}
