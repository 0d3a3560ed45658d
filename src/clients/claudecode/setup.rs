//! Claude Code's servers, skills, commands and subagents.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::client::setup::{
    Ability, Base, Commands, Extra, FOLDER, JsonList, Kind, Numbers, Obstacle, Page, Place,
    Placeholders, Rules, ServerFile, ServerFormat, Servers, SetupFiles, Shell, Skills, Subagent,
    SubagentFormat, Subagents, Surroundings, ToolNames, Topic, Trust, load,
};
use crate::{Environment, Result};

const STATE: &str = ".claude.json";

pub static SETUP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(
                Place::new(Base::Chosen(state_folder), STATE),
                &JsonList(&["mcpServers"]),
            ),
            ServerFile(
                Place::new(Base::Personal(state_folder), STATE),
                &JsonList(&["projects", FOLDER, "mcpServers"]),
            ),
            ServerFile(Place::project(".mcp.json"), &JsonList(&["mcpServers"])),
        ],
        format: &ServerFormat {
            has_cwd: false,
            switch: None,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[Place::settings("skills"), Place::project(".claude/skills")],
        placeholders: &PLACEHOLDERS,
        folder_variable: Some("${CLAUDE_SKILL_DIR}"),
        ..Skills::USUAL
    },
    commands: Some(Commands {
        folders: &[
            Place::settings("commands"),
            Place::project(".claude/commands"),
        ],
        placeholders: &PLACEHOLDERS,
        reads_subfolders: true,
        are_offered_to_model: true,
    }),
    subagents: Some(Subagents {
        folders: &[Place::settings("agents"), Place::project(".claude/agents")],
        format: &SubagentFormat {
            extension: "md",
            read: read_subagent,
            write: |name, subagent, _| {
                let mut page = subagent.page(name);
                if let Some(tools) = subagent.tools(&TOOLS)? {
                    page.set("tools", tools.join(", "));
                }
                Ok(page.render())
            },
            built_in: &["general-purpose", "explore", "plan"],
        },
    }),
    extras: &[
        Extra(
            Topic::Hooks,
            Place::settings("settings.json"),
            Some("hooks"),
        ),
        Extra(Topic::Hooks, SHARED_SETTINGS, Some("hooks")),
        Extra(Topic::Hooks, LOCAL_SETTINGS, Some("hooks")),
        Extra(
            Topic::Permissions,
            Place::settings("settings.json"),
            Some("permissions"),
        ),
        Extra(Topic::Permissions, SHARED_SETTINGS, Some("permissions")),
        Extra(Topic::Permissions, LOCAL_SETTINGS, Some("permissions")),
        Extra(
            Topic::Plugins,
            Place::settings("settings.json"),
            Some("enabledPlugins"),
        ),
        Extra(Topic::Plugins, SHARED_SETTINGS, Some("enabledPlugins")),
        Extra(Topic::Plugins, LOCAL_SETTINGS, Some("enabledPlugins")),
    ],
    rules,
    caveat: Some("Claude Code asks before it first starts a project's server"),
};

const SHARED_SETTINGS: Place = Place::project(".claude/settings.json");
const LOCAL_SETTINGS: Place = Place::project(".claude/settings.local.json");

static PLACEHOLDERS: Placeholders = Placeholders {
    numbers: Some(Numbers::ZeroBased),
    shell: Shell::IfAllowed("allowed-tools"),
    ..Placeholders::NONE
};

static TOOLS: ToolNames = ToolNames(&[
    ("Read", Ability::Read),
    ("Grep", Ability::Grep),
    ("Glob", Ability::Glob),
    ("Edit", Ability::Edit),
    ("Write", Ability::Edit),
    ("Bash", Ability::Shell),
    ("WebFetch", Ability::Fetch),
    ("WebSearch", Ability::WebSearch),
]);

fn state_folder(environment: &Environment) -> PathBuf {
    environment.folder("CLAUDE_CONFIG_DIR", "")
}

fn read_subagent(text: &str) -> Result<Subagent, Obstacle> {
    let page = Page::parse(text);
    if page
        .text("permissionMode")
        .is_some_and(|mode| mode == "plan" || mode == "dontAsk")
    {
        return Err(Obstacle::Limits("permissionMode".into()));
    }
    Subagent::from_page(page, &TOOLS, &["hooks", "isolation"])
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    projects: BTreeMap<String, Settings>,
}

/// A file of settings, or a project's part of the state.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    has_trust_dialog_accepted: bool,
    has_claude_md_external_includes_approved: bool,
    enable_all_project_mcp_servers: bool,
    enabled_mcpjson_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
    disabled_mcp_servers: Vec<String>,
    skill_overrides: BTreeMap<String, String>,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    deny: Vec<String>,
}

fn rules(surroundings: &Surroundings) -> Result<Rules> {
    let mut rules = Rules::default();
    let state: State = load(&state_folder(surroundings.environment).join(STATE))?;
    let mut own = vec![load::<Settings>(
        &surroundings.settings.join("settings.json"),
    )?];
    for (folder, settings) in state.projects {
        if surroundings.is_here(&folder) {
            own.push(settings);
        } else {
            rules.off_elsewhere.extend(settings.disabled_mcp_servers);
        }
    }
    rules.allows_outside_imports = own
        .iter()
        .any(|settings| settings.has_claude_md_external_includes_approved);
    let mut projects = Vec::new();
    for folder in surroundings.folders {
        for place in [SHARED_SETTINGS, LOCAL_SETTINGS] {
            projects.push(load::<Settings>(&folder.join(place.path))?);
        }
    }
    // A repository cannot approve its own servers.
    let is_trusted = own
        .iter()
        .any(|settings| settings.has_trust_dialog_accepted);
    let approvers = || own.iter().chain(projects.iter().filter(|_| is_trusted));
    if !approvers().any(|settings| settings.enable_all_project_mcp_servers) {
        rules.trust = Trust::Only(
            approvers()
                .flat_map(|settings| settings.enabled_mcpjson_servers.clone())
                .collect(),
        );
    }
    for settings in own.into_iter().chain(projects) {
        rules.switch_off(Kind::Server, settings.disabled_mcp_servers);
        rules.switch_off(Kind::Server, settings.disabled_mcpjson_servers);
        let overridden = settings
            .skill_overrides
            .into_iter()
            .filter(|(_, state)| state == "off" || state == "user-invocable-only");
        let denied = |tool: &str| -> Vec<String> {
            let named = |rule: &String| {
                Some(
                    rule.strip_prefix(tool)?
                        .split([' ', ':', ')'])
                        .next()?
                        .into(),
                )
            };
            settings.permissions.deny.iter().filter_map(named).collect()
        };
        let skills: Vec<String> = overridden
            .map(|(name, _)| name)
            .chain(denied("Skill("))
            .collect();
        rules.switch_off(Kind::Command, skills.clone());
        rules.switch_off(Kind::Skill, skills);
        rules.switch_off(Kind::Subagent, [denied("Agent("), denied("Task(")].concat());
        rules.denied_tools.extend(denied("mcp__"));
    }
    Ok(rules)
}
