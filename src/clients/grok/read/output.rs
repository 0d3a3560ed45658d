//! Recovers what a tool told the model from its record in the updates, for results that the chat no longer has.

use serde::Deserialize;

use super::records::{Output, Piece, Status, Update};
use crate::client::kit::fields::Field;
use crate::clients::grok::frames;
use crate::ucf::{Diff, Raw, Text, Timestamp, ToolResult};

pub fn result(update: &Update, status: Status, line: &str, time: Option<Timestamp>) -> ToolResult {
    let pieces = || update.content.iter().flat_map(|piece| piece.content.iter());
    let output = update
        .raw_output
        .first()
        .map(|output| output.success.first().unwrap_or(output));
    let shown = || {
        let texts: Vec<_> = pieces().filter_map(|piece| piece.text.text()).collect();
        if texts.len() > 1 {
            Some(Text::join(&texts, "\n").into_owned())
        } else {
            texts.into_iter().next()
        }
    };
    let files: Vec<_> = pieces().filter_map(Piece::file).collect();
    let text = output
        .and_then(for_model)
        .or_else(shown)
        .or_else(|| output.and_then(plain));
    let text = text
        .or_else(|| {
            update
                .content
                .first()
                .is_none()
                .then(|| whole_output(line))?
        })
        .unwrap_or_default();
    let diffs = update.meta.get(|meta| meta.diffs).parse();
    ToolResult {
        files,
        diffs: diffs.unwrap_or_else(|| update.content.iter().filter_map(diff).collect()),
        // A search has an exit code too, and 1 there means only that nothing matched.
        exit_code: output
            .filter(|output| output.stdout.0.is_none())
            .and_then(|output| output.exit_code.parse()),
        ..ToolResult::new(time, text, status == Status::Failed)
    }
}

/// A command that the user ran, in the words in which the chat reports it.
pub fn user_command(update: &Update) -> Text {
    let command = update
        .raw_output
        .get(|output| output.command)
        .string()
        .unwrap_or_default();
    let code = update
        .raw_output
        .get(|output| output.exit_code)
        .parse::<i64>()
        .unwrap_or_default();
    let output = update
        .raw_output
        .first()
        .and_then(for_model)
        .unwrap_or_default();
    output.wrapped(
        &format!("{}{command}`\n\nOutput:\n```\n", frames::USER_COMMAND),
        &format!("\n```\n\n[exit code: {code}]"),
    )
}

fn for_model(output: &Output) -> Option<Text> {
    let prompts = [
        output.output_for_prompt,
        output.tool_output_for_prompt,
        output.summary_for_prompt,
    ];
    prompts
        .into_iter()
        .find_map(Field::text)
        .or_else(|| bytes(output.stdout))
}

fn plain(output: &Output) -> Option<Text> {
    [output.content, output.output, output.message]
        .into_iter()
        .find_map(Field::text)
        .or_else(|| bytes(output.output))
}

fn bytes(list: Field) -> Option<Text> {
    let bytes = list.parse::<Vec<u8>>().filter(|bytes| !bytes.is_empty())?;
    Some(Text::from(&*String::from_utf8_lossy(&bytes)))
}

/// The record of a tool whose shape is unknown, as JSON. This is rare, so the line is read a second time.
fn whole_output(line: &str) -> Option<Text> {
    #[derive(Deserialize)]
    struct Level<'a> {
        #[serde(rename = "params", alias = "update", borrow)]
        inner: Option<Box<Self>>,
        #[serde(rename = "rawOutput", borrow)]
        output: Option<&'a Raw>,
    }
    let mut level: Level = serde_json::from_str(line).ok()?;
    while let Some(inner) = level.inner {
        level = *inner;
    }
    level
        .output
        .map(|raw| Text::from_raw(raw).unwrap_or_else(|| raw.get().into()))
}

/// One replacement that an edit made.
#[derive(Deserialize)]
struct Replacement {
    old_string: String,
    new_string: String,
    old_line: usize,
    new_line: usize,
    line_prefix: String,
    context_before: String,
    context_after: String,
}

fn diff(piece: &Piece) -> Option<Diff> {
    let replacements: Vec<Replacement> = piece.meta.get(|meta| meta.details).parse()?;
    // Grok's context for one replacement may overlap another's.
    let [replacement] = &replacements[..] else {
        return None;
    };
    Some(Diff {
        path: piece.path.string()?,
        unified: replacement.hunk()?.into(),
    })
}

impl Replacement {
    /// Grok does not record what follows a replacement on its last line, so only one that ends a line is known whole.
    fn hunk(&self) -> Option<String> {
        let [old, new] =
            [&self.old_string, &self.new_string].map(|text| format!("{}{text}", self.line_prefix));
        if !old.ends_with('\n') || !(new.is_empty() || new.ends_with('\n')) {
            return None;
        }
        let before = self.context_before.lines().count();
        let after = self.context_after.lines().count();
        let range = |line: usize, text: &str| {
            format!(
                "{},{}",
                line.saturating_sub(before),
                before + text.lines().count() + after
            )
        };
        let mut hunk = format!(
            "@@ -{} +{} @@\n",
            range(self.old_line, &old),
            range(self.new_line, &new)
        );
        for (sign, text) in [
            (" ", &self.context_before),
            ("-", &old),
            ("+", &new),
            (" ", &self.context_after),
        ] {
            for line in text.split_terminator('\n') {
                hunk.extend([sign, line, "\n"]);
            }
        }
        Some(hunk)
    }
}
