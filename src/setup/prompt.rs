//! Rewrites the placeholders of a command or a skill for another client.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use crate::client::setup::{Numbers, Placeholders, Shell};

/// A text, and what its own client makes of it.
pub struct Prompt<'a> {
    pub text: &'a str,
    pub placeholders: &'a Placeholders,
    /// Whether it is written to be called with arguments. If not, a `$1` in its code is the shell's.
    pub takes_arguments: bool,
    /// Names for the arguments, in their order.
    pub argument_names: Vec<String>,
    /// Whether its header allows its shell commands.
    pub allows_shell: bool,
}

/// Positions count from zero.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arguments {
    All,
    One(usize),
    From(usize),
    Several(usize, usize),
}

struct Placeholder<'a> {
    range: Range<usize>,
    arguments: Arguments,
    default: Option<&'a str>,
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\$ARGUMENTS\[(?<index>[0-9]{1,2})\]",
        r"\$\{(?<optional>[0-9]{1,2}|@|ARGUMENTS):-(?<default>[^}]*)\}",
        r"(?<opening>\$\{@:|\$@\[)(?<start>[0-9]{1,2})(?::(?<length>[0-9])?)?[}\]]",
        r"\$(?<all>ARGUMENTS|@)",
        r"\$(?<number>[0-9]+(?:[.,][0-9]+)?)",
        r"\$(?<name>[A-Za-z_][A-Za-z0-9_]*)",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

impl Prompt<'_> {
    /// The text for a client with these placeholders. `notes` gets what is not exactly as it was.
    pub fn translate(&self, target: &Placeholders, notes: &mut Vec<String>) -> String {
        let found = self.find();
        let last = found
            .iter()
            .filter_map(|placeholder| placeholder.arguments.position())
            .max();
        let mut text = String::new();
        let mut done = 0;
        let mut remarks = BTreeSet::new();
        for placeholder in &found {
            text += &self.text[done..placeholder.range.start];
            text += &placeholder.spell(target, last, &mut remarks);
            done = placeholder.range.end;
        }
        text += &self.text[done..];
        if target.numbers.is_none() && !found.is_empty() {
            text.insert_str(0, "Fill in each <argument> below from the words that the user gave with this skill's name, counted from 1.\n\n");
            remarks.insert("the target fills in no arguments, so its model is told to".into());
        } else if found.is_empty()
            && self.placeholders.appends_arguments
            && !target.appends_arguments
        {
            text += "\n\n$ARGUMENTS";
        }
        if target.numbers.is_some() {
            let is_text = |number: &Captures| {
                !found
                    .iter()
                    .any(|own| own.range.start == number.get_match().start())
            };
            let stray = PLACEHOLDER
                .captures_iter(self.text)
                .find(|number| number.name("number").is_some() && is_text(number));
            remarks.extend(stray.map(|number| {
                format!(
                    "the target may take {} in its text for an argument",
                    &number[0]
                )
            }));
        }
        let text = self.with_shell(&text, target.shell, &mut remarks);
        notes.extend(remarks);
        text
    }

    fn find(&self) -> Vec<Placeholder<'_>> {
        let Some(numbers) = self.placeholders.numbers else {
            return Vec::new();
        };
        let code = if self.takes_arguments {
            Vec::new()
        } else {
            code_in(self.text)
        };
        let read = |found: Captures<'_>| {
            let range = found.get_match().range();
            let arguments = self.arguments(&found, numbers)?;
            let is_code = found.name("number").is_some()
                && code.iter().any(|code| code.contains(&range.start));
            let is_escaped =
                numbers == Numbers::ZeroBased && self.text[..range.start].ends_with('\\');
            let default = found
                .name("default")
                .map(|default| &self.text[default.range()]);
            (!is_code && !is_escaped).then_some(Placeholder {
                range,
                arguments,
                default,
            })
        };
        let mut found: Vec<Placeholder> = PLACEHOLDER
            .captures_iter(self.text)
            .filter_map(read)
            .collect();
        let last = found
            .iter()
            .filter_map(|placeholder| placeholder.arguments.position())
            .max();
        if let Some(last) = last.filter(|_| numbers == Numbers::LastTakesRest) {
            for placeholder in found
                .iter_mut()
                .filter(|placeholder| placeholder.arguments == Arguments::One(last))
            {
                placeholder.arguments = if last == 0 {
                    Arguments::All
                } else {
                    Arguments::From(last)
                };
            }
        }
        found
    }

    /// What a match means to the text's own client, if anything.
    fn arguments(&self, found: &Captures, numbers: Numbers) -> Option<Arguments> {
        let own = self.placeholders;
        let group = |name| found.name(name).map(|group| group.as_str());
        let position = |number: &str| {
            number
                .parse::<usize>()
                .ok()?
                .checked_sub(usize::from(numbers != Numbers::ZeroBased))
        };
        if let Some(index) = group("index") {
            position(index)
                .filter(|_| numbers == Numbers::ZeroBased)
                .map(Arguments::One)
        } else if let Some(optional) = group("optional") {
            own.has_defaults
                .then(|| position(optional).map_or(Arguments::All, Arguments::One))
        } else if let Some(opening) = group("opening") {
            let start = position(group("start")?)
                .filter(|_| own.rest.is_some_and(|[own, _]| own == opening))?;
            let length = group("length").and_then(|length| length.parse().ok());
            Some(length.map_or(Arguments::From(start), |length| {
                Arguments::Several(start, length)
            }))
        } else if let Some(all) = group("all") {
            (all != "@" || own.has_at).then_some(Arguments::All)
        } else if let Some(number) = group("number") {
            // Anything longer is a price.
            position(number)
                .filter(|_| number.len() == 1)
                .map(Arguments::One)
        } else {
            self.argument_names
                .iter()
                .position(|name| Some(name.as_str()) == group("name"))
                .map(Arguments::One)
        }
    }

    /// No command runs in the target that did not run in the source.
    fn with_shell(&self, text: &str, target: Shell, remarks: &mut BTreeSet<String>) -> String {
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"```!(?<block>[\s\S]*?)```|!`(?<inline>[^`]+)`").expect("a valid pattern")
        });
        const DEFUSED: &str =
            "a space is put after or before a `!`, which would run a command there";
        let source = self.placeholders.shell;
        let is_new_block = matches!(target, Shell::IfAllowed(_))
            && !matches!(source, Shell::IfAllowed(_))
            && text.contains("```!");
        remarks.extend(is_new_block.then(|| DEFUSED.into()));
        let text = &if is_new_block {
            text.replace("```!", "``` !")
        } else {
            text.into()
        };
        let rewrite = |found: &Captures| {
            let whole = found.get_match();
            let block = found.name("block");
            let starts_word = !text[..whole.start()].ends_with(|c: char| !c.is_whitespace());
            let runs_in = |shell| match shell {
                Shell::Never => false,
                Shell::IfAllowed(_) => block.is_some() || starts_word,
                Shell::Always => block.is_none(),
            };
            let defused = || whole.as_str().replace("```!", "``` !").replace("!`", "! `");
            let is_allowed =
                source == Shell::Always || self.allows_shell || target != Shell::Always;
            // The mark that closes one may open another.
            let may_open_another = target != Shell::Never && whole.as_str()[1..].contains("!`");
            match (runs_in(source), runs_in(target) || may_open_another) {
                (false, false) => whole.as_str().into(),
                (true, true) if is_allowed && !may_open_another => whole.as_str().into(),
                (false, true) => {
                    remarks.insert(DEFUSED.into());
                    defused()
                }
                (true, _) => {
                    remarks.insert("its shell commands are not run beforehand, so the model is told to run them".into());
                    match block {
                        Some(block) => format!(
                            "Run this, and use its output:\n\n```sh\n{}\n```",
                            block.as_str().trim().replace("!`", "! `")
                        ),
                        None => format!("(run `{}` and use its output)", &found["inline"])
                            .replace("!`", "! `"),
                    }
                }
            }
        };
        COMMAND.replace_all(text, rewrite).into_owned()
    }
}

impl Arguments {
    fn position(self) -> Option<usize> {
        match self {
            Self::All => None,
            Self::One(position) | Self::From(position) => Some(position),
            Self::Several(start, length) => Some(start + length.saturating_sub(1)),
        }
    }
}

impl Placeholder<'_> {
    /// `last` is the highest position in the text.
    fn spell(
        &self,
        target: &Placeholders,
        last: Option<usize>,
        remarks: &mut BTreeSet<String>,
    ) -> String {
        let one = |position: usize| match target.numbers {
            None => format!("<argument {}>", position + 1),
            Some(Numbers::ZeroBased) => format!("${position}"),
            Some(_) => format!("${}", position + 1),
        };
        let spelled = match (self.arguments, target.numbers, target.rest) {
            (Arguments::All | Arguments::From(0), None, _) => "<all arguments>".into(),
            (Arguments::All | Arguments::From(0), ..) => "$ARGUMENTS".into(),
            (Arguments::One(position), ..) => one(position),
            (Arguments::Several(start, length), ..) => {
                Vec::from_iter((start..start + length).map(one)).join(" ")
            }
            (Arguments::From(position), None, _) => {
                format!("<argument {} and all after it>", position + 1)
            }
            (Arguments::From(position), _, Some([opening, closing])) => {
                format!("{opening}{}{closing}", position + 1)
            }
            (Arguments::From(position), numbers, None) => {
                if numbers != Some(Numbers::LastTakesRest) || last != Some(position) {
                    remarks.insert(format!(
                        "argument {} does not take the rest there, so put it in quotes",
                        position + 1
                    ));
                }
                one(position)
            }
        };
        match self.default {
            Some(default) if !default.is_empty() => {
                remarks.insert("the default of an argument is told to the model in words".into());
                format!("{spelled} (if none is given: {default})")
            }
            _ => spelled,
        }
    }
}

fn code_in(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    events
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .collect()
}
