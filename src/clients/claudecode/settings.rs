//! What the user has configured, and the model and window that follow from it.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::paths::home;
use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::{Basis, Window};

/// What an administrator has set, which nothing overrides.
const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode\managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};
const LONG_CONTEXT: &str = "[1m]";
const SHORT_WINDOW: usize = 200_000;
/// Where it compacts a model that has more, unless told otherwise.
const USUAL_COMPACTION_WINDOW: usize = 400_000;
/// It compacts this far before the end of that window.
const COMPACTION_BUFFER: usize = 33_000;
const PROMPT: usize = 30_000;

/// One file of settings.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Layer {
    model: Option<String>,
    env: HashMap<String, Value>,
    auto_compact_window: Option<usize>,
    cleanup_period_days: Option<u32>,
}

pub struct Settings<'a> {
    environment: &'a Environment,
    /// The strongest first.
    layers: Vec<Layer>,
}

impl<'a> Settings<'a> {
    /// The settings that hold in a project's folder, or outside any.
    pub fn load(environment: &'a Environment, project: Option<&Path>, warnings: &Warnings) -> Self {
        let mut paths = vec![MANAGED.into()];
        if let Some(project) = project {
            paths.extend(
                ["settings.local.json", "settings.json"]
                    .map(|name| project.join(".claude").join(name)),
            );
        }
        paths.push(home(environment).join("settings.json"));
        let layers = paths
            .iter()
            .map(|path| settings::load(path, Syntax::Json, warnings))
            .collect();
        Self {
            environment,
            layers,
        }
    }

    /// The settings' own variables replace those of the shell.
    fn variable(&self, name: &str) -> Option<String> {
        let value = match self.layers.iter().find_map(|layer| layer.env.get(name)) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => self.environment.variable(name)?.into(),
        };
        (!value.trim().is_empty()).then(|| value.trim().into())
    }

    fn number(&self, variable: &str) -> Option<usize> {
        self.variable(variable)?.parse().ok()
    }

    pub fn model(&self) -> Option<String> {
        let set = || {
            self.layers
                .iter()
                .find_map(|layer| layer.model.clone().filter(|model| !model.trim().is_empty()))
        };
        self.variable("ANTHROPIC_MODEL").or_else(set)
    }

    /// The model that a name stands for, as of the tested release.
    fn resolve(&self, name: &str) -> String {
        let (variable, newest) = match name.to_lowercase().as_str() {
            "default" | "best" | "opus" | "opusplan" => ("OPUS", "claude-opus-5-6"),
            "sonnet" => ("SONNET", "claude-sonnet-5-6"),
            "haiku" => ("HAIKU", "claude-haiku-5-5"),
            "fable" => ("FABLE", "claude-fable-5-2"),
            _ => return name.into(),
        };
        self.variable(&format!("ANTHROPIC_DEFAULT_{variable}_MODEL"))
            .unwrap_or_else(|| newest.into())
    }

    pub fn window(&self, chosen: Option<&str>) -> Window {
        let name = chosen
            .map(String::from)
            .or_else(|| self.model())
            .unwrap_or_else(|| "default".into());
        let name = name.to_lowercase();
        let model = self.resolve(name.trim_end_matches(LONG_CONTEXT));
        let is_long = name.ends_with(LONG_CONTEXT) || model.ends_with(LONG_CONTEXT);
        let mut window =
            Window::of(Some(&model)).sized(is_long.then_some(1_000_000), Basis::Settings);
        let is_on = |value: String| !["0", "false"].contains(&value.as_str());
        if window.tokens > SHORT_WINDOW
            && self
                .variable("CLAUDE_CODE_DISABLE_1M_CONTEXT")
                .is_some_and(is_on)
        {
            window = window.sized(Some(SHORT_WINDOW), Basis::Settings);
        }
        // It does not raise the window of a model that the client knows.
        let stated = self.number("CLAUDE_CODE_MAX_CONTEXT_TOKENS");
        let stated = stated.filter(|&tokens| tokens < window.tokens || !model.contains("claude"));
        window = window.sized(stated, Basis::Settings);
        let set = || {
            self.layers
                .iter()
                .find_map(|layer| layer.auto_compact_window)
        };
        let compaction_window = self.number("CLAUDE_CODE_AUTO_COMPACT_WINDOW").or_else(set);
        // The client takes no value below 100,000.
        let compaction_window = compaction_window
            .unwrap_or(USUAL_COMPACTION_WINDOW)
            .max(100_000);
        window.compacts_at = Some(compaction_window - COMPACTION_BUFFER);
        window.prompt = PROMPT;
        window
    }

    /// How long the client keeps a session that is not used.
    pub fn retention_days(&self) -> u32 {
        self.layers
            .iter()
            .find_map(|layer| layer.cleanup_period_days)
            .unwrap_or(30)
    }
}
