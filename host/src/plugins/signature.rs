//! Signs plugins with SSH keys, and checks their signatures. The format is that of `ssh-keygen -Y sign`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sandbox::sections::{self, Sections};
use ssh_key::{Fingerprint, HashAlg, PublicKey, SshSig};

/// It keeps a signature that the same key made for anything else, such as a commit, from passing as a plugin's.
const NAMESPACE: &str = "openstation-plugin";
const KEY_TYPES: &str = "Ed25519, ECDSA P-256 or RSA";

/// Returns the fingerprint of the key that signed the file, or `None` if it is unsigned. A bad signature is an error.
pub fn verify(wasm: &[u8]) -> Result<Option<String>> {
    let split = Sections::read(wasm).and_then(|sections| sections.split_signature());
    let (signed, Some(signature)) = split.map_err(anyhow::Error::msg)? else { return Ok(None) };
    let signature = SshSig::from_pem(signature)
        .map_err(|cause| anyhow!("its signature can't be read ({cause}); get it from its author again"))?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAMESPACE, signed, &signature).map_err(|_| {
        anyhow!("its signature isn't valid: it has changed since it was signed, or the key isn't {KEY_TYPES}")
    })?;
    Ok(Some(key.fingerprint(HashAlg::Sha256).to_string()))
}

/// Replaces any signature that the file has. `ssh-keygen` does the signing, as it does for git, so that passphrases,
/// agents and hardware keys work, and this process never holds the key.
pub fn sign(wasm: &[u8], key: &Path) -> Result<Vec<u8>> {
    ensure!(key.is_file(), "there is no key {0}; make one with: ssh-keygen -t ed25519 -f {0}", key.display());
    let (unsigned, _) = Sections::read(wasm).and_then(|it| it.split_signature()).map_err(anyhow::Error::msg)?;
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("plugin.wasm");
    fs::write(&file, unsigned)?;

    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key).arg(&file).stdout(Stdio::null());
    match command.status() {
        Ok(status) => ensure!(status.success(), "ssh-keygen failed; what it says above is why"),
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("ssh-keygen isn't on the PATH; install OpenSSH"),
        Err(error) => bail!("can't run ssh-keygen: {error}"),
    }
    let signature = fs::read(file.with_extension("wasm.sig")).context("ssh-keygen wrote no signature")?;
    let signed = sections::appended(unsigned.into(), sections::SIGNATURE, &signature);
    verify(&signed).map_err(|_| anyhow!("{} can't be used; choose a key that is {KEY_TYPES}", key.display()))?;
    Ok(signed)
}

/// Whom the operator expects to have signed a plugin.
#[derive(Clone)]
pub enum ExpectedSigner {
    Nobody,
    /// The fingerprints of one person's keys.
    OneOf(Vec<String>),
}

impl FromStr for ExpectedSigner {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::Nobody);
        } else if let Ok(fingerprint @ Fingerprint::Sha256(_)) = text.trim().parse() {
            return Ok(Self::OneOf(vec![fingerprint.to_string()]));
        }
        let keys = config::read_text(Path::new(text)).unwrap_or(text.into());
        let keys = keys.lines().filter_map(|line| PublicKey::from_openssh(line.trim()).ok());
        let fingerprints = Vec::from_iter(keys.map(|key| key.fingerprint(HashAlg::Sha256).to_string()));
        match fingerprints.is_empty() {
            true => Err("give a fingerprint such as SHA256:…, a public key, a file of public keys, or `none`".into()),
            false => Ok(Self::OneOf(fingerprints)),
        }
    }
}

/// Returns the signer to pin for a plugin that `actual` signed. Only the operator can replace the one that is `pinned`.
pub fn signer_to_pin(
    name: &str,
    actual: Option<&String>,
    pinned: Option<&String>,
    expected: Option<&ExpectedSigner>,
) -> Result<Option<String>> {
    let found = actual.map_or("isn't signed".into(), |key| format!("is signed by {key}"));
    match (expected, pinned) {
        (Some(ExpectedSigner::Nobody), _) => return Ok(None),
        (Some(ExpectedSigner::OneOf(keys)), _) => ensure!(
            actual.is_some_and(|key| keys.contains(key)),
            "nothing was changed, as {name} {found}, and --signer expects {}",
            keys.join(" or ")
        ),
        (None, Some(pinned)) => ensure!(
            actual == Some(pinned),
            "nothing was changed, as this version of {name} {found}, and the installed one is signed by {pinned}; if \
             its author tells you that this is right, pass --signer with their new key, or --signer none"
        ),
        (None, None) => {}
    }
    Ok(actual.cloned())
}
