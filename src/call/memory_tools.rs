//! The tools with which the answering model remembers, forgets and searches.

use serde::Deserialize;
use serde_json::{Value, json};

use super::block::Counted;
use super::edit::{Edit, EditAuthor, EditOp, FactName, RetireCause};
use super::memory::line::bare;
use super::policy::FACT_BYTES_MAX;
use super::{Call, Role};
use crate::prompt::Tool;
use crate::speech::{self, Fact, Kind, Locale, Source, Translated};
use crate::strings::split_words;

const REMEMBER: &str = "callmem_remember";
const FORGET: &str = "callmem_forget";
const SEARCH: &str = "callmem_search";

/// The kinds of fact that the model may add.
const KINDS: [Kind; 14] = {
    use Kind::*;
    [
        Name, Phone, Email, Address, Identifier, Date, Time, Amount, Person, Place, Preference, Decision, Commitment,
        Problem,
    ]
};

/// A note may hold a shorter number that the call lacks, since the caller may have said it in words.
const CHECKED_DIGITS_MIN: usize = 3;

/// The most facts that a search returns.
const FOUND_FACTS_MAX: usize = 8;

/// See `speech/languages/en/memory_tools.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wording {
    remember: String,
    remember_value: String,
    remember_purpose: String,
    remember_replaces: String,
    forget: String,
    forget_value: String,
    search: String,
    search_query: String,
    done: String,
    found: String,
    nothing_found: String,
    bad_arguments: String,
    not_said: String,
    not_in_memory: String,
    refused: String,
}

static WORDINGS: Translated<Wording> = Translated::new(|files| files.memory_tools);

/// The arguments of any of the tools.
#[derive(Deserialize)]
struct Arguments {
    kind: Option<Kind>,
    #[serde(alias = "query")]
    value: String,
    purpose: Option<String>,
    replaces: Option<String>,
}

/// A tool's result, or the reason for its failure, as the model is to read it.
type ToolResult = Result<String, &'static str>;

pub(crate) fn is_memory_tool(name: &str) -> bool {
    [REMEMBER, FORGET, SEARCH].contains(&name)
}

/// The definitions of the memory tools, in a locale's language.
pub(crate) fn memory_tools(locale: &Locale) -> [Tool; 3] {
    let wording = WORDINGS.of(locale);
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tool = |name: &str, description: &String, properties: Value, required: &[&str]| Tool {
        name: name.to_owned(),
        description: description.clone(),
        parameters: json!({ "type": "object", "properties": properties, "required": required }).to_string(),
    };
    let to_remember = json!({
        "kind": { "type": "string", "enum": KINDS },
        "value": text(&wording.remember_value),
        "purpose": text(&wording.remember_purpose),
        "replaces": text(&wording.remember_replaces),
    });
    [
        tool(REMEMBER, &wording.remember, to_remember, &["kind", "value"]),
        tool(FORGET, &wording.forget, json!({ "value": text(&wording.forget_value) }), &["value"]),
        tool(SEARCH, &wording.search, json!({ "query": text(&wording.search_query) }), &["query"]),
    ]
}

impl Call {
    /// Runs one of the memory tools. Returns its result or the reason for its failure, as the model is to read it.
    pub(crate) fn run_memory_tool(&mut self, name: &str, arguments: &str) -> ToolResult {
        let wording = WORDINGS.of(&self.setting.locale);
        // A blind call holds numbers that its prompts mask, and that a search would show.
        if self.blind {
            return Err(&wording.refused);
        }
        let is_usable = |given: &Arguments| given.value.len() <= FACT_BYTES_MAX && !bare(&given.value).is_empty();
        let arguments = serde_json::from_str(arguments).ok().filter(is_usable).ok_or(&*wording.bad_arguments)?;
        let edits = match name {
            REMEMBER => self.edits_to_remember(arguments, wording)?,
            FORGET => self.edits_to_retire(&arguments.value, RetireCause::Withdrawn, wording)?,
            SEARCH => return Ok(self.search(&arguments.value, wording)),
            _ => return Err(&wording.bad_arguments),
        };
        self.edit_all_or_none(edits).map(|()| wording.done.clone()).map_err(|_| &*wording.refused)
    }

    fn edits_to_remember(&self, given: Arguments, wording: &'static Wording) -> Result<Vec<Edit>, &'static str> {
        let kind = given.kind.filter(|kind| KINDS.contains(kind)).ok_or(&*wording.bad_arguments)?;
        let (words, purpose) = (given.value.trim(), given.purpose.filter(|purpose| !purpose.trim().is_empty()));
        let value = speech::slots::canonical(kind, words, &self.setting).unwrap_or_else(|| words.to_owned());
        if !purpose.iter().all(|purpose| self.holds_numbers_of(purpose)) {
            return Err(&wording.not_said);
        }
        let replaced = given.replaces.filter(|old| ![String::new(), bare(&value), bare(words)].contains(&bare(old)));
        let mut edits = match replaced {
            Some(old) => self.edits_to_retire(&old, RetireCause::Replaced, wording)?,
            None => Vec::new(),
        };
        // A value keeps the characters and the source that the call has for it.
        let known = self.all_facts().filter(|fact| bare(&fact.value) == bare(&value));
        let (cites, value) = match known.max_by_key(|fact| (fact.kind == kind, fact.stands())) {
            Some(fact) if fact.kind == kind && fact.stands() => {
                let describe =
                    |purpose| EditOp::Describe { fact: FactName::of(fact), purpose: Some(purpose), owner: None };
                edits.extend(purpose.map(|purpose| self.tool_edit(self.history.latest_caller(), describe(purpose))));
                return Ok(edits);
            }
            _ if kind.is_statement() => (self.history.latest_caller().filter(|_| self.holds_numbers_of(&value)), value),
            Some(fact) => (fact.message.map(|index| index as usize), fact.value.clone()),
            None => (self.latest_message_with(words), value),
        };
        let fact = Fact { purpose, ..Fact::new(kind, value, Source::Agent) };
        edits.push(self.tool_edit(Some(cites.ok_or(&*wording.not_said)?), EditOp::Add(fact)));
        Ok(edits)
    }

    fn edits_to_retire(
        &self,
        value: &str,
        cause: RetireCause,
        wording: &'static Wording,
    ) -> Result<Vec<Edit>, &'static str> {
        let folded = bare(value);
        let is_named = |fact: &Fact| bare(&fact.value) == folded || bare(&fact.said) == folded;
        // A fact that no longer stands is not an error, so that a tool call can be retried.
        if !self.all_facts().any(|fact| is_named(fact)) {
            return Err(&wording.not_in_memory);
        }
        let retire = |fact| self.tool_edit(self.history.latest_caller(), EditOp::Retire { fact, cause });
        Ok(self.facts().filter(|fact| is_named(fact)).map(FactName::of).map(retire).collect())
    }

    fn tool_edit(&self, cites: Option<usize>, op: EditOp) -> Edit {
        let (cites, seen) = (cites.map(|index| index as u32), self.history.len() as u32);
        Edit { author: EditAuthor::AnsweringModel, cites, seen, op }
    }

    /// The latest message that has these words, whatever their case and spacing. The caller's own comes first.
    fn latest_message_with(&self, words: &str) -> Option<usize> {
        let (wanted, messages) = (bare(words), self.history.messages());
        let latest = |roles: &[Role]| {
            messages.iter().rposition(|it| {
                roles.contains(&it.message.role) && it.was_heard() && has_word_run(&it.message.text, &wanted)
            })
        };
        latest(&[Role::Caller]).or_else(|| latest(&[Role::Agent, Role::HumanAgent, Role::Tool]))
    }

    /// Whether each long number in a text is in one of the call's facts or messages.
    fn holds_numbers_of(&self, text: &str) -> bool {
        let is_held = |number: &str| {
            self.all_facts().any(|fact| has_word_run(&fact.value, number)) || self.latest_message_with(number).is_some()
        };
        split_words(text)
            .filter(|word| word.bytes().filter(u8::is_ascii_digit).count() >= CHECKED_DIGITS_MIN)
            .all(|word| is_held(&bare(word)))
    }

    fn search(&mut self, query: &str, wording: &Wording) -> String {
        let keywords = speech::keywords(query, &self.setting.locale);
        let describe = |fact: &Fact| {
            let name = fact.purpose.as_deref().or(fact.label.as_deref()).unwrap_or(fact.kind.into());
            let about = format!("{} {name} {} {}", fact.kind, fact.value, fact.context);
            let is_match = speech::keywords(&about, &self.setting.locale).iter().any(|word| keywords.contains(word));
            let doubt = if fact.uncertain { " (?)" } else { "" };
            is_match.then(|| format!("{name}: {}{doubt}", fact.value))
        };
        let mut lines: Vec<_> = self.facts().filter_map(describe).collect();
        lines.drain(..lines.len().saturating_sub(FOUND_FACTS_MAX));
        lines.extend(self.search_evicted(&keywords));
        if lines.is_empty() {
            return wording.nothing_found.clone();
        }
        std::iter::once(&wording.found).chain(&lines).map(|line| Counted::line_text(line)).collect()
    }
}

/// Whether some run of whole words in the text, made [`bare`], is `wanted`. Part of a longer number does not count.
fn has_word_run(text: &str, wanted: &str) -> bool {
    let words: Vec<_> = split_words(text).map(bare).collect();
    (0..words.len()).any(|start| {
        let mut rests = words[start..].iter().scan(wanted, |rest, word| {
            *rest = rest.strip_prefix(word.as_str())?;
            Some(*rest)
        });
        rests.any(str::is_empty)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_key() {
        WORDINGS.assert_valid();
    }

    #[test]
    fn a_value_is_found_across_spaces_but_not_inside_a_longer_one() {
        assert!(has_word_run("It is HB 00-47, I think", "hb0047"));
        assert!(!has_word_run("It is 948213", "4821"));
    }
}
