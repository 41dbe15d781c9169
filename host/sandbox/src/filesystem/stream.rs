//! Open files, and the streams that read and write them.

use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use rustix::buffer::spare_capacity;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::buffer::Buffer;

/// The most bytes that one read or write transfers, whatever length the guest asks for.
pub const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub enum OpenFile {
    /// A file on disk, which is always opened read-only.
    OnDisk(Arc<std::fs::File>),
    /// A copy of the file, made when it was opened. It matches any version that was recorded then.
    Snapshot(Bytes, SystemTime),
    Staged(Arc<Buffer>),
}

impl OpenFile {
    /// Returns `None` if the file is larger than `max_bytes`.
    pub fn read_whole(self, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let (size, _) = self.size_and_time()?;
        Ok(Some(match self {
            _ if size > max_bytes => return Ok(None),
            Self::Staged(buffer) => buffer.read(0, usize::MAX),
            Self::Snapshot(bytes, _) => bytes.into(),
            Self::OnDisk(mut file) => {
                let mut bytes = Vec::with_capacity(size as usize);
                file.rewind()?;
                file.take(size).read_to_end(&mut bytes)?;
                bytes
            }
        }))
    }

    pub fn size_and_time(&self) -> io::Result<(u64, SystemTime)> {
        match self {
            Self::Staged(buffer) => Ok((buffer.size(), SystemTime::now())),
            Self::Snapshot(bytes, modified) => Ok((bytes.len() as u64, *modified)),
            Self::OnDisk(file) => file.metadata().and_then(|found| Ok((found.len(), found.modified()?))),
        }
    }

    pub fn read(&self, offset: u64, max_len: u64) -> io::Result<Vec<u8>> {
        let max_len = max_len.min(CHUNK_BYTES as u64) as usize;
        match self {
            Self::Staged(buffer) => Ok(buffer.read(offset, max_len)),
            Self::Snapshot(bytes, _) => {
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
                Ok(rest[..rest.len().min(max_len)].to_vec())
            }
            Self::OnDisk(file) => {
                let mut bytes = Vec::with_capacity(max_len);
                rustix::io::pread(file, spare_capacity(&mut bytes), offset)?;
                bytes.truncate(max_len);
                Ok(bytes)
            }
        }
    }
}

pub struct Reader {
    pub file: OpenFile,
    pub offset: u64,
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes =
            self.file.read(self.offset, size as u64).map_err(|error| StreamError::LastOperationFailed(error.into()))?;
        self.offset += bytes.len() as u64;
        if bytes.is_empty() && size > 0 { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

pub struct Writer {
    pub buffer: Arc<Buffer>,
    /// `None` appends.
    pub offset: Option<u64>,
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.buffer.write(self.offset, &bytes).map_err(|limit| StreamError::Trap(wasmtime::Error::new(limit)))?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}
