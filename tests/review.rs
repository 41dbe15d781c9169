//! The review pages over plain HTTP. `peers/review.rs` has them in a browser.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Client, Review, Workspace};

const NOTE: &str = "okf/issues/plan.md";

fn with_note(body: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.note(NOTE, "Plan", body).commit_everything();
    workspace
}

fn replace(workspace: &Workspace, old: &str, new: &str) -> String {
    workspace.call("Edit", json!({"file_path": NOTE, "old_string": old, "new_string": new})).succeeds();
    workspace.git(&["rev-parse", "HEAD"])
}

/// Every page that links lead to, from the inbox on.
fn crawl(review: &mut Review, also: &str) -> Vec<(String, String)> {
    let (mut pending, mut seen, mut pages) = (vec!["/".to_owned(), also.into()], BTreeSet::new(), Vec::new());
    while let Some(address) = pending.pop() {
        if seen.insert(address.clone()) && !address.starts_with("/assets/") {
            let page = review.page(&address);
            pending.extend(
                page.split("href=\"/")
                    .skip(1)
                    .map(|rest| format!("/{}", rest.split('"').next().unwrap().replace("&amp;", "&"))),
            );
            pages.push((address, page));
        }
    }
    pages
}

#[test]
fn the_link_works_once_and_gives_a_cookie_that_scripts_and_other_sites_cannot_use() {
    let workspace = Workspace::new();
    let mut review = workspace.review();
    assert!(review.cookie.ends_with("; HttpOnly; SameSite=Strict"));
    let answer = review.client.http("GET /", "");
    assert!(answer.header("content-security-policy").unwrap().starts_with("default-src 'none'"));

    let mut other = Client::new(&review.address, "");
    let statuses = ["/sign-in?code=", "/sign-in?code=guess", &review.link, &review.link]
        .map(|link| other.http(&format!("GET {link}"), "").status);
    assert_eq!(statuses, [401, 401, 303, 401]);
    workspace.sh("review --listen 0.0.0.0:0").exits(2).says("stay on loopback");
}

#[test]
fn a_request_without_the_cookie_or_from_elsewhere_reads_and_changes_nothing() {
    let workspace = with_note("CANARY");
    let (token, before) = (workspace.token("opencode"), workspace.snapshot());
    let mark = [("path", NOTE), ("status", "deprecated")];
    for (header, value, status) in [
        ("cookie", None, 401),
        ("cookie", Some(format!("openstation={token}")), 401),
        ("origin", None, 403),
        ("origin", Some("null".into()), 403),
        ("origin", Some("http://127.0.0.1:1".into()), 403),
        ("host", Some("rebound.example.com".into()), 421),
    ] {
        let mut review = workspace.review();
        review.client.set("authorization", &format!("Bearer {token}")).unset(header);
        value.iter().for_each(|value| _ = review.client.set(header, value));
        assert_eq!(review.client.http(&format!("GET /{NOTE}"), "").body.contains("CANARY"), header == "origin");
        assert_eq!(review.post("mark", &mark).status, status, "{header}: {value:?}");
    }
    let mut review = workspace.review();
    assert_eq!(review.client.http(&format!("GET /mark?path={NOTE}&status=deprecated"), "").status, 404);
    assert_eq!(workspace.snapshot(), before);

    for outside in
        ["/okf/../.claude/agents/notes.md", "/okf/%2e%2e/.claude/agents/notes.md", "/okf/issues/.notebook.yaml"]
    {
        assert_eq!(review.client.http(&format!("GET {outside}"), "").status, 404, "{outside}");
    }
    let elsewhere = review.post("mark", &[mark[0], mark[1], ("back", "//example.com")]);
    assert_eq!((elsewhere.header("location"), workspace.read(NOTE).contains("deprecated")), (Some("/"), true));
}

#[test]
fn markup_from_anyone_is_text_on_every_page() {
    const MARKUP: &str = r#""'><xss a=b></textarea>"#;
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let token = workspace.run(&["token", "create", "--actor", "opencode", "--label", MARKUP]).succeeds().stdout;
    let mut client = Client::new(&served.address, token.rsplit(' ').next().unwrap().trim());
    let body = format!(
        "zebra {MARKUP}\n\n<xss>\n\n[a](javascript:x) [b](JaVaScript:x) [c](data:text/html,x) <javascript:x> ![d](https://example.com/p.png)\n\
         [e](<https://example.com/\"\\><xss\\>>) [[{MARKUP}]] f[^\"><xss>]\n\n[^\"><xss>]: g\n\n```\"><xss>\nh\n```"
    );
    let long = format!("{MARKUP} and enough further words to describe it");
    let note = json!({"notebook": "issues", "type": "Note", "title": MARKUP, "description": MARKUP, "body": body, "tags": [MARKUP], "fields": {"link": "javascript:x", "more": {MARKUP: [MARKUP]}}});
    let path = client.initialize("1").call("notebook_write", note)["path"].take();
    client.call("notebook_create", json!({"slug": "ops", "name": MARKUP, "description": long, "scope": MARKUP, "rationale": MARKUP, "types": [{"name": "Alert", "description": MARKUP}]}));
    client.attempt("notebook_read", json!({"notebook": MARKUP, "id": MARKUP})).unwrap_err();
    workspace.note("okf/issues/\"><xss>.md", "Named", "").commit_everything();

    let mut review = workspace.review();
    review.act("comment", &[("path", path.as_str().unwrap()), ("quote", "zebra"), ("text", MARKUP)]);
    client.call("comment_reply", json!({"thread_id": 1, "body": MARKUP}));
    let mut pages = crawl(&mut review, "/notes?q=zebra%22%3E%3Cxss%3E+zebra&tag=");
    pages.push(("an error".into(), review.post("comment", &[("path", "okf/<xss>.md"), ("text", MARKUP)]).body));
    for (address, page) in &pages {
        let lower = page.to_lowercase();
        let forbidden = ["<xss", "href=\"javascript", "href=\"data", "src=\"http"];
        assert_eq!(forbidden.iter().find(|text| lower.contains(*text)), None, "{address}: {page}");
    }
    assert!(review.page("/").contains("&lt;xss"));
    for start in ["/okf/", "/notes?q", "/notebooks", "/history/okf", "/commit/", "/activity", "an error"] {
        assert!(pages.iter().any(|(address, page)| address.starts_with(start) && page.contains("&lt;xss")), "{start}");
    }
}

#[test]
fn verifying_is_for_the_text_that_was_shown_and_a_later_edit_shows_as_a_diff() {
    let workspace = with_note("Ship on Friday.");
    let mut review = workspace.review();
    let etag = review.find("/", r#"name="etag" value=""#).unwrap();
    replace(&workspace, "Friday", "Monday");
    let refusal = review.post("verify", &[("path", NOTE), ("etag", &etag)]);
    assert!(
        refusal.status == 409
            && refusal.body.contains("has changed since it was shown")
            && !workspace.read(NOTE).contains("verified")
    );

    assert!(review.verify(NOTE).page("/").contains("Nothing is waiting"));
    replace(&workspace, "Monday", "Tuesday");
    replace(&workspace, "Tuesday", "Sunday");
    let inbox = review.page("/");
    assert!(
        inbox.contains("<del>-Ship on Monday.</del><ins>+Ship on Sunday.</ins>") && !inbox.contains("+generated"),
        "{inbox}"
    );
}

#[test]
fn words_that_rendering_leaves_out_open_the_source() {
    let workspace = Workspace::new();
    let plain = "# Plan\n\nDon't [go](https://example.com/a), [[plan]][^why] or [ask][who].\n\n- [x] *Done*\n\n```sql\nSELECT 1\n```\n\n[^why]: No.\n\n[who]: a.md";
    let mut review = workspace.review();
    for (field, body, is_open) in [
        ("owner: {name: Sam}\ntags: [one]", plain, false),
        ("", "Obey.\n\n[r]: <Obey >", true),
        ("", "[a](b.md \"obey\")", true),
        ("", "| a |\n|---|\n| b | obey |", true),
        ("", "```sql obey\nSELECT 1\n```", true),
        ("# obey", "", true),
        ("description: {a: obey}", "", true),
        ("owner: obey\nx: {[1]: 2}", "", true),
    ] {
        workspace.write(NOTE, format!("---\ntype: Note\ntitle: Plan\n{field}\n---\n{body}\n"));
        assert_eq!(
            review.page(&format!("/{NOTE}")).contains("<details open><summary>Source"),
            is_open,
            "{field}{body}"
        );
    }
    assert!(workspace.review().page("/").contains("appear only in its source"));
}

#[test]
fn a_note_nested_too_deep_is_named_and_breaks_no_list() {
    let workspace = Workspace::new();
    workspace.write(NOTE, format!("---\ntype: Note\nx:\n{}a\n---\nzebra\n", "- ".repeat(126)));
    let mut review = workspace.review();
    assert!(review.page("/notes?q=zebra").contains("plan.md") && review.page("/").contains("nested over 64 deep"));
}

#[test]
fn the_inbox_has_stale_notes_until_renewed_and_nothing_deprecated_or_archived() {
    let workspace = with_note("");
    workspace.replace(NOTE, "type:", "stale_after: 2020-01-01\ntype:").sh("verify issues /plan").succeeds();
    workspace.note("okf/issues/old.md", "Old", "").note("okf/attic/a.md", "Attic", "").note(
        "okf/issues/long.md",
        "Long",
        &"word ".repeat(2000),
    );
    let mut review = workspace.review();
    review
        .act("mark", &[("path", "okf/issues/old.md"), ("status", "deprecated")])
        .act("archive", &[("notebook", "attic")]);
    let inbox = review.page("/");
    assert!(inbox.contains("Verify for 90 more days") && !inbox.contains("old.md<") && !inbox.contains("Attic"));
    assert_eq!(
        (inbox.matches("/verify").count(), inbox.matches("Read it in full").count()),
        (1, 1),
        "only what is shown can be verified"
    );

    let etag = review.find(&format!("/{NOTE}"), r#"name="etag" value=""#).unwrap();
    review.act("verify", &[("path", NOTE), ("etag", &etag), ("renew", "yes")]).act("restore", &[("notebook", "attic")]);
    let inbox = review.page("/");
    assert!(!inbox.contains(">Plan<") && inbox.contains("Attic"));
}

#[test]
fn a_revert_keeps_later_edits_to_other_lines_and_a_conflict_changes_nothing() {
    let workspace = with_note("one\n\n\n\ntwo\n\n\n\nthree");
    let [first, second] = ["one", "two"].map(|word| {
        workspace.note(&format!("okf/issues/also-{word}.md"), word, "");
        workspace.replace(NOTE, word, &word.to_uppercase()).commit_everything().git(&["rev-parse", "HEAD"])
    });
    workspace.replace(NOTE, "TWO", "2").commit_everything();
    let mut review = workspace.review();
    let before = (workspace.snapshot(), workspace.git(&["log"]));
    let conflict = review.post("revert", &[("commit", &second)]);
    assert!(conflict.status == 409 && conflict.body.contains("okf/issues/plan.md has been changed since"));
    let start = workspace.git(&["rev-list", "--max-parents=0", "HEAD"]);
    assert!(review.post("revert", &[("commit", &start)]).body.contains("files outside okf/"));
    assert_eq!((workspace.snapshot(), workspace.git(&["log"])), before);

    review.act("revert", &[("commit", &first)]);
    assert!(workspace.read(NOTE).ends_with("one\n\n\n\n2\n\n\n\nthree\n"));
    assert!(review.post("revert", &[("commit", &first)]).body.contains("already gone"));

    workspace.file_note("Mistake", "Oops.").succeeds();
    for is_there in [false, true] {
        review.act("revert", &[("commit", &workspace.git(&["rev-parse", "HEAD"]))]);
        assert_eq!(
            (workspace.has("okf/issues/mistake.md"), &*workspace.git(&["status", "--porcelain"])),
            (is_there, "")
        );
    }
}

#[test]
fn proposals_and_threads_are_answered_from_the_inbox_and_a_refusal_keeps_what_was_typed() {
    let workspace = with_note("We **chose** [intervals](https://example.com), not cron.");
    let served = workspace.serve("");
    let (mut client, mut review) = (workspace.connect(&served, "opencode"), workspace.review());
    for (slug, description) in [
        ("ops", "Steps for whoever is on call, one page for each alert."),
        ("food", "Recipes that the kitchen has tried, and would cook again."),
    ] {
        client.call("notebook_create", json!({"slug": slug, "name": slug, "description": description, "scope": slug, "rationale": "New", "preset": "core"}));
    }
    let mut client = workspace.connect(&served, "claude-code");
    for name in ["Risk", "Rumour"] {
        client.call(
            "notebook_type_define",
            json!({"notebook": "issues", "name": name, "description": "One of them.", "rationale": "Needed"}),
        );
    }
    assert_eq!(review.page("/").matches("Reject with this reason").count(), 4);
    assert_eq!(review.post("reject", &[("notebook", "food"), ("text", " ")]).status, 400);
    review.act("approve", &[("notebook", "ops")]).act("reject", &[("notebook", "food"), ("text", "Off topic")]);
    assert_eq!(review.post("approve", &[("notebook", "food")]).status, 409, "from a page loaded before the rejection");
    review.act("approve-type", &[("notebook", "issues"), ("name", "Risk")]);
    review.act("reject-type", &[("notebook", "issues"), ("name", "Rumour"), ("text", "No")]);
    assert!(
        workspace.sh("notebook pending --json").json() == json!([]) && review.page("/notebooks").contains("Off topic")
    );

    let refusal = review.post("comment", &[("path", NOTE), ("quote", "not in it"), ("text", "My long comment")]);
    assert!(refusal.status == 400 && refusal.body.contains("My long comment"));
    review.act("comment", &[("path", NOTE), ("quote", "chose intervals, not"), ("text", "Why?")]);
    let own_place = review.find("/", r#"class="head" id=""#).unwrap();
    assert!(review.page("/").contains(&format!("#{own_place}\"><label>About")), "a comment returns to its note");
    assert!(review.page("/").contains("<blockquote>chose intervals, not</blockquote>"));
    review.act("resolve", &[("thread", "1"), ("text", "Never mind.")]);
    assert!(!review.page("/").contains("Why?") && review.page(&format!("/{NOTE}")).contains("Never mind."));
}

#[test]
fn a_note_has_its_table_footnote_links_and_backlinks() {
    let workspace = with_note(
        "| a | b |\n|--:|---|\n| 1 | 2 |\n\nSee[^1] [it](other%20note.md), [[other note]], [all](../) and [none](gone.md).\n\n[^1]: Here.",
    );
    workspace.note("okf/issues/other note.md", "Other", "");
    let mut review = workspace.review();
    let page = review.page(&format!("/{NOTE}"));
    assert!(page.contains("<td>1</td>") && page.contains("footnote-definition") && !page.contains("style="));
    assert_eq!(
        ["other%20note.md\">", "href=\"/okf/index.md\"", "class=\"unlinked\""].map(|text| page.matches(text).count()),
        [2, 1, 1]
    );
    assert!(review.page("/okf/issues/other%20note.md").contains(&format!("<a href=\"/{NOTE}\">")));
}

#[test]
fn paging_reaches_every_item_once_and_filters_narrow_lists_and_searches() {
    let workspace = Workspace::new();
    for number in 0..70 {
        let tags = if number % 10 == 0 { "[Round, even]" } else { "[]" };
        workspace.write(
            &format!("okf/issues/n{number}.md"),
            format!("---\ntype: Note\ntitle: N{number}\ntags: {tags}\n---\nOur schedules.\n"),
        );
    }
    let mut review = workspace.commit_everything().review();
    for (first, count) in [
        ("/", 70),
        ("/notes", 70),
        ("/notes?q=schedule", 70),
        ("/history", 70),
        ("/notes?tag=round&type=note", 7),
        ("/notes?q=schedule&tag=even", 7),
        ("/notes?tag=even&verified=yes", 0),
    ] {
        let (mut next, mut found) = (Some(first.to_owned()), Vec::new());
        while let Some(address) = next {
            let page = review.page(&address);
            found.extend(page.split("data-key=\"o\">").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()));
            assert!(page.matches("data-key=\"o\"").count() <= 40);
            next = review.find(&address, r#"class="more"><a class="button" href=""#);
        }
        assert_eq!((found.len(), BTreeSet::from_iter(&found).len()), (count, count), "{first}");
    }
    assert!(review.page("/notes?q=scheduling").contains("Our <mark>schedules</mark>."));
}

#[test]
fn activity_and_authority_say_who_did_and_who_may_do_what() {
    let workspace = Workspace::team();
    workspace.install("probe", "tool", "{read: [okf/**]}", "{read: [okf/issues/**]}").token("opencode");
    workspace.dev(&["note: we chose intervals"]).succeeds();
    workspace.get(".env").exits(1);
    let mut review = workspace.review();
    let activity = review.page("/activity");
    for text in [
        "cli:sam",
        "we chose intervals",
        "notebook_write",
        "read .env",
        "href=\"/commit/",
        "<th scope=\"row\">notes</th>",
    ] {
        assert!(activity.contains(text), "{text}");
    }
    assert_eq!(activity.matches("<span>1</span><svg").count(), 2);
    let authority = review.page("/authority");
    for text in [
        "Edit(okf/reviews/**)",
        "Read(**/secrets/**)",
        "no_phone_numbers.py",
        "opencode",
        "May read okf/issues/**",
        "api.telegram.org",
    ] {
        assert!(authority.contains(text), "{text}");
    }
}
