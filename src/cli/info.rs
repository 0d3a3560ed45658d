use std::path::PathBuf;
use std::process::ExitCode;

use chatport::catalog::{Origin, Original};
use chatport::export::Format;
use chatport::port::{self, Options, Output, Target};
use chatport::ucf::{Message, Notes, Timestamp, title};
use chatport::{Environment, Error, Result, clients, passes};

use super::names::From;
use super::outcome;
use super::select::Choice;
use super::terminal::{self, BOLD, clean};

/// Show what a session holds
#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "Examples:\n  chatport info 019dabc6\n  chatport info codex 019dabc6 --json | jq '.messages[].text'"
)]
pub struct Args {
    /// The client, or json; found from the session if left out
    client: Option<String>,
    /// An id, a unique prefix of one, or a path
    session: String,
    /// The client's sessions folder or database, instead of its usual one
    #[arg(short, long, visible_alias = "from-path", overrides_with = "path")]
    path: Option<PathBuf>,
    /// Print the whole session as UCF
    #[arg(long)]
    json: bool,
    /// With --json, leave credentials in
    #[arg(long, requires = "json")]
    keep_secrets: bool,
}

pub fn run(environment: &Environment, args: &Args) -> Result<ExitCode> {
    let from = args
        .client
        .as_deref()
        .map(|name| match clients::named(name) {
            Some(client) => Ok(From::Client(client)),
            None if name.eq_ignore_ascii_case("json") => Ok(From::Json),
            None => Err(Error::Usage(format!(
                "there is no client {name:?}; `chatport sources` lists them"
            ))),
        });
    let choice = Choice::new(
        environment,
        from.transpose()?,
        args.path.as_deref(),
        Some(&args.session),
    )?;
    let original = choice.original(environment)?;
    if args.json {
        let target = Target::Export {
            format: Format::Json,
            output: Output::Stream,
        };
        let options = Options {
            redact: Some(!args.keep_secrets),
            ..Options::default()
        };
        port::port(
            environment,
            original,
            &target,
            &options,
            &mut std::io::stdout().lock(),
        )?;
        return Ok(ExitCode::SUCCESS);
    }

    let Origin { source, id } = original.origin();
    let path = terminal::short_path(environment, original.path());
    let origin = if let Original::Stored(source, entry) = &original {
        source.origin(&entry.id)
    } else {
        None
    };
    let mut notes = Notes::default();
    let session = original.read(&mut notes)?;
    let mut models: Vec<&str> = Vec::new();
    for model in session
        .messages
        .iter()
        .filter_map(|message| message.step()?.model.as_deref())
        .chain(session.model.as_deref())
    {
        if !models.contains(&model) {
            models.push(model);
        }
    }
    let when = |time: Timestamp| time.utc().format("%Y-%m-%d %H:%M UTC").to_string();
    let first_prompt = session
        .messages
        .iter()
        .find_map(Message::prompt)
        .and_then(|p| title::one_line(&p.text().decode()));
    let live = terminal::counted(session.context().len(), "message");
    let facts = [
        ("Title", session.title.clone()),
        ("Session", Some(format!("{source} {id}"))),
        (
            "Imported from",
            origin.map(|origin| format!("{} {}", origin.source, origin.id)),
        ),
        ("Path", Some(path)),
        ("Folder", session.cwd.clone()),
        ("Branch", session.branch.clone()),
        (
            "Models",
            Some(models.join(", ")).filter(|models| !models.is_empty()),
        ),
        ("Started", session.created_at.map(when)),
        ("Last active", session.updated_at.map(when)),
        ("Holds", Some(outcome::contents(&session.counts()))),
        (
            "Live context",
            Some(format!(
                "{live}, about {} tokens",
                passes::live_tokens(&session)
            )),
        ),
        ("First prompt", first_prompt),
    ];
    let children = session.children.iter().map(|child| {
        let title = child.title.as_deref().unwrap_or_default();
        (
            "Subagent",
            Some(format!(
                "{title} ({})",
                terminal::counted(child.counts().messages, "message")
            )),
        )
    });
    let notes = notes
        .iter()
        .map(|(note, count)| ("Note", Some(format!("{}: {count}", note.describe()))));
    terminal::print(|out| {
        let mut known = facts
            .into_iter()
            .chain(children)
            .chain(notes)
            .filter_map(|(name, value)| Some((name, value?)));
        known
            .try_for_each(|(name, value)| writeln!(out, "{BOLD}{name:<14}{BOLD:#}{}", clean(value)))
    })?;
    Ok(ExitCode::SUCCESS)
}
