//! What the user has configured.

use serde::Deserialize;

use super::paths::home;
use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};

/// The user's `settings.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    model: Option<String>,
    env: Variables,
    cleanup_period_days: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Variables {
    #[serde(rename = "ANTHROPIC_MODEL")]
    model: Option<String>,
}

impl Settings {
    pub fn load(env: &Environment, warnings: &Warnings) -> Self {
        settings::load(&home(env).join("settings.json"), Syntax::Json, warnings)
    }

    pub fn model(&self, env: &Environment) -> Option<String> {
        let choices = [
            self.env.model.as_deref(),
            env.variable("ANTHROPIC_MODEL"),
            self.model.as_deref(),
        ];
        choices
            .into_iter()
            .flatten()
            .find(|model| !model.trim().is_empty())
            .map(Into::into)
    }

    /// How long the client keeps a session that is not used.
    pub fn retention_days(&self) -> u32 {
        self.cleanup_period_days.unwrap_or(30)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_beats_the_model_setting() {
        let mut env = Environment::with_home("/home/dev");
        let settings: Settings =
            serde_json::from_str(r#"{"model":"opus","env":{"OTHER":1}}"#).unwrap();
        assert_eq!(settings.model(&env).unwrap(), "opus");
        env.variables
            .insert("ANTHROPIC_MODEL".into(), "haiku".into());
        assert_eq!(settings.model(&env).unwrap(), "haiku");
    }
}
