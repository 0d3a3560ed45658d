//! Todo lists that are kept one item at a time. Each call that changes such a list gets the whole list as its action.
//!
//! They are known by their shape rather than by their source, since a session may have been ported before.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::ucf::{Action, ArgValue, Call, Param, Session, Text, Todo, TodoStatus, ToolKind};

/// A longer list goes only on the last call, so that a session does not grow with the square of its tasks.
const MAX_REPEATED: usize = 64;

/// What a call says of one task.
#[derive(Deserialize)]
struct Update {
    #[serde(alias = "taskId")]
    id: Option<String>,
    #[serde(alias = "subject")]
    content: Option<Text>,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
    #[serde(alias = "cancelled")]
    Deleted,
}

/// Updates of several tasks. Unless `merge` is off, the others stay.
#[derive(Deserialize)]
struct Batch {
    merge: Option<bool>,
    todos: Vec<Update>,
}

#[derive(Default)]
struct List {
    /// By the order of their creation.
    tasks: BTreeMap<usize, Todo>,
    numbers: FxHashMap<String, usize>,
    created: usize,
}

pub(super) fn fold(session: &mut Session) {
    let mut list = List::default();
    let mut unlisted = None;
    for call in session
        .calls_mut()
        .filter(|call| call.result.as_ref().is_some_and(|result| !result.is_error))
    {
        let changed = match &*call.name {
            "TaskCreate" | "TaskUpdate" => list
                .change_one(call)
                .map(|number| Some((number, details(call)))),
            "todo_write" | "TodoWrite" => list.change_many(call).map(|()| None),
            _ => None,
        };
        let Some(described) = changed else { continue };
        unlisted = None;
        if list.tasks.len() > MAX_REPEATED {
            unlisted = Some((call, described));
        } else if call.action.is_none() {
            call.action = Some(list.action(described));
        }
    }
    if let Some((call, described)) = unlisted {
        call.action.get_or_insert_with(|| list.action(described));
    }
}

impl List {
    fn change_one(&mut self, call: &Call) -> Option<usize> {
        let mut update: Update = call.args.parse()?;
        if call.name == "TaskCreate" {
            let said = call
                .result
                .as_ref()?
                .text
                .escaped()
                .strip_prefix("Task #")?;
            update.id = Some(said.split_once(' ')?.0.into());
        }
        self.apply(update)
    }

    fn change_many(&mut self, call: &Call) -> Option<()> {
        let Batch { merge, todos } = call.args.parse()?;
        if todos.iter().any(|todo| todo.id.is_none()) {
            return None;
        }
        if merge == Some(false) || merge.is_none() && call.name == "TodoWrite" {
            *self = Self::default();
        }
        let unknown = todos
            .into_iter()
            .map(|todo| self.apply(todo))
            .filter(Option::is_none)
            .count();
        (unknown == 0).then_some(())
    }

    /// Gives the task's number, unless it was created before the history starts.
    fn apply(
        &mut self,
        Update {
            id,
            content,
            status,
        }: Update,
    ) -> Option<usize> {
        let id = id?;
        let number = match self
            .numbers
            .get(&id)
            .filter(|number| self.tasks.contains_key(number))
        {
            Some(number) => *number,
            None => {
                self.tasks.insert(
                    self.created,
                    Todo {
                        content: content.clone()?,
                        status: TodoStatus::Pending,
                    },
                );
                self.numbers.insert(id, self.created);
                self.created += 1;
                self.created - 1
            }
        };
        let task = self.tasks.get_mut(&number)?;
        if let Some(content) = content {
            task.content = content;
        }
        match status {
            Some(Status::Pending) => task.status = TodoStatus::Pending,
            Some(Status::InProgress) => task.status = TodoStatus::InProgress,
            Some(Status::Completed) => task.status = TodoStatus::Completed,
            Some(Status::Deleted) => drop(self.tasks.remove(&number)),
            None => {}
        }
        Some(number)
    }

    /// `described` is the task that the call is about, with what else the call says of it.
    fn action(&self, described: Option<(usize, String)>) -> Action {
        let todos = self.tasks.iter().map(|(number, task)| match &described {
            Some((changed, details)) if changed == number => Todo {
                content: task.content.wrapped("", details),
                status: task.status,
            },
            _ => task.clone(),
        });
        let mut action = Action::new(ToolKind::Todo);
        action.set(Param::Todos, ArgValue::Todos(todos.collect()));
        action
    }
}

/// The arguments that a todo has no place for, as words to put behind it. They are said once, as in the source.
fn details(call: &Call) -> String {
    let members = call.args.members().unwrap_or_default();
    let words = members
        .iter()
        .filter_map(|(key, value)| match (&**key, Text::from_raw(value)) {
            ("taskId" | "subject" | "status" | "activeForm", _) => None,
            ("description", Some(text)) => (!text.is_blank()).then(|| format!(": {text}")),
            _ => Some(format!(" ({key}: {value})")),
        });
    words.collect()
}
