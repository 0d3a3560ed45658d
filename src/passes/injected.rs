//! Injected text and kinds of call, for a session whose file recorded neither.

use crate::ucf::dialect::{Markers, Toolbox};
use crate::ucf::{Author, Input, Message, Notes, Session};

/// Applies the source client's tables, as its reader would have.
pub fn interpret(session: &mut Session, markers: &Markers, tools: &Toolbox, notes: &mut Notes) {
    session.visit_mut(&mut |session| {
        for call in session.calls_mut() {
            call.action = tools.action(&call.name, &call.args);
        }
        for message in &mut session.messages {
            if let Message::Input(
                input @ Input {
                    author: Author::Human,
                    ..
                },
            ) = message
            {
                let sorted =
                    markers.split_by_author(input.time, std::mem::take(&mut input.parts), notes);
                // Compactions refer to positions, so a mixed message stays one, and is the human's if any of it is.
                if sorted.iter().all(|piece| piece.author != Author::Human) {
                    input.author = sorted.first().map_or(Author::Harness, |piece| piece.author);
                }
                input.parts = sorted.into_iter().flat_map(|piece| piece.parts).collect();
            }
        }
    });
}
