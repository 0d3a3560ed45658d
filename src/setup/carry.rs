//! Decides what becomes of each item, and keeps the user's own entries out of harm's way.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::change::Access;
use super::convert::{Content, Converted, Converter};
use super::draft::Draft;
use super::inventory::{Agent, Definition, Found, SKILL_FILE};
use super::project::{Project, real};
use super::record::{self, Copy, Part, Record};
use super::{Fate, Item, Kind, Obstacle, Plan, Request, Scope, skill};
use crate::Result;
use crate::client::setup::{Entry, Numbers, Page, Rules, ServerList, SetupFiles, Trust};
use crate::clients::CLIENTS;

pub fn plan(
    project: &Project,
    request: Request,
    kinds: &[Kind],
    source: &Agent,
    target: &Agent,
    plan: &mut Plan,
) -> Result<()> {
    // Taking out needs only the record, so that nothing that has become of the source can stop it.
    let (source_rules, target_rules) = if request.remove {
        Default::default()
    } else {
        (source.rules()?, target.rules()?)
    };
    let mut target_kinds = BTreeSet::from_iter(kinds.iter().copied());
    if kinds.contains(&Kind::Skill) || kinds.contains(&Kind::Command) {
        target_kinds.extend([Kind::Skill, Kind::Command]);
    }
    let inventory = |agent: &Agent, kinds: &[Kind], rules: &Rules| {
        if request.remove {
            Ok(Vec::new())
        } else {
            agent.inventory(kinds, rules)
        }
    };
    let items = inventory(source, kinds, &source_rules)?;
    let loaded = inventory(target, &Vec::from_iter(target_kinds), &target_rules)?;
    let mut carrier = Carrier {
        project,
        target,
        converter: Converter {
            project,
            source,
            target,
            source_rules: &source_rules,
            target_rules: &target_rules,
            items: &items,
        },
        loaded: loaded.iter().map(|item| (real(&item.path), item)).collect(),
        draft: Draft::new(project.environment, target.files.servers.format),
        claimed: Vec::new(),
        carried_before: Vec::new(),
        hidden: BTreeSet::new(),
    };
    for folder in source.surroundings().levels() {
        let mut level = Level {
            folder,
            record: Record::load(project, source, target, folder)?,
            reverse: Record::load(project, target, source, folder)?,
        };
        if request.covers(folder) {
            let own = Vec::from_iter(items.iter().filter(|item| item.folder.as_deref() == folder));
            plan.items
                .extend(carrier.carry_level(&mut level, &own, kinds, request.remove)?);
        }
        carrier.carried_before.extend(level.record.copies.clone());
        plan.records.extend(level.record.into_change()?);
    }
    let has_project_copies = plan
        .items
        .iter()
        .any(|item| item.scope == Scope::Project && matches!(item.fate, Fate::CarriedTo(_)));
    if has_project_copies && !matches!(target_rules.trust, Trust::All) {
        plan.warnings.extend(target.files.caveat.map(String::from));
    }
    project.hide(&carrier.hidden, &mut plan.changes)?;
    plan.changes.extend(carrier.draft.into_changes()?);
    Ok(())
}

/// The user's level, or that of one of the project's folders.
struct Level<'a> {
    folder: Option<&'a Path>,
    record: Record,
    /// What was carried the other way.
    reverse: Record,
}

struct Carrier<'a> {
    project: &'a Project<'a>,
    target: &'a Agent<'a>,
    converter: Converter<'a>,
    /// The target's items, each with the real path of its file.
    loaded: Vec<(PathBuf, &'a Found)>,
    draft: Draft<'a>,
    /// The names that this run has given out, each with its level.
    claimed: Vec<(Kind, String, Option<PathBuf>)>,
    /// Our copies at the wider levels.
    carried_before: Vec<Copy>,
    /// The files and folders that git is to ignore.
    hidden: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Intact,
    Edited,
    Gone,
}

impl Carrier<'_> {
    fn carry_level(
        &mut self,
        level: &mut Level,
        items: &[&Found],
        kinds: &[Kind],
        is_removal: bool,
    ) -> Result<Vec<Item>> {
        let scope = Scope::of(level.folder);
        let mut report = Vec::new();
        for (position, &item) in items.iter().enumerate() {
            let mut notes = Vec::new();
            let fate = if items[..position]
                .iter()
                .any(|other| other.kind == item.kind && other.name == item.name)
            {
                Fate::LeftBehind(Obstacle::Shadowed)
            } else {
                self.carry(level, item, &mut notes)?
            };
            notes.dedup();
            report.push(Item {
                kind: item.kind,
                name: item.name.clone(),
                scope,
                path: item.path.clone(),
                fate,
                notes,
            });
        }
        let is_orphan = |copy: &Copy| {
            kinds.contains(&copy.kind)
                && !items
                    .iter()
                    .any(|item| item.kind == copy.kind && item.name == copy.name)
        };
        for copy in level.record.copies.clone().into_iter().filter(is_orphan) {
            let path = copy
                .parts
                .first()
                .map(|part| part.path.clone())
                .unwrap_or_default();
            let (fate, note) = match (self.condition(level, &copy)?, is_removal) {
                (Condition::Gone, _) => {
                    level.record.forget(&copy);
                    continue;
                }
                (Condition::Intact, true) => {
                    self.remove(level, &copy)?;
                    (Fate::Removed, None)
                }
                (Condition::Edited, true) => (Fate::LeftBehind(Obstacle::Edited), None),
                // It may be all that is left.
                (_, false) => (
                    Fate::UnchangedIn(path.clone()),
                    Some("the source no longer has it, and the copy stays".into()),
                ),
            };
            report.push(Item {
                kind: copy.kind,
                name: copy.name,
                scope,
                path,
                fate,
                notes: note.into_iter().collect(),
            });
        }
        Ok(report)
    }

    fn carry(&mut self, level: &mut Level, item: &Found, notes: &mut Vec<String>) -> Result<Fate> {
        let earlier = level.record.find(item.kind, &item.name).cloned();
        if earlier.is_none() && self.is_read_already(level, item, notes) {
            return Ok(Fate::AlreadyRead);
        }
        let condition = earlier
            .as_ref()
            .map_or(Ok(Condition::Gone), |copy| self.condition(level, copy))?;
        if condition == Condition::Edited {
            return Ok(Fate::LeftBehind(Obstacle::Edited));
        }
        let intact = earlier.as_ref().filter(|_| condition == Condition::Intact);
        let converted = if item.place.is_borrowed {
            Err(Obstacle::Borrowed)
        } else if self.project.leads_away(&item.path)? {
            Err(Obstacle::LinkLeadsAway)
        } else {
            self.converter.convert(item, notes)
        };
        let converted = match converted {
            Ok(converted) if intact.is_none() && self.has_equal(level, &converted) => {
                notes.clear();
                return Ok(Fate::AlreadyRead);
            }
            Ok(converted) => self
                .obstacle(level, item, &converted, intact)?
                .map_or(Ok(converted), Err),
            obstacle => obstacle,
        };
        let converted = match converted {
            Ok(converted) => converted,
            Err(obstacle) => {
                notes.clear();
                match intact {
                    Some(copy) if obstacle.forbids_copy() || self.converter.is_off(item) => {
                        self.remove(level, copy)?;
                        notes.push("its earlier copy is taken out".into());
                    }
                    Some(_) => notes.push("its earlier copy stays".into()),
                    None => {}
                }
                return Ok(Fate::LeftBehind(obstacle));
            }
        };
        self.claimed.push((
            converted.kind,
            likeness(&converted.name),
            item.folder.clone(),
        ));
        let copy = Copy {
            kind: item.kind,
            name: item.name.clone(),
            parts: self.parts(level, &converted)?,
        };
        let path = real(&converted.path);
        if intact == Some(&copy) {
            return Ok(Fate::UnchangedIn(path));
        }
        if let Some(earlier) = &earlier {
            level.record.forget(earlier);
        }
        let is_stale = |old: &&Part| {
            !copy
                .parts
                .iter()
                .any(|new| new.path == old.path && new.entry == old.entry)
        };
        for part in intact
            .into_iter()
            .flat_map(|old| &old.parts)
            .filter(is_stale)
        {
            self.remove_part(level, part, 0, false)?;
        }
        self.write(level, converted)?;
        level.record.copies.push(copy);
        Ok(Fate::CarriedTo(path))
    }

    /// Whether the target loads this very file, or the original of which it is a copy.
    fn is_read_already(&self, level: &Level, item: &Found, notes: &mut Vec<String>) -> bool {
        let path = real(&item.path);
        let is_original = |copy: &Copy| {
            self.loaded
                .iter()
                .any(|(_, own)| own.kind == copy.kind && own.name == copy.name)
        };
        if level
            .reverse
            .copies
            .iter()
            .any(|copy| copy.is_at(&path, &item.name) && is_original(copy))
        {
            return true;
        }
        let is_same = |(own_path, own): &(PathBuf, &Found)| {
            *own_path == path
                && own.kind == item.kind
                && (item.kind != Kind::Server || own.name == item.name && own.folder == item.folder)
                && self.is_usable(own)
        };
        if !self.loaded.iter().any(is_same) {
            return false;
        }
        if self.converter.is_off(item) {
            notes.push("it is switched off in the source; see that it is in the target too".into());
        }
        let counts_from_zero = |agent: &Agent| {
            agent
                .files
                .commands
                .as_ref()
                .is_some_and(|own| own.placeholders.numbers == Some(Numbers::ZeroBased))
        };
        if let Ok(Definition::Command(page)) = &item.definition
            && counts_from_zero(self.converter.source) != counts_from_zero(self.target)
            && ["$0", "$1", "$ARGUMENTS["]
                .iter()
                .any(|number| page.body.contains(number))
        {
            notes.push(
                "the target numbers arguments in another way; $ARGUMENTS works in both".into(),
            );
        }
        true
    }

    fn is_usable(&self, own: &Found) -> bool {
        !matches!(&own.definition, Ok(Definition::Skill(page)) if !skill::loads(&self.target.files.skills, page))
    }

    /// The target's items of this name that apply at this level.
    fn namesakes<'s>(
        &'s self,
        level: &'s Level,
        converted: &'s Converted,
    ) -> impl Iterator<Item = &'s (PathBuf, &'s Found)> {
        let is_merged =
            converted.kind == Kind::Server && self.target.files.servers.format.merges_levels;
        self.loaded.iter().filter(move |(_, own)| {
            let reaches = own
                .folder
                .as_ref()
                .is_none_or(|wide| level.folder.is_some_and(|folder| folder.starts_with(wide)));
            own.kind == converted.kind
                && own
                    .names()
                    .any(|name| likeness(&name) == likeness(&converted.name))
                && (reaches || is_merged)
                && self.is_usable(own)
        })
    }

    fn has_equal(&self, level: &Level, converted: &Converted) -> bool {
        let read = |client: &SetupFiles, entry: &Entry| {
            client
                .servers
                .format
                .read(entry, self.project.environment)
                .ok()
        };
        self.namesakes(level, converted).any(|(path, own)| {
            match (&own.definition, &converted.content) {
                _ if own.folder.is_some() && level.folder.is_none() => false,
                (Ok(Definition::Server(own_entry)), Content::Entry(entry)) => {
                    // A file that it borrows is in some other client's words.
                    let others = CLIENTS
                        .iter()
                        .filter_map(|client| client.setup)
                        .filter(|_| own.place.is_borrowed);
                    let mut clients = others.chain([self.target.files]);
                    read(self.target.files, entry).is_some_and(|server| {
                        clients.any(|client| read(client, own_entry).as_ref() == Some(&server))
                    })
                }
                (
                    Ok(Definition::Skill(page) | Definition::Command(page)),
                    Content::Files(files),
                ) => files.first().is_some_and(|file| {
                    Page::parse(&String::from_utf8_lossy(&file.bytes)).body == page.body
                }),
                (_, Content::Files(files)) => files
                    .first()
                    .is_some_and(|file| std::fs::read(path).is_ok_and(|own| own == file.bytes)),
                _ => false,
            }
        })
    }

    /// What forbids writing it. `intact` is our earlier copy.
    fn obstacle(
        &mut self,
        level: &Level,
        item: &Found,
        converted: &Converted,
        intact: Option<&Copy>,
    ) -> Result<Option<Obstacle>> {
        let is_merged =
            converted.kind == Kind::Server && self.target.files.servers.format.merges_levels;
        // A project's item may hide our copy of the user's, as it does in the source.
        let ours = || {
            intact
                .into_iter()
                .chain(self.carried_before.iter().filter(|_| !is_merged))
        };
        let has_rival = self.namesakes(level, converted).any(|(path, own)| {
            let is_at_this_place = *path == real(&converted.path) || is_merged;
            !ours().any(|copy| copy.is_at(path, &own.name))
                && (intact.is_none() || is_at_this_place && own.folder == item.folder)
        });
        let is_claimed = self.claimed.iter().any(|(kind, name, folder)| {
            *kind == converted.kind
                && *name == likeness(&converted.name)
                && (*folder == item.folder || is_merged)
        });
        let is_ours = |path: &Path| {
            intact.is_some_and(|copy| copy.parts.iter().any(|part| part.path == path))
        };
        let (paths, is_in_the_way) = match &converted.content {
            Content::Entry(_) => (vec![real(&converted.path)], false),
            Content::Files(files) => {
                let paths = Vec::from_iter(files.iter().map(|file| real(&file.path)));
                let is_in_the_way = paths
                    .iter()
                    .any(|path| self.draft.is_taken(path) && !is_ours(path));
                (paths, is_in_the_way)
            }
        };
        if has_rival || is_claimed || is_in_the_way {
            return Ok(Some(Obstacle::NameTaken));
        }
        let path = real(&converted.path);
        let crosses_border = match level.folder {
            Some(_) => !paths.iter().all(|path| self.project.holds(path)),
            None => self.project.is_repository && self.project.shares(&path)?,
        };
        if crosses_border {
            return Ok(Some(Obstacle::LinkLeadsAway));
        }
        let is_in_repository = level.folder.is_some() && self.project.is_repository;
        if is_in_repository && self.is_private(item, converted)? && !self.project.ignores(&path)? {
            // A file of the user's is theirs to hide or to share.
            let is_our_file = converted.kind != Kind::Server || self.made_file(level, &path)?;
            if !is_our_file || !self.project.can_hide(&path)? {
                return Ok(Some(Obstacle::Private));
            }
            self.hidden.insert(
                path.parent()
                    .filter(|_| converted.kind == Kind::Skill)
                    .unwrap_or(&path)
                    .into(),
            );
        }
        Ok(None)
    }

    /// Whether any of a project's item is kept from the others who work on it.
    fn is_private(&self, item: &Found, converted: &Converted) -> Result<bool> {
        let mut originals = vec![item.path.clone()];
        if let (Content::Files(files), Some(folder)) = (&converted.content, converted.path.parent())
        {
            let names = files
                .iter()
                .skip(1)
                .filter_map(|file| file.path.strip_prefix(folder).ok());
            originals.extend(
                names
                    .map(|name| item.path.with_file_name(name))
                    .filter(|path| path.exists()),
            );
        }
        for path in originals {
            if !self.project.shares(&real(&path))? {
                return Ok(true);
            }
        }
        Ok(item.place.is_personal())
    }

    fn made_file(&mut self, level: &Level, path: &Path) -> Result<bool> {
        let mut parts = level.record.copies.iter().flat_map(|copy| &copy.parts);
        Ok(parts.any(|part| part.made_file && part.path == path) || self.draft.is_new(path)?)
    }

    fn parts(&mut self, level: &Level, converted: &Converted) -> Result<Vec<Part>> {
        let path = real(&converted.path);
        Ok(match &converted.content {
            Content::Entry(entry) => {
                let made_file = self.made_file(level, &path)?;
                vec![Part {
                    path,
                    entry: Some(converted.name.clone()),
                    digest: record::entry_digest(entry),
                    made_file,
                }]
            }
            Content::Files(files) => {
                let part = |file: &skill::File| Part {
                    path: real(&file.path),
                    entry: None,
                    digest: record::digest(&file.bytes),
                    made_file: false,
                };
                files.iter().map(part).collect()
            }
        })
    }

    fn list(&self, level: &Level) -> Option<&'static dyn ServerList> {
        self.target.server_file(level.folder).map(|(_, list)| list)
    }

    fn condition(&mut self, level: &Level, copy: &Copy) -> Result<Condition> {
        let mut conditions = Vec::new();
        for part in &copy.parts {
            let path = real(&part.path);
            let digest = match part.entry.as_ref().zip(self.list(level)) {
                Some((name, list)) => self
                    .draft
                    .entry(&path, list, name)?
                    .as_ref()
                    .map(record::entry_digest),
                // A link has taken its place, perhaps one to the original.
                None if path != part.path => return Ok(Condition::Edited),
                None => self.draft.bytes(&path)?.map(record::digest),
            };
            conditions.push(digest.map_or(Condition::Gone, |digest| {
                if digest == part.digest {
                    Condition::Intact
                } else {
                    Condition::Edited
                }
            }));
        }
        conditions.dedup();
        Ok(match conditions[..] {
            [condition] => condition,
            _ => Condition::Edited,
        })
    }

    fn write(&mut self, level: &Level, converted: Converted) -> Result<()> {
        let path = real(&converted.path);
        let is_hidden = self.hidden.iter().any(|hidden| path.starts_with(hidden));
        let access = Access {
            is_shared: !is_hidden && self.project.shares(&path)?,
            holds_secret: converted.has_secrets,
            is_executable: false,
        };
        match (converted.content, self.list(level)) {
            (Content::Entry(entry), Some(list)) => {
                self.draft
                    .set_entry(&path, list, &converted.name, Some(&entry), access)
            }
            (Content::Entry(_), None) => Ok(()),
            (Content::Files(files), _) => files.into_iter().try_for_each(|file| {
                let access = Access {
                    is_executable: file.is_executable,
                    ..access
                };
                self.draft.write(
                    &real(&file.path),
                    file.bytes,
                    access,
                    file.path == converted.path,
                )
            }),
        }
    }

    fn remove(&mut self, level: &mut Level, copy: &Copy) -> Result<()> {
        let skill = copy
            .parts
            .first()
            .filter(|part| part.path.ends_with(SKILL_FILE))
            .and_then(|part| part.path.parent());
        for (position, part) in copy.parts.iter().enumerate() {
            let depth = skill
                .and_then(|folder| part.path.strip_prefix(folder).ok())
                .map_or(0, |rest| rest.iter().count());
            self.remove_part(level, part, depth, position == 0)?;
        }
        level.record.forget(copy);
        Ok(())
    }

    fn remove_part(
        &mut self,
        level: &Level,
        part: &Part,
        own_folders: usize,
        is_shown: bool,
    ) -> Result<()> {
        let path = real(&part.path);
        let Some((name, list)) = part.entry.as_ref().zip(self.list(level)) else {
            return self.draft.delete(&path, own_folders, is_shown);
        };
        self.draft
            .set_entry(&path, list, name, None, Access::default())?;
        if part.made_file && path == part.path {
            self.draft.delete_if_blank(&path)?;
        }
        Ok(())
    }
}

/// Some clients and file systems take names for one that differ only in case, or in `-` and `_`.
fn likeness(name: &str) -> String {
    name.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "-")
}
