//! Decides who may talk to which agent, and runs their turns.
//!
//! - [`Backend`] is an open workspace: its state, record, notebooks and sandbox. `pdf_reader` joins the last two.
//! - [`LiveConfig`] reloads the configuration, as a [`Setup`], when its files change. It admits a [`Caller`] by the
//!   rules in `admission`, and gives them an [`Agent`].
//! - A [`Principal`] is the agent or actor that makes tool calls, with its gate and its tools.
//! - A [`Conversation`] is a series of turns. The terminal, the chat connectors and `mcp` all use it.
//! - A [`Turn`] runs the executor, each tool call with its hooks and approvals, and the commit. It reports its progress
//!   to an [`Observer`]. It also tracks the text from outside that a conversation reads, and guards what it sends.
//! - [`tools`] has the providers that tools come from, and [`plugins`] finds plugins and gives them their authority.
//! - `explain` and `audiences` say what callers may do, without running anything.
//! - [`schedules`] has the reminders and routines that people ask for.
//! - `budgets` and `rate` limit spending and requests.
//! - [`BackgroundRecovery`] finishes the record's pending work between turns.

mod admission;
mod agent;
mod attachments;
mod audiences;
mod backend;
mod background_recovery;
mod budgets;
mod conversation;
mod explain;
mod live_config;
mod observer;
mod pdf_reader;
pub mod plugins;
mod principal;
mod python_packages;
mod rate;
pub mod schedules;
mod setup;
pub mod tools;
mod turn;

pub use admission::{Caller, Occasion, Placement, Sender, TurnedAway};
pub use agent::Agent;
pub use attachments::{Attachments, LeftOut};
pub use audiences::Audience;
pub use backend::{Backend, open_workspace};
pub use background_recovery::BackgroundRecovery;
pub use budgets::{Balance, cost};
pub use conversation::Conversation;
pub use explain::Explained;
pub use live_config::{LiveConfig, LoadedConfig};
pub use observer::{Observer, Update, call_outside_turn};
pub use plugins::executors::Executor;
pub use principal::Principal;
pub use rate::RateLimiter;
pub use setup::Setup;
pub use turn::{Answer, Prompt, Question, Turn, Undone};
