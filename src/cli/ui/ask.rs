//! Questions on the terminal. Each answers `None` for Esc, and an interruption for Ctrl-C.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use chatport::{Environment, Error, Result};
use inquire::validator::Validation;
use inquire::{InquireError, Select, Text};

use crate::cli::terminal::{self, clean};

/// A fixed line that stands for a value.
pub struct Labelled<T> {
    value: T,
    line: String,
    keywords: String,
}

impl<T> Labelled<T> {
    pub fn new(value: T, line: impl Display) -> Self {
        let line = clean(line);
        Self {
            value,
            keywords: line.to_lowercase(),
            line,
        }
    }
}

impl<T> Display for Labelled<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.line)
    }
}

/// Keeps the lines that hold every typed word, in their order. Typing `pi` means pi before oh-my-pi.
fn score<T>(typed: &str, item: &Labelled<T>, _: &str, position: usize) -> Option<i64> {
    let typed = typed.trim().to_lowercase();
    let is_favoured = item.keywords.starts_with(&typed);
    let has_all = typed
        .split_whitespace()
        .all(|word| item.keywords.contains(word));
    has_all.then(|| (i64::from(is_favoured) << 32) - position as i64)
}

/// The cells left for a line beside the cursor.
pub fn width() -> usize {
    terminal::size().0.saturating_sub(7)
}

fn page_size() -> usize {
    terminal::size().1.saturating_sub(4).clamp(1, 15)
}

pub fn one<T>(question: &str, items: Vec<Labelled<T>>) -> Result<Option<T>> {
    let question = clean(question);
    let prompt = Select::new(&question, items)
        .with_page_size(page_size())
        .with_scorer(&score)
        .with_formatter(&|chosen| {
            chosen
                .value
                .line
                .split("  ")
                .next()
                .unwrap_or_default()
                .into()
        })
        .with_help_message("type to filter, ↑↓ to move, Enter to choose, Esc to go back");
    Ok(prompt
        .prompt_skippable()
        .map_err(failure)?
        .map(|chosen| chosen.value))
}

/// One of a few values, each with its line.
pub fn menu<T>(
    question: &str,
    choices: impl IntoIterator<Item = (T, String)>,
) -> Result<Option<T>> {
    let items = choices
        .into_iter()
        .map(|(value, line)| Labelled::new(value, line))
        .collect();
    one(question, items)
}

/// A folder that exists, as typed.
pub fn folder(environment: &Environment, question: &str) -> Result<Option<PathBuf>> {
    let own = environment.clone();
    let find = move |typed: &str| {
        let folder = dunce::canonicalize(own.resolve(Path::new(typed.trim()))).ok();
        folder.filter(|folder| folder.is_dir() && !typed.trim().is_empty())
    };
    let check = find.clone();
    let typed = Text::new(question)
        .with_validator(move |typed: &str| {
            Ok(check(typed).map_or(
                Validation::Invalid("There is no such folder".into()),
                |_| Validation::Valid,
            ))
        })
        .with_help_message("type its path, Enter to choose, Esc to go back")
        .prompt_skippable();
    Ok(typed.map_err(failure)?.and_then(|typed| find(&typed)))
}

pub fn on_terminal(source: io::Error) -> Error {
    Error::Io {
        path: "the terminal".into(),
        source,
    }
}

fn failure(error: InquireError) -> Error {
    match error {
        InquireError::OperationInterrupted => terminal::interrupted(),
        other => on_terminal(io::Error::other(other)),
    }
}
