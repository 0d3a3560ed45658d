//! Where Codex keeps things.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::storage::files;

pub const SESSIONS: &str = "sessions";
pub const ARCHIVE: &str = "archived_sessions";
pub const CONFIG: &str = "config.toml";

/// A sessions folder, and the Codex home around it if there is one.
pub struct Home {
    pub sessions: PathBuf,
    /// `None` for a bare folder of rollouts.
    pub folder: Option<PathBuf>,
    pub env: Environment,
}

#[derive(Default, Deserialize)]
struct Moved {
    sqlite_home: Option<PathBuf>,
}

impl Home {
    /// The user's home, or the one at `path`: a home, its state database, its sessions folder, or any other folder.
    pub fn locate(env: &Environment, path: Option<&Path>) -> Self {
        let own = own_folder(env);
        let is_home = |folder: &Path| {
            folder == own
                || folder.ends_with(".codex")
                || folder.join("installation_id").exists()
                || folder.join("session_index.jsonl").exists()
                || newest_database(folder, "state").is_some()
        };
        let path = path.unwrap_or(&own);
        let folder = match path.parent() {
            _ if is_home(path) || path.join(SESSIONS).is_dir() => Some(path),
            Some(parent) if path.ends_with(SESSIONS) && is_home(parent) => Some(parent),
            Some(parent)
                if path.is_file() && path.extension().is_some_and(|kind| kind == "sqlite") =>
            {
                Some(parent)
            }
            _ => None,
        };
        let sessions = folder.map_or_else(|| path.into(), |folder| folder.join(SESSIONS));
        Self {
            sessions,
            folder: folder.map(Path::to_owned),
            env: env.clone(),
        }
    }

    /// Whether this is the home that a plain `codex` uses.
    pub fn is_own(&self) -> bool {
        self.folder.as_ref() == Some(&own_folder(&self.env))
    }

    /// A file or folder of the home.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }

    /// The folder of the SQLite databases.
    pub fn databases(&self) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        // A copied home keeps the setting, which then still points at the databases of the original.
        let moved = self.is_own().then(|| {
            let moved: Moved =
                settings::load(&folder.join(CONFIG), Syntax::Toml, &Warnings::default());
            match moved.sqlite_home {
                Some(path) if path.starts_with("~") => Some(self.env.resolve(&path)),
                Some(path) => Some(folder.join(path)),
                None => self.env.path("CODEX_SQLITE_HOME"),
            }
        });
        Some(moved.flatten().unwrap_or_else(|| folder.clone()))
    }
}

pub fn own_folder(env: &Environment) -> PathBuf {
    env.folder("CODEX_HOME", ".codex")
}

/// The `<stem>_<N>.sqlite` with the highest number.
pub fn newest_database(folder: &Path, stem: &str) -> Option<PathBuf> {
    let number = |name: &str| {
        name.strip_prefix(stem)?
            .strip_prefix('_')?
            .strip_suffix(".sqlite")?
            .parse::<u32>()
            .ok()
    };
    let numbered = files::children(folder)
        .ok()?
        .into_iter()
        .filter_map(|file| Some((number(&file.name)?, file.path)));
    numbered.max().map(|(_, path)| path)
}

/// A Windows path without the `\\?\` that Codex often puts in front.
pub fn plain_path(path: &str) -> String {
    match path.strip_prefix(r"\\?\") {
        Some(rest) => rest
            .strip_prefix(r"UNC\")
            .map_or_else(|| rest.into(), |share| format!(r"\\{share}")),
        None => path.into(),
    }
}

/// The path in a `file://` URL, spelled as on the system that it comes from. Anything else is a path already.
pub fn path_of_url(url: &str) -> String {
    let Some(rest) = url.strip_prefix("file://") else {
        return url.into();
    };
    let path = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
    match path.as_bytes() {
        [b'/', _, b':', ..] => path[1..].replace('/', "\\"),
        [b'/', ..] => path.into(),
        _ => format!(r"\\{}", path.replace('/', "\\")),
    }
}

/// A path of any system as a `file://` URL. A relative one starts from `cwd`.
pub fn url_of_path(path: &str, cwd: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b':')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let path = match path.as_bytes() {
        [b'/', ..] => path.into(),
        [b'\\', b'\\', ..] => path[2..].replace('\\', "/"),
        [_, b':', ..] => format!("/{}", path.replace('\\', "/")),
        _ if cwd.is_empty() => format!("/{path}"),
        _ => return url_of_path(&format!("{}/{path}", cwd.trim_end_matches(['/', '\\'])), ""),
    };
    format!(
        "file://{}",
        percent_encoding::utf8_percent_encode(&path, ESCAPED)
    )
}

/// The file in the home that Codex locks while it has a thread open.
pub fn lock_name(thread: &str) -> String {
    format!("thread-writer-locks/{thread}.lock")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_of_every_system_go_to_urls_and_back() {
        for (path, url) in [
            ("/Users/dev/my shop#1", "file:///Users/dev/my%20shop%231"),
            (r"C:\Users\dév", "file:///C:/Users/d%C3%A9v"),
            (r"\\server\share", "file://server/share"),
        ] {
            assert_eq!(
                (url_of_path(path, "/x"), path_of_url(url)),
                (url.into(), path.into())
            );
        }
        assert_eq!(
            url_of_path("logo.png", r"C:\shop"),
            "file:///C:/shop/logo.png"
        );
    }

    #[test]
    fn verbatim_windows_paths_become_plain() {
        assert_eq!(plain_path(r"\\?\C:\shop"), r"C:\shop");
        assert_eq!(plain_path(r"\\?\UNC\server\shop"), r"\\server\shop");
    }
}
