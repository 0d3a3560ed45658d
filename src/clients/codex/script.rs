//! Code mode: the model calls `exec` with JavaScript that calls the tools. Here a script becomes the calls that it made.

use std::sync::LazyLock;

use regex::Regex;

use super::changes::Changes;
use super::home::path_of_url;
use super::output::{SCRIPT_RUNNING, exited, unframe};
use super::records::{Payload, Type};
use super::tools::{APPLY_PATCH, EXEC_COMMAND, TOOLS, VIEW_IMAGE, command_line};
use crate::ucf::{Call, File, Json, Kind, Param, Text, ToolResult};

/// Whether calls made from JavaScript may end while this call is open. `wait` takes up a script that yielded.
pub fn runs_scripts(call: &Call) -> bool {
    call.name == "exec" && !call.args.is_object() || call.name == "wait" && call.args.as_str().contains("cell_id")
}

/// The call that a display record shows, with its result. It has no id yet.
pub fn shown_call(event: &Payload) -> Option<Call> {
    let path = |url: Option<String>| Some(Text::from(path_of_url(&url?)));
    let (name, args, result) = match event.kind {
        Type::Command => {
            let mut args = vec![("cmd", command_line(event.command.0?)?)];
            args.extend(path(event.cwd.string()).map(|folder| ("workdir", folder)));
            let output = event.aggregated_output.text().unwrap_or_default();
            (EXEC_COMMAND, Json::object(&args), exited(output, event.exit_code.parse(), event.failed()))
        }
        Type::FileChange => {
            let changes: Changes = event.changes.parse()?;
            let printed: Vec<Text> = event.stdout.text().into_iter().chain(event.stderr.text()).collect();
            let result = ToolResult::new(None, Text::join(&printed, "").into_owned(), event.failed());
            let diffs = if result.is_error { Vec::new() } else { changes.diffs() };
            (APPLY_PATCH, Json::of(&changes.patch()), ToolResult { diffs, ..result })
        }
        Type::ImageView => (VIEW_IMAGE, Json::object(&[("path", path(event.path.string())?)]), ToolResult::default()),
        _ => return None,
    };
    Some(Call { result: Some(result), ..TOOLS.call("", name, args) })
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
        let mut status = if texts.is_empty() { ToolResult::default() } else { unframe(texts.remove(0)) };
        let first = std::mem::take(&mut status.text);
        let (running, rest) = match first.escaped().split_once("\\n") {
            Some((line, rest)) if line.starts_with(SCRIPT_RUNNING) => (line, rest),
            _ => ("", first.escaped()),
        };
        status.text = Text::from_escaped(&[running]);
        if !rest.is_empty() {
            texts.insert(0, Text::from_escaped(&[rest]));
        }
        Self { status, texts, files }
    }

    fn has_ended(&self) -> bool {
        self.status.text.is_empty()
    }

    fn into_result(self) -> ToolResult {
        let texts = [&self.status.text].into_iter().filter(|text| !text.is_empty()).chain(&self.texts);
        ToolResult { text: Text::join(texts, "\n").into_owned(), files: self.files, ..self.status }
    }
}

/// The calls that take a script's place, each with its result: never none, and the first under the script's id.
/// The script stays among them if it did or printed anything that the others do not show.
pub fn resolve(script: Call, mut printed: Printed, mut shown: Vec<Call>) -> Vec<Call> {
    let source = Text::from_raw(script.args.raw()).unwrap_or_default();
    let source = source.decode();
    if let Some(call) = literal_call(&script.id, &source).filter(|_| printed.has_ended()) {
        return vec![answered(call, printed, shown)];
    }
    let is_view = |call: &Call| call.kind() == Some(Kind::ViewImage);
    let views: Vec<_> = shown.iter_mut().filter(|call| is_view(call)).filter_map(|call| call.result.as_mut()).collect();
    if views.len() == printed.files.len() {
        views.into_iter().zip(printed.files.drain(..)).for_each(|(result, file)| result.files.push(file));
    } else {
        shown.retain(|call| !is_view(call));
    }
    if !shown.is_empty() {
        printed.texts = printed.texts.into_iter().filter_map(|text| beyond(text, &shown)).collect();
    }
    let tools: Vec<&str> = source.split("tools.").skip(1).collect();
    let is_shown = |rest: &&str| [EXEC_COMMAND, APPLY_PATCH, VIEW_IMAGE].iter().any(|name| rest.starts_with(name));
    let told_in_full = (1..=shown.len()).contains(&tools.len()) && tools.iter().all(is_shown);
    let (id, result) = (script.id.clone(), printed.into_result());
    if !told_in_full || result != ToolResult::default() {
        shown.insert(0, Call { result: Some(result), ..script });
    }
    for (number, call) in shown.iter_mut().enumerate() {
        call.id = if number == 0 { id.clone() } else { format!("{id}_{number}") };
    }
    shown
}

/// What a printed text says beyond the results of these calls.
fn beyond(text: Text, calls: &[Call]) -> Option<Text> {
    // Below this size a repeat costs less than the words that would point to it.
    const WORTH_CUTTING: usize = 200;
    let results = || calls.iter().filter_map(|call| call.result.as_ref());
    let printed = unframe(text.clone());
    let patched = text.escaped() == "{}" && calls.iter().any(|call| call.kind() == Some(Kind::Patch));
    if patched || results().any(|result| result.text == printed.text) {
        return None;
    }
    let repeated =
        |result: &&ToolResult| result.text.len() > WORTH_CUTTING && text.escaped().contains(result.text.escaped());
    let cut = |rest: String, result: &ToolResult| rest.replace(&*result.text.decode(), "[output of a call below]\n");
    Some(results().filter(repeated).fold(text.to_string(), cut).into())
}

/// The one call of a script, with what the script printed as its result.
fn answered(mut call: Call, mut printed: Printed, shown: Vec<Call>) -> Call {
    let command = |call: &Call| call.action.as_ref()?.text(Param::Command).cloned();
    let same = shown.into_iter().find(|other| other.name == call.name && command(other) == command(&call));
    let shown = same.and_then(|other| other.result).unwrap_or_default();
    if let [text] = &mut printed.texts[..] {
        let inner = unframe(std::mem::take(text));
        (*text, printed.status.exit_code) = (inner.text, inner.exit_code);
        printed.status.is_error |= inner.is_error;
    }
    let mut result = printed.into_result();
    if call.kind() == Some(Kind::Patch) && ["", "{}"].contains(&result.text.escaped()) && !shown.text.is_empty() {
        result.text = shown.text;
    }
    result.exit_code = result.exit_code.or(shown.exit_code);
    result.is_error |= shown.is_error;
    call.result = Some(ToolResult { diffs: shown.diffs, ..result });
    call
}

/// The call of a script that does nothing but call one tool with literal arguments, and print what it gives.
fn literal_call(id: &str, source: &str) -> Option<Call> {
    const BINDING: &str = r"(?:const|let|var)\s+(\w+)\s*=\s*";
    static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
        let opening = format!(r"\A(?:{BINDING}|(?:text|image)\(\s*(?:JSON\.stringify\()?\(?)?await\s+\z");
        Regex::new(&opening).expect("the pattern is valid")
    });
    static AFTER: LazyLock<Regex> = LazyLock::new(|| {
        let field = r"(?:\.(?:output|image_url))?";
        let print = format!(r"(?:text|image)\((?:JSON\.stringify\(\w+\)|\w+{field})\)");
        Regex::new(&format!(r"\A\s*\)\)?{field}\s*\){{0,2}}[;\s]*(?:{print}[;\s]*)?\z")).expect("the pattern is valid")
    });
    static CONSTANT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"\A{BINDING}")).expect("it is valid"));

    let mut rest = source.trim_start();
    if rest.starts_with("// @exec:") {
        rest = rest.split_once('\n')?.1.trim_start();
    }
    let constant = CONSTANT.captures(rest).and_then(|binding| {
        let (value, after) = split_literal(&rest[binding[0].len()..])?;
        Some((binding.get(1)?.as_str(), value, after.trim_start_matches([';', ' ', '\r', '\n'])))
    });
    let (before, rest) = constant.map_or(rest, |(.., after)| after).split_once("tools.")?;
    let (name, rest) =
        rest.split_once('(').filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))?;
    let (literal, after) = match constant {
        Some((variable, value, _)) => (value, rest.strip_prefix(variable)?),
        None => split_literal(rest.trim_start())?,
    };
    if !BEFORE.is_match(before) || !AFTER.is_match(after) {
        return None;
    }
    let args = serde_json::from_str(literal).ok();
    let args = args.or_else(|| json5::from_str::<serde_json::Value>(literal).ok().map(|value| Json::of(&value)))?;
    Some(TOOLS.call(id, name, args))
}

/// The string or object that `source` starts with, and the rest.
fn split_literal(source: &str) -> Option<(&str, &str)> {
    const DEEPEST: usize = 32;
    source.starts_with(['{', '"', '\'']).then_some(())?;
    let (mut bytes, mut quote, mut depth) = (source.bytes().enumerate(), None, 0_usize);
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) => quote = Some(open).filter(|open| *open != byte),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{' | b'[') if depth < DEEPEST => depth += 1,
            (None, b'}' | b']') => depth = depth.checked_sub(1)?,
            (None, b'{' | b'[' | b'`' | b'/') => return None,
            (None, _) => {}
        }
        if quote.is_none() && depth == 0 {
            return Some(source.split_at(at + 1));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn literal(source: &str) -> Option<String> {
        literal_call("1", source).map(|call| format!("{} {}", call.name, call.args.as_str()))
    }

    #[test]
    fn one_literal_call_is_recognised_however_it_is_printed() {
        for source in [
            r#"text(await tools.exec_command({"cmd":"ls }"}));"#,
            "// @exec: {}\nconst r = await tools.exec_command({cmd: 'ls }',});\ntext(r.output);\n",
            r#"text((await tools.exec_command({cmd:"ls }"})).output)"#,
            r#"const args = {cmd:"ls }"}; const r = await tools.exec_command(args); text(JSON.stringify(r))"#,
        ] {
            assert_eq!(literal(source).as_deref(), Some(r#"exec_command {"cmd":"ls }"}"#), "{source}");
        }
    }

    #[test]
    fn a_script_that_computes_anything_is_no_literal_call() {
        for source in [
            r#"text(await tools.exec_command({cmd: "ls " + folder}))"#,
            "text(await tools.exec_command({cmd: `ls ${folder}`}))",
            r#"if (x) await tools.exec_command({cmd: "ls"})"#,
            r#"await tools.exec_command({cmd: "a"}); await tools.exec_command({cmd: "b"})"#,
            r#"const r = await tools.exec_command({cmd: "ls"}); text(r.output.length)"#,
            r#"const p = "a"; await tools.apply_patch(p + "b")"#,
            &format!("await tools.x({{a:{}}})", "[".repeat(100_000)),
        ] {
            assert_eq!(literal(source), None);
        }
    }
}
