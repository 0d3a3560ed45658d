//! The four tools. Whatever they return goes to a model's provider, so it is bounded and redacted.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;

use chatport::catalog::{
    Catalog, Filter, Found, Listing, Original, Query, Snippet, Source, Wanted,
};
use chatport::clients::{self, CLIENTS, Client};
use chatport::export::Format;
use chatport::passes::{self, History, redact_text};
use chatport::port::{self, Options, Output, Target};
use chatport::ucf::{Json, Notes};
use chatport::{Environment, Error, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::arguments::{List, Port, Read, Search};
use super::rendered::Rendered;
use crate::cli::copy;
use crate::cli::list::{self, Row};
use crate::cli::search::{self, Hit};
use crate::cli::select::{self, FilterArgs};
use crate::cli::turns::Turns;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sessions<T> {
    sessions: Vec<T>,
    /// None on the last page.
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    id: &'a str,
    source: &'a str,
    offset: usize,
    /// None on the last page.
    next_offset: Option<usize>,
    total_bytes: usize,
    text: &'a str,
}

fn json(value: &impl Serialize) -> String {
    Json::of(value).as_str().into()
}

fn client(name: &str) -> Result<&'static Client> {
    clients::named(name).ok_or_else(|| {
        let names: Vec<&str> = CLIENTS.iter().map(|client| client.name).collect();
        Error::Usage(format!(
            "there is no agent {name:?}; they are {}",
            names.join(", ")
        ))
    })
}

/// Opened anew for each call, since stores change while the server runs.
fn sources(environment: &Environment, name: Option<&str>) -> Result<Vec<Source>> {
    select::sources(environment, name.map(client).transpose()?, None)
}

impl List {
    fn filter(&self, environment: &Environment) -> Result<Filter> {
        let since = self
            .since
            .as_deref()
            .map(select::since)
            .transpose()
            .map_err(Error::Usage)?;
        Ok(FilterArgs {
            project: self.project.clone(),
            here: self.here,
            since,
        }
        .filter(environment))
    }

    /// The positions on this page, among `total`.
    fn page(&self, total: usize) -> Range<usize> {
        let start = self.offset.min(total);
        start..total.min(start.saturating_add(self.limit.map_or(20, NonZeroUsize::get).min(100)))
    }

    fn answer(
        &self,
        sessions: Vec<impl Serialize>,
        total: usize,
        problems: &[(&Source, Error)],
    ) -> String {
        let unreadable = problems
            .iter()
            .take(5)
            .map(|(_, error)| redact_text(&error.to_string()))
            .collect();
        json(&Sessions {
            sessions,
            next_offset: Some(self.page(total).end).filter(|&end| end < total),
            unreadable,
        })
    }
}

fn redacted<'a>(listing: &Listing<'a>) -> Listing<'a> {
    let mut listing = listing.clone();
    listing.summary.title = listing.summary.title.as_deref().map(redact_text);
    listing
}

pub fn list(environment: &Environment, arguments: List) -> Result<String> {
    let sources = sources(environment, arguments.source.as_deref())?;
    let Catalog { listings, problems } =
        list::cache(environment).catalog(&sources, &arguments.filter(environment)?);
    let shown: Vec<Listing> = listings[arguments.page(listings.len())]
        .iter()
        .map(redacted)
        .collect();
    Ok(arguments.answer(
        shown.iter().map(Row::of).collect(),
        listings.len(),
        &problems,
    ))
}

pub fn search(environment: &Environment, arguments: Search) -> Result<String> {
    let Search {
        text,
        words,
        regex,
        among,
    } = arguments;
    let query = search::query(&Vec::from_iter(text.into_iter().chain(words)), regex)?;
    let sources = sources(environment, among.source.as_deref())?;
    // One more than the page tells whether there is another.
    let wanted = Wanted {
        limit: Some(among.page(usize::MAX).end.saturating_add(1)),
        once: false,
    };
    let Found { hits, problems, .. } =
        list::cache(environment).search(&sources, &among.filter(environment)?, &query, wanted);
    let page = hits[among.page(hits.len())].par_iter();
    let shown: Vec<_> = page
        .filter_map(|(listing, _)| Some((redacted(listing), safe_snippet(listing, &query)?)))
        .collect();
    let rows = shown
        .iter()
        .map(|(listing, snippet)| Hit {
            row: Row::of(listing),
            snippet,
        })
        .collect();
    Ok(among.answer(rows, hits.len(), &problems))
}

/// A piece of a secret cannot be recognised, so the session is redacted whole and searched again.
fn safe_snippet(listing: &Listing, query: &Query) -> Option<Snippet> {
    let mut notes = Notes::default();
    let mut session = listing.source.read(&listing.entry, &mut notes).ok()?;
    passes::redact(&mut session, &mut notes);
    query.best_in(&session)
}

fn history(last_turns: Option<NonZeroUsize>) -> History {
    History {
        last_turns: last_turns.map(NonZeroUsize::get),
        ..History::default()
    }
}

pub fn read(environment: &Environment, rendered: &Rendered, arguments: Read) -> Result<String> {
    let Read {
        id,
        source,
        offset,
        limit,
        find,
        last_turns,
        turns,
        no_tools,
        reasoning,
    } = arguments;
    let sources = sources(environment, source.as_deref())?;
    let (source, entry) = Source::locate(&sources, id.trim())?;
    let turns: Option<Turns> = turns
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|reason| Error::Usage(format!("`turns` is not a range: {reason}")))?;
    let history = turns.unwrap_or_default().limit(History {
        no_tools,
        ..history(last_turns)
    });
    let whole = rendered.text(environment, source, &entry, history, reasoning)?;
    let limit = limit.unwrap_or(16_000).clamp(100, 40_000);
    let mut start = whole.floor_char_boundary(offset);
    if let Some(wanted) = find {
        let missing = || {
            Error::Usage(format!(
                "{wanted:?} is not in this session from offset {start} on"
            ))
        };
        let distance = whole[start..].find(&wanted).ok_or_else(missing)?;
        start = whole.floor_char_boundary(start + distance.saturating_sub(limit / 4));
    }
    let end = whole.floor_char_boundary(start + limit);
    Ok(json(&Page {
        id: &entry.id,
        source: source.client.name,
        offset: start,
        next_offset: (end < whole.len()).then_some(end),
        total_bytes: whole.len(),
        text: &whole[start..end],
    }))
}

pub fn port(environment: &Environment, arguments: Port) -> Result<String> {
    let Port {
        id,
        source,
        to,
        force,
        dry_run,
        cwd,
        last_turns,
    } = arguments;
    let target = match Format::named(&to) {
        // The caller names no path, so no file can be overwritten.
        Some(format) => Target::Export {
            format,
            output: Output::NewFileIn(environment.cwd.clone()),
        },
        None => Target::Client {
            client: client(&to)?,
            path: None,
        },
    };
    let cwd = cwd
        .iter()
        .map(|typed| copy::cwd_rule(environment, typed))
        .collect();
    let options = Options {
        history: history(last_turns),
        cwd,
        force,
        dry_run,
        ..Options::default()
    };
    let sources = sources(environment, source.as_deref())?;
    let (source, entry) = Source::locate(&sources, id.trim())?;
    let mut outcome = port::port(
        environment,
        Original::Stored(source, entry),
        &target,
        &options,
        &mut io::sink(),
    )?;
    for report in &mut outcome.sessions {
        report.title = report.title.as_deref().map(redact_text);
    }
    if outcome.has_failures() {
        return Err(Error::refused("the port failed", json(&outcome)));
    }
    Ok(json(&outcome))
}
