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
        json!({"place": "prompt", "before": "Add a ", "matched": "Coupon", "after": " field"})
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
        shown.contains(&id(1)) && shown.contains("  prompt  Open \"C:\\dev\" ]0;title now\n"),
        "{shown}"
    );
}
