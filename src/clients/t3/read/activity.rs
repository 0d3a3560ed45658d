//! A thread's activities: the rows that stand for tool calls, reasoning, todo lists, reports and compactions.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Body, Item};
use crate::clients::t3::records::{COMPACTION, CONTEXT, REASONING, TOOL_COMPLETED};
use crate::clients::t3::tools::{self, ToolRow};
use crate::ucf::{Author, Call, Note, Notes, Raw, Text, Timestamp, ToolKind};

/// The payload of an activity that is not a tool call.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload<'a> {
    #[serde(borrow)]
    detail: Option<&'a Raw>,
    summary: Option<Text>,
    state: Option<String>,
    status: Option<String>,
    author: Option<Author>,
    tool_use_id: Option<String>,
    task_type: Option<String>,
    #[serde(alias = "tasks")]
    plan: Option<Vec<tools::PlanStep>>,
}

#[derive(Default)]
pub struct Activities {
    items: Vec<Item>,
    /// Where each call is. A call has a row for its start, for each update and for its end.
    calls: HashMap<String, usize>,
    /// Subagents' reports, each with the call that started its subagent.
    reports: Vec<(Option<String>, Item)>,
    todo_lists: Vec<Item>,
}

pub const INTERRUPTION: (&str, &str) = ("turn.interrupted.imported", "Interrupted by the user");

impl Activities {
    /// Takes the next row. Most kinds are the app's own bookkeeping.
    pub fn add(
        &mut self,
        label: (&str, &str),
        payload: &str,
        time: Option<Timestamp>,
        notes: &mut Notes,
    ) {
        let added = match label.0 {
            "tool.started" | "tool.updated" | TOOL_COMPLETED => serde_json::from_str(payload)
                .map(|row| self.add_tool(&row, label.0 == TOOL_COMPLETED, time)),
            "task.progress" if label != REASONING => Ok(()),
            _ if label == INTERRUPTION => {
                self.items.push(Item {
                    time,
                    body: Body::Interruption,
                });
                Ok(())
            }
            COMPACTION | CONTEXT | "task.progress" | "task.completed" | "turn.plan.updated"
            | "turn.tasks.updated" => {
                serde_json::from_str(payload).map(|payload| self.add_other(label.0, payload, time))
            }
            _ => Ok(()),
        };
        notes.add_if(Note::DamagedRecord, added.is_err());
    }

    fn add_tool(&mut self, row: &ToolRow, completed: bool, time: Option<Timestamp>) {
        // Old releases give their rows no id, so only the last row of a call can be told to be one.
        let Some(id) = row
            .id()
            .or_else(|| completed.then(|| format!("call_{}", self.items.len())))
        else {
            return;
        };
        let (mut call, result) = row.call(id.clone(), time);
        call.result = completed.then_some(result);
        match self.call(&id) {
            // An update may hold a shortened preview, which must not replace arguments that are already known.
            Some(earlier) if earlier.result.is_none() => {
                if completed || earlier.action.is_none() {
                    *earlier = call;
                }
            }
            Some(_) if !completed => {}
            _ => {
                self.calls.insert(id, self.items.len());
                self.items.push(Item {
                    time,
                    body: Body::Call(Box::new(call)),
                });
            }
        }
    }

    fn add_other(&mut self, kind: &str, payload: Payload, time: Option<Timestamp>) {
        let detail = payload.detail.and_then(Text::from_raw);
        let item = |body| Item { time, body };
        match kind {
            COMPACTION => {
                let progress = payload.state.or(payload.status);
                if progress
                    .is_none_or(|progress| progress == "compacted" || progress == "completed")
                {
                    self.items.push(item(Body::Compaction(payload.summary)));
                }
            }
            CONTEXT => {
                let author = payload.author.unwrap_or(Author::Harness);
                self.items
                    .extend(detail.map(|text| item(Body::Context(author, text))));
            }
            "task.progress" => self
                .items
                .extend(detail.map(|text| item(Body::Reasoning(text)))),
            // Commands that run in the background are tasks too.
            "task.completed"
                if payload
                    .task_type
                    .is_some_and(|task| !task.contains("agent")) => {}
            "task.completed" => {
                let report = payload
                    .summary
                    .or(detail)
                    .map(|text| item(Body::Context(Author::Subagent, text)));
                self.reports
                    .extend(report.map(|report| (payload.tool_use_id, report)));
            }
            _ => {
                let call = payload.plan.map(|steps| {
                    tools::todo_list(format!("todo_{}", self.todo_lists.len()), steps)
                });
                self.todo_lists
                    .extend(call.map(|call| item(Body::Call(Box::new(call)))));
            }
        }
    }

    fn call(&mut self, id: &str) -> Option<&mut Call> {
        if let Body::Call(call) = &mut self.items[*self.calls.get(id)?].body {
            Some(call)
        } else {
            None
        }
    }

    /// The items, without those that only repeat a call.
    pub fn finish(mut self) -> Vec<Item> {
        for (call, report) in std::mem::take(&mut self.reports) {
            let result = call.and_then(|id| self.call(&id)?.result.as_ref());
            let told = |text: &Text| {
                result.is_some_and(|result| result.text.escaped().contains(text.escaped()))
            };
            if !matches!(&report.body, Body::Context(_, text) if told(text)) {
                self.items.push(report);
            }
        }
        if !self.items.iter().any(
            |item| matches!(&item.body, Body::Call(call) if call.kind() == Some(ToolKind::Todo)),
        ) {
            self.items.append(&mut self.todo_lists);
        }
        self.items
    }
}
