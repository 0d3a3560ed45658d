//! The window of the model that a session resumes on. DSH notes it in the log before a session's first request.

use std::cmp::Reverse;
use std::path::Path;

use serde::Deserialize;

use crate::Result;
use crate::client::{Basis, Store, Window};
use crate::clients::dsh::settings::OFFICIAL;
use crate::storage::files;
use crate::storage::jsonl::{self, Lines};
use crate::ucf::Notes;

const OFFICIAL_MODEL: &str = "deepseek-flash";
/// How much of its own models' window DSH keeps free. It sends an import's first request whole.
const KEPT_FREE: usize = 321_536;
const RECENT_SESSIONS: usize = 20;
const OPENING_LINES: usize = 40;

#[derive(Deserialize)]
struct Event {
    data: Context,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context {
    provider: String,
    model: String,
    context_window: usize,
}

pub fn of(store: &dyn Store, provider: &str, model: Option<&str>) -> Result<Window> {
    let is_official = provider == OFFICIAL;
    let mut entries = if store.exists() {
        store.entries()?
    } else {
        Vec::new()
    };
    entries.sort_by_cached_key(|entry| Reverse(files::modified(&entry.path)));
    let mut recent = entries
        .iter()
        .take(RECENT_SESSIONS)
        .filter_map(|entry| first_context(&entry.path));
    let is_wanted = |context: &Context| {
        context.provider == provider && model.is_none_or(|model| model == context.model)
    };
    let mut window = match recent.find(is_wanted) {
        Some(context) => Window::of(Some(&context.model))
            .sized(Some(context.context_window), Basis::RecentSession),
        None => Window::of(model.or(is_official.then_some(OFFICIAL_MODEL))),
    };
    window.compacts_at = (window.tokens > 2 * KEPT_FREE).then(|| window.tokens - KEPT_FREE);
    Ok(window)
}

fn first_context(log: &Path) -> Option<Context> {
    let mut lines = Lines::open(log).ok()?;
    for _ in 0..OPENING_LINES {
        let line = lines.next(&mut Notes::default()).ok()??;
        if line.as_str().starts_with(r#"{"type":"request/context""#) {
            return Some(jsonl::leading::<Event>(line.as_str())?.data);
        }
    }
    None
}
