//! All that the rest of chatport knows of a client without opening its store.

use std::path::{Path, PathBuf};

use super::kit::releases::Release;
use super::setup::SetupFiles;
use super::{InstructionFiles, Store};
use crate::Environment;
use crate::ucf::dialect::{Markers, Toolbox};
use crate::ucf::{Note, Notes};

/// An agent that keeps conversations.
pub struct Client {
    /// Its name on the command line and in UCF.
    pub name: &'static str,
    /// Other names that mean it.
    pub aliases: &'static [&'static str],
    /// Its name in prose.
    pub label: &'static str,
    /// The releases that were really run against this code, the newest first.
    pub tested: &'static [&'static str],
    /// The command that starts it.
    pub program: Option<&'static str>,
    /// The variable in which it tells the commands that it runs their session's id.
    pub session_variable: Option<&'static str>,
    /// The word in front of each of its ids, which nobody types.
    pub id_prefix: &'static str,
    /// The clients whose files it opens as its own.
    pub relatives: &'static [&'static Client],
    /// `None` if it is only read.
    pub writing: Option<Writing>,
    /// Whether it runs other agents, which keep its model's history in their own stores.
    pub(crate) drives_agents: bool,
    /// The instruction files that it loads.
    pub(crate) instructions: Option<&'static InstructionFiles>,
    /// Its servers, skills, commands and subagents.
    pub(crate) setup: Option<&'static SetupFiles>,
    /// How it marks text that is not the user's.
    pub(crate) markers: &'static Markers,
    /// Its tools.
    pub tools: &'static Toolbox,
    /// Its folder of settings, where its own variables say.
    pub(crate) home: fn(&Environment) -> PathBuf,
    /// Its store: at the given path, else where its own variables say. This reads nothing that can fail.
    pub(crate) open: Open,
}

type Open = fn(&Environment, Option<&Path>) -> Box<dyn Store>;

impl Client {
    /// A client that is only read, with nothing said of it but what every client needs.
    pub(crate) const fn new(
        name: &'static str,
        label: &'static str,
        home: fn(&Environment) -> PathBuf,
        open: Open,
    ) -> Self {
        Self {
            name,
            aliases: &[],
            label,
            tested: &[],
            program: None,
            session_variable: None,
            id_prefix: "",
            relatives: &[],
            writing: None,
            drives_agents: false,
            instructions: None,
            setup: None,
            markers: &Markers::NONE,
            tools: &Toolbox(&[]),
            home,
            open,
        }
    }

    /// The choices that only its writer takes.
    pub fn options(&self) -> &'static [&'static ClientOption] {
        self.writing.as_ref().map_or(&[], |writing| writing.options)
    }

    /// A warning, if what was read has unknown records and comes from a later release than any that was run.
    pub fn drift(&self, notes: &Notes) -> Option<String> {
        let name = notes
            .release()
            .filter(|_| notes.count(Note::UnknownRecord) > 0)?;
        let release = Release::parse(name)?;
        // A client may keep up an older major version beside its newest.
        let mut tested = self
            .tested
            .iter()
            .filter_map(|name| Some((name, Release::parse(name)?)));
        let (tested, newest) = tested.find(|(_, tested)| tested.major() <= release.major())?;
        let types = notes.unknown_types().collect::<Vec<_>>().join(", ");
        (release > newest).then(|| format!(
            "{} {name} is newer than {tested}, which chatport was run against, and wrote records that it does not know{}{types}",
            self.label, if types.is_empty() { "" } else { ": " },
        ))
    }

    /// Whether writing into its live store needs the user's consent.
    pub fn needs_consent(&self) -> bool {
        self.writing
            .as_ref()
            .is_some_and(|writing| writing.needs_consent)
    }
}

impl PartialEq for Client {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Client {}

impl std::hash::Hash for Client {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

/// How a client is written to.
pub struct Writing {
    /// Whether writing into its live store needs the user's consent.
    pub needs_consent: bool,
    /// The choices that only this client's writer takes.
    pub options: &'static [&'static ClientOption],
}

/// A choice about a copy that means something only to some clients.
#[derive(Debug, PartialEq, Eq)]
pub struct ClientOption {
    /// Its name, in lower case with dashes. It enters the ids of copies, so it never changes.
    pub name: &'static str,
    /// What its value is, in one word of capitals.
    pub value_name: &'static str,
    /// What it chooses, and what holds without it.
    pub help: &'static str,
    /// The values on offer. With none, it takes any name.
    pub values: &'static [OptionValue],
}

/// A value of a [`ClientOption`].
#[derive(Debug, PartialEq, Eq)]
pub struct OptionValue {
    /// Its name.
    pub name: &'static str,
    /// Other names that mean it.
    pub aliases: &'static [&'static str],
    /// What it means.
    pub help: &'static str,
    /// Its spelling in the ids of copies. Changing that would duplicate them.
    pub(crate) key: &'static str,
}

impl ClientOption {
    /// The value of this name or alias, in any case.
    pub fn value(&self, name: &str) -> Option<&'static OptionValue> {
        self.values
            .iter()
            .find(|value| answers_to(value.name, value.aliases, name))
    }
}

pub(crate) fn answers_to(own_name: &str, aliases: &[&str], name: &str) -> bool {
    [own_name]
        .iter()
        .chain(aliases)
        .any(|known| known.eq_ignore_ascii_case(name))
}
