//! Styled lines that fit a width. All text passes through here, and none of it can act on the terminal.

use std::io::{self, Write};
use std::ops::Range;

use anstyle::{AnsiColor, Effects};
use chatport::catalog::Query;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::terminal;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const CODE: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
/// It shows without colour too.
pub const MATCH: Style = Style::new().yellow().reversed();

const TAB: &str = "    ";

/// What stands in front of the lines of a block, such as a list's bullet.
struct Margin {
    /// For the next line.
    next: String,
    rest: String,
}

pub struct Page {
    pub lines: Vec<Line<'static>>,
    /// The lines that hold a match.
    pub matches: Vec<usize>,
    /// `None` in a pipe, where lines are not broken.
    width: Option<usize>,
    query: Option<Query>,
    margins: Vec<Margin>,
    /// Whether a blank line is due before the next.
    has_gap: bool,
}

impl Page {
    pub fn new(width: Option<usize>, query: Option<Query>) -> Self {
        Self {
            lines: Vec::new(),
            matches: Vec::new(),
            width,
            query,
            margins: Vec::new(),
            has_gap: false,
        }
    }

    /// The cells that are left beside the margins.
    pub fn room(&self) -> Option<usize> {
        let taken: usize = self.margins.iter().map(|margin| margin.rest.width()).sum();
        self.width.map(|width| width.saturating_sub(taken).max(1))
    }

    /// Puts `first` in front of the next line, and `rest` in front of the others, until [`outdent`](Self::outdent).
    pub fn indent(&mut self, first: &str, rest: &str) {
        self.close_gap();
        // Blocks may be nested without end.
        let fits =
            self.margins.len() < 32 && self.room().is_none_or(|room| room > 16 + rest.width());
        let [next, rest] = [first, rest].map(|text| if fits { text.into() } else { String::new() });
        self.margins.push(Margin { next, rest });
    }

    pub fn outdent(&mut self) {
        self.margins.pop();
    }

    /// Leaves one blank line, if anything follows.
    pub fn gap(&mut self) {
        self.has_gap = true;
    }

    pub fn close_gap(&mut self) {
        if std::mem::take(&mut self.has_gap) {
            let margin: String = self.margins.iter().map(|margin| &*margin.rest).collect();
            self.lines
                .push(Span::styled(margin.trim_end().to_owned(), DIM).into());
        }
    }

    /// Text as it is, line by line.
    pub fn text(&mut self, text: &str, style: Style) {
        for line in text.lines() {
            self.line(&[Span::styled(line, style)]);
        }
    }

    /// A line of a session, with its matches marked.
    pub fn line(&mut self, spans: &[Span]) {
        let mut run = Run::of(spans, self.width.is_some());
        if let Some(query) = &self.query {
            run.matches = query.ranges_in(&run.text);
        }
        self.add(&run);
    }

    /// A line of our own, in which nothing is a match.
    pub fn label(&mut self, spans: &[Span]) {
        self.add(&Run::of(spans, self.width.is_some()));
    }

    /// How far it has got.
    pub fn mark(&self) -> Mark {
        Mark {
            lines: self.lines.len(),
            matches: self.matches.len(),
            has_gap: self.has_gap,
        }
    }

    /// Takes back all that was added since the mark, unless there is a match in it. Says whether it stays.
    pub fn keep_if_matched(&mut self, mark: Mark) -> bool {
        let has_match = self.matches.len() > mark.matches;
        if !has_match {
            self.lines.truncate(mark.lines);
            self.has_gap = mark.has_gap;
        }
        has_match
    }

    fn add(&mut self, run: &Run) {
        self.close_gap();
        for row in rows(&run.text, self.room().unwrap_or(usize::MAX)) {
            let margins = self
                .margins
                .iter_mut()
                .map(|margin| std::mem::replace(&mut margin.next, margin.rest.clone()));
            let margin: String = margins.collect();
            if run
                .matches
                .iter()
                .any(|found| found.start < row.end && row.start < found.end)
            {
                self.matches.push(self.lines.len());
            }
            let margin = if row.is_empty() {
                margin.trim_end().into()
            } else {
                margin
            };
            let margin = (!margin.is_empty()).then(|| Span::styled(margin, DIM));
            self.lines
                .push(margin.into_iter().chain(run.spans(row)).collect());
        }
    }

    /// Writes the lines so far, and forgets them.
    pub fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        for line in self.lines.drain(..) {
            for span in line {
                let style = ansi(span.style);
                write!(out, "{style}{}{style:#}", span.content)?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// How far a page had got.
pub struct Mark {
    lines: usize,
    matches: usize,
    has_gap: bool,
}

/// One line before it is broken.
struct Run {
    text: String,
    /// Each style, with where it ends.
    styles: Vec<(usize, Style)>,
    matches: Vec<Range<usize>>,
}

impl Run {
    /// A tab has no width of its own, so it stays only where nothing is measured.
    fn of(spans: &[Span], is_measured: bool) -> Self {
        let mut text = String::new();
        let mut styles = Vec::with_capacity(spans.len());
        for span in spans {
            for (position, piece) in span.content.split('\t').enumerate() {
                if position > 0 {
                    text += if is_measured { TAB } else { "\t" };
                }
                if piece.contains('\u{1b}') {
                    // A command's colours would be left as litter.
                    text += &terminal::clean(anstream::adapter::strip_str(piece));
                } else {
                    text += &terminal::clean(piece);
                }
            }
            styles.push((text.len(), span.style));
        }
        Self {
            text,
            styles,
            matches: Vec::new(),
        }
    }

    fn spans(&self, row: Range<usize>) -> Vec<Span<'static>> {
        let in_row = |found: &&Range<usize>| found.start < row.end && row.start < found.end;
        let matches = Vec::from_iter(self.matches.iter().filter(in_row));
        let style_ends = self.styles.iter().map(|(end, _)| *end);
        let cuts = style_ends.chain(matches.iter().flat_map(|found| [found.start, found.end]));
        let mut cuts = Vec::from_iter(
            cuts.filter(|cut| row.contains(cut))
                .chain([row.start, row.end]),
        );
        cuts.sort_unstable();
        cuts.dedup();
        let span = |&[start, end]: &[usize; 2]| {
            let is_match = matches.iter().any(|found| found.contains(&start));
            let (_, style) = self.styles[self.styles.partition_point(|(end, _)| *end <= start)];
            Span::styled(
                self.text[start..end].to_owned(),
                if is_match { MATCH } else { style },
            )
        };
        cuts.array_windows().map(span).collect()
    }
}

/// Breaks a line between words, or within one that is too long.
fn rows(text: &str, width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    // No character is wider than it is long.
    while text.len() - start > width {
        let rest = &text[start..];
        let mut taken = 0;
        let overflow = rest.grapheme_indices(true).find(|(at, grapheme)| {
            taken += grapheme.width();
            taken > width && *at > 0
        });
        let Some((end, grapheme)) = overflow else {
            break;
        };
        let space = if grapheme == " " {
            Some(end)
        } else {
            rest[..end].rfind(' ')
        };
        let space = space.filter(|&space| !rest[..space].trim().is_empty());
        rows.push(start..start + space.unwrap_or(end));
        start += space.map_or(end, |space| space + 1);
    }
    rows.push(start..text.len());
    rows
}

fn ansi(style: Style) -> anstyle::Style {
    let color = match style.fg {
        Some(Color::Red) => Some(AnsiColor::Red),
        Some(Color::Green) => Some(AnsiColor::Green),
        Some(Color::Yellow) => Some(AnsiColor::Yellow),
        Some(Color::Magenta) => Some(AnsiColor::Magenta),
        Some(Color::Cyan) => Some(AnsiColor::Cyan),
        _ => None,
    };
    let effects = [
        (Modifier::BOLD, Effects::BOLD),
        (Modifier::DIM, Effects::DIMMED),
        (Modifier::ITALIC, Effects::ITALIC),
        (Modifier::UNDERLINED, Effects::UNDERLINE),
        (Modifier::CROSSED_OUT, Effects::STRIKETHROUGH),
    ];
    let set = effects
        .into_iter()
        .filter(|(modifier, _)| style.add_modifier.contains(*modifier));
    set.fold(
        anstyle::Style::new().fg_color(color.map(Into::into)),
        |style, (_, effect)| style | effect,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_words_and_never_within_a_wide_character() {
        let broken =
            |text: &'static str| Vec::from_iter(rows(text, 7).into_iter().map(|row| &text[row]));
        assert_eq!(broken("round a tax total"), ["round a", "tax", "total"]);
        assert_eq!(broken("价格要四舍五入"), ["价格要", "四舍五", "入"]);
        assert_eq!(broken("   abcdefgh"), ["   abcd", "efgh"]);
        assert_eq!(broken(""), [""]);
    }
}
