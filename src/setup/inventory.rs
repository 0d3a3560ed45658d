//! The servers, skills, commands and subagents that a client loads.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::project::Project;
use super::{Kind, Obstacle};
use crate::client::Client;
use crate::client::setup::{
    Entry, Page, Place, Rules, ServerFile, ServerList, SetupFiles, Subagent, Surroundings,
};
use crate::storage::files;
use crate::{Environment, Error, Result};

pub const SKILL_FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 5;

/// A client whose setup is known, started in a project.
pub struct Agent<'a> {
    pub name: &'static str,
    pub files: &'static SetupFiles,
    pub environment: &'a Environment,
    pub settings: PathBuf,
    folders: Vec<PathBuf>,
}

/// One item, as it is defined.
pub struct Found {
    pub kind: Kind,
    pub name: String,
    /// The project folder that it applies to; `None` if it applies everywhere.
    pub folder: Option<PathBuf>,
    pub place: Place,
    /// Its file, where the client looks for it; it may be a link.
    pub path: PathBuf,
    pub definition: Result<Definition, Obstacle>,
}

pub enum Definition {
    Server(Entry),
    Skill(Page),
    Command(Page),
    Subagent(Subagent),
}

impl Found {
    /// Some clients know a skill by its folder, and some by its header.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let in_header = match &self.definition {
            Ok(Definition::Skill(page)) => page.text("name"),
            _ => None,
        };
        [self.name.clone()].into_iter().chain(in_header)
    }
}

impl<'a> Agent<'a> {
    pub fn of(client: &Client, project: &Project<'a>) -> Option<Self> {
        Some(Self {
            name: client.name,
            files: client.setup?,
            environment: project.environment,
            settings: (client.home)(project.environment),
            folders: project.folders(),
        })
    }

    pub fn surroundings(&self) -> Surroundings<'_> {
        Surroundings {
            environment: self.environment,
            settings: &self.settings,
            folders: &self.folders,
        }
    }

    pub fn rules(&self) -> Result<Rules> {
        (self.files.rules)(&self.surroundings()).map_err(with_hint)
    }

    fn folders_of(&self, kind: Kind) -> &'static [Place] {
        match kind {
            Kind::Skill => self.files.skills.folders,
            Kind::Command => self
                .files
                .commands
                .as_ref()
                .map_or(&[], |commands| commands.folders),
            Kind::Subagent => self
                .files
                .subagents
                .as_ref()
                .map_or(&[], |subagents| subagents.folders),
            Kind::Server | Kind::Instructions => &[],
        }
    }

    /// Where a new item of this kind and level goes.
    pub fn folder_for(&self, kind: Kind, folder: Option<&Path>) -> Option<PathBuf> {
        self.folders_of(kind)
            .iter()
            .find_map(|place| self.surroundings().path(*place, folder))
    }

    /// The file that a new server of this level goes into.
    pub fn server_file(&self, folder: Option<&Path>) -> Option<(PathBuf, &'static dyn ServerList)> {
        let own = self
            .files
            .servers
            .files
            .iter()
            .filter(|ServerFile(place, _)| !place.is_borrowed && !place.is_personal());
        let mut own = own.filter_map(|ServerFile(place, list)| {
            Some((self.surroundings().path(*place, folder)?, *list))
        });
        own.clone()
            .find(|(path, _)| path.exists())
            .or_else(|| own.next())
    }

    /// Its items of these kinds: the user's first, and within a level the one that it prefers first.
    pub fn inventory(&self, kinds: &[Kind], rules: &Rules) -> Result<Vec<Found>> {
        let surroundings = self.surroundings();
        let mut found = Vec::new();
        for folder in surroundings.levels() {
            let locate = |place: Place| {
                let is_read = !rules
                    .unread
                    .iter()
                    .any(|start| place.path.starts_with(start));
                surroundings.path(place, folder).filter(|_| is_read)
            };
            for ServerFile(place, list) in self
                .files
                .servers
                .files
                .iter()
                .filter(|_| kinds.contains(&Kind::Server))
            {
                let Some(path) = locate(*place) else { continue };
                let entries = match servers_in(&path, *list, folder) {
                    // Another client's broken file stops only that client.
                    Err(_) if place.is_borrowed => continue,
                    entries => entries?,
                };
                found.extend(entries.into_iter().map(|(name, entry)| Found {
                    kind: Kind::Server,
                    name,
                    folder: folder.map(Path::to_owned),
                    place: *place,
                    path: path.clone(),
                    definition: match entry {
                        serde_json::Value::Object(entry) => Ok(Definition::Server(entry)),
                        _ => Err(Obstacle::Malformed(
                            "it has neither a command nor a URL".into(),
                        )),
                    },
                }));
            }
            for &kind in kinds {
                for &place in self.folders_of(kind) {
                    let Some(root) = locate(place) else { continue };
                    for path in self.definitions_in(kind, &root) {
                        let (name, definition) = self.read(kind, &root, &path);
                        found.push(Found {
                            kind,
                            name,
                            folder: folder.map(Path::to_owned),
                            place,
                            path,
                            definition,
                        });
                    }
                }
            }
        }
        Ok(found)
    }

    fn definitions_in(&self, kind: Kind, root: &Path) -> Vec<PathBuf> {
        let extension = match &self.files.subagents {
            Some(subagents) if kind == Kind::Subagent => subagents.format.extension,
            _ => "md",
        };
        let depth = match &self.files.commands {
            Some(commands) if kind == Kind::Command && !commands.reads_subfolders => 1,
            _ => MAX_DEPTH,
        };
        let walk = WalkDir::new(root)
            .min_depth(1)
            .max_depth(depth)
            .follow_links(true)
            .sort_by_file_name();
        // Hidden folders hold what the client itself ships.
        let mut walk = walk
            .into_iter()
            .filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let mut paths = Vec::new();
        while let Some(entry) = walk.next() {
            match entry {
                Ok(entry) if kind == Kind::Skill => {
                    let file = entry.path().join(SKILL_FILE);
                    if file.symlink_metadata().is_ok() {
                        paths.push(file);
                        walk.skip_current_dir();
                    }
                }
                Ok(entry)
                    if entry.file_type().is_file()
                        && entry.path().extension().is_some_and(|own| own == extension) =>
                {
                    paths.push(entry.into_path());
                }
                Ok(_) => {}
                // A broken link, or a closed folder: reading it will say which.
                Err(error) => {
                    let path = error.path().filter(|path| *path != root);
                    paths.extend(path.map(|path| {
                        if kind == Kind::Skill {
                            path.join(SKILL_FILE)
                        } else {
                            path.into()
                        }
                    }));
                }
            }
        }
        paths
    }

    fn read(&self, kind: Kind, root: &Path, path: &Path) -> (String, Result<Definition, Obstacle>) {
        let definition = text_of(path).and_then(|text| match &self.files.subagents {
            Some(subagents) if kind == Kind::Subagent => {
                (subagents.format.read)(&text).map(Definition::Subagent)
            }
            _ if kind == Kind::Skill => Ok(Definition::Skill(Page::parse(&text))),
            _ => Ok(Definition::Command(Page::parse(&text))),
        });
        let stem = path.strip_prefix(root).unwrap_or(path).with_extension("");
        let steps = Vec::from_iter(stem.iter().map(|step| step.to_string_lossy()));
        let name = match (&definition, &steps[..]) {
            (
                Ok(Definition::Subagent(Subagent {
                    name: Some(name), ..
                })),
                _,
            ) => name.clone(),
            (_, [.., folder, _]) if kind == Kind::Skill => folder.to_string(),
            _ => steps.join(":"),
        };
        (name, definition)
    }
}

fn servers_in(path: &Path, list: &dyn ServerList, folder: Option<&Path>) -> Result<Entry> {
    let text = files::optional(files::read_text(path))?.unwrap_or_default();
    list.entries(&text.replace("\r\n", "\n"), path, folder)
        .map_err(with_hint)
}

/// The usual hint for a file that cannot be read is about sessions.
pub fn with_hint(error: Error) -> Error {
    match error {
        Error::Unreadable { .. } => Error::refused(error, "mend that file, and run this again"),
        other => other,
    }
}

fn text_of(path: &Path) -> Result<String, Obstacle> {
    if !path.is_file() {
        return Err(Obstacle::Malformed(
            "it is a broken link, or cannot be opened".into(),
        ));
    }
    match super::instructions::read(path) {
        Ok(Some(text)) if text.trim().is_empty() => Err(Obstacle::Malformed("it is empty".into())),
        Ok(Some(text)) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        Ok(None) => Err(Obstacle::Malformed(
            "it cannot be read as text of at most 1 MiB".into(),
        )),
        Err(error) => Err(Obstacle::Malformed(error.to_string())),
    }
}
