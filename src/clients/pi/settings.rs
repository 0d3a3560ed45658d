//! The few settings that matter to a port.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Flavor;
use crate::client::kit::logs;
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

/// The files of settings, the strongest first: the project's own, and then the user's.
fn layers(
    flavor: Flavor,
    agent: &Path,
    project: Option<&Path>,
    warnings: &Warnings,
) -> Vec<Settings> {
    let (in_project, in_agent): (&[&str], _) = match flavor {
        Flavor::Omp => (&[".omp/config.yml", ".omp/settings.json"], "config.yml"),
        Flavor::Pi => (&[".pi/settings.json"], "settings.json"),
    };
    let own = project
        .into_iter()
        .flat_map(|project| in_project.iter().map(|name| project.join(name)));
    let load = |path: PathBuf| {
        let syntax = if logs::names_file(&path, "json") {
            Syntax::Json
        } else {
            Syntax::Yaml
        };
        settings::load(&path, syntax, warnings)
    };
    own.chain([agent.join(in_agent)]).map(load).collect()
}

/// The folder that pi's `sessionDir` names.
pub fn session_folder(flavor: Flavor, agent: &Path) -> Option<PathBuf> {
    if flavor != Flavor::Pi {
        return None;
    }
    let user = layers(flavor, agent, None, &Warnings::default()).pop()?;
    user.session_dir.filter(|path| !path.as_os_str().is_empty())
}

/// The model that the user's new sessions start on. omp's may be a pattern or a list, and not `provider/id`.
pub fn default_model(
    flavor: Flavor,
    agent: &Path,
    project: Option<&Path>,
    warnings: &Warnings,
) -> Option<String> {
    let layers = layers(flavor, agent, project, warnings);
    match flavor {
        Flavor::Omp => layers
            .into_iter()
            .find_map(|layer| layer.model_roles.default),
        Flavor::Pi => {
            let provider = layers
                .iter()
                .find_map(|layer| layer.default_provider.as_ref())?;
            let model = layers
                .iter()
                .find_map(|layer| layer.default_model.as_ref())?;
            Some(format!("{provider}/{model}"))
        }
    }
}
