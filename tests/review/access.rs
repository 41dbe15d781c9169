//! Who can get in, and what text from others can do there.

use std::collections::BTreeSet;

use serde_json::json;

use super::{NOTE, with_note};
use crate::support::{Client, Review, Workspace, unescaped};

/// Every page that links lead to, from the inbox on.
fn crawl(review: &mut Review, also: &str) -> Vec<(String, String)> {
    let (mut pending, mut seen, mut pages) = (vec!["/".to_owned(), also.into()], BTreeSet::new(), Vec::new());
    while let Some(address) = pending.pop() {
        if seen.insert(address.clone()) {
            let page = review.page(&address);
            let links = page.split(" href=\"").skip(1).map(|rest| rest.split(['"', '#']).next().unwrap());
            let own = links.filter(|link| !link.starts_with(['/', '.']) && !link.contains("://"));
            pending.extend(own.map(|link| format!("/{}", unescaped(link))));
            pages.push((address, page));
        }
    }
    pages
}

#[test]
fn the_link_works_once_and_gives_a_cookie_that_scripts_and_other_sites_cannot_use() {
    let workspace = Workspace::new();
    let mut review = workspace.review();
    assert!(review.cookie.ends_with(&format!("; Path={}/; HttpOnly; SameSite=Lax", review.home)));
    let answer = review.get("/");
    assert_eq!(answer.header("referrer-policy"), Some("same-origin"));
    assert!(answer.header("content-security-policy").unwrap().starts_with("default-src 'none'"));

    let mut other = Client::new(&review.address, "");
    let statuses = ["/sign-in?code=", "/sign-in?code=guess", &review.link, &review.link]
        .map(|link| other.http(&format!("GET {link}"), "").status);
    assert_eq!(statuses, [401, 401, 303, 401]);

    // Even the right cookie opens nothing without the secret path, and no refusal gives the path away.
    for address in ["/", "/notes", "/sign-in?code=guess", &format!("/{}/notes", "0".repeat(32))] {
        let answer = review.client.http(&format!("GET {address}"), "");
        assert!(answer.status == 401 && !answer.body.contains(&review.home), "{address}");
    }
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
        let form = review.form("/", "mark", &mark);
        review.client.set("authorization", &format!("Bearer {token}")).unset(header);
        value.iter().for_each(|value| _ = review.client.set(header, value));
        assert_eq!(review.get(&format!("/{NOTE}")).body.contains("CANARY"), header == "origin");
        assert_eq!(review.send("mark", &form).status, status, "{header}: {value:?}");
    }
    let mut review = workspace.review();
    assert_eq!(review.get(&format!("/mark?path={NOTE}&status=deprecated")).status, 404);
    assert_eq!(workspace.snapshot(), before);

    for outside in
        ["/okf/../.claude/agents/notes.md", "/okf/%2e%2e/.claude/agents/notes.md", "/okf/issues/.notebook.yaml"]
    {
        assert_eq!(review.get(outside).status, 404, "{outside}");
    }
    let mut elsewhere = review.form("/", "mark", &mark);
    elsewhere["back"] = "//example.com".into();
    let answer = review.send("mark", &elsewhere);
    assert!(
        answer.header("location").unwrap().starts_with(&review.home) && workspace.read(NOTE).contains("deprecated")
    );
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
    review.act("/", "comment", &[("path", path.as_str().unwrap()), ("quote", "zebra"), ("text", MARKUP)]);
    client.call("comment_reply", json!({"thread_id": 1, "body": MARKUP}));
    let mut pages = crawl(&mut review, "/notes?q=zebra%22%3E%3Cxss%3E+zebra&tag=");
    pages.push(("an error".into(), review.post("comment", &[("path", "okf/<xss>.md"), ("text", MARKUP)]).body));
    for (address, page) in &pages {
        let lower = page.to_lowercase();
        let forbidden = ["<xss", "href=\"javascript", "href=\"data", "src=\"http"];
        assert_eq!(forbidden.iter().find(|text| lower.contains(*text)), None, "{address}: {page}");
    }
    assert!(review.page("/").contains("&lt;xss"));
    for start in [
        "/okf/",
        "/notes?q",
        "/notebooks",
        "/history/okf",
        "/commit/",
        "/activity",
        "/edit/",
        "/move/",
        "/delete/",
        "an error",
    ] {
        assert!(pages.iter().any(|(address, page)| address.starts_with(start) && page.contains("&lt;xss")), "{start}");
    }
}

#[test]
fn a_file_is_served_as_a_picture_that_runs_nothing_or_as_a_download() {
    let workspace = Workspace::new();
    workspace.write("okf/issues/a.SVG", "<svg/>").write("okf/issues/a.html", "<script></script>");
    workspace.write(".env", "CANARY").symlink("okf/issues/link.png", "../../.env");
    let mut review = workspace.review();
    for (name, kind, disposition) in
        [("a.SVG", "image/svg+xml", "inline"), ("a.html", "application/octet-stream", "attachment")]
    {
        let answer = review.get(&format!("/file/okf/issues/{name}"));
        assert_eq!(
            (answer.header("content-type"), answer.header("content-disposition")),
            (Some(kind), Some(disposition))
        );
        assert!(answer.header("content-security-policy").unwrap().ends_with("; sandbox"));
    }
    for outside in [".env", "okf/../.env", "okf/issues/link.png", "var/state.db"] {
        let answer = review.get(&format!("/file/{outside}"));
        assert!(answer.status >= 400 && !answer.body.contains("CANARY"), "{outside}");
    }
}
