//! The provider, model and window that the user's settings choose.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::paths::{self, CONFIG, Home};
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::{Basis, Window};
use crate::storage::files;
use crate::{Error, Remedy, Result};

pub const OPENAI: &str = "openai";
const PROFILE_ENDING: &str = ".config.toml";
/// What an administrator has set: defaults, and values that nothing overrides.
const SYSTEM: &str = "/etc/codex/config.toml";
const MANAGED: &str = "/etc/codex/managed_config.toml";
/// The default model of the tested release.
const DEFAULT_MODEL: &str = "gpt-6.3-astra";
/// Codex lets no setting raise a model's window past this, unless its catalogue says so.
const USUAL_WINDOW: usize = 272_000;
/// It lets a thread use this much of the window.
const USABLE_PERCENT: usize = 95;

/// One file of settings.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Layer {
    model: Option<String>,
    model_provider: Option<String>,
    model_context_window: Option<usize>,
    model_catalog_json: Option<PathBuf>,
    projects: HashMap<PathBuf, Project>,
    /// Earlier releases keep profiles in tables, and can name one to apply.
    profile: Option<String>,
    profiles: HashMap<String, Layer>,
}

#[derive(Deserialize)]
struct Project {
    trust_level: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Catalog {
    models: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    slug: String,
    context_window: Option<usize>,
    max_context_window: Option<usize>,
    priority: Option<i64>,
    visibility: Option<String>,
}

pub struct Settings {
    folder: PathBuf,
    managed: Layer,
    /// The profile, the user's file and the system's: the strongest first.
    layers: Vec<Layer>,
    catalog: Catalog,
}

impl Settings {
    /// The settings of this home, or the user's own if it has none. A file that cannot be read is an error, since a
    /// thread of the wrong provider is neither listed nor resumed.
    pub fn load(home: &Home, profile: Option<&str>, warnings: &Warnings) -> Result<Self> {
        let here = home
            .folder
            .clone()
            .filter(|folder| folder.join(CONFIG).exists());
        let folder = here.unwrap_or_else(|| paths::own_folder(&home.env));
        let read = |path: &Path| settings::try_load::<Layer>(path, Syntax::Toml, warnings);
        let mut user = read(&folder.join(CONFIG))?;
        let mut layers = Vec::new();
        if let Some(name) = profile {
            let file = folder.join(format!("{name}{PROFILE_ENDING}"));
            if files::is_plain_name(name) && file.is_file() {
                layers.push(read(&file)?);
            } else if let Some(table) = user.profiles.remove(name) {
                layers.push(table);
            } else {
                // Codex itself would go on without it, and so with another provider.
                let reason = format!(
                    "Codex has no profile {name:?}: {} does not exist",
                    file.display()
                );
                return Err(Error::refused_unless(
                    reason,
                    "check the name",
                    Remedy::ChooseOption(super::PROFILE.name),
                ));
            }
        } else if let Some(name) = &user.profile {
            layers.extend(user.profiles.remove(name));
        }
        layers.extend([user, read(Path::new(SYSTEM))?]);
        let own_catalog = layers
            .iter()
            .find_map(|layer| layer.model_catalog_json.as_deref());
        let catalog = folder.join(own_catalog.unwrap_or(Path::new("models_cache.json")));
        Ok(Self {
            catalog: settings::load_catalog(&catalog),
            managed: read(Path::new(MANAGED))?,
            layers,
            folder,
        })
    }

    fn outside_projects(&self) -> impl Iterator<Item = &Layer> {
        [&self.managed].into_iter().chain(&self.layers)
    }

    /// The provider, if one is named. A project cannot choose it.
    pub fn provider(&self) -> Option<&str> {
        self.outside_projects()
            .find_map(|layer| layer.model_provider.as_deref())
    }

    pub fn model(&self) -> Option<&str> {
        self.outside_projects()
            .find_map(|layer| layer.model.as_deref())
    }

    /// The profiles that choose another provider than OpenAI.
    pub fn profiles_with_providers(&self, warnings: &Warnings) -> Result<Vec<String>> {
        let chooses = |layer: &Layer| {
            layer
                .model_provider
                .as_ref()
                .is_some_and(|provider| provider != OPENAI)
        };
        let tables = self.layers.iter().flat_map(|layer| &layer.profiles);
        let mut names: Vec<String> = tables
            .filter(|(_, table)| chooses(table))
            .map(|(name, _)| name.clone())
            .collect();
        for file in files::children(&self.folder)? {
            if let Some(name) = file.name.strip_suffix(PROFILE_ENDING)
                && chooses(&settings::load(&file.path, Syntax::Toml, warnings))
            {
                names.push(name.into());
            }
        }
        names.sort();
        Ok(names)
    }

    /// A project's own files, the nearest first. Codex reads them only if the user trusts it.
    fn of_project(&self, cwd: &Path, warnings: &Warnings) -> Vec<Layer> {
        let depth = cwd
            .ancestors()
            .position(|folder| folder.join(".git").exists())
            .unwrap_or(0);
        let folders = || cwd.ancestors().take(depth + 1);
        let trust_in = |folder: &Path| {
            self.layers
                .iter()
                .find_map(|layer| layer.projects.get(folder)?.trust_level.as_deref())
        };
        if folders().find_map(trust_in) != Some("trusted") {
            return Vec::new();
        }
        let own = folders()
            .map(|folder| folder.join(".codex"))
            .filter(|folder| *folder != self.folder);
        own.map(|folder| settings::load(&folder.join(CONFIG), Syntax::Toml, warnings))
            .collect()
    }

    pub fn window(&self, chosen: Option<&str>, cwd: &Path, warnings: &Warnings) -> Window {
        let project = self.of_project(cwd, warnings);
        let layers = || {
            [&self.managed]
                .into_iter()
                .chain(&project)
                .chain(&self.layers)
        };
        let offered = self
            .catalog
            .models
            .iter()
            .filter(|model| model.visibility.as_deref() == Some("list"));
        let default = offered
            .min_by_key(|model| model.priority)
            .map_or(DEFAULT_MODEL, |model| &model.slug);
        let model = chosen
            .or_else(|| layers().find_map(|layer| layer.model.as_deref()))
            .unwrap_or(default);
        let listed = self
            .catalog
            .models
            .iter()
            .find(|listed| listed.slug == model);
        let window = Window::of(Some(model)).sized(
            listed.and_then(|listed| listed.context_window),
            Basis::Catalog,
        );
        let ceiling = match listed {
            Some(listed) => listed.max_context_window.unwrap_or(window.tokens),
            None if model.starts_with("gpt-6") || model.starts_with("gpt-5.6") => 872_000,
            None => USUAL_WINDOW,
        };
        let mut window = window.sized(
            layers().find_map(|layer| layer.model_context_window),
            Basis::Settings,
        );
        window.tokens = window.tokens.min(ceiling).saturating_mul(USABLE_PERCENT) / 100;
        window
    }
}
