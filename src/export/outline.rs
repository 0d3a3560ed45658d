//! What the exports for people show of a session, whatever their markup.

use std::borrow::Cow;
use std::collections::HashMap;

use super::escape_html;
use crate::ucf::{
    Action, Author, Call, Diff, Message, Param, Session, Text, Timestamp, Todo, ToolKind, title,
};

/// The named facts under the title.
pub fn facts(session: &Session) -> impl Iterator<Item = (&'static str, String)> {
    let Session {
        source, model, cwd, ..
    } = session;
    let facts = [
        ("Source", source.clone()),
        ("Model", model.clone()),
        ("CWD", cwd.clone()),
    ];
    let facts = facts
        .into_iter()
        .chain([("Created", session.created_at.map(minute))]);
    facts.filter_map(|(name, value)| Some((name, value?)))
}

/// A time, to the minute.
pub fn minute(time: Timestamp) -> String {
    time.utc().format("%Y-%m-%d %H:%M UTC").to_string()
}

/// What an author is called.
pub fn speaker(author: Author) -> &'static str {
    match author {
        Author::Human => "User",
        Author::Harness => "Context",
        Author::Subagent => "Subagent report",
    }
}

/// A call on one line.
pub struct Headline<'a> {
    /// Its tool.
    pub tool: &'a str,
    /// What it worked on.
    pub subject: Option<String>,
    /// How it ended, unless well.
    pub trouble: Option<String>,
}

impl<'a> Headline<'a> {
    /// Paths within `cwd` are given from there.
    pub fn of(call: &'a Call, request: &Request, cwd: Option<&str>) -> Self {
        let trouble = match &call.result {
            None => Some("no result".into()),
            Some(result) if !result.is_error => None,
            Some(result) => Some(
                result
                    .exit_code
                    .map_or("failed".into(), |code| format!("exit code {code}")),
            ),
        };
        Self {
            tool: &call.name,
            subject: subject(call, request, cwd),
            trouble,
        }
    }
}

/// A call's [`Headline`] in HTML.
pub(super) fn headline(call: &Call, request: &Request, cwd: Option<&str>) -> String {
    let Headline {
        tool,
        subject,
        trouble,
    } = Headline::of(call, request, cwd);
    let subject = subject.map(|subject| format!(" <code>{}</code>", escape_html(&subject)));
    let trouble = trouble.map(|trouble| format!(" ({trouble})"));
    format!(
        "<b>{}</b>{}{}",
        escape_html(tool),
        subject.unwrap_or_default(),
        trouble.unwrap_or_default()
    )
}

/// The messages of each turn. Those before the first prompt belong to the first.
pub fn turns(session: &Session) -> Vec<&[Message]> {
    let mut has_prompt = false;
    let turns = session.messages.chunk_by(|message, next| {
        has_prompt |= message.prompt().is_some();
        !has_prompt || next.prompt().is_none()
    });
    turns.collect()
}

/// The files that a call changed, else its telling argument, else its first string.
fn subject(call: &Call, request: &Request, cwd: Option<&str>) -> Option<String> {
    let short = |path: &str| {
        let inside = cwd.and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix(['/', '\\']));
        inside.unwrap_or(path).to_owned()
    };
    let action = call.action.as_ref();
    match (request, action.and_then(Action::subject)) {
        (Request::Diffs(diffs), _) => Some(
            diffs
                .iter()
                .map(|diff| short(&diff.path))
                .collect::<Vec<_>>()
                .join(", "),
        ),
        (_, Some(path)) if Some(path) == action?.text(Param::Path) => Some(short(&path.decode())),
        (_, Some(text)) => title::one_line(&text.decode()),
        (Request::FreeForm(text), None) => title::one_line(&text.decode()),
        (_, None) => {
            let first = call
                .args
                .members()?
                .into_iter()
                .find_map(|(_, value)| Text::from_raw(value))?;
            title::one_line(&short(&first.decode()))
        }
    }
}

/// What a call asked for, in its most readable form.
pub enum Request<'a> {
    Diffs(Cow<'a, [Diff]>),
    Todos(&'a [Todo]),
    Command(&'a Text),
    FreeForm(Text),
    Arguments,
}

impl<'a> Request<'a> {
    pub fn of(call: &'a Call) -> Self {
        let diffs = call.diffs();
        match &call.action {
            _ if !diffs.is_empty() => Self::Diffs(diffs),
            Some(action) if action.kind == ToolKind::Todo => Self::Todos(action.todos()),
            Some(action) if let Some(command) = action.text(Param::Command) => {
                Self::Command(command)
            }
            _ => Text::from_raw(call.args.raw()).map_or(Self::Arguments, Self::FreeForm),
        }
    }
}

/// A session's children that are still to be shown. Each is handed out once, even if calls share an id.
pub struct Children<'a> {
    all: &'a [Session],
    by_call: HashMap<Option<&'a str>, Vec<usize>>,
}

impl<'a> Children<'a> {
    pub fn of(session: &'a Session) -> Self {
        let mut by_call: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, child) in session.children.iter().enumerate() {
            by_call
                .entry(child.parent_call.as_deref())
                .or_default()
                .push(position);
        }
        Self {
            all: &session.children,
            by_call,
        }
    }

    pub fn started_by(&mut self, call: &'a Call) -> impl Iterator<Item = &'a Session> + use<'a> {
        let all = self.all;
        self.by_call
            .remove(&Some(&*call.id))
            .into_iter()
            .flatten()
            .map(|position| &all[position])
    }

    /// Those that no call started.
    pub fn rest(self) -> impl Iterator<Item = &'a Session> {
        let mut positions: Vec<usize> = self.by_call.into_values().flatten().collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| &self.all[position])
    }
}
