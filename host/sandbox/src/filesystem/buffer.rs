//! A file that a call has opened for writing. It is kept in memory, and counts towards the call's limit on staged
//! bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use errors::Failure;
use parking_lot::Mutex;

use crate::limits::MAX_STAGED_BYTES;

/// The total number of bytes in all of one call's buffers.
pub type StagedBytes = Arc<AtomicUsize>;

pub struct Buffer {
    staged_bytes: StagedBytes,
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
    pub fn new(staged_bytes: &StagedBytes, bytes: Vec<u8>) -> Result<Arc<Self>, Failure> {
        reserve(staged_bytes, bytes.len())?;
        let content = Mutex::new(Content { appended_after: Some(bytes.len()), bytes });
        Ok(Arc::new(Self { staged_bytes: staged_bytes.clone(), content }))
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

    pub fn written(&self) -> Written {
        let content = self.content.lock();
        match content.appended_after {
            Some(start) => Written::Appended(content.bytes[start..].to_vec()),
            None => Written::Whole(content.bytes.clone()),
        }
    }

    fn resize(&self, content: &mut Content, size: usize) -> Result<(), Failure> {
        let old = content.bytes.len();
        reserve(&self.staged_bytes, size.saturating_sub(old))?;
        content.bytes.resize(size, 0);
        if size < old {
            content.bytes.shrink_to_fit();
            self.staged_bytes.fetch_sub(old - size, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.staged_bytes.fetch_sub(self.content.get_mut().bytes.len(), Ordering::Relaxed);
    }
}

fn reserve(staged_bytes: &StagedBytes, bytes: usize) -> Result<(), Failure> {
    let within_limit = |used: usize| used.checked_add(bytes).filter(|total| *total <= MAX_STAGED_BYTES);
    match staged_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit) {
        Ok(_) => Ok(()),
        Err(_) => Err(Failure::limit_exceeded(format!("wrote more than {MAX_STAGED_BYTES} bytes in one call"))),
    }
}

fn saturating_usize(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}
