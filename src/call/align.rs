//! Aligns a history that a client resends whole, without ids, with the one that the call keeps.
//!
//! Caller messages are the fixed points, since platforms rewrite the agent's words. Tool calls are matched by id apart
//! from the speech, since platforms put late results wherever they like.

use std::collections::{HashMap, VecDeque};

use super::history::History;
use super::intake::{self, Intake};
use super::{Call, Delivery, Error, Message, Role};
use crate::speech;

/// How many caller messages a client may take back at once. A match that needs more is a coincidence.
const WITHDRAWN_CALLERS_MAX: usize = 3;

impl Call {
    /// Turns a resent history, without its instructions, into amendments and new messages.
    pub(super) fn align(&self, mut resent: Vec<Message>) -> Result<Intake, Error> {
        for (position, message) in resent.iter_mut().enumerate() {
            intake::check(message, &|name| format!("messages[{position}].{name}"), &self.policy.limits)?;
            self.history.screen(message);
        }
        let history = &self.history;
        let first = self.segment.max(history.leading);
        let is_said = |index: &usize| {
            let message = &history.messages[*index].message;
            message.role != Role::Tool
                && message.delivery != Delivery::Withdrawn
                && (message.role == Role::Caller || !message.is_blank())
        };
        let kept: Vec<_> = (first..history.len()).filter(is_said).collect();
        let mut aligner = Aligner { history, intake: Intake::default() };

        let Some((kept_start, resent_start)) = starting_point(history, &kept, &resent) else {
            aligner.intake.reset = true;
            // A reset history may still mention tools that have run.
            let speech = aligner.match_tools(resent, 0);
            aligner.reconcile(&[], speech, true);
            return Ok(aligner.intake);
        };
        let from = if kept_start == 0 { first } else { kept[kept_start] };
        let speech = aligner.match_tools(resent.split_off(resent_start), from);
        aligner.match_speech(&kept[kept_start..], speech);
        Ok(aligner.intake)
    }
}

/// Where the two histories start to run together, as a place in `kept` and one in `resent`. What either has before
/// that is left alone. `None` if they are different conversations.
fn starting_point(history: &History, kept: &[usize], resent: &[Message]) -> Option<(usize, usize)> {
    let message = |place: usize| &history.messages[kept[place]].message;
    let ours: Vec<_> = (0..kept.len()).filter(|place| message(*place).role == Role::Caller).collect();
    let theirs: Vec<_> = (0..resent.len()).filter(|place| resent[*place].role == Role::Caller).collect();
    let same = |(a, b): (&usize, &usize)| is_same_speech(&message(*a).text, &resent[*b].text);
    let agreement = |(skip_ours, skip_theirs): (usize, usize)| {
        let pairs = ours[skip_ours..].iter().zip(&theirs[skip_theirs..]);
        let matches = pairs.filter(|pair| same(*pair)).count();
        let replaced = ours.len() - skip_ours - matches;
        (replaced <= WITHDRAWN_CALLERS_MAX.max(matches / 4) && (matches > 1 || replaced <= 1)).then_some(matches)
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
        None if ours.len() == 1
            && theirs.first().is_some_and(|b| overlaps(&message(ours[0]).text, &resent[*b].text)) =>
        {
            Some((0, 0))
        }
        None => None,
    }
}

struct Aligner<'a> {
    history: &'a History,
    intake: Intake,
}

impl Aligner<'_> {
    /// Settles the tool calls that the ledger has from position `from` on, and returns the rest of `resent`.
    fn match_tools(&mut self, resent: Vec<Message>, from: usize) -> Vec<Message> {
        let history = self.history;
        let mut unclaimed: HashMap<&str, VecDeque<usize>> = HashMap::new();
        for (position, action) in history.actions.iter().enumerate().filter(|(_, action)| action.message >= from) {
            unclaimed.entry(&action.call.id).or_default().push_back(position);
        }
        let mut claimed = HashMap::new();
        let mut rest = Vec::new();
        for mut message in resent {
            message.tool_calls.retain(|call| {
                let queue = unclaimed.get_mut(&*call.id);
                let known = queue.and_then(|queue| {
                    let at = queue.iter().position(|each| history.actions[*each].call.name == call.name)?;
                    queue.remove(at)
                });
                claimed.insert(call.id.clone(), known);
                known.is_none()
            });
            match message.tool_call_id.as_ref().map(|id| claimed.get(id)) {
                // Its call was in the part that the client dropped.
                Some(None) => {}
                Some(Some(Some(action))) => match history.actions[*action].result {
                    Some(result) => self.intake.revise(result, message, history),
                    None => rest.push(message),
                },
                _ if message.role != Role::Caller
                    && message.role != Role::Tool
                    && message.is_blank()
                    && message.tool_calls.is_empty() => {}
                _ => rest.push(message),
            }
        }
        // Calls that the client never ran were part of a reply that it threw away.
        let abandoned = unclaimed.into_values().flatten().map(|action| &history.actions[action]);
        let mut silent: Vec<_> =
            abandoned.filter(|action| action.result.is_none()).map(|action| action.message).collect();
        silent.retain(|index| history.messages[*index].message.is_blank());
        silent.sort_unstable();
        silent.dedup();
        silent.into_iter().for_each(|index| self.withdraw(index));
        rest
    }

    /// Walks both histories from one shared caller message to the next, and reconciles what lies between.
    fn match_speech(&mut self, mut kept: &[usize], resent: Vec<Message>) {
        let messages = &self.history.messages;
        let mut gap = Vec::new();
        for message in resent {
            let callers = kept.iter().enumerate().filter(|(_, index)| messages[**index].is_caller());
            let mut ahead = callers.take(if message.role == Role::Caller { WITHDRAWN_CALLERS_MAX } else { 0 });
            match ahead.find(|(_, index)| is_same_speech(&messages[**index].message.text, &message.text)) {
                Some((at, _)) => {
                    self.reconcile(&kept[..at], std::mem::take(&mut gap), false);
                    kept = &kept[at + 1..];
                }
                None => gap.push(message),
            }
        }
        self.reconcile(kept, gap, true);
    }

    /// Makes a stretch of kept messages read as the resent ones do. Only the tail can grow: elsewhere extra speech
    /// joins the message before it.
    fn reconcile(&mut self, mut kept: &[usize], resent: Vec<Message>, is_tail: bool) {
        let history = self.history;
        let mut revised: Vec<(usize, Message)> = Vec::new();
        let mut new = Vec::new();
        for message in resent {
            let is_like = |index: &usize| history.messages[*index].message.role.in_prompt() == message.role.in_prompt();
            let counterpart = kept.iter().position(is_like).filter(|_| new.is_empty() || !is_tail);
            if let Some(at) = counterpart {
                kept[..at].iter().for_each(|index| self.withdraw(*index));
                revised.push((kept[at], Message { role: history.messages[kept[at]].message.role, ..message }));
                kept = &kept[at + 1..];
            } else if is_tail || message.role == Role::Tool {
                new.push(message);
            } else {
                if let Some((_, before)) = revised.last_mut().filter(|(_, before)| before.role == message.role) {
                    before.text = format!("{} {}", before.text, message.text).trim().into();
                }
                new.extend((!message.tool_calls.is_empty()).then(|| Message { text: "".into(), ..message }));
            }
        }
        kept.iter().for_each(|index| self.withdraw(*index));
        for (index, message) in revised {
            let known = &history.messages[index].message;
            if !message.tool_calls.is_empty() || !is_same_speech(&known.text, &message.text) {
                self.intake.edits.push((index, message));
            }
        }
        new.into_iter().for_each(|message| self.intake.append(message, history));
    }

    fn withdraw(&mut self, index: usize) {
        let known = &self.history.messages[index].message;
        if known.delivery != Delivery::Withdrawn {
            self.intake.edits.push((index, Message { delivery: Delivery::Withdrawn, ..Message::new(known.role, "") }));
        }
    }
}

fn is_same_speech(kept: &str, resent: &str) -> bool {
    speech::same_but_for_masks(kept.trim(), resent.trim())
}

/// Whether one text could be a revised transcript of the other.
fn overlaps(a: &str, b: &str) -> bool {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.take(64).map(str::to_lowercase).collect::<Vec<_>>()
    };
    let (a, b) = (words(a), words(b));
    2 * a.iter().filter(|word| b.contains(word)).count() >= a.len().min(b.len())
}
