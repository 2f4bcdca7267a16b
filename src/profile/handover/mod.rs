//! The rules' part of a call's record: its appointments and deadlines, the extracts that the next call needs, and what
//! it closes. Everything is quoted from the call, mostly from the agent, and restated so that it stays true.
//!
//! A missing line costs the next call a question and a false one misleads it, so whatever is in doubt is left out.

mod closing;
mod dated;
mod notes;
mod overtaken;
#[cfg(test)]
mod tests;

pub(crate) use closing::OpenItem;

use super::restate::{Restated, Restater};
use super::{CallRecord, StoredField};
use crate::speech::gist::{Clause, Gist};
use crate::speech::matter::Matter;
use crate::speech::mentions::Mentions;
use crate::speech::{self, Fact, Kind, Setting, Source, Speaker};
use crate::strings::share_most_words;

/// Of a longer call, only this many messages at each end are read, and only this many bytes of each message.
const MESSAGES_AT_EACH_END: usize = 200;
const MESSAGE_BYTES_MAX: usize = 1500;
const CLAUSES_MAX: usize = 1500;

/// A caller's longer "I will" is part of a story rather than a promise.
const PROMISE_WORDS_MAX: usize = 14;

/// A call that has ended.
pub(crate) struct Conversation<'a> {
    pub setting: &'a Setting,
    /// All of its facts, including those that no longer stand.
    pub facts: &'a [&'a Fact],
    /// Without it, nothing is quoted from an exchange that touches on health.
    pub with_health: bool,
}

/// One message. Its position counts only what was spoken.
struct Turn {
    /// Its position in the call.
    message: u32,
    speaker: Speaker,
    /// The yes or no that opens it.
    polarity: Option<bool>,
    sentences: Vec<Sentence>,
}

/// One clause.
struct Sentence {
    clause: Clause,
    matter: Matter,
    mentions: Mentions,
    /// Every value in it, whether it stands or not.
    values: Vec<(Kind, String)>,
    /// `None` if it no longer holds, may not be stored, or is already in the record.
    restated: Option<Restated>,
}

impl Conversation<'_> {
    /// Restates the record's sentences, and adds its appointments, deadlines and notes, and the `open` items that it
    /// closes. `messages` are what was spoken, each with its position in the call.
    pub fn hand_over(&self, mut messages: Vec<(usize, Speaker, &str)>, open: &[OpenItem], record: &mut CallRecord) {
        if messages.len() > 2 * MESSAGES_AT_EACH_END {
            messages.drain(MESSAGES_AT_EACH_END..messages.len() - MESSAGES_AT_EACH_END);
        }
        let today = self.setting.started_at.date();
        let mut restater = Restater::new(self.setting, self.facts);
        let mut turns = self.read(&messages, &mut restater);
        let overtaken = overtaken::values(&turns, self.facts, today);
        // A deadline is the agent's to give, so nothing that the caller says next turns it down.
        let of_agent = turns.iter().filter(|turn| turn.speaker == Speaker::Agent).flat_map(|turn| &turn.sentences);
        let deadlines = of_agent.filter(|it| it.matter.is_deadline).flat_map(|it| &it.values);
        let deadlines = deadlines.filter(|value| !overtaken.contains(value)).map(|(_, value)| value.clone());
        let settled = deadlines.chain(record.fields.iter().map(StoredField::text)).collect();
        restater.settle(overtaken, settled);
        self.restate(&messages, &mut turns, &restater);
        let undone = overtaken::drop_undone(&mut turns);
        self.restate_statements(record, &restater, &undone);
        record.local_date = Some(today);
        dated::add_items(record, &mut turns, &restater, self.setting);
        if !self.with_health {
            dated::keep_dates_without_health(record, &restater, &self.setting.locale);
        }
        record.notes = notes::choose(&turns, record, &self.setting.locale);
        record.closures = closing::closures(open, &turns, record, self.setting);
    }

    fn read(&self, messages: &[(usize, Speaker, &str)], restater: &mut Restater<'_>) -> Vec<Turn> {
        let (locale, mut clauses_left) = (&self.setting.locale, CLAUSES_MAX);
        let mut turns = Vec::new();
        // If there is too much, it is the end of the call that counts.
        for &(message, speaker, text) in messages.iter().rev() {
            let text = &text[..text.floor_char_boundary(MESSAGE_BYTES_MAX)];
            let clauses: Vec<_> = Gist::new(text, speaker, locale).clauses(text).take(clauses_left).collect();
            clauses_left -= clauses.len();
            let polarity = clauses.first().and_then(|first| first.polarity);
            let sentence = |clause: Clause| {
                let (mentions, matter) = Mentions::with_matter(&clause.text, speaker, self.setting);
                Sentence { clause, matter, mentions, values: Vec::new(), restated: None }
            };
            let sentences = clauses.into_iter().skip(usize::from(polarity.is_some())).map(sentence).collect();
            turns.push(Turn { message: message as u32, speaker, polarity, sentences });
        }
        turns.reverse();
        for turn in &mut turns {
            for Sentence { clause, mentions, values, .. } in &mut turn.sentences {
                *values = restater.learn(&clause.text, mentions.clone(), turn.speaker, turn.message);
            }
        }
        turns
    }

    fn restate(&self, messages: &[(usize, Speaker, &str)], turns: &mut [Turn], restater: &Restater<'_>) {
        let mut follows_health = false;
        for (turn, (_, _, text)) in turns.iter_mut().zip(messages) {
            // The word that gives a health detail away is often in the question, or in another clause.
            let is_health = !self.with_health && speech::mentions_health(text, &self.setting.locale);
            let near_health = std::mem::replace(&mut follows_health, is_health) || is_health;
            let near_secret = self.facts.iter().any(|fact| {
                matches!(fact.kind, Kind::Iban | Kind::NationalId)
                    && fact.message.is_some_and(|at| at.abs_diff(turn.message) <= 2)
            });
            for Sentence { clause, mentions, restated, .. } in &mut turn.sentences {
                let may_be_stored = |new: &Restated| {
                    let is_business = turn.speaker == Speaker::Agent && !new.values.is_empty();
                    let is_secret = near_secret && clause.has_number && !clause.has_value;
                    !new.is_private && !is_secret && (!near_health || is_business)
                };
                let standing =
                    restater.standing_with(&clause.text, std::mem::take(mentions), turn.speaker, Some(turn.message));
                *restated = standing.filter(may_be_stored);
            }
        }
    }

    /// Rewrites the reason, and drops the decisions and promises that were overtaken. The platform's stay as they are.
    fn restate_statements(&self, record: &mut CallRecord, restater: &Restater<'_>, undone: &[(u32, String)]) {
        let origin = |text: &str| {
            let fact = self.facts.iter().find(|fact| fact.value == text && fact.source != Source::Host)?;
            Some((if fact.source == Source::Caller { Speaker::Caller } else { Speaker::Agent }, fact.message))
        };
        let is_undone =
            |text: &str, message| undone.iter().any(|(at, old)| Some(*at) == message && share_most_words(old, text, 3));
        let restate = |text: &mut String| match origin(text) {
            Some((_, message)) if is_undone(text, message) => false,
            Some((speaker, message)) => restater.standing(text, speaker, message).map(|new| *text = new.text).is_some(),
            None => true,
        };
        record.decisions.retain_mut(restate);
        record.follow_ups.retain_mut(|item| {
            let is_story = item.source == Source::Caller && item.text.split(' ').count() > PROMISE_WORDS_MAX;
            !is_story && restate(&mut item.text)
        });
        let problems = record.facts.iter_mut().filter(|fact| fact.kind == Kind::Problem).map(|fact| &mut fact.value);
        for text in problems.chain(&mut record.reason) {
            if let Some((speaker, message)) = origin(text) {
                *text = restater.blanked(text, speaker, message).text;
            }
        }
    }
}

impl Turn {
    /// Whether the caller takes something back in it.
    fn changes(&self) -> bool {
        self.sentences.iter().any(Sentence::changes)
    }
}

impl Sentence {
    fn changes(&self) -> bool {
        self.clause.changes || self.matter.corrects
    }

    fn has(&self, kind: Kind) -> bool {
        self.restated.as_ref().is_some_and(|restated| restated.values.iter().any(|(own, _)| *own == kind))
    }

    fn is_bare(&self) -> bool {
        self.restated.as_ref().is_some_and(|restated| restated.is_bare)
    }

    fn text(&self) -> Option<&str> {
        self.restated.as_ref().map(|restated| restated.text.as_str())
    }
}

/// Whether an agent's sentence stands: it is no offer, or the caller took it up.
fn is_agreed(turns: &[Turn], at: usize, sentence: &Sentence) -> bool {
    let Some(restated) = sentence.restated.as_ref().filter(|_| !sentence.matter.is_unavailable) else { return false };
    let answer = turns.get(at + 1).filter(|next| next.speaker == Speaker::Caller);
    let polarity = answer.and_then(|answer| answer.polarity);
    let is_choice = restated.has_options || (sentence.matter.has_choice && restated.was_cut);
    let is_offer = sentence.matter.offers || is_choice || (sentence.clause.is_question && !sentence.matter.asks);
    if !is_offer || restated.values.is_empty() {
        return polarity != Some(false) || !restated.is_offered;
    }
    let mut later = turns.iter().skip(at + 1).take(3).flat_map(|turn| &turn.sentences);
    let is_repeated = later.any(|later| {
        !later.clause.is_question
            && later.restated.iter().flat_map(|it| &it.values).any(|it| restated.values.contains(it))
    });
    let is_taken = polarity == Some(true) || restated.was_cut || restated.is_confirmed || is_repeated;
    let is_let_pass = !sentence.clause.is_question
        && answer.is_some_and(|answer| answer.sentences.iter().any(|it| it.clause.chooses));
    polarity != Some(false) && !restated.has_options && (is_taken || is_let_pass)
}

/// The agent's question that led to its turn `at`, which says what a bare value in that turn is.
fn question_before(turns: &[Turn], at: usize) -> Option<&str> {
    let before = turns.get(at.checked_sub(2)?).filter(|turn| turn.speaker == Speaker::Agent)?;
    let asks = |it: &&Sentence| it.clause.is_question && !it.clause.is_invitation && it.values.is_empty();
    // After a no or a question of the caller's, the value is about something else.
    let answer = &turns[at - 1];
    if answer.polarity == Some(false)
        || answer.sentences.iter().any(|it| it.clause.is_question || it.matter.inquires || it.matter.is_negated)
    {
        return None;
    }
    before.sentences.last().filter(asks).filter(|it| it.clause.keywords.len() > 1)?.text()
}
