//! Damage that mostly leaves the JSON whole, so that it reaches past the parser. The fuzzer uses this file too.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::specimen::SEPARATOR;

const ODD_VALUES: [&str; 24] = [
    "null",
    "true",
    "0",
    "-1",
    "1.5",
    "1e400",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "[]",
    "{}",
    "[null]",
    "[[{}]]",
    r#""""#,
    r#"" \n""#,
    r#""\ud83d""#,
    r#""\u0000\\""#,
    r#""价🙂é""#,
    r#""9999-12-31T23:59:59.999Z""#,
    r#""data:image/png;base64,AAAA""#,
    r#""..""#,
    r#""../../../../private.txt""#,
    r#""<home>/private.txt""#,
    r#""file://<home>/private.txt""#,
];

/// `contents` with one change, chosen by `seed`.
pub fn mutated(contents: &[u8], seed: u64) -> Vec<u8> {
    static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)"(?:[^"\\\n]|\\.)*"|-?[0-9][0-9.]*|true|false|null"#).unwrap()
    });
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"(?-u)[^\n\x{SEPARATOR:02X}]+\n?")).unwrap());
    let draw = |which: u8, bound: usize| {
        (xxh3_64_with_seed(&[which], seed) % bound.max(1) as u64) as usize
    };
    let pick = |which, ranges: &[Range<usize>]| {
        ranges
            .get(draw(which, ranges.len()))
            .cloned()
            .unwrap_or_default()
    };
    let [scalars, lines] =
        [&SCALAR, &LINE].map(|regex| Vec::from_iter(regex.find_iter(contents).map(|m| m.range())));
    let values: Vec<_> = scalars
        .into_iter()
        .filter(|range| contents.get(range.end) != Some(&b':'))
        .collect();
    let value = pick(0, &values);
    let line = pick(1, &lines);
    let (place, new) = match draw(2, 10) {
        0..=3 => (value, ODD_VALUES[draw(3, ODD_VALUES.len())].as_bytes()),
        4..=5 => (value, &contents[pick(3, &values)]),
        6 => (value.start + draw(3, value.len())..value.end, &b"\""[..]),
        7 => (line, &[][..]),
        8 => (line.start..line.start, &contents[pick(3, &lines)]),
        _ => (line.start + draw(3, line.len())..line.end, &[][..]),
    };
    [&contents[..place.start], new, &contents[place.end..]].concat()
}
