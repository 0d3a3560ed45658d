//! The Unified Chat Format: the one model that every client is read into and written from.
//!
//! A [`Session`] is a list of [`Message`]s: an [`Input`] in the user's role, a [`Step`] of the model with its
//! [`Call`]s and their results, or a [`Compaction`]. Long strings are [`Text`], which stays JSON-escaped until
//! something needs its characters. Whatever is dropped or altered on the way is counted in [`Notes`].

mod action;
mod call;
mod delegations;
pub mod dialect;
pub(crate) mod diff;
mod file;
mod id;
pub mod json;
mod message;
pub(crate) mod moved;
mod notes;
pub mod patch;
mod raw;
mod ready;
mod session;
mod text;
mod time;
pub mod title;
pub(crate) mod tokens;
mod transcript;

pub use action::{Action, ArgValue, Choice, Param, Question, Todo, TodoStatus, ToolKind};
pub use call::{Call, Diff, ToolResult};
pub(crate) use delegations::Delegations;
pub use file::File;
pub(crate) use id::derived_id;
pub use message::{Author, Block, Compaction, Input, Message, Part, Step, Usage};
pub use notes::{Note, Notes};
pub use raw::{Json, Raw};
pub use ready::Ready;
pub use session::{Counts, Session};
pub(crate) use text::words;
pub use text::{Text, line_ends};
pub use time::{RawTime, Timestamp};
pub use transcript::Transcript;
