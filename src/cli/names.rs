//! The names of clients and formats on the command line.

use chatport::clients::{self, CLIENTS, Client};
use chatport::export::Format;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

/// What `-f` names.
#[derive(Clone, Copy)]
pub enum From {
    Client(&'static Client),
    Json,
}

/// What `-t` names.
#[derive(Clone, Copy)]
pub enum To {
    Client(&'static Client),
    Format(Format),
}

/// The arguments that use these parsers set `ignore_case`.
fn parser<T: Clone + Send + Sync + 'static>(
    formats: &[Format],
    find: fn(&str) -> Option<T>,
) -> impl TypedValueParser<Value = T> + use<T> {
    let formats = formats
        .iter()
        .map(|format| PossibleValue::new(format.name()).alias(format.extension()));
    let clients = CLIENTS
        .iter()
        .map(|client| PossibleValue::new(client.name).aliases(client.aliases));
    PossibleValuesParser::new(clients.chain(formats).collect::<Vec<_>>())
        .try_map(move |name| find(&name).ok_or("unknown"))
}

pub fn client() -> impl TypedValueParser<Value = &'static Client> {
    parser(&[], clients::named)
}

pub fn source() -> impl TypedValueParser<Value = From> {
    parser(&[Format::Json], |name| {
        Some(clients::named(name).map_or(From::Json, From::Client))
    })
}

/// As a target, `claude` is the text format.
pub fn target() -> impl TypedValueParser<Value = To> {
    parser(Format::ALL, |name| {
        Format::named(name)
            .map(To::Format)
            .or_else(|| clients::named(name).map(To::Client))
    })
}

/// Such as `a, b or c`, of the clients for which `keep` holds.
pub fn listed(keep: fn(&Client) -> bool, word: fn(&Client) -> &'static str) -> String {
    let words: Vec<&str> = CLIENTS
        .iter()
        .filter(|client| keep(client))
        .map(|client| word(client))
        .collect();
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// The help for `--force`.
pub fn force_help() -> String {
    format!(
        "Write into a live {} store without asking",
        listed(Client::needs_consent, |client| client.label)
    )
}
