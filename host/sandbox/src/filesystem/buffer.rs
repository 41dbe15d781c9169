//! A file that a call has opened for writing. It is kept in memory, and counts towards a quota.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use errors::Failure;
use parking_lot::Mutex;

/// Limits the total size of some buffers.
pub struct Quota {
    limit: usize,
    used: AtomicUsize,
    exceeded: fn() -> Failure,
}

impl Quota {
    pub fn new(limit: usize, used: usize, exceeded: fn() -> Failure) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(used), exceeded })
    }

    fn reserve(&self, bytes: usize) -> Result<(), Failure> {
        let within_limit = |used: usize| used.checked_add(bytes).filter(|total| bytes == 0 || *total <= self.limit);
        self.used
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit)
            .map(drop)
            .map_err(|_| (self.exceeded)())
    }

    pub fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

pub struct Buffer {
    quota: Arc<Quota>,
    content: Mutex<Content>,
}

struct Content {
    bytes: Vec<u8>,
    /// The file's original length, or `None` once the file has been changed by anything but an append.
    appended_after: Option<usize>,
}

/// What a call did to a file.
pub enum Written {
    Whole(Vec<u8>),
    Appended(Vec<u8>),
}

impl Buffer {
    pub fn new(quota: &Arc<Quota>, bytes: Vec<u8>) -> Result<Arc<Self>, Failure> {
        quota.reserve(bytes.len())?;
        let content = Mutex::new(Content { appended_after: Some(bytes.len()), bytes });
        Ok(Arc::new(Self { quota: quota.clone(), content }))
    }

    pub fn size(&self) -> u64 {
        self.content.lock().bytes.len() as u64
    }

    pub fn read(&self, offset: u64, max_len: usize) -> Vec<u8> {
        let content = self.content.lock();
        let rest = content.bytes.get(saturating_usize(offset)..).unwrap_or_default();
        rest[..rest.len().min(max_len)].to_vec()
    }

    /// Writes `data` at `offset`, or appends it if there is no offset.
    pub fn write(&self, offset: Option<u64>, data: &[u8]) -> Result<(), Failure> {
        let mut content = self.content.lock();
        let start = offset.map_or(content.bytes.len(), saturating_usize);
        let end = start.saturating_add(data.len());
        if end > content.bytes.len() {
            self.resize(&mut content, end)?;
        }
        content.bytes[start..end].copy_from_slice(data);
        if offset.is_some() {
            content.appended_after = None;
        }
        Ok(())
    }

    pub fn set_size(&self, size: u64) -> Result<(), Failure> {
        self.mark_as_replacement();
        self.resize(&mut self.content.lock(), saturating_usize(size))
    }

    /// Makes the buffer replace the file instead of appending to it, whatever is written later. A replacement is
    /// checked for conflicts.
    pub fn mark_as_replacement(&self) {
        self.content.lock().appended_after = None;
    }

    /// Whether nothing has been done to the file since it was opened.
    pub fn is_untouched(&self) -> bool {
        let content = self.content.lock();
        content.appended_after == Some(content.bytes.len())
    }

    pub fn written(&self) -> Written {
        let content = self.content.lock();
        match content.appended_after {
            Some(start) => Written::Appended(content.bytes[start..].to_vec()),
            None => Written::Whole(content.bytes.clone()),
        }
    }

    fn resize(&self, content: &mut Content, size: usize) -> Result<(), Failure> {
        let old = content.bytes.len();
        self.quota.reserve(size.saturating_sub(old))?;
        content.bytes.resize(size, 0);
        if size < old {
            content.bytes.shrink_to_fit();
            self.quota.release(old - size);
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.quota.release(self.content.get_mut().bytes.len());
    }
}

fn saturating_usize(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}
