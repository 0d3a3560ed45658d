//! Plans a session's folder: its checkpoints, both logs and, last of all, the summary that makes Grok list it.

mod chat;
mod check;
mod display;
mod model;
mod records;
mod updates;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use self::updates::Start;
use super::paths::{CHAT, CWD, Project, SUMMARY, UPDATES};
use super::store::Sessions;
use super::tools::TOOLS;
use super::{read, store};
use crate::Result;
use crate::client::Window;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing};
use crate::client::{Entry, Store, Writable, WriteOptions, Writer};
use crate::storage::files;
use crate::storage::jsonl;
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::ucf::dialect::{ImageLimits, Limits};
use crate::ucf::{Compaction, Json, Message, Notes, Ready, Timestamp, ToolKind, derived_id};
use model::Model;
use records::{Checkpoint, PlanEntry};
use std::path::Path;

pub struct SessionWriter<'a> {
    store: &'a Sessions,
    model: Model,
    warnings: Warnings,
}

/// There is no `agent_name`, which would switch Grok's prompt and tools.
#[derive(Serialize)]
struct SummaryFile<'a> {
    info: Info<'a>,
    session_summary: &'a str,
    generated_title: &'a str,
    title_is_manual: bool,
    created_at: Timestamp,
    /// The time of the port: the picker hides a session when this is over 30 days old.
    updated_at: Timestamp,
    last_active_at: Timestamp,
    num_messages: usize,
    current_model_id: &'a str,
    chat_format_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    head_branch: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_kind: Option<&'static str>,
}

#[derive(Serialize)]
struct Info<'a> {
    id: &'a str,
    cwd: &'a str,
}

/// `/rewind` fails without this file, and adds the `<user_info>` row to it by itself.
#[derive(Serialize)]
struct CheckpointFile {
    #[serde(flatten)]
    checkpoint: Checkpoint,
    compacted_history: [chat::Row<'static>; 1],
}

impl Writable for Sessions {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(SessionWriter::new(self, options)?))
    }
}

impl<'s> SessionWriter<'s> {
    pub fn new(store: &'s Sessions, options: &WriteOptions) -> Result<Self> {
        let warnings = Warnings::default();
        Ok(Self {
            store,
            model: Model::choose(store, options.model.as_deref(), &warnings)?,
            warnings,
        })
    }

    /// Adds a session's files behind those of its children, and gives its folder.
    fn add<'a>(
        &'a self,
        plan: &mut Plan<'a>,
        session: &'a Ready<'a>,
        id: String,
        kind: Option<&'static str>,
    ) -> PathBuf {
        for (position, child) in session.children.iter().enumerate() {
            self.add(
                plan,
                child,
                derived_id(&id, position).to_string(),
                Some("subagent"),
            );
        }
        let project = Project::of(session.cwd);
        let folder = self.store.root().join(&project.name).join(&id);
        if project.is_hashed
            && !plan
                .files
                .iter()
                .any(|file| file.path == folder.with_file_name(CWD))
        {
            plan.file(Role::Blob, folder.with_file_name(CWD), |out| {
                out.write_all(session.cwd.as_bytes())
            });
        }
        for (checkpoint, compaction) in checkpoints(session, &id) {
            plan.file(Role::Log, folder.join(checkpoint.file()), |out| {
                jsonl::write(
                    out,
                    &CheckpointFile {
                        checkpoint,
                        compacted_history: [chat::summary(compaction)],
                    },
                )
            });
        }
        if let Some(state) = todo_state(session) {
            plan.file(
                Role::Cache,
                folder.join("resources_state.json"),
                move |out| jsonl::write(out, &state),
            );
        }
        let own_id = id.clone();
        let markers = checkpoints(session, &id)
            .map(|(marker, _)| marker)
            .collect::<Vec<_>>();
        plan.file(Role::Log, folder.join(UPDATES), move |out| {
            updates::write(session, &own_id, &markers, Start::default(), out)
        });
        plan.file(Role::Log, folder.join(CHAT), |out| {
            chat::write(session, out)
        });
        plan.file(Role::Log, folder.join(SUMMARY), move |out| {
            jsonl::write(out, &self.summary(session, &id, kind))
        });
        plan.signs_of_use
            .push(SignOfUse::File(folder.join("events.jsonl")));
        folder
    }

    fn summary<'a>(
        &'a self,
        session: &'a Ready<'a>,
        id: &'a str,
        kind: Option<&'static str>,
    ) -> SummaryFile<'a> {
        let title = session.title;
        SummaryFile {
            info: Info {
                id,
                cwd: session.cwd,
            },
            session_summary: title,
            generated_title: title,
            title_is_manual: true,
            created_at: session.created_at,
            updated_at: self.store.environment.now,
            last_active_at: session.updated_at,
            num_messages: session.messages.len(),
            current_model_id: &self.model.name,
            chat_format_version: 1,
            head_branch: session.branch,
            session_kind: kind,
        }
    }
}

impl Writer for SessionWriter<'_> {
    fn notices(&self) -> Vec<String> {
        let retention = crate::client::archive::Archiving::retention(self.store);
        Vec::from_iter(retention.map(|retention| retention.notice(super::CLIENT.label)))
    }

    fn limits(&self, _: &str) -> Limits {
        let media_types = &["image/png", "image/jpeg", "image/webp"];
        let images = ImageLimits {
            media_types,
            min_side: 8,
            min_area: 512,
            ..ImageLimits::COMMON
        };
        Limits {
            images,
            ..Limits::new(&TOOLS)
        }
    }

    fn window(&self, _: &str) -> Window {
        self.model.window.clone()
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = Plan::default();
        plan.path = self.add(&mut plan, session, id.into(), None);
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        _: &mut Notes,
    ) -> Result<Append<'a>> {
        let Entry { id, path: folder } = &existing.entry;
        // A checkpoint takes the place of all that the chat holds.
        if tail.counts().compactions > 0 {
            return Ok(Append::Refused("would have to be compacted"));
        }
        let [updates, chat, summary] = [UPDATES, CHAT, SUMMARY].map(|name| folder.join(name));
        let Some(prompt) = read::next_prompt_index(folder)? else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };
        let separators = jsonl::separator(&updates)?.zip(jsonl::separator(&chat)?);
        let redated = redated(&summary, self.store.environment.now, tail.updated_at);
        let Some(((before_updates, before_chat), redated)) = separators.zip(redated) else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };
        let start = Start {
            prompt: prompt as usize,
            child: store::ported_children(folder).count(),
        };

        let mut plan = Plan {
            path: folder.clone(),
            ..Plan::default()
        };
        for (position, child) in (start.child..).zip(&tail.children) {
            self.add(
                &mut plan,
                child,
                derived_id(id, position).to_string(),
                Some("subagent"),
            );
        }
        plan.append(chat, move |out| {
            out.write_all(before_chat)?;
            chat::write_from(start.prompt, tail, out)
        });
        let id = id.clone();
        plan.append(updates, move |out| {
            out.write_all(before_updates)?;
            updates::write(tail, &id, &[], start, out)
        });
        plan.edit(summary, redated);
        Ok(Append::Planned(plan))
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        check::violations(&written.path, rules)
    }
}

/// A summary file with new times, and all else as it was.
fn redated(summary: &Path, now: Timestamp, last_active: Timestamp) -> Option<Vec<u8>> {
    // Unlike that of `serde_json`, this map keeps its keys in order.
    let mut file: serde_norway::Mapping =
        serde_json::from_str(&files::read_text(summary).ok()?).ok()?;
    file.insert("updated_at".into(), now.to_string().into());
    file.insert("last_active_at".into(), last_active.to_string().into());
    serde_json::to_vec_pretty(&file).ok()
}

fn checkpoints<'a>(
    session: &'a Ready<'a>,
    id: &str,
) -> impl Iterator<Item = (Checkpoint, &'a Compaction)> {
    let mut prompts = 0;
    session
        .messages
        .iter()
        .enumerate()
        .filter_map(move |(position, message)| {
            prompts += usize::from(matches!(message, Message::Input(_)));
            let compaction = message.compaction()?;
            let checkpoint = Checkpoint {
                checkpoint_id: derived_id(id, format_args!("compaction {position}")).to_string(),
                prompt_index_at_compaction: prompts,
                schema_version: 1,
                created_at: compaction.time.unwrap_or_default(),
            };
            Some((checkpoint, compaction))
        })
}

/// The last todo list as Grok keeps it, so that the model can go on changing single items by their ids.
fn todo_state(session: &Ready) -> Option<Json> {
    let done = session.calls().filter(|call| !call.answer().is_error);
    let list = done
        .filter_map(|call| call.native_action())
        .filter(|action| action.kind == ToolKind::Todo)
        .last()?;
    let items: Vec<(u32, PlanEntry)> = (1..).zip(list.todos().iter().map(Into::into)).collect();
    let nest = |inner, key| Json::object(&[(key, inner)]);
    Some(
        ["todos", "grok_build.Todo", "state"]
            .into_iter()
            .fold(Json::object(&items), nest),
    )
}
