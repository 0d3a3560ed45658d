//! The forms in which a client describes itself as data, so that each rule is written once and knows no client.

mod goal;
mod limits;
mod markers;
mod tools;

pub use goal::Goal;
pub use limits::{ImageLimits, Limits};
pub use markers::{Authorship, Markers, element};
pub use tools::{Arg, Tool, Toolbox};
