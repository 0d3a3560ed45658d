//! The notice that tells a model that its conversation has moved. No screen shows it, and every read drops it.

use super::{Author, Input, Text, Timestamp};

const OPENING: &str = "<conversation_moved>";

/// What changed in a move.
pub struct Move<'a> {
    /// The agent that it was in, if that was another.
    pub from: Option<&'a str>,
    /// The project's old and new folder, if they differ.
    pub folders: Option<(&'a str, &'a str)>,
    /// What names the copy on the command line.
    pub name: &'a str,
}

impl Move<'_> {
    /// The notice, unless nothing changed.
    pub fn notice(&self, time: Option<Timestamp>) -> Option<Input> {
        let agent = self.from.map(|agent| {
            format!(
                "At this point the conversation was moved here from {agent}. Earlier calls may name tools that you do \
                 not have: use your own. "
            )
        });
        let folder = self.folders.map(|(old, new)| {
            format!("The project was in {old} until now, and is in {new} from here on. ")
        });
        let changes: String = agent.into_iter().chain(folder).collect();
        let text = format!(
            "{OPENING}\n{changes}{} Do not reply to this notice.\n</conversation_moved>",
            how_to_read(self.name)
        );
        (!changes.is_empty()).then(|| Input::new(Author::Harness, time, text))
    }
}

/// Tells a model how to get at all of a session.
pub fn how_to_read(name: &str) -> String {
    let name = shlex::try_quote(name).unwrap_or_default();
    format!(
        "`chatport show {name}` prints the whole log; `--turns A..B` picks a part, and `--full` adds the tools' output."
    )
}

/// Whether a text of the harness's is such a notice.
pub fn is_notice_text(text: &Text) -> bool {
    text.opening().starts_with(OPENING)
}

/// Whether an input is such a notice.
pub fn is_notice(input: &Input) -> bool {
    input.author == Author::Harness && input.texts().any(is_notice_text)
}
