//! The published txcript library doing the benchmark's jobs, on every core. It prints a line for each session.

use rayon::prelude::*;
use txcript::local;
use txcript::search::{Query, search};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let lines: Vec<String> = match &args[..] {
        [job] if job == "list" => local::discover()
            .iter()
            .map(|s| format!("{} {:?}", s.meta.id, s.meta.title))
            .collect(),
        [job, text] if job == "search" => {
            let query = Query::substring(text);
            let matches = |session: &&local::Session| {
                session
                    .read()
                    .is_ok_and(|read| !search(&read, &query).is_empty())
            };
            local::discover()
                .par_iter()
                .filter(matches)
                .map(|session| session.meta.id.clone())
                .collect()
        }
        [job, from, to, wanted] if job == "port" => {
            let (sessions, to) = (local::discover_scoped(Some(from.parse()?))?, to.parse()?);
            let chosen = sessions
                .par_iter()
                .filter(|session| wanted == "--all" || *wanted == session.meta.id);
            chosen
                .filter_map(|session| Some(local::write(to, &session.read().ok()?, None).ok()?.id))
                .collect()
        }
        _ => return Err("usage: peer list | search TEXT | port FROM TO (ID | --all)".into()),
    };
    println!("{}", lines.join("\n"));
    Ok(())
}
