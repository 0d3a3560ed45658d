//! The rules that DSH holds a log to. Each is checked while a log is written, and again by `--validate`.

use std::fs;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::end::End;
use crate::Result;
use crate::client::kit::rules::{Verdict, require};
use crate::clients::dsh::data::{Block, BlockType, Message, Span, Stepped};
use crate::clients::dsh::paths::{self, LogName, home_of};
use crate::clients::dsh::records::{Body, Event, Header, SurfaceOp};
use crate::clients::dsh::surface::Surface;
use crate::error::At;
use crate::storage::jsonl::Lines;
use crate::ucf::{Notes, Raw};

/// How far a call of the open step is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// It is in the reply, with this hash of its name and arguments.
    Asked(u64),
    Started,
}

/// Follows a log from its header to its end.
#[derive(Default)]
pub struct Checker {
    version: u32,
    seq: u64,
    /// The numbers of the newest turn and step, and whether each is open.
    turn: u64,
    step: u64,
    in_turn: bool,
    in_step: bool,
    open_calls: FxHashMap<String, Progress>,
    used_ids: FxHashSet<u64>,
    surface: Surface<u64>,
    head: Option<u64>,
    compacting: bool,
    /// What the open compaction's summary says that it covers.
    shadowed: Option<(Span, Vec<u64>)>,
}

impl Checker {
    /// Checks a header against the log's path. A mismatch here makes DSH list no session at all.
    pub fn new<T>(header: &Header<T>, log: &Path) -> Result<Self, String> {
        let lies_in = |levels, name: String| {
            log.ancestors()
                .nth(levels)
                .is_some_and(|folder| folder.ends_with(name))
        };
        let cwd = header.cwd.as_deref().unwrap_or_default();
        require(
            LogName::of(log).is_some_and(|name| name.version == header.version),
            "the file names another version",
        )?;
        require(
            lies_in(1, paths::escape(&header.id)),
            "the folder is not named after the session's id",
        )?;
        require(
            lies_in(2, paths::project_key(cwd)),
            "the project folder is not the one of the session's cwd",
        )?;
        require(
            header.delegation_depth.is_some(),
            "the header has no delegationDepth",
        )?;
        require(
            header.is_seeded.is_some() == (header.version >= 2),
            "isSeeded belongs in every header from v2 on",
        )?;
        Ok(Self {
            version: header.version,
            ..Self::default()
        })
    }

    /// Follows a log from its end on.
    pub fn after(end: &End, version: u32) -> Self {
        let mut surface = Surface::default();
        for &seq in end.head.iter().chain(&end.context) {
            surface.append(Some(seq), seq);
        }
        Self {
            version,
            seq: end.next_seq,
            turn: end.last_turn,
            surface,
            head: end.head,
            ..Self::default()
        }
    }

    pub fn event<T>(&mut self, event: &Event<T>) -> Verdict {
        let Some(seq) = event.seq else { return Ok(()) };
        require(seq == self.seq, "seq has a gap")
            .and_then(|()| self.order(&event.body))
            .and_then(|()| self.context(event, seq))
            .map_err(|fault| format!("event {seq} ({}): {fault}", event.body.name()))?;
        self.seq += 1;
        Ok(())
    }

    pub fn finish(&self) -> Verdict {
        require(
            !self.in_turn && !self.compacting,
            "the log ends inside a turn or a compaction",
        )
    }

    fn order(&mut self, body: &Body) -> Verdict {
        let in_step = |turn, step| {
            require(
                self.in_step && (turn, step) == (self.turn, self.step),
                "it is outside its step",
            )
        };
        let open_turn = self.in_turn.then_some(self.turn);
        match body {
            Body::TurnStart(place) => {
                require(
                    !self.in_turn && !self.compacting && place.turn == self.turn + 1,
                    "it is not the next turn",
                )?;
                (self.turn, self.step, self.in_turn) = (place.turn, 0, true);
            }
            Body::TurnEnd(end) => {
                require(
                    open_turn == Some(end.turn) && !self.in_step,
                    "its turn is not open, or a step still is",
                )?;
                self.in_turn = false;
            }
            Body::StepStart(place) => {
                let is_next = open_turn == Some(place.turn)
                    && !self.in_step
                    && place.step == Some(self.step + 1);
                require(is_next, "it is not the next step")?;
                (self.step, self.in_step) = (self.step + 1, true);
            }
            Body::StepEnd(place) => {
                in_step(place.turn, place.step.unwrap_or_default())?;
                require(self.open_calls.is_empty(), "a call has no result")?;
                self.in_step = false;
            }
            Body::Input(_) => {
                require(self.in_step || self.compacting, "it is outside any step")?;
                require(
                    self.open_calls.is_empty(),
                    "it parts a call from its result",
                )?;
            }
            Body::System(Stepped { turn, step, .. }) => in_step(*turn, *step)?,
            Body::Reply(reply) => {
                in_step(reply.turn, reply.step)?;
                for block in &reply.message.content {
                    self.ask(block)?;
                }
            }
            Body::Call(call) => {
                in_step(call.turn, call.step)?;
                let progress = self
                    .open_calls
                    .get_mut(&*call.call_id)
                    .map(|p| std::mem::replace(p, Progress::Started));
                require(
                    progress == Some(asked(&call.name, call.arguments)),
                    "the reply holds no such call",
                )?;
            }
            Body::Result(result) => {
                in_step(result.turn, result.step)?;
                let progress = self.open_calls.remove(result.message.result().0);
                require(
                    progress == Some(Progress::Started),
                    "it answers no call that was started",
                )?;
            }
            Body::CompactionStart(bracket) | Body::CompactionEnd(bracket) => {
                let starts = matches!(body, Body::CompactionStart(_));
                require(
                    self.compacting != starts && self.shadowed.is_none(),
                    "the compaction is not whole",
                )?;
                require(
                    bracket.turn == open_turn && self.open_calls.is_empty(),
                    "it is not between steps of its turn",
                )?;
                self.compacting = starts;
            }
            Body::Summary(summary) => {
                require(self.compacting, "it is outside a compaction")?;
                self.shadowed = Some((summary.shadowed_range, summary.shadowed_seqs.clone()));
            }
            Body::Title(title) => require(!title.title.is_blank(), "the title is blank")?,
            Body::Unknown => return Err("DSH does not know this type".into()),
            _ => {}
        }
        Ok(())
    }

    fn ask(&mut self, block: &Block) -> Verdict {
        require(block.r#type != BlockType::Image, "a reply holds an image")?;
        if block.r#type == BlockType::ToolCall {
            let id = block.id.as_deref().unwrap_or_default();
            require(
                !id.is_empty() && self.used_ids.insert(xxh3_64(id.as_bytes())),
                "a call's id is empty or used twice",
            )?;
            self.open_calls.insert(
                id.into(),
                asked(block.name.as_deref().unwrap_or_default(), block.arguments),
            );
        }
        Ok(())
    }

    fn context<T>(&mut self, event: &Event<T>, seq: u64) -> Verdict {
        require(
            message(&event.body).is_some() == event.surface_op.is_some(),
            "only messages have a surfaceOp, and all do",
        )?;
        let Some(op) = event.surface_op else {
            return Ok(());
        };
        if matches!(event.body, Body::System(_)) {
            self.head.get_or_insert(seq);
        }
        // Without it the session resumes once, and is then corrupt for good.
        require(
            self.version < 3 || self.head.is_some(),
            "no system message comes first",
        )?;
        let Some(span) = SurfaceOp::span(op) else {
            self.surface.append(Some(seq), seq);
            return Ok(());
        };
        let covered = self
            .surface
            .replace(span, Some(seq), seq)
            .ok_or("what it replaces is not in the context")?;
        require(
            covered.first() != self.head.as_ref(),
            "it covers the system message",
        )?;
        require(
            self.shadowed.take() == Some((span, covered)),
            "it covers other events than its summary says",
        )
    }
}

fn asked(name: &str, arguments: Option<&Raw>) -> Progress {
    Progress::Asked(
        xxh3_64(name.as_bytes()).rotate_left(1)
            ^ xxh3_64(arguments.map_or("", Raw::get).as_bytes()),
    )
}

pub fn message<'e, 'a>(body: &'e Body<'a>) -> Option<&'e Message<'a>> {
    match body {
        Body::Input(message) => Some(message),
        Body::System(one) | Body::Developer(one) | Body::Reply(one) | Body::Result(one) => {
            Some(&one.message)
        }
        _ => None,
    }
}

/// Checks a log as it was written, up to the first broken rule.
pub fn file(log: &Path) -> Result<Verdict> {
    let notes = &mut Notes::default();
    let mut lines = Lines::open(log)?;
    let first = lines
        .next(notes)?
        .map(|line| line.as_str().to_owned())
        .unwrap_or_default();
    let started = Header::parse(&first)
        .ok_or("the header is missing".into())
        .and_then(|h| Checker::new(&h, log));
    let mut checker = match started {
        Ok(checker) => checker,
        Err(fault) => return Ok(Err(fault)),
    };
    let mut verdict = require(
        first_frame_size(log)?.is_none_or(|size| size == first.len() + 1),
        "the header shares its frame",
    );
    while verdict.is_ok() {
        let Some(line) = lines.next(notes)? else {
            break;
        };
        verdict = line
            .records::<Event>(notes)
            .try_for_each(|event| checker.event(&event).and(images(&event, log)));
    }
    Ok(require(*notes == Notes::default(), "a line is damaged")
        .and(verdict)
        .and_then(|()| checker.finish()))
}

fn first_frame_size(log: &Path) -> Result<Option<usize>> {
    if LogName::of(log).is_some_and(|name| !name.compressed) {
        return Ok(None);
    }
    let mut frame = zstd::Decoder::new(fs::File::open(log).at(log)?)
        .at(log)?
        .single_frame();
    Ok(Some(
        std::io::copy(&mut frame, &mut std::io::sink()).at(log)? as usize,
    ))
}

/// An image whose bytes are missing makes every later turn fail.
fn images(event: &Event, log: &Path) -> Verdict {
    let blocks = message(&event.body)
        .map(|message| message.result().1)
        .unwrap_or_default();
    blocks
        .iter()
        .filter_map(|block| block.attachment.as_deref())
        .try_for_each(|image| {
            let path = home_of(log).and_then(|home| paths::attachment(home, &image.attachment_id));
            require(
                path.is_some_and(|path| path.is_file()),
                "an image's bytes are missing",
            )
        })
}
