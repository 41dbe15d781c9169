//! Parses a plugin's source, which is a path, a URL or a registry reference, and fetches the plugin from it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use config::{MAX_COMPONENT_BYTES, too_large};
use futures_util::{Stream, TryStreamExt};
use oci_client::Reference;
use reqwest::redirect::Policy;
use url::{Host, Url};

use super::{Artifact, registry};

/// How long to wait for a connection, or for more data.
pub const NETWORK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;

pub enum Source {
    Path(PathBuf),
    Url(Url),
    Registry(Reference),
}

impl Source {
    /// Parses a source. A relative path starts from `base`. Text that isn't an existing path, and that starts with a
    /// host name, is a registry reference.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        let path = base.join(text);
        let starts_with_host = text.split_once('/').is_some_and(|(first, _)| {
            first == "localhost" || (first.contains(['.', ':']) && first.starts_with(char::is_alphanumeric))
        });
        match text.split_once("://") {
            Some(("oci", _)) => registry::reference(text).map(Self::Registry),
            Some(_) => {
                let url = Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none());
                let url =
                    url.context("the URL isn't valid, or holds a user or password, which plugins.lock would keep")?;
                ensure!(is_secure(&url), "{url} isn't HTTPS, so anyone on the way could change it; use https://");
                Ok(Self::Url(url))
            }
            None if let Ok(real) = path.canonicalize() => Ok(Self::Path(real)),
            None if starts_with_host && !text.ends_with(".wasm") => registry::reference(text).map(Self::Registry),
            None => bail!(
                "there is no {}; give a folder, a .wasm file, an https:// URL or REGISTRY/NAME:TAG",
                path.display()
            ),
        }
    }

    /// Fetches the plugin. With `sha256`, a registry is asked for exactly that content, even if the tag has moved.
    pub async fn fetch(&self, sha256: Option<&str>) -> Result<Artifact> {
        let wasm = match self {
            Self::Path(path) => return Artifact::read(path).await,
            Self::Url(url) => download(url).await,
            Self::Registry(reference) => registry::pull(reference, sha256).await,
        };
        wasm.and_then(Artifact::new).with_context(|| self.to_string())
    }

    /// Formats the source for `plugins.lock`. A path inside the workspace is made relative, so that it works in a
    /// clone.
    pub fn relative_to(&self, root: &Path) -> String {
        match self {
            Self::Path(path) if let Ok(inside) = path.strip_prefix(root) => format!("./{}", inside.display()),
            _ => self.to_string(),
        }
    }

    /// Returns whether the two sources differ at most in their tag. Any other difference may mean a different author.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Registry(ours), Self::Registry(theirs)) => {
                (ours.registry(), ours.repository()) == (theirs.registry(), theirs.repository())
            }
            _ => self.to_string() == other.to_string(),
        }
    }

    pub fn file_stem(&self) -> String {
        let path = match self {
            Self::Path(path) => path,
            Self::Url(url) => Path::new(url.path()),
            Self::Registry(reference) => Path::new(reference.repository()),
        };
        path.file_stem().unwrap_or_default().to_string_lossy().into()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => url.fmt(formatter),
            Self::Registry(reference) => write!(formatter, "oci://{reference}"),
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

async fn download(url: &Url) -> Result<Vec<u8>> {
    let began_with_tls = url.scheme() == "https";
    let redirects = Policy::custom(move |next| {
        let is_safe = if began_with_tls { next.url().scheme() == "https" } else { is_secure(next.url()) };
        match is_safe && next.previous().len() <= MAX_REDIRECTS {
            true => next.follow(),
            false => next.error("it redirects away from HTTPS, or too often"),
        }
    });
    let client = reqwest::Client::builder()
        .redirect(redirects)
        .connect_timeout(NETWORK_TIMEOUT)
        .read_timeout(NETWORK_TIMEOUT)
        .build()?;
    let response = client.get(url.clone()).send().await.and_then(reqwest::Response::error_for_status);
    let response = response.map_err(reqwest::Error::without_url)?;
    collect(response.content_length(), response.bytes_stream()).await
}

/// Collects a download into memory, and fails as soon as it exceeds the size limit for a component.
pub async fn collect<E: Into<anyhow::Error>>(
    size: Option<u64>,
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> Result<Vec<u8>> {
    ensure!(size <= Some(MAX_COMPONENT_BYTES), too_large());
    let append = async |mut bytes: Vec<u8>, chunk: Bytes| {
        bytes.extend_from_slice(&chunk);
        ensure!(bytes.len() as u64 <= MAX_COMPONENT_BYTES, too_large());
        Ok(bytes)
    };
    chunks.map_err(Into::into).try_fold(Vec::new(), append).await
}
