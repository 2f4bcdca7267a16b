//! Replays the same calls under several settings, and compares their cost and what they keep.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use super::expect::{Score, facts_kept};
use super::{Expect, Recording, Replayed, Unreadable, clip, replay};
use crate::config::Agent;
use crate::llm::Model;
use crate::telemetry::notes::Bill;

/// How many unmet expectations are shown for one setting. The JSON has them all.
const FAILURES_SHOWN: usize = 20;

/// One way to run the calls.
#[derive(Debug, Serialize)]
pub struct Setup {
    /// The name of its row.
    pub name: String,
    /// The settings.
    #[serde(skip)]
    pub agent: Arc<Agent>,
    /// Whether the agent's instructions replace those of the recordings.
    #[serde(skip)]
    pub instructs: bool,
    /// Whether an expectation that it does not meet fails the comparison.
    pub checked: bool,
}

impl Setup {
    /// Replays a call this way.
    pub fn replay(&self, recording: &Recording) -> Result<Replayed, Unreadable> {
        let mut recording = Cow::Borrowed(recording);
        if self.instructs {
            recording.to_mut().drop_instructions();
        }
        replay(&recording, &self.agent)
            .map_err(|refused| Unreadable { line: recording.line, cause: refused.to_string() })
    }
}

/// A setup, and its results so far.
#[derive(Debug, Serialize)]
pub struct Variant {
    #[serde(flatten)]
    setup: Setup,
    #[serde(flatten)]
    totals: Totals,
}

#[derive(Debug, Default, Serialize)]
struct Totals {
    calls: usize,
    calls_compacted: usize,
    prompt_tokens: u64,
    unmanaged_tokens: u64,
    billed_tokens: u64,
    unmanaged_billed_tokens: u64,
    estimated_cost: Option<f64>,
    facts_kept: Score,
    facts_expected: Score,
    needs: Score,
    failures: Vec<String>,
}

impl From<Setup> for Variant {
    fn from(setup: Setup) -> Self {
        Self { setup, totals: Totals::default() }
    }
}

impl Variant {
    /// Replays a call under each variant, at the prices of `model`. If any replay fails, no totals change.
    pub fn add_to_all(variants: &mut [Self], recording: &Recording, model: &Model) -> Result<(), Unreadable> {
        let expect =
            recording.expect.as_ref().map_err(|cause| Unreadable { line: recording.line, cause: cause.clone() })?;
        let replays = variants.iter().map(|variant| variant.setup.replay(recording)).collect::<Result<Vec<_>, _>>()?;
        let place = format!("line {}, {}", recording.line, clip(&recording.name()));
        for (variant, replayed) in variants.iter_mut().zip(&replays) {
            variant.totals.add(replayed, expect, &place, model);
        }
        Ok(())
    }

    /// The expectations that it had to meet and did not.
    pub fn failures(&self) -> &[String] {
        if self.setup.checked { &self.totals.failures } else { &[] }
    }
}

impl Totals {
    fn add(&mut self, replayed: &Replayed, expect: &Expect, place: &str, model: &Model) {
        let bill = Bill::of(&replayed.notes(), Some(model));
        self.calls += 1;
        self.calls_compacted += usize::from(bill.compactions > 0);
        self.prompt_tokens += bill.prompt_tokens;
        self.unmanaged_tokens += bill.unmanaged_tokens;
        self.billed_tokens += bill.billed_tokens;
        self.unmanaged_billed_tokens += bill.unmanaged_billed_tokens;
        self.estimated_cost = self.estimated_cost.into_iter().chain(bill.cost).reduce(|sum, cost| sum + cost);
        self.facts_kept.add(facts_kept(replayed));
        let checked = expect.check(replayed);
        self.facts_expected.add(checked.facts);
        self.needs.add(checked.needs);
        self.failures.extend(checked.failures.iter().map(|failure| format!("{place}: {failure}")));
    }
}

/// Writes one row for each variant, then what the checked ones do not meet.
pub fn write_comparison(out: &mut impl Write, variants: &[Variant], model: &Model) -> io::Result<()> {
    let Some(first) = variants.first() else { return Ok(()) };
    let (calls, window, model) = (first.totals.calls, first.setup.agent.policy.window_tokens, &model.name);
    writeln!(out, "Calls: {calls}. Window: {window} tokens. Costs are estimated, at the prices of {model}.")?;
    let [tokens, bill] = [first.totals.unmanaged_tokens, first.totals.unmanaged_billed_tokens]
        .map(|total| total as f64 / calls.max(1) as f64);
    writeln!(
        out,
        "The full history takes {tokens:.0} tokens a call, billed as {bill:.0} when a cached token costs a tenth.\n"
    )?;

    let head = [
        "",
        "tokens/call",
        "of full history",
        "bill/call",
        "of full history",
        "cost/call",
        "compacted",
        "facts kept",
        "facts expected",
        "needs",
        "unmet",
    ];
    let rows: Vec<_> = std::iter::once(head.map(String::from)).chain(variants.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        write!(out, "{:<1$}", row[0], width(0))?;
        (1..head.len()).try_for_each(|column| write!(out, "  {:>1$}", row[column], width(column)))?;
        writeln!(out)?;
    }
    writeln!(out, "\n* must meet `expect`")?;
    for variant in variants.iter().filter(|variant| !variant.failures().is_empty()) {
        writeln!(out, "\nNot met by {}:", variant.setup.name)?;
        variant.failures().iter().take(FAILURES_SHOWN).try_for_each(|failure| writeln!(out, "  {failure}"))?;
        if variant.failures().len() > FAILURES_SHOWN {
            writeln!(out, "  and {} more, which --json lists", variant.failures().len() - FAILURES_SHOWN)?;
        }
    }
    Ok(())
}

fn row(Variant { setup, totals }: &Variant) -> [String; 11] {
    let calls = totals.calls.max(1) as f64;
    let per_call = |tokens: u64| format!("{:.0}", tokens as f64 / calls);
    let share = |part: u64, whole: u64| format!("{:.0} %", 100.0 * part as f64 / whole.max(1) as f64);
    let score = |score: Score| if score.of == 0 { "-".to_owned() } else { format!("{}/{}", score.met, score.of) };
    [
        format!("{}{}", setup.name, if setup.checked { " *" } else { "" }),
        per_call(totals.prompt_tokens),
        share(totals.prompt_tokens, totals.unmanaged_tokens),
        per_call(totals.billed_tokens),
        share(totals.billed_tokens, totals.unmanaged_billed_tokens),
        totals.estimated_cost.map_or("-".to_owned(), |cost| format!("{:.5}", cost / calls)),
        score(Score { met: totals.calls_compacted, of: totals.calls }),
        score(totals.facts_kept),
        score(totals.facts_expected),
        score(totals.needs),
        totals.failures.len().to_string(),
    ]
}
