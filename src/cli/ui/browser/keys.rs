//! What each key does, and the line that says so.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::viewport::Way;
use super::{Browser, Choice, Exit, Purpose};
use crate::cli::show::transcript::Detail;
use crate::cli::terminal::clean;

/// More would only be an accident with the clipboard.
const LONGEST_TYPED: usize = 200;

impl Browser<'_> {
    /// Each key, with what it does now, in the order of need.
    pub(super) fn keys(&self) -> Vec<(&'static str, &'static str)> {
        let resumes = self.resumes();
        let enter = match self.purpose {
            Purpose::One => "choose",
            _ if resumes => "resume",
            _ => "port",
        };
        let mut keys = vec![("Enter", enter)];
        keys.extend(resumes.then_some(("^T", "port")));
        if self.reading.is_some() {
            keys.extend([
                ("Esc", "back"),
                ("↑↓", "scroll"),
                ("[ ]", "turn"),
                ("t", "tools"),
            ]);
            keys.extend(self.viewport.has_matches().then_some(("n N", "match")));
            keys.extend([("Space b", "page"), ("g G", "ends")]);
            return keys;
        }
        keys.push(("→", "read"));
        if self.purpose != Purpose::One {
            keys.extend([("Tab", "mark"), ("^A", "mark all")]);
        }
        let leave = if self.typed.is_empty() {
            "quit"
        } else {
            "clear"
        };
        keys.extend([
            ("^F", "agent"),
            ("Esc", leave),
            ("Shift+↑↓", "scroll the preview"),
        ]);
        keys
    }

    fn resumes(&self) -> bool {
        self.purpose == Purpose::Any && (self.marked.is_empty() || self.reading.is_some())
    }

    pub(super) fn handle(&mut self, event: Event) -> Option<Exit> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(text) if self.reading.is_none() => {
                self.type_text(&text);
                return None;
            }
            _ => return None,
        };
        // AltGr is Ctrl with Alt on Windows.
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Char('c'), true) => Some(Exit::Interrupted),
            (KeyCode::Enter, _) => self.choose(self.resumes()),
            (KeyCode::Char('t'), true) => self.choose(false),
            _ if self.reading.is_some() => {
                self.handle_in_reader(key);
                None
            }
            (KeyCode::Esc, _) if self.typed.is_empty() => Some(Exit::Left),
            _ => {
                self.handle_in_list(key);
                None
            }
        }
    }

    fn choose(&mut self, resumes: bool) -> Option<Exit> {
        let listing = |row: usize| self.listing(row).cloned();
        let choice = if resumes {
            Choice::Resume(listing(self.current()?)?.into())
        } else if self.marked.is_empty() || self.reading.is_some() {
            Choice::Port(vec![listing(self.current()?)?])
        } else {
            Choice::Port(self.marked.iter().copied().filter_map(listing).collect())
        };
        self.selected = self.current();
        Some(Exit::Chosen(choice))
    }

    fn handle_in_list(&mut self, key: KeyEvent) {
        let page = self.list_height.cast_signed();
        let is_shifted = key.modifiers.contains(KeyModifiers::SHIFT);
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Up, _) if is_shifted => self.viewport.scroll(-3),
            (KeyCode::Down, _) if is_shifted => self.viewport.scroll(3),
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.step(-1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.step(1),
            (KeyCode::PageUp, _) => self.step(-page),
            (KeyCode::PageDown, _) => self.step(page),
            (KeyCode::Home, _) => self.step(isize::MIN),
            (KeyCode::End, _) => self.step(isize::MAX),
            (KeyCode::Right, _) | (KeyCode::Char('o'), true) => {
                self.selected = self.current();
                self.reading = self.selected.map(|_| Detail::Folded);
            }
            (KeyCode::Tab, _) if self.purpose != Purpose::One => {
                if let Some(row) = self.current().filter(|row| !self.marked.remove(row)) {
                    self.marked.insert(row);
                }
                self.step(1);
            }
            (KeyCode::Char('a'), true) if self.purpose != Purpose::One => self.mark_all(),
            (KeyCode::Char('f'), true) => self.next_agent(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                let last = self.typed.grapheme_indices(true).next_back();
                self.erase_from(last.map_or(0, |(start, _)| start));
            }
            (KeyCode::Char('w'), true) => {
                self.erase_from(
                    self.typed
                        .trim_end()
                        .rfind(' ')
                        .map_or(0, |space| space + 1),
                );
            }
            (KeyCode::Esc, _) | (KeyCode::Char('u'), true) => self.erase_from(0),
            (KeyCode::Char(character), false) => self.type_text(&character.to_string()),
            _ => {}
        }
    }

    fn handle_in_reader(&mut self, key: KeyEvent) {
        let viewport = &mut self.viewport;
        let page = viewport.height.saturating_sub(1).cast_signed();
        match key.code {
            KeyCode::Esc | KeyCode::Left | KeyCode::Char('q') => self.reading = None,
            KeyCode::Up | KeyCode::Char('k') => viewport.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => viewport.scroll(1),
            KeyCode::PageUp | KeyCode::Char('b') => viewport.scroll(-page),
            KeyCode::PageDown | KeyCode::Char(' ') => viewport.scroll(page),
            KeyCode::Home | KeyCode::Char('g') => viewport.scroll(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => viewport.scroll(isize::MAX),
            KeyCode::Char('[') => viewport.go_to_turn(Way::Back),
            KeyCode::Char(']') => viewport.go_to_turn(Way::On),
            KeyCode::Char('N') => viewport.go_to_match(Way::Back),
            KeyCode::Char('n') => viewport.go_to_match(Way::On),
            KeyCode::Char('t') => {
                self.reading = self.reading.map(|detail| match detail {
                    Detail::Folded => Detail::Full,
                    Detail::Full => Detail::Said,
                    Detail::Said => Detail::Folded,
                });
            }
            _ => {}
        }
    }

    fn step(&mut self, rows: isize) {
        let position = self.cursor().saturating_add_signed(rows);
        self.selected = self
            .shown
            .get(position)
            .or(self.shown.last())
            .map(|(_, row)| *row);
    }

    /// Marks all that are shown or, if they are marked, none.
    fn mark_all(&mut self) {
        let before = self.marked.len();
        self.marked.extend(self.shown.iter().map(|(_, row)| *row));
        if self.marked.len() == before {
            self.marked.clear();
        }
    }

    fn next_agent(&mut self) {
        let agents = self
            .sessions
            .as_ref()
            .map_or(&[][..], |sessions| &sessions.agents);
        let current = agents.iter().position(|agent| Some(*agent) == self.agent);
        self.agent = agents
            .get(current.map_or(0, |position| position + 1))
            .copied();
        self.filter();
    }

    fn type_text(&mut self, text: &str) {
        self.typed += &clean(text);
        self.erase_from(self.typed.floor_char_boundary(LONGEST_TYPED));
    }

    fn erase_from(&mut self, length: usize) {
        self.typed.truncate(length);
        self.filter();
    }
}
