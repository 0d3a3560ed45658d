//! A history is fitted to the model that will really get it.

use chatport::clients::{self, Basis, Window, WriteOptions};
use chatport::port::Options;
use chatport::ucf::{Note, Session};

use super::{answer, prompt, session};
use crate::home::{Home, homes};

/// A home with these files, and none of the usual settings. `PROJECT` in them stands for the project's folder.
fn home_with(files: &[(&str, &str)]) -> Home {
    let home = Home::new();
    for usual in [
        ".codex/config.toml",
        ".grok/config.toml",
        ".config/opencode/opencode.json",
    ] {
        std::fs::remove_file(home.0.home.join(usual)).unwrap();
    }
    for (path, content) in files {
        home.0
            .write(path, content.replace("PROJECT", &home.project()));
    }
    home
}

fn window(home: &Home, client: &str) -> Window {
    let source = home.source(clients::named(client).unwrap());
    source
        .store
        .writer(&WriteOptions::default())
        .unwrap()
        .window(&home.project())
}

/// A conversation of about so many tokens, at four bytes each.
fn of_tokens(tokens: usize) -> Session {
    let words = "some words. ".repeat(330);
    session((0..tokens / 1000).flat_map(|_| [prompt("Go on"), answer(&words)]))
}

fn is_fitted(home: &Home, client: &str, tokens: usize) -> bool {
    let session = Session {
        id: Some(tokens.to_string()),
        ..of_tokens(tokens)
    };
    let options = Options {
        dry_run: true,
        ..Options::default()
    };
    let report = home.port(
        home.original(&session),
        clients::named(client).unwrap(),
        options,
    );
    report.notes.count(Note::Fitted) > 0
}

#[test]
fn the_model_and_its_window_are_those_that_the_client_would_choose() {
    const CLAUDE: &str = ".claude/settings.json";
    const CODEX: &str = ".codex/config.toml";
    const OPENCODE: &str = ".config/opencode/opencode.json";
    const PI: (&str, &str) = (
        ".pi/agent/settings.json",
        r#"{"defaultProvider": "p", "defaultModel": "m"}"#,
    );
    const LIMITS: &str = r#"{"model": "p/big", "provider": {"p": {"models": {
        "big": {"limit": {"context": 1000000}}, "small": {"limit": {"context": 64000}}}}}}"#;
    const CACHE: &str = r#"{"models": [{"slug": "hidden", "priority": 0, "visibility": "hide"},
        {"slug": "next", "priority": 1, "visibility": "list", "context_window": 400000, "max_context_window": 600000}]}"#;
    let project_codex = (
        "shop/.codex/config.toml",
        "model = 'gpt-5.5'\nmodel_context_window = 64000",
    );
    type Case<'a> = (&'a str, &'a [(&'a str, &'a str)], &'a str, usize, Basis);
    let cases: &[Case] = &[
        (
            "claudecode",
            &[],
            "claude-opus-5-6",
            1_000_000,
            Basis::Table,
        ),
        (
            "claudecode",
            &[(CLAUDE, r#"{"model": "claude-opus-4-6"}"#)],
            "claude-opus-4-6",
            200_000,
            Basis::Table,
        ),
        (
            "claudecode",
            &[
                (CLAUDE, r#"{"model": "opus"}"#),
                (
                    "shop/.claude/settings.local.json",
                    r#"{"model": "claude-haiku-4-5"}"#,
                ),
            ],
            "claude-haiku-4-5",
            200_000,
            Basis::Table,
        ),
        (
            "claudecode",
            &[(CLAUDE, r#"{"env": {"CLAUDE_CODE_DISABLE_1M_CONTEXT": 1}}"#)],
            "claude-opus-5-6",
            200_000,
            Basis::Settings,
        ),
        (
            "claudecode",
            &[(
                CLAUDE,
                r#"{"model": "sonnet", "env": {"ANTHROPIC_DEFAULT_SONNET_MODEL": "local", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "64000"}}"#,
            )],
            "local",
            64_000,
            Basis::Settings,
        ),
        // Codex's own figures, as its rollouts state them.
        ("codex", &[], "gpt-6.3-astra", 258_400, Basis::Table),
        (
            "codex",
            &[(CODEX, "model = 'gpt-6.1-sol'")],
            "gpt-6.1-sol",
            475_000,
            Basis::Table,
        ),
        (
            "codex",
            &[(CODEX, "model = 'gpt-5.5'\nmodel_context_window = 1000000")],
            "gpt-5.5",
            258_400,
            Basis::Settings,
        ),
        (
            "codex",
            &[(
                CODEX,
                "model = 'gpt-6.2-sol'\nmodel_context_window = 2000000",
            )],
            "gpt-6.2-sol",
            828_400,
            Basis::Settings,
        ),
        (
            "codex",
            &[(".codex/models_cache.json", CACHE)],
            "next",
            380_000,
            Basis::Catalog,
        ),
        (
            "codex",
            &[
                (CODEX, "projects.'PROJECT'.trust_level = 'trusted'"),
                project_codex,
            ],
            "gpt-5.5",
            60_800,
            Basis::Settings,
        ),
        (
            "codex",
            &[project_codex],
            "gpt-6.3-astra",
            258_400,
            Basis::Table,
        ),
        (
            "opencode",
            &[
                (OPENCODE, LIMITS),
                ("shop/opencode.json", r#"{"model": "p/small"}"#),
            ],
            "p/small",
            64_000,
            Basis::Settings,
        ),
        (
            "opencode",
            &[
                (OPENCODE, r#"{"model": {"providerID": "p", "model": "m"}}"#),
                (
                    ".cache/opencode/models.json",
                    r#"{"p": {"models": {"m": {"limit": {"context": 90000}}}}}"#,
                ),
            ],
            "p/m",
            90_000,
            Basis::Catalog,
        ),
        (
            "dsh",
            &[(
                ".dsh/sessions/--a--/session-1/session.v4.jsonl",
                r#"{"type":"request/context","data":{"provider":"deepseek-official","model":"m","contextWindow":64000}}"#,
            )],
            "m",
            64_000,
            Basis::RecentSession,
        ),
        (
            "grok",
            &[(".grok/config.toml", "models.default = 'grok-4.6'")],
            "grok-4.6",
            500_000,
            Basis::Table,
        ),
        ("pi", &[PI], "p/m", 128_000, Basis::Assumed),
        (
            "pi",
            &[
                PI,
                (
                    ".pi/agent/models-store.json",
                    r#"{"p": {"models": [{"id": "m", "contextWindow": 131072}]}}"#,
                ),
            ],
            "p/m",
            131_072,
            Basis::Catalog,
        ),
        (
            "pi",
            &[
                PI,
                (
                    ".pi/agent/models.json",
                    r#"{"providers": {"p": {"modelOverrides": {"m": {"contextWindow": 9000}}}}}"#,
                ),
            ],
            "p/m",
            9000,
            Basis::Settings,
        ),
        (
            "omp",
            &[
                (
                    ".omp/agent/config.yml",
                    "modelRoles: {default: anthropic/claude-opus-5-5}",
                ),
                (
                    "shop/.omp/config.yml",
                    "modelRoles: {default: groq/openai/gpt-oss-120b}",
                ),
            ],
            "groq/openai/gpt-oss-120b",
            128_000,
            Basis::Table,
        ),
    ];
    for &(client, files, model, tokens, basis) in cases {
        let found = window(&home_with(files), client);
        assert_eq!(
            (found.model.as_deref(), found.tokens, found.basis),
            (Some(model), tokens, basis),
            "{client} {files:?}"
        );
    }
}

#[test]
fn omps_own_catalogue_outranks_the_table() {
    let home = home_with(&[(
        ".omp/agent/config.yml",
        "modelRoles: {default: 'host/claude-opus-5-5:high'}",
    )]);
    let cache = r#"CREATE TABLE model_cache (provider_id, updated_at, models);
        INSERT INTO model_cache VALUES ('host', 1, '[{"id":"other","contextWindow":null},{"id":"claude-opus-5-5","contextWindow":150000}]')"#;
    rusqlite::Connection::open(home.0.home.join(".omp/agent/models.db"))
        .unwrap()
        .execute_batch(cache)
        .unwrap();
    assert_eq!(window(&home, "omp").tokens, 150_000);
}

#[test]
fn a_large_model_gets_the_whole_history_and_a_small_one_a_digest() {
    let usual = home_with(&[]);
    assert!(!is_fitted(&usual, "claudecode", 200_000));
    // At 1.5 tokens for each of the estimate's, this is past the point where Claude Code compacts.
    assert!(is_fitted(&usual, "claudecode", 260_000));
    let wide = home_with(&[(".claude/settings.json", r#"{"autoCompactWindow": 1000000}"#)]);
    assert!(!is_fitted(&wide, "claudecode", 500_000));
    assert!(is_fitted(&wide, "claudecode", 560_000));
    let small = home_with(&[(".codex/config.toml", "model_context_window = 64000")]);
    assert!(!is_fitted(&small, "codex", 30_000));
    // This fits the window only if Codex's own prompt is forgotten.
    assert!(is_fitted(&small, "codex", 43_000));
}

#[test]
fn every_report_names_the_window_that_it_assumed() {
    for (client, home) in homes() {
        let report = home.port(home.original(&of_tokens(1000)), client, Options::default());
        assert_eq!(
            report.window,
            Some(window(&home, client.name)),
            "{}",
            client.name
        );
    }
}
