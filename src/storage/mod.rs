//! Files, JSON lines and SQLite, and the [`Plan`](plan::Plan) in which a writer says what to put there.

pub mod background_writer;
pub mod files;
pub mod jsonl;
pub mod plan;
pub mod prefilter;
pub mod process;
pub mod sqlite;
