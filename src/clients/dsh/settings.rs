//! What the user's DSH is: its release, and the provider of its default model.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_norway::Value;

use super::data::Route;
use crate::Environment;
use crate::storage::files;

/// The provider of DeepSeek's own models, which DSH uses unless told otherwise.
pub const OFFICIAL: &str = "deepseek-official";
const DEFAULT_MODEL: &str = "agent-default-model";

/// The newest log format that the `dsh` on the `PATH` opens.
pub fn installed_format(environment: &Environment) -> Option<u32> {
    let mut command = Command::new(environment.program("dsh")?);
    let output = command.arg("--version").env_clear().envs(&environment.variables).output().ok()?;
    format_of(&String::from_utf8_lossy(&output.stdout))
}

fn format_of(release: &str) -> Option<u32> {
    let mut numbers = release.trim().split(['.', '-']).map(str::parse::<u32>);
    Some(match [numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?] {
        [0, 1, ..5] | [0, 0, _] => 0,
        [0, 1, _] => 3,
        _ => 4,
    })
}

/// The provider that the user chose. 0.1 keeps it in `settings.yaml`, and 0.2 in a patch to its plugins.
pub fn default_provider(home: &Path) -> Option<String> {
    let read = |name: &str| serde_norway::from_str::<Value>(&files::read_text(&home.join(name)).ok()?).ok();
    let provider =
        |config: &Value| Route::deserialize(config).ok().map(|route| route.provider).filter(|p| !p.is_empty());
    let patched = |name| {
        let rows = read(name)?;
        rows.as_sequence()?
            .iter()
            .rev()
            .filter(|row| row["id"] == DEFAULT_MODEL)
            .find_map(|row| provider(&row["config"]))
    };
    let set = read("settings.yaml").and_then(|settings| provider(&settings[DEFAULT_MODEL]));
    set.or_else(|| ["cordis.patch.yml", "profiles/web/cordis.patch.yml"].into_iter().find_map(patched))
}

/// `--model`, which is `provider/model` or a model of the user's default provider.
pub fn route(chosen: &str, default_provider: &str) -> Route {
    let (provider, model) = chosen.split_once('/').unwrap_or((default_provider, chosen));
    Route { provider: provider.into(), model: model.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_tells_its_format() {
        let releases = ["0.1.2-rc.1\n", "0.1.5-rc.1\n", "0.2.1\n", "Dancer's shell version 0.25.10\n"];
        assert_eq!(releases.map(format_of), [Some(0), Some(3), Some(4), None]);
    }
}
