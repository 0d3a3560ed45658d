//! The changes to files that a display record shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ucf::patch::{self, Operation};
use crate::ucf::{Call, Diff, Param, Text, ToolKind};

/// What happened to each file, by its path.
#[derive(Default, Serialize, Deserialize)]
pub struct Changes(BTreeMap<String, Change>);

#[derive(Serialize, Deserialize)]
struct Change {
    #[serde(rename = "type")]
    verb: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unified_diff: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    move_path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Add,
    Delete,
    Update,
}

impl Change {
    /// The hunks of an update, without the note on a move that Codex puts behind them.
    fn hunks(&self) -> Text {
        let diff = self.unified_diff.as_ref().map_or("", Text::escaped);
        let diff = self
            .move_path
            .as_ref()
            .and_then(|_| diff.rsplit_once("\\n\\nMoved to: "))
            .map_or(diff, |cut| cut.0);
        Text::from_escaped(&[diff.find("@@").map_or("", |start| &diff[start..])])
    }
}

impl Changes {
    /// What a call changed, or meant to.
    pub fn of(call: &Call) -> Self {
        let text = call
            .action
            .as_ref()
            .and_then(|action| action.text(Param::Patch))
            .map(Text::decode);
        let asked = text.as_deref().and_then(patch::parse).unwrap_or_default();
        let asked: BTreeMap<&str, _> = asked.iter().map(|change| (change.path, change)).collect();
        let mut changes = BTreeMap::<String, Change>::new();
        for Diff { path, unified } in call.diffs().into_owned() {
            let asked = asked.get(&*path);
            let mut change = Change {
                verb: Verb::Update,
                content: None,
                unified_diff: None,
                move_path: None,
            };
            if asked.is_some_and(|asked| asked.operation == Operation::Delete) {
                (change.verb, change.content) = (Verb::Delete, Some(side(&unified, '-')));
            } else if unified.escaped().starts_with("@@ -0,0 ")
                && is_whole_file(call, asked.map(|a| a.operation))
            {
                (change.verb, change.content) = (Verb::Add, Some(side(&unified, '+')));
            } else {
                let earlier = changes
                    .remove(&path)
                    .and_then(|earlier| earlier.unified_diff);
                change.unified_diff =
                    Some(Text::join(earlier.iter().chain([&unified]), "").into_owned());
                change.move_path = asked.and_then(|asked| asked.moved_to).map(String::from);
            }
            changes.insert(path, change);
        }
        Self(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Spares parsing the content of files that were only added.
    pub fn may_have_diffs(json: &str) -> bool {
        [r#""update""#, r#""delete""#]
            .iter()
            .any(|verb| memchr::memmem::find(json.as_bytes(), verb.as_bytes()).is_some())
    }

    /// The diffs. None if files were only added, since the patch itself says that exactly.
    pub fn diffs(&self) -> Vec<Diff> {
        if self.0.values().all(|change| change.verb == Verb::Add) {
            return Vec::new();
        }
        let diff = |(path, change): (&String, &Change)| {
            let content = change
                .content
                .as_ref()
                .map(Text::decode)
                .unwrap_or_default();
            let unified = match change.verb {
                Verb::Add => patch::unified("", &content).into(),
                Verb::Delete => patch::unified(&content, "").into(),
                Verb::Update => change.hunks(),
            };
            Diff {
                path: path.clone(),
                unified,
            }
        };
        self.0.iter().map(diff).collect()
    }

    /// The patch that makes these changes.
    pub fn patch(&self) -> Text {
        let mut patch = String::from("*** Begin Patch\n");
        for (path, change) in &self.0 {
            match change.verb {
                Verb::Delete => patch.extend(["*** Delete File: ", path, "\n"]),
                Verb::Add => {
                    patch.extend(["*** Add File: ", path, "\n"]);
                    let content = change
                        .content
                        .as_ref()
                        .map(Text::decode)
                        .unwrap_or_default();
                    for line in content.split_terminator('\n') {
                        patch.extend(["+", line, "\n"]);
                    }
                }
                Verb::Update => {
                    patch.extend(["*** Update File: ", path, "\n"]);
                    if let Some(to) = &change.move_path {
                        patch.extend(["*** Move to: ", to, "\n"]);
                    }
                    patch::push_hunks(&mut patch, &change.hunks().decode());
                }
            }
        }
        (patch + "*** End Patch\n").into()
    }
}

/// Lines that are appended to a file also start at line 0 of a derived diff.
fn is_whole_file(call: &Call, operation: Option<Operation>) -> bool {
    operation.map_or(call.kind() != Some(ToolKind::Edit), |operation| {
        operation == Operation::Add
    })
}

/// The lines of a diff that have this sign.
fn side(unified: &Text, sign: char) -> Text {
    unified
        .decode()
        .split_inclusive('\n')
        .filter_map(|line| line.strip_prefix(sign))
        .collect::<String>()
        .into()
}
