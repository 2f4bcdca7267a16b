//! The built-in summariser. It only ever quotes, so it cannot invent, and it needs no model.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::call::block::one_line;
use crate::call::history::{Action, History, StoredMessage};
use crate::call::memory::summary::{heading, item, lines};
use crate::call::memory::{Memory, details, precedes};
use crate::call::wording::Wording;
use crate::call::{ActionStatus, Role};
use crate::speech::{self, Fact, Kind, Locale};
use crate::summary::Summary;

/// A quoted sentence is cut at this size.
const SENTENCE_BYTES_MAX: usize = 240;

/// An answer with fewer keywords than this means nothing without its question.
const ANSWER_KEYWORDS_MIN: usize = 3;

/// How many items each section keeps, apart from `information`.
const SECTION_ITEMS_MAX: usize = 6;

/// The messages to summarise, and their context.
pub struct Summariser<'a> {
    pub history: &'a History,
    pub range: Range<usize>,
    pub previous: Option<&'a Summary>,
    /// All the facts of the call, including superseded ones.
    pub facts: &'a [&'a Arc<Fact>],
    /// The reader also sees the memory block, so the summary does not repeat what it holds.
    pub with_memory: bool,
    pub memory: &'a Memory,
    pub locale: &'a Locale,
    pub wording: &'a Wording,
}

impl Summariser<'_> {
    /// Merges the previous summary and the messages in `range` into a summary of about `tokens_max` at most.
    pub fn summarise(&self, tokens_max: u32) -> Summary {
        let mut summary = Summary {
            reason: self
                .values(Kind::Reason)
                .next()
                .or_else(|| self.previous.map(|each| each.reason.clone()))
                .unwrap_or_default(),
            information: Vec::new(),
            actions: self.actions(),
            decisions: latest(self.values(Kind::Decision).collect()),
            commitments: latest(self.values(Kind::Commitment).collect()),
            open_questions: self.open_questions(),
            status: self.status().clone(),
        };
        let shown = if self.with_memory { self.facts } else { &[] };
        let spent: u32 = lines(&summary, shown, self.wording).iter().map(|line| line.tokens).sum();
        summary.information =
            self.information(tokens_max.saturating_sub(spent + heading(&self.wording.information).tokens));
        summary
    }

    fn values(&self, kind: Kind) -> impl Iterator<Item = String> {
        self.facts
            .iter()
            .filter(move |fact| fact.kind == kind && fact.stands() && precedes(fact, self.range.end))
            .map(|fact| fact.value.clone())
    }

    fn actions(&self) -> Vec<String> {
        if self.with_memory {
            return Vec::new();
        }
        let covered = self.history.actions().iter().filter(|action| action.message < self.range.end);
        let done: Vec<_> = covered.filter(|action| action.status == ActionStatus::Done).collect();
        let describe =
            |action: &&Action| format!("{} {}", action.call.name, action.ids().join(" ")).trim_end().to_owned();
        done[done.len().saturating_sub(SECTION_ITEMS_MAX)..].iter().map(describe).collect()
    }

    /// The caller's unanswered questions, and the agent's question if it is the last message in the range.
    fn open_questions(&self) -> Vec<String> {
        let messages = self.history.messages();
        let unanswered = |index: &usize| {
            let mut until_next = messages[index + 1..].iter().take_while(|stored| !stored.is_caller());
            let answered = until_next.any(|stored| stored.message.role != Role::Tool && stored.was_heard());
            messages[*index].is_caller() && messages[*index].question && !answered
        };
        let callers =
            self.range.clone().filter(unanswered).map(|index| self.quote(&messages[index], messages[index].spoken()));
        let last = messages[self.range.clone()].last().filter(|stored| stored.was_heard());
        let agents = last.and_then(|stored| Some(self.quote(stored, stored.question_text()?)));
        latest(callers.chain(agents).collect())
    }

    fn status(&self) -> &String {
        let mut actions = self.history.actions().iter().filter(|action| action.message < self.range.end);
        let waiting = actions.any(|action| action.status == ActionStatus::Pending && self.history.is_in_effect(action));
        if waiting { &self.wording.awaiting_tool } else { &self.wording.in_progress }
    }

    /// Picks the sentences with the most new information for their length, and returns them in their original order.
    fn information(&self, tokens_max: u32) -> Vec<String> {
        let earlier = self.previous.into_iter().flat_map(|summary| &summary.information);
        let earlier = earlier.map(|text| self.candidate(text.clone(), self.keywords(text)));
        let outdated: Vec<_> = self.facts.iter().filter(|fact| !fact.stands() && fact.said.len() > 3).collect();
        let current = |each: &Candidate| !outdated.iter().any(|fact| each.text.contains(&fact.said));
        let mut candidates: Vec<_> = earlier.chain(self.sentences()).filter(current).collect();

        let mut covered: FxHashSet<u32> =
            [&self.wording.caller, &self.wording.agent].into_iter().flat_map(|word| self.keywords(word)).collect();
        if self.with_memory {
            for fact in self.facts.iter().filter(|fact| fact.stands()) {
                covered.extend(self.memory.keywords(fact, self.locale).iter());
            }
        }
        let mut order: Vec<_> = (0..candidates.len()).map(|at| (candidates[at].score(&covered), at)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut left = tokens_max;
        for (score, at) in order {
            let candidate = &mut candidates[at];
            // A sentence is skipped if those already chosen cover most of it.
            if left > 4 && score > 0.0 && candidate.score(&covered) > score / 2.0 {
                let tokens = item(&candidate.text).tokens;
                candidate.chosen = tokens <= left;
                if candidate.chosen {
                    left -= tokens;
                    covered.extend(&candidate.keywords);
                }
            }
        }
        // The texts are cloned, because collecting in place would keep the large allocation alive with the summary.
        candidates.iter().filter(|candidate| candidate.chosen).map(|candidate| candidate.text.clone()).collect()
    }

    fn sentences(&self) -> Vec<Candidate> {
        let mut quotes = Vec::new();
        for index in self.range.clone() {
            let stored = &self.history[index];
            if !stored.was_heard() || stored.courtesy || stored.message.role.speaker().is_none() {
                continue;
            }
            let (text, outline) = (stored.spoken(), self.history.outline(index));
            let quote = |words: &str, keywords: Vec<u32>| {
                let is_clipped = words.len() > SENTENCE_BYTES_MAX;
                self.candidate(
                    self.quote(stored, words),
                    if is_clipped { self.keywords(clip(words)) } else { keywords },
                )
            };
            let is_bare = |(_, asks_fact): &(&str, bool)| {
                outline.keywords().len() < ANSWER_KEYWORDS_MIN || (*asks_fact && text.len() < 80)
            };
            if let Some((question, _)) = self.history.question_before(index).filter(is_bare) {
                let keywords = [&self.history.question_keywords(index), outline.keywords()].concat();
                quotes.push(quote(&format!("({}) {text}", clip(question)), keywords));
                continue;
            }
            let statements =
                outline.sentences().filter(|span| stored.is_caller() || !text[span.clone()].ends_with('?'));
            quotes.extend(statements.map(|span| quote(&text[span.clone()], outline.keywords_in(span).to_vec())));
        }
        quotes
    }

    fn quote(&self, stored: &StoredMessage, words: &str) -> String {
        let author = if stored.is_caller() { &self.wording.caller } else { &self.wording.agent };
        format!("{author}: {}", one_line(clip(words)))
    }

    fn keywords(&self, text: &str) -> Vec<u32> {
        speech::keywords(text, self.locale)
    }

    fn candidate(&self, text: String, mut keywords: Vec<u32>) -> Candidate {
        keywords.sort_unstable();
        keywords.dedup();
        let details = details(text.split_once(' ').map_or("", |(_, words)| words));
        // An agent's sentence without a number or a name scores nothing, because the model can say it again.
        let of_author = if text.starts_with(&self.wording.agent) { 0.2 * details.min(2.0) } else { 1.0 };
        let weight = of_author * (1.0 + 0.4 * details) / (text.len() as f32 + 80.0);
        Candidate { text, keywords, weight, chosen: false }
    }
}

struct Candidate {
    text: String,
    keywords: Vec<u32>,
    weight: f32,
    chosen: bool,
}

impl Candidate {
    fn score(&self, covered: &FxHashSet<u32>) -> f32 {
        // The first new word does not count, because one word alone is rarely new information.
        self.weight * self.keywords.iter().filter(|keyword| !covered.contains(keyword)).count().saturating_sub(1) as f32
    }
}

fn clip(text: &str) -> &str {
    let start = &text[..text.floor_char_boundary(SENTENCE_BYTES_MAX)];
    // The cut must not fall inside a number, because part of a number reads as a different number.
    if start.len() < text.len() {
        start.trim_end_matches(|c: char| !c.is_alphabetic()).rsplit_once(' ').map_or(start, |cut| cut.0)
    } else {
        text
    }
}

fn latest(mut items: Vec<String>) -> Vec<String> {
    items.split_off(items.len().saturating_sub(SECTION_ITEMS_MAX))
}
