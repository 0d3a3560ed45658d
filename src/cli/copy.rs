//! The flags that shape a copy.

use std::num::NonZeroUsize;
use std::path::Path;

use chatport::Environment;
use chatport::clients::{self, ClientOption, OptionValue, WriteOptions};
use chatport::passes::{History, Keep};
use chatport::port::{CwdRule, Options};
use clap::builder::{NonEmptyStringValueParser, PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgMatches, Command};

use super::turns::Turns;

const HISTORY: &str = "History";
const COPY: &str = "The copy";

#[derive(clap::Args, Default, PartialEq)]
pub struct CopyArgs {
    /// Send the model everything, with no compaction
    #[arg(long, help_heading = HISTORY, conflicts_with_all = ["tail", "max_tokens"])]
    full_history: bool,
    /// Port only what the source's model still saw
    #[arg(long, help_heading = HISTORY, conflicts_with = "summary_only")]
    tail: bool,
    /// Port only the last summary, or a digest if there is none
    #[arg(long, help_heading = HISTORY, conflicts_with_all = ["last_turns", "from_turn"])]
    summary_only: bool,
    /// Port only these turns, counted from 1; either end may be left out
    #[arg(long, help_heading = HISTORY, value_name = "A..B", conflicts_with_all = ["tail", "summary_only", "last_turns", "from_turn"])]
    turns: Option<Turns>,
    /// Port only the last N turns
    #[arg(long, help_heading = HISTORY, value_name = "N")]
    last_turns: Option<NonZeroUsize>,
    /// Skip the first N turns
    #[arg(long, help_heading = HISTORY, value_name = "N")]
    from_turn: Option<usize>,
    /// Fit the model's context into N tokens, behind a digest of the rest
    #[arg(long, help_heading = HISTORY, value_name = "N", value_parser = clap::value_parser!(u32).range(100..))]
    max_tokens: Option<u32>,

    /// The project's folder here; OLD=NEW replaces a leading part, and may be repeated
    #[arg(long, help_heading = COPY, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    cwd: Vec<String>,
    /// Its title
    #[arg(long, help_heading = COPY, value_parser = visible)]
    title: Option<String>,
    /// The model that it resumes on [default: your configured one]
    #[arg(long, help_heading = COPY, value_parser = visible)]
    model: Option<String>,
    /// Its id
    #[arg(long, help_heading = COPY, value_parser = visible)]
    id: Option<String>,
    /// Export only what was said
    #[arg(long, help_heading = COPY)]
    no_tools: bool,
    /// Include reasoning in markdown, html and claude
    #[arg(long, help_heading = COPY)]
    reasoning: bool,
    /// Leave credentials in
    #[arg(long, help_heading = COPY, conflicts_with = "redact")]
    keep_secrets: bool,
    /// Replace credentials within one client too
    #[arg(long, help_heading = COPY)]
    redact: bool,
    #[command(flatten)]
    choices: Choices,
}

/// A flag for each option that only some clients take.
#[derive(Default, PartialEq)]
struct Choices(Vec<(&'static ClientOption, String)>);

impl clap::Args for Choices {
    fn augment_args(command: Command) -> Command {
        command.args(clients::options().into_iter().map(|option| {
            let value = |value: &OptionValue| {
                PossibleValue::new(value.name)
                    .aliases(value.aliases)
                    .help(value.help)
            };
            let flag = Arg::new(option.name)
                .long(option.name)
                .value_name(option.value_name)
                .help(option.help)
                .help_heading(COPY);
            if option.values.is_empty() {
                return flag.value_parser(visible);
            }
            flag.ignore_case(true)
                .value_parser(PossibleValuesParser::new(option.values.iter().map(value)))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Choices {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let chosen = |option: &'static ClientOption| {
            Some((option, matches.get_one::<String>(option.name)?.clone()))
        };
        Ok(Self(
            clients::options().into_iter().filter_map(chosen).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|choices| *self = choices)
    }
}

fn visible(typed: &str) -> Result<String, &'static str> {
    let is_visible = typed.contains(|c: char| !c.is_whitespace() && !c.is_control());
    is_visible
        .then(|| typed.trim().to_owned())
        .ok_or("it is blank")
}

impl CopyArgs {
    pub fn options(&self, environment: &Environment) -> Options {
        let chosen = [
            (self.full_history, Keep::Full),
            (self.tail, Keep::Tail),
            (self.summary_only, Keep::Summary),
        ];
        Options {
            history: self.turns.unwrap_or_default().limit(History {
                keep: chosen
                    .into_iter()
                    .find_map(|(given, keep)| given.then_some(keep))
                    .unwrap_or_default(),
                from_turn: self.from_turn,
                last_turns: self.last_turns.map(NonZeroUsize::get),
                max_tokens: self.max_tokens.map(|tokens| tokens as usize),
                no_tools: self.no_tools,
                ..History::default()
            }),
            redact: (self.redact || self.keep_secrets).then_some(self.redact),
            cwd: self
                .cwd
                .iter()
                .map(|typed| cwd_rule(environment, typed))
                .collect(),
            title: self.title.clone(),
            id: self.id.clone(),
            write: WriteOptions {
                model: self.model.clone(),
                choices: self.choices.0.clone(),
            },
            reasoning: self.reasoning,
            ..Options::default()
        }
    }
}

pub fn cwd_rule(environment: &Environment, typed: &str) -> CwdRule {
    let resolve = |typed: &str| environment.resolve(Path::new(typed));
    let real = |typed: &str| {
        dunce::canonicalize(resolve(typed))
            .unwrap_or_else(|_| resolve(typed))
            .to_string_lossy()
            .into_owned()
    };
    match typed.split_once('=').filter(|_| !resolve(typed).is_dir()) {
        Some((old, new)) if old.starts_with('~') => CwdRule {
            old: Some(resolve(old).to_string_lossy().into()),
            new: real(new),
        },
        Some((old, new)) => CwdRule {
            old: Some(old.into()),
            new: real(new),
        },
        None => CwdRule {
            old: None,
            new: real(typed),
        },
    }
}
