//! The browser's two screens.

use std::path::Path;

use chatport::catalog::{Listing, Place};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::Browser;
use crate::cli::list;
use crate::cli::show::page::{BAD, BOLD, CODE, DIM, PLAIN};
use crate::cli::show::transcript::Detail;
use crate::cli::table::{self, Fit, cut, cut_start};
use crate::cli::terminal::{self, clean};

/// On a narrower screen, the preview lies under the list.
const SIDE_BY_SIDE: u16 = 140;

impl Browser<'_> {
    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let rows = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(1),
        ];
        let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
        if let Some(detail) = self.reading {
            self.draw_session(frame, body);
            self.draw_reader_bar(frame, top, detail);
        } else {
            let (halves, border) = if body.width >= SIDE_BY_SIDE {
                let block = Block::new()
                    .borders(Borders::LEFT)
                    .padding(Padding::left(1));
                (
                    Layout::horizontal([Constraint::Fill(1); 2]).spacing(1),
                    block,
                )
            } else {
                let list = Constraint::Length(body.height * 2 / 5);
                (
                    Layout::vertical([list, Constraint::Fill(1)]),
                    Block::new().borders(Borders::TOP),
                )
            };
            let [list, preview] = halves.areas(body);
            self.draw_prompt(frame, top);
            self.draw_list(frame, list);
            self.draw_preview(frame, border.inner(preview));
            frame.render_widget(border.border_style(DIM), preview);
        }
        frame.render_widget(self.key_line(bottom.width.into()), bottom);
    }

    fn draw_prompt(&self, frame: &mut Frame, area: Rect) {
        let mut facts = Vec::new();
        if self.unsearched > 0 {
            facts.push("searching…".into());
        }
        facts.extend(self.agent.map(|agent| agent.label.to_owned()));
        if !self.marked.is_empty() {
            facts.push(format!("{} marked", self.marked.len()));
        }
        if let Some(sessions) = &self.sessions {
            if !sessions.problems.is_empty() {
                facts.push(format!("{} unreadable", sessions.problems.len()));
            }
            facts.push(format!("{}/{}", self.shown.len(), sessions.rows.len()));
        }
        let label = "Search: ";
        let room = draw_status(frame, area, &facts.join(" · ")).saturating_sub(label.len());
        let typed = cut_start(&self.typed, room);
        let cursor = u16::try_from(label.len() + typed.width()).unwrap_or(area.width);
        frame.set_cursor_position((area.x + cursor, area.y));
        let text = match typed.is_empty() {
            true => Span::styled(
                cut("a title, a folder, or anything that was said", room),
                DIM,
            ),
            false => Span::styled(typed, BOLD),
        };
        frame.render_widget(Line::from(vec![Span::styled(label, CODE), text]), area);
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect) {
        self.list_height = area.height.into();
        let cursor = self.cursor();
        let lowest = self.shown.len().saturating_sub(self.list_height);
        self.list_top = self
            .list_top
            .min(lowest)
            .max((cursor + 1).saturating_sub(self.list_height))
            .min(cursor);
        if self.shown.is_empty() {
            let reason = match self.sessions {
                None => "  Looking for sessions…",
                Some(_) if self.unsearched > 0 => "",
                Some(_) => "  No session matches.",
            };
            return frame.render_widget(Span::styled(reason, DIM), area);
        }
        let visible = self.shown[self.list_top..].iter().take(self.list_height);
        let visible =
            Vec::from_iter(visible.filter_map(|&(_, row)| Some((row, self.listing(row)?))));
        let cells = Vec::from_iter(visible.iter().map(|(_, listing)| self.cells(listing)));
        // Columns keep their least widths, so that they seldom move as the list scrolls.
        let room = usize::from(area.width).saturating_sub(2 + 3 * 2);
        let widest = |column: usize| {
            cells
                .iter()
                .map(|cells| cells[column].width())
                .max()
                .unwrap_or(0)
        };
        let project = widest(1).max(8).min(room / 6);
        let route = widest(2).max(10).min(room / 3);
        let age = 11.min(room / 5);
        let title = room - project - route - age;
        let line = |(position, ((row, _), cells)): (usize, (&(usize, _), &[String; 4]))| {
            let is_current = self.list_top + position == cursor;
            let style = |style| if is_current { PLAIN.reversed() } else { style };
            let cell = |text: &str, width, look| {
                Span::styled(table::padded(text, width, Fit::Whole) + "  ", style(look))
            };
            let pointer = if is_current { ">" } else { " " };
            let mark = if self.marked.contains(row) { "*" } else { " " };
            Line::from(vec![
                Span::styled(format!("{pointer}{mark}"), style(BAD.bold())),
                cell(&cells[0], title, PLAIN),
                cell(&cells[1], project, DIM),
                cell(&cut_start(&cells[2], route), route, CODE),
                Span::styled(table::padded(&cells[3], age, Fit::Number), style(DIM)),
            ])
        };
        let lines = Vec::from_iter(visible.iter().zip(&cells).enumerate().map(line));
        frame.render_widget(Paragraph::new(lines), area);
    }

    /// Its title, project, route and age.
    fn cells(&self, listing: &Listing) -> [String; 4] {
        let Listing {
            summary,
            standing,
            source,
            ..
        } = listing;
        // Enter opens it in its own agent, which a route that went on from there would not end in.
        let route = match standing
            .route
            .iter()
            .rposition(|client| client == source.client.name)
        {
            Some(own) => list::route(&standing.route[..=own]),
            None => source.client.name.into(),
        };
        let project = list::project(summary.cwd.as_deref()).into();
        [
            list::title(listing),
            project,
            route,
            terminal::age(self.environment.now, summary.updated_at),
        ]
        .map(clean)
    }

    fn draw_preview(&mut self, frame: &mut Frame, area: Rect) {
        let [head, body] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        self.draw_session(frame, body);
        let Some((row, listing)) = self
            .current()
            .and_then(|row| Some((row, self.listing(row)?)))
        else {
            return;
        };
        let found = self.hits.get(&row).map(|snippet| {
            let place = match snippet.place {
                Place::Prompt => "a prompt",
                Place::Answer => "an answer",
                Place::Call => "a call",
                Place::Result => "a result",
            };
            format!("in {place} of turn {}", snippet.turn)
        });
        let room = draw_status(frame, head, &found.unwrap_or_default());
        let id = clean(list::short_id(&listing.entry.id));
        let folder = listing.summary.cwd.as_deref().map_or("-".into(), |cwd| {
            terminal::short_path(self.environment, Path::new(cwd))
        });
        let folder = cut_start(&folder, room.saturating_sub(id.width() + 2));
        let spans = vec![
            Span::styled(folder, BOLD),
            Span::styled(format!("  {id}"), DIM),
        ];
        frame.render_widget(Line::from(spans), head);
    }

    fn draw_session(&mut self, frame: &mut Frame, area: Rect) {
        self.viewport.height = area.height.into();
        self.wish(area.width.into());
        match self.viewport.lines() {
            Some(lines) => frame.render_widget(Paragraph::new(lines.to_vec()), area),
            None if self.viewport.wish.is_some() => {
                frame.render_widget(Span::styled("Reading…", DIM), area)
            }
            None => {}
        }
    }

    fn draw_reader_bar(&self, frame: &mut Frame, area: Rect, detail: Detail) {
        let detail = match detail {
            Detail::Said => "no tools",
            Detail::Folded => "tools folded",
            Detail::Full => "tools in full",
        };
        let turn = self
            .viewport
            .turn()
            .map(|(turn, turns)| format!(" · turn {}/{turns}", turn.max(1).min(turns)));
        let room = draw_status(
            frame,
            area,
            &format!("{detail}{}", turn.unwrap_or_default()),
        );
        let title = self
            .current()
            .and_then(|row| self.listing(row))
            .map(list::title);
        frame.render_widget(
            Span::raw(cut(&clean(title.unwrap_or_default()), room)),
            area,
        );
        frame
            .buffer_mut()
            .set_style(area, PLAIN.not_dim().reversed());
    }

    /// As many keys as fit whole.
    fn key_line(&self, width: usize) -> Line<'static> {
        let mut line = Line::default();
        for (key, action) in self.keys() {
            if line.width() + key.width() + 1 + action.width() > width {
                break;
            }
            line.extend([
                Span::styled(key, BOLD),
                Span::styled(format!(" {action}  "), DIM),
            ]);
        }
        line
    }
}

/// Draws at the right end of a line, and gives the cells that are left of it.
fn draw_status(frame: &mut Frame, area: Rect, status: &str) -> usize {
    frame.render_widget(Line::from(Span::styled(status, DIM)).right_aligned(), area);
    usize::from(area.width).saturating_sub(status.width() + 2)
}
