//! Follows a bargain by its shape, whatever the words: the agent names a value, the caller objects, the agent names
//! another, and the caller goes along with it. The first value is then declined.

use std::sync::Arc;

use super::offers::is_bound;
use super::status::{is_like, may_be_same_matter};
use super::{Input, State};
use crate::speech::find::Candidate;
use crate::speech::words::{Line, Marker, Qualifier, Tag};
use crate::speech::{Fact, Kind, Source, Status};

/// A price that is this many times another is for something else.
const PRICE_RATIO_MAX: f64 = 2.5;

/// The values that the last two exchanges were about.
#[derive(Debug, Clone, Default)]
pub struct Bargaining {
    /// The values in the agent's last message that may still be argued with.
    terms: Vec<Arc<Fact>>,
    /// The values that the caller objected to in their last message.
    disputed: Vec<Arc<Fact>>,
    /// The agent's last message asks whether to move something.
    pub offers_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Objection {
    /// A yes-or-no question, which only counts against an offer.
    Question,
    Plain,
}

impl State {
    /// Notes the values of an agent's message. What it has done or promised is past arguing, and so is an extra.
    pub(super) fn note_terms(&mut self, input: Input<'_>, values: &[&Candidate]) {
        let line = input.line;
        let is_open = |value: &&&Candidate| {
            let sentence = line.back(value.span.start, 24).start..line.ahead(value.span.end, 24).end;
            !line.has_in(sentence.clone(), Tag::Commitment)
                && !line.has_status(sentence, Qualifier::Another)
                && !is_bound(line, value)
        };
        let terms = values.iter().filter(is_open).filter_map(|value| self.current_like(value)).collect();
        let offers_move = line.sentences().any(|it| line.is_question(&it) && line.has_status(it, Qualifier::Move));
        let bargaining = &mut self.negotiation.bargaining;
        (bargaining.terms, bargaining.offers_move) = (terms, offers_move);
    }

    /// Applies the caller's reaction to the agent's values. `values` are those that the caller gives.
    pub(super) fn bargain(&mut self, input: Input<'_>, reply: Option<bool>, values: &[&Candidate]) {
        let line = input.line;
        let Bargaining { terms, disputed, .. } = std::mem::take(&mut self.negotiation.bargaining);
        let terms: Vec<_> = terms.iter().filter_map(|term| self.current_like(&Candidate::of(term))).collect();
        let objection = objection(line).filter(|_| reply != Some(true));
        self.negotiation.caller_objected = objection.is_some();
        for kind in Kind::NEGOTIABLE {
            let of_kind: Vec<_> = terms.iter().filter(|term| term.kind == kind).collect();
            let given = values.iter().rfind(|value| value.kind == kind && !is_bound(line, value));
            let is_named = |term: &Fact| given.is_some_and(|value| is_like(term, value));
            match (of_kind.as_slice(), objection) {
                ([term], _) if is_named(term) || (objection.is_none() && given.is_none()) => {
                    if term.status == Status::Offered && objection.is_none() && assents(line) {
                        self.choose(&[], term, Status::Stated);
                    }
                    for old in disputed.iter().filter(|old| is_alternative(old, term)) {
                        self.replace_with(old, term, Status::Declined);
                    }
                }
                ([.., last], Some(objection)) if !of_kind.iter().any(|term| is_named(term)) => {
                    // Of several plain values, only the last is being answered.
                    let is_disputed = |term: &&&Arc<Fact>| {
                        term.status == Status::Offered
                            || (objection == Objection::Plain && *term == last && self.question.slots.is_empty())
                    };
                    self.negotiation
                        .bargaining
                        .disputed
                        .extend(of_kind.iter().filter(is_disputed).map(|term| Arc::clone(term)));
                }
                _ => {}
            }
            if let Some(value) = given.filter(|value| self.question.slots.is_empty() && concedes(line, value)) {
                self.concede(input, value);
            }
        }
    }

    /// Replaces what the caller asked for in their previous message by the value that they now settle for.
    fn concede(&mut self, input: Input<'_>, value: &Candidate) {
        let Some(new) = self.current_like(value).filter(|new| new.message == Some(input.index)) else { return };
        let is_old =
            |old: &Fact| old.source == Source::Caller && old.message == self.recent[0] && is_alternative(old, &new);
        if let Some(old) = self.facts.latest(is_old) {
            self.replace_with(&old, &new, Status::Superseded);
        }
    }
}

fn objection(line: &Line<'_>) -> Option<Objection> {
    let is_meant = |at| !line.within(at, &[Tag::Courtesy, Tag::Yes, Tag::Idiom]);
    let is_plain =
        [Tag::No, Tag::Negation, Tag::But].into_iter().any(|tag| line.all(tag).any(|hit| is_meant(hit.start)))
            || [Qualifier::Excess, Qualifier::Move, Qualifier::Refuses]
                .into_iter()
                .any(|it| line.has_status(0..line.len(), it));
    // "And when will it be billed?" moves on to another matter.
    let asks_for_more =
        line.has_status(0..line.len(), Qualifier::Another) && !line.has(Tag::Negation) || line.has(Tag::Asks);
    match (is_plain, line.text.contains('?') && !asks_for_more) {
        (true, _) => Some(Objection::Plain),
        (false, is_question) => is_question.then_some(Objection::Question),
    }
}

/// Whether a message without an objection also has a word of agreement, wherever it stands.
fn assents(line: &Line<'_>) -> bool {
    line.has(Tag::Yes)
        || line.has(Tag::Decision)
        || line.all(Tag::Marker).any(|hit| hit.is(Qualifier::Marker(Marker::Accept)))
}

/// Whether the value ends its clause with "then" or "dans ce cas".
fn concedes(line: &Line<'_>, value: &Candidate) -> bool {
    let mut words = line.statuses(value.span.end..value.span.end + 1, Qualifier::Concedes);
    words.any(|word| line.gap(word.end).is_break())
}

/// Whether the new value can serve the need that the old one did not.
fn is_alternative(old: &Fact, new: &Fact) -> bool {
    let price = |fact: &Fact| fact.value.split(' ').next().and_then(|sum| sum.parse::<f64>().ok());
    let is_comparable = match (new.kind, price(old).zip(price(new))) {
        (Kind::Amount, Some((old_sum, new_sum))) => {
            old_sum.max(new_sum) <= PRICE_RATIO_MAX * old_sum.min(new_sum)
                && (new.label.is_none() || new.label == old.label)
        }
        _ => true,
    };
    old.kind == new.kind && !is_like(old, &Candidate::of(new)) && may_be_same_matter(old, new) && is_comparable
}
