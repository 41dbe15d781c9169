//! The manifest's `serve` section.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

use crate::sharing::Interval;
use crate::{Name, Rate};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Serving {
    /// The most messages that may be waiting or being answered at once.
    pub queue: NonZeroUsize,
    /// `N/sec`, `N/min` or `N/hour`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub rate_per_sender: Rate,
    /// How many authentic requests each webhook takes, in the same form.
    #[cfg_attr(test, schemars(with = "String"))]
    pub rate_per_webhook: Rate,
    /// The roles whose people may answer an `ask`. The default is `admin`.
    approvers: Option<Vec<Name>>,
    /// How long an `ask` waits, such as `5m`. With `off`, nobody is asked.
    #[cfg_attr(test, schemars(with = "String"))]
    pub approval_timeout: Interval,
    /// Events and idle conversations older than this, such as `90d`, are deleted. The default is `off`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub prune_after: Interval,
}

impl Default for Serving {
    fn default() -> Self {
        Self {
            queue: NonZeroUsize::new(1000).expect("it isn't zero"),
            rate_per_sender: Rate { count: 20, period: Duration::from_secs(60) },
            rate_per_webhook: Rate { count: 1200, period: Duration::from_secs(60) },
            approvers: None,
            approval_timeout: Interval(Some(Duration::from_secs(300))),
            prune_after: Interval(None),
        }
    }
}

impl Serving {
    pub fn named_approvers(&self) -> &[Name] {
        self.approvers.as_deref().unwrap_or_default()
    }

    pub fn is_approver(&self, role: &Name) -> bool {
        self.approvers.as_ref().map_or(&**role == "admin", |roles| roles.contains(role))
    }
}
