//! A platform that keeps calls going, follows the contract (send again until durable), and checks every answer.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use callmem::profile::Identity;
use callmem::store::{Options, PageRequest, Store};
use serde_json::{Value, json};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::eventually;
use super::replicas::Replicas;

const LINES: usize = 3;
const PAUSE: Duration = Duration::from_millis(40);
const AGENTS: [&str; 2] = ["default", "narrow"];

/// The messages of each turn: a dictated number, a tool whose result comes a turn later, and enough talk to compact.
static TURNS: LazyLock<Vec<Vec<Value>>> = LazyLock::new(|| {
    let said = |n: usize, agent: &str, caller: &str| {
        vec![
            json!({"id": format!("a{n}"), "role": "ROLE_AGENT", "text": agent}),
            json!({"id": format!("c{n}"), "role": "ROLE_CALLER", "text": caller}),
        ]
    };
    let call = json!({"id": "t1", "name": "find_contract", "argumentsJson": r#"{"contract":"483920"}"#});
    let mut turns = vec![
        said(0, "Hello, how can I help?", "My name is Ada Byron and my boiler is leaking."),
        said(1, "What is your contract number?", "It is four eight three nine two zero."),
        vec![json!({"id": "call", "role": "ROLE_AGENT", "toolCalls": [call]})],
        vec![json!({"id": "result", "role": "ROLE_TOOL", "toolCallId": "t1", "text": r#"{"policy_id":"P-7731"}"#})],
        said(2, "And your e-mail address?", "It is ada at example dot com."),
    ];
    let rooms = ["kitchen", "hall", "cellar", "bathroom", "bedroom", "garage", "attic", "study", "porch"];
    turns.extend(rooms.iter().zip(3..).map(|(room, n)| {
        let caller = format!("In the {room} the water ran along the wall, lifted the floor and soaked all the boxes.");
        said(n, &format!("Thank you, that is noted. What happened in the {room}?"), &caller)
    }));
    turns
});

/// What an undisturbed call got.
#[derive(Default)]
struct Reference {
    prompts: Vec<Value>,
    facts: Value,
}

#[derive(Default)]
struct Counts {
    calls: AtomicUsize,
    durable: AtomicUsize,
    late: AtomicUsize,
    late_starts: AtomicUsize,
    compared: AtomicUsize,
    broken: AtomicUsize,
}

pub struct Traffic {
    replicas: Arc<Replicas>,
    counts: Arc<Counts>,
    stop: CancellationToken,
    lines: Vec<JoinHandle<()>>,
}

pub struct Report {
    pub connections_broken: usize,
}

impl Traffic {
    pub async fn start(replicas: &Arc<Replicas>) -> Self {
        let counts = Arc::<Counts>::default();
        let mut references = Vec::new();
        for _ in AGENTS {
            references.push(Call::new(replicas, &counts).undisturbed().await);
        }
        assert_ne!(references[0].prompts, references[1].prompts, "the narrow agent compacts");
        let (references, stop) = (Arc::new(references), CancellationToken::new());
        let line = |position: usize| {
            let (replicas, counts, references, stop) =
                (replicas.clone(), counts.clone(), references.clone(), stop.clone());
            tokio::spawn(async move {
                tokio::time::sleep(3 * PAUSE * position as u32).await;
                let mut endings = JoinSet::new();
                while !stop.is_cancelled() {
                    let (mut call, references) = (Call::new(&replicas, &counts), references.clone());
                    call.talk(&references[call.agent()]).await;
                    // An end waits for the store, and the line is free for the next call meanwhile.
                    endings.spawn(async move { assert_eq!(call.end().await, references[call.agent()].facts) });
                    while let Some(ended) = endings.try_join_next() {
                        ended.unwrap();
                    }
                }
                endings.join_all().await;
            })
        };
        Self { lines: (0..LINES).map(line).collect(), replicas: replicas.clone(), counts, stop }
    }

    pub async fn flows(&self) {
        self.sees("durable turns", &self.counts.durable, 2 * TURNS.len()).await;
    }

    pub async fn answered_without_the_store(&self) {
        self.sees("turns that are not durable", &self.counts.late, TURNS.len()).await;
        self.sees("a call that starts without the store", &self.counts.late_starts, 1).await;
    }

    /// Lets the calls end, and checks what the store was left with.
    pub async fn finish(self) -> Report {
        self.flows().await;
        self.stop.cancel();
        eventually("the calls end", async || self.lines.iter().all(JoinHandle::is_finished)).await;
        for line in self.lines {
            line.await.unwrap();
        }
        let store = Store::open(&self.replicas.location, &Options::default()).await.unwrap();
        assert_eq!(store.live_calls("default", PageRequest::default()).await.unwrap().items, []);
        for number in 0..self.counts.calls.load(Relaxed) {
            let caller = Identity { customer_id: Some(format!("C-{number}")), ..Identity::default() };
            let history = store.profile("default", &caller, jiff::Timestamp::now()).await.unwrap();
            assert_eq!((history.profile.call_count, history.records.len()), (1, 1), "call {number}");
        }
        assert!(self.counts.compared.load(Relaxed) > 2 * TURNS.len());
        Report { connections_broken: self.counts.broken.load(Relaxed) }
    }

    async fn sees(&self, what: &str, count: &AtomicUsize, more: usize) {
        let goal = count.load(Relaxed) + more;
        eventually(what, async || {
            assert!(!self.lines.iter().any(JoinHandle::is_finished), "a call failed");
            count.load(Relaxed) >= goal
        })
        .await;
    }
}

struct Call {
    replicas: Arc<Replicas>,
    counts: Arc<Counts>,
    number: usize,
    requests: usize,
    failures: usize,
    is_stored: bool,
    /// The messages that were not reported durable.
    unconfirmed: Vec<Value>,
    /// The processes that have answered.
    served_by: BTreeSet<usize>,
}

impl Call {
    fn new(replicas: &Arc<Replicas>, counts: &Arc<Counts>) -> Self {
        Self {
            replicas: replicas.clone(),
            counts: counts.clone(),
            number: counts.calls.fetch_add(1, Relaxed),
            requests: 0,
            failures: 0,
            is_stored: false,
            unconfirmed: Vec::new(),
            served_by: BTreeSet::new(),
        }
    }

    /// Neighbours go to different replicas, and each replica must see both agents.
    fn agent(&self) -> usize {
        self.number.div_ceil(2) % AGENTS.len()
    }

    async fn undisturbed(mut self) -> Reference {
        let mut prompts = Vec::new();
        for messages in TURNS.iter() {
            self.unconfirmed.clone_from(messages);
            prompts.push(self.confirm().await["prompt"].take());
        }
        Reference { prompts, facts: self.end().await }
    }

    async fn talk(&mut self, reference: &Reference) {
        let mut was_late = false;
        for (turn, (messages, expected)) in TURNS.iter().zip(&reference.prompts).enumerate() {
            self.unconfirmed.extend(messages.iter().cloned());
            let Some(answer) = self.turn().await else {
                was_late = true;
                continue;
            };
            // Without its store, a replica cannot know what another was told. And turns that reach a replica
            // together, because another never wrote them, may be compacted a turn later than they would have been.
            let is_durable = answer["durable"] == true;
            // Until the store has said that the call is new, its prompts are masked.
            if answer["warnings"].to_string().contains("WARNING_KIND_BLIND") {
                assert!(!answer["prompt"].to_string().contains("483920"), "{answer}");
            } else if self.served_by.len() == 1 && self.failures == 0 || is_durable && (self.agent() == 0 || !was_late)
            {
                // A note goes on the turn that is being answered, so turns that arrive together get theirs later.
                let view = |prompt: &Value| if was_late { without_notes(prompt) } else { prompt.clone() };
                assert_eq!(view(&answer["prompt"]), view(expected), "call {}, turn {turn}", self.number);
                self.counts.compared.fetch_add(1, Relaxed);
            }
            was_late |= !is_durable;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Returns the facts of the call's record.
    async fn end(&mut self) -> Value {
        self.confirm().await;
        let count = self.insist("GetCall", json!({})).await["call"]["messageCount"].take();
        assert_eq!(count, TURNS.iter().map(Vec::len).sum::<usize>(), "call {}", self.number);
        let mut record = self.insist("EndCall", json!({})).await["record"].take();
        assert_eq!(self.insist("EndCall", json!({})).await["record"], record);
        assert!(record["facts"].to_string().contains("483920"), "{record}");
        record["facts"].take()
    }

    async fn confirm(&mut self) -> Value {
        loop {
            match self.turn().await {
                Some(answer) if answer["durable"] == true => return answer,
                _ => tokio::time::sleep(20 * PAUSE).await,
            }
        }
    }

    /// Tries twice, then leaves the messages for the next turn.
    async fn turn(&mut self) -> Option<Value> {
        for _ in 0..2 {
            if !self.is_stored {
                let caller = json!({"customerId": format!("C-{}", self.number)});
                let agent = AGENTS[self.agent()];
                let start = json!({"agent": agent, "locale": "en-GB", "instructions": "Be brief.", "caller": caller});
                let Some(started) = self.send("StartCall", start).await else { continue };
                self.is_stored = started["durable"] == true;
                self.counts.late_starts.fetch_add(usize::from(!self.is_stored), Relaxed);
                // A start that is not durable is known to its own replica alone.
                self.requests -= usize::from(!self.is_stored);
            }
            let Some(answer) = self.send("AddTurn", json!({"messages": self.unconfirmed})).await else { continue };
            if answer["durable"] == true {
                self.unconfirmed.clear();
                self.counts.durable.fetch_add(1, Relaxed);
            } else {
                self.counts.late.fetch_add(1, Relaxed);
            }
            return Some(answer);
        }
        None
    }

    async fn insist(&mut self, method: &str, body: Value) -> Value {
        loop {
            if let Some(answer) = self.send(method, body.clone()).await {
                return answer;
            }
        }
    }

    /// `None` for the failures that the contract says to try again. Any other fails the test.
    async fn send(&mut self, method: &str, mut body: Value) -> Option<Value> {
        body["callId"] = format!("call-{}", self.number).into();
        let (client, process) = self.replicas.route(self.number, self.requests, self.failures);
        self.requests += 1;
        let request = client.http.post(client.url(&format!("/callmem.v1.CallService/{method}"))).json(&body);
        match async { request.send().await?.json::<Value>().await }.await {
            Ok(answer) => match answer["code"].as_str() {
                None => {
                    self.served_by.insert(process);
                    return Some(answer);
                }
                Some("unavailable" | "aborted") => {}
                Some("not_found") if !self.is_stored => {}
                Some(_) => panic!("{method} of call {}: {answer}", self.number),
            },
            Err(_) => drop(self.counts.broken.fetch_add(1, Relaxed)),
        }
        self.failures += 1;
        tokio::time::sleep(4 * PAUSE).await;
        None
    }
}

fn without_notes(prompt: &Value) -> Value {
    let bare = |message: &Value| {
        let text = message["text"].as_str().and_then(|text| text.split("\n<callmem:note>").next());
        json!([message["role"], text, message["toolCalls"]])
    };
    prompt["messages"].as_array().unwrap().iter().map(bare).collect()
}
