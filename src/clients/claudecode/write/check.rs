//! The rules whose breach the client answers by losing history in silence, or by changing the user's model.

use std::collections::HashSet;

use uuid::Uuid;

use crate::Result;
use crate::client::Entry;
use crate::client::kit::fields::Content;
use crate::client::kit::rules::Rules;
use crate::clients::claudecode::read::records::Record;
use crate::storage::jsonl::Lines;
use crate::ucf::Notes;

pub fn violations(written: &Entry, rules: &mut Rules) -> Result<()> {
    rules.require(Uuid::parse_str(&written.id).is_ok(), "the id is not a UUID");
    let notes = &mut Notes::default();
    let mut lines = Lines::open(&written.path)?;
    let mut chain = Chain::default();
    let mut ends_with_title = false;
    while let Some(line) = lines.next(notes)? {
        for record in line.records::<Record>(notes) {
            ends_with_title = record.kind.word() == "custom-title";
            if record.is_node() && !record.is_sidechain.is_true() {
                chain.check(&record, rules);
            }
        }
    }
    rules.require_answers();
    rules.require(ends_with_title, "the title is not the last line");
    Ok(())
}

#[derive(Default)]
struct Chain {
    previous: String,
    ids: HashSet<String>,
}

impl Chain {
    fn require_new(&mut self, id: &str, rules: &mut Rules) {
        rules.require(
            id.is_empty() || self.ids.insert(id.into()),
            "the id of a line or a response is used twice",
        );
    }

    fn check(&mut self, record: &Record, rules: &mut Rules) {
        rules.require(
            record.parent_uuid.word() == self.previous,
            "the lines are not one unbroken chain",
        );
        rules.require(record.timestamp.time().is_some(), "a line has no time");
        self.previous = record.uuid.word().into();
        self.require_new(record.uuid.word(), rules);
        let Some(message) = &record.message else {
            return;
        };
        rules.require(
            !message.model.exists(),
            "a reply names a model, which would replace the user's",
        );
        self.require_new(message.id.word(), rules);
        let blocks = if let Some(Content::Blocks(blocks)) = &message.content {
            &blocks[..]
        } else {
            &[]
        };
        if !blocks.iter().any(|block| block.tool_use_id.exists()) {
            rules.require_answers();
        }
        for block in blocks {
            if block.kind.word() == "tool_use" {
                rules.require(
                    block.input.source().starts_with('{'),
                    "a call's input is not an object",
                );
                rules.call(block.id.word());
            } else if block.tool_use_id.exists() {
                rules.result(block.tool_use_id.word());
            }
        }
    }
}
