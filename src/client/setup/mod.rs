//! Where a client keeps its MCP servers, skills, commands and subagents, and how it spells them.

mod lists;
mod obstacle;
mod page;
mod placeholders;
mod server;
mod server_format;
mod subagent;
mod value;

use std::path::{Path, PathBuf};

pub use lists::{Entry, FOLDER, JsonList, ServerList, TomlList, in_order};
pub use obstacle::Obstacle;
pub use page::Page;
pub use placeholders::{Numbers, Placeholders, Shell};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use server::{Server, Slot, Transport, Values};
pub use server_format::{ServerFormat, Timeout, Types, take};
pub use subagent::{Ability, Subagent, SubagentFormat, ToolNames};
pub use value::{Part, Spelling, Value, is_variable_name, text_of};

use super::kit::settings::{self, Syntax, Warnings};
use crate::{Environment, Result};

/// A part of a setup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// Instruction files.
    Instructions,
    /// An MCP server.
    Server,
    /// A folder with a `SKILL.md`.
    Skill,
    /// A prompt that the user calls by its name.
    Command,
    /// The definition of a subagent.
    Subagent,
}

/// One client's table. In each list of places, the first of a level is the one written to.
pub struct SetupFiles {
    pub servers: Servers,
    pub skills: Skills,
    /// Without these, a command becomes a skill.
    pub commands: Option<Commands>,
    pub subagents: Option<Subagents>,
    /// What is only listed.
    pub extras: &'static [Extra],
    /// Reads what its settings forbid.
    pub rules: fn(&Surroundings) -> Result<Rules>,
    /// What its user has to do before it loads a project's files.
    pub caveat: Option<&'static str>,
}

pub struct Servers {
    /// Of a level's files, the first that exists is written to.
    pub files: &'static [ServerFile],
    pub format: &'static ServerFormat,
}

pub struct ServerFile(pub Place, pub &'static dyn ServerList);

pub struct Skills {
    pub folders: &'static [Place],
    pub placeholders: &'static Placeholders,
    /// What stands for the skill's own folder in its text.
    pub folder_variable: Option<&'static str>,
    pub manual_only: ManualOnly,
    /// It passes over a skill that has one of these.
    pub rejects: &'static [Flaw],
}

impl Skills {
    /// `skills/` in its folder of settings, and no placeholders.
    pub const USUAL: Self = Self {
        folders: &[Place::settings("skills")],
        placeholders: &Placeholders::NONE,
        folder_variable: None,
        manual_only: ManualOnly::Header,
        rejects: &[],
    };
}

/// How a skill says that only the user may call it.
pub enum ManualOnly {
    /// By `disable-model-invocation`.
    Header,
    /// By `false` under these two keys of a YAML file in its folder.
    File(&'static str, [&'static str; 2]),
    Impossible,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    NoName,
    NoDescription,
    LooseYaml,
    /// Its name is more than small letters, digits and dashes.
    OddName,
}

pub struct Commands {
    pub folders: &'static [Place],
    pub placeholders: &'static Placeholders,
    pub reads_subfolders: bool,
    /// Whether the model may call them too, unless they say otherwise.
    pub are_offered_to_model: bool,
}

pub struct Subagents {
    pub folders: &'static [Place],
    pub format: &'static SubagentFormat,
}

/// Something that is never carried: a file, a folder, or a key in a file of settings.
pub struct Extra(pub Topic, pub Place, pub Option<&'static str>);

/// What has to be set up by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    /// Programs that run on events.
    Hooks,
    /// What the agent may do unasked.
    Permissions,
    /// Plugins and extensions.
    Plugins,
    /// Commands, subagents or skill folders that a file of settings defines.
    Definitions,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub base: Base,
    pub path: &'static str,
    /// Whether it is another client's, which this one reads too.
    pub is_borrowed: bool,
}

#[derive(Clone, Copy)]
pub enum Base {
    /// The client's folder of settings.
    Settings,
    Home,
    /// A folder that the client's variables choose.
    Chosen(fn(&Environment) -> PathBuf),
    /// Each folder from the repository's root down to the working folder.
    Project,
    /// A folder of the user's, whose file holds their private entries for each project.
    Personal(fn(&Environment) -> PathBuf),
}

impl Place {
    pub const fn new(base: Base, path: &'static str) -> Self {
        Self {
            base,
            path,
            is_borrowed: false,
        }
    }

    pub const fn settings(path: &'static str) -> Self {
        Self::new(Base::Settings, path)
    }

    pub const fn home(path: &'static str) -> Self {
        Self::new(Base::Home, path)
    }

    pub const fn project(path: &'static str) -> Self {
        Self::new(Base::Project, path)
    }

    pub const fn borrowed(self) -> Self {
        Self {
            is_borrowed: true,
            ..self
        }
    }

    pub fn is_personal(self) -> bool {
        matches!(self.base, Base::Personal(_))
    }
}

/// Where a client is started.
pub struct Surroundings<'a> {
    pub environment: &'a Environment,
    /// Its folder of settings.
    pub settings: &'a Path,
    /// From the repository's root down to the working folder.
    pub folders: &'a [PathBuf],
}

impl Surroundings<'_> {
    /// Where a place is at one level: the user's, or that of one of the project's folders.
    pub fn path(&self, place: Place, folder: Option<&Path>) -> Option<PathBuf> {
        let base = match (place.base, folder) {
            (Base::Settings, None) => self.settings.into(),
            (Base::Home, None) => self.environment.home.clone(),
            (Base::Chosen(choose), None) | (Base::Personal(choose), Some(_)) => {
                choose(self.environment)
            }
            (Base::Project, Some(folder)) => folder.into(),
            _ => return None,
        };
        Some(base.join(place.path))
    }

    /// The user's level, and then each of the project's.
    pub fn levels(&self) -> impl Iterator<Item = Option<&Path>> {
        [None]
            .into_iter()
            .chain(self.folders.iter().map(|folder| Some(folder.as_path())))
    }

    pub fn paths(&self, place: Place) -> impl Iterator<Item = PathBuf> {
        self.levels()
            .filter_map(move |folder| self.path(place, folder))
    }

    /// Whether a path, as a client's settings spell it, is one of the project's folders.
    pub fn is_here(&self, folder: &str) -> bool {
        self.folders.iter().any(|own| own == Path::new(folder))
    }
}

/// A file of settings, in the syntax that its name says. One that cannot be read is an error, since it may forbid things.
pub fn load<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let syntax = match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => Syntax::Toml,
        Some("yml" | "yaml") => Syntax::Yaml,
        _ => Syntax::Json,
    };
    settings::try_load(path, syntax, &Warnings::default())
}

/// What a client's settings say of its items, away from their definitions.
#[derive(Default)]
pub struct Rules {
    /// What is switched off here, by its name or its path.
    pub off: Vec<(Kind, String)>,
    /// The user's servers that are switched off in another project.
    pub off_elsewhere: Vec<String>,
    /// Patterns of forbidden tools. Those of a server start with its name.
    pub denied_tools: Vec<String>,
    /// Patterns of the tools that it asks about.
    pub guarded_tools: Vec<String>,
    /// Which of the project's servers it starts without asking.
    pub trust: Trust,
    /// Whether the user lets this project's instructions import files from outside it.
    pub allows_outside_imports: bool,
    /// The beginnings of the paths of places that it has been told not to read.
    pub unread: Vec<&'static str>,
}

#[derive(Default)]
pub enum Trust {
    #[default]
    All,
    Only(Vec<String>),
}

impl Trust {
    pub fn all_if(is_trusted: bool) -> Self {
        if is_trusted {
            Self::All
        } else {
            Self::Only(Vec::new())
        }
    }

    pub fn covers(&self, server: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|name| name == server),
        }
    }
}

impl Rules {
    pub fn switch_off(&mut self, kind: Kind, names: impl IntoIterator<Item = String>) {
        self.off.extend(names.into_iter().map(|name| (kind, name)));
    }

    /// Whether it forbids this tool, or any tool of a server of this name.
    pub fn denies(&self, name: &str) -> bool {
        self.denied_tools
            .iter()
            .any(|pattern| touches(pattern, name))
    }

    pub fn asks_before(&self, name: &str) -> bool {
        self.guarded_tools
            .iter()
            .any(|pattern| touches(pattern, name))
    }
}

fn touches(pattern: &str, name: &str) -> bool {
    let is_within = pattern
        .strip_prefix(name)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '*']));
    is_within
        || pattern
            .strip_suffix('*')
            .is_some_and(|start| name.starts_with(start))
}
