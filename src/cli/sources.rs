use std::path::Path;
use std::process::ExitCode;

use chatport::catalog::{Catalog, Filter, Source};
use chatport::ucf::Timestamp;
use chatport::{Environment, Result};
use serde::Serialize;

use super::table::{Fit, Table};
use super::{exit_code, terminal};

/// Show each agent's store: whether it was found, where, and how many sessions it has
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  chatport sources\n  chatport sources --json | jq -r '.[] | select(.found).path'"
)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    source: &'static str,
    label: &'static str,
    found: bool,
    path: &'a Path,
    /// None if the store is missing or cannot be read.
    sessions: Option<usize>,
    last_active: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

fn row(source: &Source) -> Row<'_> {
    let found = source.store.exists();
    let catalog = found.then(|| Catalog::of(std::slice::from_ref(source), &Filter::default()));
    let readable = catalog
        .as_ref()
        .filter(|catalog| catalog.problems.is_empty() || !catalog.listings.is_empty());
    Row {
        source: source.client.name,
        label: source.client.label,
        found,
        path: source.store.root(),
        sessions: readable.map(|catalog| catalog.listings.len()),
        last_active: readable.and_then(|catalog| catalog.listings.first()?.summary.updated_at),
        error: catalog
            .as_ref()
            .and_then(|catalog| Some(catalog.problems.first()?.1.to_string())),
    }
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let sources = super::select::every_store(environment);
    let rows: Vec<Row> = sources.iter().map(row).collect();
    if args.json {
        terminal::print_json(&rows)?;
    } else {
        let columns = [
            ("CLIENT", Fit::Whole),
            ("STORE", Fit::Whole),
            ("SESSIONS", Fit::Number),
            ("ACTIVE", Fit::Whole),
        ];
        let mut table = Table::new(&[&columns[..], &[("PATH", Fit::Shrinks)]].concat());
        for row in &rows {
            let state = match (row.found, row.sessions) {
                (false, _) => "not found",
                (true, None) => "unreadable",
                (true, Some(_)) => "found",
            };
            let sessions = row.sessions.map_or("-".into(), |count| count.to_string());
            let active = terminal::age(environment.now, row.last_active);
            let path = terminal::short_path(environment, row.path);
            table.row([row.source.into(), state.into(), sessions, active, path]);
        }
        terminal::print(|out| table.write(out))?;
    }
    rows.iter()
        .flat_map(|row| &row.error)
        .for_each(terminal::warn);
    Ok(exit_code(
        rows.iter().any(|row| row.found && row.sessions.is_none()),
    ))
}
