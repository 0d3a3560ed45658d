//! Markdown with a YAML header: a skill, a command or a subagent.

use serde_norway::{Mapping, Value as Yaml};

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub header: Mapping,
    pub body: String,
    /// Whether the header is not quite YAML, which only some clients forgive.
    pub is_loose: bool,
}

impl Page {
    /// The text has plain line ends.
    pub fn parse(text: &str) -> Self {
        let lines: Vec<&str> = text
            .lines()
            .skip_while(|line| line.trim().is_empty())
            .collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let end = lines
            .first()
            .filter(|line| is_fence(line))
            .and_then(|_| lines[1..].iter().position(is_fence));
        let (header, body) = end.map_or((&[][..], &lines[..]), |end| {
            (&lines[1..=end], &lines[end + 2..])
        });
        let strict = serde_norway::from_str::<Option<Mapping>>(&header.join("\n"));
        Self {
            is_loose: strict.is_err(),
            header: strict.map_or_else(|_| loose(header), Option::unwrap_or_default),
            body: body.join("\n").trim_start_matches('\n').trim_end().into(),
        }
    }

    pub fn new(body: &str) -> Self {
        Self {
            body: body.into(),
            ..Self::default()
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Yaml>) {
        self.header.insert(key.into(), value.into());
    }

    pub fn take(&mut self, key: &str) -> Option<Yaml> {
        self.header
            .shift_remove(key)
            .filter(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.header
            .get(key)
            .map(plain)
            .filter(|text| !text.is_empty())
    }

    pub fn take_text(&mut self, key: &str) -> Option<String> {
        let text = self.text(key);
        self.take(key);
        text
    }

    pub fn take_flag(&mut self, key: &str) -> Option<bool> {
        self.take_text(key)
            .map(|text| !["false", "no", "off", "0"].contains(&text.to_lowercase().as_str()))
    }

    /// A list, be it YAML's or a text with commas or spaces. Those inside brackets part nothing.
    pub fn take_list(&mut self, key: &str) -> Option<Vec<String>> {
        let mut depth = 0;
        let parts = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth <= 0 && (c == ',' || c.is_whitespace())
        };
        Some(match self.take(key)? {
            Yaml::Sequence(items) => items.iter().map(plain).collect(),
            other => plain(&other)
                .split(parts)
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect(),
        })
    }

    pub fn keys(&self) -> Vec<String> {
        self.header.keys().map(plain).collect()
    }

    pub fn render(&self) -> String {
        match serde_norway::to_string(&self.header) {
            Ok(header) if !self.header.is_empty() => format!("---\n{header}---\n\n{}\n", self.body),
            _ => format!("{}\n", self.body),
        }
    }
}

/// A value as it was typed: `argument-hint: [file]` is meant as text.
fn plain(value: &Yaml) -> String {
    match value {
        Yaml::Null => String::new(),
        Yaml::String(text) => text.trim().into(),
        Yaml::Sequence(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(plain)).join(", "))
        }
        other => serde_norway::to_string(other)
            .unwrap_or_default()
            .trim()
            .into(),
    }
}

/// Each key by itself, and as plain text if it is no YAML.
fn loose(lines: &[&str]) -> Mapping {
    let starts_member = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| {
            key.starts_with(char::is_alphabetic)
                && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        })
    };
    let mut header = Mapping::new();
    for member in lines
        .chunk_by(|_, next| !starts_member(next))
        .map(|lines| lines.join("\n"))
    {
        match (
            serde_norway::from_str::<Mapping>(&member),
            member.split_once(':'),
        ) {
            (Ok(parsed), _) => header.extend(parsed),
            (Err(_), Some((key, text))) => {
                drop(header.insert(key.trim().into(), text.trim().into()))
            }
            (Err(_), None) => {}
        }
    }
    header
}
