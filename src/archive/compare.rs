//! Whether one snapshot of a session has all the history of another. Neither is parsed, or held in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::manifest::{Member, Port, ROWS};
use super::rows;
use super::snapshot::Snapshot;
use crate::client::archive::{Archiving, Growth};
use crate::storage::files;

/// What cannot be read is not held.
pub fn holds(outer: &Snapshot, inner: &Snapshot, archiving: &dyn Archiving) -> bool {
    let has_port = |port: &Port| {
        outer.manifest.ports.iter().any(|own| {
            (&own.record.origin, own.record.written_at)
                == (&port.record.origin, port.record.written_at)
        })
    };
    inner.manifest.ports.iter().all(has_port)
        && inner
            .manifest
            .files
            .iter()
            .all(|file| holds_file(outer, inner, file, archiving))
}

fn holds_file(
    outer: &Snapshot,
    inner: &Snapshot,
    file: &Member,
    archiving: &dyn Archiving,
) -> bool {
    let growth = archiving.growth(&file.name);
    // A client may move a log to another folder, and pack it.
    let same_name = || {
        outer
            .manifest
            .files
            .iter()
            .find(|other| plain_name(&other.name) == plain_name(&file.name))
    };
    let Some(other) = outer.manifest.member(&file.name).or_else(same_name) else {
        return file.bytes == 0 || growth == Growth::Rewritten;
    };
    if (other.bytes, &other.xxh3) == (file.bytes, &file.xxh3) {
        return true;
    }
    let (later, earlier) = (outer.path(other), inner.path(file));
    if file.name == ROWS {
        let tables = archiving.tables().map_or(&[][..], |tables| tables.tables);
        let [later, earlier] = [later, earlier].map(|dump| rows::identities(&dump, tables).ok());
        return later
            .zip(earlier)
            .is_some_and(|(later, earlier)| later.is_superset(&earlier));
    }
    let starts = |open: fn(&Path) -> Option<Box<dyn Read + Send>>, skips_line| {
        open(&later)
            .zip(open(&earlier))
            .is_some_and(|(later, earlier)| {
                starts_with(later, earlier, skips_line).unwrap_or(false)
            })
    };
    match growth {
        // A copy may have caught the client between emptying it and filling it.
        Growth::Rewritten => other.bytes > 0,
        _ => {
            starts(|path| Some(Box::new(File::open(path).ok()?)), false)
                || starts(
                    |path| files::open(path).ok(),
                    growth == Growth::AppendedAfterFirstLine,
                )
        }
    }
}

fn plain_name(name: &str) -> &str {
    let name = name.rsplit('/').next().unwrap_or(name);
    [".zst", ".zstd", ".gz"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(name)
}

fn starts_with(whole: impl Read, start: impl Read, skips_line: bool) -> io::Result<bool> {
    const BLOCK: usize = 128 * 1024;
    let mut whole = BufReader::with_capacity(BLOCK, whole);
    let mut start = BufReader::with_capacity(BLOCK, start);
    if skips_line {
        whole.skip_until(b'\n')?;
        start.skip_until(b'\n')?;
    }
    loop {
        let (found, wanted) = (whole.fill_buf()?, start.fill_buf()?);
        let length = found.len().min(wanted.len());
        if length == 0 || found[..length] != wanted[..length] {
            return Ok(wanted.is_empty());
        }
        whole.consume(length);
        start.consume(length);
    }
}
