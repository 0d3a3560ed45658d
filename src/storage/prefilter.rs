//! Rules out, from raw bytes, the logs that cannot hold a text, so that only the rest are parsed.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use regex::bytes::{Regex, RegexBuilder};
use walkdir::{DirEntry, WalkDir};

use super::jsonl::Lines;
use crate::Result;

/// Passes every log that holds one of some texts, in any letter case and however often JSON has escaped it.
/// It may pass others too.
///
/// Readers put some texts together from the pieces of one record: a command from its name and arguments, and a result
/// from its blocks. So the first space of a text, and any line break, may stand for whatever lies between two pieces.
#[derive(Clone)]
pub struct Prefilter(Regex);

impl Prefilter {
    /// None if it would pass everything.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let patterns: Option<Vec<String>> = texts.into_iter().map(pattern).collect();
        RegexBuilder::new(&patterns?.join("|"))
            .unicode(false)
            .case_insensitive(true)
            .build()
            .ok()
            .map(Self)
    }

    /// Whether these bytes may hold one of the texts.
    pub fn may_match(&self, bytes: &[u8]) -> bool {
        self.0.is_match(bytes)
    }

    /// Whether any of these files, which may be compressed, may hold one of the texts.
    pub fn may_match_files(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<bool> {
        let mut verdicts = paths
            .into_iter()
            .map(|path| self.passes_lines(&mut Lines::open(path.as_ref())?));
        verdicts
            .find(|verdict| !matches!(verdict, Ok(false)))
            .unwrap_or(Ok(false))
    }

    /// Whether a log, or any file under the folder that belongs to it, may hold one of the texts.
    pub fn passes_log(&self, log: &Path, folder: Option<PathBuf>) -> Result<bool> {
        let beside = folder
            .into_iter()
            .flat_map(WalkDir::new)
            .flatten()
            .filter(|found| found.file_type().is_file());
        self.may_match_files(
            [log.into()]
                .into_iter()
                .chain(beside.map(DirEntry::into_path)),
        )
    }

    /// Whether the rest of a log may hold one of the texts.
    pub fn passes_lines(&self, lines: &mut Lines) -> Result<bool> {
        while let Some(block) = lines.next_block()? {
            if self.may_match(block) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// No encoder escapes these.
fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || " _-.,:;()[]{}!?*#$%@^|~".contains(character)
}

/// What of a text the log must hold. The `/skill:`, `/` or `!` in front of a command may be the reader's.
fn stored_part(text: &str) -> &str {
    let is_prefix = |start: &str| "/skill".ends_with(&start.to_ascii_lowercase());
    let text = text
        .split_once(':')
        .filter(|(start, _)| is_prefix(start))
        .map_or(text, |(_, rest)| rest);
    let text = text.strip_prefix(['/', '!']).unwrap_or(text);
    // A plain opening lets the search skip ahead with SIMD.
    let start = text
        .find(is_plain)
        .filter(|&start| text[start..].chars().take_while(|&c| is_plain(c)).count() >= 4);
    let text = text[start.unwrap_or_default()..].trim_start();
    // U+FFFD stands for something else in the log.
    text.split('\u{FFFD}').next().unwrap_or_default()
}

fn pattern(text: &str) -> Option<String> {
    const MAX_CHARACTERS: usize = 48;
    /// A piece ends with its string or with a tag.
    const GAP: &str = r#"["<\\].*"#;
    let text = stored_part(text);
    let first_space = text.find(' ');
    let mut pattern = String::new();
    for (at, character) in text.char_indices().take(MAX_CHARACTERS) {
        if Some(at) == first_space || character == '\n' {
            // Two line breaks may be one gap.
            let repeat = if text[..at].ends_with('\n') { "?" } else { "" };
            write!(pattern, "(?:{character}|{GAP}){repeat}").ok()?;
            continue;
        }
        let literal = regex::escape(character.encode_utf8(&mut [0; 4]));
        if is_plain(character) {
            pattern += &literal;
            continue;
        }
        let cases = [character]
            .into_iter()
            .chain(character.to_uppercase())
            .chain(character.to_lowercase());
        let units = |case: char| {
            case.encode_utf16(&mut [0; 2])
                .iter()
                .map(|unit| format!(r"\\+u{unit:04x}"))
                .collect()
        };
        let escapes: Vec<String> = cases.map(units).collect();
        let short = if character.is_ascii() {
            r#"|\\+["\\/bfnrt]"#
        } else {
            ""
        };
        write!(pattern, "(?:(?u:{literal})|{}{short})", escapes.join("|")).ok()?;
    }
    (!pattern.is_empty()).then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_passes_in_pieces_of_one_record() {
        let prefilter = Prefilter::new(["/review tax\n\nnow"]).unwrap();
        assert!(prefilter.may_match(br#"<name>/review</name><args>tax"},{"text":"now"#));
        assert!(!prefilter.may_match(br#"/review the tax\n\nnow"#));
        assert!(!prefilter.may_match(b"/review</name>\n<args>tax\\n\\nnow"));
    }

    #[test]
    fn text_passes_however_it_is_escaped() {
        let prefilter = Prefilter::new(["say \"é🙂\"\n<a/b>"]).unwrap();
        assert!(prefilter.may_match(r#"Say \"É🙂\"\n<a/b>"#.as_bytes()));
        assert!(prefilter.may_match(br#"say \\\"\\u00C9\\ud83d\\ude42\\\"\\n\u003ca\/b\u003e"#));
        assert!(!prefilter.may_match(r#"say \"e🙂\"\n<a/b>"#.as_bytes()));
    }
}
