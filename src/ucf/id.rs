//! Ids that are the same on every run.

use uuid::Uuid;

/// An id for a part of something, such as a session's child or message. Stored copies go by these, so they never change.
pub fn derived_id(whole: &str, part: impl std::fmt::Display) -> Uuid {
    const NAMESPACE: Uuid = uuid::uuid!("6f1c8a52-3d0e-4b7a-9c41-2e5d7b9a0c63");
    Uuid::new_v5(&NAMESPACE, format!("{whole}\n{part}").as_bytes())
}
