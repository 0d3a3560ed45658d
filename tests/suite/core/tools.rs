//! Calls that the target has no one tool for: patches, lists of edits, polls, tasks and searches.

use chatport::clients::{CLIENTS, Client, WriteOptions};
use chatport::passes::{self, History, Keep};
use chatport::port::Options;
use chatport::ucf::dialect::Limits;
use chatport::ucf::{Block, Call, Diff, Json, Message, Notes, Param, Session, Step, ToolResult};
use serde_json::{Value, json};

use super::{PLAIN, answer, compaction, handed, log, prompt, session, step};
use crate::home::Home;
use crate::sandbox::Sandbox;

fn client(name: &str) -> &'static Client {
    CLIENTS.iter().find(|client| client.name == name).unwrap()
}

fn call(source: &str, name: &str, args: Value, output: &str) -> Call {
    let call = client(source).tools.call("id", name, Json::of(&args));
    Call {
        result: Some(ToolResult::new(None, output, false)),
        ..call
    }
}

fn with_result(mut call: Call, change: impl FnOnce(&mut ToolResult)) -> Call {
    change(call.result.as_mut().unwrap());
    call
}

fn patch(body: &str) -> Call {
    call(
        "codex",
        "apply_patch",
        json!(format!("*** Begin Patch\n{body}\n*** End Patch")),
        "Success.",
    )
}

fn recorded(call: Call, path: &str, unified: &str) -> Call {
    with_result(call, |result| {
        result.diffs.push(Diff {
            path: path.into(),
            unified: unified.into(),
        })
    })
}

/// A step for each call, as it has been read.
fn conversation(calls: impl IntoIterator<Item = Call>) -> Session {
    tidied(
        [prompt("p")]
            .into_iter()
            .chain(calls.into_iter().map(|call| step([call]))),
    )
}

fn tidied(messages: impl IntoIterator<Item = Message>) -> Session {
    let mut read = Session {
        cwd: Some("/shop".into()),
        ..session(messages)
    };
    passes::tidy(&mut read, "Test", &mut Notes::default());
    read
}

fn ported(source: Session, target: &str) -> Session {
    handed(
        source,
        History::default(),
        &Limits::new(client(target).tools),
    )
    .0
}

/// Each call's name and the texts of its action.
fn requests(session: &Session) -> Vec<String> {
    let request = |call: &Call| {
        let params = [
            Param::Command,
            Param::Path,
            Param::Old,
            Param::New,
            Param::Content,
            Param::Patch,
        ];
        let texts = params
            .into_iter()
            .filter_map(|param| call.action.as_ref()?.text(param));
        texts.fold(call.name.clone(), |line, text| format!("{line}|{text}"))
    };
    session.calls().map(request).collect()
}

fn results(session: &Session) -> Vec<&ToolResult> {
    session.calls().flat_map(|call| &call.result).collect()
}

const EVERYTHING: &str =
    "*** Add File: new.py\n+n\n*** Add File: empty\n*** Delete File: old one.py
*** Update File: a.py\n@@ def f\n k\n-x\n+y\n@@\n context alone\n@@\n-z
*** Update File: b.py\n*** Move to: lib/c.py\n@@\n-p\n+q";

#[test]
fn a_patch_becomes_a_call_for_each_file_or_hunk_in_one_step() {
    let copy = ported(conversation([patch(EVERYTHING)]), "dsh");
    let expected = [
        "write|new.py|n\n",
        "write|empty|",
        "bash|rm -- 'old one.py'",
        "edit|a.py|k\nx|k\ny",
        "edit|a.py|z\n|",
        "bash|mkdir -p -- lib && mv -- b.py lib/c.py",
        "edit|lib/c.py|p|q",
    ];
    assert_eq!(requests(&copy), expected);
    assert_eq!(copy.messages.len(), 2);
    assert_eq!(
        results(&copy)[0].text,
        "Applied, as change 1 of 7 in one call.".into()
    );
    assert_eq!(
        (&*copy.calls().last().unwrap().id, &results(&copy)[6].text),
        ("id", &"Success.".into())
    );
}

#[test]
fn every_client_gets_a_patch_in_its_own_tools_and_a_failed_one_as_failed() {
    let failed = with_result(patch(EVERYTHING), |result| {
        *result = ToolResult::new(None, "No such lines", true)
    });
    let unanswered = Call {
        result: None,
        ..patch(EVERYTHING)
    };
    for client in CLIENTS {
        for (call, is_error) in [
            (patch(EVERYTHING), false),
            (failed.clone(), true),
            (unanswered.clone(), true),
        ] {
            let home = Home::new();
            let report = home.port(
                home.original(&conversation([call])),
                client,
                Options::default(),
            );
            let copy = home.read(&report).0;
            assert_eq!(report.reason, None, "{}", client.name);
            let limits = home
                .source(client)
                .store
                .writer(&WriteOptions::default())
                .unwrap()
                .limits("/shop");
            assert!(
                copy.calls()
                    .all(|call| call.action.is_some() && limits.tools.knows(&call.name)),
                "{}",
                client.name
            );
            assert!(
                results(&copy)
                    .iter()
                    .all(|result| result.is_error == is_error),
                "{}",
                client.name
            );
            assert!(
                !is_error || results(&copy).iter().all(|result| result.diffs.is_empty()),
                "{}",
                client.name
            );
        }
    }
}

#[test]
fn a_target_that_edits_a_file_in_several_places_gets_one_call_for_it() {
    let copy = ported(conversation([patch(EVERYTHING)]), "pi");
    assert!(
        copy.calls()
            .map(|call| &call.name)
            .eq(["write", "write", "bash", "edit", "bash", "edit"])
    );
}

#[test]
fn each_edit_gets_its_own_hunk_of_the_recorded_diff() {
    let hunks = [
        "@@ -7,2 +7,2 @@\n k\n-x\n+y\n",
        "@@ -30,1 +30,1 @@\n-p\n+q\n",
    ];
    let call = recorded(
        patch("*** Update File: a\n@@\n j\n k\n-x\n+y\n@@\n-p\n+q"),
        "/shop/a",
        &hunks.concat(),
    );
    let copy = ported(conversation([call]), "dsh");
    assert_eq!(requests(&copy), ["edit|a|j\nk\nx|j\nk\ny", "edit|a|p|q"]);
    assert!(
        results(&copy)
            .iter()
            .map(|result| result.diffs[0].unified.to_string())
            .eq(hunks)
    );
}

#[test]
fn lines_appended_without_context_need_the_recorded_diff_and_cost_nothing_else() {
    let call = patch("*** Update File: a\n@@\n-x\n+y\n@@\n+end");
    let rest = "apply_patch|*** Begin Patch\n*** Update File: a\n@@\n+end\n*** End Patch\n";
    assert_eq!(
        requests(&ported(conversation([call.clone()]), "dsh")),
        ["edit|a|x|y", rest]
    );
    let call = recorded(call, "/shop/a", "@@ -1,2 +1,3 @@\n-x\n+y\n last\n+end\n");
    assert_eq!(
        requests(&ported(conversation([call]), "dsh")),
        ["edit|a|x\nlast|y\nlast\nend"]
    );
}

#[test]
fn an_edit_that_adds_lines_is_not_drawn_as_replacing_the_line_before() {
    let copy = ported(
        conversation([patch("*** Update File: a\n@@\n k\n+y")]),
        "claudecode",
    );
    assert_eq!(
        copy.calls().next().unwrap().diffs()[0].unified,
        "@@ -1 +1,2 @@\n k\n+y\n".into()
    );
}

#[test]
fn a_list_of_edits_becomes_edits_or_the_patch_that_was_recorded() {
    let edits =
        json!([{"old_string": "x", "new_string": "y"}, {"old_string": "p", "new_string": "q"}]);
    let claude = call(
        "claudecode",
        "MultiEdit",
        json!({"file_path": "/a", "edits": edits}),
        "Applied 2 edits",
    );
    let edits = json!([{"oldText": "x", "newText": "y"}, {"oldText": "p", "newText": "q"}]);
    let pi = call(
        "pi",
        "edit",
        json!({"path": "/a", "edits": edits}),
        "Replaced 2 blocks",
    );
    for list in [claude, pi] {
        assert_eq!(
            requests(&ported(conversation([list.clone()]), "dsh")),
            ["edit|/a|x|y", "edit|/a|p|q"]
        );
        assert!(
            ported(conversation([list.clone()]), "codex")
                .calls()
                .map(|call| call.foreign)
                .eq([true])
        );
        let list = recorded(list, "/a", "@@ -1 +1 @@\n-x p\n+y q\n");
        let expected =
            "apply_patch|*** Begin Patch\n*** Update File: /a\n@@\n-x p\n+y q\n*** End Patch\n";
        assert_eq!(requests(&ported(conversation([list]), "codex")), [expected]);
    }
}

#[test]
fn an_edit_in_a_notation_of_its_own_is_made_from_its_recorded_diff() {
    let edit = call(
        "omp",
        "edit",
        json!({"input": "[a#1F2E]\nPUT 1:\n+y"}),
        "Updated",
    );
    assert_eq!(
        requests(&ported(conversation([edit.clone()]), "claudecode")),
        ["edit"]
    );
    let edit = recorded(edit, "/a", "@@ -1 +1 @@\n-x\n+y\n");
    assert_eq!(
        requests(&ported(conversation([edit]), "claudecode")),
        ["Edit|/a|x|y"]
    );
}

fn started(output: &str) -> Call {
    call(
        "codex",
        "exec_command",
        json!({"cmd": "make"}),
        &format!("Process running with session ID 7\n{output}"),
    )
}

fn poll(typed: &str, output: &str, exit_code: Option<i64>) -> Call {
    let status = if exit_code.is_none() {
        "Process running with session ID 7\n"
    } else {
        ""
    };
    let poll = call(
        "codex",
        "write_stdin",
        json!({"session_id": 7, "chars": typed}),
        &format!("{status}{output}"),
    );
    with_result(poll, |result| {
        (result.exit_code, result.is_error) = (exit_code, exit_code > Some(0))
    })
}

#[test]
fn polls_give_their_output_and_exit_code_to_the_command() {
    let calls = [
        started("one\n"),
        poll("", "", None),
        poll("", "Sure? ", None),
        poll("y\n", "no", Some(2)),
    ];
    let copy = ported(conversation(calls), "dsh");
    assert_eq!(
        log(&copy),
        [
            "p",
            "+bash=one\nSure? \n[Typed into the command: \"y\\n\"]\nno"
        ]
    );
    assert_eq!(
        (results(&copy)[0].exit_code, results(&copy)[0].is_error),
        (Some(2), true)
    );
}

#[test]
fn words_beside_a_poll_join_the_next_reply() {
    let waiting = step([
        Block::Text("Waiting.".into()),
        poll("", "two", Some(0)).into(),
    ]);
    let copy = ported(
        tidied([
            prompt("p"),
            step([started("one ")]),
            waiting,
            answer("Done."),
        ]),
        "dsh",
    );
    assert_eq!(log(&copy), ["p", "+bash=one two", "Waiting.\n\nDone."]);
}

#[test]
fn a_digest_names_the_files_of_a_split_patch_but_not_of_a_failed_one() {
    let failed = with_result(patch("*** Add File: never\n+x"), |result| {
        result.is_error = true
    });
    let calls = step([patch("*** Add File: a\n+x\n*** Delete File: b"), failed]);
    let source = tidied([prompt("p"), calls, answer(&"a".repeat(20_000))]);
    let history = History {
        max_tokens: Some(4000),
        ..History::default()
    };
    let copy = handed(source, history, &Limits::new(client("dsh").tools)).0;
    assert!(
        log(&copy)
            .pop()
            .unwrap()
            .ends_with("Files changed, latest first:\n- b\n- a")
    );
}

#[test]
fn output_that_was_read_after_other_work_says_so() {
    let other = call("codex", "exec_command", json!({"cmd": "ls"}), "a");
    let copy = ported(
        conversation([started("one"), other, poll("", "two", Some(0))]),
        "dsh",
    );
    let late = "+bash=one\n[The command was still running. The rest was read after some of the calls below.]\ntwo";
    assert_eq!(log(&copy), ["p", late, "+bash=a"]);
}

#[test]
fn a_poll_stays_in_a_later_turn_or_where_output_would_be_cut() {
    let large = "x".repeat(40_000);
    let later = tidied([
        prompt("p"),
        step([started("")]),
        prompt("q"),
        step([poll("", "two", Some(0))]),
    ]);
    for source in [
        later,
        conversation([started(&large), poll("", &large, Some(0))]),
    ] {
        let copy = ported(source.clone(), "dsh");
        assert!(
            results(&copy)
                .iter()
                .map(|result| &result.text)
                .eq(results(&source).iter().map(|result| &result.text))
        );
    }
}

#[test]
fn a_script_that_waits_for_a_poll_is_folded_twice_and_keeps_its_interruption() {
    let yielded = with_result(poll("", "", None), |result| {
        result.text = "Script running with cell ID 4".into()
    });
    let wait = call(
        "codex",
        "wait",
        json!({"cell_id": "4"}),
        "Process running with session ID 7\ntwo",
    );
    let mut source = conversation([started("one\n"), yielded, wait]);
    source.messages[3].step_mut().unwrap().interrupted = true;
    let copy = ported(source, "dsh");
    assert_eq!(
        log(&copy),
        ["p", "+bash=Process running with session ID 7\none\ntwo"]
    );
    assert!(copy.messages[1].step().unwrap().interrupted);
}

fn create(number: usize, subject: &str) -> Call {
    let args = json!({"subject": subject, "description": "With care", "activeForm": "Working"});
    call(
        "claudecode",
        "TaskCreate",
        args,
        &format!("Task #{number} created successfully: {subject}"),
    )
}

fn update(id: &str, status: &str) -> Call {
    call(
        "claudecode",
        "TaskUpdate",
        json!({"taskId": id, "status": status}),
        "Updated",
    )
}

fn lists(session: &Session) -> Vec<Option<String>> {
    let list = |call: &Call| {
        let todos = call
            .action
            .as_ref()?
            .todos()
            .iter()
            .map(|todo| format!("{} {:?}", todo.content, todo.status));
        Some(todos.collect::<Vec<_>>().join(", "))
    };
    session.calls().map(list).collect()
}

#[test]
fn each_change_to_a_task_is_the_whole_todo_list() {
    let refused = with_result(update("2", "completed"), |result| result.is_error = true);
    let calls = [
        create(1, "A"),
        create(2, "B"),
        refused,
        update("9", "completed"),
        update("2", "in_progress"),
    ];
    let copy = ported(
        conversation(calls.into_iter().chain([update("1", "deleted")])),
        "dsh",
    );
    let expected = [
        Some("A: With care Pending"),
        Some("A Pending, B: With care Pending"),
        None,
        None,
        Some("A Pending, B InProgress"),
        Some("B InProgress"),
    ];
    assert!(
        lists(&copy).iter().map(Option::as_deref).eq(expected),
        "{:?}",
        lists(&copy)
    );
    assert_eq!(copy.calls().last().unwrap().name, "todo_write");
}

#[test]
fn a_merge_into_a_todo_list_is_the_whole_list() {
    let todos = json!([{"id": "a", "content": "A", "status": "pending"}, {"id": "b", "content": "B", "status": "pending"}]);
    let set = call(
        "grok",
        "todo_write",
        json!({"merge": false, "todos": todos}),
        "ok",
    );
    let merge = call(
        "grok",
        "todo_write",
        json!({"todos": [{"id": "b", "status": "completed"}]}),
        "ok",
    );
    assert_eq!(
        lists(&conversation([set, merge]))[1].as_deref(),
        Some("A Pending, B Completed")
    );
}

#[test]
fn a_long_task_list_is_not_repeated() {
    let source = conversation((1..=500).map(|number| create(number, "A")));
    let sizes: Vec<usize> = source
        .calls()
        .flat_map(|call| &call.action)
        .map(|action| action.todos().len())
        .collect();
    assert_eq!(sizes, (1..=64).chain([500]).collect::<Vec<_>>());
}

#[test]
fn open_tasks_reach_a_digest_past_a_summary_but_not_past_a_clear() {
    let digest = |summary| {
        let tasks = step([
            create(1, "Done"),
            create(2, "Round the tax"),
            update("1", "completed"),
        ]);
        let source = tidied([
            prompt("p"),
            tasks,
            compaction(Some(summary), &[], &[]),
            prompt("q"),
            answer(&"a".repeat(20_000)),
        ]);
        let copy = handed(
            source,
            History {
                max_tokens: Some(4000),
                ..History::default()
            },
            &PLAIN,
        )
        .0;
        log(&copy).pop().unwrap()
    };
    assert!(digest("We began.").ends_with("Open todos:\n- Round the tax"));
    assert!(!digest("").contains("Round the tax"));

    let summary = handed(
        conversation([create(1, "A")]),
        History {
            keep: Keep::Summary,
            ..History::default()
        },
        &PLAIN,
    )
    .0;
    assert!(
        log(&summary)
            .pop()
            .unwrap()
            .ends_with("Open todos:\n- A: With care")
    );
}

#[test]
fn a_search_with_options_and_a_powershell_script_are_the_commands_that_ran() {
    let command = |name, args| {
        requests(&ported(
            conversation([call("claudecode", name, args, "ok")]),
            "dsh",
        ))
        .remove(0)
    };
    let search = json!({"pattern": "-a b", "path": "src", "output_mode": "content", "-A": 5, "-i": true, "head_limit": 9});
    assert_eq!(
        command("Grep", search),
        "bash|rg --hidden -n -A5 -i -- '-a b' src | head -n 9"
    );
    let search = json!({"pattern": "a", "type": "py", "glob": "x,y", "-C": 2});
    assert_eq!(
        command("Grep", search),
        "bash|rg --hidden -l --type py --glob x --glob y -- a"
    );
    assert_eq!(
        command("Grep", json!({"pattern": "a", "unheard_of": 1})),
        "Grep"
    );
    assert_eq!(
        command("PowerShell", json!({"command": "gci 'a' | $x"})),
        r"bash|pwsh -Command 'gci '\''a'\'' | $x'"
    );
}

#[test]
fn a_port_to_the_same_client_keeps_such_calls_as_they_are() {
    let search = call("claudecode", "Grep", json!({"pattern": "a", "-A": 1}), "ok");
    let script = call("claudecode", "PowerShell", json!({"command": "gci"}), "ok");
    let sources = [
        (
            "claudecode",
            conversation([create(1, "A"), update("1", "completed"), search, script]),
        ),
        (
            "codex",
            conversation([started(""), poll("", "two", Some(0)), patch(EVERYTHING)]),
        ),
    ];
    for (name, source) in sources {
        let home = Home::new();
        let source = Session {
            source: Some(name.into()),
            ..source
        };
        let copy = home
            .read(&home.port(home.original(&source), client(name), Options::default()))
            .0;
        let written = |session: &Session| {
            Vec::from_iter(session.calls().map(|call| (call.name.clone(), call.kind())))
        };
        assert_eq!(written(&copy), written(&source));
    }
}

#[test]
fn reasoning_that_was_cut_off_leaves_an_aborted_turn() {
    let stopped = |blocks| {
        Message::Step(Step {
            interrupted: true,
            blocks,
            ..Step::default()
        })
    };
    let copy = ported(
        tidied([
            prompt("p"),
            stopped(vec![Block::Reasoning("hm".into())]),
            prompt("q"),
        ]),
        "dsh",
    );
    assert_eq!(
        copy.messages,
        [prompt("p"), stopped(Vec::new()), prompt("q")]
    );
}

#[test]
fn every_export_shows_an_aborted_turn() {
    let sandbox = Sandbox::new();
    let messages = json!([{"role": "user", "text": "Stop"}, {"role": "assistant", "blocks": [], "interrupted": true}]);
    let file = sandbox.write(
        "in.json",
        json!({"version": 2, "messages": messages}).to_string(),
    );
    let export = |format| {
        sandbox.ok(&[
            "port",
            "-s",
            file.to_str().unwrap(),
            "-t",
            format,
            "-o",
            "-",
        ])
    };
    assert!(export("markdown").ends_with("Assistant\n\n*Interrupted by the user.*\n\n"));
    assert!(export("html").contains("Interrupted by the user."));
    assert!(export("claude").ends_with("<assistant interrupted=\"true\">\n</assistant>\n"));
    let (copy, notes) = super::read(export("json")).unwrap();
    assert!(
        matches!(&copy.messages[1], Message::Step(step) if step.interrupted && step.blocks.is_empty())
    );
    assert_eq!(notes, Notes::default());
}
