//! The session that a port starts from.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::digest::content_digest;
use super::{Origin, Source, Whence};
use crate::client::Entry;
use crate::error::At;
use crate::storage::files;
use crate::ucf::json::{self, Documents, Parsed};
use crate::ucf::{Notes, Session};
use crate::{Error, Remedy, Result, clients, passes};

/// A session to port.
pub enum Original<'a> {
    /// One in a client's store, which is read only if it has to be.
    Stored(&'a Source, Entry),
    /// One that has been read from UCF, with that file and what reading it lost.
    Read(Box<Session>, PathBuf, Notes),
}

impl Original<'_> {
    /// The session in one UCF document. `path` names it in errors.
    pub fn from_json(document: &str, path: &Path) -> Result<Self> {
        let mut notes = Notes::default();
        let Parsed {
            mut session,
            version,
        } = json::parse(document, &mut notes).at(path)?;
        let client = session.source.as_deref().and_then(clients::named);
        if let Some(client) = client.filter(|_| version == 1) {
            passes::interpret(&mut session, client.markers, client.tools, &mut notes);
        }
        passes::tidy(
            &mut session,
            client.map_or("Imported", |client| client.label),
            &mut notes,
        );
        Ok(Self::Read(Box::new(session), path.into(), notes))
    }

    /// The only session in a stream of UCF.
    pub fn from_stream(stream: impl Read + Send, path: &Path) -> Result<Self> {
        let mut documents = Documents::new(files::decoded(stream));
        let document = documents
            .next()
            .ok_or_else(|| Error::unreadable(path, "it is empty"))?
            .at(path)?;
        let first = Self::from_json(&document, path)?;
        if documents.next().is_some() {
            return Err(Error::refused_unless(
                format!("{} holds several sessions", path.display()),
                "port them all",
                Remedy::PortAll,
            ));
        }
        Ok(first)
    }

    /// The only session in a file of UCF.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::from_stream(files::open(path)?, path)
    }

    /// The client that it comes from, and its id there. A session with no id goes by its content.
    pub fn origin(&self) -> Origin {
        match self {
            Self::Stored(source, entry) => Origin {
                source: source.client.name.into(),
                id: entry.id.clone(),
            },
            Self::Read(session, ..) => Origin {
                source: session.source.clone().unwrap_or_else(|| "json".into()),
                id: session
                    .id
                    .clone()
                    .unwrap_or_else(|| content_digest(session)),
            },
        }
    }

    pub(crate) fn whence(&self) -> Whence {
        match self {
            Self::Stored(source, entry) => source.whence(entry),
            Self::Read(_, path, _) if path.is_file() => Whence::File(path.to_string_lossy().into()),
            Self::Read(..) => Whence::Stream,
        }
    }

    /// The file, folder or database that it comes from.
    pub fn path(&self) -> &Path {
        match self {
            Self::Stored(_, entry) => &entry.path,
            Self::Read(_, path, _) => path,
        }
    }

    /// Something that changes whenever a stored session does, found without parsing it.
    pub(crate) fn fingerprint(&self) -> Result<Option<String>> {
        match self {
            Self::Stored(source, entry) => source.fingerprint(entry).map(Some),
            Self::Read(..) => Ok(None),
        }
    }

    /// The whole session.
    pub fn read(self, notes: &mut Notes) -> Result<Session> {
        match self {
            Self::Stored(source, entry) => source.read(&entry, notes),
            Self::Read(session, _, lost) => {
                notes.merge(&lost);
                Ok(*session)
            }
        }
    }
}
