//! Interprets what model servers send: streamed fragments, error bodies and inline reasoning. This crate does no I/O.

mod fragments;
mod reason;
mod reasoning;

pub use fragments::{generated_bytes, merge, text_of};
pub use reason::reason;
pub use reasoning::{ReasoningFilter, Visible, drop_reasoning_from_arguments};
