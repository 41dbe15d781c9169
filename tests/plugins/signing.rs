//! Signatures and expected digests. `peers/signing.rs` has `ssh-keygen` make and check the signatures.

use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::{LOCK, patched};
use crate::support::Workspace;

fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

fn fingerprint(seed: u8) -> String {
    key(seed).fingerprint(HashAlg::Sha256).to_string()
}

fn signed_for(namespace: &str, wasm: Vec<u8>, seed: u8) -> Vec<u8> {
    let signature = key(seed).sign(namespace, HashAlg::Sha512, &wasm).unwrap().to_pem(LineEnding::LF).unwrap();
    sandbox::sections::appended(wasm, "openstation:signature", signature.as_bytes())
}

impl Workspace {
    /// Writes `./it.wasm`, and returns its bytes.
    fn release(&self, version: &str, signer: Option<u8>) -> Vec<u8> {
        self.project("source", "probe", &format!("name: it\nkind: tool\nversion: {version}"));
        self.sh("plugin build source").succeeds();
        let wasm = std::fs::read(self.home.join("source/plugin.wasm")).unwrap();
        let wasm = signer.into_iter().fold(wasm, |wasm, seed| signed_for("openstation-plugin", wasm, seed));
        self.write("../../it.wasm", &wasm);
        wasm
    }
}

#[test]
fn an_upgrade_must_be_signed_by_the_pinned_key_unless_the_operator_names_another() {
    let workspace = Workspace::new();
    workspace.release("1.0", Some(1));
    workspace.sh("plugin add it.wasm --yes").succeeds().says(&format!("signer: {}", fingerprint(1)));
    workspace.sh("plugin configure it --agent notes").succeeds();
    assert_eq!(workspace.sh("plugin list --json").json()[0]["signer"], fingerprint(1));

    let lock = workspace.read(LOCK);
    for (signer, problem) in [(None, "isn't signed".into()), (Some(2), format!("is signed by {}", fingerprint(2)))] {
        workspace.release("1.1", signer);
        for command in ["update it --yes", "update --yes", "add it.wasm --yes", "add it.wasm --yes --name it"] {
            workspace.sh(&format!("plugin {command}")).fails(&format!("this version of it {problem}"));
        }
        workspace.sh("plugin add it.wasm --yes --link").fails("a linked plugin's signature isn't checked");
        assert_eq!(workspace.read(LOCK), lock);
    }
    workspace.sh(&format!("plugin update it --signer {}", fingerprint(3))).fails("--signer expects");
    workspace.write(
        "../../author.keys",
        format!(
            "\u{feff}{}\r\n{}\r\n",
            key(3).public_key().to_openssh().unwrap(),
            key(2).public_key().to_openssh().unwrap()
        ),
    );
    workspace.sh("plugin update it --signer author.keys").succeeds().says(&format!("→ {}", fingerprint(2)));

    workspace.release("1.2", Some(2));
    workspace.sh("plugin update").succeeds().says("version: 1.1 → 1.2");
    workspace.release("1.1", Some(2));
    workspace.sh("plugin update --yes").fails("is 1.1, and the installed one is 1.2");
    workspace.release("null", Some(2));
    workspace.sh("plugin update --yes").fails("is none, and the installed one is 1.2");
    workspace.release("1.3", None);
    workspace.sh("plugin update it --signer none").succeeds().says("→ none");
    assert!(!workspace.read(LOCK).contains("signer"));

    // A new clone has nothing to compare an older version with.
    workspace.release("1.0", None);
    std::fs::remove_dir_all(workspace.path(".openstation/plugins")).unwrap();
    workspace.sh("plugin update it --yes").fails("isn't here to compare with");
}

#[test]
fn a_signature_covers_the_code_and_the_manifest_and_is_good_for_nothing_else() {
    let workspace = Workspace::new();
    let (unsigned, signed) = (workspace.release("1.0", None), workspace.release("1.0", Some(1)));
    let wider = b"{name: it, kind: tool, requests: {read: ['**']}}";
    for (wasm, problem) in [
        (patched(signed.clone(), "version: 1.0", "version: 9.0"), "its signature isn't valid"),
        (patched(signed.clone(), "no such step", "no such stop"), "its signature isn't valid"),
        (
            sandbox::sections::appended(signed.clone(), "openstation:plugin.yaml", wider),
            "added to it after it was signed",
        ),
        (patched(signed, "BEGIN SSH", "BEGIN PGP"), "its signature can't be read"),
        (signed_for("git", unsigned, 1), "its signature isn't valid"),
    ] {
        workspace.write("../../it.wasm", wasm).sh("plugin add it.wasm --yes").fails(problem);
    }
    assert!(workspace.pinned_files().is_empty());
}

#[test]
fn add_refuses_a_file_with_another_digest_or_signer_than_expected() {
    let workspace = Workspace::new();
    let digest = record::version_of(&workspace.release("1.0", None));
    workspace
        .sh(&format!("plugin add it.wasm --yes --sha256 {}", "0".repeat(64)))
        .fails(&format!("has the SHA-256 {digest}"));
    workspace.sh("plugin add it.wasm --yes --sha256 abc").exits(2).says("all 64");
    workspace.sh(&format!("plugin add it.wasm --yes --signer {}", fingerprint(1))).fails("it isn't signed");
    assert!(workspace.pinned_files().is_empty());
    workspace.sh(&format!("plugin add it.wasm --yes --digest sha256:{}", digest.to_uppercase())).succeeds();

    // A lock that claims a signer must not get a clone an unsigned file.
    workspace.replace(LOCK, "\"sha256\"", &format!("\"signer\": \"{}\", \"sha256\"", fingerprint(1)));
    std::fs::remove_dir_all(workspace.path(".openstation/plugins")).unwrap();
    workspace.sh("plugin install").fails("isn't signed by");
}
