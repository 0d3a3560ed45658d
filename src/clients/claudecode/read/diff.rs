//! The diff that the client recorded for an edit.

use std::fmt::Write;

use super::records::Hunk;
use crate::client::kit::fields::Field;
use crate::storage::jsonl;
use crate::ucf::{Diff, Text, line_ends};

/// `shown` is a result's copy for the screen.
pub fn recorded(shown: Field) -> Option<Diff> {
    let patch = shown.after(r#""structuredPatch""#)?;
    let mut hunks: Vec<Hunk> = jsonl::leading(patch).filter(|hunks: &Vec<_>| !hunks.is_empty())?;
    if memchr::memmem::find(shown.source().as_bytes(), b"\\t").is_some() {
        restore_tabs(&mut hunks, shown)?;
    }
    let mut unified = String::new();
    for Hunk {
        old_start,
        old_lines,
        new_start,
        new_lines,
        lines,
    } in &hunks
    {
        writeln!(
            unified,
            "@@ -{old_start},{old_lines} +{new_start},{new_lines} @@"
        )
        .ok()?;
        for line in lines.iter() {
            unified.extend([line, "\n"]);
        }
    }
    Some(Diff {
        path: shown.find(r#""filePath""#).string()?,
        unified: unified.into(),
    })
}

/// The patch is made for the screen, with two spaces for each leading tab, so its lines are taken from the file
/// again. `None` if they cannot be.
fn restore_tabs(hunks: &mut [Hunk], shown: Field) -> Option<()> {
    let string = |key| Some(shown.find(key).text()?.decode().into_owned());
    let edit = string(r#""oldString""#).zip(string(r#""newString""#));
    // Files are long and changes short, so only the stretch that the hunks and the replaced text can cover is decoded.
    let margin = edit.as_ref().map_or(0, |(old, _)| old.lines().count());
    let first = hunks.first()?;
    let last = hunks.last()?;
    let skipped = first.old_start.saturating_sub(1 + margin);
    let stretch = |key, start: usize, count| {
        lines(
            shown.after(key)?,
            skipped,
            start.saturating_add(count).saturating_add(margin),
        )
    };
    let before = stretch(r#""originalFile""#, last.old_start, last.old_lines)?;
    let after = match edit {
        Some((old, new)) if shown.find(r#""replaceAll""#).is_true() => before.replace(&old, &new),
        Some((old, new)) => before.replacen(&old, &new, 1),
        None => stretch(r#""content""#, last.new_start, last.new_lines)?,
    };
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    for hunk in hunks {
        let mut old = before
            .get(hunk.old_start.saturating_sub(1).checked_sub(skipped)?..)?
            .iter();
        let mut new = after
            .get(hunk.new_start.saturating_sub(1).checked_sub(skipped)?..)?
            .iter();
        for line in &mut hunk.lines {
            let (sign, drawn) = line.split_at_checked(1)?;
            let real = match sign {
                "-" => old.next(),
                "+" => new.next(),
                " " => old.next().and(new.next()),
                _ => continue,
            };
            line.replace_range(1.., real.filter(|real| real.trim() == drawn.trim())?);
        }
    }
    Some(())
}

/// Of the string that `json` starts with, the lines after the first `skipped`, up to and with line `last`.
fn lines(json: &str, skipped: usize, last: usize) -> Option<String> {
    let escaped = json.strip_prefix('"')?;
    let mut starts = [0].into_iter().chain(line_ends(escaped).map(|end| end + 2));
    let start = starts.nth(skipped)?;
    let end = starts
        .nth(last.saturating_sub(skipped))
        .unwrap_or(escaped.len());
    // If the string ends sooner, so does the parser.
    Some(
        jsonl::leading::<Text>(&["\"", &escaped[start..end], "\""].concat())?
            .decode()
            .into_owned(),
    )
}
