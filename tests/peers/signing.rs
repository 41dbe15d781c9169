//! Signatures that OpenSSH's `ssh-keygen` makes and checks.

use sandbox::sections::{Sections, appended};

use crate::authoring::shell;
use crate::support::Workspace;

#[test]
#[ignore = "needs ssh-keygen"]
fn each_type_of_key_signs_and_ssh_keygen_agrees() {
    for key_type in ["ed25519", "ecdsa", "rsa"] {
        let workspace = Workspace::new();
        let script = format!(
            "ssh-keygen -q -t {key_type} -N '' -f key; ssh-keygen -l -f key.pub
             openstation plugin new it --lang python; openstation plugin sign it --key key; openstation plugin test it"
        );
        let done = shell(&workspace, &script).succeeds();
        let fingerprint = done.stdout.split(' ').nth(1).unwrap();
        assert!(done.stdout.contains(&format!("signer: {fingerprint}\n")), "{done:?}");
        workspace.sh("plugin add it --yes --signer key.pub").succeeds();
        workspace.sh("plugin list").prints(&format!("signed by {fingerprint}"));

        let wasm = std::fs::read(workspace.home.join("it/plugin.wasm")).unwrap();
        let (unsigned, signature) = Sections::read(&wasm).unwrap().split_signature().unwrap();
        workspace.write("../../unsigned", unsigned).write("../../ours.sig", signature.unwrap());
        let script = "ssh-keygen -Y check-novalidate -n openstation-plugin -s ours.sig < unsigned
                      ssh-keygen -Y sign -O hashalg=sha256 -n openstation-plugin -f key unsigned";
        shell(&workspace, script).succeeds().prints(fingerprint);
        let theirs = std::fs::read(workspace.home.join("unsigned.sig")).unwrap();
        workspace.write("../../it/plugin.wasm", appended(unsigned.into(), "openstation:signature", &theirs));
        workspace.sh("plugin update it").succeeds();

        workspace.replace("../../it/plugin.py", "Counts", "Tallies").sh("plugin update it").fails("isn't signed");
        workspace.sh("plugin test it").succeeds().says("loses its old signature");
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_key_that_no_host_could_check_is_refused_when_signing() {
    let script = "ssh-keygen -q -t ecdsa -b 521 -N '' -f key; openstation plugin new it --lang python
                  openstation plugin sign it --key key";
    shell(&Workspace::absent(), script).fails("choose a key that is Ed25519");
}
