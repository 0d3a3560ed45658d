//! Prompts typed while a turn ran. Releases that log no attachments have no other copy of them.
//!
//! The queue holds notices and commands too, its lines seldom say which entry they close, and some entries are never
//! closed. So it is kept in step with the tree.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::nodes::{Body, Key, Role};
use super::records::{self, Content, Record};
use super::tree::Node;
use crate::ucf::{Notes, Text, Timestamp};

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Entry>,
    /// How many have been taken out to start a turn, and have not shown up in the tree yet.
    dequeued: usize,
    delivered: Vec<Delivery>,
    /// How many of those came before the last reply.
    answered: usize,
    /// The release that wrote the last line of the tree.
    release: Option<Key>,
    /// The releases that were seen to log a delivery as an attachment.
    logging: FxHashSet<Option<Key>>,
}

struct Entry {
    text: Option<Text>,
    body: Body,
    notes: Notes,
}

struct Delivery {
    entry: Entry,
    /// The line that it followed.
    after: usize,
    time: Option<Timestamp>,
    release: Option<Key>,
}

impl Entry {
    fn of(record: &Record) -> Self {
        let content = Content::from(record.content);
        let text = records::last_text(&content);
        let mut notes = Notes::default();
        // Release 2.0 queued a receipt for each background task.
        let is_receipt = text
            .as_ref()
            .is_some_and(|text| text.opening().starts_with(r#"{\"task_id\":"#));
        let body = if is_receipt {
            Body::Silent
        } else {
            Body::said(None, content, false, &mut notes)
        };
        Self { text, body, notes }
    }

    /// A command waits for the end of the turn.
    fn is_command(&self) -> bool {
        self.text
            .as_ref()
            .is_some_and(|text| text.opening().starts_with('/'))
    }
}

impl Queue {
    /// Takes in a line of the queue, which came after the line `tip` of the tree.
    pub fn update(&mut self, record: &Record, tip: Option<usize>) {
        /// Far more than anyone types ahead. It bounds each search.
        const LONGEST: usize = 256;
        match record.operation.word() {
            "enqueue" => {
                self.waiting
                    .drain(..self.waiting.len().saturating_sub(LONGEST));
                self.waiting.push_back(Entry::of(record));
            }
            "dequeue" => self.dequeued += 1,
            "remove" => {
                let entry = self.remove(record);
                if let Some((entry, after)) = entry.zip(tip)
                    && ["", "absorbed_mid_turn"].contains(&record.reason.word())
                {
                    self.delivered.push(Delivery {
                        entry,
                        after,
                        time: record.timestamp.time(),
                        release: self.release,
                    });
                }
            }
            _ if record.content.exists() => drop(self.remove(record)),
            _ => self.waiting.clear(),
        }
    }

    fn remove(&mut self, record: &Record) -> Option<Entry> {
        if record.content.exists() {
            let named = Entry::of(record);
            self.take(named.text.as_ref());
            return Some(named);
        }
        self.settle();
        self.waiting
            .remove(self.waiting.iter().position(|entry| !entry.is_command())?)
    }

    fn take(&mut self, text: Option<&Text>) -> Option<Entry> {
        self.waiting.remove(
            self.waiting
                .iter()
                .position(|entry| entry.text.as_ref() == text)?,
        )
    }

    /// Entries that started a turn in other words, as a command does, were the oldest.
    fn settle(&mut self) {
        self.waiting
            .drain(..std::mem::take(&mut self.dequeued).min(self.waiting.len()));
    }

    /// Takes in a line of the tree, and gives what it says if the queue may hold that too.
    pub fn watch(&mut self, record: &Record) -> Option<Text> {
        self.release = Key::of(record.version);
        if record
            .attachment
            .as_ref()
            .is_some_and(|it| it.kind.word() == "queued_command")
        {
            self.logging.insert(self.release);
        }
        let is_idle = self.waiting.is_empty() && self.answered == self.delivered.len();
        if is_idle { None } else { record.user_text() }
    }

    /// Takes in what that line turned out to be.
    pub fn reconcile(&mut self, text: Option<Text>, body: &Body) {
        if body.reply().is_some() {
            self.settle();
            self.answered = self.delivered.len();
        } else if text.is_none() {
            // It says nothing that the queue could hold.
        } else if self.take(text.as_ref()).is_some() {
            self.dequeued = self.dequeued.saturating_sub(1);
        } else if self.delivered.len() > self.answered
            && self.delivered.pop_if(|it| it.entry.text == text).is_some()
        {
            // The tree has its own copy.
        } else if body.prompt().is_some() && self.dequeued == 0 {
            // A prompt goes past the queue only when that is empty, so these died with their process.
            self.waiting.clear();
        }
    }

    /// What reached the model and is not in the tree, each with the line that it followed.
    pub fn finish(self) -> impl Iterator<Item = (usize, Node)> {
        let unlogged = self
            .delivered
            .into_iter()
            .filter(move |it| !self.logging.contains(&it.release));
        unlogged.map(
            |Delivery {
                 entry: Entry {
                     mut body, notes, ..
                 },
                 after,
                 time,
                 ..
             }| {
                if let Body::User(user) = &mut body {
                    for input in &mut user.inputs {
                        input.time = time;
                    }
                }
                (
                    after,
                    Node {
                        parent: None,
                        time,
                        role: Role::Attachment,
                        clears: false,
                        body,
                        notes,
                    },
                )
            },
        )
    }
}
