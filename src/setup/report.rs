//! What a plan tells its user.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::{Kind, Obstacle, Scope, Topic};

/// A server, skill, command or subagent, and what becomes of it.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// What it is in the source.
    pub kind: Kind,
    /// Its name there.
    pub name: String,
    /// Where it applies.
    pub scope: Scope,
    /// The file that defines it; if only a copy is left, that one.
    pub path: PathBuf,
    /// What becomes of it.
    pub fate: Fate,
    /// How the target's differs, and what to do about that.
    pub notes: Vec<String>,
}

/// What becomes of an item.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    /// The target loads it, or one like it, without help.
    AlreadyRead,
    /// It is written to this file.
    CarriedTo(PathBuf),
    /// The copy that an earlier run wrote to this file stays as it is.
    UnchangedIn(PathBuf),
    /// Its copy is taken out.
    Removed,
    /// Nothing is written for it.
    #[serde(serialize_with = "explained")]
    LeftBehind(Obstacle),
}

fn explained<S: Serializer>(obstacle: &Obstacle, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Explained<'a> {
        #[serde(flatten)]
        obstacle: &'a Obstacle,
        reason: String,
        advice: &'static str,
    }
    Explained {
        obstacle,
        reason: obstacle.to_string(),
        advice: obstacle.advice(),
    }
    .serialize(serializer)
}

/// Settings that are never carried.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ByHand {
    /// What they are about.
    pub topic: Topic,
    /// Their file or folder.
    pub path: PathBuf,
    /// What to do instead.
    pub advice: &'static str,
}
