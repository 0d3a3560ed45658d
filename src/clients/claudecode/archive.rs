//! Backup and restore.

use super::paths;
use super::settings::Settings;
use super::store::Projects;
use crate::Result;
use crate::client::archive::{Archiving, Growth, Parcel, Retention, edit};
use crate::client::kit::settings::Warnings;

pub fn retention(days: u32) -> Retention {
    Retention {
        days,
        setting: "cleanupPeriodDays",
    }
}

impl Archiving for Projects {
    fn growth(&self, name: &str) -> Growth {
        if name.ends_with(".json") && !name.contains("/tool-results/") {
            Growth::Rewritten
        } else {
            Growth::Appended
        }
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        // A session's folder has its id for a name, and this one holds what every session is told.
        if parcel.entry.id.eq_ignore_ascii_case("memory") {
            return Err(Parcel::refusal("its id is the name of a project's notes"));
        }
        // The folder of a log that lay in no project's folder would be a project's own.
        let is_loose = parcel
            .files
            .iter()
            .any(|file| file.path.iter().count() == 1);
        let moved = (parcel.is_moved || is_loose).then(|| {
            parcel
                .cwd
                .as_deref()
                .filter(|cwd| !cwd.is_empty())
                .unwrap_or("/")
        });
        let fixed = paths::fixed_project_key(&self.env).map(String::from);
        if let Some(key) = fixed.or(moved.map(paths::project_key)) {
            parcel.file_under(&key);
        }
        let is_moved = parcel.is_moved;
        for log in parcel
            .files
            .iter_mut()
            .filter(|file| is_moved && file.name().ends_with(".jsonl"))
        {
            let moves = parcel.moves.clone();
            log.edit(move |source, out| {
                edit::lines(source, out, |line| {
                    edit::strings(line, &[&["cwd"], &["relocatedCwd"]], |old| moves.of(old));
                })
            });
        }
        Ok(())
    }

    fn retention(&self) -> Option<Retention> {
        let days = || Settings::load(&self.env, None, &Warnings::default()).retention_days();
        self.is_live().then(|| retention(days()))
    }
}
