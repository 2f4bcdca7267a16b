//! Whole calls in, facts out.

mod cards;
mod conversation;
mod labelled;
mod meaning;
mod owners;
mod privacy;
mod properties;
mod text;
mod transcripts;

use std::sync::Arc;

use super::*;

/// A call on Tuesday 10 March 2026 at ten, kept as the engine keeps it.
#[derive(Clone)]
struct Call {
    setting: Arc<Setting>,
    dialogue: Dialogue,
    kept: Vec<(Speaker, String)>,
    last: Reading,
}

impl Call {
    fn new(locale: &str) -> Self {
        Self::with_rules(locale, Vec::new())
    }

    fn with_rules(locale: &str, rules: Vec<IdentifierRule>) -> Self {
        Self::at(locale, "2026-03-10T10:00:00+01:00[Europe/Paris]", rules)
    }

    fn at(locale: &str, started_at: &str, rules: Vec<IdentifierRule>) -> Self {
        let started_at = started_at.parse().unwrap();
        let setting =
            Arc::new(Setting { locale: Locale::parse(locale).unwrap(), started_at, identifiers: rules.into() });
        Self { dialogue: Dialogue::new(Arc::clone(&setting)), setting, kept: Vec::new(), last: Reading::default() }
    }

    /// Reads messages separated by ` | `. The agent's begin with `A:`.
    fn converse(mut self, script: &str) -> Self {
        for message in script.split(" | ") {
            match message.strip_prefix("A:") {
                Some(text) => self.hear(Utterance::new(0, Speaker::Agent, text.trim())),
                None => self.hear(Utterance::new(0, Speaker::Caller, message.trim())),
            };
        }
        self
    }

    fn hear(&mut self, utterance: Utterance<'_>) -> &Reading {
        self.last = self.dialogue.hear(&Utterance { index: self.kept.len() as u32, ..utterance });
        self.kept.push((utterance.speaker, self.last.masked.clone().unwrap_or_else(|| utterance.text.to_owned())));
        for overwrite in &self.last.overwrites {
            let text = &mut self.kept[overwrite.index as usize].1;
            *text = mask_spans(text, &overwrite.spans);
        }
        if !self.last.overwrites.is_empty() {
            Self { dialogue: self.dialogue, kept: self.kept, .. } = self.rebuilt();
        }
        &self.last
    }

    /// The call as it is heard again from what was kept.
    fn rebuilt(&self) -> Self {
        let mut call = Self { dialogue: Dialogue::new(Arc::clone(&self.setting)), kept: Vec::new(), ..self.clone() };
        for (speaker, text) in &self.kept {
            call.hear(Utterance::new(0, *speaker, text));
        }
        call
    }

    fn standing(&self) -> impl Iterator<Item = &Fact> {
        self.dialogue.facts().iter().map(|fact| &**fact).filter(|fact| fact.stands())
    }

    fn values(&self, kind: Kind) -> Vec<&str> {
        self.standing().filter(|fact| fact.kind == kind).map(|fact| fact.value.as_str()).collect()
    }

    fn transcript(&self) -> String {
        self.kept.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(" | ")
    }
}
