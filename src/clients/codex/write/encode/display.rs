//! What the screen shows of a written rollout: items in a paginated one, and the older events in a legacy one.

use std::io;

use super::Log;
use crate::clients::codex::changes::Changes;
use crate::clients::codex::paths::url_of_path;
use crate::clients::codex::write::Link;
use crate::clients::codex::write::records::{
    Activity, Duration, Edit, Event, Invocation, McpOutput, McpResult, Parsed, Search, Shown,
    ShownPart, Status,
};
use crate::ucf::{Call, Input, Param, Part, Text, ToolKind, ToolResult};

impl Log<'_, '_> {
    /// An id for the next item. No call id has a `#`.
    fn item_id(&self) -> String {
        format!("item#{}", self.lines)
    }

    fn show(&mut self, item: Shown) -> io::Result<()> {
        let thread = self.thread;
        let turn = std::mem::take(&mut self.turn);
        let event = Event::ItemCompleted {
            thread_id: &thread.id,
            turn_id: &turn,
            item,
            completed_at_ms: self.time.0,
        };
        self.event(event).map(|()| self.turn = turn)
    }

    pub fn show_prompt(&mut self, input: &Input) -> io::Result<()> {
        if !self.thread.paginated {
            let images = input.files().filter_map(|file| file.url()).collect();
            return self.event(Event::UserMessage {
                message: &input.text(),
                images,
            });
        }
        // The screen puts nothing between texts.
        let text = input.text();
        let images = input.parts.iter().filter_map(|part| match part {
            Part::File(file) => Some(ShownPart::Image {
                image_url: file.url()?,
            }),
            Part::Text(_) => None,
        });
        let content = images
            .chain((!text.is_empty()).then_some(ShownPart::Text { text: &text }))
            .collect();
        self.show(Shown::UserMessage {
            id: &self.item_id(),
            content,
        })
    }

    pub fn show_answer(&mut self, text: &Text) -> io::Result<()> {
        if self.thread.paginated {
            self.show(Shown::AgentMessage {
                id: &self.item_id(),
                content: [ShownPart::Answer { text }],
            })
        } else {
            self.event(Event::AgentMessage { message: text })
        }
    }

    pub fn show_reasoning(&mut self, text: &Text) -> io::Result<()> {
        if self.thread.paginated {
            self.show(Shown::Reasoning {
                unsent: true,
                id: &self.item_id(),
                summary_text: [text],
            })
        } else {
            self.event(Event::AgentReasoning { unsent: true, text })
        }
    }

    pub fn show_compaction(&mut self) -> io::Result<()> {
        if self.thread.paginated {
            self.show(Shown::ContextCompaction {
                id: &self.item_id(),
            })
        } else {
            self.event(Event::ContextCompacted)
        }
    }

    pub fn show_call(&mut self, call: &Call) -> io::Result<()> {
        let result = call.answer();
        let links = self.thread.links(self.thread.session.children_of(call));
        self.show_children(&call.id, &links, "started")?;
        let changes = if result.is_error {
            Changes::default()
        } else {
            Changes::of(call)
        };
        if changes.is_empty() {
            self.show_tool(call, result)?;
        } else {
            let derived = result.diffs.is_empty();
            let edit = Edit {
                derived,
                changes,
                status: Status::Completed,
                stdout: "",
                stderr: "",
            };
            if self.thread.paginated {
                self.show(Shown::FileChange { id: &call.id, edit })?
            } else {
                let turn_id = &self.turn.clone();
                self.event(Event::PatchApplyEnd {
                    call_id: &call.id,
                    turn_id,
                    success: true,
                    edit,
                })?;
            }
        }
        self.show_children(&call.id, &links, "completed")
    }

    fn show_tool(&mut self, call: &Call, result: &ToolResult) -> io::Result<()> {
        let id = &*call.id;
        let thread = self.thread;
        let status = if result.is_error {
            Status::Failed
        } else {
            Status::Completed
        };
        let (server, tool) = call
            .name
            .strip_prefix("mcp__")
            .and_then(|name| name.split_once("__"))
            .unwrap_or(("tools", &call.name));
        let invocation = Invocation {
            server,
            tool,
            arguments: &call.args,
        };
        let output = McpOutput {
            content: [ShownPart::Text { text: &result.text }],
            is_error: result.is_error,
        };
        if !thread.paginated {
            // The one legacy event that shows a call with its output.
            let duration = Duration::default();
            let result = McpResult::Ok(output);
            return self.event(Event::McpToolCallEnd {
                call_id: id,
                invocation,
                duration,
                result,
            });
        }
        let action = call.action.as_ref();
        let folder = action.and_then(|action| action.text(Param::Workdir));
        let cwd = &folder.map_or_else(
            || self.folder.clone(),
            |folder| url_of_path(&folder.decode(), thread.session.cwd),
        );
        self.show(
            match action.and_then(|action| Some((action.kind, action.subject()?))) {
                Some((ToolKind::Shell, cmd)) => Shown::CommandExecution {
                    id,
                    command: ("bash", "-lc", cmd),
                    cwd,
                    parsed_cmd: [Parsed::Unknown { cmd }],
                    source: "agent",
                    status,
                    aggregated_output: &result.text,
                    // Windows has codes above the range of Codex's, which wraps them too.
                    exit_code: result.exit_status() as i32,
                },
                Some((ToolKind::ViewImage, path)) if !result.is_error => Shown::ImageView {
                    id,
                    path: url_of_path(&path.decode(), thread.session.cwd),
                },
                Some((ToolKind::WebSearch, query)) if !result.is_error => Shown::WebSearch {
                    id,
                    query,
                    action: Search::Search { query },
                },
                Some((ToolKind::WebFetch, url)) if !result.is_error => Shown::WebSearch {
                    id,
                    query: url,
                    action: Search::OpenPage { url },
                },
                _ => Shown::McpToolCall {
                    id,
                    invocation,
                    status,
                    result: output,
                },
            },
        )
    }

    /// The children that no call in the log started.
    pub fn show_unlinked_children(&mut self) -> io::Result<()> {
        let links = self.thread.links(&self.thread.session.unlinked_children());
        ["started", "completed"]
            .into_iter()
            .try_for_each(|kind| self.show_children("", &links, kind))
    }

    fn show_children(&mut self, call: &str, links: &[&Link], kind: &str) -> io::Result<()> {
        for link in links {
            let id = &format!("{call}#{}", self.lines);
            let activity = Activity {
                kind,
                agent_thread_id: &link.id,
                agent_path: &link.agent_path,
            };
            match self.thread.paginated {
                true => self.show(Shown::SubAgentActivity { id, activity })?,
                false if kind == "started" => {
                    self.event(Event::SubAgentActivity {
                        event_id: id,
                        occurred_at_ms: self.time.0,
                        activity,
                    })?;
                }
                false => {}
            }
        }
        Ok(())
    }
}
