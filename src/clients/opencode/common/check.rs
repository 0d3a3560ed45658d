//! The rules that a stored session must keep for its client to show and resume it.

use super::records::{PartKind, Record, Role};
use crate::client::kit::rules::Rules;
use crate::ucf::Timestamp;

pub fn violations(records: &[Record], now: Timestamp, rules: &mut Rules) {
    let mut last_user = None;
    for (position, Record { info, parts }) in records.iter().enumerate() {
        let previous = records[..position].last().map(|record| &record.info);
        let is_reply = info.role == Role::Assistant;
        let is_marker = !is_reply
            && info.summary.0.is_none()
            && parts.iter().any(|part| part.kind == PartKind::Compaction);
        let is_summarized = records
            .get(position + 1)
            .is_some_and(|next| next.info.is_summary());
        let mut states = parts.iter().filter_map(|part| part.state.as_deref());
        let faults = [
            (!info.id.starts_with("msg"), "has an id without `msg`"),
            (
                previous.is_some_and(|previous| previous.id >= info.id),
                "has an id that does not ascend",
            ),
            (
                info.created().time.is_none_or(|time| time > now),
                "has no time, or one in the future",
            ),
            (
                parts.iter().any(|part| part.kind == PartKind::Unknown),
                "has a part of an unknown type",
            ),
            (
                is_reply && info.parent.get() != last_user,
                "does not name the user message that it answers",
            ),
            (
                is_reply && (info.tokens.0.is_none() || info.finish.0.is_none()),
                "lacks `tokens` or `finish`",
            ),
            (
                is_marker && !is_summarized,
                "asks for a summary that does not follow",
            ),
            (
                states.any(|state| {
                    state.time.0.is_none() || !state.input.as_ref().is_some_and(|i| i.is_object())
                }),
                "has a call without times, or whose input is not an object",
            ),
        ];
        for (is_broken, fault) in faults {
            rules.require(!is_broken, format_args!("message {} {fault}", info.id));
        }
        if !is_reply {
            last_user = Some(&info.id);
        }
    }
}
