//! OpenCode and zcode.

mod layouts;
mod read;
mod v2;
mod write;
mod zcode;

use std::cell::Cell;

use chatport::clients::{self, Store};
use chatport::ucf::{Block, Message, Notes, Session};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const TIME: i64 = 1_750_000_000_000;
const OPENCODE_DB: &str = ".local/share/opencode/opencode.db";
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// A home with one client's database.
struct Home {
    sandbox: Sandbox,
    client: &'static str,
    db: Connection,
    clock: Cell<i64>,
}

impl Home {
    fn opencode() -> Self {
        Self::new("opencode", OPENCODE_DB)
    }

    fn new(client: &'static str, database: &str) -> Self {
        let sandbox = Sandbox::new();
        let db = sandbox.database(database, &format!("{client}/schema.sql"));
        Self {
            sandbox,
            client,
            db,
            clock: TIME.into(),
        }
    }

    fn sql(&self, statements: &str) {
        self.db.execute_batch(statements).unwrap();
    }

    fn column(&self, query: &str) -> Vec<String> {
        self.db
            .prepare(query)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    fn session(&self, id: &str, title: &str) {
        if self.client == "opencode" {
            self.sql(
                "INSERT OR IGNORE INTO project VALUES ('global', '/', NULL, NULL, '[]', 1, 1)",
            );
        }
        let insert = "INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
                      VALUES (?1, 'global', 's', ?2, ?3, '1.2.3', ?4, ?4)";
        self.db
            .execute(
                insert,
                params![id, self.sandbox.project.to_str(), title, TIME],
            )
            .unwrap();
    }

    /// Adds a message, later than all before it. Its parts are `<id>.0`, `<id>.1` and so on.
    fn message(&self, session: &str, id: &str, mut info: Value, parts: &[Value]) {
        let time = self.clock.replace(self.clock.get() + 10);
        info["time"] = json!({"created": time});
        let insert = "INSERT INTO message (id, session_id, time_created, time_updated, data) VALUES (?1, ?2, ?3, ?3, ?4)";
        self.db
            .execute(insert, params![id, session, time, info.to_string()])
            .unwrap();
        let insert =
            "INSERT INTO part (id, message_id, session_id, time_created, time_updated, data)
                      VALUES (?1, ?2, ?3, ?4, ?4, ?5)";
        for (position, part) in parts.iter().enumerate().rev() {
            self.db
                .execute(
                    insert,
                    params![
                        format!("{id}.{position}"),
                        id,
                        session,
                        time,
                        part.to_string()
                    ],
                )
                .unwrap();
        }
    }

    fn user(&self, session: &str, id: &str, parts: &[Value]) {
        self.message(session, id, json!({"role": "user"}), parts);
    }

    fn reply(&self, session: &str, id: &str, parts: &[Value]) {
        self.message(
            session,
            id,
            json!({"role": "assistant", "providerID": "lab", "modelID": "big"}),
            parts,
        );
    }

    /// A prompt `u<name>` and its answer `a<name>`, which say their own ids.
    fn turn(&self, session: &str, name: &str) {
        self.user(session, &format!("u{name}"), &[text(&format!("u{name}"))]);
        self.reply(session, &format!("a{name}"), &[text(&format!("a{name}"))]);
    }

    fn store(&self) -> Box<dyn Store> {
        chatport::catalog::Source::new(
            clients::named(self.client).unwrap(),
            &self.sandbox.environment(),
            None,
        )
        .store
    }

    fn read(&self, id: &str) -> (Session, Notes) {
        let store = self.store();
        let mut notes = Notes::default();
        (
            crate::home::without_notice(
                store
                    .read(&store.find(id).unwrap().unwrap(), &mut notes)
                    .unwrap(),
            ),
            notes,
        )
    }

    /// The id and title of each listed session.
    fn listed(&self) -> Vec<String> {
        let store = self.store();
        let line = |entry| {
            Some(format!(
                "{1} {0}",
                store.summary(&entry).unwrap()?.title.unwrap(),
                entry.id
            ))
        };
        store
            .entries()
            .unwrap()
            .into_iter()
            .filter_map(line)
            .collect()
    }

    /// The arguments that port a session, given as UCF, to this client.
    fn port_args(&self, session: &Session) -> Vec<String> {
        let mut session = Session {
            cwd: self.sandbox.project.to_str().map(Into::into),
            ..session.clone()
        };
        session.id.get_or_insert("source".into());
        let mut ucf = Vec::new();
        chatport::ucf::json::write(&mut ucf, &session, chatport::ucf::json::Layout::OneLine)
            .unwrap();
        let file = self.sandbox.write("source.json", ucf);
        [
            "port",
            "--force",
            "--json",
            "-f",
            "json",
            "-t",
            self.client,
            "-s",
            file.to_str().unwrap(),
        ]
        .map(Into::into)
        .into()
    }

    /// Ports a session with `--validate`, and gives its new id.
    fn port(&self, session: &Session, flags: &[&str]) -> String {
        let args = self.port_args(session);
        let args: Vec<&str> = args
            .iter()
            .map(String::as_str)
            .chain(["--validate"])
            .chain(flags.to_vec())
            .collect();
        self.sandbox.json(&args)["sessions"][0]["targetId"]
            .as_str()
            .unwrap()
            .into()
    }

    fn refusal(&self) -> String {
        let output = self.sandbox.run(
            &self
                .port_args(&greeting())
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        );
        assert_eq!(output.code, Some(1));
        output.stdout + &output.stderr
    }

    fn records(&self, table: &str, session: &str) -> Vec<Value> {
        let rows = self.column(&format!(
            "SELECT data FROM {table} WHERE session_id = '{session}' ORDER BY id"
        ));
        rows.iter()
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn synthetic(text: &str) -> Value {
    json!({"type": "text", "text": text, "synthetic": true})
}

fn tool(name: &str, input: Value, output: &str, metadata: Value) -> Value {
    let state =
        json!({"status": "completed", "input": input, "output": output, "metadata": metadata});
    json!({"type": "tool", "tool": name, "callID": format!("call_{name}"), "state": state})
}

fn line(message: &Message) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => text.to_string(),
        Block::Reasoning(text) => format!("({text})"),
        Block::Call(call) => match &call.result {
            Some(result) => format!(
                "{} {} {}",
                call.name,
                if result.is_error { "!" } else { "=" },
                result.text
            ),
            None => format!("{} ?", call.name),
        },
    };
    match message {
        Message::Input(input) if message.prompt().is_some() => input.text().to_string(),
        Message::Input(input) => format!("{:?}: {}", input.author, input.text()),
        Message::Step(step) => {
            let stopped = step.interrupted.then(|| "stopped".into());
            step.blocks
                .iter()
                .map(block)
                .chain(stopped)
                .collect::<Vec<_>>()
                .join(" | ")
        }
        Message::Compaction(compaction) => format!("Summary: {}", compaction.text()),
    }
}

fn lines(session: &Session) -> Vec<String> {
    session.messages.iter().map(line).collect()
}

fn context(session: &Session) -> Vec<String> {
    session
        .context()
        .into_iter()
        .map(|at| line(&session.messages[at]))
        .collect()
}

/// The session `ses_1`, once `fill` has stored its messages.
fn session_of(fill: impl FnOnce(&Home)) -> (Session, Notes) {
    let home = Home::opencode();
    home.session("ses_1", "Cart");
    fill(&home);
    home.read("ses_1")
}

fn greeting() -> Session {
    session_of(|home| home.turn("ses_1", "1")).0
}

/// Every kind of message, and the calls that the screen draws in its own way.
fn rich() -> Session {
    let image = json!({"type": "file", "mime": "image/png", "url": format!("data:image/png;base64,{PIXEL}")});
    let mut look = tool(
        "read",
        json!({"filePath": "/logo.png"}),
        "An image",
        json!({}),
    );
    look["state"]["attachments"] = json!([image]);
    let patch =
        "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n@@\n-y\n+z\n*** End Patch";
    let fill = |home: &Home| {
        home.user(
            "ses_1",
            "m1",
            &[
                text("<task id=1> is my own prompt"),
                image.clone(),
                synthetic("a mentioned file"),
            ],
        );
        let calls = [
            json!({"type": "reasoning", "text": "Think\n"}),
            tool(
                "bash",
                json!({"command": "make"}),
                "broken\n",
                json!({"exit": 2}),
            ),
            tool(
                "edit",
                json!({"filePath": "/a", "oldString": "x", "newString": "y"}),
                "Edited",
                json!({}),
            ),
            tool(
                "apply_patch",
                json!({"patchText": patch}),
                "Patched",
                json!({}),
            ),
            tool(
                "todowrite",
                json!({"todos": [{"content": "Ship", "status": "in_progress"}]}),
                "Noted",
                json!({}),
            ),
            tool(
                "task",
                json!({"description": "Count", "prompt": "Go"}),
                "Two",
                json!({"sessionId": "ses_2"}),
            ),
            look,
        ];
        home.reply("ses_1", "m2", &calls);
        home.user(
            "ses_1",
            "m3",
            &[synthetic("Kept prompts"), json!({"type": "compaction"})],
        );
        let summary =
            json!({"role": "assistant", "parentID": "m3", "summary": true, "finish": "stop"});
        home.message("ses_1", "m4", summary, &[text("So far")]);
        let aborted = json!({"role": "assistant", "error": {"name": "MessageAbortedError"}});
        home.message("ses_1", "m5", aborted, &[text("Half")]);
        home.user(
            "ses_1",
            "m6",
            &[synthetic("<task id=\"ses_2\">done</task>")],
        );
        home.session("ses_2", "Count");
        home.turn("ses_2", "child");
    };
    session_of(fill).0
}
