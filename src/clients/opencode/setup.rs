//! OpenCode's servers, skills, commands and subagents.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_norway::{Mapping, Value as Yaml};

use crate::Result;
use crate::client::setup::{
    Ability, Commands, Extra, Flaw, JsonList, Kind, ManualOnly, Numbers, Obstacle, Page, Place,
    Placeholders, Rules, ServerFile, ServerFormat, Servers, SetupFiles, Shell, Skills, Spelling,
    Subagent, SubagentFormat, Subagents, Surroundings, ToolNames, Topic, Types, Value, load,
    text_of,
};

const LIST: JsonList = JsonList(&["mcp"]);
const CONFIGS: [Place; 7] = [
    Place::settings("opencode.json"),
    Place::settings("opencode.jsonc"),
    Place::settings("config.json"),
    Place::project("opencode.json"),
    Place::project("opencode.jsonc"),
    Place::project(".opencode/opencode.json"),
    Place::project(".opencode/opencode.jsonc"),
];

pub static SETUP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[
            ServerFile(CONFIGS[0], &LIST),
            ServerFile(CONFIGS[1], &LIST),
            ServerFile(CONFIGS[2], &LIST),
            ServerFile(CONFIGS[3], &LIST),
            ServerFile(CONFIGS[4], &LIST),
            ServerFile(CONFIGS[5], &LIST),
            ServerFile(CONFIGS[6], &LIST),
        ],
        format: &ServerFormat {
            // It falls back on SSE by itself.
            types: Types {
                key: "type",
                stdio: Some("local"),
                http: Some("remote"),
                sse: Some("remote"),
            },
            has_command_list: true,
            env: "environment",
            words: &SPELLING,
            values: &SPELLING,
            merges_levels: true,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::settings("skill"),
            Place::home(".agents/skills"),
            Place::home(".claude/skills").borrowed(),
            Place::project(".opencode/skills"),
            Place::project(".opencode/skill"),
            Place::project(".agents/skills"),
            Place::project(".claude/skills").borrowed(),
        ],
        placeholders: &PLACEHOLDERS,
        manual_only: ManualOnly::Impossible,
        rejects: &[Flaw::NoName, Flaw::NoDescription, Flaw::LooseYaml],
        ..Skills::USUAL
    },
    commands: Some(Commands {
        folders: &[
            Place::settings("commands"),
            Place::settings("command"),
            Place::project(".opencode/commands"),
            Place::project(".opencode/command"),
        ],
        placeholders: &PLACEHOLDERS,
        reads_subfolders: true,
        are_offered_to_model: false,
    }),
    subagents: Some(Subagents {
        folders: &[
            Place::settings("agents"),
            Place::settings("agent"),
            Place::project(".opencode/agents"),
            Place::project(".opencode/agent"),
        ],
        format: &SubagentFormat {
            extension: "md",
            read: read_subagent,
            write: write_subagent,
            built_in: &[
                "build",
                "plan",
                "general",
                "explore",
                "title",
                "summary",
                "compaction",
            ],
        },
    }),
    extras: &[
        Extra(Topic::Plugins, Place::settings("plugins"), None),
        Extra(Topic::Plugins, Place::settings("plugin"), None),
        Extra(Topic::Plugins, Place::project(".opencode/plugins"), None),
        Extra(Topic::Plugins, Place::project(".opencode/plugin"), None),
        Extra(Topic::Plugins, CONFIGS[0], Some("plugin")),
        Extra(Topic::Plugins, CONFIGS[1], Some("plugin")),
        Extra(Topic::Plugins, CONFIGS[3], Some("plugin")),
        Extra(Topic::Plugins, CONFIGS[4], Some("plugin")),
        Extra(Topic::Permissions, CONFIGS[0], Some("permission")),
        Extra(Topic::Permissions, CONFIGS[1], Some("permission")),
        Extra(Topic::Permissions, CONFIGS[3], Some("permission")),
        Extra(Topic::Permissions, CONFIGS[4], Some("permission")),
        Extra(Topic::Definitions, CONFIGS[0], Some("command")),
        Extra(Topic::Definitions, CONFIGS[1], Some("command")),
        Extra(Topic::Definitions, CONFIGS[3], Some("command")),
        Extra(Topic::Definitions, CONFIGS[4], Some("command")),
        Extra(Topic::Definitions, CONFIGS[0], Some("agent")),
        Extra(Topic::Definitions, CONFIGS[1], Some("agent")),
        Extra(Topic::Definitions, CONFIGS[3], Some("agent")),
        Extra(Topic::Definitions, CONFIGS[4], Some("agent")),
    ],
    rules,
    caveat: None,
};

static PLACEHOLDERS: Placeholders = Placeholders {
    numbers: Some(Numbers::LastTakesRest),
    shell: Shell::Always,
    ..Placeholders::NONE
};

static TOOLS: ToolNames = ToolNames(&[
    ("read", Ability::Read),
    ("grep", Ability::Grep),
    ("glob", Ability::Glob),
    ("edit", Ability::Edit),
    ("bash", Ability::Shell),
    ("webfetch", Ability::Fetch),
    ("websearch", Ability::WebSearch),
]);

/// `{env:NAME}`; and `{file:PATH}`, which reads a file.
static SPELLING: Spelling = Spelling {
    read: |json, _| {
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{env:(?<name>[^}]+)\}").expect("a valid pattern"));
        match text_of(json)? {
            text if text.contains("{file:") => Err(Obstacle::Computed),
            text => Ok(Value::parse(&text, &PATTERN)),
        }
    },
    write: |value, environment| {
        SPELLING.checked(
            value.spell(|name, _| format!("{{env:{name}}}")),
            value,
            environment,
        )
    },
    has_defaults: false,
};

fn read_subagent(text: &str) -> Result<Subagent, Obstacle> {
    let mut page = Page::parse(text);
    if page.take_flag("disable") == Some(true) {
        return Err(Obstacle::Off);
    }
    if page.take_text("mode").is_some_and(|mode| mode == "primary") {
        return Err(Obstacle::Unsupported("agents to switch between"));
    }
    let (mut allowed, mut denied) = (Vec::new(), Vec::new());
    for key in ["tools", "permission"] {
        let rules = match page.take(key) {
            None => continue,
            Some(Yaml::Mapping(rules)) => rules,
            Some(_) => return Err(Obstacle::Limits(key.into())),
        };
        for (tool, rule) in rules {
            let tool = match tool.as_str().unwrap_or_default() {
                "write" | "patch" => "edit".to_owned(),
                tool => tool.into(),
            };
            if rule == true || rule == "allow" {
                allowed.push(tool);
            } else {
                denied.push(tool);
            }
        }
    }
    let denies_the_rest = denied.extract_if(.., |tool| tool == "*").count() > 0;
    let mut subagent = Subagent::from_page(page, &TOOLS, &["permissions"])?;
    subagent.limit(&TOOLS, denies_the_rest.then_some(allowed), &denied);
    Ok(subagent)
}

fn write_subagent(_: &str, subagent: &Subagent, rules: &Rules) -> Result<String, Obstacle> {
    let mut page = Page::new(&subagent.prompt);
    page.set("description", subagent.description.as_str());
    page.set("mode", "subagent");
    if let Some(tools) = subagent.tools(&TOOLS)? {
        let mut permission = Mapping::from_iter([("*".into(), "deny".into())]);
        for tool in tools {
            // An agent's permissions outrank the user's own.
            if rules.denies(tool) || rules.asks_before(tool) {
                return Err(Obstacle::Limits(
                    "tools, beside your own permissions".into(),
                ));
            }
            let rule = match tool {
                // Its default, which a plain "allow" would lift.
                "read" => {
                    let patterns = [("*", "allow"), ("*.env", "ask"), ("*.env.*", "ask")];
                    Mapping::from_iter(patterns.map(|(files, rule)| (files.into(), rule.into())))
                        .into()
                }
                _ => Yaml::from("allow"),
            };
            permission.insert(tool.into(), rule);
        }
        page.set("permission", permission);
    }
    Ok(page.render())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    tools: BTreeMap<String, bool>,
    /// One word for all tools, or a word or a table of patterns for each.
    permission: Json,
    agent: BTreeMap<String, AgentSettings>,
}

#[derive(Deserialize)]
struct AgentSettings {
    #[serde(default)]
    disable: bool,
}

fn rules(surroundings: &Surroundings) -> Result<Rules> {
    let mut rules = Rules::default();
    for path in CONFIGS.iter().flat_map(|place| surroundings.paths(*place)) {
        let config: Config = load(&path)?;
        rules.denied_tools.extend(
            config
                .tools
                .into_iter()
                .filter(|(_, is_on)| !is_on)
                .map(|(tool, _)| tool),
        );
        rules.switch_off(
            Kind::Subagent,
            config
                .agent
                .into_iter()
                .filter(|(_, agent)| agent.disable)
                .map(|(name, _)| name),
        );
        let permissions = match config.permission {
            Json::Object(permissions) => Vec::from_iter(permissions),
            Json::Null => Vec::new(),
            word => vec![("*".into(), word)],
        };
        for (tool, rule) in permissions.into_iter().filter(|(_, rule)| rule != "allow") {
            let denied = rule
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, rule)| *rule == "deny");
            let denied = denied.map(|(name, _)| name.clone());
            match tool.as_str() {
                "skill" => rules.switch_off(Kind::Skill, denied),
                "task" => rules.switch_off(Kind::Subagent, denied),
                _ if rule == "ask" => rules.guarded_tools.push(tool),
                _ => rules.denied_tools.push(tool),
            }
        }
    }
    let is_on = |name| matches!(surroundings.environment.variable(name), Some("1" | "true"));
    if is_on("OPENCODE_DISABLE_EXTERNAL_SKILLS") {
        rules.unread.extend([".claude/skills", ".agents/skills"]);
    } else if is_on("OPENCODE_DISABLE_CLAUDE_CODE") || is_on("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS")
    {
        rules.unread.push(".claude/skills");
    }
    Ok(rules)
}
