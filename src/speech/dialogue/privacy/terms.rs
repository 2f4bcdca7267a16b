//! A message as the classes of words that a request about one's data is made of.

use crate::speech::words::{Line, Tag};

/// A class of words. Each is a value in the `privacy` section of the data files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Term {
    /// A verb of erasing, in a form that can be an imperative.
    Erase,
    /// Its infinitive, subjunctive or noun, which asks for nothing without a wish.
    ToErase,
    /// Its participle, which comes after what is to be erased.
    Erased,
    /// A verb of keeping, in a form that can be an imperative.
    Keep,
    /// Its other forms.
    ToKeep,
    /// "Recording", "be recorded": it needs no object.
    Recording,
    /// "Figurer dans", before our files.
    Listed,
    /// The caller's data as a whole.
    Data,
    /// What may be the whole or a part: "my details".
    Details,
    /// What counts as data only when it is to leave our files: "my name".
    Belongings,
    Me,
    Call,
    /// The caller's data, in the agent's words.
    Yours,
    /// "Everything", "it".
    Anything,
    Nothing,
    /// Our files.
    Us,
    /// A preposition.
    Place,
    /// What narrows the data before it: "bancaires".
    Part,
    /// Something of the caller's that holds data too.
    Device,
    /// A legal right, or a withdrawal of consent.
    Right,
    Wish,
    /// A wish that something not be done: "I object", "stop".
    Refuse,
    Not,
    /// A subject or an auxiliary, after which a verb is no imperative.
    Subject,
    /// A function word.
    Link,
    /// "Now", "please".
    Manner,
    /// The agent's "are you sure?"
    Confirm,
    /// The agent's "is that all right?"
    Consent,
    /// The agent's "you can refuse".
    Notice,
    /// "That's all."
    Closing,
    /// "Wait", "only joking".
    Doubt,
    /// A greeting, a filler, a yes or a no.
    Polite,
    /// A pause or the end of a sentence.
    Break,
    /// Any other function word.
    Stop,
    Other,
}

/// The terms of each sentence.
pub fn sentences(line: &Line<'_>) -> Vec<Sentence> {
    let read = |span: std::ops::Range<usize>| {
        let (mut terms, mut at) = (Vec::new(), span.start);
        while at < span.end {
            let (term, end) = term_at(line, at);
            terms.extend((at > span.start && line.gap(at).is_break()).then_some(Term::Break));
            terms.push(term);
            at = end;
        }
        let opening = line.hit(line.skip_all(span.start, &[Tag::Filler, Tag::And]), Tag::Request);
        Sentence { terms, is_question: line.is_question(&span) || opening.is_some_and(|hit| hit.value == "question") }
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
    let lead = line.hit(at, Tag::Lead).filter(|lead| lead.value == "empty").map_or(at, |lead| lead.end);
    let polite = [Tag::Courtesy, Tag::Filler, Tag::Yes, Tag::No, Tag::Title, Tag::And];
    let polite = polite.into_iter().map(|tag| line.skip(at, tag)).fold(lead, usize::max);
    match line.hit(at, Tag::Privacy) {
        Some(hit) if hit.end >= polite => (hit.value.parse().unwrap_or(Term::Other), hit.end),
        _ if polite > at => (Term::Polite, polite),
        _ => (if line.is(at, Tag::Stop) { Term::Stop } else { Term::Other }, at + 1),
    }
}
