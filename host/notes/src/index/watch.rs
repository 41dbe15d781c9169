//! Learns which parts of `okf/` changed, so that a long-running process needn't rescan it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gate::{OKF, WsPath};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};

/// With more changed paths than this, one scan is cheaper than checking each.
const MAX_PLACES: usize = 1000;
const MARKER_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Seen {
    places: BTreeSet<WsPath>,
    has_lost_track: bool,
    last_marker: Option<PathBuf>,
}

pub struct Watch {
    _watcher: RecommendedWatcher,
    seen: Arc<(Mutex<Seen>, Condvar)>,
    markers: PathBuf,
}

impl Watch {
    pub fn start(root: &Path, var: &Path) -> Result<Self> {
        std::fs::create_dir_all(var.join("watch"))?;
        let markers = var.join("watch").canonicalize()?;
        let seen = Arc::<(Mutex<Seen>, Condvar)>::default();
        let handler = {
            let (seen, root, markers) = (seen.clone(), root.to_owned(), markers.clone());
            move |event: notify::Result<Event>| {
                seen.0.lock().record(event, &root, &markers);
                seen.1.notify_all();
            }
        };
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(handler, config)?;
        watcher.watch(&root.join(OKF), RecursiveMode::Recursive)?;
        watcher.watch(&markers, RecursiveMode::NonRecursive)?;
        Ok(Self { _watcher: watcher, seen, markers })
    }

    /// Whether `changes` would have anything to report.
    pub fn has_news(&self) -> bool {
        let seen = self.seen.0.lock();
        seen.has_lost_track || !seen.places.is_empty()
    }

    /// The paths that changed since the last call. `None` means that events were lost, and the caller must scan.
    pub fn changes(&self) -> Option<BTreeSet<WsPath>> {
        // Events arrive in order, so once the event for this new file has come, every earlier one has too.
        let marker = tempfile::NamedTempFile::new_in(&self.markers).ok()?;
        let (seen, arrived) = &*self.seen;
        let mut seen = seen.lock();
        let is_pending = |seen: &mut Seen| !seen.has_lost_track && seen.last_marker.as_deref() != Some(marker.path());
        let timed_out = arrived.wait_while_for(&mut seen, is_pending, MARKER_WAIT).timed_out();
        (!timed_out && !seen.has_lost_track).then(|| std::mem::take(&mut seen.places))
    }
}

impl Seen {
    fn record(&mut self, event: notify::Result<Event>, root: &Path, markers: &Path) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan() && self.places.len() < MAX_PLACES) else {
            self.has_lost_track = true;
            return;
        };
        for path in event.paths {
            if path.starts_with(markers) {
                if event.kind.is_create() {
                    self.last_marker = Some(path);
                }
            } else if let Some(place) = path.strip_prefix(root).ok().and_then(|rest| WsPath::parse(rest.to_str()?).ok())
            {
                // `okf/` itself was removed or replaced, and the watch went with it.
                self.has_lost_track |= place.in_okf().is_none();
                self.places.insert(place);
            }
        }
    }
}
