//! Builds components, and puts them where they are committed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use walkdir::WalkDir;
use xtask::{Component, components, repository};

use crate::archive::copy;
use crate::{cargo, run};

pub fn rebuild(is_wanted: impl Fn(&Component) -> Result<bool>) -> Result<()> {
    for component in components()? {
        if is_wanted(&component)? {
            let wasm = if component.is_python() { build_python(&component)? } else { build_rust(&component)? };
            install(&component, &wasm)?;
        }
    }
    Ok(())
}

fn build_rust(component: &Component) -> Result<Vec<u8>> {
    // Panic messages hold source paths, which would otherwise name the builder's folders.
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).context("run this as `cargo xtask`")?;
    let mut private = vec![repository().to_owned()];
    for registry in fs::read_dir(cargo_home.join("registry/src"))? {
        private.push(registry?.path());
    }
    let mut flags: Vec<_> = private.iter().map(|path| format!("--remap-path-prefix={}=.", path.display())).collect();
    flags.push("-Ctarget-feature=+simd128".into());

    let target = repository().join("target");
    let mut cargo = cargo();
    cargo.current_dir(repository().join("plugins")).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    let profile = if component.name == "bash" { "shell" } else { "release" };
    cargo.args(["build", "--profile", profile, "--package", &component.name, "--target-dir"]).arg(&target);
    run(&mut cargo, "rustup target add wasm32-wasip2")?;
    Ok(fs::read(target.join(format!("wasm32-wasip2/{profile}/{}.wasm", component.name.replace('-', "_"))))?)
}

fn build_python(component: &Component) -> Result<Vec<u8>> {
    // Build from a copy, since the component's snapshot records the paths of its modules.
    let scratch = tempfile::tempdir()?;
    let run_there = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        run(command.current_dir(&scratch).args(arguments.split(' ')), "pip install -r plugins/python/requirements.txt")
    };
    for (from, to) in [(&*component.source, "."), (Path::new("wit"), "wit/deps/openstation")] {
        let from = repository().join(from);
        for file in WalkDir::new(&from) {
            let file = file?;
            if file.file_type().is_file() {
                copy(file.path(), &scratch.path().join(to).join(file.path().strip_prefix(&from)?))?;
            }
        }
    }
    run_there("pip", "install --quiet --no-deps --no-compile --only-binary :all: --target bundled -r bundled.txt")?;
    run_there("componentize-py", "-d wit -w command componentize pack -o pack.wasm")?;
    run_there("componentize-py", "-d wit -w python componentize runner -o python.wasm")?;
    Ok(fs::read(scratch.path().join("python.wasm"))?)
}

fn install(component: &Component, wasm: &[u8]) -> Result<()> {
    let compressed = zstd::encode_all(wasm, 19)?;
    fs::write(component.built_file("wasm.zst"), &compressed)?;

    let manifest = repository().join(&component.source).join("plugin.yaml");
    if manifest.exists() {
        fs::copy(manifest, component.built_file("yaml"))?;
    }
    println!("{}: {} KiB, {} KiB compressed", component.name, wasm.len() / 1024, compressed.len() / 1024);
    component.mark_fresh()
}
