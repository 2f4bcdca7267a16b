//! The built-in summariser. It only ever quotes, so it cannot invent, and it needs no model.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::block::{Counted, one_line};
use super::history::History;
use super::kept::Kept;
use super::wording::Wording;
use super::{ActionStatus, Delivery, Role, memory};
use crate::speech::{self, Fact, Kind, Locale};
use crate::summary::{Author, Line, Summary};

/// A quoted sentence is cut at this size.
const SENTENCE_BYTES_MAX: usize = 240;

/// An answer with fewer keywords than this means nothing without its question.
const ANSWER_KEYWORDS_MIN: usize = 3;

/// How many items each of the short sections keeps.
const SECTION_ITEMS_MAX: usize = 6;

/// A stretch of a call, and what is known around it.
pub struct Source<'a> {
    pub history: &'a History,
    pub range: Range<usize>,
    pub previous: Option<&'a Summary>,
    /// Superseded ones included.
    pub facts: &'a [&'a Arc<Fact>],
    /// Prompts show the memory beside the summary, so nothing that it holds is worth repeating.
    pub beside_memory: bool,
    pub memory: &'a memory::Lines,
    pub locale: &'a Locale,
    pub wording: &'a Wording,
}

impl Source<'_> {
    /// The summary of the previous one and of the stretch, whose lines take about `tokens_max` at most.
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
        let shown = if self.beside_memory { self.facts } else { &[] };
        let spent: u32 = lines(&summary, shown, self.wording).iter().map(|line| line.tokens).sum();
        summary.information =
            self.information(tokens_max.saturating_sub(spent + heading(&self.wording.information).tokens));
        summary
    }

    /// The stretch, for a model to summarise.
    pub fn transcript(&self) -> Vec<Line> {
        transcript(self.history, self.range.clone(), self.wording)
    }

    fn values(&self, kind: Kind) -> impl Iterator<Item = String> {
        let covered = |fact: &Fact| fact.message.is_none_or(|index| (index as usize) < self.range.end);
        self.facts
            .iter()
            .filter(move |fact| fact.kind == kind && fact.stands() && covered(fact))
            .map(|fact| fact.value.clone())
    }

    fn actions(&self) -> Vec<String> {
        if self.beside_memory {
            return Vec::new();
        }
        let covered = self.history.actions.iter().filter(|action| action.message < self.range.end);
        let done: Vec<_> = covered.filter(|action| action.status == ActionStatus::Done).collect();
        let describe =
            |action: &&super::Action| format!("{} {}", action.call.name, action.ids().join(" ")).trim_end().to_owned();
        done[done.len().saturating_sub(SECTION_ITEMS_MAX)..].iter().map(describe).collect()
    }

    /// The caller's questions that the agent let pass, and the agent's own if the stretch ends on it.
    fn open_questions(&self) -> Vec<String> {
        let messages = &self.history.messages;
        let unanswered = |index: &usize| {
            let mut until_next = messages[index + 1..].iter().take_while(|kept| !kept.is_caller());
            let answered = until_next.any(|kept| kept.message.role != Role::Tool && kept.was_heard());
            messages[*index].is_caller() && messages[*index].question && !answered
        };
        let callers = self
            .range
            .clone()
            .filter(unanswered)
            .map(|index| self.quote(&messages[index], &messages[index].message.text));
        let last = messages[self.range.clone()].last().filter(|kept| kept.was_heard());
        let agents = last.and_then(|kept| Some(self.quote(kept, kept.question_text()?)));
        latest(callers.chain(agents).collect())
    }

    fn status(&self) -> &String {
        let mut actions = self.history.actions.iter().filter(|action| action.message < self.range.end);
        let waiting = actions.any(|action| action.status == ActionStatus::Pending && self.history.counts(action));
        if waiting { &self.wording.awaiting_tool } else { &self.wording.in_progress }
    }

    /// The sentences that say the most that is new for their length, in the order in which they were said.
    fn information(&self, tokens_max: u32) -> Vec<String> {
        let earlier = self.previous.into_iter().flat_map(|summary| &summary.information);
        let earlier = earlier.map(|text| self.candidate(text.clone(), self.keywords(text)));
        let outdated: Vec<_> = self.facts.iter().filter(|fact| !fact.stands() && fact.said.len() > 3).collect();
        let current = |each: &Candidate| !outdated.iter().any(|fact| each.text.contains(&fact.said));
        let mut candidates: Vec<_> = earlier.chain(self.sentences()).filter(current).collect();

        let mut covered: FxHashSet<u32> =
            [&self.wording.caller, &self.wording.agent].into_iter().flat_map(|word| self.keywords(word)).collect();
        if self.beside_memory {
            for fact in self.facts.iter().filter(|fact| fact.stands()) {
                covered.extend(self.memory.keywords(fact, self.locale).iter());
            }
        }
        let mut order: Vec<_> = (0..candidates.len()).map(|at| (candidates[at].worth(&covered), at)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut left = tokens_max;
        for (worth, at) in order {
            let candidate = &mut candidates[at];
            // What was chosen before it may have said most of the same.
            if left > 4 && worth > 0.0 && candidate.worth(&covered) > worth / 2.0 {
                let tokens = item(&candidate.text).tokens;
                candidate.chosen = tokens <= left;
                if candidate.chosen {
                    left -= tokens;
                    covered.extend(&candidate.keywords);
                }
            }
        }
        // Collecting in place would keep the room of all the candidates for as long as the summary lives.
        candidates.iter().filter(|candidate| candidate.chosen).map(|candidate| candidate.text.clone()).collect()
    }

    fn sentences(&self) -> Vec<Candidate> {
        let mut quotes = Vec::new();
        for index in self.range.clone() {
            let kept = &self.history.messages[index];
            if !kept.was_heard() || kept.courtesy || kept.message.role.speaker().is_none() {
                continue;
            }
            let (text, outline) = (&*kept.message.text, self.history.outline(index));
            let quote = |words: &str, keywords: Vec<u32>| {
                let is_clipped = words.len() > SENTENCE_BYTES_MAX;
                self.candidate(self.quote(kept, words), if is_clipped { self.keywords(clip(words)) } else { keywords })
            };
            let is_bare = |(_, asks_fact): &(&str, bool)| {
                outline.keywords().len() < ANSWER_KEYWORDS_MIN || (*asks_fact && text.len() < 80)
            };
            if let Some((question, _)) = self.history.question_before(index).filter(is_bare) {
                let keywords = [&self.history.question_keywords(index), outline.keywords()].concat();
                quotes.push(quote(&format!("({}) {text}", clip(question)), keywords));
                continue;
            }
            let told = outline.sentences().filter(|span| kept.is_caller() || !text[span.clone()].ends_with('?'));
            quotes.extend(told.map(|span| quote(&text[span.clone()], outline.keywords_in(span).to_vec())));
        }
        quotes
    }

    fn quote(&self, kept: &Kept, words: &str) -> String {
        let author = if kept.is_caller() { &self.wording.caller } else { &self.wording.agent };
        format!("{author}: {}", one_line(clip(words)))
    }

    fn keywords(&self, text: &str) -> Vec<u32> {
        speech::keywords(text, self.locale)
    }

    fn candidate(&self, text: String, mut keywords: Vec<u32>) -> Candidate {
        keywords.sort_unstable();
        keywords.dedup();
        let details = details(text.split_once(' ').map_or("", |(_, words)| words));
        // What an agent says without a number or a name in it, it can say again.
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
    fn worth(&self, covered: &FxHashSet<u32>) -> f32 {
        // One new word is seldom news.
        self.weight * self.keywords.iter().filter(|keyword| !covered.contains(keyword)).count().saturating_sub(1) as f32
    }
}

/// How much of a sentence is numbers and names, which cannot be guessed again. A long number counts the most.
pub fn details(sentence: &str) -> f32 {
    let mut starts_sentence = true;
    let weigh = |word: &str| {
        let is_name =
            !starts_sentence && word.len() > 2 && word.starts_with(char::is_uppercase) && !word.contains('\'');
        starts_sentence = word.ends_with(['.', '!', '?', ':']);
        match word.bytes().filter(u8::is_ascii_digit).count() {
            0 => f32::from(u8::from(is_name)),
            1..=2 => 0.5,
            3..=4 => 1.0,
            _ => 4.0,
        }
    };
    sentence.split([' ']).map(weigh).sum::<f32>().min(6.0)
}

fn clip(text: &str) -> &str {
    let start = &text[..text.floor_char_boundary(SENTENCE_BYTES_MAX)];
    // Half a number is a wrong number.
    if start.len() < text.len() {
        start.trim_end_matches(|c: char| !c.is_alphabetic()).rsplit_once(' ').map_or(start, |cut| cut.0)
    } else {
        text
    }
}

fn latest(mut items: Vec<String>) -> Vec<String> {
    items.split_off(items.len().saturating_sub(SECTION_ITEMS_MAX))
}

fn heading(name: &str) -> Counted {
    Counted::line(&format!("{name}:"))
}

fn item(text: &str) -> Counted {
    Counted::line(&format!("- {text}"))
}

/// A summary's lines, those that may be cut last first, without what the memory shows as one of `shown`.
pub fn lines(summary: &Summary, shown: &[&Arc<Fact>], wording: &Wording) -> Vec<Counted> {
    let is_new = |text: &&String| !text.trim().is_empty() && !shown.iter().any(|fact| fact.value == **text);
    let single =
        |name: &str, text: &String| Some(text).filter(is_new).map(|text| Counted::line(&format!("{name}: {text}")));
    let mut lines = Vec::from_iter(single(&wording.reason, &summary.reason));
    lines.extend(single(&wording.status, &summary.status));
    for (name, items) in [
        (&wording.commitments, &summary.commitments),
        (&wording.decisions, &summary.decisions),
        (&wording.actions, &summary.actions),
        (&wording.open_questions, &summary.open_questions),
        (&wording.information, &summary.information),
    ] {
        let items: Vec<_> = items.iter().filter(is_new).map(|text| item(text)).collect();
        lines.extend((!items.is_empty()).then(|| heading(name)));
        lines.extend(items);
    }
    lines
}

/// What was heard and done in a stretch of the call.
pub fn transcript(history: &History, range: Range<usize>, wording: &Wording) -> Vec<Line> {
    let line = |index: usize| {
        let kept = &history.messages[index];
        let message = &kept.message;
        let (author, text) = match message.role {
            Role::Tool => {
                let call = &history.actions[*kept.actions.first()?].call;
                (Author::Tool, format!("{}({}) -> {}", call.name, call.arguments, kept.shown.text))
            }
            _ if message.delivery == Delivery::Interrupted => (Author::Agent, wording.interrupted.clone()),
            _ if !kept.was_heard() => return None,
            Role::Caller => (Author::Caller, message.text.to_string()),
            Role::Agent => (Author::Agent, message.text.to_string()),
            Role::HumanAgent => (Author::HumanAgent, message.text.to_string()),
            Role::System | Role::Developer => (Author::System, message.text.to_string()),
        };
        Some(Line { index: index as u32, author, text })
    };
    (range.start.max(history.leading)..range.end).filter_map(line).collect()
}
