//! What callmem itself writes in a prompt, in the call's language, so that it never draws the model into another.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::Deserialize;

use super::block::Frame;
use crate::speech::{Kind, Locale, Translated};

/// One language's headings and markers: see `speech/languages/en/prompt.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    quoted: String,
    profile: String,
    summary: String,
    memory: String,
    recalled: String,
    retrieved: String,
    pub reason: String,
    pub information: String,
    pub actions: String,
    pub decisions: String,
    pub commitments: String,
    pub open_questions: String,
    pub status: String,
    pub caller: String,
    pub agent: String,
    pub in_progress: String,
    pub awaiting_tool: String,
    pub extracts: String,
    pub connected: String,
    pub from_platform: String,
    pub someone_elses: String,
    pub former: String,
    pub offered: String,
    pub confirmed: String,
    pub unconfirmed: String,
    pub removed: String,
    pub uncertain: String,
    pub due: String,
    kinds: HashMap<Kind, String>,
    pub silence: String,
    pub interrupted: String,
    pub pending: String,
    pub empty: String,
    pub failed: String,
    pub shortened: String,
    pub cut: String,
    pub held_unconfirmed: String,
    pub held_repeated: String,
    pub held_steps: String,
    pub say_confirm: String,
    pub say_stuck: String,
    #[serde(skip)]
    frames: OnceLock<Frames>,
}

/// The frame of each kind of block.
#[derive(Debug)]
pub struct Frames {
    pub quoted: Frame,
    pub profile: Frame,
    pub summary: Frame,
    pub memory: Frame,
    pub recalled: Frame,
    pub retrieved: Frame,
    pub note: Frame,
    pub notice: Frame,
}

static WORDINGS: Translated<Wording> = Translated::new(|files| files.prompt);

impl Wording {
    pub fn of(locale: &Locale) -> &'static Self {
        WORDINGS.of(locale)
    }

    /// The word for a kind of fact.
    pub fn kind(&self, kind: Kind) -> &str {
        self.kinds.get(&kind).map_or(kind.into(), String::as_str)
    }

    pub fn frames(&self) -> &Frames {
        self.frames.get_or_init(|| Frames {
            quoted: Frame::new("pin", &self.quoted),
            profile: Frame::new("profile", &self.profile),
            summary: Frame::new("summary", &self.summary),
            memory: Frame::new("memory", &self.memory),
            recalled: Frame::new("recalled", &self.recalled),
            retrieved: Frame::new("retrieved", &self.retrieved),
            note: Frame::new("note", ""),
            notice: Frame::new("platform", ""),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_key() {
        WORDINGS.assert_valid();
        assert!(WORDINGS.all().all(|wording| wording.kinds.len() == <Kind as strum::IntoEnumIterator>::iter().count()));
    }
}
