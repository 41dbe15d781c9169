//! Which files of a folder make up a plugin that is written in Python.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use walkdir::{DirEntry, WalkDir};

use super::project_files::{GITIGNORE, GitIgnored, own_entries};
use super::{PLUGIN_YAML, PluginManifest, read_up_to, without_bom_and_crlf};
use crate::ConfigError;

/// The module that declares the tools.
pub const PLUGIN_PY: &str = "plugin.py";
/// The folder that a project's dependencies are unpacked in.
pub const PLUGIN_PACKAGES: &str = ".packages";
pub const MAX_PYTHON_FILES: usize = 10_000;
pub const MAX_PYTHON_BYTES: usize = 64 << 20;
/// What installers record about themselves. Without it, uv and pip unpack the same bytes.
const INSTALLER_RECORDS: [&str; 5] = ["INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "uv_cache.json"];

/// Reads the plugin's modules, the files under `include`, and its packages. The keys are paths from the folder. Every
/// checkout of the same project gives the same result.
pub fn read_python_files(folder: &Path, manifest: &PluginManifest) -> Result<BTreeMap<String, Vec<u8>>, ConfigError> {
    let included =
        included(manifest).map_err(|cause| ConfigError::in_file(folder.join(PLUGIN_YAML).display(), cause))?;
    let packages = folder.join(PLUGIN_PACKAGES);
    let of_packages = WalkDir::new(&packages).follow_root_links(false).into_iter().filter_entry(is_part_of_package);
    let entries = own_entries(folder).chain(of_packages.filter(|_| packages.exists()));

    let mut ignored = GitIgnored::new(folder);
    let (mut files, mut bytes) = (BTreeMap::new(), 0);
    for entry in entries {
        let entry = entry.map_err(|cause| ConfigError::in_file(folder.display(), cause))?;
        let problem = |cause: String| ConfigError::in_file(entry.path().display(), cause);
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        let is_module = path.extension().is_some_and(|extension| extension == "py");
        // What an author keeps out of git, such as a module of local secrets, mustn't be published either.
        let is_wanted = path == PLUGIN_PY
            || path.starts_with(PLUGIN_PACKAGES)
            || is_included(&included, path, manifest)
            || ((is_module || entry.path().is_dir()) && !ignored.contains(path));
        if entry.file_type().is_dir() || !is_wanted {
            continue;
        } else if entry.path_is_symlink() {
            // It could lead to any of this user's files.
            return Err(problem("a link can't be part of a plugin; put a copy here, or name it in .gitignore".into()));
        }
        let path = path.to_str().ok_or_else(|| problem("its name is not UTF-8; rename it".into()))?;
        let mut content = read_up_to(entry.path(), MAX_PYTHON_BYTES as u64).map_err(|it| problem(it.to_string()))?;
        if is_module && let Ok(text) = str::from_utf8(&content) {
            content = without_bom_and_crlf(text).into();
        }
        bytes += content.len();
        files.insert(path.to_owned(), content);
        if files.len() > MAX_PYTHON_FILES || bytes > MAX_PYTHON_BYTES {
            return Err(ConfigError::in_file(folder.display(), too_much_python()));
        }
    }
    let matched = files.keys().flat_map(|path| Path::new(path).ancestors()).flat_map(|part| included.matches(part));
    let matched = BTreeSet::from_iter(matched);
    if let Some((_, pattern)) = manifest.include.iter().enumerate().find(|(index, _)| !matched.contains(index)) {
        let problem = format!("include: {pattern:?} matches no file that isn't hidden; mend it or remove it");
        return Err(ConfigError::in_file(folder.join(PLUGIN_YAML).display(), problem));
    }
    Ok(files)
}

pub fn too_much_python() -> String {
    format!("a Python plugin may have {MAX_PYTHON_FILES} files and {} MiB; leave some out", MAX_PYTHON_BYTES >> 20)
}

/// The files and folders whose stamps change when the result of `read_python_files` does.
pub fn watched_python_paths(folder: &Path, manifest: &PluginManifest) -> Vec<PathBuf> {
    let included = included(manifest).unwrap_or_default();
    let is_watched = |entry: &DirEntry| {
        entry.file_type().is_dir()
            || entry.path().extension().is_some_and(|extension| extension == "py")
            || entry.path().strip_prefix(folder).is_ok_and(|path| is_included(&included, path, manifest))
    };
    let own = own_entries(folder).flatten().take(MAX_PYTHON_FILES).filter(is_watched).map(DirEntry::into_path);
    own.chain([PLUGIN_PACKAGES, GITIGNORE].map(|name| folder.join(name))).collect()
}

fn is_part_of_package(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_in_metadata = entry.path().parent().and_then(Path::extension).is_some_and(|it| it == "dist-info");
    let is_installers = (entry.depth() == 1 && (name == "bin" || name.starts_with('.')))
        || (is_in_metadata && INSTALLER_RECORDS.contains(&&*name));
    !is_installers && name != "__pycache__"
}

fn included(manifest: &PluginManifest) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for pattern in &manifest.include {
        let plain = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(plain).literal_separator(true).build();
        set.add(glob.map_err(|cause| format!("include: {cause}"))?);
    }
    set.build().map_err(|cause| format!("include: {cause}"))
}

/// A pattern that names a folder includes all of it. The packed file is never packed into itself.
fn is_included(included: &GlobSet, path: &Path, manifest: &PluginManifest) -> bool {
    path != manifest.component && path.ancestors().any(|part| included.is_match(part))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_modules_and_what_is_named_are_packed_and_the_same_from_any_checkout() {
        let folder = tempfile::tempdir().unwrap();
        let packed =
            ["plugin.py", "lib/a.py", "data/words.txt", ".packages/a/b.json", ".packages/a-1.dist-info/METADATA"];
        let left_out = [
            ".env",
            "signing-key",
            "local/keys.py",
            "lib/keys.py",
            "data/.env",
            "venv/pyvenv.cfg",
            "venv/lib/b.py",
            ".packages/bin/a",
            ".packages/.lock",
            ".packages/a-1.dist-info/INSTALLER",
        ];
        for path in packed.iter().chain(&left_out).map(|path| folder.path().join(path)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "\u{feff}a\r\n").unwrap();
        }
        fs::write(folder.path().join(GITIGNORE), "\u{feff}local\r\n/.packages/\r\ndata\r\n").unwrap();
        fs::write(folder.path().join("lib").join(GITIGNORE), "/keys.py").unwrap();
        let misspelt = PluginManifest::parse("", "{kind: tool, include: [dta/*]}").unwrap();
        assert!(
            read_python_files(folder.path(), &misspelt).is_err_and(|it| it.to_string().contains("matches no file"))
        );
        let manifest = PluginManifest::parse("", "{kind: tool, include: [./data/]}").unwrap();
        let files = read_python_files(folder.path(), &manifest).unwrap();
        assert!(files.len() == packed.len() && packed.iter().all(|path| files.contains_key(*path)), "{files:?}");
        assert_eq!((&*files["plugin.py"], &*files["data/words.txt"]), (&b"a\n"[..], "\u{feff}a\r\n".as_bytes()));

        std::os::unix::fs::symlink("../.env", folder.path().join("lib/leak.py")).unwrap();
        let refusal = read_python_files(folder.path(), &manifest).unwrap_err().to_string();
        assert!(refusal.contains("leak.py: a link can't be part of a plugin"), "{refusal}");
    }
}
