//! A model's window, from the user's own definitions and the client's catalogue.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::{Basis, Window};
use crate::clients::pi::Flavor;
use crate::storage::sqlite;

/// Where pi's package has a file for each provider, below some folder above its program.
const SHIPPED: &str = "node_modules/@earendil-works/pi-ai/dist/providers/data";
/// What both clients give a model that the user has defined without a window.
const DEFINED_WINDOW: usize = 128_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definitions {
    providers: HashMap<String, Provider>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Provider {
    models: Vec<Model>,
    model_overrides: HashMap<String, Model>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    #[serde(default)]
    id: String,
    context_window: Option<usize>,
}

pub fn of(
    flavor: Flavor,
    agent: &Path,
    model: Option<&str>,
    environment: &Environment,
    warnings: &Warnings,
) -> Window {
    let window = Window::of(model);
    let Some((provider, name)) = model.and_then(|model| model.split_once('/')) else {
        return window;
    };
    // The name may end in a thinking level.
    let ids = [name, name.rsplit_once(':').map_or(name, |(id, _)| id)];
    let definitions: Definitions = match flavor {
        Flavor::Omp => settings::load(&agent.join("models.yml"), Syntax::Yaml, warnings),
        Flavor::Pi => settings::load(&agent.join("models.json"), Syntax::Json, warnings),
    };
    let set = definitions.providers.get(provider).and_then(|own| {
        let overridden = ids
            .iter()
            .find_map(|id| own.model_overrides.get(*id)?.context_window);
        overridden.or_else(|| {
            Some(
                named(&own.models, ids)?
                    .context_window
                    .unwrap_or(DEFINED_WINDOW),
            )
        })
    });
    if set.is_some() {
        return window.sized(set, Basis::Settings);
    }
    let listed = match flavor {
        Flavor::Omp => cached(provider, agent).unwrap_or_default(),
        Flavor::Pi => {
            let mut downloaded: HashMap<String, Provider> =
                settings::load_catalog(&agent.join("models-store.json"));
            let mut listed = downloaded.remove(provider).unwrap_or_default().models;
            listed.extend(shipped(provider, environment).unwrap_or_default());
            listed
        }
    };
    window.sized(
        named(&listed, ids).and_then(|model| model.context_window),
        Basis::Catalog,
    )
}

fn named<'a>(models: &'a [Model], ids: [&str; 2]) -> Option<&'a Model> {
    ids.iter()
        .find_map(|id| models.iter().find(|model| model.id == *id))
}

/// The models that the installed pi knows of a provider.
fn shipped(provider: &str, environment: &Environment) -> Option<Vec<Model>> {
    let program = dunce::canonicalize(environment.program("pi")?).ok()?;
    let folder = program
        .ancestors()
        .map(|folder| folder.join(SHIPPED))
        .find(|folder| folder.is_dir())?;
    let by_protocol: HashMap<String, HashMap<String, Model>> =
        settings::load_catalog(&folder.join(format!("{provider}.json")));
    let mut models: Vec<Model> = by_protocol
        .into_values()
        .flat_map(HashMap::into_values)
        .collect();
    // A model can be listed twice, and then the smaller window holds.
    models.sort_by_key(|model| model.context_window.unwrap_or(usize::MAX));
    Some(models)
}

/// The models that omp has looked up for a provider.
fn cached(provider: &str, agent: &Path) -> Option<Vec<Model>> {
    const NEWEST: &str =
        "SELECT models FROM model_cache WHERE provider_id = ?1 ORDER BY updated_at DESC";
    let database = sqlite::Reader::new(agent.join("models.db"));
    let models: String = database
        .read(|sql| sql.query_row(NEWEST, [provider], |row| row.get(0)))
        .ok()?;
    serde_json::from_str(&models).ok()
}
