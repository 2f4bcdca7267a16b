use super::*;

fn check(text: &str) -> Result<Config, String> {
    Settings::parse(text).and_then(Settings::check).map_err(|error| error.to_string())
}

#[test]
fn no_configuration_gives_one_tenant_and_one_agent_on_loopback() {
    let config = check("").unwrap();
    assert!(config.server.listen.ip().is_loopback());
    assert_eq!(config.agent(DEFAULT).unwrap().policy.window_tokens, 8000);
    assert_eq!(config.tenant(DEFAULT).unwrap().region, "FR");
}

#[test]
fn the_example_is_valid() {
    let config = check(include_str!("../../examples/callmem.toml")).unwrap();
    assert_eq!(config.agent(DEFAULT).unwrap().policy.window_tokens, 8000);
}

#[test]
fn the_window_is_the_models_unless_the_agent_sets_a_smaller_one() {
    let window = |text| check(text).map(|config| config.agent("a").unwrap().policy.window_tokens);
    assert_eq!(window("[agents.a]\nmodel = 'gpt-4o-mini'"), Ok(128_000));
    assert_eq!(window("[agents.a]\nmodel = 'gpt-4o-mini'\nwindow_tokens = 4000"), Ok(4000));
    assert_eq!(
        window("[agents.a]\nmodel = 'gpt-4o-mini'\nwindow_tokens = 200000"),
        Err("agents.a.window_tokens: must be from 128 to 128000".to_owned())
    );
}

#[test]
fn a_mistake_is_refused_by_its_key() {
    for (text, expected) in [
        ("[agents.a]\nwindow = 5", "line 2, agents.a.window: unknown field `window`"),
        ("[agents.a]\nstrategy = 'magic'", "line 2, agents.a.strategy: unknown variant `magic`"),
        ("[agents.a]\nmodel = 'nope'", "agents.a.model: model `nope`: not in the catalogue"),
        ("[agents.a]\nlight_model = 'gpt-4o-mini'", "agents.a.light_model: `gpt-4o-mini` needs a provider"),
        ("[agents.a]\nforce_at_percent = 60", "agents.a.force_at_percent: must be from 70 to 100"),
        ("[agents.a]\ntime_zone = 'Mars/Base'", "agents.a.time_zone: is not a time zone"),
        ("[models.m]\nwindow_tokens = 9000\nprovider = 'p'", "models.m: there is no provider `p`"),
        ("[tenants.t]\nagents = ['b']", "tenants.t.agents: there is no agent `b`"),
        ("[tenants.t]\nregion = 'France'", "tenants.t.region: is not a country code"),
        ("[limits]\nlive_calls = 0", "limits.live_calls: must be from 1"),
        (
            &format!("[agents.a]\nwindow_tokens = 200\ninstructions = '{}'", "word ".repeat(300)),
            "agents.a.instructions: the pinned",
        ),
    ] {
        let error = check(text).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_syntax_error_does_not_repeat_its_line() {
    let error = check("[server]\ndatabase_url = postgres://me:hunter2@db").unwrap_err();
    assert!(error.starts_with("line 2") && !error.contains("hunter2"), "{error}");
}
