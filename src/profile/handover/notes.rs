//! Chooses the extracts of a call that the next one needs: what the agent settled, the caller's answers with their
//! questions, and what the caller reported or insisted on.

use std::collections::BTreeMap;

use super::{Sentence, Turn, is_agreed, question_before};
use crate::profile::CallRecord;
use crate::profile::wording::Wording;
use crate::speech::{self, Kind, Locale, Speaker};
use crate::tokens;

const NOTES_TOKENS: u32 = 320;

/// An extract worth less than this is left out even if there is room.
const WORTH_MIN: f32 = 1.0;

/// Added to every cost in a score, so that a fragment does not win only by being short.
const TOKENS_DAMPING: f32 = 25.0;

/// How many of the caller's first turns may give the reason for the call.
const OPENING_TURNS: usize = 2;

/// The values that the profile and the record's facts give better than a sentence does.
const DETAILS: [Kind; 6] = [Kind::Name, Kind::Phone, Kind::Email, Kind::Postcode, Kind::BirthDate, Kind::Identifier];

struct Extract {
    /// Its turn, and its sentence there.
    place: (usize, usize),
    text: String,
    weight: f32,
}

/// The notes, in the order said, one for each turn of the agent's with its answer.
pub fn choose(turns: &[Turn], record: &CallRecord, locale: &Locale) -> Vec<String> {
    let reader = Reader::new(turns, Wording::of(locale));
    let mut left: Vec<_> =
        (0..turns.len()).flat_map(|at| reader.extracts(at)).filter(|it| it.weight >= WORTH_MIN).collect();
    left.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    left.truncate(100);
    let mut left: Vec<_> =
        left.into_iter().map(|it| (speech::keywords(&it.text, locale), tokens::count(&it.text) + 2, it)).collect();

    let known = record.items().map(|item| &item.text).chain(&record.reason);
    let mut covered: Vec<u32> = known.flat_map(|text| speech::keywords(text, locale)).collect();
    let (mut room, mut chosen) = (NOTES_TOKENS, BTreeMap::new());
    loop {
        let score = |(at, (words, cost, extract)): (usize, &(Vec<u32>, u32, Extract))| {
            let new = words.iter().filter(|word| !covered.contains(word)).count() as f32;
            let worth = extract.weight * (2.5 * new / words.len().max(1) as f32).min(1.0);
            (worth >= WORTH_MIN && *cost <= room).then_some((worth / (*cost as f32 + TOKENS_DAMPING), at))
        };
        let Some((_, best)) = left.iter().enumerate().filter_map(score).max_by(|a, b| a.0.total_cmp(&b.0)) else {
            break;
        };
        let (words, cost, extract) = left.swap_remove(best);
        covered.extend(words);
        room -= cost;
        chosen.insert(extract.place, extract.text);
    }
    let chosen: Vec<_> = chosen.into_iter().collect();
    let line = |turn: &[((usize, usize), String)]| {
        let separator = if turns[turn[0].0.0].speaker == Speaker::Agent { ". " } else { " " };
        turn.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(separator).replace("” “", "… ")
    };
    chosen.chunk_by(|a, b| a.0.0 == b.0.0).map(line).collect()
}

struct Reader<'a> {
    turns: &'a [Turn],
    words: &'static Wording,
    /// The caller's first turns.
    opening: Vec<usize>,
    /// The turn at which the agent first asks whether there is anything else, in the second half of the call.
    wrap_up: usize,
    /// The subjects that the agent speaks of. A caller's words that share none are seldom about the task.
    subjects: Vec<u32>,
}

impl<'a> Reader<'a> {
    fn new(turns: &'a [Turn], words: &'static Wording) -> Self {
        let by = |speaker| turns.iter().enumerate().filter(move |(_, turn)| turn.speaker == speaker);
        let agents = by(Speaker::Agent).flat_map(|(_, turn)| &turn.sentences);
        let mut subjects: Vec<_> = agents.flat_map(|sentence| sentence.matter.subjects.iter().copied()).collect();
        subjects.sort_unstable();
        let business =
            turns.iter().rposition(|turn| turn.sentences.iter().any(|it| !it.values.is_empty())).unwrap_or(0);
        let invites = |turn: &Turn| turn.sentences.iter().any(|it| it.clause.is_invitation);
        let wrap_up = by(Speaker::Agent)
            .find(|(at, turn)| 2 * at > business.max(8) && invites(turn))
            .map_or(usize::MAX, |(at, _)| at);
        Self {
            turns,
            words,
            wrap_up,
            opening: by(Speaker::Caller).map(|(at, _)| at).take(OPENING_TURNS).collect(),
            subjects,
        }
    }

    fn extracts(&self, at: usize) -> Vec<Extract> {
        let turn = &self.turns[at];
        let extract = |(place, sentence): (usize, &Sentence)| {
            let (text, weight) = match turn.speaker {
                Speaker::Agent if sentence.clause.is_question => self.exchange(at, place)?,
                Speaker::Agent => {
                    let question = question_before(self.turns, at).filter(|_| place == 0 && sentence.is_bare());
                    (
                        question.into_iter().chain([sentence.text()?]).collect::<Vec<_>>().join(" "),
                        self.statement(at, sentence),
                    )
                }
                Speaker::Caller => (self.words.quotation.with(&[&sentence.text()?]), self.remark(at, place)),
            };
            // Once the agent has asked whether there is anything else, most of what follows is a chat.
            let is_business =
                sentence.matter.settles || [Kind::Amount, Kind::Identifier].into_iter().any(|it| sentence.has(it));
            let weight = if at > self.wrap_up && !is_business { 0.45 * weight } else { weight };
            Some(Extract { place: (at, place), text, weight })
        };
        turn.sentences.iter().enumerate().filter_map(extract).collect()
    }

    /// The weight of an agent's statement.
    fn statement(&self, at: usize, sentence: &Sentence) -> f32 {
        let Sentence { clause, matter, .. } = sentence;
        let Some(before) = at.checked_sub(1).map(|before| &self.turns[before]) else { return 0.0 };
        let only_names = clause.keywords.len() < 4
            && sentence.values.iter().all(|(kind, _)| matches!(kind, Kind::Name | Kind::Person));
        if !is_agreed(self.turns, at, sentence) || (only_names && (clause.keywords.len() < 3 || sentence.is_bare())) {
            return 0.0;
        }
        let shared = |other: &Sentence| other.matter.subjects.iter().filter(|it| matter.subjects.contains(it)).count();
        let is_reply = before.sentences.iter().any(|other| other.clause.is_question || other.matter.inquires);
        let restates =
            !is_reply && 2 * before.sentences.iter().map(shared).sum::<usize>() >= matter.subjects.len().max(2);
        let is_contact = [Kind::Address, Kind::Phone, Kind::Email].into_iter().any(|kind| sentence.has(kind));
        let weight = sum(&[
            (sentence.has(Kind::Identifier), 2.4),
            (sentence.has(Kind::Amount), 2.4),
            (sentence.has(Kind::Date) || sentence.has(Kind::Time), 1.8),
            (is_contact, 1.0),
            (clause.reports || matter.settles, 1.4),
            (matter.is_total || matter.revises, 0.8),
            (matter.asks || matter.obliges, 1.1),
            (restates, 1.3),
            (clause.has_number, 0.6),
            (clause.has_name, 0.6),
        ]);
        let says_little =
            matter.subjects.is_empty() && !sentence.values.iter().any(|(kind, _)| !DETAILS.contains(kind));
        let is_general = (is_reply || matter.is_conditional) && !matter.settles;
        weight * if says_little { 0.3 } else { 1.0 } * if is_general { 0.75 } else { 1.0 }
    }

    /// An agent's question with its answer, and their weight.
    fn exchange(&self, at: usize, place: usize) -> Option<(String, f32)> {
        let (turn, answer) = (&self.turns[at], self.turns.get(at + 1).filter(|next| next.speaker == Speaker::Caller)?);
        let question = &turn.sentences[place];
        let gives_detail = answer.sentences.iter().flat_map(|it| &it.values).any(|(kind, _)| DETAILS.contains(kind));
        let is_last = turn.sentences[place + 1..].iter().all(|later| !later.clause.is_question);
        let is_vague = question.matter.subjects.is_empty() && at > 4 && !question.matter.inquires;
        let is_closing = question.clause.is_invitation
            && (!question.matter.inquires || answer.polarity.is_some() || 2 * at > self.turns.len());
        if is_closing || is_vague || question.matter.asks_detail || at == 0 || !is_last {
            return None;
        }
        let asked = question.restated.as_ref().filter(|asked| !asked.was_cut || !question.matter.has_choice)?;
        let has_value = [Kind::Amount, Kind::Date, Kind::Time].into_iter().any(|kind| question.has(kind));
        let with = |answer: &str| format!("{} {}", asked.text, self.words.quotation.with(&[&answer]));
        if let Some(is_yes) = answer.polarity.filter(|_| !question.matter.has_choice && !question.matter.inquires) {
            // A yes that is taken back in the same breath is no answer.
            let is_void = (is_yes && answer.changes())
                || question.matter.subjects.len() + usize::from(has_value) < 2
                || (has_value && !is_yes);
            let weight = sum(&[
                (true, 0.6),
                (question.matter.offers, 0.5),
                (is_yes, 0.3),
                (has_value, 1.6),
                (question.matter.asks, 1.4),
            ]);
            return (!is_void).then(|| (format!("{} {}", asked.text, self.words.answers[usize::from(is_yes)]), weight));
        }
        // "Which do you prefer?" follows an offer, and the agent says next what was chosen.
        let follows_offer = turn.sentences[..place].iter().any(|it| it.matter.offers || it.matter.has_choice);
        let told = self.answer(at, question).filter(|_| !follows_offer || !question.matter.subjects.is_empty())?;
        let gives_value = told
            .iter()
            .any(|it| [Kind::Amount, Kind::Date, Kind::Time, Kind::Address].map(|kind| it.has(kind)).contains(&true));
        let weight = sum(&[
            (true, 0.8),
            (question.matter.has_choice, 1.0),
            (gives_value, 0.9),
            (told.iter().any(|it| it.clause.reports || it.matter.complains), 1.0),
            (told.iter().any(|it| it.clause.chooses || it.clause.constrains), 0.6),
            (told.iter().any(|it| it.clause.has_name || it.clause.has_number), 0.4),
            (at <= 6, 0.5),
            (question.clause.is_invitation, 1.0),
        ]);
        let text = told.iter().filter_map(|it| it.text()).collect::<Vec<_>>().join(", ");
        (!gives_detail || gives_value).then(|| (with(&text), weight))
    }

    /// The caller's words that answer an open question or a choice. If they changed their mind, only the last word.
    fn answer(&self, at: usize, question: &Sentence) -> Option<Vec<&'a Sentence>> {
        let says = |it: &&Sentence| !it.clause.is_aside && !it.clause.is_question && !it.matter.inquires;
        let answer = &self.turns[at + 1];
        let later = self.turns.iter().skip(at + 1).take(5).filter(|turn| turn.speaker == Speaker::Caller);
        let shares = |it: &Sentence| it.matter.overlap(&question.matter) > 0;
        let told: Vec<_> = if question.matter.has_choice {
            let last_change = later.clone().rfind(|turn| turn.changes());
            let sentences = last_change.unwrap_or(answer).sentences.iter();
            let picks: Vec<_> = sentences.filter(|it| shares(it) && !it.matter.is_negated).collect();
            // Of several clauses that name an option, only one that plainly chooses tells which it is.
            let pick = picks.iter().copied().rfind(|it| picks.len() == 1 || it.clause.chooses || it.changes());
            pick.filter(says).into_iter().collect()
        } else if answer.changes() || self.is_taken_back(at + 1, 1) {
            return None;
        } else {
            let length = if answer.sentences.iter().any(|it| it.matter.complains) { 3 } else { 2 };
            answer.sentences.iter().take_while(says).take(length).collect()
        };
        // The rest of an answer is no answer without the part that gave its number.
        if answer.sentences.iter().take(2).any(|it| it.clause.has_number && it.restated.is_none()) {
            return None;
        }
        let told: Vec<_> =
            told.into_iter().take_while(|it| it.restated.as_ref().is_some_and(|new| !new.was_cut)).collect();
        (!told.is_empty()).then_some(told)
    }

    /// Whether one of the caller's next few turns may take back what they said in this one.
    fn is_taken_back(&self, at: usize, reach: usize) -> bool {
        self.turns.iter().skip(at + 1).take(2 * reach).any(|next| next.speaker == Speaker::Caller && next.changes())
    }

    /// The weight of a caller's clause by itself.
    fn remark(&self, at: usize, place: usize) -> f32 {
        let turn = &self.turns[at];
        let sentence = &turn.sentences[place];
        let Sentence { clause, matter, .. } = sentence;
        let is_first = self.opening.first() == Some(&at);
        let has_value =
            [Kind::Amount, Kind::Date, Kind::Time, Kind::Address].into_iter().any(|kind| sentence.has(kind));
        let is_revised =
            turn.sentences[place + 1..].iter().any(|later| later.changes() || (later.clause.chooses && clause.chooses));
        let gives_detail = sentence.values.iter().any(|(kind, _)| DETAILS.contains(kind)) && matter.subjects.len() < 4;
        let is_empty =
            (matter.subjects.is_empty() && !has_value) || gives_detail || (has_value && matter.is_negated && !is_first);
        let is_inquiry = (clause.is_question || matter.inquires) && !(is_first && place < 2);
        if is_empty || is_inquiry || (is_revised && !is_first) {
            return 0.0;
        }
        let on_topic = matter.subjects.iter().filter(|it| self.subjects.binary_search(it).is_ok()).count();
        let is_early = is_first || (self.opening.contains(&at) && matter.subjects.len() > 1);
        // A caller who talks at length tells stories, and the agent does not take those up.
        let is_talkative = turn.sentences.len() > 3;
        let is_to_the_point = match is_talkative {
            true => on_topic > 1 || (on_topic > 0 && (has_value || matter.subjects.len() < 4)) || matter.complains,
            false => matter.subjects.len() > 1 || has_value || on_topic > 0,
        };
        if !is_to_the_point {
            return 0.0;
        }
        let weight = sum(&[
            (is_first && place < 4, 1.8),
            (is_early, 0.5),
            (clause.constrains && matter.subjects.len() > 1, if on_topic > 0 { 1.3 } else { 0.9 }),
            (matter.complains && on_topic > 0, 1.2),
            (
                (clause.chooses || (sentence.changes() && has_value))
                    && (on_topic > 0 || has_value)
                    && !self.is_taken_back(at, if has_value { 1 } else { 4 }),
                1.2,
            ),
            (has_value, 0.5),
            (on_topic > 1, 0.3),
        ]);
        weight * if clause.is_aside && !(is_first && place < 2) { 0.4 } else { 1.0 }
    }
}

fn sum(weights: &[(bool, f32)]) -> f32 {
    weights.iter().filter(|(applies, _)| *applies).map(|(_, weight)| weight).sum()
}
