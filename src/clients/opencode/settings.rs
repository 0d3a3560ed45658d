//! The user's own model. `opencode run` fails on a session that names a model which the user does not have.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Generation;
use super::common::database::Database;
use super::common::records::Model;
use super::paths::folder;
use crate::Environment;
use crate::client::kit::releases;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::storage::files;
use crate::ucf::Text;

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
/// Stands for a variable that is not set here.
const UNSET: &str = "null";
const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

#[derive(Default, Deserialize)]
struct Config {
    model: Option<Choice>,
    #[serde(default)]
    provider: HashMap<String, Provider>,
    /// Version 2's name for the same.
    #[serde(default)]
    providers: HashMap<String, Provider>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice {
    Name(String),
    Parts {
        #[serde(rename = "providerID")]
        provider: String,
        model: String,
    },
}

#[derive(Default, Deserialize)]
struct Provider {
    #[serde(default)]
    models: HashMap<String, Described>,
}

#[derive(Deserialize)]
struct Described {
    limit: Option<Limit>,
}

#[derive(Deserialize)]
struct Limit {
    context: Option<usize>,
    input: Option<usize>,
}

/// OpenCode's configuration for one folder, weakest source first.
pub struct Settings<'a> {
    environment: &'a Environment,
    configs: Vec<Config>,
}

impl<'a> Settings<'a> {
    /// `project` holds the folders from the checkout's root down to the session's own.
    pub fn new(environment: &'a Environment, project: &[&Path], warnings: &Warnings) -> Self {
        let in_folder = |folder: PathBuf| NAMES.map(|name| folder.join(name));
        let global = (super::OPENCODE.home)(environment);
        let hidden = project
            .iter()
            .copied()
            .chain([&*environment.home])
            .map(|folder| folder.join(".opencode"));
        let paths = [global.join("config.json")]
            .into_iter()
            .chain(in_folder(global))
            .chain(environment.path("OPENCODE_CONFIG"))
            .chain(project.iter().flat_map(|folder| in_folder(folder.into())))
            .chain(
                hidden
                    .chain(environment.path("OPENCODE_CONFIG_DIR"))
                    .flat_map(in_folder),
            );
        let parse = |text: &str, path: &Path| {
            settings::parse(
                &substitute(text, path, environment),
                path,
                Syntax::Json,
                warnings,
            )
        };
        let load = |path: PathBuf| parse(&files::read_text(&path)?, &path);
        let inline = environment
            .variable(INLINE)
            .map(|text| parse(text, Path::new(INLINE)));
        let configs = paths.filter(|path| path.is_file()).map(load).chain(inline);
        Self {
            environment,
            configs: configs.map(|config| warnings.or_default(config)).collect(),
        }
    }

    pub fn configured_model(&self) -> Option<Model> {
        match self
            .configs
            .iter()
            .rev()
            .find_map(|config| config.model.as_ref())?
        {
            Choice::Name(name) => parse(name),
            Choice::Parts { provider, model } => parse(&format!("{provider}/{model}")),
        }
    }

    /// The model that the user last picked in the TUI.
    pub fn recent_model(&self) -> Option<Model> {
        #[derive(Deserialize)]
        struct State {
            recent: Vec<Model>,
        }
        let file = folder(self.environment, "XDG_STATE_HOME", ".local/state").join("model.json");
        serde_json::from_str::<State>(&files::read_text(&file).ok()?)
            .ok()?
            .recent
            .into_iter()
            .next()
    }

    /// A model's window, if the configuration gives one.
    pub fn window(&self, model: &Model) -> Option<usize> {
        let mut lists = self
            .configs
            .iter()
            .rev()
            .flat_map(|config| [&config.providers, &config.provider]);
        lists.find_map(|providers| providers.get(&model.provider)?.window(&model.id))
    }
}

impl Provider {
    fn window(&self, model: &str) -> Option<usize> {
        let limit = self.models.get(model)?.limit.as_ref()?;
        limit.input.or(limit.context).filter(|tokens| *tokens > 0)
    }
}

/// A model's window in the catalogue that OpenCode has downloaded: version 1 to a file, and version 2 to its database.
pub fn listed_window(
    environment: &Environment,
    database: &Database,
    model: &Model,
) -> Option<usize> {
    const STORED: &str = "SELECT value ->> 'body' FROM kv WHERE key = 'models-dev:v2:catalog'";
    let file = folder(environment, "XDG_CACHE_HOME", ".cache").join("models.json");
    let window_in = |catalog: String| {
        // It has megabytes, so only the one provider is parsed.
        let providers: HashMap<String, &RawValue> = serde_json::from_str(&catalog).ok()?;
        let described = providers.get(&model.provider)?.get();
        let provider: Provider =
            settings::parse(described, &file, Syntax::Json, &Warnings::default()).ok()?;
        provider.window(&model.id)
    };
    let stored = database
        .read(|tables| tables.first(STORED, []))
        .ok()
        .flatten();
    stored
        .and_then(window_in)
        .or_else(|| window_in(files::read_text(&file).ok()?))
}

/// The version of the `opencode` on the `PATH`.
pub fn installed_generation(environment: &Environment) -> Option<Generation> {
    match releases::installed("opencode", environment)?.major() {
        0 | 1 => Some(Generation::V1),
        _ => Some(Generation::V2),
    }
}

/// OpenCode replaces `{env:NAME}` and `{file:PATH}` in the text before it parses it, so they need not be in quotes.
fn substitute(text: &str, path: &Path, environment: &Environment) -> String {
    static REFERENCE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\{(env|file):([^}]+)\}").ok());
    let Some(reference) = REFERENCE.as_ref() else {
        return text.into();
    };
    let value = |found: &Captures| {
        let name = &found[2];
        let value = if &found[1] == "env" {
            environment.variable(name).map(String::from)
        } else {
            let file = if name.starts_with('~') {
                environment.resolve(Path::new(name))
            } else {
                path.with_file_name(name)
            };
            file.is_file()
                .then(|| files::read_text(&file).ok())
                .flatten()
                .map(|text| Text::from(text.trim()).escaped().into())
        };
        // In quotes this names no model, and outside them it is no setting. The variable may be set for OpenCode alone.
        value.unwrap_or_else(|| UNSET.into())
    };
    reference.replace_all(text, value).into_owned()
}

/// Reads `provider/model`.
pub fn parse(name: &str) -> Option<Model> {
    let (provider, id) = name
        .split_once('/')
        .filter(|(provider, id)| !provider.is_empty() && !id.is_empty())?;
    (provider != UNSET && id != UNSET).then(|| Model {
        provider: provider.into(),
        id: id.into(),
    })
}
