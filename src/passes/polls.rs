//! Calls that only read more of a running command. Other agents wait for a command, so its output becomes one result.
//!
//! They are known by their shape rather than by their source, since a session may have been ported before.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::calls::MAX_RESULT_BYTES;
use crate::ucf::{Block, Call, Message, Note, Notes, Session, Text, ToolResult};

const PROCESS: &str = "Process running with session ID ";
const SCRIPT: &str = "Script running with cell ID ";
const LATER: &str =
    "[The command was still running. The rest was read after some of the calls below.]";

/// A call that asks for more output.
struct Poll {
    /// The line that opens the results of what it polls, for as long as that runs.
    status: String,
    typed: Text,
}

/// Reads one sort of poll.
type Recognise = fn(&Call) -> Option<Poll>;

impl Poll {
    fn of_script(call: &Call) -> Option<Self> {
        #[derive(Deserialize)]
        struct Wait {
            cell_id: String,
        }
        let Wait { cell_id } = (call.name == "wait").then(|| call.args.parse())??;
        Some(Self {
            status: format!("{SCRIPT}{cell_id}"),
            typed: Text::default(),
        })
    }

    fn of_process(call: &Call) -> Option<Self> {
        #[derive(Deserialize)]
        struct WriteStdin {
            session_id: u64,
            chars: Option<Text>,
        }
        let WriteStdin { session_id, chars } =
            (call.name == "write_stdin").then(|| call.args.parse())??;
        Some(Self {
            status: format!("{PROCESS}{session_id}"),
            typed: chars.unwrap_or_default(),
        })
    }
}

/// A command that outlived its call.
struct Running<'a> {
    result: &'a mut ToolResult,
    /// The position of its step.
    step: usize,
    /// All its output so far, escaped.
    output: String,
    is_marked_later: bool,
}

impl Running<'_> {
    fn add_line(&mut self, line: &Text) {
        if !self.output.is_empty() && !self.output.ends_with("\\n") {
            self.output += "\\n";
        }
        self.output.extend([line.escaped(), "\\n"]);
    }

    /// For a command whose end is not known. The status stays, since later polls name it.
    fn leave(self, status: &str) {
        self.result.text = Text::from_escaped(&[status, "\\n", &self.output]);
    }

    fn finish(self, last: &ToolResult) {
        self.result.text = Text::from_escaped(&[&self.output]);
        self.result.exit_code = last.exit_code;
        self.result.is_error = last.is_error;
    }
}

/// Moves what polls read into the result of the call that started the command, within one turn. Steps may be left empty.
pub(super) fn fold(session: &mut Session, notes: &mut Notes) {
    // Scripts first, since a script may itself poll a process.
    fold_all(session, Poll::of_script, notes);
    fold_all(session, Poll::of_process, notes);
}

fn fold_all(session: &mut Session, recognise: Recognise, notes: &mut Notes) {
    if !session.calls().any(|call| recognise(call).is_some()) {
        return;
    }
    let starters: FxHashSet<&str> = session
        .children
        .iter()
        .filter_map(|child| child.parent_call.as_deref())
        .collect();
    let is_within_turn =
        |_: &Message, next: &Message| next.prompt().is_none() && next.compaction().is_none();
    for turn in session.messages.chunk_by_mut(is_within_turn) {
        let folded = fold_turn(turn, recognise, &starters);
        notes.add_many(
            Note::PollFolded,
            folded.iter().filter(|&&is_folded| is_folded).count(),
        );
        remove(turn, folded);
    }
}

/// What a step said beside its polls joins the next step, since some providers refuse two replies in a row.
fn remove(turn: &mut [Message], folded: Vec<bool>) {
    let mut folded = folded.into_iter();
    let mut said = Vec::new();
    let mut messages = turn.iter_mut().peekable();
    while let Some(message) = messages.next() {
        let Some(step) = message.step_mut() else {
            continue;
        };
        let had_calls = step.calls().next().is_some();
        step.blocks
            .retain(|block| !matches!(block, Block::Call(_)) || folded.next() != Some(true));
        let only_polled = had_calls && step.calls().next().is_none();
        said.append(&mut step.blocks);
        let joins_next =
            only_polled && !step.interrupted && matches!(messages.peek(), Some(Message::Step(_)));
        if !joins_next {
            step.blocks = std::mem::take(&mut said);
        }
    }
}

/// Says of each call whether it was folded.
fn fold_turn(turn: &mut [Message], recognise: Recognise, starters: &FxHashSet<&str>) -> Vec<bool> {
    let mut running: FxHashMap<String, Running> = FxHashMap::default();
    let mut folded = Vec::new();
    let mut last_work = 0;
    for (position, step) in turn.iter_mut().filter_map(Message::step_mut).enumerate() {
        for call in step.calls_mut() {
            if let Some(poll) = recognise(call) {
                let read = call
                    .result
                    .as_ref()
                    .filter(|_| !starters.contains(&*call.id));
                folded.push(take_in(&mut running, poll, read, last_work));
                continue;
            }
            folded.push(false);
            last_work = position;
            let Some(result) = &mut call.result else {
                continue;
            };
            if let Some((status, output)) = split_status(&result.text) {
                let status = status.to_owned();
                let command = Running {
                    output: output.into(),
                    result,
                    step: position,
                    is_marked_later: false,
                };
                if let Some(earlier) = running.insert(status.clone(), command) {
                    earlier.leave(&status);
                }
            }
        }
    }
    for (status, command) in running {
        command.leave(&status);
    }
    folded
}

/// Adds what a poll read to its command, unless that would lose something. `last_work` is the step of the latest other call.
fn take_in(
    running: &mut FxHashMap<String, Running>,
    poll: Poll,
    read: Option<&ToolResult>,
    last_work: usize,
) -> bool {
    let Some(mut command) = running.remove(&poll.status) else {
        return false;
    };
    let fits = |read: &&ToolResult| {
        command.output.len() + poll.typed.len() + read.text.len() < MAX_RESULT_BYTES / 8 * 7
    };
    // An error with no exit code is the poll's own.
    let Some(read) = read
        .filter(|read| !read.is_error || read.exit_code.is_some())
        .filter(fits)
    else {
        command.leave(&poll.status);
        return false;
    };
    if last_work > command.step && !std::mem::replace(&mut command.is_marked_later, true) {
        command.add_line(&LATER.into());
    }
    if !poll.typed.is_empty() {
        command.add_line(&format!("[Typed into the command: {}]", poll.typed.raw()).into());
    }
    let more = split_status(&read.text)
        .filter(|(status, _)| *status == poll.status)
        .map(|(_, output)| output);
    command.output += more.unwrap_or(read.text.escaped());
    command.result.files.extend(read.files.iter().cloned());
    command.result.time = read.time.or(command.result.time);
    // A script may print a process's output without its status.
    if more.is_none() && (read.exit_code.is_some() || poll.status.starts_with(SCRIPT)) {
        command.finish(read);
    } else {
        running.insert(poll.status, command);
    }
    true
}

/// The first line of an output, if it says that the command still runs, and the rest. Both are escaped.
fn split_status(output: &Text) -> Option<(&str, &str)> {
    let output = Some(output.escaped())
        .filter(|output| output.starts_with(PROCESS) || output.starts_with(SCRIPT))?;
    Some(
        crate::ucf::line_ends(output)
            .next()
            .map_or((output, ""), |end| (&output[..end], &output[end + 2..])),
    )
}
