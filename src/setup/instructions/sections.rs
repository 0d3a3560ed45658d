//! A block's body: lines that import, and then a section for each file that was copied.
//!
//! A copy may have become the only one, as when its source is deleted or turned into an import of the target's file. So
//! a section gives way only to a newer copy of the same file.

const HEADING: &str = "Copied from `";

#[derive(Default)]
pub struct Body {
    pub imports: Vec<String>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: String,
    pub text: String,
}

impl Section {
    pub fn copy(label: &str, text: &str) -> Self {
        Self {
            heading: format!("{HEADING}{label}`:"),
            text: text.into(),
        }
    }

    /// A file that imports the block may have handed its text over to it, so what is left in it replaces no earlier copy.
    pub fn copy_of_importer(label: &str, text: &str) -> Self {
        Self {
            heading: format!("{HEADING}{label}`, which imports this file:"),
            text: text.into(),
        }
    }

    /// The file that it was copied from.
    pub fn label(&self) -> &str {
        self.heading.split('`').nth(1).unwrap_or_default()
    }
}

impl Body {
    pub fn parse(body: &str) -> Self {
        let mut parsed = Self::default();
        for line in body.lines() {
            match parsed.sections.last_mut() {
                _ if line.starts_with(HEADING) && line.ends_with(':') => {
                    parsed.sections.push(Section {
                        heading: line.into(),
                        text: String::new(),
                    });
                }
                Some(section) => section.text.extend([line, "\n"]),
                None if line.trim().is_empty() => {}
                None => parsed.imports.push(line.into()),
            }
        }
        for section in &mut parsed.sections {
            section.text = section.text.trim_matches('\n').into();
        }
        parsed
    }

    /// Takes over the sections of `old` that nothing here replaces, unless their text is here or in `elsewhere`. Gives
    /// how many they are; they come first.
    pub fn keep_orphans(&mut self, old: Self, elsewhere: &str) -> usize {
        let new = Self::parse(&self.render());
        let is_safe = |old: &Section| {
            let is_replaced =
                |new: &Section| new.heading == old.heading || has_lines(&new.text, &old.text);
            new.sections.iter().any(is_replaced) || has_lines(elsewhere, &old.text)
        };
        let orphans: Vec<Section> = old
            .sections
            .into_iter()
            .filter(|section| !is_safe(section))
            .collect();
        let count = orphans.len();
        self.sections.splice(..0, orphans);
        count
    }

    pub fn render(&self) -> String {
        let sections = self
            .sections
            .iter()
            .map(|Section { heading, text }| format!("{heading}\n\n{text}"));
        self.imports
            .iter()
            .cloned()
            .chain(sections)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// Whether `part` stands in `text` as whole lines.
pub fn has_lines(text: &str, part: &str) -> bool {
    text.match_indices(part).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + part.len()..];
        (before.is_empty() || before.ends_with('\n'))
            && (after.is_empty() || after.starts_with('\n'))
    })
}
