//! All that touches the disk, on threads of its own, so that no key waits for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use chatport::catalog::{Cache, Listing, Query, Searcher, Snippet};
use chatport::ucf::{Notes, Session};
use ratatui::text::Line;
use rayon::prelude::*;

use super::sessions::{Row, Sessions};
use crate::cli::show::page::{BAD, Page};
use crate::cli::show::transcript::{Detail, Look, Transcript};

/// A search waits this long for the next letter.
const PAUSE: Duration = Duration::from_millis(40);

pub enum News {
    Listed(Sessions),
    /// More of the search with this number: each hit with its row, and how many rows are still to be searched.
    Searched {
        search: usize,
        hits: Vec<(usize, Snippet)>,
        left: usize,
    },
    Rendered(Wish, Rendered),
}

/// What of a session is wanted on the screen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub row: usize,
    pub part: Part,
    pub width: usize,
    pub detail: Detail,
    /// The words to mark.
    pub typed: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    LastTurns,
    /// The turn with this number.
    Turn(usize),
    Whole,
}

#[derive(Default)]
pub struct Rendered {
    pub lines: Vec<Line<'static>>,
    /// The lines that hold a match.
    pub matches: Vec<usize>,
    /// The line at which each turn begins.
    pub turns: Vec<usize>,
}

struct Search {
    number: usize,
    query: Query,
    rows: Arc<[Row]>,
    among: Vec<usize>,
}

pub struct Workers {
    pub news: Receiver<News>,
    searches: Sender<Search>,
    wishes: Sender<(Wish, Listing<'static>, Option<Query>)>,
    /// The number of the one search that is still wanted.
    current: Arc<AtomicUsize>,
}

impl Workers {
    pub fn start(
        cache: impl FnOnce() -> Cache + Send + 'static,
        list: impl FnOnce(&Cache) -> Sessions + Send + 'static,
    ) -> Self {
        let (tell, news) = mpsc::channel();
        let (searches, asked) = mpsc::channel();
        let (wishes, wished) = mpsc::channel();
        let current = Arc::new(AtomicUsize::new(0));
        let (searcher_tells, wanted) = (tell.clone(), Arc::clone(&current));
        thread::spawn(move || {
            let cache = cache();
            let _ = searcher_tells.send(News::Listed(list(&cache)));
            cache.save();
            while let Some(search) = latest(&asked, PAUSE) {
                run_search(&cache, &search, &wanted, &searcher_tells);
                cache.save();
            }
        });
        thread::spawn(move || {
            let mut recent = Recent::default();
            while let Some((wish, listing, query)) = latest(&wished, Duration::ZERO) {
                let rendered = render(recent.read(&wish, &listing), &wish, query);
                let _ = tell.send(News::Rendered(wish, rendered));
            }
        });
        Self {
            news,
            searches,
            wishes,
            current,
        }
    }

    /// Ends the search that is running. What it still reports has an earlier number than this gives.
    pub fn stop_search(&self) -> usize {
        self.current.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Searches these rows, in this order.
    pub fn search(&self, number: usize, query: Query, rows: Arc<[Row]>, among: Vec<usize>) {
        let _ = self.searches.send(Search {
            number,
            query,
            rows,
            among,
        });
    }

    pub fn render(&self, wish: Wish, listing: Listing<'static>, query: Option<Query>) {
        let _ = self.wishes.send((wish, listing, query));
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop_search();
    }
}

/// Waits for a request that no other follows within `pause`. `None` once the picker has closed.
fn latest<T>(requests: &Receiver<T>, pause: Duration) -> Option<T> {
    let mut request = requests.recv().ok()?;
    loop {
        match requests.recv_timeout(pause) {
            Ok(later) => request = later,
            Err(RecvTimeoutError::Timeout) => return Some(request),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
    }
}

fn run_search(cache: &Cache, search: &Search, current: &AtomicUsize, tell: &Sender<News>) {
    let searcher = Searcher::new(cache, search.among.len());
    let is_wanted = || current.load(Ordering::Relaxed) == search.number;
    let hit = |&position: &usize| {
        let Row { listing, label } = &search.rows[position];
        let rest = search.query.beyond(label).filter(|_| is_wanted())?;
        // Its preview says so if a session cannot be read.
        Some((position, searcher.best_in(listing, &rest).ok()??))
    };
    let mut left = search.among.len();
    for batch in search
        .among
        .chunks(16 * rayon::current_num_threads())
        .take_while(|_| is_wanted())
    {
        let hits = batch.par_iter().with_max_len(2).filter_map(hit).collect();
        left -= batch.len();
        let _ = tell.send(News::Searched {
            search: search.number,
            hits,
            left,
        });
    }
}

/// The sessions that were shown last, or why they could not be read.
#[derive(Default)]
struct Recent(VecDeque<(usize, Result<Session, String>)>);

impl Recent {
    fn read(&mut self, wish: &Wish, listing: &Listing) -> &Result<Session, String> {
        const KEPT: usize = 3;
        let known = self.0.iter().position(|(row, _)| *row == wish.row);
        let session = known
            .and_then(|position| self.0.remove(position))
            .unwrap_or_else(|| {
                self.0.truncate(KEPT - 1);
                let session = listing.source.read(&listing.entry, &mut Notes::default());
                (wish.row, session.map_err(|error| error.to_string()))
            });
        self.0.push_front(session);
        &self.0[0].1
    }
}

fn render(session: &Result<Session, String>, wish: &Wish, query: Option<Query>) -> Rendered {
    const LAST_TURNS: usize = 4;
    let session = match session {
        Ok(session) => session,
        Err(reason) => {
            let mut page = Page::new(Some(wish.width), None);
            page.text(reason, BAD);
            return Rendered {
                lines: page.lines,
                ..Rendered::default()
            };
        }
    };
    let look = Look {
        width: Some(wish.width),
        detail: wish.detail,
        reasoning: false,
        query,
    };
    let mut transcript = Transcript::new(session, &look);
    let count = transcript.turns();
    let shown = match wish.part {
        Part::LastTurns => count.saturating_sub(LAST_TURNS)..count,
        Part::Turn(number) => number.min(count).saturating_sub(1)..number.min(count),
        Part::Whole => {
            transcript.heading();
            0..count
        }
    };
    let turns = shown.map(|turn| transcript.turn(turn)).collect();
    Rendered {
        lines: transcript.page.lines,
        matches: transcript.page.matches,
        turns,
    }
}
