//! One client's sessions in one place.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::archive::{Archiving, PlainFiles};
use super::kit::logs;
use super::{Writable, WriteOptions};
use crate::Result;
use crate::storage::plan::IndexEdit;
use crate::storage::prefilter::Prefilter;
use crate::ucf::{Notes, Session, Timestamp, title};

/// Where a session is, known from a file's name or a row's key alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    /// The id that the client's own resume takes.
    pub id: String,
    /// Its log, its folder or its database.
    pub path: PathBuf,
}

/// What a list shows of a session, known from the head and tail of its log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The client's own title, else the first real prompt through [`title::from_prompt`].
    pub title: Option<String>,
    /// The project folder.
    pub cwd: Option<String>,
    /// The model, where that is cheap to know.
    pub model: Option<String>,
    /// When it began.
    pub created_at: Option<Timestamp>,
    /// When it was last active.
    pub updated_at: Option<Timestamp>,
    /// Whether its last request was refused for a rate limit or a quota.
    pub stopped_at_limit: bool,
    /// An id that ties a fork to the session that it began as: that session's, or one that both have.
    pub kin: Option<String>,
}

impl Summary {
    /// Takes a missing title or folder from the whole session, which is read only then. A list must show what a port gets.
    pub(crate) fn completed(mut self, read: impl FnOnce() -> Result<Session>) -> Result<Self> {
        if self.title.is_none() || self.cwd.is_none() {
            let session = read()?;
            self.title = self
                .title
                .or_else(|| title::from_messages(&session.messages));
            self.cwd = self.cwd.or(session.cwd);
        }
        Ok(self)
    }
}

/// What tells a cache, at the price of a look at a few files, that a session has not changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watch {
    /// Nothing does, so its summary is never kept.
    Nothing,
    /// Its summary comes from these files, which need not exist.
    Summary(Vec<PathBuf>),
    /// Its summary and its messages come from these. Its children are hidden entries of the store, watched likewise.
    Logs {
        /// Its files, which need not exist.
        files: Vec<PathBuf>,
        /// What else its summary depends on, such as a title that is kept apart.
        label: String,
    },
    /// All of it, children too, comes from the database that is the store's root.
    Database,
}

/// What a store's root is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    /// A folder with the sessions' files under it.
    Folder,
    /// A database.
    Database,
    /// One session's file, which the user has named.
    LoneFile,
}

/// A thread of an app, and the session of the agent that the app drives for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The thread's id.
    pub thread: String,
    /// The agent's name.
    pub client: &'static str,
    /// The session's id in that agent.
    pub session: String,
}

/// Whether a running client may have a session open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Closed,
    /// It reads the store anew for each prompt, so it survives an update of the session but not its removal.
    Watched,
    /// It writes on from what it has in memory, and survives neither.
    Held,
}

impl Usage {
    pub(crate) fn held_if(is_open: bool) -> Self {
        if is_open { Self::Held } else { Self::Closed }
    }
}

/// What a client's index needs to know of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexEntry {
    /// Its id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Its project folder.
    pub cwd: String,
    /// When it was last active.
    pub updated_at: Timestamp,
}

impl IndexEntry {
    pub(crate) fn of(session: &Session, id: &str) -> Self {
        Self {
            id: id.into(),
            title: session.title.clone().unwrap_or_default(),
            cwd: session.cwd.clone().unwrap_or_default(),
            updated_at: session.updated_at.unwrap_or_default(),
        }
    }
}

/// How the user carries on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resume {
    /// The program and its arguments, to run in the session's folder. Empty if the app has no such command.
    pub command: Vec<String>,
    /// What to do, where the command is not all.
    pub steps: Option<String>,
}

impl Resume {
    /// A command, with the usual flag for the model if the user has chosen one.
    pub(crate) fn with_model_flag(command: &[&str], options: &WriteOptions) -> Self {
        let model = options.model.iter().flat_map(|model| ["--model", model]);
        Self {
            command: command
                .iter()
                .copied()
                .chain(model)
                .map(String::from)
                .collect(),
            steps: None,
        }
    }
}

/// One client's sessions in one place. It never writes, and is shared by the threads of a bulk run.
///
/// The methods without a body are all that a client needs to be read. A store that is locked, damaged or of an unknown
/// schema gives an error; it never looks empty.
pub trait Store: Writable + Send + Sync {
    /// The sessions folder, the database or the lone file.
    fn root(&self) -> &Path;

    /// Which of those the root is, or would be.
    fn kind(&self) -> StoreKind;

    /// Every session once, without opening any log; archived ones too, and children that have ids of their own.
    fn entries(&self) -> Result<Vec<Entry>>;

    /// The session in a file or folder that the user named, wherever it lies. `None` if it is not this client's,
    /// judged by its content, since this is also how the client is found when the user names none.
    fn entry_at(&self, path: &Path) -> Result<Option<Entry>>;

    /// What a list shows. `None` for what the client itself does not list: children and blank sessions.
    fn summary(&self, entry: &Entry) -> Result<Option<Summary>>;

    /// Every file that reading the session depends on, its children's too, found without parsing it. There are none
    /// if it is kept as rows.
    fn files(&self, entry: &Entry) -> Result<Vec<PathBuf>>;

    /// The whole session, with its children. The caller fills in `source` and `id`, and whatever else is left
    /// `None` and can be derived from the messages.
    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session>;

    /// Whether the client has a store here.
    fn exists(&self) -> bool {
        self.root().exists()
    }

    /// The session with exactly this id.
    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.entries()?.into_iter().find(|entry| entry.id == id))
    }

    /// Whether its client hides it whatever it holds, as it does a child. It may say so of a blank session too.
    fn is_hidden(&self, entry: &Entry) -> Result<bool> {
        Ok(self.summary(entry)?.is_none())
    }

    /// Its [`Summary::kin`], without the rest.
    fn kin(&self, _entry: &Entry) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether the user has put it where the client no longer offers to resume it.
    fn is_archived(&self, _entry: &Entry) -> Result<bool> {
        Ok(false)
    }

    /// Whether the client, as the user now runs it, can resume it.
    fn can_resume(&self, entry: &Entry) -> Result<bool> {
        Ok(!self.is_archived(entry)?)
    }

    /// Something that changes whenever the session does, found without parsing it. A store of rows needs its own.
    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        logs::fingerprint(&self.files(entry)?)
    }

    /// What its summary depends on.
    fn watch(&self, _entry: &Entry) -> Watch {
        Watch::Nothing
    }

    /// Whether the session's raw bytes pass a prefilter. A search parses only those that do.
    fn may_match(&self, entry: &Entry, prefilter: &Prefilter) -> Result<bool> {
        let files = self.files(entry)?;
        Ok(files.is_empty() || prefilter.may_match_files(files)?)
    }

    /// The native sessions that this app's threads are bound to.
    fn bindings(&self) -> Result<Vec<Binding>> {
        Ok(Vec::new())
    }

    /// The native session that was written for a thread which the app has yet to import.
    fn pending_binding(&self, _thread: &str) -> Option<Binding> {
        None
    }

    /// The stores of the agents that this app drives, into which its writer writes too.
    fn agent_stores(&self) -> Vec<&dyn Store> {
        Vec::new()
    }

    /// Whether the client is running on this store, where that can be told.
    fn is_running(&self) -> Option<bool> {
        None
    }

    /// Whether the client may have this session open, beyond the signs of use that its writer names.
    fn usage(&self, _entry: &Entry) -> Usage {
        Usage::Closed
    }

    /// The store's format or schema version, in a few words.
    fn format(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// What backup and restore have to know, beyond [`files`](Self::files).
    fn archiving(&self) -> &dyn Archiving {
        &PlainFiles
    }

    /// How to carry on with a session of this store.
    fn resume(&self, _id: &str, _options: &WriteOptions) -> Resume {
        Resume::default()
    }

    /// Brings the files that list many sessions up to date. Adding what is there, or removing what is not, is harmless.
    fn index(&self, _added: &[&IndexEntry], _removed: &[&IndexEntry]) -> Result<Vec<IndexEdit>> {
        Ok(Vec::new())
    }
}
