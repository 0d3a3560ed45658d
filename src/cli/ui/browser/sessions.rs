//! The sessions on offer, and how well each fits what is typed.

use std::path::Path;
use std::sync::Arc;

use chatport::Error;
use chatport::catalog::{Catalog, Listing, Place, Snippet, Source};
use chatport::clients::{CLIENTS, Client};
use frizbee::{Config, Matcher};

use crate::cli::list;

pub struct Row {
    pub listing: Listing<'static>,
    /// Its title, folder and agent, in lower case.
    pub label: String,
}

/// The sessions on offer, this folder's first.
#[derive(Default)]
pub struct Sessions {
    pub rows: Arc<[Row]>,
    /// The agents that have any.
    pub agents: Vec<&'static Client>,
    /// What could not be listed.
    pub problems: Vec<(&'static Source, Error)>,
}

impl Sessions {
    pub fn new(catalog: Catalog<'static>, here: &Path, home: &Path) -> Self {
        let Catalog {
            mut listings,
            problems,
        } = catalog;
        listings.sort_by_cached_key(|listing| {
            let cwd = listing.summary.cwd.as_deref().map(Path::new);
            (
                cwd != Some(here),
                !cwd.is_some_and(|cwd| cwd.starts_with(here)),
            )
        });
        let has_any = |client: &&'static Client| {
            listings
                .iter()
                .any(|listing| listing.source.client == *client)
        };
        let agents = CLIENTS.iter().copied().filter(has_any).collect();
        let row = |listing: Listing<'static>| {
            // The home folder's own name would match every session.
            let folder = Path::new(listing.summary.cwd.as_deref().unwrap_or_default());
            let folder = folder.strip_prefix(home).unwrap_or(folder).display();
            let label = format!(
                "{}\n{folder}\n{}",
                list::title(&listing),
                listing.source.client.name
            );
            Row {
                label: label.to_lowercase(),
                listing,
            }
        };
        Self {
            rows: listings.into_iter().map(row).collect(),
            agents,
            problems,
        }
    }
}

/// Why a session is in the list, from the best reason on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Every word is in its title, its folder or its agent's name, or starts its id.
    Label,
    Prompt,
    /// As `Label`, but for a typo.
    NearLabel,
    Elsewhere(Place),
}

impl Rank {
    pub fn of(snippet: &Snippet) -> Self {
        match snippet.place {
            Place::Prompt => Self::Prompt,
            place => Self::Elsewhere(place),
        }
    }
}

/// Matches what is typed against labels.
pub struct Words(Vec<Word>);

struct Word {
    text: String,
    typos: usize,
    matcher: Matcher,
}

impl Words {
    /// `words` are in lower case.
    pub fn new(words: &[String]) -> Self {
        let word = |text: &String| {
            let typos = match text.chars().count() {
                ..5 => 0,
                5..10 => 1,
                _ => 2,
            };
            let config = Config {
                max_typos: Some(typos),
                ..Config::default()
            };
            Word {
                text: text.clone(),
                typos: typos.into(),
                matcher: Matcher::new(text.as_str(), &config),
            }
        };
        Self(words.iter().map(word).collect())
    }

    pub fn rank(&mut self, row: &Row) -> Option<Rank> {
        self.0
            .iter_mut()
            .try_fold(Rank::Label, |worst, word| Some(worst.max(word.rank(row)?)))
    }
}

impl Word {
    fn rank(&mut self, Row { listing, label }: &Row) -> Option<Rank> {
        const SHORTEST_ID: usize = 4;
        let id = listing.entry.id.get(..self.text.len());
        let starts_id = self.text.len() >= SHORTEST_ID
            && id.is_some_and(|id| id.eq_ignore_ascii_case(&self.text));
        if starts_id || label.contains(&self.text) {
            return Some(Rank::Label);
        }
        self.is_near(label).then_some(Rank::NearLabel)
    }

    /// A long title has the letters of most words somewhere, so they must also lie close together.
    fn is_near(&mut self, label: &str) -> bool {
        if self.typos == 0 {
            return false;
        }
        let found = self
            .matcher
            .match_one_indices(label, 0)
            .map(|found| found.indices)
            .unwrap_or_default();
        let (Some(last), Some(first)) = (found.first(), found.last()) else {
            return false;
        };
        let letter = self.text.len().div_ceil(self.text.chars().count());
        let slack = self.typos * letter;
        found.len() + slack >= self.text.len()
            && (last.abs_diff(*first) as usize) < self.text.len() + slack
    }
}

/// The words of what is typed, in lower case. Quotes make a phrase.
pub fn words(typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let pieces = typed
        .split('"')
        .enumerate()
        .flat_map(|(position, piece)| match position % 2 {
            0 => piece.split_whitespace().collect(),
            _ => vec![piece],
        });
    pieces
        .filter(|word| !word.trim().is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_is_forgiven_but_scattered_letters_are_no_match() {
        let is_near = |word: &str, label| Words::new(&[word.into()]).0[0].is_near(label);
        for word in [
            "chekcout",
            "chckout",
            "checkoot",
            "checkkout",
            "cuopon",
            "fierld",
            "четырре",
        ] {
            assert!(
                is_near(word, "add a coupon field to the checkout четыре\nshop"),
                "{word}"
            );
        }
        for word in ["heron", "actor", "cold", "option"] {
            assert!(
                !is_near(word, "add a coupon field to the checkout\nshop"),
                "{word}"
            );
        }
    }

    #[test]
    fn quotes_make_a_phrase_even_before_they_are_closed() {
        assert_eq!(
            words(r#"Tax  "one cent" "is sh"#),
            ["tax", "one cent", "is sh"]
        );
    }
}
