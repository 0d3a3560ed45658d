//! What the user's DSH is: its release, and its default model.

use std::path::Path;

use serde::Deserialize;

use super::data::Route;
use crate::Environment;
use crate::client::kit::releases::{self, Release};
use crate::client::kit::settings::{self, Syntax, Warnings};

/// The provider of DeepSeek's own models, which DSH uses unless told otherwise.
pub const OFFICIAL: &str = "deepseek-official";
const DEFAULT_MODEL: &str = "agent-default-model";

/// The newest log format that the `dsh` on the `PATH` opens.
pub fn installed_format(environment: &Environment) -> Option<u32> {
    releases::installed("dsh", environment).map(format_of)
}

fn format_of(release: Release) -> u32 {
    match release.0 {
        [0, 1, ..5] | [0, 0, _] => 0,
        [0, 1, _] => 3,
        _ => 4,
    }
}

#[derive(Default, Deserialize)]
struct Settings {
    #[serde(rename = "agent-default-model")]
    default_model: Option<Choice>,
}

/// A row of a patch to DSH's plugins. Each plugin's `config` has a shape of its own.
#[derive(Deserialize)]
struct Patch {
    id: Option<String>,
    config: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Choice {
    #[serde(default)]
    pub provider: String,
    pub model: Option<String>,
}

/// The model that the user chose. 0.1 keeps it in `settings.yaml`, and 0.2 in a patch to its plugins.
pub fn default_model(home: &Path, warnings: &Warnings) -> Option<Choice> {
    let if_whole = |choice: Choice| (!choice.provider.is_empty()).then_some(choice);
    let patched = |name: &str| {
        let rows: Vec<Patch> = settings::load(&home.join(name), Syntax::Yaml, warnings);
        let mut own = rows
            .into_iter()
            .rev()
            .filter(|row| row.id.as_deref() == Some(DEFAULT_MODEL));
        own.find_map(|row| if_whole(Choice::deserialize(row.config?).ok()?))
    };
    let settings: Settings = settings::load(&home.join("settings.yaml"), Syntax::Yaml, warnings);
    let set = settings.default_model.and_then(if_whole);
    set.or_else(|| {
        ["cordis.patch.yml", "profiles/web/cordis.patch.yml"]
            .into_iter()
            .find_map(patched)
    })
}

/// A chosen model, which is `provider/model` or a model of the user's default provider.
pub fn route(chosen: &str, default_provider: &str) -> Route {
    let (provider, model) = chosen.split_once('/').unwrap_or((default_provider, chosen));
    Route {
        provider: provider.into(),
        model: model.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_tells_its_format() {
        let releases = [[0, 1, 2], [0, 1, 5], [0, 2, 1]].map(Release);
        assert_eq!(releases.map(format_of), [0, 3, 4]);
    }
}
