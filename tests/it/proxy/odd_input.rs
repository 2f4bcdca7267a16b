//! Histories with parts that are not text, tool calls without ids, and requests that no call can take in.

use callmem::llm::Api;
use serde_json::{Value, json};

use super::{APIS, Platform, Rig, post, room};

const PICTURE: &str = "UElDVFVSRQxx";
const SOUND: &str = "UxxVTkQx";

fn picture(data: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}})
}

fn sound(data: &str) -> Value {
    json!({"type": "input_audio", "input_audio": {"data": data, "format": "wav"}})
}

#[tokio::test]
async fn attachments_leave_masking_and_memory_on_and_are_never_stored() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        let mut platform = Platform::new(&rig.server, "c1");
        let parts = json!([{"type": "text", "text": "Here is the leak."}, picture(PICTURE)]);
        platform
            .history()
            .extend([parts, json!([sound(SOUND)])].map(|parts| json!({"role": "user", "content": parts})));
        platform.send().await;
        let reply = platform.say("My CVV is 737.").await;
        assert_eq!(reply.header("x-callmem-mode"), "managed");
        let sent = rig.last_request();
        assert!(sent.contains("leak. [image]") && sent.contains("[audio]") && !sent.contains("is 737"), "{sent}");
        assert_eq!([PICTURE, SOUND].map(|data| sent.contains(data)), [api == Api::Openai; 2], "{api}");
        assert!(!rig.database.holds(PICTURE).await && !rig.database.holds(SOUND).await);
        assert_eq!(rig.call("c1").await["messageCount"], 5);
    }
}

#[tokio::test]
async fn an_attachment_is_counted_and_leaves_the_prompt_with_its_message() {
    let rig = Rig::start(Api::Openai, "window_tokens = 3000\nreply_tokens = 100").await;
    let mut platform = Platform::new(&rig.server, "c1");
    platform.history().push(json!({"role": "user", "content": [picture("Rmlyc3Qx")]}));
    assert!(platform.clone().send().await.header("x-callmem-prompt-tokens").parse::<u32>().unwrap() > 800);
    platform.history()[1]["content"] = json!([picture(PICTURE)]);
    platform.send().await;
    assert!(rig.last_request().contains(PICTURE));
    for n in 0..80 {
        platform.say(&format!("The wall of room {} is soaked through, and so is the floor beneath it.", room(n))).await;
    }
    assert!(!rig.last_request().contains(PICTURE));
}

#[tokio::test]
async fn audio_is_withheld_during_a_payment() {
    let rig = Rig::start(Api::Openai, "").await;
    let mut platform = Platform::new(&rig.server, "c1");
    platform.say("I would like to pay.").await;
    rig.server.rpc("UpdateCall", json!({"callId": "c1", "payment": true})).await;
    platform.history().push(json!({"role": "user", "content": [sound(SOUND)]}));
    platform.send().await;
    assert!(rig.last_request().contains("[audio]") && !rig.last_request().contains(SOUND));
}

#[tokio::test]
async fn tool_calls_without_ids_are_paired_with_their_results_once() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        let mut platform = Platform::new(&rig.server, "c1");
        let function = |room: &str| json!({"name": "find", "arguments": json!({"room": room}).to_string()});
        for (said, [a, b]) in [("Any claims?", ["hall", "attic"]), ("And others?", ["porch", "study"])] {
            platform.push("user", said).history().extend([
                json!({"role": "assistant", "tool_calls": [{"id": "", "function": function(a)}, {"function": function(b)}]}),
                json!({"role": "tool", "tool_call_id": "", "content": format!("wet {a}")}),
                json!({"role": "tool", "content": [{"type": "text", "text": format!("wet {b}")}, picture(PICTURE)]}),
            ]);
            assert_eq!(platform.send().await.header("x-callmem-mode"), "managed");
        }
        platform.say("My CVV is 737.").await;
        let sent = rig.last_request();
        assert!(
            ["hall", "attic", "porch", "study"].iter().all(|room| sent.matches(&format!("wet {room}")).count() == 1)
        );
        assert!(!sent.contains("is 737") && !rig.database.holds(PICTURE).await, "{sent}");
        assert_eq!(rig.call("c1").await["actions"].as_array().unwrap().len(), 4);
    }
}

#[tokio::test]
async fn a_request_that_its_call_cannot_take_in_is_masked_as_in_a_payment() {
    let rig = Rig::start(Api::Openai, "window_tokens = 1000").await;
    Platform::new(&rig.server, "ended").say("Goodbye").await;
    rig.server.rpc("EndCall", json!({"callId": "ended"})).await;
    for (call_id, role, text, mode) in [
        ("ended", "user", "Hello".to_owned(), "unstored"),
        ("wordy", "system", "Be very brief. ".repeat(400), "passthrough"),
        ("long", "user", "Well, 8642, là. ".repeat(3000), "passthrough"),
        ("odd", "narrator", "She said 8642.".to_owned(), "passthrough"),
    ] {
        let mut platform = Platform::new(&rig.server, call_id);
        platform.history()[0]["content"] = "We open at 0930.".into();
        let call =
            json!({"id": "t1", "type": "function", "function": {"name": "find", "arguments": r#"{"code":"7391"}"#}});
        platform
            .push(role, &text)
            .push("assistant", "Go ahead.")
            .push("user", "seven three nine one")
            .history()
            .extend([
                json!({"role": "assistant", "tool_calls": [call]}),
                json!({"role": "tool", "tool_call_id": "t1", "content": "7391 was refused"}),
                json!({"role": "user", "content": [{"type": "text", "text": "Try 8642."}, sound(SOUND)]}),
            ]);
        assert_eq!(platform.open().await.headers()["x-callmem-mode"], mode);
        let sent = rig.model.seen().last().unwrap().body["messages"].to_string();
        assert!(["7391", "seven", "8642", SOUND].iter().all(|secret| !sent.contains(secret)), "{call_id}: {sent}");
        assert!(sent.contains("0930") && sent.contains("was refused"), "{call_id}: {sent}");
    }
}

#[tokio::test]
async fn no_value_in_any_place_of_any_protocol_is_an_internal_error_or_shows_a_card() {
    const CARD: &str = "4111 1111 1111 1111";
    fn places(json: &Value, path: &str) -> Vec<String> {
        let items = json.as_array().into_iter().flatten().enumerate().map(|(at, item)| (at.to_string(), item));
        let children = items.chain(json.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value)));
        children.flat_map(|(key, child)| places(child, &format!("{path}/{key}"))).chain([path.to_owned()]).collect()
    }
    let (said, input) = (format!("My card is {CARD}."), json!({"card": CARD}));
    let call = json!({"id": "t1", "function": {"name": "find", "arguments": input.to_string()}});
    let chat = json!({"messages": [
        {"role": "user", "content": [{"type": "text", "text": said}]},
        {"role": "assistant", "tool_calls": [call], "reasoning_content": said},
        {"role": "tool", "tool_call_id": "t1", "content": said},
    ], "tools": [{"type": "function", "function": {"name": "find"}}]});
    let responses = json!({"input": [
        {"role": "user", "content": [{"type": "input_text", "text": said}]},
        {"type": "function_call", "call_id": "t1", "name": "find", "arguments": input.to_string()},
        {"type": "function_call_output", "call_id": "t1", "output": said},
    ], "instructions": "Be brief.", "tools": [{"type": "function", "name": "find"}], "text": {"format": {"type": "text"}}});
    let messages = json!({"messages": [
        {"role": "user", "content": [{"type": "text", "text": said}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "find", "input": input}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": said}]},
    ], "system": "Be brief.", "max_tokens": 9, "tool_choice": {"type": "auto"}, "thinking": {"type": "disabled"}});

    let rig = Rig::with_model(Api::Openai, "upstream_name = 'any'", "").await;
    for (route, valid) in [("chat/completions", chat), ("responses", responses), ("messages", messages)] {
        let odd_values = [json!(null), json!(""), json!(-1), json!([[]]), json!({"a": true})];
        let cases = places(&valid, "").into_iter().flat_map(|place| odd_values.clone().map(|odd| (place.clone(), odd)));
        for (number, (place, odd)) in cases.enumerate() {
            let mut body = valid.clone();
            *body.pointer_mut(&place).unwrap() = odd.clone();
            let reply = post(&rig.server, &format!("/v1/calls/{}{number}/{route}", &route[..1]), &body).await;
            assert!(matches!(reply.status, 200 | 400), "{route} {place} {odd}: {reply:?}");
        }
    }
    let seen = rig.model.seen();
    let leak = seen.iter().find(|seen| seen.body.to_string().contains("1111 1111"));
    assert!(seen.len() > 100 && leak.is_none() && !rig.database.holds("1111 1111").await, "{leak:?}");
}
