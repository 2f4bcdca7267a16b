//! Reading replies.

use callmem::llm::{Api, FinishReason, Fitted, Options};
use callmem::prompt::{Message, Prompt, Role};
use serde_json::Value;

use super::{APIS, Rig, eventually, hello, prompt, said, streamed};
use crate::support::providers::{Script, StandIn};

#[tokio::test]
async fn every_provider_gives_the_same_reply_streamed_or_not() {
    let calls =
        [("find", r#"{"a":"é"}"#), ("hang_up", "{}")].map(|(name, arguments)| (name.to_owned(), arguments.to_owned()));
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let provider = StandIn::start(api).await;
        provider.then(Script {
            calls: calls.to_vec(),
            input_tokens: Some(100),
            ..Script::say("Un instant, je cherche.")
        });
        let (rig, options) = (Rig::new([provider.settings()]), Options { stream, ..streamed() });
        let opened = rig.gateway.stream(&rig.route, &hello(1), &options, |_| async { None }).await.unwrap();
        assert_eq!(opened.is_relayable(), api == Api::Openai);
        let reply = opened.whole().await.unwrap();
        let made: Vec<_> =
            reply.tool_calls().iter().map(|it| (it.name.to_string(), it.arguments.to_string())).collect();
        assert_eq!((&*reply.text, &*made), ("Un instant, je cherche.", &calls[..]), "{api}");
        assert_eq!(reply.finish, Some(FinishReason::ToolCalls));
        assert_eq!(reply.usage.map(|it| (it.input_tokens, it.cached_tokens, it.output_tokens)), Some((100, 50, 10)));
    }
}

#[tokio::test]
async fn dropping_the_stream_hangs_up_and_a_cut_stream_is_a_failure() {
    for api in APIS {
        let provider = StandIn::start(api).await;
        let long = Script::say("one two three four five");
        provider.then(Script { stall_after: Some(3), ..long.clone() }).then(Script { cut_after: Some(3), ..long });
        let rig = Rig::new([provider.settings()]);
        let stream = rig.open().await.unwrap();
        assert!(!provider.seen()[0].hung_up);
        drop(stream);
        eventually(|| provider.seen()[0].hung_up).await;
        assert_eq!(rig.ask().await.unwrap_err().to_string(), "the provider's reply ends before it is complete");
        assert_eq!(provider.seen().len(), 2, "a reply that has begun is not retried");
    }
}

#[tokio::test]
async fn reasoning_is_given_back_until_an_edit_makes_it_invalid() {
    for (api, mark, survives_edits) in [(Api::Anthropic, "Hmm.", false), (Api::Gemini, "c2lnbmVk", true)] {
        let provider = StandIn::start(api).await;
        provider.then(Script { thinks: true, ..Script::call("find", "{}") });
        let rig = Rig::new([provider.settings()]);
        let reply = rig.ask().await.unwrap();
        let (tool_calls, reasoning) = (reply.tool_calls(), reply.reasoning.map(Into::into));
        let call = Message { tool_calls, reasoning, ..said(Role::Assistant, "") };
        for (question, expected) in [("Hello 1000", true), ("Edited", survives_edits)] {
            let messages = [said(Role::User, question), call.clone(), said(Role::Tool, "found")];
            let fitted = Fitted { prompt: Prompt { stable_len: 1, ..prompt(messages) }, tokens: 1 };
            rig.gateway.stream(&rig.route, &fitted, &streamed(), |_| async { None }).await.unwrap();
            assert_eq!(provider.seen().pop().unwrap().body.to_string().contains(mark), expected, "{api} {question}");
        }
    }
}

#[tokio::test]
async fn a_forwarded_request_and_its_reply_are_unchanged() {
    let provider = StandIn::start(Api::Openai).await;
    let completion = r#"{ "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "x": 1.0 }"#;
    provider.then(Script { body: Some(completion.to_owned()), ..Script::default() });
    let rig = Rig::new([provider.settings()]);
    let request = r#"{"model":  "any", "messages": [{"role": "user", "content": "Hi"}], "y": 2.50}"#;
    let mut stream = rig.gateway.forward(&rig.route, request.into()).await.unwrap();
    assert_eq!(stream.next().await.unwrap().unwrap().raw.as_deref(), Some(completion));
    assert_eq!(provider.seen()[0].bytes, request);
    assert!(rig.gateway.forward(&rig.route, "{}".into()).await.is_err() && provider.seen()[1].refused.is_some());
}

#[tokio::test]
async fn a_usage_chunk_that_the_client_did_not_ask_for_is_not_relayed() {
    let provider = StandIn::start(Api::Openai).await;
    let mut stream = Rig::new([provider.settings()]).open().await.unwrap();
    let mut relayed = Vec::new();
    while let Some(event) = stream.next().await {
        relayed.extend(event.unwrap().raw.map(|raw| raw.parse::<Value>().unwrap()));
    }
    assert!(relayed.len() == 4 && relayed.iter().all(|chunk| chunk["usage"].is_null()));
    assert!(stream.reply().usage.is_some());
}
