//! The first question: which sessions.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use chatport::catalog::Listing;
use chatport::clients::{CLIENTS, Client};
use chatport::ucf::Notes;
use chatport::{Environment, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::ask::{self, Item, Labelled};
use crate::cli::list;
use crate::cli::table::{Fit, Table};
use crate::cli::terminal::{self, clean, counted};

/// What the user wants to port.
pub enum Selection {
    One(Listing<'static>),
    Several(Vec<Listing<'static>>),
    /// Each client, with the number of its sessions.
    Sources(Vec<(&'static Client, usize)>),
}

/// The sessions on offer, this folder's first.
pub struct Sessions<'a> {
    environment: &'a Environment,
    rows: Vec<Row>,
    /// Apart from the global pool, so that a port never queues behind a count.
    counters: Option<ThreadPool>,
}

struct Row {
    listing: Listing<'static>,
    keywords: String,
    is_asked_for: Cell<bool>,
    /// The number of messages, once it is known; `None` for a session that cannot be read.
    count: Arc<OnceLock<Option<usize>>>,
}

const COUNT_WIDTH: usize = 12;

impl<'a> Sessions<'a> {
    pub fn new(environment: &'a Environment, mut listings: Vec<Listing<'static>>) -> Self {
        let is_here = |cwd: &String| Path::new(cwd).starts_with(&environment.cwd);
        listings.sort_by_cached_key(|Listing { summary, .. }| {
            (
                summary.cwd.as_deref().map(Path::new) != Some(&environment.cwd),
                !summary.cwd.as_ref().is_some_and(is_here),
            )
        });
        let row = |listing: Listing<'static>| {
            let Listing {
                source,
                entry,
                summary,
                ..
            } = &listing;
            let title = summary.title.as_deref().unwrap_or_default();
            let project = list::project(summary.cwd.as_deref());
            let keywords =
                format!("{title} {project} {} {}", source.client.name, entry.id).to_lowercase();
            Row {
                listing,
                keywords,
                is_asked_for: Cell::new(false),
                count: Arc::default(),
            }
        };
        let counters = ThreadPoolBuilder::new().num_threads(4).build().ok();
        Self {
            environment,
            rows: listings.into_iter().map(row).collect(),
            counters,
        }
    }

    pub fn pick_one(&self) -> Result<Option<Listing<'static>>> {
        Ok(ask::one("Which session?", self.lines(), 0)?.map(|line| line.row.listing.clone()))
    }

    pub fn pick(&self) -> Result<Option<Selection>> {
        loop {
            let modes = [Entry::Several, Entry::Sources];
            let first_session = modes.len();
            let entries = modes
                .into_iter()
                .chain(self.lines().into_iter().map(Entry::Session))
                .collect();
            let selection = match ask::one("Which session?", entries, first_session)? {
                None => return Ok(None),
                Some(Entry::Session(line)) => Some(Selection::One(line.row.listing.clone())),
                Some(Entry::Several) => self.pick_several()?,
                Some(Entry::Sources) => self.pick_sources()?,
            };
            if selection.is_some() {
                return Ok(selection);
            }
        }
    }

    fn pick_several(&self) -> Result<Option<Selection>> {
        Ok(
            ask::several("Which sessions?", self.lines(), "session")?.map(|marked| {
                match &marked[..] {
                    [only] => Selection::One(only.row.listing.clone()),
                    _ => Selection::Several(
                        marked.iter().map(|line| line.row.listing.clone()).collect(),
                    ),
                }
            }),
        )
    }

    fn pick_sources(&self) -> Result<Option<Selection>> {
        let mut table = Table::new(&[("", Fit::Whole), ("", Fit::Number), ("", Fit::Spare)]);
        let mut sources = Vec::new();
        for &client in CLIENTS {
            let own = self
                .rows
                .iter()
                .filter(|row| row.listing.source.client.name == client.name);
            let count = own.clone().count();
            let latest = own.filter_map(|row| row.listing.summary.updated_at).max();
            if count > 0 {
                let active = format!("active {}", terminal::age(self.environment.now, latest));
                table.row([client.label.into(), counted(count, "session"), active]);
                sources.push((client, count));
            }
        }
        let lines = table.lines(ask::width()).into_iter().skip(1);
        let items = sources
            .into_iter()
            .zip(lines)
            .map(|(source, line)| Labelled::new(source, line))
            .collect();
        let marked = ask::several("Which agents?", items, "agent")?;
        Ok(marked
            .map(|marked| Selection::Sources(marked.into_iter().map(|item| item.value).collect())))
    }

    fn lines(&self) -> Vec<Line<'_>> {
        let mut table = Table::new(&[
            ("", Fit::Shrinks),
            ("", Fit::Shrinks),
            ("", Fit::Whole),
            ("", Fit::Number),
        ]);
        for Row {
            listing: Listing {
                source, summary, ..
            },
            ..
        } in &self.rows
        {
            table.row([
                summary.title.clone().unwrap_or_default(),
                list::project(summary.cwd.as_deref()).into(),
                source.client.name.into(),
                terminal::age(self.environment.now, summary.updated_at),
            ]);
        }
        let texts = table
            .lines(ask::width().saturating_sub(COUNT_WIDTH))
            .into_iter()
            .skip(1);
        let counters = self.counters.as_ref();
        let line = |(row, text): (_, String)| Line {
            row,
            text,
            counters,
            was_formatted: Cell::new(false),
        };
        self.rows.iter().zip(texts).map(line).collect()
    }
}

struct Line<'a> {
    row: &'a Row,
    text: String,
    counters: Option<&'a ThreadPool>,
    /// The prompt formats every line once as it opens. From then on it formats only those on show.
    was_formatted: Cell<bool>,
}

impl Line<'_> {
    /// Starts the full read that a count needs. A long session is not waited for: its count comes with a later frame.
    fn ask_for_count(&self) {
        const BUSY_TIMEOUT: Duration = Duration::from_millis(15);
        let Some(counters) = self
            .counters
            .filter(|_| !self.row.is_asked_for.replace(true))
        else {
            return;
        };
        let Listing { source, entry, .. } = self.row.listing.clone();
        let count = Arc::clone(&self.row.count);
        let (working, finished) = mpsc::channel::<()>();
        counters.spawn(move || {
            count.get_or_init(|| {
                Some(
                    source
                        .read(&entry, &mut Notes::default())
                        .ok()?
                        .counts()
                        .messages,
                )
            });
            drop(working);
        });
        let _ = finished.recv_timeout(BUSY_TIMEOUT);
    }
}

impl Display for Line<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.was_formatted.replace(true) {
            self.ask_for_count();
        }
        let count = match self.row.count.get() {
            Some(Some(count)) => counted(*count, "msg"),
            Some(None) => "unreadable".into(),
            None => "…".into(),
        };
        write!(formatter, "{}{count:>COUNT_WIDTH$}", self.text)
    }
}

impl Item for Line<'_> {
    fn keywords(&self) -> &str {
        &self.row.keywords
    }

    fn name(&self) -> String {
        clean(
            self.row
                .listing
                .summary
                .title
                .as_deref()
                .unwrap_or_default(),
        )
    }
}

/// A line of the opening list.
enum Entry<'a> {
    Several,
    Sources,
    Session(Line<'a>),
}

impl Display for Entry<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Session(line) => line.fmt(formatter),
            mode => write!(formatter, "[{}]", mode.name()),
        }
    }
}

impl Item for Entry<'_> {
    /// Typing looks for a session, so it hides the other two.
    fn keywords(&self) -> &str {
        if let Self::Session(line) = self {
            line.keywords()
        } else {
            ""
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Several => "Several sessions".into(),
            Self::Sources => "All sessions of some agents".into(),
            Self::Session(line) => line.name(),
        }
    }
}
