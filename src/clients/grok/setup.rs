//! Grok Build's servers, skills, commands and subagents, and those that it borrows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::Result;
use crate::client::setup::{
    Ability, Base, Commands, Entry, Extra, FOLDER, JsonList, Kind, Numbers, Obstacle, Page, Place,
    Placeholders, Rules, Server, ServerFile, ServerFormat, Servers, SetupFiles, Skills, Spelling,
    Subagent, SubagentFormat, Subagents, Surroundings, Timeout, TomlList, ToolNames, Topic,
    Transport, Trust, Types, Value, load, take, text_of,
};

const CONFIG: Place = Place::settings("config.toml");
const PROJECT_CONFIG: Place = Place::project(".grok/config.toml");
const USUAL_LIST: JsonList = JsonList(&["mcpServers"]);

pub static SETUP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(CONFIG, &TomlList("mcp_servers")),
            ServerFile(PROJECT_CONFIG, &TomlList("mcp_servers")),
            ServerFile(Place::home(".claude.json").borrowed(), &USUAL_LIST),
            ServerFile(
                Place::new(
                    Base::Personal(|environment| environment.home.clone()),
                    ".claude.json",
                )
                .borrowed(),
                &JsonList(&["projects", FOLDER, "mcpServers"]),
            ),
            ServerFile(Place::home(".cursor/mcp.json").borrowed(), &USUAL_LIST),
            ServerFile(Place::project(".cursor/mcp.json").borrowed(), &USUAL_LIST),
            ServerFile(Place::project(".mcp.json").borrowed(), &USUAL_LIST),
        ],
        format: &ServerFormat {
            types: Types {
                key: "type",
                stdio: None,
                http: None,
                sse: Some("sse"),
            },
            startup_timeout: Some(Timeout::Seconds("startup_timeout_sec")),
            call_timeout: Some(Timeout::Seconds("tool_timeout_sec")),
            words: &SPELLING,
            values: &SPELLING,
            read_own: read_token,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::home(".agents/skills"),
            Place::home(".claude/skills").borrowed(),
            Place::home(".cursor/skills").borrowed(),
            Place::project(".grok/skills"),
            Place::project(".agents/skills"),
            Place::project(".claude/skills").borrowed(),
            Place::project(".cursor/skills").borrowed(),
        ],
        placeholders: &PLACEHOLDERS,
        folder_variable: Some("${CLAUDE_SKILL_DIR}"),
        ..Skills::USUAL
    },
    commands: Some(Commands {
        folders: &[
            Place::settings("commands"),
            Place::home(".agents/commands"),
            Place::home(".claude/commands").borrowed(),
            Place::home(".cursor/commands").borrowed(),
            Place::project(".grok/commands"),
            Place::project(".agents/commands"),
            Place::project(".claude/commands").borrowed(),
            Place::project(".cursor/commands").borrowed(),
        ],
        placeholders: &PLACEHOLDERS,
        reads_subfolders: false,
        are_offered_to_model: true,
    }),
    subagents: Some(Subagents {
        folders: &[
            Place::settings("agents"),
            Place::home(".claude/agents").borrowed(),
            Place::project(".grok/agents"),
            Place::project(".claude/agents").borrowed(),
        ],
        format: &SubagentFormat {
            extension: "md",
            read: |text| {
                let limits = [
                    "hooks",
                    "permissionMode",
                    "permission_mode",
                    "capabilityMode",
                    "mcpInheritance",
                    "isolation",
                ];
                Subagent::from_page(Page::parse(text), &TOOLS, &limits)
            },
            // It never offers these agents to its model, so nothing shows that it keeps their limits.
            write: |name, subagent, _| match subagent.abilities {
                Some(_) => Err(Obstacle::Limits("tools".into())),
                None => Ok(subagent.page(name).render()),
            },
            built_in: &["general-purpose", "explore", "plan"],
        },
    }),
    extras: &[
        Extra(Topic::Hooks, Place::settings("hooks"), None),
        Extra(Topic::Hooks, Place::project(".grok/hooks"), None),
        Extra(
            Topic::Hooks,
            Place::home(".claude/settings.json").borrowed(),
            Some("hooks"),
        ),
        Extra(Topic::Permissions, CONFIG, Some("permission")),
        Extra(Topic::Permissions, PROJECT_CONFIG, Some("permission")),
        Extra(Topic::Plugins, Place::settings("plugins"), None),
        Extra(Topic::Plugins, Place::project(".grok/plugins"), None),
    ],
    rules,
    caveat: Some(
        "Grok Build loads a project's setup only once the folder is trusted: `grok --trust`",
    ),
};

static PLACEHOLDERS: Placeholders = Placeholders {
    numbers: Some(Numbers::ZeroBased),
    ..Placeholders::NONE
};

static TOOLS: ToolNames = ToolNames(&[
    ("read_file", Ability::Read),
    ("Read", Ability::Read),
    ("grep", Ability::Grep),
    ("list_dir", Ability::Glob),
    ("Glob", Ability::Glob),
    ("search_replace", Ability::Edit),
    ("Edit", Ability::Edit),
    ("Write", Ability::Edit),
    ("run_terminal_command", Ability::Shell),
    ("Bash", Ability::Shell),
]);

/// `${NAME}`, `${NAME:-default}` and `$NAME`.
static SPELLING: Spelling = Spelling {
    read: |json, _| {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)\$\{(?<name>[A-Za-z_]\w*)(?::-(?<default>(?u:[^}])*))?\}|\$(?<bare>[A-Za-z_]\w*)").expect("a valid pattern")
        });
        match text_of(json)? {
            text if text.contains("{{session_id}}") => Err(Obstacle::Computed),
            text => Ok(Value::parse(&text, &PATTERN)),
        }
    },
    write: |value, environment| SPELLING.checked(value.with_braces(), value, environment),
    has_defaults: true,
};

fn read_token(entry: &mut Entry, server: &mut Server) -> Result<(), Obstacle> {
    if let Transport::Http { headers, .. } = &mut server.transport
        && let Some(name) = take::<Option<String>>(entry, "bearer_token_env_var")?
    {
        headers.insert(
            "Authorization".into(),
            Value::prefixed("Bearer ", Some(&name)),
        );
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    disabled_mcp_servers: Vec<String>,
    disabled_mcp_tools: BTreeMap<String, Vec<String>>,
    skills: SkillSettings,
    compat: Compat,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SkillSettings {
    disabled: Vec<String>,
    ignore: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Compat {
    claude: Borrowing,
    cursor: Borrowing,
}

#[derive(Default, Deserialize)]
struct Borrowing {
    mcps: Option<bool>,
    skills: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TrustedFolders {
    folders: BTreeMap<String, Decision>,
}

#[derive(Deserialize)]
struct Decision {
    trusted: bool,
}

fn rules(surroundings: &Surroundings) -> Result<Rules> {
    let config: Config = load(&surroundings.settings.join(CONFIG.path))?;
    let trusted: TrustedFolders = load(&surroundings.settings.join("trusted_folders.toml"))?;
    let switch = |name| {
        surroundings
            .environment
            .variable(name)
            .map(|value| !matches!(value, "0" | "false"))
    };
    let is_trusted = trusted
        .folders
        .iter()
        .any(|(folder, decision)| decision.trusted && surroundings.is_here(folder));
    let mut rules = Rules {
        trust: Trust::all_if(is_trusted || switch("GROK_FOLDER_TRUST") == Some(false)),
        ..Rules::default()
    };
    let Compat { claude, cursor } = config.compat;
    for (variable, setting, places) in [
        (
            "GROK_CLAUDE_MCPS_ENABLED",
            claude.mcps,
            &[".claude.json"][..],
        ),
        (
            "GROK_CLAUDE_SKILLS_ENABLED",
            claude.skills,
            &[".claude/skills", ".claude/commands"],
        ),
        (
            "GROK_CURSOR_MCPS_ENABLED",
            cursor.mcps,
            &[".cursor/mcp.json"],
        ),
        (
            "GROK_CURSOR_SKILLS_ENABLED",
            cursor.skills,
            &[".cursor/skills", ".cursor/commands"],
        ),
    ] {
        if switch(variable).or(setting) == Some(false) {
            rules.unread.extend(places);
        }
    }
    rules.switch_off(Kind::Server, config.disabled_mcp_servers);
    let skills = [config.skills.disabled, config.skills.ignore].concat();
    rules.switch_off(Kind::Command, skills.clone());
    rules.switch_off(Kind::Skill, skills);
    let limited = config
        .disabled_mcp_tools
        .into_iter()
        .filter(|(_, tools)| !tools.is_empty());
    rules.denied_tools.extend(limited.map(|(server, _)| server));
    Ok(rules)
}
