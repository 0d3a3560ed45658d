//! A client's store as something to port from.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::Copy;
use super::{Import, Imports, Origin, Whence};
use crate::archive::{self, Kept};
use crate::client::Summary;
use crate::client::{Client, Entry, Resume, Store, StoreKind, WriteOptions};
use crate::clients::CLIENTS;
use crate::error::At;
use crate::transaction::{Condition, Journal, Location};
use crate::ucf::{Action, Call, Json};
use crate::ucf::{Message, Notes, Session};
use crate::{Environment, Error, Remedy, Result, passes};

/// Where a store's journal and lock are.
pub fn location(environment: &Environment, store: &dyn Store) -> Location {
    match store.kind() {
        StoreKind::Folder => Location::folder(environment, store.root()),
        StoreKind::Database => Location::database(environment, store.root()),
        StoreKind::LoneFile => Location::loose_files(environment),
    }
}

/// What a call does that came with a port, and has kept its name since `host` has no such tool.
fn guest_action(call: &Call, host: &Client) -> Option<Action> {
    let mut knowing = CLIENTS
        .iter()
        .filter(|client| **client != host && client.tools.knows(&call.name));
    knowing.find_map(|client| {
        client.tools.action(&call.name, &call.args).or_else(|| {
            // The text of a patch was wrapped in an object.
            let [(key, input)] = &call.args.members()?[..] else {
                return None;
            };
            let is_patch = key == "input" && input.get().starts_with("\"*** Begin Patch");
            is_patch.then(|| client.tools.action(&call.name, &Json::from_raw(input)))?
        })
    })
}

/// One client's store.
pub struct Source {
    /// The client.
    pub client: &'static Client,
    /// Its sessions.
    pub store: Box<dyn Store>,
    environment: Environment,
    /// The place that the user named instead of the client's own.
    named: Option<PathBuf>,
    imports: OnceLock<Imports>,
    /// Set if its sessions are not in a store of the client at all.
    kept: Option<Kept>,
}

impl Source {
    /// The client's store at `path`, else where the client itself keeps it. It need not exist.
    pub fn new(client: &'static Client, environment: &Environment, path: Option<&Path>) -> Self {
        let store = (client.open)(environment, path);
        Self {
            client,
            store,
            environment: environment.clone(),
            named: path.map(PathBuf::from),
            imports: OnceLock::new(),
            kept: None,
        }
    }

    /// As [`new`](Self::new), but a store that is missing is an error.
    pub fn open(
        client: &'static Client,
        environment: &Environment,
        path: Option<&Path>,
    ) -> Result<Self> {
        let source = Self::new(client, environment, path);
        if source.store.exists() {
            return Ok(source);
        }
        Err(Error::refused_unless(
            format!(
                "there is no {} store at {}",
                client.label,
                source.store.root().display()
            ),
            "name its place",
            Remedy::NameStore,
        ))
    }

    /// A client's sessions in an archive, or in a folder of UCF files.
    pub(crate) fn kept(
        client: &'static Client,
        environment: &Environment,
        store: Box<dyn Store>,
        imports: Imports,
        kept: Kept,
    ) -> Self {
        Self {
            client,
            store,
            environment: environment.clone(),
            named: None,
            imports: imports.into(),
            kept: Some(kept),
        }
    }

    /// Every client's store that exists.
    pub fn live(environment: &Environment) -> Vec<Self> {
        let sources = CLIENTS
            .iter()
            .map(|client| Self::new(client, environment, None));
        sources.filter(|source| source.store.exists()).collect()
    }

    /// The sessions in the [archive that was named](Environment::archive). With none: the [live](Self::live) stores,
    /// and then what only the default archive has.
    pub fn all(environment: &Environment) -> Vec<Self> {
        archive::sources(environment, None)
    }

    /// Changes whenever the session does.
    pub fn fingerprint(&self, entry: &Entry) -> Result<String> {
        let own = self.store.fingerprint(entry)?;
        // A port gives rows their source's times, so it can rewrite a copy and leave the store's as it was.
        Ok(match self.imports().get(&entry.id) {
            Some(copy) => format!("{own} {}", copy.record.written_at.0),
            None => own,
        })
    }

    /// Whether its sessions are those of the default archive that their client no longer has.
    pub fn is_only_in_backup(&self) -> bool {
        self.kept == Some(Kept::OnlyInBackup)
    }

    /// The archive that its sessions can be restored from.
    pub fn archive(&self) -> Option<&Path> {
        matches!(self.kept, Some(Kept::InArchive | Kept::OnlyInBackup)).then(|| self.store.root())
    }

    /// The session with this id, or the only one whose id starts so, in any of `sources`.
    pub fn locate<'a>(sources: &'a [Self], wanted: &str) -> Result<(&'a Self, Entry)> {
        let mut trouble = None;
        let mut gather = |lookup: &dyn Fn(&Self) -> Result<Vec<Entry>>| {
            let mut found = Vec::new();
            for source in sources {
                match lookup(source) {
                    Ok(entries) => found.extend(entries.into_iter().map(|entry| (source, entry))),
                    Err(error) => trouble = trouble.take().or(Some(error)),
                }
            }
            found
        };
        let mut found = gather(&|source| Ok(source.store.find(wanted)?.into_iter().collect()));
        if found.is_empty() && !wanted.is_empty() {
            found = gather(&|source| source.starting_with(wanted));
        }
        let names = || {
            sources
                .iter()
                .map(|source| source.client.label)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match found.len() {
            1 => Ok(found.remove(0)),
            0 if sources.is_empty() => Err(Error::refused_unless(
                "no agent's store was found",
                "see where each is looked for",
                Remedy::ListStores,
            )),
            0 => Err(trouble.unwrap_or_else(|| {
                Error::refused_unless(
                    format!("no session {wanted:?} in {}", names()),
                    "look up its id",
                    Remedy::ListSessions,
                )
            })),
            many => {
                let shown = found
                    .iter()
                    .take(8)
                    .map(|(source, entry)| format!("\n  {} {}", source.client.name, entry.id));
                let reason = format!(
                    "{wanted:?} fits {many} sessions:{}",
                    shown.collect::<String>()
                );
                Err(Error::refused(
                    reason,
                    "give more of the id, or name the client",
                ))
            }
        }
    }

    fn starting_with(&self, prefix: &str) -> Result<Vec<Entry>> {
        let starts = |id: &str| {
            id.get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        let fits =
            |id: &str| starts(id) || id.strip_prefix(self.client.id_prefix).is_some_and(starts);
        let mut entries = self.store.entries()?;
        entries.retain(|entry| fits(&entry.id));
        // A child's id often starts as its parent's does.
        if (2..=64).contains(&entries.len()) {
            let listed: Vec<Entry> = entries
                .iter()
                .filter(|entry| !matches!(self.store.summary(entry), Ok(None)))
                .cloned()
                .collect();
            if !listed.is_empty() {
                return Ok(listed);
            }
        }
        Ok(entries)
    }

    /// The session in a file or folder, and the client among `sources` that wrote it.
    pub fn identify<'a>(sources: &'a [Self], path: &Path) -> Result<Option<(&'a Self, Entry)>> {
        path.metadata().at(path)?;
        let mut claims = sources.iter().filter_map(|source| {
            let claim = source.store.entry_at(path).transpose()?;
            (claim.as_ref().err().is_none_or(Error::is_past_limit) || sources.len() == 1)
                .then(|| claim.map(|entry| (source, entry)))
        });
        let first = claims.next().transpose()?;
        // Relatives write the same format; the store that the file lies in settles it.
        let owner = claims
            .flatten()
            .find(|(source, _)| path.starts_with(source.store.root()));
        Ok(owner.or(first))
    }

    /// The whole session, tidied.
    pub fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session> {
        let mut session = self.store.read(entry, notes)?;
        session.id = Some(entry.id.clone());
        session.visit_mut(&mut |session| {
            session.source = Some(self.client.name.into());
            for call in session.calls_mut().filter(|call| call.action.is_none()) {
                call.action = guest_action(call, self.client);
            }
        });
        passes::tidy(&mut session, self.client.label, notes);
        Ok(session)
    }

    /// How to carry on with one of its sessions.
    pub fn resume(&self, id: &str) -> Resume {
        self.store.resume(id, &WriteOptions::default())
    }

    /// What would stop or disturb a port into it, or the undo of one.
    pub fn write_problems(&self) -> Vec<Error> {
        let mut problems = Vec::new();
        let location = self.location();
        match self.load_imports() {
            Ok(imports) => {
                let warning = imports.warning(&location.journal());
                problems.extend(
                    warning.map(|warning| Error::refused(warning, "repair or remove those lines")),
                );
            }
            Err(error) => problems.push(error),
        }
        match self
            .client
            .writing
            .as_ref()
            .map(|_| self.store.writer(&WriteOptions::default()))
        {
            Some(Ok(writer)) => {
                let warnings = writer
                    .warnings()
                    .into_iter()
                    .flat_map(|warnings| warnings.all());
                problems
                    .extend(warnings.map(|warning| Error::refused(warning, "repair that file")));
            }
            Some(Err(error)) => problems.push(Error::Refused {
                reason: format!("nothing can be ported into it: {error}"),
                hint: error.hint().unwrap_or("check its settings").into(),
                remedy: error
                    .remedy()
                    .filter(|_| matches!(error, Error::Refused { .. })),
            }),
            None => {}
        }
        problems
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    /// What names one of its sessions among those of all clients.
    pub(crate) fn origin_for(&self, id: &str) -> Origin {
        Origin {
            source: self.client.name.into(),
            id: id.into(),
        }
    }

    pub(crate) fn location(&self) -> Location {
        location(&self.environment, &*self.store)
    }

    pub(crate) fn whence(&self, entry: &Entry) -> Whence {
        let is_found = || {
            self.store.exists()
                && self
                    .store
                    .find(&entry.id)
                    .is_ok_and(|found| found.as_ref() == Some(entry))
        };
        let is_stored = self.kept.is_none()
            && self.store.kind() != StoreKind::LoneFile
            && (entry.path.starts_with(self.store.root()) || is_found());
        match &self.named {
            _ if !is_stored => Whence::File(entry.path.to_string_lossy().into()),
            Some(path) => Whence::Store(path.to_string_lossy().into()),
            None => Whence::OwnStore,
        }
    }

    fn load_imports(&self) -> Result<Imports> {
        if self.store.kind() == StoreKind::LoneFile {
            return Ok(Imports::default());
        }
        Journal::as_found(&self.location()).map(Imports::new)
    }

    pub(crate) fn imports(&self) -> &Imports {
        // Provenance only adds to a source, which stays readable without it. `write_problems` reports the cause.
        self.imports
            .get_or_init(|| self.load_imports().unwrap_or_default())
    }

    /// Where a session came from, if chatport wrote it.
    pub fn origin(&self, id: &str) -> Option<&Origin> {
        self.imports().first(id).map(|import| &import.origin)
    }

    fn whole_copy(&self, entry: &Entry) -> Option<&Copy> {
        self.imports()
            .get(&entry.id)
            .filter(|copy| !copy.is_extension())
    }

    /// As [`uncontinued_import`](Self::uncontinued_import), but by its times where those settle it.
    pub(crate) fn idle_copy(&self, entry: &Entry, summary: &Summary) -> Option<&Import> {
        let import = &self.whole_copy(entry)?.record;
        // Where the source's clock ran ahead, what was added here may seem older than the port.
        let is_dated_by_us = import.entry.updated_at < import.written_at;
        if is_dated_by_us && summary.updated_at <= Some(import.written_at) {
            return Some(import);
        }
        self.uncontinued_import(entry).ok()?
    }

    /// A session's record, if chatport wrote it and nobody has added to the conversation since.
    /// Opening a session changes its files, so a changed one is read to find out.
    pub(crate) fn uncontinued_import(&self, entry: &Entry) -> Result<Option<&Import>> {
        let Some(copy) = self.whole_copy(entry) else {
            return Ok(None);
        };
        let import = &copy.record;
        if copy.footprint.condition()? == Condition::Touched {
            let session = self.read(entry, &mut Notes::default())?;
            let is_new = |message: &Message| {
                (message.prompt().is_some() || message.step().is_some())
                    && message.time() > Some(import.written_at)
            };
            if session.counts().turns > import.turns || session.messages.iter().any(is_new) {
                return Ok(None);
            }
        }
        Ok(Some(import))
    }
}
