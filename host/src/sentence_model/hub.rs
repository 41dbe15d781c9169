//! Downloads a model from the Hugging Face Hub, at the addresses and with the variables that its own clients use.
//! Its Rust client isn't used, because that builds a whole storage system, for what is here seven requests.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use embedding::Model;
use indicatif::{ProgressBar, ProgressStyle};
use notes::installed;
use reqwest::{Client, Response, StatusCode};
use serde::Deserialize;

use super::source::is_plain;
use super::{cannot_run, check_has_files, create};

const ENDPOINT: &str = "https://huggingface.co";
const PATIENCE: Duration = Duration::from_secs(120);
/// A larger model would be too slow to run without a graphics card.
const MAX_FILE_BYTES: u64 = 2 << 30;

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<ListedFile>,
}

#[derive(Deserialize)]
struct ListedFile {
    rfilename: String,
}

struct Hub {
    client: Client,
    endpoint: String,
    token: Option<String>,
}

/// Returns the commit that was downloaded.
pub async fn download(model: &str, revision: &str, folder: &Path) -> Result<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let hub = Hub {
        client: Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?,
        endpoint: variable("HF_ENDPOINT").as_deref().unwrap_or(ENDPOINT).trim_end_matches('/').into(),
        token: variable("HF_TOKEN"),
    };
    let failed = || format!("can't download {model} from {}", hub.endpoint);
    let listing = hub.list(model, revision).await.with_context(failed)?;
    let has = |name: &str| listing.siblings.iter().any(|file| file.rfilename == name);
    check_has_files(model, has)?;
    for name in installed::file_names().filter(|name| has(name)) {
        let address = format!("{model}/resolve/{}/{name}", listing.sha);
        hub.save(&address, name, folder).await.with_context(failed)?;
        // The weights come last, so a model of the wrong kind costs only its small files.
        Model::check_kind(folder).with_context(|| cannot_run(model))?;
    }
    Ok(listing.sha)
}

impl Hub {
    async fn list(&self, model: &str, revision: &str) -> Result<Listing> {
        let answer = self.get(&format!("api/models/{model}/revision/{revision}")).await?.bytes().await?;
        let listing = serde_json::from_slice(&answer).ok().filter(|listing: &Listing| is_plain(&listing.sha));
        listing.context("it doesn't answer as the model hub does; check HF_ENDPOINT")
    }

    async fn save(&self, address: &str, name: &str, folder: &Path) -> Result<()> {
        let (mut response, mut file) = (self.get(address).await?, create(&folder.join(name))?);
        let style = ProgressStyle::with_template("{msg:18} {wide_bar} {bytes}/{total_bytes}")?;
        let length = response.content_length().unwrap_or_default();
        let bar = ProgressBar::new(length).with_style(style).with_message(name.to_owned());
        while let Some(piece) = response.chunk().await.context("the download broke off; run this again")? {
            bar.inc(piece.len() as u64);
            ensure!(length.max(bar.position()) <= MAX_FILE_BYTES, "{name} is over 2 GiB; choose a smaller model");
            file.write_all(&piece).with_context(|| format!("can't write {name}"))?;
        }
        Ok(file.sync_all()?)
    }

    /// The client drops the token when it is redirected to another host.
    async fn get(&self, address: &str) -> Result<Response> {
        let request = self.client.get(format!("{}/{address}", self.endpoint));
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token.trim()));
        let advice = "check the network, or download it elsewhere and run `embed FOLDER`";
        let response = request.send().await.map_err(reqwest::Error::without_url).context(advice)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            // The hub doesn't say whether a model is absent or private.
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                bail!(
                    "it answered {status}; check the name, which can be `english` or `multilingual`, or set HF_TOKEN for a private model"
                )
            }
            status => bail!("it answered {status}; try again later"),
        }
    }
}
