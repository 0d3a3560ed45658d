//! The agents that an app drives, and their stores.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::records::{Cursor, ModelSelection};
use super::{Agent, App};
use crate::Environment;
use crate::client::kit::settings::{self, Syntax, Warnings};
use crate::client::{Client, Store};
use crate::clients::{claudecode, codex, grok, opencode};
use crate::ucf::derived_id;

/// An agent whose sessions can be read.
struct Driver {
    /// The apps' name for it.
    name: &'static str,
    client: &'static Client,
    /// The variable that moves its home.
    home_variable: Option<&'static str>,
}

static DRIVERS: [Driver; 4] = [
    Driver {
        name: "codex",
        client: &codex::CLIENT,
        home_variable: Some("CODEX_HOME"),
    },
    Driver {
        name: "claudeAgent",
        client: &claudecode::CLIENT,
        home_variable: Some("CLAUDE_CONFIG_DIR"),
    },
    Driver {
        name: "opencode",
        client: &opencode::OPENCODE,
        home_variable: None,
    },
    Driver {
        name: "grok",
        client: &grok::CLIENT,
        home_variable: None,
    },
];

/// An agent as the app has it set up. T3 Code can have several of one driver, each with a home of its own.
pub struct Instance {
    pub id: String,
    pub driver: &'static str,
    pub client: &'static Client,
    pub store: Box<dyn Store>,
    pub enabled: bool,
    environment: Environment,
}

pub struct Agents {
    pub instances: Vec<Instance>,
    /// What the app's settings give a new thread.
    pub preferred: Option<ModelSelection>,
    pub warnings: Warnings,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Settings {
    providers: BTreeMap<String, Config>,
    provider_instances: BTreeMap<String, Configured>,
    default_model_selection: Option<Preferred>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preferred {
    instance_id: Option<String>,
    provider: Option<String>,
    model: String,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    #[serde(default)]
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configured {
    driver: String,
    enabled: Option<bool>,
    config: Option<Config>,
    environment: Vec<Variable>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Config {
    enabled: Option<bool>,
    home_path: String,
}

impl Agents {
    /// Like the app, this allows comments in the settings, and takes those that it cannot read as the defaults.
    pub fn of(folder: &Path, environment: &Environment) -> Self {
        let warnings = Warnings::default();
        let mut settings: Settings =
            settings::load(&folder.join("settings.json"), Syntax::Json, &warnings);
        let built_in = DRIVERS.each_ref().map(|&Driver { name: driver, .. }| {
            let plain = Configured {
                driver: driver.into(),
                config: settings.providers.remove(driver),
                ..Configured::default()
            };
            (
                driver.to_owned(),
                settings.provider_instances.remove(driver).unwrap_or(plain),
            )
        });
        let all = built_in.into_iter().chain(settings.provider_instances);
        let instances = all
            .filter_map(|(id, configured)| Instance::open(id, configured, environment))
            .collect();
        let selection = |Preferred {
                             instance_id,
                             provider,
                             model,
                         }| ModelSelection {
            instance_id,
            provider,
            model,
            options: None,
        };
        Self {
            instances,
            preferred: settings.default_model_selection.map(selection),
            warnings,
        }
    }

    /// Those to which a written session can be bound.
    pub fn writable(&self) -> impl Iterator<Item = &Instance> {
        self.instances
            .iter()
            .filter(|instance| instance.agent().is_some())
    }

    pub fn named(&self, id: &str) -> Option<&Instance> {
        self.instances.iter().find(|instance| instance.id == id)
    }
}

impl Instance {
    fn open(id: String, configured: Configured, environment: &Environment) -> Option<Self> {
        let &Driver {
            name: driver,
            client,
            home_variable,
        } = DRIVERS
            .iter()
            .find(|driver| driver.name == configured.driver)?;
        let config = configured.config.unwrap_or_default();
        let mut environment = environment.clone();
        environment.variables.extend(
            configured
                .environment
                .into_iter()
                .map(|Variable { name, value }| (name, value)),
        );
        if let Some(variable) = home_variable.filter(|_| !config.home_path.trim().is_empty()) {
            environment
                .variables
                .insert(variable.into(), config.home_path.trim().into());
        }
        let enabled = configured.enabled.or(config.enabled).unwrap_or(true);
        Some(Self {
            id,
            driver,
            client,
            store: (client.open)(&environment, None),
            enabled,
            environment,
        })
    }

    /// Its store, with nothing remembered of it.
    pub fn reopened(&self) -> Box<dyn Store> {
        (self.client.open)(&self.environment, None)
    }

    /// Which agent it is, if a written session can be bound to it.
    pub fn agent(&self) -> Option<Agent> {
        match self.driver {
            "codex" => Some(Agent::Codex),
            "claudeAgent" => Some(Agent::ClaudeCode),
            _ => None,
        }
    }

    /// The app's own default model for this agent.
    pub fn default_model(&self, app: App) -> &'static str {
        match (app, self.agent()) {
            (App::T3, Some(Agent::Codex)) => "gpt-6-astra",
            (App::T3, _) => "claude-fable-5-1",
            (App::Synara, Some(Agent::Codex)) => "gpt-5.5",
            (App::Synara, _) => "claude-sonnet-4-6",
        }
    }
}

impl Cursor {
    /// The cursor that binds `thread` to a session of `agent`.
    pub fn new(agent: Option<Agent>, thread: &str, session: &str) -> Self {
        match agent {
            Some(Agent::Codex) => Self {
                thread_id: Some(session.into()),
                ..Self::default()
            },
            _ => Self {
                thread_id: Some(thread.into()),
                resume: Some(session.into()),
                ..Self::default()
            },
        }
    }

    /// The id of the session that it names.
    pub fn session(self, driver: &str) -> Option<String> {
        if driver == "codex" {
            self.thread_id
        } else {
            self.resume.or(self.session_id)
        }
    }
}

/// The id of the native session that is written for a thread. It differs, so that either id names one session.
pub fn native_id(thread: &str) -> String {
    derived_id(thread, "native session").to_string()
}
