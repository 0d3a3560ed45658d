//! What a list shows, from the two ends of a log. Substring search picks the few lines that are worth parsing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::log::State;
use super::nodes::Body;
use super::records::Record;
use crate::clients::Summary;
use crate::error::{At, Result};
use crate::storage::files;
use crate::storage::jsonl::Lines;
use crate::ucf::{Notes, title};

/// How much of each end the client's own picker reads. It writes a title again to keep it within reach.
const END: u64 = 64 * 1024;

pub fn summary(path: &Path) -> Result<Option<Summary>> {
    let mut file = File::open(path).at(path)?;
    let tail_start = file.metadata().at(path)?.len().saturating_sub(END);
    let tail = read_end(&mut file, tail_start).at(path)?;
    let mut state = State::default();
    scan_state(&tail, &mut state);
    let mut head = Vec::new();
    if state.custom_title.is_none() && tail_start > 0 {
        head = read_end(&mut file, 0).at(path)?;
        state = State::default();
        [&head, &tail].into_iter().for_each(|end| scan_state(end, &mut state));
    }
    // The line that names a leaf holds its id once, so a second time means that the leaf is here.
    let title = state.title(|leaf| [&head, &tail].iter().flat_map(|end| memmem::find_iter(end, leaf)).nth(1).is_some());
    let mut summary = Summary { title, ..Summary::default() };
    let start = if tail_start == 0 { &tail } else { &head };
    file.seek(SeekFrom::Start(start.len() as u64)).at(path)?;
    if !read_opening(Lines::new(path, files::decoded(start.chain(file))), &mut summary, &mut state)? {
        return Ok(None);
    }
    read_closing(&tail, &mut summary);
    Ok(Some(Summary { cwd: state.cwd, updated_at: summary.updated_at.or_else(|| files::modified(path)), ..summary }))
}

fn read_end(file: &mut File, start: u64) -> io::Result<Vec<u8>> {
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = vec![0; END as usize];
    let count = file.read(&mut bytes)?;
    bytes.truncate(count);
    Ok(bytes)
}

/// A line that the end of the stretch cut through does not parse.
fn parse(line: &[u8]) -> Option<Record<'_>> {
    let line = simdutf8::basic::from_utf8(line).ok()?;
    serde_json::from_str(line.trim_start_matches('\u{FEFF}')).ok()
}

fn scan_state(bytes: &[u8], state: &mut State) {
    const LONGEST: usize = 4096;
    static TYPES: LazyLock<[Finder; 3]> =
        LazyLock::new(|| ["-title\"", "\"summary\"", "\"relocated\""].map(Finder::new));
    for finder in TYPES.iter() {
        let mut from = 0;
        while let Some(found) = finder.find(&bytes[from..]).map(|offset| from + offset) {
            let start = memchr::memrchr(b'\n', &bytes[..found]).map_or(0, |end| end + 1);
            from = memchr::memchr(b'\n', &bytes[found..]).map_or(bytes.len(), |offset| found + offset);
            if from - start <= LONGEST
                && let Some(record) = parse(&bytes[start..from])
            {
                state.update(&record);
            }
        }
    }
}

/// Reads up to the first prompt, and says whether anything was ever said.
fn read_opening(mut lines: Lines, summary: &mut Summary, state: &mut State) -> Result<bool> {
    /// Past so many replies, a session does without a prompt for its title.
    const MOST_REPLIES: usize = 20;
    let (mut notes, mut replies, mut has_prompt) = (Notes::default(), 0, false);
    while let Some(line) = lines.next(&mut notes)? {
        for record in line.records(&mut notes).filter(|it: &Record| it.is_node() && !it.is_sidechain.is_true()) {
            state.locate(&record);
            summary.created_at = summary.created_at.or_else(|| record.timestamp.time());
            let body = Body::of(record, None, &mut notes);
            replies += usize::from(matches!(body, Body::Reply(_) | Body::Summary(_)));
            if let Some(prompt) = body.prompt() {
                has_prompt = true;
                summary.title = summary.title.take().or_else(|| title::from_prompt(&prompt.text()));
            }
        }
        if summary.title.is_some() && (has_prompt || replies > 0) || replies > MOST_REPLIES {
            break;
        }
    }
    Ok(has_prompt || replies > 0)
}

/// Takes the time of the last line of the tree, and the model of the last reply.
fn read_closing(tail: &[u8], summary: &mut Summary) {
    static MARKS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["\"parentUuid\"", "\"assistant\""].map(Finder::new));
    let [node, reply] = &*MARKS;
    let mut end = tail.len();
    for start in memchr::memrchr_iter(b'\n', tail).map(|at| at + 1).chain([0]) {
        let line = &tail[start..std::mem::replace(&mut end, start)];
        let wanted = if summary.updated_at.is_none() { node } else { reply };
        let Some(record) = wanted.find(line).and_then(|_| parse(line)).filter(Record::is_node) else { continue };
        summary.updated_at = summary.updated_at.or_else(|| record.timestamp.time());
        summary.model = record.model();
        if summary.model.is_some() {
            return;
        }
    }
}

/// The session id that a log's own lines give, or an empty one. `None` if the file is not Claude Code's.
pub fn recorded_id(path: &Path) -> Result<Option<String>> {
    /// Old releases open a log with the titles of many other sessions.
    const MOST_LINES: usize = 1000;
    let (mut lines, mut notes) = (Lines::open(path)?, Notes::default());
    for _ in 0..MOST_LINES {
        let Some(line) = lines.next(&mut notes)? else { break };
        if let Some(record) = line.records(&mut notes).find(Record::is_node) {
            return Ok(Some(record.session_id.string().unwrap_or_default()));
        }
    }
    Ok(None)
}
