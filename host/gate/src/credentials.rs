//! Recognizes credential files by name. A gate hides them at any depth, unless an allow rule names the exact file.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::Kind;

/// Names of files and folders, in lower case. A folder's contents are hidden with it.
const NAMES: &str = ".aws .azure .boto .claude.json .credentials.json .dev.vars .dockercfg .env .envrc \
    .git-credentials .gnupg .htpasswd .kube .mcp.json .my.cnf .netrc .npmrc .password-store .pgpass .pypirc .s3cfg \
    .ssh .terraformrc .vault-token .yarnrc.yml _netrc application_default_credentials.json credentials.json \
    credentials.tfrc.json credentials.toml kubeconfig opencode.json secrets.json secrets.toml secrets.yaml secrets.yml \
    service-account.json settings.local.json state.db state.db-wal token.json";
const NAMES_IN_FOLDERS: [(&str, &str); 4] =
    [(".config", "gcloud"), (".config", "gh"), (".docker", "config.json"), ("gh", "hosts.yml")];
const EXTENSIONS: [&str; 11] =
    ["env", "jks", "kdbx", "key", "keystore", "p12", "pem", "pfx", "ppk", "tfstate", "tfvars"];
const PREFIXES: [&str; 7] = [".env.", ".env-", ".env_", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// A name with one of the `PREFIXES` is not a credential if it has one of these extensions, as in `.env.example`.
const SHARED_EXTENSIONS: [&str; 6] = ["dist", "example", "md", "pub", "sample", "template"];
/// Prefix and suffix pairs that apply only to files. A folder with such a name, such as `api_key/`, holds source code.
const FILE_AFFIXES: [(&str, &str); 6] =
    [("", "_ecdsa"), ("", "_ed25519"), ("", "_key"), ("", "_rsa"), ("", ".tfvars.json"), ("client_secret", ".json")];
/// What editors, people and archivers add to the name of a copy, besides numbers.
const COPY_WORDS: [&str; 13] =
    ["backup", "bak", "copy", "gz", "local", "old", "orig", "private", "save", "swp", "tar", "tgz", "zip"];

/// Whether the path is a credential file, or is inside a credential folder. `folded` is the output of `fold`.
///
/// A note or a notebook doesn't count just because it is named after a credential, as in `okf/kubeconfig/a.md`.
pub fn is_credential(folded: &str, kind: Kind) -> bool {
    let mut names = folded.split('/').peekable();
    let mut parent = "";
    while let Some(name) = names.next() {
        let original = without_copy_marks(name);
        let is_file = kind == Kind::File && names.peek().is_none();
        let may_be_notes =
            if is_file { name.ends_with(".md") } else { folded.starts_with("okf/") && !name.starts_with('.') };
        let has_affixes = |(start, end): &(&str, &str)| original.starts_with(start) && original.ends_with(end);
        let is_copy_of_var_or_env = matches!(original, "var" | "env") && name.contains(['.', '~']);
        if is_copy_of_var_or_env
            || NAMES_IN_FOLDERS.contains(&(parent, original))
            || (!may_be_notes && (is_listed(name, original) || (is_file && FILE_AFFIXES.iter().any(has_affixes))))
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
    let has_prefix = |name: &str| PREFIXES.iter().any(|start| name.starts_with(start));
    let matches = |name: &str| LISTED.contains(name) || (has_prefix(name) && !SHARED_EXTENSIONS.contains(&extension));
    EXTENSIONS.contains(&extension) || matches(original) || undotted.is_some_and(matches)
}

/// Strips the marks of a copy from a name. Returns `.env` for `.env~`, `.env (1)` and `.env_backup.2026-12-01`.
fn without_copy_marks(name: &str) -> &str {
    let is_mark = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit()) || COPY_WORDS.contains(&word);
    let mut name = name.trim_start_matches('#');
    while let Some((start, word)) = name.rsplit_once(['.', '-', '_', ' ', '(', ')', '~', '#'])
        && !start.is_empty()
        && is_mark(word)
    {
        name = start;
    }
    name
}
