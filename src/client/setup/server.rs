//! An MCP server, whatever client it is for.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Value;

pub type Values = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub transport: Transport,
    pub is_enabled: bool,
    pub startup_timeout: Option<Duration>,
    pub call_timeout: Option<Duration>,
    /// The names of its settings that mean something only to its own client.
    pub other_settings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio {
        command: Value,
        args: Vec<Value>,
        env: Values,
        cwd: Option<Value>,
    },
    Http {
        url: Value,
        headers: Values,
        is_sse: bool,
    },
}

/// Where in a server a value stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot<'a> {
    /// The command, an argument or the folder.
    Word,
    Url,
    Env(&'a str),
    Header(&'a str),
}

impl Server {
    /// Every value, with the command's words in their order.
    pub fn values_mut(&mut self) -> Vec<(Slot<'_>, &mut Value)> {
        match &mut self.transport {
            Transport::Stdio {
                command,
                args,
                env,
                cwd,
            } => {
                let words = [command].into_iter().chain(args).chain(cwd);
                let env = env.iter_mut().map(|(name, value)| (Slot::Env(name), value));
                words.map(|word| (Slot::Word, word)).chain(env).collect()
            }
            Transport::Http { url, headers, .. } => {
                let headers = headers
                    .iter_mut()
                    .map(|(name, value)| (Slot::Header(name), value));
                [(Slot::Url, url)].into_iter().chain(headers).collect()
            }
        }
    }
}
