//! The rules by which Codex lists, shows and resumes a rollout.

use std::collections::HashSet;

use super::RolloutWriter;
use crate::Result;
use crate::client::Entry;
use crate::client::kit::rules::Rules;
use crate::clients::codex::records::{Channel, Record, Type};
use crate::clients::codex::rollout::{Name, Rollout};
use crate::ucf::{Note, Notes};

pub fn violations(writer: &RolloutWriter, written: &Entry, rules: &mut Rules) -> Result<()> {
    let notes = &mut Notes::default();
    let Rollout { header, mut lines } = Rollout::open(&written.path, notes)?;
    let named = Name::of(&written.path).map(|name| name.thread);
    rules.require(
        named.is_some() && named == header.id.as_deref(),
        "the file's name does not hold the thread's id",
    );
    rules.require(
        header.time.is_some() && header.cwd.is_some(),
        "the header lacks a time or a folder",
    );
    rules.require(
        header.provider.as_ref() == Some(&writer.provider),
        "the provider is not the configured one",
    );
    let is_indexed = writer
        .store
        .thread(&written.id)?
        .is_some_and(|row| row.rollout == written.path);
    rules.require(
        is_indexed || writer.store.state().is_none(),
        "the state database does not list the thread",
    );

    let mut ordinal = 0_u64;
    let mut in_turn = false;
    let mut items = HashSet::new();
    while let Some(line) = lines.next(notes)? {
        for Record {
            ordinal: written,
            channel,
            payload,
            ..
        } in line.records(notes)
        {
            ordinal += 1;
            rules.require(
                written.parse() == header.paginated.then_some(ordinal),
                "the ordinals have a gap or a repeat",
            );
            rules.require(
                channel != Channel::TurnContext,
                "a turn context would replace the user's model",
            );
            match payload.kind {
                Type::TaskStarted => rules.require(
                    !std::mem::replace(&mut in_turn, true),
                    "a turn does not end",
                ),
                Type::TaskComplete | Type::TurnAborted => {
                    rules.require(std::mem::take(&mut in_turn), "a turn does not start")
                }
                Type::ItemCompleted => {
                    rules.require(
                        in_turn && header.paginated,
                        "an item is outside the turns that are shown",
                    );
                    rules.require(
                        items.insert(payload.item.map(|item| item.call_id())),
                        "two items have one id",
                    );
                }
                Type::FunctionCall | Type::CustomToolCall => {
                    let id = payload.call_id();
                    rules.require(
                        (1..=64).contains(&id.len()),
                        "a call's id is empty or too long",
                    );
                    rules.call(&id);
                }
                Type::Output => rules.result(&payload.call_id()),
                _ => {}
            }
        }
    }
    rules.require(!in_turn, "a turn does not end");
    rules.require_answers();
    rules.require(notes.count(Note::DamagedRecord) == 0, "a line is malformed");
    Ok(())
}
