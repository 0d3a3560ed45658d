//! Reads instruction files, and the files that they import.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use super::discover::Found;
use super::project::{Project, has_private_name, real};
use super::{Agent, Instructions, Outcome, SkipReason, block};
use crate::error::At;
use crate::setup::inventory;
use crate::storage::files;
use crate::{Result, passes};

/// As many hops as Claude Code follows.
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTS: usize = 200;
const MAX_BYTES: u64 = 1 << 20;

/// The text of one file.
#[derive(Clone)]
pub struct Piece {
    /// With its links resolved.
    pub path: PathBuf,
    /// The project folder that it applies to; `None` if it applies everywhere.
    pub folder: Option<PathBuf>,
    /// Whether everyone who works on the project gets it.
    pub is_shared: bool,
    /// Redacted, with plain line ends, and without the lines that only import.
    pub text: String,
    pub had_secrets: bool,
    /// The files that it imports, with their links resolved.
    pub imports: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Gathered {
    pub pieces: Vec<Piece>,
    pub left_behind: Vec<Instructions>,
}

impl Gathered {
    fn leave(&mut self, path: PathBuf, reason: SkipReason) {
        self.left_behind.push(Instructions {
            path,
            outcome: Outcome::LeftBehind(reason),
        });
    }
}

/// Reads files without the blocks that chatport wrote for `pair`, or for any pair if it is `None`.
pub fn gather(
    project: &Project,
    found: &[Found],
    agent: Agent,
    pair: Option<&str>,
) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    let mut seen = HashSet::new();
    let mut imported = 0;
    let mut unfollowed = BTreeSet::new();
    // Breadth first, so that every file is reached by its shortest chain, and as itself before it is as an import.
    let mut queue = VecDeque::new();
    for Found { path, folder } in found {
        if project.leads_away(path)? {
            gathered.leave(path.clone(), SkipReason::OutsideProject);
        } else if !path.exists() {
            gathered.leave(path.clone(), SkipReason::Missing);
        } else {
            queue.push_back((real(path), folder, !has_private_name(path), 0));
        }
    }
    while let Some((path, folder, may_be_shared, depth)) = queue.pop_front() {
        if !seen.insert((path.clone(), folder.is_some())) || !path.is_file() {
            continue;
        }
        imported += usize::from(depth > 0);
        let text = match read(&path) {
            _ if depth > MAX_IMPORT_DEPTH || imported > MAX_IMPORTS => {
                Err(SkipReason::TooManyImports)
            }
            Err(error) if depth == 0 => return Err(error),
            text => text.ok().flatten().ok_or(SkipReason::NotText),
        };
        let text = match text {
            Ok(text) => block::without(&text, pair).replace("\r\n", "\n"),
            Err(reason) => {
                gathered.leave(path, reason);
                continue;
            }
        };
        let is_shared = may_be_shared && folder.is_some() && project.shares(&path)?;
        let follows = agent.files.imports
            || depth > 0
            || agent
                .files
                .also_carried
                .iter()
                .any(|name| path.ends_with(name));
        let (mentions, others): (Vec<_>, Vec<_>) = mentions(&text, &path, project)
            .into_iter()
            .partition(|(_, import)| follows && import.is_file());
        // Among other words, `@name` is more likely a person or a package.
        let looks_like_import = |(range, import): &(Range<usize>, PathBuf)| {
            let is_markdown = import
                .extension()
                .is_some_and(|extension| extension == "md");
            is_markdown || is_whole_line(&text, range) && import.extension().is_some()
        };
        unfollowed.extend(
            others
                .into_iter()
                .filter(looks_like_import)
                .map(|(_, import)| import),
        );
        for (_, import) in &mentions {
            // Whoever wrote a repository must not get to choose which of the user's files a model is sent.
            let is_outside = folder.is_some() && !project.holds(import);
            if is_outside
                && (is_shared || project.tracks(&path)?)
                && !allows_outside_imports(agent, project)
            {
                gathered.leave(import.clone(), SkipReason::OutsideProject);
            } else {
                queue.push_back((import.clone(), folder, is_shared, depth + 1));
            }
        }
        let plain = without_import_lines(&text, &mentions);
        let text = passes::redact_text(&plain);
        if !text.is_empty() {
            let imports = mentions.into_iter().map(|(_, import)| import).collect();
            gathered.pieces.push(Piece {
                path,
                folder: folder.clone(),
                is_shared,
                had_secrets: text != plain,
                text,
                imports,
            });
        }
    }
    unfollowed.retain(|path| !seen.iter().any(|(read, _)| read == path));
    for path in unfollowed.into_iter().take(MAX_IMPORTS) {
        let reason = if path.is_file() {
            SkipReason::NotImported
        } else {
            SkipReason::Missing
        };
        gathered.leave(path, reason);
    }
    Ok(gathered)
}

/// Whether the user has told the client that this project may import files from outside.
fn allows_outside_imports(agent: Agent, project: &Project) -> bool {
    inventory::Agent::of(agent.client, project).is_some_and(|agent| {
        agent
            .rules()
            .is_ok_and(|rules| rules.allows_outside_imports)
    })
}

/// A file's text, unless it is too large or not text.
pub fn read(path: &Path) -> Result<Option<String>> {
    let file = File::open(path).at(path)?;
    if file.metadata().at(path)?.len() > MAX_BYTES {
        return Ok(None);
    }
    match io::read_to_string(files::decoded(file.take(MAX_BYTES))) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
        text => Ok(Some(text.at(path)?).filter(|text| !text.contains('\0'))),
    }
}

/// Each `@path` outside code and comments, with the file that it would name.
fn mentions(text: &str, path: &Path, project: &Project) -> Vec<(Range<usize>, PathBuf)> {
    let is_literal = |event: &Event| {
        matches!(
            event,
            Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)
        )
    };
    let literal: Vec<Range<usize>> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| is_literal(event))
        .map(|(_, range)| range)
        .collect();
    let mention = |(start, _): (usize, &str)| {
        let is_literal = literal
            .get(literal.partition_point(|r| r.end <= start))
            .is_some_and(|r| r.start <= start);
        if is_literal || text[..start].ends_with(|c: char| !c.is_whitespace()) {
            return None;
        }
        let rest = &text[start + 1..];
        let ends_word = |&(at, c): &(usize, char)| {
            c.is_whitespace() && !(c == ' ' && rest[..at].ends_with('\\'))
        };
        let length = rest
            .char_indices()
            .take(4096)
            .find(ends_word)
            .map_or(rest.len().min(4096), |(at, _)| at);
        let word = rest.get(..length)?.split('#').next()?.replace("\\ ", " ");
        let name = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        let named = name
            .strip_prefix("~/")
            .map_or(path.with_file_name(name), |rest| {
                project.environment.home.join(rest)
            });
        Some((start..start + 1 + length, real(&named)))
    };
    text.match_indices('@').filter_map(mention).collect()
}

fn is_whole_line(text: &str, range: &Range<usize>) -> bool {
    let starts_line = range.start == 0 || text[..range.start].ends_with('\n');
    starts_line && matches!(text.as_bytes().get(range.end), None | Some(b'\n'))
}

fn without_import_lines(text: &str, mentions: &[(Range<usize>, PathBuf)]) -> String {
    let mut kept = String::new();
    let mut done = 0;
    for (range, _) in mentions {
        if is_whole_line(text, range) {
            kept += &text[done..range.start];
            done = text.len().min(range.end + 1);
        }
    }
    kept += &text[done..];
    kept.trim_start_matches('\n').trim_end().into()
}
