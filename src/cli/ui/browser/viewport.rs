//! A session's lines on the screen, and how far they are scrolled.

use ratatui::text::Line;

use super::workers::{Part, Rendered, Wish};

#[derive(Default)]
pub struct Viewport {
    /// What was last asked for.
    pub wish: Option<Wish>,
    /// What is on show, until that comes.
    shown: Option<(Wish, Rendered)>,
    top: usize,
    pub height: usize,
}

/// Which way to go.
#[derive(Clone, Copy)]
pub enum Way {
    Back,
    On,
}

/// The lines that are kept above a match.
const LEAD: usize = 2;

impl Viewport {
    pub fn is_waiting(&self) -> bool {
        self.wish.is_some() && self.wish.as_ref() != self.shown.as_ref().map(|(wish, _)| wish)
    }

    /// Another session's lines are never shown in the meantime.
    fn rendered(&self) -> Option<&Rendered> {
        let (shown, rendered) = self.shown.as_ref()?;
        let wish = self.wish.as_ref()?;
        (shown.row == wish.row && (shown.part == Part::Whole) == (wish.part == Part::Whole))
            .then_some(rendered)
    }

    /// Takes lines that were asked for. A whole session opens at the match in the turn `found_in`.
    pub fn receive(&mut self, wish: Wish, rendered: Rendered, found_in: Option<usize>) {
        if self.wish.as_ref() != Some(&wish) {
            return;
        }
        let start_of = |turn: usize| rendered.turns.get(turn.checked_sub(1)?).copied();
        let match_from = |start: usize| {
            let line = rendered.matches.iter().find(|&&line| line >= start);
            // A turn's start is worth showing, if the match is then still in view.
            line.filter(|&&line| line + LEAD >= start + self.height)
                .map_or(start, |line| line.saturating_sub(LEAD))
        };
        self.top = match wish.part {
            Part::LastTurns => usize::MAX,
            Part::Turn(_) => match_from(0),
            // It was only drawn anew, with another width or detail.
            Part::Whole if let Some((turn, _)) = self.turn() => start_of(turn).unwrap_or_default(),
            Part::Whole => found_in.and_then(start_of).map_or(0, match_from),
        };
        self.shown = Some((wish, rendered));
    }

    fn top(&self) -> usize {
        let lines = self.rendered().map_or(0, |rendered| rendered.lines.len());
        self.top.min(lines.saturating_sub(self.height))
    }

    /// `None` until they have come.
    pub fn lines(&self) -> Option<&[Line<'static>]> {
        let lines = &self.rendered()?.lines[self.top()..];
        Some(&lines[..self.height.min(lines.len())])
    }

    /// The number of the turn at the top, and how many there are.
    pub fn turn(&self) -> Option<(usize, usize)> {
        let turns = &self.rendered()?.turns;
        Some((
            turns.partition_point(|&start| start <= self.top),
            turns.len(),
        ))
    }

    pub fn has_matches(&self) -> bool {
        self.rendered()
            .is_some_and(|rendered| !rendered.matches.is_empty())
    }

    pub fn scroll(&mut self, lines: isize) {
        self.top = self.top().saturating_add_signed(lines);
    }

    pub fn go_to_turn(&mut self, way: Way) {
        self.go(way, 0, |rendered| &rendered.turns);
    }

    pub fn go_to_match(&mut self, way: Way) {
        self.go(way, LEAD, |rendered| &rendered.matches);
    }

    fn go(&mut self, way: Way, lead: usize, lines: fn(&Rendered) -> &[usize]) {
        let mut tops = self
            .rendered()
            .map_or(&[][..], lines)
            .iter()
            .map(|line| line.saturating_sub(lead));
        let found = match way {
            Way::Back => tops.rfind(|&top| top < self.top()),
            Way::On => tops.find(|&top| top > self.top),
        };
        self.top = found.unwrap_or(self.top);
    }
}
