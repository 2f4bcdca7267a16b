//! What the release 05393c9 stored still opens. `scripts/make-released-fixtures.py` made the fixtures with its binary.

mod fixture;
mod formats;

pub use fixture::load;
use fixture::{Answer, Released};
use serde_json::{Value, json};

use crate::support::database::{TestDatabase, on_both_stores};
use crate::support::server::{Client, prompt_text};

on_both_stores!(
    every_answer_is_still_given,
    a_live_call_goes_on,
    calls_that_timed_out_go_on,
    objectors_leave_no_record,
    released_records_can_be_searched,
    the_ledger_is_replayed,
    a_contact_that_was_only_heard_is_a_possible_match,
);

/// How lists are compared.
#[derive(Clone, Copy)]
enum Lists {
    Same,
    /// Today's may have more items, in any order.
    Included,
}

/// Where `now` first lacks something of `then`. It may have more keys.
fn loss(now: &Value, then: &Value, lists: Lists) -> Option<String> {
    let under = |key: &dyn std::fmt::Display, now, then| Some(format!(".{key}{}", loss(now, then, lists)?));
    match (now, then, lists) {
        (Value::Object(now), Value::Object(then), _) => then.iter().find_map(|(key, then)| match now.get(key) {
            Some(now) => under(key, now, then),
            None => Some(format!(".{key} is missing, and was {then}")),
        }),
        (Value::Array(now), Value::Array(then), Lists::Same) if now.len() == then.len() => {
            now.iter().zip(then).enumerate().find_map(|(place, (now, then))| under(&place, now, then))
        }
        (Value::Array(items), Value::Array(then), Lists::Included) => {
            let lost = then.iter().find(|then| items.iter().all(|now| loss(now, then, lists).is_some()))?;
            Some(format!(" is {now}, which lacks {lost}"))
        }
        _ => (now != then).then(|| format!(" is {now}, and was {then}")),
    }
}

fn assert_holds(name: &str, now: &Value, then: &Value, lists: Lists) {
    if let Some(loss) = loss(now, then, lists) {
        panic!("{name}: {loss}");
    }
}

/// Removes the keys of these names, at any depth.
fn remove(value: &mut Value, keys: &[&str]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
            fields.values_mut().for_each(|field| remove(field, keys));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove(item, keys)),
        _ => {}
    }
}

/// Sends a request again, and checks that the response has all that the release's had.
async fn assert_same_answer(released: &Released, server: &Client, answer: &Answer) {
    let Answer { method, key, request, .. } = answer;
    let name = format!("{method} {request} with the key `{key}`");
    let (status, mut now) = released.client(server, key).post(method, request.clone()).await;
    assert_eq!(status, answer.status, "{name}: {now}");
    let (mut then, mut lists) = (answer.response.clone(), Lists::Same);
    if status != 200 {
        remove(&mut then, &["message"]);
    } else if method.ends_with("ExportCaller") {
        now = serde_json::from_str(now["json"].as_str().unwrap()).unwrap();
        remove(&mut then, &["exported_at"]);
        remove(&mut then["live_calls"], &["ended_at", "expires_at"]);
        // A live call is read again by today's rules, which may find more in it.
        assert_holds(&name, &now["live_calls"].take(), &then["live_calls"].take(), Lists::Included);
    } else if ["live", "resumed", "enriched", "erased"].iter().any(|call_id| request["callId"] == *call_id) {
        // Wording may change, and a record that is written now has its own ids and times.
        remove(&mut then, &["lines", "brief", "recordId", "followUpId", "endTime", "expireTime"]);
        lists = Lists::Included;
    }
    assert_holds(&name, &now, &then, lists);
}

/// Profiles, records, the feed, the access log, the ledger, exports, keys, marks, and calls up to their end.
async fn every_answer_is_still_given(database: TestDatabase) {
    let released = load(&database).await;
    let server = released.serve(&database).await;
    server.service.sweep(jiff::Timestamp::now()).await.unwrap();
    assert!(released.answers.len() > 25);
    for answer in &released.answers {
        assert_same_answer(&released, &server, answer).await;
    }
}

async fn a_live_call_goes_on(database: TestDatabase) {
    let server = load(&database).await.serve(&database).await;

    // The console shows the turns from the journal's notes.
    let seen = server.http.get(server.url("/console/data/calls")).send().await.unwrap().json::<Value>().await.unwrap();
    assert_holds("the console", &seen, &json!({"calls": [{"id": "live", "turn": {"number": 17}}]}), Lists::Included);

    let preview = server.rpc("AddTurn", json!({"callId": "live", "preview": true})).await;
    assert!(prompt_text(&preview).contains("La franchise est due une fois par sinistre."), "{preview}");

    let turn = server.exchange("live", 0, "Et les trois chiffres au dos ?", "C'est 737.").await;
    let prompt = prompt_text(&turn);
    // The instructions, the pin, the profile, a fact, a tool's result, and a sentence that only the summary has.
    for kept in ["Réponds brièvement.", "Sonner deux fois", "Martine Guillemot", "75.00", "SIN-20931", "à Nantes"] {
        assert!(prompt.contains(kept), "{kept} is not in {prompt}");
    }
    assert!(!prompt.contains("C'est 737"), "the payment is no longer masked: {prompt}");
    let tool =
        json!({"name": "open_claim", "description": "Ouvre un dossier", "parametersJson": r#"{"type":"object"}"#});
    assert_holds("the turn", &turn, &json!({"durable": true, "prompt": {"tools": [tool]}}), Lists::Same);

    let call = server.rpc("GetCall", json!({"callId": "live"})).await;
    assert_eq!(call["call"]["messageCount"], 45);
    let ended = server.rpc("EndCall", json!({"callId": "live"})).await;
    let profile = server.rpc("ProfileService/GetProfile", json!({"caller": {"customerId": "C-MARTINE"}})).await;
    assert_eq!(profile["profile"]["callCount"], 2);
    assert_eq!(profile["recentRecords"][0], ended["record"]);
}

async fn calls_that_timed_out_go_on(database: TestDatabase) {
    let server = load(&database).await.serve(&database).await;
    for call_id in ["timed-out", "resumed"] {
        let before = server.rpc("ProfileService/ListCallRecords", json!({"callId": call_id})).await;
        let turn = server.exchange(call_id, 0, "Quel est votre code postal ?", "C'est le 35000.").await;
        assert!(prompt_text(&turn).contains("HB00551122"), "{turn}");

        let mut record = before["records"][0].clone();
        remove(&mut record, &["endTime", "expireTime", "startTime"]);
        record["facts"].as_array_mut().unwrap().push(json!({"value": "35000"}));
        let ended = server.rpc("EndCall", json!({"callId": call_id})).await;
        assert_holds(call_id, &ended["record"], &record, Lists::Included);
    }
}

async fn released_records_can_be_searched(database: TestDatabase) {
    let server = load(&database).await.serve(&database).await;
    let listed = server.rpc("ProfileService/ListCallRecords", json!({})).await;
    assert_eq!(server.rpc("ProfileService/SearchCallRecords", json!({})).await, listed);
    let found = server.rpc("ProfileService/SearchCallRecords", json!({"query": "HB00551122"})).await;
    assert_holds("the search", &found, &json!({"records": [{"callId": "timed-out"}]}), Lists::Included);
}

async fn objectors_leave_no_record(database: TestDatabase) {
    let server = load(&database).await.serve(&database).await;
    for (phone, is_kept) in [("+33639986000", true), ("+33639986001", false), ("+33639986002", false)] {
        server.rpc("StartCall", json!({"callId": phone, "caller": {"phone": phone}})).await;
        server.exchange(phone, 0, "Que puis-je pour vous ?", "Je vous appelle pour un devis.").await;
        let ended = server.rpc("EndCall", json!({"callId": phone})).await;
        assert_eq!(ended.get("record").is_some(), is_kept, "{phone}: {ended}");
    }
}

async fn the_ledger_is_replayed(database: TestDatabase) {
    let released = load(&database).await;
    // As after the restore of a backup from before the erasures.
    let forget = "DELETE FROM marks WHERE mark <> 'restricted'; DELETE FROM erased_subjects; DELETE FROM erasures";
    database.execute(forget).await;
    let server = released.serve(&database).await;
    assert_eq!(server.rpc("PrivacyService/ListErasures", json!({})).await, json!({}));

    let answers = |method: &'static str| released.answers.iter().filter(move |answer| answer.method.ends_with(method));
    let ledger = &answers("ListErasures").next().unwrap().response;
    server.rpc("PrivacyService/ReplayErasures", ledger.clone()).await;
    assert!(answers("UpdateProfile").all(|answer| answer.response["code"] == "failed_precondition"));
    for answer in answers("ListErasures").chain(answers("UpdateProfile")) {
        assert_same_answer(&released, &server, answer).await;
    }
}

async fn a_contact_that_was_only_heard_is_a_possible_match(database: TestDatabase) {
    let server = load(&database).await.serve(&database).await;
    let claire = async || server.rpc("ProfileService/GetProfile", json!({"caller": {"customerId": "C-CLAIRE"}})).await;
    let before = claire().await;
    let id = &before["profile"]["profileId"];
    assert_eq!(before["profile"]["unconfirmedContacts"], json!(["+33639987710", "billing@example.org"]));
    for own in
        [json!({"phone": "+33199001234"}), json!({"phone": "+33639985550"}), json!({"email": "claire@example.org"})]
    {
        assert_eq!(server.rpc("ProfileService/GetProfile", json!({"caller": own})).await, before);
    }

    let durand = json!({"phone": "+33639987710"});
    let started = server.rpc("StartCall", json!({"callId": "his", "caller": durand})).await;
    assert_eq!(started["recognition"]["disclosure"], "DISCLOSURE_NONE");
    server.rpc("EndCall", json!({"callId": "his", "discard": true})).await;
    for other in [&durand, &json!({"email": "billing@example.org"})] {
        let export = server.rpc("PrivacyService/ExportCaller", json!({"caller": other, "allMatches": true})).await;
        let document: Value = serde_json::from_str(export["json"].as_str().unwrap()).unwrap();
        assert_eq!((&document["profiles"], &document["call_records"]), (&json!([]), &json!([])));
        assert_eq!(export["possibleProfileIds"], json!([id]));
        let receipt = server.rpc("PrivacyService/EraseCaller", json!({"caller": other, "allMatches": true})).await;
        assert_eq!((&receipt["counts"], &receipt["possibleMatches"][0]["profileId"]), (&json!({}), id));
    }
    assert_eq!(claire().await, before);

    let written = json!({"profile": {"customerId": "C-CLAIRE", "phones": [durand["phone"]]}});
    server.rpc("ProfileService/UpdateProfile", written).await;
    assert_eq!(&server.rpc("ProfileService/GetProfile", json!({"caller": durand})).await["profile"]["profileId"], id);
}
