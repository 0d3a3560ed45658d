//! Finding and listing sessions.

use chatport::clients::Summary;
use chatport::ucf::Timestamp;

use super::*;

fn summary(lines: &[Value]) -> Option<Summary> {
    let sandbox = Sandbox::new();
    save(&sandbox, lines);
    let store = store(&sandbox, None);
    store.summary(&store.entries().unwrap()[0]).unwrap()
}

#[test]
fn a_list_shows_the_best_title_from_either_end() {
    let long = [
        user("u", "", "Fix `it`"),
        reply("a", "u", &"x".repeat(200_000)),
        reply("b", "a", "done"),
    ];
    let title = |before: &[Value], after: &[Value]| {
        summary(&[before, &long, after].concat())
            .unwrap()
            .title
            .unwrap()
    };
    let old = |leaf| json!({"type": "summary", "summary": "Old", "leafUuid": leaf});
    let made = json!({"type": "ai-title", "aiTitle": "Made"});
    let chosen = json!({"type": "custom-title", "customTitle": "Chosen"});
    assert_eq!(title(&[old("elsewhere")], &[]), "Fix it");
    assert_eq!(
        title(&[old("leaf-1")], &[reply("leaf-1", "b", "more")]),
        "Old"
    );
    assert_eq!(title(std::slice::from_ref(&made), &[]), "Made");
    assert_eq!(
        title(std::slice::from_ref(&chosen), std::slice::from_ref(&made)),
        "Chosen"
    );
    assert_eq!(title(&[], &[chosen, made]), "Chosen");
}

#[test]
fn a_list_shows_the_first_folder_and_the_last_model_and_time() {
    let later = json!({"timestamp": "2026-03-02T10:00:00Z", "cwd": "/home/dev/shop/src"});
    let listed = summary(&[
        user("u", "", "go"),
        reply("a", "u", "ok"),
        with(user("v", "a", "more"), later),
    ])
    .unwrap();
    assert_eq!(
        (listed.cwd.as_deref(), listed.model.as_deref()),
        (Some("/home/dev/shop"), Some("claude-x"))
    );
    assert_eq!(listed.created_at, Timestamp::parse("2026-03-01T10:00:00Z"));
    assert_eq!(listed.updated_at, Timestamp::parse("2026-03-02T10:00:00Z"));
}

#[test]
fn a_session_in_which_nothing_was_said_is_not_listed() {
    assert_eq!(
        summary(&[user("u", "", "<command-name>/exit</command-name>")]),
        None
    );
}

#[test]
fn the_store_is_found_by_its_variable_its_home_or_a_project_folder() {
    let sandbox = Sandbox::new();
    let log = sandbox.write(
        &format!("moved/projects/-home-dev-shop/{ID}.jsonl"),
        jsonl(&[user("u", "", "go")]),
    );
    let mut env = sandbox.environment();
    env.variables
        .insert("CLAUDE_CONFIG_DIR".into(), "~/moved".into());
    let named = log
        .ancestors()
        .take(4)
        .map(|path| store(&sandbox, Some(path)));
    for store in
        named.chain([
            chatport::catalog::Source::new(clients::named("claude").unwrap(), &env, None).store,
        ])
    {
        assert_eq!(store.find(ID).unwrap().unwrap().path, log);
    }
}

#[test]
fn a_folder_of_code_named_projects_is_no_store() {
    let sandbox = Sandbox::new();
    sandbox.write("projects/shop/cart.py", "");
    assert_eq!(store(&sandbox, Some(&sandbox.home)).root(), sandbox.home);
}

#[test]
fn another_clients_log_is_not_taken_for_a_session() {
    let sandbox = Sandbox::new();
    let path = save(
        &sandbox,
        &[json!({"type": "message", "id": "1", "message": {"role": "user", "content": "hi"}})],
    );
    let store = store(&sandbox, None);
    assert_eq!(store.entry_at(&path).unwrap(), None);
    assert!(
        store
            .read(&store.entries().unwrap()[0], &mut Notes::default())
            .is_err()
    );
}

/// The title and the folder of a log in this project's folder, on which a list and a port must agree.
fn agreed(key: &str, lines: &[Value]) -> [String; 2] {
    let sandbox = Sandbox::new();
    sandbox.write(&format!(".claude/projects/{key}/{ID}.jsonl"), jsonl(lines));
    let facts = |of: &Value| ["title", "cwd"].map(|member| of[member].as_str().unwrap().to_owned());
    let listed = facts(&sandbox.json(&["list", "--json"])[0]);
    assert_eq!(
        listed,
        facts(&sandbox.json(&["port", "-s", ID, "-t", "json"]))
    );
    listed
}

/// Lines that are far from both ends of a log.
fn in_the_middle(lines: &[Value]) -> Vec<Value> {
    let long = "x ".repeat(50_000);
    [
        &[user("u", "", "ask"), reply("a", "u", &long)],
        lines,
        &[reply("z", "m", &long)],
    ]
    .concat()
}

#[test]
fn a_list_and_a_port_agree_on_the_title() {
    let title = |lines: &[Value]| agreed("-home-dev-shop", lines)[0].clone();
    let next = user("m", "a", "next");
    for record in [
        json!({"type": "custom-title", "customTitle": "Tax rounding"}),
        json!({"type": "ai-title", "aiTitle": "Tax rounding"}),
        json!({"type": "summary", "summary": "Tax rounding", "leafUuid": "m"}),
    ] {
        assert_eq!(
            title(&in_the_middle(&[record, next.clone()])),
            "Tax rounding"
        );
    }
    assert_eq!(title(&in_the_middle(&[next])), "ask");
    assert_eq!(
        title(&in_the_middle(&[user("m", "", "Tax rounding")])),
        "Tax rounding"
    );
    let texts = [
        "<INSTRUCTIONS>Use tabs.</INSTRUCTIONS>",
        "Tax rounding",
        "Thanks.",
    ];
    let blocks = texts.map(|text| json!({"type": "text", "text": text}));
    assert_eq!(title(&[user("u", "", json!(blocks))]), "Tax rounding");
    let goal = user(
        "u",
        "",
        "<command-name>/goal</command-name><command-args>Round</command-args>",
    );
    assert_eq!(
        title(&[goal, reply("a", "u", "ok"), user("v", "a", "next")]),
        "/goal Round"
    );
}

#[test]
fn the_folder_is_the_one_that_the_log_is_filed_under() {
    const WORKTREE: &str = "/home/dev/shop/.claude/worktrees/tax";
    let folder = |key, lines: &[Value]| agreed(key, &in_the_middle(lines))[1].clone();
    let entered = [with(
        user("m", "a", "next"),
        json!({"cwd": format!("{WORKTREE}/src")}),
    )];
    assert_eq!(
        folder("-home-dev-shop--claude-worktrees-tax", &entered),
        WORKTREE
    );
    assert_eq!(folder("-home-dev-shop", &entered), "/home/dev/shop");
    let moved = [
        json!({"type": "relocated", "relocatedCwd": "/srv/shop"}),
        user("m", "a", "next"),
    ];
    assert_eq!(
        [folder("-srv-shop", &moved), folder("copies", &moved)],
        ["/srv/shop"; 2]
    );
}

#[test]
fn a_list_finds_the_last_time_behind_a_long_line() {
    let lines = [
        user("u", "", "go"),
        reply("a", "u", &"x".repeat(200_000)),
        json!({"type": "last-prompt"}),
    ];
    assert_eq!(
        summary(&lines).unwrap().updated_at,
        Timestamp::parse("2026-03-01T10:00:00Z")
    );
}
