//! A file that a call has opened for writing. It lives in memory, against the call's budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use errors::Failure;
use parking_lot::Mutex;

use crate::limits::MAX_STAGED_BYTES;

/// The bytes that all of one call's buffers hold.
pub type Budget = Arc<AtomicUsize>;

pub struct Buffer {
    budget: Budget,
    content: Mutex<Content>,
}

struct Content {
    bytes: Vec<u8>,
    /// The length that it started at, for as long as it has only been appended to.
    appended_after: Option<usize>,
}

/// What a call did to a file.
pub enum Written {
    Whole(Vec<u8>),
    Appended(Vec<u8>),
}

impl Buffer {
    pub fn new(budget: &Budget, bytes: Vec<u8>) -> Result<Arc<Self>, Failure> {
        spend(budget, bytes.len())?;
        let content = Mutex::new(Content { appended_after: Some(bytes.len()), bytes });
        Ok(Arc::new(Self { budget: budget.clone(), content }))
    }

    pub fn size(&self) -> u64 {
        self.content.lock().bytes.len() as u64
    }

    pub fn read(&self, offset: u64, most: usize) -> Vec<u8> {
        let content = self.content.lock();
        let rest = content.bytes.get(clamp(offset)..).unwrap_or_default();
        rest[..rest.len().min(most)].to_vec()
    }

    /// With no offset, it appends.
    pub fn write(&self, offset: Option<u64>, data: &[u8]) -> Result<(), Failure> {
        let mut content = self.content.lock();
        let start = offset.map_or(content.bytes.len(), clamp);
        let end = start.saturating_add(data.len());
        if end > content.bytes.len() {
            self.resize(&mut content, end)?;
        }
        content.bytes[start..end].copy_from_slice(data);
        content.appended_after = content.appended_after.filter(|_| offset.is_none());
        Ok(())
    }

    pub fn set_size(&self, size: u64) -> Result<(), Failure> {
        self.make_whole();
        self.resize(&mut self.content.lock(), clamp(size))
    }

    /// Makes it replace the file, and so be checked for conflicts, whatever is done to it next.
    pub fn make_whole(&self) {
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
        spend(&self.budget, size.saturating_sub(old))?;
        content.bytes.resize(size, 0);
        if size < old {
            content.bytes.shrink_to_fit();
            self.budget.fetch_sub(old - size, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.fetch_sub(self.content.get_mut().bytes.len(), Ordering::Relaxed);
    }
}

fn spend(budget: &Budget, bytes: usize) -> Result<(), Failure> {
    let within_limit = |used: usize| used.checked_add(bytes).filter(|total| *total <= MAX_STAGED_BYTES);
    match budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_limit) {
        Ok(_) => Ok(()),
        Err(_) => Err(Failure::limit_exceeded(format!("wrote more than {MAX_STAGED_BYTES} bytes in one call"))),
    }
}

fn clamp(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}
