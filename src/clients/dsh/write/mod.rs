//! Plans a session's files: its images, its children's logs, its own log and its title.

mod check;
pub mod encode;
mod end;
mod tokens;
mod window;

use std::cell::Cell;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::rc::Rc;

use sha2::{Digest, Sha256};
use uuid::Uuid;

use self::end::End;
use super::data::{Attachment, Route};
use super::paths::{self, LogName, NEWEST};
use super::records::Header;
use super::records::millis;
use super::settings::{self, OFFICIAL};
use super::sidebar;
use super::store::DshStore;
use super::tools::TOOLS;
use crate::client::Window;
use crate::client::kit::rules::Rules;
use crate::client::kit::settings::Warnings;
use crate::client::{Append, Existing};
use crate::client::{Entry, Store, Writable, WriteOptions, Writer};
use crate::storage::plan::{Plan, Role, SignOfUse};
use crate::ucf::dialect::Limits;
use crate::ucf::{Message, Notes, Ready, Text, derived_id};
use crate::{Error, Remedy, Result};
use encode::Draft;

pub struct DshWriter<'s> {
    store: &'s DshStore,
    name: LogName,
    model: Option<Route>,
    /// Whether the session will resume on one of DeepSeek's own models.
    is_official: bool,
    window: Window,
    /// The home, if its title cache may be written.
    titles: Option<&'s Path>,
    warnings: Warnings,
}

impl Writable for DshStore {
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(DshWriter::new(self, options)?))
    }
}

impl<'s> DshWriter<'s> {
    pub fn new(store: &'s DshStore, options: &WriteOptions) -> Result<Self> {
        let home = store.home.as_deref();
        let newest = store.newest_log()?;
        let found = || {
            newest
                .map(|name| name.version)
                .or_else(|| settings::installed_format(&store.environment))
        };
        // Releases that write v2 migrate v0.
        let usual = || {
            found().map_or(
                NEWEST,
                |version| if version < 3 { 0 } else { version.min(NEWEST) },
            )
        };
        let chosen = options
            .chosen(&super::FORMAT)
            .and_then(|format| format.strip_prefix('v')?.parse().ok());
        let version = chosen.unwrap_or_else(usual);
        let warnings = Warnings::default();
        let default = home.and_then(|home| settings::default_model(home, &warnings));
        let provider = default.as_ref().map_or(OFFICIAL, |choice| &choice.provider);
        let model = options
            .model
            .as_deref()
            .map(|chosen| settings::route(chosen, provider));
        if model
            .as_ref()
            .is_some_and(|route| route.provider.is_empty() || route.model.is_empty())
        {
            return Err(Error::Usage(
                "the model must be MODEL or PROVIDER/MODEL for DSH".into(),
            ));
        }
        let provider = model.as_ref().map_or(provider, |route| &route.provider);
        let is_official = provider == OFFICIAL;
        let name = model
            .as_ref()
            .map(|route| route.model.as_str())
            .or_else(|| default.as_ref()?.model.as_deref());
        let window = window::of(store, provider, name)?;
        Ok(Self {
            store,
            // One log of the other kind makes DSH refuse the whole store.
            name: LogName {
                version,
                compressed: newest.is_none_or(|name| name.compressed),
            },
            is_official,
            window,
            model,
            titles: home.filter(|home| sidebar::takes_titles(home)),
            warnings,
        })
    }

    fn header(&self, session: &Ready, id: String) -> Header<i64> {
        Header {
            r#type: "session".into(),
            version: self.name.version,
            id,
            created_at: millis(session.created_at),
            cwd: Some(session.cwd.into()),
            is_seeded: (self.name.version >= 2).then_some(false),
            delegation_depth: Some(0),
            ..Header::default()
        }
    }

    /// Plans the images and children of a session, and gives its own log, which must land after them.
    fn draft<'a>(
        &'a self,
        session: &'a Ready<'a>,
        header: Header<i64>,
        plan: &mut Plan<'a>,
    ) -> Result<Draft<'a>> {
        let project = self.store.root().join(paths::project_key(session.cwd));
        let folder = project.join(paths::escape(&header.id));
        if let Some(other) = self
            .store
            .copies(&header.id)?
            .iter()
            .find(|copy| !copy.path.starts_with(&folder))
        {
            return Err(Error::refused_unless(
                format!(
                    "{} has this id already, and DSH lists no session at all if two projects share one",
                    other.path.display()
                ),
                "make a fresh copy, under a new id",
                Remedy::CopyAgain,
            ));
        }
        self.watch_for_migration(&folder, plan);
        plan.signs_of_use
            .push(SignOfUse::File(folder.join(paths::LOCK)));
        let seed = header.id.clone();
        self.draft_in(&folder, session, header, &seed, plan)
    }

    /// DSH migrates a log into a new file beside it.
    fn watch_for_migration(&self, folder: &Path, plan: &mut Plan) {
        let later = (self.name.version + 1..=NEWEST + 1).map(|version| LogName {
            version,
            ..self.name
        });
        plan.signs_of_use
            .extend(later.map(|name| SignOfUse::File(name.within(folder))));
    }

    /// The ids of the children are derived from `seed`.
    fn draft_in<'a>(
        &'a self,
        folder: &Path,
        session: &'a Ready<'a>,
        header: Header<i64>,
        seed: &str,
        plan: &mut Plan<'a>,
    ) -> Result<Draft<'a>> {
        let mut children = Vec::new();
        for (position, child) in session.children.iter().enumerate() {
            let id = derived_id(seed, position).to_string();
            children.push(id.clone());
            let header = Header {
                parent_session: Some(header.id.clone()),
                origin: Some("subagent".into()),
                delegation_depth: header.delegation_depth.map(|depth| depth + 1),
                ..self.header(child, id)
            };
            let draft = self.draft(child, header, plan)?;
            plan.file(Role::Log, draft.path.clone(), move |sink| {
                draft.write(sink).map(drop)
            });
        }
        let images = self.images(session, plan);
        Ok(Draft {
            session,
            header,
            name: self.name,
            path: self.name.within(folder),
            children,
            images,
            model: None,
        })
    }

    fn images<'a>(
        &self,
        session: &'a Ready<'a>,
        plan: &mut Plan<'a>,
    ) -> HashMap<&'a Text, Attachment> {
        let inputs = session.messages.iter().filter_map(|m| {
            if let Message::Input(input) = m {
                Some(input)
            } else {
                None
            }
        });
        let results = session.calls().map(|call| call.answer());
        let mut images = HashMap::new();
        for file in inputs
            .flat_map(|input| input.files())
            .chain(results.flat_map(|result| &result.files))
        {
            let Some(data) = file.data.as_ref().filter(|data| !images.contains_key(data)) else {
                continue;
            };
            let (Some(bytes), Some((width, height))) = (file.bytes(), file.pixels) else {
                continue;
            };
            let attachment_id = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
            let Some(path) = self
                .store
                .home
                .as_ref()
                .and_then(|home| paths::attachment(home, &attachment_id))
            else {
                continue;
            };
            // Decoded again when its turn comes, so that the plan holds no bytes.
            plan.file(Role::Blob, path, |sink| {
                sink.write_all(&file.bytes().unwrap_or_default())
            });
            let media_type = file.media_type.clone();
            images.insert(
                data,
                Attachment {
                    attachment_id,
                    media_type,
                    bytes: bytes.len(),
                    width,
                    height,
                    name: None,
                },
            );
        }
        images
    }
}

impl Writer for DshWriter<'_> {
    fn limits(&self, _: &str) -> Limits {
        let mut limits = Limits::new(&TOOLS);
        if self.is_official {
            limits.items = 100_000;
        }
        if self.store.home.is_none() {
            limits.images.media_types = &[];
        }
        limits
    }

    fn window(&self, _: &str) -> Window {
        self.window.clone()
    }

    fn id(&self, uuid: Uuid) -> String {
        format!("session-{uuid}")
    }

    fn chosen_id(&self, chosen: &str) -> Result<String> {
        match Uuid::parse_str(chosen) {
            Ok(uuid) => Ok(self.id(uuid)),
            Err(_) if sidebar::is_key(chosen) => Ok(chosen.into()),
            Err(_) => Err(Error::Usage(format!(
                "the id must be up to 128 letters, digits, - and _ for DSH, and {chosen:?} is not"
            ))),
        }
    }

    fn plan<'a>(&'a self, session: &'a Ready<'a>, id: &str, _: &mut Notes) -> Result<Plan<'a>> {
        let mut plan = Plan::default();
        let draft = self.draft(session, self.header(session, id.into()), &mut plan)?;
        let draft = Draft {
            model: self.model.as_ref(),
            ..draft
        };
        plan.path = draft.path.clone();
        let last_seq = Rc::new(Cell::new(0));
        let written = last_seq.clone();
        plan.file(Role::Log, plan.path.clone(), move |sink| {
            draft.write(sink).map(|seq| written.set(seq))
        });
        // It follows the log, whose length it states. The session is whole without it.
        if let Some(path) = self.titles.and_then(|home| sidebar::cache_path(home, id)) {
            plan.file(Role::Cache, path, move |sink| {
                sidebar::write_cache(sink, session, self.name.version, last_seq.get())
            });
        }
        Ok(plan)
    }

    fn plan_append<'a>(
        &'a self,
        existing: &Existing,
        tail: &'a Ready<'a>,
        _: &mut Notes,
    ) -> Result<Append<'a>> {
        let Entry { id, path } = &existing.entry;
        let folder = path
            .parent()
            .filter(|_| LogName::of(path) == Some(self.name));
        let end = End::of(path, self.name.compressed)?;
        let has_head = |end: &End| end.head.is_some() || self.name.version < 3;
        let Some((folder, end)) = folder.zip(end.filter(has_head)) else {
            return Ok(Append::Refused(Append::ODD_LOG));
        };
        let mut plan = Plan {
            path: path.clone(),
            ..Plan::default()
        };
        self.watch_for_migration(folder, &mut plan);
        let seed = existing.seed();
        let draft = self.draft_in(
            folder,
            tail,
            self.header(tail, id.clone()),
            &seed,
            &mut plan,
        )?;
        plan.append(path.clone(), move |sink| {
            draft.write_tail(&end, &seed, sink)
        });
        Ok(Append::Planned(plan))
    }

    fn warnings(&self) -> Option<&Warnings> {
        Some(&self.warnings)
    }

    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()> {
        let mut pending = vec![written.clone()];
        while let Some(entry) = pending.pop() {
            rules.note(check::file(&entry.path)?.map_err(|fault| format!("{}: {fault}", entry.id)));
            let Some(project) = entry.path.ancestors().nth(2) else {
                continue;
            };
            for position in 0.. {
                let Some(child) =
                    paths::entry_in(&project.join(derived_id(&entry.id, position).to_string()))?
                else {
                    break;
                };
                pending.push(child);
            }
        }
        Ok(())
    }

    fn notices(&self) -> Vec<String> {
        let upload = "DSH 0.2 may upload a session's whole log, compacted history included, with its requests to \
            DeepSeek's API. That is on by default; turn it off in DSH's settings before you resume, if you need to.";
        vec![upload.into()]
    }
}
