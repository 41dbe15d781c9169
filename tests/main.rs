//! End-to-end tests: the real binary, real components and real git.

mod amending;
mod anthropic;
mod approvals;
mod boundary;
mod boundary_model;
mod chat;
mod claude_cli;
mod claude_rules;
mod commits;
mod configuration;
mod gate;
mod gates;
mod hooks;
mod limits;
mod mcp;
mod mistakes;
mod network;
mod notes;
mod openai;
mod people;
mod plugins;
mod search;
mod serving;
mod shared;
mod support;
mod tools;
