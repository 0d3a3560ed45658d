//! Backup and restore: the folders of a session and of its children.

use std::path::{Path, PathBuf};

use super::paths::{self, CWD, Project, SUMMARY};
use super::settings::Settings;
use super::store::Sessions;
use crate::Result;
use crate::client::archive::edit::{self, Keys};
use crate::client::archive::{Archiving, Area, Growth, Packed, Parcel, Retention};
use crate::client::kit::settings::Warnings;
use crate::storage::plan::Role;
use crate::ucf::Timestamp;

/// The picker hides a session 30 days after its `updated_at`. One that has less than a week left starts again.
const FRESH_MILLISECONDS: i64 = 23 * 24 * 60 * 60 * 1000;

const FOLDERS: &[Keys] = &[
    &["info", "cwd"],
    &["git_root_dir"],
    &["child_cwd"],
    &["working_directory"],
];

impl Archiving for Sessions {
    fn attachments(&self, files: &[PathBuf], _: &[String]) -> Result<Vec<PathBuf>> {
        let summaries = files.iter().filter(|file| file.ends_with(SUMMARY));
        Ok(summaries
            .filter_map(|summary| Some(summary.parent()?.with_file_name(CWD)))
            .collect())
    }

    fn growth(&self, name: &str) -> Growth {
        match name.split('/').collect::<Vec<_>>()[..] {
            [_, _, _, paths::UPDATES] => Growth::Appended,
            // It opens with the system prompt.
            [_, _, _, paths::CHAT] => Growth::AppendedAfterFirstLine,
            [_, _, _, _] | [_, _, _, "subagents", ..] | [.., "INDEX.md"] => Growth::Rewritten,
            _ => Growth::Appended,
        }
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        parcel.files.retain(|file| file.name() != CWD);
        let mut markers = Vec::new();
        for file in &mut parcel.files {
            let depth = file.path.components().count().saturating_sub(2);
            let Some(folder) = file.source.ancestors().nth(depth).map(PathBuf::from) else {
                continue;
            };
            let Some(old) = paths::cwd_of(&folder) else {
                continue;
            };
            let cwd = parcel.moves.place(&old);
            let project = Project::of(&cwd);
            if cwd != old {
                file.refile(folder.parent().unwrap_or(&folder), Path::new(&project.name));
            }

            let is_summary = file.source == folder.join(SUMMARY);
            let is_own = folder == parcel.entry.path;
            if is_summary
                || cwd != old && ["meta.json", "prompt_context.json"].contains(&file.name())
            {
                let (moves, now) = (parcel.moves.clone(), self.environment.now);
                file.edit(move |source, out| {
                    edit::document(source, out, |json| {
                        edit::strings(json, FOLDERS, |old| moves.of(old));
                        if is_summary && is_own {
                            keep_in_picker(json, now);
                        }
                    })
                });
            }
            if is_summary && project.is_hashed {
                markers.push(Packed {
                    source: file.source.clone(),
                    area: Area {
                        role: Role::Blob,
                        ..file.area.clone()
                    },
                    path: Path::new(&project.name).join(CWD),
                    edit: Some(Box::new(move |_, out| out.write_all(cwd.as_bytes()))),
                });
            }
        }
        parcel.files.splice(..0, markers);
        Ok(())
    }

    fn retention(&self) -> Option<Retention> {
        let layers = Settings::layers(&self.home, &self.environment, &Warnings::default());
        let days = layers
            .into_iter()
            .flatten()
            .find_map(|layer| layer.storage.cleanup_ttl_days)?;
        (days > 0).then_some(Retention {
            days,
            setting: "storage.cleanup_ttl_days",
        })
    }
}

/// The picker shows and sorts by `last_active_at`, so that keeps the real time.
fn keep_in_picker(summary: &mut String, now: Timestamp) {
    let updated = edit::string(summary, &["updated_at"]).and_then(|time| Timestamp::parse(&time));
    let Some(updated) = updated.filter(|time| now.0 - time.0 > FRESH_MILLISECONDS) else {
        return;
    };
    let has_own_time = edit::get(summary, &["last_active_at"]).is_some();
    edit::values(summary, &["updated_at"], |_| {
        Some(if has_own_time {
            format!(r#""{now}""#)
        } else {
            format!(r#""{now}","last_active_at":"{updated}""#)
        })
    });
}
