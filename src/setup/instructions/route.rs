//! Decides which of the target's files each piece of the instructions goes to.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::change::{Change, exact_text};
use super::discover::{Found, also_carried, discover};
use super::gather::{self, Gathered, Piece, gather};
use super::project::{Project, has_private_name, real};
use super::sections::{self, Body, Section};
use super::{Agent, Instructions, Outcome, Plan, Request, SkipReason, block};
use crate::{Error, Result};

pub fn plan(project: &Project, request: Request, source: Agent, target: Agent) -> Result<Plan> {
    let pair = format!("{} to {}", source.client.name, target.client.name);
    let mut router = Router {
        project,
        request,
        target,
        pair,
        planned: HashSet::new(),
    };
    let mut plan = Plan::default();
    let Gathered {
        pieces: mut wanted,
        left_behind,
    } = router.read_source(source)?;

    // A new file can hide others from the target. What it loads now must then be carried too.
    let own_count = wanted.len();
    let loaded_now = router.target_pieces()?;
    let known: HashSet<PathBuf> = wanted.iter().map(|piece| piece.path.clone()).collect();
    let others = loaded_now
        .iter()
        .filter(|piece| !known.contains(&piece.path));
    wanted.extend(
        others
            .filter(|piece| request.covers(piece.folder.as_deref()))
            .cloned(),
    );
    let outcomes = router.settle(&wanted)?;

    let mut routes: BTreeMap<PathBuf, Vec<&Piece>> = BTreeMap::new();
    for (position, (piece, outcome)) in wanted.iter().zip(outcomes).enumerate() {
        let label = project.label(&piece.path);
        if let Outcome::CarriedTo(file) = &outcome {
            routes.entry(file.clone()).or_default().push(piece);
            if router.import_line(piece, file).is_none() {
                let is_hidden = loaded_now.iter().any(|loaded| loaded.path == piece.path);
                let hidden = "is hidden from the target from now on, which reads a copy; run this again when it changes";
                plan.warnings
                    .extend(is_hidden.then(|| format!("{label} {hidden}")));
                plan.warnings.extend(
                    piece
                        .had_secrets
                        .then(|| format!("secrets in {label} are left out of the copy")),
                );
            }
        }
        if position < own_count || outcome != Outcome::AlreadyRead {
            plan.instructions.push(Instructions {
                path: piece.path.clone(),
                outcome,
            });
        }
    }
    // Later text carries more weight with a model, and the clients put private text last too.
    for pieces in routes.values_mut() {
        pieces.sort_by_key(|piece| !piece.is_shared);
    }
    plan.instructions.extend(left_behind);
    project.exclude(router.names_to_hide(&routes)?, &mut plan.changes)?;
    for file in router.files_with_earlier_blocks()? {
        routes.entry(file).or_default();
    }
    router.write(&routes, &mut plan)?;
    plan.warnings.extend(
        target
            .files
            .caveat
            .filter(|_| !request.remove)
            .map(String::from),
    );
    Ok(plan)
}

struct Router<'a> {
    project: &'a Project<'a>,
    request: Request<'a>,
    target: Agent<'a>,
    /// The name of this run's blocks.
    pair: String,
    /// The files that will hold one.
    planned: HashSet<PathBuf>,
}

impl Router<'_> {
    fn read_source(&self, source: Agent) -> Result<Gathered> {
        // A file of carried text alone hides nothing here, or a second run would lose sight of the originals.
        let is_present = |path: &Path| path.is_file() && !is_blank_without(path, None);
        let mut found = discover(source, self.project, &is_present, &HashSet::new())?;
        found.extend(also_carried(source, self.project));
        let is_broken = |path: &Path| path.is_symlink() && !path.exists();
        let broken = discover(source, self.project, &is_broken, &HashSet::new());
        // Git refuses to judge some broken links.
        found.extend(broken.unwrap_or_default());
        found.retain(|file| !self.request.remove && self.request.covers(file.folder.as_deref()));
        gather(self.project, &found, source, None)
    }

    /// What the target loads with the planned files, as if no earlier run had been made.
    fn target_files(&self, planned: &HashSet<PathBuf>) -> Result<Vec<Found>> {
        let is_ours =
            |path: &Path| self.has_block(path) && is_blank_without(path, Some(&self.pair));
        discover(
            self.target,
            self.project,
            &|path| path.is_file() && !is_ours(path),
            planned,
        )
    }

    fn target_pieces(&self) -> Result<Vec<Piece>> {
        Ok(gather(
            self.project,
            &self.target_files(&self.planned)?,
            self.target,
            Some(&self.pair),
        )?
        .pieces)
    }

    /// Plans files until no new one hides anything more. The target has only so many, so this ends.
    fn settle(&mut self, wanted: &[Piece]) -> Result<Vec<Outcome>> {
        loop {
            let loaded = self.target_pieces()?;
            let mut outcomes = Vec::new();
            let mut is_settled = true;
            for piece in wanted {
                if loaded.iter().any(|other| stands_for(other, piece)) {
                    outcomes.push(Outcome::AlreadyRead);
                    continue;
                }
                outcomes.push(match self.destination(piece)? {
                    Ok(file) => {
                        is_settled &= !self.planned.insert(file.clone());
                        Outcome::CarriedTo(real(&file))
                    }
                    Err(reason) => Outcome::LeftBehind(reason),
                });
            }
            if is_settled {
                return Ok(outcomes);
            }
        }
    }

    fn destination(&self, piece: &Piece) -> Result<Result<PathBuf, SkipReason>> {
        let project = self.project;
        let target = self.target;
        let is_private = piece.folder.is_some() && !piece.is_shared;
        let own = match (&piece.folder, target.files.private_file) {
            (None, _) => target
                .home(project.environment)
                .join(target.files.user_file),
            (Some(folder), Some(name)) if is_private => folder.join(name),
            (Some(folder), _) => folder.join(target.files.shared_file),
        };
        // Where a rival hides the client's usual file, the text has to go into that rival.
        let loaded = self.target_files(&self.planned.iter().chain([&own]).cloned().collect())?;
        let is_usual = loaded.iter().any(|file| file.path == own);
        let is_near = |file: &Found| {
            piece
                .folder
                .as_ref()
                .is_none_or(|folder| file.path.starts_with(folder))
        };
        let rival = loaded
            .into_iter()
            .find(|file| file.folder == piece.folder && is_near(file));
        let rival = rival
            .filter(|_| !target.files.skips_ignored)
            .map(|file| file.path);
        let Some(file) = is_usual.then_some(own).or(rival) else {
            return Ok(Err(SkipReason::Ignored));
        };
        let place = real(&file);
        if project.holds(&place) != piece.folder.is_some()
            && (piece.folder.is_some() || project.shares(&place)?)
        {
            return Ok(Err(SkipReason::LinkLeadsAway));
        }
        let stays_private = || -> Result<bool> {
            if has_private_name(&place) {
                project.can_hide(&place)
            } else {
                project.ignores(&place)
            }
        };
        Ok(if is_private && !stays_private()? {
            Err(SkipReason::NoPrivateFile)
        } else {
            Ok(file)
        })
    }

    /// An import stays current, so it is used for a shared file that lies beside the target's.
    fn import_line(&self, piece: &Piece, file: &Path) -> Option<String> {
        let name = piece.path.file_name()?.to_str()?;
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let is_beside = piece.path.parent() == file.parent();
        (self.target.files.imports && piece.is_shared && is_plain && is_beside)
            .then(|| format!("@{name}"))
    }

    /// The files that get private text, and that git does not ignore yet.
    fn names_to_hide(&self, routes: &BTreeMap<PathBuf, Vec<&Piece>>) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for file in routes
            .keys()
            .filter(|file| has_private_name(file) && self.project.holds(file))
        {
            if !self.project.ignores(file)? && self.project.can_hide(file)? {
                names.extend(
                    file.file_name()
                        .map(|name| name.to_string_lossy().into_owned()),
                );
            }
        }
        Ok(names)
    }

    fn has_block(&self, path: &Path) -> bool {
        matches!(gather::read(path), Ok(Some(text)) if block::without(&text, Some(&self.pair)) != text)
    }

    /// The files that hold a block of an earlier run, also those that hide behind one another.
    fn files_with_earlier_blocks(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        loop {
            let is_present = |path: &Path| {
                path.is_file() && self.has_block(path) && !files.contains(&real(path))
            };
            let mut found = discover(self.target, self.project, &is_present, &self.planned)?;
            found.retain(|file| {
                self.request.covers(file.folder.as_deref()) && is_present(&file.path)
            });
            // The files above the project are not this project's to change.
            found.retain(|file| file.folder.is_none() || self.project.holds(&real(&file.path)));
            if found.is_empty() {
                return Ok(files);
            }
            files.extend(found.iter().map(|file| real(&file.path)));
        }
    }

    /// What the block in `file`, whose text is `before`, is to hold. Only a request to remove it leaves it empty.
    fn body(&self, file: &Path, before: &str, pieces: &[&Piece], plan: &mut Plan) -> String {
        let mut body = Body::default();
        for piece in pieces {
            let label = match piece.folder {
                Some(_) => self.project.label(&piece.path),
                None => self.project.label_for_every_project(&piece.path),
            };
            match self.import_line(piece, file) {
                Some(line) => body.imports.push(line),
                None if piece.imports.iter().any(|import| import == file) => {
                    body.sections
                        .push(Section::copy_of_importer(&label, &piece.text));
                }
                None => body.sections.push(Section::copy(&label, &piece.text)),
            }
        }
        let Some(old) = block::body(before, &self.pair).filter(|_| !self.request.remove) else {
            return body.render();
        };
        let own_text = block::without(before, Some(&self.pair)).replace("\r\n", "\n");
        let orphans = body.keep_orphans(Body::parse(old), &own_text);
        for section in &body.sections[..orphans] {
            let source = section.label();
            let target = self.project.label(file);
            plan.warnings.push(format!(
                "{target} keeps its copy of {source}, which no longer has that text to carry"
            ));
        }
        Some(body.render())
            .filter(|body| !body.is_empty())
            .unwrap_or_else(|| Body::parse(old).render())
    }

    fn write(&self, routes: &BTreeMap<PathBuf, Vec<&Piece>>, plan: &mut Plan) -> Result<()> {
        let links = discover(self.target, self.project, &Path::is_file, &HashSet::new())?;
        let linked: Vec<PathBuf> = links
            .iter()
            .filter(|f| f.path.is_symlink())
            .map(|f| real(&f.path))
            .collect();
        for (file, pieces) in routes {
            let before = exact_text(file)?;
            let body = self.body(file, before.as_deref().unwrap_or_default(), pieces, plan);
            let after = block::with(before.as_deref().unwrap_or_default(), &self.pair, &body)
                .ok_or_else(|| {
                    let reason = format!("chatport's block in {} has been edited", file.display());
                    Error::refused(
                        reason,
                        "move your text out of the block, delete the block, and run this again",
                    )
                })?;
            if after.len() > self.target.files.max_bytes && self.project.holds(file) {
                let label = self.project.label(file);
                let most = self.target.files.max_bytes / 1024;
                plan.warnings.push(format!(
                    "{label} is over {most} KiB, and by default the target reads no further"
                ));
            }
            let change = Change::new(file.clone(), before, after, self.project.shares(file)?)?;
            plan.changes.extend(if linked.contains(file) {
                change
            } else {
                change.map(Change::deleting_if_empty)
            });
        }
        Ok(())
    }
}

/// Whether loading `loaded` gives a client the text of `piece`, wherever that applies.
fn stands_for(loaded: &Piece, piece: &Piece) -> bool {
    let reaches = match (&loaded.folder, &piece.folder) {
        (None, _) => true,
        (Some(wide), narrow) => narrow
            .as_ref()
            .is_some_and(|narrow| narrow.starts_with(wide)),
    };
    reaches && (loaded.path == piece.path || sections::has_lines(&loaded.text, &piece.text))
}

fn is_blank_without(path: &Path, pair: Option<&str>) -> bool {
    matches!(gather::read(path), Ok(Some(text)) if block::without(&text, pair).trim().is_empty())
}
