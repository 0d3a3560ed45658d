//! The marked block that holds carried text. Nothing outside it is ever changed.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

const BEGIN: &str = "<!-- chatport begin: ";
const END: &str = "<!-- chatport end: ";
const CLOSE: &str = " -->";

struct Block<'a> {
    /// Its source and target. Several may share a file, and each has its own block.
    pair: &'a str,
    /// From the start of its first line to the end of its last.
    range: Range<usize>,
    body: &'a str,
    is_edited: bool,
}

fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut found = Vec::new();
    let mut open = None;
    let mut start = text.len() - text.trim_start_matches('\u{FEFF}').len();
    for line in text[start..].split_inclusive('\n') {
        let end = start + line.len();
        let marked = |mark: &str| line.trim_end().strip_prefix(mark)?.strip_suffix(CLOSE);
        if let Some(pair) = marked(BEGIN) {
            open = Some((pair, start, end));
        } else if let Some(sum) = marked(END)
            && let Some((pair, first, body)) = open.take()
        {
            let body = &text[body..start];
            found.push(Block {
                pair,
                range: first..end,
                body,
                is_edited: sum != checksum(body),
            });
        }
        start = end;
    }
    found
}

/// Blind to white space, which editors and git change unasked.
fn checksum(body: &str) -> String {
    format!(
        "{:08x}",
        xxh3_64(body.replace(char::is_whitespace, "").as_bytes()) >> 32
    )
}

/// What the block of `pair` holds, if there is one.
pub fn body<'a>(text: &'a str, pair: &str) -> Option<&'a str> {
    blocks(text)
        .into_iter()
        .find(|block| block.pair == pair)
        .map(|block| block.body)
}

/// The text without the blocks of `pair`, or without any if it is `None`.
pub fn without(text: &str, pair: Option<&str>) -> String {
    let mut kept = String::new();
    let mut done = 0;
    for block in blocks(text)
        .iter()
        .filter(|block| pair.is_none_or(|pair| pair == block.pair))
    {
        kept += &text[done..block.range.start];
        done = block.range.end;
    }
    kept + &text[done..]
}

/// The text with `body` as the block of `pair`; an empty body removes the block. `None` if someone has edited the
/// block or damaged its marks.
pub fn with(text: &str, pair: &str, body: &str) -> Option<String> {
    let opening = format!("{BEGIN}{pair}{CLOSE}");
    let old = blocks(text).into_iter().find(|block| block.pair == pair);
    let openings = text
        .lines()
        .filter(|line| line.trim_start_matches('\u{FEFF}').trim_end() == opening)
        .count();
    if openings != usize::from(old.is_some()) || old.as_ref().is_some_and(|block| block.is_edited) {
        return None;
    }
    let newline = line_end(text);
    // Carried text must not pass for a mark.
    let body = body.replace("<!-- chatport ", "<!-- (chatport) ");
    let new =
        format!("{opening}\n\n{body}\n\n{END}{}{CLOSE}\n", checksum(&body)).replace('\n', newline);
    Some(
        match old.map(|block| (&text[..block.range.start], &text[block.range.end..])) {
            Some((before, after)) if body.is_empty() => {
                let without_gap = before
                    .strip_suffix(newline)
                    .filter(|rest| rest.ends_with('\n') && after.is_empty());
                [without_gap.unwrap_or(before), after].concat()
            }
            Some((before, after)) => [before, &new, after].concat(),
            None if body.is_empty() => text.into(),
            None if text.is_empty() => new,
            None => [
                text,
                if text.ends_with('\n') { "" } else { newline },
                newline,
                &new,
            ]
            .concat(),
        },
    )
}

/// The line end that a text uses.
pub fn line_end(text: &str) -> &'static str {
    if text
        .split_inclusive('\n')
        .next()
        .is_some_and(|line| line.ends_with("\r\n"))
    {
        "\r\n"
    } else {
        "\n"
    }
}
