//! Finds the dates, times and amounts that a later one overtook, where the facts still show both.
//!
//! During a call the model sees the two in order, so the rules there only retire what they are sure of. A hand-over
//! shows each alone, so here the benefit of the doubt goes to the later value.

use jiff::civil::Date;

use super::{Sentence, Turn};
use crate::speech::matter::Progress;
use crate::speech::{Fact, Kind, Owner, Source, Speaker};

/// How many turns back a change reaches, and how many turns after it the new value may come.
const REACH_BACK: usize = 8;
const REACH_AHEAD: usize = 2;

/// Only this many of the last values of a kind are compared with one another.
const SAID_MAX: usize = 300;

/// One value, in one sentence.
struct Said<'a> {
    turn: usize,
    speaker: Speaker,
    sentence: &'a Sentence,
    value: &'a String,
}

/// The values that were overtaken.
pub fn values(turns: &[Turn], facts: &[&Fact], today: Date) -> Vec<(Kind, String)> {
    let of_kind = |kind| {
        let said = said(turns, kind, today);
        let values = changed(turns, &said, kind).into_iter().chain(passed_over(&said)).chain(restated(&said));
        values.map(|value| (kind, value)).collect::<Vec<_>>()
    };
    let mut values: Vec<_> = [Kind::Date, Kind::Time, Kind::Amount].into_iter().flat_map(of_kind).collect();
    // A number or an address that nobody claims, just before the caller gives their own, is usually the old one.
    for old in facts.iter().filter(|old| matches!(old.kind, Kind::Phone | Kind::Email | Kind::Address)) {
        let corrects = |new: &&Fact| {
            let is_next = old.message.zip(new.message).is_some_and(|(then, now)| (then..=then + 4).contains(&now));
            (new.kind, new.owner) == (old.kind, Owner::Caller) && new.value != old.value && is_next
        };
        let is_unclaimed = old.owner == Owner::Unknown && old.purpose.is_none() && old.source != Source::Host;
        values.extend((is_unclaimed && facts.iter().any(corrects)).then(|| (old.kind, old.value.clone())));
    }
    values
}

/// Leaves out the sentences that later words undo: those about something that the caller dropped by name, those whose
/// count they changed, the choice that they went back on, and what was on file before a change.
/// Returns their words, each with the position of its message.
pub fn drop_undone(turns: &mut [Turn]) -> Vec<(u32, String)> {
    let mut undone = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        let later = || turns.iter().skip(at + 1).take(2 * REACH_BACK).filter(|later| later.speaker == Speaker::Caller);
        let reverts =
            |later: &Turn| later.speaker == Speaker::Caller && later.sentences.iter().any(|it| it.matter.reverts);
        let is_reverted = at > 1 && turns.iter().skip(at + 1).take(2).any(reverts);
        for (place, sentence) in turn.sentences.iter().enumerate() {
            let matter = &sentence.matter;
            let is_undone_by = |other: &Sentence| {
                let recounts =
                    |(thing, count): &(u32, u64)| other.matter.counts.iter().any(|it| it.0 == *thing && it.1 != *count);
                let moves = other.matter.progress == Some(Progress::Moved) || other.changes() || other.clause.chooses;
                (!matter.settles && other.matter.dropped.iter().any(|subject| matter.subjects.contains(subject)))
                    || (turn.speaker == Speaker::Caller && matter.counts.iter().any(recounts))
                    || (matter.looks_up
                        && sentence.has(Kind::Date)
                        && moves
                        && other.values.iter().any(|(kind, _)| *kind == Kind::Date))
            };
            if is_reverted || later().flat_map(|later| &later.sentences).any(is_undone_by) {
                undone.push((at, place));
            }
        }
    }
    let drop = |(at, place): (usize, usize)| {
        turns[at].sentences[place].restated = None;
        (turns[at].message, turns[at].sentences[place].clause.text.clone())
    };
    undone.into_iter().map(drop).collect()
}

/// Of the options of one offer, only the one that was spoken of last stands.
fn passed_over(said: &[Said<'_>]) -> Vec<String> {
    let offers = said.chunk_by(|a, b| std::ptr::eq(a.sentence, b.sentence));
    let offers = offers
        .filter(|offer| offer.len() > 1 && offer[0].speaker == Speaker::Agent && offer[0].sentence.matter.has_choice);
    let others = |offer: &[Said<'_>]| {
        let is_pick = |it: &&Said<'_>| {
            let counts = it.speaker == Speaker::Agent || (it.sentence.clause.chooses && !it.sentence.matter.is_negated);
            it.turn > offer[0].turn
                && counts
                && !it.sentence.matter.has_choice
                && offer.iter().any(|option| option.value == it.value)
        };
        let Some(pick) = said.iter().rfind(is_pick) else { return Vec::new() };
        // A promise that falls on the day of an option does not pick it.
        if pick.sentence.matter.is_deadline {
            return Vec::new();
        }
        offer.iter().filter(|option| option.value != pick.value).map(|option| option.value.clone()).collect()
    };
    offers.flat_map(others).collect()
}

/// A value that the agent later gives differently, in the same words: "an arrival on the 10th", "you arrive on the 11th".
fn restated(said: &[Said<'_>]) -> Vec<String> {
    let is_statement = |it: &&Said<'_>| {
        it.speaker == Speaker::Agent && !it.sentence.clause.is_question && !it.sentence.matter.subjects.is_empty()
    };
    let is_restated = |old: &&Said<'_>| {
        let later = || said.iter().filter(|new| new.turn > old.turn);
        later().filter(is_statement).any(|new| new.sentence.matter.subjects == old.sentence.matter.subjects)
            && later().all(|new| new.value != old.value || new.speaker == Speaker::Caller)
    };
    said.iter().filter(is_statement).filter(is_restated).map(|old| old.value.clone()).collect()
}

/// The values of one kind, in order. A past date is part of a story, and one that is called off gives no new one.
fn said(turns: &[Turn], kind: Kind, today: Date) -> Vec<Said<'_>> {
    let mut said = Vec::new();
    for (at, turn) in turns.iter().enumerate() {
        for sentence in turn.sentences.iter().filter(|it| !it.matter.is_unavailable) {
            let is_called_off = sentence.matter.progress == Some(Progress::Dropped) && kind == Kind::Date;
            let values = sentence.values.iter().filter(|(own, _)| *own == kind).map(|(_, value)| value);
            let values = values.skip(usize::from(is_called_off));
            let coming = values.filter(|value| value.parse::<Date>().ok().is_none_or(|date| date >= today));
            said.extend(coming.map(|value| Said { turn: at, speaker: turn.speaker, sentence, value }));
        }
    }
    said.split_off(said.len().saturating_sub(SAID_MAX))
}

/// The values that came just before a change, and were not said again.
fn changed(turns: &[Turn], said: &[Said<'_>], kind: Kind) -> Vec<String> {
    let mut overtaken = Vec::new();
    let changes = turns.iter().enumerate().filter(|(_, turn)| match turn.speaker {
        Speaker::Caller => {
            // "Then not one o'clock."
            let denies = |it: &Sentence| it.matter.is_negated && it.matter.subjects.is_empty() && !it.values.is_empty();
            turn.changes() || turn.sentences.iter().any(|it| it.matter.progress == Some(Progress::Moved) || denies(it))
        }
        Speaker::Agent => kind == Kind::Amount && turn.sentences.iter().any(|it| it.matter.revises),
    });
    for (at, turn) in changes {
        let (before, after) = said.split_at(said.partition_point(|it| it.turn < at));
        let Some(last) = before.last() else { continue };
        if last.turn + REACH_BACK < at {
            continue;
        }
        let is_close = last.turn + 2 >= at;
        let reach = if turn.speaker == Speaker::Caller { REACH_AHEAD } else { 0 };
        let new: Vec<_> = after.iter().take_while(|it| it.turn <= at + reach).collect();
        // From further away, it takes the agent's word or a plain choice: a caller's story is full of corrections.
        let is_settled = |it: &&Said<'_>| is_close || it.speaker == Speaker::Agent || it.sentence.clause.chooses;
        for old in before.iter().rev().take_while(|it| it.turn + 1 >= last.turn) {
            let is_said_again = match after.iter().rfind(|it| it.value == old.value) {
                Some(again) => {
                    again.speaker == Speaker::Agent || new.last().is_some_and(|last| last.value == old.value)
                }
                None => false,
            };
            let is_rival =
                |new: &&Said<'_>| new.value != old.value && is_settled(new) && may_replace(new, old, kind, is_close);
            if !is_said_again && new.iter().any(is_rival) {
                overtaken.push(old.value.clone());
            }
        }
    }
    // Unlike an offer, "the 19th is available" answers a caller who asked for another date.
    for (place, new) in said.iter().enumerate().filter(|(_, it)| kind == Kind::Date && it.speaker == Speaker::Agent) {
        let before = || said[..place].iter().rev();
        let was_asked =
            before().any(|it| it.speaker == Speaker::Caller && it.turn + 1 == new.turn && it.value == new.value);
        let old = before().find(|it| it.speaker == Speaker::Agent && it.value != new.value);
        let is_left = |old: &&Said<'_>| {
            old.sentence.matter.subjects.is_empty() && said[place..].iter().all(|it| it.value != old.value)
        };
        let answers = was_asked && new.sentence.matter.offers && new.sentence.matter.subjects.is_empty();
        overtaken.extend(old.filter(is_left).filter(|_| answers).map(|old| old.value.clone()));
    }
    overtaken
}

/// Whether two values may be for the same thing.
fn may_replace(new: &Said<'_>, old: &Said<'_>, kind: Kind, is_close: bool) -> bool {
    let (now, then) = (&new.sentence.matter, &old.sentence.matter);
    let is_same_subject = now.overlap(then) > 0;
    let names_another = !now.topics.is_empty() && !then.topics.is_empty() && !is_same_subject;
    match kind {
        _ if names_another => false,
        Kind::Amount => is_same_subject || is_close || (now.is_total && then.is_total),
        // A deadline is not the caller's to move.
        _ => is_same_subject || !(now.is_deadline || then.is_deadline) || (is_close && now.subjects.is_empty()),
    }
}
