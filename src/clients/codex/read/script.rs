//! Code mode: the model calls `exec` with JavaScript that calls the tools. Here a script becomes the calls that it made.

mod literal;

use std::collections::{HashMap, HashSet};

use crate::clients::codex::changes::Changes;
use crate::clients::codex::frames::{SCRIPT_RUNNING, exited, unframe};
use crate::clients::codex::paths::path_of_url;
use crate::clients::codex::records::{Payload, Type};
use crate::clients::codex::tools::{APPLY_PATCH, EXEC_COMMAND, TOOLS, VIEW_IMAGE, command_line};
use crate::ucf::{Call, File, Json, Param, Text, ToolKind, ToolResult};
use literal::Plain;
use serde::Deserialize;

/// Whether calls made from JavaScript may end while this call is open. `wait` takes up a script that yielded.
pub fn runs_scripts(call: &Call) -> bool {
    call.name == "exec" && !call.args.is_object()
        || call.name == "wait" && call.args.as_str().contains("cell_id")
}

/// The call that a display record shows, with its result. It has no id yet.
pub fn shown_call(event: &Payload) -> Option<Call> {
    let path = |url: Option<String>| Some(Text::from(path_of_url(&url?)));
    let (name, args, result) = match event.kind {
        Type::Command => {
            let mut args = vec![("cmd", command_line(event.command.0?)?)];
            args.extend(path(event.cwd.string()).map(|folder| ("workdir", folder)));
            let output = event.aggregated_output.text().unwrap_or_default();
            (
                EXEC_COMMAND,
                Json::object(&args),
                exited(output, event.exit_code.parse(), event.failed()),
            )
        }
        Type::FileChange => {
            let changes: Changes = event.changes.parse()?;
            let printed: Vec<Text> = event
                .stdout
                .text()
                .into_iter()
                .chain(event.stderr.text())
                .collect();
            let result =
                ToolResult::new(None, Text::join(&printed, "").into_owned(), event.failed());
            let diffs = if result.is_error {
                Vec::new()
            } else {
                changes.diffs()
            };
            (
                APPLY_PATCH,
                Json::of(&changes.patch()),
                ToolResult { diffs, ..result },
            )
        }
        Type::ImageView => (
            VIEW_IMAGE,
            Json::object(&[("path", path(event.path.string())?)]),
            ToolResult::default(),
        ),
        _ => return None,
    };
    Some(Call {
        result: Some(result),
        ..TOOLS.call("", name, args)
    })
}

/// What a script gave the model.
pub struct Printed {
    /// The frame, which says whether it ended well and names it if it still runs.
    status: ToolResult,
    texts: Vec<Text>,
    files: Vec<File>,
}

impl Printed {
    pub fn new(mut texts: Vec<Text>, files: Vec<File>) -> Self {
        let mut status = if texts.is_empty() {
            ToolResult::default()
        } else {
            unframe(texts.remove(0))
        };
        let first = std::mem::take(&mut status.text);
        let (running, rest) = match first.escaped().split_once("\\n") {
            Some((line, rest)) if line.starts_with(SCRIPT_RUNNING) => (line, rest),
            _ => ("", first.escaped()),
        };
        status.text = Text::from_escaped(&[running]);
        if !rest.is_empty() {
            texts.insert(0, Text::from_escaped(&[rest]));
        }
        Self {
            status,
            texts,
            files,
        }
    }

    fn has_ended(&self) -> bool {
        self.status.text.is_empty()
    }

    /// Whether the script ran to its end, and each text is the output of another of its calls.
    fn is_one_text_each(&self, plain: &Plain) -> bool {
        let is_distinct = plain.printed.iter().collect::<HashSet<_>>().len() == plain.printed.len();
        let ran_through = self.has_ended() && !self.status.is_error;
        ran_through
            && is_distinct
            && self.files.is_empty()
            && self.texts.len() == plain.printed.len()
    }

    fn into_result(self) -> ToolResult {
        let texts = [&self.status.text]
            .into_iter()
            .filter(|text| !text.is_empty())
            .chain(&self.texts);
        ToolResult {
            text: Text::join(texts, "\n").into_owned(),
            files: self.files,
            ..self.status
        }
    }
}

/// The one call of each plain script that has yielded, by the line that says so.
#[derive(Default)]
pub struct Yielded(HashMap<Text, Call>);

impl Yielded {
    /// The call whose output a `wait` reads.
    fn take(&mut self, wait: &Call) -> Option<Call> {
        #[derive(Deserialize)]
        struct Wait {
            cell_id: Text,
        }
        self.0.remove(
            &wait
                .args
                .parse::<Wait>()?
                .cell_id
                .wrapped(SCRIPT_RUNNING, ""),
        )
    }

    /// The result of a script's one call.
    fn answer(&mut self, call: &Call, printed: Printed, shown: &mut Vec<Call>) -> ToolResult {
        if !printed.has_ended() {
            self.0.insert(printed.status.text.clone(), call.clone());
        }
        answer(call, printed, shown)
    }
}

/// The calls that take a script's place, each with its result: never none, and the first under the script's id.
/// The script stays among them if it did or printed anything that the others do not show.
pub fn resolve(
    script: Call,
    printed: Printed,
    mut shown: Vec<Call>,
    yielded: &mut Yielded,
) -> Vec<Call> {
    if let Some(awaited) = yielded.take(&script) {
        return vec![Call {
            result: Some(yielded.answer(&awaited, printed, &mut shown)),
            ..script
        }];
    }
    let id = script.id.clone();
    let source = Text::from_raw(script.args.raw()).unwrap_or_default();
    let source = source.decode();
    let mut calls = match literal::parse(&source) {
        Some(Plain {
            mut calls,
            printed: prints,
        }) if calls.len() == 1 && prints.len() <= 1 => {
            calls[0].result = Some(yielded.answer(&calls[0], printed, &mut shown));
            calls
        }
        Some(plain) if printed.is_one_text_each(&plain) => answer_each(plain, printed.texts, shown),
        _ => from_events(script, &source, printed, shown),
    };
    for (number, call) in calls.iter_mut().enumerate() {
        call.id = if number == 0 {
            id.clone()
        } else {
            format!("{id}_{number}")
        };
    }
    calls
}

fn answer_each(
    Plain { mut calls, printed }: Plain,
    texts: Vec<Text>,
    mut shown: Vec<Call>,
) -> Vec<Call> {
    let mut texts: HashMap<usize, Text> = printed.into_iter().zip(texts).collect();
    for (position, call) in calls.iter_mut().enumerate() {
        let printed = Printed {
            status: ToolResult::default(),
            texts: Vec::from_iter(texts.remove(&position)),
            files: Vec::new(),
        };
        call.result = Some(answer(call, printed, &mut shown));
    }
    calls
}

/// For a script that computes: the calls that the screen showed while it ran.
fn from_events(
    script: Call,
    source: &str,
    mut printed: Printed,
    mut shown: Vec<Call>,
) -> Vec<Call> {
    let is_view = |call: &Call| call.kind() == Some(ToolKind::ViewImage);
    let views: Vec<_> = shown
        .iter_mut()
        .filter(|call| is_view(call))
        .filter_map(|call| call.result.as_mut())
        .collect();
    if views.len() == printed.files.len() {
        for (result, file) in views.into_iter().zip(printed.files.drain(..)) {
            result.files.push(file);
        }
    } else {
        shown.retain(|call| !is_view(call));
    }
    if !shown.is_empty() {
        printed.texts = printed
            .texts
            .into_iter()
            .filter_map(|text| beyond(text, &shown))
            .collect();
    }
    let tools: Vec<&str> = source.split("tools.").skip(1).collect();
    let is_shown = |rest: &&str| {
        [EXEC_COMMAND, APPLY_PATCH, VIEW_IMAGE]
            .iter()
            .any(|name| rest.starts_with(name))
    };
    let told_in_full = (1..=shown.len()).contains(&tools.len()) && tools.iter().all(is_shown);
    let result = printed.into_result();
    if !told_in_full || result != ToolResult::default() {
        shown.insert(
            0,
            Call {
                result: Some(result),
                ..script
            },
        );
    }
    shown
}

/// What a printed text says beyond the results of these calls.
fn beyond(text: Text, calls: &[Call]) -> Option<Text> {
    // Below this size a repeat costs less than the words that would point to it.
    const WORTH_CUTTING: usize = 200;
    let results = || calls.iter().filter_map(|call| call.result.as_ref());
    let printed = unframe(text.clone());
    let patched = text.escaped() == "{}"
        && calls
            .iter()
            .any(|call| call.kind() == Some(ToolKind::Patch));
    if patched || results().any(|result| result.text == printed.text) {
        return None;
    }
    let repeated = |result: &&ToolResult| {
        result.text.len() > WORTH_CUTTING && text.escaped().contains(result.text.escaped())
    };
    let cut = |rest: String, result: &ToolResult| {
        rest.replace(&*result.text.decode(), "[output of a call below]\n")
    };
    Some(
        results()
            .filter(repeated)
            .fold(text.to_string(), cut)
            .into(),
    )
}

/// A call's result: what the script printed of it, and what its display record adds. That record is used up.
fn answer(call: &Call, mut printed: Printed, shown: &mut Vec<Call>) -> ToolResult {
    fn what(call: &Call) -> Option<(ToolKind, Option<&Text>)> {
        call.action
            .as_ref()
            .map(|action| (action.kind, action.text(Param::Command)))
    }
    let same = shown.iter().position(|other| what(other) == what(call));
    let shown = same
        .and_then(|position| shown.remove(position).result)
        .unwrap_or_default();
    if let [text] = &mut printed.texts[..] {
        let inner = unframe(std::mem::take(text));
        (*text, printed.status.exit_code) = (inner.text, inner.exit_code);
        printed.status.is_error |= inner.is_error;
    }
    let mut result = printed.into_result();
    if call.kind() == Some(ToolKind::Patch)
        && ["", "{}"].contains(&result.text.escaped())
        && !shown.text.is_empty()
    {
        result.text = shown.text;
    }
    result.exit_code = result.exit_code.or(shown.exit_code);
    result.is_error |= shown.is_error;
    ToolResult {
        diffs: shown.diffs,
        ..result
    }
}
