//! One message as a call keeps it: masked, counted, and with what was understood of it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use thin_vec::ThinVec;

use super::block::{Counted, escape};
use super::wording::Wording;
use super::{Delivery, Message, Role, Signal};
use crate::speech::{self, Moment, Outline};

/// A message as the call keeps it.
#[derive(Debug, Clone, Default)]
pub struct Kept {
    /// Masked: this is what the journal holds.
    pub message: Message,
    /// The text as prompts show it. Empty if they show none.
    pub shown: Counted,
    /// The ledger's entries that it calls, or the one that it answers.
    pub actions: ThinVec<usize>,
    pub signals: ThinVec<Signal>,
    pub moment: Moment,
    pub courtesy: bool,
    pub question: bool,
    /// It asks the caller for a name, a number or some other fact.
    pub asks_fact: bool,
    pub agrees: bool,
    pub refers_back: bool,
    /// The sentence in which an agent asks its question.
    pub question_span: Option<Range<u32>>,
    /// Held for as long as the message is in the prompt.
    pub outline: Option<Arc<Outline>>,
    /// A hash of the text as it was sent, which tells a retry from a revision once the text is masked.
    sent: Option<NonZeroU64>,
    /// `shown` must be made again.
    pub stale: bool,
}

impl Kept {
    /// An empty place for a message, which may be the result of this entry of the ledger.
    pub fn answering(action: Option<usize>) -> Self {
        Self { actions: ThinVec::from_iter(action), ..Self::default() }
    }

    pub fn is_caller(&self) -> bool {
        self.message.role == Role::Caller && self.message.delivery != Delivery::Withdrawn
    }

    /// Whether these are words that the other end is known to have heard.
    pub fn was_heard(&self) -> bool {
        matches!(self.message.delivery, Delivery::Whole | Delivery::CutShort) && !self.message.is_blank()
    }

    /// Where an agent's message asks its question.
    pub fn question_span(&self) -> Option<Range<usize>> {
        self.question_span.as_ref().map(|span| span.start as usize..span.end as usize)
    }

    pub fn question_text(&self) -> Option<&str> {
        self.message.text.get(self.question_span()?)
    }

    /// Whether `resent` is these words again. A mask matches anything, so the hash decides where there is one.
    pub fn says(&self, resent: &str) -> bool {
        let (kept, resent) = (self.message.text.trim(), resent.trim());
        kept == resent || (speech::same_but_for_masks(kept, resent) && self.was_sent_as(resent) != Some(false))
    }

    /// Notes a message that is about to take this one's place, before it is masked.
    pub fn note_sent(&mut self, message: &Message) {
        self.sent = (message.role == Role::Caller && !speech::has_mask(&message.text)).then(|| hash(&message.text));
    }

    /// Whether this text was the one sent. A reload has lost that.
    pub fn was_sent_as(&self, text: &str) -> Option<bool> {
        self.sent.map(|sent| sent == hash(text))
    }

    pub fn find_question(&self) -> Option<Range<u32>> {
        let outline = self.outline.as_ref().filter(|_| (self.question || self.asks_fact) && !self.is_caller())?;
        let asks = |span: &Range<usize>| self.message.text.get(span.clone()).is_some_and(|text| text.ends_with('?'));
        let span = outline.sentences().rfind(asks).or_else(|| outline.sentences().next_back())?;
        Some(span.start as u32..span.end as u32)
    }

    /// Replaces the text by its masked form, and tells whether anything was lost.
    pub fn mask(&mut self, masked: String) -> bool {
        let changed = *self.message.text != masked || !self.message.alternatives.is_empty();
        if changed {
            (self.message.text, self.stale) = (masked.into(), true);
            self.message.alternatives = ThinVec::new();
            self.message.reasoning = None;
        }
        changed
    }
}

fn hash(text: &str) -> NonZeroU64 {
    NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(text.trim())
}

pub fn show(message: &Message, wording: &Wording) -> Counted {
    match message.delivery {
        Delivery::Withdrawn => Counted::default(),
        _ if !message.attachments.is_empty() => shown(&message.text_with_markers()),
        _ if message.is_blank() && message.role == Role::Caller => Counted::new(wording.silence.as_str()),
        _ if message.is_blank() => Counted::default(),
        _ if message.role.is_operator() => Counted::new(message.text.clone()),
        Delivery::Interrupted => shown(&format!("{} {}", message.text, wording.interrupted).into()),
        Delivery::Whole | Delivery::CutShort => shown(&message.text),
    }
}

pub fn shown(text: &Arc<str>) -> Counted {
    match escape(text) {
        std::borrow::Cow::Borrowed(_) => Counted::new(text.clone()),
        std::borrow::Cow::Owned(escaped) => Counted::new(escaped),
    }
}
