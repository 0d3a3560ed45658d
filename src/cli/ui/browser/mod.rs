//! The full-screen list of sessions, with a preview and a reader.

mod draw;
mod keys;
mod screen;
mod sessions;
mod viewport;
mod workers;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::time::Duration;

use chatport::catalog::{Cache, Catalog, Listing, Query, Snippet};
use chatport::clients::Client;
use chatport::{Environment, Result};
use ratatui::crossterm::event;

use self::screen::Screen;
use self::sessions::{Rank, Sessions, Words};
use self::viewport::Viewport;
use self::workers::{News, Part, Wish, Workers};
use super::ask::on_terminal;
use crate::cli::show::transcript::Detail;
use crate::cli::{list, select, terminal};

/// Fewer bytes are in every session.
const SHORTEST_SEARCH: usize = 3;

/// What the user wants done.
pub enum Choice {
    Resume(Box<Listing<'static>>),
    /// At least one session.
    Port(Vec<Listing<'static>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To resume a session, or to port some.
    Any,
    /// Only to port, since flags shape the copy.
    Port,
    /// To name one session to another command.
    One,
}

/// Why the screen closes.
enum Exit {
    Chosen(Choice),
    Left,
    Interrupted,
    NoSessions,
}

/// It keeps what was typed and marked, for a user who comes back to it.
pub struct Browser<'a> {
    environment: &'a Environment,
    purpose: Purpose,
    workers: Workers,
    /// `None` until they are listed.
    sessions: Option<Sessions>,
    typed: String,
    query: Option<Query>,
    /// The one agent whose sessions are shown.
    agent: Option<&'static Client>,
    /// The rows that fit what is typed, the best first.
    shown: Vec<(Rank, usize)>,
    hits: HashMap<usize, Snippet>,
    /// The number of the search whose hits count, and the rows that it has yet to look at.
    search: usize,
    unsearched: usize,
    /// The row that the user has moved to. Until they do, the cursor is on the best.
    selected: Option<usize>,
    /// The first of `shown` that is on the screen, and how many fit there.
    list_top: usize,
    list_height: usize,
    marked: BTreeSet<usize>,
    /// How much of the selected session is shown, while it has the whole screen.
    reading: Option<Detail>,
    viewport: Viewport,
}

impl<'a> Browser<'a> {
    /// `list` is run in the background.
    pub fn new(
        environment: &'a Environment,
        purpose: Purpose,
        list: impl FnOnce(&Cache) -> Catalog<'static> + Send + 'static,
    ) -> Self {
        let (own, here, home) = (
            environment.clone(),
            environment.cwd.clone(),
            environment.home.clone(),
        );
        Self {
            environment,
            purpose,
            workers: Workers::start(
                move || list::cache(&own),
                move |cache| Sessions::new(list(cache), &here, &home),
            ),
            sessions: None,
            typed: String::new(),
            query: None,
            agent: None,
            shown: Vec::new(),
            hits: HashMap::new(),
            search: 0,
            unsearched: 0,
            selected: None,
            list_top: 0,
            list_height: 0,
            marked: BTreeSet::new(),
            reading: None,
            viewport: Viewport::default(),
        }
    }

    /// Takes the screen until the user chooses. `None` if they leave.
    pub fn browse(&mut self) -> Result<Option<Choice>> {
        let exit = Screen::open().and_then(|mut screen| self.run(&mut screen));
        if let Some(sessions) = &mut self.sessions {
            select::warn_of_problems(&std::mem::take(&mut sessions.problems));
        }
        match exit.map_err(on_terminal)? {
            Exit::Chosen(choice) => Ok(Some(choice)),
            Exit::Left => Ok(None),
            Exit::Interrupted => Err(terminal::interrupted()),
            Exit::NoSessions => Err(select::no_session()),
        }
    }

    fn run(&mut self, screen: &mut Screen) -> io::Result<Exit> {
        let mut is_stale = true;
        loop {
            screen.check()?;
            is_stale |= self.take_news();
            if self
                .sessions
                .as_ref()
                .is_some_and(|sessions| sessions.rows.is_empty())
            {
                return Ok(Exit::NoSessions);
            }
            if std::mem::take(&mut is_stale) {
                screen.draw(|frame| self.draw(frame))?;
            }
            // A thread that waited for keys would go on to take those meant for the questions that follow.
            let mut patience =
                Duration::from_millis(if self.sessions.is_none() || self.viewport.is_waiting() {
                    4
                } else if self.unsearched > 0 {
                    30
                } else {
                    500
                });
            while event::poll(std::mem::take(&mut patience))? {
                is_stale = true;
                if let Some(exit) = self.handle(event::read()?) {
                    return Ok(exit);
                }
            }
        }
    }

    /// Says whether there was any.
    fn take_news(&mut self) -> bool {
        let all = Vec::from_iter(self.workers.news.try_iter());
        let has_news = !all.is_empty();
        let mut ranks = HashMap::new();
        for news in all {
            match news {
                News::Listed(sessions) => {
                    self.sessions = Some(sessions);
                    self.filter();
                }
                News::Searched { search, hits, left } if search == self.search => {
                    ranks.extend(hits.iter().map(|(row, snippet)| (*row, Rank::of(snippet))));
                    self.hits.extend(hits);
                    self.unsearched = left;
                }
                News::Searched { .. } => {}
                News::Rendered(wish, rendered) => {
                    let found_in = self.hits.get(&wish.row).map(|snippet| snippet.turn);
                    self.viewport.receive(wish, rendered, found_in);
                }
            }
        }
        if !ranks.is_empty() {
            for (rank, row) in &mut self.shown {
                *rank = ranks.remove(row).map_or(*rank, |found| found.min(*rank));
            }
            self.shown
                .extend(ranks.into_iter().map(|(row, rank)| (rank, row)));
            self.shown.sort();
        }
        has_news
    }

    /// Shows the sessions whose labels fit what is typed, and has the others searched.
    fn filter(&mut self) {
        let words = sessions::words(&self.typed);
        let is_searched = words.iter().map(String::len).sum::<usize>() >= SHORTEST_SEARCH;
        self.query = is_searched
            .then(|| Query::all(words.iter().map(|word| Query::text(word))).ok())
            .flatten();
        self.search = self.workers.stop_search();
        (self.selected, self.unsearched) = (None, 0);
        self.hits.clear();
        self.shown.clear();
        let Some(Sessions { rows, .. }) = &self.sessions else {
            return;
        };
        let mut words = Words::new(&words);
        let mut others = Vec::new();
        for (position, row) in rows.iter().enumerate() {
            if self
                .agent
                .is_none_or(|agent| agent == row.listing.source.client)
            {
                let rank = words.rank(row);
                self.shown.extend(rank.map(|rank| (rank, position)));
                others.extend((rank != Some(Rank::Label)).then_some(position));
            }
        }
        self.shown.sort();
        if let Some(query) = &self.query {
            self.unsearched = others.len();
            self.workers
                .search(self.search, query.clone(), rows.clone(), others);
        }
    }

    /// The cursor's position in `shown`.
    fn cursor(&self) -> usize {
        let position = |selected| self.shown.iter().position(|(_, row)| *row == selected);
        self.selected.and_then(position).unwrap_or_default()
    }

    /// The row under the cursor.
    fn current(&self) -> Option<usize> {
        self.shown.get(self.cursor()).map(|(_, row)| *row)
    }

    fn listing(&self, row: usize) -> Option<&Listing<'static>> {
        Some(&self.sessions.as_ref()?.rows.get(row)?.listing)
    }

    /// Asks for the current session's lines at this width, unless that has been done.
    fn wish(&mut self, width: usize) {
        let wish = self.current().map(|row| Wish {
            row,
            part: match self.hits.get(&row) {
                _ if self.reading.is_some() => Part::Whole,
                Some(snippet) => Part::Turn(snippet.turn),
                None => Part::LastTurns,
            },
            width,
            detail: self.reading.unwrap_or(Detail::Folded),
            typed: self.typed.clone(),
        });
        if let Some(wish) = wish.as_ref().filter(|_| wish != self.viewport.wish)
            && let Some(listing) = self.listing(wish.row)
        {
            self.workers
                .render(wish.clone(), listing.clone(), self.query.clone());
        }
        self.viewport.wish = wish;
    }
}
