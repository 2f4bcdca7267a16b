//! Chooses the lines of the memory block: fields, facts and actions that neither the summary nor the history shows.
//! Nothing is deleted: what does not fit is only not shown.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{is_told, line, precedes};
use crate::call::block::Counted;
use crate::call::tool_vocabulary::{changes, lists_availability, only_reads};
use crate::call::{ActionStatus, Call, EditAuthor, FieldValue};
use crate::speech::{self, Fact, Kind, Locale, Owner, Source, Status};
use crate::strings::plain;

/// After every this many facts of one kind, the next ones rank lower, so that no kind crowds out the others.
const PER_RANK: usize = 3;

/// The rank of a completed action that is not irreversible, on the same scale as [`rank`].
const ACTION_RANK: usize = 1;

/// The lowest rank for which the summary leaves room.
const ESSENTIAL_RANK: usize = 2;

/// The most ordinary actions that are considered, taken from both ends of the call.
const ACTIONS_MAX: usize = 48;

/// The most that the result of a call's first look-up may take to be shown whole.
const FILE_TOKENS_MAX: u32 = 80;

/// Which part of the call the block stands for.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Messages before this position have left the prompt.
    pub evicted: usize,
    /// Values from this position on are left out.
    pub end: usize,
}

struct Candidate {
    rank: usize,
    line: Counted,
    fuller: Option<Counted>,
}

impl Call {
    /// The lines that fit in `tokens_max`, and the number of tokens that did not.
    pub(in crate::call) fn memory_lines(
        &mut self,
        scope: Scope,
        summary: &[Counted],
        tokens_max: u32,
    ) -> (Vec<Counted>, u32) {
        let keywords = self.memory.line_keywords.of(summary.iter().map(|line| &*line.text), &self.setting.locale);
        let candidates =
            self.memory_candidates(scope, &Shown::new(summary, keywords, &self.setting.locale), usize::MAX);
        // Within a rank, the latest comes first.
        let mut order: Vec<_> = (0..candidates.len()).rev().collect();
        order.sort_by_key(|at| candidates[*at].rank);

        let mut left = tokens_max;
        let mut take = |tokens: u32| left.checked_sub(tokens).inspect(|rest| left = *rest).is_some();
        let (mut shown, mut left_out) = (vec![None; candidates.len()], 0);
        for &at in &order {
            shown[at] = Some(&candidates[at].line).filter(|line| take(line.tokens));
            left_out += if shown[at].is_none() { candidates[at].line.tokens } else { 0 };
        }
        for &at in &order {
            if let (Some(line), Some(fuller)) = (shown[at], &candidates[at].fuller)
                && take(fuller.tokens.saturating_sub(line.tokens))
            {
                shown[at] = Some(fuller);
            }
        }
        (shown.into_iter().flatten().cloned().collect(), left_out)
    }

    /// What the essential lines would cost once the messages before `evicted` have left.
    pub(in crate::call) fn essential_memory_tokens(&self, evicted: usize) -> u32 {
        let nothing = Shown::new(&[], Vec::new(), &self.setting.locale);
        let candidates = self.memory_candidates(Scope { evicted, end: evicted }, &nothing, ESSENTIAL_RANK);
        candidates.iter().filter(|each| each.rank <= ESSENTIAL_RANK).map(|each| each.line.tokens).sum()
    }

    /// Facts whose rank exceeds `rank_max` are left out, since writing their lines is most of the work.
    fn memory_candidates(&self, scope: Scope, summary: &Shown<'_>, rank_max: usize) -> Vec<Candidate> {
        let mut fields = self.fields();
        fields.retain(|field| {
            field.source == Source::Host || field.message.is_none_or(|index| (index as usize) < scope.end)
        });
        // A field that only rules have filled is a guess, so it gives way to the words, and says what it is.
        let is_sure = |field: &FieldValue| !self.is_guess(field);
        let in_fields: Vec<_> = fields.iter().filter(|field| is_sure(field)).map(|field| plain(&field.value)).collect();
        let candidate = |field: &FieldValue| Candidate {
            rank: if is_sure(field) { 0 } else { ESSENTIAL_RANK + 1 },
            line: line::field(field, Some(self.wording.unconfirmed.as_str()).filter(|_| !is_sure(field))),
            fuller: None,
        };
        let mut candidates: Vec<_> = fields.iter().map(candidate).collect();

        let actions = self.action_candidates(scope.evicted);
        let is_read_out = |fact: &Fact| {
            fact.source == Source::Agent
                && fact.kind == Kind::Identifier
                && actions.iter().any(|action| action.rank <= ESSENTIAL_RANK && action.line.text.contains(&fact.value))
        };
        let is_lacking = |fact: &&Fact| {
            // The summary has weighed the caller's remarks, which the rules find by their cue words alone.
            let is_remark = matches!(fact.kind, Kind::Preference | Kind::Problem)
                && (fact.source, &fact.label, &fact.purpose) == (Source::Caller, &None, &None);
            if is_remark && !summary.lines.is_empty() && fact.message.is_some() {
                return false;
            }
            let adds_to_field = fact.uncertain || matches!(fact.owner, Owner::Other | Owner::Former);
            fact.message.is_none()
                || ((adds_to_field || !in_fields.contains(&fact.value)) && !is_read_out(fact) && !summary.has(fact))
        };
        let mut facts: Vec<_> =
            self.facts().filter(|fact| precedes(fact, scope.end) && is_told(fact)).filter(is_lacking).collect();
        let mut seen = FxHashSet::default();
        facts.retain(|fact| seen.insert((&fact.value, &fact.purpose)) || fact.message.is_none());
        let group = |fact: &Fact| (fact.kind, fact.source == Source::Agent);
        // For each group: how many facts it has, and how many of them have been seen.
        let mut groups = FxHashMap::<_, (usize, usize)>::default();
        facts.iter().for_each(|fact| groups.entry(group(fact)).or_default().0 += 1);
        for fact in facts {
            let (count, seen) = groups.entry(group(fact)).or_default();
            let rank = rank(fact, from_both_ends(*seen, *count), !precedes(fact, scope.evicted));
            *seen += 1;
            let candidate = || Candidate { rank, line: line::fact(fact, &self.setting.locale), fuller: None };
            candidates.extend((rank <= rank_max).then(candidate));
        }
        let corrections = self.platform_corrections().into_iter().filter(|(fact, _)| !precedes(fact, scope.evicted));
        candidates.extend(corrections.map(|(_, line)| Candidate { rank: 0, line, fuller: None }));
        candidates.extend(actions);
        candidates
    }

    /// The values heard in the call that the platform has since described or removed, each with a line that says so.
    pub(in crate::call) fn platform_corrections(&self) -> Vec<(Arc<Fact>, Counted)> {
        let edits = || self.history.edits().iter().filter(|edit| edit.author == EditAuthor::Platform);
        if edits().next().is_none() {
            return Vec::new();
        }
        let is_edited = |fact: &Arc<Fact>| edits().any(|edit| edit.op.target().is_some_and(|name| name.names(fact)));
        let described = self.history.facts().filter(|fact| fact.stands() && is_edited(fact));
        let described = described.map(|fact| (fact.clone(), line::fact(fact, &self.setting.locale)));
        let removed = self.history.retired_values().into_iter().filter(is_edited);
        described.chain(removed.map(|fact| (fact.clone(), line::removed(&fact, self.wording)))).collect()
    }

    /// The contact details and the dates that were replaced or given up, and that nobody has said again.
    fn outdated_values(&self) -> Vec<&str> {
        let is_gone = |fact: &Fact| fact.status == Status::Superseded || fact.owner == Owner::Former;
        let is_back = |old: &Fact| self.facts().any(|fact| fact.value == old.value && !is_gone(fact));
        let changeable =
            self.all_facts().filter(|it| matches!(it.kind, Kind::Phone | Kind::Email | Kind::Address | Kind::Date));
        changeable.filter(|fact| is_gone(fact) && !is_back(fact)).map(|fact| fact.value.as_str()).collect()
    }

    fn action_candidates(&self, evicted: usize) -> Vec<Candidate> {
        let all = self.history.actions();
        let has_left =
            |at: &usize| all[*at].result.unwrap_or(all[*at].message) < evicted && self.history.is_in_effect(&all[*at]);
        let left: Vec<_> = (0..all.len()).filter(has_left).collect();
        if left.is_empty() {
            return Vec::new();
        }
        let outdated = self.outdated_values();
        let candidate = |(position, &at): (usize, &usize)| {
            let (action, place) = (&all[at], from_both_ends(position, left.len()));
            let rank = match action.status {
                ActionStatus::Pending => 0,
                ActionStatus::Done if self.policy.tools.is_irreversible(&action.call.name) => 0,
                _ if place >= ACTIONS_MAX => return None,
                ActionStatus::Done => ACTION_RANK,
                ActionStatus::Failed => ACTION_RANK + 3,
            };
            let lines = action.lines(&all[..at]);
            // What a look-up found may have been changed since.
            let current = |line: &Counted| {
                let mut found = outdated.iter().filter(|value| line.text.contains(**value)).peekable();
                if found.peek().is_none() || !only_reads(&action.call.name) {
                    return line.clone();
                }
                Counted::line(&found.fold(line.text.to_string(), |text, value| text.replace(value, "…")))
            };
            // The first look-up usually reads the caller's file, whose few figures are asked for again until it is changed.
            let is_file = at == 0
                && action.status == ActionStatus::Done
                && lines.full.tokens <= FILE_TOKENS_MAX
                && !lists_availability(&action.call.name)
                && !all.iter().any(|later| later.status == ActionStatus::Done && changes(&later.call.name));
            // Any other that gave no id or date has told the agent something that it has since said.
            let rank = if rank > 0 && lines.is_minor && !is_file { rank + 2 } else { rank };
            Some(Candidate {
                rank: rank + place / (2 * PER_RANK),
                line: current(if is_file { &lines.full } else { &lines.brief }),
                fuller: Some(current(&lines.full)),
            })
        };
        left.iter().enumerate().filter_map(candidate).collect()
    }
}

/// What a summary says, in the forms needed to look a fact up in it.
struct Shown<'a> {
    lines: &'a [Counted],
    keywords: Vec<Arc<[u32]>>,
    /// The letters and digits of each line, made when first needed.
    bare: OnceCell<String>,
    locale: &'a Locale,
}

impl<'a> Shown<'a> {
    fn new(lines: &'a [Counted], keywords: Vec<Arc<[u32]>>, locale: &'a Locale) -> Self {
        Self { lines, keywords, bare: OnceCell::new(), locale }
    }

    fn has(&self, fact: &Fact) -> bool {
        if self.lines.is_empty() {
            return false;
        }
        if !fact.kind.is_statement() && !fact.kind.is_negotiable() {
            // A short value is found by chance, and a mention says neither that a name is the caller's nor how sure it is.
            let needs_line = fact.uncertain || fact.kind == Kind::Name || fact.value.len() < 5;
            let bare = || self.lines.iter().map(|each| line::bare(&each.text) + "\n").collect();
            return !needs_line && line::spells(self.bare.get_or_init(bare), fact);
        }
        // Extracts may give the options without the one that was taken.
        if (fact.status, fact.source) == (Status::Confirmed, Source::Agent)
            && fact.purpose.is_none()
            && !fact.kind.is_statement()
        {
            return false;
        }
        let words = if fact.kind.is_statement() || fact.said.is_empty() { &fact.value } else { &fact.said };
        let keywords = speech::keywords(words, self.locale);
        let needed = if fact.kind.is_statement() { (keywords.len() * 3).div_ceil(5) } else { keywords.len() }.max(1);
        let figure = fact.value.split(' ').next().filter(|_| !fact.kind.is_statement()).unwrap_or(&fact.value);
        self.lines.iter().zip(&self.keywords).any(|(line, shown)| {
            line.text.contains(figure) || keywords.iter().filter(|keyword| shown.contains(keyword)).count() >= needed
        })
    }
}

/// Orders items as newest, oldest, second newest and so on, because a call's opening matters as much as its end.
fn from_both_ends(position: usize, count: usize) -> usize {
    (2 * (count - 1 - position)).min(2 * position + 1)
}

/// A lower rank is shown first, starting with what cannot be worked out again. `place` is the fact's order among those
/// of its kind.
fn rank(fact: &Fact, place: usize, is_in_history: bool) -> usize {
    let of_kind = match fact.kind {
        _ if fact.message.is_none() => 0,
        Kind::Name | Kind::Identifier | Kind::NationalId => 0,
        Kind::BirthDate | Kind::Phone | Kind::Email | Kind::Address | Kind::Postcode | Kind::Iban => 1,
        Kind::Person | Kind::Place if fact.label.is_some() || fact.purpose.is_some() => 2,
        Kind::Person | Kind::Place => 3,
        Kind::Commitment | Kind::Preference | Kind::Reason | Kind::Amount => 3,
        Kind::Decision | Kind::Problem | Kind::Date | Kind::Time => 4,
        Kind::Sentiment => 5,
    };
    // Facts from the agent rank lower, because it reads out options of which the caller keeps one. So do facts that the
    // model can still read in the history.
    let is_offered = fact.source == Source::Agent && fact.kind != Kind::Commitment;
    let among_its_kind = if is_offered { 1 + place } else { place / PER_RANK };
    of_kind + among_its_kind + if is_in_history && of_kind > 0 { 2 } else { 0 }
}
