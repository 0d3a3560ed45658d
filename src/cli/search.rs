use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use chatport::catalog::{Found, Listing, Place, Query, Snippet, Wanted};
use chatport::clients::Client;
use chatport::{Environment, Result};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::list::{self, Row};
use super::select::{self, FilterArgs};
use super::table::{self, Fit, Table};
use super::terminal::{self, BOLD, DIM, WARN, clean};
use super::{exit_code, names};

const HITS_ON_SHOW: usize = 20;

const EXAMPLES: &str = r"Examples:
  chatport search 'tax rounding'
  chatport search coupon expired
  chatport search ECONNRESET -f codex --here --since 2w
  chatport search --regex 'cargo (test|bench) .*--release' --json";

/// Find sessions by what was said or run in them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to look for: a word, a part of one, or a phrase in quotes. A session must hold them all. Case is ignored in
    /// one without capitals; put -- before one that starts with a dash
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// The client [default: all of them]
    #[arg(short, long, value_name = "CLIENT", value_parser = names::client(), ignore_case = true)]
    from: Option<&'static Client>,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(short, long, visible_alias = "from-path", overrides_with = "path")]
    path: Option<PathBuf>,
    /// Take each word as a regular expression
    #[arg(short = 'e', long)]
    regex: bool,
    /// Show at most this many sessions; 0 shows all [default: 20, and all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON: the rows of `list --json`, each with its snippet
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Serialize)]
pub struct Hit<'a> {
    #[serde(flatten)]
    pub row: Row<'a>,
    pub snippet: &'a Snippet,
}

pub fn query(words: &[String], is_regex: bool) -> Result<Query> {
    let query = if is_regex { Query::regex } else { Query::text };
    Query::all(words.iter().map(|word| query(word)))
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let query = query(&args.words, args.regex)?;
    let sources = select::sources(environment, args.from, args.path.as_deref())?;
    let filter = args.filter.filter(environment);
    let limit = args.limit.or((!args.json).then_some(HITS_ON_SHOW));
    let wanted = Wanted {
        limit: limit.filter(|&limit| limit > 0),
        once: !args.json,
    };
    let Found {
        hits,
        is_cut,
        problems,
    } = terminal::spinning("Searching", |_| {
        list::cache(environment).search(&sources, &filter, &query, wanted)
    });
    if args.json {
        let rows: Vec<Hit> = hits
            .iter()
            .map(|(listing, snippet)| Hit {
                row: Row::of(listing),
                snippet,
            })
            .collect();
        terminal::print_json(&rows)?;
    } else if hits.is_empty() {
        terminal::status("No session matches.");
    } else {
        let shorten = list::id_shortener(hits.iter().map(|(listing, _)| &*listing.entry.id));
        terminal::print(|out| write(out, environment, &hits, shorten))?;
        if is_cut {
            terminal::status(format!(
                "The newest {} shown; --limit 0 shows all",
                hits.len()
            ));
        }
    }
    Ok(exit_code(select::warn_of_problems(&problems)))
}

fn write(
    out: &mut dyn Write,
    environment: &Environment,
    hits: &[(Listing, Snippet)],
    shorten: fn(&str) -> &str,
) -> io::Result<()> {
    let width = terminal::width();
    let columns = [
        ("", Fit::Shrinks),
        ("", Fit::Spare),
        ("", Fit::Whole),
        ("", Fit::Whole),
        ("", Fit::Whole),
        ("", Fit::Spare),
    ];
    let mut table = Table::new(&columns);
    for (listing, _) in hits {
        let Listing {
            source,
            entry,
            summary,
            standing,
        } = listing;
        table.row([
            list::title(listing),
            list::project(summary.cwd.as_deref()).into(),
            source.client.name.into(),
            shorten(&entry.id).into(),
            terminal::age(environment.now, summary.updated_at),
            list::route(&standing.route),
        ]);
    }
    for (line, (_, snippet)) in table.lines(width).iter().skip(1).zip(hits) {
        let place = match snippet.place {
            Place::Prompt => "prompt",
            Place::Answer => "answer",
            Place::Call => "call",
            Place::Result => "result",
        };
        let place = format!("  turn {:<3} {place:<8}", snippet.turn);
        let [before, matched, after] = fitted(snippet, width.saturating_sub(place.len()));
        writeln!(
            out,
            "{BOLD}{line}{BOLD:#}\n{DIM}{place}{DIM:#}{before}{WARN}{matched}{WARN:#}{after}"
        )?;
    }
    Ok(())
}

/// The match comes first, and its two sides share what is left of `width`.
fn fitted(snippet: &Snippet, width: usize) -> [String; 3] {
    let matched = table::cut(&clean(&snippet.matched), width);
    let after = clean(&snippet.after);
    let room = width.saturating_sub(matched.width());
    let before = table::cut_start(
        clean(&snippet.before).trim_start(),
        room - after.width().min(room / 2),
    );
    let after = table::cut(after.trim_end(), room.saturating_sub(before.width()));
    [before, matched, after]
}
