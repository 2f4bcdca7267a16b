//! Turns through the API: streams, previews, refusals, and the end of a call.

use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::converse_response::Result as Conversed;
use callmem::proto::{AddTurnRequest, ConverseRequest, Message, Role};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::database::{TestDatabase, on_both_stores};
use crate::support::server::{TestServer, prompt_text};

on_both_stores!(
    ten_simultaneous_ends_on_two_replicas_make_one_record,
    two_withheld_numbers_share_no_profile,
    a_promise_that_was_never_played_reaches_no_profile,
);

async fn started(database: &TestDatabase, caller: Value) -> TestServer {
    let server = TestServer::start(database, "[agents.default]\nwindow_tokens = 2000").await;
    server.rpc("StartCall", json!({"callId": "c", "locale": "en-GB", "caller": caller})).await;
    server
}

#[tokio::test]
async fn three_speculative_requests_and_a_final_one_make_one_turn() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({})).await;
    let turn = |text: &str, preview: bool| json!({"callId": "c", "preview": preview, "messages": [{"role": "ROLE_CALLER", "text": text}]});
    for partial in ["My name is Al", "My name is Alice", "My name is Alice More"] {
        assert!(prompt_text(&server.rpc("AddTurn", turn(partial, true)).await).ends_with(partial));
    }
    assert!(!database.holds("Alice").await);
    server.rpc("AddTurn", turn("My name is Alice Moreau.", false)).await;

    let call = &server.rpc("GetCall", json!({"callId": "c", "showSuperseded": true})).await["call"];
    let facts: Vec<_> = call["facts"].as_array().unwrap().iter().map(|fact| &fact["value"]).collect();
    assert_eq!((&call["messageCount"], facts), (&json!(1), vec![&json!("Alice Moreau")]));
}

#[tokio::test]
async fn a_stream_answers_each_turn_in_order_and_outlives_a_refusal() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({})).await;
    let request = |call_id: &str, role: Role, text: &str| {
        let messages = vec![Message { role: role.into(), text: text.into(), ..Message::default() }];
        ConverseRequest {
            turn: Some(AddTurnRequest { call_id: call_id.into(), messages, ..AddTurnRequest::default() }),
        }
    };
    let requests =
        [request("c", Role::Caller, "one"), request("", Role::Unspecified, "two"), request("", Role::Caller, "three")];
    let stream = CallServiceClient::new(server.channel().await).converse(tokio_stream::iter(requests)).await.unwrap();
    let describe = |result| match result {
        Conversed::Turn(turn) => {
            turn.prompt.unwrap().messages.into_iter().map(|message| message.text).collect::<Vec<_>>().join(" ")
        }
        Conversed::Refusal(refusal) => format!("{} {}", refusal.code, refusal.message),
    };
    let answers: Vec<_> =
        stream.into_inner().map(|response| describe(response.unwrap().result.unwrap())).collect().await;
    assert_eq!(answers, ["one", "3 messages[0].role: is required", "one\nthree"]);
}

#[tokio::test]
async fn bad_input_gets_a_status_that_names_the_field_and_changes_nothing() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({"phone": "+33639981234"})).await;
    server.rpc("StartCall", json!({"callId": "over"})).await;
    server.rpc("EndCall", json!({"callId": "over"})).await;
    let before = server.exchange("c", 1, "Hello.", "Hello there, it is about my ticket.").await;

    let long = "word ".repeat(3000);
    let said = |text: &str| json!([{"role": "ROLE_AGENT", "text": "Fine."}, {"role": "ROLE_CALLER", "text": text}]);
    for (method, body, status, code, message) in [
        ("AddTurn", json!({"callId": "nope"}), 404, "not_found", "call_id: there is no such call"),
        ("AddTurn", json!({}), 400, "invalid_argument", "call_id: is required"),
        ("AddTurn", json!({"callId": "over"}), 400, "failed_precondition", "call_id: the call has ended"),
        ("StartCall", json!({"callId": "over"}), 400, "failed_precondition", "call_id: the call has ended"),
        ("EndCall", json!({"callId": "nope"}), 404, "not_found", "call_id: there is no such call"),
        (
            "StartCall",
            json!({"callId": "new", "agent": "sales"}),
            404,
            "not_found",
            "agent: there is no such agent; there are: default",
        ),
        (
            "StartCall",
            json!({"callId": "new", "instructions": long}),
            400,
            "invalid_argument",
            "instructions: the pinned part",
        ),
        ("StartCall", json!({"callId": "new", "locale": "?"}), 400, "invalid_argument", "locale: "),
        ("StartCall", json!({"callId": "new", "timeZone": "Mars"}), 400, "invalid_argument", "time_zone: "),
        ("StartCall", json!({"callId": "c", "caller": {"phone": "+33639980000"}}), 409, "already_exists", "call_id: "),
        (
            "AddTurn",
            json!({"callId": "c", "messages": said(&long.repeat(3))}),
            400,
            "invalid_argument",
            "messages[1].text: 45000 is over",
        ),
        (
            "AddTurn",
            json!({"callId": "c", "messages": said("Hi"), "instructions": long}),
            400,
            "invalid_argument",
            "instructions: ",
        ),
        (
            "AddTurn",
            json!({"callId": "c", "messages": [{"role": "caller"}]}),
            400,
            "invalid_argument",
            "messages[0].role: unknown variant",
        ),
        ("AddTurn", json!({"callId": "c", "mesages": []}), 400, "invalid_argument", "mesages: unknown field"),
        (
            "UpdateCall",
            json!({"callId": "c", "payment": true, "facts": [{"value": "x"}]}),
            400,
            "invalid_argument",
            "facts[0].kind: ",
        ),
        ("Nothing", json!({}), 404, "not_found", "there is no such route"),
    ] {
        let (got_status, got) = server.post(method, body).await;
        assert_eq!((got_status, &got["code"]), (status, &json!(code)), "{method}: {got}");
        assert!(got["message"].as_str().unwrap().starts_with(message), "{method}: {got}");
    }
    assert_eq!(server.rpc("AddTurn", json!({"callId": "c"})).await, before);
    assert_eq!(server.post("GetCall", json!({"callId": "new"})).await.0, 404);

    let over_grpc = CallServiceClient::new(server.channel().await)
        .add_turn(AddTurnRequest { call_id: "over".into(), ..Default::default() })
        .await;
    assert_eq!(over_grpc.unwrap_err().code(), tonic::Code::FailedPrecondition);
}

#[tokio::test]
async fn a_repeated_start_changes_nothing_on_any_replica() {
    let database = TestDatabase::postgres().await;
    let (first, second) = (TestServer::start(&database, "").await, TestServer::start(&database, "").await);
    let start = json!({"callId": "c", "instructions": "Old.", "caller": {"phone": "06 39 98 12 34"}});
    first.rpc("StartCall", start.clone()).await;
    let before = first
        .rpc(
            "AddTurn",
            json!({"callId": "c", "instructions": "New.", "messages": [{"role": "ROLE_CALLER", "text": "Allô"}]}),
        )
        .await;
    for replica in [&first, &second] {
        replica.rpc("StartCall", start.clone()).await;
        assert_eq!(replica.rpc("AddTurn", json!({"callId": "c"})).await, before);
    }
}

#[tokio::test]
async fn a_turn_can_return_the_request_for_a_provider() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({})).await;
    let messages = json!([{"role": "ROLE_CALLER", "text": "Hello?"}]);
    let turn = json!({"callId": "c", "instructions": "Be brief.", "messages": messages, "requestFormat": "REQUEST_FORMAT_GEMINI"});
    let body: Value = serde_json::from_str(server.rpc("AddTurn", turn).await["requestJson"].as_str().unwrap()).unwrap();
    assert_eq!(body["systemInstruction"]["parts"][0]["text"], "Be brief.");
    assert_eq!(body["contents"], json!([{"role": "user", "parts": [{"text": "Hello?"}]}]));
}

async fn ten_simultaneous_ends_on_two_replicas_make_one_record(database: TestDatabase) {
    let first = started(&database, json!({"customerId": "C-42"})).await;
    let second = TestServer::start(&database, "").await;
    first.exchange("c", 1, "Your name?", "My name is Alice Moreau.").await;
    let end = json!({"callId": "c", "messages": [{"id": "bye", "role": "ROLE_AGENT", "text": "Goodbye."}]});
    let ends = (0..10).map(|n| [&first, &second][n % 2].rpc("EndCall", end.clone()));
    let responses = futures_util::future::join_all(ends).await;
    assert!(responses.iter().all(|response| *response == responses[0] && response["record"]["recordId"].is_string()));

    let history = first.rpc("ProfileService/GetProfile", json!({"caller": {"customerId": "C-42"}})).await;
    assert_eq!((&history["profile"]["callCount"], history["recentRecords"].as_array().unwrap().len()), (&json!(1), 1));
    assert_eq!(first.rpc("GetCall", json!({"callId": "c"})).await["call"]["state"], "CALL_STATE_ENDED");
}

async fn two_withheld_numbers_share_no_profile(database: TestDatabase) {
    let server = TestServer::start(&database, "[agents.default.privacy]\nrecognition = 'caller_id'").await;
    for (n, phone) in
        ["anonymous", "Anonymous", "+266696687", "+266696687", "0000000000", "0000000000"].into_iter().enumerate()
    {
        let call_id = format!("c{n}");
        let start =
            server.rpc("StartCall", json!({"callId": call_id, "locale": "en-GB", "caller": {"phone": phone}})).await;
        let turn = server.exchange(&call_id, 1, "Your name?", "My name is Alice Moreau.").await;
        assert_eq!([&start["recognition"]["disclosure"], &turn["disclosure"]], ["DISCLOSURE_NONE"; 2], "{phone}");
        assert_eq!(server.rpc("EndCall", json!({"callId": call_id})).await["record"]["profileId"], Value::Null);
    }
}

async fn a_promise_that_was_never_played_reaches_no_profile(database: TestDatabase) {
    let server = started(&database, json!({"customerId": "C-42"})).await;
    server.exchange("c", 1, "I will send you the form tomorrow.", "And my money?").await;
    server.exchange("c", 2, "I see. I will refund you on Friday.", "Hang on.").await;
    let cut = json!([{"id": "a2", "role": "ROLE_AGENT", "heardText": "I see."}]);
    let record = server.rpc("EndCall", json!({"callId": "c", "messages": cut})).await["record"].to_string();
    assert!(record.contains("the form") && !record.contains("refund"), "{record}");
}

#[tokio::test]
async fn vouching_for_one_customer_does_not_vouch_for_the_next() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({"customerId": "V2"})).await;
    server.rpc("EndCall", json!({"callId": "c", "metadata": {"typed": "5555555555554444"}})).await;
    assert!(!database.holds("5555555555554444").await);
    let start = json!({"callId": "out", "direction": "DIRECTION_OUTBOUND", "caller": {"customerId": "V1"}, "callerVerified": true});
    server.rpc("StartCall", start).await;
    let changed = server.rpc("UpdateCall", json!({"callId": "out", "caller": {"customerId": "V2"}})).await;
    assert_ne!(changed["recognition"]["disclosure"], "DISCLOSURE_FULL");
    let vouched = server.rpc("UpdateCall", json!({"callId": "out", "callerVerified": true})).await;
    assert_eq!(vouched["recognition"]["disclosure"], "DISCLOSURE_FULL");
}

#[tokio::test]
async fn a_refusal_that_is_sent_again_does_not_undo_a_later_consent() {
    let database = TestDatabase::sqlite();
    let server = started(&database, json!({"customerId": "C-42"})).await;
    let refuse = || server.exchange("c", 1, "Hello.", "I don't want you to keep my data.");
    assert_eq!(refuse().await["signals"][0]["kind"], "SIGNAL_KIND_REFUSES_MEMORY");
    server.rpc("UpdateCall", json!({"callId": "c", "consent": {"state": "CONSENT_STATE_GRANTED"}})).await;
    refuse().await;
    assert_eq!(
        server.rpc("GetCall", json!({"callId": "c"})).await["call"]["consent"]["state"],
        "CONSENT_STATE_GRANTED"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_of_changes_rebuilds_every_prompt() {
    use callmem::proto::call_service_client::CallServiceClient;
    use callmem::proto::converse_response::Result::Turn;
    use callmem::proto::{AddTurnRequest, ConverseRequest, Message, Prompt, Role};

    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "[agents.default]\nwindow_tokens = 600").await;
    let mut streams = Vec::new();
    for (call_id, changes_only) in [("whole", false), ("changes", true)] {
        server
            .rpc("StartCall", json!({"callId": call_id, "instructions": "Be brief.", "tools": [{"name": "find"}]}))
            .await;
        let turn = move |n: usize| {
            let said = |role: Role| Message { role: role.into(), text: "la ".repeat(20 + n), ..Message::default() };
            let messages = vec![said(Role::Agent), said(Role::Caller)];
            let turn = AddTurnRequest {
                call_id: call_id.into(),
                messages,
                changes_only,
                preview: n == 3,
                ..Default::default()
            };
            ConverseRequest { turn: Some(turn) }
        };
        let requests = futures_util::stream::iter((0..14).map(turn));
        streams.push(CallServiceClient::new(server.channel().await).converse(requests).await.unwrap().into_inner());
    }
    let (mut rebuilt, mut repeated) = (Prompt::default(), 0);
    while let Some(whole) = streams[0].message().await.unwrap() {
        let changes = streams[1].message().await.unwrap().unwrap();
        let (Some(Turn(whole)), Some(Turn(changes))) = (whole.result, changes.result) else { panic!("a refusal") };
        let (whole, changes) = (whole.prompt.unwrap(), changes.prompt.unwrap());
        rebuilt.messages.truncate(changes.repeated_message_count as usize);
        rebuilt.messages.extend(changes.messages);
        assert_eq!(changes.repeats_tools, !rebuilt.tools.is_empty());
        rebuilt.tools.extend(changes.tools);
        assert_eq!((&rebuilt.messages, &rebuilt.tools), (&whole.messages, &whole.tools));
        repeated += changes.repeated_message_count;
    }
    assert!(repeated > 14);
}
