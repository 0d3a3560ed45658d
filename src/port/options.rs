//! What the user chose about a port.

use crate::client::WriteOptions;
use crate::export::Reasoning;
use crate::passes::{History, Keep};

/// Everything about a port but its two ends. The default is what the command line does with no flags.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which part of the conversation is ported.
    pub history: History,
    /// Whether credentials are replaced. By default they are, except within one client.
    pub redact: Option<bool>,
    /// Where the project is on this machine. The first rule that applies wins.
    pub cwd: Vec<CwdRule>,
    /// The title, instead of the source's.
    pub title: Option<String>,
    /// The id, instead of a derived one.
    pub id: Option<String>,
    /// Choices that concern the target's writer.
    pub write: WriteOptions,
    /// Whether exports for people include reasoning.
    pub reasoning: bool,
    /// Consent to write into a store for which [`Target::needs_consent`](super::Target::needs_consent).
    pub force: bool,
    /// Never replace an output file.
    pub keep_existing: bool,
    /// Make a fresh copy even if there is one.
    pub again: bool,
    /// Plan, and write nothing.
    pub dry_run: bool,
    /// Read the result back and check it.
    pub validate: bool,
}

/// Gives sessions another project folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CwdRule {
    /// The leading folders to replace. With none, the whole path is.
    pub old: Option<String>,
    /// What takes their place.
    pub new: String,
}

impl CwdRule {
    pub(crate) fn apply(&self, cwd: Option<&str>) -> Option<String> {
        const SEPARATORS: [char; 2] = ['/', '\\'];
        let Some(old) = &self.old else {
            return Some(self.new.clone());
        };
        let rest = cwd?.strip_prefix(old.trim_end_matches(SEPARATORS))?;
        let path: std::path::PathBuf = [self.new.as_str()]
            .into_iter()
            .chain(rest.split(SEPARATORS))
            .collect();
        let path: std::path::PathBuf = path.components().collect();
        (rest.is_empty() || rest.starts_with(SEPARATORS))
            .then(|| path.to_string_lossy().into_owned())
    }
}

impl Options {
    pub(super) fn shown_reasoning(&self) -> Reasoning {
        if self.reasoning {
            Reasoning::Shown
        } else {
            Reasoning::Hidden
        }
    }

    /// The folder that the rules give a session that ran in `cwd`.
    pub(super) fn moved_cwd(&self, cwd: Option<&str>) -> Option<String> {
        self.cwd.iter().find_map(|rule| rule.apply(cwd))
    }

    /// Whether nothing asks for a copy of its own.
    pub(super) fn is_plain(&self) -> bool {
        !self.again && self.cwd.is_empty() && self.identity(None).is_empty()
    }

    /// Whether the rules depend on where a session ran.
    pub(super) fn goes_by_cwd(&self) -> bool {
        self.cwd.iter().any(|rule| rule.old.is_some())
    }

    /// The options that shape a copy, as they enter its id. Changing a spelling here duplicates every such copy.
    pub(super) fn identity(&self, cwd: Option<&str>) -> String {
        let History {
            keep,
            from_turn,
            to_turn,
            last_turns,
            max_tokens,
            no_tools,
        } = self.history;
        let keep = match keep {
            Keep::Checkpoints => None,
            Keep::Full => Some("full"),
            Keep::Tail => Some("tail"),
            Keep::Summary => Some("summary"),
        };
        let flags = [
            ("keep", keep.map(String::from)),
            (
                "from-turn",
                from_turn
                    .filter(|&skipped| skipped > 0)
                    .map(|turns| turns.to_string()),
            ),
            ("to-turn", to_turn.map(|turn| turn.to_string())),
            ("no-tools", no_tools.then(String::new)),
            ("last-turns", last_turns.map(|turns| turns.to_string())),
            ("max-tokens", max_tokens.map(|tokens| tokens.to_string())),
            ("redact", self.redact.map(|redact| redact.to_string())),
            ("reasoning", self.reasoning.then(String::new)),
            ("cwd", self.moved_cwd(cwd)),
            ("title", self.title.clone()),
            ("id", self.id.clone()),
            ("model", self.write.model.clone()),
        ];
        let mut choices = self.write.choices.clone();
        choices.sort_by_key(|(option, _)| option.name);
        let given = flags
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let chosen = choices.into_iter().map(|(option, value)| {
            (
                option.name,
                option.value(&value).map_or(value, |known| known.key.into()),
            )
        });
        given
            .chain(chosen)
            .map(|(name, value)| format!("\n{name}={value}"))
            .collect()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_replaced_by_whole_folders() {
        let rule = |old: &str| CwdRule {
            old: Some(old.into()),
            new: "/home/dev".into(),
        };
        assert_eq!(
            rule("/Users/a/").apply(Some("/Users/a/shop")).unwrap(),
            "/home/dev/shop"
        );
        assert_eq!(
            rule("/Users/a").apply(Some("/Users/a")).unwrap(),
            "/home/dev"
        );
        assert_eq!(
            rule(r"C:\dev").apply(Some(r"C:\dev\shop\api")).unwrap(),
            "/home/dev/shop/api"
        );
        assert_eq!(rule("/Users/a").apply(Some("/Users/ann/shop")), None);
    }
}
