//! T3 Code's second generation, in which a thread is one list of typed items.

use std::collections::{BTreeMap, HashMap, HashSet};

use rusqlite::Connection;
use serde::Deserialize;

use super::threads::{Bound, Thread, mark_spoken, thread_of};
use super::timeline::{OF_THREAD, Timeline};
use super::{Body, Item, interleave};
use crate::clients::t3::records::{Attachment, ModelSelection};
use crate::clients::t3::schema::{MESSAGES, Schema, V2_THREADS, json, string, text, time};
use crate::clients::t3::tools::{self, PlanStep, agents_call, apps_call};
use crate::ucf::{Call, Diff, Json, Note, Notes, Raw, RawTime, Text, Timestamp, ToolResult};

pub const ITEMS: &str = "orchestration_v2_projection_turn_items";
/// The type of the item that ends a run which was stopped.
const STOPPED: &str = "run_interrupt_result";
const RUNS: &str = "orchestration_v2_projection_runs";
const PROVIDER_THREADS: &str = "orchestration_v2_projection_provider_threads";
const LEGACY_IMPORTS: &str = "orchestration_v2_legacy_imports";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ThreadPayload {
    model_selection: Option<ModelSelection>,
    branch: Option<String>,
    worktree_path: Option<String>,
    lineage: Lineage,
    forked_from: Option<Fork>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Lineage {
    parent_thread_id: Option<String>,
    relationship_to_parent: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fork {
    thread_id: Option<String>,
    run_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProviderThread {
    provider_instance_id: Option<String>,
    native_thread_ref: NativeRef,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NativeRef {
    driver: String,
    native_id: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct TurnItem<'a> {
    #[serde(borrow)]
    started_at: RawTime<'a>,
    #[serde(borrow)]
    completed_at: RawTime<'a>,
    #[serde(alias = "markdown")]
    text: Text,
    attachments: Vec<Attachment>,
    input_intent: Option<String>,
    #[serde(borrow)]
    input: Option<&'a Raw>,
    #[serde(borrow, alias = "result", alias = "results")]
    output: Option<&'a Raw>,
    exit_code: Option<i64>,
    tool_name: Option<String>,
    file_name: Option<Text>,
    diff_str: Option<Text>,
    old_str: Option<Text>,
    new_str: Option<Text>,
    pattern: Option<Text>,
    patterns: Vec<Text>,
    prompt: Option<Text>,
    steps: Vec<PlanStep>,
    summary: Option<Text>,
    child_thread_id: Option<String>,
}

pub fn threads(
    database: &Connection,
    schema: &Schema,
) -> rusqlite::Result<BTreeMap<String, Thread>> {
    let mut threads = BTreeMap::new();
    let mut active = HashSet::new();
    let columns = [
        "thread_id",
        "project_id",
        "title",
        "created_at",
        "updated_at",
        "payload_json",
        "active_provider_thread_id",
        "archived_at",
    ];
    schema.each(
        database,
        (V2_THREADS, &columns),
        ("WHERE deleted_at IS NULL", None),
        |row| {
            let ThreadPayload {
                model_selection,
                branch,
                worktree_path,
                lineage,
                forked_from,
            } = json(row, 5).unwrap_or_default();
            // A fork has a parent too, but is a conversation of its own.
            let is_subagent = lineage
                .relationship_to_parent
                .is_some_and(|relationship| relationship == "subagent");
            let thread = Thread {
                project: string(row, 1).unwrap_or_default(),
                title: string(row, 2),
                selection: model_selection,
                branch,
                worktree: worktree_path,
                parent: lineage.parent_thread_id.filter(|_| is_subagent),
                created_at: time(row, 3),
                updated_at: time(row, 4),
                has_messages: forked_from.is_some(),
                has_run: text(row, 6).is_some(),
                is_archived: text(row, 7).is_some(),
                ..Thread::default()
            };
            active.extend(string(row, 6));
            threads.extend(string(row, 0).map(|id| (id, thread)));
        },
    )?;
    let columns = ["thread_id", "provider_thread_id", "payload_json"];
    schema.each(database, (PROVIDER_THREADS, &columns), ("", None), |row| {
        let native = string(row, 1)
            .filter(|id| active.contains(id))
            .and_then(|_| json(row, 2));
        if let (
            Some(thread),
            Some(ProviderThread {
                provider_instance_id,
                native_thread_ref: native,
            }),
        ) = (thread_of(row, &mut threads), native)
        {
            let instance = provider_instance_id.unwrap_or(native.driver);
            thread.bound = Some(Bound {
                instance,
                session: native.native_id,
            });
        }
    })?;
    mark_spoken(database, schema, ITEMS, &mut threads)?;
    mark_spoken(database, schema, MESSAGES, &mut threads)?;
    Ok(threads)
}

/// What a thread shows.
#[derive(Default)]
pub struct Shown {
    pub items: Vec<Item>,
    /// The call that started each subagent's thread.
    pub parent_calls: HashMap<String, String>,
    /// Whether it began in the first generation, whose tool calls are not migrated.
    pub migrated: bool,
}

pub fn shown(
    database: &Connection,
    schema: &Schema,
    thread: &str,
    notes: &mut Notes,
) -> rusqlite::Result<Shown> {
    // A fork has no rows for what it inherits: each ancestor gives its items up to the run that was forked.
    let mut line = vec![(thread.to_owned(), None)];
    let mut seen = HashSet::from([thread.to_owned()]);
    while let Some((last, _)) = line.last() {
        let mut fork = None;
        schema.each(
            database,
            (V2_THREADS, &["payload_json"]),
            (OF_THREAD, Some(last)),
            |row| {
                fork = Some(json::<ThreadPayload>(row, 0).and_then(|payload| payload.forked_from));
            },
        )?;
        match fork {
            Some(None) => break,
            Some(Some(Fork {
                thread_id: Some(id),
                run_id: Some(run),
            })) if seen.insert(id.clone()) => {
                line.push((id, Some(run)));
            }
            _ => {
                notes.add(Note::MissingHistory);
                break;
            }
        }
    }
    let mut shown = Shown::default();
    for (thread, last_run) in line.iter().rev() {
        shown.add_thread(database, schema, (thread, last_run.as_deref()), notes)?;
    }
    Ok(shown)
}

/// What became of a run.
#[derive(Clone, Copy)]
enum Run {
    Live,
    Interrupted,
    Cancelled,
    /// Rolled back, or later than the run that was forked.
    Hidden,
}

impl Run {
    fn of(status: &str) -> Self {
        match status {
            "interrupted" => Self::Interrupted,
            "cancelled" => Self::Cancelled,
            "rolled_back" => Self::Hidden,
            _ => Self::Live,
        }
    }
}

impl Shown {
    fn add_thread(
        &mut self,
        database: &Connection,
        schema: &Schema,
        (thread, last_run): (&str, Option<&str>),
        notes: &mut Notes,
    ) -> rusqlite::Result<()> {
        let mut is_copied = true;
        schema.each(
            database,
            (LEGACY_IMPORTS, &["transcript_imported_at"]),
            (OF_THREAD, Some(thread)),
            |row| {
                (self.migrated, is_copied) = (true, text(row, 0).is_some());
            },
        )?;
        if !is_copied {
            self.items
                .extend(Timeline::new(database, schema, thread, notes).messages()?);
        }

        let mut runs = HashMap::new();
        let mut is_later = false;
        let order = format!("{OF_THREAD} ORDER BY ordinal");
        schema.each(
            database,
            (RUNS, &["run_id", "status"]),
            (&order, Some(thread)),
            |row| {
                let id = string(row, 0);
                let status = string(row, 1).unwrap_or_default();
                notes.add_if(Note::UndoneTurn, status == "rolled_back" && !is_later);
                let is_last = id.as_deref() == last_run;
                runs.insert(
                    id,
                    if is_later {
                        Run::Hidden
                    } else {
                        Run::of(&status)
                    },
                );
                is_later |= is_last;
            },
        )?;

        let columns = [
            "turn_item_id",
            "run_id",
            "type",
            "status",
            "updated_at",
            "payload_json",
        ];
        let order = format!("{OF_THREAD} ORDER BY ordinal, turn_item_id");
        schema.each(database, (ITEMS, &columns), (&order, Some(thread)), |row| {
            let run = string(row, 1);
            // Until a migrated thread is opened, its few items outside any run preview the messages just read.
            let outside = if !is_copied && run.is_none() {
                Run::Hidden
            } else {
                Run::Live
            };
            let run = runs.get(&run).copied().unwrap_or(outside);
            let [id, kind, status, payload] =
                [0, 2, 3, 5].map(|column| text(row, column).unwrap_or_default());
            let Ok(item) = serde_json::from_str::<TurnItem>(&payload) else {
                return notes.add_if(Note::DamagedRecord, CARRIED.contains(&&*kind));
            };
            match run {
                Run::Hidden => return,
                Run::Cancelled if item.input_intent.as_deref() == Some("queued_turn") => {
                    return notes.add(Note::AbandonedMessage);
                }
                // A prompt that steers a run may stop it and start it again.
                Run::Live if kind == STOPPED => return,
                _ => {}
            }
            self.parent_calls.extend(
                item.child_thread_id
                    .clone()
                    .map(|child| (child, id.to_string())),
            );
            let time = item.started_at.time().or_else(|| time(row, 4));
            self.items.extend(
                item.body(id.into_owned(), &kind, &status, time)
                    .map(|body| Item { time, body }),
            );
        })
    }

    /// Adds the tool calls that a migrated thread made in the first generation.
    pub fn add_work(&mut self, work: Vec<Item>) {
        self.items = interleave(std::mem::take(&mut self.items), work);
    }
}

/// The types of item that are part of the conversation. The rest are approvals, checkpoints and the like.
const CARRIED: [&str; 12] = [
    "user_message",
    "assistant_message",
    "proposed_plan",
    "reasoning",
    "compaction",
    "todo_list",
    "command_execution",
    "file_change",
    "file_search",
    "web_search",
    "subagent",
    "dynamic_tool",
];

impl TurnItem<'_> {
    fn body(self, id: String, kind: &str, status: &str, time: Option<Timestamp>) -> Option<Body> {
        let mut result = ToolResult {
            exit_code: self.exit_code,
            ..self.output.map(tools::output).unwrap_or_default()
        };
        let call = match kind {
            "user_message" => return Some(Body::Prompt(self.text, self.attachments)),
            "assistant_message" | "proposed_plan" => return Some(Body::Text(self.text)),
            "reasoning" => return Some(Body::Reasoning(self.text)),
            "compaction" => {
                return (status == "completed").then_some(Body::Compaction(self.summary));
            }
            STOPPED => return Some(Body::Interruption),
            "todo_list" => return Some(Body::Call(Box::new(tools::todo_list(id, self.steps)))),
            "command_execution" => apps_call(
                id,
                kind,
                &[(
                    "command",
                    self.input
                        .and_then(Text::from_raw)
                        .map(tools::without_shell)
                        .as_ref(),
                )],
            ),
            "file_change" => {
                let path = self.file_name.as_ref();
                let diff = self.diff_str.as_ref();
                let hunks = diff.and_then(|diff| {
                    Some(Text::from_escaped(&[
                        &diff.escaped()[diff.escaped().find("@@ -")?..]
                    ]))
                });
                result
                    .diffs
                    .extend(path.zip(hunks).map(|(path, unified)| Diff {
                        path: path.to_string(),
                        unified,
                    }));
                match (&self.old_str, &self.new_str) {
                    (Some(old), Some(new)) => apps_call(
                        id,
                        kind,
                        &[("path", path), ("old", Some(old)), ("new", Some(new))],
                    ),
                    (_, new) => apps_call(
                        id,
                        kind,
                        &[("path", path), ("diff", diff), ("content", new.as_ref())],
                    ),
                }
            }
            "file_search" => apps_call(id, kind, &[("pattern", self.pattern.as_ref())]),
            "web_search" => apps_call(
                id,
                kind,
                &[("query", Some(&Text::join(&self.patterns, "\n")))],
            ),
            "subagent" => apps_call(id, kind, &[("prompt", self.prompt.as_ref())]),
            "dynamic_tool" => {
                let name = self.tool_name.unwrap_or_else(|| kind.into());
                agents_call(id, name, self.input.map(Json::from_raw).unwrap_or_default())
            }
            _ => return None,
        };
        let failed = tools::has_failed(Some(status));
        result.is_error |= failed || self.exit_code.is_some_and(|code| code != 0);
        result.time = self.completed_at.time().or(time);
        Some(Body::Call(Box::new(Call {
            result: (failed || status == "completed").then_some(result),
            ..call
        })))
    }
}
