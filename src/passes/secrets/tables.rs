//! A column whose heading says that it holds secrets, in CSV or in what a database prints.

use super::escaped::{next_line, skip_blanks, tail, within_reach};
use super::looks;
use super::names::{self, Kind};
use super::values::{self, Place};

const MAX_ROWS: usize = 200;

/// `name` ends the heading, and `before` and `after` are around it.
pub(super) fn column<'a>(before: &str, name: &str, after: &'a str, found: &mut Vec<&'a str>) {
    let behind = skip_blanks(after);
    if !behind.starts_with(['|', ',']) && next_line(behind).is_none() || behind.starts_with(", ") {
        return;
    }
    let Some((right, mut rest)) = line(after) else {
        return;
    };
    let before = tail(before);
    let left =
        memchr::memrchr2(b'\\', b'"', before.as_bytes()).map_or(before, |at| &before[at + 1..]);
    if memchr::memchr2(b'|', b',', left.as_bytes()).is_none() && !right.contains(['|', ',']) {
        return;
    }
    let rule = if left.contains('|') || right.contains('|') {
        '|'
    } else {
        ','
    };
    let column = left.matches(rule).count();
    let rules = column + right.matches(rule).count();
    let is_code = [left, right]
        .iter()
        .any(|part| part.contains(['(', ')', '=', '{', '.', ';', '\'']) || part.contains(", "));
    if is_code {
        return;
    }
    let heading = left.rsplit(rule).next().unwrap_or_default().to_owned() + name;
    let Some(kind) = names::kind(&heading).filter(|kind| *kind != Kind::Doubtful) else {
        return;
    };
    for _ in 0..MAX_ROWS {
        let (row, next) = line(rest).unwrap_or((
            within_reach(rest)
                .split(['\\', '"'])
                .next()
                .unwrap_or_default(),
            "",
        ));
        let is_divider = row.contains("---");
        if !is_divider && row.matches(rule).count() != rules {
            return;
        }
        let cell = row
            .split(rule)
            .nth(column)
            .unwrap_or_default()
            .trim_matches([' ', '`']);
        // A heading that is repeated has its own rows.
        if cell.ends_with(name) {
            return;
        }
        if !is_divider
            && !cell.contains(' ')
            && !looks::is_code(cell)
            && values::is_secret(cell, kind, Place::Unsure)
        {
            found.push(cell);
        }
        rest = next;
    }
}

/// The rest of a line that has no escape in it, and what follows.
fn line(text: &str) -> Option<(&str, &str)> {
    let end = memchr::memchr2(b'\\', b'"', within_reach(text).as_bytes())?;
    Some((&text[..end], next_line(&text[end..])?))
}
