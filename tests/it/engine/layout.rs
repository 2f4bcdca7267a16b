//! The default layout, in which a prompt only grows, and what its memory and summary say.

use callmem::call::{MemoryPosition, Pin};
use callmem::speech::{Fact, Source};

use super::*;

fn starts_with(later: &Prompt, earlier: &Prompt) -> bool {
    let said = |prompt: &Prompt| prompt.messages.iter().map(|it| (it.role, it.text.clone())).collect::<Vec<_>>();
    said(later).starts_with(&said(earlier))
}

fn reloaded(call: &Call) -> Call {
    let mut copy = call_with(call.policy().clone(), "en-GB");
    copy.replay(call.snapshot());
    copy
}

#[test]
fn each_prompt_begins_with_the_one_before_whatever_is_learned_and_wherever_it_is_built() {
    let mut call = call(3000);
    play(&mut call, vec![agent("Your name?"), caller("My name is Alice Moreau.")]);
    let mut previous = compact(&mut call).prompt;
    for (n, (question, answer, note)) in [
        ("Your mobile number?", "oh seven seven double oh nine double oh three one eight", "phone: +447700900318"),
        ("Noted.", "Thank you very much!", ""),
        ("When do you travel?", "tomorrow", "tomorrow = 2026-03-11"),
        ("Your e-mail?", "alice@example.org", ""),
        ("Anything else?", "No.", "reference (tier; from the platform): gold"),
    ]
    .into_iter()
    .enumerate()
    {
        if note.contains("platform") {
            let tier = Fact { label: Some("tier".into()), ..Fact::new(Kind::Identifier, "gold", Source::Host) };
            call.update(Update { facts: vec![tier], ..Update::default() }).unwrap();
        }
        if n % 2 == 1 {
            call = reloaded(&call);
        }
        let prompt = play(&mut call, vec![agent(question), caller(answer)]).prompt;
        assert!(starts_with(&prompt, &previous), "{answer}");
        assert_alternates(&prompt);
        assert_eq!(prompt.stable_len, prompt.messages.len());
        let last = &prompt.messages.last().unwrap().text;
        assert!(last.starts_with(answer) && last.contains(note) && note.is_empty() == (**last == *answer), "{last}");
        previous = prompt;
    }
}

#[test]
fn a_profile_that_opens_is_a_note_and_is_never_journalled() {
    let mut call = call(2000);
    call.set_profile(&["This number has called before.".into()]);
    let first = play(&mut call, chatter(0)).prompt;
    call.set_profile(&["This number has called before.".into(), "She has a season ticket.".into()]);
    let opened = play(&mut call, chatter(1)).prompt;
    assert!(starts_with(&opened, &first) && opened.messages.last().unwrap().text.contains("season ticket"));
    assert_eq!(text(&opened).matches("called before").count(), 1);
    assert!(!format!("{:?}", call.snapshot()).contains("season"));

    call.set_profile(&[]);
    assert!(!text(&play(&mut call, chatter(2)).prompt).contains("callmem:profile"));
}

#[test]
fn a_fact_that_the_platform_takes_back_leaves_the_prompt_at_once() {
    let mut call = call(2000);
    for (n, value) in ["old@example.org", ""].into_iter().enumerate() {
        call.update(Update { facts: vec![Fact::new(Kind::Email, value, Source::Host)], ..Update::default() }).unwrap();
        assert_eq!(text(&play(&mut call, chatter(n)).prompt).contains("old@"), !value.is_empty());
    }
}

#[test]
fn roles_alternate_around_a_greeting_pins_notices_and_retrieved_text() {
    let mut call = call(2000);
    let pin = |name: &str, from_caller| Pin { name: name.into(), text: "Gold member.".into(), from_caller };
    call.update(Update { pins: vec![pin("a", false)], ..Update::default() }).unwrap();
    assert_alternates(&play(&mut call, vec![agent("Hello."), agent("Rail company."), caller("Hi.")]).prompt);
    call.update(Update { pins: vec![pin("b", true)], ..Update::default() }).unwrap();
    let messages = vec![Message::new(Role::System, "The line is closed."), caller("Can I bring a bike?")];
    let outcome = play(&mut call, Turn { retrieved: vec!["Bikes travel free.".into()], ..messages.into() });
    assert_alternates(&outcome.prompt);
    assert_eq!(outcome.prompt.stable_len, outcome.prompt.messages.len() - 1, "retrieved text is not repeated");
    assert!(layer(&outcome, Layer::History).contains("<callmem:platform>\nThe line is closed."));
    assert_eq!(layer(&outcome, Layer::Turn), "Can I bring a bike?");
}

#[test]
fn a_call_whose_plain_history_is_under_the_trigger_is_not_compacted() {
    for memory_position in [MemoryPosition::Inline, MemoryPosition::End] {
        let mut call = instructed(Policy { memory_position, ..Policy::new(2000) });
        call.set_profile(&vec!["She has travelled to Lyon and back every week for years.".to_owned(); 20]);
        let first = chatter_until(&mut call, Level::Low, |outcome| outcome.compaction.step != Step::NotNeeded);
        assert!(first.tokens.unmanaged + first.tokens.reply >= 1400, "{:?}", first.tokens);
    }
}

#[test]
fn the_built_in_summary_keeps_changes_constraints_and_refusals_through_many_compactions() {
    let english = [
        ("How many seats?", "erm four i think because my neighbour's dog had puppies", ""),
        ("Four seats to Leeds cost £88.", "no wait make it six seats", "make it six seats"),
        ("Any special needs?", "well my son is allergic to peanuts", "allergic to peanuts"),
        ("Would you like to add insurance for £9?", "no thanks", "insurance for £9? \"no"),
        ("Six seats are booked for Monday 16 March.", "lovely", "booked for Monday 16 March"),
    ];
    let french = [
        ("Combien de places ?", "euh quatre je pense parce que le chien du voisin a eu des petits", ""),
        ("Quatre places coûtent 88 euros.", "ah non mettez plutôt six places", "plutôt six places"),
        ("Un besoin particulier ?", "ben mon fils est allergique aux arachides", "allergique aux arachides"),
        ("Souhaitez-vous une assurance à 9 euros ?", "non merci", "assurance à 9 euros? \"non"),
        ("Six places sont réservées pour le lundi 16 mars.", "parfait", "réservées pour lundi 16 mars"),
    ];
    for (locale, exchanges) in [("en-GB", english), ("fr-FR", french)] {
        let mut call = call_with(Policy::new(1500), locale);
        play(&mut call, vec![caller("Hello.")]);
        exchanges.iter().for_each(|(question, answer, _)| drop(play(&mut call, vec![agent(question), caller(answer)])));
        let summary = layer(&(0..8).map(|_| compact(&mut call)).last().unwrap(), Layer::Summary);
        let places: Vec<_> = exchanges.iter().map(|(.., kept)| summary.find(kept)).collect();
        assert!(places.iter().all(Option::is_some) && places.is_sorted(), "{summary}");
        assert!(["puppies", "petits", "erm", "euh"].iter().all(|aside| !summary.contains(aside)), "{summary}");
    }
}
