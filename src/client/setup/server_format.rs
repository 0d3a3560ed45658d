//! Turns a client's entry into a [`Server`] and back, by a table of its keys.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{
    Entry, Obstacle, Part, Server, Slot, Spelling, Transport, Value, Values, is_variable_name,
    text_of,
};
use crate::Environment;

pub struct ServerFormat {
    pub types: Types,
    /// Whether `command` is a list that holds the arguments too.
    pub has_command_list: bool,
    pub env: &'static str,
    pub headers: &'static str,
    pub has_cwd: bool,
    /// Its key for being on or off, and the value that means on.
    pub switch: Option<(&'static str, bool)>,
    pub startup_timeout: Option<Timeout>,
    pub call_timeout: Option<Timeout>,
    /// Of the command, its arguments, its folder and the URL.
    pub words: &'static Spelling,
    /// Of the environment and the headers.
    pub values: &'static Spelling,
    /// Whether a setting of this name and value limits what the server may do.
    pub is_limit: fn(&str, &Json) -> bool,
    pub longest_name: usize,
    /// Whether entries of one name at two levels are merged, which can make one that does not load.
    pub merges_levels: bool,
    /// Moves what only this client has from the rest of the entry into the server.
    pub read_own: fn(&mut Entry, &mut Server) -> Result<(), Obstacle>,
    /// The reverse, before the usual keys are written.
    pub write_own: fn(&mut Server, &mut Entry),
}

/// The key that names the transport, and its values. `None` writes no such key.
pub struct Types {
    pub key: &'static str,
    pub stdio: Option<&'static str>,
    pub http: Option<&'static str>,
    /// `None` if the client has no SSE.
    pub sse: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Timeout {
    Seconds(&'static str),
    Milliseconds(&'static str),
}

impl ServerFormat {
    /// The `mcpServers` entry that most clients take.
    pub const USUAL: Self = Self {
        types: Types {
            key: "type",
            stdio: Some("stdio"),
            http: Some("http"),
            sse: Some("sse"),
        },
        has_command_list: false,
        env: "env",
        headers: "headers",
        has_cwd: true,
        switch: Some(("enabled", true)),
        startup_timeout: None,
        call_timeout: Some(Timeout::Milliseconds("timeout")),
        words: &Spelling::BRACES,
        values: &Spelling::BRACES,
        is_limit: |_, _| false,
        longest_name: 64,
        merges_levels: false,
        read_own: |_, _| Ok(()),
        write_own: |_, _| {},
    };

    /// Whether an entry says that it is off, in any client's words: people paste entries from one into another.
    pub fn is_off(entry: &Entry) -> bool {
        let says = |key, usual: bool| {
            entry.get(key).is_some_and(|value| {
                *value != usual && *value != if usual { "true" } else { "false" }
            })
        };
        says("enabled", true) || says("disabled", false)
    }

    pub fn read(&self, entry: &Entry, environment: &Environment) -> Result<Server, Obstacle> {
        if let Some((key, _)) = entry
            .iter()
            .find(|(key, value)| (self.is_limit)(key, value))
        {
            return Err(Obstacle::Limits(key.clone()));
        }
        let mut rest = entry.clone();
        rest.retain(|key, _| key != "enabled" && key != "disabled");
        let mut server = Server {
            transport: self.read_transport(&mut rest, environment)?,
            is_enabled: !Self::is_off(entry),
            startup_timeout: self
                .startup_timeout
                .and_then(|timeout| timeout.take(&mut rest)),
            call_timeout: self
                .call_timeout
                .and_then(|timeout| timeout.take(&mut rest)),
            other_settings: Vec::new(),
        };
        (self.read_own)(&mut rest, &mut server)?;
        if !server
            .values_mut()
            .iter()
            .all(|(slot, value)| has_plain_names(*slot, value))
        {
            return Err(Obstacle::Malformed(
                "the name of a variable or a header has odd characters".into(),
            ));
        }
        rest.retain(|_, value| !is_empty(value));
        server.other_settings = rest.into_iter().map(|(key, _)| key).collect();
        Ok(server)
    }

    fn read_transport(
        &self,
        rest: &mut Entry,
        environment: &Environment,
    ) -> Result<Transport, Obstacle> {
        let word = |json: &Json| (self.words.read)(json, environment);
        let values = |rest: &mut Entry, key| -> Result<Values, Obstacle> {
            let read =
                |(name, json): (String, Json)| Ok((name, (self.values.read)(&json, environment)?));
            take::<Entry>(rest, key)?.into_iter().map(read).collect()
        };
        let named_type: String = take(rest, self.types.key)?;
        let is_among =
            |names: [&str; 3]| named_type.is_empty() || names.contains(&named_type.as_str());
        let is_sse = named_type == "sse";
        if (is_sse
            || is_among([
                "http",
                "streamable-http",
                self.types.http.unwrap_or_default(),
            ]))
            && let Some(url) = rest.remove("url")
        {
            return Ok(Transport::Http {
                url: word(&url)?,
                headers: values(rest, self.headers)?,
                is_sse,
            });
        }
        if !named_type.is_empty() && rest.contains_key("url") && !rest.contains_key("command") {
            return Err(Obstacle::Unsupported("such transport"));
        }
        let words: Vec<Json> = if self.has_command_list {
            take(rest, "command")?
        } else {
            let args: Vec<Json> = take(rest, "args")?;
            rest.remove("command")
                .map_or_default(|command| [vec![command], args].concat())
        };
        let Some((command, args)) = words.split_first().filter(|(command, _)| *command != "")
        else {
            return Err(Obstacle::Malformed(
                "it has neither a command nor a URL".into(),
            ));
        };
        let cwd = if self.has_cwd {
            rest.remove("cwd")
        } else {
            None
        };
        Ok(Transport::Stdio {
            command: word(command)?,
            args: args.iter().map(word).collect::<Result<_, _>>()?,
            env: values(rest, self.env)?,
            cwd: cwd
                .filter(|cwd| *cwd != "")
                .as_ref()
                .map(word)
                .transpose()?,
        })
    }

    /// `notes` gets what is not exactly as it was.
    pub fn write(
        &self,
        mut server: Server,
        environment: &Environment,
        notes: &mut Vec<String>,
    ) -> Result<Entry, Obstacle> {
        for (slot, value) in server.values_mut() {
            let spelling = if matches!(slot, Slot::Word | Slot::Url) {
                self.words
            } else {
                self.values
            };
            if !spelling.has_defaults {
                *value = value.without_defaults(environment, notes);
            }
        }
        let mut entry = Entry::new();
        (self.write_own)(&mut server, &mut entry);
        if !server.is_enabled {
            let (key, on) = self.switch.ok_or(Obstacle::Off)?;
            entry.insert(key.into(), (!on).into());
        }
        for (timeout, time, what) in [
            (self.startup_timeout, server.startup_timeout, "starting"),
            (self.call_timeout, server.call_timeout, "calls"),
        ] {
            match (timeout, time) {
                (Some(timeout), Some(time)) => timeout.put(time, &mut entry),
                (None, Some(_)) => notes.push(format!("its timeout for {what} is left out")),
                (_, None) => {}
            }
        }
        let members = self.write_transport(&server.transport, environment)?;
        entry.extend(
            members
                .into_iter()
                .filter(|(_, json)| !is_empty(json))
                .map(|(key, json)| (key.into(), json)),
        );
        Ok(entry)
    }

    fn write_transport(
        &self,
        transport: &Transport,
        environment: &Environment,
    ) -> Result<Vec<(&'static str, Json)>, Obstacle> {
        let word = |value: &Value| (self.words.write)(value, environment);
        let values = |values: &Values| -> Result<Json, Obstacle> {
            values
                .iter()
                .map(|(name, value)| Ok((name.clone(), (self.values.write)(value, environment)?)))
                .collect()
        };
        match transport {
            Transport::Http {
                url,
                headers,
                is_sse,
            } => {
                let name = if *is_sse {
                    Some(
                        self.types
                            .sse
                            .ok_or(Obstacle::Unsupported("SSE transport"))?,
                    )
                } else {
                    self.types.http
                };
                Ok(vec![
                    (self.types.key, name.into()),
                    ("url", word(url)?),
                    (self.headers, values(headers)?),
                ])
            }
            Transport::Stdio { cwd: Some(cwd), .. }
                if !self.has_cwd && cwd.as_text() != Some(".") =>
            {
                Err(Obstacle::Unsupported(
                    "setting for a server's working folder",
                ))
            }
            Transport::Stdio {
                command,
                args,
                env,
                cwd,
            } => {
                let mut words = [command]
                    .into_iter()
                    .chain(args)
                    .map(word)
                    .collect::<Result<Vec<_>, _>>()?;
                let (command, args) = if self.has_command_list {
                    (words.into(), Json::Null)
                } else {
                    (words.remove(0), words.into())
                };
                let cwd = cwd
                    .as_ref()
                    .filter(|_| self.has_cwd)
                    .map(word)
                    .transpose()?;
                Ok(vec![
                    (self.types.key, self.types.stdio.into()),
                    ("command", command),
                    ("args", args),
                    ("cwd", cwd.into()),
                    (self.env, values(env)?),
                ])
            }
        }
    }
}

impl Timeout {
    /// An odd value stays in the entry, to be reported.
    fn take(self, entry: &mut Entry) -> Option<Duration> {
        let (key, per_second) = match self {
            Self::Seconds(key) => (key, 1.0),
            Self::Milliseconds(key) => (key, 1000.0),
        };
        let seconds = text_of(entry.get(key)?).ok()?.parse::<f64>().ok()? / per_second;
        // Clients keep times in 32 bits of milliseconds, and some take no zero.
        let time = (0.001..2e6)
            .contains(&seconds)
            .then(|| Duration::from_millis((seconds * 1000.0).round() as u64))?;
        entry.remove(key);
        Some(time)
    }

    fn put(self, time: Duration, entry: &mut Entry) {
        let milliseconds = time.as_millis() as u64;
        match self {
            Self::Seconds(key) => entry.insert(key.into(), milliseconds.div_ceil(1000).into()),
            Self::Milliseconds(key) => entry.insert(key.into(), milliseconds.into()),
        };
    }
}

/// Takes a member out of an entry; the default if it has none.
pub fn take<T: DeserializeOwned + Default>(entry: &mut Entry, key: &str) -> Result<T, Obstacle> {
    let odd = |_| Obstacle::Malformed(format!("`{key}` has an odd value"));
    entry.remove(key).map_or(Ok(T::default()), |json| {
        serde_json::from_value(json).map_err(odd)
    })
}

/// Names are written without escapes, in places where anything else could be taken for code.
fn has_plain_names(slot: Slot, value: &Value) -> bool {
    let is_plain =
        |part: &Part| !matches!(part, Part::Variable { name, .. } if !is_variable_name(name));
    value.parts().iter().all(is_plain)
        && match slot {
            Slot::Env(name) | Slot::Header(name) => {
                !name.is_empty()
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            }
            Slot::Word | Slot::Url => true,
        }
}

fn is_empty(json: &Json) -> bool {
    match json {
        Json::Null => true,
        Json::Array(items) => items.is_empty(),
        Json::Object(members) => members.is_empty(),
        _ => false,
    }
}
