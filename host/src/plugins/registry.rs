//! Pushes plugins to OCI registries and pulls them, in the Wasm artifact layout, where the only layer is the component.

use anyhow::{Context, Result, bail, ensure};
use docker_credential::{DockerCredential, get_credential, get_podman_credential};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use record::version_of;
use sandbox::Outline;
use serde_json::json;
use url::Url;

use super::Artifact;
use super::source::{NETWORK_TIMEOUT, collect, is_loopback};

/// The media types in the CNCF's layout for Wasm artifacts.
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

pub fn reference(text: &str) -> Result<Reference> {
    let text = text.trim_start_matches("oci://");
    ensure!(!text.contains("://"), "write {text} without its scheme, as in ghcr.io/team/name:1.0");
    // Require a host, because a reference without one would mean Docker Hub.
    let names_host = text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    let reference = text.parse().ok().filter(|_| names_host);
    reference.with_context(|| format!("{text} is not a reference like ghcr.io/team/name:1.0, in lower case"))
}

pub async fn push(reference: &Reference, artifact: Artifact) -> Result<()> {
    let outline = Outline::read(&artifact.wasm).map_err(anyhow::Error::msg)?;
    let description = json!({
        "created": jiff::Timestamp::now(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [format!("sha256:{}", artifact.summary.digest)],
        "component": {"exports": outline.exports, "imports": outline.imports},
    });
    let config = Config::new(description.to_string(), CONFIG_TYPE.into(), None);
    let layers = [ImageLayer::new(artifact.wasm, LAYER_TYPE.into(), None)];
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, None)
    };
    let client = connect(reference)?;
    client
        .push(reference, &layers, config, &login(reference), Some(manifest))
        .await
        .map_err(|error| with_login_hint(error.into()))?;
    Ok(())
}

pub async fn pull(reference: &Reference, sha256: Option<&str>) -> Result<Vec<u8>> {
    let (client, login) = (connect(reference)?, login(reference));
    let pull = async {
        let digest = match sha256 {
            Some(sha256) => {
                client.auth(reference, &login, RegistryOperation::Pull).await.map(|_| format!("sha256:{sha256}"))?
            }
            None => digest_of_component(client.pull_image_manifest(reference, &login).await?.0)?,
        };
        let blob = client.pull_blob_stream(reference, digest.as_str()).await?;
        let wasm = collect(blob.content_length, blob.stream).await?;
        ensure!(digest == format!("sha256:{}", version_of(&wasm)), "the registry sent other bytes than {digest}");
        Ok(wasm)
    };
    pull.await.map_err(with_login_hint)
}

fn digest_of_component(manifest: OciImageManifest) -> Result<String> {
    match &manifest.layers[..] {
        [layer] if manifest.config.media_type == CONFIG_TYPE => Ok(layer.digest.clone()),
        _ => bail!("it is not a Wasm component, which has exactly one layer and a config of the type {CONFIG_TYPE}"),
    }
}

pub(super) fn connect(reference: &Reference) -> Result<Client> {
    let registry = reference.resolve_registry();
    let is_local = Url::parse(&format!("http://{registry}")).is_ok_and(|url| is_loopback(&url));
    let config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(is_local.then(|| registry.into()).into_iter().collect()),
        read_timeout: Some(NETWORK_TIMEOUT),
        connect_timeout: Some(NETWORK_TIMEOUT),
        ..ClientConfig::default()
    };
    Ok(Client::try_from(config)?)
}

/// Returns the credentials that `docker login` or `podman login` stored for this registry.
pub(super) fn login(reference: &Reference) -> RegistryAuth {
    // A credential helper is asked for the exact name that the login was stored under.
    let names = match reference.resolve_registry() {
        "index.docker.io" | "registry-1.docker.io" => {
            vec!["https://index.docker.io/v1/", "docker.io", "index.docker.io"]
        }
        registry => vec![registry],
    };
    let find = |name: &str| match get_credential(name).or_else(|_| get_podman_credential(name)) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Some(RegistryAuth::Basic(user, password)),
        _ => None,
    };
    names.into_iter().find_map(find).unwrap_or(RegistryAuth::Anonymous)
}

pub(super) fn with_login_hint(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}; check the reference, and for a private registry, run `docker login`")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use super::*;

    /// The lookup reads the environment, so the test runs again in a process that has one of its own.
    #[test]
    fn a_docker_hub_login_is_found_in_a_credential_helper() {
        if std::env::var_os("HAS_FAKE_HELPER").is_some() {
            let found = |text| login(&reference(text).unwrap());
            assert_eq!(found("docker.io/team/words:1"), RegistryAuth::Basic("team".into(), "dummy".into()));
            assert_eq!(found("registry.example.com/team/words:1"), RegistryAuth::Anonymous);
            return;
        }
        let home = tempfile::tempdir().unwrap();
        let helper = home.path().join("docker-credential-fake");
        let script = r#"read -r server; [ "$server" = https://index.docker.io/v1/ ] && echo '{"Username": "team", "Secret": "dummy"}'"#;
        fs::write(&helper, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
        let as_docker_writes = json!({"auths": {"https://index.docker.io/v1/": {}}, "credsStore": "fake"});
        fs::write(home.path().join("config.json"), as_docker_writes.to_string()).unwrap();

        let mut again = Command::new(std::env::current_exe().unwrap());
        again.env_clear().envs(["HOME", "PATH", "DOCKER_CONFIG", "HAS_FAKE_HELPER"].map(|name| (name, home.path())));
        let output = again.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    }
}
