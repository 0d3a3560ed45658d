//! The records that both clients are given. OpenCode refuses a whole history for one missing key or one `null`.

use serde::Serialize;

use crate::ucf::{
    Action, ArgValue, Author, Call, File, Json, Param, Step, Text, TodoStatus, ToolResult, Usage,
    title,
};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Part<'a, M = ()> {
    Text {
        text: &'a Text,
        #[serde(skip_serializing_if = "is_false")]
        synthetic: bool,
        time: Span,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<M>,
    },
    Reasoning {
        text: &'a Text,
        time: Span,
    },
    Tool {
        tool: &'a str,
        #[serde(rename = "callID")]
        call_id: &'a str,
        state: State<'a, M>,
    },
    StepStart,
}

impl<'a> Part<'a> {
    pub fn text(text: &'a Text, author: Author, time: i64) -> Self {
        Self::Text {
            text,
            synthetic: author != Author::Human,
            time: Span::at(time),
            metadata: None,
        }
    }

    pub fn reasoning(text: &'a Text, time: i64) -> Self {
        Self::Reasoning {
            text,
            time: Span::at(time),
        }
    }
}

impl<'a, M> Part<'a, M> {
    pub fn tool(tool: &'a str, call: &'a Call, state: State<'a, M>) -> Self {
        Self::Tool {
            tool,
            call_id: &call.id,
            state,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum State<'a, M> {
    Completed {
        input: &'a Json,
        output: &'a Text,
        title: &'a str,
        metadata: M,
        time: Span,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment<'a>>,
    },
    Error {
        input: &'a Json,
        error: &'a Text,
        metadata: M,
        time: Span,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "file")]
pub struct FilePart<'a> {
    mime: &'a str,
    url: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
}

impl<'a> From<&'a File> for FilePart<'a> {
    fn from(file: &'a File) -> Self {
        Self {
            mime: file.media_type(),
            url: file.url().unwrap_or_default(),
            filename: file.name.as_deref(),
        }
    }
}

/// A file in a result, which keeps its ids inside the record.
#[derive(Serialize)]
pub struct Attachment<'a> {
    pub id: String,
    #[serde(rename = "sessionID")]
    pub session: &'a str,
    #[serde(rename = "messageID")]
    pub message: String,
    #[serde(flatten)]
    pub file: FilePart<'a>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Span {
    start: i64,
    end: i64,
}

impl Span {
    pub fn at(time: i64) -> Self {
        Self {
            start: time,
            end: time,
        }
    }

    /// From the step that made a call to its result.
    pub fn of(call: &Call, start: i64) -> Self {
        Self {
            start,
            end: call.answer().time.map_or(start, |end| end.0.max(start)),
        }
    }
}

#[derive(Serialize)]
pub struct Created {
    pub created: i64,
}

/// What every message of the model has.
#[derive(Serialize)]
#[serde(tag = "role", rename = "assistant")]
pub struct Reply<'a> {
    pub time: Finished,
    #[serde(rename = "parentID")]
    pub parent: &'a str,
    pub mode: &'a str,
    pub agent: &'a str,
    pub path: Paths<'a>,
    pub cost: u8,
    pub tokens: Tokens,
    pub finish: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Abort>,
}

impl<'a> Reply<'a> {
    /// A finished reply that cost nothing. `abort` is the client's name for the error of an interrupted one.
    pub fn new(
        step: &Step,
        time: i64,
        parent: &'a str,
        agent: &'a str,
        path: Paths<'a>,
        abort: &'static str,
    ) -> Self {
        let finish = if step.calls().next().is_some() {
            "tool-calls"
        } else {
            "stop"
        };
        let error = step.interrupted.then_some(Abort {
            name: abort,
            data: AbortData {
                message: "Stopped by the user",
            },
        });
        let time = Finished {
            created: time,
            completed: time,
        };
        Self {
            time,
            parent,
            mode: agent,
            agent,
            path,
            cost: 0,
            tokens: Tokens::default(),
            finish,
            error,
        }
    }
}

#[derive(Serialize)]
pub struct Finished {
    pub created: i64,
    pub completed: i64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Paths<'a> {
    pub cwd: &'a str,
    pub root: &'a str,
}

#[derive(Serialize)]
pub struct Abort {
    name: &'static str,
    data: AbortData,
}

#[derive(Serialize)]
struct AbortData {
    message: &'static str,
}

#[derive(Default, Serialize)]
pub struct Tokens {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Default, Serialize)]
struct Cache {
    read: u64,
    write: u64,
}

impl From<Usage> for Tokens {
    fn from(
        Usage {
            input,
            cache_read,
            cache_write,
            output,
            reasoning,
        }: Usage,
    ) -> Self {
        let cache = Cache {
            read: cache_read,
            write: cache_write,
        };
        Self {
            total: None,
            input,
            output: output.saturating_sub(reasoning),
            reasoning,
            cache,
        }
    }
}

/// Whether a result is stored as an error. A command that ran to its end is complete, whatever its exit code.
pub fn is_error_state(result: &ToolResult) -> bool {
    result.is_error && result.exit_code.is_none_or(|code| code == 0)
}

/// A todo list as the clients' tools take it.
pub fn todos(value: &ArgValue) -> Option<Json> {
    #[derive(Serialize)]
    struct Todo<'a> {
        content: &'a Text,
        status: TodoStatus,
        priority: &'a str,
    }
    let ArgValue::Todos(todos) = value else {
        return None;
    };
    let todos = todos.iter().map(|todo| Todo {
        content: &todo.content,
        status: todo.status,
        priority: PRIORITY,
    });
    Some(Json::of(&todos.collect::<Vec<_>>()))
}

/// A few words for a task that came without any.
pub fn task_name(action: &Action) -> Text {
    action
        .text(Param::Prompt)
        .and_then(title::from_prompt)
        .unwrap_or_else(|| "Task".into())
        .into()
}

pub fn is_false(flag: &bool) -> bool {
    !flag
}

/// The priority of every todo, which other clients do not have.
pub const PRIORITY: &str = "medium";
