//! Makes each posted form act once, and keeps what it did for the next page to say.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use gate::WsPath;
use notes::curator::BeforeEdit;
use parking_lot::Mutex;
use record::version_of;

use super::request::Fields;

/// The field of a page's query that names the confirmation to show.
pub const NOTICE_FIELD: &str = "done";
/// Each may hold a note's text, so only the latest are kept.
const KEPT: usize = 64;

/// What an action did.
#[derive(Default)]
pub struct Done {
    pub message: String,
    pub undo: Option<Undo>,
    /// The page to show next, if it isn't the one that the form names.
    pub next: Option<String>,
}

/// What it takes to put a note back as it was before an action.
pub struct Undo {
    pub path: WsPath,
    pub before: BeforeEdit,
    pub etag_after: String,
}

pub struct Confirmation {
    pub id: String,
    pub done: Done,
    /// The name under which the browser kept the form's text, which it can now forget.
    pub draft: String,
    back: String,
}

impl Confirmation {
    /// The address of the page that shows this.
    pub fn address(&self) -> String {
        let next = self.done.next.as_ref().unwrap_or(&self.back);
        let (page, anchor) = next.split_at(next.find('#').unwrap_or(next.len()));
        format!("{page}{}{NOTICE_FIELD}={}{anchor}", if page.contains('?') { '&' } else { '?' }, self.id)
    }
}

#[derive(Default)]
pub struct Confirmations {
    /// This is held during an action, so that a repeat waits for the first one's confirmation.
    acting: Mutex<()>,
    latest: Mutex<VecDeque<Arc<Confirmation>>>,
}

impl Confirmations {
    /// Runs `act`, unless it has succeeded for this very form. Each form on a page has a random field, so only a repeat
    /// has all the same fields.
    pub fn once(&self, action: &str, fields: &Fields, act: impl FnOnce() -> Result<Done>) -> Result<Arc<Confirmation>> {
        let id = format!("{:.16}", version_of(&serde_json::to_vec(&(action, fields))?));
        let _acting = self.acting.lock();
        if let Some(earlier) = self.get(&id) {
            return Ok(earlier);
        }
        let confirmation =
            Arc::new(Confirmation { id, done: act()?, draft: fields.get("draft").into(), back: fields.back().into() });
        let mut latest = self.latest.lock();
        latest.push_front(confirmation.clone());
        latest.truncate(KEPT);
        Ok(confirmation)
    }

    pub fn get(&self, id: &str) -> Option<Arc<Confirmation>> {
        self.latest.lock().iter().find(|confirmation| confirmation.id == id).cloned()
    }

    /// Drops a confirmation that is no longer true.
    pub fn forget(&self, id: &str) {
        self.latest.lock().retain(|confirmation| confirmation.id != id);
    }
}
