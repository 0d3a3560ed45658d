//! A call that makes several changes, as one call for each in a target that has no tool for them all.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::ucf::dialect::Toolbox;
use crate::ucf::patch::{self, Piece};
use crate::ucf::{
    Action, ArgValue, Block, Call, Diff, Json, Param, Session, Step, Text, ToolKind, ToolResult,
};

const UNNUMBERED: &str = "(part)";

/// The arguments of a tool that makes several replacements in one file, in every spelling that agents use.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EditList {
    #[serde(alias = "file_path", alias = "filePath")]
    path: Text,
    edits: Vec<Replacement>,
    #[serde(rename = "i")]
    _intent: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replacement {
    #[serde(alias = "oldString", alias = "oldText", alias = "old_text")]
    old_string: Text,
    #[serde(alias = "newString", alias = "newText", alias = "new_text")]
    new_string: Text,
    #[serde(default, alias = "replaceAll", alias = "all")]
    replace_all: bool,
}

/// Splits the calls of one session.
pub(super) struct Splitter<'a> {
    tools: &'a Toolbox,
    cwd: &'a str,
}

impl<'a> Splitter<'a> {
    pub fn new(tools: &'a Toolbox, cwd: &'a str) -> Self {
        Self { tools, cwd }
    }

    /// Replaces each foreign call that the target can make in parts, and says how many became several.
    pub fn split(&self, step: &mut Step) -> usize {
        let mut count = 0;
        if !step.calls().any(changes_files) {
            return count;
        }
        for block in std::mem::take(&mut step.blocks) {
            match block {
                Block::Call(call)
                    if changes_files(&call)
                        && let Some(parts) = self.parts(&call) =>
                {
                    count += usize::from(parts.len() > 1);
                    step.blocks
                        .extend(Self::answered(*call, parts).into_iter().map(Block::from));
                }
                block => step.blocks.push(block),
            }
        }
        count
    }

    fn parts(&self, call: &Call) -> Option<Vec<Call>> {
        let recorded = call
            .result
            .as_ref()
            .filter(|result| !result.is_error)
            .map_or(&[][..], |result| &result.diffs);
        if let Some(parts) = listed_edits(call).and_then(|edits| self.adopted(call, edits)) {
            return Some(parts);
        }
        if let Some(patch) = call
            .action
            .as_ref()
            .and_then(|action| action.text(Param::Patch))
        {
            return self.adopted(call, self.pieces(patch, recorded)?);
        }
        // Whatever its arguments were, what it did is on record.
        let action = patch::from_diffs(recorded.iter().map(|diff| (&*diff.path, &diff.unified)))?;
        let pieces = if self.tools.takes(&action) && !recorded.is_empty() {
            vec![Piece {
                action,
                diffs: recorded.into(),
            }]
        } else {
            self.pieces(action.text(Param::Patch)?, recorded)?
        };
        self.adopted(call, pieces)
            .filter(|parts| parts.iter().all(|part| !part.foreign))
    }

    fn pieces(&self, patch: &Text, recorded: &[Diff]) -> Option<Vec<Piece>> {
        let absolute = |path: &Text| patch::absolute(path, self.cwd);
        let diffs: FxHashMap<Text, &Diff> = recorded
            .iter()
            .map(|diff| (absolute(&(*diff.path).into()), diff))
            .collect();
        // A file with several diffs would lose all but one.
        let is_usable = !diffs.is_empty() && diffs.len() == recorded.len();
        let diff_of = |path: &Text| is_usable.then(|| diffs.get(&absolute(path)).copied())?;
        patch::split(patch, diff_of, |action| self.tools.takes(action))
    }

    /// The pieces as calls of the target's tools, each with a result that holds only its diffs. A piece that is still
    /// a patch may stay foreign, if it is not alone.
    fn adopted(&self, whole: &Call, pieces: Vec<Piece>) -> Option<Vec<Call>> {
        let adopt = |Piece { action, diffs }| {
            let result = Some(ToolResult {
                diffs,
                ..ToolResult::default()
            });
            let mut part = Call {
                action: Some(action),
                result,
                ..Call::new("", &whole.name, Json::default())
            };
            if !self.tools.adopt(&mut part, self.cwd) {
                part.args = Json::of(part.action.as_ref()?.text(Param::Patch)?);
                part.foreign = true;
            }
            Some(part)
        };
        let parts = pieces.into_iter().map(adopt).collect::<Option<Vec<_>>>()?;
        parts.iter().any(|part| !part.foreign).then_some(parts)
    }

    /// The last part gets the id and the result of the whole. The others say that they share its outcome.
    fn answered(whole: Call, mut parts: Vec<Call>) -> Vec<Call> {
        let count = parts.len();
        let Some((last, earlier)) = parts.split_last_mut() else {
            return parts;
        };
        let diffs = |part: &mut Call| part.result.take().unwrap_or_default().diffs;
        for (number, part) in (1..).zip(earlier) {
            part.id = UNNUMBERED.into();
            let diffs = diffs(part);
            part.result = whole.result.as_ref().map(|result| {
                let text = if result.is_error {
                    format!("Change {number} of {count} in one call, which failed. The last of them has the error.")
                } else {
                    format!("Applied, as change {number} of {count} in one call.")
                };
                ToolResult { diffs, ..ToolResult::new(result.time, text, result.is_error) }
            });
        }
        let diffs = diffs(last);
        last.id = whole.id;
        last.result = whole.result.map(|result| ToolResult {
            diffs,
            exit_code: None,
            ..result
        });
        parts
    }
}

/// Gives the added parts their ids. Steps are split in parallel, so this has to wait until all are.
pub(super) fn number_parts(session: &mut Session) {
    let parts = session.calls_mut().filter(|call| call.id == UNNUMBERED);
    for (number, part) in (1..).zip(parts) {
        // The number comes first, because some providers keep only the first nine characters.
        part.id = format!("e{number:07}_ported");
    }
}

fn changes_files(call: &Call) -> bool {
    let is_edit = || {
        ["edit", "multiedit", "multi_edit"]
            .iter()
            .any(|name| call.name.eq_ignore_ascii_case(name))
    };
    call.foreign
        && call
            .kind()
            .map_or_else(is_edit, |kind| kind == ToolKind::Patch)
}

fn listed_edits(call: &Call) -> Option<Vec<Piece>> {
    // To refuse a free-form patch, serde would copy all of it into an error.
    let EditList { path, edits, .. } = call.args.is_object().then(|| call.args.parse())??;
    let piece = |Replacement {
                     old_string,
                     new_string,
                     replace_all,
                 }| {
        let edit = Action::new(ToolKind::Edit).with(Param::Path, path.clone());
        let mut edit = edit
            .with(Param::Old, old_string)
            .with(Param::New, new_string);
        edit.set(Param::ReplaceAll, ArgValue::Flag(replace_all));
        edit.into()
    };
    Some(edits.into_iter().map(piece).collect())
}
