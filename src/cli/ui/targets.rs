//! The first question: where to.

use chatport::catalog::{Listing, Source};
use chatport::clients::{CLIENTS, Client};
use chatport::export::Format;
use chatport::port::{Output, Target};
use chatport::{Environment, Result};

use super::ask::{self, Labelled};
use crate::cli::table::{Fit, Table};

/// Many exports go into this folder, in the current one.
const EXPORTS: &str = "chatport-export";

/// In the order in which they are offered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Availability {
    Installed,
    Export,
    Origin,
    Missing,
}

pub fn pick(environment: &Environment, selection: &[Listing]) -> Result<Option<Target>> {
    let clients = CLIENTS
        .iter()
        .filter(|client| client.writing.is_some())
        .map(|&client| {
            (
                availability(environment, selection, client),
                client.label,
                Target::Client { client, path: None },
            )
        });
    let is_one = selection.len() == 1;
    let formats = Format::ALL.iter().map(|&format| {
        let output = if is_one {
            Output::NewFileIn(environment.cwd.clone())
        } else {
            Output::Path(environment.cwd.join(EXPORTS))
        };
        let label = if format == Format::Claude {
            "tagged text"
        } else {
            format.name()
        };
        (
            Availability::Export,
            label,
            Target::Export { format, output },
        )
    });
    let mut targets: Vec<_> = clients.chain(formats).collect();
    targets.sort_by_key(|(availability, ..)| *availability);

    let mut table = Table::new(&[("", Fit::Whole), ("", Fit::Whole), ("", Fit::Shrinks)]);
    for (availability, label, target) in &targets {
        let remark = match availability {
            Availability::Installed => "installed".into(),
            Availability::Export if is_one => "a new file in this folder".into(),
            Availability::Export => format!("files in ./{EXPORTS}"),
            Availability::Origin => "the source".into(),
            Availability::Missing => "not found".into(),
        };
        table.row([label.to_string(), format!("-t {}", target.name()), remark]);
    }
    let lines = table.lines(ask::width()).into_iter().skip(1);
    let items = targets
        .into_iter()
        .zip(lines)
        .map(|((.., target), line)| Labelled::new(target, line))
        .collect();
    ask::one("Port to?", items)
}

fn availability(
    environment: &Environment,
    selection: &[Listing],
    client: &'static Client,
) -> Availability {
    let is_origin = selection
        .iter()
        .all(|listing| listing.source.client == client);
    if is_origin {
        Availability::Origin
    } else if Source::new(client, environment, None).store.exists()
        || client
            .program
            .is_some_and(|name| environment.program(name).is_some())
    {
        Availability::Installed
    } else {
        Availability::Missing
    }
}
