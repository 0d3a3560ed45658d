//! What the user's DSH is: its release, and the provider of its default model.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::data::Route;
use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};

/// The provider of DeepSeek's own models, which DSH uses unless told otherwise.
pub const OFFICIAL: &str = "deepseek-official";
const DEFAULT_MODEL: &str = "agent-default-model";

/// The newest log format that the `dsh` on the `PATH` opens.
pub fn installed_format(environment: &Environment) -> Option<u32> {
    let mut command = Command::new(environment.program("dsh")?);
    let output = command
        .arg("--version")
        .env_clear()
        .envs(&environment.variables)
        .output()
        .ok()?;
    format_of(&String::from_utf8_lossy(&output.stdout))
}

fn format_of(release: &str) -> Option<u32> {
    let mut numbers = release.trim().split(['.', '-']).map(str::parse::<u32>);
    Some(
        match [
            numbers.next()?.ok()?,
            numbers.next()?.ok()?,
            numbers.next()?.ok()?,
        ] {
            [0, 1, ..5] | [0, 0, _] => 0,
            [0, 1, _] => 3,
            _ => 4,
        },
    )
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
struct Choice {
    provider: Option<String>,
}

/// The provider that the user chose. 0.1 keeps it in `settings.yaml`, and 0.2 in a patch to its plugins.
pub fn default_provider(home: &Path, warnings: &Warnings) -> Option<String> {
    let provider = |choice: Choice| choice.provider.filter(|provider| !provider.is_empty());
    let patched = |name: &str| {
        let rows: Vec<Patch> = settings::load(&home.join(name), Syntax::Yaml, warnings);
        let mut own = rows
            .into_iter()
            .rev()
            .filter(|row| row.id.as_deref() == Some(DEFAULT_MODEL));
        own.find_map(|row| provider(Choice::deserialize(row.config?).ok()?))
    };
    let settings: Settings = settings::load(&home.join("settings.yaml"), Syntax::Yaml, warnings);
    let set = settings.default_model.and_then(provider);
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
        let releases = [
            "0.1.2-rc.1\n",
            "0.1.5-rc.1\n",
            "0.2.1\n",
            "Dancer's shell version 0.25.10\n",
        ];
        assert_eq!(releases.map(format_of), [Some(0), Some(3), Some(4), None]);
    }
}
