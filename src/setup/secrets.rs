//! Finds the secrets that are written out in a server's settings.

use super::Obstacle;
use crate::client::setup::{Part, Server, Slot, Value, is_variable_name};
use crate::passes::redact_text;

const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "token "];

/// The server as it may be shown.
pub fn masked(mut server: Server) -> Server {
    for (_, value) in secrets(&mut server) {
        *value = Value::text("[secret]");
    }
    server
}

pub fn has_secrets(server: &Server) -> bool {
    !secrets(&mut server.clone()).is_empty()
}

/// Puts a variable in the place of each secret, and gives their names.
pub fn move_to_variables(server: &mut Server, name: &str) -> Result<Vec<String>, Obstacle> {
    let mut variables = Vec::new();
    for (slot, value) in secrets(server) {
        let (scheme, variable) = match slot {
            Slot::Word => return Err(Obstacle::Secret("its command".into())),
            Slot::Url => return Err(Obstacle::Secret("its URL".into())),
            Slot::Env(key) if is_variable_name(key) => ("", key.to_owned()),
            // A name of our own making, so that none of the user's other variables is sent to the server.
            Slot::Env(key) | Slot::Header(key) => {
                let text = value.with_braces();
                let scheme = SCHEMES.into_iter().find(|scheme| text.starts_with(scheme));
                let variable = format!(
                    "MCP_{name}_{}",
                    if scheme.is_some() { "TOKEN" } else { key }
                );
                (
                    scheme.unwrap_or_default(),
                    variable.to_uppercase().replace(['-', '.'], "_"),
                )
            }
        };
        *value = Value::prefixed(scheme, Some(&variable));
        variables.push(variable);
    }
    Ok(variables)
}

fn secrets(server: &mut Server) -> Vec<(Slot<'_>, &mut Value)> {
    let mut previous = String::new();
    let mut values = server.values_mut();
    values.retain(|(slot, value)| {
        // What is written out: its texts and defaults. A `$` keeps each variable's place.
        let text = value.spell(|_, default| {
            default
                .filter(|text| !text.is_empty())
                .unwrap_or("$")
                .into()
        });
        let before = std::mem::replace(&mut previous, text.clone());
        let is_written_out = |part: &Part| !matches!(part, Part::Variable { default: None, .. });
        value.parts().iter().any(is_written_out)
            && match slot {
                Slot::Env(name) | Slot::Header(name) => {
                    is_secret(name, &text) || has_random_word(&text)
                }
                Slot::Url => is_in_settings(&text) || has_random_word(&text),
                Slot::Word => {
                    let is_flag =
                        before.starts_with('-') && !before.contains('=') && !text.starts_with('-');
                    is_flag && is_secret(&before, &text)
                        || is_in_settings(&text)
                        || text.starts_with("http") && has_random_word(&text)
                }
            }
    });
    values
}

/// Looks at each `name=value` or `name: value` in a text, and at the whole.
fn is_in_settings(text: &str) -> bool {
    let pairs = text
        .split(['?', '&', ';'])
        .flat_map(|piece| [piece.split_once('='), piece.split_once(':')]);
    redact_text(text) != text
        || pairs
            .flatten()
            .any(|(name, value)| !name.contains('/') && is_secret(name, value.trim()))
}

/// Settings are few and short, so the name is enough here, unlike in a conversation.
fn is_secret(name: &str, text: &str) -> bool {
    const NAMES: [&str; 11] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "authorization",
        "cookie",
        "credential",
        "credentials",
        "key",
    ];
    let value = SCHEMES
        .iter()
        .find_map(|scheme| text.strip_prefix(scheme))
        .unwrap_or(text);
    if value.replace('$', "").trim().is_empty() {
        return false;
    }
    let name = name.trim_start_matches('-');
    let lower = name.to_lowercase();
    let last = lower.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let is_named =
        NAMES.iter().any(|word| last.ends_with(word)) || ["pat", "pass", "auth"].contains(&last);
    let is_harmless = value.starts_with(['/', '~', '.', '$']) && value.contains('/')
        || ["true", "false", "0", "1"].contains(&value);
    let setting = format!("{name}={text}");
    is_named && !is_harmless || redact_text(&setting) != setting
}

/// Hosted servers put their keys anywhere, even in the path of their URL.
fn has_random_word(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| {
            word.len() >= 24
                && word.contains(|c: char| c.is_ascii_digit())
                && word.contains(char::is_alphabetic)
        })
}
