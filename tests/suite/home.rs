//! A home in which every client can be written to.

use std::io;
use std::path::PathBuf;

use chatport::clients::{CLIENTS, Client};
use chatport::passes;
use chatport::port::{self, Options, Original, Report, Source, Status, Target};
use chatport::ucf::{Message, Notes, Session};

use crate::sandbox::Sandbox;

/// The clients that have a writer.
pub fn writable() -> impl Iterator<Item = &'static Client> {
    CLIENTS
        .iter()
        .copied()
        .filter(|client| client.writing.is_some())
}

/// Each of them with a fresh home, and OpenCode once more for its second version.
pub fn homes() -> impl Iterator<Item = (&'static Client, Home)> {
    let second = Home::new();
    second.install_opencode_2();
    let opencode = chatport::clients::named("opencode").unwrap();
    writable()
        .map(|client| (client, Home::new()))
        .chain([(opencode, second)])
}

/// A session as its store gives it, less the notice of its move, which every port and export leaves out.
pub fn without_notice(mut session: Session) -> Session {
    session.retain(|_, message| {
        !matches!(message, Message::Input(input) if input.text().escaped().starts_with("<conversation_moved>"))
    });
    session
}

pub struct Home(pub Sandbox);

impl Home {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.database(".local/share/opencode/opencode.db", "opencode/schema.sql");
        sandbox.database(".zcode/cli/db/db.sqlite", "zcode/schema.sql");
        sandbox.database(".t3/userdata/state.sqlite", "t3/schema.sql");
        sandbox.database(".synara/userdata/state.sqlite", "synara/schema.sql");
        sandbox.write(".config/opencode/opencode.json", r#"{"model": "lab/mine"}"#);
        sandbox.write(
            ".grok/config.toml",
            "[models]\ndefault = \"mine\"\n[model.\"lab/chosen-one\"]\n",
        );
        sandbox.write(".codex/config.toml", "model = \"mine\"\n");
        Self(sandbox)
    }

    /// Replaces OpenCode's database by a fresh one of version 2.
    pub fn install_opencode_2(&self) {
        const DATABASE: &str = ".local/share/opencode/opencode.db";
        std::fs::remove_file(self.0.home.join(DATABASE)).unwrap();
        self.0.database(DATABASE, "opencode/schema-v2.sql");
    }

    pub fn project(&self) -> String {
        self.0.project.to_str().unwrap().into()
    }

    pub fn source(&self, client: &'static Client) -> Source {
        Source::new(client, &self.0.environment(), None)
    }

    /// A session of this home's project, as if read from a UCF file.
    pub fn original(&self, session: &Session) -> Original<'static> {
        let mut session = Session {
            cwd: Some(self.project()),
            ..session.clone()
        };
        passes::tidy(&mut session, "Imported", &mut Notes::default());
        Original::Read(session.into(), "in.json".into(), Notes::default())
    }

    /// A file anywhere in the home that has this text, compressed or not.
    pub fn file_holding(&self, text: &str) -> Option<PathBuf> {
        self.0.files("").into_iter().find_map(|(path, bytes)| {
            memchr::memmem::find(&zstd::decode_all(&*bytes).unwrap_or(bytes), text.as_bytes())
                .map(|_| path)
        })
    }

    /// Ports with `--force --validate`.
    #[track_caller]
    pub fn port(&self, original: Original, client: &'static Client, options: Options) -> Report {
        let target = Target::Client { client, path: None };
        let options = Options {
            force: true,
            validate: true,
            ..options
        };
        let outcome = port::port(
            &self.0.environment(),
            original,
            &target,
            &options,
            &mut io::sink(),
        );
        outcome
            .unwrap_or_else(|error| panic!("{}: {error}", client.name))
            .sessions
            .remove(0)
    }

    /// The copy that a port wrote, and what its reader noted.
    #[track_caller]
    pub fn read(&self, report: &Report) -> (Session, Notes) {
        assert_eq!(
            report.status,
            Status::Written,
            "{}: {:?}",
            report.target,
            report.reason
        );
        let source = self.source(chatport::clients::named(report.target).unwrap());
        let mut notes = Notes::default();
        let entry = source
            .store
            .find(report.target_id.as_ref().unwrap())
            .unwrap()
            .unwrap();
        (source.read(&entry, &mut notes).unwrap(), notes)
    }
}
