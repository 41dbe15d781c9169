//! What the Slack and Telegram connectors share in carrying files.

mod listing;
mod reply;

pub use listing::{File, from_address, to_address};
pub use reply::{Sender, UPLOAD_TIME, send, send_with_files};
