//! What holds for every client: the contract, UCF's JSON, the passes and redaction.

mod contract;
mod generate;
mod home;
mod meaning;
