//! Finding the call records that are close in meaning to a query, when they lack its words.
//!
//! Static embeddings are cheap, so vectors are computed for each search and none is stored.

use crate::embedding::{Embedder, Vector};
use crate::profile::CallRecord;
use crate::speech::{self, Kind, Locale};

/// How many of the newest records are compared with the query.
pub const COMPARED_MAX: usize = 2000;

const RELATED_MAX: usize = 10;

/// Some record is always the nearest. Below this cosine it is treated as unrelated.
const SIMILARITY_MIN: f32 = 0.35;

/// The records with a statement that is close to the query, closest first.
pub fn nearest(query: &str, records: Vec<CallRecord>, embedder: &Embedder) -> Vec<CallRecord> {
    // The query's language is not known, so a word counts only if no language takes it for a function word.
    let mut words = Locale::one_per_language().map(|locale| speech::content_words(query, &locale));
    let first = words.next().unwrap_or_default();
    let words = words.fold(first, |kept, other| kept.into_iter().filter(|word| other.contains(word)).collect());
    let Some(query) = embedder.embed(&words.join(" ")) else { return Vec::new() };
    let mut scored: Vec<_> =
        records.into_iter().map(|record| (similarity(&query, &record, embedder), record)).collect();
    scored.retain(|(similarity, _)| *similarity >= SIMILARITY_MIN);
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored.into_iter().take(RELATED_MAX).map(|(_, record)| record).collect()
}

/// The similarity of the record's closest statement.
fn similarity(query: &Vector, record: &CallRecord, embedder: &Embedder) -> f32 {
    let Ok(locale) = Locale::parse(&record.locale) else { return 0.0 };
    let problems = record.facts.iter().filter(|fact| matches!(fact.kind, Kind::Reason | Kind::Problem));
    let follow_ups = record.follow_ups.iter().map(|follow_up| &follow_up.text);
    let texts = record.reason.iter().chain(problems.map(|fact| &fact.value)).chain(&record.decisions).chain(follow_ups);
    let vectors = texts.filter_map(|text| embedder.embed(&speech::content_words(text, &locale).join(" ")));
    vectors.map(|vector| vector.similarity(query)).fold(0.0, f32::max)
}
