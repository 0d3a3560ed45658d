//! Builds a session from the live branch of a log.

mod children;
mod content;
mod diff;
mod log;
mod nodes;
mod queue;
pub mod records;
pub mod results;
pub mod summary;
mod tree;

use std::ops::Range;
use std::path::Path;

use super::authors;
use crate::Result;
use crate::ucf::{
    Author, Compaction, Input, Message, Notes, Session, Step, Text, Timestamp, Transcript, title,
};
use log::Log;
use nodes::{Body, Key, Reply, Role, Served, User};
use tree::{Node, Tree};

pub fn session(path: &Path, notes: &mut Notes) -> Result<Session> {
    let Log {
        main,
        sidechains,
        state,
        ..
    } = Log::read(path, notes)?;
    let title = state.title(|leaf| main.position(Key::new(leaf)).is_some());
    let root = Conversation::build(main, &path.with_extension(""), notes);
    let mut session = Session {
        title,
        ..children::attach(root, sidechains, path, notes)
    };
    session.visit_mut(&mut |session| {
        (session.cwd, session.branch) = (state.cwd.clone(), state.branch.clone())
    });
    Ok(session)
}

/// The title of a session, as a port has it.
pub fn title(path: &Path) -> Result<Option<String>> {
    let notes = &mut Notes::default();
    let Log { main, state, .. } = Log::read(path, notes)?;
    let own = state.title(|leaf| main.position(Key::new(leaf)).is_some());
    Ok(own.or_else(|| {
        title::from_messages(
            &Conversation::build(main, &path.with_extension(""), notes)
                .session
                .messages,
        )
    }))
}

/// What the lines that are appended to a log have to know of it.
pub struct End {
    /// The id of the line that the conversation stands at.
    pub leaf: String,
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
}

impl End {
    /// `None` unless the conversation stands at the last line.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let notes = &mut Notes::default();
        let mut log = Log::read(path, notes)?;
        let last = log.main.position(Key::new(&log.last_line));
        let is_live = last.is_some_and(|last| log.main.live(notes).contains(&last));
        Ok((is_live && !log.is_emptied).then_some(Self {
            leaf: log.last_line,
            custom_title: log.state.custom_title,
            ai_title: log.state.ai_title,
        }))
    }
}

/// One agent's messages.
#[derive(Default)]
pub struct Conversation {
    pub session: Session,
    /// The subagents that its results name, each with its call.
    pub agents: Vec<(String, String)>,
    /// The same names, from results that were undone.
    pub undone_agents: Vec<String>,
}

impl Conversation {
    /// `folder` is the session's own, where oversized results are.
    pub fn build(mut tree: Tree, folder: &Path, notes: &mut Notes) -> Self {
        let lines = tree.live(notes);
        promote_commands(&mut tree.nodes, &lines);
        let time = |line: &usize| tree.nodes[*line].time;
        let created_at = lines.iter().find_map(time);
        let updated_at = lines.iter().rev().find_map(time);
        let mut builder = Builder {
            placed: vec![0..0; tree.nodes.len()],
            ..Builder::default()
        };
        for line in lines {
            notes.merge(&tree.nodes[line].notes);
            builder.add(&mut tree, line, folder, notes);
        }
        let mut messages = builder.transcript.finish();
        for (position, text) in builder.summaries {
            if let Message::Compaction(compaction) = &mut messages[position] {
                (compaction.preface, compaction.summary) = (text.preface, text.summary);
            }
        }
        let mut session = Session {
            created_at,
            updated_at,
            messages,
            ..Session::default()
        };
        // A response of nothing but unreadable reasoning.
        session.retain(|_, message| {
            message
                .step()
                .is_none_or(|step| step.interrupted || !step.blocks.is_empty())
        });
        let undone = tree.nodes.into_iter().flat_map(|node| match node.body {
            Body::User(user) => user.answers,
            _ => Vec::new(),
        });
        Self {
            session,
            agents: builder.agents,
            undone_agents: undone.filter_map(|answer| answer.agent).collect(),
        }
    }
}

/// A command that the client runs itself may set the model to work, as `/goal` and `!` do. It is then the turn's prompt.
fn promote_commands(nodes: &mut [Node], lines: &[usize]) {
    /// What a command adds is written at once. Anything later starts the work in its own right.
    const AT_ONCE_SECONDS: i64 = 5;
    let mut is_idle = true;
    let mut command: Option<usize> = None;
    let mut ended: Option<Timestamp> = None;
    for &line in lines {
        let node = &nodes[line];
        let gap = node
            .time
            .zip(ended)
            .map(|(time, ended)| time.seconds() - ended.seconds());
        match &node.body {
            Body::Reply(reply) => {
                is_idle = reply.step.calls().next().is_none();
                if let Some(Node {
                    body: Body::User(user),
                    time,
                    ..
                }) = command.take().map(|line| &mut nodes[line])
                {
                    user.inputs = user
                        .command
                        .take()
                        .map(|typed| Input::new(Author::Human, *time, typed))
                        .into_iter()
                        .collect();
                }
            }
            body if body.speaks() => {
                is_idle = body.interrupts();
                command = None;
            }
            Body::User(user) if user.command.is_some() => {
                command = (is_idle && !node.body.is_clear_command()).then_some(line);
                ended = node.time;
            }
            Body::User(user) if user.inputs.iter().any(authors::is_shell_output) => {
                ended = node.time
            }
            Body::User(user)
                if user
                    .inputs
                    .iter()
                    .any(|input| input.author == Author::Subagent) =>
            {
                command = None
            }
            Body::User(_) if gap > Some(AT_ONCE_SECONDS) => command = None,
            _ if node.role == Role::Closing && gap > Some(AT_ONCE_SECONDS) => command = None,
            _ => {}
        }
    }
}

#[derive(Default)]
struct Builder {
    transcript: Transcript,
    /// The messages that each node became.
    placed: Vec<Range<usize>>,
    /// The response that further lines may add to, and its step.
    response: Option<(Key, usize)>,
    /// The compaction whose summary is still to come.
    awaited: Option<usize>,
    summaries: Vec<(usize, Compaction)>,
    agents: Vec<(String, String)>,
}

impl Builder {
    fn add(&mut self, tree: &mut Tree, line: usize, folder: &Path, notes: &mut Notes) {
        let node = &mut tree.nodes[line];
        if node.clears {
            let cleared = Compaction {
                time: node.time,
                summary: Some(Text::default()),
                ..Compaction::default()
            };
            self.transcript.compaction(cleared);
        }
        let start = self.transcript.messages().len();
        let time = node.time;
        let is_root = node.parent.is_none();
        let mut extended = None;
        match std::mem::take(&mut node.body) {
            Body::Silent => {}
            Body::User(user) => self.user(*user, folder, notes),
            Body::Reply(reply) => extended = Some(self.reply(*reply, notes)),
            Body::Boundary(boundary) => {
                let lines = tree.cut_at(line).into_iter().flat_map(|cut| &cut.kept);
                let mut kept: Vec<usize> =
                    lines.flat_map(|line| self.placed[*line].clone()).collect();
                kept.dedup();
                let (kept_before, kept_after) = if boundary.keeps_before {
                    (kept, vec![])
                } else {
                    (vec![], kept)
                };
                self.transcript.compaction(Compaction {
                    time,
                    kept_before,
                    kept_after,
                    ..Compaction::default()
                });
                (self.awaited, self.response) = (Some(start), None);
                // It is the summary's line that a later compaction may keep.
                return;
            }
            Body::Summary(text) => match self.awaited.take() {
                Some(position) => {
                    self.summaries.push((position, *text));
                    extended = Some(position..position + 1);
                }
                // Early releases wrote no boundary, and started a new root instead.
                None if is_root => drop(self.transcript.compaction(*text)),
                None => drop(self.transcript.input(Input::new(
                    Author::Harness,
                    time,
                    text.text().into_owned(),
                ))),
            },
        }
        self.placed[line] = extended.unwrap_or(start..self.transcript.messages().len());
    }

    fn user(&mut self, user: User, folder: &Path, notes: &mut Notes) {
        for mut answer in user.answers {
            let id = std::mem::take(&mut answer.call);
            let call = self.transcript.unanswered(&id).map(|call| &*call);
            // Any other tool's output may have a member of that name.
            let agent = answer
                .agent
                .take()
                .filter(|_| call.is_some_and(|call| !call.name.starts_with("mcp__")));
            self.agents.extend(agent.map(|agent| (agent, id.clone())));
            let result = answer.finish(call, folder, notes);
            self.transcript.result(&id, result, notes);
        }
        if user.interrupts {
            self.transcript.interrupt();
        }
        for input in user.inputs {
            if input.author == Author::Human {
                self.response = None;
            }
            self.transcript.input(input);
        }
    }

    /// Gives the positions of its steps. What the model says after a result from its provider is a step of its own.
    fn reply(
        &mut self,
        Reply {
            response,
            mut step,
            served,
        }: Reply,
        notes: &mut Notes,
    ) -> Range<usize> {
        self.awaited = None;
        let mut first = None;
        let mut blocks = std::mem::take(&mut step.blocks).into_iter();
        let mut taken = 0;
        for Served {
            after,
            call,
            result,
        } in served
        {
            let before = Step {
                blocks: blocks.by_ref().take(after - taken).collect(),
                ..step.clone()
            };
            taken = after;
            let position = self.extend(response, before);
            first.get_or_insert(position);
            // The response's last step has the usage of all.
            if let Some(step) = self.transcript.step_mut(position) {
                step.usage = None;
            }
            self.transcript.result(&call, result, notes);
            self.response = None;
        }
        let last = self.extend(
            response,
            Step {
                blocks: blocks.collect(),
                ..step
            },
        );
        first.unwrap_or(last)..last + 1
    }

    /// Adds to the step of a response, and gives its position.
    fn extend(&mut self, response: Option<Key>, step: Step) -> usize {
        let Some((_, position)) = self.response.filter(|(open, _)| Some(*open) == response) else {
            let position = self.transcript.step(step);
            self.response = response.map(|response| (response, position));
            return position;
        };
        // Each line repeats the usage so far.
        if let Some(whole) = self.transcript.step_mut(position) {
            whole.usage = step.usage.or(whole.usage);
        }
        for block in step.blocks {
            self.transcript.extend_step(position, block);
        }
        position
    }
}
