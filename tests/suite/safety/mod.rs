//! Repeats, bulk runs, undo and crashes.
