//! Makes the target's form of one of the source's items.

use std::path::{Path, PathBuf};

use super::inventory::{Agent, Definition, Found, SKILL_FILE};
use super::project::{Project, real};
use super::skill::{self, File, Skill, portable_name};
use super::{Kind, Obstacle, secrets};
use crate::client::setup::{Entry, ManualOnly, Page, Rules, ServerFormat, Subagent, Transport};
use crate::passes::redact_text;

/// An item as the target is to have it.
pub struct Converted {
    pub kind: Kind,
    pub name: String,
    /// The file that defines it.
    pub path: PathBuf,
    pub content: Content,
    pub has_secrets: bool,
}

pub enum Content {
    Entry(Entry),
    /// The one that defines it comes first.
    Files(Vec<File>),
}

pub struct Converter<'a> {
    pub project: &'a Project<'a>,
    pub source: &'a Agent<'a>,
    pub target: &'a Agent<'a>,
    pub source_rules: &'a Rules,
    pub target_rules: &'a Rules,
    /// All of the source's items.
    pub items: &'a [Found],
}

type Outcome = Result<Converted, Obstacle>;

impl Converter<'_> {
    /// `notes` gets what is not exactly as it was.
    pub fn convert(&self, item: &Found, notes: &mut Vec<String>) -> Outcome {
        let converted = match item.definition.as_ref().map_err(Clone::clone)? {
            Definition::Server(entry) => self.server(item, entry, notes),
            _ if self.is_off(item) => Err(Obstacle::Off),
            Definition::Skill(page) | Definition::Command(page) => self.skill(item, page, notes),
            Definition::Subagent(subagent) => self.subagent(item, subagent, notes),
        }?;
        if converted.name.is_empty() {
            return Err(Obstacle::Malformed(
                "its name has no Latin letter or digit".into(),
            ));
        }
        if item.names().any(|name| name != converted.name) {
            notes.push(format!("it is named {} there", converted.name));
        }
        Ok(converted)
    }

    pub fn is_off(&self, item: &Found) -> bool {
        let is_named = |name: &String| {
            item.names().any(|own| own == *name)
                || item
                    .path
                    .starts_with(self.source.environment.resolve(Path::new(name)))
                    && name.contains(['/', '\\'])
        };
        // A project can switch off one of the user's servers by an entry that says nothing else.
        let switches_off = |other: &Found| {
            other.name == item.name
                && matches!(&other.definition, Ok(Definition::Server(entry))
                    if ServerFormat::is_off(entry) && (other.folder == item.folder || entry.len() == 1))
        };
        self.source_rules
            .off
            .iter()
            .any(|(kind, name)| *kind == item.kind && is_named(name))
            || item.kind == Kind::Server && self.items.iter().any(switches_off)
    }

    /// Whether other people may get to see this file of the target's.
    fn may_be_shared(&self, item: &Found, path: &Path) -> bool {
        let home = real(&self.project.environment.home);
        // People keep their settings in repositories too.
        let in_repository = |path: PathBuf| {
            path.ancestors()
                .take_while(|folder| !home.starts_with(folder))
                .any(|folder| folder.join(".git").exists())
        };
        item.folder.is_some() || self.project.holds(&real(path)) || in_repository(real(path))
    }

    fn server(&self, item: &Found, entry: &Entry, notes: &mut Vec<String>) -> Outcome {
        let environment = self.project.environment;
        let format = self.target.files.servers.format;
        let mut server = self.source.files.servers.format.read(entry, environment)?;
        if self.source_rules.denies(&item.name) {
            return Err(Obstacle::Limits("some of its tools are forbidden".into()));
        }
        let (path, _) = self
            .target
            .server_file(item.folder.as_deref())
            .ok_or(Obstacle::Unsupported("servers for one project"))?;
        let name: String = item
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
            .trim_matches('-')
            .chars()
            .take(format.longest_name)
            .collect();

        let is_approved = item.folder.is_none()
            || item.place.is_personal()
            || self.source_rules.trust.covers(&item.name);
        if self.is_off(item) {
            server.is_enabled = false;
            notes.push("it is switched off, and stays so".into());
        } else if item.folder.is_none() && self.source_rules.off_elsewhere.contains(&item.name) {
            server.is_enabled = false;
            notes.push("it is switched off in one of your projects, so its copy is off in all; switch it on if you like".into());
        } else if !is_approved && self.target_rules.trust.covers(&name) {
            format.switch.ok_or(Obstacle::Unapproved)?;
            server.is_enabled = false;
            notes.push("the source has not been allowed to start it, so its copy is off; approve it there, and run this again".into());
        }
        if self.may_be_shared(item, &path) {
            for variable in secrets::move_to_variables(&mut server, &name)? {
                notes.push(format!(
                    "a secret is not written to a file that could be shared: set {variable} to it"
                ));
            }
        }
        if let Transport::Http { headers, .. } = &server.transport
            && (headers.is_empty() || server.other_settings.iter().any(|key| key.contains("auth")))
        {
            notes.push("if it needs a sign-in, sign in again in the target".into());
        }
        notes.extend(skill::left_out(&server.other_settings));
        let has_secrets = secrets::has_secrets(&server);
        let content = Content::Entry(format.write(server, environment, notes)?);
        Ok(Converted {
            kind: Kind::Server,
            name,
            path,
            content,
            has_secrets,
        })
    }

    fn skill(&self, item: &Found, page: &Page, notes: &mut Vec<String>) -> Outcome {
        let (source, target) = (self.source.files, self.target.files);
        let commands = source
            .commands
            .as_ref()
            .filter(|_| item.kind == Kind::Command);
        let placeholders =
            commands.map_or(source.skills.placeholders, |commands| commands.placeholders);
        let mut skill = Skill::read(page, placeholders, commands.is_some(), notes)?;
        if commands.is_none() {
            let folder = item.path.parent().unwrap_or(&item.path);
            let own = real(folder);
            // Whoever wrote a repository must not get to choose which of the user's files are copied.
            let may_read = |path: &Path| {
                item.folder.is_none()
                    || real(path).starts_with(&own)
                    || self.project.holds(&real(path))
            };
            skill.read_files(folder, &source.skills, &may_read)?;
        }
        let needs_command =
            skill.is_manual_only && matches!(target.skills.manual_only, ManualOnly::Impossible);
        if needs_command && (!skill.files.is_empty() || target.commands.is_none()) {
            return Err(Obstacle::Limits("only you may call it".into()));
        }
        if let Some(commands) = target
            .commands
            .as_ref()
            .filter(|_| item.kind == Kind::Command || needs_command)
        {
            if item.kind == Kind::Skill {
                notes.push("it is a command there, so that only you can call it".into());
            }
            let name = item
                .name
                .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            let path = self
                .folder_for(Kind::Command, item)?
                .join(format!("{name}.md"));
            let file = File::text(&path, skill.into_command(commands, notes));
            return self.files(item, Kind::Command, name, vec![file]);
        }
        if item.kind == Kind::Command {
            notes.push("it is a skill there, since the target has no commands".into());
        }
        let name = portable_name(&item.name);
        let folder = self.folder_for(Kind::Skill, item)?.join(&name);
        let (mut page, others) = skill.into_skill(&name, &target.skills, notes);
        if let Some(variable) = source.skills.folder_variable {
            let own = item
                .folder
                .as_ref()
                .and_then(|project| folder.strip_prefix(project).ok())
                .unwrap_or(&folder);
            page.body = page.body.replace(
                variable,
                target
                    .skills
                    .folder_variable
                    .unwrap_or(&own.to_string_lossy()),
            );
        }
        let files = [File::text(SKILL_FILE, page.render())]
            .into_iter()
            .chain(others);
        let files = files
            .map(|file| File {
                path: folder.join(&file.path),
                ..file
            })
            .collect();
        self.files(item, Kind::Skill, name, files)
    }

    fn subagent(&self, item: &Found, subagent: &Subagent, notes: &mut Vec<String>) -> Outcome {
        let format = self
            .target
            .files
            .subagents
            .as_ref()
            .ok_or(Obstacle::Unsupported("files for subagents"))?
            .format;
        if subagent.description.is_empty() || subagent.prompt.is_empty() {
            return Err(Obstacle::Malformed(
                "it lacks a description or a prompt".into(),
            ));
        }
        let name = portable_name(&item.name);
        if format.built_in.contains(&name.as_str()) {
            return Err(Obstacle::NameTaken);
        }
        notes.extend(skill::left_out(&subagent.other_settings));
        let path = self
            .folder_for(Kind::Subagent, item)?
            .join(format!("{name}.{}", format.extension));
        let file = File::text(path, (format.write)(&name, subagent, self.target_rules)?);
        self.files(item, Kind::Subagent, name, vec![file])
    }

    fn folder_for(&self, kind: Kind, item: &Found) -> Result<PathBuf, Obstacle> {
        self.target
            .folder_for(kind, item.folder.as_deref())
            .ok_or(Obstacle::Unsupported("folder for it at this level"))
    }

    fn files(&self, item: &Found, kind: Kind, name: String, files: Vec<File>) -> Outcome {
        let path = files
            .first()
            .map(|file| file.path.clone())
            .unwrap_or_default();
        let holds_secret =
            |file: &&File| str::from_utf8(&file.bytes).is_ok_and(|text| redact_text(text) != text);
        let with_secret = files
            .iter()
            .find(holds_secret)
            .and_then(|file| file.path.file_name());
        if let Some(file) = with_secret.filter(|_| self.may_be_shared(item, &path)) {
            return Err(Obstacle::Secret(file.to_string_lossy().into_owned()));
        }
        Ok(Converted {
            kind,
            name,
            path,
            has_secrets: with_secret.is_some(),
            content: Content::Files(files),
        })
    }
}
