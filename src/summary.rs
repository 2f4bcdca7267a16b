//! The summary of evicted turns, and the request for one that `call` makes and `llm` may serve.

use serde::{Deserialize, Serialize};

use crate::speech::Locale;

/// What happened in the part of a call that has left the prompt. Facts are not in here: the memory keeps them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Why the caller calls.
    pub reason: String,
    /// What was learned, oldest first.
    pub information: Vec<String>,
    /// What was done.
    pub actions: Vec<String>,
    /// What was decided.
    pub decisions: Vec<String>,
    /// What was promised.
    pub commitments: Vec<String>,
    /// What was asked and not answered.
    pub open_questions: Vec<String>,
    /// Where the call stands.
    pub status: String,
}

impl Summary {
    /// Every entry of every section.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &String> {
        let lists = [&self.information, &self.actions, &self.decisions, &self.commitments, &self.open_questions];
        lists.into_iter().flatten().chain([&self.reason, &self.status])
    }
}

/// The part of a call to summarise. It holds no card data and no secret.
#[derive(Debug, Clone, PartialEq)]
pub struct SummaryRequest {
    /// The language to write in.
    pub locale: Locale,
    /// The summary of all that came before, to build on.
    pub previous: Option<Summary>,
    /// Every message that is to leave the prompt, as it was heard.
    pub transcript: Vec<Line>,
    /// The most that the summary may cost.
    pub tokens_max: u32,
}

/// One message of a transcript.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Line {
    /// The message's position in the call.
    pub index: u32,
    /// Who or what produced it.
    pub author: Author,
    /// The words; for a tool, its name, its arguments and its result.
    pub text: String,
}

/// The authors of a transcript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Author {
    /// The person being served.
    Caller,
    /// The bot.
    Agent,
    /// A person who took over from the bot.
    HumanAgent,
    /// A tool that ran.
    Tool,
    /// A notice from the platform.
    System,
}
