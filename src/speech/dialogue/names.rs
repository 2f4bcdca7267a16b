//! Names given in pieces: a first name now and a last name later, "Paul" after "Paul Martin".

use super::{Input, State};
use crate::speech::find::{Candidate, replace_closest, respell};
use crate::speech::words::{Hit, Line, Qualifier, Tag, fold, label};
use crate::speech::{Fact, Kind};

fn words(name: &str) -> Vec<String> {
    name.split([' ', '-']).map(fold).collect()
}

/// Whether every word of `part` is in `whole`.
fn includes(whole: &str, part: &str) -> bool {
    let whole = words(whole);
    words(part).iter().all(|word| whole.contains(word))
}

fn is_alike(a: &str, b: &str) -> bool {
    strsim::normalized_levenshtein(a, b) >= 0.5
}

/// Whether the role before a name ties it to someone other than the speaker: "sa mère", "like a doctor".
fn has_foreign_role(line: &Line<'_>, name: &Candidate) -> bool {
    let role = line.hits(line.back(name.span.start, 5), Tag::Role).last();
    role.filter(|role| Some(role.value) == name.label.as_deref()).is_some_and(|role| {
        line.hit_before(role.start, Tag::Whose).is_some_and(|whose| whose.is(Qualifier::Other))
            || (line.follows(role.start, Tag::Article) && role.end < name.span.start)
    })
}

impl State {
    /// Once the caller's name is settled, a different one is someone else's, unless they are asked for theirs, correct
    /// themselves or plainly introduce themselves.
    pub(super) fn protect_name(&self, input: Input<'_>, found: &mut [Candidate]) {
        let line = input.line;
        let is_settled = |fact: &Fact| fact.kind == Kind::Name && !self.recent.contains(&fact.message);
        let Some(known) = self.facts.latest(is_settled).filter(|_| self.knows_whole_name()) else { return };
        if self.question.slots.iter().any(|slot| slot.kind == Kind::Name) || line.has(Tag::Correction) {
            return;
        }
        let known = words(&known.value);
        for name in found.iter_mut().filter(|name| name.kind == Kind::Name) {
            let leads_to_it =
                |intro: Hit| line.skip_all(intro.end, &[Tag::Is, Tag::Filler, Tag::Title]) >= name.span.start;
            let is_introduced =
                line.hits(line.back(name.span.start, 6), Tag::Intro).any(leads_to_it) || line.has(Tag::Outro);
            if !is_introduced && !words(&name.value).iter().any(|new| known.iter().any(|old| is_alike(old, new))) {
                (name.kind, name.label) = (Kind::Person, None);
            }
        }
    }

    /// Merges a name into the caller's single name fact. The candidate's label says which part was asked for.
    pub(super) fn record_name(&mut self, input: Input<'_>, candidate: &Candidate) {
        let fact = Fact { label: None, ..input.fact_from(candidate) };
        let (new, part) = (candidate.value.as_str(), candidate.label.as_deref());
        let Some(old) = self.facts.latest(|fact| fact.kind == Kind::Name) else {
            self.name_part = part.map(str::to_owned);
            return self.facts.add(fact);
        };
        let known = old.value.as_str();
        let is_alike = known.split(' ').any(|word| is_alike(&fold(word), &fold(new)));
        let corrects = input.line.has(Tag::Correction) || input.line.has(Tag::No) || self.question.repeated;
        let is_first_name = |name: &str| input.line.language.lexicon().knows(&fold(name), Tag::FirstName);
        let (is_one_word, knows_one_word) = (!new.contains(' '), !known.contains(' '));
        let is_other_part = (knows_one_word
            || self.name_part.is_some()
            || part == Some(label::FIRST_NAME) && !known.split(' ').next().is_some_and(is_first_name))
            && (self.name_part.as_deref() != part
                || (is_one_word && !corrects && is_first_name(known) != is_first_name(new)));
        let value = match () {
            () if includes(known, new) && !includes(new, known) => known.to_owned(),
            () if includes(new, known) => new.to_owned(),
            () if self.question.spelling && is_one_word && (is_alike || !is_other_part) => {
                respell(known, &new.to_lowercase())
            }
            () if is_other_part
                && (!is_alike || part.is_some())
                && (is_one_word || part.is_some() || self.name_part.is_some()) =>
            {
                let goes_first = part == Some(label::FIRST_NAME)
                    || (part.is_none()
                        && self.name_part.as_deref() != Some(label::FIRST_NAME)
                        && !is_first_name(known));
                if goes_first { format!("{new} {known}") } else { format!("{known} {new}") }
            }
            () if is_one_word && is_alike => replace_closest(known, new),
            () => match (part, known.split_once(' ')) {
                (Some(label::FIRST_NAME), Some((_, last))) if is_one_word => format!("{new} {last}"),
                (_, Some((first, _))) if is_one_word && !is_first_name(new) => format!("{first} {new}"),
                _ => new.to_owned(),
            },
        };
        self.name_part = part.filter(|_| value == new).map(str::to_owned);
        self.facts.replace(&old, Fact { value, ..fact });
    }

    /// Records someone else's name, unless it is already known.
    pub(super) fn record_person(&mut self, input: Input<'_>, candidate: &Candidate) {
        let fact = input.fact_from(candidate);
        let is_caller =
            |own: &Fact| own.kind == Kind::Name && includes(&own.value, &fact.value) && fact.label.is_none();
        if self.facts.latest(is_caller).is_some() {
            return;
        }
        // A label says what the person is to the caller. Without one, the words around the name are shown.
        let label = fact.label.clone().filter(|_| !has_foreign_role(input.line, candidate));
        let fact = Fact { label, ..fact };
        let is_same = |old: &Fact| {
            let other_role = old.label.is_some() && fact.label.is_some() && old.label != fact.label;
            old.kind == Kind::Person
                && (old.value == fact.value
                    || !other_role && (includes(&old.value, &fact.value) || includes(&fact.value, &old.value)))
        };
        let corrects = input.line.has_in(input.line.back(candidate.span.start, 8), Tag::Correction);
        let is_corrected = |old: &Fact| {
            corrects
                && old.kind == Kind::Person
                && old.source == fact.source
                && old.label == fact.label
                && self.recent.contains(&old.message)
        };
        match (self.facts.latest(is_same), self.facts.latest(is_corrected)) {
            (Some(old), _) if old.value.len() >= fact.value.len() => {
                self.facts.update(&old, |old| old.label = old.label.take().or(fact.label))
            }
            (Some(old), _) | (None, Some(old)) => self.facts.replace(&old, fact),
            (None, None) => self.facts.add(fact),
        }
    }
}
