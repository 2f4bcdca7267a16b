//! Decides who owns a value. It is the caller's only if the words say so, because a contact opens their profile.

use std::ops::Range;

use strum::IntoEnumIterator;

use super::purpose::is_content;
use super::{Input, State};
use crate::speech::cue::{Cue, Slot};
use crate::speech::find::Candidate;
use crate::speech::words::{Gap, Hit, Line, Qualifier, Tag, label};
use crate::speech::{Fact, Kind, Owner, Source, Speaker};

/// How many tokens around a value may tell whose it is.
const REACH: usize = 24;
/// How many tokens before a value a mere mention of someone makes it theirs.
const MENTION_REACH: usize = 5;
/// After more words than this, a value is part of a story and no longer the answer.
const ANSWER_TOKENS_MAX: usize = 8;

/// Words that tell whose a value is.
struct Clue {
    end: usize,
    owner: Owner,
    /// The words refer to the value itself, as "his number" does, instead of only mentioning someone.
    is_direct: bool,
}

fn is_postal(kind: Kind) -> bool {
    matches!(kind, Kind::Address | Kind::Postcode)
}

fn is_reference(kind: Kind) -> bool {
    matches!(kind, Kind::Identifier | Kind::Iban | Kind::BirthDate)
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

/// Whether a question asks for a way to reach the caller without saying "your": "and a mobile number?", "where shall I
/// send the label?"
fn asks_for_contact(input: Input<'_>, sentence: &Range<usize>, kind: Kind) -> bool {
    let line = input.line;
    let mut cues =
        input.cues.within(sentence).iter().filter(|cue| names(&cue.slot, kind) && cue.slot.kind != Kind::Address);
    let is_any = |cue: &Cue| line.follows(cue.span.start, Tag::Article) && !is_qualified(line, cue);
    let asks_where = line.hits(sentence.clone(), Tag::Owner).any(|hit| hit.is(Qualifier::Question));
    is_contact(kind) && (cues.any(is_any) || asks_where)
}

/// Whether a question asks for the caller's own value without naming it: "et le vôtre ?"
pub fn asks_for_theirs(line: &Line<'_>, sentence: &Range<usize>) -> bool {
    let is_pronoun =
        |hit: Hit| hit.is(Qualifier::Listener) && line.is(hit.start, Tag::The) || line.is(hit.start, Tag::Whose);
    line.hits(sentence.clone(), Tag::Owner).any(is_pronoun)
}

impl State {
    /// The slot of the value with an owner that the caller gave last.
    pub(super) fn last_given(&self) -> Option<Slot> {
        let fact = self.facts.latest(|fact| fact.kind.has_owner() && self.recent.contains(&fact.message))?;
        let label = fact.label.clone().filter(|_| fact.kind == Kind::Identifier);
        Some(Slot { kind: fact.kind, label, vague: false })
    }

    /// Adds the owners that a question implies, to those that it names.
    pub(super) fn imply_owners(&self, input: Input<'_>, asking: &[Range<usize>], owners: &mut Vec<(Kind, Owner)>) {
        let is_of_other = |fact: &Fact| {
            (fact.kind == Kind::Person || fact.owner == Owner::Other) && self.recent.contains(&fact.message)
        };
        let is_alone = !self.calls_for_another && self.facts.latest(is_of_other).is_none();
        let asks_for_new =
            asking.iter().any(|it| input.line.hits(it.clone(), Tag::Owner).any(|hit| hit.is(Qualifier::Current)));
        for kind in [Kind::Phone, Kind::Email, Kind::Address] {
            // "And the new one?" follows the caller's former one.
            let is_former =
                |fact: &Fact| (fact.kind, fact.owner, fact.message) == (kind, Owner::Former, self.recent[0]);
            let is_implied = (asks_for_new && self.facts.latest(is_former).is_some())
                || (is_alone && asking.iter().any(|sentence| asks_for_contact(input, sentence, kind)));
            if is_implied && owners.iter().all(|(named, _)| *named != kind) {
                owners.push((kind, Owner::Caller));
            }
        }
    }

    /// Sets the owner of the facts from a caller's message. Without a clue, a correction keeps the old value's owner.
    pub(super) fn mark_owners(&mut self, input: Input<'_>, found: &[Candidate]) {
        let owned: Vec<&Candidate> = found.iter().filter(|value| value.kind.has_owner()).collect();
        if owned.is_empty() {
            return self.disown_last(input);
        }
        for (nth, value) in owned.iter().enumerate() {
            let previous = nth.checked_sub(1).and_then(|nth| owned.get(nth)).map_or(0, |value| value.span.end);
            let next = owned.get(nth + 1).map(|value| value.span.start);
            // A postcode belongs with the address before it.
            let street = nth.checked_sub(1).and_then(|nth| owned.get(nth)).filter(|street| {
                (street.kind, value.kind) == (Kind::Address, Kind::Postcode)
                    && value.span.start <= previous + ANSWER_TOKENS_MAX
            });
            let is_just_given = |fact: &Fact| {
                let is_asked_with = value.kind == Kind::Postcode && self.question.owners.is_empty() && owned.len() == 1;
                is_asked_with && fact.kind == Kind::Address && fact.message == self.recent[0]
            };
            let of_street = match street {
                Some(street) => self.facts.latest(|fact| fact.value == street.value),
                None => self.facts.latest(is_just_given),
            };
            let owner =
                of_street.map(|street| street.owner).or_else(|| self.owner_of(input, value, previous, next, found));
            let Some(owner) = owner else { continue };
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
            let is_pause = |&at: &usize| line.gap(at).is_break() || line.is_any(at, &[Tag::And, Tag::But]);
            let is_relative = line.hit(end, Tag::Clause).is_some_and(|hit| hit.is(Qualifier::Relative));
            (end + usize::from(is_relative)..next).find(is_pause).unwrap_or(end)
        });
        if let Some(owner) = disowned(input, end..limit.min(end + REACH), value.kind) {
            return Some(owner);
        }
        // "…, c'est chez moi".
        let claim = line.hit(line.skip_all(end, &[Tag::Lead, Tag::Is]), Tag::Home);
        if value.kind == Kind::Address
            && claim.is_some_and(|home| home.is(Qualifier::Speaker) && home.start > end && home.end <= limit)
        {
            return Some(Owner::Caller);
        }
        if is_contact(value.kind) && is_described_otherwise(line, end) {
            return Some(Owner::Unknown);
        }
        let from = previous.max(start.saturating_sub(REACH));
        let mut clues = clues(input, from..start, value.kind, found);
        // A reference is often given in a story about other people, so only the nearest words say whose it is.
        clues.retain(|clue| !is_reference(value.kind) || clue.is_direct || start.saturating_sub(clue.end) <= 4);
        let is_reported = line.hits(from..start, Tag::Whose).any(|hit| hit.is(Qualifier::Reported));
        let asked = self.question.owners.iter().find(|(kind, _)| *kind == value.kind).map(|(_, owner)| *owner);
        let sentence = line.back(start, REACH);
        // The question is answered by the first value of its kind, unless that one was taken back.
        let is_second = found.iter().any(|first| {
            first.kind == value.kind
                && first.span.end <= start
                && self.facts.latest(|fact| fact.value == first.value).is_some()
        });
        let is_about_nobody = !line.has(Tag::Role) && line.all(Tag::Pronoun).all(|hit| !hit.is(Qualifier::Other));
        let is_close = sentence.len() <= if is_about_nobody { 2 * ANSWER_TOKENS_MAX } else { ANSWER_TOKENS_MAX }
            || (previous > 0 && start.saturating_sub(previous) <= ANSWER_TOKENS_MAX);
        let answers = is_close && !is_second;
        match clues.last() {
            Some(clue) if clue.owner == Owner::Caller => {
                let is_given = leads_to(line, clue.end..start)
                    || (is_postal(value.kind) && start.saturating_sub(clue.end) <= 4)
                    || (asked == Some(Owner::Caller) && answers);
                Some(if is_given && !is_reported { Owner::Caller } else { Owner::Unknown })
            }
            Some(clue)
                if clue.is_direct || (clue.end > sentence.start && start.saturating_sub(clue.end) <= MENTION_REACH) =>
            {
                Some(clue.owner)
            }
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
            && let Some(owner) = disowned(input, 0..input.line.len().min(REACH), fact.kind).or_else(|| {
                let is_unasked = self.question.text.is_empty() || !self.question.read_back.is_empty();
                (is_unasked && is_described_otherwise(input.line, 0)).then_some(Owner::Unknown)
            })
        {
            self.facts.update(&fact, |fact| fact.owner = owner);
        }
    }
}

/// Whether the words after a number say what it is, in terms that the rules do not know: "…, that's the hotel reception".
fn is_described_otherwise(line: &Line<'_>, end: usize) -> bool {
    use Tag::*;
    let start = line.skip_all(end, &[Filler, Yes, But]);
    let is_relative = line.hit(start, Clause).is_some_and(|hit| hit.is(Qualifier::Relative)) && !line.is(start, Lead);
    let link = if is_relative { line.skip(start, Clause) } else { start };
    let article = line.skip_all(link, &[Lead, Is, At, Of, InTown]);
    let noun = line.skip(line.skip(article, The), Article);
    let is_known =
        |at| line.within(at, &[Field, Reference, Channel, Owner, Whole, DayPart, Weekday, Day, Topic, Clause]);
    let is_unknown = |at| is_content(line, at) && !is_known(at) && line.number_over(at).is_none();
    article > link && noun > article && line.gap(noun) != Gap::Sentence && is_unknown(noun)
}

/// Whether a word that the rules do not know narrows a cue: "emergency contact number", "numéro d'urgence".
fn is_qualified(line: &Line<'_>, cue: &Cue) -> bool {
    use Tag::*;
    let is_postal = is_postal(cue.slot.kind);
    let is_unknown = |at| {
        let is_known = line.within(at, &[Field, Reference, Channel, Owner, Home, Whole, Whose, Request, Again]);
        // "Your account e-mail" is the caller's, but "your delivery address" may be anyone's.
        is_content(line, at) && !is_known && (is_postal || !line.within(at, &[Topic]))
    };
    let of = line.skip(cue.span.end, Of);
    let before = cue.span.start.wrapping_sub(1);
    let is_compound = line.language.rules.modifier_before_noun && !line.gap(cue.span.start).is_break();
    let is_noun = line.is(cue.span.end - 1, Reference) || line.follows(cue.span.end, Field);
    (cue.slot.vague && is_unknown(cue.span.end - 1))
        || (of > cue.span.end && is_unknown(line.skip(of, The)))
        || (is_compound && is_noun && !line.within(cue.span.start, &[Owner, Home]) && is_unknown(before))
        || (is_compound && line.follows(before, Whose) && is_unknown(before))
}

/// The owner, if the words after a value say that it is not the caller's: "…, that's my wife's", "… any more".
fn disowned(input: Input<'_>, span: Range<usize>, kind: Kind) -> Option<Owner> {
    let line = input.line;
    let is_near = |clue: &Clue| {
        // In "…, I no longer have the car" the words are about something else.
        let is_void = |at| line.is_ordinary(at) && !line.is(at, Tag::Topic) || line.within(at, &[Tag::Owner]);
        // The words after an address or a reference are soon about something else.
        if !is_contact(kind) && clue.end > span.start + ANSWER_TOKENS_MAX {
            return false;
        }
        clue.owner != Owner::Former || (span.start..line.ahead(clue.end, 2).end.min(span.end)).all(is_void)
    };
    let mut clues = clues(input, span.clone(), kind, &[]).into_iter();
    clues
        .find(|clue| clue.is_direct && matches!(clue.owner, Owner::Other | Owner::Former) && is_near(clue))
        .map(|clue| clue.owner)
}

/// The clues in a span about who owns a value of this kind, in order.
fn clues(input: Input<'_>, span: Range<usize>, kind: Kind, found: &[Candidate]) -> Vec<Clue> {
    let line = input.line;
    let cues = input.cues.within(&span).iter().filter(|cue| names(&cue.slot, kind));
    let mut clues: Vec<Clue> = cues.filter_map(|cue| of_cue(input, cue)).collect();
    let tag = if is_postal(kind) { Tag::Home } else { Tag::Owner };
    let own = if input.speaker == Speaker::Caller { Qualifier::Speaker } else { Qualifier::Listener };
    for hit in line.hits(span.clone(), tag) {
        let owner = match hit.qualifier {
            Qualifier::Other => Owner::Other,
            Qualifier::Former => Owner::Former,
            // "L'ancien ne marche plus, le nouveau c'est…"
            Qualifier::Current if line.hits(0..hit.start, Tag::Owner).any(|hit| hit.is(Qualifier::Former)) => {
                Owner::Caller
            }
            qualifier
                if qualifier == own
                    && line.has_in(line.back(hit.start, if is_postal(kind) { 1 } else { 2 }), Tag::Negation)
                    && !line.gap(hit.start).is_break() =>
            {
                Owner::Former
            }
            qualifier if qualifier == own => Owner::Caller,
            _ => continue,
        };
        // Of these phrases, only a pronoun such as "mine" or "hers" can be about a reference.
        let is_pronoun = hit.end - hit.start <= 3 && owner != Owner::Former && !line.is(hit.end - 1, Tag::At);
        clues.push(Clue { end: hit.end, owner, is_direct: !is_reference(kind) || is_pronoun });
    }
    // In "what number should the driver ring?" the driver owns nothing.
    let is_user =
        |role: &Hit| input.speaker == Speaker::Agent && label::is_staff(role.value) && !is_possessor(line, *role);
    let roles = line
        .hits(span.clone(), Tag::Role)
        .filter(|role| !is_user(role))
        .map(|role| (role.end, is_possessor(line, role)));
    // What comes right after the caller's name goes with it: "Carla Reed, at 12 Elm Road".
    let own_names = found.iter().filter(|name| name.kind == Kind::Name && span.contains(&name.span.start));
    let is_next = |name: &&Candidate| line.skip_all(name.span.end, &[Tag::At, Tag::Filler]) >= span.end;
    clues.extend(own_names.filter(is_next).map(|_| Clue { end: span.end, owner: Owner::Caller, is_direct: true }));
    let people = found.iter().filter(|name| name.kind == Kind::Person && span.contains(&name.span.start));
    let others = roles.chain(people.map(|name| (name.span.end, false)));
    clues.extend(others.map(|(end, is_direct)| Clue { end, owner: Owner::Other, is_direct }));
    let mut cues = input.cues.within(&span).iter().filter(|cue| names(&cue.slot, kind) && !is_reference(kind));
    if let Some(cue) = cues.rfind(|cue| is_qualified(line, cue)) {
        let is_about_cue = |clue: &&mut Clue| input.speaker == Speaker::Agent || clue.end <= cue.span.end;
        let own = clues.iter_mut().filter(|clue| clue.owner == Owner::Caller);
        own.filter(is_about_cue).for_each(|clue| clue.owner = Owner::Unknown);
    }
    // "Not my number" ends where "my number" does, and prevails.
    clues.sort_by_key(|clue| (clue.end, clue.owner != Owner::Caller));
    clues
}

/// Whether a cue for `slot` may name a value of this kind.
fn names(slot: &Slot, kind: Kind) -> bool {
    slot.kind == kind
        || (kind == Kind::Phone && slot.vague)
        || (slot.kind == Kind::Address && matches!(kind, Kind::Email | Kind::Postcode))
}

/// Whether the person is named as an owner, as in "celui de ma fille" or "my wife's".
fn is_possessor(line: &Line<'_>, role: Hit) -> bool {
    let article = line.hit_before(role.start, Tag::The).map_or(role.start, |the| the.start);
    line.follows(article, Tag::Of)
        || (line.follows(article, Tag::At) && line.follows(article.wrapping_sub(1), Tag::Field))
        || line.follows(role.start, Tag::Of)
        || line.is_possessive(role.end)
}

/// Whether the possessive ending at this token follows a person: "my wife's", "Ingrid's".
pub fn is_named_owner(line: &Line<'_>, at: usize) -> bool {
    let owner = at.wrapping_sub(1);
    let is_name = line.is_proper(owner) || (line.is(owner, Tag::FirstName) && !line.is_ordinary(owner));
    line.is_possessive(at) && (line.follows(at, Tag::Role) || (is_name && line.gap(at) == Gap::Apostrophe))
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
    let is_modifier =
        |at| line.within(at, &[Tag::Field, Tag::And, Tag::Reference, Tag::Topic, Tag::Whole, Tag::Owner, Tag::Home]);
    let before = line.back(cue.span.start, 8);
    let head = before.clone().rfind(|&at| line.is(at, Tag::Whose) || !is_modifier(at))?;
    if is_named_owner(line, head) {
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
    let empty =
        [Lead, Filler, Is, The, Of, Field, Reference, Channel, Yes, No, Correction, Courtesy, Hold, Owner, Home];
    between.all(|at| line.within(at, &empty))
}
