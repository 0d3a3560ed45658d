//! Runs the passes that a target needs, in their order.

use std::path::{MAIN_SEPARATOR_STR, Path};

use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use super::{Options, Original, Report, Target};
use crate::catalog::Origin;
use crate::client::Writer;
use crate::passes::History;
use crate::ucf::dialect::Limits;
use crate::ucf::{Note, Notes, Session, derived_id, title};
use crate::{Environment, Error, Remedy, Result, passes};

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
        derived_id(
            &origin.id,
            format!(
                "{}\n{}{}",
                origin.source,
                self.target.name(),
                self.options.identity(cwd)
            ),
        )
    }

    /// Reads a session, and makes it ready.
    pub fn read(&self, original: Original) -> Result<(Session, Report)> {
        let mut report = self.report_on(&original.origin());
        let mut session = original.read(&mut report.notes)?;
        self.apply(&mut session, &mut report)?;
        let report = Report {
            title: session.title.clone(),
            cwd: session.cwd.clone(),
            carried: Some(session.counts()),
            ..report
        };
        Ok((session, report))
    }

    pub fn apply(&self, session: &mut Session, report: &mut Report) -> Result<()> {
        let notes = &mut report.notes;
        let Self {
            options, target, ..
        } = self;
        let stays_in_its_client = !matches!(target, Target::Export { .. })
            && session.source.as_deref() == Some(target.name());
        // First, so that no cut leaves half a secret that can no longer be recognised.
        if options.redact.unwrap_or(!stays_in_its_client) {
            passes::redact(session, notes);
        }
        session.title = options
            .title
            .as_deref()
            .or(session.title.as_deref())
            .and_then(title::one_line);
        let cwd = options.moved_cwd(session.cwd.as_deref());
        let Some(writer) = self.writer else {
            session.id = options.id.clone().or(session.id.take());
            session.model = options.write.model.clone().or(session.model.take());
            session.cwd = cwd.or(session.cwd.take());
            return passes::for_export(session, &options.history, notes);
        };
        let cwd = self.project_folder(cwd.as_deref().or(session.cwd.as_deref()), notes)?;
        session.created_at.get_or_insert(self.environment.now);
        let origin = if stays_in_its_client {
            passes::Origin::SameClient
        } else {
            passes::Origin::OtherClient
        };
        let window = report.window.insert(writer.window(&cwd));
        let limits = Limits {
            window: window.room(),
            ..writer.limits(&cwd)
        };
        let history = History {
            max_tokens: options
                .history
                .max_tokens
                .map(|tokens| window.in_plain_tokens(tokens)),
            ..options.history
        };
        passes::for_client(session, &history, &limits, origin, &cwd, notes)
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
