//! Markdown as GitHub shows it: prose as prose, and tool traffic folded away.

use std::borrow::Cow;
use std::io::{self, Write};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::Reasoning;
use super::outline::{Children, Request, facts, headline, speaker};
use super::{escape_html, printable};
use crate::storage::files::Sink;
use crate::ucf::{Author, Block, Call, File, Message, Part, Session, Text, Todo, TodoStatus};

pub(super) fn write(out: &mut Sink, session: &Session, reasoning: Reasoning) -> io::Result<()> {
    writeln!(
        out,
        "# {}\n",
        literal(session.title.as_deref().unwrap_or_default())
    )?;
    let facts = facts(session).map(|(name, value)| format!("**{name}:** {}", literal(&value)));
    writeln!(out, "{}\n", facts.collect::<Vec<_>>().join(" · "))?;
    Page {
        out,
        reasoning,
        cwd: session.cwd.as_deref(),
    }
    .conversation(session, "##")
}

struct Page<'a, 'b> {
    out: &'a mut Sink<'b>,
    reasoning: Reasoning,
    cwd: Option<&'a str>,
}

impl Page<'_, '_> {
    fn conversation(&mut self, session: &Session, level: &str) -> io::Result<()> {
        let mut children = Children::of(session);
        let mut answering = false;
        for message in &session.messages {
            match message {
                Message::Input(input) if input.author == Author::Human => {
                    writeln!(self.out, "{level} {}\n", speaker(input.author))?;
                    for part in &input.parts {
                        self.part(part, Self::prose)?;
                    }
                    answering = false;
                }
                Message::Input(input) => self.folded(speaker(input.author), |page| {
                    input
                        .parts
                        .iter()
                        .try_for_each(|part| page.part(part, |page, text| page.fenced("", text)))
                })?,
                Message::Step(step) => {
                    if !std::mem::replace(&mut answering, true) {
                        writeln!(self.out, "{level} Assistant\n")?;
                    }
                    for block in &step.blocks {
                        self.block(block, &mut children)?;
                    }
                    if step.interrupted {
                        writeln!(self.out, "*Interrupted by the user.*\n")?;
                    }
                }
                Message::Compaction(compaction) => {
                    writeln!(self.out, "---\n")?;
                    match compaction.summary {
                        Some(_) => {
                            self.folded("Context compacted", |page| page.prose(&compaction.text()))?
                        }
                        None => writeln!(
                            self.out,
                            "*Context compacted; only its provider can read the summary.*\n"
                        )?,
                    }
                    writeln!(self.out, "---\n")?;
                }
            }
        }
        children.rest().try_for_each(|child| self.child(child))
    }

    fn part(
        &mut self,
        part: &Part,
        write_text: fn(&mut Self, &Text) -> io::Result<()>,
    ) -> io::Result<()> {
        match part {
            Part::Text(text) => write_text(self, text),
            Part::File(file) => self.file(file),
        }
    }

    fn block<'s>(&mut self, block: &'s Block, children: &mut Children<'s>) -> io::Result<()> {
        match block {
            Block::Text(text) => self.prose(text),
            Block::Reasoning(text) if self.reasoning == Reasoning::Shown => {
                self.folded("Reasoning", |page| page.prose(text))
            }
            Block::Reasoning(_) => Ok(()),
            Block::Call(call) => {
                let request = Request::of(call);
                self.folded(&headline(call, &request, self.cwd), |page| {
                    page.call(call, request)
                })?;
                children
                    .started_by(call)
                    .try_for_each(|child| self.child(child))
            }
        }
    }

    fn call(&mut self, call: &Call, request: Request) -> io::Result<()> {
        match request {
            Request::Diffs(diffs) => diffs.iter().try_for_each(|diff| {
                self.fenced(
                    "diff",
                    &diff
                        .unified
                        .wrapped(&format!("--- {0}\n+++ {0}\n", diff.path), ""),
                )
            })?,
            Request::Todos(todos) => self.todos(todos)?,
            Request::Command(command) => self.fenced("sh", command)?,
            Request::FreeForm(text) => self.fenced("", &text)?,
            Request::Arguments => self.fenced("json", &call.args.as_str().into())?,
        }
        let Some(result) = &call.result else {
            return Ok(());
        };
        if !result.text.is_blank() {
            self.fenced("", &result.text)?;
        }
        result.files.iter().try_for_each(|file| self.file(file))
    }

    fn todos(&mut self, todos: &[Todo]) -> io::Result<()> {
        for todo in todos {
            let mark = if todo.status == TodoStatus::Completed {
                'x'
            } else {
                ' '
            };
            writeln!(self.out, "- [{mark}] {}", literal(&todo.content.decode()))?;
        }
        writeln!(self.out)
    }

    fn child(&mut self, child: &Session) -> io::Result<()> {
        let task = escape_html(child.title.as_deref().unwrap_or_default());
        self.folded(&format!("Subagent: {task}"), |page| {
            page.conversation(child, "####")
        })
    }

    /// GitHub shows no `data:` images, so an image is only named.
    fn file(&mut self, file: &File) -> io::Result<()> {
        writeln!(self.out, "*Attached: {}*\n", literal(file.label()))?;
        file.text()
            .map_or(Ok(()), |content| self.fenced("", &content))
    }

    fn folded(
        &mut self,
        summary: &str,
        content: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        writeln!(self.out, "<details><summary>{summary}</summary>\n")?;
        content(self)?;
        writeln!(self.out, "</details>\n")
    }

    /// The fence is longer than any run of backticks inside it.
    fn fenced(&mut self, language: &str, text: &Text) -> io::Result<()> {
        let text = printable(text);
        let run_at = |start: usize| {
            text[start..]
                .bytes()
                .take_while(|&byte| byte == b'`')
                .count()
        };
        let starts = memchr::memmem::find_iter(text.as_bytes(), "```")
            .filter(|&start| !text[..start].ends_with('`'));
        let fence = "`".repeat(starts.map(run_at).max().unwrap_or(2) + 1);
        writeln!(
            self.out,
            "{fence}{language}\n{}\n{fence}\n",
            text.strip_suffix('\n').unwrap_or(&text)
        )
    }

    fn prose(&mut self, text: &Text) -> io::Result<()> {
        match contained(&printable(text)) {
            Some(prose) => writeln!(self.out, "{}\n", prose.trim_end()),
            None => self.fenced("", text),
        }
    }
}

/// One line of text with nothing in it taken as Markdown.
fn literal(text: &str) -> String {
    let escape = |c: char| {
        "\\`*_[]<>&#|~$"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    text.replace(char::is_control, " ")
        .chars()
        .flat_map(escape)
        .collect()
}

/// Markdown that stays in its place: its HTML is shown as text, its images are not fetched, and an open fence is
/// closed. `None` if escaping one thing keeps uncovering another.
fn contained(prose: &str) -> Option<Cow<'_, str>> {
    const PROBE: &str = "\n\nprobe";
    const MAX_ROUNDS: usize = 4;
    let mut prose = Cow::Borrowed(prose);
    if !["<", "![", "```", "~~~"]
        .iter()
        .any(|mark| prose.contains(mark))
    {
        return Some(prose);
    }
    for _ in 0..MAX_ROUNDS {
        let probed = format!("{prose}{PROBE}");
        let mut escapes = Vec::new();
        let mut open_fence = None;
        for (event, range) in Parser::new(&probed).into_offset_iter() {
            let source = &probed[range.clone()];
            match event {
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    escapes.extend(source.find('<').map(|offset| range.start + offset));
                    escapes.extend(
                        source
                            .match_indices("\n<")
                            .map(|(offset, _)| range.start + offset + 1),
                    );
                }
                Event::Start(Tag::Image { .. }) => escapes.push(range.start),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
                    if range.end == probed.len() =>
                {
                    let source = source.trim_start();
                    open_fence = source
                        .chars()
                        .next()
                        .map(|c| &source[..source.len() - source.trim_start_matches(c).len()]);
                }
                _ => {}
            }
        }
        if escapes.is_empty() {
            return Some(open_fence.map_or(prose.clone(), |fence| {
                format!("{}\n{fence}", prose.trim_end()).into()
            }));
        }
        escapes.sort_unstable();
        let bounds: Vec<usize> = [0]
            .into_iter()
            .chain(escapes)
            .chain([prose.len()])
            .collect();
        prose = bounds
            .windows(2)
            .map(|pair| &prose[pair[0]..pair[1]])
            .collect::<Vec<_>>()
            .join("\\")
            .into();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_cannot_leave_its_place() {
        assert_eq!(contained("`<b>` and a < b").unwrap(), "`<b>` and a < b");
        assert_eq!(
            contained("</details><img src=x>").unwrap(),
            r"\</details>\<img src=x>"
        );
        assert_eq!(contained("![a](http://x/y)").unwrap(), r"\![a](http://x/y)");
        assert_eq!(
            contained("````rust\n<b>\n```").unwrap(),
            "````rust\n<b>\n```\n````"
        );
        assert_eq!(contained("<!-- open").unwrap(), r"\<!-- open");
    }
}
