//! Files that a crash, a bad disk or a careless copy has damaged.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{assert_settled, files_in, own_cache, read_with_cache};
use crate::support::{StdioClient, Workspace, ranked};

#[derive(Clone, Copy, Debug)]
enum Damage {
    Garbage,
    Emptied,
    Halved,
    /// All but the first and last quarters.
    Middle,
}

use Damage::{Emptied, Garbage, Halved, Middle};

impl Damage {
    /// In place, so that a process which has the file open sees it.
    fn to(self, path: &Path) {
        let file = File::options().write(true).open(path).unwrap();
        let length = file.metadata().unwrap().len();
        let overwrite = |from, count| file.write_all_at(&vec![0xcc; count as usize], from);
        match self {
            Garbage => overwrite(0, length),
            Emptied => file.set_len(0),
            Halved => file.set_len(length / 2),
            Middle => overwrite(length / 4, length / 2),
        }
        .unwrap();
    }
}

/// With its log folded in, or the damaged pages wouldn't be the ones that are read.
fn database(workspace: &Workspace, prefix: &str) -> PathBuf {
    let mut names = files_in(&workspace.path("var")).into_keys().map(|name| name.display().to_string());
    let file = workspace.path("var").join(names.find(|it| it.starts_with(prefix) && it.ends_with(".db")).unwrap());
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    file
}

fn with_notes() -> Workspace {
    let workspace = Workspace::new();
    for number in 0..20 {
        workspace.note(&format!("okf/issues/{number}.md"), "A", &format!("word{number} [[0]] {}", "text ".repeat(50)));
    }
    workspace.commit_everything();
    workspace
}

#[test]
fn a_search_index_is_rebuilt_wherever_it_is_damaged() {
    let workspace = with_notes();
    let lines = ["search text --json", "search word7 --json", "notebook list --json", "tool call notebook_recent"];
    let answers = || lines.map(|line| workspace.sh(line).succeeds().stdout);
    let before = answers();
    assert!(before[1].contains("okf/issues/7.md"));
    for damage in [Emptied, Halved, Middle] {
        damage.to(&database(&workspace, "index"));
        assert_eq!(answers(), before, "{damage:?}");
    }

    // SQLite can't see damage inside a value.
    let index = database(&workspace, "index");
    rusqlite::Connection::open(&index).unwrap().execute("UPDATE notes SET summary = '{'", []).unwrap();
    assert_eq!(answers(), before);
}

#[test]
fn a_running_server_rebuilds_a_damaged_search_index() {
    let workspace = with_notes();
    let served = workspace.serve("");
    let mut client = workspace.commit_everything().connect(&served, "claude-code");
    client.call("notebook_search", json!({"query": "text"}));
    for damage in [Garbage, Emptied, Halved, Middle] {
        damage.to(&database(&workspace, "index"));
        let path = client.write("issues", "New", &format!("{damage:?}"))["path"].take();
        for (query, path) in [(&*format!("{damage:?}"), path.as_str().unwrap()), ("word7", "okf/issues/7.md")] {
            assert_eq!(ranked(&client.call("notebook_search", json!({"query": query}))), [path], "{damage:?}");
            assert_eq!(workspace.search(query), [path], "{damage:?}");
        }
    }
    assert_settled(&workspace);
}

#[test]
fn a_damaged_state_is_named_with_its_fix_and_kept() {
    for damage in [Garbage, Halved, Middle] {
        let workspace = Workspace::new();
        workspace.commit_everything().put("okf/a", "a").succeeds();
        let state = database(&workspace, "state");
        damage.to(&state);
        let length = state.metadata().unwrap().len();
        let put = workspace.put("okf/a", "b").fails("var/state.db");
        put.says("is damaged").says("restore it from a backup, or move var/ out of the workspace");
        workspace.sh("doctor --json").exits(2).prints(r#""level":"error""#).prints("is damaged");
        // It has the only copy of the comments, so it isn't thrown away like the index.
        assert_eq!((state.metadata().unwrap().len(), &*workspace.read("okf/a")), (length, "a"));

        fs::rename(workspace.path("var"), workspace.home.join("aside")).unwrap();
        workspace.put("okf/a", "b").succeeds();
        assert_settled(&workspace);
    }
}

#[test]
fn with_a_damaged_git_index_a_note_waits_for_the_fix_that_is_named() {
    let puts = [Garbage, Emptied, Halved, Middle].map(|damage| {
        let workspace = Workspace::new();
        damage.to(&workspace.commit_everything().path(".git/index"));
        let put = workspace.put("okf/a", "a").succeeds().says("saved but not committed");
        fs::remove_file(workspace.path(".git/index")).unwrap();
        // Between the two steps of the fix, git takes every file for deleted.
        workspace.dev(&[]).succeeds();
        workspace.git(&["reset", "-q"]);
        assert_eq!(workspace.git(&["show", "--name-status", "--format=%an"]), "notes\n\nA\tokf/a");
        assert_settled(&workspace);
        put
    });
    puts.into_iter().for_each(|put| _ = put.says(".git/index is damaged").says("delete it and run `git reset`"));
}

#[test]
fn a_damaged_compile_cache_is_made_again() {
    let workspace = Workspace::new();
    let cache = own_cache(&workspace, &workspace.home.join("cache"));
    read_with_cache(&workspace, &cache).says("compiling");
    let files = files_in(&cache);
    let code = files.keys().find(|name| name.extension().unwrap() == "cwasm").unwrap();
    let list = cache.join(format!("{}.listed.json", code.to_str().unwrap().split('-').next().unwrap()));
    for damage in [Garbage, Emptied, Halved] {
        damage.to(&list);
        read_with_cache(&workspace, &cache);
        assert_eq!(fs::read(&list).unwrap(), files[Path::new(list.file_name().unwrap())], "{damage:?}");
    }
    for damage in [Garbage, Halved, Middle] {
        damage.to(&cache.join(code));
        read_with_cache(&workspace, &cache).says("compiling");
        read_with_cache(&workspace, &cache).lacks("compiling");
    }
}

#[test]
fn a_compile_cache_that_is_deleted_while_in_use_comes_back_private() {
    let workspace = Workspace::new();
    let (cache, mut mcp) = (own_cache(&workspace, &workspace.home.join("cache")), workspace.command(&["mcp"]));
    mcp.env("XDG_CACHE_HOME", cache.parent().unwrap());
    let mut client = StdioClient::start(mcp);
    fs::remove_dir_all(&cache).unwrap();
    assert!(client.call("Read", json!({"file_path": "okf/index.md"})).contains("# Notebooks"));
    assert_eq!(cache.metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn compiled_code_that_nothing_has_used_for_a_month_is_deleted_and_so_is_an_old_index() {
    let workspace = Workspace::new();
    let cache = own_cache(&workspace, &workspace.home.join("cache"));
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(31 * 86400);
    let times = fs::FileTimes::new().set_accessed(long_ago).set_modified(long_ago);
    // The first start compiles, and the second finds that a day has passed since the cache was pruned.
    for _ in 0..2 {
        for name in ["old.cwasm", "pruned"] {
            fs::File::create(cache.join(name)).unwrap().set_times(times).unwrap();
        }
        read_with_cache(&workspace, &cache);
        assert!(!cache.join("old.cwasm").exists());
    }
    read_with_cache(&workspace, &cache).lacks("compiling");
    workspace.write("var/index-3.db", "").search("zebra");
    assert!(!workspace.has("var/index-3.db"));
}
