//! Whether the app that owns a store is running.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

fn any(which: ProcessesToUpdate, matches: impl Fn(&str) -> bool) -> bool {
    // Where processes cannot be listed, assuming that the app runs is the safe answer.
    let Ok(mut system) = System::new() else { return true };
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    let mut living = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    living.any(|process| matches(&process.name().to_string_lossy()))
}

/// Whether a process has this id.
pub fn is_alive(pid: u32) -> bool {
    any(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]), |_| true)
}

/// Whether a program of this name runs, in any letter case.
pub fn is_named(program: &str) -> bool {
    any(ProcessesToUpdate::All, |name| name.trim_end_matches(".exe").eq_ignore_ascii_case(program))
}
