//! The layers of Grok's settings, as far as they name models.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::client::kit::logs;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::{Environment, Error, Remedy, Result};

const SYSTEM: &str = "/etc/grok";
const INLINE: &str = "GROK_CONFIG";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub models: Defaults,
    pub storage: Storage,
    model: BTreeMap<String, Definition>,
}

#[derive(Default, Deserialize)]
pub struct Defaults {
    pub default: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Storage {
    pub cleanup_ttl_days: Option<u32>,
}

#[derive(Deserialize)]
pub struct Definition {
    /// The provider's name for it, which Grok accepts as well as the table's key.
    pub model: Option<String>,
    pub context_window: Option<usize>,
}

impl Settings {
    /// Each layer, the strongest first.
    pub fn layers(
        home: &Path,
        environment: &Environment,
        warnings: &Warnings,
    ) -> Vec<Result<Self>> {
        let read = |path: &Path| {
            let syntax = if logs::names_file(path, "json") {
                Syntax::Json
            } else {
                Syntax::Toml
            };
            settings::try_load(path, syntax, warnings).map_err(|error| {
                let reason = format!("Grok Build's model cannot be read from {error}");
                Error::refused_unless(
                    reason,
                    "repair that file, or choose a model",
                    Remedy::ChooseModel,
                )
            })
        };
        // Grok passes over an inline one that it cannot parse.
        let inline = environment
            .variable(INLINE)
            .and_then(|text| settings::parse(text, Path::new(INLINE), Syntax::Json, warnings).ok());
        let overlay = inline
            .map(Ok)
            .or_else(|| environment.path("GROK_CONFIG_PATH").map(|path| read(&path)));
        let system = Path::new(SYSTEM);
        let mut layers = vec![
            read(&system.join("requirements.toml")),
            read(&home.join("requirements.toml")),
        ];
        layers.extend(overlay);
        layers.extend([
            read(&home.join("config.toml")),
            read(&home.join("managed_config.toml")),
            read(&system.join("managed_config.toml")),
        ]);
        layers
    }

    pub fn definition(&self, name: &str) -> Option<&Definition> {
        self.model.get(name).or_else(|| {
            self.model
                .values()
                .find(|defined| defined.model.as_deref() == Some(name))
        })
    }
}
