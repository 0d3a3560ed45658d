//! DSH's names for folders and logs: `sessions/<project key>/<escaped id>/session[.vN].jsonl[.zstd]`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::client::Entry;
use crate::storage::files;

/// The file beside a log that DSH locks while it has the session open.
pub const LOCK: &str = "session.lock";

/// The newest log format that is known.
pub const NEWEST: u32 = 4;

/// What a log's file name says. Of several in one folder, the highest is the session and the rest are stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogName {
    pub version: u32,
    pub compressed: bool,
}

impl LogName {
    pub fn parse(name: &str) -> Option<Self> {
        let plain = name.strip_suffix(".zstd");
        let version = match plain
            .unwrap_or(name)
            .strip_prefix("session")?
            .strip_suffix(".jsonl")?
        {
            "" => 0,
            infix => infix.strip_prefix(".v")?.parse().ok()?,
        };
        Some(Self {
            version,
            compressed: plain.is_some(),
        })
    }

    pub fn of(log: &Path) -> Option<Self> {
        Self::parse(log.file_name()?.to_str()?)
    }

    pub fn within(self, folder: &Path) -> PathBuf {
        let infix = if self.version == 0 {
            String::new()
        } else {
            format!(".v{}", self.version)
        };
        folder.join(format!(
            "session{infix}.jsonl{}",
            if self.compressed { ".zstd" } else { "" }
        ))
    }
}

/// The session in a folder, if it holds a log.
pub fn entry_in(folder: &Path) -> Result<Option<Entry>> {
    let logs = files::children(folder)?
        .into_iter()
        .filter_map(|file| Some((LogName::parse(&file.name)?, file.path)));
    let id = || unescape(&folder.file_name().unwrap_or_default().to_string_lossy());
    Ok(logs.max().map(|(_, path)| Entry { id: id(), path }))
}

/// The folders in a folder: projects in the store, or sessions in a project.
pub fn folders(parent: &Path) -> Result<impl Iterator<Item = files::Child> + use<>> {
    Ok(files::children(parent)?
        .into_iter()
        .filter(|child| child.is_folder))
}

pub fn is_project(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "_no-cwd" || name.len() > 4 && name.starts_with("--") && name.ends_with("--")
}

/// The folder of a project. DSH lists nothing at all if one log lies in any other than its `cwd`'s.
pub fn project_key(cwd: &str) -> String {
    const LONGEST: usize = 251;
    let is_separator = |character| matches!(character, '/' | '\\' | ':');
    let mut names: Vec<&str> = cwd
        .split(is_separator)
        .filter(|name| !name.is_empty())
        .collect();
    names.extend(cwd.ends_with(is_separator).then_some(""));
    let key = escape(&names.join("-"));
    let key = Some(key.trim_start_matches('-'))
        .filter(|key| !key.is_empty())
        .unwrap_or("root");
    format!("--{}--", &key[..key.len().min(LONGEST)])
}

/// Any text as a file name: each UTF-16 unit that is not plain becomes `~` and four hex digits.
pub fn escape(text: &str) -> String {
    let only_dots = matches!(text, "." | "..");
    let mut escaped = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if !only_dots && (byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) => {
                escaped.push(byte.into());
            }
            _ => drop(write!(escaped, "~{unit:04X}")),
        }
    }
    escaped
}

pub fn unescape(name: &str) -> String {
    let mut pieces = name.split('~');
    let mut units: Vec<u16> = pieces.next().unwrap_or_default().encode_utf16().collect();
    for piece in pieces {
        let escape = piece
            .split_at_checked(4)
            .and_then(|(hex, rest)| Some((u16::from_str_radix(hex, 16).ok()?, rest)));
        let (unit, rest) = escape.unwrap_or((b'~'.into(), piece));
        units.extend([unit].into_iter().chain(rest.encode_utf16()));
    }
    String::from_utf16_lossy(&units)
}

/// Where a home keeps the bytes with this `sha256:` id, if it is one.
pub fn attachment(home: &Path, id: &str) -> Option<PathBuf> {
    content_path(&home.join("attachments/v1/objects"), id)
}

/// Where a home keeps an attached file that is no image.
pub fn attached_file(home: &Path, id: &str, name: &str) -> Option<PathBuf> {
    Some(content_path(&home.join("attachments/v1/files"), id)?.join(name))
}

fn content_path(folder: &Path, id: &str) -> Option<PathBuf> {
    let hash = id
        .strip_prefix("sha256:")
        .filter(|hash| hash.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
    Some(folder.join(hash.get(..2)?).join(hash))
}

/// The home that a log lies in, if it lies in one.
pub fn home_of(log: &Path) -> Option<&Path> {
    log.ancestors()
        .nth(3)
        .filter(|root| root.ends_with("sessions"))?
        .parent()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_key_is_dshs_own_on_every_system() {
        for (cwd, key) in [
            ("/Users/dev/my-shop", "--Users-dev-my-shop--"),
            ("/srv/税 🛒~", "--srv-~7A0E~0020~D83D~DED2~007E--"),
            (r"D:\work\shop", "--D-work-shop--"),
            (r"D:\", "--D---"),
            ("/-a//b", "--a-b--"),
            ("/", "--root--"),
        ] {
            assert_eq!(project_key(cwd), key);
        }
        assert_eq!(
            project_key(&"税".repeat(60)),
            format!("--{}~--", "~7A0E".repeat(50))
        );
    }

    #[test]
    fn any_id_is_one_plain_name_and_comes_back() {
        for id in ["..", "../x", "a~b", "🛒", "session-1"] {
            assert!(files::is_plain_name(&escape(id)));
            assert_eq!(unescape(&escape(id)), id);
        }
    }

    #[test]
    fn only_logs_have_log_names() {
        assert_eq!(
            LogName::parse("session.v12.jsonl.zstd"),
            Some(LogName {
                version: 12,
                compressed: true
            })
        );
        assert_eq!(
            LogName::parse("session.jsonl"),
            Some(LogName {
                version: 0,
                compressed: false
            })
        );
        assert_eq!(
            LogName::parse("session.v4.jsonl.zstd.tmp").or(LogName::parse("session.lock")),
            None
        );
    }
}
