//! The file that OpenCode exports and imports: one session, without its children. Each version has its own messages.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::v2::Converter;
use crate::client::kit::fields::Lenient;
use crate::clients::opencode::common::children::Stored;
use crate::clients::opencode::common::records::{Header, Info, Model, Part, Record, Revert, Times};
use crate::error::{At, Error, Result};
use crate::storage::files::{self};
use crate::storage::jsonl;
use crate::ucf::{Note, Notes, Raw};

/// A session's own record, in an export and in the legacy tree.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    id: String,
    #[serde(rename = "parentID")]
    parent: Lenient<String>,
    title: Lenient<String>,
    directory: Lenient<String>,
    location: Lenient<Location>,
    version: Lenient<String>,
    model: Lenient<Model>,
    revert: Lenient<Revert>,
    time: Lenient<Times>,
}

#[derive(Deserialize)]
struct Location {
    directory: String,
}

impl SessionInfo {
    pub fn header(self, notes: &mut Notes) -> Header {
        let times = self.time.0.unwrap_or_default();
        let directory = self
            .directory
            .0
            .or(self.location.0.map(|location| location.directory));
        let [title, directory] =
            [self.title.0, directory].map(|text| text.filter(|text| !text.trim().is_empty()));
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
            release: self.version.0,
            created_at,
            updated_at,
        }
    }
}

#[derive(Deserialize)]
struct Export<'a> {
    info: SessionInfo,
    #[serde(borrow)]
    messages: Vec<&'a Raw>,
}

/// Version 1's has `info` and `parts`, and version 2's an id and a type beside its data.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    info: Option<&'a Raw>,
    #[serde(borrow)]
    parts: Option<Vec<&'a Raw>>,
    #[serde(default)]
    id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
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
    let text = crate::clients::opencode::common::whole_text(path, notes)?;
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
    let mut converter = Converter::new(None);
    for raw in export.messages {
        let (info, parts) = match jsonl::parse(raw) {
            Some(Message {
                info: Some(info),
                parts,
                ..
            }) => (info, parts),
            Some(Message {
                id,
                kind: Some(kind),
                ..
            }) if let Some(data) = jsonl::parse(raw) => {
                converter.add(&id, &kind, data, notes);
                continue;
            }
            _ => {
                notes.add(Note::DamagedRecord);
                continue;
            }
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
    records.extend(converter.records);
    Ok(Stored {
        header: export.info.header(notes),
        records,
        children: Vec::new(),
    })
}
