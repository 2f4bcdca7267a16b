//! When the history is compacted, and what survives it.

use std::sync::Arc;

use callmem::call::{CutCause, MemoryPosition, Pin, Strategy, Verdict, Warning};
use callmem::prompt::Tool;
use callmem::summary::Summary;

use super::*;

fn summary(words: &str) -> Option<Summary> {
    Some(Summary { information: vec![words.to_owned()], ..Summary::default() })
}

fn start_summary(call: &mut Call) -> callmem::call::SummaryJob {
    chatter_until(call, Level::Low, |outcome| outcome.summary_job.is_some()).summary_job.unwrap()
}

/// A call at 71 % or so, in which nothing has been compacted.
fn nearly_full(mut call: Call) -> Call {
    chatter_until(&mut call, Level::High, |outcome| outcome.fill >= 0.70);
    assert_eq!(call.compaction_count(), 0);
    call
}

#[test]
fn nothing_is_summarised_under_the_trigger() {
    let mut call = modelled(3000);
    let first = chatter_until(&mut call, Level::Low, |outcome| outcome.compaction.step != Step::NotNeeded);
    assert!((0.70..0.73).contains(&first.compaction.fill_before), "{:?}", first.compaction);
    assert_eq!(first.compaction.step, Step::Started);
}

#[test]
fn a_summary_waits_through_a_dictation_and_starts_at_the_next_open_question() {
    let mut call = nearly_full(modelled(4000));
    for (question, answer) in [
        ("What is your contract number?", "it's H B zero zero four seven"),
        ("Go on.", "two nine one six"),
        ("So that is HB00472916, is that right?", "yes that's right"),
    ] {
        let outcome = play(&mut call, vec![agent(question), caller(answer)]);
        assert!((0.70..0.77).contains(&outcome.fill), "{}", outcome.fill);
        assert_eq!((outcome.compaction.step, outcome.sensitivity.level), (Step::Deferred, Level::High), "{answer}");
        assert_eq!(outcome.summary_job, None);
    }
    let outcome = play(&mut call, vec![agent("Thank you. What happened exactly?")]);
    assert_eq!((outcome.compaction.step, outcome.sensitivity.cause), (Step::Started, "open_question"));
    assert!(outcome.summary_job.is_some());
}

#[test]
fn at_the_forcing_threshold_extracts_stand_in_until_the_model_has_written_its_notes() {
    let mut call = nearly_full(modelled(4000));
    let spelling =
        |call: &mut Call| play(call, vec![agent("Please spell your name."), caller("D as in Daniel, U, P, O, N, T")]);
    let mut before = Vec::new();
    let forced = loop {
        match spelling(&mut call) {
            outcome if outcome.compaction.step == Step::Forced => break outcome,
            outcome => before.push(outcome.compaction.step),
        }
        assert!(before.len() < 60);
    };
    before.dedup();
    assert_eq!(before, [Step::Deferred, Step::Started, Step::Running], "the model is asked in good time");
    assert_eq!(forced.sensitivity.level, Level::High);
    assert!(forced.compaction.fill_before >= 0.85 && forced.fill < 0.60, "{:?}", forced.compaction);

    let job = forced.summary_job.unwrap();
    assert!(job.request.previous.is_none() && job.request.transcript.iter().any(|line| line.text.contains(&marker(0))));
    assert_eq!(call.summarised(job.coverage, summary("the model's notes")), Verdict::Accepted);
    assert!(layer(&spelling(&mut call), Layer::Summary).contains("the model's notes"));
}

#[test]
fn an_ordinary_moment_will_do_from_halfway_to_the_forcing_threshold() {
    let outcome =
        chatter_until(&mut nearly_full(call(4000)), Level::Normal, |outcome| outcome.compaction.step != Step::Deferred);
    assert_eq!(outcome.compaction.step, Step::Applied);
    assert!((0.77..0.80).contains(&outcome.compaction.fill_before));
}

#[test]
fn a_pending_tool_starts_a_compaction_that_is_swapped_in_after_its_loop() {
    let mut call = nearly_full(call(4000));
    let asked = play(&mut call, vec![calling("", &[("t", "find_trains", "{}")])]);
    assert_eq!((asked.compaction.step, asked.sensitivity.cause), (Step::Started, "tool_pending"));
    let answered = play(&mut call, vec![Message::tool_result("t", r#"{"train": "TG8841"}"#)]);
    let before_result = asked.prompt.messages.len() - 1;
    assert_eq!(answered.prompt.messages[..before_result], asked.prompt.messages[..before_result]);
    assert_eq!(play(&mut call, chatter(1)).compaction.step, Step::Applied);
}

#[test]
fn no_result_loses_its_call_wherever_the_cut_falls() {
    for window in (400..1400).step_by(37) {
        let mut call = call(window);
        for n in 0..12 {
            // The same two ids serve in every round.
            let lookups = [("a", "find_trains", r#"{"to":"Lyon"}"#), ("b", "find_fares", r#"{"to":"Lyon"}"#)];
            play(&mut call, [chatter(n), vec![calling("One moment.", &lookups)]].concat());
            play(
                &mut call,
                vec![Message::tool_result(
                    "b",
                    format!(r#"{{"fare":"F{n}00","notes":"{}"}}"#, "no refund ".repeat(n * 3)),
                )],
            );
            let outcome = play(&mut call, vec![Message::tool_result("a", format!(r#"{{"train":"T{n}00"}}"#))]);
            let results: Vec<_> = outcome.prompt.messages.iter().rev().take(2).map(|message| &*message.text).collect();
            assert!(
                results[0].contains(&format!("F{n}00")) && results[1].contains(&format!("T{n}00")),
                "{window}: {results:?}"
            );
        }
        assert!(call.compaction_count() > 0 && call.actions().count() == 24);
    }
}

#[test]
fn leading_system_and_developer_text_is_unchanged_after_three_compactions() {
    let (system, developer) = ("  Be <brief>.\n\n\tNever guess.  ", "Réponds en français.\r\n");
    let mut call = call_with(Policy::new(1200), "en-GB");
    play(&mut call, vec![Message::new(Role::System, system), Message::new(Role::Developer, developer)]);
    let outcome = (0..3).map(|_| compact(&mut call)).last().unwrap();
    let leading: Vec<_> = outcome.prompt.messages[..2].iter().map(|message| (message.role, &*message.text)).collect();
    assert_eq!(leading, [(prompt::Role::System, system), (prompt::Role::Developer, developer)]);
}

#[test]
fn a_notice_in_mid_call_is_kept_and_is_not_the_instructions() {
    let mut call = call(1500);
    play(&mut call, [chatter(0), vec![Message::new(Role::System, "The Lyon line is closed today.")]].concat());
    let outcome = (0..3).map(|_| compact(&mut call)).last().unwrap();
    assert_eq!(layer(&outcome, Layer::Instructions), INSTRUCTIONS);
    let notices: Vec<_> = outcome.prompt.messages.iter().filter(|message| message.text.contains("Lyon line")).collect();
    assert_eq!((notices.len(), notices[0].role), (1, prompt::Role::User));
    assert!(layer(&outcome, Layer::Summary).contains("<callmem:platform>\nThe Lyon line"));
    assert!(!layer(&outcome, Layer::History).contains(&marker(0)), "the turns before it were compacted");
}

#[test]
fn every_evicted_message_reaches_the_summariser_and_a_second_summary_builds_on_the_first() {
    let mut call = modelled(1500);
    play(&mut call, vec![agent("Rail company, hello."), caller("Thanks.")]);
    let first = start_summary(&mut call);
    assert_eq!(call.summarised(first.coverage, summary("the first part")), Verdict::Accepted);
    let second = start_summary(&mut call);
    assert_eq!((&first.request.previous, &second.request.previous), (&None, &summary("the first part")));
    call.summarised(second.coverage, summary("both parts"));

    let outcome = play(&mut call, Turn::default());
    let given: Vec<_> =
        first.request.transcript.iter().chain(&second.request.transcript).map(|line| &*line.text).collect();
    let sections = outcome.prompt.messages.iter().flat_map(|message| message.sections());
    let shown = sections.filter(|(layer, _)| matches!(layer, Layer::History | Layer::Turn));
    let accounted: Vec<_> = given.into_iter().chain(shown.map(|(_, text)| text)).collect();
    assert_eq!(accounted, call.messages().map(|message| &*message.text).collect::<Vec<_>>());
}

#[test]
fn turns_that_arrive_during_a_summary_each_appear_once() {
    let mut call = modelled(3000);
    let job = start_summary(&mut call);
    for n in 900..903 {
        assert_eq!(play(&mut call, chatter(n)).compaction.step, Step::Running);
    }
    call.summarised(job.coverage, summary("what came before"));
    let outcome = play(&mut call, Turn::default());
    assert!(layer(&outcome, Layer::Summary).contains("what came before"));
    for n in 900..903 {
        assert_eq!(text(&outcome.prompt).matches(&format!("{}birds", marker(n))).count(), 1);
    }
}

#[test]
fn amending_a_summarised_message_makes_the_summary_stale() {
    for swapped_in in [false, true] {
        let mut call = modelled(2000);
        play(&mut call, vec![caller("We went by the mill.").with_id("m")]);
        let job = start_summary(&mut call);
        if swapped_in {
            call.summarised(job.coverage, summary("they went by the mill"));
            assert!(text(&play(&mut call, Turn::default()).prompt).contains("they went by the mill"));
        }
        let amendment =
            Turn { sensitivity: Some(Level::High), ..vec![caller("We went by the hill.").with_id("m")].into() };
        play(&mut call, amendment);
        assert_eq!(call.summarised(job.coverage, summary("they went by the mill")), Verdict::Stale);
        let shown = text(&play(&mut call, Turn::default()).prompt);
        assert!(shown.contains("by the hill") && !shown.contains("mill"), "{shown}");
    }
}

#[test]
fn a_failed_empty_or_endless_summary_changes_nothing_and_the_built_in_one_serves() {
    for bad in [None, Some(Summary::default()), summary(&"and so on ".repeat(2000))] {
        let mut call = modelled(2000);
        let job = start_summary(&mut call);
        let before = call.snapshot();
        assert_eq!(call.summarised(job.coverage, bad), Verdict::Rejected);
        assert_eq!(call.snapshot(), before);
        let outcome = play(&mut call, Turn { sensitivity: Some(Level::Low), ..Turn::default() });
        assert_eq!((outcome.compaction.step, &outcome.summary_job), (Step::Applied, &None));
        assert!(!text(&outcome.prompt).contains("and so on"));
    }
}

#[test]
fn any_script_stays_within_the_window_and_tool_schemas_count() {
    let schema =
        serde_json::json!({"type": "object", "description": "a very long description ".repeat(40)}).to_string();
    let tools: Arc<[Tool]> = Arc::new([Tool { name: "find".into(), description: "Finds.".into(), parameters: schema }]);
    for (locale, words) in [
        ("fr-FR", "Où êtes-vous allée cet été, à Besançon ou à Nîmes ? "),
        ("ar-MA", "مرحبا أريد أن أغير موعد رحلتي القادمة "),
        ("zh-CN", "你好我想更改下周二的火车票可以吗"),
        ("en-US", "8 31 0094 77-12 5.5 "),
    ] {
        let mut call = call_with(Policy::new(900), locale);
        call.update(Update { tools: Some(tools.clone()), ..Update::default() }).unwrap();
        for n in 1..30 {
            let outcome = play(&mut call, vec![agent(words), caller(&words.repeat(n * n / 8))]);
            assert!(outcome.tokens.tools > 160);
            assert_eq!(outcome.warnings.contains(&Warning::UnsupportedLocale), ["ar-MA", "zh-CN"].contains(&locale));
        }
    }
}

#[test]
fn instructions_larger_than_the_trigger_give_a_warning_and_not_a_summary_on_every_turn() {
    let mut call = modelled(4000);
    call.update(Update { instructions: Some(Instruction::from_text(&"Be kind. ".repeat(960))), ..Update::default() })
        .unwrap();
    let outcomes: Vec<_> =
        (0..60).map(|n| play(&mut call, Turn { sensitivity: Some(Level::Low), ..chatter(n).into() })).collect();
    assert!(outcomes[0].tokens.instructions > 2800);
    assert!(outcomes.iter().all(|outcome| outcome.warnings == [Warning::WindowTooSmall]));
    let summaries =
        outcomes.iter().filter(|outcome| outcome.summary_job.is_some()).count() + call.compaction_count() as usize;
    assert!((1..=10).contains(&summaries), "{summaries} summaries in 60 turns");
}

#[test]
fn a_pin_is_still_there_at_turn_500_and_the_callers_own_never_has_the_system_role() {
    let mut call = call(1500);
    let pin = |name: &str, text: &str, from_caller| Pin { name: name.into(), text: text.into(), from_caller };
    let pins = vec![pin("hold", "Do nothing until I confirm", true), pin("tier", "Gold member.", false)];
    call.update(Update { pins, ..Update::default() }).unwrap();
    let outcome = (0..500).map(|n| call.turn(chatter(n).into()).unwrap()).last().unwrap();
    let role_of = |words: &str| {
        outcome.prompt.messages.iter().find(|message| message.text.contains(words)).map(|message| message.role)
    };
    assert_eq!(role_of("Do nothing until I confirm"), Some(prompt::Role::User));
    assert_eq!(role_of("Gold member."), Some(prompt::Role::System));

    call.update(Update { pins: vec![pin("hold", "", true)], ..Update::default() }).unwrap();
    assert!(!text(&play(&mut call, Turn::default()).prompt).contains("Do nothing"));
}

#[test]
fn the_four_strategies_are_two_switches() {
    for (strategy, summarises, selects) in [
        (Strategy::SlidingWindow, false, false),
        (Strategy::Summary, true, false),
        (Strategy::Selective, false, true),
        (Strategy::Hybrid, true, true),
    ] {
        let mut call = instructed(Policy { strategy, memory_position: MemoryPosition::End, ..Policy::new(1500) });
        play(
            &mut call,
            vec![
                agent("Your name?"),
                caller("My name is Alice Moreau."),
                agent("Noted."),
                caller("Thank you very much!"),
            ],
        );
        assert_eq!(text(&play(&mut call, chatter(0)).prompt).contains("Thank you very much"), !selects, "{strategy}");
        let tokens = compact(&mut call).tokens;
        assert_eq!((tokens.summary > 0, tokens.memory > 0), (summarises, selects), "{strategy}");
        assert_eq!(values(&call, Kind::Name), ["Alice Moreau"], "facts are kept whether or not they are shown");
    }
}

#[test]
fn between_compactions_only_the_tail_changes_unless_the_memory_is_put_first() {
    for (memory_position, is_stable) in [(MemoryPosition::End, true), (MemoryPosition::Start, false)] {
        let mut call = instructed(Policy { memory_position, ..Policy::new(4000) });
        let before = play(&mut call, [vec![caller("My name is Alice Moreau.")], chatter(0)].concat()).prompt;
        let after = play(&mut call, vec![agent("Your e-mail?"), caller("alice@example.org")]).prompt;
        assert_eq!(after.messages[..before.stable_len] == before.messages[..before.stable_len], is_stable);
    }
}

#[test]
fn an_overflow_trims_retrieved_text_then_history_then_the_newest_result() {
    let overflows = |outcome: &Outcome| {
        outcome.cuts.iter().filter(|cut| cut.cause == CutCause::Overflow).map(|cut| cut.layer).collect::<Vec<_>>()
    };
    let mut call = call(1000);
    play(&mut call, chatter(0));
    let passages = vec!["Bikes travel free.".into(), "Small print. ".repeat(900).into()];
    let outcome = play(&mut call, Turn { retrieved: passages, ..chatter(1).into() });
    assert_eq!(overflows(&outcome), [Layer::Retrieved]);
    assert!(text(&outcome.prompt).contains("Bikes travel free") && text(&outcome.prompt).contains(&marker(0)));

    let result = format!(r#"{{"terms": "{}", "booking": "QXWZRT"}}"#, "and whereas ".repeat(2000));
    let outcome = play(&mut call, vec![calling("", &[("t", "book", "{}")]), Message::tool_result("t", result)]);
    assert!(overflows(&outcome).contains(&Layer::Turn) && outcome.tokens.retrieved + outcome.tokens.history == 0);
    let shown = &outcome.prompt.messages.last().unwrap().text;
    assert!(shown.contains("QXWZRT") && shown.contains("[cut to fit]"), "{shown}");
}
