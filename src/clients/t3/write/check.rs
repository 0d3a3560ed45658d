//! What the apps demand of an event. They decode the whole log when they start, and stop at the first bad payload.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::kit::rules::{Verdict, require};
use crate::clients::t3::App;
use crate::clients::t3::records::{
    ACTIVITY_APPENDED, ActivityAppended, Attachment, MESSAGE_SENT, MessageSent, PROJECT_CREATED,
    ProjectCreated, SESSION_SET, SessionSet, THREAD_CREATED, ThreadCreated,
};

pub const LONGEST_NAME: usize = 255;
const LONGEST_ATTACHMENT_ID: usize = 128;
const LARGEST_IMAGE: u64 = 10 * 1024 * 1024;

/// Why the app would not take this payload, if it would not.
pub fn payload(app: App, kind: &str, payload: &str) -> Verdict {
    let verdict = match kind {
        PROJECT_CREATED => parsed(payload).and_then(|project: ProjectCreated| {
            filled(&[
                ("id", &project.project_id),
                ("title", &project.title),
                ("folder", &project.workspace_root),
            ])
        }),
        THREAD_CREATED => parsed(payload).and_then(|thread| thread_created(app, &thread)),
        MESSAGE_SENT => parsed(payload).and_then(|sent: MessageSent| {
            filled(&[("thread", sent.thread_id), ("id", &sent.message_id)])?;
            one_of("role", sent.role, &["user", "assistant"])?;
            require(sent.text.get().starts_with('"'), "its text is not a string")?;
            sent.attachments.iter().try_for_each(attachment)
        }),
        ACTIVITY_APPENDED => parsed(payload).and_then(
            |ActivityAppended::<IgnoredAny> {
                 thread_id,
                 activity,
             }| {
                one_of(
                    "tone",
                    activity.tone,
                    &["info", "tool", "approval", "error"],
                )?;
                filled(&[
                    ("thread", thread_id),
                    ("id", &activity.id),
                    ("kind", activity.kind),
                    ("summary", &activity.summary),
                ])
            },
        ),
        SESSION_SET => parsed(payload).and_then(|SessionSet { thread_id, session }| {
            one_of("status", session.status, &["ready", "stopped"])?;
            filled(&[("thread", thread_id), ("provider", session.provider_name)])
        }),
        _ => Err("an import has no such event".into()),
    };
    verdict.map_err(|fault| format!("in {kind}, {fault}"))
}

/// Whether a payload of the app's own has the keys that we write in such an event. Its values may be of wider sets.
pub fn has_known_shape(kind: &str, payload: &str) -> bool {
    let keys: &[&str] = match kind {
        PROJECT_CREATED => &["projectId", "title", "workspaceRoot"],
        THREAD_CREATED => &["threadId", "projectId", "title", "modelSelection"],
        MESSAGE_SENT => &["threadId", "messageId", "role", "text"],
        ACTIVITY_APPENDED => &["threadId", "activity"],
        SESSION_SET => &["threadId", "session"],
        _ => return true,
    };
    parsed(payload).is_ok_and(|members: HashMap<String, IgnoredAny>| {
        keys.iter().all(|key| members.contains_key(*key))
    })
}

fn thread_created(app: App, thread: &ThreadCreated) -> Verdict {
    let selection = &thread.model_selection;
    if app == App::Synara {
        one_of(
            "provider",
            selection.provider.as_deref().unwrap_or_default(),
            &["codex", "claudeAgent"],
        )?;
    }
    filled(&[
        ("id", thread.thread_id),
        ("project", &thread.project_id),
        ("title", &thread.title),
        ("agent", selection.instance().unwrap_or_default()),
        ("model", &selection.model),
    ])
}

fn attachment(attachment: &Attachment) -> Verdict {
    let Attachment {
        id,
        name,
        mime_type,
        size_bytes,
        ..
    } = attachment;
    filled(&[("attachment's id", id), ("attachment's name", name)])?;
    let is_plain = id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require(
        is_plain && id.len() <= LONGEST_ATTACHMENT_ID,
        "an attachment's id is not legal",
    )?;
    require(
        name.encode_utf16().count() <= LONGEST_NAME,
        "an attachment's name is too long",
    )?;
    require(
        mime_type.starts_with("image/") && *size_bytes <= LARGEST_IMAGE,
        "an attachment is not a small image",
    )
}

/// Whether JavaScript's `trim` leaves nothing. Unlike Rust's, it takes a byte order mark for a space.
pub fn is_blank(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_whitespace() || character == '\u{FEFF}')
}

fn parsed<'a, T: Deserialize<'a>>(payload: &'a str) -> Result<T, String> {
    serde_json::from_str(payload).map_err(|error| error.to_string())
}

fn filled(fields: &[(&str, &str)]) -> Verdict {
    fields
        .iter()
        .find(|(_, value)| is_blank(value))
        .map_or(Ok(()), |(name, _)| Err(format!("the {name} is blank")))
}

fn one_of(name: &str, value: &str, legal: &[&str]) -> Verdict {
    require(
        legal.contains(&value),
        format_args!("the {name} is {value:?}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_payloads_that_stop_an_app_are_refused() {
        let message = r#"{"threadId":"t","messageId":"m","role":"tool","text":"","turnId":null,"streaming":false,
            "createdAt":"","updatedAt":""}"#;
        assert_eq!(
            payload(App::T3, MESSAGE_SENT, message).unwrap_err(),
            "in thread.message-sent, the role is \"tool\""
        );
        assert_eq!(
            payload(App::T3, MESSAGE_SENT, &message.replace("tool", "user")),
            Ok(())
        );
        assert!(
            payload(
                App::T3,
                THREAD_CREATED,
                r#"{"threadId":"t","modelSelection":null}"#
            )
            .is_err()
        );
        assert!(payload(App::Synara, "thread.turn-start-requested", "{}").is_err());
    }
}
