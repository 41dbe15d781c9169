//! Runs uv or pip, with the operator's own index settings, and only ever on wheels.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use config::{PackagePin, PythonLock, package_name};
use gate::PYTHON;
use serde_json::Value;

/// Some packages have a pure fallback, but only wheels for real platforms. Asking for one fixed platform gives the same
/// lock on every machine.
const UV_TARGET: &str = "--python-version 3.14 --python-platform x86_64-manylinux_2_28 --only-binary :all:";
const PIP_TARGET: &str = "--python-version 3.14 --platform manylinux_2_28_x86_64 --platform manylinux_2_17_x86_64 \
                          --platform manylinux2014_x86_64 --only-binary :all:";

/// pip builds a dependency that a wheel names by its address, whatever its options say. It builds in another process,
/// so this runs pip without the power to start one.
const RUN_PIP: &str = "\
import runpy, sys
def refuse(event, _):
    if event in ('subprocess.Popen', 'os.exec', 'os.posix_spawn', 'os.system'):
        raise PermissionError('a package asked to be built, which would run its code')
sys.addaudithook(refuse)
runpy.run_module('pip', run_name='__main__', alter_sys=True)";

#[derive(Clone, Copy)]
pub enum Installer {
    Uv,
    Pip,
}

impl Installer {
    pub fn find() -> Result<Self> {
        let is_present = |installer: &Self| installer.run("--version", &[], None).is_ok();
        [Self::Uv, Self::Pip]
            .into_iter()
            .find(is_present)
            .context("packages are fetched with uv or pip; install either")
    }

    /// Pins `requested`, a requirement for each name, and all that they need. The versions in `kept` don't change.
    pub fn resolve(self, requested: &BTreeMap<String, String>, kept: &PythonLock) -> Result<PythonLock> {
        let wanted = String::from_iter(requested.values().map(|requirement| format!("{requirement}\n")));
        let kept_versions =
            String::from_iter(kept.packages.iter().map(|(name, pin)| format!("{name}=={}\n", pin.version)));
        let files = [("wanted.txt", wanted), ("kept.txt", kept_versions)];
        let found = match self {
            Self::Uv => {
                let options = "--generate-hashes --no-header --no-annotate wanted.txt -c kept.txt";
                pins_in_requirements(&self.run(&format!("pip compile {UV_TARGET} {options}"), &files, None)?)
            }
            Self::Pip => {
                let options =
                    "--dry-run --ignore-installed --quiet --report - --target unused -r wanted.txt -c kept.txt";
                pins_in_report(&self.run(&format!("install {PIP_TARGET} {options}"), &files, None)?)?
            }
        };
        let mut lock = PythonLock::default();
        for (name, mut pin) in found {
            let name = package_name(&name).map_err(anyhow::Error::msg)?;
            // An index mustn't be able to swap the bytes of a version that is pinned already.
            if let Some(kept) = kept.packages.get(&name) {
                pin.sha256.clone_from(&kept.sha256);
            }
            ensure!(!pin.sha256.is_empty(), "the index gives no SHA-256 digest for {name}, so it can't be pinned");
            pin.requested = requested.get(&name).cloned();
            lock.packages.insert(name, pin);
        }
        lock.checked().map_err(anyhow::Error::msg)
    }

    /// Unpacks the pinned wheels into `folder`. It fails if one has another digest.
    pub fn unpack(self, lock: &PythonLock, folder: &Path) -> Result<()> {
        let command = match self {
            // The sandbox refuses hard links, which uv would otherwise make to its cache.
            Self::Uv => format!("pip install {UV_TARGET} --link-mode copy --no-compile-bytecode"),
            Self::Pip => format!("install {PIP_TARGET} --no-compile"),
        };
        let arguments = format!("{command} --quiet --no-deps --require-hashes -r pinned.txt --target");
        self.run(&arguments, &[("pinned.txt", lock.requirements())], Some(folder)).map(drop)
    }

    /// Runs in a new folder that holds only `files`, so that nothing in the workspace can configure it.
    fn run(self, arguments: &str, files: &[(&str, String)], last_argument: Option<&Path>) -> Result<String> {
        let folder = tempfile::tempdir()?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
        let (name, mut command) = match self {
            Self::Uv => ("uv", Command::new("uv")),
            Self::Pip => ("pip", Command::new(PYTHON)),
        };
        match self {
            // Any Python will do for fetching wheels, and uv would otherwise download the version that they are for.
            Self::Uv => command.env("UV_PYTHON_DOWNLOADS", "never"),
            Self::Pip => command.args(["-c", RUN_PIP, "--disable-pip-version-check", "--no-input"]),
        };
        command.args(arguments.split_whitespace()).args(last_argument).current_dir(&folder).stdin(Stdio::null());
        let output = command.output().with_context(|| format!("can't run {name}"))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let advice = match said.contains("No interpreter found") {
                true => "It needs a Python of any version; `uv python install` gets one.",
                false => "Check the name, and that the package has a wheel: one that must be built is refused.",
            };
            let said = Vec::from_iter(said.lines().filter(|line| !line.starts_with("warning: "))).join("\n");
            bail!("{name} failed, so nothing was changed. {advice}\n{}", said.trim());
        }
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Reads uv's output, in which `NAME==VERSION` is followed by its `--hash` options.
fn pins_in_requirements(text: &str) -> Vec<(String, PackagePin)> {
    let mut pins: Vec<(String, PackagePin)> = Vec::new();
    for word in text.split_whitespace() {
        if let Some((name, version)) = word.split_once("==") {
            pins.push((name.into(), PackagePin { requested: None, version: version.into(), sha256: Vec::new() }));
        } else if let (Some(digest), Some((_, pin))) = (word.strip_prefix("--hash=sha256:"), pins.last_mut()) {
            pin.sha256.push(digest.into());
        }
    }
    pins
}

fn pins_in_report(text: &str) -> Result<Vec<(String, PackagePin)>> {
    let report: Value = serde_json::from_str(text).context("pip's report isn't JSON; install pip 23 or later")?;
    let pin = |package: &Value| {
        let field = |pointer| package.pointer(pointer).and_then(Value::as_str).map(String::from);
        let sha256 = Vec::from_iter(field("/download_info/archive_info/hashes/sha256"));
        let version = field("/metadata/version").unwrap_or_default();
        (field("/metadata/name").unwrap_or_default(), PackagePin { requested: None, version, sha256 })
    };
    Ok(report["install"].as_array().into_iter().flatten().map(pin).collect())
}
