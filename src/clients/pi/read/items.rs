//! What one entry adds to the conversation, should it turn out to be on the live branch.

use rustc_hash::FxHashMap;

use super::records::{
    Attribution, Block, BlockType, Content, CustomDetails, Failure, Message, Record, Role,
    ServerBlock, Type,
};
use super::results::Outcome;
use crate::client::kit::server_tools;
use crate::clients::pi::{EXIT_FRAME, Flavor, REPORT};
use crate::storage::jsonl;
use crate::ucf::{self, Author, File, Input, Note, Notes, Part, Step, Text, Timestamp, Usage};

/// The custom messages in which omp steers its model towards its own modes and tools.
const STANDING_INSTRUCTIONS: &[&str] = &[
    "autolearn-nudge",
    "eager-task-prelude",
    "eager-todo-prelude",
    "experimental-context-notes-reminder",
    "goal-mode-context",
    "mid-run-todo-nudge",
    "orchestrate-notice",
    "plan-mode-context",
    "prewalk-checklist",
    "prewalk-plan",
    "resolve-reminder",
    "skillful-notice",
    "todo-error-reminder",
    "tool-roster-notice",
    "ultrathink-notice",
    "vibe-mode-context",
    "workflow-notice",
    "xdev-mount-notice",
];

pub enum Item {
    Nothing,
    Dropped(Note),
    Inputs(Vec<Input>),
    Step(Step, Option<Failure>),
    Result(Box<Outcome>),
    Compaction(Box<Checkpoint>),
    /// pi shows its model other content for the entry at this position, or none.
    Edit(usize, Option<Vec<Part>>),
}

pub struct Checkpoint {
    pub time: Option<Timestamp>,
    /// As in [`ucf::Compaction`].
    pub summary: Option<Text>,
    /// The position in the file of the first entry that it keeps.
    pub first_kept: Option<usize>,
    /// Copies of the messages that it keeps, which some releases store instead.
    pub tail: Vec<Item>,
}

impl Item {
    pub fn is_message(&self) -> bool {
        matches!(self, Self::Inputs(_) | Self::Step(..))
    }

    /// What the human wrote in it.
    pub fn prompt(&self) -> Option<&Input> {
        let Self::Inputs(inputs) = self else {
            return None;
        };
        inputs.iter().find(|input| input.author == Author::Human)
    }

    /// Whether a reader would miss it.
    pub fn has_text(&self) -> bool {
        match self {
            Self::Nothing | Self::Dropped(_) | Self::Edit(..) => false,
            Self::Inputs(_) | Self::Result(_) | Self::Compaction(_) => true,
            Self::Step(step, _) => !step.blocks.is_empty(),
        }
    }
}

/// Turns the records of one log into items.
pub struct Mapper<'a> {
    pub flavor: Flavor,
    /// In a subagent's session, the prompts are another agent's.
    pub is_child: bool,
    pub notes: &'a mut Notes,
}

impl Mapper<'_> {
    /// The item of an entry. `position` finds an earlier entry by its id.
    pub fn entry(&mut self, record: Record, position: impl Fn(&str) -> Option<usize>) -> Item {
        let time = record.timestamp.and_then(|stamp| stamp.noted(self.notes));
        match record.kind.unwrap_or(Type::Unknown) {
            Type::Message => record
                .message
                .map_or(Item::Dropped(Note::DamagedRecord), |m| {
                    self.message(m, time)
                }),
            Type::CustomMessage => {
                let Record {
                    custom_type,
                    content,
                    attribution,
                    details,
                    ..
                } = record;
                self.custom(
                    Message {
                        custom_type,
                        content,
                        attribution,
                        details,
                        ..Message::default()
                    },
                    time,
                )
            }
            Type::Compaction => {
                let opaque = (record.preserve_data.0).is_some_and(|data| {
                    data.snapcompact.is_some() || data.openai_remote_compaction.is_some()
                });
                // Version 1 counts the header too.
                let by_index = || record.first_kept_entry_index.0?.checked_sub(1);
                let first_kept = record
                    .first_kept_entry_id
                    .0
                    .and_then(|id| position(&id))
                    .or_else(by_index);
                let copies: Vec<Message> = record
                    .retained_tail
                    .and_then(jsonl::parse)
                    .unwrap_or_default();
                let tail = copies
                    .into_iter()
                    .map(|message| self.message(message, None))
                    .collect();
                let summary = record.summary.0.filter(|_| !opaque);
                Item::Compaction(Box::new(Checkpoint {
                    time,
                    summary,
                    first_kept,
                    tail,
                }))
            }
            Type::ResetBoundary => {
                let summary = Some(Text::default());
                Item::Compaction(Box::new(Checkpoint {
                    time,
                    summary,
                    first_kept: None,
                    tail: Vec::new(),
                }))
            }
            Type::BranchSummary => branch_summary(record.summary.0, time),
            Type::ContextEdit => match record.target_id.0.and_then(|id| position(&id)) {
                Some(target) => Item::Edit(
                    target,
                    record.replacement.map(|new| self.parts(Some(new.content))),
                ),
                None => Item::Nothing,
            },
            Type::Unknown => Item::Dropped(Note::UnknownRecord),
            Type::Title | Type::Session | Type::SessionInfo | Type::ModelChange | Type::Custom => {
                Item::Nothing
            }
            Type::Leaf | Type::ModelUsage | Type::TitleChange => Item::Nothing,
        }
    }

    /// The item of a message, written at `time` if that is known from its entry.
    pub fn message(&mut self, mut message: Message, time: Option<Timestamp>) -> Item {
        let time = time.or_else(|| message.timestamp.time());
        let context = |parts| {
            Item::Inputs(vec![Input {
                author: Author::Harness,
                time,
                parts,
            }])
        };
        match message.role {
            Role::User if message.synthetic.0 == Some(true) => self.custom(message, time),
            Role::User => self.prompt(message, time),
            Role::Custom => self.custom(message, time),
            Role::Assistant => self.step(message, time),
            Role::ToolResult => {
                let parts = self.parts(message.content.take());
                Item::Result(Box::new(Outcome::new(message, time, parts)))
            }
            Role::System => Item::Dropped(Note::InjectedText),
            Role::BashExecution | Role::PythonExecution
                if message.exclude_from_context.0 == Some(true) =>
            {
                Item::Dropped(Note::ClientNotice)
            }
            Role::BashExecution | Role::PythonExecution => {
                let language = if message.role == Role::BashExecution {
                    "sh"
                } else {
                    "python"
                };
                let opening = format!(
                    "The user ran:\n```{language}\n{}\n```\n",
                    message.command.0.unwrap_or_default()
                );
                let failure = message
                    .exit_code
                    .0
                    .filter(|&code| code != 0)
                    .map(|code| format!("{EXIT_FRAME}{code}"));
                let text = message
                    .output
                    .0
                    .unwrap_or_default()
                    .wrapped(&opening, &failure.unwrap_or_default());
                let images = message.images.0.into_iter().flatten().map(image);
                context([Part::Text(text)].into_iter().chain(images).collect())
            }
            Role::FileMention => {
                let parts = message.files.0.into_iter().flatten().flat_map(|file| {
                    let text = file
                        .content
                        .wrapped(&format!("<file path=\"{}\">\n", file.path), "\n</file>");
                    [Part::Text(text)].into_iter().chain(file.image.map(image))
                });
                context(parts.collect())
            }
            Role::BranchSummary => branch_summary(message.summary.0, time),
            Role::Unknown => Item::Dropped(Note::UnknownRecord),
        }
    }

    fn prompt(&mut self, message: Message, time: Option<Timestamp>) -> Item {
        let by_agent = message.attribution.0 == Some(Attribution::Agent);
        let author = if by_agent && !self.is_child {
            Author::Harness
        } else {
            Author::Human
        };
        let mut input = Input {
            author,
            time,
            parts: self.parts(message.content),
        };
        let mut skill = None;
        // A prompt that is marked as the user's holds nothing but their words.
        if message.attribution.0 != Some(Attribution::User)
            && let Some(Part::Text(text)) = input.parts.first_mut()
        {
            let frame = if by_agent {
                "Complete assignment thoroughly:\\n\\n"
            } else {
                "Task: "
            };
            if let Some(task) = text.escaped().strip_prefix(frame).filter(|_| self.is_child) {
                *text = Text::from_escaped(&[task]);
            } else if let Some((typed, body)) = split_skill(text) {
                (*text, skill) = (typed, Some(Input::new(Author::Harness, time, body)));
            }
        }
        Item::Inputs([input].into_iter().chain(skill).collect())
    }

    fn custom(&mut self, message: Message, time: Option<Timestamp>) -> Item {
        let occasion = || {
            message
                .details
                .and_then(jsonl::parse::<CustomDetails>)
                .unwrap_or_default()
        };
        let by_user = message.attribution.0 == Some(Attribution::User);
        let mut inputs = Vec::new();
        let author = match message.custom_type.0.as_deref().unwrap_or_default() {
            kind if STANDING_INSTRUCTIONS.contains(&kind) => {
                return Item::Dropped(Note::InjectedText);
            }
            "skill-prompt" if by_user => {
                let CustomDetails {
                    name, args, prompt, ..
                } = occasion();
                let typed =
                    prompt.unwrap_or_else(|| format!("/skill:{name} {args}").trim_end().into());
                inputs.push(Input::new(Author::Human, time, typed));
                Author::Harness
            }
            "collab-prompt" if by_user => Author::Human,
            // What the user asked for by voice.
            "live-delegation" => Author::Human,
            "async-result"
                if occasion()
                    .jobs
                    .iter()
                    .any(|job| job.kind.as_deref() == Some("task")) =>
            {
                Author::Subagent
            }
            REPORT | "irc:incoming" => Author::Subagent,
            _ => Author::Harness,
        };
        let input = Input {
            author,
            time,
            parts: self.parts(message.content),
        };
        inputs.extend(
            input
                .texts()
                .next()
                .and_then(guided_goal)
                .map(|goal| Input::new(Author::Human, time, goal)),
        );
        inputs.push(input);
        Item::Inputs(inputs)
    }

    fn step(&mut self, message: Message, time: Option<Timestamp>) -> Item {
        let failure = message.failure();
        let model = message.author();
        let blocks = match message.content {
            Some(Content::Blocks(blocks)) => self.blocks(blocks, time),
            Some(Content::Text(text)) => vec![ucf::Block::Text(text)],
            None => Vec::new(),
        };
        let usage = message
            .source_usage
            .0
            .or(message.usage.0)
            .filter(|usage| *usage != Usage::default());
        Item::Step(
            Step {
                time,
                model,
                usage,
                interrupted: false,
                blocks,
            },
            failure,
        )
    }

    /// The call of a tool that ran on the provider's side gets its result here.
    fn blocks(&mut self, stored: Vec<Block>, time: Option<Timestamp>) -> Vec<ucf::Block> {
        let mut blocks = Vec::with_capacity(stored.len());
        let mut calls = FxHashMap::default();
        for block in stored {
            let Some(served) = block.block.parse::<ServerBlock>() else {
                blocks.extend(self.block(block));
                continue;
            };
            if server_tools::is_call(served.kind.word()) {
                calls.insert(served.id.word(), blocks.len());
                let arguments = served.input.json().unwrap_or_default();
                blocks.push(
                    self.flavor
                        .tools()
                        .call(served.id.word(), served.name.word(), arguments)
                        .into(),
                );
            } else if let Some(ucf::Block::Call(call)) = calls
                .get(served.tool_use_id.word())
                .map(|&at| &mut blocks[at])
            {
                call.result = Some(server_tools::result(served.content, served.is_error, time));
            } else {
                self.notes.add(Note::UnknownRecord);
            }
        }
        blocks
    }

    fn block(&mut self, block: Block) -> Option<ucf::Block> {
        let (mapped, loss) = match block.kind {
            BlockType::Text => (
                block.text.and_then(Text::from_raw).map(ucf::Block::Text),
                Note::DamagedRecord,
            ),
            BlockType::Thinking | BlockType::RedactedThinking => {
                let text = block
                    .thinking
                    .filter(|_| block.redacted.0 != Some(true))
                    .and_then(Text::from_raw);
                (
                    text.filter(|text| !text.is_blank())
                        .map(ucf::Block::Reasoning),
                    Note::UnreadableReasoning,
                )
            }
            BlockType::ToolCall => {
                let id = block.id.0.unwrap_or_default();
                let name = block.name.0.unwrap_or_default();
                return Some(
                    self.flavor
                        .tools()
                        .call(id, name, block.arguments.unwrap_or_default())
                        .into(),
                );
            }
            BlockType::Image | BlockType::Unknown => (None, Note::UnknownRecord),
        };
        self.notes.add_if(loss, mapped.is_none());
        mapped
    }

    fn parts(&mut self, content: Option<Content>) -> Vec<Part> {
        let part = |block: Block| {
            let part = match block.kind {
                BlockType::Image => Some(image(block)),
                _ => block.text.and_then(Text::from_raw).map(Part::Text),
            };
            self.notes.add_if(Note::UnknownRecord, part.is_none());
            part
        };
        match content {
            Some(Content::Blocks(blocks)) => blocks.into_iter().filter_map(part).collect(),
            Some(Content::Text(text)) => vec![Part::Text(text)],
            None => Vec::new(),
        }
    }
}

fn branch_summary(summary: Option<Text>, time: Option<Timestamp>) -> Item {
    summary
        .filter(|text| !text.is_blank())
        .map_or(Item::Nothing, |summary| {
            let text = summary.wrapped(
                "[Summary of a branch of this conversation that was abandoned]\n",
                "",
            );
            Item::Inputs(vec![Input::new(Author::Harness, time, text)])
        })
}

/// omp's `/guided-goal` leaves no prompt, only instructions that quote what the user typed.
fn guided_goal(instructions: &Text) -> Option<Text> {
    let rest = instructions.escaped().strip_prefix("`/guided-goal`")?;
    let goal = rest
        .split_once(r"<rough-goal>\n")
        .and_then(|(_, goal)| goal.rsplit_once(r"\n</rough-goal>"));
    Some(Text::from_escaped(&[
        goal.map_or("/guided-goal", |(goal, _)| goal)
    ]))
}

fn image(block: Block) -> Part {
    File {
        media_type: block.mime_type.0,
        data: block.data.and_then(Text::from_raw),
        ..File::default()
    }
    .into()
}

/// pi replaces `/skill:name words` by the skill's text and the words. This gives what was typed, and the skill.
fn split_skill(prompt: &Text) -> Option<(Text, Text)> {
    const END: &str = r"\n</skill>";
    let (name, _) = prompt
        .escaped()
        .strip_prefix(r#"<skill name=\""#)?
        .split_once(r#"\" location=\""#)?;
    let (skill, words) = prompt
        .escaped()
        .split_at(prompt.escaped().find(END)? + END.len());
    let (gap, words) = words
        .strip_prefix(r"\n\n")
        .map_or(("", words), |words| (" ", words));
    Some((
        Text::from_escaped(&["/skill:", name, gap, words]),
        Text::from_escaped(&[skill]),
    ))
}
