//! The calls that every benchmark plays: seeded, half French and half English, with tools and retrieved text.

mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use callmem::call::{Message, Role};
use callmem::prompt::{Tool, ToolCall};
use callmem::tokens;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::json;
pub use wire::chat_message;

/// How many different calls there are. Live calls share them, so that the generator does little but send.
pub const SCRIPTS: usize = 32;

/// Ten minutes, at a turn every ten seconds.
pub const TURNS_PER_CALL: usize = 60;

const INSTRUCTION_TOKENS: u32 = 1000;
const PASSAGE_TOKENS: u32 = 100;
const TURNS_PER_RETRIEVAL: usize = 4;
const TURNS_PER_TOOL_CALL: usize = 10;
const TOOL_NAMES: [&str; 3] = ["find_contract", "list_damage", "book_visit"];

#[derive(Clone, Copy, clap::Args)]
pub struct Workload {
    /// The tokens of one turn: the agent's words and the caller's
    #[arg(long, global = true, default_value_t = 150, value_parser = clap::value_parser!(u32).range(20..=2000))]
    pub turn_tokens: u32,
    /// The agent's window, in tokens
    #[arg(long, global = true, default_value_t = 4000)]
    pub window: u32,
}

pub struct Script {
    pub locale: String,
    pub instructions: String,
    pub tools: Arc<[Tool]>,
    pub turns: Vec<Turn>,
}

/// What the agent said or called, then the caller's answer or the tool's result.
pub struct Turn {
    pub messages: [Message; 2],
    pub retrieved: Vec<Arc<str>>,
}

#[derive(Deserialize)]
struct Phrases {
    locale: String,
    opening: Vec<[String; 2]>,
    rules: Vec<String>,
    passages: Vec<String>,
    agent: Vec<String>,
    questions: Vec<String>,
    caller: Vec<String>,
    slots: BTreeMap<String, Vec<String>>,
}

impl Workload {
    pub fn scripts(self, turn_count: usize) -> Result<Vec<Script>> {
        let languages: [Phrases; 2] =
            [toml::from_str(include_str!("fr.toml"))?, toml::from_str(include_str!("en.toml"))?];
        let script = |number: usize| {
            let phrases = &languages[number % languages.len()];
            let mut writer = Writer { phrases, random: StdRng::seed_from_u64(number as u64) };
            Script {
                locale: phrases.locale.clone(),
                instructions: writer.text(&phrases.rules, INSTRUCTION_TOKENS),
                tools: TOOL_NAMES.into_iter().map(tool).collect(),
                turns: (0..turn_count).map(|turn| writer.turn(turn, self.turn_tokens)).collect(),
            }
        };
        Ok((0..SCRIPTS).map(script).collect())
    }
}

fn tool(name: &str) -> Tool {
    let contract = json!({"type": "string", "description": "The contract's number, in digits."});
    Tool {
        name: name.to_owned(),
        description: "Acts on the caller's contract in the claims system.".to_owned(),
        parameters: json!({"type": "object", "properties": {"contract": contract}}).to_string(),
    }
}

struct Writer<'a> {
    phrases: &'a Phrases,
    random: StdRng,
}

impl Writer<'_> {
    fn turn(&mut self, number: usize, tokens_wanted: u32) -> Turn {
        let phrases = self.phrases;
        let spoken =
            |agent: String, caller: String| [Message::new(Role::Agent, agent), Message::new(Role::Caller, caller)];
        let [first, second] = if let Some([agent, caller]) = phrases.opening.get(number) {
            spoken(self.fill(agent), self.fill(caller))
        } else if number % TURNS_PER_TOOL_CALL == 4 {
            self.tool_exchange(number)
        } else {
            let question = self.one_of(&phrases.questions);
            let remarks = self.text(&phrases.agent, (tokens_wanted / 2).saturating_sub(tokens::count(&question)));
            let agent = format!("{remarks} {question}");
            let caller = self.text(&phrases.caller, tokens_wanted.saturating_sub(tokens::count(&agent)));
            spoken(agent, caller)
        };
        let passage_count = if number % TURNS_PER_RETRIEVAL == 1 { 2 } else { 0 };
        Turn {
            messages: [first.with_id(format!("a{number}")), second.with_id(format!("c{number}"))],
            retrieved: (0..passage_count).map(|_| self.text(&phrases.passages, PASSAGE_TOKENS).into()).collect(),
        }
    }

    fn tool_exchange(&mut self, number: usize) -> [Message; 2] {
        let call = ToolCall {
            id: format!("call_{number}").into(),
            name: TOOL_NAMES[number % TOOL_NAMES.len()].into(),
            arguments: json!({"contract": self.fill("{number}{number}")}).to_string().into(),
        };
        let item = |_| {
            let [id, what, room] = ["D-{number}{number}", "{thing}", "{room}"].map(|text| self.fill(text));
            json!({"id": id, "item": what, "room": room, "status": "declared"})
        };
        let result = json!({"items": (0..5).map(item).collect::<Vec<_>>()}).to_string();
        let answer = Message::tool_result(call.id.clone(), result);
        [Message { tool_calls: [call].into(), ..Message::new(Role::Agent, "") }, answer]
    }

    /// At least one sentence, then as many as come closest to the size wanted.
    fn text(&mut self, sentences: &[String], tokens_wanted: u32) -> String {
        let mut text = self.one_of(sentences);
        let mut total = tokens::count(&text);
        loop {
            let next = self.one_of(sentences);
            let cost = tokens::count(&next);
            if total + cost / 2 > tokens_wanted {
                return text;
            }
            total += cost;
            text.extend([" ", &next]);
        }
    }

    fn one_of(&mut self, choices: &[String]) -> String {
        let choice = &choices[self.random.random_range(0..choices.len())];
        self.fill(choice)
    }

    fn fill(&mut self, template: &str) -> String {
        let phrases = self.phrases;
        let part = |(position, part): (usize, &str)| match part {
            _ if position % 2 == 0 => part.to_owned(),
            "number" => self.random.random_range(100..1000).to_string(),
            "digits" => self.fill("{digit} {digit} {digit}"),
            slot => self.one_of(&phrases.slots[slot]),
        };
        template.split(['{', '}']).enumerate().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spoken_turns_have_the_size_asked_for() {
        let scripts = Workload { turn_tokens: 150, window: 4000 }.scripts(10).unwrap();
        let turns = scripts.iter().flat_map(|script| &script.turns[5..]);
        let total: u32 = turns.flat_map(|turn| &turn.messages).map(|message| tokens::count(&message.text)).sum();
        assert!((145..=155).contains(&(total / (5 * SCRIPTS as u32))), "{total}");
    }
}
