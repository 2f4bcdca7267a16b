//! Aligns the stored history with one that a client resends whole, without ids.
//!
//! The histories are matched on caller messages, because platforms rewrite the agent's words. Tool calls are matched
//! separately by id, because platforms put late results anywhere.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;

use super::batch::Batch;
use super::validate::check_message;
use crate::call::history::{Fingerprint, History};
use crate::call::redaction::{mask_tool_cards, without_cards};
use crate::call::{Action, Call, Delivery, Error, Message, Role};
use crate::prompt::ToolCall;

/// How many caller messages a client may withdraw at once. A match that needs more is treated as a coincidence.
const WITHDRAWN_CALLERS_MAX: usize = 3;

impl Call {
    /// Turns a resent history, without its instructions, into amendments and new messages.
    ///
    /// With `reply_id`, the history is only what follows that reply.
    pub(super) fn align(&self, mut resent: Vec<Message>, reply_id: Option<&str>) -> Result<Batch, Error> {
        for (position, message) in resent.iter().enumerate() {
            check_message(message, &|name| format!("messages[{position}].{name}"), &self.policy.limits)?;
        }
        let history = &self.history;
        let continued = reply_id.map(|id| self.continue_from(id, &mut resent)).transpose()?;
        let first = continued.unwrap_or(self.segment.max(history.leading().len()));
        let is_said = |index: &usize| {
            let message = &history[*index].message;
            message.role != Role::Tool
                && message.delivery != Delivery::Withdrawn
                && (message.role == Role::Caller || !message.is_blank())
        };
        let mut stored: Vec<_> = (first..history.len()).filter(is_said).collect();
        let mut aligner = Aligner { history, batch: Batch::default() };

        let start = if continued.is_some() { Some((0, 0)) } else { starting_point(history, &stored, &resent) };
        let Some((kept_start, resent_start)) = start else {
            aligner.batch.reset = true;
            let (speech, _) = aligner.match_tools(resent, history.len());
            aligner.reconcile(&[], speech, None);
            return Ok(aligner.batch);
        };
        let from = if kept_start == 0 { first } else { stored[kept_start] };
        let (speech, abandoned) = aligner.match_tools(resent.split_off(resent_start), from);
        abandoned.iter().for_each(|index| aligner.withdraw(*index));
        stored.drain(..kept_start);
        stored.retain(|index| !abandoned.contains(index));
        aligner.match_speech(&stored, speech, from);
        Ok(aligner.batch)
    }
}

/// The positions in `stored` and in `resent` from which the two histories match. Anything earlier is left alone.
/// Returns `None` if they are different conversations.
fn starting_point(history: &History, stored: &[usize], resent: &[Message]) -> Option<(usize, usize)> {
    let message = |place: usize| &history[stored[place]].message;
    let ours: Vec<_> = (0..stored.len()).filter(|place| message(*place).role == Role::Caller).collect();
    let theirs: Vec<_> = (0..resent.len()).filter(|place| resent[*place].role == Role::Caller).collect();
    let same = |(a, b): (&usize, &usize)| history[stored[*a]].says(&resent[*b].text);
    let agreement = |(skip_ours, skip_theirs): (usize, usize)| {
        let pairs = ours[skip_ours..].iter().zip(&theirs[skip_theirs..]);
        let matches = pairs.filter(|pair| same(*pair)).count();
        let replaced = ours.len() - skip_ours - matches;
        // A single shared "yes" is weak evidence, so it only justifies withdrawing messages if both histories start at
        // the same place.
        let has_same_start = (skip_ours, skip_theirs) == (0, 0);
        let replaced_max = match (matches, has_same_start, theirs.len() - skip_theirs > 1) {
            (2.., ..) | (_, true, true) => WITHDRAWN_CALLERS_MAX.max(matches / 4),
            (_, false, false) => 0,
            _ => 1,
        };
        (replaced <= replaced_max).then_some(matches)
    };
    if ours.is_empty() || agreement((0, 0)) == Some(ours.len()) {
        return Some((0, 0));
    }

    // The client may have dropped the start, and may have put its own summary there as a caller message.
    let starts = (0..ours.len()).rev().flat_map(|a| (0..theirs.len().min(2)).map(move |b| (a, b)));
    let best =
        starts.filter(|(a, b)| same((&ours[*a], &theirs[*b]))).filter_map(|start| Some((agreement(start)?, start)));
    match best.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((_, (0, 0))) => Some((0, 0)),
        Some((_, (1, 1)))
            if theirs.len() >= ours.len() && overlaps(&message(ours[0]).text, &resent[theirs[0]].text) =>
        {
            Some((0, 0))
        }
        Some((_, (a, b))) => Some((ours[a], theirs[b])),
        // The only thing that the caller has said so far may have been a partial transcript.
        None if ours.len() == 1 => {
            let (a, b) = (ours[0], *theirs.first()?);
            let is_shared = |(a, b): (usize, usize)| {
                a < stored.len() && resent.get(b).is_some_and(|theirs| history[stored[a]].says(&theirs.text))
            };
            let mut neighbours = a.checked_sub(1).zip(b.checked_sub(1)).into_iter().chain([(a + 1, b + 1)]);
            (overlaps(&message(a).text, &resent[b].text) || neighbours.any(is_shared)).then_some((0, 0))
        }
        None => None,
    }
}

struct Aligner<'a> {
    history: &'a History,
    batch: Batch,
}

impl Aligner<'_> {
    /// Matches the resent tool calls and results with the action log. Returns the rest of `resent`, and the positions,
    /// starting at `from`, of the replies whose calls the client never ran.
    ///
    /// Card numbers are masked here, and only in what the call does not hold already.
    fn match_tools(&mut self, resent: Vec<Message>, from: usize) -> (Vec<Message>, Vec<usize>) {
        let history = self.history;
        let mut unclaimed: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, action) in history.actions().iter().enumerate() {
            unclaimed.entry(&action.call.id).or_default().push(position);
        }
        let is_expected = |action: &Action| action.message >= from && history.is_in_effect(action);
        let mut claimed = HashMap::new();
        let mut rest = Vec::new();
        for mut message in resent {
            message.tool_calls.retain(|call| {
                let known = unclaimed.get_mut(&*call.id).and_then(|queue| {
                    let actions = || queue.iter().map(|each| &history.actions()[*each]);
                    let expected = actions().position(|action| is_expected(action) && action.call.name == call.name);
                    // Clients may reuse ids, so a call from before a reset or from a withdrawn reply must also have the
                    // same arguments.
                    let at = expected.or_else(|| {
                        let masked = ToolCall { arguments: without_cards(&call.arguments), ..call.clone() };
                        let fingerprint = Fingerprint::of(&masked);
                        actions().rposition(|action| action.fingerprint() == fingerprint)
                    })?;
                    Some(queue.remove(at))
                });
                claimed.insert(call.id.clone(), known);
                known.is_none()
            });
            let result = match message.tool_call_id.as_ref().map(|id| claimed.get(id)) {
                // Its call was in the part that the client dropped.
                Some(None) => continue,
                Some(Some(Some(action))) => history.actions()[*action].result,
                _ => None,
            };
            if result.is_none_or(|result| history[result].message.text != message.text) {
                mask_tool_cards(&mut message);
            }
            match result {
                Some(result) => self.batch.revise(result, message, history),
                _ if message.role != Role::Caller
                    && message.role != Role::Tool
                    && message.is_blank()
                    && message.tool_calls.is_empty() => {}
                _ => rest.push(message),
            }
        }
        let never_ran =
            |action: &usize| is_expected(&history.actions()[*action]) && history.actions()[*action].result.is_none();
        let unrun: Vec<_> = unclaimed.into_values().flatten().filter(never_ran).collect();
        let mut abandoned: Vec<_> = unrun.iter().map(|action| history.actions()[*action].message).collect();
        // A withdrawn reply's words can only be added back at the end of the history, so an earlier reply that has
        // words is kept.
        let last_caller = history.latest_caller();
        abandoned.retain(|index| {
            let stored = &history[*index];
            stored.message.is_blank()
                || (Some(*index) > last_caller && stored.actions.iter().all(|it| unrun.contains(it)))
        });
        abandoned.sort_unstable();
        abandoned.dedup();
        (rest, abandoned)
    }

    /// Walks both histories from one shared caller message to the next, and reconciles what lies between.
    fn match_speech(&mut self, mut stored: &[usize], resent: Vec<Message>, mut from: usize) {
        let messages = self.history.messages();
        let mut gap = Vec::new();
        for message in resent {
            let callers = stored.iter().enumerate().filter(|(_, index)| messages[**index].is_caller());
            let mut ahead = callers.take(if message.role == Role::Caller { WITHDRAWN_CALLERS_MAX } else { 0 });
            match ahead.find(|(_, index)| messages[**index].says(&message.text)) {
                Some((at, &index)) => {
                    self.reconcile(&stored[..at], std::mem::take(&mut gap), Some(from..index));
                    (stored, from) = (&stored[at + 1..], index + 1);
                    // The latest caller message may be resent with the same words and a new attachment.
                    let is_latest = !stored.iter().any(|later| messages[*later].is_caller());
                    if is_latest
                        && !message.attachments.iter().all(|it| messages[index].message.attachments.contains(it))
                    {
                        self.batch.edits.push((index, message));
                    }
                }
                None => gap.push(message),
            }
        }
        self.reconcile(stored, gap, None);
    }

    /// Edits a range of stored messages to match the resent ones. Messages can only be added at the end, where `within`
    /// is `None`. Elsewhere, an extra message replaces a withdrawn one or is joined to the message before it.
    fn reconcile(&mut self, mut stored: &[usize], resent: Vec<Message>, within: Option<Range<usize>>) {
        let (history, is_tail) = (self.history, within.is_none());
        let within = within.unwrap_or_default();
        let mut revised: Vec<(usize, Message)> = Vec::new();
        let mut new = Vec::new();
        for message in resent {
            let is_like = |index: &usize| history[*index].message.role.in_prompt() == message.role.in_prompt();
            let counterpart = stored.iter().position(is_like).filter(|_| new.is_empty() || !is_tail);
            let vacancy = || {
                let after = revised.last().map_or(within.start, |(index, _)| index + 1);
                (after..stored.first().map_or(within.end, |next| within.end.min(*next))).filter(is_like).find(|index| {
                    let known = &history[*index];
                    known.message.delivery == Delivery::Withdrawn && known.actions.is_empty()
                })
            };
            if let Some(at) = counterpart {
                stored[..at].iter().for_each(|index| self.withdraw(*index));
                revised.push((stored[at], Message { role: history[stored[at]].message.role, ..message }));
                stored = &stored[at + 1..];
            } else if let Some(index) = vacancy() {
                revised.push((index, Message { role: history[index].message.role, ..message }));
            } else if is_tail || message.role == Role::Tool {
                new.push(message);
            } else {
                if let Some((_, before)) = revised.last_mut().filter(|(_, before)| before.role == message.role) {
                    before.text = format!("{} {}", before.text, message.text).trim().into();
                }
                new.extend((!message.tool_calls.is_empty()).then(|| Message { text: "".into(), ..message }));
            }
        }
        stored.iter().for_each(|index| self.withdraw(*index));
        for (index, message) in revised {
            let known = &history[index];
            // If the client lists a reply, that reply was delivered, even if it was stored as interrupted or withdrawn.
            let was_in_doubt = matches!(known.message.delivery, Delivery::Interrupted | Delivery::Withdrawn);
            if was_in_doubt || !message.tool_calls.is_empty() || !known.says(&message.text) {
                self.batch.edits.push((index, message));
            }
        }
        new.into_iter().for_each(|message| self.batch.append(message, history));
    }

    fn withdraw(&mut self, index: usize) {
        let known = &self.history[index].message;
        if known.delivery != Delivery::Withdrawn {
            self.batch.edits.push((index, Message { delivery: Delivery::Withdrawn, ..Message::new(known.role, "") }));
        }
    }
}

/// Whether one text could be a revised transcript of the other.
fn overlaps(a: &str, b: &str) -> bool {
    crate::strings::share_most_words(a, b, 1)
}
