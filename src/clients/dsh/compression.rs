//! A log's bytes: independent zstd frames, each of whole lines.

use std::io::{self, Write};

use serde::Serialize;
use zstd::bulk::Compressor;

use crate::storage::files::Sink;
use crate::storage::jsonl;

/// DSH unpacks a frame in one piece, so a long log has many.
const FRAME: usize = 512 * 1024;
const LEVEL: i32 = 1;

pub struct Frames<'s, 'w> {
    sink: &'s mut Sink<'w>,
    /// `None` for a store of plain logs.
    compressor: Option<Compressor<'static>>,
    lines: Vec<u8>,
}

impl<'s, 'w> Frames<'s, 'w> {
    pub fn new(sink: &'s mut Sink<'w>, compressed: bool) -> io::Result<Self> {
        let mut compressor = compressed.then(|| Compressor::new(LEVEL)).transpose()?;
        for compressor in compressor.iter_mut() {
            compressor.include_checksum(true)?;
        }
        Ok(Self {
            sink,
            compressor,
            lines: Vec::new(),
        })
    }

    pub fn line(&mut self, record: &impl Serialize) -> io::Result<()> {
        jsonl::write(&mut self.lines, record)?;
        if self.lines.len() < FRAME {
            Ok(())
        } else {
            self.end_frame()
        }
    }

    pub fn end_frame(&mut self) -> io::Result<()> {
        match &mut self.compressor {
            Some(compressor) if !self.lines.is_empty() => {
                self.sink.write_all(&compressor.compress(&self.lines)?)?
            }
            _ => self.sink.write_all(&self.lines)?,
        }
        self.lines.clear();
        Ok(())
    }
}
