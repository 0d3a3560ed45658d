//! The few settings that matter to a port.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Flavor;
use crate::client::kit::settings::{self, Syntax, Warnings};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Settings {
    model_roles: Roles,
    default_provider: Option<String>,
    default_model: Option<String>,
    session_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Roles {
    default: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Catalog {
    providers: HashMap<String, Provider>,
}

#[derive(Deserialize)]
struct Provider {
    #[serde(default)]
    models: Vec<Model>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    id: String,
    context_window: Option<usize>,
}

impl Settings {
    fn load(flavor: Flavor, agent: &Path, warnings: &Warnings) -> Self {
        match flavor {
            Flavor::Omp => settings::load(&agent.join("config.yml"), Syntax::Yaml, warnings),
            Flavor::Pi => settings::load(&agent.join("settings.json"), Syntax::Json, warnings),
        }
    }
}

/// The folder that pi's `sessionDir` names.
pub fn session_folder(flavor: Flavor, agent: &Path) -> Option<PathBuf> {
    (flavor == Flavor::Pi)
        .then(|| Settings::load(flavor, agent, &Warnings::default()).session_dir)?
        .filter(|path| !path.as_os_str().is_empty())
}

/// The model that the user's new sessions start on, as `provider/id`.
pub fn default_model(flavor: Flavor, agent: &Path, warnings: &Warnings) -> Option<String> {
    let settings = Settings::load(flavor, agent, warnings);
    match flavor {
        Flavor::Omp => settings
            .model_roles
            .default
            .filter(|model| model.contains('/') && !model.contains(',')),
        Flavor::Pi => Some(format!(
            "{}/{}",
            settings.default_provider?, settings.default_model?
        )),
    }
}

/// Whether a project has settings of its own, which may name another model.
pub fn overridden_in(flavor: Flavor, project: &Path) -> bool {
    let names: &[&str] = match flavor {
        Flavor::Omp => &[".omp/config.yml", ".omp/settings.json"],
        Flavor::Pi => &[".pi/settings.json"],
    };
    names.iter().any(|name| project.join(name).exists())
}

/// The context window of a model that the user has defined. omp's name for it may end in a thinking level.
pub fn window(flavor: Flavor, agent: &Path, model: &str, warnings: &Warnings) -> Option<usize> {
    let (provider, name) = model.split_once('/')?;
    let catalog: Catalog = match flavor {
        Flavor::Omp => settings::load(&agent.join("models.yml"), Syntax::Yaml, warnings),
        Flavor::Pi => settings::load(&agent.join("models.json"), Syntax::Json, warnings),
    };
    let defined = |id: &str| {
        catalog
            .providers
            .get(provider)?
            .models
            .iter()
            .find(|model| model.id == id)
    };
    defined(name)
        .or_else(|| defined(name.rsplit_once(':')?.0))?
        .context_window
        .filter(|&tokens| tokens > 0)
}
