//! `callmem demo`, and what `callmem serve` says of a bad start.

use crate::support::server::callmem;

#[test]
fn the_demo_shows_a_compaction_a_profile_a_returning_caller_and_an_erasure() {
    let directory = tempfile::tempdir().unwrap();
    let output = callmem().arg("demo").current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let shown = String::from_utf8(output.stdout).unwrap();
    let mut rest = shown.as_str();
    for part in [
        "the compaction waits",
        "compacted from",
        "is billed as",
        ": HB00472916",
        "name: Martine Guillemot",
        "Her name gives enough",
        "Martine Guillemot",
        "Her contract number gives the rest",
        "DE2630581",
        r#"{"jour_visite":"2026-03-16","heure_visite":"09:00"}"#,
        r#"{"jour_visite":"2026-03-19","heure_visite":"10:30"}"#,
        "À venir : La visite de l'expert est réservée le jeudi 19 mars à 10 h 30",
        "1 profile and 2 call records deleted",
        "starts with 0 lines",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is missing, or out of order:\n{shown}")).1;
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0, "it leaves nothing behind");
}

#[test]
fn a_bad_start_names_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("bad.toml"), "[agents.default]\nwindow = 9").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (flags, expected) in [
        (["--config", "bad.toml"], "bad.toml: line 2, agents.default.window: unknown field"),
        (["--config", "missing.toml"], "missing.toml: "),
        (["--window", "12"], "agents.default.window_tokens: must be from 128"),
        (["--listen", "7070"], "expected a host and a port"),
        (["--listen", &taken], "cannot listen on"),
    ] {
        let output = callmem().arg("serve").args(flags).current_dir(&directory).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(expected), "{said}");
    }
}
