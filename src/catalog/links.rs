//! Which sessions ports have joined, by the journals of every store.

use std::collections::{HashMap, HashSet};

use super::{Imports, Origin, Source};
use crate::Environment;
use crate::client::Binding;
use crate::clients::{CLIENTS, Client};
use crate::ucf::Timestamp;

/// One port, or the tie between an app's thread and its agent's session.
struct Link {
    from: Origin,
    to: Origin,
    /// All that was said before this time went from the one to the other.
    at: Timestamp,
    /// The turns that both then had.
    turns: usize,
}

/// The time of a tie, which holds for good.
const ALWAYS: Timestamp = Timestamp(i64::MAX);

#[derive(Default)]
pub struct Links {
    links: Vec<Link>,
    by_session: HashMap<Origin, Vec<usize>>,
    /// The agents' sessions that belong to an app's thread.
    bound: HashSet<Origin>,
}

impl Links {
    /// The links in these stores, and in the own store of every other client.
    pub fn load(environment: &Environment, known: &[(&Source, &Imports)]) -> Self {
        let mut links = Self::default();
        for (source, imports) in known {
            links.add_store(source, imports);
        }
        let is_known = |client: &Client| known.iter().any(|(source, _)| source.client == client);
        for client in CLIENTS.iter().filter(|client| !is_known(client)) {
            let source = Source::new(client, environment, None);
            links.add_store(&source, source.imports());
        }
        links
    }

    fn add_store(&mut self, source: &Source, imports: &Imports) {
        for import in imports.every_version() {
            self.add(Link {
                from: import.origin.clone(),
                to: source.origin_for(&import.entry.id),
                at: import.written_at,
                turns: import.turns,
            });
        }
        if !source.client.drives_agents || !source.store.exists() {
            return;
        }
        // An app that cannot be read now only leaves its threads apart.
        let mut bindings = source.store.bindings().unwrap_or_default();
        let ids = imports.iter().map(|copy| &copy.record.entry.id);
        bindings.extend(ids.filter_map(|id| source.store.pending_binding(id)));
        for Binding {
            thread,
            client,
            session,
        } in bindings
        {
            let native = Origin {
                source: client.into(),
                id: session,
            };
            self.bound.insert(native.clone());
            self.add(Link {
                from: source.origin_for(&thread),
                to: native,
                at: ALWAYS,
                turns: 0,
            });
        }
    }

    fn add(&mut self, link: Link) {
        for end in [&link.from, &link.to] {
            self.by_session
                .entry(end.clone())
                .or_default()
                .push(self.links.len());
        }
        self.links.push(link);
    }

    fn of(&self, session: &Origin) -> impl Iterator<Item = &Link> + use<'_> {
        let positions = self.by_session.get(session).into_iter().flatten();
        positions.map(|&position| &self.links[position])
    }

    fn ports_of(&self, session: &Origin) -> impl Iterator<Item = &Link> + use<'_> {
        self.of(session).filter(|link| link.at != ALWAYS)
    }

    pub fn has(&self, session: &Origin) -> bool {
        self.by_session.contains_key(session)
    }

    pub fn is_bound(&self, session: &Origin) -> bool {
        self.bound.contains(session)
    }

    /// The sessions of a conversation, each with the time up to which ports have carried it all the way from or to
    /// `session`.
    pub fn members<'a>(&'a self, session: &'a Origin) -> HashMap<&'a Origin, Timestamp> {
        let mut members = HashMap::from([(session, ALWAYS)]);
        let mut pending = vec![session];
        while let Some(member) = pending.pop() {
            for link in self.of(member) {
                let other = if link.from == *member {
                    &link.to
                } else {
                    &link.from
                };
                let joined_at = link.at.min(members[member]);
                if members.get(other).is_none_or(|known| *known < joined_at) {
                    members.insert(other, joined_at);
                    pending.push(other);
                }
            }
        }
        members
    }

    /// How many turns a session had when it last took part in a port.
    pub fn turns_at_last_port(&self, session: &Origin) -> usize {
        let last = self.ports_of(session).max_by_key(|link| link.at);
        last.map_or(0, |link| link.turns)
    }

    /// When a port last wrote to a session.
    pub fn last_written(&self, session: &Origin) -> Option<Timestamp> {
        self.last_into(session, ALWAYS).map(|link| link.at)
    }

    fn last_into(&self, session: &Origin, before: Timestamp) -> Option<&Link> {
        let into = self
            .ports_of(session)
            .filter(|link| link.to == *session && link.at < before);
        into.max_by_key(|link| link.at)
    }

    /// The session that a conversation began as.
    pub fn root<'a>(&'a self, session: &'a Origin) -> &'a Origin {
        let links = self
            .members(session)
            .into_keys()
            .flat_map(|member| self.of(member));
        let first = links.min_by_key(|link| (link.at, &link.from.id));
        first.map_or(session, |link| &link.from)
    }

    /// The clients by which a conversation came to a session; for one that it only left, those by which it last did.
    pub fn route(&self, session: &Origin) -> Vec<String> {
        let newest = || {
            let members = self.members(session);
            let ports = members.into_keys().flat_map(|member| self.ports_of(member));
            ports.max_by_key(|link| (link.at, &link.to.source))
        };
        let last = self.last_into(session, ALWAYS).or_else(newest);
        let back = std::iter::successors(last, |link| self.last_into(&link.from, link.at));
        let mut route = Vec::from_iter(back.map(|link| link.from.source.clone()));
        route.reverse();
        route.push(last.map_or(session, |link| &link.to).source.clone());
        route
    }
}
