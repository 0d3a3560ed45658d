//! Replaces unmistakable credentials wherever a session holds text.

mod find;
mod formats;

use rayon::prelude::*;

use crate::ucf::{Block, Call, File, Message, Note, Notes, Part, Session, Text, title};

/// It tells the model what to do, so that none writes the marker into a file as if it were the value.
const MARKER: &str = "[secret removed by chatport: read the value again from its source]";
/// Fewer messages than this are not worth another core.
const LEAST_SHARE: usize = 1024;

/// Redacts a session and its children, and counts what was replaced.
pub fn redact(session: &mut Session, notes: &mut Notes) {
    session.for_each(&mut |session| {
        let mut redactor = Redactor::default();
        session.title.iter_mut().for_each(|title| redactor.string(title));
        if redactor.count > 0 {
            session.title = session.title.as_deref().and_then(title::one_line);
        }
        let in_messages = session.messages.par_iter_mut().with_min_len(LEAST_SHARE).map(|message| {
            let mut redactor = Redactor::default();
            redactor.message(message);
            redactor.count
        });
        notes.add_many(Note::SecretRedacted, redactor.count + in_messages.sum::<usize>());
    });
}

/// One string, redacted.
pub fn redact_text(string: &str) -> String {
    let mut string = string.to_owned();
    Redactor::default().string(&mut string);
    string
}

#[derive(Default)]
struct Redactor {
    count: usize,
}

impl Redactor {
    fn message(&mut self, message: &mut Message) {
        match message {
            Message::Input(input) => input.parts.iter_mut().for_each(|part| match part {
                Part::Text(text) => self.text(text),
                Part::File(file) => self.file(file),
            }),
            Message::Step(step) => step.blocks.iter_mut().for_each(|block| match block {
                Block::Text(text) | Block::Reasoning(text) => self.text(text),
                Block::Call(call) => self.call(call),
            }),
            Message::Compaction(compaction) => {
                compaction.preface.iter_mut().chain(&mut compaction.summary).for_each(|text| self.text(text));
            }
        }
    }

    fn call(&mut self, call: &mut Call) {
        // The action and the diffs repeat the arguments, so what is found there is not counted again.
        let (before, mut repeats) = (self.count, Self::default());
        if find::secrets(call.args.as_str()).next().is_some() {
            call.args = call.args.map_strings(|mut text| {
                self.text(&mut text);
                text
            });
        }
        if let Some(action) = &mut call.action {
            action.for_each_text(&mut |text| repeats.text(text));
        }
        if let Some(result) = &mut call.result {
            self.text(&mut result.text);
            result.files.iter_mut().for_each(|file| self.file(file));
            result.diffs.iter_mut().for_each(|diff| repeats.text(&mut diff.unified));
        }
        self.count = self.count.max(before + repeats.count.min(1));
    }

    fn file(&mut self, file: &mut File) {
        file.name.iter_mut().for_each(|name| self.string(name));
        let before = self.count;
        if let Some(mut content) = file.text() {
            self.text(&mut content);
            if self.count > before {
                (file.content, file.data) = (Some(content), None);
            }
        }
    }

    fn string(&mut self, string: &mut String) {
        let mut text = Text::from(string.as_str());
        self.text(&mut text);
        *string = text.to_string();
    }

    fn text(&mut self, text: &mut Text) {
        let (escaped, mut pieces, mut done) = (text.escaped(), Vec::new(), 0);
        for secret in find::secrets(escaped) {
            pieces.extend([&escaped[done..secret.start], MARKER]);
            done = secret.end;
            self.count += 1;
        }
        if done > 0 {
            pieces.push(&escaped[done..]);
            *text = Text::from_escaped(&pieces);
        }
    }
}
