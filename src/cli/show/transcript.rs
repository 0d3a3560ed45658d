//! A session on a page, turn by turn, by the outline that the exports have.

use chatport::catalog::Query;
use chatport::export::outline::{self, Children, Headline, Request};
use chatport::ucf::{
    Author, Block, Call, Diff, File, Input, Message, Part, Session, Text, TodoStatus,
};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::markdown;
use super::page::{BAD, BOLD, CODE, DIM, GOOD, PLAIN, Page};
use crate::cli::table;
use crate::cli::terminal::{clean, counted};

/// How much of a change is shown under its folded call.
const DIFF_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Prompts and answers.
    Said,
    /// A line for each call too, and the start of each diff. What holds a match is unfolded.
    Folded,
    Full,
}

pub struct Look {
    /// `None` for a pipe, which gets Markdown as it was written.
    pub width: Option<usize>,
    pub detail: Detail,
    pub reasoning: bool,
    pub query: Option<Query>,
}

pub struct Transcript<'a> {
    pub page: Page,
    session: &'a Session,
    look: &'a Look,
    turns: Vec<&'a [Message]>,
    children: Children<'a>,
}

impl<'a> Transcript<'a> {
    pub fn new(session: &'a Session, look: &'a Look) -> Self {
        Self {
            page: Page::new(look.width, look.query.clone()),
            session,
            look,
            turns: outline::turns(session),
            children: Children::of(session),
        }
    }

    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    pub fn heading(&mut self) {
        let title = self.session.title.as_deref().unwrap_or_default();
        self.page.label(&[Span::styled(title, BOLD)]);
        let facts = outline::facts(self.session).map(|(_, value)| value);
        let facts = facts
            .chain([counted(self.turns(), "turn")])
            .chain(self.session.id.clone());
        self.page
            .label(&[Span::styled(Vec::from_iter(facts).join(" · "), DIM)]);
        self.page.gap();
    }

    /// Adds the turn at this position, and gives the line that it begins at.
    pub fn turn(&mut self, position: usize) -> usize {
        let messages = self.turns[position];
        let time = messages.iter().find_map(|message| message.prompt()?.time);
        let time = time
            .map(|time| format!(" · {}", outline::minute(time)))
            .unwrap_or_default();
        let name = format!("── Turn {} of {}{time} ", position + 1, self.turns());
        let rule = "─".repeat(
            self.page
                .room()
                .map_or(2, |room| room.saturating_sub(name.width())),
        );
        self.page.close_gap();
        let start = self.page.lines.len();
        self.page.label(&[Span::styled(name + &rule, DIM)]);
        let mut writer = Writer {
            page: &mut self.page,
            look: self.look,
            cwd: self.session.cwd.as_deref(),
        };
        writer.messages(messages, &mut self.children);
        if position + 1 == self.turns.len() {
            // Those of the turns that were passed over are not meant.
            for call in self.session.calls() {
                self.children.started_by(call).for_each(drop);
            }
            let children = std::mem::replace(&mut self.children, Children::of(self.session));
            children.rest().for_each(|child| writer.child(child));
        }
        self.page.gap();
        start
    }
}

struct Writer<'a> {
    page: &'a mut Page,
    look: &'a Look,
    cwd: Option<&'a str>,
}

impl Writer<'_> {
    fn messages<'s>(&mut self, messages: &'s [Message], children: &mut Children<'s>) {
        let mut is_answering = false;
        for message in messages {
            match message {
                Message::Input(input) if input.author == Author::Human => {
                    self.page
                        .label(&[Span::styled(outline::speaker(input.author), BOLD.magenta())]);
                    self.input(input, PLAIN);
                    self.page.gap();
                    is_answering = false;
                }
                Message::Input(input) => self.aside(outline::speaker(input.author), |writer| {
                    writer.input(input, DIM)
                }),
                Message::Step(step) => {
                    if !std::mem::replace(&mut is_answering, true) {
                        self.page.label(&[Span::styled("Assistant", BOLD.green())]);
                    }
                    step.blocks
                        .iter()
                        .for_each(|block| self.block(block, children));
                    if step.interrupted {
                        self.page
                            .label(&[Span::styled("Interrupted by the user.", DIM)]);
                    }
                }
                Message::Compaction(compaction) if compaction.summary.is_some() => {
                    self.aside("Context compacted", |writer| {
                        writer.prose(&compaction.text())
                    });
                }
                Message::Compaction(_) => self.aside(
                    "Context compacted; only its provider can read the summary",
                    |_| {},
                ),
            }
        }
    }

    /// A prompt is often pasted output, which Markdown would garble.
    fn input(&mut self, input: &Input, style: Style) {
        for part in &input.parts {
            match part {
                Part::Text(text) => self.page.text(text.decode().trim_end(), style),
                Part::File(file) => self.file(file),
            }
        }
    }

    fn file(&mut self, file: &File) {
        self.aside(&format!("Attached: {}", file.label()), |writer| {
            if let Some(text) = file.text() {
                writer.page.text(&text.decode(), PLAIN);
            }
        });
    }

    fn block<'s>(&mut self, block: &'s Block, children: &mut Children<'s>) {
        match block {
            Block::Text(text) => self.prose(text),
            Block::Reasoning(text) if self.look.reasoning => {
                self.page.indent("┆ ", "┆ ");
                self.page.text(text.decode().trim(), DIM);
                self.page.outdent();
            }
            Block::Call(call) if self.look.detail != Detail::Said => {
                self.call(call);
                children
                    .started_by(call)
                    .for_each(|child| self.child(child));
            }
            Block::Reasoning(_) | Block::Call(_) => {}
        }
    }

    fn prose(&mut self, text: &Text) {
        match self.look.width {
            Some(_) => markdown::write(self.page, &text.decode()),
            None => self.page.text(text.decode().trim_end(), PLAIN),
        }
        self.page.gap();
    }

    fn call(&mut self, call: &Call) {
        let request = Request::of(call);
        let Headline {
            tool,
            subject,
            trouble,
        } = Headline::of(call, &request, self.cwd);
        let trouble = trouble
            .map(|trouble| format!(" ({trouble})"))
            .unwrap_or_default();
        let subject = subject
            .map(|subject| format!(" {}", clean(subject)))
            .unwrap_or_default();
        let room = self
            .page
            .room()
            .unwrap_or(usize::MAX)
            .saturating_sub(2 + tool.width() + trouble.width());
        self.page.label(&[
            Span::styled("▸ ", DIM),
            Span::styled(tool, BOLD),
            Span::styled(table::cut(&subject, room), DIM),
            Span::styled(trouble, BAD),
        ]);
        let is_unfolded = self.folded(|writer| {
            writer.request(call, &request);
            let Some(result) = &call.result else { return };
            writer.page.indent("│ ", "│ ");
            writer.page.text(result.text.decode().trim_end(), PLAIN);
            result.files.iter().for_each(|file| writer.file(file));
            writer.page.outdent();
        });
        if let (false, Request::Diffs(diffs)) = (is_unfolded, &request) {
            self.page.indent("  ", "  ");
            self.diffs(diffs, DIFF_LINES);
            self.page.outdent();
        }
    }

    fn request(&mut self, call: &Call, request: &Request) {
        match request {
            Request::Diffs(diffs) => self.diffs(diffs, usize::MAX),
            Request::Todos(todos) => {
                for todo in *todos {
                    let mark = if todo.status == TodoStatus::Completed {
                        'x'
                    } else {
                        ' '
                    };
                    self.page.text(&format!("[{mark}] {}", todo.content), PLAIN);
                }
            }
            Request::FreeForm(text) => self.page.text(&text.decode(), CODE),
            Request::Command(_) | Request::Arguments => match call.args.members() {
                Some(members) => {
                    for (name, value) in members {
                        let text = Text::from_raw(value)
                            .map_or_else(|| value.get().into(), |text| text.to_string());
                        let mut lines = text.lines();
                        let first = lines.next().unwrap_or_default();
                        self.page.line(&[
                            Span::styled(format!("{name}: "), DIM),
                            Span::styled(first, CODE),
                        ]);
                        lines.for_each(|line| self.page.line(&[Span::styled(line, CODE)]));
                    }
                }
                None => self.page.text(call.args.as_str(), CODE),
            },
        }
    }

    fn diffs(&mut self, diffs: &[Diff], limit: usize) {
        for diff in diffs {
            if diffs.len() > 1 || limit == usize::MAX {
                self.page.line(&[Span::styled(&*diff.path, BOLD)]);
            }
            let unified = diff.unified.decode();
            let mut lines = unified.lines();
            for line in lines.by_ref().take(limit) {
                let style = match line.bytes().next() {
                    Some(b'+') => GOOD,
                    Some(b'-') => BAD,
                    _ => DIM,
                };
                self.page.line(&[Span::styled(line, style)]);
            }
            if let more @ 1.. = lines.count() {
                self.page.label(&[Span::styled(
                    format!("… {}", counted(more, "more line")),
                    DIM,
                )]);
            }
        }
    }

    fn child(&mut self, child: &Session) {
        let name = format!("Subagent: {}", child.title.as_deref().unwrap_or_default());
        self.aside(&name, |writer| {
            let mut children = Children::of(child);
            writer.messages(&child.messages, &mut children);
            children.rest().for_each(|child| writer.child(child));
        });
    }

    /// What is no part of the talk: a line, with the rest folded under it.
    fn aside(&mut self, name: &str, content: impl FnOnce(&mut Self)) {
        if self.look.detail != Detail::Said {
            self.page.label(&[Span::styled(format!("▸ {name}"), DIM)]);
            self.folded(content);
        }
    }

    /// Writes what is shown only in full, or for a match in it. Says whether it is shown.
    fn folded(&mut self, content: impl FnOnce(&mut Self)) -> bool {
        let is_full = self.look.detail == Detail::Full;
        if !is_full && self.look.query.is_none() {
            return false;
        }
        let mark = self.page.mark();
        self.page.indent("  ", "  ");
        content(self);
        self.page.outdent();
        is_full || self.page.keep_if_matched(mark)
    }
}
