//! The rules by which Codex lists, shows and resumes a rollout.

use std::collections::{BTreeSet, HashSet};

use super::records::{Channel, Record, Type};
use super::rollout::{Name, Rollout};
use super::write::RolloutWriter;
use crate::Result;
use crate::client::Entry;
use crate::ucf::{Note, Notes};

pub fn violations(writer: &RolloutWriter, written: &Entry) -> Result<Vec<String>> {
    let notes = &mut Notes::default();
    let Rollout { header, mut lines } = Rollout::open(&written.path, notes)?;
    let mut broken = BTreeSet::new();
    let mut require = |holds: bool, fault: &'static str| broken.extend((!holds).then_some(fault));

    let named = Name::of(&written.path).map(|name| name.thread);
    require(named.is_some() && named == header.id.as_deref(), "the file's name does not hold the thread's id");
    require(header.time.is_some() && header.cwd.is_some(), "the header lacks a time or a folder");
    require(header.provider.as_ref() == Some(&writer.provider), "the provider is not the configured one");
    let is_indexed = writer.store.thread(&written.id)?.is_some_and(|row| row.rollout == written.path);
    require(is_indexed || writer.store.state().is_none(), "the state database does not list the thread");

    let (mut ordinal, mut in_turn) = (0_u64, false);
    let (mut items, mut calls, mut unanswered) = (HashSet::new(), HashSet::new(), HashSet::new());
    while let Some(line) = lines.next(notes)? {
        for Record { ordinal: written, channel, payload, .. } in line.records(notes) {
            ordinal += 1;
            require(written.parse() == header.paginated.then_some(ordinal), "the ordinals have a gap or a repeat");
            require(channel != Channel::TurnContext, "a turn context would replace the user's model");
            match payload.kind {
                Type::TaskStarted => require(!std::mem::replace(&mut in_turn, true), "a turn does not end"),
                Type::TaskComplete | Type::TurnAborted => {
                    require(std::mem::take(&mut in_turn), "a turn does not start")
                }
                Type::ItemCompleted => {
                    require(in_turn && header.paginated, "an item is outside the turns that are shown");
                    require(items.insert(payload.item.map(|item| item.call_id())), "two items have one id");
                }
                Type::FunctionCall | Type::CustomToolCall => {
                    let id = payload.call_id();
                    require((1..=64).contains(&id.len()) && calls.insert(id.clone()), "a call id is illegal or reused");
                    unanswered.insert(id);
                }
                Type::Output => require(unanswered.remove(&payload.call_id()), "an output answers no call"),
                _ => {}
            }
        }
    }
    require(!in_turn, "a turn does not end");
    require(unanswered.is_empty(), "a call has no output");
    require(notes.count(Note::DamagedRecord) == 0, "a line is malformed");
    Ok(broken.into_iter().map(String::from).collect())
}
