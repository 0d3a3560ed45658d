//! Markdown, drawn with the terminal's styles.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::page::{BOLD, CODE, DIM, PLAIN, Page};

pub fn write(page: &mut Page, text: &str) {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer = Writer {
        page,
        spans: Vec::new(),
        styles: Vec::new(),
        lists: Vec::new(),
        links: Vec::new(),
        table: Vec::new(),
    };
    for event in Parser::new_ext(text, options) {
        writer.event(event);
    }
    writer.end_line();
}

type Cell = Vec<Span<'static>>;

struct Writer<'a> {
    page: &'a mut Page,
    /// The line, or the table's cell, so far.
    spans: Vec<Span<'static>>,
    styles: Vec<Style>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Where each open link leads.
    links: Vec<String>,
    table: Vec<Vec<Cell>>,
}

impl Writer<'_> {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                for piece in text.split_inclusive('\n') {
                    self.add(piece.trim_end_matches(['\r', '\n']), PLAIN);
                    if piece.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            Event::Code(code) => self.add(&code, CODE),
            // A chat keeps the writer's line breaks.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.page.label(&[Span::styled("───", DIM)]);
                self.page.gap();
            }
            Event::TaskListMarker(is_done) => {
                self.add(if is_done { "[x] " } else { "[ ] " }, PLAIN)
            }
            Event::InlineMath(text) | Event::DisplayMath(text) | Event::FootnoteReference(text) => {
                self.add(&text, PLAIN)
            }
        }
    }

    fn start(&mut self, tag: Tag) {
        let style = match &tag {
            Tag::Heading { .. } => BOLD.underlined(),
            Tag::Strong | Tag::TableHead => BOLD,
            Tag::Emphasis => PLAIN.italic(),
            Tag::Strikethrough => PLAIN.crossed_out(),
            Tag::Link { .. } | Tag::Image { .. } => PLAIN.underlined(),
            Tag::CodeBlock(_) => CODE,
            _ => PLAIN,
        };
        self.styles.push(self.style().patch(style));
        match tag {
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock | Tag::Table(_) => {
                self.end_line()
            }
            Tag::CodeBlock(_) => self.indent("  ", "  "),
            Tag::BlockQuote(_) => self.indent("│ ", "│ "),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let bullet = number.map_or("- ".into(), |next| {
                    format!("{}. ", std::mem::replace(next, *next + 1))
                });
                self.indent(&bullet, &" ".repeat(bullet.len()));
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => {
                self.end_line();
                self.page.gap();
            }
            TagEnd::CodeBlock | TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.page.outdent();
                if tag != TagEnd::Item {
                    self.page.gap();
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() {
                    self.page.gap();
                }
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if self.spans.last().is_none_or(|last| last.content != address) {
                    self.add(&format!(" ({address})"), DIM);
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.spans));
                }
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn add(&mut self, text: &str, style: Style) {
        self.spans
            .push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    fn end_line(&mut self) {
        if !self.spans.is_empty() {
            self.page.line(&std::mem::take(&mut self.spans));
        }
    }

    fn indent(&mut self, first: &str, rest: &str) {
        self.end_line();
        self.page.indent(first, rest);
    }

    /// Columns line up if the table fits. Otherwise its rows run on, so that nothing is cut.
    fn end_table(&mut self) {
        const BAR: &str = " │ ";
        let rows = std::mem::take(&mut self.table);
        let width = |cell: &Cell| cell.iter().map(Span::width).sum::<usize>();
        let widest = |column| {
            rows.iter()
                .filter_map(|row| row.get(column).map(width))
                .max()
        };
        let widths = Vec::from_iter((0..).map_while(widest));
        let needed = widths.iter().sum::<usize>() + 3 * widths.len().saturating_sub(1);
        let fits = self.page.room().is_none_or(|room| needed <= room);
        for row in rows {
            let mut padding = None;
            for (cell, widest) in row.into_iter().zip(&widths) {
                if let Some(padding) = padding.replace(if fits { widest - width(&cell) } else { 0 })
                {
                    self.add(&(" ".repeat(padding) + BAR), DIM);
                }
                self.spans.extend(cell);
            }
            self.end_line();
        }
        self.page.gap();
    }
}
