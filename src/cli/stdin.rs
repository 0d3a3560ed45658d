//! Tells input that the user has piped in from a standard input that merely stands open, as under cron or an agent.

use std::io::{self, BufRead, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// How long a program that starts chatport may take to write its first byte.
const GRACE: Duration = Duration::from_millis(300);

/// Whether anything but white space arrives. The earlier part of a pipeline is waited for, however slow it is.
pub fn has_input() -> bool {
    if io::stdin().is_terminal() {
        return false;
    }
    let (sender, receiver) = mpsc::channel();
    // An idle input leaves this thread waiting until the process ends.
    std::thread::spawn(move || sender.send(skip_white_space()));
    loop {
        match receiver.recv_timeout(GRACE) {
            Err(RecvTimeoutError::Timeout) if is_fed_by_pipeline() => {}
            // The pipeline may have written and ended while we looked.
            Err(_) => return receiver.recv_timeout(GRACE / 10).unwrap_or(false),
            Ok(has_input) => return has_input,
        }
    }
}

/// Whether anything follows it. That stays in the buffer of standard input.
fn skip_white_space() -> bool {
    let mut stdin = io::stdin().lock();
    while let Ok(bytes @ [_, ..]) = stdin.fill_buf() {
        if !bytes.trim_ascii().is_empty() {
            return true;
        }
        let count = bytes.len();
        stdin.consume(count);
    }
    false
}

/// Whether a program is running that the shell started together with this one, to write to it.
fn is_fed_by_pipeline() -> bool {
    let Ok(mut system) = System::new() else {
        return false;
    };
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let Some(this) = system.process(Pid::from_u32(std::process::id())) else {
        return false;
    };
    let line: Vec<Pid> =
        std::iter::successors(Some(this), |process| system.process(process.parent()?))
            .take(system.processes().len())
            .map(Process::pid)
            .collect();
    system.processes().values().any(|other| {
        let is_beside = !line.contains(&other.pid())
            && other.parent().is_some_and(|parent| line.contains(&parent));
        is_beside && other.start_time().abs_diff(this.start_time()) <= 1 && may_write_to_us(other)
    })
}

fn may_write_to_us(process: &Process) -> bool {
    // `sleep infinity |` and `tail -f /dev/null |` are how a script keeps an input open.
    let is_idle =
        process.name() == "sleep" || process.cmd().iter().any(|argument| argument == "/dev/null");
    // Only Linux tells where a program's output goes.
    let output = std::fs::read_link(format!("/proc/{}/fd/1", process.pid()));
    !is_idle && output.ok() == std::fs::read_link("/proc/self/fd/0").ok()
}
