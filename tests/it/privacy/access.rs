//! Keys, scopes, tenants, and the server that has no keys.

use std::time::Duration;

use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::{self, DESCRIPTORS};
use jiff::Timestamp;
use prost::Message;
use reqwest::Method;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    every_route_refuses_no_key_and_another_scope,
    another_tenant_reaches_nothing_on_any_route,
    the_same_call_id_and_number_under_two_tenants_share_nothing,
);

const TENANTS: &str = "[tenants.acme]\n[tenants.rival]";

struct Route {
    method: Method,
    path: String,
    scope: Scope,
    is_rpc: bool,
    streams: bool,
}

/// Every RPC of the descriptors, and the plain HTTP routes.
fn routes() -> Vec<Route> {
    let mut routes = Vec::new();
    let files = pbjson_types::FileDescriptorSet::decode(DESCRIPTORS).unwrap().file;
    for service in files.iter().flat_map(|file| &file.service) {
        let scope = match service.name() {
            "CallService" => Scope::Calls,
            "ProfileService" => Scope::Profiles,
            "PrivacyService" => Scope::Privacy,
            other => panic!("which scope does {other} need?"),
        };
        routes.extend(service.method.iter().map(|method| Route {
            method: Method::POST,
            path: format!("/callmem.v1.{}/{}", service.name(), method.name()),
            scope,
            is_rpc: true,
            streams: method.client_streaming() || method.server_streaming(),
        }));
    }
    let plain = [
        (Method::POST, "/v1/chat/completions", Scope::Calls),
        (Method::POST, "/v1/responses", Scope::Calls),
        (Method::GET, "/v1/responses", Scope::Calls),
        (Method::POST, "/v1/messages", Scope::Calls),
        (Method::POST, "/v1/calls/c1/v1/messages", Scope::Calls),
        (Method::POST, "/openai/deployments/any/chat/completions", Scope::Calls),
        (Method::GET, "/v1/models", Scope::Calls),
        (Method::POST, "/hooks/vapi", Scope::Calls),
        (Method::POST, "/hooks/elevenlabs", Scope::Calls),
        (Method::GET, "/metrics", Scope::Operations),
        (Method::GET, "/console/data/overview", Scope::Operations),
        (Method::GET, "/console/data/calls", Scope::Operations),
        (Method::GET, "/console/data/call?id=c1", Scope::Operations),
        (Method::GET, "/console/data/sample", Scope::Operations),
        (Method::GET, "/console/data/profiles/next-call?id=p1", Scope::Profiles),
        (Method::POST, "/console/data/profiles/ListProfiles", Scope::Profiles),
        (Method::POST, "/console/data/privacy/EraseCaller", Scope::Privacy),
        (Method::POST, "/console/data/playground", Scope::Operations),
    ];
    let plain =
        plain.map(|(method, path, scope)| Route { method, path: path.into(), scope, is_rpc: false, streams: false });
    routes.into_iter().chain(plain).collect()
}

async fn key(database: &TestDatabase, tenant: &str, scopes: &[Scope]) -> String {
    database.open().await.create_key(tenant, "test", scopes, Timestamp::now()).await.unwrap().1
}

fn keyed<T>(message: T, secret: &str) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("x-api-key", secret.parse().unwrap());
    request
}

async fn over_http(client: &Client, route: &Route, body: &Value) -> (u16, String) {
    let request = client.http.request(route.method.clone(), client.url(&route.path)).header("x-call-id", "c1");
    let response = request.json(body).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// Sends an empty message, which every RPC can decode.
async fn over_grpc(client: &Client, route: &Route, secret: Option<&str>) -> Code {
    let mut grpc = tonic::client::Grpc::new(client.channel().await);
    let mut request = tonic::Request::new(());
    if let Some(secret) = secret {
        request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    }
    grpc.ready().await.unwrap();
    let answer =
        grpc.unary::<(), (), _>(request, route.path.parse().unwrap(), tonic_prost::ProstCodec::default()).await;
    answer.map_or_else(|status| status.code(), |_| Code::Ok)
}

async fn every_route_refuses_no_key_and_another_scope(database: TestDatabase) {
    let mut keys = Vec::new();
    for scope in ALL_SCOPES {
        let others: Vec<_> = ALL_SCOPES.into_iter().filter(|other| *other != scope).collect();
        keys.push((scope, key(&database, "acme", &[scope]).await, key(&database, "acme", &others).await));
    }
    let server = TestServer::start(&database, TENANTS).await;
    let mistyped = format!("{}0", keys[0].1);
    let anonymous = [server.client.clone(), server.with_key("sk-of-a-provider"), server.with_key(&mistyped)];
    for route in routes() {
        let (path, empty) = (&route.path, json!({}));
        let (_, right, wrong) = keys.iter().find(|(scope, ..)| *scope == route.scope).unwrap();
        for client in &anonymous {
            assert_eq!(over_http(client, &route, &empty).await.0, 401, "{path}");
        }
        assert_eq!(over_http(&server.with_key(wrong), &route, &empty).await.0, 403, "{path}");
        let (status, body) = over_http(&server.with_key(right), &route, &empty).await;
        let is_served = matches!(status, 200 | 400 | 404) && !body.contains("no such route");
        // `Respond` is served too, in the content types of streams.
        let is_served = is_served || (route.streams && status == 415);
        assert!(is_served != path.ends_with("/Converse") || !route.is_rpc, "{path}: {status} {body}");
        if route.is_rpc {
            assert_eq!(over_grpc(&server, &route, None).await, Code::Unauthenticated, "{path}");
            assert_eq!(over_grpc(&server, &route, Some(wrong)).await, Code::PermissionDenied, "{path}");
            let code = over_grpc(&server, &route, Some(right)).await;
            assert!(matches!(code, Code::Ok | Code::InvalidArgument | Code::NotFound), "{path}: {code}");
        }
    }
    for path in ["/healthz", "/readyz"] {
        assert_eq!(server.http.get(server.url(path)).send().await.unwrap().status(), 200);
    }
}

async fn another_tenant_reaches_nothing_on_any_route(database: TestDatabase) {
    let keys = [key(&database, "acme", &ALL_SCOPES).await, key(&database, "rival", &ALL_SCOPES).await];
    let server = TestServer::start(&database, TENANTS).await;
    let [acme, rival] = keys.each_ref().map(|key| server.with_key(key));
    // Not the name of the console's sample call, which every tenant may read.
    let name = (NAME.0, "Je m'appelle Odile Kervadec.");
    let promise = ("Je vous rappelle demain avec le montant.", "Merci.");
    let record = acme.whole_call("c0", customer("C-1", PHONE), &[name, promise]).await;
    let neighbour = acme.preload("C-2", "Paul Kervadec", OTHER_PHONE).await;
    acme.talk("c1", customer("C-1", PHONE), &[name]).await;
    acme.dpo("EraseCaller", by_id("C-3")).await;
    let ledger = acme.dpo("ListErasures", json!({})).await;
    let (profile_id, follow_up_id) = (&record["profileId"], &record["followUps"][0]["followUpId"]);
    assert!(follow_up_id.is_string());
    let state = async || {
        let mut export = acme.exported(by_id("C-1")).await;
        let live = export["live_calls"][0]["facts"].take();
        (export["profiles"].take(), export["call_records"].take(), live, acme.crm("ListProfiles", json!({})).await)
    };
    let before = state().await;
    assert!(has(&before.0, "Kervadec") && has(&before.1, "avec le montant"));

    let turn = Some(proto::AddTurnRequest { call_id: "c1".into(), ..Default::default() });
    let mut calls = CallServiceClient::new(server.channel().await);
    let turns = tokio_stream::once(proto::ConverseRequest { turn: turn.clone() });
    let mut stream = calls.converse(keyed(turns, &keys[1])).await.unwrap().into_inner();
    assert!(format!("{:?}", stream.message().await).contains("no such call"));
    let reply = calls.respond(keyed(proto::RespondRequest { turn, ..Default::default() }, &keys[1])).await;
    assert_eq!(reply.unwrap_err().code(), Code::NotFound);

    // Each body names acme's things in every way that some route takes.
    let bodies = [
        json!({}),
        json!({"caller": {"profileId": profile_id}}),
        customer("C-1", PHONE),
        with(by_phone(PHONE), json!({"action": "CONSENT_ACTION_RESTRICT"})),
        json!({"profileId": profile_id}),
        json!({"profile": {"profileId": profile_id, "name": "Somebody Else"}}),
        json!({"followUpId": follow_up_id, "closed": true}),
        json!({"sourceProfileId": profile_id, "targetProfileId": neighbour["profileId"]}),
        json!({"erasures": ledger["erasures"]}),
        json!({"message": {"type": "end-of-call-report", "call": {"id": "c1"}}}),
        json!({"callId": "c0"}),
        json!({"callId": "c1"}),
        json!({"model": "any", "messages": [{"role": "user", "content": "Qui suis-je ?"}]}),
        json!({"callId": "c2", "previousCallId": "c1", "caller": {"phone": PHONE}}),
    ];
    let secrets = ["Kervadec", "avec le montant", ledger["erasures"][0]["erasureId"].as_str().unwrap()];
    for body in &bodies {
        for route in routes().iter().filter(|route| !route.streams) {
            let (_, answer) = over_http(&rival, route, body).await;
            assert!(!secrets.iter().any(|secret| answer.contains(secret)), "{} {body}: {answer}", route.path);
        }
    }
    assert_eq!(state().await, before);
    assert_eq!(acme.dpo("ListErasures", json!({})).await, ledger);
}

async fn the_same_call_id_and_number_under_two_tenants_share_nothing(database: TestDatabase) {
    let keys = [key(&database, "acme", &ALL_SCOPES).await, key(&database, "rival", &ALL_SCOPES).await];
    let server = TestServer::start(&database, TENANTS).await;
    let [acme, rival] = keys.map(|key| server.with_key(&key));
    acme.talk("c1", customer("C-1", PHONE), &[NAME]).await;
    assert!(!has(&rival.talk("c1", customer("C-1", PHONE), &[REASON]).await, "Guillemot"));
    assert_eq!(acme.post("StartCall", with(by_phone(OTHER_PHONE), json!({"callId": "c1"}))).await.0, 409);
    assert!(!has(&acme.hang_up("c1").await, "remboursement"));
    assert_eq!(acme.post("StartCall", with(by_phone(OTHER_PHONE), json!({"callId": "c1"}))).await.0 / 100, 4);

    assert_eq!(rival.dpo("EraseCaller", by_phone(PHONE)).await["counts"], json!({"liveCalls": 1}));
    assert_eq!(acme.crm("GetProfile", by_phone(PHONE)).await["profile"]["name"], "Martine Guillemot");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_key_works_at_once_and_a_revoked_one_ends_its_stream() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "").await;
    let secret = output(&mut on(&database, &["keys", "create", "pbx", "--scope", "calls, Profiles"])).trim().to_owned();
    server.with_key(&secret).talk("c1", json!({}), &[]).await;
    assert_eq!(server.post("GetCall", json!({"callId": "c1"})).await.0, 401);
    assert!(!database.holds(&secret).await);

    let (turns, queued) = tokio::sync::mpsc::channel(1);
    let request = keyed(ReceiverStream::new(queued), &secret);
    let mut answers = CallServiceClient::new(server.channel().await).converse(request).await.unwrap().into_inner();
    let mut turn = async || {
        let turn = proto::AddTurnRequest { call_id: "c1".into(), ..Default::default() };
        turns.send(proto::ConverseRequest { turn: Some(turn) }).await.unwrap();
        answers.message().await.map_err(|status| status.code())
    };
    assert!(turn().await.is_ok());
    let listed = output(&mut on(&database, &["keys", "list"]));
    output(&mut on(&database, &["keys", "revoke", &listed.lines().nth(1).unwrap()[..12]]));
    let refused = async {
        loop {
            match turn().await {
                Ok(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(code) => break code,
            }
        }
    };
    assert_eq!(tokio::time::timeout(Duration::from_secs(30), refused).await, Ok(Code::Unauthenticated));
    assert_eq!(server.post("GetCall", json!({"callId": "c1"})).await.0, 401, "the last key's end opens nothing");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_works_while_the_store_cannot_give_it() {
    let database = TestDatabase::postgres().await;
    let secret = key(&database, "default", &ALL_SCOPES).await;
    let server = TestServer::start(&database, "").await;
    database.execute("ALTER TABLE api_keys RENAME TO out_of_reach").await;
    assert_eq!(server.with_key("cm_unknown").post("StartCall", json!({})).await.0 / 100, 5);
    assert!(has(&server.with_key(&secret).talk("c1", json!({}), &[NAME]).await, "Guillemot"));
}

#[tokio::test]
async fn without_keys_a_web_page_is_refused_and_other_clients_are_served() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "server.keyless_hosts = ['Callmem.example']").await;
    let own = server.url("");
    let cases: [(&[(&str, &str)], u16); 13] = [
        (&[], 200),
        (&[("authorization", "Bearer sk-of-a-provider")], 200),
        (&[("origin", &own)], 200),
        (&[("origin", &own), ("sec-fetch-site", "same-origin")], 200),
        (&[("host", "localhost:7070")], 200),
        (&[("host", "[::1]:7070")], 200),
        (&[("host", "callmem.example:443")], 200),
        (&[("origin", "https://page.example")], 403),
        (&[("origin", "null")], 403),
        (&[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")], 403),
        (&[("host", "page.example:7070"), ("origin", "http://page.example:7070")], 403),
        (&[("content-type", "text/plain;application/json")], 415),
        (&[("authorization", "Bearer cm_of_another_store")], 401),
    ];
    for (headers, status) in cases {
        let mut request = server.http.post(server.url("/callmem.v1.ProfileService/ListProfiles"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        assert_eq!(request.json(&json!({})).send().await.unwrap().status(), status, "{headers:?}");
    }
}

#[test]
fn without_keys_it_does_not_listen_beyond_loopback() {
    let database = TestDatabase::sqlite();
    let ran = run(&mut on(&database, &["serve", "--listen", "0.0.0.0:0"]));
    assert!(!ran.ok && ran.err.contains("--allow-keyless"), "{}", ran.err);
}
