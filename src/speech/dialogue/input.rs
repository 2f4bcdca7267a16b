//! The message that the dialogue is reading.

use super::fact_list::truncated;
use crate::speech::cue::Cues;
use crate::speech::find::Candidate;
use crate::speech::words::Line;
use crate::speech::{Fact, Kind, Owner, Setting, Source, Speaker};

/// One message after masking, with its tokens and cues.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub setting: &'a Setting,
    pub index: u32,
    pub speaker: Speaker,
    pub line: &'a Line<'a>,
    pub cues: &'a Cues,
    pub alternatives: &'a [String],
    pub keypad: bool,
}

impl Input<'_> {
    pub fn source(&self) -> Source {
        match self.speaker {
            Speaker::Caller => Source::Caller,
            Speaker::Agent => Source::Agent,
        }
    }

    /// A fact stated in this message.
    pub fn fact(&self, kind: Kind, value: impl Into<String>) -> Fact {
        Fact { message: Some(self.index), ..Fact::new(kind, value, self.source()) }
    }

    pub fn fact_from(&self, candidate: &Candidate) -> Fact {
        Fact {
            label: candidate.label.as_deref().map(truncated),
            said: truncated(self.line.said(candidate.span.clone())),
            uncertain: candidate.uncertain,
            owner: if candidate.kind == Kind::Name { Owner::Caller } else { Owner::Unknown },
            ..self.fact(candidate.kind, truncated(&candidate.value))
        }
    }
}

/// A text with its tokens and cues.
pub struct Parsed<'a> {
    pub line: Line<'a>,
    pub cues: Cues,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a str, setting: &Setting) -> Self {
        let line = Line::new(text, setting.locale.speech_language());
        Self { cues: Cues::of(&line, &setting.identifiers), line }
    }
}
