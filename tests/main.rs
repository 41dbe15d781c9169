//! End-to-end tests: the real binary, real components and real git.

mod anthropic;
mod boundary;
mod boundary_model;
mod chat;
mod claude_rules;
mod commits;
mod configuration;
mod gate;
mod limits;
mod network;
mod notes;
mod plugins;
mod search;
mod support;
mod tools;
