//! Backup and restore: a session's logs, its attachments and its title in the sidebar.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use super::paths::{self, LogName};
use super::records::Header;
use super::sidebar;
use super::store::DshStore;
use crate::Result;
use crate::client::Store;
use crate::client::archive::{Archiving, Area, Growth, Moves, Parcel, edit, mentioned_in_logs};
use crate::storage::files::{self, Unpacking};
use crate::storage::jsonl::Lines;
use crate::storage::plan::{Role, SignOfUse};
use crate::ucf::Notes;

const TITLES: &str = "titles";

impl Archiving for DshStore {
    fn areas(&self) -> Vec<Area> {
        let mut areas = vec![Area::new(Area::SESSIONS, self.root(), Role::Log)];
        if let Some(home) = &self.home {
            areas.push(Area::new(
                "attachments",
                home.join("attachments"),
                Role::Blob,
            ));
            areas.push(Area::new(TITLES, home.join(sidebar::CACHES), Role::Cache));
        }
        areas
    }

    fn attachments(&self, logs: &[PathBuf], _: &[String]) -> Result<Vec<PathBuf>> {
        let Some(home) = &self.home else {
            return Ok(Vec::new());
        };
        let id_of = |log: &PathBuf| Some(paths::unescape(log.parent()?.file_name()?.to_str()?));
        let mut found = Vec::from_iter(
            logs.iter()
                .filter_map(|log| sidebar::cache_path(home, &id_of(log)?)),
        );
        for hash in mentioned_in_logs(logs, "\"sha256:") {
            let id = format!("sha256:{hash}");
            found.extend(paths::attachment(home, &id));
            if let Some(folder) = paths::attached_file(home, &id, "") {
                found.extend(files::children(&folder)?.into_iter().map(|file| file.path));
            }
        }
        Ok(found)
    }

    fn growth(&self, name: &str) -> Growth {
        if name.starts_with(TITLES) {
            Growth::Rewritten
        } else {
            Growth::Appended
        }
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        let takes_titles = self.home.as_deref().is_some_and(sidebar::takes_titles);
        parcel
            .files
            .retain(|file| file.area.name != TITLES || takes_titles);
        let usual = self.newest_log()?;
        for file in &mut parcel.files {
            let moves = parcel.moves.clone();
            if file.area.name == TITLES && parcel.is_moved {
                file.edit(move |source, out| {
                    edit::document(source, out, |cache| {
                        edit::strings(cache, &[&["record", "identity", "cwd"]], |old| {
                            moves.of(old)
                        });
                    })
                });
            } else if let Some(name) =
                LogName::of(&file.path).filter(|_| file.area.name == Area::SESSIONS)
            {
                // One log of the other kind, or in another folder than its header's, makes DSH list nothing at all.
                if usual.is_some_and(|usual| usual.compressed != name.compressed) {
                    return Err(Parcel::refusal(
                        "DSH cannot have compressed and plain logs in one store",
                    ));
                }
                let cwd = cwd_in_header(&file.source, name)?;
                let project = cwd.as_deref().map_or("_no-cwd".into(), |cwd| {
                    paths::project_key(&moves.place(cwd))
                });
                let beside = file
                    .source
                    .ancestors()
                    .nth(2)
                    .map(PathBuf::from)
                    .unwrap_or_default();
                file.refile(&beside, Path::new(&project));
                parcel.signs_of_use.push(SignOfUse::File(
                    file.destination().with_file_name(paths::LOCK),
                ));
                if cwd.is_some_and(|cwd| moves.of(&cwd).is_some()) {
                    file.edit(move |source, out| write_moved(source, out, name, &moves));
                }
            }
        }
        Ok(())
    }
}

/// The project folder of a log whose header agrees with its name.
fn cwd_in_header(log: &Path, name: LogName) -> Result<Option<String>> {
    let mut lines = Lines::open(log)?;
    let line = lines.next(&mut Notes::default())?;
    let header = line.as_ref().and_then(|line| Header::parse(line.as_str()));
    let is_in_place = |id: &str| {
        log.parent()
            .is_some_and(|folder| folder.ends_with(paths::escape(id)))
    };
    let header = header.filter(|header| header.version == name.version && is_in_place(&header.id));
    let refusal =
        || Parcel::refusal("the header of its log is missing, or does not fit the log's name");
    Ok(header.ok_or_else(refusal)?.cwd)
}

/// Only the header names the folder, and it has the first frame to itself.
fn write_moved(source: &Path, out: &mut dyn Write, name: LogName, moves: &Moves) -> io::Result<()> {
    let change = |line: &mut String| edit::strings(line, &[&["cwd"]], |old| moves.of(old));
    if !name.compressed {
        return edit::lines(source, out, change);
    }
    let mut log = BufReader::new(File::open(source)?);
    let size = log.get_ref().metadata()?.len();
    let mut header = Vec::new();
    edit::stream(
        Unpacking::new(size, zstd::Decoder::with_buffer(&mut log)?.single_frame()),
        &mut header,
        change,
    )?;
    let mut packer = zstd::bulk::Compressor::new(0)?;
    packer.include_checksum(true)?;
    out.write_all(&packer.compress(&header)?)?;
    io::copy(&mut log, out).map(drop)
}
