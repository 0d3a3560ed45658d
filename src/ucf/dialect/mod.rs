//! The forms in which a client describes itself as data, so that each rule is written once and knows no client.

mod limits;
mod markers;
mod tools;

pub use limits::{ImageLimits, Limits};
pub use markers::{Markers, Voice};
pub use tools::{Arg, Tool, Toolbox};
