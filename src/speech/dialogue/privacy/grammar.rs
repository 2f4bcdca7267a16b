//! What a sentence asks about the caller's data: a verb, its object, its mood and its negation.

use super::sentence::Sentence;
use crate::speech::PrivacyWish;
use crate::speech::words::Term::{self, *};

pub const ERASING: &[Term] = &[Erase, ToErase, Erased];
/// How many terms may stand between a verb and its object, or between a wish and its verb.
const REACH: usize = 10;
/// The terms that do not end the scope of a negation or a wish: "je *ne* veux *pas* que mes données soient gardées".
const PHRASE: &[Term] = &[Wish, Refuse, Not, Nothing, Subject, Link, Place, Me, Data, Details, Call, Anything];

/// Whether the whole message is an order to erase the caller's data, or not to keep it. Any other word disqualifies it.
pub fn is_plain_order(sentences: &[Sentence]) -> bool {
    let all = sentences.iter().flat_map(|sentence| sentence.terms.iter().copied());
    let terms: Vec<Term> =
        all.filter(|term| !matches!(term, Polite | Manner | Break | Link | Subject | Place)).collect();
    let (verb, object) = match terms.as_slice() {
        [Erase, object @ ..] | [Wish, Erase | ToErase, object @ ..] | [Wish, object @ .., Erased] => (Erase, object),
        [Wish, object @ .., Erased, Us] if is_whole(object) => (Erase, object),
        [Not, Keep, Not, object @ ..]
        | [Not, Keep, object @ ..]
        | [Not, Wish, Not, ToKeep, object @ ..]
        | [Wish, Not, Not, ToKeep, object @ ..]
        | [Not, Wish, Keep | ToKeep, object @ ..]
        | [Wish, Not, ToKeep, object @ ..] => (Keep, object),
        _ => return false,
    };
    // The words left out above still decide the mood, and "delete my data?" may be an echo.
    let is_ordered = |sentence: &Sentence| wish(sentence) == Some(PrivacyWish::LikelyErasure);
    is_whole(object) && (verb == Erase || object != [Me, Us]) && sentences.iter().any(is_ordered)
}

fn is_whole(object: &[Term]) -> bool {
    matches!(object, [Data] | [Anything, Data | Details] | [Data | Details | Me, Us] | [Anything, Data | Details, Us])
}

/// What the sentence probably asks for. The result is never stronger than `LikelyErasure`.
pub fn wish(sentence: &Sentence) -> Option<PrivacyWish> {
    let wishes = verbs(sentence).filter_map(|verb| match verb.term {
        Right => verb.invokes_right().then_some(PrivacyWish::LikelyErasure),
        _ if verb.is_against_all_data() => Some(PrivacyWish::LikelyErasure),
        _ if !verb.is_asked() => None,
        Erase | ToErase | Erased if !verb.is_negated() => verb.erases(),
        Keep | ToKeep | Recording | Listed if verb.is_negated() => verb.keeps(),
        // "Je ne veux plus de mes données chez vous" has no verb but the wish.
        Data | Details if verb.is_negated() && matches!(verb.after, [Us, ..] | [Place, Us, ..]) => {
            let has_verb = sentence.has(&[Erase, ToErase, Erased]);
            (!has_verb).then_some(PrivacyWish::LikelyErasure)
        }
        _ => None,
    });
    wishes.max()
}

/// Whether the sentence plainly asks to keep everything, or to erase nothing.
pub fn retracts(sentence: &Sentence) -> bool {
    verbs(sentence).any(|verb| {
        let rest = verb.after.iter().take_while(|term| **term != Break);
        let is_general = rest.clone().all(|term| PHRASE.contains(term) || matches!(term, Polite | Manner));
        let is_reversed = match verb.term {
            Erase | ToErase | Erased => verb.is_negated(),
            Keep | ToKeep => !verb.is_negated() && rest.clone().any(|term| matches!(term, Anything | Data | Details)),
            _ => false,
        };
        is_reversed && is_general && verb.is_asked() && !sentence.is_question
    })
}

/// A term that may be a verb, with the terms within `REACH` on each side.
struct Verb<'a> {
    term: Term,
    before: &'a [Term],
    after: &'a [Term],
    sentence: &'a Sentence,
    /// The sentence is about a phone or an app, and not about our files.
    is_elsewhere: bool,
}

fn verbs(sentence: &Sentence) -> impl Iterator<Item = Verb<'_>> {
    let terms = sentence.terms.as_slice();
    let may_be_verb = |(_, term): &(usize, &Term)| {
        matches!(term, Erase | ToErase | Erased | Keep | ToKeep | Recording | Listed | Data | Details | Right)
    };
    terms.iter().enumerate().filter(may_be_verb).map(move |(at, &term)| {
        let before = terms.get(at.saturating_sub(REACH)..at).unwrap_or_default();
        let after = terms.get(at + 1..terms.len().min(at + 1 + REACH)).unwrap_or_default();
        let clause =
            || before.iter().rev().take_while(|t| **t != Break).chain(after.iter().take_while(|t| **t != Break));
        let is_elsewhere = clause().any(|term| *term == Device) && clause().all(|term| *term != Us);
        Verb { term, before, after, sentence, is_elsewhere }
    })
}

impl Verb<'_> {
    /// The terms just before the verb that belong with it, nearest first.
    fn phrase(&self) -> impl Iterator<Item = Term> {
        // An object or a "rien" before an imperative belongs to the previous clause.
        let is_bare = matches!(self.term, Erase | Keep);
        let belongs =
            move |term: &Term| PHRASE.contains(term) && !(is_bare && matches!(term, Data | Details | Call | Anything));
        self.before.iter().rev().copied().filter(|term| *term != Manner).take_while(belongs)
    }

    fn is_negated(&self) -> bool {
        let is_not = self.phrase().any(|term| matches!(term, Not | Nothing))
            || matches!(self.after, [Nothing, ..])
            || matches!((self.term, self.after), (Erase | Keep, [Not, Data | Details | Call | Anything, ..]));
        is_not != self.phrase().any(|term| term == Refuse)
    }

    /// Whether it is an imperative or a wish, and not a story or a question about what the business does.
    fn is_asked(&self) -> bool {
        let is_wished = self.before.iter().any(|term| matches!(term, Wish | Refuse));
        let nearest = self.phrase().find(|term| !matches!(term, Not | Link | Me));
        let opens = self.before.iter().all(|term| matches!(term, Polite | Manner | Break | Link | Not));
        match self.term {
            // In "I want to pay but I don't remember my details", the wish belongs to another verb.
            Keep if nearest == Some(Subject) => self.phrase().any(|term| matches!(term, Wish | Refuse)),
            Keep | ToKeep | Recording | Listed | Data | Details
                if self.phrase().any(|t| matches!(t, Wish | Refuse)) =>
            {
                true
            }
            Erase | ToErase | Erased if is_wished => true,
            Erase | Keep => !matches!(nearest, Some(Subject | Place)) && !self.sentence.is_question,
            ToErase | ToKeep => opens && !self.sentence.is_question,
            _ => false,
        }
    }

    /// The verb's object and the terms after it. The object of a participle comes before the verb.
    fn object(&self) -> Option<(Term, &[Term])> {
        let is_object = |term: &Term| matches!(term, Data | Details | Belongings | Call);
        let following = self.after.iter().position(is_object).filter(|_| self.term != Erased).and_then(|at| {
            let (between, rest) = self.after.split_at_checked(at)?;
            // "Every single thing you have about me" is one object, and "the appointment and send my details" is not.
            let is_open = between.contains(&Anything) || between.iter().filter(|term| **term == Other).count() <= 1;
            rest.split_first().filter(|_| is_open && !between.contains(&Wish))
        });
        let preceding = || {
            let at = self.before.iter().rposition(is_object)?;
            let stands_for_it = matches!(self.term, Erased | ToKeep | ToErase) && self.after.first() != Some(&Other)
                || matches!(self.after, [Anything | Link] | [Anything | Link, Break | Manner | Polite | Place, ..]);
            self.before.get(at..)?.split_first().filter(|_| stands_for_it)
        };
        following.or_else(preceding).map(|(object, rest)| (*object, rest))
    }

    fn is_about_data(&self) -> bool {
        let names_us = self.after.contains(&Us);
        let is_me = self.after.first() == Some(&Me) || self.before.last() == Some(&Me);
        let is_data = match self.object() {
            Some((_, [Part, ..])) => false,
            Some((Data, _)) => true,
            Some((Details, [Other, ..] | [Place, Other | Stop | Link | Anything, ..])) => names_us,
            Some((Details, _)) => true,
            Some((Belongings, rest)) => {
                names_us || (ERASING.contains(&self.term) && matches!(rest, [] | [Break | Polite | Manner, ..]))
            }
            // "Disparaître de votre base" needs no object.
            None if self.term == ToErase && matches!(self.after, [Place, Us, ..]) => true,
            _ => names_us && (is_me || matches!(self.term, Erased | Listed) || self.after.first() == Some(&Anything)),
        };
        is_data && !self.is_elsewhere
    }

    /// Whether nothing but these terms follows in the clause.
    fn ends_with(&self, terms: &[Term]) -> bool {
        let mut rest = self.after.iter().take_while(|term| !matches!(term, Break | Polite | Manner));
        rest.all(|term| terms.contains(term))
    }

    fn erases(&self) -> Option<PrivacyWish> {
        let is_me = (self.after.first() == Some(&Me) || self.before.last() == Some(&Me)) && self.ends_with(&[Me]);
        let is_forgotten = self.term == Erased && self.before.ends_with(&[Wish, Place, Link]) && self.ends_with(&[]);
        if self.is_about_data() || is_me || is_forgotten {
            return Some(PrivacyWish::LikelyErasure);
        }
        let is_call =
            matches!(self.object(), Some((Call, _))) || matches!(self.after, [Link | Anything, Recording, ..]);
        (is_call && !self.is_elsewhere).then_some(PrivacyWish::NoRecord)
    }

    fn keeps(&self) -> Option<PrivacyWish> {
        if self.is_about_data() {
            return Some(PrivacyWish::LikelyErasure);
        }
        let has_object = self.term == Recording
            || self.after.iter().chain(self.before.last()).any(|term| matches!(term, Anything | Nothing | Me))
            || self.before.ends_with(&[Anything, Link]);
        let is_call = match self.object() {
            Some((Call, rest)) => !matches!(rest, [Other, ..] | [Place, Link, Other, ..]),
            _ => has_object && self.ends_with(&[Anything, Nothing, Me, Not, Place]),
        };
        (is_call && self.term != Listed).then_some(PrivacyWish::NoRecord)
    }

    /// Whether a statement sets the verb against the caller's data as a whole, whatever its mood. Requests come in
    /// more forms than a grammar can list, and a wrong guess costs only a review.
    fn is_against_all_data(&self) -> bool {
        let sentence = self.sentence;
        let is_about_all = sentence.has(&[Data]) || (sentence.has(&[Details]) && sentence.has(&[Us]));
        let is_against = match self.term {
            Erase | ToErase => !self.is_negated() && !sentence.has(&[Not, Nothing]),
            Keep | ToKeep => self.before.contains(&Refuse) && !sentence.has(&[Not]),
            Data | Details => self.before.last() == Some(&Not) && !sentence.has(&[Erase, ToErase, Erased]),
            _ => false,
        };
        is_about_all && is_against && !sentence.is_question && !sentence.has(&[Device, Part])
    }

    fn invokes_right(&self) -> bool {
        // Consent "to the operation" is another matter.
        let is_ours = |term: &Term| matches!(term, Data | Details | Call | Keep | ToKeep | Recording | Us);
        let is_other_matter = self.after.first() == Some(&Place) && !self.after.iter().any(is_ours);
        let is_wished = self.before.contains(&Wish);
        (is_wished || !self.sentence.is_question) && !self.is_negated() && !is_other_matter
    }
}
