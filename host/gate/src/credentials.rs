//! The names that credentials are kept under. A gate hides them at any depth, unless an allow rule names the very file.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::Kind;

/// Files, and folders with all that they hold, in lower case.
const NAMES: &str = ".aws .azure .boto .claude.json .credentials.json .dev.vars .dockercfg .env .envrc \
    .git-credentials .gnupg .htpasswd .kube .mcp.json .my.cnf .netrc .npmrc .password-store .pgpass .pypirc .s3cfg \
    .ssh .terraformrc .vault-token .yarnrc.yml _netrc application_default_credentials.json credentials.json \
    credentials.tfrc.json credentials.toml kubeconfig opencode.json secrets.json secrets.toml secrets.yaml secrets.yml \
    service-account.json settings.local.json state.db state.db-wal token.json";
const FOLDERS_AND_NAMES: [(&str, &str); 4] =
    [(".config", "gcloud"), (".config", "gh"), (".docker", "config.json"), ("gh", "hosts.yml")];
const EXTENSIONS: [&str; 11] =
    ["env", "jks", "kdbx", "key", "keystore", "p12", "pem", "pfx", "ppk", "tfstate", "tfvars"];
const STARTS: [&str; 7] = [".env.", ".env-", ".env_", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// What follows one of those starts in a file that is meant to be shared.
const SHARED_EXTENSIONS: [&str; 6] = ["dist", "example", "md", "pub", "sample", "template"];
/// Starts and ends that mark a file. A folder named so, such as `api_key/`, holds source code.
const FILE_SHAPES: [(&str, &str); 6] =
    [("", "_ecdsa"), ("", "_ed25519"), ("", "_key"), ("", "_rsa"), ("", ".tfvars.json"), ("client_secret", ".json")];
/// What editors, people and archivers add to the name of a copy, besides numbers.
const COPY_WORDS: [&str; 13] =
    ["backup", "bak", "copy", "gz", "local", "old", "orig", "private", "save", "swp", "tar", "tgz", "zip"];

/// `folded` is a path as `fold` spells it. No note or notebook is one, whatever it is about.
pub fn is_credential(folded: &str, kind: Kind) -> bool {
    let (mut names, mut parent) = (folded.split('/').peekable(), "");
    while let Some(name) = names.next() {
        let (original, is_file) = (without_copy_marks(name), kind == Kind::File && names.peek().is_none());
        let may_be_notes =
            if is_file { name.ends_with(".md") } else { folded.starts_with("okf/") && !name.starts_with('.') };
        let has_shape = |(start, end): &(&str, &str)| original.starts_with(start) && original.ends_with(end);
        let is_copy_of_ours = matches!(original, "var" | "env") && name.contains(['.', '~']);
        if is_copy_of_ours
            || FOLDERS_AND_NAMES.contains(&(parent, original))
            || (!may_be_notes && (is_listed(name, original) || (is_file && FILE_SHAPES.iter().any(has_shape))))
        {
            return true;
        }
        parent = original;
    }
    false
}

fn is_listed(name: &str, original: &str) -> bool {
    static LISTED: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split(' ').collect());
    let extension = original.rsplit_once('.').map_or("", |(_, extension)| extension);
    // Vim's swap file for `kubeconfig` is `.kubeconfig.swp`.
    let undotted = original.strip_prefix('.').filter(|_| name.ends_with(".swp"));
    let has_start = |name: &str| STARTS.iter().any(|start| name.starts_with(start));
    EXTENSIONS.contains(&extension)
        || [original]
            .into_iter()
            .chain(undotted)
            .any(|name| LISTED.contains(name) || (has_start(name) && !SHARED_EXTENSIONS.contains(&extension)))
}

/// Gives `.env` for `.env~`, `.env (1)` and `.env_backup.2026-12-01`.
fn without_copy_marks(name: &str) -> &str {
    let is_mark = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit()) || COPY_WORDS.contains(&word);
    let mut name = name.trim_start_matches('#');
    while let Some((start, _)) = (name.rsplit_once(['.', '-', '_', ' ', '(', ')', '~', '#']))
        .filter(|(start, word)| !start.is_empty() && is_mark(word))
    {
        name = start;
    }
    name
}
