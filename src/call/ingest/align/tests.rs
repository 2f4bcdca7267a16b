//! Histories are written as `c: the caller | a: the agent | s: a notice | a: words #id | #id: its result`.

use std::sync::Arc;

use proptest::prelude::*;

use crate::call::{ActionStatus, Call, Delivery, Message, Messages, Policy, Role, Turn};
use crate::prompt::ToolCall;
use crate::speech::{Locale, Setting};

fn read(history: &str) -> Vec<Message> {
    let message = |entry: &str| {
        let (author, text) = entry.split_once(':').unwrap();
        let mut parts = text.split('#').map(str::trim);
        let text = parts.next().unwrap();
        let call = |id: &str| ToolCall { id: id.into(), name: "find".into(), arguments: "{}".into() };
        match author.trim() {
            "c" => Message::new(Role::Caller, text),
            "s" => Message::new(Role::System, text),
            "a" => Message { tool_calls: parts.map(call).collect(), ..Message::new(Role::Agent, text) },
            id => Message::tool_result(&id[1..], text),
        }
    };
    history.split('|').filter(|entry| !entry.trim().is_empty()).map(message).collect()
}

struct Client(Call);

impl Client {
    fn new() -> Self {
        let started_at = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let setting = Setting { locale: Locale::parse("en-GB").unwrap(), started_at, identifiers: Arc::default() };
        Self(Call::new(Arc::new(Policy::new(8000)), Arc::new(setting)))
    }

    /// Sends a history, and checks that sending it again changes nothing.
    fn send(&mut self, history: &str) -> &mut Self {
        let turn = Turn { messages: Messages::Resent(read(history)), ..Turn::default() };
        self.0.turn(turn.clone()).unwrap();
        self.0.take_changes();
        let mut again = self.0.clone();
        again.ingest(turn).unwrap();
        assert_eq!(again.take_changes().entries, [], "{history}");
        self
    }

    fn reply(&mut self, reply: &str) -> &mut Self {
        self.0.ingest(read(reply).into()).unwrap();
        self
    }

    /// The stored history in the same notation, without the tool calls that are not in effect.
    fn stored(&self) -> String {
        let entry = |(index, message): (usize, &Message)| {
            let calls = self.0.actions().filter(|action| action.message == index);
            let words = Some(message.text.to_string()).filter(|text| !text.is_empty());
            let parts: Vec<_> = words.into_iter().chain(calls.map(|action| format!("#{}", action.call.id))).collect();
            let author = match (&message.tool_call_id, message.role) {
                (Some(id), _) => format!("#{id}"),
                (_, role) => role.to_string()[..1].to_owned(),
            };
            (!parts.is_empty()).then(|| format!("{author}: {}", parts.join(" ")))
        };
        self.0.messages().enumerate().filter_map(entry).collect::<Vec<_>>().join(" | ")
    }

    fn values(&self) -> Vec<&str> {
        self.0.facts().map(|fact| fact.value.as_str()).collect()
    }

    /// Sends a history, and checks that the call stores exactly that.
    #[track_caller]
    fn agrees_on(&mut self, history: &str) -> &mut Self {
        assert_eq!(self.send(history).stored(), history);
        self
    }
}

#[test]
fn a_history_with_markup_and_repeats_is_stored_as_it_was_sent() {
    let first = "a: Your number? <break/> | c: (coughs) 4970 1058 [NOISE] 3629 4715 | a: <think>Hm.</think>And then?";
    let mut client = Client::new();
    client
        .send(&format!("{first} | c: Go on. Go on."))
        .send(&format!("{first} | c: Go on. Go on. | a: Yes. | c: [NOISE]"));
    assert_eq!(
        client.stored(),
        "a: Your number? <break/> | c: (coughs) •••• | a: <think>Hm.</think>And then? | c: Go on. Go on. | a: Yes. | c: [NOISE]"
    );
}

#[test]
fn speculative_requests_and_a_final_one_make_one_turn_with_the_final_facts() {
    let mut client = Client::new();
    for said in ["Er", "It is 4471", "It is 4471 9920", "It is 4471 9920 35"] {
        client.agrees_on(&format!("a: Your contract number? | c: {said}")).reply("a: Thank you.");
    }
    assert_eq!(client.values(), ["4471992035"]);
}

#[test]
fn words_that_follow_or_replace_masked_digits_are_not_taken_for_a_retry() {
    let asked = "c: I want to pay | a: Your card number?";
    let mut client = Client::new();
    client.send(&format!("{asked} | c: It is 4111 1111"));
    client.send(&format!("{asked} | c: It is 4111 1111 sorry my phone is dying"));
    assert_eq!(client.stored(), format!("{asked} | c: It is •••• sorry my phone is dying"));

    let mut client = Client::new();
    client.send(&format!("{asked} | c: 4111 1111 1111 1111")).reply("a: Thank you.").send("c: Now cancel my contract");
    assert!(client.stored().ends_with("c: •••• | a: Thank you. | c: Now cancel my contract"), "{}", client.stored());
}

#[test]
fn a_first_message_revised_past_recognition_is_known_by_the_reply_after_it() {
    Client::new().send("c: eye scream").reply("a: Sorry?").agrees_on("c: ice cream | a: Sorry? | c: Vanilla");
}

#[test]
fn the_agents_words_become_those_that_were_heard() {
    let mut client = Client::new();
    client.send("c: Count").reply("a: One two three four").agrees_on("c: Count | a: One two | c: Stop");
    client.reply("a: It is 42 euros.").agrees_on("c: Count | a: 1, 2 | c: Stop | a: it is forty two euros | c: Fine");
}

#[test]
fn heard_words_may_arrive_after_the_callers_next_turn() {
    let mut client = Client::new();
    client.send("c: Count").reply("a: One two three four").agrees_on("c: Count | c: Stop").reply("a: Yes?");
    client.agrees_on("c: Count | a: One two | c: Stop | a: Yes? | c: Thanks");
}

#[test]
fn a_reply_that_was_hung_up_on_counts_once_the_client_lists_it() {
    let mut client = Client::new();
    let cut = Message { delivery: Delivery::Interrupted, ..Message::new(Role::Agent, "I will call you back.") };
    client.send("c: Well?").0.ingest(vec![cut].into()).unwrap();
    client.agrees_on("c: Well? | a: I will call you back. | c: Good");
    assert_eq!(client.0.message(1).unwrap().delivery, Delivery::Whole);
}

#[test]
fn caller_messages_that_the_client_joins_are_kept_once() {
    Client::new().send("c: Hello | a: Yes? | c: I have | c: a leak").agrees_on("c: Hello | a: Yes? | c: I have a leak");
}

#[test]
fn a_missing_prefix_deletes_nothing() {
    let mut client = Client::new();
    client.send("c: one | a: A #x | #x: found | c: yes | a: B | c: three | a: C | c: yes").reply("a: D");
    let whole = "c: one | a: A #x | #x: found | c: yes | a: B | c: three | a: C | c: yes | a: D | c: five";
    assert_eq!(client.send("#x: found | c: yes | a: B | c: three | a: C | c: yes | a: D | c: five").stored(), whole);
    assert_eq!(client.send("c: Summary so far | c: three | a: C | c: yes | a: D | c: five").stored(), whole);
}

#[test]
fn a_reset_keeps_facts_and_actions_even_if_it_starts_with_words_said_before() {
    let mut client = Client::new();
    client.send("c: Hello | a: Ready? | c: yes | a: Your contract number? | c: 4471 9920 35").reply("a: #transfer");
    client.send("c: yes").reply("a: Billing here.").send("c: yes | a: Billing here. | c: My bill");
    assert!(client.stored().ends_with("c: 4471 9920 35 | a: #transfer | c: yes | a: Billing here. | c: My bill"));
    assert!(client.values().contains(&"4471992035"));
}

#[test]
fn a_tool_that_a_reset_history_mentions_has_still_run_once() {
    let mut client = Client::new();
    client.send("c: Book it | a: #x | #x: booked | c: Good");
    client.send("a: #x | #x: booked | c: Something else").reply("a: Yes?");
    client.send("a: #x | #x: booked | c: Something else | a: Yes? | c: My bill");
    assert_eq!(client.stored(), "c: Book it | a: #x | #x: booked | c: Good | c: Something else | a: Yes? | c: My bill");
}

#[test]
fn a_client_that_sends_only_the_latest_words_still_has_a_history() {
    let mut client = Client::new();
    client.send("c: Hello").reply("a: Yes?").send("c: There is a leak").reply("a: Where?").send("c: Upstairs");
    assert_eq!(client.stored(), "c: Hello | a: Yes? | c: There is a leak | a: Where? | c: Upstairs");
}

#[test]
fn a_call_that_the_client_never_ran_is_not_left_pending() {
    Client::new().send("c: Book it").reply("a: #x").agrees_on("c: Book it | c: No, wait");
    Client::new().send("c: Book it").reply("a: One moment #x").agrees_on("c: Book it | a: One | c: No, wait");
}

#[test]
fn a_call_that_is_only_listed_once_it_has_its_result_counts_again() {
    let mut client = Client::new();
    client.send("c: Book it").reply("a: #x").send("c: Book it | c: Still there?").reply("a: Yes");
    client.send("c: Book it | a: #x | #x: booked | c: Still there? | a: Yes");
    assert_eq!(client.stored(), "c: Book it | a: #x | c: Still there? | a: Yes | #x: booked");
}

#[test]
fn a_placeholder_gives_way_to_its_result() {
    let mut client = Client::new();
    client.send("c: Book it").reply("a: #x").send("c: Book it | a: #x | #x: IN_PROGRESS | c: Hello?");
    assert_eq!(client.0.actions().next().unwrap().status, ActionStatus::Pending);
    client.agrees_on("c: Book it | a: #x | #x: booked | c: Hello?");
    assert_eq!(client.0.actions().next().unwrap().status, ActionStatus::Done);
}

#[test]
fn an_id_that_a_withdrawn_reply_used_belongs_to_the_reply_that_stands() {
    let mut client = Client::new();
    client.send("c: Book").reply("a: #x").send("c: Book it").reply("a: #x").agrees_on("c: Book it | a: #x | #x: first");
    client.reply("a: #x").agrees_on("c: Book it | a: #x | #x: first | a: #x | #x: second");
}

#[test]
fn a_notice_for_one_turn_leaves_with_it() {
    let mut client = Client::new();
    client.agrees_on("c: Hello | s: Offer help").reply("a: Need help?").agrees_on("c: Hello | a: Need help? | c: No");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), cases: 96, ..ProptestConfig::default() })]

    /// Whatever a platform does with each turn, the call ends up with the platform's history.
    #[test]
    fn the_call_follows_a_platform_that_speculates_interrupts_and_rewrites(steps in prop::collection::vec(0..48_u8, 1..12)) {
        let (mut client, mut history) = (Client::new(), "a: Welcome".to_owned());
        for (n, step) in steps.into_iter().enumerate() {
            let said = if step & 1 == 0 { "yes".to_owned() } else { format!("words of turn {n}") };
            if step & 2 != 0 {
                client.send(&format!("{history} | c: partial {n}")).reply(if step & 4 == 0 { "a: Early" } else { "a: Wait #x" });
            }
            history += &format!(" | c: {said}");
            client.agrees_on(&history);
            if step & 8 != 0 {
                history += &format!(" | a: Looking #x | #x: result {n}");
                client.reply("a: Looking #x").agrees_on(&history);
            }
            client.reply(&format!("a: Reply to turn {n}"));
            history += &[format!(" | a: Reply to turn {n}"), " | a: Reply".to_owned(), String::new()][usize::from(step / 16)];
        }
    }
}
