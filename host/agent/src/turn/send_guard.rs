//! Stops a model that has read text from outside from sending anything that it chose, unless a person approves.

use std::collections::HashSet;
use std::sync::Arc;

use access::Exposure;
use anyhow::Result;
use gate::{Refusal, RefusalKind, Subject};
use parking_lot::Mutex;
use record::state::{AddressKind, ConversationId, KeptPage, State};
use sandbox::SendGuard;
use url::Url;

use super::links;
use crate::tools::Tool;

/// Each choice among a page's links tells that page's author a few bits, and enough choices could spell out a note.
const MAX_LINKS_FOLLOWED: u32 = 20;
/// A shorter page is read in one part.
const MIN_KEPT_PAGE_BYTES: usize = 16 << 10;
const MAX_SOURCES_SHOWN: usize = 3;

/// Judges the requests of one call, through every attempt at it.
pub struct CallGuard {
    pub exposure: Arc<Exposure>,
    state: Arc<State>,
    /// Where the exposure and the known addresses are kept.
    conversation: Option<ConversationId>,
    /// Whether the model had read text from outside when it chose the call's arguments.
    was_exposed: bool,
    is_safe: bool,
    /// The servers that the tool can send anything to. It is empty if there are none.
    destinations: String,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    approved: HashSet<String>,
    /// The addresses that may hold something which an exposed model chose.
    composed: HashSet<String>,
    /// The targets of redirects, each of which may be fetched once with no further check.
    redirected_to: HashSet<String>,
    /// Where the redirects that are being followed began.
    first_address: Option<String>,
}

impl CallGuard {
    pub fn new(
        state: &Arc<State>,
        conversation: Option<ConversationId>,
        exposure: &Arc<Exposure>,
        tool: &Tool,
    ) -> Self {
        Self {
            was_exposed: !exposure.sources().is_empty(),
            exposure: exposure.clone(),
            state: state.clone(),
            conversation,
            is_safe: tool.is_safe,
            destinations: Vec::from_iter(tool.provider.destinations().iter().map(ToString::to_string)).join(", "),
            progress: Mutex::default(),
        }
    }

    pub fn approve(&self, need: &Refusal) -> Result<()> {
        if need.is_about_sending() {
            self.progress.lock().approved.insert(need.action.clone());
            self.conversation.into_iter().try_for_each(|it| self.state.exposures().reset_followed_links(it))?;
        }
        Ok(())
    }

    /// A marked file was written by an exposed model, so what a tool takes from it is that model's choice too.
    fn may_carry_a_choice(&self) -> bool {
        self.was_exposed || self.exposure.has_read_marked_text()
    }

    fn require_approval(&self, action: String) -> Result<(), Refusal> {
        if self.is_safe || self.progress.lock().approved.contains(&action) {
            return Ok(());
        }
        let sources = self.exposure.sources();
        let mut shown = Vec::from_iter(sources.iter().take(MAX_SOURCES_SHOWN).map(ToString::to_string));
        shown.extend((sources.len() > MAX_SOURCES_SHOWN).then(|| "and more".into()));
        let reason = format!("sending after reading text from outside ({})", shown.join(", "));
        Err(Refusal::new(action, reason).with_kind(RefusalKind::NeedsApproval(Subject::Sending)))
    }

    /// A database that fails knows no address, so a person is asked.
    fn is_known(&self, address: &str) -> bool {
        let follow = |conversation| self.state.exposures().try_to_follow(conversation, address, MAX_LINKS_FOLLOWED);
        self.conversation.is_some_and(|conversation| follow(conversation).unwrap_or(false))
    }

    /// A server can echo an address back in a link. So one that was composed vouches for others only if a person saw it.
    fn learn_from(&self, url: &Url, addresses: impl FnOnce() -> Vec<String>) {
        let address = links::as_sent(url);
        let is_unseen = self.is_safe && self.progress.lock().composed.contains(&address);
        if let Some(conversation) = self.conversation.filter(|_| !is_unseen) {
            let addresses = [vec![address], addresses()].concat();
            // A failure here can only cause a question later, which is safe.
            let _ = self.state.exposures().add_addresses(conversation, &addresses, AddressKind::Linked);
        }
    }
}

impl SendGuard for CallGuard {
    fn check_sending(&self) -> Result<(), Refusal> {
        if self.destinations.is_empty() || !self.may_carry_a_choice() {
            return Ok(());
        }
        self.require_approval(format!("send to {}", self.destinations))
    }

    fn check_fetch(&self, url: &Url) -> Result<(), Refusal> {
        let (mut progress, address) = (self.progress.lock(), links::as_sent(url));
        progress.first_address.get_or_insert_with(|| address.clone());
        let is_free = !self.may_carry_a_choice()
            || progress.redirected_to.remove(&address)
            || (!progress.composed.contains(&address) && self.is_known(&address));
        if is_free {
            return Ok(());
        }
        progress.composed.insert(address.clone());
        drop(progress);
        self.require_approval(format!("fetch {address}"))
    }

    /// The server chose the target, but may have copied into it what the model put in `from`. Approving one server
    /// doesn't approve the next.
    fn record_redirect(&self, from: &Url, to: &Url) {
        let (mut progress, target) = (self.progress.lock(), links::as_sent(to));
        let is_composed = progress.composed.contains(&links::as_sent(from));
        if is_composed {
            progress.composed.insert(target.clone());
        }
        if !is_composed || from.origin() == to.origin() {
            progress.redirected_to.insert(target);
        }
        drop(progress);
        if !is_composed {
            self.learn_from(from, Vec::new);
        }
    }

    fn record_page(&self, url: &Url, content_type: &[u8], body: &[u8]) {
        self.learn_from(url, || links::in_page(url, body));
        let found_at = links::as_sent(url);
        let asked_for = self.progress.lock().first_address.take().unwrap_or(found_at.clone());
        if let Some(conversation) = self.conversation.filter(|_| body.len() >= MIN_KEPT_PAGE_BYTES) {
            let page = KeptPage { asked_for, found_at, content_type: content_type.into(), body: body.into() };
            // Without the copy, reading on fetches the page again.
            let _ = self.state.exposures().keep_page(conversation, &page);
        }
    }

    fn kept_page(&self, url: &Url) -> Option<KeptPage> {
        self.state.exposures().kept_page(self.conversation?, &links::as_sent(url)).ok()?
    }
}
