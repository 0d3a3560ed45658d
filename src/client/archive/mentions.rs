//! Finds the names of the files that a session refers to, without parsing it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use memchr::memmem;

use crate::storage::jsonl::Lines;

/// The run of letters, digits, `-` and `_` behind each `marker`.
pub fn words_after<'a>(bytes: &'a [u8], marker: &'a str) -> impl Iterator<Item = String> {
    let word = |start: usize| -> String {
        let rest = bytes[start + marker.len()..].iter();
        rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
            .map(|&byte| char::from(byte))
            .collect()
    };
    memmem::find_iter(bytes, marker)
        .map(word)
        .filter(|word| !word.is_empty())
}

/// The same in logs, each as far as it can be read: a running client may have left half a frame at its end.
pub fn mentioned_in_logs(files: &[PathBuf], marker: &str) -> BTreeSet<String> {
    let is_log = |path: &&PathBuf| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().contains(".jsonl"))
    };
    let mut words = BTreeSet::new();
    for mut lines in files
        .iter()
        .filter(is_log)
        .filter_map(|log| Lines::open(log).ok())
    {
        while let Ok(Some(block)) = lines.next_block() {
            words.extend(words_after(block, marker));
        }
    }
    words
}
