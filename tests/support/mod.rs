//! A scratch workspace, and the binary run against it with an empty home and environment.

#![allow(dead_code, unused_imports, reason = "each test binary uses a different part")]

pub mod anthropic;
mod call_log;
mod chat;
pub mod claude;
pub mod dialects;
pub mod mail;
pub mod media;
pub mod onnxruntime;
pub mod openai;
mod repositories;
mod review;
mod run;
pub mod secrets;
pub mod sentence_model;
mod served;
pub mod server;
pub mod slack;
pub mod slack_shapes;
mod stdio;
pub mod telegram;
mod terminal;
pub mod webhook;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use chat::{Chat, eventually};
pub use repositories::{clones, clones_of};
pub use review::{Review, unescaped};
pub use run::{Run, run};
use serde_json::{Value, json};
pub use served::{Client, Served, unmarked};
pub use stdio::StdioClient;
use tempfile::TempDir;
pub use terminal::Terminal;

pub const MANIFEST: &str = ".openstation/openstation.yaml";
pub const ROLES: &str = ".openstation/roles.yaml";
pub const PEOPLE: &str = ".openstation/people.yaml";
pub const SHARING: &str = ".openstation/notebooks.yaml";
pub const SETTINGS: &str = ".claude/settings.notes.json";

/// The three prompts of the notes example.
pub const PROMPTS: [&str; 3] = [
    "we decided to use interval schedules instead of cron — write that down",
    "what did we decide about scheduling?",
    "run the stats tool",
];

/// Everything that a plugin can ask for, bar hosts.
pub const ALL_FILES: &str = r#"{read: ["**"], write: ["**"], uses: [notebooks, skills, commands]}"#;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Outside test data, or `None` after saying that the test is skipped. If `OPENSTATION_SHARED` names the folder, as it
/// does in CI, missing data fails the test instead.
pub fn shared(path: &str) -> Option<PathBuf> {
    let named = std::env::var_os("OPENSTATION_SHARED").map(PathBuf::from);
    let folder = named.clone().unwrap_or(repository().join("../shared"));
    let found = Some(folder.join(path)).filter(|path| path.exists());
    assert!(found.is_some() || named.is_none(), "OPENSTATION_SHARED is {}, which has no {path}", folder.display());
    if found.is_none() {
        // Not `eprintln!`, which the harness hides when a test passes.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: there is no {path} in {}", folder.display());
    }
    found
}

/// A component from `tests/fixtures/`.
pub fn fixture(name: &str) -> Vec<u8> {
    zstd::decode_all(fs::File::open(repository().join(format!("tests/fixtures/{name}.wasm.zst"))).unwrap()).unwrap()
}

pub fn copy_tree(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
    }
}

pub struct Workspace {
    _scratch: TempDir,
    pub home: PathBuf,
    pub root: PathBuf,
    pub env: Vec<(String, String)>,
    /// Kept as long as `env` names them, or another test could be given their ports.
    services: Vec<server::Server>,
}

impl Workspace {
    /// A home with nothing in it.
    pub fn absent() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        // Nothing listens on port 1, so a test that sets a key and no server still stays on this machine.
        let services = ["ANTHROPIC_BASE_URL", "HF_ENDPOINT", "SLACK_API_URL", "SLACK_FILES_URL", "TELEGRAM_API_URL"];
        let env = services.map(|variable| (variable.into(), "http://127.0.0.1:1".into())).into();
        Self { root: home.join("openstation/notes"), home, env, services: Vec::new(), _scratch: scratch }
    }

    pub fn without_git() -> Self {
        let workspace = Self::absent();
        copy_tree(&repository().join("examples/notes-agent"), &workspace.root);
        workspace
    }

    /// The example, copied and made a repository as its instructions say.
    pub fn new() -> Self {
        let workspace = Self::without_git();
        workspace.git(&["init", "-q", "."]);
        workspace
    }

    /// The team example, under the same name.
    pub fn team() -> Self {
        let workspace = Self::absent();
        copy_tree(&repository().join("examples/team"), &workspace.root);
        workspace.git(&["init", "-q", "."]);
        workspace
    }

    /// With the `probe` tool and the `puppet` executor, and the widest gate that can be written.
    pub fn wide_open() -> Self {
        let workspace = Self::new();
        workspace.install("probe", "tool", ALL_FILES, ALL_FILES).install("puppet", "executor", "{}", "{}");
        workspace.gate(&["Read", "Read(//**)", "Edit(**)", "Edit(//**)", "Bash", "Skill", "mcp__probe"], &[]);
        workspace
    }

    pub fn set_env(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(path).contains(old), "{old:?} is not in {path}");
        self.write(path, self.read(path).replacen(old, new, 1))
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn symlink(&self, path: &str, target: impl AsRef<Path>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    pub fn note(&self, path: &str, title: &str, body: &str) -> &Self {
        self.write(path, format!("---\ntype: Note\ntitle: {title}\n---\n{body}\n"))
    }

    /// Every file and folder in the home, but the platform's own. A folder has no content.
    pub fn snapshot(&self) -> BTreeMap<String, Option<String>> {
        let walk = walkdir::WalkDir::new(&self.home).into_iter();
        let entries = walk.filter_entry(|entry| entry.path() != self.path("var") && entry.path() != self.path(".git"));
        let describe = |entry: walkdir::DirEntry| {
            let path = entry.path().strip_prefix(&self.root).unwrap_or(entry.path()).display().to_string();
            (
                path,
                entry.file_type().is_file().then(|| String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into()),
            )
        };
        entries.map(Result::unwrap).map(describe).collect()
    }

    pub fn gate(&self, allow: &[&str], deny: &[&str]) -> &Self {
        self.write(SETTINGS, json!({"permissions": {"allow": allow, "deny": deny}}).to_string())
    }

    /// Sets one value in the manifest, such as `limits.steps`, from YAML.
    pub fn configure(&self, key: &str, yaml: &str) -> &Self {
        let mut manifest: Value = serde_yaml::from_str(&self.read(MANIFEST)).unwrap();
        *key.split('.').fold(&mut manifest, |value, key| &mut value[key]) = serde_yaml::from_str(yaml).unwrap();
        self.write(MANIFEST, serde_yaml::to_string(&manifest).unwrap())
    }

    /// Installs a fixture component as a third party's plugin.
    pub fn install(&self, name: &str, kind: &str, requests: &str, grant: &str) -> &Self {
        self.write(&format!("plugins/{name}/plugin.wasm"), fixture(name));
        self.write(
            &format!("plugins/{name}/plugin.yaml"),
            format!("kind: {kind}\nsettings: {{colour: red}}\nrequests: {requests}\n"),
        );
        self.configure(&format!("plugins.{name}"), &format!("{{path: plugins/{name}, grant: {grant}}}"))
    }

    /// The binary, with no arguments yet. Tests share a compile cache, and nothing else.
    pub fn binary(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_openstation"));
        command.env_clear().env("HOME", &self.home).env("USER", "sam").envs(self.env.clone()).current_dir(&self.home);
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.binary();
        command.arg("notes").args(arguments);
        command
    }

    /// The arguments are split at spaces.
    pub fn sh(&self, line: &str) -> Run {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        run(&mut self.command(arguments), "")
    }

    pub fn dev(&self, lines: &[&str]) -> Run {
        run(&mut self.command(&["dev"]), &lines.join("\n"))
    }

    /// One turn for each list of steps.
    pub fn puppet(&self, turns: &[Value]) -> Run {
        let lines: Vec<_> = turns.iter().map(|turn| turn.as_str().map_or(turn.to_string(), str::to_owned)).collect();
        run(&mut self.command(&["dev", "--executor", "puppet"]), &lines.join("\n"))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Run {
        run(&mut self.command(&["tool", "call", tool, "-"]), &arguments.to_string())
    }

    pub fn put(&self, path: &str, content: &str) -> Run {
        self.call("Write", json!({"file_path": path, "content": content}))
    }

    pub fn get(&self, path: &str) -> Run {
        self.call("Read", json!({"file_path": path}))
    }

    pub fn file_note(&self, title: &str, body: &str) -> Run {
        let note =
            json!({"notebook": "issues", "type": "Note", "title": title, "description": "A test.", "body": body});
        self.call("notebook_write", note)
    }

    /// The paths that a search finds, best first.
    pub fn search(&self, query: &str) -> Vec<String> {
        ranked(&self.call("notebook_search", json!({"query": query})).succeeds().json())
    }

    pub fn bash(&self, line: &str) -> Run {
        self.call("Bash", json!({"command": line}))
    }

    pub fn python(&self, source: &str) -> Run {
        self.write("tools/test.py", source).bash("python3 tools/test.py")
    }

    /// Each step's outcome.
    pub fn probe(&self, steps: Value) -> Vec<String> {
        serde_json::from_value(
            self.call("mcp__probe__run", json!({"steps": steps})).succeeds().json()["outcomes"].take(),
        )
        .unwrap()
    }

    /// A repack outlives whoever started it, and would move objects under `git fsck`.
    pub fn wait_for_packing(&self) -> &Self {
        fs::File::create(self.path("var/pack.lock")).unwrap().lock().unwrap();
        self
    }

    /// Changes `var/state.db`, as the passing of time would.
    pub fn sql(&self, statements: &str) -> &Self {
        rusqlite::Connection::open(self.path("var/state.db")).unwrap().execute_batch(statements).unwrap();
        self
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.run(&["log", "--json"]).succeeds().stdout;
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["kind"] == kind)
            .collect()
    }

    /// Runs git as a person with an identity, which the binary doesn't get to see.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_with_input(arguments, "")
    }

    pub fn git_with_input(&self, arguments: &[&str], input: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Tester", "-c", "user.email=tester@example.com", "-c", "core.quotePath=false"]);
        run(git.args(arguments).current_dir(&self.root), input).succeeds().stdout.trim_end().into()
    }

    pub fn commit_everything(&self) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "Start"]);
        self
    }
}

pub fn ranked(found: &Value) -> Vec<String> {
    let mut hits: Vec<_> =
        found["groups"].as_array().unwrap().iter().flat_map(|group| group["results"].as_array().unwrap()).collect();
    hits.sort_by_key(|hit| hit["rank"].as_u64());
    hits.iter().map(|hit| hit["path"].as_str().unwrap().into()).collect()
}

/// The names of the files directly in `folders` that any program opened during `work`.
#[cfg(target_os = "linux")]
pub fn opened_in(folders: &[PathBuf], work: impl FnOnce()) -> Vec<String> {
    use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

    let inotify = Inotify::init(InitFlags::IN_NONBLOCK).unwrap();
    for folder in folders {
        inotify.add_watch(folder, AddWatchFlags::IN_OPEN).unwrap();
    }
    work();
    let events = std::iter::from_fn(|| inotify.read_events().ok()).flatten();
    let of_files = events.filter(|event| !event.mask.contains(AddWatchFlags::IN_ISDIR));
    of_files.map(|event| event.name.expect("no event was lost").into_string().unwrap()).collect()
}
