//! A thread is tied to its provider, which a profile may choose.

use crate::sandbox::{Sandbox, fixture};

fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "");
    sandbox.write(
        ".codex/work.config.toml",
        "model_provider = 'acme'\nmodel = 'gpt-6.1-sol'",
    );
    sandbox
}

fn port(sandbox: &Sandbox, flags: &[&str]) -> crate::sandbox::Output {
    let source = fixture("ucf/every-kind.json");
    let usual = [
        "port",
        "-s",
        source.to_str().unwrap(),
        "-t",
        "codex",
        "--cwd",
        ".",
    ];
    sandbox.run(&[&usual, flags].concat())
}

fn providers(sandbox: &Sandbox, name: &str) -> usize {
    let mark = format!(r#""model_provider":"{name}""#);
    sandbox
        .files(".codex/sessions")
        .values()
        .filter(|log| String::from_utf8_lossy(log).contains(&mark))
        .count()
}

#[test]
fn a_profile_gives_the_provider_and_the_model_and_goes_into_the_command() {
    let sandbox = home();
    let said = port(&sandbox, &["--profile", "work"]).stderr;
    assert!(
        said.contains("--profile work") && said.contains("gpt-6.1-sol; window of 475k"),
        "{said}"
    );
    assert!(providers(&sandbox, "acme") > 0 && providers(&sandbox, "openai") == 0);
    assert!(
        port(&sandbox, &["--profile", "work"])
            .stderr
            .contains("Unchanged")
    );
}

#[test]
fn no_thread_is_tied_to_a_provider_that_the_user_has_not_chosen() {
    let sandbox = home();
    let refusal = port(&sandbox, &[]).stderr;
    assert!(
        refusal.contains("only in a profile: work") && refusal.contains("--profile"),
        "{refusal}"
    );
    assert!(
        port(&sandbox, &["--profile", "wrok"])
            .stderr
            .contains("no profile \"wrok\"")
    );
    assert!(sandbox.files(".codex/sessions").is_empty());

    let state = sandbox.database(".codex/state_5.sqlite", "codex/schema.sql");
    assert_eq!(port(&sandbox, &["--profile", "work"]).code, Some(0));
    assert_eq!(port(&sandbox, &[]).code, Some(1));
    state
        .execute_batch("ALTER TABLE threads ADD tokens_used DEFAULT 9; UPDATE threads SET model_provider = 'openai'")
        .unwrap();
    assert_eq!(
        port(&sandbox, &[]).code,
        Some(0),
        "the user's last thread went to OpenAI"
    );
}
