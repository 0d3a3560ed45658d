//! The `details` of a result, from which the screen draws a diff, a todo list or a subagent. No model is sent them.

use std::borrow::Cow;

use serde::Serialize;

use crate::clients::pi::{Flavor, diff};
use crate::ucf::{ArgValue, Call, Diff, Param, Ready, Text, Todo, ToolKind, ToolResult};

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Card<'a> {
    Edit {
        #[serde(flatten)]
        first: Option<FileDiff>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        per_file_results: Vec<FileDiff>,
        /// The drawn diff may be made from the arguments; these are the ones that the source recorded.
        recorded_diffs: &'a [Diff],
    },
    Todo {
        op: &'a str,
        phases: [Phase<'a>; 1],
        storage: &'a str,
    },
    Task {
        results: Vec<Run<'a>>,
        total_duration_ms: i64,
    },
    Ask {
        question: Cow<'a, Text>,
        custom_input: &'a Text,
    },
    Search {
        response: Findings<'a>,
    },
    Failure {
        exit_code: i64,
    },
}

#[derive(Clone, Serialize)]
pub struct FileDiff {
    path: String,
    diff: String,
}

/// With no answer here, the card shows the query and the result's text.
#[derive(Serialize)]
pub struct Findings<'a> {
    provider: &'a str,
    sources: [(); 0],
}

#[derive(Serialize)]
pub struct Phase<'a> {
    name: &'a str,
    tasks: &'a [Todo],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run<'a> {
    index: usize,
    id: &'a str,
    agent: &'a str,
    agent_source: &'a str,
    task: Option<&'a Text>,
    description: Option<&'a str>,
    exit_code: i64,
    output: &'a Text,
    stderr: &'a str,
    truncated: bool,
    duration_ms: i64,
    tokens: u8,
    requests: usize,
}

impl<'a> Card<'a> {
    pub fn of(
        flavor: Flavor,
        call: &'a Call,
        result: &'a ToolResult,
        children: &[&'a Child],
    ) -> Option<Self> {
        let action = call.native_action();
        // The edit card goes by the name, so it also draws another client's `edit`.
        let diffs = if call.name == "edit" && !result.is_error {
            call.diffs()
        } else {
            Cow::default()
        };
        match (action.map(|action| action.kind), flavor) {
            _ if !diffs.is_empty() => {
                let drawn = |Diff { path, unified }: &Diff| FileDiff {
                    path: path.clone(),
                    diff: diff::to_numbered(flavor, &unified.decode()),
                };
                let mut files: Vec<FileDiff> = diffs.iter().map(drawn).collect();
                let first = if files.len() == 1 {
                    files.pop()
                } else {
                    files.first().cloned()
                };
                Some(Self::Edit {
                    first,
                    per_file_results: files,
                    recorded_diffs: &result.diffs,
                })
            }
            (Some(ToolKind::Todo), _) => Some(Self::Todo {
                op: "init",
                phases: [Phase {
                    name: "Tasks",
                    tasks: action?.todos(),
                }],
                storage: "session",
            }),
            (Some(ToolKind::Subagent), Flavor::Omp) if !children.is_empty() => {
                let task = action?.text(Param::Prompt);
                let results: Vec<Run> = children
                    .iter()
                    .enumerate()
                    .map(|(n, child)| Run::of(n, child, task, result))
                    .collect();
                Some(Self::Task {
                    total_duration_ms: results.iter().map(|run| run.duration_ms).max()?,
                    results,
                })
            }
            (Some(ToolKind::Ask), _) if !result.is_error => {
                let ArgValue::Questions(asked) = action?.get(Param::Questions)? else {
                    return None;
                };
                let question = Text::join(asked.iter().map(|asked| &asked.question), "\n\n");
                Some(Self::Ask {
                    question,
                    custom_input: &result.text,
                })
            }
            (Some(ToolKind::WebSearch), _) if !result.is_error => Some(Self::Search {
                response: Findings {
                    provider: "none",
                    sources: [],
                },
            }),
            (Some(ToolKind::Shell), Flavor::Omp) if result.is_error => Some(Self::Failure {
                exit_code: result.exit_code?,
            }),
            _ if result.diffs.is_empty() => None,
            _ => Some(Self::Edit {
                first: None,
                per_file_results: Vec::new(),
                recorded_diffs: &result.diffs,
            }),
        }
    }
}

impl<'a> Run<'a> {
    fn of(
        index: usize,
        Child { name, session }: &'a Child,
        task: Option<&'a Text>,
        result: &'a ToolResult,
    ) -> Self {
        let span = session.updated_at.0.saturating_sub(session.created_at.0);
        Self {
            index,
            id: name,
            agent: "task",
            agent_source: "bundled",
            task,
            description: Some(session.title),
            exit_code: result.is_error.into(),
            output: &result.text,
            stderr: "",
            truncated: false,
            duration_ms: span.max(0),
            tokens: 0,
            requests: session
                .messages
                .iter()
                .filter(|message| message.step().is_some())
                .count(),
        }
    }
}

/// A subagent, by the name of its log.
pub struct Child<'a> {
    pub name: String,
    pub session: &'a Ready<'a>,
}
