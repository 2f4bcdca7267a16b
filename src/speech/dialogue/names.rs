//! Names given in pieces: a first name now and a last name later, "Paul" after "Paul Martin".

use super::{Input, State};
use crate::speech::find::{Candidate, replace_closest, respell};
use crate::speech::words::{Tag, fold, label};
use crate::speech::{Fact, Kind};

fn words(name: &str) -> Vec<String> {
    name.split([' ', '-']).map(fold).collect()
}

/// Whether every word of `part` is in `whole`.
fn includes(whole: &str, part: &str) -> bool {
    let whole = words(whole);
    words(part).iter().all(|word| whole.contains(word))
}

impl State {
    /// Merges a name into the caller's single name fact. The candidate's label says which part was asked for.
    pub(super) fn record_name(&mut self, input: Input<'_>, candidate: &Candidate) {
        let fact = Fact { label: None, ..input.fact_from(candidate) };
        let (new, part) = (candidate.value.as_str(), candidate.label.as_deref());
        let Some(old) = self.facts.latest(|fact| fact.kind == Kind::Name) else {
            self.name_part = part.map(str::to_owned);
            return self.facts.add(fact);
        };
        let known = old.value.as_str();
        let is_alike = known.split(' ').any(|word| strsim::normalized_levenshtein(&fold(word), &fold(new)) >= 0.5);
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
