//! A patch as the writes, edits and commands that have the same effect. Its lines stay escaped throughout.

use rustc_hash::FxHashMap;

use super::{Change, Operation, edit, escaped_lines, parse_escaped, write};
use crate::ucf::{Action, Diff, Param, Text, ToolKind};

/// One part of a patch.
#[derive(Debug, PartialEq, Eq)]
pub struct Piece {
    /// A write, an edit, a command, or a smaller patch.
    pub action: Action,
    /// What the source recorded of this part.
    pub diffs: Vec<Diff>,
}

impl From<Action> for Piece {
    fn from(action: Action) -> Self {
        Self {
            action,
            diffs: Vec::new(),
        }
    }
}

/// A hunk of a recorded diff.
struct Recorded<'a> {
    header: &'a str,
    lines: Vec<&'a str>,
}

/// The parts of a well-formed patch, in order.
///
/// `recorded` gives the diff that the source recorded for a path. `takes` says whether a patch of several hunks in one
/// file may stay whole. Hunks that no edit can make stay a patch.
pub fn split<'a>(
    patch: &Text,
    recorded: impl Fn(&Text) -> Option<&'a Diff>,
    takes: impl Fn(&Action) -> bool,
) -> Option<Vec<Piece>> {
    let changes = parse_escaped(patch)?;
    let mut mentions: FxHashMap<&str, usize> = FxHashMap::default();
    for change in &changes {
        *mentions.entry(change.path).or_default() += 1;
    }
    let mut pieces = Vec::new();
    for change in &changes {
        let path = unescaped_path(change.path);
        match change.operation {
            Operation::Add => pieces.push(write(&path, &change.hunks.concat()).into()),
            Operation::Delete => pieces.push(removal(&path.decode())?.into()),
            Operation::Update => {
                let moved_to = change.moved_to.map(unescaped_path).filter(|to| *to != path);
                if let Some(to) = &moved_to {
                    pieces.push(renaming(&path.decode(), &to.decode())?.into());
                }
                // A recorded diff covers the whole patch, so it cannot stand for one of several mentions of a file.
                let diff = recorded(&path).or_else(|| recorded(moved_to.as_ref()?));
                let diff = diff
                    .filter(|_| mentions[change.path] == 1)
                    .map(|diff| Diff {
                        path: moved_to
                            .as_ref()
                            .map_or_else(|| diff.path.clone(), Text::to_string),
                        unified: diff.unified.clone(),
                    });
                pieces.extend(update(
                    moved_to.as_ref().unwrap_or(&path),
                    change,
                    diff,
                    &takes,
                ));
            }
        }
    }
    Some(pieces)
}

pub(super) fn unescaped_path(escaped: &str) -> Text {
    Text::from_escaped(&[escaped]).decode().trim().into()
}

fn update(
    path: &Text,
    change: &Change,
    diff: Option<Diff>,
    takes: impl Fn(&Action) -> bool,
) -> Vec<Piece> {
    // A hunk of context alone only shows the way to the next.
    let asked: Vec<&[&str]> = change
        .hunks
        .iter()
        .map(Vec::as_slice)
        .filter(|hunk| changes_lines(hunk))
        .collect();
    if asked.len() > 1 {
        let action = patch_of(path, &asked);
        if takes(&action) {
            return vec![Piece {
                action,
                diffs: Vec::from_iter(diff),
            }];
        }
    }
    if let Some(pieces) = diff.and_then(|diff| recorded_edits(path, &asked, &diff)) {
        return pieces;
    }
    asked
        .iter()
        .map(|hunk| {
            edit(path, hunk)
                .unwrap_or_else(|| patch_of(path, &[hunk]))
                .into()
        })
        .collect()
}

/// An edit for each hunk of the real file's diff, which has line numbers, and context even where the patch has none.
fn recorded_edits(path: &Text, asked: &[&[&str]], diff: &Diff) -> Option<Vec<Piece>> {
    let hunks = recorded_hunks(&diff.unified);
    let is_paired = hunks.len() == asked.len()
        && hunks
            .iter()
            .zip(asked)
            .all(|(hunk, asked)| changed_lines(&hunk.lines) == changed_lines(asked));
    let piece = |(position, hunk): (usize, &Recorded)| {
        // The model's own hunk tends to have more context.
        let as_asked = asked
            .get(position)
            .filter(|_| is_paired)
            .and_then(|asked| edit(path, asked));
        let action = as_asked.or_else(|| edit(path, &hunk.lines))?;
        let unified = Text::from_escaped(&[hunk.header, "\\n", &hunk.lines.join("\\n"), "\\n"]);
        Some(Piece {
            action,
            diffs: vec![Diff {
                path: diff.path.clone(),
                unified,
            }],
        })
    };
    hunks
        .iter()
        .enumerate()
        .map(piece)
        .collect::<Option<Vec<_>>>()
        .filter(|pieces| !pieces.is_empty())
}

fn recorded_hunks(unified: &Text) -> Vec<Recorded<'_>> {
    let mut hunks: Vec<Recorded> = Vec::new();
    for line in escaped_lines(unified.escaped()) {
        if line.starts_with("@@") {
            hunks.push(Recorded {
                header: line,
                lines: Vec::new(),
            });
        } else if let Some(hunk) = hunks
            .last_mut()
            .filter(|_| line.starts_with(['+', '-', ' ']))
        {
            hunk.lines.push(line);
        }
    }
    hunks
}

fn changes_lines(hunk: &[&str]) -> bool {
    hunk.iter().any(|line| !line.starts_with(' '))
}

/// Sorted, since two diffs of one change may order its lines differently.
fn changed_lines<'a>(hunk: &[&'a str]) -> Vec<&'a str> {
    let mut lines: Vec<&str> = hunk
        .iter()
        .copied()
        .filter(|line| !line.starts_with(' '))
        .collect();
    lines.sort_unstable();
    lines
}

fn patch_of(path: &Text, hunks: &[&[&str]]) -> Action {
    let mut pieces = vec!["*** Begin Patch\\n*** Update File: ", path.escaped(), "\\n"];
    for hunk in hunks {
        pieces.push("@@\\n");
        pieces.extend(hunk.iter().flat_map(|line| [line, "\\n"]));
    }
    pieces.push("*** End Patch\\n");
    Action::new(ToolKind::Patch).with(Param::Patch, Text::from_escaped(&pieces))
}

fn removal(path: &str) -> Option<Action> {
    Some(command(
        shlex::try_join(["rm", "--", path]).ok()?,
        format!("Delete {path}, as a patch did"),
    ))
}

fn renaming(from: &str, to: &str) -> Option<Action> {
    fn folder(path: &str) -> Option<&str> {
        path.rsplit_once(['/', '\\'])
            .map(|(folder, _)| folder)
            .filter(|folder| !folder.is_empty())
    }
    let mut line = shlex::try_join(["mv", "--", from, to]).ok()?;
    if let Some(new) = folder(to).filter(|new| folder(from) != Some(new)) {
        line = format!(
            "{} && {line}",
            shlex::try_join(["mkdir", "-p", "--", new]).ok()?
        );
    }
    Some(command(
        line,
        format!("Move {from} to {to}, as a patch did"),
    ))
}

fn command(line: String, description: String) -> Action {
    Action::new(ToolKind::Shell)
        .with(Param::Command, line)
        .with(Param::Description, description)
}
