//! Reads a client's files of settings. One odd value costs only itself, and whatever is passed over is reported.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::storage::files;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Syntax {
    /// With comments and trailing commas.
    Json,
    Toml,
    Yaml,
}

/// What was wrong with the settings that have been read.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeSet<String>>);

impl Warnings {
    pub fn add(&self, warning: String) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(warning);
    }

    pub fn all(&self) -> Vec<String> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .cloned()
            .collect()
    }

    /// The value, or the default and a warning, for settings without which a port is still safe.
    pub fn or_default<T: Default>(&self, loaded: Result<T>) -> T {
        loaded.unwrap_or_else(|error| {
            self.add(format!("{error}; these settings were passed over"));
            T::default()
        })
    }
}

/// The settings in a file. One that is missing gives the default, and so, with a warning, does one that cannot be read.
pub fn load<T: DeserializeOwned + Default>(path: &Path, syntax: Syntax, warnings: &Warnings) -> T {
    warnings.or_default(try_load(path, syntax, warnings))
}

/// The same, but a file that cannot be read is an error.
pub fn try_load<T: DeserializeOwned + Default>(
    path: &Path,
    syntax: Syntax,
    warnings: &Warnings,
) -> Result<T> {
    let text = files::optional(files::read_text(path))?.unwrap_or_default();
    parse(&text, path, syntax, warnings)
}

/// A list of models that a client has shipped or downloaded. It is large, and nothing that the user could repair.
pub fn load_catalog<T: DeserializeOwned + Default>(path: &Path) -> T {
    let text = files::read_text(path).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// The settings in a text. `path` names it in messages, which never quote a value, since that may be a key.
pub fn parse<T: DeserializeOwned + Default>(
    text: &str,
    path: &Path,
    syntax: Syntax,
    warnings: &Warnings,
) -> Result<T> {
    const MAX_ODD_VALUES: usize = 100;
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    let mut tree = syntax
        .parse(text)
        .map_err(|reason| Error::unreadable(path, reason))?;
    normalize(&mut tree);
    for _ in 0..MAX_ODD_VALUES {
        let place = match serde_path_to_error::deserialize(&tree) {
            Ok(settings) => return Ok(settings),
            Err(_) if tree.is_null() => return Ok(T::default()),
            Err(error) => error.path().clone(),
        };
        if remove(&mut tree, &Vec::from_iter(&place)).is_none() {
            break;
        }
        warnings.add(format!(
            "{}: `{place}` has an odd value, and was passed over",
            path.display()
        ));
    }
    Err(Error::unreadable(
        path,
        "it does not have the shape of this client's settings",
    ))
}

impl Syntax {
    fn parse(self, text: &str) -> Result<Value, String> {
        match self {
            Self::Json => json5::from_str(text).map_err(|error| error.to_string()),
            // The full error quotes the line.
            Self::Toml => toml::from_str(text).map_err(|error| error.message().to_owned()),
            Self::Yaml => {
                let tree: serde_norway::Value =
                    serde_norway::from_str(text).map_err(|error| error.to_string())?;
                serde_json::to_value(tree).map_err(|error| error.to_string())
            }
        }
    }
}

/// To JavaScript, `1e6` is a whole number like any other; and `null` is no setting.
fn normalize(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < 1e15)
            {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(normalize);
        }
        _ => {}
    }
}

fn remove(value: &mut Value, place: &[&Segment]) -> Option<Value> {
    match (value, place) {
        (Value::Object(members), [Segment::Map { key }]) => members.remove(key),
        (Value::Object(members), [Segment::Map { key }, rest @ ..]) => {
            remove(members.get_mut(key)?, rest)
        }
        (Value::Array(items), [Segment::Seq { index }]) => {
            (*index < items.len()).then(|| items.remove(*index))
        }
        (Value::Array(items), [Segment::Seq { index }, rest @ ..]) => {
            remove(items.get_mut(*index)?, rest)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default)]
    struct Settings {
        model: Option<String>,
        windows: Vec<usize>,
    }

    #[test]
    fn an_odd_value_costs_only_itself_in_every_syntax() {
        for (syntax, text) in [
            (
                Syntax::Json,
                r#"{model: "mine", /* big */ "windows": [1e6, "sk-wide", 2,]}"#,
            ),
            (
                Syntax::Toml,
                "model = 'mine'\nwindows = [1e6, 'sk-wide', 2]",
            ),
            (
                Syntax::Yaml,
                "model: mine\nother: !js x\nwindows: [1.0e+6, sk-wide, 2]",
            ),
        ] {
            let warnings = Warnings::default();
            let settings: Settings = parse(text, Path::new("config"), syntax, &warnings).unwrap();
            assert_eq!(
                settings,
                Settings {
                    model: Some("mine".into()),
                    windows: vec![1_000_000, 2]
                }
            );
            assert_eq!(
                warnings.all(),
                ["config: `windows[1]` has an odd value, and was passed over"]
            );
        }
    }
}
