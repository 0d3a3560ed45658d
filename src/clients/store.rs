//! The reading side of a client.

use std::path::{Path, PathBuf};

use super::{WriteOptions, Writer};
use crate::Result;
use crate::storage::files;
use crate::storage::sieve::Sieve;
use crate::ucf::{Notes, Session, Timestamp};

/// Where a session is, known from a file's name or a row's key alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The id that the client's own resume takes.
    pub id: String,
    /// Its log, its folder or its database.
    pub path: PathBuf,
}

/// What a list shows of a session, known from the head and tail of its log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The client's own title, else the first real prompt through [`title::from_prompt`](crate::ucf::title::from_prompt).
    pub title: Option<String>,
    /// The project folder.
    pub cwd: Option<String>,
    /// The model, where that is cheap to know.
    pub model: Option<String>,
    /// When it began.
    pub created_at: Option<Timestamp>,
    /// When it was last active.
    pub updated_at: Option<Timestamp>,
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

/// One client's sessions in one place. It never writes, and is shared by the threads of a bulk run.
///
/// A store that is locked, damaged or of an unknown schema gives an error; it never looks empty.
pub trait Store: Send + Sync {
    /// The sessions folder or the database file.
    fn root(&self) -> &Path;

    /// Whether the client has a store here.
    fn exists(&self) -> bool {
        self.root().exists()
    }

    /// Every session once, without opening any log; archived ones too, and children that have ids of their own.
    fn entries(&self) -> Result<Vec<Entry>>;

    /// The session with exactly this id.
    fn find(&self, id: &str) -> Result<Option<Entry>> {
        Ok(self.entries()?.into_iter().find(|entry| entry.id == id))
    }

    /// The session in a file or folder that the user named, wherever it lies. `None` if it is not this client's,
    /// judged by its content, since this is also how the client is found when the user names none.
    fn entry_at(&self, path: &Path) -> Result<Option<Entry>>;

    /// What a list shows. `None` for what the client itself does not list: children and blank sessions.
    fn summary(&self, entry: &Entry) -> Result<Option<Summary>>;

    /// Whether its client hides it whatever it holds, as it does a child. It may say so of a blank session too.
    fn is_hidden(&self, entry: &Entry) -> Result<bool> {
        Ok(self.summary(entry)?.is_none())
    }

    /// Something that changes whenever the session does, found without parsing it.
    fn fingerprint(&self, entry: &Entry) -> Result<String> {
        files::fingerprint(&entry.path)
    }

    /// The whole session, with its children. The caller fills in `source` and `id`, and whatever else is left
    /// `None` and can be derived from the messages.
    fn read(&self, entry: &Entry, notes: &mut Notes) -> Result<Session>;

    /// Whether the session's raw bytes pass a sieve, with those of the children that are not entries of their own.
    /// A search parses only those that do.
    fn may_hold(&self, _entry: &Entry, _sieve: &Sieve) -> Result<bool> {
        Ok(true)
    }

    /// The id of the session whose child an entry is. A store that overrides `may_hold` needs this too.
    fn parent(&self, _entry: &Entry) -> Result<Option<String>> {
        Ok(None)
    }

    /// The native sessions that this app's threads are bound to.
    fn bindings(&self) -> Result<Vec<Binding>> {
        Ok(Vec::new())
    }

    /// Whether the client is running on this store, where that can be told.
    fn is_running(&self) -> Option<bool> {
        None
    }

    /// The store's format or schema version, in a few words.
    fn format(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Looks once at the store and the user's settings, and refuses if writing would not be safe.
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>>;
}
