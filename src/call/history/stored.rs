//! One message as a call stores it: masked, counted and analysed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use thin_vec::ThinVec;

use super::quotable::Quotable;
use crate::call::block::{Counted, escape};
use crate::call::wording::Wording;
use crate::call::{Delivery, Message, Role, Signal};
use crate::speech::{self, Moment, Outline};

/// A message and what was derived from it.
#[derive(Debug, Clone, Default)]
pub struct StoredMessage {
    /// The masked message, as the journal holds it.
    pub message: Message,
    /// The text as prompts show it, or empty if the message is not shown.
    pub shown: Counted,
    /// The positions in the action log of the calls that it makes, or of the call that it answers.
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
    pub(super) question_span: Option<Range<u32>>,
    /// Its sentences and keywords, cached while the message is in the prompt.
    pub(super) outline: Option<Arc<Outline>>,
    /// Its clauses, cached while a summary may quote them.
    pub(super) quotable: OnceLock<Arc<Quotable>>,
    /// The text without what nobody said, if that differs.
    pub(super) cleaned: Option<Box<str>>,
    /// A hash of the text as it was sent, which tells a retry from a revision once the text is masked.
    sent: Option<NonZeroU64>,
    /// `shown` is out of date.
    pub(super) stale: bool,
}

impl StoredMessage {
    /// An empty slot. For a tool's result, `action` is the position in the action log of the call that it answers.
    pub fn empty(action: Option<usize>) -> Self {
        Self { actions: ThinVec::from_iter(action), ..Self::default() }
    }

    pub fn is_caller(&self) -> bool {
        self.message.role == Role::Caller && self.message.delivery != Delivery::Withdrawn
    }

    /// Whether the message has words that are known to have reached the other party.
    pub fn was_heard(&self) -> bool {
        matches!(self.message.delivery, Delivery::Whole | Delivery::CutShort) && !self.message.is_blank()
    }

    /// Where an agent's message asks its question.
    pub fn question_span(&self) -> Option<Range<usize>> {
        self.question_span.as_ref().map(|span| span.start as usize..span.end as usize)
    }

    pub fn question_text(&self) -> Option<&str> {
        self.spoken().get(self.question_span()?)
    }

    /// The text to quote or to search, with white space in place of markup, sound tags, repeats and echoes.
    pub fn spoken(&self) -> &str {
        self.cleaned.as_deref().unwrap_or(&self.message.text)
    }

    /// Sets the text without what nobody said, and discards what was read from the earlier text.
    pub(super) fn set_cleaned(&mut self, cleaned: Option<Box<str>>) {
        (self.cleaned, self.outline, self.quotable) = (cleaned, None, OnceLock::new());
    }

    /// Whether `resent` is the same text. Masked text matches any original, so the hash of the original decides.
    pub fn says(&self, resent: &str) -> bool {
        let (stored, resent) = (self.message.text.trim(), resent.trim());
        stored == resent || (speech::same_but_for_masks(stored, resent) && self.was_sent_as(resent) != Some(false))
    }

    /// Remembers the hash of the message that is about to be stored here, before it is masked.
    pub(super) fn note_sent(&mut self, message: &Message) {
        self.sent = (message.role == Role::Caller && !speech::has_mask(&message.text)).then(|| hash(&message.text));
    }

    /// Whether this is the text that was originally sent. `None` if that is not known, as after a reload.
    pub fn was_sent_as(&self, text: &str) -> Option<bool> {
        self.sent.map(|sent| sent == hash(text))
    }

    pub(super) fn find_question(&self) -> Option<Range<u32>> {
        let outline = self.outline.as_ref().filter(|_| (self.question || self.asks_fact) && !self.is_caller())?;
        let asks = |span: &Range<usize>| self.spoken().get(span.clone()).is_some_and(|text| text.ends_with('?'));
        let span = outline.sentences().rfind(asks).or_else(|| outline.sentences().next_back())?;
        Some(span.start as u32..span.end as u32)
    }

    /// Replaces the text by its masked form, and returns whether anything was removed.
    pub(super) fn mask(&mut self, masked: String) -> bool {
        let changed = *self.message.text != masked || !self.message.alternatives.is_empty();
        if changed {
            (self.message.text, self.stale) = (masked.into(), true);
            self.set_cleaned(None);
            self.message.alternatives = ThinVec::new();
            self.message.reasoning = None;
        }
        changed
    }
}

fn hash(text: &str) -> NonZeroU64 {
    NonZeroU64::MIN | BuildHasherDefault::<DefaultHasher>::default().hash_one(text.trim())
}

/// The text of a spoken or operator message as prompts show it, with its markers.
pub fn prompt_text(message: &Message, wording: &Wording) -> Counted {
    match message.delivery {
        Delivery::Withdrawn => Counted::default(),
        _ if !message.attachments.is_empty() => escaped(&message.text_with_markers()),
        _ if message.is_blank() && message.role == Role::Caller => Counted::new(wording.silence.as_str()),
        _ if message.is_blank() => Counted::default(),
        _ if message.role.is_operator() => Counted::new(message.text.clone()),
        Delivery::Interrupted => escaped(&format!("{} {}", message.text, wording.interrupted).into()),
        Delivery::Whole | Delivery::CutShort => escaped(&message.text),
    }
}

/// The text with callmem's tags escaped. It shares the allocation when there are none.
pub fn escaped(text: &Arc<str>) -> Counted {
    match escape(text) {
        std::borrow::Cow::Borrowed(_) => Counted::new(text.clone()),
        std::borrow::Cow::Owned(escaped) => Counted::new(escaped),
    }
}
