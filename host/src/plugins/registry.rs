//! OCI registries, in the Wasm artifact layout: one layer, which is the component.

use anyhow::{Context, Result, ensure};
use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use oci_wasm::{WasmClient, WasmConfig};
use url::Url;

use super::Artifact;
use super::source::{SILENCE, collect, is_loopback};
use crate::record::version_of;

pub fn reference(text: &str) -> Result<Reference> {
    let text = text.trim_start_matches("oci://");
    // With no host, it would mean Docker Hub.
    let names_host = text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    let reference = text.parse().ok().filter(|_| names_host);
    reference.with_context(|| format!("{text} is not a reference like ghcr.io/team/name:1.0, in lower case"))
}

pub async fn push(reference: &Reference, artifact: Artifact) -> Result<()> {
    let (config, layer) = WasmConfig::from_raw_component(artifact.wasm, None)?;
    connect(reference)?.push(reference, &login(reference), layer, config, None).await.map(drop).map_err(advise)
}

pub async fn pull(reference: &Reference, sha256: Option<&str>) -> Result<Vec<u8>> {
    let (client, login) = (connect(reference)?, login(reference));
    let pull = async {
        let digest = match sha256 {
            Some(sha256) => {
                client.auth(reference, &login, RegistryOperation::Pull).await.map(|_| format!("sha256:{sha256}"))?
            }
            None => client.pull_manifest_and_config(reference, &login).await?.0.layers.remove(0).digest,
        };
        let blob = client.pull_blob_stream(reference, digest.as_str()).await?;
        let wasm = collect(blob.content_length, blob.stream).await?;
        ensure!(digest == format!("sha256:{}", version_of(&wasm)), "the registry sent other bytes than {digest}");
        Ok(wasm)
    };
    pull.await.map_err(advise)
}

fn connect(reference: &Reference) -> Result<WasmClient> {
    let registry = reference.resolve_registry();
    let is_local = Url::parse(&format!("http://{registry}")).is_ok_and(|url| is_loopback(&url));
    let config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(is_local.then(|| registry.into()).into_iter().collect()),
        read_timeout: Some(SILENCE),
        connect_timeout: Some(SILENCE),
        ..ClientConfig::default()
    };
    Ok(Client::try_from(config)?.into())
}

/// What `docker login` or `podman login` stored for this registry.
fn login(reference: &Reference) -> RegistryAuth {
    let registry = reference.resolve_registry();
    match docker_credential::get_credential(registry).or_else(|_| docker_credential::get_podman_credential(registry)) {
        Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        _ => RegistryAuth::Anonymous,
    }
}

fn advise(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}; check the reference, and for a private registry, run `docker login`")
}
