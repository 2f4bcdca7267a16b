//! Whose fact the agent asks for. The answer about a son, a payee or a street must not replace the caller's own.

use std::ops::Range;

use super::possession::is_named_owner;
use super::{Input, State};
use crate::speech::Kind;
use crate::speech::cue::{Cue, SOMEONE_ELSE, Slot};
use crate::speech::find::Candidate;
use crate::speech::words::{Hit, Line, Qualifier, Tag, Term, label};

impl State {
    /// Marks the slots that are about someone other than the caller.
    pub(super) fn attribute(&self, input: Input<'_>, asking: &[Range<usize>], slots: &mut [Slot]) {
        let line = input.line;
        // The subject is a third person if the last question asked about one, or the last answer named one.
        let is_of_other = self.question.slots.iter().any(|slot| slot.kind == Kind::Person || is_others_birth(slot))
            || self.facts.latest(|fact| fact.kind == Kind::Person && fact.message == self.recent[0]).is_some();
        let asks_again = line.has(Tag::Again) && !is_of_other;
        for slot in slots {
            let mut cues = asking.iter().flat_map(|sentence| input.cues.within(sentence));
            let Some(cue) = cues.find(|cue| cue.slot.kind == slot.kind) else {
                // "Comment s'appelle-t-il ?" asks for a name without a cue, and in the third person.
                if slot.kind == Kind::Name
                    && line
                        .all(Tag::Named)
                        .any(|named| line.within(named.start, &[Tag::Asks]) && line.gap(named.end).is_tight())
                {
                    slot.kind = Kind::Person;
                }
                continue;
            };
            let whose = whose(line, cue);
            if whose == Some(Qualifier::Caller) {
                continue;
            }
            let is_others = whose == Some(Qualifier::Other) || is_named_owner(line, cue.span.start.wrapping_sub(1));
            match slot.kind {
                Kind::Name if is_others || (!asks_again && self.knows_whole_name()) => {
                    (slot.kind, slot.label) = (Kind::Person, None);
                }
                Kind::BirthDate if slot.label.is_none() && (is_others || (is_of_other && self.knows_birth_date())) => {
                    slot.label = Some(SOMEONE_ELSE.to_owned());
                }
                _ => {}
            }
        }
    }

    /// Whether a name is someone else's although it follows an introduction, as in "he said my name is John".
    pub(super) fn is_quoted_name(&self, line: &Line<'_>, start: usize) -> bool {
        let is_reported = line.hits(0..start, Tag::Whose).any(|hit| hit.is(Qualifier::Reported));
        let is_unasked = self.question.slots.iter().all(|slot| slot.kind != Kind::Name);
        let is_of_other = is_reported || line.has_in(0..start, Tag::Role);
        is_of_other && is_unasked && self.knows_whole_name() && !line.has(Tag::Correction)
    }

    pub(super) fn knows_whole_name(&self) -> bool {
        let is_whole = |name: &str| name.contains(' ') && self.name_part.is_none();
        self.facts.latest(|fact| fact.kind == Kind::Name && !fact.uncertain && is_whole(&fact.value)).is_some()
    }

    fn knows_birth_date(&self) -> bool {
        self.facts.latest(|fact| fact.kind == Kind::BirthDate && !fact.uncertain).is_some()
    }
}

pub fn is_others_birth(slot: &Slot) -> bool {
    slot.kind == Kind::BirthDate && slot.label.is_some()
}

/// The possessive before a cue, or before the list that it is in: "votre nom et date de naissance".
pub fn whose(line: &Line<'_>, cue: &Cue) -> Option<Qualifier> {
    let possessive = line.hits(line.back(cue.span.start, 8), Tag::Whose).last()?;
    let is_in_list = |at| line.within(at, &[Tag::Field, Tag::And, Tag::Reference, Tag::Topic, Tag::Whole]);
    (possessive.end..cue.span.start).all(is_in_list).then_some(possessive.qualifier)
}

/// Whether a question for the same kind of fact as the last is about another one: "and the delivery postcode?"
pub fn asks_for_another(input: Input<'_>, sentence: &Range<usize>) -> bool {
    let line = input.line;
    let is_qualified = |cue: &Cue| whose(line, cue) == Some(Qualifier::Other) || is_of_something(line, &cue.span);
    let has_failed = [Tag::Again, Tag::Negation, Tag::Correction, Tag::Problem].into_iter().any(|tag| line.has(tag));
    !has_failed
        && (line.is(line.skip_all(sentence.start, &[Tag::Filler, Tag::Courtesy, Tag::Yes]), Tag::And)
            || line.has_in(sentence.clone(), Tag::Role)
            || input.cues.within(sentence).iter().any(is_qualified))
}

/// Whether a noun qualifies the cue, as in "le code postal du chantier" or "group number".
fn is_of_something(line: &Line<'_>, cue: &Range<usize>) -> bool {
    use Tag::{Courtesy, Filler, Lead, Request, Stop, The, Whole, Yes};
    let is_noun = |at| line.is_word(at) && !line.within(at, &[Stop, The, Whole, Request, Lead, Filler, Yes, Courtesy]);
    let of = line.skip(cue.end, Tag::Of);
    (of > cue.end && is_noun(line.skip(of, The)))
        || (line.language.rules.modifier_before_noun
            && !line.gap(cue.start).is_break()
            && is_noun(cue.start.wrapping_sub(1)))
}

/// Whether "name" means the name of a thing, as in "le nom de la rue" or "the company name".
pub fn names_a_thing(line: &Line<'_>, name: &Range<usize>) -> bool {
    let is_thing = |at| line.is_word(at) && !line.is_any(at, &[Tag::Topic, Tag::Field, Tag::Stop, Tag::Measure]);
    let of = line.skip(name.end, Tag::Of);
    let before = name.start.wrapping_sub(1);
    let is_compound =
        line.language.rules.modifier_before_noun && line.is(before, Tag::Common) && line.follows(before, Tag::The);
    (of > name.end && is_thing(line.skip(of, Tag::The)) && !line.is(line.skip(of, Tag::The) + 1, Tag::Topic))
        || (is_compound && is_thing(before))
}

/// Whether the question is about this person's fact: "le nom de votre fille", "your host's name".
pub fn owns(line: &Line<'_>, role: &Hit) -> bool {
    let article = line.hit_before(role.start, Tag::The).map_or(role.start, |the| the.start);
    line.has_in(line.back(role.start, 3), Tag::Of)
        || line.follows(article, Tag::Named)
        || line.is(line.skip(role.end, Tag::Is), Tag::Field)
}

/// The party whose name a question asks for: "le nom de l'assuré", "the policyholder's name".
pub fn party_named(input: Input<'_>, sentence: &Range<usize>) -> Option<&'static str> {
    let line = input.line;
    let mut names = input.cues.within(sentence).iter().filter(|cue| cue.slot.kind == Kind::Name);
    if names.any(|name| whose(line, name) == Some(Qualifier::Caller)) {
        return None;
    }
    let is_named = |party: &Hit| owns(line, party) || line.is(party.start, Tag::Field);
    line.hits(sentence.clone(), Tag::Party).find(is_named).map(|party| party.value)
}

/// Attributes names and birth dates. A name goes to the party asked about, unless the caller says that they are that party.
pub fn attribute_names(line: &Line<'_>, found: &mut [Candidate], slots: &[Slot], is_opening: bool) {
    for birth in found.iter_mut().filter(|value| value.kind == Kind::BirthDate) {
        if line.hits(line.back(birth.span.start, 5), Tag::Owner).any(|hit| hit.is(Qualifier::Other)) {
            (birth.kind, birth.label) = (Kind::Date, Some(format!("birth of {SOMEONE_ELSE}")));
        }
    }
    let asks_own = slots.iter().any(|slot| slot.kind == Kind::Name);
    let asked = slots.iter().find(|slot| slot.kind == Kind::Person && !asks_own);
    let is_name = |value: &Candidate| matches!(value.kind, Kind::Name | Kind::Person);
    let says_self = line.all(Tag::Owner).any(|hit| {
        hit.is(Qualifier::Myself) || (hit.is(Qualifier::Speaker) && hit.start == 0 && line.gap(hit.end).is_break())
    });
    let is_only_name = found.iter().filter(|value| is_name(value)).count() == 1;
    let is_self = says_self && !line.has(Tag::Role) && is_only_name;
    // "Who will drive?" "Me, Joanne Reed".
    let opening = line.skip_all(0, &[Tag::Filler, Tag::Lead]);
    let is_me = line
        .hit(opening, Tag::Privacy)
        .is_some_and(|me| me.is(Qualifier::Privacy(Term::Me)) && line.gap(me.end).is_break());
    for name in found.iter_mut().filter(|value| is_name(value)) {
        let before = line.back(name.span.start, 10);
        let intro = line.hits(before.clone(), Tag::Intro).last().map(|intro| intro.qualifier);
        let is_introduced =
            matches!(intro, Some(Qualifier::Sure | Qualifier::Myself)) || line.is(name.span.end, Tag::Outro);
        let holds_contract = intro == Some(Qualifier::Booking)
            && !asks_own
            && line.hits(before, Tag::Topic).any(|topic| label::is_held(topic.value));
        let is_introduction = (is_opening || is_me)
            && (is_only_name || is_me && name.span.start <= opening + 1)
            && introduces_caller(line, name, is_me);
        (name.kind, name.label) = match (name.kind, asked) {
            (Kind::Person, Some(_)) if is_self || (is_me && is_introduction) => (Kind::Name, None),
            (Kind::Person, Some(slot)) => (Kind::Person, name.label.take().or_else(|| slot.label.clone())),
            (Kind::Person, None) if is_introduction => (Kind::Name, None),
            _ if is_self || is_introduced => continue,
            (Kind::Name, Some(slot)) => (Kind::Person, slot.label.clone()),
            (Kind::Name, None) if holds_contract => (Kind::Person, Some(label::HOLDER.to_owned())),
            _ => continue,
        };
    }
}

/// Whether a full name is a clause of its own, as callers introduce themselves: "…. Nadia Cherif, contrat…", "it's Martin
/// Ashby". Nobody else may have been mentioned before it, unless the message opens with "me".
fn introduces_caller(line: &Line<'_>, name: &Candidate, is_me: bool) -> bool {
    let Range { start, end } = name.span;
    let is_announced = line.hit_before(start, Tag::Intro).is_some_and(|intro| intro.is(Qualifier::Weak));
    let opens = is_announced
        || line.gap(start).is_break()
        || line.follows(start, Tag::Filler)
        || line.follows(start, Tag::Courtesy);
    let is_subject =
        line.hit(end, Tag::Clause).is_some_and(|clause| clause.is(Qualifier::Relative)) || line.is_possessive(end);
    let ends = line.gap(end).is_break()
        || line.is_any(end, &[Tag::And, Tag::Filler, Tag::Reference])
        || (is_announced && line.is(end, Tag::At));
    let mentions_other = line.has_in(0..end, Tag::Role)
        || line.has_in(0..start, Tag::Behalf) && line.has(Tag::Party)
        || [Tag::Pronoun, Tag::Whose]
            .into_iter()
            .any(|tag| line.hits(line.back(start, 4), tag).any(|hit| hit.is(Qualifier::Other)));
    name.label.is_none() && name.value.contains(' ') && opens && ends && !is_subject && (is_me || !mentions_other)
}
