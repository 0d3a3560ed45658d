//! Skills and commands: what their headers mean, and the files of their copies.

use std::fs;
use std::path::{Path, PathBuf};

use serde_norway::{Mapping, Value as Yaml};
use walkdir::WalkDir;

use super::Obstacle;
use super::inventory::SKILL_FILE;
use super::prompt::Prompt;
use crate::client::setup::{Commands, Flaw, ManualOnly, Page, Placeholders, Shell, Skills};

const MANUAL_ONLY: &str = "disable-model-invocation";
const HINT: &str = "argument-hint";
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 20 << 20;
const MAX_DESCRIPTION: usize = 1024;

/// A file to copy.
pub struct File {
    /// Within a skill's folder, until the copy has been given its place.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl File {
    pub fn text(path: impl Into<PathBuf>, text: String) -> Self {
        Self {
            path: path.into(),
            bytes: text.into(),
            is_executable: false,
        }
    }
}

/// A skill or a command, whatever client it is for.
pub struct Skill<'a> {
    prompt: Prompt<'a>,
    description: Option<String>,
    hint: Option<String>,
    pub is_manual_only: bool,
    /// Those members of its header that every client takes or passes over, and that allow nothing.
    harmless: Mapping,
    /// All but its `SKILL.md`.
    pub files: Vec<File>,
}

impl<'a> Skill<'a> {
    /// `notes` gets what is left out.
    pub fn read(
        page: &'a Page,
        placeholders: &'a Placeholders,
        is_command: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self, Obstacle> {
        let mut rest = page.clone();
        // It may be meant for an agent that can do less.
        let is_limited = |key: &&str| {
            rest.text(key)
                .is_some_and(|value| value != "build" && value != "general-purpose")
        };
        if let Some(key) = ["disallowed-tools", "agent", "hooks"]
            .into_iter()
            .find(is_limited)
        {
            return Err(Obstacle::Limits(key.into()));
        }
        rest.take("name");
        let hint = rest.take_text(HINT);
        let argument_names = rest.take_list("arguments").unwrap_or_default();
        let allows_shell = matches!(placeholders.shell, Shell::IfAllowed(key) if page.text(key).is_some_and(|tools| tools.contains("Bash")));
        let descriptions = Vec::from_iter(
            ["description", "when_to_use"]
                .into_iter()
                .filter_map(|key| rest.take_text(key)),
        );
        let is_manual_only = rest.take_flag(MANUAL_ONLY).unwrap_or(is_command);
        let mut harmless = Mapping::new();
        for key in ["license", "compatibility"] {
            harmless.extend(rest.take_text(key).map(|text| (key.into(), text.into())));
        }
        harmless.extend(
            rest.take("metadata")
                .filter(Yaml::is_mapping)
                .map(|metadata| ("metadata".into(), metadata)),
        );
        harmless.extend(
            rest.take_flag("user-invocable")
                .map(|flag| ("user-invocable".into(), flag.into())),
        );
        notes.extend(left_out(&rest.keys()));
        Ok(Self {
            prompt: Prompt {
                text: &page.body,
                placeholders,
                takes_arguments: is_command || hint.is_some() || !argument_names.is_empty(),
                argument_names,
                allows_shell,
            },
            description: (!descriptions.is_empty()).then(|| descriptions.join(" ")),
            hint,
            is_manual_only,
            harmless,
            files: Vec::new(),
        })
    }

    /// Reads the other files in its folder. `may_read` judges each one.
    pub fn read_files(
        &mut self,
        folder: &Path,
        own: &Skills,
        may_read: &dyn Fn(&Path) -> bool,
    ) -> Result<(), Obstacle> {
        let unreadable = |error: &dyn std::error::Error| {
            Obstacle::Malformed(format!("one of its files cannot be read: {error}"))
        };
        let is_litter = |name: &std::ffi::OsStr| {
            [".git", ".DS_Store", "__pycache__"]
                .iter()
                .any(|litter| name == *litter)
        };
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let mut size = 0;
        for entry in walk
            .into_iter()
            .filter_entry(|entry| !is_litter(entry.file_name()))
        {
            let entry = entry.map_err(|error| unreadable(&error))?;
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            if !may_read(entry.path()) {
                return Err(Obstacle::LinkLeadsAway);
            }
            if !entry.file_type().is_file() || path == SKILL_FILE {
                continue;
            }
            let metadata = fs::metadata(entry.path()).map_err(|error| unreadable(&error))?;
            size += metadata.len();
            if size > MAX_BYTES || self.files.len() >= MAX_FILES {
                return Err(Obstacle::TooLarge);
            }
            if path.to_str().is_none() {
                return Err(Obstacle::Malformed(
                    "the name of one of its files is not text".into(),
                ));
            }
            let bytes = fs::read(entry.path()).map_err(|error| unreadable(&error))?;
            self.files.push(File {
                path: path.into(),
                bytes,
                is_executable: is_executable(&metadata),
            });
        }
        if let ManualOnly::File(path, [table, key]) = own.manual_only {
            self.is_manual_only |= self.settings_in(path)[table][key] == false;
        }
        Ok(())
    }

    fn settings_in(&self, path: &str) -> Yaml {
        let file = self.files.iter().find(|file| file.path == Path::new(path));
        file.and_then(|file| serde_norway::from_slice(&file.bytes).ok())
            .unwrap_or_default()
    }

    /// The text of its file as a command.
    pub fn into_command(self, target: &Commands, notes: &mut Vec<String>) -> String {
        let mut page = Page::new(&self.prompt.translate(target.placeholders, notes));
        for (key, text) in [("description", self.description), (HINT, self.hint)] {
            page.header
                .extend(text.map(|text| (key.into(), text.into())));
        }
        if self.is_manual_only && target.are_offered_to_model {
            page.set(MANUAL_ONLY, true);
        }
        // A body that starts with a rule must not pass for a header.
        if page.header.is_empty() && page.body.starts_with("---") {
            page.set("description", description_of(&page.body));
        }
        page.render()
    }

    /// Its page and its other files as a skill, with what the strictest client asks of one.
    pub fn into_skill(
        mut self,
        name: &str,
        target: &Skills,
        notes: &mut Vec<String>,
    ) -> (Page, Vec<File>) {
        let mut page = Page::new(&self.prompt.translate(target.placeholders, notes));
        let description = self
            .description
            .take()
            .unwrap_or_else(|| description_of(self.prompt.text));
        if description.chars().count() > MAX_DESCRIPTION {
            notes.push(format!(
                "its description is cut to {MAX_DESCRIPTION} characters"
            ));
        }
        page.set("name", name);
        page.set(
            "description",
            String::from_iter(description.chars().take(MAX_DESCRIPTION)),
        );
        page.header
            .extend(self.hint.take().map(|hint| (HINT.into(), hint.into())));
        page.header.extend(std::mem::take(&mut self.harmless));
        if self.is_manual_only {
            page.set(MANUAL_ONLY, true);
            if let ManualOnly::File(path, [table, key]) = target.manual_only {
                let mut settings = self
                    .settings_in(path)
                    .as_mapping()
                    .cloned()
                    .unwrap_or_default();
                let mut policy = settings
                    .get(table)
                    .and_then(Yaml::as_mapping)
                    .cloned()
                    .unwrap_or_default();
                policy.insert(key.into(), false.into());
                settings.insert(table.into(), policy.into());
                self.files.retain(|file| file.path != Path::new(path));
                self.files.push(File::text(
                    path,
                    serde_norway::to_string(&settings).unwrap_or_default(),
                ));
            }
        }
        (page, self.files)
    }
}

/// Whether a client would load this skill as it is.
pub fn loads(client: &Skills, page: &Page) -> bool {
    !client.rejects.iter().any(|flaw| match flaw {
        Flaw::NoName => page.text("name").is_none(),
        Flaw::NoDescription => page.text("description").is_none(),
        Flaw::LooseYaml => page.is_loose,
        Flaw::OddName => page
            .text("name")
            .is_some_and(|name| name != portable_name(&name)),
    })
}

/// Small letters, digits and single dashes, which every client takes.
pub fn portable_name(name: &str) -> String {
    let name: String = name.to_lowercase().chars().take(64).collect();
    Vec::from_iter(
        name.split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty()),
    )
    .join("-")
}

/// Its first line of words, as the lenient clients take it.
pub fn description_of(text: &str) -> String {
    let mut lines = text
        .lines()
        .map(|line| line.trim_start_matches(['#', '-']).trim());
    lines
        .find(|line| !line.is_empty())
        .unwrap_or("No description")
        .chars()
        .take(200)
        .collect()
}

pub fn left_out(settings: &[String]) -> Option<String> {
    (!settings.is_empty()).then(|| format!("left out: {}", settings.join(", ")))
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
