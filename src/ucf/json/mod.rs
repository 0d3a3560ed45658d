//! UCF as JSON.
