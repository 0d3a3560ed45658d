//! One rollout file: its name, its header, and the files that hold its earlier history.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::paths::plain_path;
use super::records::Channel;
use crate::Result;
use crate::client::kit::fields::Field;
use crate::storage::files;
use crate::storage::jsonl::Lines;
use crate::ucf::{Note, Notes, RawTime, Timestamp};

/// The ids in a rollout's file name.
pub struct Name<'a> {
    pub thread: &'a str,
    /// The same as `thread`, except in a file that a revert started.
    pub rollout: &'a str,
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let stem = name
            .strip_suffix(".zst")
            .unwrap_or(name)
            .strip_suffix(".jsonl")?
            .strip_prefix("rollout-")?;
        let ids = stem.get("2026-03-04T10-00-00".len()..)?.strip_prefix('-')?;
        let (thread, rollout) = ids.split_once('_').unwrap_or((ids, ids));
        // Not "rollout-… copy.jsonl" and the like, which Codex does not list either.
        let is_id = |id: &str| {
            !id.is_empty()
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        (is_id(thread) && is_id(rollout)).then_some(Self { thread, rollout })
    }

    pub fn of(path: &'a Path) -> Option<Self> {
        Self::parse(path.file_name()?.to_str()?)
    }
}

/// The first line of a rollout.
#[derive(Default)]
pub struct Header {
    pub id: Option<String>,
    pub time: Option<Timestamp>,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub provider: Option<String>,
    /// Whether the lines are response items with no envelope, as in 0.20.
    pub bare: bool,
    pub paginated: bool,
    pub subagent: bool,
    /// The thread that started a subagent.
    pub parent: Option<String>,
    /// A subagent's name.
    pub task: Option<String>,
    /// Where a subagent's own records start, after those copied from its parent.
    pub own_from: Option<u64>,
    pub forked: bool,
    pub forked_from: Option<String>,
    base: Option<Base>,
}

#[derive(Deserialize)]
struct Base {
    /// In spite of its name, the id of a rollout.
    thread_id: String,
    end_ordinal_exclusive: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Meta<'a> {
    #[serde(rename = "type")]
    channel: Option<Channel>,
    payload: Option<Box<Meta<'a>>>,
    id: Field<'a>,
    timestamp: RawTime<'a>,
    cwd: Field<'a>,
    git: Field<'a>,
    originator: Field<'a>,
    cli_version: Field<'a>,
    source: Field<'a>,
    model_provider: Field<'a>,
    history_mode: Field<'a>,
    history_base: Field<'a>,
    forked_from_id: Field<'a>,
    agent_path: Field<'a>,
    agent_nickname: Field<'a>,
    subagent_history_start_ordinal: Field<'a>,
}

impl Header {
    /// Whether its history begins in another file.
    pub fn is_continued(&self) -> bool {
        self.base.is_some()
    }

    fn of(line: Meta, text: &str, notes: &mut Notes) -> Option<Self> {
        #[derive(Deserialize)]
        struct Git {
            branch: Option<String>,
        }
        let bare = line.channel.is_none() && text.contains(r#""instructions""#);
        let meta = if bare {
            line
        } else {
            *line
                .payload
                .filter(|_| line.channel == Some(Channel::SessionMeta))?
        };
        let task = meta
            .agent_path
            .string()
            .and_then(|path| Some(path.rsplit_once('/')?.1.to_owned()));
        let ours = meta.originator.parse() == Some(super::ORIGINATOR);
        notes.set_release((!ours).then(|| meta.cli_version.word()));
        Some(Self {
            id: Some(meta.id.string()?),
            time: meta.timestamp.noted(notes),
            cwd: meta
                .cwd
                .string()
                .filter(|cwd| !cwd.is_empty())
                .map(|cwd| plain_path(&cwd)),
            branch: meta.git.parse().and_then(|git: Git| git.branch),
            provider: meta.model_provider.string(),
            bare,
            paginated: meta.history_mode.parse() == Some("paginated"),
            subagent: meta.source.source().starts_with('{')
                && meta.source.source().contains(r#""subagent""#),
            parent: meta.source.find(r#""parent_thread_id""#).string(),
            task: task
                .filter(|_| !ours)
                .or_else(|| meta.agent_nickname.string()),
            own_from: meta.subagent_history_start_ordinal.parse(),
            forked: meta.forked_from_id.0.is_some(),
            forked_from: meta.forked_from_id.string(),
            base: meta.history_base.parse(),
        })
    }
}

/// A header without the system prompt, which is nearly all of its bytes and slow to parse for its many escapes.
fn without_instructions(line: &str) -> Cow<'_, str> {
    const OPENING: &str = r#""base_instructions":{"text":""#;
    let cut = line.find(OPENING).and_then(|start| {
        let (head, rest) = line.split_at(start + OPENING.len());
        let is_end = |&at: &usize| {
            rest[..at]
                .bytes()
                .rev()
                .take_while(|byte| *byte == b'\\')
                .count()
                % 2
                == 0
        };
        Some(
            [
                head,
                &rest[memchr::memchr_iter(b'"', rest.as_bytes()).find(is_end)?..],
            ]
            .concat(),
        )
    });
    cut.map_or(line.into(), Cow::Owned)
}

/// An open rollout.
pub struct Rollout {
    pub header: Header,
    /// The lines after the header.
    pub lines: Lines<'static>,
}

/// A file that holds earlier history, up to but not including an ordinal.
pub struct Earlier {
    pub path: PathBuf,
    pub end: u64,
    /// Whether the thread itself went on there, so that the rest was undone. A fork's original keeps its rest.
    pub is_reverted: bool,
}

impl Rollout {
    pub fn open(path: &Path, notes: &mut Notes) -> Result<Self> {
        const MAX_LEADING_LINES: usize = 8;
        let mut lines = Lines::open(path)?;
        for _ in 0..MAX_LEADING_LINES {
            let Some(line) = lines.next(notes)? else {
                break;
            };
            if !line.as_str().contains('{') {
                notes.add(Note::DamagedRecord);
                continue;
            }
            let text = without_instructions(line.as_str());
            if let Some(header) = serde_json::from_str(&text)
                .ok()
                .and_then(|meta| Header::of(meta, &text, notes))
            {
                return Ok(Self { header, lines });
            }
            // The line is damaged or no header, so it is read again with the rest. A later header would be a parent's.
            let salvaged = line
                .records(&mut Notes::default())
                .find_map(|meta| Header::of(meta, &text, notes));
            return Ok(Self {
                header: salvaged.unwrap_or_default(),
                lines: Lines::open(path)?,
            });
        }
        Ok(Self {
            header: Header::default(),
            lines,
        })
    }

    /// The files that come before this one, oldest first. `locate` finds a rollout by its id.
    pub fn earlier(
        &mut self,
        path: &Path,
        locate: impl Fn(&str) -> Result<Option<PathBuf>>,
        notes: &mut Notes,
    ) -> Result<Vec<Earlier>> {
        const LONGEST_CHAIN: usize = 4096;
        let mut chain = Vec::<Earlier>::new();
        let mut seen = HashSet::new();
        let mut next = self.header.base.take();
        while let Some(base) = next {
            let unseen = |found: &PathBuf| {
                found != path && chain.len() < LONGEST_CHAIN && seen.insert(found.clone())
            };
            let found = locate(&base.thread_id)?.filter(unseen);
            let opened = found
                .as_ref()
                .map(|found| files::optional(Self::open(found, &mut Notes::default())));
            let (Some(path), Some(Self { header, .. })) = (found, opened.transpose()?.flatten())
            else {
                notes.add(Note::MissingHistory);
                break;
            };
            let is_reverted = header.id == self.header.id;
            if is_reverted {
                self.header.time = header.time.or(self.header.time);
            }
            let end = base
                .end_ordinal_exclusive
                .min(chain.last().map_or(u64::MAX, |later| later.end));
            chain.push(Earlier {
                path,
                end,
                is_reverted,
            });
            next = header.base;
        }
        chain.reverse();
        Ok(chain)
    }
}

/// What the last lines of a rollout say.
#[derive(Default)]
pub struct Ending {
    pub time: Option<Timestamp>,
    pub ordinal: Option<u64>,
    pub is_at_limit: bool,
}

impl Ending {
    /// A packed rollout has no end that can be read alone.
    pub fn of(path: &Path) -> Self {
        #[derive(Deserialize)]
        struct Stamped<'a> {
            #[serde(borrow)]
            timestamp: RawTime<'a>,
            ordinal: Option<u64>,
        }
        let is_plain = path.extension().is_some_and(|kind| kind == "jsonl");
        let mut ending = Self::default();
        let Some(mut lines) = is_plain.then(|| Lines::tail(path, 4 << 10).ok()).flatten() else {
            return ending;
        };
        let mut last = String::new();
        while let Ok(Some(line)) = lines.next(&mut Notes::default()) {
            let line = line.as_str();
            // No string holds these, since its quotes would be escaped there.
            let has = |text: &str| memchr::memmem::find(line.as_bytes(), text.as_bytes()).is_some();
            if has(r#""task_complete""#) || has(r#""task_started""#) {
                ending.is_at_limit =
                    has(r#""usage_limit_exceeded""#) || has(r#""http_status_code":429"#);
            }
            line.clone_into(&mut last);
        }
        match serde_json::from_str::<Stamped>(&last) {
            Ok(Stamped { timestamp, ordinal }) => {
                (ending.time, ending.ordinal) = (timestamp.time(), ordinal)
            }
            // A line that is still being written.
            Err(_) => {
                let leading = last
                    .strip_prefix(r#"{"timestamp":""#)
                    .and_then(|rest| rest.split_once('"'));
                ending.time = leading.and_then(|(time, _)| Timestamp::parse(time));
            }
        }
        ending
    }
}
