//! The model that a ported session resumes on.
//!
//! Grok 1.0.41 resumes a session whose model it does not know on its first built-in one, whatever the user's default
//! is. That would send the history to a provider that they never chose, so no name is ever guessed.

use rayon::prelude::*;

use crate::client::Store;
use crate::client::kit::settings::Warnings;
use crate::client::{Basis, Window};
use crate::clients::grok::read::Header;
use crate::clients::grok::settings::Settings;
use crate::clients::grok::store::Sessions;
use crate::ucf::Notes;
use crate::{Error, Remedy, Result};

pub struct Model {
    pub name: String,
    pub window: Window,
}

impl Model {
    pub fn choose(store: &Sessions, chosen: Option<&str>, warnings: &Warnings) -> Result<Self> {
        let layers = Settings::layers(&store.home, &store.environment, warnings).into_iter();
        let layers: Vec<_> = layers
            .filter(|layer| layer.is_ok() || chosen.is_none())
            .collect::<Result<_>>()?;
        let configured = layers.iter().map(|layer| layer.models.default.as_deref());
        let defaults = [store.environment.variable("GROK_DEFAULT_MODEL")]
            .into_iter()
            .chain(configured)
            .flatten();
        let defaults: Vec<&str> = defaults.filter(|name| !name.trim().is_empty()).collect();
        let name = chosen
            .or(defaults.first().copied())
            .map_or_else(|| last_used(store), |name| Ok(name.into()))?;
        let definitions: Vec<_> = layers
            .iter()
            .filter_map(|layer| layer.definition(&name))
            .collect();
        // A slip in one of xAI's own names still ends at xAI.
        if chosen.is_some_and(|name| {
            definitions.is_empty() && !defaults.contains(&name) && !name.starts_with("grok-")
        }) {
            return Err(Error::refused(
                format!(
                    "Grok Build's settings define no model {name:?}, and it would resume on one of xAI's instead"
                ),
                "check the name; for one that only `grok models` lists, set GROK_DEFAULT_MODEL instead",
            ));
        }
        let served = definitions
            .iter()
            .find_map(|defined| defined.model.as_deref());
        let set = definitions
            .iter()
            .find_map(|defined| defined.context_window);
        let window = Window::of(served.or(Some(&name))).sized(set, Basis::Settings);
        Ok(Self { window, name })
    }
}

/// The model of the newest session that Grok itself wrote, in the target or else in the user's own store.
fn last_used(store: &Sessions) -> Result<String> {
    for store in [store, &Sessions::open(&store.environment, None)] {
        let used = store.entries()?.into_par_iter().filter_map(|entry| {
            let header = Header::read(&entry.path, &mut Notes::default()).ok()??;
            (header.is_native && !header.is_unlisted)
                .then_some((header.summary.updated_at, header.summary.model?))
        });
        if let Some((_, model)) = used.max() {
            return Ok(model);
        }
    }
    Err(Error::refused_unless(
        "Grok Build has no default model and no session here, and would resume on a model that you did not choose",
        "choose one from `grok models`",
        Remedy::ChooseModel,
    ))
}
