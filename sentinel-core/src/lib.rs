//! The flow-control engine.

pub mod rules;
