//! Renders the memory block: one JSON object per line, within a budget. It chooses which facts to show and never
//! deletes any.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use crate::call::ActionStatus;
use crate::call::block::{Counted, Frame};
use crate::call::history::Action;
use crate::speech::{self, Fact, Kind, Locale, Source, Status};

/// After every this many facts of one kind, the next ones rank lower, so that no kind crowds out the others.
const PER_RANK: usize = 3;

/// The rank of a completed action that is not irreversible, on the same scale as [`rank`].
const ACTION_RANK: usize = 1;

/// The most ordinary actions that are considered, taken from both ends of the call.
const ACTIONS_MAX: usize = 48;

/// A cache of the lines of recently shown facts, so that each is rendered and counted once.
#[derive(Debug, Clone, Default)]
pub struct FactLines(FxHashMap<usize, CachedLine>);

#[derive(Debug, Clone)]
struct CachedLine {
    fact: Arc<Fact>,
    line: Counted,
    keywords: OnceLock<Box<[u32]>>,
}

/// An action that has left the prompt.
pub struct EvictedAction<'a> {
    pub action: &'a Action,
    pub earlier: &'a [Action],
    pub irreversible: bool,
}

struct Candidate<'a> {
    rank: usize,
    line: &'a Counted,
    fuller: Option<&'a Counted>,
}

impl FactLines {
    /// Returns the block and the number of tokens that did not fit. Messages before `evicted` have left the prompt.
    pub fn render(
        &mut self,
        facts: &[&Arc<Fact>],
        actions: &[EvictedAction<'_>],
        evicted: usize,
        frame: &Frame,
        tokens_max: u32,
    ) -> (Option<Counted>, u32) {
        self.refresh(facts);
        let mut candidates = self.fact_candidates(facts, evicted);
        candidates.extend(action_candidates(actions));
        // Within a rank, the latest comes first.
        let key = |(position, candidate): (u32, &Candidate<'_>)| (candidate.rank as u64) << 32 | u64::from(!position);
        let mut keys: Vec<_> = (0..).zip(&candidates).map(key).collect();
        keys.sort_unstable();
        let by_rank = || keys.iter().map(|key| !(*key as u32) as usize);

        let mut left = tokens_max.saturating_sub(frame.tokens());
        let mut take = |tokens: u32| left.checked_sub(tokens).inspect(|rest| left = *rest).is_some();
        let mut shown = vec![None; candidates.len()];
        let mut left_out = 0;
        for at in by_rank() {
            shown[at] = Some(candidates[at].line).filter(|line| take(line.tokens));
            left_out += if shown[at].is_none() { candidates[at].line.tokens } else { 0 };
        }
        for at in by_rank() {
            if let (Some(line), Some(fuller)) = (shown[at], candidates[at].fuller)
                && take(fuller.tokens.saturating_sub(line.tokens))
            {
                shown[at] = Some(fuller);
            }
        }
        (frame.around(shown.into_iter().flatten()), left_out)
    }

    /// The keywords of a fact as it was said.
    pub fn keywords(&self, fact: &Arc<Fact>, locale: &Locale) -> Cow<'_, [u32]> {
        let read = |fact: &Fact| speech::keywords(if fact.said.is_empty() { &fact.value } else { &fact.said }, locale);
        match self.0.get(&key(fact)) {
            Some(shown) => Cow::Borrowed(shown.keywords.get_or_init(|| read(&shown.fact).into())),
            None => Cow::Owned(read(fact)),
        }
    }

    fn refresh(&mut self, facts: &[&Arc<Fact>]) {
        for fact in facts {
            self.0.entry(key(fact)).or_insert_with(|| CachedLine {
                fact: Arc::clone(fact),
                line: line(fact),
                keywords: OnceLock::new(),
            });
        }
        if self.0.len() > facts.len() + 8 {
            self.0 = facts.iter().filter_map(|fact| self.0.remove_entry(&key(fact))).collect();
        }
    }

    fn fact_candidates(&self, facts: &[&Arc<Fact>], evicted: usize) -> Vec<Candidate<'_>> {
        let group = |fact: &Fact| (fact.kind, fact.source == Source::Agent);
        // For each group: how many facts it has, and how many of them have been seen.
        let mut groups = FxHashMap::<_, (usize, usize)>::default();
        facts.iter().for_each(|fact| groups.entry(group(fact)).or_default().0 += 1);
        let each = facts.iter().filter_map(|fact| {
            let (count, seen) = groups.entry(group(fact)).or_default();
            let place = from_both_ends(*seen, *count);
            *seen += 1;
            let rank = rank(fact, place, fact.message.is_some_and(|index| index as usize >= evicted));
            Some(Candidate { rank, line: &self.0.get(&key(fact))?.line, fuller: None })
        });
        each.collect()
    }
}

/// The cache holds the `Arc`, so its address cannot pass to another fact.
fn key(fact: &Arc<Fact>) -> usize {
    Arc::as_ptr(fact) as usize
}

fn action_candidates<'a>(actions: &[EvictedAction<'a>]) -> impl Iterator<Item = Candidate<'a>> {
    actions.iter().enumerate().filter_map(move |(position, evicted)| {
        let place = from_both_ends(position, actions.len());
        let rank = match evicted.action.status {
            ActionStatus::Pending => 0,
            ActionStatus::Done if evicted.irreversible => 0,
            _ if place >= ACTIONS_MAX => return None,
            ActionStatus::Done => ACTION_RANK,
            ActionStatus::Failed => ACTION_RANK + 3,
        };
        let lines = evicted.action.lines(evicted.earlier);
        Some(Candidate { rank: rank + place / (2 * PER_RANK), line: &lines.brief, fuller: Some(&lines.full) })
    })
}

/// Orders items as newest, oldest, second newest and so on, because a call's opening matters as much as its end.
fn from_both_ends(position: usize, count: usize) -> usize {
    (2 * (count - 1 - position)).min(2 * position + 1)
}

/// A lower rank is shown first, starting with identity and commitments. `place` is the fact's order among those of its
/// kind.
fn rank(fact: &Fact, place: usize, is_in_history: bool) -> usize {
    let of_kind = match fact.kind {
        Kind::Name | Kind::Identifier | Kind::Commitment => 0,
        Kind::Reason
        | Kind::BirthDate
        | Kind::Phone
        | Kind::Email
        | Kind::Address
        | Kind::Postcode
        | Kind::Iban
        | Kind::NationalId => 1,
        Kind::Person | Kind::Amount | Kind::Decision => 2,
        Kind::Problem | Kind::Date | Kind::Time | Kind::Preference | Kind::Sentiment | Kind::Place => 3,
    };
    // Facts from the agent rank lower, because it reads out options of which the caller keeps one. So do facts that the
    // model can still read in the history.
    let is_offered = fact.source == Source::Agent && fact.kind != Kind::Commitment;
    let among_its_kind = if is_offered { 1 + place } else { place / PER_RANK };
    of_kind + among_its_kind + if is_in_history && of_kind > 0 { 2 } else { 0 }
}

fn line(fact: &Fact) -> Counted {
    let mut object = Map::new();
    let mut put = |key: &str, value: Option<Value>| object.extend(value.map(|value| (key.to_owned(), value)));
    put(fact.kind.into(), Some(fact.value.as_str().into()));
    put("label", fact.label.as_deref().map(Value::from));
    put("due", fact.due.map(|due| due.to_string().into()));
    put("from", (fact.source != Source::Caller).then(|| <&str>::from(fact.source).into()));
    put("confirmed", (fact.status == Status::Confirmed).then_some(true.into()));
    put("uncertain", fact.uncertain.then_some(true.into()));
    Counted::line(&Value::Object(object).to_string())
}
