//! Private keys in PEM.

use std::ops::Range;

use super::escaped::{run, within_reach};
use super::looks;

/// From the header to the footer or, in a cut output, to the last line of the key.
pub(super) fn find<'a>(text: &'a str, cue: Range<usize>, found: &mut Vec<&'a str>) {
    const MIN_LINE: usize = 40;
    const LONGEST_GAP: usize = 160;
    const FOOTER: &str = "-----END ";

    let label = run(within_reach(&text[cue.end..]), " ");
    if !label.trim_end_matches(" BLOCK").ends_with("PRIVATE KEY") {
        return;
    }
    let body = cue.end + label.len();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let mut end = body;
    let mut position = body;
    for run in text.as_bytes()[body..].split(|byte| !is_base64(byte)) {
        if position > end + LONGEST_GAP || run == b"END" {
            break;
        }
        // A long path is of the same characters. A line of OpenSSH's may be mostly `AAAA`.
        let line = || within_reach(&text[position..position + run.len()]);
        if run.len() >= MIN_LINE && (looks::is_random(line()) || line().contains("AAAA")) {
            end = position + run.len();
        }
        position += run.len() + 1;
    }
    if end > body {
        let after = &text[end..text.floor_char_boundary(end + LONGEST_GAP)];
        let label = after.find(FOOTER).map(|start| start + FOOTER.len());
        let footer =
            label.and_then(|label| Some(label + after[label..].find("-----")? + "-----".len()));
        found.push(&text[cue.start..end + footer.unwrap_or_default()]);
    }
}
