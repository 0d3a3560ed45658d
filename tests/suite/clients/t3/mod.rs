//! T3 Code and Synara.

mod read;
mod write;

use std::cell::Cell;

use chatport::clients::{self, Store};
use chatport::ucf::{Block, Message, Notes, Session, Timestamp};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// An app's database in a sandbox. Each row that is added is a second later than the one before.
struct App {
    name: &'static str,
    sandbox: Sandbox,
    database: Connection,
    seconds: Cell<i64>,
}

impl App {
    fn new(name: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let database = sandbox.database(
            &format!(".{name}/userdata/state.sqlite"),
            &format!("{name}/schema.sql"),
        );
        Self {
            name,
            sandbox,
            database,
            seconds: Cell::new(0),
        }
    }

    /// With the project `shop` and its thread `t`.
    fn with_thread(name: &'static str) -> Self {
        let app = Self::new(name);
        app.sql(&format!(
            "INSERT INTO projection_projects VALUES ('shop', '{}', NULL)",
            app.sandbox.project.display()
        ));
        app.thread("t");
        app
    }

    fn sql(&self, statements: &str) {
        self.database.execute_batch(statements).unwrap();
    }

    fn column(&self, query: &str) -> Vec<String> {
        self.database
            .prepare(query)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    fn tick(&self) -> String {
        self.seconds.set(self.seconds.get() + 1);
        Timestamp(1_772_618_400_000 + self.seconds.get() * 1000).to_string()
    }

    fn thread(&self, id: &str) {
        let insert = "INSERT INTO projection_threads (thread_id, project_id, title, created_at, updated_at) \
                      VALUES (?1, 'shop', 'Fix the tax', ?2, ?2)";
        self.database.execute(insert, [id, &self.tick()]).unwrap();
    }

    fn say(&self, thread: &str, role: &str, text: &str) {
        let insert = "INSERT INTO projection_thread_messages (thread_id, message_id, role, text, created_at) \
                      VALUES (?1, ?4, ?2, ?3, ?4)";
        self.database
            .execute(insert, [thread, role, text, &self.tick()])
            .unwrap();
    }

    fn act(&self, kind: &str, summary: &str, payload: Value) {
        let insert = "INSERT INTO projection_thread_activities VALUES ('t', ?1, ?2, ?3, ?4)";
        self.database
            .execute(insert, [kind, summary, &payload.to_string(), &self.tick()])
            .unwrap();
    }

    fn event(&self, stream: &str, kind: &str, payload: Value) {
        let insert = "INSERT INTO orchestration_events VALUES (NULL, ?4, ?5, ?1, ?6, ?2, ?4, 'client', ?3, '{}')";
        let aggregate = kind.split('.').next();
        let values = params![
            stream,
            kind,
            payload.to_string(),
            self.tick(),
            aggregate,
            self.seconds.get()
        ];
        self.database.execute(insert, values).unwrap();
    }

    fn send(&self, id: &str, role: &str, text: &str, streaming: bool) {
        let time = self.tick();
        let payload = json!({"threadId": "t", "messageId": id, "role": role, "text": text, "turnId": null,
            "streaming": streaming, "createdAt": time, "updatedAt": time});
        self.event("t", "thread.message-sent", payload);
    }

    fn store(&self) -> Box<dyn Store> {
        chatport::catalog::Source::new(
            clients::named(self.name).unwrap(),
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

    fn listed(&self) -> Vec<String> {
        let store = self.store();
        let entries = store.entries().unwrap().into_iter();
        entries
            .filter(|entry| store.summary(entry).unwrap().is_some())
            .map(|entry| entry.id)
            .collect()
    }

    fn pretend_to_run(&self) {
        let runtime = json!({"version": 1, "pid": std::process::id()});
        self.sandbox.write(
            &format!(".{}/userdata/server-runtime.json", self.name),
            runtime.to_string(),
        );
    }
}

/// A line for each message.
fn outline(session: &Session) -> Vec<String> {
    let block = |block: &Block| match block {
        Block::Text(text) => text.to_string(),
        Block::Reasoning(text) => format!("({text})"),
        Block::Call(call) => {
            let subject = call
                .action
                .as_ref()
                .and_then(|action| action.subject())
                .map(ToString::to_string);
            let name = call
                .kind()
                .map_or_else(|| call.name.clone(), |kind| format!("{kind:?}"));
            let result = call
                .result
                .as_ref()
                .map(|result| format!("{} {}", result.exit_status(), result.text));
            format!(
                "{name}[{}] -> {}",
                subject.unwrap_or_default(),
                result.unwrap_or_else(|| "nothing".into())
            )
        }
    };
    let line = |message: &Message| match message {
        Message::Input(input) => format!("{:?}: {}", input.author, input.text()),
        Message::Step(step) => step
            .blocks
            .iter()
            .map(block)
            .collect::<Vec<_>>()
            .join(" | "),
        Message::Compaction(compaction) => format!("Compaction: {}", compaction.text()),
    };
    session.messages.iter().map(line).collect()
}
