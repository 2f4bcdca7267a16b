//! Makes a follow-up of each deadline that the agent gave, and an appointment of each other date that was settled.

use jiff::civil::Date;

use super::{Sentence, Turn, is_agreed, question_before};
use crate::profile::restate::Restater;
use crate::profile::wording::Wording;
use crate::profile::{CallRecord, FollowUp};
use crate::speech::matter::Progress;
use crate::speech::{Kind, Locale, Setting, Source, Speaker, mentions_health};
use crate::strings::share_most_words;

/// How many turns back a sentence with a bare date may find what the date is for.
const SUBJECT_REACH: usize = 6;

/// The places of a turn and of one of its sentences.
type Place = (usize, usize);

/// Adds the items to the record. The sentences that they take are left out of the notes.
pub fn add_items(record: &mut CallRecord, turns: &mut [Turn], restater: &Restater<'_>, setting: &Setting) {
    let (today, locale) = (setting.started_at.date(), &setting.locale);
    let sentence = |(turn, at): Place| &turns[turn].sentences[at];
    let places = turns.iter().enumerate().flat_map(|(turn, it)| (0..it.sentences.len()).map(move |at| (turn, at)));
    let mut dated: Vec<_> = places.filter_map(|place| Some((place, settled_date(turns, place, today)?))).collect();
    let mut taken = Vec::new();
    for &(place, date) in &dated {
        let (Sentence { matter, .. }, said) = (sentence(place), sentence(place).text().unwrap_or_default());
        let text = with_subject(turns, place, restater, locale);
        let is_same = |item: &&mut FollowUp| item.due == Some(date) && share_most_words(&item.text, said, 3);
        match record.follow_ups.iter_mut().find(is_same) {
            Some(promise) if promise.source == Source::Agent && matter.subjects.is_empty() => promise.text = text,
            Some(_) => {}
            None if matter.asks => record.follow_ups.push(FollowUp::new(text, Source::Caller, Some(date))),
            None if matter.is_deadline => record.follow_ups.push(FollowUp::new(text, Source::Agent, Some(date))),
            None => continue,
        }
        taken.push(place);
    }
    dated.retain(|(place, _)| !taken.contains(place));
    for &(place, date) in &dated {
        let rivals = dated.iter().filter(|(_, day)| *day == date);
        let is_best = rivals.max_by_key(|(other, _)| detail(sentence(*other))).is_some_and(|(best, _)| *best == place);
        let is_promised =
            record.follow_ups.iter().any(|item| item.due == Some(date)) && !sentence(place).has(Kind::Time);
        if is_best && !is_promised {
            record.appointments.push(FollowUp::new(
                with_subject(turns, place, restater, locale),
                Source::Agent,
                Some(date),
            ));
            taken.push(place);
        }
    }
    taken.into_iter().for_each(|(turn, at)| turns[turn].sentences[at].restated = None);
}

/// Cuts an item that touches on health down to its date and hour, where the storage policy would drop it whole.
pub fn keep_dates_without_health(record: &mut CallRecord, restater: &Restater<'_>, locale: &Locale) {
    for item in record.follow_ups.iter_mut().chain(&mut record.appointments).filter(|item| item.source == Source::Agent)
    {
        let Some(when) = restater.when(&item.text).filter(|_| mentions_health(&item.text, locale)) else { continue };
        let cuts = [item.text.get(..when.end), item.text.get(when)];
        let cut = cuts.into_iter().flatten().find(|cut| !mentions_health(cut, locale)).map(str::to_owned);
        if let Some(cut) = cut {
            item.text = cut;
        }
    }
}

/// The coming date that an agent's sentence settles.
fn settled_date(turns: &[Turn], (turn, at): Place, today: Date) -> Option<Date> {
    let sentence = Some(&turns[turn].sentences[at]).filter(|_| turns[turn].speaker == Speaker::Agent)?;
    let is_coming = |date: &Date| *date > today || (*date == today && sentence.has(Kind::Time));
    let date = sentence.restated.as_ref()?.dates().filter(is_coming).max()?;
    let is_refused = turns.get(turn + 1).is_some_and(|next| next.polarity == Some(false))
        && turns[turn].sentences.iter().all(|other| !other.clause.is_question)
        && !sentence.matter.settles;
    // "I've released Wednesday, and you're booked for Friday" calls off only the first.
    let dates = sentence.values.iter().filter(|(kind, _)| *kind == Kind::Date).map(|(_, value)| value);
    let is_called_off = sentence.matter.progress == Some(Progress::Dropped)
        && !(sentence.matter.settles && dates.skip(1).any(|later| *later == date.to_string()));
    (!is_refused && !is_called_off && is_agreed(turns, turn, sentence)).then_some(date)
}

/// How well a sentence describes an appointment.
fn detail(sentence: &Sentence) -> usize {
    8 * usize::from(sentence.has(Kind::Time))
        + 2 * usize::from(sentence.matter.settles)
        + 2 * usize::from(!sentence.clause.is_question && !sentence.matter.offers)
        + sentence.matter.subjects.len().min(3)
}

/// The text of a dated sentence. If it does not say what the date is for, the agent's nearest words that do come first.
fn with_subject(turns: &[Turn], (turn, at): Place, restater: &Restater<'_>, locale: &Locale) -> String {
    let sentence = &turns[turn].sentences[at];
    let text = sentence.text().unwrap_or_default().to_owned();
    if !sentence.matter.subjects.is_empty() && !sentence.matter.refers_to_thing {
        return text;
    }
    let is_timed = |other: &Sentence| other.values.iter().any(|(kind, _)| matches!(kind, Kind::Date | Kind::Time));
    let explains = |(place, other): &(usize, &Sentence)| {
        // What comes after it must be plainly about a matter, and not about a sum of its own.
        let fits = if *place < at {
            !other.matter.subjects.is_empty()
        } else {
            !other.matter.topics.is_empty() && !other.has(Kind::Amount)
        };
        fits && !other.clause.is_question && !is_timed(other) && !other.is_bare()
    };
    let beside = turns[turn].sentences.iter().enumerate().filter(explains).min_by_key(|(place, _)| place.abs_diff(at));
    if let Some(other) = beside.and_then(|(_, other)| other.text()) {
        return format!("{other}. {text}");
    }
    if !sentence.matter.subjects.is_empty() {
        return text;
    }
    if let Some(question) = question_before(turns, turn).filter(|_| sentence.is_bare()) {
        return format!("{question} {text}");
    }
    // An earlier offer, up to its own date: "The assessor can come on".
    let earlier =
        turns[turn.saturating_sub(SUBJECT_REACH)..turn].iter().rev().filter(|it| it.speaker == Speaker::Agent);
    let lead = earlier.flat_map(|it| it.sentences.iter().rev()).filter(|other| is_timed(other)).find_map(|other| {
        // An offer with a choice of services may begin with the one that was not taken.
        let is_plain = !other.matter.is_unavailable && other.values.iter().all(|(kind, _)| *kind != Kind::Amount);
        restater.lead(&other.clause.text).filter(|_| !other.matter.subjects.is_empty() && is_plain)
    });
    if let Some(lead) = lead {
        return format!("{lead}… {text}");
    }
    let before = turn.checked_sub(1).map(|before| &turns[before]).filter(|it| it.speaker == Speaker::Caller);
    let asks = |it: &&Sentence| (it.clause.is_question || it.matter.inquires) && !it.matter.subjects.is_empty();
    match before.and_then(|before| before.sentences.iter().rfind(asks)?.text()) {
        Some(question) => format!("{} {text}", Wording::of(locale).quotation.with(&[&question])),
        None => text,
    }
}
