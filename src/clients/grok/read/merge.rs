//! Joins the two logs. The updates give the history; the chat adds what only the model was sent.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Log, chat};
use crate::clients::grok::frames;
use crate::ucf::{Author, Block, Call, Compaction, Input, Message, Note, Notes, Step, Timestamp};

/// How far past the last match a message is looked for in the other log. Each numbered prompt aligns them anew.
const LOOKAHEAD: usize = 8;

struct Merged<'a> {
    messages: Vec<Message>,
    /// The messages of the updates that have not been placed yet.
    shown: std::vec::IntoIter<Message>,
    /// The position of the first of them in the updates.
    cursor: usize,
    checkpoints: BTreeMap<usize, String>,
    folder: &'a Path,
}

/// What a compaction leaves at the head of the chat.
struct Head {
    /// Copies of the messages that stay in front of the summary.
    kept: Vec<Message>,
    compaction: Compaction,
}

impl Head {
    fn take_from(chat: &mut Vec<Message>) -> Option<Self> {
        let position = chat
            .iter()
            .position(|message| message.compaction().is_some())?;
        let mut kept: Vec<_> = chat.drain(..=position).collect();
        let Some(Message::Compaction(compaction)) = kept.pop() else {
            return None;
        };
        Some(Self { kept, compaction })
    }
}

pub fn merge(shown: Log, mut live: Log, folder: &Path, notes: &mut Notes) -> Vec<Message> {
    let head = Head::take_from(&mut live.messages);
    let skipped = head.as_ref().map_or(0, |head| head.kept.len() + 1);
    // From a prompt's position in what is left of the chat to its position in the updates.
    let prompts: BTreeMap<usize, usize> = (live.turns.0.iter())
        .filter_map(|(index, position)| {
            Some((position.checked_sub(skipped)?, *shown.turns.0.get(index)?))
        })
        .collect();
    let mut merged = Merged {
        messages: Vec::with_capacity(shown.messages.len().max(live.messages.len())),
        shown: shown.messages.into_iter(),
        cursor: 0,
        checkpoints: shown.checkpoints,
        folder,
    };
    if let Some(head) = head {
        let marker = merged
            .shown
            .as_slice()
            .iter()
            .rposition(|message| message.compaction().is_some());
        let end = marker
            .or_else(|| prompts.values().next().copied())
            .unwrap_or(merged.shown.len());
        merged.take_until(end, notes);
        notes.add_if(Note::MissingHistory, end == 0);
        let time = marker.and_then(|_| merged.take()?.time());
        merged.compact(head, time);
    }
    for (position, message) in live.messages.into_iter().enumerate() {
        let numbered = prompts
            .get(&position)
            .copied()
            .filter(|&twin| twin >= merged.cursor);
        match numbered.or_else(|| merged.find(&message)) {
            Some(twin) => {
                merged.take_until(twin, notes);
                let shown = merged.take();
                merged
                    .messages
                    .extend(shown.map(|shown| combine(shown, message)));
            }
            None if merged.is_rebuilt(&message) => {}
            None => merged.messages.push(message),
        }
    }
    merged.take_until(usize::MAX, notes);
    merged.messages
}

impl Merged<'_> {
    fn take(&mut self) -> Option<Message> {
        self.shown.next().inspect(|_| self.cursor += 1)
    }

    /// Places the messages that only the updates have, up to position `end`.
    fn take_until(&mut self, end: usize, notes: &mut Notes) {
        while self.cursor < end
            && let Some(message) = self.take()
        {
            if let Message::Compaction(compaction) = &message {
                let file = self.checkpoints.get(&(self.cursor - 1));
                match file.and_then(|file| {
                    Head::take_from(&mut chat::read_checkpoint(self.folder, file)?)
                }) {
                    Some(head) => {
                        self.compact(head, compaction.time);
                        continue;
                    }
                    None => notes.add(Note::MissingHistory),
                }
            }
            self.messages.push(message);
        }
    }

    /// Places a compaction, which refers to the originals of the messages that it kept.
    fn compact(&mut self, head: Head, time: Option<Timestamp>) {
        const SEARCHED: usize = 256;
        let end = self.messages.len();
        let last_prompt = self
            .messages
            .iter()
            .rposition(|message| message.prompt().is_some());
        let mut kept_before: Vec<usize> = Vec::new();
        for copy in head.kept {
            let start = kept_before
                .last()
                .map_or(0, |last| last + 1)
                .max(end.saturating_sub(SEARCHED));
            let original = (start..end)
                .rev()
                .find(|&position| same(&self.messages[position], &copy));
            let original = original
                .or(last_prompt.filter(|_| copy.prompt().is_some() && kept_before.is_empty()));
            kept_before.push(original.unwrap_or_else(|| {
                self.messages.push(copy);
                self.messages.len() - 1
            }));
        }
        self.messages.push(Message::Compaction(Compaction {
            time,
            kept_before,
            ..head.compaction
        }));
    }

    /// The position in the updates of a message of the chat.
    fn find(&self, live: &Message) -> Option<usize> {
        // The chat has nothing of a response that was stopped while it streamed.
        if live.step().is_some_and(|step| step.blocks.is_empty()) {
            return self.shown.as_slice().first()?.step().map(|_| self.cursor);
        }
        // The chat may open with rows that are older than all updates: a fork's inheritance, or another tool's import.
        let reach = if self.cursor == 0
            && live
                .step()
                .is_some_and(|step| step.calls().next().is_none())
        {
            1
        } else {
            LOOKAHEAD
        };
        self.shown
            .as_slice()
            .iter()
            .take(reach)
            .position(|shown| same(shown, live))
            .map(|ahead| self.cursor + ahead)
    }

    /// A rewind in a compacted session rebuilds the chat with each turn's texts run together, and without its calls.
    fn is_rebuilt(&self, live: &Message) -> bool {
        let is_bare =
            |step: &Step| step.model.is_none() && matches!(step.blocks[..], [Block::Text(_)]);
        live.step().is_some_and(is_bare)
            && self
                .shown
                .as_slice()
                .first()
                .and_then(Message::step)
                .is_some()
    }
}

fn same(shown: &Message, live: &Message) -> bool {
    match (shown, live) {
        (Message::Input(shown), Message::Input(live)) => {
            let is_command = |input: &Input| {
                input.author == Author::Harness
                    && input
                        .texts()
                        .any(|text| text.escaped().starts_with(frames::USER_COMMAND))
            };
            shown.text() == live.text() || is_command(shown) && is_command(live)
        }
        (Message::Step(shown), Message::Step(live)) => {
            match (shown.calls().next(), live.calls().next()) {
                (Some(first), Some(_)) if live.calls().any(|call| call.id == first.id) => true,
                (Some(_), Some(first)) => shown.calls().any(|call| call.id == first.id),
                _ => {
                    live.texts().next().is_some() && shown.text() == live.text()
                        || shown.blocks == live.blocks
                }
            }
        }
        _ => false,
    }
}

fn combine(shown: Message, live: Message) -> Message {
    match (shown, live) {
        (Message::Step(shown), Message::Step(live)) => Message::Step(combine_steps(shown, live)),
        (Message::Input(mut shown), Message::Input(live)) => {
            if live.author != Author::Human {
                shown.author = live.author;
            }
            if shown.files().next().is_none() {
                shown.parts.extend(live.files().cloned().map(Into::into));
            }
            Message::Input(shown)
        }
        (shown, _) => shown,
    }
}

fn combine_steps(mut shown: Step, live: Step) -> Step {
    shown.model = live.model.or(shown.model);
    shown.interrupted |= live.interrupted;
    let has_text = shown.texts().next().is_some();
    let has_reasoning = shown
        .blocks
        .iter()
        .any(|block| matches!(block, Block::Reasoning(_)));
    let mut missing = Vec::new();
    let mut twins = HashMap::new();
    for (position, block) in shown.blocks.iter().enumerate().rev() {
        if let Block::Call(call) = block {
            twins
                .entry(call.id.clone())
                .or_insert_with(Vec::new)
                .push(position);
        }
    }
    for block in live.blocks {
        match block {
            Block::Text(_) if has_text => {}
            Block::Reasoning(_) if has_reasoning => {}
            Block::Call(call) => match twins
                .get_mut(&call.id)
                .and_then(Vec::pop)
                .map(|twin| &mut shown.blocks[twin])
            {
                Some(Block::Call(twin)) => combine_calls(twin, *call),
                _ => shown.blocks.push(Block::Call(call)),
            },
            words => missing.push(words),
        }
    }
    shown.blocks.splice(..0, missing);
    shown
}

fn combine_calls(shown: &mut Call, live: Call) {
    // Only the updates have the whole list after a call that changed some of its todos.
    let todos = shown
        .action
        .take()
        .filter(|action| !action.todos().is_empty());
    (shown.name, shown.args, shown.action) = (live.name, live.args, live.action.or(todos));
    match (&mut shown.result, live.result) {
        (Some(shown), Some(live)) if live.text.escaped() != frames::ERASED => {
            shown.text = live.text;
            if !live.files.is_empty() {
                shown.files = live.files;
            }
        }
        (unanswered @ None, live) => *unanswered = live,
        _ => {}
    }
}
