//! Why an item stays behind, and what to do about it.

use serde::Serialize;

/// Why a server, skill, command or subagent is not carried. None of these holds a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "code", content = "detail", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Obstacle {
    #[error("{0}")]
    Malformed(String),
    #[error("it is another agent's, which the source only borrows")]
    Borrowed,
    #[error("the source prefers another of this name")]
    Shadowed,
    #[error("it is switched off, and the target cannot keep it so")]
    Off,
    #[error("the source has not been allowed to start it, and the target would not ask")]
    Unapproved,
    #[error("the target cannot be given its limits ({0})")]
    Limits(String),
    #[error("the target has no {0}")]
    Unsupported(&'static str),
    #[error("the target cannot fill in the variable {0} there")]
    Variable(String),
    #[error("one of its values comes from a command, a file or a script")]
    Computed,
    #[error("the target would run or expand one of its values, which is plain text in the source")]
    Misread,
    #[error("{0} holds a secret, and the copy could be shared")]
    Secret(String),
    #[error("it is private, and git would share the target's file")]
    Private,
    #[error("a link leads across the project's border")]
    LinkLeadsAway,
    #[error("it has over 1,000 files or 20 MiB")]
    TooLarge,
    #[error("the target has another of this name")]
    NameTaken,
    #[error("its copy has been changed")]
    Edited,
}

impl Obstacle {
    /// What the user can do by hand.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "mend it, and run this again",
            Self::Borrowed => "carry it from that agent",
            Self::Shadowed => "rename it if you want both",
            Self::Off => "switch it on in the source if you want it",
            Self::Unapproved => "approve it in the source, and run this again",
            Self::Limits(_) => "add it by hand, with the target's own limits",
            Self::Unsupported(_) => "look for another form of it that the target takes",
            Self::Variable(_) => "start it by a script that reads the variable, or add it by hand",
            Self::Computed => "put that value in a variable, and name the variable instead",
            Self::Misread => "add it by hand, or move that value into a script",
            Self::Secret(_) => "put the secret in a variable, and run this again",
            Self::Private => "have git ignore the target's file, and run this again",
            Self::LinkLeadsAway => "check where the link leads, and copy it by hand",
            Self::TooLarge => "link its folder by hand",
            Self::NameTaken => "rename one of them if you want both",
            Self::Edited => "delete the copy if you no longer want your changes",
        }
    }

    /// Whether an earlier copy would now allow more than the source does.
    pub(crate) fn forbids_copy(&self) -> bool {
        matches!(self, Self::Off | Self::Unapproved | Self::Limits(_))
    }
}
