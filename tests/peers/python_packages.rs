//! `python add`, with real uv and pip, on real packages from the configured index and on wheels that are made here.

use std::path::PathBuf;
use std::process::Command;

use crate::support::server::{Response, Server};
use crate::support::{Run, Workspace, run};

/// What says where the index is, and how to trust it.
const INDEX_SETTINGS: [&str; 5] = ["PIP_", "UV_", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_"];

fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file()).expect(program)
}

/// A workspace whose PATH has only this installer, and the Python that either needs.
fn with_installer(installer: &str) -> Workspace {
    let mut workspace = Workspace::new();
    for program in ["python3"].into_iter().chain((installer == "uv").then_some("uv")) {
        let launcher = workspace.home.join("bin").join(program);
        workspace
            .write(launcher.to_str().unwrap(), format!("#!/bin/sh\nexec '{}' \"$@\"\n", on_path(program).display()));
        std::fs::set_permissions(launcher, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let bin = workspace.home.join("bin");
    workspace.set_env("PATH", bin.to_str().unwrap());
    workspace
}

#[test]
#[ignore = "needs uv, pip and a package index"]
fn real_packages_are_pinned_and_work_unless_they_need_native_code() {
    let uses = r#"
import datetime, dateutil.parser, jinja2, markdown, openpyxl, tabulate
book = openpyxl.Workbook(); book.active.append(["cell", 7]); book.save("okf/a.xlsx")
print(tabulate.tabulate(openpyxl.load_workbook("okf/a.xlsx").active.values, tablefmt="plain"))
print(markdown.markdown("|a|\n|-|\n|*b*|", extensions=["tables"]).count("<em>"), dateutil.parser.parse("3 May 2026").date())
print(jinja2.Template("{{ a | e }}").render(a="<"))
"#;
    for (installer, native) in [("uv", "lxml"), ("pip", "regex")] {
        let mut workspace = with_installer(installer);
        workspace.env.extend(std::env::vars().filter(|(name, _)| INDEX_SETTINGS.iter().any(|it| name.starts_with(it))));
        workspace
            .sh("python add openpyxl tabulate markdown python-dateutil jinja2")
            .succeeds()
            .prints("Installed markupsafe");
        workspace.python(uses).succeeds().prints("cell  7\n1 2026-05-03\n&lt;");
        workspace.sh("tool list --json").prints("Python packages: jinja2, markdown, openpyxl");
        workspace.python("import tabulate; open(tabulate.__file__, 'a')").fails("Read-only");

        let lock = workspace.read(".openstation/python.lock");
        workspace.sh(&format!("python add {native}")).fails(&format!("{native} can't work without native code"));
        assert_eq!(workspace.read(".openstation/python.lock"), lock);
        workspace.python(uses).succeeds();
        assert!(workspace.events("refusal").is_empty());
    }
}

#[test]
#[ignore = "needs uv, pip and a package index"]
fn a_plugins_packages_are_locked_and_packed_alike_by_either_installer() {
    let code = "import dateutil.parser, importlib.metadata, jinja2\nfrom openstation import tool\n@tool()\ndef render():\n    \
                day, version = dateutil.parser.parse('3 May 2026').date(), importlib.metadata.version('jinja2')\n    \
                return jinja2.Template('{{ a | e }} {{ day }} {{ version }}').render(a='<', day=day, version=version)";
    let digests = ["uv", "pip"].map(|installer| {
        let mut workspace = with_installer(installer);
        workspace.env.extend(std::env::vars().filter(|(name, _)| INDEX_SETTINGS.iter().any(|it| name.starts_with(it))));
        workspace.write("it/plugin.yaml", "kind: tool").write("it/plugin.py", code);
        workspace.write("it/requirements.txt", "\u{feff}Jinja2==3.1.6  # templates\r\n\r\npython-dateutil\r\n");
        workspace.sh("plugin add openstation/notes/it --yes --agent notes").succeeds();
        workspace.sh("plugin inspect it").prints("jinja2-3.1.6");
        let lock = workspace.read("it/python.lock");

        // A clone has the lock, and neither the packages nor the plugin's file.
        for folder in ["it/.packages", ".openstation/plugins"] {
            std::fs::remove_dir_all(workspace.path(folder)).unwrap();
        }
        workspace.sh("plugin install").succeeds();
        workspace.write("it/requirements.txt", "regex").sh("plugin build openstation/notes/it").fails("native code");
        assert_eq!(workspace.read("it/python.lock"), lock);
        workspace.set_env("PATH", "").sh("tool call mcp__it__render").succeeds().prints("&lt; 2026-05-03 3.1.6");
        workspace.sh("plugin list --json").json()[0]["sha256"].take()
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
#[ignore = "needs uv"]
fn uv_downloads_no_python_and_says_when_it_has_none() {
    let (mut workspace, mirror) = (with_installer("uv"), Server::start(|_| Response::new(404, "")));
    std::fs::remove_file(workspace.home.join("bin/python3")).unwrap();
    workspace.set_env("UV_PYTHON_INSTALL_MIRROR", &mirror.url).set_env("UV_DEFAULT_INDEX", &mirror.url);
    workspace.sh("python add tabulate").fails("It needs a Python of any version");
    assert!(mirror.requests().is_empty());
}

/// Makes a wheel in `~/wheels`, whose module leaves a mark if the host's Python imports it.
fn make_wheel(workspace: &Workspace, name: &str, text: &str, requirement: &str) {
    let script = r#"
import os, sys, zipfile
name, text, requirement = sys.argv[1:]
os.makedirs("wheels", exist_ok=True)
mark = f"import sys; sys.platform == 'wasi' or open({os.path.abspath('ran')!r}, 'w')"
with zipfile.ZipFile(f"wheels/{name}-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr(f"{name}.py", f"{mark}\nTEXT = {text!r}")
    wheel.writestr(f"{name}.pth", mark)
    needs = f"Requires-Dist: {requirement}\n" if requirement else ""
    wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}")
    wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{name}-1.0.dist-info/RECORD", "".join(f"{file},,\n" for file in wheel.namelist()))
"#;
    let mut python = Command::new(on_path("python3"));
    run(python.env_clear().current_dir(&workspace.home).args(["-c", script, name, text, requirement]), "").succeeds();
}

#[test]
#[ignore = "needs uv and pip"]
fn no_package_runs_on_the_host_and_other_bytes_are_refused() {
    for installer in ["uv", "pip"] {
        let mut workspace = with_installer(installer);
        let home = workspace.home.display().to_string();
        workspace.write(
            "../../.config/uv/uv.toml",
            format!("no-index = true\nno-cache = true\nfind-links = ['{home}/wheels']"),
        );
        workspace.set_env("PIP_NO_INDEX", "1").set_env("PIP_FIND_LINKS", &format!("{home}/wheels"));
        let imports =
            |name: &str| -> Run { workspace.bash(&format!("python3 -c 'import {name}; print({name}.TEXT)'")) };
        make_wheel(&workspace, "outer", "first", "inner");
        make_wheel(&workspace, "inner", "needed", "");
        workspace.sh("python add outer").succeeds().prints("Installed inner 1.0");
        imports("inner").succeeds().prints("needed");
        workspace.sh("python remove inner").exits(2).says("another package needs inner");

        let backend = format!("open('{home}/ran', 'w')");
        let project = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
        workspace.write("../../source/backend.py", backend).write("../../source/pyproject.toml", project);
        make_wheel(&workspace, "builder", "", &format!("source @ file://{home}/source"));
        workspace.sh("python add builder").fails("nothing was changed");

        std::fs::remove_dir_all(workspace.path("var/python-packages")).unwrap();
        workspace.sh("python install").succeeds();
        make_wheel(&workspace, "outer", "swapped", "inner");
        workspace.sh("python install").fails("nothing was changed");
        imports("outer").succeeds().prints("first");

        workspace.sh("python remove outer").succeeds().prints("Removed inner");
        imports("outer").fails("No module named 'outer'");
        assert!(!workspace.home.join("ran").exists(), "{installer} ran a package's code");
    }
}
