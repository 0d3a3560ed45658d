//! The few settings that matter to a port. A file that cannot be read counts as absent: the client then chooses.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Flavor;
use crate::storage::files;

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

fn load<T: DeserializeOwned + Default>(flavor: Flavor, agent: &Path, omp_name: &str, pi_name: &str) -> T {
    let text = |name| files::read_text(&agent.join(name)).ok();
    let parsed = match flavor {
        Flavor::Omp => text(omp_name).and_then(|text| serde_norway::from_str(&text).ok()),
        Flavor::Pi => text(pi_name).and_then(|text| json5::from_str(&text).ok()),
    };
    parsed.unwrap_or_default()
}

fn settings(flavor: Flavor, agent: &Path) -> Settings {
    load(flavor, agent, "config.yml", "settings.json")
}

/// The folder that pi's `sessionDir` names.
pub fn session_folder(flavor: Flavor, agent: &Path) -> Option<PathBuf> {
    (flavor == Flavor::Pi).then(|| settings(flavor, agent).session_dir)?.filter(|path| !path.as_os_str().is_empty())
}

/// The model that the user's new sessions start on, as `provider/id`.
pub fn default_model(flavor: Flavor, agent: &Path) -> Option<String> {
    let settings = settings(flavor, agent);
    match flavor {
        Flavor::Omp => settings.model_roles.default.filter(|model| model.contains('/') && !model.contains(',')),
        Flavor::Pi => Some(format!("{}/{}", settings.default_provider?, settings.default_model?)),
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
pub fn window(flavor: Flavor, agent: &Path, model: &str) -> Option<usize> {
    let (provider, name) = model.split_once('/')?;
    let catalog: Catalog = load(flavor, agent, "models.yml", "models.json");
    let defined = |id: &str| catalog.providers.get(provider)?.models.iter().find(|model| model.id == id);
    defined(name).or_else(|| defined(name.rsplit_once(':')?.0))?.context_window.filter(|&tokens| tokens > 0)
}
