//! The messages of a call and everything derived from them. Messages are appended or amended but never removed, so a
//! position names the same message for the whole call.

mod actions;
mod digest;
mod edited;
mod overlay;
mod overwritten;
mod quotable;
mod redact;
mod signals;
mod stored;
mod tool_loop;
mod transcript;
mod understanding;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hashbrown::HashTable;

pub use actions::{Action, TOKENS_PER_CALL};
use overlay::Overlay;
pub use quotable::quote;
pub use stored::StoredMessage;
use stored::{escaped, prompt_text};
pub use tool_loop::{Fingerprint, ToolLoop};
pub use understanding::Understanding;
use understanding::Understandings;

use super::block::Counted;
use super::fields::{FieldSchema, Fields};
use super::redaction::{self, RecentSecrets};
use super::wording::Wording;
use super::{ActionStatus, Delivery, Message, Role, ToolRules};
use crate::speech::{self, Dialogue, Fact, Outline, Overwrite, Reading, Setting, Speaker, Utterance};
use crate::tokens;

/// After an amendment, the dialogue is analysed again from the last checkpoint before the amended message. A checkpoint
/// is taken every 4 messages, and older ones are thinned out: three are kept for each interval.
const CHECKPOINT_INTERVALS: [usize; 3] = [4, 16, 128];
const CHECKPOINTS_PER_INTERVAL: usize = 3;

/// The parts of the call that the history needs in order to analyse a message.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub rules: &'a ToolRules,
    pub wording: &'static Wording,
    /// Facts that did not come from the dialogue.
    pub added_facts: &'a [Arc<Fact>],
}

/// The messages of a call and its action log. Other modules read them, and change them only through [`Self::put`].
#[derive(Debug, Clone)]
pub struct History {
    messages: Vec<StoredMessage>,
    actions: Vec<Action>,
    /// How many system and developer messages open the call. They count as instructions.
    leading: usize,
    /// The positions of the later system and developer messages.
    notices: Vec<usize>,
    bytes: usize,
    tokens: u32,
    /// The positions of the messages that have an id, by its hash.
    positions: HashTable<u32>,
    hasher: RandomState,
    setting: Arc<Setting>,
    dialogue: Dialogue,
    fields: Option<Fields>,
    overlay: Overlay,
    understandings: Understandings,
    /// How many messages `dialogue` has analysed.
    analysed: usize,
    /// Messages before this position hold no outline.
    outlined_from: usize,
    checkpoints: Vec<(usize, Dialogue, Option<Fields>)>,
    secrets: RecentSecrets,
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
            fields: None,
            overlay: Overlay::default(),
            understandings: Understandings::default(),
            setting,
            analysed: 0,
            outlined_from: 0,
            checkpoints: Vec::new(),
            secrets: RecentSecrets::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn messages(&self) -> &[StoredMessage] {
        &self.messages
    }

    /// The action log, including the calls that are not [in effect](Self::is_in_effect).
    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// The system and developer messages that open the call. They count as instructions.
    pub fn leading(&self) -> &[StoredMessage] {
        &self.messages[..self.leading]
    }

    /// What the leading messages cost in a prompt.
    pub fn leading_tokens(&self) -> u32 {
        self.leading().iter().map(|stored| tokens::PER_MESSAGE + stored.shown.tokens).sum()
    }

    /// The system and developer messages between the leading ones and `end`.
    pub fn notices_before(&self, end: usize) -> impl DoubleEndedIterator<Item = &StoredMessage> {
        self.notices[..self.notices.partition_point(|index| *index < end)].iter().map(|index| &self.messages[*index])
    }

    /// The size that counts towards `limits.bytes_per_call`.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What all the messages would cost in one prompt.
    pub fn tokens(&self) -> u32 {
        self.tokens
    }

    /// The position of the latest caller message.
    pub fn latest_caller(&self) -> Option<usize> {
        self.caller_before(self.len())
    }

    /// The position of the first tool call since the caller last spoke, or `None` if the agent has finished its reply.
    pub fn tool_loop_start(&self) -> Option<usize> {
        let from = self.latest_caller().map_or(0, |caller| caller + 1);
        let turn = &self.messages[from..];
        let is_open = turn.last().is_some_and(|stored| !stored.actions.is_empty());
        turn.iter().position(|stored| !stored.actions.is_empty()).filter(|_| is_open).map(|offset| from + offset)
    }

    /// The position of the message with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        let has_id = |index: &u32| self.messages[*index as usize].message.id.as_deref() == Some(id);
        self.positions.find(self.hasher.hash_one(Some(id)), has_id).map(|index| *index as usize)
    }

    /// The position of the latest caller message before `end`.
    pub fn caller_before(&self, end: usize) -> Option<usize> {
        self.messages[..end].iter().rposition(StoredMessage::is_caller)
    }

    /// The agent's question that the caller's message at `index` answers, and whether it asked for a fact.
    pub fn question_before(&self, index: usize) -> Option<(&str, bool)> {
        let before = self.messages.get(index.checked_sub(1)?).filter(|_| self.messages[index].is_caller())?;
        Some((before.question_text()?, before.asks_fact))
    }

    pub fn outline(&self, index: usize) -> Arc<Outline> {
        let stored = &self.messages[index];
        stored.outline.clone().unwrap_or_else(|| Arc::new(Outline::new(stored.spoken(), &self.setting.locale)))
    }

    /// Frees the outlines of evicted messages. The last one is kept, because the next message may answer its question.
    pub fn free_outlines(&mut self, evicted: usize) {
        let end = evicted.saturating_sub(1).max(self.outlined_from);
        self.messages[std::mem::replace(&mut self.outlined_from, end)..end]
            .iter_mut()
            .for_each(|stored| stored.outline = None);
    }

    pub fn fields(&self) -> Option<&Fields> {
        self.fields.as_ref()
    }

    /// Sets the fields to fill. [`Self::analyse_pending`] then fills them from the first message on.
    pub fn set_field_schema(&mut self, schema: Arc<FieldSchema>) {
        self.fields = Some(Fields::new(schema, &self.setting.locale));
        self.checkpoints.clear();
        self.understandings.discard_from(0);
        self.rewind(0);
    }

    pub fn privacy_request(&self) -> Option<speech::PrivacyRequest> {
        self.dialogue.privacy_request()
    }

    /// Whether the tool has run or may be running. This is false for a call in a reply that the client discarded.
    pub fn is_in_effect(&self, action: &Action) -> bool {
        action.result.is_some() || self.messages[action.message].message.delivery != Delivery::Withdrawn
    }

    /// The action that a result with this call id belongs to. Clients may reuse ids, so only the latest message with
    /// that id is considered, and a pending call in it is preferred.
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

    /// Whether `resent` is a retry that adds nothing to the message at `index`.
    pub fn is_repeated(&self, index: usize, resent: &Message) -> bool {
        let stored = &self.messages[index];
        // Masked text matches any original, so the hash of the original decides. After a reload there is no hash, and a
        // recent secret is then treated as new so that the model can read it again.
        let same_under_masks = match stored.was_sent_as(&resent.text) {
            _ if stored.message.role != Role::Caller || stored.message.text == resent.text => true,
            Some(is_same) => is_same,
            None => !(stored.message.text.contains(redaction::MASK) && redaction::is_recent(index, self.len())),
        };
        same_under_masks && stored.message.is_repeated_by(resent)
    }

    /// Appends the message, or amends the one at `index`. Nothing is derived until [`Self::analyse_pending`].
    pub fn put(&mut self, index: usize, mut message: Message, context: Context<'_>) {
        let index = index.min(self.len());
        if index == self.len() {
            self.push_empty(&message);
            self.tokens += tokens::PER_MESSAGE;
        }
        let earlier = std::mem::take(&mut self.messages[index].message);
        self.bytes = self.bytes.saturating_sub(earlier.bytes());
        self.secrets.remove(index);
        self.overlay.retain(|edit| edit.cites != Some(index as u32));
        self.messages[index].note_sent(&message);
        self.messages[index].set_cleaned(None);
        if message.delivery == Delivery::Interrupted && message.is_blank() {
            message.text = earlier.text.clone();
        }

        // An amendment undoes neither a tool call nor a mask.
        let had_card = speech::has_mask(&earlier.text) && !earlier.text.contains(redaction::MASK);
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
        self.understandings.discard_from(index);
        self.rewind(index);
    }

    pub fn set_usage(&mut self, index: usize, usage: crate::prompt::Usage) {
        if let Some(stored) = self.messages.get_mut(index).filter(|stored| stored.message.role == Role::Agent) {
            stored.message.usage = Some(Box::new(usage));
        }
    }

    /// Replaces a message by one that differs only in the masks of its tool calls or its result.
    fn replace_tool_data(&mut self, index: usize, message: Message, context: Context<'_>) {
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
            let result = self.actions[action].set_result(index, &message, context.rules, context.wording);
            self.set_shown(index, escaped(&result));
        }
        self.messages[index].message = message;
    }

    fn push_empty(&mut self, message: &Message) {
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
        self.messages.push(StoredMessage::empty(answered));
    }

    /// Analyses the messages that are new or amended. Returns the first position whose text had to be masked, if any.
    pub fn analyse_pending(&mut self, context: Context<'_>) -> Option<usize> {
        let mut first_masked = None;
        while self.analysed < self.len() {
            self.skip_understood(context);
            let index = self.analysed;
            self.checkpoint(index);
            self.analysed += 1;
            let masked = self.analyse(index, context);
            first_masked = first_masked.into_iter().chain(masked).min();
        }
        self.secrets.expire(self.len());
        first_masked.inspect(|first| self.drop_edits_with_masked_digits(*first));
        self.refresh_overlay();
        first_masked
    }

    fn checkpoint(&mut self, index: usize) {
        let is_due = index.is_multiple_of(CHECKPOINT_INTERVALS[0]) && index >= self.understandings.cold_until;
        if is_due && self.checkpoints.last().is_none_or(|(at, ..)| *at < index) {
            let keeps = |at: usize, interval: usize| {
                at.is_multiple_of(interval) && index - at < CHECKPOINTS_PER_INTERVAL * interval
            };
            self.checkpoints
                .retain(|(at, ..)| *at > 0 && CHECKPOINT_INTERVALS.into_iter().any(|interval| keeps(*at, interval)));
            self.checkpoints.push((index, self.dialogue.clone(), self.fields.clone()));
        }
    }

    fn rewind(&mut self, index: usize) {
        if index < self.analysed {
            self.checkpoints.retain(|(at, ..)| *at <= index);
            self.understandings.cold_until = 0;
            let start = || (0, Dialogue::new(self.setting.clone()), self.fields.as_ref().map(Fields::emptied));
            (self.analysed, self.dialogue, self.fields) = self.checkpoints.last().cloned().unwrap_or_else(start);
        }
    }

    /// Analyses one message, and returns the first position that was masked because of it.
    fn analyse(&mut self, index: usize, context: Context<'_>) -> Option<usize> {
        let before = self.memory_state();
        let reading = self.read_speech(index);
        self.confirm_arguments(index, context);
        if !reading.asks.is_empty() {
            self.refresh_overlay();
        }
        let signals = self.signals(index, &reading, context);
        let stored = &mut self.messages[index];
        (stored.moment, stored.question, stored.agrees) = (reading.moment, reading.question, reading.agrees);
        (stored.courtesy, stored.refers_back, stored.signals) = (reading.courtesy, reading.refers_back, signals);

        stored.asks_fact = !reading.asks.is_empty();
        self.outlined_from = self.outlined_from.min(index);

        let masked = reading.masked.is_some_and(|masked| stored.mask(masked));
        stored.set_cleaned(reading.cleaned.map(String::into_boxed_str));
        stored.outline = reading.outline.map(Arc::new);
        stored.question_span = stored.find_question();
        if let Some(text) = reading.with_secret.filter(|text| masked && *text != *stored.message.text) {
            self.secrets.add(index, escaped(&text.into()), &stored.message.text);
        }
        if std::mem::take(&mut stored.stale) {
            let text = prompt_text(&stored.message, context.wording);
            self.set_shown(index, text);
        }
        self.fill_fields(index, &before.facts);
        if masked {
            // An earlier understanding may hold what has just been masked.
            self.understandings.discard_from(index);
        }
        self.keep_understanding(index, before);
        let overwritten = reading.overwrites.iter().filter_map(|overwrite| self.overwrite(overwrite)).min();
        if let Some(first) = overwritten {
            self.understandings.discard_from(first);
            self.rewind(first);
            self.mask_tools_since(first, context);
        }
        overwritten.or(masked.then_some(index))
    }

    /// If the message is a tool's successful result, tells the dialogue which values the tool took.
    fn confirm_arguments(&mut self, index: usize, context: Context<'_>) {
        let stored = &self.messages[index];
        if let (Role::Tool, Some(&at)) = (stored.message.role, stored.actions.first())
            && let action = &self.actions[at]
            && action.succeeded_at(index, &stored.message, context.rules, context.wording)
        {
            let overwritten = overwritten::values(action, &stored.message.text, &self.actions[..at], index);
            self.dialogue.hear_tool_success(&action.call.name, &action.call.arguments, &overwritten);
        }
    }

    fn set_shown(&mut self, index: usize, text: Counted) {
        self.tokens += text.tokens;
        self.tokens -= std::mem::replace(&mut self.messages[index].shown, text).tokens;
    }

    fn read_speech(&mut self, index: usize) -> Reading {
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

    /// Gives the message at `index`, once it is masked, to the fields.
    fn fill_fields(&mut self, index: usize, facts_before: &[Arc<Fact>]) {
        let (Some(fields), stored) = (&mut self.fields, &self.messages[index]) else { return };
        let message = &stored.message;
        if let Some(speaker) = message.role.speaker().filter(|_| message.delivery != Delivery::Withdrawn) {
            let utterance = Utterance::new(index as u32, speaker, stored.spoken());
            fields.read(&utterance, [facts_before, self.dialogue.facts()], &self.setting);
        }
        let actions = stored.actions.iter().map(|action| &self.actions[*action]);
        for action in actions.filter(|action| action.result == Some(index) && action.status == ActionStatus::Done) {
            fields.read_tool(action, index as u32, &self.setting);
        }
    }

    fn overwrite(&mut self, overwrite: &Overwrite) -> Option<usize> {
        let index = overwrite.index as usize;
        let stored = self.messages.get_mut(index)?;
        let changed = stored.mask(speech::mask_spans(&stored.message.text, &overwrite.spans));
        changed.then_some(index).inspect(|index| self.secrets.remove(*index))
    }
}

impl std::ops::Index<usize> for History {
    type Output = StoredMessage;

    fn index(&self, index: usize) -> &StoredMessage {
        &self.messages[index]
    }
}
