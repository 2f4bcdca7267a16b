//! Reduces each sentence of a message to the classes of words that the privacy grammar reads.

use crate::speech::words::{Hit, Line, Qualifier, Tag, Term};

/// The terms of each sentence.
pub fn sentences(line: &Line<'_>) -> Vec<Sentence> {
    let read = |span: std::ops::Range<usize>| {
        let (mut terms, mut at) = (Vec::with_capacity(span.len() + 4), span.start);
        while at < span.end {
            let (term, end) = term_at(line, at);
            terms.extend((at > span.start && line.gap(at).is_break()).then_some(Term::Break));
            terms.push(term);
            at = end;
        }
        let last_away = terms.iter().rposition(|term| *term == Term::Away);
        for (at, term) in terms.iter_mut().enumerate() {
            *term = match *term {
                Term::Take if last_away > Some(at) => Term::Erase,
                Term::Take => Term::Other,
                Term::Away => Term::Place,
                other => other,
            };
        }
        let opening = line.hit(line.skip_all(span.start, &[Tag::Filler, Tag::And]), Tag::Request);
        // A tag such as ", OK?" does not turn an order into a question.
        let has_tag = matches!(terms[..], [.., Term::Break, Term::Polite]);
        let is_question =
            (line.is_question(&span) && !has_tag) || opening.is_some_and(|hit| hit.is(Qualifier::Question));
        Sentence { terms, is_question }
    };
    line.sentences().map(read).collect()
}

pub struct Sentence {
    pub terms: Vec<Term>,
    pub is_question: bool,
}

impl Sentence {
    pub fn has(&self, terms: &[Term]) -> bool {
        self.terms.iter().any(|term| terms.contains(term))
    }
}

fn term_at(line: &Line<'_>, at: usize) -> (Term, usize) {
    let lead = line.hit(at, Tag::Lead).filter(|lead| lead.is(Qualifier::Empty)).map_or(at, |lead| lead.end);
    let polite = [Tag::Courtesy, Tag::Filler, Tag::Yes, Tag::No, Tag::Title, Tag::And];
    let polite = if line.is_any(at, &polite) {
        polite.into_iter().map(|tag| line.skip(at, tag)).fold(lead, usize::max)
    } else {
        lead
    };
    match line.hit(at, Tag::Privacy) {
        Some(Hit { qualifier: Qualifier::Privacy(term), end, .. }) if end >= polite => (term, end),
        _ if polite > at => (Term::Polite, polite),
        _ => (if line.is(at, Tag::Stop) { Term::Stop } else { Term::Other }, at + 1),
    }
}
