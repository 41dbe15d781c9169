//! Calls the `attachments` that a connector may export, and serves it the `downloads` interface.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use errors::Failure;
use record::rules::MAX_FILE_BYTES;
use wasmtime::Store;

use crate::bindings::attachments::{self, Attachment, OutgoingFile};
use crate::bindings::chat::Post;
use crate::bindings::downloads;
use crate::bindings::file_carrier::FileCarrierPre;
use crate::common_imports::HostResult;
use crate::connector::explain_failure;
use crate::guest::{Guest, Task};
use crate::{Call, Connector};

/// Moving a large file over a slow line takes longer than a tool call may.
const TRANSFER_TIME: std::time::Duration = std::time::Duration::from_secs(300);

/// A download goes to a file, so that many at once need little memory.
pub struct Download {
    file: File,
    size: usize,
    /// A connector may ignore a failed write, so the failure is kept.
    failure: Option<Failure>,
}

impl Connector {
    /// Whether the connector exports `attachments`.
    pub async fn carries_files(&self) -> Result<bool, Failure> {
        let linked = self.sandbox.load(&self.plugin.code, &self.new_call().listener).await?;
        let component_type = linked.component().component_type();
        let mut exports = component_type.exports(linked.engine());
        Ok(exports.any(|(name, _)| name.starts_with("openstation:plugin/attachments@")))
    }

    pub async fn list_attachments(&self, address: &String) -> Result<Vec<Attachment>, Failure> {
        if !self.carries_files().await? {
            return Ok(Vec::new());
        }
        let _permit = self.call_slots.acquire().await;
        let (call, mut store, exports) = self.file_carrier().await?;
        let list = exports.call_list_attachments(&mut store, address);
        let listed = call.clock.limit(call.limits.tool_time(), "toolSeconds", list).await;
        explain_failure((listed.map_err(|error| store.data().explain(error))?, call))
    }

    /// Downloads an attachment to a file that has no name, and so is gone once it is closed.
    pub async fn download(&self, source: &String) -> Result<File, Failure> {
        let (call, mut store, exports) = self.file_carrier().await?;
        let file = tempfile::tempfile_in(self.sandbox.state.folder()).context("can't make a file in var/")?;
        store.data_mut().download = Some(Download { file, size: 0, failure: None });
        let ran = within_transfer_time(exports.call_download(&mut store, source)).await?;
        let ran = ran.map_err(|error| store.data().explain(error));
        match store.data_mut().download.take().context("the download is gone")? {
            Download { failure: Some(failure), .. } => Err(failure),
            Download { file, .. } => explain_failure((ran?, call)).map(|()| file),
        }
    }

    pub async fn send_with_files(&self, post: &Post, files: &[OutgoingFile]) -> Result<(), Failure> {
        let (call, mut store, exports) = self.file_carrier().await?;
        let ran = within_transfer_time(exports.call_send_with_files(&mut store, post, files)).await?;
        explain_failure((ran.map_err(|error| store.data().explain(error))?, call))
    }

    async fn file_carrier(&self) -> Result<(Arc<Call>, Store<Guest>, attachments::Guest), Failure> {
        let call = self.new_call();
        let linked = self.sandbox.load_as(&self.plugin, &call, FileCarrierPre::new).await.map_err(Failure::rejected)?;
        let mut store = Guest::store(&self.sandbox, &self.plugin, &call, Task::Connector(None))?;
        let instance =
            call.clock.limit(call.limits.tool_time(), "toolSeconds", linked.instantiate_async(&mut store)).await;
        let exports = instance.map_err(|error| store.data().explain(error))?.openstation_plugin_attachments().clone();
        Ok((call, store, exports))
    }
}

async fn within_transfer_time<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    let too_slow = |_| Failure::failed(format!("it took more than {} s", TRANSFER_TIME.as_secs()));
    tokio::time::timeout(TRANSFER_TIME, work).await.map_err(too_slow)
}

impl downloads::Host for Guest {
    fn write(&mut self, bytes: Vec<u8>) -> HostResult<()> {
        let Some(download) = &mut self.download else {
            return Ok(Err(Failure::forbidden("`downloads` is open only during `download`").into()));
        };
        if download.failure.is_none() {
            download.failure = download.append(&bytes).err().map(Failure::from);
        }
        Ok(download.failure.clone().map_or(Ok(()), |failure| Err(failure.into())))
    }
}

impl Download {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len();
        ensure!(
            self.size <= MAX_FILE_BYTES,
            Failure::limit_exceeded(format!("it is over the limit of {} MB", MAX_FILE_BYTES >> 20))
        );
        self.file.write_all(bytes).context("it can't be stored in var/")
    }
}
