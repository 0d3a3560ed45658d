//! Tools that Anthropic runs on its own side. Their calls and results are blocks of one response, which Claude Code
//! and omp both store as they came.

use serde::Deserialize;

use crate::client::kit::fields::Field;
use crate::ucf::{Text, Timestamp, ToolResult};

/// Whether a block of this type calls such a tool.
pub fn is_call(kind: &str) -> bool {
    ["server_tool_use", "mcp_tool_use"].contains(&kind)
}

/// Whether a block of this type holds the result of one.
pub fn is_result(kind: &str) -> bool {
    kind.ends_with("_tool_result")
}

/// The members that say something, in the results of all these tools. Ciphertext is not among them.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Output<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    title: Field<'a>,
    url: Field<'a>,
    text: Field<'a>,
    stdout: Field<'a>,
    stderr: Field<'a>,
    return_code: Field<'a>,
    tool_name: Field<'a>,
    tool_references: Field<'a>,
    content: Field<'a>,
    source: Field<'a>,
    data: Field<'a>,
    error_code: Field<'a>,
    error_message: Field<'a>,
}

/// The result in a block's `content`.
pub fn result(content: Field, is_error: Field, time: Option<Timestamp>) -> ToolResult {
    /// A fetched page lies deepest: in the source of a document in a result.
    const DEPTH: usize = 4;
    let mut texts = Vec::new();
    gather(content, DEPTH, &mut texts);
    let output = content
        .parse::<Output>()
        .filter(|_| content.source().starts_with('{'))
        .unwrap_or_default();
    let exit_code = output.return_code.parse();
    let failed =
        is_error.is_true() || output.error_code.exists() || exit_code.is_some_and(|code| code != 0);
    ToolResult {
        exit_code,
        ..ToolResult::new(time, Text::join(&texts, "\n").into_owned(), failed)
    }
}

fn gather(value: Field, depth: usize, texts: &mut Vec<Text>) {
    let members = if value.source().starts_with('[') {
        value.parse().unwrap_or_default()
    } else if let Some(it) = value.parse::<Output>() {
        let page = if it.kind.word() == "text" {
            it.data
        } else {
            Field::default()
        };
        let said = [
            it.title,
            it.url,
            it.text,
            it.stdout,
            it.stderr,
            it.tool_name,
            it.error_code,
            it.error_message,
        ];
        [
            &said[..],
            &[page, it.tool_references, it.content, it.source],
        ]
        .concat()
    } else {
        return texts.extend(value.text().filter(|text| !text.is_empty()));
    };
    for member in members.into_iter().filter(|_| depth > 0) {
        gather(member, depth - 1, texts);
    }
}
