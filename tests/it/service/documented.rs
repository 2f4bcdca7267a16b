//! The commands of the manual, run as they are written against Postgres.

use std::process::Command;

use crate::support::database::TestDatabase;
use crate::support::server::ServerProcess;

const MANUAL: &str = include_str!("../../../docs/calls.md");

async fn run_section(heading: &str) -> String {
    let script =
        MANUAL.split(heading).nth(1).and_then(|section| section.split("```").nth(1)?.strip_prefix("sh")).unwrap();
    let database = TestDatabase::postgres().await;
    let server = ServerProcess::start(&database.location(), &[]);
    let script = script.replace("127.0.0.1:7070", &server.address.to_string());
    let output = Command::new("bash").args(["-ec", &script]).env("no_proxy", "*").output().unwrap();
    assert!(
        output.status.success(),
        "scripts/test installs curl and grpcurl: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().split_whitespace().collect()
}

fn assert_is_a_whole_call(output: &str) {
    assert!(!output.contains(r#""code":"#), "{output}");
    // Once in each of the prompt, the call's facts, the record and the profile.
    assert!(output.matches("HB00472916").count() >= 4, "{output}");
    assert!(output.contains(r#""counts":{"profiles":1,"callRecords":1}"#), "{output}");
}

#[tokio::test]
async fn curl_completes_a_call() {
    assert_is_a_whole_call(&run_section("### With curl").await);
}

#[tokio::test]
async fn grpcurl_completes_a_call_through_reflection() {
    let output = run_section("### With grpcurl").await;
    assert!(output.starts_with("callmem.v1.CallService") && output.contains(r#""status":"SERVING""#), "{output}");
    assert_is_a_whole_call(&output);
}
