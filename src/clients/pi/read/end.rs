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
        // The last entry that moved the conversation on, and the last of those that hang on it in a row.
        let mut leaf = None;
        let mut last = None;
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next(notes)? {
            for record in line
                .records::<Record>(notes)
                .filter_map(|record| head.absorb(record))
            {
                model = model_of(&record).or(model);
                if !record.is_aside() {
                    let id = record.active_leaf_id.get().or(record.id.get());
                    leaf = id.filter(|_| record.kind != Some(Type::Leaf)).cloned();
                    last.clone_from(&leaf);
                } else if record.parent_id.0 == last {
                    last = record.id.0.clone().or(last);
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
        let is_usual = head.version == Some(VERSION) && tree.leaf_id() == leaf.as_deref();
        Ok(last.filter(|_| is_usual).map(|leaf| Self {
            leaf,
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
