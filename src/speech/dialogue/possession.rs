//! Decides who owns a value. It is the caller's only if the words say so, because a contact opens their profile.

use std::ops::Range;

use strum::IntoEnumIterator;

use super::{Input, State};
use crate::speech::cue::{Cue, Slot};
use crate::speech::find::Candidate;
use crate::speech::words::{Hit, Line, Qualifier, Tag};
use crate::speech::{Fact, Kind, Owner, Source, Speaker};

/// How many tokens around a value may tell whose it is.
const REACH: usize = 24;
/// After more words than this, a value is part of a story and no longer the answer.
const ANSWER_TOKENS_MAX: usize = 8;

/// Words that tell whose a value is.
struct Clue {
    end: usize,
    owner: Owner,
    /// The words refer to the value itself, as "his number" does, instead of only mentioning someone.
    is_direct: bool,
}

fn is_contact(kind: Kind) -> bool {
    matches!(kind, Kind::Phone | Kind::Email)
}

/// The owner that the agent's questions name for each kind of value, if they name one.
pub fn asked_owners(input: Input<'_>, asking: &[Range<usize>]) -> Vec<(Kind, Owner)> {
    let of_kind = |kind| {
        let clues: Vec<Clue> = asking.iter().flat_map(|sentence| clues(input, sentence.clone(), kind, &[])).collect();
        let is_direct = |owner: &Owner| clues.iter().any(|clue| clue.is_direct && clue.owner == *owner);
        let direct = [Owner::Other, Owner::Former, Owner::Caller].into_iter().find(is_direct);
        Some((kind, direct.or(clues.last().map(|clue| clue.owner))?))
    };
    Kind::iter().filter(|kind| kind.has_owner()).filter_map(of_kind).collect()
}

impl State {
    /// Sets the owner of the facts from a caller's message. Without a clue, a correction keeps the old value's owner.
    pub(super) fn mark_owners(&mut self, input: Input<'_>, found: &[Candidate]) {
        let owned: Vec<&Candidate> = found.iter().filter(|value| value.kind.has_owner()).collect();
        if owned.is_empty() {
            return self.disown_last(input);
        }
        for (nth, value) in owned.iter().enumerate() {
            let previous = nth.checked_sub(1).and_then(|nth| owned.get(nth)).map_or(0, |value| value.span.end);
            let next = owned.get(nth + 1).map(|value| value.span.start);
            let Some(owner) = self.owner_of(input, value, previous, next, found) else { continue };
            // The value chosen from several attempts may differ from the one in this message.
            let is_from_caller = |fact: &Fact| fact.kind == value.kind && fact.source == Source::Caller;
            let fact = (self.facts.latest(|fact| is_from_caller(fact) && fact.value == value.value)).or_else(|| {
                self.facts.latest(|fact| owned.len() == 1 && is_from_caller(fact) && fact.message == Some(input.index))
            });
            if let Some(fact) = fact.filter(|fact| owner != Owner::Unknown || fact.message == Some(input.index)) {
                self.facts.update(&fact, |fact| fact.owner = owner);
            }
        }
    }

    /// `previous` is where the value before it ends, and `next` where the one after it starts.
    fn owner_of(
        &self,
        input: Input<'_>,
        value: &Candidate,
        previous: usize,
        next: Option<usize>,
        found: &[Candidate],
    ) -> Option<Owner> {
        let (line, Range { start, end }) = (input.line, value.span.clone());
        // The words before the next value are about that one.
        let limit = next.map_or(line.len(), |next| {
            (end..next).find(|&at| line.gap(at).is_break() || line.is_any(at, &[Tag::And, Tag::But])).unwrap_or(end)
        });
        if let Some(owner) = disowned(input, end..limit.min(end + REACH), value.kind) {
            return Some(owner);
        }
        let from = previous.max(start.saturating_sub(REACH));
        let clues = clues(input, from..start, value.kind, found);
        let is_reported = line.hits(from..start, Tag::Whose).any(|hit| hit.is(Qualifier::Reported));
        let asked = self.question.owners.iter().find(|(kind, _)| *kind == value.kind).map(|(_, owner)| *owner);
        let sentence = line.back(start, REACH);
        let answers = sentence.len() <= ANSWER_TOKENS_MAX || (previous > 0 && start - previous <= ANSWER_TOKENS_MAX);
        match clues.last() {
            Some(clue) if clue.owner == Owner::Caller => {
                let is_given = leads_to(line, clue.end..start) || (asked == Some(Owner::Caller) && answers);
                Some(if is_given && !is_reported { Owner::Caller } else { Owner::Unknown })
            }
            Some(clue) if clue.is_direct || clue.end > sentence.start => Some(clue.owner),
            Some(_) => Some(Owner::Unknown),
            None if asked == Some(Owner::Caller) && (!answers || is_reported) => Some(Owner::Unknown),
            None => asked,
        }
    }

    /// Handles "c'est celui de ma fille", said about the number that was just given.
    fn disown_last(&mut self, input: Input<'_>) {
        let is_last = |fact: &Fact| {
            let is_recent = fact.message == self.recent[0] || fact.message == Some(input.index);
            is_contact(fact.kind) && fact.source == Source::Caller && is_recent
        };
        if let Some(fact) = self
            .facts
            .latest(is_last)
            .filter(|_| self.question.slots.iter().all(|slot| is_contact(slot.kind) || slot.vague))
            && let Some(owner) = disowned(input, 0..input.line.len().min(REACH), fact.kind)
        {
            self.facts.update(&fact, |fact| fact.owner = owner);
        }
    }
}

/// The owner, if the words after a value say that it is not the caller's: "…, that's my wife's", "… any more".
fn disowned(input: Input<'_>, span: Range<usize>, kind: Kind) -> Option<Owner> {
    let line = input.line;
    let is_near = |clue: &Clue| {
        // In "…, I no longer have the car" the words are about something else.
        let is_void = |at| line.is_ordinary(at) && !line.is(at, Tag::Topic) || line.within(at, &[Tag::Owner]);
        clue.owner != Owner::Former || (span.start..line.ahead(clue.end, 2).end.min(span.end)).all(is_void)
    };
    let mut clues = clues(input, span.clone(), kind, &[]).into_iter();
    clues.find(|clue| clue.is_direct && clue.owner != Owner::Caller && is_near(clue)).map(|clue| clue.owner)
}

/// The clues in a span about who owns a value of this kind, in order.
fn clues(input: Input<'_>, span: Range<usize>, kind: Kind, found: &[Candidate]) -> Vec<Clue> {
    let line = input.line;
    let cues = input.cues.within(&span).iter().filter(|cue| names(&cue.slot, kind));
    let mut clues: Vec<Clue> = cues.filter_map(|cue| of_cue(input, cue)).collect();
    if is_contact(kind) {
        let own = if input.speaker == Speaker::Caller { Qualifier::Speaker } else { Qualifier::Listener };
        for hit in line.hits(span.clone(), Tag::Owner) {
            let owner = match hit.qualifier {
                Qualifier::Other => Owner::Other,
                Qualifier::Former => Owner::Former,
                // "L'ancien ne marche plus, le nouveau c'est…"
                Qualifier::Current
                    if line.hits(line.back(hit.start, REACH), Tag::Owner).any(|hit| hit.is(Qualifier::Former)) =>
                {
                    Owner::Caller
                }
                qualifier
                    if qualifier == own
                        && line.has_in(line.back(hit.start, 2), Tag::Negation)
                        && !line.gap(hit.start).is_break() =>
                {
                    Owner::Former
                }
                qualifier if qualifier == own => Owner::Caller,
                _ => continue,
            };
            clues.push(Clue { end: hit.end, owner, is_direct: true });
        }
        let roles = line.hits(span.clone(), Tag::Role).map(|role| (role.end, is_possessor(line, role)));
        let people = found.iter().filter(|name| name.kind == Kind::Person && span.contains(&name.span.start));
        let others = roles.chain(people.map(|name| (name.span.end, false)));
        clues.extend(others.map(|(end, is_direct)| Clue { end, owner: Owner::Other, is_direct }));
    }
    // "Not my number" ends where "my number" does, and prevails.
    clues.sort_by_key(|clue| (clue.end, clue.owner != Owner::Caller));
    clues
}

/// Whether a cue for `slot` may name a value of this kind.
fn names(slot: &Slot, kind: Kind) -> bool {
    slot.kind == kind || (kind == Kind::Phone && slot.vague) || (kind, slot.kind) == (Kind::Email, Kind::Address)
}

/// Whether the person is named as an owner, as in "celui de ma fille" or "my wife's".
fn is_possessor(line: &Line<'_>, role: Hit) -> bool {
    let article = line.hit_before(role.start, Tag::The).map_or(role.start, |the| the.start);
    line.follows(article, Tag::Of) || line.follows(role.start, Tag::Of) || line.is_possessive(role.end)
}

/// The owner given around a cue: "mon ancien numéro", "her date of birth", "le contrat de mon père".
fn of_cue(input: Input<'_>, cue: &Cue) -> Option<Clue> {
    let line = input.line;
    let clue = |end, owner| Some(Clue { end, owner, is_direct: true });
    let is_person = |at| line.is_any(at, &[Tag::Role, Tag::Title]);
    let of = line.skip(cue.span.end, Tag::Of);
    if of > cue.span.end && (is_person(line.skip(of, Tag::The)) || line.is(of, Tag::FirstName)) {
        return clue(cue.span.end, Owner::Other);
    }
    let is_modifier = |at| line.within(at, &[Tag::Field, Tag::And, Tag::Reference, Tag::Topic, Tag::Whole, Tag::Owner]);
    let before = line.back(cue.span.start, 8);
    let head = before.clone().rfind(|&at| line.is(at, Tag::Whose) || !is_modifier(at))?;
    if line.is_possessive(head) && line.follows(head, Tag::Role) {
        return clue(cue.span.end, Owner::Other);
    }
    let own = if input.speaker == Speaker::Caller { Qualifier::Speaker } else { Qualifier::Caller };
    let is_former = line.hits(head..cue.span.start, Tag::Owner).any(|hit| hit.is(Qualifier::Former));
    match line.hit(head, Tag::Whose)?.qualifier {
        Qualifier::Other => clue(cue.span.end, Owner::Other),
        whose if whose == own && is_former => clue(cue.span.end, Owner::Former),
        whose if whose == own => clue(cue.span.end, Owner::Caller),
        _ => None,
    }
}

/// Whether only function words stand between "my number" and a value, unlike in "my phone was called by".
fn leads_to(line: &Line<'_>, mut between: Range<usize>) -> bool {
    use Tag::*;
    let empty = [Lead, Filler, Is, The, Of, Field, Reference, Channel, Yes, No, Correction, Courtesy, Hold, Owner];
    between.all(|at| line.within(at, &empty))
}
