use serde_json::json;

use super::{codex_session, column, id, three_sessions};
use crate::sandbox::Sandbox;

fn found(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    column(&sandbox.json(&[&["search", "--json"], args].concat()), "id")
        .into_iter()
        .map(String::from)
        .collect()
}

#[test]
fn json_is_the_row_of_list_with_a_snippet() {
    let sandbox = three_sessions();
    let mut hit = sandbox.json(&["search", "coupon", "--json"])[0].take();
    let snippet = hit.as_object_mut().unwrap().remove("snippet").unwrap();
    assert_eq!(
        snippet,
        json!({"place": "prompt", "turn": 1, "before": "Add a ", "matched": "Coupon", "after": " field"})
    );
    assert_eq!(hit, sandbox.json(&["list", "--json"])[1]);
}

#[test]
fn case_matters_only_with_capitals_and_a_pattern_only_with_regex() {
    let sandbox = three_sessions();
    assert_eq!(found(&sandbox, &["Coupon"]), [id(2)]);
    assert!(
        found(&sandbox, &["Herons"]).is_empty() && found(&sandbox, &["coupon|herons"]).is_empty()
    );
    assert_eq!(
        found(&sandbox, &["coupon|herons", "--regex"]),
        [id(3), id(2)]
    );
    assert_eq!(sandbox.run(&["search", "(", "--regex"]).code, Some(2));
}

#[test]
fn the_client_the_filters_and_the_limit_narrow_it() {
    let sandbox = three_sessions();
    sandbox.port(&["-s", &id(1), "-t", "pi"]);
    assert_eq!(found(&sandbox, &["cart.py"]).len(), 4);
    assert_eq!(
        found(&sandbox, &["cart.py", "-f", "codex", "--here"]),
        [id(2), id(1)]
    );
    assert_eq!(found(&sandbox, &["cart.py", "--project", "blog"]), [id(3)]);
    assert_eq!(
        found(&sandbox, &["cart.py", "--since", "2026-03-02"]),
        [id(3), id(2)]
    );
    assert_eq!(found(&sandbox, &["cart.py", "--limit", "1"]), [id(3)]);
}

#[test]
fn no_match_is_no_failure_and_bookkeeping_never_matches() {
    let sandbox = three_sessions();
    assert_eq!(sandbox.ok(&["search", "environment_context"]), "");
    assert!(found(&sandbox, &["approval_policy"]).is_empty());
}

#[test]
fn text_that_json_escapes_is_found_and_reaches_no_terminal_as_a_sequence() {
    let sandbox = Sandbox::new();
    codex_session(
        &sandbox,
        1,
        &sandbox.project,
        "Open \"C:\\dev\" \u{1b}]0;title\u{7} now",
    );
    let shown = sandbox.ok(&["search", "\"c:\\dev\""]);
    assert!(
        shown.contains(&id(1))
            && shown.contains("  turn 1   prompt  Open \"C:\\dev\" ]0;title now\n"),
        "{shown}"
    );
}

#[test]
fn a_session_must_hold_every_word_and_the_hit_names_its_turn() {
    let sandbox = three_sessions();
    assert_eq!(found(&sandbox, &["refund.py", "oupo"]), [id(2)]);
    assert!(
        found(&sandbox, &["refund.py oupo"]).is_empty()
            && found(&sandbox, &["herons", "coupon"]).is_empty()
    );
    let snippet = &sandbox.json(&["search", "pass", "rounded", "herons", "--json"])[0]["snippet"];
    assert_eq!(
        [&snippet["turn"], &snippet["matched"]],
        [&json!(2), &json!("rounded")],
        "most words are there"
    );
    assert_eq!(sandbox.run(&["search", "coupon", ""]).code, Some(2));
}

#[test]
fn a_limit_gives_the_newest_of_what_no_limit_gives() {
    let sandbox = Sandbox::new();
    for day in 1..=12 {
        codex_session(
            &sandbox,
            day,
            &sandbox.project,
            if day % 3 == 0 { "Herons" } else { "Otters" },
        );
    }
    for day in [3, 8, 11] {
        sandbox.port(&["-s", &id(day), "-t", "pi"]);
    }
    for (word, conversations) in [("herons", 4), ("otters", 8)] {
        let table = sandbox.run(&["search", word, "-n", "0"]);
        assert_eq!(
            (table.stdout.lines().count(), &*table.stderr),
            (2 * conversations, "")
        );
        let rows = sandbox.json(&["search", word, "--json"]);
        for limit in 1..4 {
            let cut = sandbox.run(&["search", word, "-n", &limit.to_string()]);
            let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
            assert!(
                cut.stdout
                    .lines()
                    .map(words)
                    .eq(table.stdout.lines().take(2 * limit).map(words)),
                "{}",
                cut.stdout
            );
            assert!(cut.stderr.contains("--limit 0 shows all"));
            let cut = sandbox.json(&["search", word, "--json", "-n", &limit.to_string()]);
            assert_eq!(
                cut.as_array().unwrap()[..],
                rows.as_array().unwrap()[..limit]
            );
        }
    }
}

#[test]
fn its_results_can_be_ported_as_a_set() {
    let sandbox = three_sessions();
    let copy = sandbox.port(&["-s", &id(3), "-t", "pi"]);
    let ids = [
        &id(1),
        &id(2),
        "019cb801",
        copy["targetId"].as_str().unwrap(),
    ];
    let port = |more: &[&str]| {
        sandbox.run(&[&["port", "-t", "pi", "-s", ids[0], "-s"], &ids[1..], more].concat())
    };
    assert_eq!(port(&["nobody"]).code, Some(1));
    assert_eq!(port(&["--title", "One"]).code, Some(2));
    assert_eq!(found(&sandbox, &["cart.py", "-f", "pi"]).len(), 1);
    for status in ["written", "unchanged"] {
        let output = port(&["--json"]);
        let outcome: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(column(&outcome["sessions"], "status"), [status; 2]);
        assert!(
            output.stderr.contains("pi has 1 of these already"),
            "{}",
            output.stderr
        );
    }
}
