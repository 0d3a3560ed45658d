use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{codex_session, column, id, three_sessions};
use crate::home::Home;
use crate::sandbox::Sandbox;

struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
    serial: u32,
}

impl Server {
    fn start(sandbox: &Sandbox) -> Self {
        let mut child = sandbox
            .command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut server = Self {
            answers: BufReader::new(child.stdout.take().unwrap()),
            child,
            serial: 0,
        };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(
            server.request("initialize", hello)["result"]["serverInfo"]["name"],
            "chatport"
        );
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The very next line of stdout must be the answer.
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.serial += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.serial, "method": method, "params": params}));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(answer["id"], self.serial);
        answer
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        match answer["result"]["content"][0]["text"].as_str() {
            Some(text) if answer["result"]["isError"] != true => {
                Ok(serde_json::from_str(text).unwrap())
            }
            _ => Err(answer.to_string()),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let status = self.child.wait().unwrap();
        assert!(status.success() || std::thread::panicking());
    }
}

#[test]
fn list_is_paged_and_sees_sessions_that_began_after_the_server() {
    let sandbox = three_sessions();
    let mut server = Server::start(&sandbox);
    let first = server.call("list", json!({"limit": 2})).unwrap();
    assert_eq!(column(&first["sessions"], "id"), [id(3), id(2)]);
    let last = server
        .call("list", json!({"limit": 2, "offset": first["nextOffset"]}))
        .unwrap();
    assert!(column(&last["sessions"], "id") == [id(1)] && last["nextOffset"].is_null());
    codex_session(&sandbox, 4, &sandbox.project, "A new one");
    assert_eq!(
        column(
            &server.call("list", json!({"here": true})).unwrap()["sessions"],
            "id"
        ),
        [id(4), id(2), id(1)]
    );
    assert!(
        server
            .call("list", json!({"source": "nobody"}))
            .unwrap_err()
            .contains("claudecode")
    );
}

#[test]
fn the_pages_of_read_add_up_to_the_whole_and_none_is_over_the_bound() {
    let sandbox = Sandbox::new();
    codex_session(
        &sandbox,
        1,
        &sandbox.project,
        &format!("{} the otter", "四舍五入🙂".repeat(6000)),
    );
    let mut server = Server::start(&sandbox);
    let mut whole = String::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let mut page = server
            .call(
                "read",
                json!({"id": "019cb801", "offset": offset, "limit": u64::MAX}),
            )
            .unwrap();
        assert!(page["text"].as_str().unwrap().len() <= 40_000);
        whole += page["text"].as_str().unwrap();
        offset = page["nextOffset"].take();
    }
    assert_eq!(whole, sandbox.ok(&["port", "-t", "claude"]));
    let near = server
        .call(
            "read",
            json!({"id": id(1), "find": "the otter", "limit": 200}),
        )
        .unwrap();
    assert!(near["text"].as_str().unwrap().contains("🙂 the otter"));
    assert_eq!(
        server
            .call("read", json!({"id": id(1), "offset": u64::MAX}))
            .unwrap()["text"],
        ""
    );
}

#[test]
fn no_tool_lets_a_secret_out() {
    let sandbox = Sandbox::new();
    let token = "Zq8Lm3Vx7Rt2Kp9Wn4Hs6Jd1Fb5Gc0YaEuIo";
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    let key = format!(
        "-----BEGIN {0}-----\n{1}-----END {0}-----",
        "PRIVATE KEY",
        format!("{line}\n").repeat(8)
    );
    codex_session(
        &sandbox,
        1,
        &sandbox.project,
        &format!("Use ghp_{token} to deploy\n{key}\nthe otter"),
    );
    let mut server = Server::start(&sandbox);
    let calls = [
        ("list", json!({})),
        ("search", json!({"text": "deploy"})),
        ("search", json!({"text": "the otter"})),
        ("read", json!({"id": id(1)})),
        ("port", json!({"id": id(1), "to": "codex"})),
        ("port", json!({"id": id(1), "to": "json"})),
    ];
    for (tool, arguments) in calls {
        let answer = server.call(tool, arguments).unwrap().to_string();
        assert!(
            answer.contains("secret removed") && !answer.contains(token) && !answer.contains(line),
            "{answer}"
        );
    }
    assert_eq!(
        server.call("search", json!({"text": &line[..20]})).unwrap()["sessions"],
        json!([])
    );
    assert!(
        sandbox
            .files("shop")
            .into_values()
            .all(|bytes| !String::from_utf8(bytes).unwrap().contains(token))
    );
}

#[test]
fn port_needs_force_for_a_guarded_store() {
    let Home(sandbox) = Home::new();
    codex_session(&sandbox, 1, &sandbox.project, "Fix it");
    let mut server = Server::start(&sandbox);
    assert!(
        server
            .call("port", json!({"id": id(1), "to": "zcode"}))
            .unwrap_err()
            .contains("force")
    );
    server
        .call(
            "port",
            json!({"id": id(1), "to": "zcode", "force": true, "dry_run": true}),
        )
        .unwrap_err();
    server
        .call(
            "port",
            json!({"id": id(1), "to": "zcode", "force": true, "dryRun": true}),
        )
        .unwrap();
    assert_eq!(sandbox.json(&["list", "zcode", "--json"]), json!([]));
    let outcome = server
        .call("port", json!({"id": id(1), "to": "zcode", "force": true}))
        .unwrap();
    assert_eq!(outcome["sessions"][0]["status"], "written");
    assert_eq!(
        sandbox.port(&["-s", &id(1), "-t", "zcode"])["status"],
        "unchanged"
    );
}

#[test]
fn an_export_takes_no_path_and_replaces_no_file() {
    let sandbox = three_sessions();
    let mine = sandbox.write("shop/add-a-coupon-field.md", "mine");
    let mut server = Server::start(&sandbox);
    server
        .call("port", json!({"id": id(2), "to": "markdown", "out": mine}))
        .unwrap_err();
    let outcome = server
        .call("port", json!({"id": id(2), "to": "markdown"}))
        .unwrap();
    assert_eq!(
        outcome["sessions"][0]["path"],
        json!(sandbox.project.join("add-a-coupon-field-2.md"))
    );
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "mine");
}

#[test]
fn search_takes_several_words_and_read_the_turn_that_it_names() {
    let sandbox = three_sessions();
    let mut server = Server::start(&sandbox);
    let found = server
        .call("search", json!({"words": ["partial", "refunds", "herons"]}))
        .unwrap();
    assert_eq!(column(&found["sessions"], "id"), [id(3)]);
    let turn = found["sessions"][0]["snippet"]["turn"].to_string();
    let page = server
        .call("read", json!({"id": id(3), "turns": turn, "noTools": true}))
        .unwrap();
    assert_eq!(
        page["text"],
        sandbox.ok(&[
            "port",
            "-s",
            &id(3),
            "-t",
            "claude",
            "--turns",
            "3",
            "--no-tools"
        ])
    );
    let first = server
        .call("search", json!({"text": "refunds", "limit": 2}))
        .unwrap();
    assert_eq!(first["nextOffset"], 2);
    assert!(
        server
            .call("search", json!({}))
            .unwrap_err()
            .contains("no text")
    );
    assert!(
        server
            .call("read", json!({"id": id(3), "turns": "x"}))
            .unwrap_err()
            .contains("3..5")
    );
}

#[test]
fn read_sees_a_session_change_between_two_pages() {
    let sandbox = three_sessions();
    let mut server = Server::start(&sandbox);
    for prompt in ["About herons", "About otters too"] {
        codex_session(&sandbox, 1, &sandbox.project, prompt);
        let page = server
            .call("read", json!({"id": id(1), "limit": 100}))
            .unwrap();
        assert!(page["text"].as_str().unwrap().contains(prompt));
    }
}
