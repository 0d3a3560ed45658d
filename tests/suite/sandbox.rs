//! A scratch home with a project folder, and the binary sealed inside it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use chatport::Environment;
use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    _folder: TempDir,
    /// Outside the home, so that looking at sessions changes no file there.
    pub cache: TempDir,
    pub home: PathBuf,
    /// `<home>/shop`, where commands run.
    pub project: PathBuf,
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The real one holds the sandbox, and clients treat a project in it apart.
const TEMPORARY: &str = "/nowhere/tmp";

/// A file under the repository's `fixtures/`.
pub fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(relative)
}

/// Writes one file of a writer's plan.
pub fn produce(
    path: &Path,
    produce: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    produce(&mut BufWriter::new(&mut bytes))?;
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes)
}

/// Every row of a database, on a line with its table's name.
pub fn rows(database: &rusqlite::Connection) -> String {
    let query = |query: &str| -> Vec<Vec<String>> {
        let mut statement = database.prepare(query).unwrap();
        let columns = statement.column_count();
        let cell = |row: &rusqlite::Row, column| match row.get(column).unwrap() {
            rusqlite::types::Value::Text(text) => text,
            other => format!("{other:?}"),
        };
        let rows = statement.query_map([], |row| {
            Ok((0..columns).map(|column| cell(row, column)).collect())
        });
        rows.unwrap().map(Result::unwrap).collect()
    };
    let mut lines = String::new();
    for table in
        query("SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'sqlite_sequence'")
            .concat()
    {
        for row in query(&format!("SELECT * FROM {table} ORDER BY 1")) {
            lines += &format!("{table}: {}\n", row.join(" | "));
        }
    }
    lines
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let home = dunce::canonicalize(folder.path()).unwrap();
        let project = home.join("shop");
        fs::create_dir(&project).unwrap();
        Self {
            _folder: folder,
            cache: TempDir::new().unwrap(),
            home,
            project,
        }
    }

    /// For calling the library as the binary would.
    pub fn environment(&self) -> Environment {
        Environment {
            cwd: self.project.clone(),
            variables: [("TMPDIR".into(), TEMPORARY.into())].into(),
            ..Environment::with_home(&self.home)
        }
    }

    /// Writes a file under the home.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Creates a database under the home from a file of SQL in `fixtures/`.
    pub fn database(&self, relative: &str, sql_fixture: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.write(relative, "")).unwrap();
        connection
            .execute_batch(&fs::read_to_string(fixture(sql_fixture)).unwrap())
            .unwrap();
        connection
    }

    /// Every file under a folder of the home, with its bytes.
    pub fn files(&self, relative: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = walkdir::WalkDir::new(self.home.join(relative))
            .into_iter()
            .filter_map(Result::ok);
        entries
            .filter(|entry| entry.path().is_file())
            .map(|e| (e.path().into(), fs::read(e.path()).unwrap()))
            .collect()
    }

    /// The binary, with nothing of this machine's environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chatport"));
        command.args(args).current_dir(&self.project).env_clear();
        command
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home)
            .env("TMPDIR", TEMPORARY)
            .env("XDG_CACHE_HOME", self.cache.path())
            .env("TZ", "UTC");
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs a command where no file can grow past so many blocks of 512 bytes.
    #[cfg(unix)]
    pub fn within(&self, blocks: u32, args: &[&str]) -> Output {
        let chatport = self.command(args);
        let mut shell = Command::new("/bin/sh");
        shell.args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""),
            "sh",
        ]);
        shell
            .arg(chatport.get_program())
            .args(chatport.get_args())
            .current_dir(&self.project)
            .env_clear();
        Output::of(
            shell.envs(
                chatport
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            ),
        )
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.code, Some(0), "{args:?}: {}", output.stderr);
        output.stdout
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(args)).unwrap()
    }

    /// The stderr of a command that must exit with 1.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(
            output.code,
            Some(1),
            "{args:?}: {}{}",
            output.stdout,
            output.stderr
        );
        output.stderr
    }

    /// Runs `port --force --json` with more arguments, and gives the one session's report.
    #[track_caller]
    pub fn port(&self, args: &[&str]) -> Value {
        self.json(&[&["port", "--force", "--json"], args].concat())["sessions"][0].take()
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
