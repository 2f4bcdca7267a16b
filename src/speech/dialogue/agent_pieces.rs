//! A number that the agent gives in pieces, while the caller writes it down: "01 99", "oui", "00", "oui", "12 34".

use super::fact_list::FactList;
use super::{Input, Parsed, State};
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Mode, Run, Tag};
use crate::speech::{Kind, Reading, Speaker, mask_cards};

/// The longest dictation that is joined over several messages.
const TEXT_BYTES_MAX: usize = 600;

/// The agent's messages since it began a number that may not be over.
#[derive(Debug, Clone)]
pub struct AgentPieces {
    text: String,
    /// The characters so far, whose end the caller may repeat.
    characters: String,
    /// The facts as they were before the first piece.
    facts: FactList,
}

impl State {
    /// Reads the agent's message. If it continues a number, all the pieces are read again as one message.
    pub(super) fn hear_agent_in_pieces(&mut self, input: Input<'_>) -> Reading {
        let pieces = self.agent_pieces.take();
        let joined = pieces.and_then(|pieces| Some((pieces.joined_with(input.line)?, pieces.facts)));
        let whole = joined.as_ref().map(|(text, _)| Parsed::new(text, input.setting));
        let input = whole.as_ref().map_or(input, |Parsed { line, cues }| Input { line, cues, ..input });
        if let Some((_, facts)) = &joined {
            (self.facts, self.unfinished) = (facts.clone(), None);
        }
        // During the caller's dictation, the agent's digits repeat theirs.
        let is_callers = self.unfinished.as_ref().is_some_and(|unfinished| unfinished.is_short());
        let pieces = self.open_run(input).filter(|_| !is_callers).map(|run| AgentPieces {
            text: input.line.text.get(..input.line.bytes(run.span).end).unwrap_or_default().to_owned(),
            characters: run.text,
            facts: self.facts.clone(),
        });
        let reading = self.hear_agent(input);
        self.agent_pieces = pieces.filter(|_| self.question.read_back.is_empty());
        reading
    }

    /// Whether the caller only acknowledges or repeats the agent's last piece. Anything else ends the dictation.
    pub(super) fn follows_agent_pieces(&mut self, line: &Line<'_>) -> bool {
        use Tag::{Courtesy, Filler, GoOn, ReadBack, Then, Yes};
        self.agent_pieces = self.agent_pieces.take().filter(|pieces| {
            let mut runs = Run::all(line, Mode::Code, &|_| true);
            runs.retain(|run| pieces.characters.ends_with(&run.text));
            let is_repeated = |at| runs.iter().any(|run| run.span.contains(&at));
            (0..line.len()).all(|at| is_repeated(at) || line.within(at, &[Courtesy, Filler, GoOn, ReadBack, Then, Yes]))
        });
        self.agent_pieces.is_some() && !line.numbers.is_empty()
    }

    /// The run that ends the message, unless it is a whole value of a known length.
    fn open_run(&self, input: Input<'_>) -> Option<Run> {
        let line = input.line;
        // "Vous notez ?" may follow.
        let ends_message = |end: usize| line.gap(end).is_break() && end + 3 >= line.len();
        line.numbers.last().filter(|last| ends_message(last.end) && line.text.len() <= TEXT_BYTES_MAX)?;
        let run = Run::all(line, Mode::Code, &|_| true).pop().filter(|run| ends_message(run.span.end))?;
        let context = Context { speaker: Speaker::Agent, ..self.context(input, &[]) };
        let is_whole =
            |value: &Candidate| value.span.end >= run.span.end && value.kind != Kind::Identifier && !value.uncertain;
        (!find::candidates(line, input.cues, context).iter().any(is_whole)).then_some(run)
    }
}

impl AgentPieces {
    fn joined_with(&self, line: &Line<'_>) -> Option<String> {
        let start = line.skip_all(0, &[Tag::Filler, Tag::Then, Tag::And, Tag::Yes, Tag::Lead]);
        let run = Run::read(line, start, Mode::Code).filter(|run| line.gap(run.span.end).is_break())?;
        let is_said_again = run.text.starts_with(&self.characters) && self.characters.len() > 2;
        // The pieces of a card number must not meet in a fact.
        let is_card = mask_cards(&format!("{}{}", self.characters, run.text)).is_some();
        let rest = line.text.get(line.bytes(run.span).start..)?;
        (!is_said_again && !is_card).then(|| format!("{}, {rest}", self.text))
    }
}
