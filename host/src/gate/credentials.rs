//! The names that credentials are kept under. A gate hides them at any depth, unless an allow rule names the very file.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Files, and folders with all that they hold, in lower case.
const NAMES: &str = ".aws .azure .boto .claude.json .credentials.json .dockercfg .env .envrc .git-credentials .gnupg \
    .htpasswd .kube .mcp.json .my.cnf .netrc .npmrc .password-store .pgpass .pypirc .s3cfg .ssh .terraformrc \
    .vault-token .yarnrc.yml _netrc application_default_credentials.json credentials.json credentials.tfrc.json \
    credentials.toml kubeconfig opencode.json service-account.json settings.local.json state.db state.db-wal";
const FOLDERS_AND_NAMES: [(&str, &str); 4] =
    [(".config", "gcloud"), (".config", "gh"), (".docker", "config.json"), ("gh", "hosts.yml")];
const EXTENSIONS: [&str; 11] =
    ["env", "jks", "kdbx", "key", "keystore", "p12", "pem", "pfx", "ppk", "tfstate", "tfvars"];
const STARTS: [&str; 7] = [".env.", ".env-", ".env_", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// What follows one of those starts in a file that is meant to be shared.
const SHARED_EXTENSIONS: [&str; 6] = ["dist", "example", "md", "pub", "sample", "template"];
/// What editors, people and archivers add to the name of a copy.
const COPY_ENDINGS: [&str; 17] = [
    "~", "#", " copy", "-backup", "-old", ".backup", ".bak", ".copy", ".gz", ".local", ".old", ".orig", ".save",
    ".swp", ".tar", ".tgz", ".zip",
];

/// `folded` is a path as `fold` spells it. No note is one, whatever it is about.
pub fn is_credential(folded: &str) -> bool {
    let mut parent = "";
    folded.split('/').any(|name| {
        let is_pair = FOLDERS_AND_NAMES.contains(&(std::mem::replace(&mut parent, name), name));
        is_pair || (!name.ends_with(".md") && is_credential_name(name))
    })
}

fn is_credential_name(name: &str) -> bool {
    let original = without_copy_marks(name);
    let extension = original.rsplit_once('.').map_or("", |(_, extension)| extension);
    // Vim's swap file for `kubeconfig` is `.kubeconfig.swp`.
    let undotted = original.strip_prefix('.').filter(|_| name.ends_with(".swp"));
    static LISTED: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split(' ').collect());
    let has_start = |name: &str| STARTS.iter().any(|start| name.starts_with(start));
    let is_state_copy = original == "var" && name != original;
    is_state_copy
        || EXTENSIONS.contains(&extension)
        || [original]
            .into_iter()
            .chain(undotted)
            .any(|name| LISTED.contains(name) || (has_start(name) && !SHARED_EXTENSIONS.contains(&extension)))
}

fn without_copy_marks(name: &str) -> &str {
    let mut name = name.trim_start_matches('#');
    loop {
        let numbered = name.rsplit_once('.').filter(|(_, end)| end.bytes().all(|byte| byte.is_ascii_digit()));
        let marked = || COPY_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
        match numbered.map(|(start, _)| start).or_else(marked) {
            Some(shorter) if !shorter.is_empty() => name = shorter,
            _ => return name,
        }
    }
}
