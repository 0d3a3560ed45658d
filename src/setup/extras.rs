//! Finds the settings that are only listed: hooks, permissions and the like.

use serde_json::Value as Json;

use super::inventory::Agent;
use super::{ByHand, Request, Topic};
use crate::client::setup::{Extra, load};
use crate::storage::files;

pub fn list(request: Request, source: &Agent, target: &Agent) -> Vec<ByHand> {
    let read_already = present(request, target);
    let mut listed = present(request, source);
    listed.retain(|extra| !read_already.contains(extra));
    listed.dedup();
    listed
}

fn present(request: Request, agent: &Agent) -> Vec<ByHand> {
    let surroundings = agent.surroundings();
    let mut found = Vec::new();
    for &Extra(topic, place, key) in agent.files.extras {
        let levels = surroundings
            .levels()
            .filter(|folder| request.covers(*folder));
        for path in levels.filter_map(|folder| surroundings.path(place, folder)) {
            let is_there = match key {
                Some(key) => load::<Json>(&path).is_ok_and(|settings| has_content(&settings[key])),
                None => {
                    path.is_file()
                        || files::children(&path).is_ok_and(|children| !children.is_empty())
                }
            };
            if is_there {
                found.push(ByHand {
                    topic,
                    path,
                    advice: advice(topic),
                });
            }
        }
    }
    found
}

fn has_content(json: &Json) -> bool {
    match json {
        Json::Null => false,
        Json::Array(items) => !items.is_empty(),
        Json::Object(members) => members.values().any(has_content),
        _ => true,
    }
}

fn advice(topic: Topic) -> &'static str {
    match topic {
        Topic::Hooks => {
            "write them again as the target's hooks or as a plugin; until then, nothing that they block is blocked"
        }
        Topic::Permissions => "set the target's own, above all for what these forbid",
        Topic::Plugins => "install the target's edition of each, with its servers and skills",
        Topic::Definitions => {
            "make each a skill, command or subagent in the source's usual folders, and run this again"
        }
    }
}
