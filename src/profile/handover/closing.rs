//! Finds, by rules, the follow-ups and appointments of earlier calls that a call shows done, moved or dropped.
//!
//! An item that stays open by mistake is only brought up once more, so any doubt leaves it open.

use super::{Sentence, Turn};
use crate::profile::{CallRecord, Closure, FollowUp, History, Outcome, record_id_of};
use crate::speech::matter::{Matter, Progress};
use crate::speech::mentions::Mentions;
use crate::speech::{Kind, Setting, Source, Speaker};

/// The most open items that a call is checked against.
const OPEN_MAX: usize = 40;

/// A follow-up or an appointment that an earlier call left open.
#[derive(Debug, Clone)]
pub(crate) struct OpenItem {
    pub item: FollowUp,
    pub is_appointment: bool,
    /// The reason of its call, which may be all that says what it is for.
    pub reason: Option<String>,
}

impl History {
    /// The open follow-ups, and then the open appointments, newest first.
    pub(crate) fn open_items(&self) -> Vec<OpenItem> {
        let open = |item: &FollowUp, is_appointment| {
            let record = self.records.iter().find(|record| record.id == record_id_of(&item.id));
            OpenItem { item: item.clone(), is_appointment, reason: record.and_then(|record| record.reason.clone()) }
        };
        let appointments = self.records.iter().flat_map(|record| &record.appointments);
        let appointments = appointments.filter(|item| item.closed_at.is_none()).take(OPEN_MAX / 2);
        let follow_ups = self.open_follow_ups.iter().take(OPEN_MAX / 2).map(|item| open(item, false));
        follow_ups.chain(appointments.map(|item| open(item, true))).collect()
    }
}

/// An item, read for what it is about.
struct Subject<'a> {
    item: &'a FollowUp,
    is_appointment: bool,
    matter: Matter,
    references: Vec<String>,
}

impl<'a> Subject<'a> {
    fn read(item: &'a FollowUp, is_appointment: bool, reason: Option<&str>, setting: &Setting) -> Self {
        let mut matter = Matter::read(&item.text, &setting.locale);
        if let Some(reason) = reason.filter(|_| matter.subjects.is_empty()) {
            matter = Matter::read(reason, &setting.locale);
        }
        if is_appointment {
            matter.topics.push("appointment");
        }
        let values = Mentions::read(&item.text, Speaker::Agent, setting).values.into_iter();
        let references = values.filter(|value| value.kind == Kind::Identifier).map(|value| value.value).collect();
        Self { item, is_appointment, matter, references }
    }

    /// How surely a remark is about this item. Zero if it is not.
    fn closeness(&self, remark: &Sentence) -> usize {
        let said = |kind: Kind| remark.values.iter().filter(move |(own, _)| *own == kind).map(|(_, value)| value);
        let shares_reference = said(Kind::Identifier).any(|id| self.references.contains(id));
        if !shares_reference && !self.references.is_empty() && said(Kind::Identifier).next().is_some() {
            return 0;
        }
        let words = self.matter.overlap(&remark.matter) + 2 * usize::from(shares_reference);
        let names_day = said(Kind::Date).any(|date| date.parse().ok() == self.item.due);
        if words == 0 { 0 } else { words + usize::from(names_day) }
    }

    /// Whether someone can report this of it: a caller receives what we promised, and sends what they did.
    fn may_be(&self, progress: Progress, speaker: Speaker, setting: &Setting) -> bool {
        let is_callers = self.item.source == Source::Caller;
        let is_ahead = self.is_appointment && self.item.due > Some(setting.started_at.date());
        match progress {
            Progress::Received => is_callers == (speaker == Speaker::Agent) && !is_ahead,
            Progress::Sent => is_callers == (speaker == Speaker::Caller) && !self.is_appointment,
            Progress::Done => !is_ahead,
            Progress::Dropped | Progress::Moved | Progress::Pending => true,
        }
    }
}

/// The `open` items that the call of this `record` closes.
pub(super) fn closures(open: &[OpenItem], turns: &[Turn], record: &CallRecord, setting: &Setting) -> Vec<Closure> {
    if open.is_empty() {
        return Vec::new();
    }
    let old: Vec<_> = open
        .iter()
        .map(|open| Subject::read(&open.item, open.is_appointment, open.reason.as_deref(), setting))
        .collect();
    let new: Vec<_> = (record.follow_ups.iter().map(|item| (item, false)))
        .chain(record.appointments.iter().map(|item| (item, true)))
        .map(|(item, is_appointment)| Subject::read(item, is_appointment, None, setting))
        .collect();

    // The last word on each item counts.
    let mut reported: Vec<Option<Progress>> = vec![None; old.len()];
    let mut latest: Option<(usize, usize)> = None;
    for (place, turn, remark) in
        turns.iter().enumerate().flat_map(|(at, turn)| turn.sentences.iter().map(move |it| (at, turn, it)))
    {
        // "You can cancel at no cost" cancels nothing, and neither does asking how to.
        let is_void = if turn.speaker == Speaker::Agent { !remark.matter.settles } else { remark.matter.inquires };
        let progress = remark.matter.progress.filter(|progress| *progress != Progress::Dropped || !is_void);
        let fits = |at: &usize| progress.is_none_or(|progress| old[*at].may_be(progress, turn.speaker, setting));
        let scores: Vec<_> = (0..old.len()).filter(fits).map(|at| (at, old[at].closeness(remark))).collect();
        let most = scores.iter().map(|(_, score)| *score).max().filter(|most| *most > 0);
        let best: Vec<_> = scores.iter().filter(|(_, score)| Some(*score) == most).map(|(at, _)| *at).collect();
        let meant = match best[..] {
            [only] => Some(only),
            // "I got it", "keep it": the item that was just spoken of.
            [] if remark.matter.subjects.len() <= 1 => {
                let reach = if progress == Some(Progress::Pending) { 4 } else { 1 };
                let is_bare = remark.matter.subjects.is_empty() || progress == Some(Progress::Pending);
                latest.filter(|(at, message)| is_bare && fits(at) && message + reach >= place).map(|(at, _)| at)
            }
            _ => None,
        };
        if let Some(at) = meant {
            latest = Some((at, place));
            reported[at] = progress.or(reported[at]);
        }
    }
    let closure = |(old, reported): (&Subject<'_>, Option<Progress>)| {
        Some(Closure { id: old.item.id.clone(), outcome: outcome(old, reported, &new)? })
    };
    old.iter().zip(reported).filter_map(closure).collect()
}

fn outcome(old: &Subject<'_>, reported: Option<Progress>, new: &[Subject<'_>]) -> Option<Outcome> {
    let is_rival = |new: &&Subject<'_>| {
        let differ = !new.references.is_empty()
            && !old.references.is_empty()
            && !new.references.iter().any(|id| old.references.contains(id));
        (new.item.source == Source::Caller) == (old.item.source == Source::Caller) && !differ
    };
    let rivals = || new.iter().filter(is_rival);
    let shared = |new: &Subject<'_>| old.matter.subjects.iter().filter(|it| new.matter.subjects.contains(it)).count();
    // The same promise made again. Two appointments of a kind may both stand, unless they are on one day.
    let is_repeated = |new: &Subject<'_>| {
        let (a, b) = (old.matter.subjects.len(), new.matter.subjects.len());
        let is_alike = 2 * shared(new) > a.max(b);
        if old.is_appointment || new.is_appointment {
            shared(new) > 0 && new.item.due == old.item.due
        } else {
            is_alike
        }
    };
    let takes_its_place = |new: &Subject<'_>| {
        new.item.due.is_some() && (old.matter.overlap(&new.matter) > 0 || new.matter.subjects.is_empty())
    };
    match reported {
        Some(Progress::Received | Progress::Sent | Progress::Done) => Some(Outcome::Done),
        Some(Progress::Moved | Progress::Dropped) if rivals().any(takes_its_place) => Some(Outcome::Replaced),
        Some(Progress::Dropped) => Some(Outcome::Dropped),
        _ if rivals().any(is_repeated) => Some(Outcome::Replaced),
        _ => None,
    }
}
