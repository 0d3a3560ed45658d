//! The binary in a pseudo-terminal, and what a person would see there.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::sandbox::Sandbox;

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
pub const CTRL_A: &str = "\x01";
pub const CTRL_F: &str = "\x06";
pub const CTRL_T: &str = "\x14";
pub const CTRL_C: &str = "\x03";

/// Only so that a test that hangs ends.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const ROWS: u16 = 60;

pub struct Screen {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    modes_at_start: String,
    /// Every byte so far.
    pub raw: Vec<u8>,
}

impl Screen {
    pub fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::with(sandbox, args, 100, &[])
    }

    pub fn with(sandbox: &Sandbox, args: &[&str], cols: u16, variables: &[(&str, &str)]) -> Self {
        Self::sized(sandbox, args, (cols, ROWS), variables)
    }

    pub fn sized(
        sandbox: &Sandbox,
        args: &[&str],
        (cols, rows): (u16, u16),
        variables: &[(&str, &str)],
    ) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        let sealed = sandbox.command(args);
        let mut command = CommandBuilder::new(sealed.get_program());
        command.args(args);
        command.cwd(&sandbox.project);
        command.env_clear();
        for (name, value) in sealed.get_envs() {
            command.env(name, value.unwrap());
        }
        command.env("PATH", sandbox.home.join("bin"));
        for (name, value) in [("TERM", "xterm-256color")].iter().chain(variables) {
            command.env(name, value);
        }
        let modes_at_start = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).unwrap();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        let parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0);
        Self {
            child,
            master: pair.master,
            keyboard,
            output,
            parser,
            modes_at_start,
            raw: Vec::new(),
        }
    }

    pub fn text(&self) -> String {
        self.parser.screen().contents()
    }

    pub fn line_with(&self, wanted: &str) -> String {
        self.text()
            .lines()
            .find(|line| line.contains(wanted))
            .unwrap()
            .into()
    }

    /// False once the program has ended.
    #[track_caller]
    fn read_more(&mut self) -> bool {
        match self.output.recv_timeout(BUSY_TIMEOUT) {
            Ok(bytes) => {
                self.parser.process(&bytes);
                self.raw.extend(bytes);
                true
            }
            Err(RecvTimeoutError::Disconnected) => false,
            Err(RecvTimeoutError::Timeout) => panic!("the screen stays at:\n{}", self.text()),
        }
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&str) -> bool) -> &mut Self {
        while !holds(&self.text()) {
            assert!(self.read_more(), "it ended at:\n{}", self.text());
        }
        self
    }

    /// Waits until this question is the open one, and is drawn down to its line of help.
    #[track_caller]
    pub fn asks(&mut self, question: &str) -> &mut Self {
        self.until(|text| {
            let open = text.lines().rfind(|line| line.starts_with("? "));
            open.is_some_and(|line| line[2..].starts_with(question) && !line.contains("<canceled>"))
                && text.trim_end().ends_with("back]")
        })
    }

    /// Waits until the picker has all its results, which are so many of so many, and a preview.
    #[track_caller]
    pub fn lists(&mut self, count: &str) -> &mut Self {
        self.until(|text| {
            let top = text.lines().next().unwrap_or_default().trim_end();
            let has_preview = count.starts_with('0') || text.contains("Assistant");
            top.starts_with("Search: ")
                && top.ends_with(count)
                && !top.contains("searching")
                && has_preview
        })
    }

    /// The screen, once the frame that is being drawn is whole.
    pub fn frame(&mut self) -> String {
        // Each ends by placing the cursor, or by hiding it.
        let end = regex::bytes::Regex::new(r"\x1b\[\?25(h\x1b\[\d+;\d+H|l)$").unwrap();
        while !end.is_match(&self.raw) {
            assert!(self.read_more(), "it ended at:\n{}", self.text());
        }
        let rows = self.parser.screen().rows(0, u16::MAX);
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    pub fn process_id(&self) -> String {
        self.child.process_id().unwrap().to_string()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the end, checks that the terminal is as it was, and gives the exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        while self.read_more() {}
        let code = self.child.wait().unwrap().exit_code();
        let screen = self.parser.screen();
        assert!(!screen.hide_cursor() && !screen.bracketed_paste() && !screen.alternate_screen());
        assert_eq!(
            format!("{:?}", self.master.get_termios()),
            self.modes_at_start
        );
        code
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
