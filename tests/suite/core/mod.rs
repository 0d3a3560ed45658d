//! The model, the passes, and the contract that every client keeps.
