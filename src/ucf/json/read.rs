//! Reads a document of either version. Files get edited by hand, so almost everything is optional.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde::de::Error as _;

use super::{VERSION, v1};
use crate::ucf::{
    self, Action, Author, Call, Diff, File, Input, Json, Note, Notes, Param, Part, Raw, RawTime,
    Session, Step, Text, Timestamp, ToolKind, ToolResult, Transcript, Usage,
};

/// A document that has been read.
pub struct Parsed {
    /// Its session.
    pub session: Session,
    /// Its version. Version 1 knows neither authors nor kinds of call; those take the source client's tables.
    pub version: u32,
}

/// Reads one document.
pub fn parse(json: &str, notes: &mut Notes) -> serde_json::Result<Parsed> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    let check = |version| match version {
        Some(known @ 1..=VERSION) => Ok(known),
        Some(later) => Err(format!(
            "this is UCF version {later}, and this chatport reads 1 and {VERSION}"
        )),
        None => Err("this is not a UCF document: it has no \"version\"".into()),
    };
    if !json.trim_start().starts_with('{') {
        return Err(serde_json::Error::custom(
            "this is not a UCF document: it is not a JSON object",
        ));
    }
    // A later version may have any shape, and its number is then the cause worth naming.
    let document: Document = serde_json::from_str(json).map_err(|error| {
        let complaint = serde_json::from_str(json)
            .ok()
            .and_then(|Versioned { version }| check(version).err());
        complaint.map_or(error, serde_json::Error::custom)
    })?;
    let version = check(document.version).map_err(serde_json::Error::custom)?;
    let session = if version == 1 {
        v1::session(document, notes)
    } else {
        document.session(notes)
    };
    Ok(Parsed {
        session: session.map_err(serde_json::Error::custom)?,
        version,
    })
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document<'a> {
    version: Option<u32>,
    source: Option<String>,
    session_id: Option<String>,
    title: Option<Text>,
    model: Option<String>,
    cwd: Option<String>,
    branch: Option<String>,
    #[serde(default, borrow)]
    created_at: RawTime<'a>,
    #[serde(default, borrow)]
    updated_at: RawTime<'a>,
    parent_call_id: Option<String>,
    #[serde(borrow)]
    pub messages: Vec<Message<'a>>,
    #[serde(borrow)]
    children: Option<Vec<Document<'a>>>,
    #[serde(borrow)]
    pub metadata: Option<&'a Raw>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message<'a> {
    pub id: Option<String>,
    pub role: Role,
    author: Option<Author>,
    #[serde(borrow)]
    text: Option<&'a Raw>,
    #[serde(default, borrow)]
    timestamp: RawTime<'a>,
    model_id: Option<String>,
    tool_call_id: Option<String>,
    usage: Option<Usage>,
    interrupted: Option<bool>,
    pub compaction: Option<Box<Compaction>>,
    #[serde(borrow)]
    pub blocks: Option<Vec<Block<'a>>>,
    #[serde(borrow)]
    pub metadata: Option<&'a Raw>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Role {
    User,
    Assistant,
    Tool,
    System,
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(role: String) -> Result<Self, String> {
        match role.trim().to_lowercase().as_str() {
            "user" => Ok(Self::User),
            "assistant" => Ok(Self::Assistant),
            "tool" => Ok(Self::Tool),
            "system" | "developer" => Ok(Self::System),
            _ => Err(format!(
                "the role {role:?} is none of user, assistant, tool and system"
            )),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Compaction {
    pub preface: Option<Text>,
    pub kept_before: Option<Vec<String>>,
    pub kept_after: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(super) enum BlockType {
    #[default]
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
    File,
    Unknown,
}

impl From<String> for BlockType {
    fn from(name: String) -> Self {
        match name.trim().to_lowercase().as_str() {
            "text" => Self::Text,
            "reasoning" => Self::Reasoning,
            "tool_call" => Self::ToolCall,
            "tool_result" => Self::ToolResult,
            "file" => Self::File,
            _ => Self::Unknown,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Block<'a> {
    pub r#type: BlockType,
    pub text: Option<Text>,
    tool: Option<String>,
    #[serde(alias = "toolCallId")]
    pub call_id: Option<String>,
    #[serde(deserialize_with = "present")]
    args: Option<Json>,
    kind: Option<ToolKind>,
    #[serde(borrow)]
    input: Option<BTreeMap<Param, &'a Raw>>,
    pub is_error: Option<bool>,
    exit_code: Option<i64>,
    diffs: Option<Vec<Diff>>,
    path: Option<String>,
    pub media_type: Option<String>,
    pub data: Option<Text>,
    pub content: Option<Text>,
    #[serde(borrow)]
    pub output: Option<&'a Raw>,
    #[serde(borrow)]
    pub status: Option<&'a Raw>,
    #[serde(borrow)]
    pub metadata: Option<&'a Raw>,
}

/// Keeps `null` as a value.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

impl Document<'_> {
    pub(super) fn session(self, notes: &mut Notes) -> Result<Session, String> {
        let mut transcript = Transcript::default();
        let mut positions = HashMap::new();
        for (number, mut message) in (1..).zip(self.messages) {
            let id = message.id.take();
            let position = message.add_to(&mut transcript, &positions, notes);
            positions
                .extend(id.zip(position.map_err(|reason| format!("message {number}: {reason}"))?));
        }
        let children = self.children.into_iter().flatten();
        Ok(Session {
            source: self.source,
            id: self.session_id,
            title: self.title.map(|title| title.to_string()),
            model: self.model,
            cwd: self.cwd,
            branch: self.branch,
            created_at: self.created_at.noted(notes),
            updated_at: self.updated_at.noted(notes),
            parent_call: self.parent_call_id,
            messages: transcript.finish(),
            children: children
                .map(|child| child.session(notes))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl<'a> Message<'a> {
    /// Its blocks; one made of `text` if it has none.
    pub(super) fn blocks(&mut self) -> &mut Vec<Block<'a>> {
        // Beside an empty list, an empty text is only the derived one.
        let text = self
            .text
            .take()
            .filter(|text| self.blocks.is_none() || text.get() != "\"\"");
        let blocks = self.blocks.get_or_insert_default();
        if let Some(raw) = text.filter(|_| blocks.is_empty()) {
            let text = Text::from_raw(raw).unwrap_or_else(|| Json::from_raw(raw).as_str().into());
            blocks.push(Block {
                text: Some(text),
                ..Block::default()
            });
        }
        if let Some(first) = blocks
            .first_mut()
            .filter(|first| self.role == Role::Tool && first.r#type == BlockType::Text)
        {
            first.r#type = BlockType::ToolResult;
        }
        if let Some(id) = self.tool_call_id.take() {
            blocks
                .iter_mut()
                .for_each(|block| _ = block.call_id.get_or_insert_with(|| id.clone()));
        }
        blocks
    }

    /// Adds the message and its results, and gives its position if it has one.
    fn add_to(
        mut self,
        transcript: &mut Transcript,
        positions: &HashMap<String, usize>,
        notes: &mut Notes,
    ) -> Result<Option<usize>, String> {
        let time = self.timestamp.noted(notes);
        let is_hollow = self.text.is_none() && self.blocks.is_none() && self.compaction.is_none();
        notes.add_if(Note::DamagedRecord, is_hollow);
        let mut parts = Vec::new();
        let mut blocks = Vec::new();
        let mut results = Vec::<(String, ToolResult)>::new();
        let by_model = self.role == Role::Assistant;
        for block in std::mem::take(self.blocks()) {
            match block.r#type {
                BlockType::Text if by_model => {
                    blocks.push(ucf::Block::Text(block.text.unwrap_or_default()))
                }
                BlockType::Text => parts.push(Part::Text(block.text.unwrap_or_default())),
                BlockType::Reasoning if by_model => {
                    blocks.push(ucf::Block::Reasoning(block.text.unwrap_or_default()))
                }
                BlockType::ToolCall if by_model => blocks.push(block.call()?.into()),
                BlockType::ToolResult => results.push(block.result(time)),
                BlockType::File => match results.last_mut() {
                    Some((_, result)) => result.files.push(block.file()),
                    None => parts.push(block.file().into()),
                },
                _ => notes.add(Note::UnknownRecord),
            }
        }
        let mut position = by_model.then(|| {
            let interrupted = self.interrupted.unwrap_or_default();
            transcript.step(Step {
                time,
                model: self.model_id,
                usage: self.usage,
                interrupted,
                blocks,
            })
        });
        let only_results = parts.is_empty() && !results.is_empty();
        for (id, result) in results {
            transcript.result(&id, result, notes);
        }

        let author = self.author.unwrap_or(if self.role == Role::User {
            Author::Human
        } else {
            Author::Harness
        });
        let input = Input {
            author,
            time,
            parts,
        };
        if let Some(compaction) = self.compaction {
            let mut seen = HashSet::new();
            let mut find = |ids: Option<Vec<String>>| {
                let found = ids
                    .iter()
                    .flatten()
                    .filter_map(|id| positions.get(id).copied());
                found.filter(|&position| seen.insert(position)).collect()
            };
            position = Some(transcript.compaction(ucf::Compaction {
                time,
                preface: compaction.preface,
                summary: input.texts().next().map(|_| input.text().into_owned()),
                kept_before: find(compaction.kept_before),
                kept_after: find(compaction.kept_after),
            }));
        } else if !input.parts.is_empty() || self.role == Role::User && !only_results {
            position.get_or_insert(transcript.input(input));
        }
        Ok(position)
    }
}

impl Block<'_> {
    fn call(self) -> Result<Call, String> {
        let name = self.tool.ok_or("a tool_call has no \"tool\"")?;
        let mut call = Call::new(
            self.call_id.unwrap_or_default(),
            name,
            self.args.unwrap_or_default(),
        );
        if let Some((kind, input)) = self.kind.zip(self.input) {
            let action = call.action.insert(Action::new(kind));
            for (param, raw) in input {
                action.set(
                    param,
                    param
                        .read(raw)
                        .ok_or_else(|| format!("the input {param:?} has the wrong type"))?,
                );
            }
        }
        Ok(call)
    }

    fn result(self, time: Option<Timestamp>) -> (String, ToolResult) {
        let is_error = self
            .is_error
            .unwrap_or(self.exit_code.is_some_and(|code| code != 0));
        let plain = ToolResult::new(time, self.text.unwrap_or_default(), is_error);
        let exit_code = self.exit_code;
        let diffs = self.diffs.unwrap_or_default();
        (
            self.call_id.unwrap_or_default(),
            ToolResult {
                exit_code,
                diffs,
                ..plain
            },
        )
    }

    fn file(self) -> File {
        File {
            name: self.path,
            media_type: self.media_type,
            data: self.data,
            content: self.content,
            pixels: None,
        }
    }
}
