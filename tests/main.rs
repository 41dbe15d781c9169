//! End-to-end tests: the real binary, real components and real git.

mod anthropic;
mod boundary;
mod boundary_model;
mod chat;
mod claude_cli;
mod claude_rules;
mod commits;
mod configuration;
mod gate;
mod limits;
mod mcp;
mod network;
mod notes;
mod openai;
mod plugins;
mod search;
mod support;
mod tools;
