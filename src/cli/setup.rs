pub mod carry;

use std::path::Path;
use std::process::ExitCode;

use chatport::port::{Outcome, Status};
use chatport::setup::{self, Fate, Item, Kind, Plan, Request, Scope, Topic};
use chatport::{Environment, Result, clients};

use super::terminal::{self, BOLD, DIM, WARN, counted, say};
use carry::Flags;

/// Carry instructions, MCP servers, skills, commands and subagents to another agent
#[derive(clap::Args)]
#[command(after_help = "Examples:
  chatport setup -f claudecode -t codex
  chatport setup -f codex -t opencode --only servers,skills --dry-run
  chatport setup -f claudecode -t codex --remove")]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
    /// Only these kinds, with commas between them
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    only: Vec<Only>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    #[value(aliases = ["memory", "rules"])]
    Instructions,
    #[value(aliases = ["server", "mcp"])]
    Servers,
    #[value(alias = "skill")]
    Skills,
    #[value(alias = "command")]
    Commands,
    #[value(aliases = ["subagent", "agents"])]
    Subagents,
}

impl Only {
    fn kind(self) -> Kind {
        match self {
            Self::Instructions => Kind::Instructions,
            Self::Servers => Kind::Server,
            Self::Skills => Kind::Skill,
            Self::Commands => Kind::Command,
            Self::Subagents => Kind::Subagent,
        }
    }
}

pub fn run(environment: &Environment, Args { flags, only }: &Args) -> Result<ExitCode> {
    let folder = flags.folder(environment);
    let kinds = Vec::from_iter(only.iter().map(|only| only.kind()));
    let plan = setup::plan(environment, flags.request(&folder), &kinds)?;
    if flags.json {
        terminal::print_json(&plan)?;
    } else {
        terminal::print(|out| carry::write_diffs(out, environment, &plan.changes))?;
        report(environment, &plan);
    }
    plan.warnings.iter().for_each(terminal::warn);
    let is_empty = plan.instructions.is_empty() && plan.items.is_empty() && plan.by_hand.is_empty();
    let what = if kinds.is_empty() {
        "setup"
    } else {
        "such items"
    };
    flags.conclude(&plan.changes, is_empty.then_some(what), || {
        plan.apply(environment)
    })
}

fn report(environment: &Environment, plan: &Plan) {
    let short = |path: &Path| terminal::short_path(environment, path);
    carry::report_instructions(environment, &plan.instructions);
    for Item {
        kind,
        name,
        path,
        fate,
        notes,
        ..
    } in &plan.items
    {
        let item = format!("{} {}", noun(*kind), terminal::clean(name));
        match fate {
            Fate::AlreadyRead => say(DIM, "read already:", format!("{item} ({})", short(path))),
            Fate::CarriedTo(file) => say(BOLD, "carried:", format!("{item} → {}", short(file))),
            Fate::UnchangedIn(file) => say(DIM, "unchanged:", format!("{item} → {}", short(file))),
            Fate::Removed => say(BOLD, "removed:", format!("{item} ({})", short(path))),
            Fate::LeftBehind(obstacle) => {
                say(
                    WARN,
                    "left behind:",
                    format!(
                        "{item} ({}): {obstacle}; {}",
                        short(path),
                        obstacle.advice()
                    ),
                );
            }
        }
        for note in notes {
            terminal::status(format!("  - {}", terminal::clean(note)));
        }
    }
    for extra in &plan.by_hand {
        let topic = match extra.topic {
            Topic::Hooks => "hooks",
            Topic::Permissions => "permissions",
            Topic::Plugins => "plugins",
            Topic::Definitions => "definitions",
        };
        say(
            WARN,
            "by hand:",
            format!("{topic} in {}: {}", short(&extra.path), extra.advice),
        );
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Instructions => "instruction file",
        Kind::Server => "MCP server",
        Kind::Skill => "skill",
        Kind::Command => "command",
        Kind::Subagent => "subagent",
    }
}

/// After a conversation's first port into a client, names the project's rules and servers that did not come along.
pub fn mention_what_is_lacking(environment: &Environment, outcome: &Outcome) {
    for report in outcome
        .sessions
        .iter()
        .filter(|report| report.status == Status::Written)
        .take(1)
    {
        if let (Some(from), Some(to), Some(folder)) = (
            clients::named(&report.source),
            clients::named(report.target),
            &report.cwd,
        ) {
            let request = Request {
                from,
                to,
                folder: Path::new(folder),
                scope: Some(Scope::Project),
                remove: false,
            };
            mention(
                environment,
                request,
                &[Kind::Instructions, Kind::Server],
                "this project's ",
            );
        }
    }
}

/// Names what `memory` does not carry.
pub fn mention_the_rest(environment: &Environment, request: Request) {
    mention(
        environment,
        request,
        &[Kind::Server, Kind::Skill, Kind::Command, Kind::Subagent],
        "",
    );
}

fn mention(environment: &Environment, request: Request, kinds: &[Kind], whose: &str) {
    // This is a side remark, so it stops nothing. `setup` itself says what is wrong.
    let Ok(plan) = setup::plan(environment, request, kinds) else {
        return;
    };
    let counts = kinds
        .iter()
        .map(|&kind| (plan.count_new(kind), noun(kind)))
        .filter(|(count, _)| *count > 0);
    let lacking = Vec::from_iter(counts.map(|(count, noun)| counted(count, noun))).join(", ");
    if lacking.is_empty() {
        return;
    }
    let Request {
        from, to, folder, ..
    } = request;
    let mut command =
        Vec::from(["chatport", "setup", "-f", from.name, "-t", to.name].map(String::from));
    if folder != environment.cwd {
        command.extend(["--cwd".into(), folder.to_string_lossy().into_owned()]);
    }
    let command = chatport::port::shell_line(None, &command);
    say(
        BOLD,
        "hint:",
        format!("{} lacks {whose}{lacking}; see `{command}`", to.label),
    );
}
