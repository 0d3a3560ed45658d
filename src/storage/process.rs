//! Whether the app that owns a store is running.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

fn living(system: &System) -> impl Iterator<Item = &Process> {
    system
        .processes()
        .values()
        .filter(|process| process.status() != ProcessStatus::Zombie)
}

/// Whether a process has this id.
pub fn is_alive(pid: u32) -> bool {
    // Where processes cannot be listed, assuming that the app runs is the safe answer.
    let Ok(mut system) = System::new() else {
        return true;
    };
    let which = ProcessesToUpdate::Some(&[Pid::from_u32(pid)]);
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    living(&system).next().is_some()
}

/// Whether a process holds the lock on a file.
pub fn holds_lock(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// A program that is running.
#[derive(Default)]
pub struct Running {
    pub arguments: Vec<OsString>,
    /// Its working folder, where the system tells.
    folder: Option<PathBuf>,
}

impl Running {
    /// Whether it may have been started for this project.
    pub fn may_work_in(&self, project: &Path) -> bool {
        let real = dunce::canonicalize(project).unwrap_or_else(|_| project.into());
        let Some(folder) = &self.folder else {
            return true;
        };
        let mut named = self.arguments.iter().skip(1).map(|path| folder.join(path));
        folder.starts_with(&real)
            || named.any(|path| same_file::is_same_file(path, &real).unwrap_or(false))
    }

    /// Whether any of its arguments holds this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.to_string_lossy().contains(text))
    }
}

/// Each running program of one of these names, but for those that are known to have another home.
pub fn running(programs: &[&str], home: &Path) -> Vec<Running> {
    let Ok(mut system) = System::new() else {
        return vec![Running::default()];
    };
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        details.with_cmd(UpdateKind::Always),
    );
    // A script may go by its interpreter's name, and is then the first argument.
    let is_wanted = |process: &&Process| {
        let is_script = ["node", "bun"]
            .iter()
            .any(|interpreter| is_called(process.name().as_ref(), interpreter));
        let script = process
            .cmd()
            .get(1)
            .filter(|_| is_script)
            .map(OsString::as_os_str);
        let mut names = [process.name()].into_iter().chain(script);
        names.any(|name| {
            programs
                .iter()
                .any(|program| is_called(name.as_ref(), program))
        })
    };
    let pids: Vec<Pid> = living(&system)
        .filter(is_wanted)
        .map(Process::pid)
        .collect();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&pids),
        false,
        details
            .with_environ(UpdateKind::Always)
            .with_cwd(UpdateKind::Always),
    );
    let is_at_home = |process: &&Process| {
        let own = process
            .environ()
            .iter()
            .find_map(|variable| variable.to_str()?.strip_prefix("HOME="));
        own.is_none_or(|own| {
            Path::new(own) == home || same_file::is_same_file(own, home).unwrap_or(false)
        })
    };
    let processes = pids.iter().filter_map(|pid| system.process(*pid));
    processes
        .filter(is_at_home)
        .map(|process| Running {
            arguments: process.cmd().to_vec(),
            folder: process.cwd().map(PathBuf::from),
        })
        .collect()
}

/// Launchers hide the real program behind a dot, and Windows adds an extension.
fn is_called(path: &Path, program: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.trim_start_matches('.')
        .trim_end_matches(".exe")
        .eq_ignore_ascii_case(program)
}
