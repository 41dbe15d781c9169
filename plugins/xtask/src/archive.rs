//! The release archive: the binary, shell completions, and the licences of everything that is compiled into it.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use walkdir::WalkDir;
use xtask::repository;

use crate::{cargo, run};

/// Each shell, and the file name that it expects for completions.
const COMPLETIONS: [(&str, &str); 5] = [
    ("bash", "openstation.bash"),
    ("elvish", "openstation.elv"),
    ("fish", "openstation.fish"),
    ("powershell", "openstation.ps1"),
    ("zsh", "_openstation"),
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// This is `None` for our own crates.
    source: Option<String>,
    manifest_path: PathBuf,
}

pub fn build() -> Result<()> {
    run(cargo().args(["build", "--release", "--locked", "--package", "openstation"]), "a C compiler")?;
    let target = metadata(repository())?.target_directory;
    let binary = target.join("release/openstation");

    let (scratch, name) = (tempfile::tempdir()?, format!("openstation-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")));
    let folder = scratch.path().join(&name);
    copy(&binary, &folder.join("openstation"))?;
    for file in ["CHANGELOG.md", "LICENSE", "README.md"] {
        copy(&repository().join(file), &folder.join(file))?;
    }
    for entry in WalkDir::new(repository().join("docs")) {
        let entry = entry?;
        if entry.file_type().is_file() {
            copy(entry.path(), &folder.join(entry.path().strip_prefix(repository())?))?;
        }
    }
    fs::create_dir(folder.join("completions"))?;
    for (shell, file) in COMPLETIONS {
        let script = run(Command::new(&binary).args(["completions", shell]), "a build for this machine")?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    write_licences(&folder.join("licenses"))?;

    let archive = target.join(format!("{name}.tar.gz"));
    run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(scratch.path()).arg(&name), "tar")?;
    println!("{}", archive.display());
    Ok(())
}

/// Some crates ship no licence file, so an index names every crate's licence too.
fn write_licences(folder: &Path) -> Result<()> {
    copy(&repository().join("host/builtin/python.LICENSE.txt"), &folder.join("cpython/LICENSE.txt"))?;
    let mut packages = dependencies(repository(), &["--package", "openstation"])?;
    packages.extend(dependencies(&repository().join("plugins"), &["--workspace"])?);

    let mut index = String::from("cpython: see cpython/LICENSE.txt\n");
    for (name, package) in packages {
        index += &format!("{name}: {}\n", package.license.as_deref().unwrap_or("see its folder"));
        let source = package.manifest_path.parent().context("a manifest is in a folder")?;
        // A crate that bundles a C library keeps that library's licence one folder down.
        for entry in WalkDir::new(source).max_depth(2) {
            let entry = entry?;
            let file_name = entry.file_name().to_string_lossy().to_uppercase();
            let is_licence =
                ["COPYING", "LICENCE", "LICENSE", "NOTICE"].iter().any(|start| file_name.starts_with(start));
            if is_licence && entry.file_type().is_file() {
                copy(entry.path(), &folder.join(&name).join(entry.path().strip_prefix(source)?))?;
            }
        }
    }
    Ok(fs::write(folder.join("INDEX.txt"), index)?)
}

/// The outside crates whose code is linked into the selected packages, by name and version.
fn dependencies(workspace: &Path, selection: &[&str]) -> Result<BTreeMap<String, Package>> {
    let mut tree = cargo();
    tree.current_dir(workspace).args(["tree", "--locked", "--edges", "normal,no-proc-macro", "--prefix", "none"]);
    let linked = run(tree.args(selection), "the crates in Cargo.lock")?;
    let is_linked = |package: &Package| {
        let (name, version) = (&package.name, format!("v{}", package.version));
        linked.lines().any(|line| line.split(' ').take(2).eq([name, &version]))
    };
    let outside = metadata(workspace)?.packages.into_iter().filter(|package| package.source.is_some());
    Ok(outside.filter(is_linked).map(|package| (format!("{}-{}", package.name, package.version), package)).collect())
}

fn metadata(workspace: &Path) -> Result<Metadata> {
    let mut command = cargo();
    command.current_dir(workspace).args(["metadata", "--locked", "--format-version", "1"]);
    Ok(serde_json::from_str(&run(&mut command, "the crates in Cargo.lock")?)?)
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file is in a folder")?)?;
    fs::copy(from, to).with_context(|| format!("can't copy {}", from.display()))?;
    Ok(())
}
