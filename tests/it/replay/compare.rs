use std::io::Write;
use std::process::Stdio;

use callmem::replay::SAMPLE_CALL;
use serde_json::{Value, json};

use crate::support::server::callmem;

struct Run {
    passed: bool,
    out: String,
    errors: String,
}

impl Run {
    fn rows(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn compare(input: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let mut command = callmem();
    command.args(["replay", "-", "--compare"]).args(flags);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { passed: output.status.success(), out: text(output.stdout), errors: text(output.stderr) }
}

fn short_call(expect: Value) -> Value {
    let messages = json!([
        {"role": "system", "content": "Quote the reference ZEBRA."},
        {"role": "assistant", "content": "Who is calling?"},
        {"role": "user", "content": "My name is Alex Morgan"},
    ]);
    json!({"id": "short", "locale": "en-GB", "messages": messages, "expect": expect})
}

#[test]
fn strategies_are_compared_and_only_the_agents_must_meet_the_expectations() {
    // "Ce qui était à mon père" shares one word with the accordion's passage, which is too little for recall by words.
    let mut call: Value = serde_json::from_str(SAMPLE_CALL).unwrap();
    call["expect"]["needs"].as_array_mut().unwrap().retain(|need| need["after"] != 72);
    let run = compare(call.to_string(), &["--window", "4000", "--json"]);
    assert!(run.passed, "{}", run.out);
    let rows = run.rows();
    let [sliding, _, _, hybrid] = rows.as_slice() else { panic!("{rows:?}") };
    assert_eq!((&sliding["name"], &hybrid["name"]), (&json!("sliding_window"), &json!("hybrid")));
    assert_eq!(hybrid["facts_expected"], json!({"met": 9, "of": 9}));
    for measure in ["facts_kept", "needs"] {
        assert!(sliding[measure]["met"].as_u64() < hybrid[measure]["met"].as_u64(), "{measure}");
    }
    assert!(hybrid["estimated_cost"].as_f64() > Some(0.0));

    let run = compare(SAMPLE_CALL, &["--window", "2000", "--strategy", "sliding_window"]);
    assert!(!run.passed);
    assert!(
        run.out.contains("line 1, water-damage: \"Pistache\" is not in the prompt after messages[70]"),
        "{}",
        run.out
    );
}

#[test]
fn the_bill_counts_a_repeated_start_at_a_tenth_beside_that_of_the_full_history() {
    let said = [("system", "Be brief."), ("user", "It rains here"), ("assistant", "Still?"), ("user", "It pours")];
    let call = json!({"locale": "en-GB", "messages": said.map(|(role, text)| json!({"role": role, "content": text}))});
    let size = |count: usize| said[..count].iter().map(|(_, text)| 4 + callmem::tokens::count(text)).sum::<u32>();
    let bill = (3 + size(2)) + (3 + size(4) - size(2)) + (size(2) + 5) / 10;

    let sliding = &compare(call.to_string(), &["--json"]).rows()[0];
    assert_eq!((&sliding["billed_tokens"], &sliding["unmanaged_billed_tokens"]), (&json!(bill), &json!(bill)));
    assert!(compare(call.to_string(), &[]).out.contains(&format!("billed as {bill} when")));

    // Each compaction costs the cache, so the bill falls by less than the tokens do.
    let sliding = &compare(SAMPLE_CALL, &["--window", "2000", "--json"]).rows()[0];
    let share = |part: &str| {
        sliding[part].as_f64().unwrap()
            / sliding[format!("unmanaged_{}", part.replace("prompt_", ""))].as_f64().unwrap()
    };
    assert!(share("prompt_tokens") < share("billed_tokens"), "{sliding}");
}

#[test]
fn a_version_of_the_instructions_that_loses_a_need_fails() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        format!("--instructions={}", directory.path().join(name).display())
    };
    let (keeps, loses) =
        (write("a.txt", "\u{feff}Be warm, and always quote the reference ZEBRA.\r\n"), write("b.txt", "Be brief."));
    let call = short_call(json!({"needs": [{"after": 2, "values": ["zebra"]}]})).to_string();
    assert!(compare(&call, &[&keeps]).passed);

    let run = compare(&call, &[&keeps, &loses, "--json"]);
    let rows = run.rows();
    assert_eq!(rows.iter().map(|row| row["needs"]["met"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 1, 0]);
    assert!(rows[2]["prompt_tokens"].as_u64() < rows[0]["prompt_tokens"].as_u64());
    assert!(!run.passed && run.errors.contains("expectations not met: 1"), "{}", run.errors);
}

#[test]
fn every_kind_of_expectation_can_fail_and_a_misspelt_one_names_its_line() {
    let calls = [
        json!({"facts": [{"kind": "name", "value": "morgan alex"}], "complete": ["name"], "phatic": false}),
        json!({"facts": [{"kind": "name", "value": "Sam Lee"}], "complete": ["name"]}),
        json!({"secrets": ["Morgan"], "phatic": true, "needs": [{"after": "1.0", "values": ["calling"]}]}),
        json!({"fact": []}),
    ];
    let run = compare(calls.map(|expect| short_call(expect).to_string()).join("\n"), &["--json"]);
    let failures = [
        "line 2, short: the name \"Sam Lee\" is not in the memory",
        "line 2, short: the name \"Alex Morgan\" is not expected",
        "line 3, short: \"calling\" is needed, but there is no prompt after messages[1]",
        "line 3, short: secrets[0] is in a prompt or a fact",
        "line 3, short: the caller's last message was not taken for courtesy",
    ];
    assert_eq!(run.rows()[3]["failures"], json!(failures));
    assert!(!run.passed && run.errors.contains("line 4: expect.fact: unknown field"), "{}", run.errors);
}

#[test]
fn an_array_with_a_bom_crlf_and_content_parts_reads_as_json_lines_do() {
    let mut call = short_call(json!({"facts": [{"kind": "name", "value": "Alex Morgan"}]}));
    let clean = compare(format!("{call}\n{call}\n"), &[]);
    call["messages"][2]["content"] = json!([{"type": "text", "text": "My name is Alex Morgan"}]);
    let saved = compare(format!("\u{feff}{:#}", json!([call, call])).replace('\n', "\r\n"), &[]);
    assert!(clean.passed && saved.passed && clean.out.starts_with("Calls: 2."), "{}", saved.errors);
    assert_eq!(saved.out, clean.out);
}
