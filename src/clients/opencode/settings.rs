//! The user's own model. `opencode run` fails on a session that names a model which the user does not have.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::common::records::Model;
use super::store::folder;
use crate::Environment;
use crate::storage::files;

const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

#[derive(Deserialize)]
struct Config {
    model: Option<String>,
    #[serde(default)]
    provider: HashMap<String, Provider>,
}

#[derive(Deserialize)]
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
    pub fn new(environment: &'a Environment, project: &[&Path]) -> Self {
        let in_folder = |folder: PathBuf| NAMES.map(|name| folder.join(name));
        let global = (super::OPENCODE.home)(environment);
        let hidden = project.iter().copied().chain([&*environment.home]).map(|folder| folder.join(".opencode"));
        let paths = [global.join("config.json")]
            .into_iter()
            .chain(in_folder(global))
            .chain(environment.path("OPENCODE_CONFIG"))
            .chain(project.iter().flat_map(|folder| in_folder(folder.into())))
            .chain(hidden.chain(environment.path("OPENCODE_CONFIG_DIR")).flat_map(in_folder));
        let inline = environment.variable("OPENCODE_CONFIG_CONTENT").map(str::to_owned);
        let texts = paths.filter(|path| path.is_file()).filter_map(|path| files::read_text(&path).ok()).chain(inline);
        Self { environment, configs: texts.filter_map(|text| json5::from_str(&text).ok()).collect() }
    }

    pub fn configured_model(&self) -> Option<Model> {
        let name = self.configs.iter().rev().find_map(|config| config.model.as_deref())?;
        let variable = name.strip_prefix("{env:").and_then(|rest| rest.strip_suffix('}'));
        parse(variable.map_or(Some(name), |variable| self.environment.variable(variable))?)
    }

    /// The model that the user last picked in the TUI.
    pub fn recent_model(&self) -> Option<Model> {
        #[derive(Deserialize)]
        struct State {
            recent: Vec<Model>,
        }
        let file = folder(self.environment, "XDG_STATE_HOME", ".local/state").join("model.json");
        serde_json::from_str::<State>(&files::read_text(&file).ok()?).ok()?.recent.into_iter().next()
    }

    /// A model's window: from the configuration, else from the catalogue that OpenCode has downloaded.
    pub fn window(&self, model: &Model) -> Option<usize> {
        let window = |providers: &HashMap<String, Provider>| {
            let limit = providers.get(&model.provider)?.models.get(&model.id)?.limit.as_ref()?;
            limit.input.or(limit.context).filter(|tokens| *tokens > 0)
        };
        self.configs.iter().rev().find_map(|config| window(&config.provider)).or_else(|| {
            let catalogue = folder(self.environment, "XDG_CACHE_HOME", ".cache").join("models.json");
            window(&serde_json::from_str(&files::read_text(&catalogue).ok()?).ok()?)
        })
    }
}

/// Reads `provider/model`.
pub fn parse(name: &str) -> Option<Model> {
    let (provider, id) = name.split_once('/').filter(|(provider, id)| !provider.is_empty() && !id.is_empty())?;
    (!name.contains('{')).then(|| Model { provider: provider.into(), id: id.into() })
}
