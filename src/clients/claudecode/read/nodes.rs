//! What one line of the tree adds to the conversation. Nothing else of the line is kept.

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::content::parts;
use super::records::{
    self, ApiBlock, ApiMessage, Attachment, Content, Imported, Record, SYNTHETIC, Tokens,
};
use super::results::Answer;
use crate::client::kit::fields::Field;
use crate::client::kit::server_tools;
use crate::clients::claudecode::authors;
use crate::clients::claudecode::tools::TOOLS;
use crate::ucf::dialect::{Authorship, Markers};
use crate::ucf::{
    Author, Block, Compaction, File, Input, Note, Notes, Part, Step, Text, Timestamp, ToolResult,
};

/// Stands for the id of a line, a response or a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn new(id: &str) -> Self {
        Self(xxh3_64(id.as_bytes()))
    }

    pub fn of(field: Field) -> Option<Self> {
        Some(field.word())
            .filter(|id| !id.is_empty())
            .map(Self::new)
    }
}

/// What a line's place in the tree can be trusted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Message,
    /// The first line of another session in the same file.
    NewSession,
    /// It belongs to the line that it hangs on.
    Attachment,
    /// It may hang on any earlier line.
    Progress,
    /// It reports on the turn that ran last, so it never follows a rewind.
    Closing,
    /// It takes back a reply, which another model then gives again.
    Retraction,
}

impl Role {
    pub fn of(record: &Record) -> Self {
        match (record.kind.word(), record.subtype.word()) {
            ("attachment", _) => Self::Attachment,
            ("progress", _) => Self::Progress,
            ("system", "api_error" | "stop_hook_summary" | "turn_duration") => Self::Closing,
            ("system", subtype) if subtype.ends_with("fallback") => Self::Retraction,
            _ if record.is_meta.is_true()
                && record
                    .user_text()
                    .is_some_and(|it| it.escaped() == authors::NUDGE) =>
            {
                Self::Closing
            }
            _ => Self::Message,
        }
    }
}

#[derive(Default)]
pub enum Body {
    /// It only links other lines.
    #[default]
    Silent,
    User(Box<User>),
    Reply(Box<Reply>),
    Boundary(Box<Boundary>),
    /// The text of the boundary before it.
    Summary(Box<Compaction>),
}

#[derive(Default)]
pub struct User {
    pub answers: Vec<Answer>,
    pub interrupts: bool,
    pub inputs: Vec<Input>,
    /// A command that the client ran itself, as it was typed.
    pub command: Option<Text>,
}

/// Some blocks of a response.
pub struct Reply {
    pub response: Option<Key>,
    pub step: Step,
    pub served: Vec<Served>,
}

/// The result of a tool that ran on the provider's side.
pub struct Served {
    /// How many of the line's blocks come before it.
    pub after: usize,
    pub call: String,
    pub result: ToolResult,
}

#[derive(Default)]
pub struct Boundary {
    /// The earlier lines that the model still sees: a list, or the ends of a range.
    pub listed: Vec<Key>,
    pub range: Option<(Key, Key)>,
    /// Whether they stand in front of the summary.
    pub keeps_before: bool,
}

impl Body {
    pub fn of(record: Record, time: Option<Timestamp>, notes: &mut Notes) -> Self {
        match (record.kind.word(), record.subtype.word()) {
            ("user", _) => user(record, time, notes),
            ("assistant", _) => reply(record, time, notes),
            ("system", "compact_boundary") => {
                Self::Boundary(Box::new(boundary(&record).unwrap_or_default()))
            }
            ("system", "local_command") => Self::said(time, record.content.into(), true, notes),
            ("system", "voice_call_talk") => Self::said(time, record.content.into(), false, notes),
            ("attachment", _) => attached(&record.attachment.unwrap_or_default(), time, notes),
            ("system" | "progress", _) => Self::Silent,
            (unknown, _) => {
                notes.add_unknown(unknown);
                Self::Silent
            }
        }
    }

    pub fn said(
        time: Option<Timestamp>,
        content: Content,
        from_harness: bool,
        notes: &mut Notes,
    ) -> Self {
        let parts = parts(content, notes);
        let command = typed_command(&parts);
        Self::from_user(User {
            command,
            inputs: authors::inputs(time, parts, from_harness, notes),
            ..User::default()
        })
    }

    fn from_user(user: User) -> Self {
        let is_empty = user.answers.is_empty()
            && user.inputs.is_empty()
            && user.command.is_none()
            && !user.interrupts;
        if is_empty {
            Self::Silent
        } else {
            Self::User(Box::new(user))
        }
    }

    fn noted(note: Note, notes: &mut Notes) -> Self {
        notes.add(note);
        Self::Silent
    }

    /// What the human wrote in it.
    pub fn prompt(&self) -> Option<&Input> {
        let Self::User(user) = self else { return None };
        user.inputs
            .iter()
            .find(|input| input.author == Author::Human)
    }

    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self {
            Some(reply)
        } else {
            None
        }
    }

    pub fn is_same_response(&self, other: &Self) -> bool {
        let response = |body: &Self| body.reply()?.response;
        response(self).is_some() && response(self) == response(other)
    }

    /// Whether it holds the result of a call.
    pub fn answers(&self) -> bool {
        matches!(self, Self::User(user) if !user.answers.is_empty())
    }

    /// Whether it holds only a result that the client made up.
    pub fn is_placeholder(&self) -> bool {
        matches!(self, Self::User(user) if user.inputs.is_empty() && matches!(&user.answers[..], [it] if it.is_placeholder))
    }

    pub fn interrupts(&self) -> bool {
        matches!(self, Self::User(user) if user.interrupts)
    }

    pub fn compacts(&self) -> bool {
        matches!(self, Self::Boundary(_) | Self::Summary(_))
    }

    pub fn is_clear_command(&self) -> bool {
        matches!(self, Self::User(user) if user.command.as_ref().is_some_and(|it| it.escaped() == "/clear"))
    }

    /// Whether it moves the conversation on. Context, notices and the client's own commands do not.
    pub fn speaks(&self) -> bool {
        self.reply().is_some()
            || self.answers()
            || self.interrupts()
            || self.compacts()
            || self.prompt().is_some()
    }

    /// Whether a reader would miss it.
    pub fn has_text(&self) -> bool {
        match self {
            Self::Silent | Self::Boundary(_) => false,
            Self::User(user) => !user.answers.is_empty() || !user.inputs.is_empty(),
            Self::Reply(reply) => !reply.step.blocks.is_empty() || !reply.served.is_empty(),
            Self::Summary(_) => true,
        }
    }
}

fn typed_command(parts: &[Part]) -> Option<Text> {
    if let Some(Part::Text(text)) = parts.last() {
        authors::typed_command(text)
    } else {
        None
    }
}

fn user(mut record: Record, time: Option<Timestamp>, notes: &mut Notes) -> Body {
    let imported = record.imported.parse::<Imported>();
    let mut content = record
        .message
        .take()
        .and_then(|message| message.content)
        .unwrap_or_default();
    let mut user = User::default();
    if let Content::Blocks(blocks) = &mut content {
        let results = blocks.extract_if(.., |block| block.kind.word() == "tool_result");
        user.answers = results
            .map(|block| Answer::new(&block, &record, imported.as_ref(), time, notes))
            .collect();
    }
    let mut parts = parts(content, notes);
    if record.is_compact_summary.is_true() {
        return Body::Summary(Box::new(summary(
            Input {
                time,
                parts,
                ..Input::default()
            },
            imported.is_some(),
        )));
    }
    if let Some(author) = imported.and_then(|imported| imported.author) {
        let parts = if author == Author::Human {
            parts
        } else {
            parts.into_iter().map(unmarked).collect()
        };
        user.inputs.push(Input {
            author,
            time,
            parts,
        });
    } else if !parts.is_empty() {
        user.interrupts = parts
            .extract_if(.., |part| authors::is_interruption(part))
            .count()
            > 0;
        let from_harness =
            is_not_human(record.is_meta, record.origin) || record.row_source.word() == "harness";
        user.command = typed_command(&parts);
        user.inputs = authors::inputs(time, parts, from_harness, notes);
    }
    Body::from_user(user)
}

fn is_not_human(is_meta: Field, origin: Field) -> bool {
    is_meta.is_true() || !["", "human", "voice-call"].contains(&origin.find(r#""kind""#).word())
}

fn unmarked(part: Part) -> Part {
    match part {
        Part::Text(text) => match Markers::NONE.classify(text) {
            Authorship::Said(_, text) => Part::Text(text),
            Authorship::Boilerplate => Part::Text(Text::default()),
        },
        Part::File(_) => part,
    }
}

fn summary(line: Input, is_imported: bool) -> Compaction {
    let mut texts: Vec<&Text> = line.texts().collect();
    let frame = Text::from(authors::SUMMARY_FRAME);
    let (preface, summary) = match texts
        .pop()
        .and_then(|last| last.escaped().strip_prefix(frame.escaped()))
    {
        Some(summary) if is_imported => (texts.pop().cloned(), Text::from_escaped(&[summary])),
        _ => (None, authors::bare_summary(&line.text())),
    };
    Compaction {
        time: line.time,
        preface,
        summary: Some(summary),
        ..Compaction::default()
    }
}

fn reply(record: Record, time: Option<Timestamp>, notes: &mut Notes) -> Body {
    let ApiMessage {
        id,
        model,
        content,
        usage,
    } = record.message.unwrap_or_default();
    if model.word() == SYNTHETIC || record.is_api_error_message.is_true() {
        let interrupts = content
            .as_ref()
            .and_then(records::last_text)
            .is_some_and(|it| it.escaped() == authors::ABORTED);
        notes.add(Note::ClientNotice);
        return Body::from_user(User {
            interrupts,
            ..User::default()
        });
    }
    let imported = record.imported.parse::<Imported>().unwrap_or_default();
    let mut blocks = Vec::new();
    let mut served = Vec::new();
    match content.unwrap_or_default() {
        Content::Text(text) => blocks.push(Block::Text(text)),
        Content::Blocks(stored) => {
            for (position, block) in stored.iter().enumerate() {
                if server_tools::is_result(block.kind.word()) {
                    let call = block.tool_use_id.string().unwrap_or_default();
                    let result = server_tools::result(block.content, block.is_error, time);
                    served.push(Served {
                        after: blocks.len(),
                        call,
                        result,
                    });
                    continue;
                }
                match reply_block(block, imported.renamed.binary_search(&position).is_ok()) {
                    Ok(block) => blocks.push(block),
                    Err(Note::UnknownRecord) => notes.add_unknown(block.kind.word()),
                    Err(note) => notes.add(note),
                }
            }
        }
    }
    let model = model.string().or(imported.model.map(Into::into));
    let usage = imported.usage.or_else(|| usage.parse::<Tokens>()?.usage());
    Body::Reply(Box::new(Reply {
        response: Key::of(id),
        step: Step {
            time,
            model,
            usage,
            interrupted: false,
            blocks,
        },
        served,
    }))
}

fn reply_block(block: &ApiBlock, renamed: bool) -> Result<Block, Note> {
    match block.kind.word() {
        "text" => block
            .text
            .text()
            .map(Block::Text)
            .ok_or(Note::DamagedRecord),
        "thinking" | "redacted_thinking" => {
            let readable = block.thinking.text().filter(|text| !text.is_blank());
            readable
                .map(Block::Reasoning)
                .ok_or(Note::UnreadableReasoning)
        }
        kind if kind == "tool_use" || server_tools::is_call(kind) => {
            let name = block.name.string().unwrap_or_default();
            let original = name
                .splitn(3, "__")
                .nth(2)
                .filter(|_| renamed)
                .unwrap_or(&name);
            Ok(TOOLS
                .call(
                    block.id.string().unwrap_or_default(),
                    original,
                    block.input.json().unwrap_or_default(),
                )
                .into())
        }
        _ => Err(Note::UnknownRecord),
    }
}

fn boundary(record: &Record) -> Option<Boundary> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        preserved_messages: Option<Preserved>,
        preserved_segment: Option<Preserved>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Preserved {
        anchor_uuid: String,
        uuids: Vec<String>,
        head_uuid: Option<String>,
        tail_uuid: Option<String>,
    }
    let metadata: Metadata = record.compact_metadata.parse()?;
    let kept = metadata.preserved_messages.or(metadata.preserved_segment)?;
    Some(Boundary {
        listed: kept.uuids.iter().map(|uuid| Key::new(uuid)).collect(),
        range: kept
            .head_uuid
            .zip(kept.tail_uuid)
            .map(|(head, tail)| (Key::new(&head), Key::new(&tail))),
        keeps_before: kept.anchor_uuid == record.uuid.word(),
    })
}

/// Most attachments are standing instructions. These few are the user's words, or files that the model was shown.
fn attached(attachment: &Attachment, time: Option<Timestamp>, notes: &mut Notes) -> Body {
    let shown = |heading: &str, path: Field, body: Field| {
        Some(Part::Text(
            body.text()?
                .wrapped(&format!("[{heading} {}]\n", path.string()?), ""),
        ))
    };
    let Attachment {
        filename, content, ..
    } = *attachment;
    let part = match attachment.kind.word() {
        "queued_command" => {
            let from_harness = is_not_human(attachment.is_meta, attachment.origin)
                || attachment.command_mode.word() == "task-notification";
            return Body::said(time, attachment.prompt.into(), from_harness, notes);
        }
        "file" => shown("Contents of", filename, content.find(r#""content""#))
            .or_else(|| mentioned_file(attachment)),
        "directory" => shown("Files in", attachment.path, content),
        "selected_lines_in_ide" => shown("The user selected these lines of", filename, content),
        "edited_text_file" => shown(
            "Changes made outside this conversation to",
            filename,
            attachment.snippet,
        ),
        "plan_file_reference" => shown(
            "The plan in",
            attachment.plan_file_path,
            attachment.plan_content,
        ),
        _ => None,
    };
    let Some(part) = part else {
        return Body::noted(Note::InjectedText, notes);
    };
    Body::from_user(User {
        inputs: vec![Input {
            author: Author::Harness,
            time,
            parts: vec![part],
        }],
        ..User::default()
    })
}

fn mentioned_file(attachment: &Attachment) -> Option<Part> {
    let file = attachment.content.find(r#""file""#);
    let media_type = file.find(r#""type""#).string();
    let data = Some(file.find(r#""base64""#).text()?);
    Some(
        File {
            name: attachment.filename.string(),
            media_type,
            data,
            ..File::default()
        }
        .into(),
    )
}
