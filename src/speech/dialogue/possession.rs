//! Whose a value is. It is the caller's only where the words say so, since their number or address leads to their profile.

use std::ops::Range;

use strum::IntoEnumIterator;

use super::{State, Turn};
use crate::speech::cue::{Cue, Want};
use crate::speech::find::Candidate;
use crate::speech::words::{Hit, Line, Tag};
use crate::speech::{Fact, Kind, Owner, Source, Speaker};

/// How many tokens around a value may tell whose it is.
const REACH: usize = 24;
/// After more words than this, a value is part of a story and no longer the answer.
const ANSWER_TOKENS_MAX: usize = 8;

/// Words that tell whose a value is.
struct Clue {
    end: usize,
    owner: Owner,
    /// They name the value, as "his number" does. Otherwise they only mention someone.
    is_direct: bool,
}

fn is_contact(kind: Kind) -> bool {
    matches!(kind, Kind::Phone | Kind::Email)
}

/// Whose value of each kind these sentences of the agent's ask for, where they say.
pub fn asked_owners(turn: Turn<'_>, asking: &[Range<usize>]) -> Vec<(Kind, Owner)> {
    let of_kind = |kind| {
        let clues: Vec<Clue> = asking.iter().flat_map(|sentence| clues(turn, sentence.clone(), kind, &[])).collect();
        let is_direct = |owner: &Owner| clues.iter().any(|clue| clue.is_direct && clue.owner == *owner);
        let direct = [Owner::Other, Owner::Former, Owner::Caller].into_iter().find(is_direct);
        Some((kind, direct.or(clues.last().map(|clue| clue.owner))?))
    };
    Kind::iter().filter(|kind| kind.has_owner()).filter_map(of_kind).collect()
}

impl State {
    /// Marks the facts that the values of a caller's message gave. With no clue, a correction keeps the old value's owner.
    pub(super) fn mark_owners(&mut self, turn: Turn<'_>, found: &[Candidate]) {
        let owned: Vec<&Candidate> = found.iter().filter(|value| value.kind.has_owner()).collect();
        if owned.is_empty() {
            return self.disown_last(turn);
        }
        for (nth, value) in owned.iter().enumerate() {
            let previous = nth.checked_sub(1).and_then(|nth| owned.get(nth)).map_or(0, |value| value.span.end);
            let next = owned.get(nth + 1).map(|value| value.span.start);
            let Some(owner) = self.owner_of(turn, value, previous, next, found) else { continue };
            // Weighing attempts may have left a value other than this hearing.
            let is_told = |fact: &Fact| fact.kind == value.kind && fact.source == Source::Caller;
            let fact = (self.ledger.latest(|fact| is_told(fact) && fact.value == value.value)).or_else(|| {
                self.ledger.latest(|fact| owned.len() == 1 && is_told(fact) && fact.message == Some(turn.index))
            });
            if let Some(fact) = fact.filter(|fact| owner != Owner::Unknown || fact.message == Some(turn.index)) {
                self.ledger.update(&fact, |fact| fact.owner = owner);
            }
        }
    }

    /// `previous` is where the value before it ends, and `next` where the one after it starts.
    fn owner_of(
        &self,
        turn: Turn<'_>,
        value: &Candidate,
        previous: usize,
        next: Option<usize>,
        found: &[Candidate],
    ) -> Option<Owner> {
        let (line, Range { start, end }) = (turn.line, value.span.clone());
        // The words before the next value are about that one.
        let limit = next.map_or(line.len(), |next| {
            (end..next).find(|&at| line.gap(at).is_break() || line.is_any(at, &[Tag::And, Tag::But])).unwrap_or(end)
        });
        if let Some(owner) = disowned(turn, end..limit.min(end + REACH), value.kind) {
            return Some(owner);
        }
        let from = previous.max(start.saturating_sub(REACH));
        let clues = clues(turn, from..start, value.kind, found);
        let is_reported = line.hits(from..start, Tag::Whose).any(|hit| hit.value == "reported");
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

    /// "C'est celui de ma fille", said of the number just given.
    fn disown_last(&mut self, turn: Turn<'_>) {
        let is_last = |fact: &Fact| {
            let is_recent = fact.message == self.recent[0] || fact.message == Some(turn.index);
            is_contact(fact.kind) && fact.source == Source::Caller && is_recent
        };
        if let Some(fact) = self
            .ledger
            .latest(is_last)
            .filter(|_| self.question.wants.iter().all(|want| is_contact(want.kind) || want.vague))
            && let Some(owner) = disowned(turn, 0..turn.line.len().min(REACH), fact.kind)
        {
            self.ledger.update(&fact, |fact| fact.owner = owner);
        }
    }
}

/// What the words after a value say against its being the caller's: "…, that's my wife's", "… any more".
fn disowned(turn: Turn<'_>, span: Range<usize>, kind: Kind) -> Option<Owner> {
    let line = turn.line;
    let is_near = |clue: &Clue| {
        // In "…, I no longer have the car" the words are about something else.
        let is_void = |at| line.is_ordinary(at) && !line.is(at, Tag::Topic) || line.within(at, &[Tag::Owner]);
        clue.owner != Owner::Former || (span.start..line.ahead(clue.end, 2).end.min(span.end)).all(is_void)
    };
    let mut clues = clues(turn, span.clone(), kind, &[]).into_iter();
    clues.find(|clue| clue.is_direct && clue.owner != Owner::Caller && is_near(clue)).map(|clue| clue.owner)
}

/// The clues in a span to whose a value of this kind is, in order.
fn clues(turn: Turn<'_>, span: Range<usize>, kind: Kind, found: &[Candidate]) -> Vec<Clue> {
    let line = turn.line;
    let cues = turn.cues.within(&span).iter().filter(|cue| names(&cue.want, kind));
    let mut clues: Vec<Clue> = cues.filter_map(|cue| of_cue(turn, cue)).collect();
    if is_contact(kind) {
        let own = if turn.speaker == Speaker::Caller { "speaker" } else { "listener" };
        for hit in line.hits(span.clone(), Tag::Owner) {
            let owner = match hit.value {
                "other" => Owner::Other,
                "former" => Owner::Former,
                // "L'ancien ne marche plus, le nouveau c'est…"
                "current" if line.hits(line.back(hit.start, REACH), Tag::Owner).any(|hit| hit.value == "former") => {
                    Owner::Caller
                }
                value
                    if value == own
                        && line.has_in(line.back(hit.start, 2), Tag::Negation)
                        && !line.gap(hit.start).is_break() =>
                {
                    Owner::Former
                }
                value if value == own => Owner::Caller,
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

/// Whether a cue for `want` may name a value of this kind.
fn names(want: &Want, kind: Kind) -> bool {
    want.kind == kind || (kind == Kind::Phone && want.vague) || (kind, want.kind) == (Kind::Email, Kind::Address)
}

/// "Celui de ma fille", "my wife's".
fn is_possessor(line: &Line<'_>, role: Hit) -> bool {
    let article = line.hit_before(role.start, Tag::The).map_or(role.start, |the| the.start);
    line.follows(article, Tag::Of) || line.follows(role.start, Tag::Of) || line.is_possessive(role.end)
}

/// Whose the fact that a cue names is: "mon ancien numéro", "her date of birth", "le contrat de mon père".
fn of_cue(turn: Turn<'_>, cue: &Cue) -> Option<Clue> {
    let line = turn.line;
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
    let own = if turn.speaker == Speaker::Caller { "speaker" } else { "caller" };
    let is_former = line.hits(head..cue.span.start, Tag::Owner).any(|hit| hit.value == "former");
    match line.hit(head, Tag::Whose)?.value {
        "other" => clue(cue.span.end, Owner::Other),
        whose if whose == own && is_former => clue(cue.span.end, Owner::Former),
        whose if whose == own => clue(cue.span.end, Owner::Caller),
        _ => None,
    }
}

/// Whether only empty words stand between "my number" and a value, as against "my phone was called by".
fn leads_to(line: &Line<'_>, mut between: Range<usize>) -> bool {
    use Tag::*;
    let empty = [Lead, Filler, Is, The, Of, Field, Reference, Channel, Yes, No, Correction, Courtesy, Hold, Owner];
    between.all(|at| line.within(at, &empty))
}
