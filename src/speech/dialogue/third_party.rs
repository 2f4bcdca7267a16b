//! Names and birth dates that look like the caller's own and are someone else's. Taken for the caller's, they would
//! open that person's profile, so a doubt is settled against the caller.

use std::ops::Range;

use super::owner::whose;
use super::{Input, State};
use crate::speech::cue::{Cue, SOMEONE_ELSE, Slot};
use crate::speech::find::Candidate;
use crate::speech::words::{Gap, Hit, Line, Qualifier, Tag, fold, label};
use crate::speech::{Kind, Owner};

impl State {
    /// Takes out of the caller's names those that are of someone else, and notes whether they call for someone else.
    pub(super) fn set_others_apart(&mut self, input: Input<'_>, found: &mut Vec<Candidate>) {
        let line = input.line;
        found.retain(|name| name.kind != Kind::Name || !self.is_greeted(line, name));
        self.calls_for_another |= calls_for_another(line);
        // "Is that you?" "No, I'm her husband", or "that's my mother's name, I'm her son".
        let disowns_name = line.is(line.skip_all(0, &[Tag::Filler]), Tag::No)
            || input
                .cues
                .0
                .iter()
                .any(|cue| cue.slot.kind == Kind::Name && line.has_in(line.back(cue.span.start, 2), Tag::Role));
        if disowns_name
            && says_is_relative(line)
            && let Some(name) = self.facts.latest(|fact| fact.kind == Kind::Name && fact.message == self.recent[0])
        {
            self.facts.update(&name, |fact| (fact.kind, fact.owner) = (Kind::Person, Owner::Other));
        }
        let starts: Vec<usize> = found.iter().map(|value| value.span.start).collect();
        for name in found.iter_mut().filter(|name| matches!(name.kind, Kind::Name | Kind::Person)) {
            let role = role_after(line, &name.span).filter(|role| !starts.contains(&role.end));
            let is_behalf = line.hit_before(before_title(line, name.span.start), Tag::Behalf).is_some();
            let is_denied = line.follows(before_title(line, name.span.start), Tag::Not)
                && line.follows(name.span.start.wrapping_sub(1), Tag::Intro);
            if name.kind == Kind::Name && (role.is_some() || is_denied || is_behalf || is_possessor(line, &name.span)) {
                (name.kind, name.label) = (Kind::Person, role.map(|role| role.value.to_owned()));
                self.calls_for_another = true;
            }
            self.calls_for_another |= is_behalf;
        }
        if self.calls_for_another && self.question.slots.iter().all(|slot| slot.kind != Kind::BirthDate) {
            for birth in found.iter_mut().filter(|birth| birth.kind == Kind::BirthDate && !is_speakers(line, birth)) {
                (birth.kind, birth.label) = (Kind::Date, Some(format!("birth of {SOMEONE_ELSE}")));
            }
        }
    }

    /// Gives to someone else the name or the birth date that the agent asks for without saying "your".
    pub(super) fn attribute_to_third_party(&self, input: Input<'_>, asking: &[Range<usize>], slots: &mut [Slot]) {
        let line = input.line;
        let cues = || asking.iter().flat_map(|sentence| input.cues.within(sentence));
        // "What name is the policy under?", but not "to find your policy, may I have a name?"
        let names_holder = |name: &Cue| {
            let mut held = cues().filter(|cue| cue.is_topic && cue.slot.label.as_deref().is_some_and(label::is_held));
            let is_linked = |topic: &Cue| {
                let between = topic.span.end.min(name.span.end)..topic.span.start.max(name.span.start);
                between.len() <= 4 && !between.into_iter().any(|at| line.gap(at).is_break())
            };
            let asks_whose = line.all(Tag::Asks).any(|hit| hit.is(Qualifier::Fact(Kind::Person)));
            held.any(is_linked) || (asks_whose && cues().all(|cue| !cue.is_topic))
        };
        let has_named_another = self.facts.latest(|fact| fact.kind == Kind::Name).is_none()
            && self.question.slots.iter().any(|slot| slot.kind == Kind::Person);
        for slot in slots {
            let Some(cue) = cues().find(|cue| cue.slot.kind == slot.kind) else { continue };
            // "Et le prénom ?" goes on from "votre nom ?"
            let goes_on = self
                .question
                .slots
                .iter()
                .any(|asked| asked.kind == slot.kind && asked.label.as_deref() != Some(SOMEONE_ELSE));
            match slot.kind {
                _ if whose(line, cue) == Some(Qualifier::Caller) || goes_on => {}
                Kind::Name if names_holder(cue) => {
                    (slot.kind, slot.label) = (Kind::Person, Some(label::HOLDER.to_owned()));
                }
                Kind::Name if self.calls_for_another => (slot.kind, slot.label) = (Kind::Person, None),
                Kind::BirthDate if (self.calls_for_another || has_named_another) && slot.label.is_none() => {
                    slot.label = Some(SOMEONE_ELSE.to_owned());
                }
                _ => {}
            }
        }
    }

    /// Whether the name is that of the person greeted: "Hi Clara", "Good afternoon Clara Benson."
    fn is_greeted(&self, line: &Line<'_>, name: &Candidate) -> bool {
        let Range { start, end } = name.span;
        let follows_greeting = line.follows(start, Tag::Courtesy) && !line.gap(start).is_break();
        let is_all_said = line.is_cased && end == line.len() && self.question.slots.is_empty();
        let is_agents = name.value.split(' ').all(|word| self.echoes.has(&fold(word)));
        follows_greeting && (is_agents || is_all_said)
    }
}

fn relatives(line: &Line<'_>) -> impl Iterator<Item = Hit> {
    line.all(Tag::Role).filter(|role| !label::is_staff(role.value) && role.value != label::PET)
}

/// "J'appelle pour ma mère", "I'm calling about my father's policy", "on behalf of…"
fn calls_for_another(line: &Line<'_>) -> bool {
    let is_about = |role: Hit| {
        let behalf = line.hits(line.back(role.start, 8), Tag::Behalf).last();
        behalf.is_some_and(|behalf| role.start <= behalf.end + 4)
    };
    (0..line.len()).filter_map(|at| line.hit(at, Tag::Behalf)).any(|behalf| behalf.is(Qualifier::Sure))
        || relatives(line).any(is_about)
        || says_is_relative(line)
}

/// "I'm her husband", "je suis le fils de…"
fn says_is_relative(line: &Line<'_>) -> bool {
    relatives(line).any(|role| {
        let determiner = line.hit_before(role.start, Tag::Whose).or_else(|| line.hit_before(role.start, Tag::The));
        let intro = determiner.and_then(|determiner| line.hit_before(determiner.start, Tag::Intro));
        // "This is my wife's phone" says nothing of who is speaking.
        intro.is_some_and(|intro| intro.is(Qualifier::Myself)) && !line.is_possessive(role.end)
    })
}

fn before_title(line: &Line<'_>, name: usize) -> usize {
    line.hit_before(name, Tag::Title).map_or(name, |title| title.start)
}

/// Whether the name only says whose relative the speaker is: "Claire's husband", "le fils de Claire".
fn is_possessor(line: &Line<'_>, name: &Range<usize>) -> bool {
    let has_ending =
        line.is_possessive(name.end) && line.gap(name.end) == Gap::Apostrophe && !line.is(name.end + 1, Tag::The);
    // A recogniser may leave the apostrophe out.
    let precedes_role = line.language.rules.modifier_before_noun
        && line.is(name.end, Tag::Role)
        && line.gap(name.end) != Gap::Sentence
        && !line.before(name.end).contains(',');
    let of = line.hit_before(before_title(line, name.start), Tag::Of);
    has_ending
        || precedes_role
        || of.is_some_and(|of| line.follows(of.start, Tag::Role))
        || line.follows(name.start, Tag::Role) && line.is(name.start, Tag::Of)
}

/// What the person just named is to the caller: "Claire, c'est ma mère", but not "Claire, ma mère est tombée".
fn role_after(line: &Line<'_>, name: &Range<usize>) -> Option<Hit> {
    let link = line.skip_all(name.end, &[Tag::Filler, Tag::Is, Tag::Lead, Tag::Pronoun, Tag::Subject]);
    let possessive = line.hit(link, Tag::Whose).filter(|whose| whose.is(Qualifier::Speaker))?;
    let role = line.hit(possessive.end, Tag::Role)?;
    let is_stated =
        line.has_in(name.end..link, Tag::Is) && !line.is(role.end, Tag::Clause) | line.is(role.end, Tag::And);
    let is_introduced = line.hits(line.back(name.start, 5), Tag::Intro).any(|intro| intro.is(Qualifier::Sure));
    (!is_introduced && (is_stated || line.gap(role.end).is_break())).then_some(role)
}

/// Whether the last person mentioned before a value is the speaker.
fn is_speakers(line: &Line<'_>, value: &Candidate) -> bool {
    let before = line.back(value.span.start, 8);
    let people = [Tag::Pronoun, Tag::Whose, Tag::Role].into_iter().flat_map(|tag| line.hits(before.clone(), tag));
    let last = people.filter(|hit| !hit.is(Qualifier::None) || line.is(hit.start, Tag::Role)).max_by_key(|hit| hit.end);
    last.is_some_and(|hit| hit.is(Qualifier::Speaker))
}
