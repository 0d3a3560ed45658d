//! What a list shows, which is what a whole read would give.
//!
//! The two ends of a log mostly settle that. If not, substring search picks the few lines between them that are worth
//! parsing, and only a log that is still in doubt is read whole.

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::log::State;
use super::nodes::Body;
use super::records::Record;
use crate::client::Summary;
use crate::error::{At, Result};
use crate::storage::files;
use crate::storage::jsonl::{self, Line, Lines};
use crate::ucf::{Notes, title};

/// How much of the end the client's own picker reads. It writes a title again to keep it within reach.
const END: u64 = 64 * 1024;

static TITLE: LazyLock<Finder> = LazyLock::new(|| Finder::new("-title\""));
static OLD_TITLE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"summary\""));
static LAST_PROMPT: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"last-prompt\""));
static RELOCATED: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"relocated\""));
static CWD: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"cwd\""));

pub fn summary(path: &Path) -> Result<Option<Summary>> {
    let mut file = File::open(path).at(path)?;
    let mut summary = Summary::default();
    let tail =
        jsonl::tail_until(&mut file, END, |tail| read_closing(tail, &mut summary)).at(path)?;
    file.rewind().at(path)?;
    let mut lines = Lines::new(path, files::decoded(file));
    let mut state = State::of(path);
    let Some(opening) = read_opening(&mut lines, &mut summary, &mut state)? else {
        return Ok(None);
    };

    let mut late = State::default();
    scan(&tail, &TITLE, &mut late);
    // Releases that write `last-prompt` repeat the titles beside it, so none is left behind in the middle.
    let has_title =
        late.custom_title.is_some() || late.ai_title.is_some() && LAST_PROMPT.find(&tail).is_some();
    let mut is_forked = false;
    if has_title && state.is_filed() {
        scan(&tail, &TITLE, &mut state);
    } else {
        is_forked = scan_rest(&mut lines, opening.link.as_deref(), &mut state)?;
    }
    scan(&tail, &RELOCATED, &mut state);

    summary.title = state.title(|_| false);
    if summary.title.is_none() {
        let is_certain = opening.title.is_some() && !is_forked && state.summaries.is_empty();
        summary.title = if is_certain {
            opening.title
        } else {
            super::title(path)?
        };
    }
    Ok(Some(Summary {
        cwd: state.cwd,
        updated_at: summary.updated_at.or_else(|| files::modified(path)),
        ..summary
    }))
}

/// How a conversation starts.
#[derive(Default)]
struct Opening {
    /// The title of its first prompt, unless the model spoke before there was one.
    title: Option<String>,
    /// That prompt's link to its parent, as written. A prompt that replaced it has the same.
    link: Option<String>,
}

/// Reads up to the first prompt or reply. `None` if nothing was ever said.
fn read_opening(
    lines: &mut Lines,
    summary: &mut Summary,
    state: &mut State,
) -> Result<Option<Opening>> {
    let mut notes = Notes::default();
    let mut has_prompt = false;
    while let Some(line) = lines.next(&mut notes)? {
        for record in line.records::<Record>(&mut notes) {
            if !record.is_node() {
                state.update(&record);
            } else if !record.is_sidechain.is_true() {
                state.locate(&record);
                summary.created_at = summary.created_at.or_else(|| record.timestamp.time());
                summary.kin = summary.kin.take().or_else(|| kin_of(&record));
                let body = Body::of(record, None, &mut notes);
                has_prompt |= body.prompt().is_some();
                if let Some(title) = body.prompt().and_then(title::from_input) {
                    return Ok(Some(Opening {
                        title: Some(title),
                        link: line.member("\"parentUuid\"").map(Into::into),
                    }));
                } else if matches!(body, Body::Reply(_) | Body::Summary(_)) {
                    return Ok(Some(Opening::default()));
                }
            }
        }
    }
    Ok(has_prompt.then(Opening::default))
}

/// Takes in the lines outside the tree that hold a text.
fn scan(block: &[u8], text: &Finder, state: &mut State) {
    for line in jsonl::holding(block, text) {
        for record in line
            .records::<Record>(&mut Notes::default())
            .filter(|record| !record.is_node())
        {
            state.update(&record);
        }
    }
}

/// Looks through the rest for titles and the folder, and says whether another line has this link.
fn scan_rest(lines: &mut Lines, link: Option<&str>, state: &mut State) -> Result<bool> {
    let link = link.map(Finder::new);
    let notes = &mut Notes::default();
    let mut is_forked = false;
    while let Some(block) = lines.next_block()? {
        scan(block, &TITLE, state);
        if state.custom_title.is_none() && state.ai_title.is_none() {
            scan(block, &OLD_TITLE, state);
            let is_rival = |record: Record| {
                !record.is_sidechain.is_true() && !record.logical_parent_uuid.exists()
            };
            let mut siblings = link.iter().flat_map(|link| jsonl::holding(block, link));
            is_forked = is_forked || siblings.any(|line| line.records(notes).any(is_rival));
        }
        if !state.is_filed() {
            scan(block, &RELOCATED, state);
            for at in CWD.find_iter(block) {
                state.consider(&cwd_at(&block[at..]).unwrap_or_default());
            }
        }
    }
    Ok(is_forked)
}

/// The value of the member that these bytes start with.
fn cwd_at(member: &[u8]) -> Option<String> {
    let value = member[CWD.needle().len()..]
        .trim_ascii_start()
        .strip_prefix(b":")?;
    serde_json::Deserializer::from_slice(value)
        .into_iter()
        .next()?
        .ok()
}

/// Takes the time of the last line of the tree and the model of the last reply, and says whether there was a time.
fn read_closing(tail: &[u8], summary: &mut Summary) -> bool {
    static MARKS: LazyLock<[Finder; 2]> =
        LazyLock::new(|| ["\"uuid\"", "\"assistant\""].map(Finder::new));
    let [node, reply] = &*MARKS;
    for line in jsonl::last_first(tail) {
        let wanted = if summary.updated_at.is_none() {
            node
        } else {
            reply
        };
        let Some(line) = wanted.find(line).map(|_| Line::of(line)) else {
            continue;
        };
        let Some(record) = line
            .records(&mut Notes::default())
            .filter(Record::is_node)
            .last()
        else {
            continue;
        };
        summary.updated_at = summary.updated_at.or_else(|| record.timestamp.time());
        // The model's last word comes before any error that still stands.
        summary.stopped_at_limit |= ["rate_limit", "billing_error"].contains(&record.error.word());
        summary.model = record.model();
        if summary.model.is_some() || record.imported.exists() && record.kind.word() == "assistant"
        {
            break;
        }
    }
    summary.updated_at.is_some()
}

/// The session id that a log's own lines give, or an empty one. `None` if the file is not Claude Code's.
pub fn recorded_id(path: &Path) -> Result<Option<String>> {
    first_node(path, |record| {
        record.session_id.string().unwrap_or_default()
    })
}

pub fn kin(path: &Path) -> Result<Option<String>> {
    Ok(first_node(path, kin_of)?.flatten())
}

/// A fork, and a session that an old release has resumed, is a copy whose lines keep their ids and times.
fn kin_of(first: &Record) -> Option<String> {
    Some(format!(
        "{}@{}",
        first.uuid.string()?,
        first.timestamp.time()?.0
    ))
}

fn first_node<T>(path: &Path, take: impl FnOnce(&Record) -> T) -> Result<Option<T>> {
    /// Old releases open a log with the titles of many other sessions.
    const MAX_LINES: usize = 1000;
    let mut lines = Lines::open(path)?;
    let mut notes = Notes::default();
    for _ in 0..MAX_LINES {
        let Some(line) = lines.next(&mut notes)? else {
            break;
        };
        if let Some(record) = line.records(&mut notes).find(Record::is_node) {
            return Ok(Some(take(&record)));
        }
    }
    Ok(None)
}
