//! A store whose every record can be replaced, and what must hold whatever they are. The fuzzer uses this file too.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use chatport::catalog::{self, Catalog, Filter, Query};
use chatport::clients::{self, CLIENTS, Client};
use chatport::export::Format;
use chatport::port::{self, Options, Original, Output, Status, Target};
use chatport::ucf::{Notes, Session};
use rusqlite::Connection;

use crate::home::Home;
use crate::sandbox::fixture;

/// Stands between the files and cells of a specimen's contents.
pub const SEPARATOR: u8 = 0x1E;
/// The text of `<home>/private.txt`, which lies outside every store.
const PRIVATE: &str = "not-for-any-port";

/// Each client's own logs, and their place in a home.
const RECORDED: [(&str, &str, &str); 10] = [
    (
        "codex",
        "../examples/codex-session.jsonl",
        ".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-a.jsonl",
    ),
    ("codex", "codex/sessions", ".codex/sessions"),
    ("claudecode", "claudecode", ".claude"),
    ("dsh", "dsh/v0", ".dsh"),
    ("dsh", "dsh/v4", ".dsh"),
    ("grok", "grok", ".grok"),
    ("omp", "omp", ".omp/agent"),
    ("pi", "pi", ".pi/agent"),
    ("opencode", "opencode/export.json", "export.json"),
    (
        "zcode",
        "zcode/snapshot.json",
        ".zcode/v2/sessions/shop/task.json",
    ),
];

/// The same for the clients that keep a database.
const DUMPED: [(&str, &str, &str); 2] = [
    (
        "opencode",
        "opencode/recorded.sql",
        ".local/share/opencode/opencode.db",
    ),
    ("t3", "t3/recorded.sql", ".t3/userdata/state.sqlite"),
];

pub struct Specimen {
    pub client: &'static Client,
    pub home: Home,
    /// The store, if it is not the client's usual one.
    path: Option<PathBuf>,
    slots: Vec<Slot>,
}

enum Slot {
    File(PathBuf),
    Packed(PathBuf),
    Cell {
        database: PathBuf,
        table: String,
        column: String,
        row: i64,
    },
}

impl Specimen {
    pub fn all() -> Vec<Self> {
        Self::recorded().into_iter().chain(Self::ported()).collect()
    }

    /// Sessions that the clients wrote themselves.
    fn recorded() -> Vec<Self> {
        let specimen = |(client, from, to): (&str, &str, &str)| {
            let home = Home::new();
            let from = fixture(from);
            let copy = |file: PathBuf| {
                let place: PathBuf = Path::new(to)
                    .join(file.strip_prefix(&from).unwrap())
                    .components()
                    .collect();
                Slot::File(
                    home.0
                        .write(place.to_str().unwrap(), fs::read(file).unwrap()),
                )
            };
            let slots = files_in(&from).map(copy).collect();
            let path = (client == "opencode").then(|| home.0.home.join(to));
            Self {
                client: clients::named(client).unwrap(),
                home,
                path,
                slots,
            }
        };
        let dumped = |(client, from, to): (&str, &str, &str)| {
            let home = Home::new();
            home.0.database(to, from);
            let slots = cells_in(&home.0.home.join(to));
            Self {
                client: clients::named(client).unwrap(),
                home,
                path: None,
                slots,
            }
        };
        RECORDED
            .map(specimen)
            .into_iter()
            .chain(DUMPED.map(dumped))
            .collect()
    }

    /// One session with everything in it, ported to each client.
    pub fn ported() -> Vec<Self> {
        let document = fs::read_to_string(fixture("ucf/v2.json")).unwrap();
        let session = Original::from_json(&document, Path::new(""))
            .unwrap()
            .read(&mut Notes::default())
            .unwrap();
        let specimen = |client: &&'static Client| {
            let home = Home::new();
            home.port(home.original(&session), client, Options::default());
            let root = home.source(client).store.root().to_owned();
            let native = home.0.home.join(".codex/sessions");
            // Without its native session, a thread is read from the app's own rows alone.
            if client.name == "synara" {
                fs::remove_dir_all(&native).unwrap();
            }
            let file = |path: PathBuf| match path.extension()?.to_str()? {
                "zstd" => Some(Slot::Packed(path)),
                "json" | "jsonl" => Some(Slot::File(path)),
                _ => None,
            };
            let (mut slots, folder) = if root.is_file() {
                (cells_in(&root), native)
            } else {
                (Vec::new(), root)
            };
            slots.extend(files_in(&folder).filter_map(file));
            Self {
                client,
                home,
                path: None,
                slots,
            }
        };
        CLIENTS.iter().map(specimen).collect()
    }

    pub fn is_database(&self) -> bool {
        matches!(self.slots[0], Slot::Cell { .. })
    }

    pub fn contents(&self) -> Vec<u8> {
        self.slots
            .iter()
            .map(Slot::read)
            .collect::<Vec<_>>()
            .join(&SEPARATOR)
    }

    /// Slots for which there are no contents are emptied.
    pub fn fill(&self, contents: &[u8]) {
        self.home.0.write("private.txt", PRIVATE);
        let home = self.home.0.home.to_str().unwrap().replace('\\', "/");
        let contents = regex::bytes::Regex::new("<home>")
            .unwrap()
            .replace_all(contents, home.as_bytes());
        let mut pieces = contents.split(|byte| *byte == SEPARATOR);
        for slot in &self.slots {
            slot.write(pieces.next().unwrap_or_default());
        }
    }

    /// Lists, searches and reads the store.
    pub fn sessions(&self) -> Vec<(Session, Notes)> {
        let sources = [port::Source::new(
            self.client,
            &self.home.0.environment(),
            self.path.as_deref(),
        )];
        assert!(
            catalog::search(&sources, &Filter::default(), &Query::text(PRIVATE).unwrap())
                .hits
                .is_empty()
        );
        let mut listings = Catalog::of(&sources, &Filter::default()).listings;
        listings.sort_by(|a, b| a.entry.id.cmp(&b.entry.id));
        let read = |listing: &catalog::Listing, mut notes| {
            Some((listing.original().read(&mut notes).ok()?, notes))
        };
        listings
            .iter()
            .filter_map(|listing| read(listing, Notes::default()))
            .collect()
    }
}

/// Whatever could be read must export, and reach `client` as a legal session that reads back the same.
pub fn assert_portable(session: &Session, client: &'static Client) {
    let home = Home::new();
    for &format in Format::ALL {
        let target = Target::Export {
            format,
            output: Output::Stream,
        };
        let mut out = Vec::new();
        port::port(
            &home.0.environment(),
            home.original(session),
            &target,
            &Options::default(),
            &mut out,
        )
        .unwrap();
        let text = String::from_utf8(out).unwrap();
        // As an attachment it would be in base64.
        assert!(
            !text.contains(PRIVATE) && !text.contains("bm90LWZvci1hbnktcG9y"),
            "a file outside the store was read"
        );
        if format == Format::Json {
            Original::from_json(&text, Path::new("export")).unwrap();
        }
    }
    if !session.messages.is_empty() {
        let target = Target::Client { client, path: None };
        let options = Options {
            force: true,
            ..Options::default()
        };
        let options = Options {
            validate: true,
            ..options
        };
        let outcome = port::port(
            &home.0.environment(),
            home.original(session),
            &target,
            &options,
            &mut io::sink(),
        );
        let report = outcome
            .unwrap_or_else(|error| panic!("to {}: {error}", client.name))
            .sessions
            .remove(0);
        assert_eq!(
            report.status,
            Status::Written,
            "to {}: {:?}",
            client.name,
            report.reason
        );
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

/// Every cell that holds a JSON object.
fn cells_in(database: &Path) -> Vec<Slot> {
    const COLUMNS: &str = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    let connection = Connection::open(database).unwrap();
    let mut cells = Vec::new();
    let mut columns = connection.prepare(COLUMNS).unwrap();
    for (table, column) in columns
        .query_map([], |row| <(String, String)>::try_from(row))
        .unwrap()
        .flatten()
    {
        let mut rows = connection
            .prepare(&format!(
                "SELECT rowid FROM {table} WHERE [{column}] LIKE '{{%'"
            ))
            .unwrap();
        let cell = |row| Slot::Cell {
            database: database.into(),
            table: table.clone(),
            column: column.clone(),
            row,
        };
        cells.extend(
            rows.query_map([], |row| row.get(0))
                .unwrap()
                .flatten()
                .map(cell),
        );
    }
    cells
}

impl Slot {
    fn read(&self) -> Vec<u8> {
        match self {
            Self::File(path) => fs::read(path).unwrap(),
            Self::Packed(path) => zstd::decode_all(&fs::read(path).unwrap()[..]).unwrap(),
            Self::Cell {
                database,
                table,
                column,
                row,
            } => {
                let query =
                    format!("SELECT CAST([{column}] AS BLOB) FROM {table} WHERE rowid = ?1");
                Connection::open(database)
                    .unwrap()
                    .query_row(&query, [row], |row| row.get(0))
                    .unwrap()
            }
        }
    }

    fn write(&self, bytes: &[u8]) {
        match self {
            Self::File(path) => fs::write(path, bytes).unwrap(),
            Self::Packed(path) => fs::write(path, zstd::encode_all(bytes, 1).unwrap()).unwrap(),
            Self::Cell { .. } if self.read() == bytes => {}
            Self::Cell {
                database,
                table,
                column,
                row,
            } => {
                let query =
                    format!("UPDATE {table} SET [{column}] = CAST(?1 AS TEXT) WHERE rowid = ?2");
                Connection::open(database)
                    .unwrap()
                    .execute(&query, (bytes, row))
                    .unwrap();
            }
        }
    }
}
