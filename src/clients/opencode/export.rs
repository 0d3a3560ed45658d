//! The file that `opencode export` prints and `opencode import` takes: one session, without its children.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::common::children::Stored;
use super::common::encode::{Item, Written};
use super::common::records::{Header, Info, Model, Part, Record, Revert, Times};
use crate::client::kit::fields::Lenient;
use crate::error::{At, Error, Result};
use crate::storage::files::{self, Sink};
use crate::ucf::{Json, Note, Notes, Raw};

/// A session's own record, in an export and in the legacy tree.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    id: String,
    #[serde(rename = "parentID")]
    parent: Lenient<String>,
    title: Lenient<String>,
    directory: Lenient<String>,
    model: Lenient<Model>,
    revert: Lenient<Revert>,
    time: Lenient<Times>,
}

impl SessionInfo {
    pub fn header(self, notes: &mut Notes) -> Header {
        let times = self.time.0.unwrap_or_default();
        let [title, directory] =
            [self.title, self.directory].map(|text| text.0.filter(|text| !text.trim().is_empty()));
        let created_at = times.created.noted(notes);
        let updated_at = times.updated.noted(notes);
        let id = self.id;
        let parent = self.parent.0;
        let model = self.model.0.map(|model| model.id);
        let revert = self.revert.0;
        Header {
            id,
            parent,
            title,
            directory,
            model,
            revert,
            task_type: None,
            created_at,
            updated_at,
        }
    }
}

#[derive(Deserialize)]
struct Export<'a> {
    info: SessionInfo,
    #[serde(borrow)]
    messages: Vec<Lenient<Message<'a>>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    info: &'a Raw,
    #[serde(borrow)]
    parts: Option<Vec<&'a Raw>>,
}

/// Whether a file starts as an export does.
pub fn is_export(path: &Path) -> Result<bool> {
    static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#""(info"\s*:\s*\{|parts"\s*:\s*\[)"#,
            r#""(id|sessionID)"\s*:\s*"ses"#,
        ]
        .map(|sign| Regex::new(sign).expect("the pattern is valid"))
    });
    let mut head = Vec::new();
    files::open(path)?
        .take(16 * 1024)
        .read_to_end(&mut head)
        .at(path)?;
    Ok(SIGNS.iter().all(|sign| sign.is_match(&head)))
}

pub fn read(path: &Path, notes: &mut Notes) -> Result<Stored> {
    let text = super::common::whole_text(path, notes)?;
    // The command's progress line comes first if both of its streams were sent to the file.
    let export: Export =
        serde_json::from_str(&text[text.find('{').unwrap_or(0)..]).map_err(|error| {
            let advice = if error.is_eof() {
                "; export it again, straight to a file rather than through a pipe"
            } else {
                ""
            };
            Error::unreadable(
                path,
                format!("not a whole OpenCode export ({error}){advice}"),
            )
        })?;
    let mut records = Vec::with_capacity(export.messages.len());
    for message in export.messages {
        let Some(Message { info, parts }) = message.0 else {
            notes.add(Note::DamagedRecord);
            continue;
        };
        let parts = parts
            .into_iter()
            .flatten()
            .filter_map(|part| Part::parse(part.get(), notes))
            .collect();
        let info = Info::parse(info.get(), notes);
        records.push(Record::salvaged(
            info.as_ref()
                .map(|info| info.id.clone())
                .unwrap_or_default(),
            info,
            parts,
        ));
    }
    Record::sort(&mut records);
    Ok(Stored {
        header: export.info.header(notes),
        records,
        children: Vec::new(),
    })
}

/// Writes a session's record and its messages, with their ids put back.
pub fn write(out: &mut Sink, id: &str, info: &Json, messages: &[Written]) -> io::Result<()> {
    // Ids hold nothing that JSON escapes, and no record is empty.
    let record = |out: &mut Sink, item: &Item, owners: &str| {
        write!(
            out,
            r#"{{"id":"{}",{owners}{}"#,
            item.id,
            item.data.strip_prefix('{').unwrap_or_default()
        )
    };
    let separator = |position| if position == 0 { "" } else { "," };
    let in_session = format!(r#""sessionID":"{id}","#);
    write!(out, r#"{{"info":{},"messages":["#, info.as_str())?;
    for (position, message) in messages.iter().enumerate() {
        write!(out, "{}\n{{\"info\":", separator(position))?;
        record(out, &message.info, &in_session)?;
        out.write_all(br#","parts":["#)?;
        let in_message = format!(r#"{in_session}"messageID":"{}","#, message.info.id);
        for (position, part) in message.parts.iter().enumerate() {
            out.write_all(separator(position).as_bytes())?;
            record(out, part, &in_message)?;
        }
        out.write_all(b"]}")?;
    }
    out.write_all(b"\n]}\n")
}
