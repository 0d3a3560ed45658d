//! Tool traffic that every provider accepts, in the target's own tools where they fit.

use std::collections::HashMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Origin;
use super::edits::{self, Splitter};
use crate::ucf::dialect::Toolbox;
use crate::ucf::{Call, Json, Message, Note, Notes, Session, Text};

pub(super) const MAX_RESULT_BYTES: usize = 64 * 1024;
/// Chat Completions has the lowest limit on ids, and on names.
const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;
/// The Responses API has one on the keys of arguments.
const LONGEST_KEY: usize = 256;

/// `earlier` is the session that this one is appended to, whose ids are taken.
pub(super) fn make_legal(
    session: &mut Session,
    earlier: Option<&Session>,
    tools: &Toolbox,
    origin: Origin,
    notes: &mut Notes,
) {
    let cwd = session.cwd.clone().unwrap_or_default();
    for child in &mut session.children {
        child.cwd.get_or_insert_with(|| cwd.clone());
    }
    let splitter = Splitter::new(tools, &cwd);
    let messages = session
        .messages
        .par_iter_mut()
        .with_min_len(super::MIN_SHARE);
    let splits = messages.filter_map(Message::step_mut).map(|step| {
        for call in step.calls_mut() {
            // A client stores whatever its model wrote, even arguments that its provider then refuses.
            let is_own = origin == Origin::SameClient
                && tools.knows(&call.name)
                && call.args.is_object()
                && !has_long_key(call.args.as_str());
            call.foreign = !is_own && !tools.adopt(call, &cwd);
        }
        splitter.split(step)
    });
    notes.add_many(Note::CallSplit, splits.sum());
    edits::number_parts(session);
    give_legal_ids(session, earlier, notes);
    for call in session.calls_mut() {
        if call.foreign {
            notes.add_if(Note::ForeignTool, origin == Origin::OtherClient);
            keep_as_foreign(call, notes);
        }
        give_legal_result(call, notes);
    }
}

fn is_legal_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn is_legal(word: &str, longest: usize) -> bool {
    (1..=longest).contains(&word.len()) && word.chars().all(is_legal_character)
}

/// Mistral's ids have nine letters or digits, and clients cut others down to that.
fn as_mistral_keeps(id: &str) -> [u8; 9] {
    let mut kept = id.bytes().filter(u8::is_ascii_alphanumeric);
    std::array::from_fn(|_| kept.next().unwrap_or(b'0'))
}

fn give_legal_ids(session: &mut Session, earlier: Option<&Session>, notes: &mut Notes) {
    let earlier = earlier.into_iter().flat_map(Session::calls);
    let mut taken: FxHashSet<_> = earlier.map(|call| as_mistral_keeps(&call.id)).collect();
    let faulty: Vec<bool> = session
        .calls()
        .map(|call| !is_legal(&call.id, LONGEST_ID) || !taken.insert(as_mistral_keeps(&call.id)))
        .collect();
    let fresh = (1..)
        .map(|number| format!("c{number:07}_ported"))
        .filter(|id| !taken.contains(&as_mistral_keeps(id)));
    let fresh: Vec<String> = fresh
        .take(faulty.iter().filter(|&&faulty| faulty).count())
        .collect();
    notes.add_many(Note::CallIdRewritten, fresh.len());

    // A child belongs to the first call of its id.
    let mut renamed: HashMap<String, String> = HashMap::new();
    let mut fresh = fresh.into_iter();
    let has_children = !session.children.is_empty();
    for (call, is_faulty) in session.calls_mut().zip(faulty) {
        let old = has_children.then(|| call.id.clone());
        if is_faulty && let Some(id) = fresh.next() {
            call.id = id;
        }
        if let Some(old) = old {
            renamed.entry(old).or_insert_with(|| call.id.clone());
        }
    }
    for link in session
        .children
        .iter_mut()
        .flat_map(|child| &mut child.parent_call)
    {
        if let Some(id) = renamed.get(link) {
            link.clone_from(id);
        }
    }
}

fn keep_as_foreign(call: &mut Call, notes: &mut Notes) {
    if !is_legal(&call.name, LONGEST_NAME) {
        let legal = call.name.chars().map(|character| {
            if is_legal_character(character) {
                character
            } else {
                '_'
            }
        });
        call.name = if call.name.is_empty() {
            "tool".into()
        } else {
            legal.take(LONGEST_NAME).collect()
        };
        notes.add(Note::ToolRenamed);
    }
    let is_string = call.args.as_str().starts_with('"');
    let wrapped = match !is_string && has_long_key(call.args.as_str()) {
        true => Json::object(&[("input", call.args.as_str())]),
        false if call.args.is_object() => return,
        false => Json::object(&[("input", &call.args)]),
    };
    call.args = wrapped;
    notes.add(Note::ArgumentsWrapped);
}

/// At any depth, and without parsing: a key is a string with a colon after it.
fn has_long_key(json: &str) -> bool {
    if json.len() <= LONGEST_KEY {
        return false;
    }
    let mut opened = None;
    let mut escaped = None;
    memchr::memchr2_iter(b'"', b'\\', json.as_bytes()).any(|at| {
        if escaped == Some(at) {
            false
        } else if json.as_bytes()[at] == b'\\' {
            escaped = Some(at + 1);
            false
        } else if let Some(start) = opened.take() {
            json[at + 1..].trim_start().starts_with(':')
                && json[start..at].chars().count() > LONGEST_KEY
        } else {
            opened = Some(at + 1);
            false
        }
    })
}

fn give_legal_result(call: &mut Call, notes: &mut Notes) {
    if call.result.is_none() {
        notes.add(Note::UnansweredCall);
        call.result = Some(call.answer().clone());
    }
    let Some(result) = &mut call.result else {
        return;
    };
    if result.text.is_blank() && result.files.is_empty() {
        result.text = "(no output)".into();
        notes.add(Note::EmptyResult);
    } else if result.text.is_blank() {
        // Beside an image it would be a blank text block, which Anthropic refuses.
        result.text = Text::default();
    }
    if let Some(cut) = cut_middle(&result.text) {
        result.text = cut;
        notes.add(Note::ResultCut);
    }
}

/// Keeps both ends of an oversized output: a command says what it does first, and how it went last.
fn cut_middle(output: &Text) -> Option<Text> {
    const ROOM_FOR_FRAMES: usize = 512;
    let output = (output.len() > MAX_RESULT_BYTES).then(|| output.decode())?;
    let half =
        (output.len() > MAX_RESULT_BYTES).then_some((MAX_RESULT_BYTES - ROOM_FOR_FRAMES) / 2)?;
    let head = output.floor_char_boundary(half);
    let tail = output.ceil_char_boundary(output.len() - half);
    let mark = format!(
        "\n[… chatport cut {} bytes of this output …]\n",
        tail - head
    );
    Some([&output[..head], &mark, &output[tail..]].concat().into())
}
