//! What the caller asks about their data, and whether it still stands.
//!
//! An erasure cannot be undone, so it needs a message that holds only the order, followed by nothing but assent.
//! A likely erasure only goes to a person for review, so it is read generously.

mod grammar;
mod sentence;

use self::grammar::ERASING;
use self::sentence::Sentence;
use super::question::DialogueAct;
use super::{Input, State};
use crate::speech::words::{Line, Tag, Term};
use crate::speech::{PrivacyRequest, PrivacyWish, Signal};

const KEEPING: &[Term] = &[Term::Keep, Term::ToKeep, Term::Recording];

/// What the agent's last message said about the caller's data.
#[derive(Debug, Clone, Copy, Default)]
pub struct PrivacyContext {
    /// It says that the call will be remembered.
    gives_notice: bool,
    /// Its one question is whether the call may be remembered.
    asks_to_remember: bool,
    /// Its one question is whether to erase the caller's data.
    asks_to_erase: bool,
    /// Its one question is whether the caller is sure.
    asks_if_sure: bool,
    /// It asks about keeping or cancelling, so that a yes may take an order back.
    offers_to_keep: bool,
    /// It mentions a phone, an app or one part of their data, so an order to erase may be about only that.
    names_something_else: bool,
    /// The agent has not spoken since the caller broke off, so the next message may finish that sentence.
    is_mid_sentence: bool,
}

impl PrivacyContext {
    pub fn of(line: &Line<'_>) -> Self {
        use Term::*;
        let sentences = sentence::sentences(line);
        let is_of_memory = |s: &Sentence| s.has(KEEPING) && s.has(&[Call, Yours, Recording]) && !s.has(&[Part]);
        let gives_notice = sentences.iter().any(|sentence| is_of_memory(sentence) || sentence.has(&[Notice]));
        let names_something_else =
            sentences.iter().any(|sentence| sentence.has(&[Device, Part]) && sentence.has(&[Yours]));
        let questions: Vec<_> = sentences.iter().filter(|sentence| sentence.is_question).collect();
        let offers_to_keep = questions.iter().any(|question| question.has(KEEPING) || question.has(&[Doubt]));
        let context = Self { gives_notice, names_something_else, offers_to_keep, ..Self::default() };
        let question = match (questions.as_slice(), sentences.as_slice()) {
            (&[question], _) | ([], [question]) => question,
            _ => return context,
        };
        // A no to "do you mind?" is a yes.
        let is_straight =
            !question.has(&[Refuse, Not, Doubt, Device]) && (question.is_question || question.has(&[Consent, Confirm]));
        let asks_consent = question.has(&[Consent]) && !question.has(&[Other]);
        Self {
            asks_to_remember: is_straight && (is_of_memory(question) || (gives_notice && asks_consent)),
            asks_to_erase: is_straight
                && question.has(ERASING)
                && question.has(&[Yours])
                && !question.has(&[Part])
                && !offers_to_keep,
            asks_if_sure: is_straight
                && question.has(&[Confirm])
                && !offers_to_keep
                && (question.has(ERASING) || !question.has(&[Other])),
            ..context
        }
    }
}

impl State {
    /// Updates the caller's privacy request with this message, and returns the signals that the message raises.
    pub(super) fn hear_privacy(&mut self, input: Input<'_>, agrees: bool, gives_value: bool) -> &'static [Signal] {
        let line = input.line;
        let context = std::mem::take(&mut self.privacy_context);
        let sentences = sentence::sentences(line);
        let has = |terms: &[Term]| sentences.iter().any(|sentence| sentence.has(terms));
        let says_no = line
            .hit(line.skip_all(0, &[Tag::Filler]), Tag::No)
            .is_some_and(|no| !line.within(no.start, &[Tag::Courtesy, Tag::Yes]) && !line.has(Tag::Yes));
        let only_refuses = (has(&[Term::Refuse]) || has(&[Term::Not]) && has(&[Term::Wish]))
            && !has(&[Term::Other, Term::Stop, Term::Doubt])
            && !has(ERASING);
        // In answer to another question, the words of an order may be a quotation, or mean only what was asked about.
        let is_on_topic = context.asks_to_erase || context.asks_if_sure || context.asks_to_remember;
        let answers_another_question =
            self.question.act == DialogueAct::Closed && self.question.slots.is_empty() && !is_on_topic;
        let is_plain = grammar::is_plain_order(&sentences)
            && !(context.names_something_else || context.is_mid_sentence || answers_another_question);
        let is_only_polite = sentences
            .iter()
            .flat_map(|sentence| &sentence.terms)
            .all(|term| matches!(term, Term::Polite | Term::Break));
        self.privacy_context.is_mid_sentence =
            !is_only_polite && !is_plain && !gives_value && !line.text.trim_end().ends_with(['.', '!']);
        let answered = [
            (is_plain, PrivacyWish::Erasure),
            (context.asks_to_erase && agrees, PrivacyWish::LikelyErasure),
            (context.asks_to_remember && says_no || context.gives_notice && only_refuses, PrivacyWish::NoRecord),
        ];
        let answered = answered.into_iter().filter_map(|(is_so, wish)| is_so.then_some(wish));
        let wish = sentences.iter().filter_map(grammar::wish).chain(answered).max();

        if let Some(request) = self.privacy_request.filter(|request| request.wish != PrivacyWish::NoRecord) {
            let is_checked = context.asks_to_erase || (context.asks_if_sure && self.recent[0] == Some(request.message));
            let asks_again = wish > Some(PrivacyWish::NoRecord);
            if !asks_again && (is_checked && says_no || sentences.iter().any(grammar::retracts)) {
                self.privacy_request = self.no_record;
            } else if !is_plain
                && (context.offers_to_keep
                    || answers_another_question
                    || !self.is_assent(line, &sentences, wish, gives_value))
            {
                self.privacy_request = Some(PrivacyRequest { wish: PrivacyWish::LikelyErasure, ..request });
            }
        }
        let Some(wish) = wish else { return &[] };
        let request = Some(PrivacyRequest { wish, message: input.index });
        if self.privacy_request.is_none_or(|current| current.wish < wish) {
            self.privacy_request = request;
        }
        if wish == PrivacyWish::NoRecord {
            self.no_record = self.no_record.or(request);
            return &[Signal::RefusesMemory];
        }
        &[Signal::RefusesMemory, Signal::RequestsErasure]
    }

    /// The caller's request. An order is not beyond doubt while the agent's question about it has no answer.
    pub(super) fn privacy_request(&self) -> Option<PrivacyRequest> {
        let is_unanswered = self.privacy_context.asks_to_erase
            || self.privacy_context.asks_if_sure
            || self.privacy_context.offers_to_keep;
        let ceiling = if is_unanswered { PrivacyWish::LikelyErasure } else { PrivacyWish::Erasure };
        self.privacy_request.map(|request| PrivacyRequest { wish: request.wish.min(ceiling), ..request })
    }

    /// Whether a message leaves an order beyond doubt: it agrees, thanks, closes, insists, or gives what was asked.
    fn is_assent(&self, line: &Line<'_>, sentences: &[Sentence], wish: Option<PrivacyWish>, gives_value: bool) -> bool {
        use Term::*;
        let has = |terms: &[Term]| sentences.iter().any(|sentence| sentence.has(terms));
        let is_closing =
            self.question.act == DialogueAct::Open || (has(&[Closing]) && self.question.act != DialogueAct::Closed);
        let says_no = line.all(Tag::No).any(|no| !line.within(no.start, &[Tag::Courtesy]) || has(&[Closing]));
        if has(&[Doubt]) || line.has(Tag::Correction) || line.has(Tag::But) || (says_no && !is_closing) {
            return false;
        }
        let is_empty =
            |at| line.within(at, &[Tag::Courtesy, Tag::Polite, Tag::Yes, Tag::No, Tag::Filler, Tag::Title, Tag::And]);
        let only =
            |terms: &[Term]| sentences.iter().flat_map(|sentence| &sentence.terms).all(|term| terms.contains(term));
        let thanks = line.all(Tag::Courtesy).any(|hit| hit.is_thanks()) && (0..line.len()).all(is_empty);
        match wish {
            Some(_) => !has(&[Other, Device, Part]),
            None if gives_value => !has(&[Not, Nothing, Refuse, Wish]) && !has(KEEPING) && !has(ERASING),
            None => thanks || only(&[Polite, Manner, Break, Closing]),
        }
    }
}
