//! A subagent's definition, whatever client it is for.

use std::collections::BTreeSet;

use super::{Obstacle, Page, Rules};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subagent {
    /// `None` if its file names it.
    pub name: Option<String>,
    pub description: String,
    pub prompt: String,
    /// All that it may do; `None` if it has no limits.
    pub abilities: Option<BTreeSet<Ability>>,
    /// The names of its settings and tools that mean something only to its own client.
    pub other_settings: Vec<String>,
}

/// What a tool lets a subagent do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ability {
    Read,
    Grep,
    Glob,
    /// Change files, and make them.
    Edit,
    Shell,
    Fetch,
    WebSearch,
}

pub struct SubagentFormat {
    pub extension: &'static str,
    pub read: fn(&str) -> Result<Subagent, Obstacle>,
    /// Takes the name that it is to have, and the client's own rules.
    pub write: fn(&str, &Subagent, &Rules) -> Result<String, Obstacle>,
    /// The client's own agents, which a file of that name would replace.
    pub built_in: &'static [&'static str],
}

/// A client's tools.
pub struct ToolNames(pub &'static [(&'static str, Ability)]);

impl ToolNames {
    pub fn ability(&self, tool: &str) -> Option<Ability> {
        self.0
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(tool))
            .map(|&(_, ability)| ability)
    }

    pub fn of(&self, abilities: &BTreeSet<Ability>) -> Vec<&'static str> {
        self.0
            .iter()
            .filter(|(_, ability)| abilities.contains(ability))
            .map(|&(name, _)| name)
            .collect()
    }
}

impl Subagent {
    /// Reads the usual Markdown, with `tools` and `disallowedTools`. Any of the `limits` among its keys stops it.
    pub fn from_page(mut page: Page, tools: &ToolNames, limits: &[&str]) -> Result<Self, Obstacle> {
        if let Some(key) = limits.iter().find(|key| page.text(key).is_some()) {
            return Err(Obstacle::Limits((*key).into()));
        }
        let mut subagent = Self {
            name: page.take_text("name"),
            description: page.take_text("description").unwrap_or_default(),
            ..Self::default()
        };
        let allowed = page.take_list("tools").filter(|names| *names != ["*"]);
        let denied = page.take_list("disallowedTools").unwrap_or_default();
        subagent.limit(tools, allowed, &denied);
        subagent.other_settings.extend(page.keys());
        subagent.prompt = page.body;
        Ok(subagent)
    }

    /// Whatever is not understood is taken away, so that the result never allows more.
    pub fn limit(&mut self, tools: &ToolNames, allowed: Option<Vec<String>>, denied: &[String]) {
        let mut abilities: BTreeSet<Ability> = match allowed {
            None if denied.is_empty() => return,
            None => {
                self.other_settings
                    .push("tools other than the common ones".into());
                tools.0.iter().map(|&(_, ability)| ability).collect()
            }
            Some(names) => {
                let unknown = names.iter().filter(|name| tools.ability(name).is_none());
                self.other_settings
                    .extend(unknown.map(|name| format!("the tool {name}")));
                names
                    .iter()
                    .filter_map(|name| tools.ability(name))
                    .collect()
            }
        };
        for rule in denied {
            // A rule may be about some uses of a tool, or about many tools.
            let name = rule
                .split(['(', '*'])
                .next()
                .unwrap_or_default()
                .to_lowercase();
            let is_denied =
                |tool: &str| tool == name || rule.ends_with('*') && tool.starts_with(&name);
            for (_, ability) in tools
                .0
                .iter()
                .filter(|(tool, _)| is_denied(&tool.to_lowercase()))
            {
                abilities.remove(ability);
            }
        }
        self.abilities = Some(abilities);
    }

    /// The usual Markdown, with no word of tools.
    pub fn page(&self, name: &str) -> Page {
        let mut page = Page::new(&self.prompt);
        page.set("name", name);
        page.set("description", self.description.as_str());
        page
    }

    /// The names of its tools, if it has limits. No client is given an empty list, which some take for all.
    pub fn tools(&self, names: &ToolNames) -> Result<Option<Vec<&'static str>>, Obstacle> {
        match self.abilities.as_ref().map(|abilities| names.of(abilities)) {
            Some(tools) if tools.is_empty() => Err(Obstacle::Limits("tools".into())),
            tools => Ok(tools),
        }
    }
}
