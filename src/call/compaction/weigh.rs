//! Says how much each clause of a conversation is worth to its task.
//!
//! The agent's turns are the cleanest record, so its values and restatements weigh the most. From the caller come the
//! answers, each with its question, and the clauses that choose, change or constrain.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use crate::speech::Speaker;
use crate::speech::gist::Clause;

/// One clause of a message.
pub struct Piece {
    pub message: usize,
    pub speaker: Speaker,
    pub clause: Clause,
    pub tokens: u32,
    /// All of its values were later replaced, declined or withdrawn.
    pub is_outdated: bool,
    /// Its place in the order of choice, once it is chosen.
    pub rank: Option<usize>,
}

/// Pieces that are chosen together, such as a question and its answer.
pub struct Candidate {
    pub pieces: SmallVec<[usize; 3]>,
    pub weight: f32,
    /// The share of its weight that it keeps when all of its words have been quoted already.
    pub repeated: f32,
}

/// The candidates among `pieces`. `gives_value` tells a caller's message that dictates a value which was asked for, and
/// which the reader has in the memory.
pub fn candidates(pieces: &[Piece], gives_value: impl Fn(usize) -> bool) -> Vec<Candidate> {
    let of_agent = pieces.iter().filter(|piece| piece.speaker == Speaker::Agent);
    let conversation = Conversation {
        pieces,
        topics: of_agent.flat_map(|piece| piece.clause.keywords.iter().copied()).collect(),
        opening: pieces.iter().position(|piece| piece.speaker == Speaker::Caller),
    };
    let mut messages = Vec::<Range<usize>>::new();
    for message in pieces.chunk_by(|a, b| a.message == b.message) {
        let start = messages.last().map_or(0, |last| last.end);
        messages.push(start..start + message.len());
    }
    let mut candidates = Vec::with_capacity(pieces.len() + messages.len());
    for (place, own) in messages.iter().cloned().enumerate() {
        let Piece { message, speaker, .. } = pieces[own.start];
        // A tool call and its result may stand between two speakers.
        let neighbour = |place: Option<usize>, reach: usize| {
            let is_near = |other: &&Range<usize>| {
                pieces[other.start].speaker != speaker && pieces[other.start].message.abs_diff(message) <= reach
            };
            place.and_then(|place| messages.get(place)).filter(is_near).cloned().unwrap_or_default()
        };
        candidates.extend(match speaker {
            Speaker::Agent => {
                conversation.statements(own, neighbour(place.checked_sub(1), 3), neighbour(Some(place + 1), 1))
            }
            Speaker::Caller => conversation.answers(own, neighbour(place.checked_sub(1), 1), gives_value(message)),
        });
    }
    candidates
}

struct Conversation<'a> {
    pieces: &'a [Piece],
    /// The keywords that the agent uses. A caller's words that share none are seldom about the task.
    topics: FxHashSet<u32>,
    /// The caller's first piece. Their first message usually gives the reason for the call.
    opening: Option<usize>,
}

impl Conversation<'_> {
    fn clause(&self, at: usize) -> &Clause {
        &self.pieces[at].clause
    }

    fn keywords(&self, pieces: &Range<usize>) -> SmallVec<[u32; 64]> {
        pieces.clone().flat_map(|at| self.clause(at).keywords.iter().copied()).collect()
    }

    /// How many keywords of the piece `at` are among `others`.
    fn shared(&self, at: usize, others: &[u32]) -> usize {
        self.clause(at).keywords.iter().filter(|keyword| others.contains(keyword)).count()
    }

    /// The piece of an agent's message that the caller answers. "Does that suit you?" stands for the offer before it.
    fn question(&self, agent: &Range<usize>) -> Option<usize> {
        let at = agent.clone().rfind(|at| self.clause(*at).is_question)?;
        let asked = self.clause(at);
        let is_generic = asked.keywords.is_empty()
            || (asked.keywords.len() == 1 && !asked.has_number && at > agent.start && self.clause(at - 1).has_value);
        match (asked.is_invitation, is_generic) {
            (true, _) => None,
            (false, true) => (at > agent.start).then(|| at - 1),
            (false, false) => Some(at),
        }
    }

    /// The candidates among an agent's statements, given the caller's messages on either side.
    fn statements(&self, own: Range<usize>, before: Range<usize>, after: Range<usize>) -> Vec<Candidate> {
        let (question, before) = (self.question(&own), self.keywords(&before));
        let refusal = after.clone().next().filter(|answer| self.clause(*answer).polarity == Some(false));
        let statement = |at: usize| {
            let (clause, shared) = (self.clause(at), self.shared(at, &before));
            let restates = shared >= 2 && 2 * shared > clause.keywords.len();
            let mut weight = sum(
                0.9,
                &[
                    (clause.has_value, 2.0),
                    (clause.has_number, 0.6),
                    (clause.has_name, 0.6),
                    (clause.reports || clause.constrains || clause.changes, 1.2),
                    (clause.hints, 0.5),
                    (restates, 1.4),
                ],
            );
            weight *= product(&[(self.pieces[at].is_outdated, 0.4), (clause.keywords.len() < 2, 0.4)]);
            // An offer without its refusal would read as agreed.
            let is_offer = clause.offers || Some(at) == question || (question.is_none() && at + 1 == own.end);
            match refusal.filter(|_| is_offer) {
                Some(refusal) => Candidate {
                    pieces: [at].into_iter().chain(question.filter(|it| *it != at)).chain([refusal]).collect(),
                    weight: 0.55 * weight,
                    repeated: 0.0,
                },
                None => {
                    Candidate { pieces: smallvec![at], weight, repeated: if clause.has_value { 0.35 } else { 0.0 } }
                }
            }
        };
        own.clone().filter(|at| !self.clause(*at).is_question).map(statement).collect()
    }

    /// The candidates among a caller's clauses, given the agent's message before them.
    fn answers(&self, own: Range<usize>, before: Range<usize>, gives_value: bool) -> Vec<Candidate> {
        let polarity = self.clause(own.start).polarity;
        let spoken = own.start + usize::from(polarity.is_some())..own.end;
        let was_asked = self.question(&before).is_some();
        let question = self.question(&before).filter(|_| !gives_value);
        let alone = |at: usize| {
            let clause = self.clause(at);
            let repeated = if clause.changes {
                0.9
            } else if clause.chooses {
                0.6
            } else {
                0.0
            };
            // The task advances while the agent asks the questions.
            let of_moment = if was_asked || clause.changes || self.opening == Some(own.start) { 1.0 } else { 0.7 };
            Candidate { pieces: smallvec![at], weight: of_moment * self.weight(at, &spoken), repeated }
        };
        let mut candidates: Vec<_> = spoken.clone().map(alone).collect();
        let Some(question) = question else { return candidates };

        let (asked, before) = (self.clause(question), self.keywords(&before));
        let of_question = sum(0.7, &[(asked.has_value, 1.3), (asked.offers, 0.4)])
            * product(&[(self.pieces[question].is_outdated, 0.6)]);
        // The answer usually comes first, and takes up words of the question.
        let as_answer = |at: usize| {
            let place = (at - spoken.start) as f32;
            candidates[at - spoken.start].weight + sum(1.2 / (1.0 + place), &[(self.shared(at, &before) > 0, 0.7)])
        };
        let best = spoken.clone().map(|at| (at, as_answer(at))).max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some(is_yes) = polarity {
            // What was agreed matters more than what was not.
            let weight = of_question * if is_yes { 1.4 } else { 0.8 };
            candidates.push(Candidate { pieces: smallvec![question, own.start], weight, repeated: 0.3 });
        }
        if polarity.is_none() && best.is_some_and(|(best, _)| best > spoken.start) {
            candidates.push(Candidate {
                pieces: smallvec![question, spoken.start],
                weight: 1.5 + of_question,
                repeated: 0.0,
            });
        }
        if let Some((best, weight)) = best {
            // After a yes or a no, the rest counts only for what it says by itself.
            let weight = if polarity.is_some() { 0.6 * weight } else { weight + of_question };
            let pieces = [question].into_iter().chain(polarity.map(|_| own.start)).chain([best]).collect();
            let alone = &mut candidates[best - spoken.start];
            let repeated = alone.repeated.max(0.3);
            // A short answer means nothing without its question.
            if self.clause(best).keywords.len() < 2 {
                alone.weight = 0.0;
            }
            candidates.push(Candidate { pieces, weight, repeated });
        }
        candidates
    }

    /// The weight by itself of the caller's clause `at`, among those `spoken` in its message.
    fn weight(&self, at: usize, spoken: &Range<usize>) -> f32 {
        let clause = self.clause(at);
        let on_topic = clause.keywords.iter().filter(|keyword| self.topics.contains(keyword)).count();
        let on_topic = on_topic as f32 / clause.keywords.len().max(1) as f32;
        let previous = (at > spoken.start).then(|| self.clause(at - 1));
        let weight = sum(
            0.3,
            &[
                (clause.changes, 2.0),
                (clause.constrains, 2.2),
                (clause.chooses, 1.8),
                (clause.hints, 0.6),
                (clause.reports, 0.8),
                (clause.has_value, 0.8),
                (clause.has_number, 0.5),
                (clause.has_name, 1.4),
                (previous.is_some_and(|previous| previous.changes), 1.0),
                (previous.is_some_and(|previous| previous.constrains || previous.chooses), 0.5),
                (
                    self.opening
                        .is_some_and(|first| at - first < 3 && self.pieces[first].message == self.pieces[at].message),
                    1.2,
                ),
            ],
        );
        let is_taken_back =
            !clause.changes && !clause.constrains && (at + 1..spoken.end).any(|later| self.clause(later).changes);
        let is_inquiry = clause.is_question && !clause.chooses && !clause.constrains;
        let penalty = product(&[
            (clause.is_aside, 0.4),
            (is_inquiry, 0.5),
            (is_taken_back, 0.6),
            (self.pieces[at].is_outdated && !clause.changes, 0.4),
        ]);
        weight * penalty * (0.65 + 0.6 * on_topic)
    }
}

fn sum(base: f32, bonuses: &[(bool, f32)]) -> f32 {
    base + bonuses.iter().filter(|(applies, _)| *applies).map(|(_, bonus)| bonus).sum::<f32>()
}

fn product(factors: &[(bool, f32)]) -> f32 {
    factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}
