//! The full screen. It is given back on return, on a panic and on a signal.

use std::io::{self, BufWriter, Stderr};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::{AutoStream, ColorChoice};
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

static IS_OPEN: AtomicBool = AtomicBool::new(false);

/// It is on stderr, as the questions are, since stdout may be taking an export.
pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    has_color: bool,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        static GUARDS: Once = Once::new();
        GUARDS.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
            #[cfg(unix)]
            restore_on_signals();
        });
        let out = BufWriter::with_capacity(64 * 1024, io::stderr());
        let screen = Self {
            terminal: Terminal::new(CrosstermBackend::new(out))?,
            has_color: AutoStream::choice(&io::stderr()) != ColorChoice::Never,
        };
        IS_OPEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stderr(), EnterAlternateScreen)?;
        // Without it, which is so on old consoles, a pasted line break is Enter.
        let _ = execute!(io::stderr(), EnableBracketedPaste);
        Ok(screen)
    }

    /// Fails once another thread's panic has taken the screen away.
    pub fn check(&self) -> io::Result<()> {
        IS_OPEN
            .load(Ordering::SeqCst)
            .then_some(())
            .ok_or_else(|| io::Error::other("the picker has stopped"))
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let _no_restoring_meanwhile = io::stderr().lock();
        self.check()?;
        self.terminal.draw(|frame| {
            draw(frame);
            if !self.has_color {
                for cell in &mut frame.buffer_mut().content {
                    cell.set_fg(Color::Reset);
                }
            }
        })?;
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let mut out = io::stderr().lock();
    if IS_OPEN.swap(false, Ordering::SeqCst) {
        // If the terminal is gone, there is nothing to restore and nobody to tell.
        let _ = execute!(out, DisableBracketedPaste);
        let _ = execute!(out, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

/// Each signal then ends the process, as it would have.
#[cfg(unix)]
fn restore_on_signals() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])
    else {
        return;
    };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _nothing_more_is_drawn =
                IS_OPEN.load(Ordering::SeqCst).then(|| io::stderr().lock());
            restore();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}
