//! The command line's words for what the library's hints refer to.

use chatport::port::Outcome;
use chatport::ucf::{Note, Notes};
use chatport::{Error, Remedy};

fn words(remedy: Remedy) -> String {
    let words = match remedy {
        Remedy::ChooseOption(name) => return format!("--{name}"),
        Remedy::NameSource => "-f",
        Remedy::NameStore => {
            "--from-path; `chatport sources` shows where each client is looked for"
        }
        Remedy::NameOutput => "-o",
        Remedy::NameProjectFolder => "--cwd, such as `--cwd .`",
        Remedy::ChooseId => "--id",
        Remedy::ChooseModel => "--model",
        Remedy::ChooseFirstTurn => "--turns or --from-turn",
        Remedy::Consent => "--force; --dry-run shows what it would do",
        Remedy::CopyAgain => "--again",
        Remedy::PortAll => "--all",
        Remedy::ListSessions => "`chatport list`",
        Remedy::ListStores => "`chatport sources`",
        Remedy::CheckStores => "`chatport doctor`",
        Remedy::Undo => "`chatport undo`",
    };
    words.into()
}

fn with_words(text: &str, remedy: Option<Remedy>) -> String {
    remedy.map_or_else(
        || text.into(),
        |remedy| format!("{text} ({})", words(remedy)),
    )
}

/// What the user can do about an error.
pub fn of(error: &Error) -> Option<String> {
    error.hint().map(|hint| with_words(hint, error.remedy()))
}

/// Completes the reasons in a run's reports.
pub fn spelled_out(mut outcome: Outcome) -> Outcome {
    for report in &mut outcome.sessions {
        report.reason = report
            .reason
            .as_deref()
            .map(|reason| with_words(reason, report.remedy.take()));
    }
    outcome
}

/// What a note counts, with the flag that would change it.
pub fn describe(note: Note, notes: &Notes) -> String {
    match note {
        Note::SecretRedacted => format!("{} (--keep-secrets keeps them)", note.describe()),
        Note::MissingCwd => format!("{} (--cwd names another)", note.describe()),
        Note::UnknownRecord if notes.unknown_types().next().is_some() => {
            format!(
                "{} ({})",
                note.describe(),
                Vec::from_iter(notes.unknown_types()).join(", ")
            )
        }
        _ => note.describe().into(),
    }
}
