//! One thread's rows in the first generation, with the events that the app has not projected yet.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;
use serde::Deserialize;

use super::activity::Activities;
use super::{Body, Item, interleave};
use crate::clients::t3::records::{
    ACTIVITY_APPENDED, ActivityAppended, Attachment, MESSAGE_SENT, MessageSent,
};
use crate::clients::t3::schema::{EVENTS, MESSAGES, Schema, json, string, text, time};
use crate::ucf::{Author, Note, Notes, Raw, Text, Timestamp};

pub const ACTIVITIES: &str = "projection_thread_activities";
pub const OF_THREAD: &str = "WHERE thread_id = ?1";
const OF_STREAM: &str = "WHERE aggregate_kind = 'thread' AND stream_id = ?1";
const TURN_REQUESTED: &str = "thread.turn-start-requested";
const STOP_REQUESTED: &str = "thread.turn-interrupt-requested";
const REVERTED: &str = "thread.reverted";
/// Synara's, when the user edits a prompt.
const ROLLED_BACK: &str = "thread.conversation-rolled-back";

/// A message, which arrives in pieces while it streams.
#[derive(Default)]
struct Said {
    id: String,
    role: String,
    /// The inside of a JSON string. A piece may end in half a surrogate pair, so they are joined before decoding.
    escaped: String,
    attachments: Vec<Attachment>,
    time: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PlanUpserted {
    proposed_plan: ProposedPlan,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProposedPlan {
    id: String,
    plan_markdown: Text,
    created_at: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reverted {
    turn_count: usize,
}

/// An event about one message.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct About {
    message_id: String,
}

pub struct Timeline<'a> {
    database: &'a Connection,
    schema: &'a Schema,
    thread: &'a str,
    notes: &'a mut Notes,
    messages: Vec<Said>,
    places: HashMap<String, usize>,
    plans: HashMap<String, Item>,
    activities: Activities,
    /// Stretches of time whose turns were undone.
    undone: Vec<(Option<Timestamp>, Option<Timestamp>)>,
    /// The prompts of all undone turns, whether or not their rows are still there.
    undone_prompts: HashSet<String>,
    /// When the user asked for a stop.
    stops: Vec<Timestamp>,
}

impl<'a> Timeline<'a> {
    pub fn new(
        database: &'a Connection,
        schema: &'a Schema,
        thread: &'a str,
        notes: &'a mut Notes,
    ) -> Self {
        let (messages, places, plans, activities, undone, undone_prompts, stops) =
            Default::default();
        Self {
            database,
            schema,
            thread,
            notes,
            messages,
            places,
            plans,
            activities,
            undone,
            undone_prompts,
            stops,
        }
    }

    /// Everything that the thread shows.
    pub fn whole(mut self) -> rusqlite::Result<Vec<Item>> {
        self.load_messages()?;
        self.load_work()?;
        self.fold_pending()?;
        self.load_requests()?;
        self.finish()
    }

    /// Its messages alone.
    pub fn messages(mut self) -> rusqlite::Result<Vec<Item>> {
        self.load_messages()?;
        Ok(self
            .messages
            .into_iter()
            .filter_map(|said| said.item(self.notes))
            .collect())
    }

    /// All but its messages.
    pub fn work(mut self) -> rusqlite::Result<Vec<Item>> {
        self.load_work()?;
        self.finish()
    }

    fn load_messages(&mut self) -> rusqlite::Result<()> {
        let database = self.database;
        let schema = self.schema;
        let thread = Some(self.thread);
        let sequence = if schema.has(MESSAGES, "sequence") {
            "sequence,"
        } else {
            ""
        };
        let columns = [
            "message_id",
            "role",
            "text_json",
            "text",
            "attachments_json",
            "created_at",
        ];
        let order = format!("{OF_THREAD} ORDER BY {sequence} created_at, message_id");
        schema.each(database, (MESSAGES, &columns), (&order, thread), |row| {
            let time = time(row, 5);
            let attachments = json::<Option<Vec<Attachment>>>(row, 4);
            self.notes.add_if(Note::UnreadableTime, time.is_none());
            self.notes.add_if(
                Note::DamagedRecord,
                attachments.is_none() && string(row, 4).is_some(),
            );
            let said = self.message(string(row, 0).unwrap_or_default());
            (said.role, said.time) = (string(row, 1).unwrap_or_default(), time);
            said.attachments = attachments.flatten().unwrap_or_default();
            said.escaped = match text(row, 2).as_deref().and_then(inside) {
                Some(escaped) => escaped.into(),
                None => Text::from(&*text(row, 3).unwrap_or_default())
                    .escaped()
                    .into(),
            };
        })?;
        let chunks = ("message_text_chunks", &["message_id", "text_json"][..]);
        schema.each(
            database,
            chunks,
            (&format!("{OF_THREAD} ORDER BY event_sequence"), thread),
            |row| match (
                string(row, 0).and_then(|id| self.places.get(&id)),
                text(row, 1).as_deref().and_then(inside),
            ) {
                (Some(&place), Some(escaped)) => self.messages[place].escaped += escaped,
                _ => self.notes.add(Note::DamagedRecord),
            },
        )
    }

    fn load_work(&mut self) -> rusqlite::Result<()> {
        let database = self.database;
        let schema = self.schema;
        let thread = Some(self.thread);
        let columns = ["kind", "summary", "payload_json", "created_at"];
        let order = format!("{OF_THREAD} ORDER BY created_at, rowid");
        schema.each(database, (ACTIVITIES, &columns), (&order, thread), |row| {
            let [kind, summary, payload] =
                [0, 1, 2].map(|column| text(row, column).unwrap_or_default());
            self.activities
                .add((&kind, &summary), &payload, time(row, 3), self.notes);
        })?;
        let plans = (
            "projection_thread_proposed_plans",
            &["plan_id", "plan_markdown", "created_at"][..],
        );
        schema.each(database, plans, (OF_THREAD, thread), |row| {
            let body = Body::Text(Text::from(&*text(row, 1).unwrap_or_default()));
            self.plans.insert(
                string(row, 0).unwrap_or_default(),
                Item {
                    time: time(row, 2),
                    body,
                },
            );
        })
    }

    /// This reads the cursors in the same snapshot as the rows, since a running app moves both.
    fn fold_pending(&mut self) -> rusqlite::Result<()> {
        let database = self.database;
        let schema = self.schema;
        let messages = schema.applied(database, "thread-messages")?;
        let activities = schema.applied(database, "thread-activities")?;
        let plans = schema.applied(database, "thread-proposed-plans")?;
        let applied = messages.min(activities).min(plans);
        let events = (
            EVENTS,
            &["sequence", "event_type", "payload_json", "occurred_at"][..],
        );
        let filter = format!("{OF_STREAM} AND sequence > {applied} ORDER BY sequence");
        schema.each(database, events, (&filter, Some(self.thread)), |row| {
            let sequence: i64 = row.get(0).unwrap_or_default();
            let payload = text(row, 2).unwrap_or_default();
            let folded = match &*text(row, 1).unwrap_or_default() {
                MESSAGE_SENT if sequence > messages => {
                    serde_json::from_str(&payload).map(|sent| self.send(sent))
                }
                ACTIVITY_APPENDED if sequence > activities => serde_json::from_str(&payload).map(
                    |ActivityAppended::<&Raw> { activity, .. }| {
                        let label = (activity.kind, &*activity.summary);
                        let time = Timestamp::parse(&activity.created_at);
                        self.activities
                            .add(label, activity.payload.get(), time, self.notes);
                    },
                ),
                "thread.proposed-plan-upserted" if sequence > plans => {
                    serde_json::from_str(&payload).map(
                        |PlanUpserted {
                             proposed_plan: plan,
                         }| {
                            let item = Item {
                                time: Timestamp::parse(&plan.created_at),
                                body: Body::Text(plan.plan_markdown),
                            };
                            self.plans.insert(plan.id, item);
                        },
                    )
                }
                REVERTED if sequence > messages => serde_json::from_str(&payload)
                    .map(|Reverted { turn_count }| self.revert(turn_count, time(row, 3))),
                ROLLED_BACK if sequence > messages => {
                    serde_json::from_str(&payload).map(|About { message_id }| {
                        if let Some(&place) = self.places.get(&message_id) {
                            self.undo(place, time(row, 3));
                        }
                    })
                }
                _ => Ok(()),
            };
            self.notes.add_if(Note::DamagedRecord, folded.is_err());
        })
    }

    /// The rows lack the turns that were undone, and may call a turn that the user stopped completed.
    fn load_requests(&mut self) -> rusqlite::Result<()> {
        let kinds = [TURN_REQUESTED, STOP_REQUESTED, REVERTED, ROLLED_BACK].join("','");
        let filter = format!("{OF_STREAM} AND event_type IN ('{kinds}') ORDER BY sequence");
        let events = (EVENTS, &["event_type", "payload_json", "occurred_at"][..]);
        let mut missing = Vec::new();
        let mut is_live = true;
        self.schema.each(
            self.database,
            events,
            (&filter, Some(self.thread)),
            |row| match &*text(row, 0).unwrap_or_default() {
                TURN_REQUESTED => {
                    let gone = json::<About>(row, 1)
                        .map(|about| about.message_id)
                        .filter(|id| !self.places.contains_key(id));
                    is_live = gone.is_none();
                    missing.extend(gone);
                }
                STOP_REQUESTED => self.stops.extend(time(row, 2).filter(|_| is_live)),
                _ => self.undone_prompts.extend(missing.drain(..)),
            },
        )
    }

    fn message(&mut self, id: String) -> &mut Said {
        let place = *self.places.entry(id.clone()).or_insert(self.messages.len());
        if place == self.messages.len() {
            self.messages.push(Said {
                id,
                ..Said::default()
            });
        }
        &mut self.messages[place]
    }

    fn send(&mut self, sent: MessageSent) {
        let said = self.message(sent.message_id);
        let escaped = inside(sent.text.get()).unwrap_or_default();
        // The event that closes a stream may have no text, and then keeps what was collected.
        if !sent.streaming && !escaped.is_empty() {
            said.escaped.clear();
        }
        said.escaped += escaped;
        said.role = sent.role.into();
        said.time = said.time.or_else(|| Timestamp::parse(&sent.created_at));
        if !sent.attachments.is_empty() {
            said.attachments = sent.attachments;
        }
    }

    /// Keeps the first `turns` turns that were run in the app, and whatever was imported before them.
    fn revert(&mut self, turns: usize, now: Option<Timestamp>) {
        let is_prompt = |said: &Said| said.role == "user" && !said.id.starts_with("import:");
        let mut prompts = self
            .messages
            .iter()
            .enumerate()
            .filter(|(_, said)| is_prompt(said));
        if let Some((place, _)) = prompts.nth(turns) {
            self.undo(place, now);
        }
    }

    /// Takes back the messages from `place` on.
    fn undo(&mut self, place: usize, now: Option<Timestamp>) {
        self.undone.push((self.messages[place].time, now));
        for said in self.messages.drain(place..) {
            self.places.remove(&said.id);
            self.undone_prompts
                .extend((said.role == "user").then_some(said.id));
        }
    }

    fn finish(self) -> rusqlite::Result<Vec<Item>> {
        let mut work = self.activities.finish();
        let mut plans: Vec<_> = self.plans.into_iter().collect();
        plans.sort_by(|(one, _), (other, _)| one.cmp(other));
        work.extend(plans.into_iter().map(|(_, plan)| plan));
        let stopped = (
            &*format!("{OF_THREAD} AND state = 'interrupted'"),
            Some(self.thread),
        );
        self.schema.each(
            self.database,
            ("projection_turns", &["completed_at"]),
            stopped,
            |row| {
                work.extend(time(row, 0).map(|time| Item {
                    time: Some(time),
                    body: Body::Interruption,
                }));
            },
        )?;
        work.extend(self.stops.into_iter().map(|time| Item {
            time: Some(time),
            body: Body::Interruption,
        }));
        self.notes
            .add_many(Note::UndoneTurn, self.undone_prompts.len());
        work.retain(|item| {
            !self
                .undone
                .iter()
                .any(|(from, to)| (from..=to).contains(&&item.time))
        });
        Ok(interleave(
            self.messages
                .into_iter()
                .filter_map(|said| said.item(self.notes))
                .collect(),
            work,
        ))
    }
}

impl Said {
    fn item(self, notes: &mut Notes) -> Option<Item> {
        let text = serde_json::from_str(&format!("\"{}\"", self.escaped)).unwrap_or_else(|_| {
            notes.add(Note::DamagedRecord);
            Text::from(self.escaped)
        });
        let body = match &*self.role {
            "user" => Body::Prompt(text, self.attachments),
            "assistant" => Body::Text(text),
            "reasoning" => Body::Reasoning(text),
            "system" => Body::Context(Author::Harness, text),
            unknown => {
                notes.add_unknown(unknown);
                return None;
            }
        };
        Some(Item {
            time: self.time,
            body,
        })
    }
}

/// A JSON string without its quotes.
fn inside(literal: &str) -> Option<&str> {
    literal.strip_prefix('"')?.strip_suffix('"')
}
