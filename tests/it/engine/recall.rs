//! When evicted turns come back, and when they do not.

use callmem::call::Strategy;
use callmem::embedding::Embeddings;

use super::*;
use crate::support::embeddings::{self, Layout};

const UMBRELLA: &str = "I left an umbrella on board, a green one with a duck for a handle.";
const DOG: &str = "Our spaniel answers to Biscuit and hides under seats.";

/// A call whose opening has left the prompt, with no summary to quote it.
fn after(opening: &[&str], embeddings: Embeddings) -> Call {
    let mut call = instructed(Policy { strategy: Strategy::Selective, embeddings, ..Policy::new(2000) });
    for words in opening {
        play(&mut call, vec![agent("Go on."), caller(words)]);
    }
    let shown = text(&(0..2).map(|_| compact(&mut call)).last().unwrap().prompt);
    assert!(!shown.contains("duck") && !shown.contains("Biscuit"), "{shown}");
    call
}

/// The prompt after these words, which the call does not keep.
fn preview(call: &Call, before: &str, words: &str) -> String {
    text(&play(&mut call.clone(), vec![agent(before), caller(words)]).prompt)
}

async fn tiny_model(layout: Layout) -> Embeddings {
    let folder = tempfile::tempdir().unwrap();
    embeddings::write(folder.path(), &embeddings::weights(layout));
    let model = Embeddings::new(folder.path().to_str().unwrap());
    model.load().await.unwrap();
    model
}

#[test]
fn a_question_or_a_request_recalls_but_small_talk_and_a_goodbye_do_not() {
    let call = after(&[UMBRELLA, DOG], Embeddings::default());
    for (words, recalls) in [
        ("Has anyone handed in the umbrella?", true),
        ("so what colour did you put for the umbrella", true),
        ("tell them about the umbrella", true),
        ("My mother always carried an umbrella when it was sunny.", false),
        ("Right, I'm off to buy an umbrella, thanks, bye!", false),
        ("Thank you very much, goodbye.", false),
        ("Is there a buffet car?", false),
    ] {
        let shown = preview(&call, "I see.", words);
        assert_eq!((shown.contains("duck"), shown.contains("Biscuit")), (recalls, false), "{words}");
    }
}

#[test]
fn a_short_question_takes_its_subject_from_the_turn_before() {
    let call = after(&[UMBRELLA, DOG], Embeddings::default());
    assert!(preview(&call, "Lost property has no umbrella on board yet.", "Did you describe it?").contains("duck"));
    assert!(!preview(&call, "Lost property has nothing yet.", "Did you describe it?").contains("duck"));
}

#[test]
fn what_the_prompt_shows_is_not_recalled() {
    let mut call = after(&[UMBRELLA, DOG], Embeddings::default());
    for _ in 0..3 {
        let shown = text(&play(&mut call, vec![agent("I see."), caller("Has anyone found the umbrella?")]).prompt);
        assert_eq!(shown.matches("duck").count(), 1, "{shown}");
    }
    let repeated = "You left a green umbrella on board, with a duck for a handle.";
    let shown = preview(&after(&[UMBRELLA], Embeddings::default()), repeated, "Has anyone found the umbrella?");
    assert_eq!(shown.matches("duck").count(), 1, "{shown}");
}

#[test]
fn a_value_that_was_corrected_is_not_recalled() {
    let opening = ["My phone number is 07700 900123.", "Sorry, I meant 07700 900456."];
    let shown = preview(&after(&opening, Embeddings::default()), "I see.", "Which phone number do you have?");
    assert!(shown.contains("900456") && !shown.contains("900123"), "{shown}");
}

#[tokio::test]
async fn a_model_finds_other_words_for_the_same_thing_until_the_call_is_erased() {
    let question = "Has anyone found my brolly?";
    assert!(!preview(&after(&[UMBRELLA, DOG], Embeddings::default()), "I see.", question).contains("duck"));
    for layout in [Layout::Mapped, Layout::TokenMatrix] {
        let mut call = after(&[UMBRELLA, DOG], tiny_model(layout).await);
        let shown = preview(&call, "I see.", question);
        assert!(shown.contains("duck") && !shown.contains("Biscuit"), "{layout:?}: {shown}");
        assert!(preview(&call, "I see.", "What is my dog called?").contains("Biscuit"), "{layout:?}");

        assert!(format!("{call:?}").contains("Vector"));
        call.forget(usize::MAX);
        assert!(!format!("{call:?}").contains("Vector") && !preview(&call, "I see.", question).contains("duck"));
    }
}

#[tokio::test]
async fn a_model_that_loads_during_a_call_serves_its_later_turns() {
    let folder = tempfile::tempdir().unwrap();
    embeddings::write(folder.path(), &embeddings::weights(Layout::Mapped));
    let model = Embeddings::new(folder.path().to_str().unwrap());
    let call = after(&[UMBRELLA, DOG], model.clone());
    assert!(!preview(&call, "I see.", "Has anyone found my brolly?").contains("duck"));
    model.load().await.unwrap();
    assert!(preview(&call, "I see.", "Has anyone found my brolly?").contains("duck"));
}

#[test]
fn what_nobody_said_is_neither_summarised_nor_recalled() {
    let mut call = call(2000);
    let reasoning = agent("<think>Case 7781 of Mr Quill was about an umbrella too.</think>What did you lose?");
    play(
        &mut call,
        vec![reasoning, caller(&format!("Speaker 1: {}", UMBRELLA.replace("a green", "(coughs) a green")))],
    );
    (0..2).for_each(|_| drop(compact(&mut call)));
    let shown = preview(&call, "I see.", "Has anyone handed in the umbrella?");
    assert!(shown.contains(UMBRELLA.trim_end_matches('.')), "{shown}");
    assert!(["Quill", "7781", "Speaker", "coughs"].iter().all(|noise| !shown.contains(noise)), "{shown}");
}

#[tokio::test]
#[ignore = "needs real models: run scripts/test-embeddings"]
async fn real_models_recall_what_shares_no_word_with_the_question() {
    let cases = [
        (DOG, "What is my dog called?", "Biscuit"),
        ("Our car is a red Peugeot.", "Which vehicle did I describe?", "Peugeot"),
        ("The physician prescribed Eliquis.", "What medicine did my doctor give?", "Eliquis"),
        ("I lost a brown suitcase.", "Has anyone found my luggage?", "suitcase"),
        ("Ma voiture est une Clio.", "Quel véhicule ai-je décrit ?", "Clio"),
        ("Mon chien mord les facteurs.", "Qu'ai-je dit de mon animal ?", "facteurs"),
    ];
    let found = |embeddings: Embeddings| {
        let call = after(&cases.map(|(said, ..)| said), embeddings);
        cases.iter().filter(|(_, asked, word)| preview(&call, "I see.", asked).contains(word)).count()
    };
    let by_words = found(Embeddings::default());
    for model in std::env::var("CALLMEM_TEST_EMBEDDING_MODELS").unwrap().split(',') {
        let embeddings = Embeddings::new(model);
        embeddings.load().await.unwrap();
        let by_meaning = found(embeddings);
        println!("{model}: {by_meaning} of {}, against {by_words} by words", cases.len());
        assert!(by_meaning > by_words, "{model}");
    }
}
