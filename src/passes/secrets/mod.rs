//! Replaces credentials wherever a session holds text.
//!
//! A secret is known by its format, or by its place together with its looks. A false alarm damages code that the model
//! must work on, so the less a place says, the more random a value has to be.

mod colours;
mod commands;
mod cues;
mod escaped;
mod find;
mod formats;
mod http;
mod links;
mod logins;
mod looks;
mod names;
mod pem;
mod prose;
mod repeats;
mod settings;
mod stand_ins;
mod tables;
mod urls;
mod values;

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use self::repeats::Repeats;
use crate::ucf::{Block, Call, File, Json, Message, Note, Notes, Part, Session, Text, title};

/// It tells the model what to do, so that none writes the marker into a file as if it were the value.
pub(crate) const MARKER: &str =
    "[secret removed by chatport: read the value again from its source]";
/// How often a text is searched. With no bound, a chain of secrets could take quadratic time.
const MAX_ROUNDS: usize = 3;

/// Redacts a session and its children, and counts what was replaced.
pub fn redact(session: &mut Session, notes: &mut Notes) {
    let found = Redactor::new(&find::secrets).session(session);
    notes.add_many(Note::SecretRedacted, found.count);
    if let Some(repeats) = Repeats::of(&found.values) {
        notes.add_many(
            Note::SecretRedacted,
            Redactor::new(&|text| repeats.find(text))
                .session(session)
                .count,
        );
    }
}

/// One string, redacted.
pub fn redact_text(string: &str) -> String {
    let mut string = string.to_owned();
    let mut redactor = Redactor::new(&find::secrets);
    redactor.string(&mut string);
    if let Some(repeats) = Repeats::of(&redactor.values) {
        Redactor::new(&|text| repeats.find(text)).string(&mut string);
    }
    string
}

/// Says where the secrets are in escaped text, in order.
type Finder<'a> = &'a (dyn Fn(&str) -> Vec<Range<usize>> + Sync);

struct Redactor<'a> {
    find: Finder<'a>,
    /// What it has replaced, as escaped.
    values: Vec<String>,
    /// How many to report.
    count: usize,
}

impl<'a> Redactor<'a> {
    fn new(find: Finder<'a>) -> Self {
        Self {
            find,
            values: Vec::new(),
            count: 0,
        }
    }

    fn session(mut self, session: &mut Session) -> Self {
        session.visit_mut(&mut |session| {
            let before = self.count;
            if let Some(title) = &mut session.title {
                self.string(title);
            }
            if self.count > before {
                session.title = session.title.as_deref().and_then(title::one_line);
            }
            let messages = session
                .messages
                .par_iter_mut()
                .with_min_len(super::MIN_SHARE);
            let shares = messages.fold(
                || Self::new(self.find),
                |mut share, message| {
                    share.message(message);
                    share
                },
            );
            for share in shares.collect::<Vec<_>>() {
                self.count += share.count;
                self.values.extend(share.values);
            }
        });
        self
    }

    fn message(&mut self, message: &mut Message) {
        match message {
            Message::Input(input) => {
                for part in &mut input.parts {
                    match part {
                        Part::Text(text) => self.text(text),
                        Part::File(file) => self.file(file),
                    }
                }
            }
            Message::Step(step) => {
                for block in &mut step.blocks {
                    match block {
                        Block::Text(text) | Block::Reasoning(text) => self.text(text),
                        Block::Call(call) => self.call(call),
                    }
                }
            }
            Message::Compaction(compaction) => {
                for text in compaction.preface.iter_mut().chain(&mut compaction.summary) {
                    self.text(text);
                }
            }
        }
    }

    fn call(&mut self, call: &mut Call) {
        let before = self.count;
        let mut copies = Self::new(self.find);
        if let Some(action) = &mut call.action {
            action.for_each_text(&mut |text| copies.text(text));
        }
        if copies.count > 0
            || beyond_action(call)
                .iter()
                .any(|part| !(self.find)(part).is_empty())
        {
            self.arguments(call);
        }
        if let Some(result) = &mut call.result {
            self.text(&mut result.text);
            for file in &mut result.files {
                self.file(file);
            }
            for diff in &mut result.diffs {
                copies.text(&mut diff.unified);
            }
        }
        // The action and the diffs repeat the arguments, so what is found there is not counted again.
        self.count = self.count.max(before + copies.count.min(1));
        self.values.extend(copies.values);
    }

    /// First each string by itself, just as in the action. Then the whole, where a member's name may mark its value.
    fn arguments(&mut self, call: &mut Call) {
        call.args = call.args.map_strings(|mut text| {
            self.text(&mut text);
            text
        });
        let json = call.args.as_str();
        let mut secrets = (self.find)(json);
        // A private key may run through a list of lines, but not into another member.
        secrets.retain(|secret| !json[secret.clone()].contains(r#"":""#));
        let redacted = self
            .replace(json, &secrets)
            .and_then(|json| serde_json::from_str::<Json>(&json).ok());
        let Some(redacted) = redacted else { return };
        if let Some(action) = &mut call.action
            && call.args.strings().count() == redacted.strings().count()
        {
            let changes: HashMap<Text, Text> = call
                .args
                .strings()
                .zip(redacted.strings())
                .filter(|(old, new)| old != new)
                .collect();
            action.for_each_text(&mut |text| {
                if let Some(changed) = changes.get(text) {
                    text.clone_from(changed);
                }
            });
        }
        call.args = redacted;
    }

    fn file(&mut self, file: &mut File) {
        if let Some(name) = &mut file.name {
            self.string(name);
        }
        let before = self.count;
        if let Some(mut content) = file.text() {
            self.text(&mut content);
            if self.count > before {
                file.content = Some(content);
                file.data = None;
            }
        }
    }

    fn string(&mut self, string: &mut String) {
        let mut text = Text::from(string.as_str());
        self.text(&mut text);
        *string = text.to_string();
    }

    /// What was glued to a secret may show as one only once that is gone, so a text that changed is searched again.
    fn text(&mut self, text: &mut Text) {
        for _ in 0..MAX_ROUNDS {
            let Some(redacted) = self.replace(text.escaped(), &(self.find)(text.escaped())) else {
                return;
            };
            *text = Text::from_escaped(&[&redacted]);
        }
    }

    fn replace(&mut self, escaped: &str, secrets: &[Range<usize>]) -> Option<String> {
        let last = secrets.last()?;
        let mut redacted = String::with_capacity(escaped.len());
        let mut done = 0;
        for secret in secrets {
            redacted.extend([&escaped[done..secret.start], MARKER]);
            self.values.push(escaped[secret.clone()].to_owned());
            done = secret.end;
        }
        self.count += secrets.len();
        Some(redacted + &escaped[last.end..])
    }
}

/// A call's arguments without the longest text of its action, which is often nearly all of them.
fn beyond_action(call: &Call) -> [&str; 2] {
    const PROBE: usize = 32;
    let args = call.args.as_str();
    let texts = call.action.iter().flat_map(|action| {
        action
            .args()
            .iter()
            .filter_map(|(param, _)| action.text(*param))
    });
    let longest = texts
        .map(Text::escaped)
        .max_by_key(|text| text.len())
        .filter(|text| text.len() > 4 * PROBE);
    let around = longest.and_then(|text| {
        let start = memchr::memmem::find(args.as_bytes(), &text.as_bytes()[..PROBE])?;
        Some([&args[..start], args[start..].strip_prefix(text)?])
            .filter(|[before, after]| before.ends_with('"') && after.starts_with('"'))
    });
    around.unwrap_or([args, ""])
}
