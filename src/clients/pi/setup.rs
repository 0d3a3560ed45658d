//! The servers, skills, commands and subagents of pi and omp. Both run a value that starts with `!` as a command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::client::setup::{
    Ability, Commands, Extra, Flaw, JsonList, Kind, Numbers, Obstacle, Page, Part, Place,
    Placeholders, Rules, ServerFile, ServerFormat, Servers, SetupFiles, Skills, Spelling, Subagent,
    SubagentFormat, Subagents, Surroundings, Timeout, TomlList, ToolNames, Topic, Trust, Types,
    Value, is_variable_name, load, text_of,
};
use crate::{Environment, Result};

const LIST: JsonList = JsonList(&["mcpServers"]);

pub static PI: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(Place::settings("mcp.json"), &LIST),
            ServerFile(Place::project(".pi/mcp.json"), &LIST),
        ],
        format: &ServerFormat {
            types: Types {
                key: "type",
                stdio: None,
                http: None,
                sse: None,
            },
            call_timeout: Some(Timeout::Seconds("timeout")),
            words: &PI_WORDS,
            values: &PI_VALUES,
            is_limit: |key, value| match key {
                "exposure" => value == "hidden",
                "toolExposure" => value
                    .as_object()
                    .is_some_and(|tools| tools.values().any(|tool| tool == "hidden")),
                _ => false,
            },
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::home(".agents/skills"),
            Place::project(".pi/skills"),
            Place::project(".agents/skills"),
        ],
        rejects: &[Flaw::NoDescription, Flaw::LooseYaml],
        ..Skills::USUAL
    },
    commands: Some(Commands {
        folders: &[Place::settings("prompts"), Place::project(".pi/prompts")],
        placeholders: &Placeholders {
            numbers: Some(Numbers::OneBased),
            has_at: true,
            rest: Some(["${@:", "}"]),
            has_defaults: true,
            appends_arguments: false,
            ..Placeholders::NONE
        },
        reads_subfolders: false,
        are_offered_to_model: false,
    }),
    subagents: None,
    extras: &[
        Extra(Topic::Plugins, Place::settings("extensions"), None),
        Extra(Topic::Plugins, Place::project(".pi/extensions"), None),
        Extra(
            Topic::Plugins,
            Place::settings("settings.json"),
            Some("packages"),
        ),
        Extra(
            Topic::Plugins,
            Place::settings("settings.json"),
            Some("extensions"),
        ),
        Extra(
            Topic::Plugins,
            Place::project(".pi/settings.json"),
            Some("packages"),
        ),
        Extra(Topic::Definitions, Place::settings("agents"), None),
        Extra(
            Topic::Definitions,
            Place::settings("settings.json"),
            Some("skills"),
        ),
        Extra(
            Topic::Definitions,
            Place::settings("settings.json"),
            Some("prompts"),
        ),
    ],
    rules: pi_rules,
    caveat: Some("pi loads a project's setup only once the folder is trusted"),
};

pub static OMP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(Place::settings("mcp.json"), &LIST),
            ServerFile(Place::settings(".mcp.json"), &LIST),
            ServerFile(Place::project(".omp/mcp.json"), &LIST),
            ServerFile(Place::project(".omp/.mcp.json"), &LIST),
            ServerFile(Place::project(".mcp.json").borrowed(), &LIST),
            ServerFile(
                Place::project(".codex/config.toml").borrowed(),
                &TomlList("mcp_servers"),
            ),
            ServerFile(
                Place::project("opencode.json").borrowed(),
                &JsonList(&["mcp"]),
            ),
            ServerFile(
                Place::project("opencode.jsonc").borrowed(),
                &JsonList(&["mcp"]),
            ),
            ServerFile(
                Place::project(".opencode/opencode.json").borrowed(),
                &JsonList(&["mcp"]),
            ),
            ServerFile(
                Place::project(".opencode/opencode.jsonc").borrowed(),
                &JsonList(&["mcp"]),
            ),
        ],
        format: &ServerFormat {
            values: &OMP_VALUES,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::home(".agents/skills"),
            Place::project(".omp/skills"),
            Place::project(".agents/skills"),
            Place::project(".claude/skills").borrowed(),
            Place::project(".codex/skills").borrowed(),
            Place::project(".opencode/skills").borrowed(),
        ],
        ..Skills::USUAL
    },
    commands: Some(Commands {
        folders: &[
            Place::settings("commands"),
            Place::settings("prompts"),
            Place::home(".agents/commands"),
            Place::project(".omp/commands"),
            Place::project(".omp/prompts"),
            Place::project(".agents/commands"),
            Place::project(".claude/commands").borrowed(),
            Place::project(".opencode/commands").borrowed(),
        ],
        placeholders: &Placeholders {
            numbers: Some(Numbers::OneBased),
            has_at: true,
            rest: Some(["$@[", "]"]),
            ..Placeholders::NONE
        },
        reads_subfolders: true,
        are_offered_to_model: false,
    }),
    subagents: Some(Subagents {
        folders: &[Place::settings("agents"), Place::project(".omp/agents")],
        format: &SubagentFormat {
            extension: "md",
            read: |text| {
                let mut page = Page::parse(text);
                // No list of tools that is carried has a server's tools in it.
                if page.text("tools").is_some() {
                    page.take("mcp");
                }
                Subagent::from_page(page, &OMP_TOOLS, &["mcp"])
            },
            write: |name, subagent, _| {
                let mut page = subagent.page(name);
                if let Some(tools) = subagent.tools(&OMP_TOOLS)? {
                    page.set("tools", tools);
                    // Its list of tools says nothing of servers.
                    page.set("mcp", false);
                }
                Ok(page.render())
            },
            built_in: &["main", "sub", "task"],
        },
    }),
    extras: &[
        Extra(Topic::Hooks, Place::settings("hooks"), None),
        Extra(Topic::Hooks, Place::project(".omp/hooks"), None),
        Extra(Topic::Plugins, Place::settings("extensions"), None),
        Extra(Topic::Plugins, Place::project(".omp/extensions"), None),
        Extra(Topic::Plugins, Place::settings("tools"), None),
    ],
    rules: omp_rules,
    caveat: None,
};

static OMP_TOOLS: ToolNames = ToolNames(&[
    ("read", Ability::Read),
    ("grep", Ability::Grep),
    ("glob", Ability::Glob),
    ("edit", Ability::Edit),
    ("write", Ability::Edit),
    ("bash", Ability::Shell),
    ("web_search", Ability::WebSearch),
]);

/// Only a leading `~/` is expanded.
static PI_WORDS: Spelling = Spelling {
    read: |json, _| {
        let text = text_of(json)?;
        Ok(match text.strip_prefix("~/") {
            Some(rest) => {
                Value::from_iter([Part::variable("HOME"), Part::Text(format!("/{rest}"))])
            }
            None => Value::text(&text),
        })
    },
    ..Spelling::LITERAL
};

/// `${NAME}` and `$NAME`, with `$$` and `$!` for those characters.
static PI_VALUES: Spelling = Spelling {
    read: |json, _| {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?-u)\$(?<escaped>[$!])|\$\{(?<name>[A-Za-z_]\w*)\}|\$(?<bare>[A-Za-z_]\w*)",
            )
            .expect("a valid pattern")
        });
        Ok(Value::parse(&unless_command(json)?, &PATTERN))
    },
    write: |value, environment| {
        let escape = |part: &Part| match part {
            Part::Text(text) => Part::Text(text.replace('$', "$$")),
            variable => variable.clone(),
        };
        let text = Value::from_iter(value.parts().iter().map(escape)).with_braces();
        let guard = if text.starts_with('!') { "$" } else { "" };
        PI_VALUES.checked(format!("{guard}{text}"), value, environment)
    },
    has_defaults: false,
};

/// It fills in `${NAME}` first. It then runs the result if that starts with `!`, or takes it for a variable's name.
static OMP_VALUES: Spelling = Spelling {
    read: read_omp_value,
    write: write_omp_value,
    has_defaults: true,
};

fn unless_command(json: &Json) -> Result<String, Obstacle> {
    Some(text_of(json)?)
        .filter(|text| !text.starts_with('!'))
        .ok_or(Obstacle::Computed)
}

fn read_omp_value(json: &Json, environment: &Environment) -> Result<Value, Obstacle> {
    let text = unless_command(json)?;
    let looks_like_name = text.contains('_') && text == text.to_uppercase();
    if is_variable_name(&text) && (looks_like_name || environment.variable(&text).is_some()) {
        return Ok(Value::variable(&text));
    }
    (Spelling::BRACES.read)(json, environment)
}

fn write_omp_value(value: &Value, environment: &Environment) -> Result<Json, Obstacle> {
    // What a bare name stands for is never run, whatever it starts with.
    if let Some(name) = value.as_variable() {
        return Ok(name.into());
    }
    let when_unset = value.spell(|_, default| default.unwrap_or_default().into());
    let now = value.spell(|name, default| {
        environment
            .variable(name)
            .or(default)
            .unwrap_or_default()
            .into()
    });
    if when_unset.starts_with('!')
        || now.starts_with('!')
        || environment.variable(&when_unset).is_some()
    {
        return Err(Obstacle::Misread);
    }
    (Spelling::BRACES.write)(value, environment)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PiSettings {
    default_project_trust: String,
    skills: Vec<String>,
    prompts: Vec<String>,
}

fn pi_rules(surroundings: &Surroundings) -> Result<Rules> {
    let settings: PiSettings = load(&surroundings.settings.join("settings.json"))?;
    let decisions: BTreeMap<PathBuf, bool> = load(&surroundings.settings.join("trust.json"))?;
    let nearest = surroundings
        .folders
        .last()
        .and_then(|folder| folder.ancestors().find_map(|folder| decisions.get(folder)));
    let is_trusted = nearest
        .copied()
        .unwrap_or(settings.default_project_trust == "always");
    let mut rules = Rules {
        trust: Trust::all_if(is_trusted),
        ..Rules::default()
    };
    for (kind, paths) in [
        (Kind::Skill, settings.skills),
        (Kind::Command, settings.prompts),
    ] {
        let excluded = paths
            .iter()
            .filter_map(|path| path.strip_prefix(['-', '!']));
        rules.switch_off(
            kind,
            excluded.flat_map(|path| {
                [
                    path.into(),
                    surroundings
                        .settings
                        .join(path)
                        .to_string_lossy()
                        .into_owned(),
                ]
            }),
        );
    }
    Ok(rules)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OmpServers {
    disabled_servers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OmpSettings {
    disabled_providers: Vec<String>,
    /// Each is a kind, a colon and a name.
    disabled_extensions: Vec<String>,
    skills: OmpSkills,
    task: OmpTask,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OmpSkills {
    ignored_skills: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OmpTask {
    disabled_agents: Vec<String>,
}

fn omp_rules(surroundings: &Surroundings) -> Result<Rules> {
    let servers: OmpServers = load(&surroundings.settings.join("mcp.json"))?;
    let settings: OmpSettings = load(&surroundings.settings.join("config.yml"))?;
    let mut rules = Rules::default();
    rules.switch_off(Kind::Server, servers.disabled_servers);
    rules.switch_off(Kind::Skill, settings.skills.ignored_skills);
    rules.switch_off(Kind::Subagent, settings.task.disabled_agents);
    for (kind, prefix) in [
        (Kind::Server, "mcp:"),
        (Kind::Skill, "skill:"),
        (Kind::Command, "slash-command:"),
    ] {
        rules.switch_off(
            kind,
            settings
                .disabled_extensions
                .iter()
                .filter_map(|id| Some(id.strip_prefix(prefix)?.into())),
        );
    }
    for provider in settings.disabled_providers {
        rules.unread.extend(match provider.as_str() {
            "claude" => &[".claude/"][..],
            "codex" => &[".codex/"],
            "opencode" => &[".opencode/", "opencode."],
            _ => &[],
        });
    }
    Ok(rules)
}
