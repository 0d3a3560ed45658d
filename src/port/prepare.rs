//! Runs the passes that a target needs, in their order.

use std::path::{MAIN_SEPARATOR_STR, Path};

use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use super::{Options, Original, Report, Target};
use crate::catalog::Origin;
use crate::client::Writer;
use crate::client::{Basis, Existing, Window};
use crate::passes::History;
use crate::passes::Keep;
use crate::ucf::Message;
use crate::ucf::dialect::Limits;
use crate::ucf::moved::Move;
use crate::ucf::{Note, Notes, Session, title};
use crate::{Environment, Error, Remedy, Result, passes};
use crate::{catalog, clients};

/// What every session of a run goes through.
pub(super) struct Preparation<'a> {
    pub environment: &'a Environment,
    pub target: &'a Target,
    pub options: &'a Options,
    /// The client's, unless the target is an export.
    pub writer: Option<&'a dyn Writer>,
    /// Whether a project folder that does not exist is an error rather than a note.
    pub needs_cwd: bool,
}

impl<'a> Preparation<'a> {
    pub fn new(
        environment: &'a Environment,
        target: &'a Target,
        options: &'a Options,
    ) -> Result<Self> {
        target.check(options)?;
        Ok(Self {
            environment,
            target,
            options,
            writer: None,
            needs_cwd: false,
        })
    }

    pub fn report_on(&self, origin: &Origin) -> Report {
        Report {
            source: origin.source.clone(),
            source_id: origin.id.clone(),
            target: self.target.name(),
            ..Report::default()
        }
    }

    /// Stands for a session that ran in `cwd`, the target, and the options that shape a copy.
    pub fn key(&self, origin: &Origin, cwd: Option<&str>) -> Uuid {
        catalog::key(origin, self.target.name(), &self.options.identity(cwd))
    }

    /// Reads a session, and makes it ready. `name` is what a client's copy of it will go by.
    pub fn read(&self, original: Original, name: Option<&str>) -> Result<(Session, Report)> {
        let mut report = self.report_on(&original.origin());
        let mut session = original.read(&mut report.notes)?;
        self.redact(&mut session, &mut report.notes);
        self.apply(&mut session, name, &mut report)?;
        let report = Report {
            title: session.title.clone(),
            cwd: session.cwd.clone(),
            ..report
        };
        Ok((session, report))
    }

    fn stays_in_its_client(&self, session: &Session) -> bool {
        !matches!(self.target, Target::Export { .. })
            && session.source.as_deref() == Some(self.target.name())
    }

    /// Comes first, so that no cut leaves half a secret that can no longer be recognised.
    pub fn redact(&self, session: &mut Session, notes: &mut Notes) {
        if self
            .options
            .redact
            .unwrap_or(!self.stays_in_its_client(session))
        {
            passes::redact(session, notes);
        }
    }

    /// Makes a redacted session ready to be written whole.
    pub fn apply(
        &self,
        session: &mut Session,
        name: Option<&str>,
        report: &mut Report,
    ) -> Result<()> {
        let notes = &mut report.notes;
        let options = self.options;
        let title = options.title.as_deref().or(session.title.as_deref());
        session.title = title.and_then(title::one_line);
        let cwd = options.moved_cwd(session.cwd.as_deref());
        let Some((writer, name)) = self.writer.zip(name) else {
            session.id = options.id.clone().or(session.id.take());
            session.model = options.write.model.clone().or(session.model.take());
            session.cwd = cwd.or(session.cwd.take());
            passes::for_export(session, &options.history, notes)?;
            report.carried = Some(session.counts());
            return Ok(());
        };

        let old_cwd = session
            .cwd
            .clone()
            .filter(|old| cwd.as_ref().is_some_and(|new| new != old));
        let cwd = self.project_folder(cwd.as_deref().or(session.cwd.as_deref()), notes)?;
        session.created_at.get_or_insert(self.environment.now);
        session.id = Some(name.into());
        let origin = if self.stays_in_its_client(session) {
            passes::Origin::SameClient
        } else {
            passes::Origin::OtherClient
        };
        let window = report.window.insert(writer.window(&cwd));
        let limits = Limits {
            window: window.room(),
            ..writer.limits(&cwd)
        };
        let max_tokens = options.history.max_tokens;
        let history = History {
            max_tokens: max_tokens.map(|tokens| window.in_plain_tokens(tokens)),
            ..options.history
        };
        passes::for_client(session, &history, &limits, origin, &cwd, notes)?;
        if options.title.is_none() && notes.count(Note::MessageCut) > 0 {
            session.title = session
                .title
                .as_deref()
                .map(|title| title::with_suffix(title, &cut_label(&history)));
        }
        report.carried = Some(session.counts());
        self.tell_the_model(session, name, old_cwd.as_deref());
        Ok(())
    }

    /// Makes the end of a redacted session ready to be appended to `existing`.
    pub fn apply_to_tail(
        &self,
        tail: &mut Session,
        existing: &Existing,
        writer: &dyn Writer,
        report: &mut Report,
    ) {
        let Existing { entry, session } = existing;
        let cwd = session.cwd.as_deref().unwrap_or_default();
        let usual = writer.window(cwd);
        // It may resume on the model that it last used, or on the configured one.
        let is_usual = |model: &&str| {
            usual
                .model
                .as_deref()
                .is_some_and(|usual| usual.contains(model))
        };
        let own = session.model.as_deref().filter(|model| !is_usual(model));
        let own = Some(Window::of(own))
            .filter(|own| own.basis == Basis::Table && own.tokens < usual.tokens);
        let window = report
            .window
            .insert(own.map_or(usual.clone(), |own| own.with_prompt_of(&usual)));
        let limits = Limits {
            window: window.room(),
            ..writer.limits(cwd)
        };
        tail.id = Some(entry.id.clone());
        tail.created_at.get_or_insert(self.environment.now);
        passes::for_append(tail, session, &limits, &mut report.notes);
        report.carried = Some(tail.counts());
        self.tell_the_model(tail, &entry.id, None);
    }

    fn tell_the_model(&self, session: &mut Session, name: &str, old_cwd: Option<&str>) {
        let client = session.source.as_deref().and_then(clients::named);
        let agent = client.map_or("another program", |client| client.label);
        let change = Move {
            from: (!self.stays_in_its_client(session)).then_some(agent),
            folders: old_cwd.zip(session.cwd.as_deref()),
            name,
        };
        let notice = change.notice(super::change::last_time(&session.messages));
        session.messages.extend(notice.map(Message::Input));
    }

    /// The folder as a client would record it: absolute, with links resolved.
    fn project_folder(&self, cwd: Option<&str>, notes: &mut Notes) -> Result<String> {
        let absolute = cwd.filter(|cwd| Path::new(cwd).is_absolute());
        if let Some(real) = absolute
            .and_then(|cwd| dunce::canonicalize(cwd).ok())
            .filter(|real| real.is_dir())
        {
            let real = real.to_string_lossy();
            // There both spellings name one folder, and clients file it under the composed one.
            return Ok(if cfg!(target_os = "macos") {
                real.nfc().collect()
            } else {
                real.into_owned()
            });
        }
        if self.needs_cwd {
            let reason = cwd.map_or("the session names no project folder".into(), |cwd| {
                format!("the session's project folder {cwd} does not exist here")
            });
            return Err(Error::refused_unless(
                reason,
                "name the project's folder",
                Remedy::NameProjectFolder,
            ));
        }
        notes.add(Note::MissingCwd);
        let home = &self.environment.home;
        let path = match (absolute, cwd) {
            (Some(cwd), _) => Path::new(cwd).components().collect(),
            // Clients hide a session whose folder is spelled as on another system.
            (None, Some(foreign)) => {
                let names: Vec<&str> = foreign
                    .split(['/', '\\', ':', '?'])
                    .filter(|name| !name.is_empty())
                    .collect();
                home.ancestors()
                    .last()
                    .unwrap_or(home)
                    .join(names.join(MAIN_SEPARATOR_STR))
            }
            (None, None) => home.clone(),
        };
        Ok(path.to_string_lossy().replace(char::is_control, "_"))
    }
}

/// How the title of a cut copy says so.
fn cut_label(history: &History) -> String {
    match *history {
        History {
            from_turn,
            to_turn: Some(last),
            ..
        } => match from_turn.unwrap_or_default() + 1 {
            first if first == last => format!("turn {last}"),
            first => format!("turns {first} to {last}"),
        },
        History {
            last_turns: Some(1),
            ..
        } => "last turn".into(),
        History {
            last_turns: Some(turns),
            ..
        } => format!("last {turns} turns"),
        History {
            keep: Keep::Summary,
            ..
        } => "summary".into(),
        History {
            from_turn: Some(skipped @ 1..),
            ..
        } => format!("from turn {}", skipped + 1),
        _ => "tail".into(),
    }
}
