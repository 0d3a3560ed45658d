//! Reads a session from whichever of its summary and its two logs exist.

mod chat;
mod merge;
mod output;
mod records;
mod updates;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::Read;
use std::path::Path;

use super::paths::{self, CHAT, SUMMARY, UPDATES};
use super::{frames, tools};
use crate::client::Summary;
use crate::client::kit::children::{Child, Member};
use crate::error::At;
use crate::storage::files;
use crate::storage::jsonl;
use crate::storage::jsonl::Lines;
use crate::ucf::{Author, Input, Message, Note, Notes, Param, Part, Session, title};
use crate::{Error, Result};
use records::{Notification, Row, RowKind, SummaryFile, Update};
use std::fs::File;

/// The messages of one log.
#[derive(Default)]
struct Log {
    messages: Vec<Message>,
    turns: Turns,
    /// The file that holds the summary of the compaction at each position.
    checkpoints: BTreeMap<usize, String>,
    spawns: Vec<Spawn>,
    /// Whether it had any record of Grok's.
    recognized: bool,
}

/// The position of the input with each prompt index.
#[derive(Default)]
struct Turns(BTreeMap<u64, usize>);

impl Turns {
    fn open(&mut self, index: u64, position: usize) {
        self.undo(index);
        self.0.insert(index, position);
    }

    /// Forgets the turns from `index` on, and gives the position at which they began.
    fn undo(&mut self, index: u64) -> Option<usize> {
        self.0.range(index..).next()?;
        self.0.split_off(&index).into_values().next()
    }
}

/// A child that a session started.
struct Spawn {
    id: String,
    description: Option<String>,
    /// The call that started it, which only chatport records. Empty if there was none.
    call: Option<String>,
    /// The number of messages before it.
    position: usize,
}

/// What `summary.json` says.
#[derive(Default)]
pub struct Header {
    pub id: Option<String>,
    pub summary: Summary,
    /// Children and hidden sessions are not listed.
    pub is_unlisted: bool,
    /// Whether Grok itself has written the file.
    pub is_native: bool,
    branch: Option<String>,
}

impl Header {
    /// The header in a session's folder, unless it is missing or damaged.
    pub fn read(folder: &Path, notes: &mut Notes) -> Result<Option<Self>> {
        let path = folder.join(SUMMARY);
        let Some(mut file) = files::optional(files::open(&path))? else {
            return Ok(None);
        };
        let mut bytes = Vec::with_capacity(2048);
        file.read_to_end(&mut bytes).at(&path)?;
        let text = String::from_utf8_lossy(&bytes);
        let Ok(file) = serde_json::from_str::<SummaryFile>(&text) else {
            notes.add(Note::DamagedRecord);
            return Ok(None);
        };
        notes.add_if(
            Note::NewerFormat,
            file.chat_format_version.parse::<u64>() > Some(1),
        );
        let summary = Summary {
            title: [file.generated_title, file.session_summary]
                .into_iter()
                .find_map(|text| title::one_line(&text.string()?)),
            cwd: file.info.get(|info| info.cwd).string(),
            model: file.current_model_id.string(),
            created_at: file.created_at.noted(notes),
            updated_at: file
                .last_active_at
                .noted(notes)
                .or_else(|| file.updated_at.noted(notes)),
            kin: file.parent_session_id.string(),
            ..Summary::default()
        };
        Ok(Some(Self {
            id: file.info.get(|info| info.id).string(),
            summary,
            is_unlisted: file.hidden.is_true()
                || file
                    .session_kind
                    .string()
                    .is_some_and(|kind| kind.starts_with("subagent")),
            is_native: file.grok_home.0.is_some(),
            branch: file.head_branch.string(),
        }))
    }
}

/// Which of the two logs a file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    Chat,
    Updates,
}

impl LogKind {
    /// Judges by the first records of the file.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        /// What the rows of other clients have and Grok's never do.
        #[derive(serde::Deserialize)]
        struct Foreign {
            #[serde(rename = "timestamp", alias = "message")]
            mark: Option<serde::de::IgnoredAny>,
        }
        let mut lines = Lines::open(path)?;
        let notes = &mut Notes::default();
        for _ in 0..4 {
            let Some(line) = lines.next(notes)? else {
                break;
            };
            let has_update =
                |record: Notification| record.params.as_deref().unwrap_or(&record).update.is_some();
            let opens_chat = |row: Row| {
                matches!(row.kind(), RowKind::System | RowKind::User) && row.content.0.is_some()
            };
            if line.records(notes).any(has_update) {
                return Ok(Some(Self::Updates));
            }
            if line.records(notes).any(opens_chat)
                && line.records(notes).any(|row: Foreign| row.mark.is_none())
            {
                return Ok(Some(Self::Chat));
            }
        }
        Ok(None)
    }

    /// Reads this log of the session at `path`, which is its folder or a lone log.
    fn read(self, path: &Path, notes: &mut Notes) -> Result<Log> {
        let file = match path.is_file() {
            true if Self::of(path)? != Some(self) => return Ok(Log::default()),
            true => path.into(),
            false => path.join(if self == Self::Chat { CHAT } else { UPDATES }),
        };
        match (files::optional(Lines::open(&file))?, self) {
            (None, _) => Ok(Log::default()),
            (Some(lines), Self::Chat) => chat::read(lines, notes),
            (Some(lines), Self::Updates) => updates::read(lines, notes),
        }
    }
}

/// Both logs as one.
fn conversation(path: &Path, notes: &mut Notes) -> Result<Log> {
    let mut chat_notes = Notes::default();
    let (shown, live) = rayon::join(
        || LogKind::Updates.read(path, notes),
        || LogKind::Chat.read(path, &mut chat_notes),
    );
    notes.merge(&chat_notes);
    let mut shown = shown?;
    let live = live?;
    let recognized = shown.recognized || live.recognized;
    let spawns = if live.recognized && !shown.recognized {
        recorded_spawns(path)?
    } else {
        std::mem::take(&mut shown.spawns)
    };
    let mut messages = merge::merge(shown, live, path, notes);
    unframe_goals(&mut messages, notes);
    Ok(Log {
        messages,
        spawns,
        recognized,
        ..Log::default()
    })
}

fn unframe_goals(messages: &mut [Message], notes: &mut Notes) {
    for message in messages {
        if let Message::Input(
            input @ Input {
                author: Author::Human,
                ..
            },
        ) = message
            && let Some(Part::Text(text)) = input.parts.first_mut()
            && let Some(objective) = frames::unframe_goal(text)
        {
            *text = objective;
            notes.add(Note::InjectedText);
        }
    }
}

/// What a list shows. The logs are opened only for a session that has no title yet.
pub fn summary(path: &Path) -> Result<Option<Summary>> {
    let notes = &mut Notes::default();
    let Header {
        mut summary,
        is_unlisted,
        ..
    } = Header::read(path, notes)?.unwrap_or_default();
    if is_unlisted {
        return Ok(None);
    }
    if summary.title.is_none() {
        // The whole of both, since the first prompt may have been taken back.
        let messages = conversation(path, notes)?.messages;
        let Some(prompt) = messages.iter().find_map(Message::prompt) else {
            return Ok(None);
        };
        summary.title = title::from_messages(&messages);
        summary.created_at = summary.created_at.or(prompt.time);
    }
    summary.cwd = summary.cwd.or_else(|| paths::cwd_of(path));
    let written = || {
        [path.join(UPDATES), path.join(CHAT), path.into()]
            .iter()
            .find_map(|file| files::modified(file))
    };
    summary.updated_at = summary.updated_at.or_else(written);
    summary.stopped_at_limit = ends_at_limit(&path.join(UPDATES)).unwrap_or_default();
    Ok(Some(summary))
}

fn ends_at_limit(updates: &Path) -> Option<bool> {
    let tail = jsonl::tail_until(&mut File::open(updates).ok()?, 4 << 10, |_| true).ok()?;
    // No string holds these, since its quotes would be escaped there.
    let has = |line: &[u8], text: &str| memchr::memmem::find(line, text.as_bytes()).is_some();
    let last_turn = jsonl::last_first(&tail).find(|line| has(line, r#""turn_completed""#))?;
    Some(has(last_turn, r#""rate_limit""#))
}

/// The index that the session's next prompt has to have; none unless it has both logs.
pub fn next_prompt_index(folder: &Path) -> Result<Option<u64>> {
    let mut next = 0;
    for kind in [LogKind::Updates, LogKind::Chat] {
        let log = kind.read(folder, &mut Notes::default())?;
        if !log.recognized {
            return Ok(None);
        }
        next = next.max(log.turns.0.last_key_value().map_or(0, |(last, _)| last + 1));
    }
    Ok(Some(next))
}

pub fn member(path: &Path, id: &str, notes: &mut Notes) -> Result<Member<String>> {
    let header = Header::read(path, notes)?.unwrap_or_default();
    let Log {
        messages,
        spawns,
        recognized,
        ..
    } = conversation(path, notes)?;
    if !recognized {
        return Err(Error::unreadable(
            path,
            "no conversation of Grok Build is here",
        ));
    }
    let Summary {
        title,
        cwd,
        model,
        created_at,
        updated_at,
        ..
    } = header.summary;
    let mut session = Session {
        id: Some(id.into()),
        title,
        model: messages
            .iter()
            .rev()
            .find_map(|message| message.step()?.model.clone())
            .or(model),
        cwd: cwd.or_else(|| paths::cwd_of(path)),
        branch: header.branch,
        created_at,
        updated_at,
        messages,
        ..Session::default()
    };
    let child = |spawn: Spawn| Child {
        title: spawn.description,
        ..Child::of_call(spawn.id, spawn.call.filter(|call| !call.is_empty()))
    };
    let children = link(spawns, &session).into_iter().map(child).collect();
    unframe_results(&mut session, notes);
    Ok(Member { session, children })
}

/// The children that a session's `subagents` folder names, for when the updates are gone.
fn recorded_spawns(session: &Path) -> Result<Vec<Spawn>> {
    let mut folders = files::children(&session.join("subagents"))?;
    // The ids are UUIDs that sort by time.
    folders.sort_by(|a, b| a.name.cmp(&b.name));
    let spawns = folders.into_iter().map(|folder| {
        let bytes = files::read_within(session, &folder.path.join("meta.json")).unwrap_or_default();
        let meta: Update = serde_json::from_slice(&bytes).unwrap_or_default();
        let id = meta.child_session_id.string().unwrap_or(folder.name);
        Spawn {
            id,
            description: meta.description.string(),
            call: None,
            position: 0,
        }
    });
    Ok(spawns.collect())
}

/// Finds each child's call: the one whose result names it, else the next of the same description, as after a cancel.
fn link(mut spawns: Vec<Spawn>, session: &Session) -> Vec<Spawn> {
    let mut ids = HashSet::new();
    spawns.retain(|spawn| ids.insert(spawn.id.clone()));
    let mut by_child = HashMap::new();
    let mut by_description = HashMap::<_, VecDeque<_>>::new();
    for call in session
        .calls()
        .filter(|call| tools::is_subagent(&call.name))
    {
        match call
            .result
            .as_ref()
            .and_then(|result| frames::subagent_id(&result.text))
        {
            Some(child) => {
                by_child.entry(child).or_insert(&call.id);
            }
            None => {
                let description = call
                    .action
                    .as_ref()
                    .and_then(|action| action.text(Param::Description));
                by_description
                    .entry(description.map(ToString::to_string))
                    .or_default()
                    .push_back(&call.id);
            }
        }
    }
    for spawn in spawns.iter_mut().filter(|spawn| spawn.call.is_none()) {
        let described = || by_description.get_mut(&spawn.description)?.pop_front();
        spawn.call = by_child.remove(&*spawn.id).or_else(described).cloned();
    }
    spawns
}

fn unframe_results(session: &mut Session, notes: &mut Notes) {
    for call in session.calls_mut() {
        let Some(result) = &mut call.result else {
            continue;
        };
        if tools::is_shell(&call.name) {
            frames::unframe_output(result);
        } else if tools::is_subagent(&call.name)
            && let Some(report) = frames::unframe_report(&result.text)
        {
            result.text = report;
        }
        result.is_error |= result.exit_code.is_some_and(|code| code != 0);
        let text = result.text.escaped();
        notes.add_if(
            Note::PartialResult,
            text == frames::ERASED || text.starts_with("[truncated: showing "),
        );
    }
}
