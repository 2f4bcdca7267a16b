//! The guards on the tool loop, enforced.

use callmem::llm::Api;

use super::{APIS, Platform, Rig};
use crate::support::providers::Script;

const RULES: &str = "tools = { irreversible = ['cancel'], steps_max = 4 }";

fn calls(names: &[&str]) -> Script {
    Script { calls: names.iter().map(|name| ((*name).to_owned(), "{}".to_owned())).collect(), ..Script::default() }
}

#[tokio::test]
async fn an_irreversible_tool_waits_for_a_yes_and_runs_once_on_it() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let rig = Rig::start(api, RULES).await;
        let mut platform = Platform::new(&rig.server, "c1");
        platform.body["stream"] = stream.into();
        rig.model.then(Script { text: "Right.".into(), thinks: true, ..calls(&["cancel"]) });
        rig.model.then(Script::say("Shall I cancel your contract?"));
        let reply = platform.say("I am thinking of leaving.").await;
        assert_eq!((reply.text.as_str(), reply.calls.len()), ("Right. Shall I cancel your contract?", 0), "{api}");
        assert_eq!(reply.finish, ["stop"]);
        assert!(reply.chunks.iter().all(|chunk| chunk["id"] == reply.chunks[0]["id"]));
        assert!(rig.last_request().contains("ask them to confirm"));
        let call = rig.call("c1").await;
        assert!(call["actions"].is_null() && call["usage"]["outputTokens"] == 20, "{call}");

        rig.model.then(calls(&["cancel", "cancel"])).then(calls(&["cancel"])).then(Script::say("It is done."));
        let reply = platform.say("Yes, go ahead.").await;
        assert_eq!((reply.calls.len(), reply.finish[0].as_str()), (1, "tool_calls"), "{api}");
        let reply = platform.run(&reply, r#"{"cancelled":true}"#).await;
        assert_eq!((reply.text.as_str(), reply.calls.len()), ("It is done.", 0));
        rig.last_request();
    }
}

#[tokio::test]
async fn a_harmless_call_goes_through_beside_one_that_is_held() {
    let rig = Rig::start(Api::Openai, RULES).await;
    rig.model.then(calls(&["cancel", "find"]));
    let reply = Platform::new(&rig.server, "c1").say("Where is my contract?").await;
    assert_eq!(reply.calls.iter().map(|call| &call["function"]["name"]).collect::<Vec<_>>(), ["find"]);
    assert_eq!(rig.call("c1").await["actions"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_model_that_only_loops_is_stopped_and_the_caller_still_hears_something() {
    for (makes_progress, runs_allowed) in [(false, 2), (true, 4)] {
        let rig = Rig::start(Api::Openai, RULES).await;
        rig.model.otherwise(|_| calls(&["find"]));
        let mut platform = Platform::new(&rig.server, "c1");
        let mut reply = platform.say("Where is my claim?").await;
        for run in 0..runs_allowed {
            reply = platform.run(&reply, &format!("page {}", if makes_progress { run } else { 0 })).await;
        }
        assert!(reply.calls.is_empty() && reply.text.starts_with("I am sorry"), "{reply:?}");
        assert!(rig.last_request().contains(r#""tool_choice":"none""#));
    }
}

#[tokio::test]
async fn an_empty_result_is_shown_as_a_failure_unless_the_tool_is_exempt() {
    for (rules, fails) in [("", true), ("tools.never_failed = ['find']", false)] {
        let rig = Rig::start(Api::Openai, rules).await;
        rig.model.then(calls(&["find"]));
        let mut platform = Platform::new(&rig.server, "c1");
        let reply = platform.say("Any outage?").await;
        let reply = platform.run(&reply, "[]").await;
        assert_eq!(rig.last_request().contains("[failed"), fails);
        assert_eq!(reply.header("x-callmem-signals") == "tool_failed", fails);
    }
}
