//! The writing side of a client.

use uuid::Uuid;

use super::kit::rules::Rules;
use super::kit::settings::Warnings;
use super::{ClientOption, Entry, Window};
use crate::storage::plan::Plan;
use crate::ucf::dialect::Limits;
use crate::ucf::tokens::Size;
use crate::ucf::{Message, Session, Timestamp};
use crate::ucf::{Notes, Ready};
use crate::{Error, Result};

/// What the user chose about the target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// The model to resume on, instead of the user's configured one.
    pub model: Option<String>,
    /// The values chosen for the target's own [options](super::Client::options).
    pub choices: Vec<(&'static ClientOption, String)>,
}

impl WriteOptions {
    /// The value that was chosen for one of a client's own options, by its own name if it was given by an alias.
    pub(crate) fn chosen(&self, option: &ClientOption) -> Option<&str> {
        let (_, typed) = self.choices.iter().find(|(chosen, _)| *chosen == option)?;
        Some(option.value(typed).map_or(typed, |value| value.name))
    }
}

/// A stored session that is to get more turns.
pub struct Existing {
    /// Where it is.
    pub entry: Entry,
    /// All of it, as it was just read.
    pub session: Session,
}

impl Existing {
    /// What the ids in a tail are derived from. It differs for each tail that the session gets.
    pub(crate) fn seed(&self) -> String {
        let last = self.last_time().unwrap_or_default().0;
        format!("{}+{}@{last}", self.entry.id, self.session.messages.len())
    }

    /// The time of its latest message.
    pub(crate) fn last_time(&self) -> Option<Timestamp> {
        self.session.messages.iter().filter_map(Message::time).max()
    }

    /// The size of what the model will see of it, once `tail` is added.
    pub(crate) fn size_before(&self, tail: &Ready) -> Size {
        let Session { messages, .. } = &self.session;
        let context = self.session.context().into_iter();
        let context = context.filter(|_| tail.counts().compactions == 0);
        context.map(|position| &messages[position]).collect()
    }
}

/// A writer's answer to an append.
pub enum Append<'a> {
    /// What to write.
    Planned(Plan<'a>),
    /// Why it would not be safe, in words that follow "the session".
    Refused(&'static str),
}

impl Append<'_> {
    pub(crate) const OPEN: &'static str = "is open";
    pub(crate) const REWOUND: &'static str = "has been rewound";
    pub(crate) const ODD_LOG: &'static str =
        "has a log that is unfinished, packed or of another format";
}

/// Plans sessions for one store.
pub trait Writer: Send + Sync {
    /// What the passes must bring a session of this project within, but for the window.
    fn limits(&self, cwd: &str) -> Limits;

    /// The window of the model that a session of this project resumes on.
    fn window(&self, cwd: &str) -> Window;

    /// The model that the user has configured for the client, if that is known.
    fn configured_model(&self) -> Option<&str> {
        None
    }

    /// The client's form of id for a UUID.
    fn id(&self, uuid: Uuid) -> String {
        uuid.to_string()
    }

    /// The client's form of an id that the user chose, or why it would not do.
    fn chosen_id(&self, chosen: &str) -> Result<String> {
        let refusal = |_| {
            Error::Usage(format!(
                "the id must be a UUID for this target, and {chosen:?} is not"
            ))
        };
        Uuid::parse_str(chosen)
            .map(|uuid| self.id(uuid))
            .map_err(refusal)
    }

    /// Says what to write. It writes nothing itself, and may be called from several threads at once.
    fn plan<'a>(&'a self, session: &'a Ready, id: &str, notes: &mut Notes) -> Result<Plan<'a>>;

    /// Says how to add `tail` to the end of a session, changing none of its records. The tail need not start with an
    /// input, and the ids of its calls are new to the session.
    fn plan_append<'a>(
        &'a self,
        _existing: &Existing,
        _tail: &'a Ready,
        _notes: &mut Notes,
    ) -> Result<Append<'a>> {
        Ok(Append::Refused("cannot be added to in this client"))
    }

    /// Whether it has a place for subagents. Only a lone file may lack one.
    fn keeps_children(&self) -> bool {
        true
    }

    /// Checks a written session against the client's own rules, beyond reading back right.
    fn check(&self, written: &Entry, rules: &mut Rules) -> Result<()>;

    /// The rules that a written session breaks.
    fn violations(&self, written: &Entry) -> Result<Vec<String>> {
        let mut rules = Rules::default();
        self.check(written, &mut rules)?;
        Ok(rules.broken())
    }

    /// What the user should be told, once in a run.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// What was wrong with the user's settings.
    fn warnings(&self) -> Option<&Warnings> {
        None
    }
}

/// The way from a store to its writer. A client that is only read implements it with an empty block.
pub trait Writable {
    /// Looks once at the store and the user's settings, and refuses if writing would not be safe. Only a client whose
    /// descriptor has `writing` is asked.
    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        Err(Error::refused(
            "this store is only read",
            "choose another target",
        ))
    }
}
