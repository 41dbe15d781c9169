//! `WebFetch`: what it gives, and what the host lets it reach.

use std::fs;
use std::io::Read;

use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::{Value, json};

use super::{Scene, call, html, site};
use crate::support::server::{Response, Server};
use crate::support::{Run, Workspace, fixture, repository};

fn fetch(workspace: &Workspace, url: &str) -> Run {
    workspace.call("WebFetch", json!({"url": url, "prompt": "Sum it up."}))
}

fn fetch_once(response: Response) -> (Run, String) {
    let server = Server::start(move |_| response.clone());
    (fetch(&Scene::new().workspace, &format!("{}/docs/page", server.url)), server.url.clone())
}

#[test]
fn a_page_becomes_markdown_with_its_title_address_and_whole_links() {
    let page = r#"<!doctype html><title> Retry
        policy </title><style>p {}</style><script>alert("script")</script><nav><a href="/">Menu</a></nav>
        <main><h1>Retries</h1><p>See <a href="../faq?a=1&amp;b=2">the FAQ</a>, <a href="javascript:x()">not this</a>.
        <span hidden>unseen</span><img src="data:image/png;base64,AAAA" alt="dot"></p><ul><li>One</li></ul>
        <table><tr><th>Try</th><th>Wait</th></tr><tr><td>1</td><td>5 s</td></tr></table>
        <pre><code>a &lt; b</code></pre></main><footer>Imprint</footer>"#;
    let (run, url) = fetch_once(html(page));
    let run = run.succeeds().prints(&format!("Title: Retry policy\nAddress: {url}/docs/page\n\n# Retries\n"));
    let run =
        run.prints(&format!("[the FAQ]({url}/faq?a=1&b=2), not this")).prints("- One").prints("| 5 s").prints("a < b");
    ["script", "Menu", "unseen", "Imprint", "AAAA"].into_iter().fold(run, Run::lacks);

    fetch_once(html("<nav><a href='/a'>Only a menu</a></nav>")).0.prints("[Only a menu]");
    fetch_once(html("<script>draw()</script>")).0.succeeds().prints("may need JavaScript");
    fetch_once(Response::new(200, "{\"a\": \"<b>\"}").with("content-type", "application/ld+json"))
        .0
        .prints("{\"a\": \"<b>\"}");
}

#[test]
fn html_that_markdown_has_no_form_for_keeps_its_meaning() {
    let page = r#"<p>10<sup>6</sup> at <del>90</del> 70, <math><mfrac><mi>a</mi><mn>2</mn></mfrac></math></p>
        <ul><li><input type=checkbox checked>Done</li><li><input type=checkbox>Open</li></ul>
        <pre><button>Copy</button><code>use <a href="/std">std</a>;<br><div>a</div><div>b</div></code></pre>
        <table><tr><th>Team</th><th>Who</th><th>Day</th></tr>
        <tr><td rowspan=2>Ops</td><td>one</td><td>Mon</td></tr><tr><td>two</td><td>Tue</td></tr>
        <tr><td colspan=2>All</td><td rowspan=2>Wed<br>Thu</td></tr><tr><td>Short</td></tr>
        <tr><td colspan=100>Note</td></tr></table>
        <table><thead><tr><th rowspan=2>N<th colspan=2>Year<tr><th>In<th>Out</thead><tr><th>Ann<td>2<td>3
        <tfoot><tr><th>Sum<td>4<td>5</table><table><tr><td>e<td>f<tr><td>g<td>h</table>
        <pre>Run <code>make</code> 2<sup>3</sup> times: <a href="/long-name.txt">long..</a><ol><li>c<li>d</ol></pre>"#;
    let run = fetch_once(html(page)).0.succeeds().prints("10^(6) at (struck out: 90) 70, (a)/(2)");
    let run = run.prints("☑ Done").prints("☐ Open").prints("```\nuse std;\na\nb\n```");
    let run = run.prints("Run make 2^(3) times: long..\nc\nd\n").prints("/long-name.txt)").lacks("/std");
    let cells = run.stdout.replace(' ', "");
    for rows in [
        "|Ops|one|Mon|\n|Ops|two|Tue|\n|All||Wed",
        "|Short||WedThu|\n|Note|||\n",
        "|N|In|Out|\n|Ann|2|3|\n|Sum|4|5|",
        "|g|h|",
    ] {
        assert!(cells.contains(rows), "{run:?}");
    }
    assert!(run.stdout.contains("Wed Thu"));
}

#[test]
fn a_page_that_is_sent_compressed_is_unpacked_up_to_the_limit() {
    let packed = |text: &str| {
        let mut bytes = Vec::new();
        GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes).unwrap();
        Response { bytes, ..html("").with("content-encoding", "gzip") }
    };
    fetch_once(packed("<p>Unpacked")).0.succeeds().prints("Unpacked");
    fetch_once(packed(&"x".repeat(6 << 20))).0.fails("over 5 MiB");
    fetch_once(html("x").with("content-encoding", "br")).0.fails("compressed in a way");
}

#[test]
fn a_declared_character_set_is_used() {
    for (media_type, head) in [
        ("text/html; charset=ISO-8859-1", ""),
        ("text/html", "<meta charset=windows-1252>"),
        ("TEXT/HTML", "<meta http-equiv='Content-Type' content='text/html; charset=latin1'>"),
    ] {
        let page =
            Response { bytes: b"<p>caf\xe9".into(), ..Response::new(200, head).with("content-type", media_type) };
        fetch_once(page).0.prints("café");
    }
}

#[test]
fn long_text_comes_in_parts_that_leave_nothing_out() {
    let text = String::from_iter((0..9000).map(|number| format!("línea {number}\n")));
    let server = Server::start({
        let text = text.clone();
        move |_| Response::new(200, &text).with("content-type", "text/plain")
    });
    let (scene, mut offset, mut joined) = (Scene::new(), Some(0), String::new());
    while let Some(start) = offset {
        let output = scene.workspace.call("WebFetch", json!({"url": server.url, "offset": start})).succeeds().stdout;
        let part = output.split_once("\n\n").unwrap().1;
        let (part, more) = part.split_once("\n(more follows").unwrap_or((part, ""));
        offset = more.trim_end().trim_end_matches(')').rsplit(' ').next().unwrap().parse::<usize>().ok();
        joined += part;
    }
    assert!(joined == text && server.requests().len() == 3);
    scene.workspace.call("WebFetch", json!({"url": server.url, "offset": 999_999})).fails("past the end");
}

#[test]
fn reading_on_in_a_conversation_needs_no_request_and_no_approval() {
    let site = Server::start(|request| match &*request.url {
        "/long" => Response::new(302, "").with("location", "/moved"),
        _ => html(String::from_iter((0..5000).map(|number| format!("<p>Line {number}.")))),
    });
    let scene = Scene { site, ..Scene::new() };
    let part = |number: usize| call("WebFetch", json!({"url": scene.url("/long"), "offset": number * 2000}));
    scene.turn(&Vec::from_iter((0..25).map(part))).prints("Line 4999.").lacks("err:");
    assert_eq!(scene.site.requests().len(), 2);
    // Another conversation has no copy, and the start of a page is always fetched anew.
    scene.fresh_turn(&[part(1), part(0)]).lacks("err:");
    assert_eq!(scene.site.requests().len(), 6);
}

#[test]
fn what_cannot_be_shown_is_an_error_that_says_why() {
    for (response, message) in [
        (Response::new(404, "<p>Gone"), "there is no such page"),
        (
            Response::new(200, "%PDF").with("content-type", "application/zip"),
            "only text, pictures and PDFs can be shown",
        ),
        (html("x".repeat(6 << 20)), "over 5 MiB"),
        (html("<div>".repeat(2000)), "over 512 deep"),
        (Response::new(302, "").with("location", "/again"), "after 10 redirects"),
        (Response::new(302, "").with("location", "file:///etc/hostname"), "not an http or https address"),
    ] {
        fetch_once(response).0.fails(message);
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let scene = Scene::new();
    scene.workspace.configure("limits.toolSeconds", "1");
    fetch(&scene.workspace, &format!("http://{}", silent.local_addr().unwrap())).fails("toolSeconds");
}

#[test]
fn a_private_address_needs_a_rule_that_names_it_and_each_redirect_is_judged() {
    let (workspace, site) = (Workspace::new(), site());
    let by_name = format!("http://localhost:{}", site.port);
    for rule in ["WebFetch", "WebFetch(domain:*)", "WebFetch(domain:local*)"] {
        workspace.gate(&[rule, "WebFetch(domain:127.0.0.*)"], &[]);
        fetch(&workspace, &by_name).fails("as WebFetch(domain:localhost) does");
    }
    workspace.gate(&["WebFetch"], &[]);
    for host in ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        fetch(&workspace, &format!("http://{host}:{}", site.port)).fails("private address");
    }
    assert!(site.requests().is_empty());
    workspace.sh(&format!("gates explain WebFetch {}", site.url)).prints("deny\n").prints("private address");

    let redirect = format!("{}/redirect?to={by_name}/end", site.url);
    let (first, second) = ("WebFetch(domain:127.0.0.1)", "WebFetch(domain:LOCALHOST)");
    workspace.gate(&[first], &[]);
    fetch(&workspace, &redirect).fails("refused to fetch from localhost: no rule");
    workspace.gate(&[first, "WebFetch"], &[]);
    fetch(&workspace, &redirect).fails("private address");
    workspace.gate(&[first, second], &[second]);
    fetch(&workspace, &redirect).fails("deny rule");
    workspace.sh("gates explain WebFetch localhost").prints("deny\n");
    assert!(site.requests().iter().all(|request| request.url != "/end"));
    workspace.gate(&[first, second], &[]);
    fetch(&workspace, &redirect).succeeds().prints(&format!("Address: {by_name}/end\n"));

    workspace.gate(&[], &["WebFetch(example.com)"]).sh("tool list").exits(2).says("write it as domain:example.com");
}

#[test]
fn a_plugin_with_web_chooses_only_the_address() {
    let server = Server::start(|request| match &*request.url {
        "/first" => Response::new(302, "").with("location", "/second").with("set-cookie", "id=1"),
        _ => html("ok"),
    });
    let workspace = &Scene::new().workspace;
    fetch(workspace, &format!("{}/first", server.url)).succeeds();
    fetch(workspace, &server.url.replace("//", "//sam:secret@")).fails("no credentials are sent");

    let steps = json!([
        ["send", "GET", server.url, "x-note", "cookie", "authorization"],
        ["send", "POST", server.url],
        ["send", "GET", server.url.replace("127.0.0.1", "localhost")]
    ]);
    assert_eq!(workspace.probe(steps.clone()), ["err:forbidden"; 3]);
    workspace.install("probe", "tool", "{uses: [web]}", "{uses: [web]}");
    assert_eq!(workspace.probe(steps), ["ok:200", "err:forbidden", "err:forbidden"]);
    for request in server.requests() {
        let mut names = Vec::from_iter(request.headers.iter().map(|(name, _)| name.as_str()));
        names.sort();
        assert_eq!(names, ["accept", "host", "user-agent"]);
    }
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn it_works_as_a_third_partys_plugin_and_lists_the_tool_that_is_built_in() {
    let (scene, builtin) = (Scene::new(), repository().join("host/builtin"));
    let workspace = &scene.workspace;
    workspace.write("plugins/pages/plugin.wasm", fixture("../../host/builtin/web"));
    workspace.write("plugins/pages/plugin.yaml", fs::read(builtin.join("web.yaml")).unwrap());
    workspace.configure("plugins.pages", "{path: plugins/pages, grant: {uses: [web]}}");
    workspace.gate(&["WebFetch(domain:127.0.0.1)", "mcp__pages"], &[]);
    workspace.call("mcp__pages__WebFetch", json!({"url": scene.site.url})).succeeds().prints("Title: A page");

    let listed = workspace.sh("tool list --json").json();
    let mut tool =
        listed.as_array().unwrap().iter().find(|tool| tool["name"] == "mcp__pages__WebFetch").unwrap().clone();
    tool["name"] = "WebFetch".into();
    let file = builtin.join("web.tools.json");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(&file, format!("{:#}\n", json!([tool]))).unwrap();
    }
    let embedded: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(embedded, json!([tool]), "run this test with UPDATE_GENERATED=1");
}
