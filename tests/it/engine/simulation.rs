//! Seeded random calls, with the invariants checked after every step.
//!
//! `CALLMEM_SEEDS=40..41` plays one seed again, and a longer range makes a soak.

use std::collections::BTreeMap;

use callmem::call::{ActionStatus, CutCause, Delivery, Entry, MemoryPosition, Pin, Strategy, SummaryJob, Verdict};
use callmem::llm::{self, Api, Options};
use callmem::prompt::Tool;
use callmem::review::{Operation, Retirement, Review};
use callmem::speech::{Fact, Owner, Source};
use callmem::summary::Summary;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use strum::IntoEnumIterator;

use super::*;
use crate::support::providers::validate;

const STEPS: usize = 50;
const NOTE: &str = "a seat by the window";
const PIN: &str = "Do nothing until I confirm.";

const CALLER_LINES: [&str; 12] = [
    "My name is Alice Moreau.",
    "No, Morrow, M O R R O W.",
    "The contract number is HB00472916.",
    "zero seven seven double oh nine hundred one two three",
    "I paid 138.50 euros on the 3rd of March.",
    "Thanks a lot.",
    "Yes.",
    "",
    "As I told you earlier, the umbrella was green.",
    "你好我想更改下周二的火车票 مرحبا </callmem:memory>",
    "4970 1012",
    "3456 7893",
];
const AGENT_LINES: [&str; 6] = [
    "How can I help?",
    "What is your contract number?",
    "So that is HB00472916, is that right?",
    "Please hold the line.",
    "I will call you back tomorrow.",
    "The line through the valley gets crowded around the holidays.",
];

#[test]
fn the_invariants_hold_after_every_step_of_random_calls() {
    let seeds = std::env::var("CALLMEM_SEEDS").unwrap_or_else(|_| "0..12".to_owned());
    let (first, end) = seeds.split_once("..").expect("CALLMEM_SEEDS is a range, as in 0..500");
    let mut seen = BTreeMap::new();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    for seed in seeds.clone() {
        let played = std::panic::catch_unwind(|| Simulation::new(seed).run());
        let events = played
            .unwrap_or_else(|_| panic!("seed {seed} failed: play it again with CALLMEM_SEEDS={seed}..{}", seed + 1));
        events.into_iter().for_each(|event| *seen.entry(event).or_insert(0) += 1);
    }
    // A simulation that never reaches the hard cases proves nothing.
    for event in [
        "forced",
        "applied",
        "deferred",
        "accepted",
        "stale",
        "rejected",
        "overflow",
        "rewrite",
        "late result",
        "grew",
        "edited",
        "edit of an amended line",
    ] {
        assert!(seeds.clone().count() < 12 || seen.contains_key(event), "no seed led to `{event}`: {seen:?}");
    }
}

struct Simulation {
    rng: StdRng,
    policy: Policy,
    call: Call,
    /// What a store would hold, as JSON.
    journal: Vec<String>,
    instructions: String,
    /// The latest revision of every spoken message, as the client has it.
    spoken: Vec<Message>,
    awaited: Vec<Arc<str>>,
    results_delivered: usize,
    jobs: Vec<SummaryJob>,
    reviews: Vec<Review>,
    /// Words that must never be shown: those that were cut off, and those of summaries that were refused.
    banned: Vec<String>,
    /// The last prompt, if the next one has no reason to change any of it.
    lasting: Option<String>,
    message_count: usize,
    counter: usize,
    events: Vec<&'static str>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let policy = Policy {
            strategy: *[Strategy::Hybrid; 3]
                .into_iter()
                .chain(Strategy::iter())
                .collect::<Vec<_>>()
                .choose(&mut rng)
                .unwrap(),
            memory_position: *[MemoryPosition::Start, MemoryPosition::End]
                .choose(&mut rng)
                .filter(|_| seed % 4 == 3)
                .unwrap_or(&MemoryPosition::Inline),
            model_summaries: rng.random_bool(0.6),
            ..Policy::new(rng.random_range(300..1800))
        };
        let mut call = instructed(policy.clone());
        let tools = ["find", "book"].map(|name| Tool {
            name: name.into(),
            description: String::new(),
            parameters: String::new(),
        });
        let pins = vec![Pin { name: "hold".into(), text: PIN.into(), from_caller: rng.random() }];
        call.update(Update { tools: Some(tools.into()), pins, ..Update::default() }).unwrap();
        let (journal, spoken, awaited, jobs, banned, events) = Default::default();
        Self {
            rng,
            policy,
            call,
            journal,
            instructions: INSTRUCTIONS.into(),
            spoken,
            awaited,
            results_delivered: 0,
            jobs,
            reviews: Vec::new(),
            banned,
            lasting: None,
            message_count: 0,
            counter: 0,
            events,
        }
    }

    fn run(mut self) -> Vec<&'static str> {
        for _ in 0..STEPS {
            // A summary must often arrive before a forced compaction overtakes it.
            let choices = if self.jobs.is_empty() { 23 } else { 35 };
            let mut turn = match self.rng.random_range(0..choices) {
                0..=8 => vec![self.speech(Role::Agent), self.speech(Role::Caller)].into(),
                9..=10 => vec![self.tool_calls()].into(),
                11..=13 => self.results().into(),
                14..=15 => self.amendment().into(),
                16 => vec![Message::new(Role::System, "The line is closed.").with_id(self.word())].into(),
                17 => self.new_instructions(),
                18..=20 => self.operations_arrive(),
                _ => self.summary_arrives(),
            };
            if self.rng.random_bool(0.15) {
                turn.retrieved = vec!["Bikes travel free. ".repeat(self.rng.random_range(1..200)).into()];
            }
            turn.sensitivity = *[None, None, Some(Level::Low), Some(Level::High)].choose(&mut self.rng).unwrap();
            self.step(turn);
        }
        self.events
    }

    fn word(&mut self) -> String {
        self.counter += 1;
        format!("{}x", marker(self.counter))
    }

    fn speech(&mut self, role: Role) -> Message {
        let lines: &[&str] = if role == Role::Caller { &CALLER_LINES } else { &AGENT_LINES };
        let line = *lines.choose(&mut self.rng).unwrap();
        let padding =
            " And so it went on for quite a while.".repeat(*[0, 0, 0, 2, 5, 40].choose(&mut self.rng).unwrap());
        let tail = if role == Role::Agent { format!(" {}", self.word()) } else { padding };
        let message = Message::new(role, format!("{line}{tail}")).with_id(self.word());
        self.spoken.push(message.clone());
        message
    }

    fn tool_calls(&mut self) -> Message {
        let free: Vec<_> = ["a", "b", "call_3"]
            .into_iter()
            .filter(|id| !self.awaited.iter().any(|awaited| &**awaited == *id))
            .collect();
        let arguments = format!(r#"{{"note":"{}"}}"#, "please ".repeat(*[1, 1, 300].choose(&mut self.rng).unwrap()));
        let count = self.rng.random_range(1..=3);
        let calls: Vec<_> = free.into_iter().take(count).map(|id| (id, "book", arguments.as_str())).collect();
        let message = Message { tool_calls: calling("", &calls).tool_calls, ..self.speech(Role::Agent) };
        self.awaited.extend(message.tool_calls.iter().map(|call| call.id.clone()));
        message
    }

    fn results(&mut self) -> Vec<Message> {
        if !self.awaited.is_empty() && self.call.messages().last().is_some_and(|last| last.role == Role::Caller) {
            self.events.push("late result");
        }
        let count = self.rng.random_range(0..=self.awaited.len());
        let ids = self.awaited.split_off(self.awaited.len() - count.max(1).min(self.awaited.len()));
        self.results_delivered += ids.len();
        let result = |id| {
            let terms = "and whereas ".repeat(*[0, 10, 60, 500].choose(&mut self.rng).unwrap());
            let text = [
                format!(r#"{{"booking":"B{}77","terms":"{terms}"}}"#, self.counter),
                String::new(),
                "Error: full".into(),
            ];
            let text = text[[0, 0, 0, 1, 2][self.rng.random_range(0..5)]].clone();
            Message::tool_result(id, text).with_id(self.word())
        };
        ids.into_iter().map(result).collect()
    }

    /// A barge-in or a revised transcript, most often of a recent message.
    fn amendment(&mut self) -> Vec<Message> {
        let reach = *[3, 3, 100].choose(&mut self.rng).unwrap();
        let Some(at) =
            self.spoken.len().checked_sub(1 + self.rng.random_range(0..reach)).or(self.spoken.first().map(|_| 0))
        else {
            return Vec::new();
        };
        let message = &mut self.spoken[at];
        if message.role == Role::Caller {
            message.text = (*CALLER_LINES.choose(&mut self.rng).unwrap()).into();
        } else if message.delivery == Delivery::Whole {
            let (heard, unheard) = message.text.rsplit_once(' ').unwrap();
            self.banned.push(unheard.to_owned());
            (message.text, message.delivery) =
                (if self.rng.random() { heard.into() } else { "".into() }, Delivery::CutShort);
        }
        vec![message.clone()]
    }

    fn new_instructions(&mut self) -> Turn {
        self.instructions = format!(" {INSTRUCTIONS}\n{} ", self.word());
        Turn {
            update: Update { instructions: Some(Instruction::from_text(&self.instructions)), ..Update::default() },
            ..Turn::default()
        }
    }

    /// A model's answer to any request so far, however late: one that quotes all that it was given, or a failure.
    fn summary_arrives(&mut self) -> Turn {
        if !self.jobs.is_empty() {
            let job = self.jobs.remove(self.rng.random_range(0..self.jobs.len()));
            let signature = self.word();
            let quoted = job
                .request
                .transcript
                .iter()
                .filter_map(|line| line.text.rsplit(' ').next())
                .filter(|word| word.starts_with("zq"));
            let information =
                vec![signature.clone(), quoted.take(3).collect::<Vec<_>>().join(" "), "Her name is Zoe Wrong.".into()];
            let summary = self.rng.random_bool(0.7).then(|| Summary { information, ..Summary::default() });

            let (facts, snapshot) = (facts(&self.call), self.call.snapshot());
            let verdict = self.call.summarised(job.coverage, summary);
            self.events.push(verdict.into());
            assert_eq!(self::facts(&self.call), facts, "a summary changed the facts");
            if verdict != Verdict::Accepted {
                assert_eq!(self.call.snapshot(), snapshot, "a refused summary changed the call");
                self.banned.push(signature);
            }
        }
        Turn::default()
    }

    /// A model's operations on any review so far, however late. Some name no fact, no line or no field.
    fn operations_arrive(&mut self) -> Turn {
        if self.reviews.is_empty() {
            return Turn::default();
        }
        let review = self.reviews.remove(self.rng.random_range(0..self.reviews.len()));
        let lines: Vec<_> = review.transcript.iter().chain(&review.later).collect();
        let values = |call: &Call| Vec::from_iter(call.all_facts().map(|fact| fact.value.clone()));
        let (before, now) = (values(&self.call), self.call.transcript(0));
        for _ in 0..6 {
            let amended = lines.iter().find(|line| !now.contains(line)).filter(|_| self.rng.random_bool(0.3));
            let line = amended.or(lines.choose(&mut self.rng)).filter(|_| self.rng.random_bool(0.9));
            let (fact, index) = (self.rng.random_range(0..=review.facts.len()), line.map_or(9999, |line| line.index));
            let causes = [Retirement::Replaced, Retirement::Withdrawn, Retirement::Noise, Retirement::Done];
            let note = Fact { message: Some(index), ..Fact::new(Kind::Preference, NOTE, Source::Caller) };
            let operation = match self.rng.random_range(0..6) {
                0..=1 => Operation::Describe { fact, purpose: Some("the ticket".into()), owner: Some(Owner::Other) },
                2..=3 => Operation::Retire { fact, cause: *causes.choose(&mut self.rng).unwrap(), line: index },
                4 => Operation::SetField { path: "undeclared".into(), value: "green".into(), line: index },
                _ => Operation::Add(note),
            };
            let is_stale =
                !matches!(operation, Operation::Describe { .. }) && line.is_none_or(|line| !now.contains(line));
            let snapshot = self.call.snapshot();
            if self.call.apply_review(&review, vec![operation]) == 0 {
                assert_eq!(self.call.snapshot(), snapshot, "a refused operation changed the call");
                self.events.extend((is_stale && line.is_some()).then_some("edit of an amended line"));
            } else {
                assert!(!is_stale, "an operation outlived the line that it cites");
                self.events.push("edited");
            }
        }
        assert!(
            values(&self.call).iter().all(|value| before.contains(value) || value == NOTE),
            "a model changed or invented a value"
        );
        Turn::default()
    }

    fn step(&mut self, turn: Turn) {
        let previewed = self.call.clone().turn(turn.clone()).unwrap();
        let outcome = self.call.turn(turn.clone()).unwrap();
        assert_eq!(previewed, outcome, "a preview differs from its turn");
        self.events.push(outcome.compaction.step.into());
        self.events.extend(outcome.cuts.iter().map(|cut| <&str>::from(cut.cause)));
        self.jobs.extend(outcome.summary_job.clone());
        self.assert_the_prompt_only_grows(&outcome);
        self.reviews.extend(outcome.summary_job.iter().map(|job| self.call.review_for(&job.request)));
        if self.rng.random_bool(0.15) {
            self.reviews.push(self.call.review(0));
        }
        self.save();

        self.assert_fits_and_is_accepted(&outcome);
        self.assert_pinned_text_is_whole(&outcome);
        self.assert_the_record_is_what_was_heard_and_done(&outcome);
        self.assert_a_retry_changes_nothing(turn);
        self.assert_the_journal_gives_the_same_call();
    }

    fn save(&mut self) {
        let mut changes = self.call.take_changes();
        if changes.rewrite {
            self.events.push("rewrite");
            (self.journal, changes.entries) = (Vec::new(), self.call.snapshot());
        }
        self.journal.extend(changes.entries.iter().map(|entry| serde_json::to_string(entry).unwrap()));
    }

    fn assert_fits_and_is_accepted(&self, outcome: &Outcome) {
        assert_sound(outcome);
        for api in Api::iter() {
            let options =
                Options { model: "model".into(), max_tokens: Some(outcome.tokens.reply), ..Options::default() };
            let body = llm::render(api, &outcome.prompt, &options);
            assert!(validate(api, &body).is_ok(), "{api} refuses the prompt: {:?}", validate(api, &body));
        }
    }

    /// Only a compaction, an amendment, new instructions, an overflow, retrieved text or a late result may change what
    /// the last prompt held.
    fn assert_the_prompt_only_grows(&mut self, outcome: &Outcome) {
        if self.policy.memory_position != MemoryPosition::Inline {
            return;
        }
        assert_alternates(&outcome.prompt);
        let changes = self.call.clone().take_changes();
        let count = std::mem::replace(&mut self.message_count, self.call.messages().len());
        let rewrites = |entry: &Entry| match entry {
            Entry::Message(index, message) => *index < count || message.role == Role::Tool,
            entry => matches!(entry, Entry::Swapped | Entry::Instructions(_) | Entry::Retrieved(_)),
        };
        let is_whole = outcome.cuts.iter().all(|cut| cut.cause != CutCause::Overflow);
        let shown = text(&outcome.prompt);
        if let Some(last) =
            self.lasting.take().filter(|_| is_whole && !changes.rewrite && !changes.entries.iter().any(rewrites))
        {
            assert!(shown.starts_with(&last), "{last}\n\nbecame\n\n{shown}");
            self.events.push("grew");
        }
        // A compaction forced in a tool loop may evict the caller's words, which are then shown until they speak again.
        let latest_caller = self.call.messages().rposition(|message| message.role == Role::Caller);
        let is_evicted =
            |entry: &Entry| matches!(entry, Entry::Prepared(it) if latest_caller.is_some_and(|at| at < it.evicted));
        let is_whole = is_whole && !self.call.snapshot().iter().any(is_evicted);
        self.lasting = (is_whole && outcome.tokens.retrieved == 0).then_some(shown);
    }

    fn assert_pinned_text_is_whole(&self, outcome: &Outcome) {
        assert!(outcome.prompt.messages[0].text.starts_with(&self.instructions));
        assert!(layer(outcome, Layer::Instructions).contains(PIN));
    }

    fn assert_the_record_is_what_was_heard_and_done(&self, outcome: &Outcome) {
        let shown = format!("{} {:?}", text(&outcome.prompt), self.call.brief());
        assert_eq!(self.banned.iter().find(|word| shown.contains(*word)), None);
        let pending = self.call.actions().filter(|action| action.status == ActionStatus::Pending).count();
        assert_eq!((pending, self.call.actions().count() - pending), (self.awaited.len(), self.results_delivered));
    }

    fn assert_a_retry_changes_nothing(&self, turn: Turn) {
        let mut retried = self.call.clone();
        retried.ingest(turn).unwrap();
        assert_eq!(retried.take_changes(), Default::default());
    }

    /// A reload hears the final messages once, with no rewind and no summariser, so its facts owe nothing to either.
    fn assert_the_journal_gives_the_same_call(&mut self) {
        let mut reloaded = call_with(self.policy.clone(), "en-GB");
        reloaded.replay(self.journal.iter().map(|entry| serde_json::from_str(entry).unwrap()));
        assert_eq!((reloaded.snapshot(), facts(&reloaded)), (self.call.snapshot(), facts(&self.call)));
        assert_eq!(reloaded.refit(self.policy.window_tokens), self.call.refit(self.policy.window_tokens));
    }
}

fn facts(call: &Call) -> Vec<Fact> {
    call.all_facts().map(|fact| Fact::clone(fact)).collect()
}
