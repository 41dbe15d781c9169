//! Decides what one call may touch, by combining everything that limits it.
//!
//! - [`NotebookUser`] is a caller's identity and rights in the notebooks.
//! - [`Authority`] is what a plugin both requests and is granted.
//! - [`View`] combines those two with the caller's gate, and checks every file operation.
//! - [`Exposure`] collects the text from outside that a call has been given.
//! - [`available_skills`] lists the skills that a gate lets an agent load.

mod authority;
mod exposure;
mod notebook_user;
mod skills;
mod view;

pub use authority::Authority;
pub use exposure::{Exposure, Source};
pub use notebook_user::{Need, NotebookUser, is_person_key};
pub use skills::available_skills;
pub use view::{RunningCommand, View};
