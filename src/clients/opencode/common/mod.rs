//! What OpenCode and zcode have in common: the tables, the records in them, and how those map to a conversation.

pub mod check;
pub mod children;
pub mod conversation;
pub mod database;
pub mod encode;
pub mod records;
pub mod shapes;

use std::io::Read;
use std::path::Path;

use uuid::Uuid;

use crate::error::{At, Error, Result};
use crate::storage::files;
use crate::ucf::{Note, Notes};

/// The text of a file that is one JSON value. Bytes that are not UTF-8 are replaced and counted.
pub fn whole_text(path: &Path, notes: &mut Notes) -> Result<String> {
    let mut bytes = Vec::new();
    files::open(path)?.read_to_end(&mut bytes).at(path)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| {
        notes.add(Note::DamagedRecord);
        String::from_utf8_lossy(error.as_bytes()).into_owned()
    }))
}

/// A session id that the user chose: one with the client's prefix, or a UUID to make one from.
pub fn chosen_id(chosen: &str, prefix: &str, from_uuid: impl Fn(Uuid) -> String) -> Result<String> {
    let is_plain = |rest: &str| {
        !rest.is_empty()
            && rest
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
    };
    if chosen.strip_prefix(prefix).is_some_and(is_plain) {
        return Ok(chosen.into());
    }
    let refusal = |_| {
        Error::Usage(format!(
            "the id must be a UUID, or {prefix} and letters or digits; {chosen:?} is not"
        ))
    };
    Uuid::parse_str(chosen).map(from_uuid).map_err(refusal)
}
