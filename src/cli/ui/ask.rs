//! Questions on the terminal. Each answers `None` for Esc, and an interruption for Ctrl-C.

use std::fmt::Display;
use std::io;

use chatport::{Error, Result};
use inquire::list_option::ListOption;
use inquire::validator::Validation;
use inquire::{InquireError, MultiSelect, Select};

use crate::cli::terminal::{self, clean, counted};

/// A line to choose.
pub trait Item: Display {
    /// What typing filters by, in lower case.
    fn keywords(&self) -> &str;
    /// What stays on the screen once it is chosen.
    fn name(&self) -> String;
    /// Whether it goes ahead of the other lines that hold `typed`.
    fn is_favoured(&self, _typed: &str) -> bool {
        false
    }
}

/// A fixed line that stands for a value.
pub struct Labelled<T> {
    pub value: T,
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

impl<T> Item for Labelled<T> {
    fn keywords(&self) -> &str {
        &self.keywords
    }

    /// Typing `pi` means pi before oh-my-pi.
    fn is_favoured(&self, typed: &str) -> bool {
        self.keywords.starts_with(&typed.trim().to_lowercase())
    }

    /// The first column.
    fn name(&self) -> String {
        self.line.split("  ").next().unwrap_or_default().into()
    }
}

/// The cells left for a line beside the cursor and the check box.
pub fn width() -> usize {
    terminal::size().0.saturating_sub(7)
}

fn page_size() -> usize {
    terminal::size().1.saturating_sub(4).clamp(1, 15)
}

/// Keeps the lines that hold every typed word, in their order.
fn score<T: Item>(typed: &str, item: &T, _: &str, position: usize) -> Option<i64> {
    let has = |word: &str| item.keywords().contains(&word.to_lowercase());
    typed
        .split_whitespace()
        .all(has)
        .then(|| (i64::from(item.is_favoured(typed)) << 32) - position as i64)
}

pub fn one<T: Item>(question: &str, items: Vec<T>, cursor: usize) -> Result<Option<T>> {
    let question = clean(question);
    let prompt = Select::new(&question, items)
        .with_starting_cursor(cursor)
        .with_page_size(page_size())
        .with_scorer(&score)
        .with_formatter(&|chosen| chosen.value.name())
        .with_help_message("type to filter, ↑↓ to move, Enter to choose, Esc to go back");
    prompt.prompt_skippable().map_err(failure)
}

/// `noun` is what the items are counted as.
pub fn several<T: Item>(question: &str, items: Vec<T>, noun: &str) -> Result<Option<Vec<T>>> {
    let summary = |marked: &[ListOption<&T>]| counted(marked.len(), noun);
    let not_empty = |marked: &[ListOption<&T>]| {
        Ok(if marked.is_empty() {
            Validation::Invalid("Mark at least one with Space".into())
        } else {
            Validation::Valid
        })
    };
    let prompt = MultiSelect::new(question, items)
        .with_page_size(page_size())
        .with_scorer(&score)
        .with_formatter(&summary)
        .with_validator(not_empty)
        .with_help_message(
            "type to filter, Space to mark, → all, ← none, Enter when done, Esc back",
        );
    prompt.prompt_skippable().map_err(failure)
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
    Ok(one(question, items, 0)?.map(|chosen| chosen.value))
}

fn on_terminal(source: io::Error) -> Error {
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
