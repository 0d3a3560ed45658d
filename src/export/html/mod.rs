//! One web page that needs nothing else. It holds no script, and its policy lets none run and nothing load.

mod text;

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::ImageType;
use sha2::{Digest, Sha256};

use super::Reasoning;
use super::escape_html;
use super::outline::{Children, Request, facts, headline, minute, speaker};
use crate::storage::files::Sink;
use crate::ucf::{
    Author, Block, Call, File, Input, Message, Part, Session, Text, Todo, TodoStatus, title,
};

const THEMES: &str = r#"<div class="themes">
<label><input type="radio" name="theme" checked>Auto</label>
<label><input type="radio" name="theme" id="light">Light</label>
<label><input type="radio" name="theme" id="dark">Dark</label>
</div>"#;

pub(super) fn write(out: &mut Sink, session: &Session, reasoning: Reasoning) -> io::Result<()> {
    let title = escape_html(session.title.as_deref().unwrap_or("Conversation"));
    head(out, &title)?;
    writeln!(out, "<body>\n<header>\n<h1>{title}</h1>\n<dl>")?;
    let counts = session.counts();
    let counts = [
        ("Turns", counts.turns),
        ("Tool calls", counts.calls),
        ("Subagents", counts.children),
    ];
    let counts = counts
        .into_iter()
        .filter(|&(_, count)| count > 0)
        .map(|(name, count)| (name, count.to_string()));
    for (name, value) in facts(session).chain(counts) {
        writeln!(
            out,
            "<div><dt>{name}</dt><dd>{}</dd></div>",
            escape_html(&value)
        )?;
    }
    writeln!(out, "</dl>\n</header>")?;
    list_of_turns(out, session)?;
    writeln!(out, "<main>")?;
    Page {
        out,
        reasoning,
        cwd: session.cwd.as_deref(),
    }
    .conversation(session, true)?;
    writeln!(out, "</main>\n</body>\n</html>")
}

fn head(out: &mut Sink, title: &str) -> io::Result<()> {
    // A browser hashes the style with its line ends made plain, however the file was checked out.
    let style = include_str!("style.css").replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&style));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{hash}'; img-src data:; base-uri 'none'");
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; form-action 'none'">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>"#
    )
}

fn list_of_turns(out: &mut Sink, session: &Session) -> io::Result<()> {
    writeln!(out, "<nav aria-label=\"Turns\">\n{THEMES}\n<ol>")?;
    for (position, message) in session.messages.iter().enumerate() {
        if let Some(prompt) = message.prompt() {
            let text = prompt.text();
            let line = title::from_prompt(&text).or_else(|| title::one_line(&text.decode()));
            let line = escape_html(line.as_deref().unwrap_or("Attachment"));
            writeln!(
                out,
                "<li class=\"turn\"><a href=\"#m{position}\">{line}</a></li>"
            )?;
        } else if message.compaction().is_some() {
            writeln!(
                out,
                "<li><a href=\"#m{position}\">Context compacted</a></li>"
            )?;
        }
    }
    writeln!(out, "</ol>\n</nav>")
}

struct Page<'a, 'b> {
    out: &'a mut Sink<'b>,
    reasoning: Reasoning,
    cwd: Option<&'a str>,
}

impl Page<'_, '_> {
    fn conversation(&mut self, session: &Session, is_main: bool) -> io::Result<()> {
        let mut children = Children::of(session);
        let mut answering = false;
        for (position, message) in session.messages.iter().enumerate() {
            let anchor = || {
                if is_main {
                    format!(" id=\"m{position}\"")
                } else {
                    String::new()
                }
            };
            match message {
                Message::Input(input) if input.author == Author::Human => {
                    let who = if is_main {
                        speaker(input.author)
                    } else {
                        "Task"
                    };
                    let time = input
                        .time
                        .map(|time| format!(" <span>{}</span>", minute(time)))
                        .unwrap_or_default();
                    writeln!(
                        self.out,
                        "<section class=\"prompt\"{}>\n<h2>{who}{time}</h2>",
                        anchor()
                    )?;
                    self.input(input)?;
                    writeln!(self.out, "</section>")?;
                    answering = false;
                }
                Message::Input(input) => {
                    self.folded("aside", speaker(input.author), |page| page.input(input))?
                }
                Message::Step(step) => {
                    if !std::mem::replace(&mut answering, true) {
                        let model = escape_html(step.model.as_deref().unwrap_or_default());
                        writeln!(self.out, "<h2>Assistant <span>{model}</span></h2>")?;
                    }
                    for block in &step.blocks {
                        self.block(block, &mut children)?;
                    }
                    if step.interrupted {
                        writeln!(self.out, "<p class=\"note\">Interrupted by the user.</p>")?;
                    }
                }
                Message::Compaction(compaction) => {
                    writeln!(self.out, "<section{}>", anchor())?;
                    self.folded(
                        "compaction",
                        "Context compacted",
                        |page| match &compaction.summary {
                            None => writeln!(
                                page.out,
                                "<p class=\"note\">Only its provider can read the summary.</p>"
                            ),
                            Some(_) => text::prose(page.out, &compaction.text()),
                        },
                    )?;
                    writeln!(self.out, "</section>")?;
                }
            }
        }
        children.rest().try_for_each(|child| self.child(child))
    }

    /// People paste logs and code without fences, so their text is taken as Markdown only where it clearly is.
    fn input(&mut self, input: &Input) -> io::Result<()> {
        let is_markdown = |words: &Text| match input.author {
            Author::Human => words
                .decode()
                .lines()
                .any(|line| line.starts_with("```") || line.starts_with("## ")),
            Author::Harness => false,
            Author::Subagent => true,
        };
        input.parts.iter().try_for_each(|part| match part {
            Part::Text(words) if is_markdown(words) => text::prose(self.out, words),
            Part::Text(words) => text::verbatim(self.out, "said", words),
            Part::File(file) => self.file(file),
        })
    }

    fn block<'s>(&mut self, block: &'s Block, children: &mut Children<'s>) -> io::Result<()> {
        match block {
            Block::Text(words) => text::prose(self.out, words),
            Block::Reasoning(_) if self.reasoning == Reasoning::Hidden => Ok(()),
            Block::Reasoning(words) => {
                self.folded("aside", "Reasoning", |page| text::prose(page.out, words))
            }
            Block::Call(call) => {
                self.call(call)?;
                children
                    .started_by(call)
                    .try_for_each(|child| self.child(child))
            }
        }
    }

    fn call(&mut self, call: &Call) -> io::Result<()> {
        let failed = call.result.as_ref().is_some_and(|result| result.is_error);
        let request = Request::of(call);
        let mut summary = headline(call, &request, self.cwd);
        if let Request::Diffs(diffs) = &request
            && !failed
        {
            summary += &text::tally(diffs);
        }
        self.folded(
            if failed { "call failed" } else { "call" },
            &summary,
            |page| {
                match &request {
                    Request::Diffs(diffs) => diffs
                        .iter()
                        .try_for_each(|diff| text::diff(page.out, diff))?,
                    Request::Todos(todos) => page.todos(todos)?,
                    Request::Command(command) => text::verbatim(page.out, "command", command)?,
                    Request::FreeForm(words) => text::verbatim(page.out, "request", words)?,
                    Request::Arguments => page.arguments(call)?,
                }
                let Some(result) = &call.result else {
                    return Ok(());
                };
                text::verbatim(page.out, "output", &result.text)?;
                result.files.iter().try_for_each(|file| page.file(file))
            },
        )
    }

    fn arguments(&mut self, call: &Call) -> io::Result<()> {
        let Some(members) = call.args.members() else {
            return text::verbatim(self.out, "request", &call.args.as_str().into());
        };
        writeln!(self.out, "<dl>")?;
        for (name, value) in members {
            write!(self.out, "<dt>{}</dt><dd>", escape_html(&name))?;
            text::verbatim(
                self.out,
                "value",
                &Text::from_raw(value).unwrap_or_else(|| value.get().into()),
            )?;
            writeln!(self.out, "</dd>")?;
        }
        writeln!(self.out, "</dl>")
    }

    fn todos(&mut self, todos: &[Todo]) -> io::Result<()> {
        writeln!(self.out, "<ul class=\"todos\">")?;
        for todo in todos {
            let mark = match todo.status {
                TodoStatus::Pending => '○',
                TodoStatus::InProgress => '◐',
                TodoStatus::Completed => '●',
            };
            writeln!(
                self.out,
                "<li>{mark} {}</li>",
                escape_html(&todo.content.decode())
            )?;
        }
        writeln!(self.out, "</ul>")
    }

    fn child(&mut self, child: &Session) -> io::Result<()> {
        let task = escape_html(child.title.as_deref().unwrap_or_default());
        self.folded("subagent", &format!("<b>Subagent</b> {task}"), |page| {
            page.conversation(child, false)
        })
    }

    fn file(&mut self, file: &File) -> io::Result<()> {
        let label = escape_html(file.label());
        if let Some((media_type, data)) = raster_type(file).zip(file.data.as_ref()) {
            return writeln!(
                self.out,
                "<img alt=\"{label}\" src=\"data:{media_type};base64,{}\">",
                data.escaped()
            );
        }
        match file.text() {
            Some(content) => self.folded("aside", &format!("Attached: {label}"), |page| {
                text::verbatim(page.out, "output", &content)
            }),
            None => writeln!(self.out, "<p class=\"note\">Attached: {label}</p>"),
        }
    }

    fn folded(
        &mut self,
        class: &str,
        summary: &str,
        content: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        writeln!(
            self.out,
            "<details class=\"{class}\"><summary>{summary}</summary><div>"
        )?;
        content(self)?;
        writeln!(self.out, "</div></details>")
    }
}

/// What the bytes really are, whatever the file claims. That they decode also proves the data safe in an attribute.
fn raster_type(file: &File) -> Option<&'static str> {
    match imagesize::image_type(&file.bytes()?).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}
