//! MCP types for tools and their results, servers that offer tools, and a client of other servers.
//!
//! Nothing here checks permissions. The implementation of [`Tools`] must do that.
//!
//! - [`ToolInfo`] describes a tool, and [`ToolOutput`] is a result made of content blocks.
//! - [`serve_stdio`] serves a set of [`Tools`] on standard input and output.
//! - [`Loopback`] serves them over HTTP, to one local client with a token.
//! - An [`Asker`] puts a call's questions to the person at the client.
//! - [`client`] calls the tools of outside servers, and signs in to them.

mod answering;
mod asking;
pub mod client;
mod loopback;
mod output;
mod tool;

use std::sync::{Arc, OnceLock};

use anyhow::bail;
pub use asking::Asker;
use asking::{Calls, Step};
use async_trait::async_trait;
use errors::Failure;
use futures_util::TryStreamExt;
pub use loopback::Loopback;
pub use output::{Content, ToolOutput};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio_util::io::{ReaderStream, StreamReader};
pub use tool::{Annotations, ToolInfo};

/// Claude Code would move a longer result to a file, which a confined model can't read.
const INLINE_RESULT_CHARS: u32 = 400_000;

#[async_trait]
pub trait Tools: Send + Sync {
    async fn list(&self) -> Vec<ToolInfo>;
    /// Runs a tool. The future is dropped if the client cancels the call.
    async fn call(&self, name: &str, arguments: Value, asker: Asker) -> Result<ToolOutput, Failure>;
}

#[derive(Clone)]
struct Handler {
    tools: Arc<dyn Tools>,
    calls: Arc<Calls>,
}

/// Serves `tools` until the client has closed its input and every request has been answered.
pub async fn serve_stdio(tools: Arc<dyn Tools>) -> anyhow::Result<()> {
    // The MCP library takes a read error for the end of the input, so the error is kept here to be reported.
    let read_error = Arc::new(OnceLock::new());
    let chunks = ReaderStream::new(tokio::io::stdin()).inspect_err({
        let read_error = read_error.clone();
        move |error| drop(read_error.set(error.to_string()))
    });
    // Append a line break, in case the last request has none.
    let input = StreamReader::new(chunks).chain(&b"\n"[..]);
    let (stdio, calls) = (AsyncRwTransport::new_server(input, tokio::io::stdout()), Arc::<Calls>::default());
    let transport = answering::AnswerAll::new(stdio, calls.input_ended.clone());
    match (Handler { tools, calls }).serve(transport).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        running => drop(running?.waiting().await?),
    }
    if let Some(error) = read_error.get() {
        bail!("can't read standard input: {error}; connect it to a pipe, socket or file, in blocking mode");
    }
    Ok(())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("openstation", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        listing(self.tools.list().await)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let outcome =
            match context.ct.run_until_cancelled(self.calls.advance(self.tools.clone(), request, &context)).await {
                Some(Step::Asks(question)) => return Ok(question.into()),
                Some(Step::Done(outcome)) => Some(outcome),
                None => None,
            };
        response(outcome, |failure| CallToolResult::error(vec![ContentBlock::text(failure.message)]))
    }
}

pub fn listing(tools: Vec<ToolInfo>) -> Result<ListToolsResult, ErrorData> {
    let describe = |info: ToolInfo| {
        let mut tool = json!(info);
        tool["_meta"] = json!({"anthropic/maxResultSizeChars": INLINE_RESULT_CHARS});
        serde_json::from_value(tool).map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
    };
    let tools = tools.into_iter().map(describe).collect::<Result<_, _>>()?;
    // The list depends on the gate, which can change at any time, so clients must not cache it.
    Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
}

/// Converts a call's outcome to an MCP response. `outcome` is `None` if the call was cancelled.
pub fn response(
    outcome: Option<Result<ToolOutput, Failure>>,
    describe: impl FnOnce(Failure) -> CallToolResult,
) -> Result<CallToolResponse, ErrorData> {
    match outcome.unwrap_or_else(|| Err(Failure::failed("cancelled"))) {
        Ok(ToolOutput { content, structured }) => {
            let mut result = CallToolResult::success(content.into_iter().map(Into::into).collect());
            result.structured_content = structured;
            Ok(result.into())
        }
        Err(failure) if failure.is_unknown_tool() => Err(ErrorData::invalid_params(failure.message, None)),
        Err(failure) => Ok(describe(failure).into()),
    }
}
