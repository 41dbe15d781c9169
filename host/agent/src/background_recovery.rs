//! Runs the record's recovery periodically during a long-running command. Work that was held up by a person's git
//! command then doesn't also have to wait for the next write.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::{Backend, Observer, Update};

const MIN_PAUSE: Duration = Duration::from_secs(2);
/// A commit that keeps failing can be slow to attempt, so the pause grows to this multiple of the last attempt's time.
const PAUSE_FACTOR: u32 = 50;

/// The recovery thread. Dropping this waits for any commit in progress, which would otherwise leave git's lock behind.
pub struct BackgroundRecovery(Option<(Sender<()>, JoinHandle<()>)>);

impl BackgroundRecovery {
    pub fn start(backend: &Arc<Backend>, observer: Option<Arc<dyn Observer>>) -> std::io::Result<Self> {
        let backend = backend.clone();
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            let mut pause = MIN_PAUSE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                // Errors are ignored here. Each was reported when its write was made, and will be reported again at the
                // next write.
                let notices = backend.recover(Duration::ZERO).map(|outcome| outcome.notices).unwrap_or_default();
                if let Some(observer) = &observer {
                    for notice in &notices {
                        observer.show(Update::Event(notice));
                    }
                }
                pause = (started.elapsed() * PAUSE_FACTOR).clamp(MIN_PAUSE, 15 * MIN_PAUSE);
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for BackgroundRecovery {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
