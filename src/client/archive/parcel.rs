//! An archived session on its way into a store.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Area;
use crate::client::Entry;
use crate::storage::plan::{Rows, SignOfUse};
use crate::{Error, Result};

/// What a restore would write. It starts as an exact copy, and its client changes what has to differ here.
pub struct Parcel {
    /// The session, where it has been unpacked.
    pub entry: Entry,
    /// Its project folder from now on.
    pub cwd: Option<String>,
    /// Whether that was another.
    pub is_moved: bool,
    pub moves: Moves,
    /// In the order in which they land.
    pub files: Vec<Packed>,
    /// The unpacked files of those of its relatives that the store has, or gets from this run.
    pub relatives: Vec<PathBuf>,
    pub rows: Rows,
    pub signs_of_use: Vec<SignOfUse>,
}

/// Gives the new place of each folder that has one.
#[derive(Clone)]
pub struct Moves(Rc<Rule>);

type Rule = dyn Fn(&str) -> Option<String>;

/// Writes a file's bytes, given where it has been unpacked.
pub type Edit = Box<dyn Fn(&Path, &mut dyn Write) -> io::Result<()>>;

/// A file of a [`Parcel`].
pub struct Packed {
    /// Where it has been unpacked.
    pub source: PathBuf,
    /// The target's area.
    pub area: Area,
    /// Its place in that.
    pub path: PathBuf,
    /// None for an exact copy.
    pub edit: Option<Edit>,
}

impl Moves {
    pub fn new(rule: impl Fn(&str) -> Option<String> + 'static) -> Self {
        Self(Rc::new(rule))
    }

    pub fn of(&self, folder: &str) -> Option<String> {
        (self.0)(folder).filter(|new| new != folder)
    }

    /// Where a folder is from now on.
    pub fn place(&self, folder: &str) -> String {
        self.of(folder).unwrap_or_else(|| folder.into())
    }
}

impl Packed {
    pub fn destination(&self) -> PathBuf {
        self.area.folder.join(&self.path)
    }

    pub fn name(&self) -> &str {
        self.path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
    }

    /// If it was unpacked under `from`, it goes to the same place under `to` in its area.
    pub fn refile(&mut self, from: &Path, to: &Path) {
        if let Ok(rest) = self.source.strip_prefix(from) {
            self.path = to.join(rest);
        }
    }

    pub fn edit(&mut self, edit: impl Fn(&Path, &mut dyn Write) -> io::Result<()> + 'static) {
        self.edit = Some(Box::new(edit));
    }
}

impl Parcel {
    /// A refusal of a session that only a port can bring into this store.
    pub fn refusal(reason: impl std::fmt::Display) -> Error {
        Error::refused(
            reason,
            "port it from the archive instead, which makes a copy under a new id",
        )
    }

    pub fn refuse_if_moved(&self) -> Result<()> {
        if self.is_moved {
            return Err(Self::refusal(
                "a session of this format cannot be filed under another folder",
            ));
        }
        Ok(())
    }

    /// Puts all that lies beside the session's log or folder into the folder of this name.
    pub fn file_under(&mut self, project: &str) {
        let beside = self.entry.path.parent().unwrap_or(&self.entry.path);
        for file in &mut self.files {
            file.refile(beside, Path::new(project));
        }
    }
}
