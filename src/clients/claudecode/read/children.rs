//! Finds a session's subagents, and links each to the call that started it.
//!
//! They are lines of the session's own log (1.0), `agent-<id>.jsonl` beside it (2.0), or such files in its
//! `subagents` folder (2.1).

use std::collections::{HashMap, HashSet};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::Conversation;
use super::log::{Log, Sidechain};
use super::records::AgentMeta;
use crate::client::kit;
use crate::client::kit::children::{Child, Member};
use crate::storage::files;
use crate::ucf::{Delegations, Note, Notes, Param, Session, Text, ToolKind, title};

/// Requests that the client makes for itself are logged as subagents.
const HOUSEKEEPING: [&str; 3] = ["acompact-", "aprompt_suggestion-", "aside_question-"];

struct Agent {
    id: Option<String>,
    meta: AgentMeta,
    conversation: Conversation,
    notes: Notes,
}

impl Agent {
    fn new(Sidechain { agent, meta, tree }: Sidechain, folder: &Path, mut notes: Notes) -> Self {
        Self {
            id: agent,
            meta,
            conversation: Conversation::build(tree, folder, &mut notes),
            notes,
        }
    }

    fn read(id: &str, path: &Path, folder: &Path) -> Option<Self> {
        let mut notes = Notes::default();
        // A link could lead out of the store.
        path.symlink_metadata()
            .ok()
            .filter(|metadata| metadata.is_file())?;
        let tree = Log::read(path, &mut notes).ok()?.main;
        let meta = files::read_within(folder, &path.with_extension("meta.json"));
        let meta = meta
            .and_then(|bytes| serde_json::from_reader(files::decoded(&bytes[..])).ok())
            .unwrap_or_default();
        Some(Self::new(
            Sidechain {
                agent: Some(id.into()),
                meta,
                tree,
            },
            folder,
            notes,
        ))
    }

    fn task(&self) -> Option<Text> {
        Some(
            self.conversation
                .session
                .messages
                .iter()
                .find_map(|message| message.prompt())?
                .text()
                .into_owned(),
        )
    }
}

/// The id in the name of a subagent's log.
fn id_in(file_name: &str) -> Option<&str> {
    file_name.strip_prefix("agent-")?.strip_suffix(".jsonl")
}

/// The subagents' logs in a session's folder. Workflows keep theirs a few levels down.
fn logs(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = WalkDir::new(folder.join("subagents"))
        .follow_root_links(false)
        .sort_by_file_name();
    entries
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name().to_str().and_then(id_in).is_some())
}

/// The session of `root`, whose log is at `path`, with all its descendants.
pub fn attach(
    root: Conversation,
    sidechains: Vec<Sidechain>,
    path: &Path,
    notes: &mut Notes,
) -> Session {
    let mut agents = vec![Agent {
        id: None,
        meta: AgentMeta::default(),
        conversation: root,
        notes: Notes::default(),
    }];
    gather(&mut agents, sidechains, path, notes);
    if agents.len() == 1 {
        return agents.remove(0).conversation.session;
    }
    let mut children = vec![Vec::new(); agents.len()];
    for (number, link) in links(&agents) {
        let Agent {
            meta,
            conversation: Conversation { session, .. },
            ..
        } = &mut agents[number];
        session.title = meta
            .description
            .take()
            .or(link.description)
            .as_deref()
            .and_then(title::one_line);
        session.parent_call = link.call;
        children[link.parent].push(number);
    }
    let order = |number: &usize| {
        (
            agents[*number].meta.imported_position,
            agents[*number].conversation.session.created_at,
        )
    };
    for siblings in children.iter_mut() {
        siblings.sort_by_key(order);
    }
    let mut member = |number: usize, notes: &mut Notes| {
        let agent = &mut agents[number];
        notes.merge(&agent.notes);
        let session = Session {
            id: agent.id.take(),
            ..std::mem::take(&mut agent.conversation.session)
        };
        let own = std::mem::take(&mut children[number]);
        Member {
            session,
            children: own
                .into_iter()
                .map(|child| Child::of_call(child, None))
                .collect(),
        }
    };
    let root = member(0, notes);
    let session = kit::children::gather(
        0,
        root,
        &mut |&number, notes| Ok(Some(member(number, notes))),
        notes,
    );
    // What is left hangs on an undone call, or goes round in a cycle.
    notes.add_many(Note::MissingChild, children.iter().map(Vec::len).sum());
    session
}

fn gather(agents: &mut Vec<Agent>, sidechains: Vec<Sidechain>, path: &Path, notes: &mut Notes) {
    let folder = path.with_extension("");
    agents.extend(
        sidechains
            .into_iter()
            .map(|sidechain| Agent::new(sidechain, &folder, Notes::default())),
    );
    let mut seen: HashSet<String> = agents.iter().filter_map(|agent| agent.id.clone()).collect();
    let mut load = |id: &str, path: &Path, agents: &mut Vec<Agent>| {
        if !HOUSEKEEPING.iter().any(|prefix| id.starts_with(prefix)) && seen.insert(id.into()) {
            match Some(id)
                .filter(|id| files::is_plain_name(id))
                .and_then(|id| Agent::read(id, path, &folder))
            {
                Some(agent) => agents.push(agent),
                None => notes.add(Note::MissingChild),
            }
        }
    };
    for entry in logs(&folder) {
        if let Some(id) = entry.file_name().to_str().and_then(id_in) {
            load(id, entry.path(), agents);
        }
    }
    let mut next = 0;
    while let Some(agent) = agents.get(next) {
        for (id, _) in agent.conversation.agents.clone() {
            load(
                &id,
                &path.with_file_name(format!("agent-{id}.jsonl")),
                agents,
            );
        }
        next += 1;
    }
}

#[derive(Clone, Default)]
struct Link {
    parent: usize,
    call: Option<String>,
    description: Option<String>,
}

/// Where each subagent belongs. Those of undone turns belong nowhere.
fn links(agents: &[Agent]) -> Vec<(usize, Link)> {
    let mut by_call: HashMap<&str, Link> = HashMap::new();
    let mut by_agent: HashMap<&str, Link> = HashMap::new();
    let mut by_task = Delegations::default();
    // Backwards, so that the root wins over a forked agent that repeats its history.
    for (parent, Agent { conversation, .. }) in agents.iter().enumerate().rev() {
        for call in conversation.session.calls() {
            let task = call
                .action
                .as_ref()
                .filter(|action| action.kind == ToolKind::Subagent);
            let description = task
                .and_then(|task| task.text(Param::Description))
                .map(Text::to_string);
            let link = Link {
                parent,
                call: Some(call.id.clone()),
                description,
            };
            if let Some(prompt) = task.and_then(|task| task.text(Param::Prompt)) {
                by_task.add(prompt.clone(), link.clone());
            }
            by_call.insert(&call.id, link);
        }
        let named = conversation.agents.iter().rev();
        by_agent.extend(
            named.filter_map(|(agent, call)| Some((&**agent, by_call.get(&**call)?.clone()))),
        );
    }
    let numbers: HashMap<&str, usize> = agents
        .iter()
        .enumerate()
        .filter_map(|(number, agent)| Some((agent.id.as_deref()?, number)))
        .collect();
    let undone: HashSet<&String> = agents
        .iter()
        .flat_map(|agent| &agent.conversation.undone_agents)
        .collect();
    let mut link = |agent: &Agent| {
        let AgentMeta {
            tool_use_id,
            parent_agent_id,
            imported_position,
            ..
        } = &agent.meta;
        let parent = parent_agent_id
            .as_deref()
            .and_then(|id| numbers.get(id))
            .copied()
            .unwrap_or_default();
        if imported_position.is_some() {
            return Some(Link {
                parent,
                call: tool_use_id.clone(),
                description: None,
            });
        }
        let by_id = tool_use_id
            .as_deref()
            .and_then(|id| by_call.get(id))
            .or_else(|| by_agent.get(agent.id.as_deref()?));
        if by_id.is_some()
            || tool_use_id.is_some()
            || agent.id.as_ref().is_some_and(|id| undone.contains(id))
        {
            return by_id.cloned();
        }
        agent.task().filter(|task| task.escaped() != "Warmup")?;
        Some(by_task.claim(&agent.conversation.session).unwrap_or(Link {
            parent,
            ..Link::default()
        }))
    };
    agents
        .iter()
        .enumerate()
        .skip(1)
        .filter_map(|(number, agent)| Some((number, link(agent)?)))
        .collect()
}
