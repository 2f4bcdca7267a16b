//! The default layout, in which a prompt only grows between two compactions.
//!
//! The profile and the memory are written once, at the head of the conversation. Whatever is learned later becomes a
//! note on the caller's message of that turn.

use super::annotations::{Annotation, AnnotationKind};
use super::budget::Budget;
use crate::call::block::Counted;
use crate::call::journal::Entry;
use crate::call::memory::{Scope, is_told, line};
use crate::call::{ActionStatus, Call, MemoryPosition};
use crate::prompt::Layer;
use crate::speech::{Fact, Kind, Source};

/// Something that the model must be told and that the conversation does not show.
struct News {
    kind: AnnotationKind,
    line: Counted,
    /// What it is a value of. Once that is gone, what was told of it is false.
    subject: Option<u32>,
}

impl Call {
    pub(in crate::call) fn is_inline(&self) -> bool {
        self.policy.memory_position == MemoryPosition::Inline
    }

    /// Writes the head again if a compaction has removed it, if it has become false, or if a note would not do.
    pub(super) fn refresh_head(&mut self, budget: Budget, summary: &[Counted], memory_tokens_max: u32) {
        let news = self.news();
        let untold = || news.iter().filter(|news| !self.annotations.has_told(key(&news.line.text)));
        let latest_caller = self.history.latest_caller();
        let is_opening = latest_caller
            .is_none_or(|latest| self.history.caller_before(latest).is_none() && latest + 1 == self.history.len());
        let needs_head = untold().next().is_some()
            && (is_opening || untold().map(|news| news.line.tokens).sum::<u32>() > budget.note());

        let evicted = self.compactions.current().evicted;
        let subjects: Vec<_> =
            news.iter().filter_map(|news| news.subject).chain(self.pending_actions(evicted)).collect();
        let is_false = self.annotations.iter().flat_map(|(each, _)| &each.depends_on).any(|it| !subjects.contains(it));
        let is_missing = self.annotations.head().is_none() && !self.compactions.applied().is_empty();
        if needs_head || is_false || is_missing {
            let scope = Scope { evicted, end: evicted };
            // What a summary has passed over is mostly minor, and room left free puts the next compaction off. So only
            // a short summary leaves room for more than the essential lines.
            let is_short = summary.iter().map(|line| line.tokens).sum::<u32>() <= budget.shared() * 2 / 5;
            let spare = if is_short { budget.shared() / 10 } else { 0 };
            let beside_summary = (!summary.is_empty()).then(|| self.essential_memory_tokens(evicted) + spare);
            let memory_tokens_max = memory_tokens_max.min(beside_summary.unwrap_or(u32::MAX));
            let (lines, left_out) = if self.policy.strategy.selects() {
                self.memory_lines(scope, summary, memory_tokens_max)
            } else {
                Default::default()
            };
            let told = news.iter().map(|news| key(&news.line.text)).collect();
            let head = Annotation::new(AnnotationKind::Head, evicted, &lines);
            self.record(Entry::Annotation(Annotation { told, depends_on: subjects, left_out, ..head }));
        }
    }

    /// Adds this turn's notes to the latest caller message, and returns whether it added any. `blocks` are the texts of
    /// the head. `spare` is the room left in the window: without it, only news from outside the conversation is added.
    pub(in crate::call) fn annotate(&mut self, budget: Budget, blocks: &[&str], spare: Option<u32>) -> bool {
        let Some(latest) = self.history.latest_caller() else { return false };
        let mut news = self.news();
        news.retain(|news| !self.annotations.has_told(key(&news.line.text)));
        let mut notes = Vec::new();
        for kind in [AnnotationKind::Profile, AnnotationKind::Platform] {
            let of_kind = || news.iter().filter(|news| news.kind == kind);
            let lines: Vec<_> =
                of_kind().filter(|_| kind != AnnotationKind::Profile).map(|news| news.line.clone()).collect();
            let told: Vec<_> = of_kind().map(|news| key(&news.line.text)).collect();
            let depends_on = of_kind().filter_map(|news| news.subject).collect();
            notes.extend((!told.is_empty()).then(|| Annotation {
                told,
                depends_on,
                ..Annotation::new(kind, latest, &lines)
            }));
        }
        // Once the agent has answered, the message is part of the cached prefix, and only the platform may change it.
        let is_unanswered = self.history.messages()[latest + 1..].iter().all(|later| later.message.role.is_operator());
        if let Some(spare) = spare.filter(|_| is_unanswered && self.policy.strategy.selects()) {
            notes.extend(self.exact_forms(latest, budget));
            let taken = if notes.is_empty() { self.opening_tokens() } else { budget.note() };
            notes.extend(self.recalled_turns(latest, budget, blocks, spare.saturating_sub(taken)));
        }
        let has_notes = !notes.is_empty();
        notes.into_iter().for_each(|note| self.record(Entry::Annotation(note)));
        has_notes
    }

    /// Keeps the lines of the profile that prompts are known to have shown, in that order. Returns whether it had others.
    pub(crate) fn drop_untold_profile(&mut self) -> bool {
        let lines = std::mem::take(&mut self.profile);
        let told = self.annotations.iter().flat_map(|(annotation, _)| &annotation.told);
        self.profile = told.filter_map(|told| lines.iter().find(|line| key(&line.text) == *told)).cloned().collect();
        lines.iter().any(|line| !self.profile.contains(line))
    }

    /// The lines of the profile that an annotation names.
    pub(super) fn profile_lines(&self, annotation: &Annotation) -> Vec<Counted> {
        self.profile.iter().filter(|line| annotation.told.contains(&key(&line.text))).cloned().collect()
    }

    /// Each note as a block, with the position of its message.
    pub(super) fn note_blocks(&self) -> Vec<(usize, Layer, Counted)> {
        let frames = self.wording.frames();
        let block = |(note, lines): (&Annotation, &[Counted])| {
            let (layer, block) = match note.kind {
                AnnotationKind::Head => return None,
                AnnotationKind::Values | AnnotationKind::Platform => (Layer::Memory, frames.note.around(lines)),
                AnnotationKind::Profile => (Layer::Profile, frames.profile.around(&self.profile_lines(note))),
                AnnotationKind::Recalled => (Layer::Recalled, frames.recalled.around(lines)),
            };
            Some((note.message, layer, block?))
        };
        self.annotations.iter().filter_map(block).collect()
    }

    fn news(&self) -> Vec<News> {
        let profile = |line: &Counted| News { kind: AnnotationKind::Profile, line: line.clone(), subject: None };
        let mut news: Vec<_> = self.profile.iter().map(profile).collect();
        if self.policy.strategy.selects() {
            let platform =
                |line, subject: String| News { kind: AnnotationKind::Platform, line, subject: Some(key(&subject)) };
            for field in self.fields().iter().filter(|field| field.source == Source::Host) {
                news.push(platform(line::field(field, None), field.path.clone()));
            }
            for fact in self.facts().filter(|fact| fact.message.is_none() && is_told(fact)) {
                // A new value from the platform replaces its last of that kind and label, which a note can say.
                let name =
                    if fact.source == Source::Host { fact.label.as_deref().unwrap_or_default() } else { &fact.value };
                news.push(platform(line::fact(fact, &self.setting.locale), format!("{} {name}", fact.kind)));
            }
            for (fact, line) in self.platform_corrections() {
                news.push(platform(line, fact.value.clone()));
            }
        }
        news
    }

    /// A hash of each action that the head shows as still running.
    fn pending_actions(&self, evicted: usize) -> impl Iterator<Item = u32> {
        let pending =
            self.actions().filter(move |action| action.status == ActionStatus::Pending && action.message < evicted);
        pending.map(|action| key(&format!("{} {}", action.message, action.call.id)))
    }

    /// A note with the values, not yet noted, that the caller's words do not give in a form ready for use.
    fn exact_forms(&self, latest: usize, budget: Budget) -> Option<Annotation> {
        let first = self.compactions.current().evicted.min(latest);
        let (mut lines, mut told, mut left) = (Vec::new(), Vec::new(), budget.note());
        for fact in self.facts().filter(|fact| fact.source == Source::Caller && has_exact_form(fact.kind)) {
            let Some(index) = fact.message.map(|index| index as usize).filter(|index| (first..=latest).contains(index))
            else {
                continue;
            };
            let name = key(&fact.value) ^ u32::from(fact.uncertain);
            if self.annotations.has_told(name) || !adds_to(fact, &self.history[index].message.text) {
                continue;
            }
            let line = line::exact_form(fact, self.wording);
            told.push(name);
            if let Some(rest) = left.checked_sub(line.tokens) {
                left = rest;
                lines.push(line);
            }
        }
        (!told.is_empty()).then(|| Annotation { told, ..Annotation::new(AnnotationKind::Values, latest, &lines) })
    }

    fn recalled_turns(&mut self, latest: usize, budget: Budget, blocks: &[&str], spare: u32) -> Option<Annotation> {
        let earlier: Vec<_> =
            self.annotations.iter().filter(|(each, _)| each.kind == AnnotationKind::Recalled).collect();
        if earlier.iter().any(|(each, _)| each.message == latest) {
            return None;
        }
        let earlier: Vec<_> = earlier.into_iter().flat_map(|(each, _)| each.lines.clone()).collect();
        let shown: Vec<_> = blocks.iter().copied().chain(earlier.iter().map(AsRef::as_ref)).collect();
        let tokens_max = budget.recalled(self.history[latest].refers_back).min(spare);
        let mut lines = self.recall_lines(&shown, tokens_max.saturating_sub(self.wording.frames().recalled.tokens()));
        lines.sort_unstable_by_key(|(place, _)| *place);
        let lines: Vec<_> = lines.into_iter().map(|(_, line)| line).collect();
        (!lines.is_empty()).then(|| Annotation::new(AnnotationKind::Recalled, latest, &lines))
    }
}

/// A model reads a spoken time or amount better than rules do, so those get no note.
fn has_exact_form(kind: Kind) -> bool {
    kind.is_dictated() || matches!(kind, Kind::NationalId | Kind::BirthDate | Kind::Date)
}

/// Whether a fact's exact form tells the model something that the text of its message does not.
fn adds_to(fact: &Fact, text: &str) -> bool {
    match fact.kind {
        // The model does not know today's date, but a guessed one would only mislead it.
        Kind::Date => !fact.uncertain && !text.contains(&fact.value),
        // The model would take digits split by spaces as they are, so only a value written in one piece needs no note.
        Kind::Identifier | Kind::Iban | Kind::Email => {
            fact.uncertain || !text.to_lowercase().contains(&fact.value.to_lowercase())
        }
        _ => fact.uncertain || !line::spells(&line::bare(text), fact),
    }
}

/// FNV-1a, which is the same in every process and every release.
fn key(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
