//! What a conversation means, as lines that can be compared whatever the layout of the log that held it.

use chatport::ucf::{Block, Call, File, Message, Param, Session, Text, ToolKind};

/// The title, messages, live context and children.
pub fn meaning(session: &Session) -> Vec<String> {
    let mut lines = vec![format!("title {:?}", session.title)];
    let live = session.context();
    for (position, message) in session.messages.iter().enumerate() {
        let seen = if live.contains(&position) {
            "live"
        } else {
            "past"
        };
        lines.extend(
            said(message)
                .into_iter()
                .map(|line| format!("{seen} {line}")),
        );
    }
    // Children are found through their calls, so their order says nothing.
    let mut children: Vec<&Session> = session.children.iter().collect();
    children.sort_by_key(|child| &child.title);
    for child in children {
        lines.push(format!("child of {:?}", child.parent_call));
        lines.extend(meaning(child).into_iter().map(|line| format!("  {line}")));
    }
    lines
}

/// The first place where two meanings part, with the line before it.
pub fn difference(expected: &[String], found: &[String]) -> Option<String> {
    let at = (0..expected.len().max(found.len())).find(|&at| expected.get(at) != found.get(at))?;
    let line = |lines: &[String], at: usize| lines.get(at).cloned().unwrap_or_default();
    let before = line(expected, at.saturating_sub(1));
    Some(format!(
        "\n     after {before}\n  expected {}\n     found {}",
        line(expected, at),
        line(found, at)
    ))
}

/// Several clients hold one string for a message, so texts may be joined and their edges trimmed.
pub fn prose<'a>(texts: impl IntoIterator<Item = &'a Text>) -> String {
    let joined = Text::join(texts, "\n").to_string();
    format!(
        "{:?}",
        joined
            .split('\n')
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    )
}

fn said(message: &Message) -> Vec<String> {
    match message {
        Message::Input(input) => {
            vec![format!(
                "{:?} {} {:?}",
                input.author,
                prose(input.texts()),
                images(input.files())
            )]
        }
        // Most clients have one text for a checkpoint, so a preface may come back inside the summary.
        Message::Compaction(compaction) => {
            vec![format!("summary {}", prose([&*compaction.text()]))]
        }
        Message::Step(step) => {
            let reasoning = step.blocks.iter().filter_map(|block| match block {
                Block::Reasoning(text) => Some(text),
                _ => None,
            });
            let head = format!("step {} thinking {}", prose(step.texts()), prose(reasoning));
            [head]
                .into_iter()
                .chain(step.calls().flat_map(traffic))
                .chain(step.interrupted.then(|| "stop".into()))
                .collect()
        }
    }
}

fn traffic(call: &Call) -> [String; 2] {
    let what = match call.native_action().cloned() {
        Some(mut action) => {
            // It changes nothing: some tools have no place for one, and others need one.
            action.remove(Param::Description);
            format!("{:?} {:?}", action.kind, action.args())
        }
        None => format!(
            "{} {:?}",
            call.name,
            call.args.parse::<serde_json::Value>().unwrap().to_string()
        ),
    };
    let result = call.result.as_ref().map(|result| {
        // Only a terminal shows an exit code, and it shows one always: 0 or 1 where the source had none.
        let code = call
            .native_action()
            .filter(|action| action.kind == ToolKind::Shell)
            .map(|_| result.exit_status());
        format!(
            "{:?} failed={} exit={code:?} {:?}",
            result.text,
            result.is_error,
            images(&result.files)
        )
    });
    [
        format!("call {} {what}", call.id),
        format!("result of {:?} {}", call.name, result.unwrap_or_default()),
    ]
}

/// By their sizes, which differ among the generated ones. Bytes that were damaged would have none.
fn images<'a>(files: impl IntoIterator<Item = &'a File>) -> Vec<usize> {
    files
        .into_iter()
        .map(|file| imagesize::blob_size(&file.bytes().unwrap()).unwrap().width)
        .collect()
}
