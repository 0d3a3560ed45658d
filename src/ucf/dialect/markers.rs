//! Tells the user's words from what a harness put in the user's role.

use crate::ucf::{Author, Input, Note, Notes, Part, Text, Timestamp};

/// How a client marks text that is not the user's. Marks are matched against [`Text::escaped`].
pub struct Markers {
    /// Openings of instructions and environment reports. The target adds its own, so these are dropped.
    pub boilerplate: &'static [&'static str],
    /// Openings of text that the model needed, with its author. It stays, but opens no turn.
    pub context: &'static [(&'static str, Author)],
    /// What comes before and after the user's own words, in a prompt that the client wrapped. The end may be empty.
    pub wrappers: &'static [(&'static str, &'static str)],
}

/// Whose a text in the user's role is.
#[derive(Debug, PartialEq, Eq)]
pub enum Authorship {
    /// Part of the conversation, without its wrapper.
    Said(Author, Text),
    /// The harness's standing instructions.
    Boilerplate,
}

/// How chatport marks context in a target that has no field for the author.
const OWN_TAGS: [(Author, &str, &str); 2] = [
    (Author::Harness, "<imported_context>", "</imported_context>"),
    (Author::Subagent, "<subagent_report>", "</subagent_report>"),
];

impl Markers {
    /// For a client that labels every message with its author.
    pub const NONE: Self = Self {
        boilerplate: &[],
        context: &[],
        wrappers: &[],
    };

    /// Marks `text` so that [`classify`](Self::classify) finds its author again.
    pub fn mark(author: Author, text: &Text) -> Text {
        let tags = OWN_TAGS.iter().find(|(marked, ..)| *marked == author);
        tags.map_or_else(
            || text.clone(),
            |(_, open, close)| text.wrapped(open, close),
        )
    }

    /// Says whose a text is.
    pub fn classify(&self, text: Text) -> Authorship {
        let opening = text.opening();
        for (author, open, close) in OWN_TAGS {
            if let Some(body) = opening
                .strip_prefix(open)
                .and_then(|rest| rest.strip_suffix(close))
            {
                return Authorship::Said(author, Text::from_escaped(&[body]));
            }
        }
        if self
            .boilerplate
            .iter()
            .any(|mark| opening.starts_with(mark))
        {
            return Authorship::Boilerplate;
        }
        if let Some((_, author)) = self
            .context
            .iter()
            .find(|(mark, _)| opening.starts_with(mark))
        {
            return Authorship::Said(*author, text);
        }
        let body = self.wrappers.iter().find_map(|(open, close)| {
            let (_, rest) = opening.split_once(open)?;
            Some(Text::from(
                Text::from_escaped(&[&rest[..rest.rfind(close)?]])
                    .decode()
                    .trim(),
            ))
        });
        Authorship::Said(Author::Human, body.unwrap_or(text))
    }

    /// Sorts the parts of one message in the user's role into an input for each author, in order of appearance.
    /// Attachments go with the text before them.
    pub fn split_by_author(
        &self,
        time: Option<Timestamp>,
        parts: Vec<Part>,
        notes: &mut Notes,
    ) -> Vec<Input> {
        let mut inputs: Vec<Input> = Vec::new();
        let mut author = Author::Human;
        for part in parts {
            let part = match part {
                Part::File(_) => part,
                Part::Text(text) => match self.classify(text) {
                    Authorship::Said(by, text) => {
                        author = by;
                        Part::Text(text)
                    }
                    Authorship::Boilerplate => {
                        notes.add(Note::InjectedText);
                        continue;
                    }
                },
            };
            match inputs.iter_mut().find(|input| input.author == author) {
                Some(input) => input.parts.push(part),
                None => inputs.push(Input {
                    author,
                    time,
                    parts: vec![part],
                }),
            }
        }
        inputs
    }
}

/// The text in the first element of this name, for the harnesses that escape what they wrap as XML does.
pub fn element(xml: &str, name: &str) -> Option<Text> {
    let (inside, _) = xml
        .split_once(&format!("<{name}>"))?
        .1
        .split_once(&format!("</{name}>"))?;
    Some(
        inside
            .trim()
            .replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&")
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKERS: Markers = Markers {
        boilerplate: &["<env>"],
        context: &[("<shell>", Author::Harness)],
        wrappers: &[("<q>", "</q>")],
    };

    #[test]
    fn one_message_is_sorted_part_by_part() {
        let parts = [
            "\n<env>x</env>",
            "<shell>ls</shell>",
            "note\n<q>\nWhy?\n</q>",
            "what is <env>?",
        ];
        let mut notes = Notes::default();
        let inputs = MARKERS.split_by_author(
            None,
            parts.map(|text| Part::Text(text.into())).into(),
            &mut notes,
        );
        let said: Vec<_> = inputs
            .iter()
            .map(|input| (input.author, input.text().to_string()))
            .collect();
        assert_eq!(
            said,
            [
                (Author::Harness, "<shell>ls</shell>".into()),
                (Author::Human, "Why?\n\nwhat is <env>?".into())
            ]
        );
        assert_eq!(notes.count(Note::InjectedText), 1);
    }

    #[test]
    fn marked_text_gets_its_author_back() {
        let marked = Markers::mark(Author::Subagent, &"two lines".into());
        assert_eq!(
            Markers::NONE.classify(marked),
            Authorship::Said(Author::Subagent, "two lines".into())
        );
    }
}
