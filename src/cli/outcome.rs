//! How a port ends: what was carried, what was not, and how to carry on.

use std::collections::{BTreeMap, BTreeSet};

use chatport::Environment;
use chatport::clients::{Basis, Window};
use chatport::port::{Outcome, Report, Status};
use chatport::ucf::{Counts, Note, Notes};

use super::table::{Fit, Table};
use super::terminal::{self, BAD, BOLD, DIM, GOOD, WARN, counted, say};

/// Such as `3 turns, 9 messages, 4 tool calls`.
pub fn contents(counts: &Counts) -> String {
    let Counts {
        turns,
        messages,
        calls,
        attachments,
        compactions,
        children,
    } = *counts;
    let others = [
        (calls, "tool call"),
        (attachments, "attachment"),
        (compactions, "compaction"),
        (children, "subagent"),
    ];
    let shown = [(turns, "turn"), (messages, "message")]
        .into_iter()
        .chain(others.into_iter().filter(|(count, _)| *count > 0));
    shown
        .map(|(count, noun)| counted(count, noun))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as `gpt-5.5; window of 258k tokens by the client's catalogue`.
fn assumption(window: &Window) -> String {
    let model = window.model.as_deref().unwrap_or("not known");
    let basis = match window.basis {
        Basis::Settings => "by your settings",
        Basis::Catalog => "by the client's catalogue",
        Basis::RecentSession => "by a recent session",
        Basis::Table => "by chatport's table",
        Basis::Assumed => "assumed",
    };
    format!(
        "{model}; window of {}k tokens {basis}",
        window.tokens / 1000
    )
}

pub fn print_one(environment: &Environment, outcome: &Outcome) {
    for report in outcome
        .sessions
        .iter()
        .filter(|report| report.status != Status::Failed)
    {
        let (style, verb) = match (report.status, outcome.dry_run) {
            (Status::Written, false) => (GOOD, "Ported"),
            (Status::Written, true) => (BOLD, "Would port"),
            (Status::Updated, false) => (GOOD, "Updated"),
            (Status::Updated, true) => (BOLD, "Would update"),
            (Status::Unchanged, _) => (GOOD, "Unchanged:"),
            (Status::Skipped | Status::Failed, _) => (WARN, "Skipped"),
        };
        let title = report.title.as_ref().unwrap_or(&report.source_id);
        say(
            style,
            verb,
            format!("\"{title}\" from {} to {}", report.source, report.target),
        );
        let path = report
            .path
            .as_ref()
            .map(|path| terminal::short_path(environment, path));
        let facts = [
            ("Because", report.reason.clone()),
            ("Carried", report.carried.as_ref().map(contents)),
            ("Model", report.window.as_ref().map(assumption)),
            ("Path", path),
        ];
        for (name, value) in facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
        {
            fact(name, value);
        }
        print_notes(&report.notes);
        if let Some(resume) = report.resume.as_ref().filter(|_| !outcome.dry_run) {
            let steps = report
                .launch
                .as_ref()
                .and_then(|launch| launch.steps.as_ref())
                .filter(|steps| *steps != resume);
            say(BOLD, "Resume:", resume);
            if let Some(steps) = steps {
                terminal::status(format!("        {steps}"));
            }
        }
    }
    print_failures_and_notices(outcome);
}

fn fact(name: &str, value: String) {
    say(DIM, &format!("  {name:<8}"), value);
}

fn print_notes(notes: &Notes) {
    for (position, (note, count)) in notes
        .iter()
        .filter(|(note, _)| *note != Note::OverWindow)
        .enumerate()
    {
        fact(
            if position == 0 { "Notes" } else { "" },
            format!("{}: {count}", super::hints::describe(note, notes)),
        );
    }
    if notes.count(Note::OverWindow) > 0 {
        terminal::warn(
            "the whole history is likely too large for the target's model; without --full-history it is fitted",
        );
    }
}

pub fn print_counts(outcome: &Outcome) {
    const STATUSES: [(&str, Status); 5] = [
        ("WRITTEN", Status::Written),
        ("UNCHANGED", Status::Unchanged),
        ("UPDATED", Status::Updated),
        ("SKIPPED", Status::Skipped),
        ("FAILED", Status::Failed),
    ];
    let mut by_source = BTreeMap::<&str, Vec<&Report>>::new();
    let mut reasons = BTreeMap::new();
    let mut notes = Notes::default();
    for report in &outcome.sessions {
        by_source.entry(&report.source).or_default().push(report);
        notes.merge(&report.notes);
        if let Some(reason) = report
            .reason
            .as_ref()
            .filter(|_| report.status != Status::Failed)
        {
            *reasons.entry(reason).or_insert(0) += 1;
        }
    }
    let columns: Vec<_> = [("SOURCE", Fit::Whole)]
        .into_iter()
        .chain(STATUSES.map(|(name, _)| (name, Fit::Number)))
        .collect();
    let mut table = Table::new(&columns);
    for (source, reports) in &by_source {
        let counts = STATUSES.map(|(_, status)| {
            reports
                .iter()
                .filter(|report| report.status == status)
                .count()
                .to_string()
        });
        table.row([source.to_string()].into_iter().chain(counts));
    }
    terminal::status(if by_source.is_empty() {
        "No session matches.".into()
    } else {
        table.lines(usize::MAX).join("\n")
    });
    for (reason, count) in reasons {
        fact("Because", format!("{reason}: {count}"));
    }
    let windows = outcome
        .sessions
        .iter()
        .filter_map(|report| report.window.as_ref());
    for assumption in windows.map(assumption).collect::<BTreeSet<_>>() {
        fact("Model", assumption);
    }
    print_notes(&notes);
}

pub fn print_table(outcome: &Outcome) {
    print_counts(outcome);
    print_failures_and_notices(outcome);
    if outcome.dry_run {
        terminal::status("This was a dry run: nothing was written.");
    }
    if let Some(run) = outcome.run {
        terminal::status(format!("`chatport undo {run}` takes this run back."));
    }
}

pub fn print_failures_and_notices(outcome: &Outcome) {
    for report in outcome
        .sessions
        .iter()
        .filter(|report| report.status == Status::Failed)
    {
        let session = format!("{} {}", report.source, report.source_id);
        say(
            BAD,
            "error:",
            format!(
                "{}: {}",
                session.trim(),
                report.reason.as_deref().unwrap_or_default()
            ),
        );
    }
    for notice in &outcome.notices {
        say(WARN, "note:", notice);
    }
}
