//! The `*** Begin Patch` format, and its exact conversions to and from edits, writes and unified diffs.

mod split;

use std::borrow::Cow;
use std::fmt::Write;

use similar::TextDiff;
pub use split::{Piece, split};

use super::{Action, Call, Diff, Param, Text, ToolKind};

/// What a patch does to one file.
#[derive(Debug, PartialEq, Eq)]
pub struct Change<'a> {
    /// The file.
    pub path: &'a str,
    /// What happens to it.
    pub operation: Operation,
    /// Its new name, if it is moved too.
    pub moved_to: Option<&'a str>,
    /// Runs of lines, each line with its leading `+`, `-` or space.
    pub hunks: Vec<Vec<&'a str>>,
}

/// What happens to a file in a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Update,
    Delete,
}

const MOVE: &str = "*** Move to: ";
const HEADERS: [(&str, Operation); 3] = [
    ("*** Add File: ", Operation::Add),
    ("*** Update File: ", Operation::Update),
    ("*** Delete File: ", Operation::Delete),
];

/// The changes in a patch, if it is well formed.
pub fn parse(patch: &str) -> Option<Vec<Change<'_>>> {
    parse_lines(patch.trim().split('\n').collect())
}

fn parse_escaped(patch: &Text) -> Option<Vec<Change<'_>>> {
    parse_lines(escaped_lines(patch.opening()))
}

/// Nothing that gives a patch its structure is ever escaped, so the lines may be in either form.
fn parse_lines(mut lines: Vec<&str>) -> Option<Vec<Change<'_>>> {
    while lines.pop_if(|line| line.trim().is_empty()).is_some() {}
    let ["*** Begin Patch", body @ .., "*** End Patch"] = &lines[..] else {
        return None;
    };
    let mut changes: Vec<Change> = Vec::new();
    for &line in body {
        if let Some((path, operation)) = HEADERS
            .iter()
            .find_map(|(mark, op)| Some((line.strip_prefix(mark)?, *op)))
        {
            changes.push(Change {
                path: path.trim(),
                operation,
                moved_to: None,
                hunks: vec![Vec::new()],
            });
            continue;
        }
        let change = changes.last_mut()?;
        match line.as_bytes().first() {
            Some(b'+' | b'-' | b' ') => change.hunks.last_mut()?.push(line),
            None => change.hunks.last_mut()?.push(" "),
            Some(b'@') => change.hunks.push(Vec::new()),
            _ if line == "*** End of File" => {}
            _ => change.moved_to = Some(line.strip_prefix(MOVE)?),
        }
    }
    for change in changes.iter_mut() {
        change.hunks.retain(|hunk| !hunk.is_empty());
    }
    Some(changes)
}

fn escaped_lines(escaped: &str) -> Vec<&str> {
    let mut start = 0;
    let ends = super::line_ends(escaped).chain([escaped.len()]);
    ends.map(|end| &escaped[std::mem::replace(&mut start, end + 2)..end])
        .collect()
}

/// The files that a patch names, as [`Text::escaped`] spells them. The patch is not decoded.
pub fn escaped_paths(patch: &Text) -> impl Iterator<Item = &str> {
    const BEFORE: &str = "\\n";
    let patch = patch.escaped();
    memchr::memmem::find_iter(patch.as_bytes(), "\\n*** ").filter_map(|start| {
        let path = HEADERS
            .iter()
            .find_map(|(mark, _)| patch[start + BEFORE.len()..].strip_prefix(mark))?;
        Some(&path[..super::line_ends(path).next()?])
    })
}

/// A hunk's lines before (`without` is `+`) or after (`-`) the change.
fn side<'a>(hunk: &[&'a str], without: char) -> Vec<&'a str> {
    hunk.iter()
        .filter(|line| !line.starts_with(without))
        .map(|line| &line[1..])
        .collect()
}

/// A patch as one write or one edit, if that is all it does.
pub(super) fn to_edit(patch: &Text) -> Option<Action> {
    // Most patches do more, and counting their headers is far cheaper than decoding them.
    if memchr::memmem::find_iter(patch.escaped().as_bytes(), "\\n*** ")
        .nth(3)
        .is_some()
    {
        return None;
    }
    let changes = parse_escaped(patch)?;
    let [
        Change {
            path,
            operation,
            moved_to: None,
            hunks,
        },
    ] = &changes[..]
    else {
        return None;
    };
    let [hunk] = &hunks[..] else { return None };
    let path = split::unescaped_path(path);
    match operation {
        Operation::Add => Some(write(&path, hunk)),
        Operation::Update => edit(&path, hunk),
        Operation::Delete => None,
    }
}

/// The write that adds a file with these escaped lines.
fn write(path: &Text, hunk: &[&str]) -> Action {
    let lines: Vec<&str> = side(hunk, '-')
        .into_iter()
        .flat_map(|line| [line, "\\n"])
        .collect();
    Action::new(ToolKind::Write)
        .with(Param::Path, path.clone())
        .with(Param::Content, Text::from_escaped(&lines))
}

/// The edit that applies an escaped hunk, if the hunk has some text to find its place by.
fn edit(path: &Text, hunk: &[&str]) -> Option<Action> {
    let old = Some(side(hunk, '+')).filter(|old| old.iter().any(|line| !line.is_empty()))?;
    let new = side(hunk, '-');
    // Removing lines without context removes their line ends too.
    let end = if new.is_empty() { "\\n" } else { "" };
    let joined = |lines: &[&str], end| Text::from_escaped(&[&lines.join("\\n"), end]);
    let edit = Action::new(ToolKind::Edit).with(Param::Path, path.clone());
    Some(
        edit.with(Param::Old, joined(&old, end))
            .with(Param::New, joined(&new, "")),
    )
}

/// `path` as seen from `cwd`. Paths come from any system, so this goes by their spelling, not by this machine's rules.
pub fn absolute(path: &Text, cwd: &str) -> Text {
    let spelled = path.escaped();
    if cwd.is_empty() || spelled.starts_with(['/', '\\', '~']) || spelled.contains(':') {
        return path.clone();
    }
    let separator = if cwd.starts_with('/') || !cwd.contains(['\\', ':']) {
        '/'
    } else {
        '\\'
    };
    path.wrapped(
        &format!("{}{separator}", cwd.trim_end_matches(separator)),
        "",
    )
}

/// A patch that was applied in `folder`, with its paths as seen from there.
pub fn rooted(patch: &str, folder: &str) -> String {
    let marks = || HEADERS.iter().map(|(mark, _)| *mark).chain([MOVE]);
    let line = |line: &str| match marks().find_map(|mark| Some((mark, line.strip_prefix(mark)?))) {
        Some((mark, path)) => format!("{mark}{}", absolute(&path.into(), folder)),
        None => line.into(),
    };
    patch.split_inclusive('\n').map(line).collect()
}

/// A write or an edit as a patch. Patches work on whole lines, so an edit needs the diff that its source recorded.
pub(super) fn from_edit(call: &Call) -> Option<Action> {
    let action = call.action.as_ref()?;
    let path = action.text(Param::Path)?.decode();
    if action.kind != ToolKind::Write {
        let [diff] = &call.result.as_ref()?.diffs[..] else {
            return None;
        };
        return from_diffs([(&*path, &diff.unified)]);
    }
    let mut lines = escaped_lines(action.text(Param::Content)?.escaped());
    lines
        .pop_if(|last| last.is_empty())
        .filter(|_| !lines.is_empty() && !path.contains('\n'))?;
    let header = Text::from(format!("*** Begin Patch\n*** Add File: {path}\n+"));
    let patch = Text::from_escaped(&[header.escaped(), &lines.join("\\n+"), "\\n*** End Patch\\n"]);
    Some(Action::new(ToolKind::Patch).with(Param::Patch, patch))
}

/// The patch that makes these changes to existing files, each given as its path and its unified diff.
pub fn from_diffs<'a>(diffs: impl IntoIterator<Item = (&'a str, &'a Text)>) -> Option<Action> {
    let mut patch = String::from("*** Begin Patch\n");
    for (path, unified) in diffs {
        writeln!(
            patch,
            "*** Update File: {}",
            Some(path).filter(|path| !path.contains('\n'))?
        )
        .ok()?;
        push_hunks(&mut patch, &unified.decode());
    }
    Some(Action::new(ToolKind::Patch).with(Param::Patch, patch + "*** End Patch\n"))
}

/// Appends the hunks of a unified diff as those of a patch, which have no line numbers.
pub fn push_hunks(patch: &mut String, unified: &str) {
    for line in unified
        .split_terminator('\n')
        .filter(|line| !line.starts_with('\\'))
    {
        patch.extend([if line.starts_with("@@") { "@@" } else { line }, "\n"]);
    }
}

/// The changes that an action asks for. Their line numbers count from the start of each hunk.
pub(super) fn diffs(action: &Action) -> Vec<Diff> {
    let text = |param| action.text(param).map(Text::decode).unwrap_or_default();
    let one = |unified: String| {
        vec![Diff {
            path: text(Param::Path).into_owned(),
            unified: unified.into(),
        }]
    };
    match action.kind {
        ToolKind::Write => one(unified("", &text(Param::Content))),
        ToolKind::Edit => {
            // Without its line end, a last line that did not change would be drawn as replaced.
            let lines = |side: Cow<str>| {
                if side.is_empty() {
                    String::new()
                } else {
                    format!("{side}\n")
                }
            };
            let [old, new] = [Param::Old, Param::New].map(text);
            one(if old.ends_with('\n') || new.ends_with('\n') {
                unified(&old, &new)
            } else {
                unified(&lines(old), &lines(new))
            })
        }
        ToolKind::Patch => parse(&text(Param::Patch))
            .unwrap_or_default()
            .iter()
            .map(Change::diff)
            .collect(),
        _ => Vec::new(),
    }
}

/// The hunks of a unified diff between two texts.
pub fn unified(old: &str, new: &str) -> String {
    // Past this size a minimal diff takes quadratic time, and nobody reads it.
    const MAX_BYTES: usize = 200_000;
    if old.is_empty() || old.len() + new.len() > MAX_BYTES {
        let mut hunk = hunk_header(old.lines().count(), new.lines().count());
        for line in old.lines() {
            hunk.extend(["-", line, "\n"]);
        }
        for line in new.lines() {
            hunk.extend(["+", line, "\n"]);
        }
        return hunk;
    }
    TextDiff::from_lines(old, new)
        .unified_diff()
        .missing_newline_hint(false)
        .to_string()
}

fn hunk_header(old_lines: usize, new_lines: usize) -> String {
    format!(
        "@@ -{},{old_lines} +{},{new_lines} @@\n",
        old_lines.min(1),
        new_lines.min(1)
    )
}

impl Change<'_> {
    /// The change as a unified diff.
    pub fn diff(&self) -> Diff {
        let mut unified = String::new();
        for hunk in &self.hunks {
            unified += &hunk_header(side(hunk, '+').len(), side(hunk, '-').len());
            for line in hunk.iter() {
                unified.extend([line, "\n"]);
            }
        }
        Diff {
            path: self.path.into(),
            unified: unified.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ucf::{Json, ToolResult};

    fn patch(body: &str) -> Text {
        format!("*** Begin Patch\n{body}\n*** End Patch\n").into()
    }

    fn edit(old: &str, new: &str) -> Action {
        Action::new(ToolKind::Edit)
            .with(Param::Path, "a.py")
            .with(Param::Old, old)
            .with(Param::New, new)
    }

    #[test]
    fn one_hunk_is_an_edit() {
        assert_eq!(
            to_edit(&patch("*** Update File: a.py\n@@ def f\n x\n-é\n+z")),
            Some(edit("x\né", "x\nz"))
        );
        assert_eq!(
            to_edit(&patch("*** Update File: a.py\n@@\n-y")),
            Some(edit("y\n", ""))
        );
    }

    #[test]
    fn anything_more_stays_a_patch() {
        for body in [
            "*** Update File: a\n@@\n-x\n+y\n@@\n-p\n+q",
            "*** Update File: a\n*** Move to: b\n@@\n-x\n+y",
            "*** Update File: a\n@@\n+appended",
            "*** Delete File: a",
            "*** Add File: a\n+x\n*** Add File: b\n+y",
        ] {
            assert_eq!(to_edit(&patch(body)), None, "{body}");
        }
    }

    #[test]
    fn a_write_goes_to_a_patch_and_back() {
        let write = Action::new(ToolKind::Write)
            .with(Param::Path, "a")
            .with(Param::Content, "x\r\n\n*** y\n");
        let call = Call {
            action: Some(write.clone()),
            ..Call::new("1", "write", Json::default())
        };
        assert_eq!(
            to_edit(from_edit(&call).unwrap().text(Param::Patch).unwrap()),
            Some(write)
        );
    }

    #[test]
    fn an_edit_is_a_patch_only_with_its_recorded_lines() {
        let mut call = Call {
            action: Some(edit("int", "round")),
            ..Call::new("1", "edit", Json::default())
        };
        assert_eq!(from_edit(&call), None);
        let diffs = vec![Diff {
            path: "a.py".into(),
            unified: "@@ -2 +2 @@\n-x = int(y)\n+x = round(y)\n".into(),
        }];
        call.result = Some(ToolResult {
            diffs,
            ..ToolResult::default()
        });
        let expected = patch("*** Update File: a.py\n@@\n-x = int(y)\n+x = round(y)");
        assert_eq!(
            from_edit(&call).unwrap().text(Param::Patch),
            Some(&expected)
        );
    }
}
