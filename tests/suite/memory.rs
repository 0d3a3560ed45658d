//! Instruction files.
