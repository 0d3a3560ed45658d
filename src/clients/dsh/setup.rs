//! DSH's servers and skills. A server is a plugin's row in a YAML list of patches, whose `!!js` values are scripts.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::setup::{
    Entry, Flaw, Obstacle, Part, Place, Rules, ServerFile, ServerFormat, ServerList, Servers,
    SetupFiles, Skills, Spelling, Timeout, Types, Value, in_order, text_of,
};
use crate::{Error, Result};

pub static SETUP: SetupFiles = SetupFiles {
    servers: Servers {
        files: &[ServerFile(Place::settings("cordis.patch.yml"), &Patches)],
        format: &ServerFormat {
            types: Types {
                key: "transport",
                stdio: Some("stdio"),
                http: Some("streamable-http"),
                sse: None,
            },
            switch: Some((DISABLED, false)),
            call_timeout: Some(Timeout::Milliseconds("toolCallTimeoutMs")),
            words: &SPELLING,
            values: &SPELLING,
            longest_name: 32,
            ..ServerFormat::USUAL
        },
    },
    skills: Skills {
        folders: &[
            Place::settings("skills"),
            Place::home(".agents/skills"),
            Place::project(".dsh/skills"),
            Place::project(".agents/skills"),
        ],
        rejects: &[
            Flaw::NoName,
            Flaw::NoDescription,
            Flaw::LooseYaml,
            Flaw::OddName,
        ],
        ..Skills::USUAL
    },
    commands: None,
    subagents: None,
    extras: &[],
    rules: |_| Ok(Rules::default()),
    caveat: None,
};

const PLUGIN: &str = "@deepseek-ai/dsh-mcp-client";
const NAME: &str = "serverName";
const DISABLED: &str = "disabled";
/// The one key of a value that is a script.
const SCRIPT: &str = "!js";

static SPELLING: Spelling = Spelling {
    read: |json, _| match json.get(SCRIPT) {
        Some(script) => read_script(&text_of(script)?).ok_or(Obstacle::Computed),
        None => Ok(Value::text(&text_of(json)?)),
    },
    write: |value, _| {
        // A value that is `undefined` fails the plugin's schema.
        let term = |part: &Part| match part {
            Part::Text(text) => json!(text).to_string(),
            Part::Variable { name, default } => format!(
                "(process.env.{name} || {})",
                json!(default.as_deref().unwrap_or_default())
            ),
        };
        let script =
            || json!({ SCRIPT: Vec::from_iter(value.parts().iter().map(term)).join(" + ") });
        Ok(value.as_text().map_or_else(script, Json::from))
    },
    has_defaults: true,
};

/// A script that only joins texts and variables, by `+` or in a template.
fn read_script(script: &str) -> Option<Value> {
    static TEMPLATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{process\.env\.(?<name>\w+)\}").expect("a valid pattern"));
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let text = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
        let variable =
            format!(r"\(?process\.env\.(?<name>\w+)(?:\s*(?:\|\||\?\?)\s*(?<default>{text}))?\)?");
        Regex::new(&format!(r"^\s*(?:(?<text>{text})|{variable})\s*(?:\+|$)"))
            .expect("a valid pattern")
    });
    if let Some(template) = script
        .trim()
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'))
    {
        let texts = TEMPLATE.replace_all(template, "");
        return (!texts.contains(['`', '\\']) && !texts.contains("${"))
            .then(|| Value::parse(template, &TEMPLATE));
    }
    let mut parts = Vec::new();
    let mut rest = script;
    while !rest.is_empty() {
        let term = TERM.captures(rest)?;
        let literal = |group| {
            term.name(group)
                .map(|text| json5::from_str::<String>(text.as_str()))
                .transpose()
                .ok()
        };
        parts.push(match term.name("name") {
            Some(name) => Part::Variable {
                name: name.as_str().into(),
                default: literal("default")?.filter(|text| !text.is_empty()),
            },
            None => Part::Text(literal("text")??),
        });
        rest = &rest[term.get_match().end()..];
    }
    Some(parts.into_iter().collect())
}

/// No library edits YAML and keeps its comments, so whole patches are added and cut as text, and the result is checked.
struct Patches;

impl ServerList for Patches {
    fn entries(&self, text: &str, path: &Path, _: Option<&Path>) -> Result<Entry> {
        let mut rows: Vec<Json> = Vec::new();
        for patch in parse(text, path)? {
            match (patch["insert"].as_array(), patch.as_object()) {
                (Some(inserted), _) => {
                    rows.extend(inserted.iter().filter(|row| row["name"] == PLUGIN).cloned())
                }
                // Any other patch changes the row of its id.
                (None, Some(changes)) => {
                    let changed = rows
                        .iter_mut()
                        .filter(|row| !patch["id"].is_null() && row["id"] == patch["id"]);
                    changed
                        .filter_map(Json::as_object_mut)
                        .for_each(|row| row.extend(changes.clone()));
                }
                (None, None) => {}
            }
        }
        let entry = |row: &Json| {
            let mut entry = row["config"].as_object()?.clone();
            let name = entry.remove(NAME)?.as_str()?.to_owned();
            let others = row.as_object()?.clone().into_iter();
            entry.extend(
                others.filter(|(key, _)| !["id", "name", "config"].contains(&key.as_str())),
            );
            Some((name, entry.into()))
        };
        Ok(rows.iter().filter_map(entry).collect())
    }

    fn with(&self, text: &str, path: &Path, name: &str, entry: Option<&Entry>) -> Result<String> {
        let is_ours = |patch: &Json| {
            patch["insert"][0]["config"][NAME] == name && patch["insert"][1].is_null()
        };
        let others = |text: &str| {
            parse(text, path)
                .map(|patches| Vec::from_iter(patches.into_iter().filter(|patch| !is_ours(patch))))
        };
        let holds_ours =
            |list: &str| matches!(parse(list, path).as_deref(), Ok([patch]) if is_ours(patch));
        let is_content = |line: &&str| {
            !matches!(line.trim().chars().next(), None | Some('#')) && line.trim_end() != "---"
        };
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let first = lines.iter().position(is_content);
        let opening = first.map_or("", |first| lines[first]);
        let is_flow = opening.trim_start().starts_with('[') && !parse(text, path)?.is_empty();
        let edited =
            if is_flow {
                let kept: String = lines
                    .iter()
                    .copied()
                    .filter(|line| !holds_ours(&format!("[{line}]")))
                    .collect();
                let at = lines[..first.unwrap_or_default()].concat().len()
                    + opening.find('[').unwrap_or_default()
                    + 1;
                let (before, after) = kept.split_at_checked(at).unwrap_or((&kept, ""));
                match entry {
                    Some(entry) => {
                        let patch = format!(
                            "{{ insert: [{{ {} }}] }}",
                            row(name, entry, |members| format!(
                                "{{ {} }}",
                                members.join(", ")
                            ))
                            .join(", ")
                        );
                        format!(
                            "{before}\n  {patch},\n{}",
                            after.strip_prefix('\n').unwrap_or(after)
                        )
                    }
                    None => kept.clone(),
                }
            } else {
                let indent = &opening[..opening.len() - opening.trim_start().len()];
                let starts_patch = |line: &str| {
                    line.strip_prefix(indent)
                        .is_some_and(|line| line.starts_with('-'))
                };
                let mut new = entry.map(|entry| {
                    let below = format!("\n{indent}        ");
                    let row = row(name, entry, |members| {
                        format!("{below}{}", members.join(&below))
                    });
                    format!(
                        "{indent}- insert:\n{indent}    - {}\n",
                        row.join(&format!("\n{indent}      "))
                    )
                    .replace(": \n", ":\n")
                });
                let mut edited = String::new();
                for patch in lines.chunk_by(|_, next| !starts_patch(next)) {
                    let is_replaced = holds_ours(&patch.concat());
                    edited.extend(new.take_if(|_| is_replaced));
                    edited.extend(patch.iter().copied().filter(|line| {
                        !(is_replaced && is_content(line)) && line.trim_end() != "[]"
                    }));
                }
                if !edited.is_empty() && !edited.ends_with('\n') {
                    edited.push('\n');
                }
                edited.extend(new);
                // It must stay a list.
                if edited.lines().any(|line| is_content(&line)) {
                    edited
                } else {
                    edited + "[]\n"
                }
            };
        if others(&edited).ok() != Some(others(text)?) {
            return Err(Error::refused(
                format!("{} has a layout that chatport cannot edit", path.display()),
                "write it as a plain YAML list",
            ));
        }
        Ok(edited)
    }
}

fn parse(text: &str, path: &Path) -> Result<Vec<Json>> {
    // The parser drops a tag with two marks, and keeps one with a single mark.
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([:,\[-]\s+|\[)!!js(\s)").expect("a valid pattern"));
    let tree = settings::parse(
        &TAG.replace_all(text, "${1}!js$2"),
        path,
        Syntax::Yaml,
        &Warnings::default(),
    )?;
    match tree {
        Json::Null => Ok(Vec::new()),
        Json::Array(patches) => Ok(patches),
        _ => Err(Error::unreadable(path, "it is not a list of patches")),
    }
}

/// The members of a server's row. `join` lays out those of its `config`.
fn row(name: &str, entry: &Entry, join: impl Fn(&[String]) -> String) -> Vec<String> {
    let settings = in_order(entry)
        .into_iter()
        .filter(|(key, _)| *key != DISABLED);
    let mut config = vec![format!("{NAME}: {}", json!(name))];
    config.extend(settings.map(|(key, value)| format!("{key}: {}", flow(value))));
    let mut row = vec![
        format!("id: chatport-mcp-{name}"),
        format!("name: {}", json!(PLUGIN)),
    ];
    row.extend(
        entry
            .get(DISABLED)
            .map(|value| format!("{DISABLED}: {value}")),
    );
    row.push(format!("config: {}", join(&config)));
    row
}

/// A value on one line. JSON's strings are YAML's too.
fn flow(value: &Json) -> String {
    match (value, value.get(SCRIPT)) {
        (_, Some(script)) => format!("!!js {script}"),
        (Json::Array(items), _) => {
            format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", "))
        }
        (Json::Object(members), _) => {
            let members = members
                .iter()
                .map(|(key, value)| format!("{}: {}", json!(key), flow(value)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        _ => value.to_string(),
    }
}
