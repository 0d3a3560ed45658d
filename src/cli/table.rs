//! Tables that line up, wide characters included, and fit the terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::terminal::{self, BOLD, clean};

/// How a column is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// Never cut.
    Whole,
    /// Never cut, and aligned to the right.
    Number,
    /// Cut where the terminal is too narrow.
    Shrinks,
    /// Left out, the widest first, rather than have the other columns cut short.
    Spare,
}

pub struct Table {
    fits: Vec<Fit>,
    /// The header, then the rows.
    rows: Vec<Vec<String>>,
}

const GAP: &str = "  ";
const NARROWEST: usize = 6;
/// No spare column is kept at the price of cutting another below this.
const READABLE: usize = 32;

impl Table {
    pub fn new(columns: &[(&str, Fit)]) -> Self {
        let (header, fits) = columns
            .iter()
            .map(|&(name, fit)| (name.to_owned(), fit))
            .unzip();
        Self {
            fits,
            rows: vec![header],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(clean).collect());
    }

    /// Each line, the header first, within `width` cells. A column with no values is left out.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let widest = |column: usize, rows: &[Vec<String>]| {
            rows.iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        };
        let shown = (0..self.fits.len()).filter(|&column| widest(column, &self.rows[1..]) > 0);
        let mut widths: Vec<(usize, usize)> = shown
            .map(|column| (column, widest(column, &self.rows)))
            .collect();
        let needed = |&(column, width): &(usize, usize)| {
            GAP.len()
                + if self.fits[column] == Fit::Shrinks {
                    width.min(READABLE)
                } else {
                    width
                }
        };
        while widths.iter().map(needed).sum::<usize>() > width.saturating_add(GAP.len())
            && let Some(&(spare, _)) = widths
                .iter()
                .filter(|(column, _)| self.fits[*column] == Fit::Spare)
                .max_by_key(|(_, width)| width)
        {
            widths.retain(|(column, _)| *column != spare);
        }
        let total: usize = widths.iter().map(|(_, width)| width + GAP.len()).sum();
        for _ in width.saturating_add(GAP.len())..total {
            let shrinking = widths
                .iter_mut()
                .filter(|(column, width)| self.fits[*column] == Fit::Shrinks && *width > NARROWEST);
            // The first such column is the one that people read, so it gives way last.
            let victim = shrinking
                .enumerate()
                .max_by_key(|(rank, (_, width))| *width * if *rank == 0 { 1 } else { 3 });
            if let Some((_, (_, width))) = victim {
                *width -= 1;
            }
        }
        let line = |row: &Vec<String>| {
            let cells: Vec<String> = widths
                .iter()
                .map(|&(column, width)| padded(&row[column], width, self.fits[column]))
                .collect();
            cut(cells.join(GAP).trim_end(), width)
        };
        self.rows.iter().map(line).collect()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = self.lines(terminal::width()).into_iter();
        lines
            .next()
            .map_or(Ok(()), |header| writeln!(out, "{BOLD}{header}{BOLD:#}"))?;
        lines.try_for_each(|line| writeln!(out, "{line}"))
    }
}

/// The start of `text`, within `width` cells.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    // Whole strings are measured, since a joined emoji is not as wide as its parts.
    let ends = text
        .char_indices()
        .map(|(end, _)| end)
        .take_while(|&end| text[..end].width() < width);
    ends.last()
        .map_or_else(String::new, |end| format!("{}…", &text[..end]))
}

/// The end of `text`, within `width` cells.
pub fn cut_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let start = text
        .char_indices()
        .map(|(start, _)| start)
        .find(|&start| text[start..].width() < width);
    start.map_or_else(String::new, |start| format!("…{}", &text[start..]))
}

/// A cell, cut or filled up to `width`.
pub fn padded(cell: &str, width: usize, fit: Fit) -> String {
    let cell = cut(cell, width);
    let padding = " ".repeat(width.saturating_sub(cell.width()));
    if fit == Fit::Number {
        padding + &cell
    } else {
        cell + &padding
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_line_up_within_the_width() {
        let mut table = Table::new(&[
            ("TITLE", Fit::Shrinks),
            ("FROM", Fit::Whole),
            ("N", Fit::Number),
        ]);
        table.row(["价格要四舍五入".into(), String::new(), "12".into()]);
        table.row(["tax\u{1b}".into(), String::new(), "3".into()]);
        assert_eq!(
            table.lines(12),
            ["TITLE      N", "价格要…   12", "tax        3"]
        );
    }
}
