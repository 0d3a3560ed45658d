//! Code mode.

use chatport::ucf::Param;

use super::*;

const BOTH: &str = "for (const cmd of ['a', 'b']) text((await tools.exec_command({cmd})).output)";

fn script(id: &str, source: &str) -> Record {
    (
        "response_item",
        json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source}),
    )
}

fn printed(id: &str, status: &str, texts: &[&str]) -> Record {
    let frame = format!("Script {status}\nWall time 0.1 seconds\nOutput:\n");
    let parts = [&*frame].into_iter().chain(texts.iter().copied());
    output(
        id,
        parts
            .map(|text| json!({"type": "input_text", "text": text}))
            .collect::<Vec<_>>(),
    )
}

fn ran(command: &str, output: &str, code: i32) -> Record {
    shown(
        json!({"type": "CommandExecution", "id": "exec-1", "command": ["/bin/zsh", "-lc", command],
        "cwd": "file:///my%20shop", "aggregated_output": output, "exit_code": code}),
    )
}

#[test]
fn a_literal_call_needs_no_event() {
    let result = r#"{"chunk_id":"1","wall_time_seconds":0.1,"exit_code":3,"output":"no"}"#;
    let (session, _) = read(&[
        script("s", "text(await tools.exec_command({cmd: 'ls'}))"),
        printed("s", "completed", &[result]),
    ]);
    assert_eq!(outline(&session), ["exec_command ls -> !3 no"]);
}

#[test]
fn a_script_gives_way_to_the_commands_that_tell_all_of_it() {
    let (session, _) = read(&[
        script("s", BOTH),
        call("later", "other", json!({})),
        ran("a", "1", 0),
        ran("b", "2", 7),
        printed("s", "completed", &["1", "2"]),
        output("later", "3"),
    ]);
    assert_eq!(
        outline(&session),
        ["exec_command a -> 1 | exec_command b -> !7 2 | other _ -> 3"]
    );
    assert_eq!(
        session.calls().map(|call| &*call.id).collect::<Vec<_>>(),
        ["s", "s_1", "later"]
    );
    let first = session.calls().next().unwrap().action.as_ref().unwrap();
    assert_eq!(first.text(Param::Workdir), Some(&"/my shop".into()));
}

#[test]
fn a_script_stays_for_whatever_else_it_printed() {
    let long = "line\n".repeat(60);
    let texts = ["1", &format!("== b\n{long}")];
    let (session, _) = read(&[
        script("s", BOTH),
        ran("a", "1", 0),
        ran("b", &long, 0),
        printed("s", "completed", &texts),
    ]);
    let expected = format!(
        "exec _ -> == b\n[output of a call below]\n | exec_command a -> 1 | exec_command b -> {long}"
    );
    assert_eq!(outline(&session), [expected]);
}

#[test]
fn a_script_without_events_is_kept_whole() {
    let (session, _) = read(&[
        script("s", BOTH),
        printed("s", "failed", &["1", "Script error:\nboom"]),
    ]);
    assert_eq!(outline(&session), ["exec _ -> !1 1\nScript error:\nboom"]);
    assert_eq!(session.calls().next().unwrap().args.parse(), Some(BOTH));
}

#[test]
fn commands_that_end_after_a_script_yielded_follow_the_wait() {
    let (session, _) = read(&[
        script("s", "text(await tools.exec_command({cmd}))"),
        printed("s", "running with cell ID 4", &[]),
        call("w", "wait", json!({"cell_id": "4"})),
        ran("make", "built", 0),
        printed("w", "completed", &["built"]),
    ]);
    assert_eq!(
        outline(&session),
        [
            "exec _ -> Script running with cell ID 4",
            "wait _ ->  | exec_command make -> built"
        ]
    );
}

#[test]
fn a_computed_patch_and_an_image_come_from_their_events() {
    let changes = json!({"/shop/a": {"type": "update", "unified_diff": "@@ -3 +3 @@\n-x\n+y\n\n\nMoved to: /shop/b", "move_path": "/shop/b"}});
    let mut result = printed("s", "completed", &["{}"]);
    result.1["output"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "input_image", "image_url": IMAGE}));
    let (session, _) = read(&[
        script(
            "s",
            "text(await tools.apply_patch(p)); image(await tools.view_image({path}))",
        ),
        shown(
            json!({"type": "FileChange", "id": "exec-1", "changes": changes, "stdout": "Success."}),
        ),
        shown(json!({"type": "ImageView", "id": "exec-2", "path": "file:///shop/logo.png"})),
        result,
    ]);
    assert_eq!(
        outline(&session),
        ["apply_patch _ -> Success. | view_image /shop/logo.png -> [image]"]
    );
    let patch = session.calls().next().unwrap();
    let expected = "*** Begin Patch\n*** Update File: /shop/a\n*** Move to: /shop/b\n@@\n-x\n+y\n*** End Patch\n";
    assert_eq!(patch.args.parse::<String>().unwrap(), expected);
    assert_eq!(patch.diffs()[0].unified, "@@ -3 +3 @@\n-x\n+y\n".into());
}

#[test]
fn a_plain_script_that_yields_is_its_one_call_and_the_wait_has_the_rest() {
    let (session, _) = read(&[
        script(
            "s",
            "text((await tools.exec_command({cmd: 'make'})).output)",
        ),
        printed("s", "running with cell ID 4", &[]),
        call("w", "wait", json!({"cell_id": "4"})),
        ran("make", "no rule", 2),
        printed("w", "completed", &["no rule"]),
    ]);
    assert_eq!(
        outline(&session),
        [
            "exec_command make -> Script running with cell ID 4",
            "wait _ -> !2 no rule"
        ]
    );
}

#[test]
fn several_literal_calls_need_no_events() {
    let source =
        "const [a, b] = await Promise.all([tools.exec_command({cmd: 'a'}), tools.write_stdin({session_id: 7})]);
        text(b); text(a.output)";
    let polled = r#"{"chunk_id":"1","wall_time_seconds":0.1,"exit_code":3,"output":"no"}"#;
    let (session, _) = read(&[
        script("s", source),
        printed("s", "completed", &[polled, "1"]),
    ]);
    assert_eq!(
        outline(&session),
        ["exec_command a -> 1 | write_stdin _ -> !3 no"]
    );

    // Which call gave which text is unknown if one is missing, or if the script broke off.
    for (status, texts) in [
        ("completed", &["1"][..]),
        ("failed", &["1", "Script error:\nboom"]),
    ] {
        let (session, _) = read(&[script("s", source), printed("s", status, texts)]);
        assert!(session.calls().map(|call| &call.name).eq(["exec"]));
    }
}

#[test]
fn a_patch_in_a_here_document_is_a_patch() {
    let command = "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: a\n*** End Patch\nEOF\n";
    let patch = |name, args| {
        let (session, _) = read(&[call("c", name, args), output("c", "Success.")]);
        session
            .calls()
            .next()?
            .action
            .as_ref()?
            .text(Param::Patch)
            .map(ToString::to_string)
    };
    let expected = |path| {
        Some(format!(
            "*** Begin Patch\n*** Delete File: {path}\n*** End Patch\n"
        ))
    };
    assert_eq!(
        patch("exec_command", json!({"cmd": command, "workdir": "/api"})),
        expected("/api/a")
    );
    assert_eq!(
        patch(
            "shell_command",
            json!({"command": command, "workdir": "api"})
        ),
        expected("api/a")
    );
    assert_eq!(
        patch("shell", json!({"command": ["bash", "-lc", command]})),
        expected("a")
    );
    assert_eq!(
        patch("exec_command", json!({"cmd": format!("{command}make")})),
        None
    );
}
