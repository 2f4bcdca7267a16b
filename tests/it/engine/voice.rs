//! Barge-in, revised transcripts, late results and speculative turns.

use callmem::call::{ActionStatus, Delivery, MemoryPosition};

use super::*;

const COUNT: &str = "One, two, three, four, five, six, seven, eight, nine, ten.";

fn heard(text: &str, id: &str) -> Message {
    Message { delivery: Delivery::CutShort, ..agent(text).with_id(id) }
}

fn agent_words(outcome: &Outcome) -> Vec<&str> {
    let spoken = outcome.prompt.messages.iter().filter(|message| message.role == prompt::Role::Assistant);
    spoken.map(|message| &*message.text).collect()
}

#[test]
fn the_history_holds_what_was_heard_even_if_that_is_learned_after_the_next_turn() {
    let mut call = call(2000);
    play(&mut call, vec![caller("Count to ten."), agent(COUNT).with_id("count"), caller("Stop there.")]);
    let outcome = play(&mut call, vec![heard("One, two, three, four, five", "count")]);
    assert_eq!(agent_words(&outcome), ["One, two, three, four, five"]);
    assert_eq!(&*outcome.prompt.messages.last().unwrap().text, "Stop there.");

    let late_duplicate = play(&mut call, vec![agent(COUNT).with_id("count")]);
    assert_eq!(late_duplicate.prompt, outcome.prompt);
}

#[test]
fn nothing_heard_differs_from_not_known() {
    let shown = |message: Message| {
        let outcome = play(&mut call(2000), vec![caller("Count to ten."), message, caller("Stop.")]);
        agent_words(&outcome).join("")
    };
    assert_eq!(shown(heard("", "count")), "");
    assert_eq!(
        shown(Message { delivery: Delivery::Interrupted, ..agent(COUNT) }),
        format!("{COUNT} [interrupted, may not have been heard]")
    );
}

#[test]
fn a_promise_that_was_never_played_is_no_commitment_and_reaches_no_summary() {
    let promise = "I see. I will call you back tomorrow about the refund.";
    for cut in [heard("I see.", "p"), Message { delivery: Delivery::Interrupted, ..agent(promise).with_id("p") }] {
        let mut call = modelled(1500);
        play(&mut call, vec![caller("Where is my money?"), agent(promise).with_id("p")]);
        assert_eq!(values(&call, Kind::Commitment).len(), 1);
        play(&mut call, vec![caller("Hang on."), cut]);
        assert_eq!(values(&call, Kind::Commitment), [""; 0]);

        let job = chatter_until(&mut call, Level::Low, |outcome| outcome.summary_job.is_some()).summary_job.unwrap();
        assert!(job.request.transcript.iter().all(|line| !line.text.contains("call you back")));
        call.summarised(job.coverage, None);
        assert!(!text(&compact(&mut call).prompt).contains("call you back"));
        assert!(!format!("{:?}", call.brief()).contains("call you back"));
    }
}

#[test]
fn a_booking_and_its_id_outlive_an_interruption_and_compactions() {
    let mut call = call(1500);
    let booking =
        calling("I am booking that for you now.", &[("t", "book_seat", r#"{"train":"TG8841"}"#)]).with_id("b");
    play(&mut call, vec![caller("Book it."), booking, Message::tool_result("t", r#"{"booking":"QXWZRT"}"#)]);
    let outcome = play(&mut call, vec![caller("Wait."), heard("I am booking", "b")]);
    let spoken = outcome.prompt.messages.iter().find(|message| !message.tool_calls.is_empty()).unwrap();
    assert_eq!(&*spoken.text, "I am booking", "speech sent with a tool call survives beside it");

    let memory = layer(&(0..4).map(|_| compact(&mut call)).last().unwrap(), Layer::Memory);
    assert!(memory.contains("book_seat(TG8841) done: booking=QXWZRT"), "{memory}");
}

#[test]
fn a_turn_during_a_tool_call_sees_it_pending_and_the_late_result_appears_once() {
    for compactions in [0, 2] {
        let mut call = call(1500);
        play(&mut call, vec![caller("Book it."), calling("", &[("t", "book_seat", "{}")])]);
        assert!(text(&play(&mut call, vec![caller("Are you still there?")]).prompt).contains("still running"));
        if let Some(outcome) = (0..compactions).map(|_| compact(&mut call)).last() {
            assert!(layer(&outcome, Layer::Memory).contains("book_seat() pending"));
        }
        let result = || vec![Message::tool_result("t", r#"{"booking":"QXWZRT"}"#)];
        let outcome = play(&mut call, result());
        let shown = text(&outcome.prompt);
        assert_eq!((shown.matches("QXWZRT").count(), shown.matches("book_seat").count()), (1, 1), "{shown}");
        assert_eq!(outcome.prompt.messages.last().unwrap().role, prompt::Role::Tool);
        assert_eq!(play(&mut call, result()).prompt, outcome.prompt, "a second delivery changes nothing");
    }
}

#[test]
fn a_placeholder_result_is_pending_until_it_is_amended() {
    let mut call = call(1500);
    let result = |text: &str| vec![Message::tool_result("t", text).with_id("r")];
    play(
        &mut call,
        [vec![caller("Book it."), calling("", &[("t", "book_seat", "{}")])], result("IN_PROGRESS")].concat(),
    );
    assert_eq!(call.actions().next().unwrap().status, ActionStatus::Pending);
    assert!(text(&play(&mut call, result("Booked as QXW123.")).prompt).ends_with("Booked as QXW123."));
    assert_eq!(call.actions().next().unwrap().status, ActionStatus::Done);
}

#[test]
fn a_revised_transcript_leaves_only_its_own_facts() {
    let mut call = call(1500);
    play(&mut call, vec![agent("What is your name?"), caller("My name is Alice Moreau.").with_id("m")]);
    (0..20).for_each(|n| drop(play(&mut call, chatter(n))));
    let outcome = play(&mut call, vec![caller("My name is Alison Morrow.").with_id("m")]);
    assert_eq!(values(&call, Kind::Name), ["Alison Morrow"]);
    assert!(!text(&outcome.prompt).contains("Moreau"));
}

#[test]
fn silence_is_answered_and_then_forgotten_where_the_prompt_is_rewritten() {
    let mut call = instructed(Policy { memory_position: MemoryPosition::End, ..Policy::new(1500) });
    assert!(text(&play(&mut call, vec![agent("Hello?"), caller(" ")]).prompt).ends_with("[silence]"));
    assert!(!text(&play(&mut call, chatter(0)).prompt).contains("[silence]"));
}

#[test]
fn a_stale_copy_brings_back_neither_unheard_speech_nor_a_pending_result() {
    let whole = agent(COUNT).with_id("count");
    let doubtful = Message { delivery: Delivery::Interrupted, ..whole.clone() };
    let result = |text: &str, id: &str| Message::tool_result("t", text).with_id(id);
    let messages = [
        calling("", &[("t", "book_seat", "{}")]),
        result("IN_PROGRESS", "r"),
        result("Booked as QXW123.", "r"),
        result("IN_PROGRESS", "r"),
        result("IN_PROGRESS", "other"),
        heard("One, two", "count"),
        doubtful,
        whole,
    ];
    for messages_per_request in [1, messages.len()] {
        let mut call = call(1500);
        let outcome = messages.chunks(messages_per_request).map(|some| play(&mut call, some.to_vec())).last().unwrap();
        assert!(text(&outcome.prompt).ends_with("Booked as QXW123.\nOne, two"), "{}", text(&outcome.prompt));
    }
}

#[test]
fn an_interruption_needs_no_text_to_be_reported() {
    let mut call = call(1500);
    play(&mut call, vec![agent(COUNT).with_id("count")]);
    let outcome = play(&mut call, vec![Message { delivery: Delivery::Interrupted, ..agent("").with_id("count") }]);
    assert_eq!(agent_words(&outcome), [format!("{COUNT} [interrupted, may not have been heard]")]);
}

#[test]
fn more_calls_than_fit_are_still_known_to_have_run() {
    let ids: Vec<_> = (0..60).map(|n| format!("t{n}")).collect();
    let calls: Vec<_> = ids.iter().map(|id| (id.as_str(), "book_seat", "{}")).collect();
    let results = ids.iter().map(|id| Message::tool_result(id.as_str(), "Booked."));
    let messages: Vec<_> = [caller("Book them all."), calling("", &calls)].into_iter().chain(results).collect();
    assert!(text(&play(&mut call(600), messages).prompt).ends_with("book_seat done ×60"));
}
