//! Holds a client's place in the registry until it is built.
#![allow(dead_code)]

use std::path::Path;

use super::{Client, Entry, Store, Summary, WriteOptions, Writer};
use crate::ucf::dialect::{Markers, Toolbox};
use crate::ucf::{Notes, Session};
use crate::{Error, Result};

pub const fn client(name: &'static str) -> Client {
    let (markers, tools) = (&Markers::NONE, &Toolbox(&[]));
    Client {
        name,
        aliases: &[],
        label: name,
        tested: "",
        guarded: false,
        markers,
        tools,
        open: |_, _| Box::new(Unbuilt),
    }
}

struct Unbuilt;

fn refusal<T>() -> Result<T> {
    Err(Error::Usage("this client is not built yet".into()))
}

impl Store for Unbuilt {
    fn root(&self) -> &Path {
        Path::new("")
    }
    fn entries(&self) -> Result<Vec<Entry>> {
        refusal()
    }
    fn entry_at(&self, _: &Path) -> Result<Option<Entry>> {
        Ok(None)
    }
    fn summary(&self, _: &Entry) -> Result<Option<Summary>> {
        refusal()
    }
    fn read(&self, _: &Entry, _: &mut Notes) -> Result<Session> {
        refusal()
    }
    fn writer(&self, _: &WriteOptions) -> Result<Box<dyn Writer + '_>> {
        refusal()
    }
}
