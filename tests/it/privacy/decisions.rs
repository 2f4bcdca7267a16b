//! A question goes nowhere without its answer.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(a_refusal_is_shown_with_its_question_up_to_the_next_call);

async fn a_refusal_is_shown_with_its_question_up_to_the_next_call(database: TestDatabase) {
    const DECISION: &str = "Would you like to cancel your policy? No";
    let server = TestServer::start(&database, "").await;
    let start = || with(by_id("C-42"), json!({"locale": "en-GB"}));
    server.talk("c1", start(), &[("Would you like to cancel your policy?", "no")]).await;
    let (_, call) = server.post("CallService/GetCall", json!({"callId": "c1"})).await;
    assert!(has(&call["call"]["brief"], DECISION), "{call}");
    assert_eq!(server.hang_up("c1").await["decisions"], json!([DECISION]));
    let next = server.talk("c2", start(), &[("How can I help?", "Hello again.")]).await;
    assert!(has(&next["prompt"], DECISION), "{next}");
}
