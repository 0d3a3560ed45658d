//! What chatport has written for one pair of clients at one level, so that it can tell its own entries from the user's.
//!
//! Later releases must go on reading these files, and must compute the same names and digests.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Kind;
use super::change::{Access, Change, exact_text};
use super::inventory::Agent;
use super::project::{Project, real};
use crate::client::setup::Entry;
use crate::{Error, Result};

const VERSION: u32 = 1;

pub struct Record {
    path: PathBuf,
    before: Option<String>,
    /// The project's folder, or the home.
    base: PathBuf,
    pub copies: Vec<Copy>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    copies: Vec<Copy>,
}

/// One carried item.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copy {
    /// The original's kind and name.
    pub kind: Kind,
    pub name: String,
    /// The one that defines it comes first.
    pub parts: Vec<Part>,
}

/// A file, or an entry in one.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// With its links resolved. It is stored from the base, if it lies there.
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    pub digest: String,
    /// Whether chatport made the file that holds the entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made_file: bool,
}

impl Record {
    pub fn load(
        project: &Project,
        source: &Agent,
        target: &Agent,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let environment = project.environment;
        let level = project.label_for_every_project(&real(folder.unwrap_or(&target.settings)));
        let name = format!(
            "{}-to-{}-{}.json",
            source.name,
            target.name,
            digest(level.as_bytes())
        );
        let path = environment.state_folder().join("setup").join(name);
        let base = real(folder.unwrap_or(&environment.home));
        let before = exact_text(&path)?;
        let mut copies = match before.as_deref().map(serde_json::from_str) {
            None => Vec::new(),
            Some(Ok(Stored {
                version: VERSION,
                copies,
            })) => copies,
            Some(_) => {
                return Err(Error::refused(
                    format!(
                        "{} is damaged, or from a later release of chatport",
                        path.display()
                    ),
                    "upgrade; or delete it, and what was carried counts as your own",
                ));
            }
        };
        for part in copies.iter_mut().flat_map(|copy| &mut copy.parts) {
            part.path = base.join(&part.path);
        }
        Ok(Self {
            path,
            before,
            base,
            copies,
        })
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Copy> {
        self.copies
            .iter()
            .find(|copy| copy.kind == kind && copy.name == name)
    }

    pub fn forget(&mut self, old: &Copy) {
        self.copies.retain(|copy| copy != old);
    }

    pub fn into_change(self) -> Result<Option<Change>> {
        let mut copies = self.copies;
        copies.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
        for part in copies.iter_mut().flat_map(|copy| &mut copy.parts) {
            part.path = part
                .path
                .strip_prefix(&self.base)
                .unwrap_or(&part.path)
                .into();
        }
        let after = (!copies.is_empty()).then(|| {
            serde_json::to_vec_pretty(&Stored {
                version: VERSION,
                copies,
            })
        });
        let after = after
            .transpose()
            .map_err(|error| Error::unreadable(&self.path, error))?;
        Change::of_bytes(
            self.path,
            self.before.map(Vec::from),
            after,
            String::new(),
            Access::default(),
        )
    }
}

impl Copy {
    /// Whether it is the file at this path, links resolved, or the server of this name in it.
    pub fn is_at(&self, path: &Path, name: &str) -> bool {
        self.parts.first().is_some_and(|part| {
            real(&part.path) == path && part.entry.as_ref().is_none_or(|entry| entry == name)
        })
    }
}

/// Blind to carriage returns, which editors and git add unasked.
pub fn digest(bytes: &[u8]) -> String {
    let bytes = Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != b'\r'));
    blake3::hash(&bytes).to_hex()[..32].into()
}

/// Blind to layout and order, which a client changes when it saves its settings.
pub fn entry_digest(entry: &Entry) -> String {
    let mut entry = serde_json::Value::from(entry.clone());
    entry.sort_all_objects();
    digest(entry.to_string().as_bytes())
}
