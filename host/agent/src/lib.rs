//! Decides who may talk to which agent, and runs their turns.
//!
//! - [`Backend`] is an open workspace: its state, record, notebooks and sandbox.
//! - [`LiveConfig`] keeps the configuration up with its files. It admits a [`Caller`], by the rules in `admission`, and
//!   gives them an [`Agent`].
//! - A [`Principal`] is whoever tool calls are made as, with their gate and their tools.
//! - A [`Conversation`] is a series of turns. The terminal, the chat connectors and MCP clients all use it.
//! - A [`Turn`] runs the executor, each tool call with its hooks and approvals, and the commit. An [`Observer`] follows it.
//! - [`tools`] has the providers that tools come from, and [`plugins`] finds and installs plugins.
//! - `budgets` and `rate` limit spending and requests.

mod admission;
mod agent;
mod backend;
mod background_recovery;
mod budgets;
mod conversation;
mod live_config;
mod observer;
pub mod plugins;
mod principal;
mod rate;
mod setup;
pub mod tools;
mod turn;

pub use admission::{Caller, Placement, Sender, TurnedAway};
pub use agent::Agent;
pub use backend::{Backend, open_workspace};
pub use background_recovery::BackgroundRecovery;
pub use budgets::{Balance, cost};
pub use conversation::Conversation;
pub use live_config::{LastReading, LiveConfig};
pub use observer::{Observer, Update};
pub use plugins::executors::Executor;
pub use principal::Principal;
pub use rate::Limiter;
pub use setup::Setup;
pub use turn::{Answer, Question, Turn};
