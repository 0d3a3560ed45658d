//! What the entries that are appended to a log have to know of it.

use std::collections::BTreeSet;
use std::path::Path;

use super::items::Mapper;
use super::records::{Record, Role, Type};
use super::summary::Head;
use super::tree::Tree;
use crate::Result;
use crate::clients::pi::{Flavor, IMPORTED, VERSION};
use crate::storage::jsonl::Lines;
use crate::ucf::Notes;

pub struct End {
    /// The id of the entry that the conversation stands at.
    pub leaf: String,
    /// The model that pi resumes it on, as `provider/id`.
    pub model: Option<String>,
    /// The ids that are numbers.
    taken: BTreeSet<u32>,
}

impl End {
    /// `None` for a log of another version, and one that ends in a step back.
    pub fn of(flavor: Flavor, path: &Path) -> Result<Option<Self>> {
        let notes = &mut Notes::default();
        let mut head = Head::default();
        let mut tree = Tree::default();
        let mut model = None;
        let mut has_stepped_back = false;
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next(notes)? {
            for record in line
                .records::<Record>(notes)
                .filter_map(|record| head.absorb(record))
            {
                model = model_of(&record).or(model);
                if !record.is_aside() {
                    has_stepped_back = record.kind == Some(Type::Leaf);
                }
                tree.push(
                    record,
                    &mut Mapper {
                        flavor,
                        is_child: false,
                        notes,
                    },
                );
            }
        }
        let leaf = tree
            .leaf_id()
            .filter(|_| head.version == Some(VERSION) && !has_stepped_back);
        Ok(leaf.map(|leaf| Self {
            leaf: leaf.into(),
            model,
            taken: tree
                .ids()
                .filter_map(|id| u32::from_str_radix(id, 16).ok())
                .collect(),
        }))
    }

    /// The lowest number after which so many ids are free.
    pub fn free_ids(&self, count: u32) -> u32 {
        let mut candidates = [0].into_iter().chain(self.taken.iter().copied());
        let is_free = |last: &u32| {
            let range = last.saturating_add(1)..=last.saturating_add(count);
            self.taken.range(range).next().is_none()
        };
        candidates.find(is_free).unwrap_or_default()
    }
}

fn model_of(record: &Record) -> Option<String> {
    let (provider, model) = match &record.message {
        Some(answer) if answer.role == Role::Assistant => (answer.provider, answer.model.0.clone()),
        None if record.kind == Some(Type::ModelChange) => {
            (record.provider, record.model_id.string())
        }
        _ => return None,
    };
    let provider = provider.string().filter(|provider| provider != IMPORTED)?;
    Some(format!("{provider}/{}", model?))
}
