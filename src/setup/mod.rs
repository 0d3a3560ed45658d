//! Carries an agent's setup to another agent.

pub mod instructions;
