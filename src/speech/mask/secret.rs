//! Detects PINs and passwords: when one is expected, and which words it consists of.

use std::ops::Range;

use super::{SECRET_MASK, has_mask};
use crate::speech::cue::asks;
use crate::speech::words::{Gap, Line, Qualifier, Shape, Tag};
use crate::speech::{Reading, Speaker};

/// A longer reply to a password does more than reject it.
const REJECTION_TOKENS_MAX: usize = 8;

/// Tracks whether a PIN or a password has been asked for or given.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Secrets {
    /// The caller has asked for a moment, and has not answered yet.
    caller_waits: bool,
    /// The agent has asked for a `pin` or a `password`.
    asked: Option<Qualifier>,
    /// The caller has just given a secret. The agent may read it back, and the caller may continue or correct it.
    given: bool,
}

impl Secrets {
    pub fn is_asked(&self) -> bool {
        self.asked.is_some()
    }

    /// Whether earlier messages imply that the digits of this line are a secret.
    pub fn expected_in(&self, line: &Line<'_>, speaker: Speaker) -> bool {
        match speaker {
            Speaker::Caller => self.is_asked() || (self.given && is_only_digits(line)),
            Speaker::Agent => self.given,
        }
    }

    /// The tokens of a password, which need not be digits.
    pub fn password(&self, line: &Line<'_>) -> Option<Range<usize>> {
        let is_asked = self.asked == Some(Qualifier::Password);
        let named = line.all(Tag::Secret).filter(|hit| hit.is(Qualifier::Password)).find_map(|hit| {
            let verb = (hit.end..hit.end + 4).find_map(|at| line.hit(at, Tag::Is)).map(|is| is.end);
            let is_announced = line.before(hit.end).contains(':') || (is_asked && !line.gap(hit.end).is_break());
            verb.or((is_announced && hit.end < line.len()).then_some(hit.end))
        });
        let asked = is_asked && !line.is_question(&(0..line.len()));
        let start = line.skip_all(named.or(asked.then_some(0))?, &[Tag::Lead, Tag::Filler, Tag::Yes]);
        let end = (start + 1..=line.len())
            .find(|&at| line.gap(at) == Gap::Sentence || (line.is(at, Tag::Clause) && line.word(at).len() > 1))?;
        let says_something_else = line.is_any(start, &[Tag::Problem, Tag::Negation, Tag::No, Tag::Hold, Tag::Courtesy])
            || (line.is(start, Tag::Stop) && line.word(start).len() > 1)
            || line.has_in(start..end, Tag::Negation)
            || line.has_in(start..end, Tag::Problem)
            || (line.is(start, Tag::Stop) && line.is(start + 1, Tag::Stop))
            || (start..end).all(|at| line.shape(at) == Shape::Mask);
        let mixes_digits_in = end - start <= 4 && (start + 1..end).any(|at| line.gap(at) == Gap::Glued);
        (!says_something_else || mixes_digits_in).then_some(start..end)
    }

    /// Updates the state from a masked message.
    pub fn observe(&mut self, line: &Line<'_>, speaker: Speaker, reading: &Reading, moves_on: bool) {
        if speaker == Speaker::Caller {
            self.given = (0..line.len()).any(|at| line.word(at) == SECRET_MASK);
            self.caller_waits = line.has(Tag::Hold) && !self.given;
            return;
        }
        let repeats = line.has(Tag::Again) || line.has(Tag::GoOn) && line.len() <= 4;
        let rejects = self.given
            && line.len() <= REJECTION_TOKENS_MAX
            && reading.asks.is_empty()
            && line.all(Tag::Negation).any(|hit| !line.within(hit.start, &[Tag::Courtesy]));
        let is_still_awaited = repeats || rejects || (self.caller_waits && !moves_on);
        self.asked = secret_asked(line, reading).or(self.asked.filter(|_| is_still_awaited));
        self.given &= !moves_on || has_mask(line.text);
    }
}

/// The secret that an agent's message asks for: "your PIN, please", "and the PIN.", "I need your PIN. Can you type it?"
fn secret_asked(line: &Line<'_>, reading: &Reading) -> Option<Qualifier> {
    use Tag::{And, Courtesy, Filler, Lead, OpenQuestion, Request, Secret, The, Then, Yes};
    let secret = line.all(Secret).last()?;
    let sentence = line.sentences().find(|sentence| sentence.contains(&secret.start))?;
    let only_names_it =
        sentence.clone().all(|at| line.within(at, &[Secret, And, The, Then, Lead, Filler, Yes, Courtesy]));
    let has_request = |span| line.hits(span, Request).any(|hit| !hit.is(Qualifier::Closing));
    let asks_nothing_else =
        (has_request(0..line.len()) || line.text.contains('?')) && reading.asks.is_empty() && !line.has(OpenQuestion);
    let is_asked = asks(line, &sentence) || has_request(sentence.clone()) || asks_nothing_else;
    (is_asked || (only_names_it && sentence.end == line.len())).then_some(secret.qualifier)
}

/// Whether a line is a number and no more: "non, le 7 et le 3".
pub fn is_only_digits(line: &Line<'_>) -> bool {
    use Tag::{And, Correction, Courtesy, Filler, Lead, No, Oh, The, Then, Yes};
    let is_empty = |at| line.within(at, &[And, Correction, Courtesy, Filler, Lead, No, Oh, The, Then, Yes]);
    line.len() <= 2 || (0..line.len()).all(|at| line.number_over(at).is_some() || is_empty(at))
}
