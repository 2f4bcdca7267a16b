//! What the light model is shown of a call's memory, and the operations that it may return.
//!
//! `call` makes a [`Review`] and applies the operations, and `llm` asks a model for them.

use jiff::civil::Date;
use serde_json::Value;

use crate::speech::{Fact, Locale, Owner};
use crate::summary::{Line, Summary};

/// A call's memory, and the lines to check it against. It holds no card data and no secret.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Review {
    /// The language to write in.
    pub locale: Locale,
    /// The day on which the call began.
    pub date: Date,
    /// How many messages the call had. What the caller says after those takes precedence over the operations.
    pub message_count: u32,
    /// The facts that a model may edit. An operation names one by its position here.
    pub facts: Vec<Fact>,
    /// The declared fields.
    pub fields: Vec<Field>,
    /// What stands for the lines before the transcript.
    pub summary: Option<Summary>,
    /// The lines to read. In a compaction, those that leave the prompt.
    pub transcript: Vec<Line>,
    /// In a compaction, the lines that stay in the prompt.
    pub later: Vec<Line>,
    /// The canonical form of every value read so far, with the position of its message if it has one.
    pub values: Vec<(Option<u32>, String)>,
}

impl Review {
    /// The line at this position in the call, if the model was shown it.
    pub fn line(&self, index: u32) -> Option<&Line> {
        self.transcript.iter().chain(&self.later).find(|line| line.index == index)
    }
}

/// A declared field.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// Its dotted path.
    pub path: String,
    /// Its JSON Schema.
    pub schema: Value,
    /// Its current value, or null.
    pub value: Value,
}

/// One change that a model asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    /// Says what a fact is for and whose it is. It cites the fact's own message.
    Describe {
        /// The fact's position in [`Review::facts`].
        fact: usize,
        /// What it is for.
        purpose: Option<String>,
        /// Whose it is.
        owner: Option<Owner>,
    },
    /// Says that a fact no longer stands.
    Retire {
        /// The fact's position in [`Review::facts`].
        fact: usize,
        /// Why.
        cause: Retirement,
        /// The position of the message that shows it.
        line: u32,
    },
    /// Fills a field.
    SetField {
        /// The field's dotted path.
        path: String,
        /// Its value, or null to clear it.
        value: Value,
        /// The position of the message that shows it.
        line: u32,
    },
    /// Adds a fact that the rules missed. It cites its `message`.
    Add(Fact),
}

/// Why a fact no longer stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retirement {
    /// Another value took its place.
    Replaced,
    /// It was declined, cancelled or taken back.
    Withdrawn,
    /// It was misread, or never was a fact.
    Noise,
    /// It was a follow-up, and has been carried out.
    Done,
}
