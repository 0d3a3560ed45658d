//! Changes single values in JSON, and leaves every other byte as it was.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::Path;

use serde_json::value::RawValue;

use crate::storage::files::Unpacking;

/// The keys that lead to a value. A list on the way stands for each of its items.
pub type Keys = &'static [&'static str];

/// Where the values at `keys` are. There are none in what is not JSON.
fn spans(json: &str, keys: &[&str]) -> Vec<Range<usize>> {
    fn find<'a>(value: &'a str, keys: &[&str], found: &mut Vec<&'a str>) {
        if value.trim_start().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(value).unwrap_or_default();
            for item in items.iter().filter(|item| !item.get().starts_with('[')) {
                find(item.get(), keys, found);
            }
        } else if let [key, rest @ ..] = keys {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_str(value).unwrap_or_default();
            if let Some(member) = members.get(*key) {
                find(member.get(), rest, found);
            }
        } else {
            found.push(value);
        }
    }
    let mut found = Vec::new();
    if keys.last().is_some_and(|last| json.contains(last)) {
        find(json, keys, &mut found);
    }
    let span = |value: &str| {
        let start = value.as_ptr().addr() - json.as_ptr().addr();
        start..start + value.len()
    };
    found.into_iter().map(span).collect()
}

/// The JSON of the first value at `keys`.
pub fn get<'a>(json: &'a str, keys: &[&str]) -> Option<&'a str> {
    spans(json, keys).into_iter().next().map(|span| &json[span])
}

/// The first string at `keys`.
pub fn string(json: &str, keys: &[&str]) -> Option<String> {
    serde_json::from_str(get(json, keys)?).ok()
}

/// Gives each value at `keys` the JSON that `change` makes of its own.
pub fn values(json: &mut String, keys: &[&str], change: impl Fn(&str) -> Option<String>) {
    for span in spans(json, keys).into_iter().rev() {
        if let Some(changed) = change(&json[span.clone()]) {
            json.replace_range(span, &changed);
        }
    }
}

/// The same for the strings at any of these places.
pub fn strings(json: &mut String, places: &[Keys], change: impl Fn(&str) -> Option<String>) {
    for keys in places {
        values(json, keys, |literal| {
            let text: Cow<str> = serde_json::from_str(literal).ok()?;
            serde_json::to_string(&change(&text)?).ok()
        });
    }
}

/// Copies bytes with a change, unless they are not text.
fn changed(bytes: Vec<u8>, change: &impl Fn(&mut String)) -> Vec<u8> {
    match String::from_utf8(bytes) {
        Ok(mut text) => {
            change(&mut text);
            text.into_bytes()
        }
        Err(damaged) => damaged.into_bytes(),
    }
}

/// Copies a file that is one document.
pub fn document(
    source: &Path,
    out: &mut dyn Write,
    change: impl Fn(&mut String),
) -> io::Result<()> {
    out.write_all(&changed(std::fs::read(source)?, &change))
}

/// Copies a stream line by line.
pub fn stream(
    input: impl Read,
    out: &mut dyn Write,
    change: impl Fn(&mut String),
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(128 * 1024, input);
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        line = changed(line, &change);
        out.write_all(&line)?;
        line.clear();
    }
    Ok(())
}

/// Copies a log line by line, and packs it again if its name says that it is packed.
pub fn lines(source: &Path, out: &mut dyn Write, change: impl Fn(&mut String)) -> io::Result<()> {
    let file = File::open(source)?;
    let size = file.metadata()?.len();
    match source.extension().and_then(|ending| ending.to_str()) {
        Some("zst") => {
            let mut packer = zstd::Encoder::new(out, 0)?;
            stream(
                Unpacking::new(size, zstd::Decoder::new(file)?),
                &mut packer,
                change,
            )?;
            packer.finish().map(drop)
        }
        Some("gz") => {
            let mut packer = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            let unpacker = flate2::read::MultiGzDecoder::new(file);
            stream(Unpacking::new(size, unpacker), &mut packer, change)?;
            packer.finish().map(drop)
        }
        _ => stream(file, out, change),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_strings_at_the_places_change() {
        let mut line =
            r#"{"input":{"cwd":"/a"}, "cwd" : "/a","p":{"roots":["/a","/b",1,"/a"]}}"#.to_owned();
        strings(&mut line, &[&["cwd"], &["p", "roots"]], |old| {
            (old == "/a").then(|| r"C:\a".into())
        });
        assert_eq!(
            line,
            r#"{"input":{"cwd":"/a"}, "cwd" : "C:\\a","p":{"roots":["C:\\a","/b",1,"C:\\a"]}}"#
        );
    }

    #[test]
    fn damaged_lines_and_line_ends_are_copied_as_they_are() {
        let mut out = Vec::new();
        let log = b"{\"cwd\":\"/a\"}\r\n\xff\n{\"cwd\":\"/a";
        stream(&log[..], &mut out, |line| {
            strings(line, &[&["cwd"]], |_| Some("/b".into()))
        })
        .unwrap();
        assert_eq!(out, b"{\"cwd\":\"/b\"}\r\n\xff\n{\"cwd\":\"/a");
    }
}
