//! Lists, searches and bulk runs take a conversation once.

use super::*;

fn statuses(home: &Home, target: &str) -> Vec<String> {
    let outcome = home
        .0
        .json(&["port", "--all", "--force", "--json", "-t", target]);
    let reports = outcome["sessions"].as_array().unwrap().iter();
    let line =
        |report: &Value| format!("{} {}", report["source"], report["status"]).replace('"', "");
    reports.map(line).collect()
}

#[test]
fn a_table_shows_the_furthest_session_with_its_route_and_json_keeps_all() {
    let home = Home::new();
    let (first, second) = home.away(client("claudecode"), client("codex"));
    home.hop(&second, client("dsh"));
    for command in [&["list"][..], &["search", "Turn 1"]] {
        let table = home.0.ok(command);
        assert_eq!(table.matches("Tax").count(), 1, "{table}");
        assert!(
            table.contains(&second.1) && table.contains("claudecode → codex"),
            "{table}"
        );

        let rows = home.0.json(&[command, &["--json"]].concat());
        let rows = rows.as_array().unwrap();
        assert_eq!(rows.len(), 3);
        assert!(
            rows.iter().all(|row| row["conversation"] == first.1
                && row["superseded"] == (row["id"] != second.1))
        );
    }
    assert!(home.0.ok(&["list", "claudecode"]).contains(&first.1));
}

#[test]
fn a_bulk_run_takes_the_furthest_session_and_comes_to_rest() {
    let home = Home::new();
    let (first, _) = home.away(client("claudecode"), client("codex"));
    assert_eq!(
        statuses(&home, "pi"),
        ["claudecode skipped", "codex written"]
    );
    assert_eq!(
        statuses(&home, "claudecode"),
        ["codex updated", "pi skipped"]
    );
    assert_eq!(home.turns(&first), [1, 2, 3]);
    let before = home.contents();
    for target in ["codex", "pi", "claudecode"] {
        statuses(&home, target);
    }
    assert!(home.contents() == before);
}

#[test]
fn two_sessions_that_diverged_are_not_both_appended_to_one() {
    let home = Home::new();
    let (first, _) = home.away(client("claudecode"), client("codex"));
    let (third, _) = home.hop(&first, client("pi"));
    home.say(&third, 4);
    let mut done = statuses(&home, "claudecode").concat();
    done.retain(|letter| letter != ' ');
    assert!(
        ["codexupdatedpiwritten", "codexwrittenpiupdated"].contains(&&*done),
        "{done}"
    );
    assert!([vec![1, 2, 3], vec![1, 4]].contains(&home.turns(&first)));
}

#[test]
fn a_session_that_is_only_the_beginning_of_its_fork_is_shown_by_that() {
    const FORK: &str = "bbbbbbbb-0000-4000-8000-000000000001";
    for name in ["claudecode", "codex", "pi"] {
        let home = Home::new();
        let first = home.begin(client(name));
        let path = home.locate(&first).1.path;
        let log = fs::read_to_string(&path).unwrap().replace(&first.1, FORK);
        let parent = format!(
            r#""forked_from_id":"{0}","parentSession":"{0}","cwd":"#,
            first.1
        );
        home.0.write(
            &path.to_str().unwrap().replace(&first.1, FORK),
            log.replacen(r#""cwd":"#, &parent, 1),
        );
        assert_eq!(home.shown().len(), 1, "{name}");

        let fork = Place(first.0, FORK.into());
        home.say(&fork, 2);
        assert_eq!(home.shown(), [fork], "{name}");
        let mut done = statuses(&home, "dsh");
        done.sort();
        assert_eq!(done, [format!("{name} skipped"), format!("{name} written")]);
        home.say(&first, 3);
        assert_eq!(home.shown().len(), 2, "{name}");
    }
}

#[test]
fn a_threads_own_session_leads_back_to_the_original() {
    let home = Home::new();
    let (first, thread) = home.away(client("pi"), client("t3"));
    let binding = home.source(thread.0).store.bindings().unwrap().remove(0);
    let native = Place(client(binding.client), binding.session);
    assert_eq!(home.hop(&native, first.0).0, first);
    assert_eq!(home.turns(&first), [1, 2, 3]);
}

#[test]
fn a_session_that_stopped_at_a_limit_is_marked_until_it_goes_on() {
    let time = Timestamp::now();
    for (home, own, _) in pairs().filter(|(_, own, _)| own.name != "t3") {
        let first = home.begin(own);
        let path = home.locate(&first).1.path;
        let last = |key: &str| -> Value {
            let log = fs::read_to_string(&path).unwrap();
            let records = log
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap());
            records
                .map(|mut record| record[key].take())
                .rfind(Value::is_string)
                .unwrap()
        };
        let add = |path: &std::path::Path, record: Value| {
            append_to(path, format!("{record}\n").as_bytes())
        };
        match own.name {
            "claudecode" => add(
                &path,
                json!({"type": "assistant", "uuid": "e", "parentUuid": last("uuid"), "timestamp": time,
                "isApiErrorMessage": true, "error": "rate_limit",
                "message": {"role": "assistant", "model": "<synthetic>", "content": [{"type": "text", "text": "Limit reached"}]}}),
            ),
            "codex" => add(
                &path,
                json!({"timestamp": time, "type": "event_msg",
                "payload": {"type": "task_complete", "error": {"codex_error_info": "usage_limit_exceeded"}}}),
            ),
            "pi" | "omp" => add(
                &path,
                json!({"type": "message", "id": "e", "parentId": last("id"), "timestamp": time,
                "message": {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "429 {}"}}),
            ),
            "grok" => add(
                &path.join("updates.jsonl"),
                json!({"timestamp": time.0 / 1000,
                "params": {"update": {"sessionUpdate": "turn_completed", "stop_reason": "rate_limit"}}}),
            ),
            "dsh" => {
                let log = String::from_utf8(zstd::decode_all(&*fs::read(&path).unwrap()).unwrap())
                    .unwrap();
                let log = log.replace(
                    r#"{"kind":"completed"}"#,
                    r#"{"kind":"error","error":{"code":"QUOTA"}}"#,
                );
                fs::write(&path, zstd::encode_all(log.as_bytes(), 1).unwrap()).unwrap();
            }
            _ => {
                let database = rusqlite::Connection::open(&path).unwrap();
                let error = r#"json_set(data, '$.error', json('{"status":429,"name":"APIError","data":{"statusCode":429}}'))"#;
                for table in ["message", "session_message"] {
                    let _ = database.execute(&format!("UPDATE {table} SET data = {error}"), []);
                }
            }
        }
        assert!(home.0.ok(&["list"]).contains("[limit] Tax"), "{own:?}");
        assert_eq!(home.0.json(&["list", "--json"])[0]["stoppedAtLimit"], true);
        home.say(&first, 2);
        assert!(!home.0.ok(&["list"]).contains("[limit]"), "{own:?}");
    }
}
