//! The messages of a call, and all that is derived from them. Messages are appended or amended, never removed, so a
//! position names the same message for the whole call.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hashbrown::HashTable;
use thin_vec::ThinVec;

use super::actions::Action;
use super::block::Counted;
use super::confiding::{self, Confided};
use super::kept::{Kept, show, shown};
use super::wording::Wording;
use super::{ActionStatus, Delivery, Message, Role, Signal, SignalKind, ToolRules, secrets};
use crate::speech::{self, Dialogue, Fact, Outline, Overwrite, Reading, Setting, Speaker, Utterance};
use crate::tokens;

/// A rewind starts from the last checkpoint before the amended message, or else from the start of the call. They are
/// taken at the first of these intervals, and thin out with age: three are kept at each.
const CHECKPOINT_INTERVALS: [usize; 3] = [4, 16, 128];
const CHECKPOINTS_PER_INTERVAL: usize = 3;

/// What the history needs to know of its call.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub rules: &'a ToolRules,
    pub wording: &'static Wording,
    /// Facts that did not come from the dialogue.
    pub added_facts: &'a [Arc<Fact>],
}

#[derive(Debug, Clone)]
pub struct History {
    pub messages: Vec<Kept>,
    pub actions: Vec<Action>,
    /// How many system and developer messages open the call. They count as instructions.
    pub leading: usize,
    /// The positions of the later system and developer messages.
    pub notices: Vec<usize>,
    pub bytes: usize,
    /// What all the messages would cost in one prompt.
    pub tokens: u32,
    /// The positions of the messages that have an id, by its hash.
    positions: HashTable<u32>,
    hasher: RandomState,
    setting: Arc<Setting>,
    dialogue: Dialogue,
    /// How many messages `dialogue` has heard.
    heard: usize,
    /// Messages before this position hold no outline.
    outlined_from: usize,
    checkpoints: Vec<(usize, Dialogue)>,
    pub confided: Confided,
}

impl History {
    pub fn new(setting: Arc<Setting>) -> Self {
        Self {
            messages: Vec::new(),
            actions: Vec::new(),
            leading: 0,
            notices: Vec::new(),
            bytes: 0,
            tokens: 0,
            positions: HashTable::new(),
            hasher: RandomState::new(),
            dialogue: Dialogue::new(setting.clone()),
            setting,
            heard: 0,
            outlined_from: 0,
            checkpoints: Vec::new(),
            confided: Confided::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        let has_id = |index: &u32| self.messages[*index as usize].message.id.as_deref() == Some(id);
        self.positions.find(self.hasher.hash_one(Some(id)), has_id).map(|index| *index as usize)
    }

    /// The position of the latest caller message before `end`.
    pub fn caller_before(&self, end: usize) -> Option<usize> {
        self.messages[..end].iter().rposition(Kept::is_caller)
    }

    /// The agent's question that the caller's message at `index` answers, and whether it asked for a fact.
    pub fn question_before(&self, index: usize) -> Option<(&str, bool)> {
        let before = self.messages.get(index.checked_sub(1)?).filter(|_| self.messages[index].is_caller())?;
        Some((before.question_text()?, before.asks_fact))
    }

    /// The keywords of that question.
    pub fn question_keywords(&self, index: usize) -> Vec<u32> {
        let span = self.question_before(index).and_then(|_| self.messages[index - 1].question_span());
        span.map(|span| self.outline(index - 1).keywords_in(span).to_vec()).unwrap_or_default()
    }

    pub fn outline(&self, index: usize) -> Arc<Outline> {
        let kept = &self.messages[index];
        kept.outline.clone().unwrap_or_else(|| Arc::new(Outline::new(&kept.message.text, &self.setting.locale)))
    }

    /// Frees the outlines of evicted messages, but for the last, whose question the next may answer.
    pub fn free_outlines(&mut self, evicted: usize) {
        let end = evicted.saturating_sub(1).max(self.outlined_from);
        self.messages[std::mem::replace(&mut self.outlined_from, end)..end]
            .iter_mut()
            .for_each(|kept| kept.outline = None);
    }

    /// The facts of the dialogue, without the promises that may never have been heard.
    pub fn facts(&self) -> impl Iterator<Item = &Arc<Fact>> {
        self.dialogue.facts().iter().filter(|fact| {
            let source = || self.messages.get(fact.message? as usize);
            !matches!(fact.kind, speech::Kind::Commitment | speech::Kind::Decision)
                || source().is_none_or(|kept| kept.message.delivery != Delivery::Interrupted)
        })
    }

    pub fn privacy_request(&self) -> Option<speech::PrivacyRequest> {
        self.dialogue.privacy_request()
    }

    /// Whether the tool ran or may be running, as against a call in a reply that the client threw away.
    pub fn counts(&self, action: &Action) -> bool {
        action.result.is_some() || self.messages[action.message].message.delivery != Delivery::Withdrawn
    }

    /// The action that a result with this call id belongs to: ids may be used again, so the latest that is open, or
    /// else the latest.
    pub fn action_for(&self, call_id: &str) -> Option<usize> {
        let named = || self.actions.iter().enumerate().rev().filter(|(_, action)| &*action.call.id == call_id);
        let (latest, action) = named().next()?;
        let same_message = named().take_while(|(_, other)| other.message == action.message);
        Some(
            same_message
                .filter(|(_, other)| other.status == ActionStatus::Pending)
                .last()
                .map_or(latest, |open| open.0),
        )
    }

    /// Whether `resent` tells nothing that the message at `index` does not.
    pub fn is_repeated(&self, index: usize, resent: &Message) -> bool {
        let kept = &self.messages[index];
        // A mask matches anything, so the hash decides. A reload has lost it, and a recent secret with it.
        let same_under_masks = match kept.was_sent_as(&resent.text) {
            _ if kept.message.role != Role::Caller || kept.message.text == resent.text => true,
            Some(is_same) => is_same,
            None => !(kept.message.text.contains(secrets::MASK) && confiding::is_recent(index, self.len())),
        };
        same_under_masks && kept.message.is_repeated_by(resent)
    }

    /// Appends the message, or amends the one at `index`. Nothing is derived until [`Self::settle`].
    pub fn place(&mut self, index: usize, mut message: Message, context: Context<'_>) {
        let index = index.min(self.len());
        if index == self.len() {
            self.open(&message);
            self.tokens += tokens::PER_MESSAGE;
        }
        let earlier = std::mem::take(&mut self.messages[index].message);
        self.bytes = self.bytes.saturating_sub(earlier.bytes());
        self.confided.remove(index);
        self.messages[index].note_sent(&message);
        if message.delivery == Delivery::Interrupted && message.is_blank() {
            message.text = earlier.text.clone();
        }

        // An amendment undoes neither a tool call nor a mask.
        let had_card = speech::has_mask(&earlier.text) && !earlier.text.contains(secrets::MASK);
        message.mask_digits |= earlier.mask_digits || had_card;
        message.secret |= earlier.secret;
        message.tool_calls.retain(|call| !earlier.has_call(&call.id));
        for call in &message.tool_calls {
            let action = Action::pending(call.clone(), index);
            self.tokens += action.call_tokens;
            self.messages[index].actions.push(self.actions.len());
            self.actions.push(action);
        }
        message.tool_calls.splice(..0, earlier.tool_calls);
        message.id = earlier.id.or(message.id);
        message.reasoning = message.reasoning.or(earlier.reasoning);
        message.usage = message.usage.or(earlier.usage);

        self.bytes += message.bytes();
        self.messages[index].stale = message.role != Role::Tool;
        self.set_message(index, message, context);
        self.rewind(index);
    }

    /// Replaces a message by one that differs only in the masks of its tool calls or its result.
    pub fn replace_tool_data(&mut self, index: usize, message: Message, context: Context<'_>) {
        for (call, position) in message.tool_calls.iter().zip(&self.messages[index].actions) {
            let action = &mut self.actions[*position];
            self.tokens -= action.call_tokens;
            action.set_call(call.clone());
            self.tokens += action.call_tokens;
        }
        self.set_message(index, message, context);
    }

    fn set_message(&mut self, index: usize, message: Message, context: Context<'_>) {
        if let (Role::Tool, Some(&action)) = (message.role, self.messages[index].actions.first()) {
            let result = self.actions[action].resolve(index, &message, context.rules, context.wording);
            self.set_shown(index, shown(&result));
        }
        self.messages[index].message = message;
    }

    fn open(&mut self, message: &Message) {
        let index = self.len();
        if message.id.is_some() {
            let hash = |message: &Message| self.hasher.hash_one(message.id.as_deref());
            self.positions
                .insert_unique(hash(message), index as u32, |other| hash(&self.messages[*other as usize].message));
        }
        match message.role.is_operator() {
            true if index == self.leading => self.leading += 1,
            true => self.notices.push(index),
            false => {}
        }
        let answered = message.tool_call_id.as_deref().and_then(|id| self.action_for(id));
        // Doubling would leave up to half of a call's largest allocation empty.
        if index == self.messages.capacity() {
            self.messages.reserve_exact(8.max(index / 8));
        }
        self.messages.push(Kept::answering(answered));
    }

    /// Hears whatever was placed. Returns the first position whose text had to be masked, if any.
    pub fn settle(&mut self, context: Context<'_>) -> Option<usize> {
        let mut first_masked = None;
        while self.heard < self.len() {
            let index = self.heard;
            self.checkpoint(index);
            self.heard += 1;
            let masked = self.read(index, context);
            first_masked = first_masked.into_iter().chain(masked).min();
        }
        self.confided.expire(self.len());
        first_masked
    }

    fn checkpoint(&mut self, index: usize) {
        if index.is_multiple_of(CHECKPOINT_INTERVALS[0]) && self.checkpoints.last().is_none_or(|(at, _)| *at < index) {
            let keeps = |at: usize, interval: usize| {
                at.is_multiple_of(interval) && index - at < CHECKPOINTS_PER_INTERVAL * interval
            };
            self.checkpoints
                .retain(|(at, _)| *at > 0 && CHECKPOINT_INTERVALS.into_iter().any(|interval| keeps(*at, interval)));
            self.checkpoints.push((index, self.dialogue.clone()));
        }
    }

    fn rewind(&mut self, index: usize) {
        if index < self.heard {
            self.checkpoints.retain(|(at, _)| *at <= index);
            (self.heard, self.dialogue) =
                self.checkpoints.last().cloned().unwrap_or_else(|| (0, Dialogue::new(self.setting.clone())));
        }
    }

    /// Derives one message, and returns the first position that it caused to be masked.
    fn read(&mut self, index: usize, context: Context<'_>) -> Option<usize> {
        let reading = self.hear(index);
        let signals = self.signals(index, &reading, context);
        let kept = &mut self.messages[index];
        (kept.moment, kept.question, kept.agrees) = (reading.moment, reading.question, reading.agrees);
        (kept.courtesy, kept.refers_back, kept.signals) = (reading.courtesy, reading.refers_back, signals);

        kept.asks_fact = !reading.asks.is_empty();
        kept.outline = reading.outline.map(Arc::new);
        self.outlined_from = self.outlined_from.min(index);

        let masked = reading.masked.is_some_and(|masked| kept.mask(masked));
        kept.question_span = kept.find_question();
        if let Some(text) = reading.with_secret.filter(|text| masked && *text != *kept.message.text) {
            self.confided.add(index, shown(&text.into()), &kept.message.text);
        }
        if std::mem::take(&mut kept.stale) {
            let text = show(&kept.message, context.wording);
            self.set_shown(index, text);
        }
        let overwritten = reading.overwrites.iter().filter_map(|overwrite| self.overwrite(overwrite)).min();
        if let Some(first) = overwritten {
            self.rewind(first);
            self.mask_tools_since(first, context);
        }
        overwritten.or(masked.then_some(index))
    }

    fn set_shown(&mut self, index: usize, text: Counted) {
        self.tokens += text.tokens;
        self.tokens -= std::mem::replace(&mut self.messages[index].shown, text).tokens;
    }

    fn hear(&mut self, index: usize) -> Reading {
        let message = &self.messages[index].message;
        match message.role.speaker() {
            Some(Speaker::Agent) if message.is_blank() => Reading::default(),
            Some(speaker) if message.delivery != Delivery::Withdrawn => self.dialogue.hear(&Utterance {
                alternatives: &message.alternatives,
                keypad: message.keypad,
                secret: message.secret,
                mask_digits: message.mask_digits,
                ..Utterance::new(index as u32, speaker, &message.text)
            }),
            _ => Reading::default(),
        }
    }

    fn overwrite(&mut self, overwrite: &Overwrite) -> Option<usize> {
        let index = overwrite.index as usize;
        let kept = self.messages.get_mut(index)?;
        let changed = kept.mask(speech::mask_spans(&kept.message.text, &overwrite.spans));
        changed.then_some(index).inspect(|index| self.confided.remove(*index))
    }

    fn signals(&self, index: usize, reading: &Reading, context: Context<'_>) -> ThinVec<Signal> {
        let mut signals: ThinVec<_> =
            reading.signals.iter().map(|heard| Signal::new(index, (*heard).into(), "")).collect();
        for ask in &reading.asks {
            let earlier = |fact: &&Arc<Fact>| fact.message.is_none_or(|at| at as usize <= index);
            let mut held = self.facts().chain(context.added_facts).filter(earlier);
            if held.any(|fact| answers(fact, ask)) {
                let subject = ask.label.as_deref().unwrap_or(ask.kind.into());
                signals.push(Signal::new(index, SignalKind::FactAskedAgain, subject));
            }
        }
        let kept = &self.messages[index];
        for action in kept.actions.iter().map(|action| &self.actions[*action]) {
            let kind = match kept.message.role {
                Role::Tool => (action.status == ActionStatus::Failed).then_some(SignalKind::ToolFailed),
                _ => super::guards::objection(self, index, &action.call, context.rules),
            };
            signals.extend(kind.map(|kind| Signal::new(index, kind, &action.call.name)));
        }
        signals
    }
}

/// A caller has one name, but a second date or amount is another question, and so is an identifier of another label.
fn answers(fact: &Fact, ask: &speech::Ask) -> bool {
    use speech::Kind::{Address, BirthDate, Email, Iban, Identifier, Name, NationalId, Phone, Postcode};
    let same_label = || ask.label.is_some() && fact.label == ask.label;
    fact.kind == ask.kind
        && fact.stands()
        && !fact.uncertain
        && match ask.kind {
            Name | Phone | Email | Address | Postcode | Iban | NationalId | BirthDate => {
                ask.label.is_none() || same_label()
            }
            Identifier => same_label(),
            _ => false,
        }
}
