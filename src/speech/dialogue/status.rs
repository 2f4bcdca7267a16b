//! Follows dates, times and amounts as they are requested, offered, chosen, refused and changed.
//!
//! A value is retired in two steps. A refusal or a request for a change first *challenges* it, and it goes only when
//! another value of its kind is adopted soon after. A challenge that nothing follows therefore loses nothing.

use std::ops::Range;
use std::sync::Arc;

use super::bargaining::Bargaining;
use super::offers::{is_bound, is_offer, pick};
use super::purpose::{is_argument, is_content};
use super::question::DialogueAct;
use super::statements::is_negated;
use super::values::is_rejected;
use super::{Input, State};
use crate::speech::find::{Candidate, minutes};
use crate::speech::words::{Hit, Line, Qualifier, Tag};
use crate::speech::{Fact, Kind, Owner, Source, Status, keywords};

/// For how many spoken messages a request or a challenge stays open.
const OPEN_MESSAGES: u32 = 6;
/// How many positions back a change or a choice may reach, unless it names its topic.
const REACH: u32 = 10;
const CHALLENGES_MAX: usize = 8;

/// The values that are under discussion.
#[derive(Debug, Clone, Default)]
pub struct Negotiation {
    /// How many messages have been spoken.
    clock: u32,
    /// The dates and times that the caller last asked for, and when.
    requested: Vec<Arc<Fact>>,
    requested_at: u32,
    challenges: Vec<Challenge>,
    /// The caller's last message was a question, so the agent may name an option without settling on it.
    caller_asked: bool,
    /// The caller's last message did not go along with what the agent had said.
    pub caller_objected: bool,
    pub bargaining: Bargaining,
}

#[derive(Debug, Clone)]
struct Challenge {
    fact: Arc<Fact>,
    /// What the fact becomes if another value is adopted.
    outcome: Status,
    until: u32,
}

impl Negotiation {
    fn advance(&mut self) {
        self.clock = self.clock.saturating_add(1);
        self.challenges.retain(|challenge| challenge.until >= self.clock);
        if self.clock - self.requested_at > OPEN_MESSAGES {
            self.requested.clear();
        }
    }

    fn challenge(&mut self, facts: impl IntoIterator<Item = Arc<Fact>>, outcome: Status, messages: u32) {
        let until = self.clock.saturating_add(messages);
        self.challenges.extend(facts.into_iter().map(|fact| Challenge { fact, outcome, until }));
        self.challenges.drain(..self.challenges.len().saturating_sub(CHALLENGES_MAX));
    }
}

impl State {
    /// Applies the agent's refusals, offers and restatements. `mentioned` includes the values that it reads back.
    pub(super) fn review_agent(&mut self, input: Input<'_>, mentioned: &[Candidate]) {
        let line = input.line;
        self.negotiation.advance();
        let values: Vec<&Candidate> = mentioned.iter().filter(|value| value.kind.is_negotiable()).collect();
        let refusal = self.apply_refusals(input, &values);
        // "We don't collect on Sunday" puts that day in doubt.
        for value in values.iter().filter(|value| value.kind != Kind::Amount && is_in_negated_clause(line, value)) {
            let earlier = self.current_like(value).filter(|fact| fact.source == Source::Caller);
            self.negotiation.challenge(earlier, Status::Declined, 2);
        }
        let earlier_options = self.options(input);
        for sentence in line.sentences() {
            let here = || values.iter().copied().filter(|value| sentence.contains(&value.span.start));
            let is_offer = is_offer(line, &sentence, &values, refusal);
            for value in here() {
                let Some(fact) = self.current_like(value) else { continue };
                let is_new = fact.message == Some(input.index);
                if is_new && self.negotiation.caller_objected {
                    self.reopen_offer(input, &fact);
                }
                let is_alone = here().filter(|other| other.kind == value.kind).count() == 1;
                let has_price_on_offer = line.has_in(sentence.clone(), Tag::Proposal)
                    || line.has_status(sentence.clone(), Qualifier::Offer)
                    || !is_alone;
                if is_offer && is_new && (value.kind != Kind::Amount || has_price_on_offer) {
                    self.facts.update(&fact, |fact| fact.status = Status::Offered);
                    let mut rivals = self.requested(|old| old.kind == value.kind && may_be_same_matter(old, &fact));
                    rivals.extend(earlier_options.iter().filter(|old| old.kind == value.kind).cloned());
                    self.negotiation.challenge(rivals, Status::Declined, OPEN_MESSAGES);
                } else if is_offer {
                    continue;
                } else if fact.status == Status::Offered && is_alone && !self.negotiation.caller_asked {
                    self.choose(&self.options(input), &fact, Status::Stated);
                } else if is_new && !line.is_question(&sentence) {
                    if is_alone {
                        self.adopt(&fact);
                    }
                    self.supersede_restated(input, &sentence, &fact);
                }
            }
        }
        self.note_terms(input, &values);
        if line.has(Tag::Done) {
            self.settle_challenges();
        }
        // Any negative answer may be a refusal, which a counter-proposal in the caller's next message confirms.
        let is_negative = line.has_status(0..line.len(), Qualifier::Weak)
            || line.all(Tag::Negation).any(|hit| !line.within(hit.start, &[Tag::Courtesy]));
        let moves_on = !self.question.slots.is_empty() && !line.has_status(0..line.len(), Qualifier::Another);
        if is_negative && !moves_on && self.negotiation.clock - self.negotiation.requested_at <= 1 {
            self.negotiation.challenge(self.requested(|_| true), Status::Declined, 1);
        }
    }

    /// When a day that was passed over comes up again after an objection, the option that was taken instead is in doubt,
    /// however long ago that was.
    fn reopen_offer(&mut self, input: Input<'_>, day: &Fact) {
        let was_passed_over = |old: &&Arc<Fact>| {
            (old.kind, old.status, old.source) == (Kind::Date, Status::Declined, Source::Agent)
                && old.value == day.value
        };
        let Some(offer) = self.facts.all().iter().rfind(was_passed_over).and_then(|old| old.message) else { return };
        let is_taken = |old: &&Arc<Fact>| old.message == Some(offer) && matches!(old.kind, Kind::Date | Kind::Time);
        let taken: Vec<_> = self.facts.current().filter(is_taken).filter(|_| offer < input.index).cloned().collect();
        self.negotiation.challenge(taken, Status::Superseded, OPEN_MESSAGES);
    }

    /// Retires the dates, times and amounts that a tool has overwritten, given as the tool wrote them.
    pub(super) fn retire_overwritten(&mut self, values: &[String]) {
        let is_old = |fact: &&Arc<Fact>| fact.kind.is_negotiable() && values.iter().any(|it| is_argument(fact, it));
        for old in self.facts.current().filter(is_old).cloned().collect::<Vec<_>>() {
            self.facts.supersede(&old);
        }
    }

    /// Once the agent says that it is done, a challenged day or time gives way to any that was taken since.
    fn settle_challenges(&mut self) {
        for old in self.negotiation.challenges.iter().map(|challenge| challenge.fact.clone()).collect::<Vec<_>>() {
            let is_taken =
                |new: &Fact| new.kind == old.kind && new.message > old.message && new.status != Status::Offered;
            if let Some(new) = self.facts.latest(is_taken).filter(|new| new.kind != Kind::Amount) {
                self.adopt(&new);
            }
        }
    }

    /// Declines what the agent says is unavailable, and returns where it first says so.
    fn apply_refusals(&mut self, input: Input<'_>, values: &[&Candidate]) -> Option<usize> {
        let line = input.line;
        let mut first = None;
        for hit in line.statuses(0..line.len(), Qualifier::Unavailable).take(CHALLENGES_MAX) {
            let clause = clause_around(line, hit);
            let is_refused = |value: &&&Candidate| {
                clause.contains(&value.span.start) && value.kind != Kind::Amount && !is_bound(line, value)
            };
            let named: Vec<_> = values.iter().filter(is_refused).collect();
            // "Monday at ten is taken" refuses the time, and only puts the day in doubt.
            let has_time = named.iter().any(|value| value.kind == Kind::Time);
            for value in named.iter().filter(|value| !has_time || value.kind == Kind::Time) {
                self.retire(value, Status::Declined);
            }
            self.negotiation.challenge(self.requested(|_| true), Status::Declined, OPEN_MESSAGES);
            first = first.or(Some(hit.start));
        }
        first
    }

    /// Replaces the earlier value that had the same purpose: "the refund is 14.45" after "a refund of 10.95".
    fn supersede_restated(&mut self, input: Input<'_>, sentence: &Range<usize>, new: &Fact) {
        let line = input.line;
        let is_revised = line.has_status(sentence.clone(), Qualifier::Revised);
        let is_settled = is_revised || new.kind == Kind::Amount || line.has_in(sentence.clone(), Tag::Done);
        if (new.purpose.is_none() && !is_revised)
            || !is_settled
            || line.has_status(sentence.clone(), Qualifier::Another)
        {
            return;
        }
        let is_restated = |old: &Fact| {
            let is_earlier = old.message < new.message && old.value != new.value;
            // The caller's amount is what they claim or were charged, which the agent's figure does not replace.
            let is_comparable = old.source == Source::Agent || old.kind != Kind::Amount;
            // "I can reduce the activation fee to" names it by the same words as before.
            let has_same_words = || {
                let words = keywords(&new.context, &input.setting.locale);
                keywords(&old.context, &input.setting.locale).iter().filter(|word| words.contains(word)).count() >= 2
            };
            let is_same_matter = if new.purpose.is_some() {
                old.purpose == new.purpose
            } else {
                is_within_reach(old, input) && has_same_words()
            };
            is_earlier && is_comparable && old.kind == new.kind && is_same_matter
        };
        let is_total = new.purpose.as_ref() == Some(&line.language.rules.total);
        let is_near = |old: &Fact| is_total || is_revised || is_within_reach(old, input);
        if let Some(old) = self.facts.latest(|old| is_restated(old) && is_near(old)) {
            self.retire(&Candidate::of(&old), Status::Superseded);
        }
    }

    /// Applies the caller's choice among the options, their answer to the agent's values, and their changes.
    pub(super) fn review_caller(&mut self, input: Input<'_>, reply: Option<bool>, found: &[Candidate]) {
        let line = input.line;
        self.negotiation.advance();
        self.negotiation.caller_asked = line.text.contains('?') || line.has(Tag::Request);
        let values: Vec<&Candidate> =
            found.iter().filter(|value| value.kind.is_negotiable() && !is_rejected(line, value)).collect();
        self.apply_choice(input, reply, &values, found);
        self.apply_second_choice(input);
        self.answer_agent_values(input, reply, found);
        self.apply_changes(input, reply, &values);
        self.bargain(input, reply, &values);
        for value in found.iter().filter(|value| value.kind.is_negotiable()) {
            self.reconsider(input, value);
        }

        let mut requested = Vec::new();
        for value in &values {
            let Some(fact) = self.current_like(value).filter(|_| !is_bound(line, value)) else { continue };
            let is_challenged = self.negotiation.challenges.iter().any(|challenge| is_like(&challenge.fact, value));
            if fact.message == Some(input.index) && !is_challenged {
                self.adopt(&fact);
            }
            requested.extend((fact.kind != Kind::Amount && fact.status == Status::Stated).then_some(fact));
        }
        if !requested.is_empty() {
            // A new time does not cancel the request for its day.
            let mut kept = self.requested(|old| requested.iter().all(|new| new.kind != old.kind));
            kept.append(&mut requested);
            (self.negotiation.requested, self.negotiation.requested_at) = (kept, self.negotiation.clock);
        }
    }

    /// Finds the option that the caller picks: by its value, by its place ("the later one"), or by a yes.
    fn apply_choice(&mut self, input: Input<'_>, reply: Option<bool>, values: &[&Candidate], found: &[Candidate]) {
        let line = input.line;
        let options = self.options(input);
        let is_fresh = options.first().is_some_and(|option| option.message > self.recent[0]);
        let by_value = values.iter().filter_map(|value| {
            let option = options.iter().find(|option| is_like(option, value))?;
            Some((value.span.start, Arc::clone(option)))
        });
        let by_place = line.all(Tag::Status).filter(|_| is_fresh).filter_map(|hit| {
            let is_in_value = found.iter().any(|value| value.span.contains(&(hit.end - 1)));
            Some((hit.start, pick(&options, hit.qualifier).filter(|_| !is_in_value)?))
        });
        let is_in_question =
            |at| line.sentences().any(|sentence| sentence.contains(&at) && line.is_question(&sentence));
        let choices = by_value.chain(by_place).filter(|(at, _)| !is_in_question(*at) && !is_negated(line, *at));
        if let Some((_, chosen)) = choices.max_by_key(|(at, _)| *at) {
            return self.choose(&options, &chosen, Status::Confirmed);
        }
        for option in options.iter().filter(|option| is_fresh && option.status == Status::Offered) {
            let is_only = options.iter().filter(|other| other.kind == option.kind).count() == 1;
            let is_countered = option.kind != Kind::Amount && values.iter().any(|value| value.kind == option.kind);
            let is_named = values.iter().any(|value| is_like(option, value));
            let is_ruled_out = found.iter().any(|value| is_like(option, value) && is_rejected(line, value));
            if is_ruled_out || (!is_named && (is_countered || (reply == Some(false) && values.is_empty()))) {
                self.retire(&Candidate::of(option), Status::Declined);
            } else if reply == Some(true) && is_only {
                self.choose(&[], option, Status::Confirmed);
            }
        }
    }

    /// Handles a caller who goes back to an option by its place: "tout compte fait, le premier créneau".
    fn apply_second_choice(&mut self, input: Input<'_>) {
        let line = input.line;
        let Some(marker) = line.all(Tag::Correction).find(|marker| marker.is(Qualifier::Sure)) else { return };
        let is_agents = |fact: &&Arc<Fact>| fact.source == Source::Agent && fact.kind.is_negotiable();
        let all = || self.facts.all().iter().filter(is_agents);
        let declined = all().rfind(|fact| fact.status == Status::Declined && is_within_reach(fact, input));
        let Some(offer) = declined.map(|fact| fact.message).filter(|offer| *offer < self.recent[0]) else { return };
        let options: Vec<_> = all().filter(|fact| fact.message == offer).cloned().collect();
        let picks = line.hits(marker.end..line.len(), Tag::Status).filter_map(|hit| pick(&options, hit.qualifier));
        let Some(chosen) = picks.last().filter(|chosen| !chosen.stands()) else { return };
        for option in options.iter().filter(|option| !option.stands()) {
            self.facts.add(Fact { status: Status::Offered, ..Fact::clone(option) });
        }
        self.choose(&options, &chosen, Status::Confirmed);
    }

    /// Handles the answer to the values that the agent stated or read back without offering them.
    fn answer_agent_values(&mut self, input: Input<'_>, reply: Option<bool>, found: &[Candidate]) {
        let line = input.line;
        let is_checked = matches!(self.question.act, DialogueAct::Closed | DialogueAct::Offer);
        let stated = std::mem::take(&mut self.question.offered);
        let read_back = self.question.read_back.iter().map(|known| Fact::clone(&known.fact));
        for fact in stated.iter().cloned().chain(read_back).collect::<Vec<_>>() {
            let Some(fact) = self.facts.latest(|old| is_like(old, &Candidate::of(&fact))) else { continue };
            let is_only = stated.iter().filter(|other| other.kind == fact.kind).count() <= 1;
            let rival = found.iter().find(|value| value.kind == fact.kind && !is_like(&fact, value));
            let rival = rival.and_then(|rival| self.current_like(rival));
            let is_negotiated = fact.kind.is_negotiable();
            if let Some(rival) = rival.filter(|rival| rival.owner != Owner::Other && is_only) {
                let is_added = line.has_status(0..line.len(), Qualifier::Another) && is_negotiated;
                let is_disputed = reply == Some(false)
                    || line.has_in(0..4, Tag::No)
                    || line.has(Tag::Not)
                    || line.has(Tag::Correction);
                // The value after "and the second payment?" is a further one, whatever the agent repeated first.
                let is_about_it = self.question.seeks_approval
                    || (self.question.slots.is_empty() && (fact.source == Source::Agent || !is_negotiated));
                let is_countered = is_checked && reply.is_none() && is_about_it;
                if !is_added && may_be_same_matter(&fact, &rival) && (is_disputed || is_countered) {
                    self.replace_with(&fact, &rival, Status::Superseded);
                }
            } else if is_only && is_checked && fact.source == Source::Agent && fact.status == Status::Stated {
                // A yes can make an address the caller's, but never a number or an e-mail, which would open a profile.
                let asked = self.question.owners.iter().find(|(kind, _)| *kind == fact.kind && *kind == Kind::Address);
                let is_home = fact.kind == Kind::Address && line.all(Tag::Home).any(|hit| hit.is(Qualifier::Speaker));
                let owner = asked.map(|(_, owner)| *owner);
                match reply {
                    _ if is_home && reply != Some(false) => self.facts.update(&fact, |fact| fact.owner = Owner::Caller),
                    Some(true) if is_negotiated || owner.is_some() => self.facts.update(&fact, |fact| {
                        (fact.status, fact.owner) = (Status::Confirmed, owner.unwrap_or_default());
                    }),
                    Some(false) if is_negotiated => self.negotiation.challenge([fact], Status::Declined, 2),
                    _ => {}
                }
            }
        }
    }

    /// Challenges the values that the caller asks to change: "can we push it back?", "make it fifty".
    fn apply_changes(&mut self, input: Input<'_>, reply: Option<bool>, values: &[&Candidate]) {
        let line = input.line;
        if reply == Some(true) && self.negotiation.bargaining.offers_move {
            for kind in [Kind::Date, Kind::Time] {
                let old = self
                    .facts
                    .latest(|old| old.kind == kind && old.message < Some(input.index) && is_within_reach(old, input));
                self.negotiation.challenge(
                    old.filter(|old| old.status != Status::Offered),
                    Status::Superseded,
                    OPEN_MESSAGES,
                );
            }
        }
        let is_change = |hit: &Hit| matches!(hit.qualifier, Qualifier::Sure | Qualifier::After);
        let asked = line.statuses(0..line.len(), Qualifier::Move).last();
        let Some(marker) = asked.or_else(|| line.all(Tag::Correction).filter(is_change).last()) else { return };
        for kind in Kind::NEGOTIABLE {
            let of_kind: Vec<_> = values.iter().filter(|value| value.kind == kind).collect();
            // In "move my appointment on Monday" the date is the old one, and in "move it to Monday" the new one.
            let is_new = |value: &&&Candidate| {
                let mut between = marker.end..value.span.start;
                let names_thing = between.any(|at| {
                    line.is(at, Tag::Topic) || (asked.is_some() && line.is(at, Tag::Of) && is_content(line, at - 1))
                });
                let describes_topic = names_thing && !line.has_in(line.back(value.span.start, 2), Tag::Until);
                marker.is(Qualifier::After) || (value.span.start >= marker.start && !describes_topic)
            };
            let new = of_kind.last().copied().filter(is_new).and_then(|value| self.current_like(value));
            let is_new_value = |fact: &Fact| new.as_ref().is_some_and(|new| is_like(fact, &Candidate::of(new)));
            let named = of_kind.iter().rev().filter_map(|value| self.current_like(value)).find(|f| !is_new_value(f));
            let is_meant = |old: &Fact| {
                let has_same_topic = new.as_ref().is_some_and(|new| new.label.is_some() && new.label == old.label);
                let is_related = new.as_ref().is_none_or(|new| may_be_same_matter(old, new));
                let is_earlier = old.kind == kind && old.message < Some(input.index) && !is_new_value(old);
                is_earlier && is_related && (has_same_topic || is_within_reach(old, input))
            };
            // A correction has already replaced its value if that was close enough.
            let is_done = self.facts.all().iter().any(|old| old.kind == kind && self.was_replaced_by(old, input));
            let old = match asked {
                Some(_) if new.is_some() || kind != Kind::Amount => named.or_else(|| self.facts.latest(is_meant)),
                None if new.is_some() && named.is_none() && !is_done => self.facts.latest(is_meant),
                _ => None,
            };
            match (old, new) {
                (Some(old), Some(new)) => self.replace_with(&old, &new, Status::Superseded),
                (old, _) => self.negotiation.challenge(old, Status::Superseded, OPEN_MESSAGES),
            }
        }
    }

    /// Handles a known value that the caller brings up again: to rule it out, or to take an option that they passed over.
    fn reconsider(&mut self, input: Input<'_>, value: &Candidate) {
        let line = input.line;
        let is_earlier = |fact: &Fact| fact.message < Some(input.index) && is_like(fact, value);
        let is_refused = is_rejected(line, value)
            || line.has_status(
                line.back(value.span.start, 4).start..line.ahead(value.span.end, 4).end,
                Qualifier::Refuses,
            );
        if is_refused {
            let known = self.facts.latest(is_earlier);
            self.negotiation.challenge(known, Status::Withdrawn, OPEN_MESSAGES);
            return;
        }
        let is_passed_over = |fact: &&Arc<Fact>| {
            (fact.status, fact.source) == (Status::Declined, Source::Agent)
                && is_earlier(fact)
                && is_within_reach(fact, input)
        };
        let Some(option) = self.facts.all().iter().rfind(is_passed_over).cloned() else { return };
        let chosen = self.facts.latest(|old| (old.kind, old.message) == (option.kind, option.message));
        if let Some((old, new)) = chosen.filter(|old| old.status == Status::Confirmed).zip(self.current_like(value)) {
            self.replace_with(&old, &new, Status::Superseded);
        }
    }

    fn was_replaced_by(&self, old: &Fact, input: Input<'_>) -> bool {
        !old.stands() && (old.message == Some(input.index) || self.recent.contains(&old.message))
    }

    /// The options of the agent's latest offer. Two prices in one message are options too.
    fn options(&self, input: Input<'_>) -> Vec<Arc<Fact>> {
        let is_open = |fact: &Fact| {
            fact.status == Status::Offered && fact.message < Some(input.index) && is_within_reach(fact, input)
        };
        let is_price = |fact: &Fact| {
            (fact.kind, fact.source, fact.status) == (Kind::Amount, Source::Agent, Status::Stated)
                && fact.message > self.recent[0]
        };
        let by_place = input.line.all(Tag::Status).any(|hit| hit.is(Qualifier::Least) || hit.is(Qualifier::Most));
        let is_option = |fact: &Fact| is_open(fact) || (by_place && is_price(fact));
        let Some(latest) = self.facts.latest(is_option) else { return Vec::new() };
        self.facts.all().iter().filter(|fact| is_option(fact) && fact.message == latest.message).cloned().collect()
    }

    /// Settles on one option, with the values that were offered together with it, and declines the others.
    pub(super) fn choose(&mut self, options: &[Arc<Fact>], chosen: &Arc<Fact>, status: Status) {
        let of_kind = |kind| options.iter().filter(move |option| option.kind == kind);
        let (place, count) = (of_kind(chosen.kind).position(|option| option == chosen), of_kind(chosen.kind).count());
        let mut taken = vec![Arc::clone(chosen)];
        for kind in Kind::NEGOTIABLE {
            for (nth, option) in of_kind(kind).enumerate().filter(|(_, option)| *option != chosen) {
                match of_kind(kind).count() {
                    // "Monday at ten or Tuesday at three" pairs each day with a time.
                    all if all == count && Some(nth) != place => self.retire(&Candidate::of(option), Status::Declined),
                    all if all == count || (all == 1 && kind == Kind::Date) => taken.push(Arc::clone(option)),
                    _ => {}
                }
            }
        }
        for fact in taken {
            self.facts.update(&fact, |fact| fact.status = status);
            self.adopt(&fact);
        }
    }

    /// Retires the challenged values that this one answers.
    fn adopt(&mut self, new: &Fact) {
        let is_answered =
            |challenge: &mut Challenge| challenge.fact.kind == new.kind && may_be_same_matter(&challenge.fact, new);
        for challenge in self.negotiation.challenges.extract_if(.., is_answered).collect::<Vec<_>>() {
            if !is_like(&challenge.fact, &Candidate::of(new)) {
                self.replace_with(&challenge.fact, new, challenge.outcome);
            }
        }
    }

    /// Retires `old`, and gives its purpose to `new`, which serves the same need.
    pub(super) fn replace_with(&mut self, old: &Fact, new: &Fact, outcome: Status) {
        self.retire(&Candidate::of(old), outcome);
        // The time that the agent gave with a day may not hold for another day.
        let is_its_time =
            |time: &Fact| (time.kind, time.source, time.message) == (Kind::Time, Source::Agent, old.message);
        let time = self.facts.latest(is_its_time).filter(|_| old.kind == Kind::Date && old.message != new.message);
        self.negotiation.challenge(time, outcome, 2);
        self.facts.update(new, |new| new.purpose = new.purpose.take().or_else(|| old.purpose.clone()));
    }

    /// Retires a value, whoever said it.
    fn retire(&mut self, value: &Candidate, status: Status) {
        while let Some(fact) = self.current_like(value) {
            self.facts.update(&fact, |fact| fact.status = status);
        }
    }

    pub(super) fn current_like(&self, value: &Candidate) -> Option<Arc<Fact>> {
        self.facts.latest(|fact| is_like(fact, value))
    }

    /// The requested values that pass the test and that the agent has not confirmed since.
    fn requested(&self, test: impl Fn(&Fact) -> bool) -> Vec<Arc<Fact>> {
        let current = self.negotiation.requested.iter().filter_map(|fact| self.current_like(&Candidate::of(fact)));
        current.filter(|fact| fact.status == Status::Stated && test(fact)).collect()
    }
}

/// Whether they are one value. A time whose half of the day is in doubt matches either half.
pub(super) fn is_like(fact: &Fact, value: &Candidate) -> bool {
    let on_dial = |time: &str| Some(minutes(time)? % (12 * 60));
    let is_ambiguous = fact.kind == Kind::Time && (fact.uncertain || value.uncertain);
    fact.kind == value.kind
        && (fact.value == value.value || (is_ambiguous && on_dial(&fact.value) == on_dial(&value.value)))
}

pub(super) fn may_be_same_matter(a: &Fact, b: &Fact) -> bool {
    let differ = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
    !(differ(&a.label, &b.label) && differ(&a.purpose, &b.purpose))
}

fn is_within_reach(fact: &Fact, input: Input<'_>) -> bool {
    fact.message.is_some_and(|message| input.index.saturating_sub(message) <= REACH)
}

/// Whether a negation comes shortly before a value, in its clause.
fn is_in_negated_clause(line: &Line<'_>, value: &Candidate) -> bool {
    let mut negations = line.hits(line.back(value.span.start, 6), Tag::Negation);
    negations
        .any(|hit| !line.within(hit.start, &[Tag::Courtesy]) && clause_around(line, hit).contains(&value.span.start))
        && !is_bound(line, value)
}

/// The words around a phrase, up to a pause, a "but" or the start of an offer.
fn clause_around(line: &Line<'_>, hit: Hit) -> Range<usize> {
    let opens = |at: usize| {
        line.gap(at).is_break()
            || line.is(at, Tag::But)
            || line.hit(at, Tag::Status).is_some_and(|next| next.is(Qualifier::Offer))
    };
    let (before, after) = (line.back(hit.start, 12), line.ahead(hit.end, 12));
    let start = (before.start..=hit.start).rfind(|&at| opens(at)).unwrap_or(before.start);
    start..after.clone().find(|&at| opens(at)).unwrap_or(after.end)
}
