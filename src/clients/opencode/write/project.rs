//! The project that OpenCode files a folder's sessions under. Under any other, they are not listed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sha1::{Digest, Sha1};

use crate::Environment;
use crate::clients::opencode::Generation;
use crate::storage::plan::{Row, Selection};

/// The project of a repository with no identity, and in version 1 of every folder outside git.
pub const GLOBAL: &str = "global";

pub struct Project {
    pub id: String,
    /// The project's root, which in git is that of the checkout.
    pub worktree: String,
    pub is_in_git: bool,
    /// The folder, as it is stored.
    pub directory: String,
    /// The folder within the checkout, or within the file system.
    pub path: String,
}

impl Project {
    pub fn row(&self, now: i64, session_tables: &[&str]) -> (Row, Selection) {
        let is_global = self.id == GLOBAL;
        let row = Row::new(super::PROJECT.table)
            .text("id", &self.id)
            .text("worktree", if is_global { "/" } else { &self.worktree })
            .set(
                "vcs",
                (self.is_in_git && !is_global).then(|| "git".to_owned()),
            )
            .text("sandboxes", "[]")
            .set("time_created", now)
            .set("time_updated", now);
        // OpenCode stamps a project whenever it starts there, so these times mean that the row is still ours alone.
        let mut unused = format!("id = ?1 AND time_created = {now} AND time_updated = {now}");
        for table in session_tables {
            unused += &format!(" AND NOT EXISTS (SELECT 1 FROM {table} WHERE project_id = ?1)");
        }
        (
            row,
            Selection::new(super::PROJECT.table, &unused, &self.id, &[]),
        )
    }

    pub fn of(cwd: &str, generation: Generation, environment: &Environment) -> Self {
        let directory = stored(cwd);
        let Some(checkout) = Path::new(cwd)
            .ancestors()
            .find(|folder| folder.join(".git").exists())
        else {
            let (id, path, worktree) = match generation {
                Generation::V1 => (GLOBAL.into(), within(&directory, None), "/"),
                Generation::V2 => (
                    hex::encode(Sha1::digest(format!("directory:{cwd}"))),
                    "",
                    &*directory,
                ),
            };
            return Self {
                id,
                path: path.into(),
                worktree: worktree.into(),
                is_in_git: false,
                directory,
            };
        };
        let worktree = stored(&checkout.to_string_lossy());
        Self {
            id: identify(checkout, generation, environment).unwrap_or_else(|| GLOBAL.into()),
            path: within(&directory, Some(&worktree)).into(),
            worktree,
            is_in_git: true,
            directory,
        }
    }
}

/// Windows paths are stored with forward slashes.
fn stored(path: &str) -> String {
    if path.starts_with('/') {
        path.into()
    } else {
        path.replace('\\', "/")
    }
}

fn within<'a>(directory: &'a str, checkout: Option<&str>) -> &'a str {
    let root = checkout.map_or_else(|| directory.find('/').unwrap_or(0), str::len);
    directory
        .get(root..)
        .unwrap_or_default()
        .trim_start_matches('/')
}

fn identify(checkout: &Path, generation: Generation, environment: &Environment) -> Option<String> {
    let git = |arguments: &[&str]| {
        let mut command = Command::new(environment.program("git")?);
        command
            .args(arguments)
            .current_dir(checkout)
            .stdin(Stdio::null());
        command
            .env_clear()
            .envs(&environment.variables)
            .env("GIT_NO_LAZY_FETCH", "1");
        let output = command
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .min()
            .map(str::to_owned)
    };
    let noted = || line(&common_folder(checkout).join("opencode"));
    let remote = || from_remote(&git(&["remote", "get-url", "origin"])?);
    let named = match generation {
        // If it now computes another id than it left in the repository, it moves the sessions itself.
        Generation::V1 => noted().or_else(remote),
        Generation::V2 => remote().or_else(noted),
    };
    named.or_else(|| git(&["rev-list", "--max-parents=0", "HEAD"]))
}

/// The git folder that all linked worktrees share.
fn common_folder(checkout: &Path) -> PathBuf {
    let linked = line(&checkout.join(".git"))
        .and_then(|link| Some(link.strip_prefix("gitdir: ")?.to_owned()));
    let own = checkout.join(linked.as_deref().unwrap_or(".git"));
    own.join(line(&own.join("commondir")).unwrap_or_default())
}

fn line(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|line| !line.is_empty())
}

/// The id for a remote's address, unless that is a local path.
fn from_remote(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?,
        // Without a user, OpenCode parses `host:path` as a URL that has no host.
        None => url
            .split_once(':')
            .filter(|(authority, _)| authority.contains('@') && !authority.contains('/'))?,
    };
    let host = authority
        .rsplit('@')
        .next()?
        .split(':')
        .next()?
        .to_lowercase();
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    (!host.is_empty() && !path.is_empty())
        .then(|| hex::encode(Sha1::digest(format!("git-remote:{host}/{path}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_project() {
        let expected = Some(hex::encode(Sha1::digest("git-remote:example.com/Dev/Shop")));
        for url in [
            "git@Example.com:Dev/Shop.git",
            "https://user:secret@example.com/Dev/Shop/",
            "ssh://git@example.com:2222/Dev/Shop.git/",
        ] {
            assert_eq!(from_remote(url), expected, "{url}");
        }
        for local in [
            "/srv/shop.git",
            "file:///srv/shop",
            "../shop",
            r"C:\repos\shop",
        ] {
            assert_eq!(from_remote(local), None, "{local}");
        }
    }

    #[test]
    fn a_path_starts_at_the_checkout_or_at_the_root_on_every_system() {
        assert_eq!(within("/Users/dev/shop", None), "Users/dev/shop");
        assert_eq!(within("/Users/dev/shop", Some("/Users/dev/shop")), "");
        assert_eq!(within(&stored(r"C:\dev\shop"), None), "dev/shop");
        assert_eq!(
            within(&stored(r"C:\dev\shop\src"), Some(&stored(r"C:\dev\shop"))),
            "src"
        );
    }
}
