use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use chatport::catalog::{Cache, Listing, Origin};
use chatport::clients::Client;
use chatport::ucf::{Counts, Notes, Timestamp};
use chatport::{Environment, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::select::{self, FilterArgs};
use super::table::{Fit, Table};
use super::{exit_code, names, terminal};

const ROWS_ON_SHOW: usize = 50;

/// List sessions, newest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  chatport list --here\n  chatport list codex --since 7d --json"
)]
pub struct Args {
    /// The client; all of them if left out
    #[arg(value_parser = names::client(), ignore_case = true)]
    client: Option<&'static Client>,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(short, long, visible_alias = "from-path", overrides_with = "path")]
    path: Option<PathBuf>,
    /// Show at most this many; 0 shows all [default: 50, and all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also count messages and compactions, which reads every session that is shown
    #[arg(long)]
    counts: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

/// A session as `--json` prints it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    id: &'a str,
    source: &'static str,
    title: Option<&'a str>,
    cwd: Option<&'a str>,
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    model: Option<String>,
    path: &'a Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    imported_from: Option<&'a Origin>,
    conversation: &'a str,
    superseded: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    route: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stopped_at_limit: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_in_backup: bool,
    #[serde(flatten)]
    counts: Option<Counts>,
}

impl<'a> Row<'a> {
    pub fn of(listing: &'a Listing) -> Self {
        let Listing {
            source,
            entry,
            summary,
            standing,
        } = listing;
        Self {
            id: &entry.id,
            source: source.client.name,
            title: summary.title.as_deref(),
            cwd: summary.cwd.as_deref(),
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            model: summary.model.clone(),
            path: &entry.path,
            imported_from: source.origin(&entry.id),
            conversation: standing.conversation.as_ref().unwrap_or(&entry.id),
            superseded: standing.superseded_by.is_some(),
            route: &standing.route,
            stopped_at_limit: summary.stopped_at_limit,
            only_in_backup: source.is_only_in_backup(),
            counts: None,
        }
    }

    /// With what only a full read can tell. A session that cannot be read keeps its row.
    fn counted(listing: &'a Listing) -> Self {
        let row = Self::of(listing);
        match listing.source.read(&listing.entry, &mut Notes::default()) {
            Ok(session) => Self {
                counts: Some(session.counts()),
                model: session.model.or(row.model),
                ..row
            },
            Err(error) => {
                terminal::warn(error);
                row
            }
        }
    }
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let sources = select::sources(environment, args.client, args.path.as_deref())?;
    let catalog = cache(environment).catalog(&sources, &args.filter.filter(environment));
    let catalog = if args.json { catalog } else { catalog.once() };
    let shown = first(
        &catalog.listings,
        args.limit.or((!args.json).then_some(ROWS_ON_SHOW)),
    );
    let rows: Vec<Row> = if args.counts {
        shown.par_iter().with_max_len(1).map(Row::counted).collect()
    } else {
        shown.iter().map(Row::of).collect()
    };
    if args.json {
        terminal::print_json(&rows)?;
    } else if !rows.is_empty() {
        let shorten = id_shortener(catalog.listings.iter().map(|listing| &*listing.entry.id));
        terminal::print(|out| {
            table(environment, shown, &rows, args.client.is_none(), shorten).write(out)
        })?;
        tell_of_more(rows.len(), catalog.listings.len());
    } else if catalog.problems.is_empty() {
        terminal::status("No sessions. `chatport sources` shows where each client is looked for.");
        if sources.is_empty() {
            terminal::status(select::DEMO);
        }
    }
    Ok(exit_code(select::warn_of_problems(&catalog.problems)))
}

/// The cache of lists and searches, unless the user wants none.
pub fn cache(environment: &Environment) -> Cache {
    if environment.variable("CHATPORT_NO_CACHE").is_some() {
        return Cache::default();
    }
    let program = std::env::current_exe().and_then(std::fs::metadata);
    let build = program.map(|file| (file.len(), file.modified().ok()));
    Cache::open(environment, &format!("{:?}", build.ok()))
}

/// As many as `--limit` asks for; 0 is no limit.
fn first<T>(all: &[T], limit: Option<usize>) -> &[T] {
    limit
        .filter(|&limit| limit > 0)
        .and_then(|limit| all.get(..limit))
        .unwrap_or(all)
}

fn tell_of_more(shown: usize, total: usize) {
    if shown < total {
        terminal::status(format!("{shown} of {total} shown; --limit 0 shows all"));
    }
}

/// Any unique prefix names a session, and this one reaches past the time at the start of a UUID v7.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(18)]
}

/// Shortens ids for a narrow terminal, unless two of `all` would then look the same.
pub fn id_shortener<'a>(mut all: impl Iterator<Item = &'a str>) -> fn(&str) -> &str {
    let mut seen = HashSet::new();
    if terminal::width() < 150 && all.all(|id| seen.insert(short_id(id))) {
        short_id
    } else {
        |id| id
    }
}

/// The last name in a path from any system.
pub fn project(cwd: Option<&str>) -> &str {
    cwd.and_then(|cwd| cwd.rsplit(['/', '\\']).find(|name| !name.is_empty()))
        .unwrap_or("-")
}

/// Such as `claudecode → codex → claudecode`, with the last few hops only.
pub fn route(clients: &[String]) -> String {
    const MAX_SHOWN: usize = 3;
    let skipped = clients.len().saturating_sub(MAX_SHOWN);
    let start = if skipped > 0 { "… → " } else { "" };
    start.to_owned() + &clients[skipped..].join(" → ")
}

/// A session's title. Its marks are in front, where no cut reaches them.
pub fn title(listing: &Listing) -> String {
    let Listing {
        source, summary, ..
    } = listing;
    let backup = if source.is_only_in_backup() {
        "[backup] "
    } else {
        ""
    };
    let limit = if summary.stopped_at_limit {
        "[limit] "
    } else {
        ""
    };
    format!(
        "{backup}{limit}{}",
        summary.title.as_deref().unwrap_or_default()
    )
}

fn table(
    environment: &Environment,
    listings: &[Listing],
    rows: &[Row],
    with_client: bool,
    shorten: fn(&str) -> &str,
) -> Table {
    let mut table = Table::new(&[
        ("TITLE", Fit::Shrinks),
        ("PROJECT", Fit::Shrinks),
        ("CLIENT", Fit::Whole),
        ("ID", Fit::Whole),
        ("MODEL", Fit::Spare),
        ("MSGS", Fit::Number),
        ("COMPACTED", Fit::Spare),
        ("ACTIVE", Fit::Whole),
        ("ROUTE", Fit::Spare),
    ]);
    for (listing, row) in listings.iter().zip(rows) {
        let compactions = row
            .counts
            .map(|counts| counts.compactions)
            .filter(|&count| count > 0);
        table.row([
            title(listing),
            project(row.cwd).into(),
            if with_client {
                row.source.into()
            } else {
                String::new()
            },
            shorten(row.id).into(),
            row.model.clone().unwrap_or_default(),
            row.counts
                .map(|counts| counts.messages.to_string())
                .unwrap_or_default(),
            compactions
                .map(|count| format!("×{count}"))
                .unwrap_or_default(),
            terminal::age(environment.now, row.updated_at),
            route(row.route),
        ]);
    }
    table
}
