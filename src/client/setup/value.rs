//! A server's setting, which may name variables, and the ways to spell one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::Obstacle;
use crate::Environment;

/// Its texts are never empty, nor next to each other, so that equal values compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Value(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
    },
}

impl Part {
    pub fn variable(name: &str) -> Self {
        Self::Variable {
            name: name.into(),
            default: None,
        }
    }
}

impl FromIterator<Part> for Value {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let mut joined = Vec::new();
        for part in parts {
            match (joined.last_mut(), part) {
                (_, Part::Text(text)) if text.is_empty() => {}
                (Some(Part::Text(last)), Part::Text(text)) => *last += &text,
                (_, part) => joined.push(part),
            }
        }
        Self(joined)
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::prefixed(text, None)
    }

    pub fn variable(name: &str) -> Self {
        Self::prefixed("", Some(name))
    }

    /// A text, and perhaps a variable after it.
    pub fn prefixed(text: &str, variable: Option<&str>) -> Self {
        [Part::Text(text.into())]
            .into_iter()
            .chain(variable.map(Part::variable))
            .collect()
    }

    /// `pattern` has the groups `name` or `bare`, and perhaps `default`; or `escaped`, for a character that is only text.
    pub fn parse(text: &str, pattern: &Regex) -> Self {
        let mut parts = Vec::new();
        let mut done = 0;
        for found in pattern.captures_iter(text) {
            let group = |name| found.name(name).map(|group| group.as_str().to_owned());
            parts.push(Part::Text(text[done..found.get_match().start()].into()));
            parts.push(match group("name").or(group("bare")) {
                Some(name) => Part::Variable {
                    name,
                    default: group("default"),
                },
                None => Part::Text(group("escaped").unwrap_or_default()),
            });
            done = found.get_match().end();
        }
        parts
            .into_iter()
            .chain([Part::Text(text[done..].into())])
            .collect()
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn as_text(&self) -> Option<&str> {
        match self.parts() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The variable that is all of it.
    pub fn as_variable(&self) -> Option<&str> {
        match self.parts() {
            [
                Part::Variable {
                    name,
                    default: None,
                },
            ] => Some(name),
            _ => None,
        }
    }

    /// Its texts, with what `variable` makes of each name and default.
    pub fn spell(&self, variable: impl Fn(&str, Option<&str>) -> String) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Variable { name, default } => variable(name, default.as_deref()),
        };
        self.0.iter().map(spell).collect()
    }

    /// With `${NAME}` and `${NAME:-default}`.
    pub fn with_braces(&self) -> String {
        self.spell(|name, default| match default {
            Some(default) => format!("${{{name}:-{default}}}"),
            None => format!("${{{name}}}"),
        })
    }

    /// For a client that knows no defaults: each variable as it stands here, set or not.
    pub(super) fn without_defaults(
        &self,
        environment: &Environment,
        notes: &mut Vec<String>,
    ) -> Self {
        let settle = |part: &Part| match part {
            Part::Variable {
                name,
                default: Some(default),
            } => {
                if default.is_empty() || environment.variable(name).is_some() {
                    notes.push(format!("{name} has no default there, so keep it set"));
                    Part::variable(name)
                } else {
                    notes.push(format!(
                        "{name} is not set here, so its default is written in its place"
                    ));
                    Part::Text(default.clone())
                }
            }
            part => part.clone(),
        };
        self.0.iter().map(settle).collect()
    }
}

/// How a client writes variables in some of its settings.
pub struct Spelling {
    pub read: fn(&Json, &Environment) -> Result<Value, Obstacle>,
    pub write: fn(&Value, &Environment) -> Result<Json, Obstacle>,
    pub has_defaults: bool,
}

impl Spelling {
    /// Nothing is expanded.
    pub const LITERAL: Self = Self {
        read: |json, _| Ok(Value::text(&text_of(json)?)),
        write: |value, environment| {
            let fill = |part: &Part| match part {
                Part::Text(text) => Ok(text.clone()),
                // The one variable that is no secret and does not change.
                Part::Variable { name, .. } if name == "HOME" => {
                    Ok(environment.home.to_string_lossy().into_owned())
                }
                Part::Variable { name, .. } => Err(Obstacle::Variable(name.clone())),
            };
            value
                .0
                .iter()
                .map(fill)
                .collect::<Result<String, _>>()
                .map(Json::from)
        },
        has_defaults: false,
    };

    /// `${NAME}` and `${NAME:-default}`.
    pub const BRACES: Self = Self {
        read: |json, _| {
            static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
                Regex::new(r"\$\{(?<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?<default>[^}]*))?\}")
                    .expect("a valid pattern")
            });
            Ok(Value::parse(&text_of(json)?, &PATTERN))
        },
        write: |value, environment| Self::BRACES.checked(value.with_braces(), value, environment),
        has_defaults: true,
    };

    /// `spelled`, if the client takes it for `value`.
    pub fn checked(
        &self,
        spelled: String,
        value: &Value,
        environment: &Environment,
    ) -> Result<Json, Obstacle> {
        let json = Json::from(spelled);
        match (self.read)(&json, environment) {
            Ok(read) if read == *value => Ok(json),
            _ => Err(Obstacle::Misread),
        }
    }
}

/// People write ports and switches without quotes.
pub fn text_of(json: &Json) -> Result<String, Obstacle> {
    match json {
        Json::String(text) => Ok(text.clone()),
        Json::Number(_) | Json::Bool(_) => Ok(json.to_string()),
        _ => Err(Obstacle::Malformed("one of its values is not text".into())),
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
