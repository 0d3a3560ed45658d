//! Which stores and sessions a command means.

use std::io;
use std::path::{Path, PathBuf};

use chatport::catalog::{self, Catalog, Filter, Listing, Nearness, Original, Source};
use chatport::clients::{CLIENTS, Client};
use chatport::ucf::Timestamp;
use chatport::{Environment, Error, Result};
use chrono::{Local, NaiveDate, TimeZone};

use super::names::From;
use super::{stdin, terminal, ui};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only sessions whose folder's path holds this text
    #[arg(long, value_name = "TEXT")]
    pub project: Option<String>,
    /// Only sessions of this folder, or of one below it
    #[arg(long)]
    pub here: bool,
    /// Only sessions active since a date (2026-03-04) or within a time (90m, 12h, 7d, 2w)
    #[arg(long, value_name = "WHEN", value_parser = since)]
    pub since: Option<Timestamp>,
}

impl FilterArgs {
    pub fn filter(&self, environment: &Environment) -> Filter {
        let project = self.project.as_deref().map(|project| {
            if project.starts_with(['~', '/']) || project == "." {
                environment
                    .resolve(Path::new(project))
                    .to_string_lossy()
                    .into_owned()
            } else {
                project.trim_end_matches(['/', '\\']).to_owned()
            }
        });
        Filter {
            project,
            within: self.here.then(|| environment.cwd.clone()),
            since: self.since,
        }
    }

    pub fn is_set(&self) -> bool {
        self.project.is_some() || self.here || self.since.is_some()
    }
}

pub fn since(typed: &str) -> Result<Timestamp, String> {
    let typed = typed.trim();
    let (number, unit) = typed.split_at(
        typed
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(typed.len()),
    );
    let minutes = match unit
        .trim()
        .to_lowercase()
        .trim_end_matches(" ago")
        .trim_end_matches('s')
    {
        "m" | "min" | "minute" => Some(1),
        "h" | "hour" => Some(60),
        "d" | "day" => Some(60 * 24),
        "w" | "week" => Some(60 * 24 * 7),
        "mo" | "month" => Some(60 * 24 * 30),
        "y" | "year" => Some(60 * 24 * 365),
        _ => None,
    };
    let ago = minutes
        .zip(number.parse::<u32>().ok())
        .map(|(minutes, count): (i64, _)| minutes * i64::from(count));
    // A day starts at the user's own midnight.
    let day = || {
        Local
            .from_local_datetime(&typed.parse::<NaiveDate>().ok()?.into())
            .earliest()
    };
    ago.map(|minutes| {
        Timestamp(
            Timestamp::now()
                .0
                .saturating_sub(minutes.saturating_mul(60_000)),
        )
    })
    .or_else(|| day().map(|midnight| Timestamp(midnight.timestamp_millis())))
    .or_else(|| Timestamp::parse(typed).filter(|_| !unit.is_empty() || number.len() >= 10))
    .ok_or_else(|| "write a date as 2026-03-04, or a time as 12h, 7d or 2w".into())
}

/// One client's store, which must exist, or every store that does.
pub fn sources(
    environment: &Environment,
    client: Option<&'static Client>,
    path: Option<&Path>,
) -> Result<Vec<Source>> {
    let path = path.map(|path| environment.resolve(path));
    match (client, path) {
        (_, Some(_)) if environment.archive.is_some() => Err(Error::Usage(
            "name a store's path or an archive, not both".into(),
        )),
        (Some(client), Some(path)) => Ok(vec![Source::open(client, environment, Some(&path))?]),
        (Some(client), None) => match chatport::archive::sources(environment, Some(client)) {
            found if !found.is_empty() => Ok(found),
            _ if environment.archive.is_some() => Err(Error::refused(
                format!("the archive has no session of {}", client.label),
                "`chatport list --archive DIR` shows what it has",
            )),
            _ => Ok(vec![Source::open(client, environment, None)?]),
        },
        (None, None) => Ok(Source::all(environment)),
        (None, Some(_)) => Err(Error::Usage(
            "a store's path needs the name of its client too".into(),
        )),
    }
}

/// Every client's own store, whether it exists or not, unless an archive is named.
pub fn every_store(environment: &Environment) -> Vec<Source> {
    if environment.archive.is_some() {
        return Source::all(environment);
    }
    CLIENTS
        .iter()
        .map(|client| Source::new(client, environment, None))
        .collect()
}

/// Keeps stores until the process ends, so that the picker can leave a long read running behind it.
pub fn lasting(sources: Vec<Source>) -> &'static [Source] {
    sources.leak()
}

/// What there is to try with no agent installed.
pub const DEMO: &str =
    "To try it without one, add `--archive examples/archive` in chatport's repository";

pub fn no_session() -> Error {
    Error::refused(
        "there is no session",
        format!("`chatport sources` shows where it looked. {DEMO}"),
    )
}

/// Warns of what could not be listed, and says whether there was any.
pub fn warn_of_problems(problems: &[(&Source, Error)]) -> bool {
    const MAX_SHOWN: usize = 5;
    for (source, error) in problems.iter().take(MAX_SHOWN) {
        terminal::warn(format!("{}: {error}", source.client.name));
    }
    if let more @ 1.. = problems.len().saturating_sub(MAX_SHOWN) {
        terminal::warn(format!(
            "{more} more could not be read; `chatport doctor` lists them"
        ));
    }
    !problems.is_empty()
}

/// One session as the user named it, and the stores to look in.
pub struct Choice {
    wanted: Wanted,
    sources: &'static [Source],
    /// The client that `-f` named.
    client: Option<&'static Client>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Read,
    /// An agent is started on it, so one of another folder is never taken unasked.
    Resume,
}

enum Wanted {
    Stdin,
    Path(PathBuf),
    Id(String),
    Unnamed,
}

impl Choice {
    pub fn new(
        environment: &Environment,
        from: Option<From>,
        store: Option<&Path>,
        session: Option<&str>,
    ) -> Result<Self> {
        let as_path = |typed: &str| environment.resolve(Path::new(typed));
        let is_path = |typed: &str| typed.contains(['/', '\\', '.']) || as_path(typed).is_file();
        let wanted = match (from, session.map(str::trim)) {
            (Some(From::Client(_)), Some("-")) => {
                return Err(Error::Usage("only -f json reads standard input".into()));
            }
            (Some(From::Json), None) if let Some(file) = store => {
                Wanted::Path(environment.resolve(file))
            }
            (_, Some("-")) | (Some(From::Json), None) => Wanted::Stdin,
            (Some(From::Json), Some(typed)) => Wanted::Path(as_path(typed)),
            (_, Some(typed)) if is_path(typed) => Wanted::Path(as_path(typed)),
            (_, Some(id)) => Wanted::Id(id.into()),
            (None, None) if store.is_none() && stdin::has_input() => Wanted::Stdin,
            (_, None) => Wanted::Unnamed,
        };
        let client = if let Some(From::Client(client)) = from {
            Some(client)
        } else {
            None
        };
        let sources = match wanted {
            _ if matches!(from, Some(From::Json)) => Vec::new(),
            Wanted::Stdin => Vec::new(),
            // A file needs no store.
            Wanted::Path(_) => {
                let store = store.map(|store| environment.resolve(store));
                let clients = CLIENTS.iter().filter(|one| {
                    client.is_none_or(|named| named == **one || named.relatives.contains(one))
                });
                clients
                    .map(|client| Source::new(client, environment, store.as_deref()))
                    .collect()
            }
            Wanted::Id(_) | Wanted::Unnamed => sources(environment, client, store)?,
        };
        Ok(Self {
            wanted,
            sources: lasting(sources),
            client,
            purpose: Purpose::Read,
        })
    }

    pub fn for_resuming(self) -> Self {
        Self {
            purpose: Purpose::Resume,
            ..self
        }
    }

    pub fn is_unnamed(&self) -> bool {
        matches!(self.wanted, Wanted::Unnamed)
    }

    pub fn original(&self, environment: &Environment) -> Result<Original<'static>> {
        match &self.wanted {
            Wanted::Stdin if io::IsTerminal::is_terminal(&io::stdin()) => Err(Error::Usage(
                "name a UCF file with -s, or pipe one in".into(),
            )),
            Wanted::Stdin => Original::from_stream(io::stdin(), Path::new("standard input"))
                .map_err(|error| match error {
                    Error::Unreadable { .. } => {
                        Error::refused(error, "pipe in UCF, or name the source with -f or -s")
                    }
                    other => other,
                }),
            Wanted::Path(path) => match Source::identify(self.sources, path)? {
                Some((source, entry)) => Ok(Original::Stored(source, entry)),
                None if self.client.is_none() && !path.is_dir() => Original::from_file(path),
                None => {
                    let label = self.client.map_or("known client's", |client| client.label);
                    Err(Error::unreadable(
                        path,
                        format!("this is no {label} session"),
                    ))
                }
            },
            Wanted::Id(id) => Source::locate(self.sources, id)
                .map(|(source, entry)| Original::Stored(source, entry)),
            Wanted::Unnamed => self.unnamed(environment),
        }
    }

    fn unnamed(&self, environment: &Environment) -> Result<Original<'static>> {
        let chosen = |listing: &Listing<'static>, why: &str| {
            terminal::status(format!("Using {why}: {}", describe(listing)));
            Ok(listing.original())
        };
        let caller = is_inside_agent(environment)
            .then(|| catalog::calling_session(self.sources, environment));
        if let Some(listing) = caller.flatten() {
            return chosen(&listing, "the session that this was run from");
        }
        let catalog = Catalog::of(self.sources, &Filter::default());
        warn_of_problems(&catalog.problems);
        if let Some((listing, nearness)) = catalog.last_active(environment) {
            let why = match nearness {
                Nearness::Folder => "this folder's newest session",
                Nearness::Repository => "this repository's newest session",
                Nearness::Above(_) => "the newest session of a folder above this one",
            };
            return chosen(&listing, why);
        }
        let listings = catalog.joined().once().listings;
        match &listings[..] {
            [] => Err(no_session()),
            [only] if self.purpose == Purpose::Read => chosen(only, "the only session"),
            _ if terminal::is_interactive() => {
                ui::pick_session(environment, listings).map(|listing| listing.original())
            }
            several => {
                let shown = several.iter().take(8);
                let shown: String = shown
                    .map(|listing| format!("\n  {}", describe(listing)))
                    .collect();
                let reason = format!(
                    "no session was named, and none belongs to this folder. The newest are:{shown}"
                );
                let how = if self.purpose == Purpose::Read {
                    "with -s"
                } else {
                    "by its id"
                };
                let hint = format!("name one {how}; `chatport list` shows them all");
                Err(Error::refused(reason, hint))
            }
        }
    }
}

/// Whether an agent has run this program. A terminal that was opened from one may still have its variables.
pub fn is_inside_agent(environment: &Environment) -> bool {
    let mut variables = CLIENTS.iter().filter_map(|client| client.session_variable);
    variables.any(|name| environment.variable(name).is_some())
        && !io::IsTerminal::is_terminal(&io::stdin())
}

pub fn describe(listing: &Listing) -> String {
    format!(
        "{} {} {}",
        listing.source.client.name,
        listing.entry.id,
        listing.summary.title.as_deref().unwrap_or_default()
    )
}
