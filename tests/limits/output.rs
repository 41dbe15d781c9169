//! How much the built-in tools show a model, and how they say that there is more.

use serde_json::{Value, json};

use super::{letters, words};
use crate::support::{StdioClient, Workspace};

/// A limit, the notice past it, a tool, its arguments, and a file of a given size.
type Case<'a> = (usize, &'a str, &'a str, &'a Value, fn(usize) -> String);

/// `show` gives all of `limit`, and ends one more with `notice`.
#[track_caller]
fn assert_cut(limit: usize, notice: &str, mut show: impl FnMut(usize) -> String) {
    let [whole, cut] = [limit, limit + 1].map(&mut show);
    let (start, _) = notice.split_at(8);
    assert!(!whole.starts_with("error: ") && !whole.contains(start), "{limit} was cut short with {notice:?}");
    assert!(cut.contains(notice), "{notice:?} is not in …{}", &cut[cut.len().saturating_sub(200)..]);
}

#[test]
fn read_and_grep() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(&workspace);
    let read = json!({"file_path": "text"});
    let grep = json!({"pattern": "x", "path": "text", "output_mode": "content", "-n": false});
    let mut grep_all = grep.clone();
    grep_all["head_limit"] = 0.into();
    let cases: [Case<'_>; 6] = [
        (2000, "(more follows: continue with offset 2001)", "Read", &read, |count| "x\n".repeat(count)),
        (100_000, "(line cut short)", "Read", &read, letters),
        // Each is 100 bytes as it is shown.
        (1000, "(more follows: continue with offset 1001)", "Read", &read, |count| (letters(92) + "\n").repeat(count)),
        (250, "(more follows: continue with offset 250)", "Grep", &grep, |count| "x\n".repeat(count)),
        (500, "[... omitted end of long line]", "Grep", &grep, letters),
        (1000, "(more follows: continue with offset 1000)", "Grep", &grep_all, |count| {
            (letters(94) + "\n").repeat(count)
        }),
    ];
    for (limit, notice, tool, arguments, text) in cases {
        assert_cut(limit, notice, |size| {
            workspace.write("text", text(size));
            client.call(tool, arguments.clone())
        });
    }
}

#[test]
fn glob() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(&workspace);
    // With its folder and line break, a long name takes 200 bytes.
    for (folder, limit, width) in [("many", 1000, 5), ("long", 500, 194)] {
        assert_cut(limit, "(more follows: ", |count| {
            words(count).iter().for_each(|word| _ = workspace.write(&format!("{folder}/{word:x<width$}"), ""));
            let listed = client.call("Glob", json!({"pattern": format!("{folder}/*")}));
            assert_eq!(listed.lines().filter(|line| line.starts_with(folder)).count(), limit);
            listed
        });
    }
}

#[test]
fn bash_keeps_both_ends_of_its_output() {
    let printed = Workspace::wide_open().python("import sys\nprint('a' * 14_999)\nsys.stderr.write('b' * 15_001)");
    let (start, end) = ("a".repeat(14_999), "b".repeat(15_000));
    assert!(printed.succeeds().stdout.trim_end() == format!("{start}\n\n(1 bytes left out)\n{end}"));
}

#[test]
fn a_line_larger_than_a_plugins_memory_is_cut_and_the_rest_is_still_shown() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(workspace.configure("limits.memoryMb", "128"));
    let grep = json!({"pattern": "needle", "path": "logs", "output_mode": "content"});
    assert_cut(8 << 20, "(logs/a: a line over 8 MiB was cut there", |size| {
        workspace.write("logs/a", letters(size) + "\nneedle\n");
        client.call("Grep", grep.clone())
    });

    workspace.write("logs/a", letters(9 << 20) + "needle");
    assert_eq!(client.call("Grep", json!({"pattern": "needle", "path": "logs", "multiline": true})), "logs/a\n");

    workspace.write("logs/a", letters(130 << 20) + "\nneedle\n").write("logs/b", "needle");
    let found = client.call("Grep", grep);
    assert!(
        found.starts_with("logs/a:2:needle\n(logs/a: a line over") && found.ends_with("logs/b:1:needle\n"),
        "{found}"
    );
    assert!(client.call("Read", json!({"file_path": "logs/a"})).contains("(line cut short)\n(more follows"));
    assert_eq!(client.call("Read", json!({"file_path": "logs/a", "offset": 2})), "     2\tneedle\n");
}

#[test]
fn a_file_too_large_for_a_multiline_search_is_named_and_one_full_of_matches_is_paged() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(&workspace);
    workspace.write("logs/a", "needle\n".repeat(10 << 20)).write("logs/b", "needle\nneedle");
    let found = client.call("Grep", json!({"pattern": "needle\nneedle", "path": "logs", "multiline": true}));
    assert_eq!(found, "(logs/a: too large to search with multiline or this much context)\nlogs/b\n");
    let found = client.call("Grep", json!({"pattern": "needle", "path": "logs", "output_mode": "content"}));
    assert!(found.ends_with("(more follows: continue with offset 250)\n"), "{found}");
}
