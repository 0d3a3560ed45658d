//! What a tool call does, in terms that no client owns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Raw, Text};

/// The tools that most agents have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Kind")]
pub enum ToolKind {
    /// Runs `command`, perhaps in `workdir`.
    Shell,
    /// Reads `path`, perhaps `limit` lines from line `offset`.
    Read,
    /// Looks at the image at `path`.
    ViewImage,
    /// Writes `content` to `path`.
    Write,
    /// Replaces `old` by `new` in `path`, everywhere if `replaceAll`.
    Edit,
    /// Applies `patch`, which starts with `*** Begin Patch`.
    Patch,
    /// Searches file contents for `pattern`, perhaps under `path` and in files matching `include`.
    Grep,
    /// Finds file names matching `pattern`, perhaps under `path`.
    Glob,
    /// Searches the web for `query`.
    WebSearch,
    /// Fetches `url`.
    WebFetch,
    /// Sets the whole list of `todos`.
    Todo,
    /// Asks the user `questions`.
    Ask,
    /// Gives `prompt` to a subagent.
    Subagent,
}

/// An argument of an [`Action`]. [`ToolKind`] says which belong to which.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Param {
    Command,
    Workdir,
    Path,
    Offset,
    Limit,
    Content,
    Old,
    New,
    ReplaceAll,
    Patch,
    Pattern,
    Include,
    Query,
    Url,
    Todos,
    Questions,
    Prompt,
    /// A few words on the purpose of any call. It changes nothing, so a target may do without it.
    Description,
}

impl Param {
    /// Reads a value of this parameter's type.
    pub fn read(self, raw: &Raw) -> Option<ArgValue> {
        match self {
            Self::Offset | Self::Limit => Deserialize::deserialize(raw).ok().map(ArgValue::Number),
            Self::ReplaceAll => Deserialize::deserialize(raw).ok().map(ArgValue::Flag),
            Self::Todos => Deserialize::deserialize(raw).ok().map(ArgValue::Todos),
            Self::Questions => Deserialize::deserialize(raw).ok().map(ArgValue::Questions),
            _ => Text::from_raw(raw).map(ArgValue::Text),
        }
    }
}

/// The value of a [`Param`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum ArgValue {
    Text(Text),
    Number(u64),
    Flag(bool),
    Todos(Vec<Todo>),
    Questions(Vec<Question>),
}

/// An item of a todo list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Todo {
    /// What is to be done.
    pub content: Text,
    /// How far it is.
    pub status: TodoStatus,
}

/// How far a [`Todo`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

/// A question for the user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// The question itself.
    pub question: Text,
    /// A word or two to show above it.
    #[serde(default)]
    pub header: Text,
    /// The answers on offer.
    #[serde(default)]
    pub options: Vec<Choice>,
    /// Whether several may be chosen.
    #[serde(default, alias = "multi_select", alias = "multiple", alias = "multi")]
    pub multi_select: bool,
}

/// An answer that a [`Question`] offers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choice {
    /// The answer.
    pub label: Text,
    /// What it means.
    #[serde(default)]
    pub description: Text,
}

/// A call of a known [`ToolKind`], with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    /// What it does.
    pub kind: ToolKind,
    args: Vec<(Param, ArgValue)>,
}

impl Action {
    /// An action with no arguments yet.
    pub fn new(kind: ToolKind) -> Self {
        Self {
            kind,
            args: Vec::new(),
        }
    }

    /// The same action with a text argument.
    pub fn with(mut self, param: Param, text: impl Into<Text>) -> Self {
        self.set(param, ArgValue::Text(text.into()));
        self
    }

    /// Sets an argument. A flag that is off is the same as none.
    pub fn set(&mut self, param: Param, value: ArgValue) {
        self.remove(param);
        if value != ArgValue::Flag(false) {
            // A long session has tens of thousands of these lists, most with one or two items.
            self.args.reserve_exact(1);
            self.args.insert(
                self.args.partition_point(|(other, _)| *other < param),
                (param, value),
            );
        }
    }

    /// Takes an argument out.
    pub fn remove(&mut self, param: Param) -> Option<ArgValue> {
        self.args
            .iter()
            .position(|(other, _)| *other == param)
            .map(|position| self.args.remove(position).1)
    }

    /// Its arguments.
    pub fn args(&self) -> &[(Param, ArgValue)] {
        &self.args
    }

    /// One argument.
    pub fn get(&self, param: Param) -> Option<&ArgValue> {
        self.args
            .iter()
            .find(|(other, _)| *other == param)
            .map(|(_, value)| value)
    }

    /// One text argument.
    pub fn text(&self, param: Param) -> Option<&Text> {
        if let Some(ArgValue::Text(text)) = self.get(param) {
            Some(text)
        } else {
            None
        }
    }

    /// The list of a [`ToolKind::Todo`].
    pub fn todos(&self) -> &[Todo] {
        if let Some(ArgValue::Todos(todos)) = self.get(Param::Todos) {
            todos
        } else {
            &[]
        }
    }

    /// The argument that says most about it: the command, path, pattern, query or address.
    pub fn subject(&self) -> Option<&Text> {
        use Param::{Command, Description, Path, Pattern, Prompt, Query, Url};
        [Command, Pattern, Path, Query, Url, Description, Prompt]
            .into_iter()
            .find_map(|param| self.text(param))
    }

    /// Visits every text in its arguments.
    pub fn for_each_text(&mut self, visit: &mut impl FnMut(&mut Text)) {
        for (_, value) in &mut self.args {
            match value {
                ArgValue::Text(text) => visit(text),
                ArgValue::Todos(todos) => {
                    for todo in todos.iter_mut() {
                        visit(&mut todo.content);
                    }
                }
                ArgValue::Questions(questions) => {
                    for Question {
                        question,
                        header,
                        options,
                        ..
                    } in questions
                    {
                        let choices = options
                            .iter_mut()
                            .flat_map(|choice| [&mut choice.label, &mut choice.description]);
                        [question, header]
                            .into_iter()
                            .chain(choices)
                            .for_each(&mut *visit);
                    }
                }
                ArgValue::Number(_) | ArgValue::Flag(_) => {}
            }
        }
    }
}
