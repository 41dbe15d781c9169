//! An outside MCP server as the workspace knows it: its address, its credential and the tools that were accepted.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{Config, McpServer, Name, Origin, PinnedTools, PluginKind, Slot};
use errors::Failure;
use mcp::ToolInfo;
use mcp::client::{ClientError, Credential, Endpoint, OAuthClient, PendingSignIn, Session, SignInStore};
use record::state::State;
use sandbox::{ListedTool, MAX_TOOLS};
use serde_json::json;

use super::check_plugin_name;

/// Every tool's description is in every request to a model.
const MAX_LIST_BYTES: usize = 400 << 10;

pub struct OutsideServer {
    pub name: Name,
    pub origin: Origin,
    /// This is `None` until tools have been accepted from this very address.
    pub pinned: Option<Vec<ToolInfo>>,
    pub(crate) time_limit: Duration,
    entry: McpServer,
    /// An error says which variable isn't set. That fails the server's calls, and nothing else.
    endpoint: Result<Arc<Endpoint>, String>,
}

/// How a server's tools differ from the pinned ones.
#[derive(Default)]
pub struct ToolChanges {
    /// Every tool that can be used, as the server describes it now.
    pub current: Vec<ToolInfo>,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Says why each other tool is left out.
    pub unusable: Vec<String>,
}

impl OutsideServer {
    pub fn new(state: &Arc<State>, config: &Config, name: &Name, entry: &McpServer) -> Result<Self> {
        check_plugin_name(name, PluginKind::Tool).map_err(anyhow::Error::msg)?;
        let (origin, url) = (entry.origin().map_err(anyhow::Error::msg)?, entry.url.parse()?);
        let read = |variable: &Option<String>| {
            let value = |variable| match config.env.get(variable) {
                Some(value) => {
                    base::secrets::hold(variable, value);
                    Ok(value.to_owned())
                }
                None => Err(format!("{variable} is not set; export it or put it in .env")),
            };
            variable.as_deref().map(value).transpose()
        };
        let credential = || match read(&entry.token_env)? {
            Some(token) => place_token(token, entry.token_slot.clone()),
            None => {
                let store = Arc::new(StoredSignIn { state: state.clone(), name: name.clone(), url: entry.url.clone() });
                let (id, secret) = (entry.client_id.clone(), read(&entry.client_secret_env)?);
                Ok(Credential::OAuth(OAuthClient { store, id, secret }))
            }
        };
        let pinned = config.pinned_tools.get(name).filter(|pinned| pinned.url == entry.url);
        let pinned = pinned.map(|pinned| serde_json::from_value(json!(pinned.tools))).transpose();
        Ok(Self {
            name: name.clone(),
            origin,
            pinned: pinned.with_context(|| format!("{} is damaged; delete it", PinnedTools::file(name)))?,
            time_limit: config.manifest.limits.tool_time(),
            entry: entry.clone(),
            endpoint: credential().map(|credential| Arc::new(Endpoint { url, credential })),
        })
    }

    /// The command that shows what has changed, and accepts it.
    pub fn command_to_accept(&self) -> String {
        format!("`plugin accept {}`", self.name)
    }

    pub(crate) async fn open(&self) -> Result<Session, ClientError> {
        Session::open(self.endpoint.as_ref().map_err(|unset| ClientError::Unreachable(unset.clone()))?).await
    }

    /// Asks the server for its tools. The inner error is the server's.
    pub async fn compare_tools(&self) -> Result<Result<ToolChanges, ClientError>> {
        let list = async {
            let session = self.open().await?;
            let listed = session.list_tools().await;
            session.close().await;
            listed
        };
        let listed = match tokio::time::timeout(self.time_limit, list).await.map_err(|_| self.too_slow())? {
            Ok(listed) => listed,
            Err(error) => return Ok(Err(error)),
        };
        ensure!(
            listed.len() <= MAX_TOOLS && json!(listed).to_string().len() <= MAX_LIST_BYTES,
            "{} lists over {MAX_TOOLS} tools or {} KiB of them; use an address of its that offers fewer",
            self.origin,
            MAX_LIST_BYTES >> 10
        );
        let (pinned, mut changes) = (self.pinned.as_deref().unwrap_or_default(), ToolChanges::default());
        for ListedTool { info, bad_schema, .. } in ListedTool::check_schemas(listed.into_iter()) {
            let is_repeat = changes.current.iter().any(|other| other.name == info.name);
            if let Some(problem) = bad_schema.or(is_repeat.then(|| "another tool has that name".into())) {
                changes.unusable.push(format!("the tool {:?} is left out: {problem}", info.name));
                continue;
            }
            match pinned.iter().find(|old| old.name == info.name) {
                None => changes.added.push(info.name.clone()),
                Some(old) if *old != info => changes.changed.push(info.name.clone()),
                Some(_) => {}
            }
            changes.current.push(info);
        }
        let is_gone = |old: &&ToolInfo| changes.current.iter().all(|tool| tool.name != old.name);
        changes.removed = pinned.iter().filter(is_gone).map(|old| old.name.clone()).collect();
        Ok(Ok(changes))
    }

    pub async fn begin_sign_in(&self) -> Result<PendingSignIn> {
        let endpoint = self.endpoint.as_ref().map_err(|unset| anyhow!("{unset}"))?;
        let Credential::OAuth(client) = &endpoint.credential else {
            bail!("{} uses the token in {}, so there is no sign-in", self.name, self.token_variable());
        };
        let begun = client.begin_sign_in(&endpoint.url, self.entry.callback_port);
        tokio::time::timeout(self.time_limit, begun).await.map_err(|_| self.too_slow())?
    }

    pub fn explain(&self, error: ClientError) -> Failure {
        let Self { name, origin, .. } = self;
        match error {
            ClientError::NeedsSignIn => {
                Failure::unauthorized(format!("{origin} wants a sign-in; the operator can run `plugin login {name}`"))
            }
            ClientError::RefusedToken => {
                Failure::unauthorized(format!("{origin} refused the token in {}; replace it", self.token_variable()))
            }
            ClientError::Unreachable(cause) => Failure::failed(format!("{origin} can't be reached: {cause}")),
            ClientError::Other(detail) => Failure::failed(format!("{origin} failed: {detail}")),
        }
    }

    pub(crate) fn too_slow(&self) -> Failure {
        let seconds = self.time_limit.as_secs();
        Failure::limit_exceeded(format!("{} didn't answer in {seconds} s (limits.toolSeconds)", self.origin))
    }

    fn token_variable(&self) -> &str {
        self.entry.token_env.as_deref().unwrap_or_default()
    }
}

fn place_token(token: String, slot: Option<Slot>) -> Result<Credential, String> {
    match slot.unwrap_or(Slot::Bearer) {
        Slot::Bearer => Ok(Credential::Bearer(token.trim_start_matches("Bearer ").into())),
        Slot::Header(name) => {
            Ok(Credential::Header(name, token.try_into().map_err(|_| "its token can't go in a header")?))
        }
        Slot::Query(key) => Ok(Credential::Query(key, token)),
        other => Err(format!("its token can't go in `{other}`; use bearer, header:NAME or query:KEY")),
    }
}

struct StoredSignIn {
    state: Arc<State>,
    name: Name,
    url: String,
}

impl SignInStore for StoredSignIn {
    fn get(&self, part: &str) -> Result<Option<String>> {
        self.state.sign_ins().get(&self.name, &self.url, part)
    }

    fn set(&self, part: &str, value: &str) -> Result<()> {
        self.state.sign_ins().set(&self.name, &self.url, part, value)
    }

    fn lock_file(&self) -> Result<File> {
        self.state.lock_file(&format!("sign-in-{}.lock", self.name))
    }
}
