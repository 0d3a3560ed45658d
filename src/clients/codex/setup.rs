//! Codex's servers, skills and subagents. It expands nothing, and has keys of its own for what comes from variables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::Result;
use crate::client::setup::{
    Entry, Extra, Flaw, Kind, ManualOnly, Obstacle, Part, Place, Rules, Server, ServerFile,
    ServerFormat, Servers, SetupFiles, Skills, Spelling, Subagent, SubagentFormat, Subagents,
    Surroundings, Timeout, TomlList, Topic, Transport, Trust, Types, Value, load, take,
};

const CONFIG: Place = Place::settings("config.toml");
const PROJECT_CONFIG: Place = Place::project(".codex/config.toml");

pub static SETUP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(CONFIG, &TomlList("mcp_servers")),
            ServerFile(PROJECT_CONFIG, &TomlList("mcp_servers")),
        ],
        format: &ServerFormat {
            types: Types {
                key: "type",
                stdio: None,
                http: None,
                sse: None,
            },
            headers: "http_headers",
            startup_timeout: Some(Timeout::Seconds("startup_timeout_sec")),
            call_timeout: Some(Timeout::Seconds("tool_timeout_sec")),
            words: &Spelling::LITERAL,
            values: &Spelling::LITERAL,
            is_limit: |key, value| {
                key == "enabled_tools" || key == "disabled_tools" && value.get(0).is_some()
            },
            merges_levels: true,
            read_own: read_variables,
            write_own: write_variables,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::home(".agents/skills"),
            Place::project(".codex/skills"),
            Place::project(".agents/skills"),
        ],
        manual_only: ManualOnly::File(
            "agents/openai.yaml",
            ["policy", "allow_implicit_invocation"],
        ),
        rejects: &[Flaw::NoDescription],
        ..Skills::USUAL
    },
    commands: None,
    subagents: Some(Subagents {
        folders: &[Place::settings("agents"), Place::project(".codex/agents")],
        format: &SubagentFormat {
            extension: "toml",
            read: read_subagent,
            write: write_subagent,
            built_in: &["default", "worker", "explorer"],
        },
    }),
    extras: &[
        Extra(Topic::Hooks, Place::settings("hooks.json"), None),
        Extra(Topic::Hooks, Place::project(".codex/hooks.json"), None),
        Extra(Topic::Hooks, CONFIG, Some("hooks")),
        Extra(Topic::Hooks, PROJECT_CONFIG, Some("hooks")),
        Extra(Topic::Permissions, Place::settings("rules"), None),
        Extra(Topic::Permissions, Place::project(".codex/rules"), None),
        Extra(Topic::Permissions, CONFIG, Some("approval_policy")),
        Extra(Topic::Permissions, CONFIG, Some("sandbox_mode")),
        Extra(Topic::Permissions, CONFIG, Some("permissions")),
        Extra(Topic::Plugins, CONFIG, Some("plugins")),
        Extra(Topic::Definitions, Place::settings("prompts"), None),
    ],
    rules,
    caveat: Some("Codex loads a project's servers only once the folder is trusted"),
};

const FORWARDED: &str = "env_vars";
const VARIABLE_HEADERS: &str = "env_http_headers";
const TOKEN: &str = "bearer_token_env_var";
const AUTHORIZATION: &str = "Authorization";
const BEARER: &str = "Bearer ";

fn read_variables(entry: &mut Entry, server: &mut Server) -> Result<(), Obstacle> {
    match &mut server.transport {
        Transport::Stdio { env, .. } => {
            for name in take::<Vec<String>>(entry, FORWARDED)? {
                let value = Value::variable(&name);
                env.entry(name).or_insert(value);
            }
        }
        Transport::Http { headers, .. } => {
            for (header, name) in take::<BTreeMap<String, String>>(entry, VARIABLE_HEADERS)? {
                headers.insert(header, Value::variable(&name));
            }
            if let Some(name) = take::<Option<String>>(entry, TOKEN)? {
                headers.retain(|header, _| !header.eq_ignore_ascii_case(AUTHORIZATION));
                headers.insert(AUTHORIZATION.into(), Value::prefixed(BEARER, Some(&name)));
            }
        }
    }
    Ok(())
}

fn write_variables(server: &mut Server, entry: &mut Entry) {
    match &mut server.transport {
        Transport::Stdio { env, .. } => {
            let forwarded = env.extract_if(.., |name, value| value.as_variable() == Some(name));
            let names: Vec<String> = forwarded.map(|(name, _)| name).collect();
            if !names.is_empty() {
                entry.insert(FORWARDED.into(), names.into());
            }
        }
        Transport::Http { headers, .. } => headers.retain(|header, value| {
            match value.parts() {
                [Part::Variable { name, .. }] => {
                    entry.entry(VARIABLE_HEADERS).or_insert(Json::Null)[header] =
                        name.as_str().into();
                }
                [Part::Text(scheme), Part::Variable { name, .. }]
                    if scheme == BEARER && header.eq_ignore_ascii_case(AUTHORIZATION) =>
                {
                    entry.insert(TOKEN.into(), name.as_str().into());
                }
                _ => return true,
            }
            false
        }),
    }
}

#[derive(Deserialize, Serialize)]
struct Role {
    name: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    developer_instructions: String,
    /// It may hold any of Codex's settings.
    #[serde(flatten)]
    settings: toml::Table,
}

fn read_subagent(text: &str) -> Result<Subagent, Obstacle> {
    const HARMLESS: [&str; 3] = ["model", "nickname_candidates", "personality"];
    let role: Role = toml::from_str(text).map_err(|error| {
        Obstacle::Malformed(format!("it is not valid TOML: {}", error.message()))
    })?;
    if let Some(key) = role
        .settings
        .keys()
        .find(|key| !HARMLESS.iter().any(|start| key.starts_with(start)))
    {
        return Err(Obstacle::Limits(key.clone()));
    }
    Ok(Subagent {
        name: role.name,
        description: role.description,
        prompt: role.developer_instructions.trim().into(),
        abilities: None,
        other_settings: role.settings.keys().cloned().collect(),
    })
}

fn write_subagent(name: &str, subagent: &Subagent, _: &Rules) -> Result<String, Obstacle> {
    if subagent.abilities.is_some() {
        return Err(Obstacle::Limits("tools".into()));
    }
    let role = Role {
        name: Some(name.into()),
        description: subagent.description.clone(),
        developer_instructions: subagent.prompt.clone(),
        settings: toml::Table::new(),
    };
    toml::to_string(&role).map_err(|error| Obstacle::Malformed(error.to_string()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    projects: BTreeMap<String, Project>,
    skills: SkillSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    trust_level: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SkillSettings {
    config: Vec<SkillSwitch>,
}

#[derive(Deserialize)]
struct SkillSwitch {
    path: Option<String>,
    name: Option<String>,
    enabled: bool,
}

fn rules(surroundings: &Surroundings) -> Result<Rules> {
    let config: Config = load(&surroundings.settings.join(CONFIG.path))?;
    let is_trusted = |(folder, project): (&String, &Project)| {
        surroundings.is_here(folder) && project.trust_level == "trusted"
    };
    let mut rules = Rules {
        trust: Trust::all_if(config.projects.iter().any(is_trusted)),
        ..Rules::default()
    };
    let off = config
        .skills
        .config
        .into_iter()
        .filter(|switch| !switch.enabled);
    rules.switch_off(
        Kind::Skill,
        off.filter_map(|switch| switch.path.or(switch.name)),
    );
    Ok(rules)
}
