//! A conversation is the sessions that ports and forks have joined. Lists take it once, where it is furthest.

use std::cmp::Reverse;
use std::collections::HashMap;

use rayon::prelude::*;

use super::{Cache, Import, Links, Listing, Origin, Relation, Source, Trail, Whence};
use crate::ucf::Timestamp;

/// A session's place in its conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The id of the session that the conversation began as, unless this one is all of it.
    pub conversation: Option<String>,
    /// The clients that it went through. It is empty if it never moved.
    pub route: Vec<String>,
    /// A session that has all that this one has, and is shown in its place.
    pub superseded_by: Option<Origin>,
}

/// The links of the stores that these sessions are in, and of every other client's.
pub(crate) fn links_for<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Links {
    let mut known: Vec<&Source> = Vec::new();
    for source in sources {
        if !known.iter().any(|other| std::ptr::eq(*other, source)) {
            known.push(source);
        }
    }
    let Some(first) = known.first() else {
        return Links::default();
    };
    let with_imports = known.par_iter().map(|source| (*source, source.imports()));
    Links::load(first.environment(), &with_imports.collect::<Vec<_>>())
}

/// The positions of the sessions that belong together, in groups of at least two. Each comes with its kin.
pub(crate) fn groups(sessions: &[(Origin, Option<&str>)], links: &Links) -> Vec<Vec<usize>> {
    let mut leaders: Vec<usize> = (0..sessions.len()).collect();
    let leader = |leaders: &[usize], position: usize| {
        let up = |position: &usize| Some(leaders[*position]).filter(|next| next != position);
        std::iter::successors(Some(position), up)
            .last()
            .unwrap_or(position)
    };
    let mut holders: HashMap<(&str, &str), usize> = HashMap::new();
    for (position, (session, kin)) in sessions.iter().enumerate() {
        let root = if links.has(session) {
            links.root(session)
        } else {
            session
        };
        let kin = kin.map(|kin| (&*session.source, kin));
        let names = [(&*session.source, &*session.id), (&*root.source, &*root.id)];
        for name in names.into_iter().chain(kin) {
            let holder = *holders.entry(name).or_insert(position);
            let [a, b] = [holder, position].map(|one| leader(&leaders, one));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut groups: HashMap<usize, Vec<usize>> = HashMap::new();
    for position in (0..sessions.len()).filter(|&position| leaders[position] != position) {
        let first = leader(&leaders, position);
        groups
            .entry(first)
            .or_insert_with(|| vec![first])
            .push(position);
    }
    groups.into_values().collect()
}

/// Says of each session where it stands among the others.
pub(crate) fn standings(listings: &[&Listing], links: &Links, cache: &Cache) -> Vec<Standing> {
    let sessions = listings
        .iter()
        .map(|listing| (listing.origin(), listing.summary.kin.as_deref()));
    let sessions = Vec::from_iter(sessions);
    let standing = |(session, _): &(Origin, _)| Standing {
        conversation: Some(links.root(session).id.clone()),
        route: Some(links.route(session))
            .filter(|route| route.len() > 1)
            .unwrap_or_default(),
        superseded_by: None,
    };
    let mut standings: Vec<Standing> = sessions
        .iter()
        .map(|one| {
            if links.has(&one.0) {
                standing(one)
            } else {
                Standing::default()
            }
        })
        .collect();

    let judged: Vec<_> = groups(&sessions, links)
        .into_par_iter()
        .map(|group| {
            let member =
                |&position: &usize| Member::new(listings[position], &sessions[position].0, links);
            let members = Vec::from_iter(group.iter().map(member));
            let oldest = members
                .iter()
                .min_by_key(|one| (one.listing.summary.created_at, &one.origin.id));
            let root = oldest.map(|oldest| links.root(oldest.origin).id.clone());
            (group, root, successors(&members, links, cache))
        })
        .collect();
    for (group, root, successors) in judged {
        for (&position, successor) in group.iter().zip(successors) {
            standings[position].conversation.clone_from(&root);
            standings[position].superseded_by =
                successor.map(|other| sessions[group[other]].0.clone());
        }
    }
    standings
}

struct Member<'a> {
    listing: &'a Listing<'a>,
    origin: &'a Origin,
    /// Its record, if it is a copy in which nothing has happened since.
    idle_copy: Option<&'a Import>,
    last_written: Option<Timestamp>,
}

impl<'a> Member<'a> {
    fn new(listing: &'a Listing, origin: &'a Origin, links: &Links) -> Self {
        Self {
            listing,
            origin,
            idle_copy: listing.source.idle_copy(&listing.entry, &listing.summary),
            last_written: links.last_written(origin),
        }
    }

    /// Of sessions that hold the same, the least is shown: no mere copy, and then the one that a port last went to.
    fn rank(&self) -> impl Ord {
        let created_at = self.listing.summary.created_at;
        (
            self.idle_copy.is_some(),
            Reverse(self.last_written),
            created_at,
            &self.origin.source,
            &self.origin.id,
        )
    }

    /// Whether `other` has all that this has, where the journal alone can tell.
    fn is_copy_of(&self, other: &Self) -> bool {
        let Some(import) = self.idle_copy else {
            return false;
        };
        // The same session may have gone further on the machine that the copy came from.
        let is_as_far = *import.whence() == Whence::OwnStore
            || other.listing.summary.updated_at >= Some(import.entry.updated_at);
        let is_twin = |twin: &Import| {
            (&twin.origin, &twin.content, twin.turns)
                == (&import.origin, &import.content, import.turns)
        };
        import.origin == *other.origin && is_as_far
            || other.idle_copy.is_some_and(is_twin) && other.rank() < self.rank()
    }
}

/// For each member, the position of the one that is shown in its place. Only those in doubt are read.
fn successors(members: &[Member], links: &Links, cache: &Cache) -> Vec<Option<usize>> {
    let mut successors = Vec::from_iter(
        members
            .iter()
            .map(|member| members.iter().position(|other| member.is_copy_of(other))),
    );
    let in_doubt =
        Vec::from_iter((0..members.len()).filter(|&position| successors[position].is_none()));
    if in_doubt.len() > 1 {
        let trail =
            |&position: &usize| Some((position, cache.trail(members[position].listing).ok()?));
        let trails: Vec<(usize, Trail)> = in_doubt.par_iter().filter_map(trail).collect();
        for (position, trail) in &trails {
            let member = &members[*position];
            let joined = links.members(member.origin);
            let outdoes = |(other, others): &&(usize, Trail)| {
                let other = &members[*other];
                let joined_at = joined.get(other.origin).copied().unwrap_or_default();
                match trail.relation_to(others, joined_at) {
                    Relation::Behind | Relation::BehindInTurn => true,
                    Relation::Same => other.rank() < member.rank(),
                    Relation::Ahead | Relation::Diverged => false,
                }
            };
            successors[*position] = trails.iter().find(outdoes).map(|(other, _)| *other);
        }
    }
    // A circle, which only a journal edited by hand can make, hides nothing.
    let furthest = |position: usize| {
        let mut chain = std::iter::successors(successors[position], |&next| successors[next])
            .take(members.len());
        chain.find(|&last| successors[last].is_none())
    };
    (0..members.len()).map(furthest).collect()
}
