//! One conversation that moves between clients, and comes back.

mod appends;
mod lists;
mod random;
mod resume;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use chatport::clients::{self, Append, Client, Entry, Existing, WriteOptions};
use chatport::passes;
use chatport::port::{Options, Original, Report, Source, Status};
use chatport::ucf::{
    Action, Author, Block, Call, Input, Json, Message, Notes, Param, Ready, Session, Step,
    Timestamp, ToolKind, ToolResult,
};
use serde_json::{Value, json};

use crate::home::{Home, homes};

/// A session in a client's own store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Place(&'static Client, String);

fn client(name: &str) -> &'static Client {
    clients::named(name).unwrap()
}

/// Neither could be run, so neither is appended to.
fn takes_appends(client: &Client) -> bool {
    !["zcode", "synara"].contains(&client.name)
}

/// Each client that is appended to, with a fresh home and another client to hop to.
fn pairs() -> impl Iterator<Item = (Home, &'static Client, &'static Client)> {
    let partner = |own: &Client| client(if own.name == "pi" { "omp" } else { "pi" });
    let homes = homes().filter(|(client, _)| takes_appends(client));
    homes.map(move |(own, home)| (home, own, partner(own)))
}

/// A time that is later than all before it, and earlier than all after.
fn tick() -> Option<Timestamp> {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(2));
    pause();
    Some(Timestamp::now()).inspect(|_| pause())
}

/// A prompt, a command and an answer.
fn turn(prompt: &str, answer: &str) -> Vec<Message> {
    let input = Input::new(Author::Human, tick(), prompt);
    let time = tick();
    let call = Call {
        action: Some(Action::new(ToolKind::Shell).with(Param::Command, "ls")),
        result: Some(ToolResult::new(tick(), "cart.py", false)),
        ..Call::new("call_1", "sh", Json::default())
    };
    let step = |time, block: Block| {
        Message::Step(Step {
            time,
            blocks: vec![block],
            ..Step::default()
        })
    };
    vec![
        Message::Input(input),
        step(time, call.into()),
        step(tick(), Block::Text(answer.into())),
    ]
}

fn numbered(number: usize) -> Vec<Message> {
    turn(&format!("Turn {number}"), &format!("Done {number}"))
}

fn append_to(path: &std::path::Path, bytes: &[u8]) {
    fs::File::options()
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

impl Home {
    /// A session of the user's own, of which no journal knows.
    fn begin_with(&self, client: &'static Client, messages: Vec<Message>) -> Place {
        let session = Session {
            title: Some("Tax".into()),
            messages,
            ..Session::default()
        };
        let as_typed = Options {
            redact: Some(false),
            ..Options::default()
        };
        let report = self.port(self.original(&session), client, as_typed);
        self.lose_journals();
        Place(client, report.target_id.unwrap())
    }

    fn begin(&self, client: &'static Client) -> Place {
        self.begin_with(client, numbered(1))
    }

    fn lose_journals(&self) {
        let is_ours = |path: &PathBuf| {
            path.iter()
                .any(|name| name == ".chatport" || name == "chatport")
        };
        for path in self.0.files("").into_keys().filter(is_ours) {
            fs::remove_file(path).unwrap();
        }
    }

    fn locate(&self, Place(client, id): &Place) -> (Source, Entry) {
        let source = self.source(client);
        let entry = source.store.find(id).unwrap().unwrap();
        (source, entry)
    }

    fn session(&self, place: &Place) -> Session {
        let (source, entry) = self.locate(place);
        source.read(&entry, &mut Notes::default()).unwrap()
    }

    /// The numbers of its turns.
    fn turns(&self, place: &Place) -> Vec<usize> {
        let session = self.session(place);
        let prompts = session.messages.iter().filter_map(Message::prompt);
        let number = |prompt: &Input| prompt.text().decode().strip_prefix("Turn ")?.parse().ok();
        prompts.filter_map(number).collect()
    }

    fn hop_with(&self, from: &Place, to: &'static Client, options: Options) -> (Place, Report) {
        let (source, entry) = self.locate(from);
        let report = self.port(Original::Stored(&source, entry), to, options);
        assert_ne!(
            report.status,
            Status::Failed,
            "{from:?} to {to:?}: {:?}",
            report.reason
        );
        (Place(to, report.target_id.clone().unwrap()), report)
    }

    fn hop(&self, from: &Place, to: &'static Client) -> (Place, Report) {
        self.hop_with(from, to, Options::default())
    }

    fn say(&self, place: &Place, number: usize) {
        assert!(self.add(place, numbered(number), Vec::new()), "{place:?}");
    }

    /// Adds messages as the client would, behind chatport's back. The lab has the real clients do this.
    fn add(&self, place: &Place, messages: Vec<Message>, children: Vec<Session>) -> bool {
        let (source, entry) = self.locate(place);
        let session = self.session(place);
        let mut tail = Session {
            created_at: messages[0].time(),
            updated_at: messages.last().and_then(Message::time),
            messages,
            children,
            ..Session::default()
        };
        let writer = source.store.writer(&WriteOptions::default()).unwrap();
        let limits = chatport::ucf::dialect::Limits {
            window: usize::MAX / 8,
            ..writer.limits(&self.project())
        };
        passes::for_append(&mut tail, &session, &limits, &mut Notes::default());
        let ready = Ready::new(&tail);
        let existing = Existing { entry, session };
        let Append::Planned(plan) = writer
            .plan_append(&existing, &ready, &mut Notes::default())
            .unwrap()
        else {
            return false;
        };
        for file in plan.files {
            let mut bytes = Vec::new();
            (file.produce)(&mut BufWriter::new(&mut bytes)).unwrap();
            if plan.changed.contains(&file.path) && file.path.extension().unwrap() != "json" {
                append_to(&file.path, &bytes);
            } else {
                self.0.write(file.path.to_str().unwrap(), bytes);
            }
        }
        for rows in plan.databases {
            let database = rusqlite::Connection::open(&rows.database).unwrap();
            for row in rows.inserts {
                let has = |name: &str| database.column_exists(None, row.table, name).unwrap();
                let (names, values): (Vec<_>, Vec<_>) = row
                    .values
                    .iter()
                    .filter(|(name, _)| has(name))
                    .cloned()
                    .unzip();
                let marks = vec!["?"; names.len()].join(",");
                let insert = format!(
                    "INSERT INTO {} ({}) VALUES ({marks})",
                    row.table,
                    names.join(",")
                );
                database
                    .execute(&insert, rusqlite::params_from_iter(values))
                    .unwrap();
            }
            for raise in rows.raises {
                let (column, value) = raise.values[0];
                let update = format!(
                    "UPDATE {} SET {column} = {value} WHERE {}",
                    raise.row.table, raise.row.filter
                );
                database.execute(&update, [&raise.row.key]).unwrap();
            }
        }
        true
    }

    /// Takes the last turn back in the client's own way, if this knows that way.
    fn rewind(&self, place: &Place) -> bool {
        let (_, Entry { path, .. }) = self.locate(place);
        let Some(last) = self
            .turns(place)
            .split_last()
            .filter(|(_, rest)| !rest.is_empty())
            .map(|(last, _)| *last)
        else {
            return false;
        };
        let prompt = || -> Value {
            let log = fs::read_to_string(&path).unwrap();
            let line = log
                .lines()
                .rfind(|line| line.contains(&format!("\"Turn {last}\"")));
            serde_json::from_str(line.unwrap()).unwrap()
        };
        let time = tick().unwrap();
        let record = match place.0.name {
            "claudecode" => {
                json!({"type": "last-prompt", "leafUuid": prompt()["parentUuid"], "explicit": true})
            }
            "codex" => {
                json!({"timestamp": time, "type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}})
            }
            "pi" | "omp" => {
                json!({"type": "label", "id": format!("r{}", time.0), "parentId": prompt()["parentId"], "timestamp": time})
            }
            _ => return false,
        };
        append_to(&path, format!("{record}\n").as_bytes());
        true
    }

    /// All that the clients own: each file's bytes, and each database's rows.
    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = self.0.files("");
        files.retain(|path, _| {
            let path = path.strip_prefix(&self.0.home).unwrap().to_string_lossy();
            !["chatport", "-wal", "-shm"]
                .iter()
                .any(|part| path.contains(part))
        });
        for (path, bytes) in files
            .iter_mut()
            .filter(|(_, bytes)| bytes.starts_with(b"SQLite format"))
        {
            *bytes = crate::sandbox::rows(&rusqlite::Connection::open(path).unwrap()).into();
        }
        files
    }

    /// The sessions that a table shows.
    fn shown(&self) -> Vec<Place> {
        let rows = self.0.json(&["list", "--json"]);
        let rows = rows
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["superseded"] == false);
        let place = |row: &Value| {
            Place(
                client(row["source"].as_str().unwrap()),
                row["id"].as_str().unwrap().into(),
            )
        };
        rows.map(place).collect()
    }

    /// A conversation of three turns that began in `own`, went on in `partner`, and has yet to come back.
    fn away(&self, own: &'static Client, partner: &'static Client) -> (Place, Place) {
        let first = self.begin(own);
        let (second, _) = self.hop(&first, partner);
        self.say(&second, 2);
        self.say(&second, 3);
        (first, second)
    }
}
