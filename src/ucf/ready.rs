//! A session as a writer receives it: what the passes promise, as types.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Call, Counts, Message, Session, Timestamp, ToolResult, tokens};

/// A session, and each of its children, that has been through [`passes::for_client`](crate::passes::for_client).
///
/// Beyond what its fields say:
/// - Every message has a time, though times may step backwards.
/// - It starts with an input. No text is blank, and every step has a text or a call, unless it was interrupted.
/// - Every call has a distinct legal id, a legal name, and an [answer](Call::answer) with some text or an image. Its
///   arguments are an object, unless it is a free-form tool of the target's own. It is one of the target's tools, or
///   `foreign`.
/// - Every file is a checked image, with `data`, `media_type` and `pixels`.
/// - A compaction has a summary and keeps nothing: the model sees the last one's text and all that follows.
pub struct Ready<'a> {
    /// The client that it was read from.
    pub source: Option<&'a str>,
    /// Its title; for a child, the name of its task.
    pub title: &'a str,
    /// The project folder: absolute, with links resolved.
    pub cwd: &'a str,
    /// The git branch that was checked out.
    pub branch: Option<&'a str>,
    /// The model that it last used.
    pub model: Option<&'a str>,
    /// When it began.
    pub created_at: Timestamp,
    /// When it was last active.
    pub updated_at: Timestamp,
    /// For a child: the id of the parent's call that started it.
    pub parent_call: Option<&'a str>,
    /// The conversation, in order.
    pub messages: &'a [Message],
    /// The sessions of its subagents.
    pub children: Vec<Ready<'a>>,
    /// The positions of the children that each call started.
    started: FxHashMap<&'a str, Vec<usize>>,
    session: &'a Session,
}

impl<'a> Ready<'a> {
    /// The passes leave none of a session's title, folder and times unset.
    pub fn new(session: &'a Session) -> Self {
        let mut started: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (position, child) in session.children.iter().enumerate() {
            if let Some(call) = &child.parent_call {
                started.entry(call).or_default().push(position);
            }
        }
        Self {
            source: session.source.as_deref(),
            title: session.title.as_deref().unwrap_or_default(),
            cwd: session.cwd.as_deref().unwrap_or_default(),
            branch: session.branch.as_deref(),
            model: session.model.as_deref(),
            created_at: session.created_at.unwrap_or_default(),
            updated_at: session.updated_at.unwrap_or_default(),
            parent_call: session.parent_call.as_deref(),
            messages: &session.messages,
            children: session.children.iter().map(Self::new).collect(),
            started,
            session,
        }
    }

    /// The session itself, for an export.
    pub(crate) fn session(&self) -> &'a Session {
        self.session
    }

    /// Every call, in order. Those of children are not included.
    pub fn calls(&self) -> impl Iterator<Item = &'a Call> + use<'a> {
        self.session.calls()
    }

    /// The positions of the children that a call started.
    pub fn children_of(&self, call: &Call) -> &[usize] {
        self.started
            .get(call.id.as_str())
            .map_or(&[], Vec::as_slice)
    }

    /// The positions of the children that no call here started.
    pub fn unlinked_children(&self) -> Vec<usize> {
        let mut is_linked = vec![false; self.children.len()];
        for &position in self.calls().flat_map(|call| self.children_of(call)) {
            is_linked[position] = true;
        }
        (0..is_linked.len())
            .filter(|&position| !is_linked[position])
            .collect()
    }

    /// How much it holds.
    pub fn counts(&self) -> Counts {
        self.session.counts()
    }

    /// The size of what the model sees now.
    pub(crate) fn context_size(&self) -> tokens::Size {
        self.session
            .context()
            .into_iter()
            .map(|position| &self.messages[position])
            .collect()
    }
}

impl Call {
    pub(crate) const NO_RESULT: &str = "[No result was recorded for this call.]";

    /// Its result, or the one that a call without any is given on its way to a writer.
    pub fn answer(&self) -> &ToolResult {
        static UNANSWERED: LazyLock<ToolResult> =
            LazyLock::new(|| ToolResult::new(None, Call::NO_RESULT, true));
        self.result.as_ref().unwrap_or(&UNANSWERED)
    }
}
