//! The model-labelled calls of `tests/fixtures/recognition`, each of which must be heard as it is labelled.

use serde::Deserialize;

use super::*;
use crate::speech::words::fold;

#[derive(Deserialize)]
struct Case {
    id: String,
    locale: String,
    started_at: String,
    messages: Vec<Message>,
    expect: Expect,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: String,
}

#[derive(Deserialize)]
struct Expect {
    #[serde(default)]
    facts: Vec<Label>,
    /// The kinds of which `facts` lists every fact.
    #[serde(default)]
    complete: Vec<Kind>,
    #[serde(default)]
    secrets: Vec<String>,
    phatic: Option<bool>,
}

#[derive(Deserialize)]
struct Label {
    kind: Kind,
    value: String,
}

impl Label {
    fn matches(&self, fact: &Fact) -> bool {
        let sorted = |name: &str| name.split([' ', '-']).map(fold).collect::<std::collections::BTreeSet<_>>();
        fact.kind == self.kind
            && match self.kind {
                Kind::Name => sorted(&fact.value) == sorted(&self.value),
                Kind::Address => fold(&fact.value).starts_with(&fold(&self.value)),
                _ => fact.value == self.value,
            }
    }
}

#[test]
fn labelled_calls_are_heard_as_labelled() {
    let sets = [
        include_str!("../../../tests/fixtures/recognition/written-fr.jsonl"),
        include_str!("../../../tests/fixtures/recognition/written-en.jsonl"),
        include_str!("../../../tests/fixtures/recognition/whisper-fr.jsonl"),
    ];
    let cases = sets.iter().flat_map(|set| set.lines()).map(|line| serde_json::from_str::<Case>(line).unwrap());
    let misheard: Vec<String> = cases.filter(|case| !is_heard(case)).map(|case| case.id).collect();
    assert_eq!(misheard, [""; 0]);
}

fn is_heard(case: &Case) -> bool {
    let mut call = Call::at(&case.locale, &format!("{}[{}]", case.started_at, &case.started_at[19..]), Vec::new());
    for message in &case.messages {
        let speaker = if message.role == "user" { Speaker::Caller } else { Speaker::Agent };
        call.hear(Utterance::new(0, speaker, &message.content));
    }
    let Expect { facts: labels, complete, secrets, phatic } = &case.expect;
    let stated: Vec<&Fact> = call.standing().filter(|fact| fact.source == Source::Caller).collect();
    let kept = fold(&format!("{} {:?}", call.transcript(), call.dialogue.facts()));
    labels.iter().all(|label| stated.iter().any(|fact| label.matches(fact)))
        && stated.iter().all(|fact| !complete.contains(&fact.kind) || labels.iter().any(|label| label.matches(fact)))
        && secrets.iter().all(|secret| !kept.contains(&fold(secret)))
        && phatic.is_none_or(|phatic| phatic == call.last.courtesy)
}
