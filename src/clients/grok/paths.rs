//! Where a session's files lie: `sessions/<project>/<id>/`.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::storage::files;

pub const SUMMARY: &str = "summary.json";
pub const CHAT: &str = "chat_history.jsonl";
pub const UPDATES: &str = "updates.jsonl";
/// In a project folder whose name is a hash: the cwd.
pub const CWD: &str = ".cwd";

/// The name of the folder that holds one cwd's sessions.
pub struct Project {
    pub name: String,
    pub is_hashed: bool,
}

impl Project {
    pub fn of(cwd: &str) -> Self {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
            .remove(b'-')
            .remove(b'_')
            .remove(b'.')
            .remove(b'~');
        const LONGEST_NAME: usize = 255;
        let name = utf8_percent_encode(cwd, ESCAPED).to_string();
        if name.len() <= LONGEST_NAME {
            return Self {
                name,
                is_hashed: false,
            };
        }
        let separators: &[char] = if cwd.starts_with('/') {
            &['/']
        } else {
            &['/', '\\']
        };
        let last = cwd
            .rsplit(separators)
            .find(|part| !part.is_empty())
            .unwrap_or_default()
            .to_lowercase();
        let words: Vec<_> = last
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let mut slug = if words.is_empty() {
            "workspace".into()
        } else {
            words.join("-")
        };
        slug.truncate(40);
        Self {
            name: format!("{slug}-{}", &blake3::hash(cwd.as_bytes()).to_hex()[..16]),
            is_hashed: true,
        }
    }
}

/// The cwd that a session's place in the store stands for.
pub fn cwd_of(session: &Path) -> Option<String> {
    let project = session.parent()?;
    let decoded = percent_decode_str(project.file_name()?.to_str()?)
        .decode_utf8()
        .ok()?;
    if decoded.contains(['/', '\\']) {
        return Some(decoded.into_owned());
    }
    String::from_utf8(files::read_within(project, &project.join(CWD))?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cwd_of_any_system_is_encoded_and_decoded() {
        for (cwd, name) in [
            (
                "/Users/dev/my shöp_1.0~",
                "%2FUsers%2Fdev%2Fmy%20sh%C3%B6p_1.0~",
            ),
            (r"C:\work\50%", "C%3A%5Cwork%5C50%25"),
        ] {
            assert_eq!(Project::of(cwd).name, name);
            assert_eq!(cwd_of(&Path::new(name).join("id")).unwrap(), cwd);
        }
    }

    #[test]
    fn a_long_cwd_is_named_by_its_last_part_and_a_hash() {
        let long = "价".repeat(30);
        assert_eq!(
            Project::of(&format!("/{long}"))
                .name
                .rsplit_once('-')
                .unwrap()
                .0,
            "workspace"
        );
        assert_eq!(
            Project::of(&format!(r"C:\{long}\My Shop!"))
                .name
                .rsplit_once('-')
                .unwrap()
                .0,
            "my-shop"
        );
    }
}
