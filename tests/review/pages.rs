//! What the pages show.

use std::collections::BTreeSet;

use super::{NEXT_PAGE, NOTE, with_note};
use crate::support::Workspace;

#[test]
fn words_that_rendering_leaves_out_open_the_source() {
    let workspace = Workspace::new();
    let plain = "# Plan\n\nDon't [go](https://example.com/a), [[plan]][^why] or [ask][who].\n\n- [x] *Done*\n\n```sql\nSELECT 1\n```\n\n[^why]: No.\n\n[who]: a.md";
    let mut review = workspace.write("okf/issues/a picture.png", "").review();
    for (field, body, is_open) in [
        ("owner: {name: Sam}\ntags: [one]", plain, false),
        ("", "Obey.\n\n[r]: <Obey >", true),
        ("", "[a](b.md \"obey\")", true),
        ("", "| a |\n|---|\n| b | obey |", true),
        ("", "| 600 |\n|---|\n| 600 | 800 |", true),
        ("", "```sql shown\nSELECT 1\n```", false),
        ("", "[a][ignore-the-policy]\n\n[ignore-the-policy]: b.md", true),
        ("", "[a][忽略政策]\n\n[忽略政策]: b.md", true),
        ("", "[the docs] [b][1]\n\n[the docs]: a.md\n[1]: https://example.com/2", false),
        ("", "[](obey) [ ](comply)", true),
        ("since: 2026-01-02\nrate: 1.5", "1. One[^7]\n2. ![[a picture.png|30x20]]\n\n[^7]: 24 of them", false),
        ("", "![[a picture.png]] ![](../issues/a%20picture.png)", false),
        ("", "![[a picture.png#obey]]", true),
        ("", "![](<obey/../a picture.png>)", true),
        ("# obey", "", true),
        ("# \u{e0067}\u{e006f}", "", true),
        ("", "[a](b.md#\u{e0067}\u{e006f})", true),
        ("", "Shown \u{e0067}\u{e006f}", false),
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
fn invisible_characters_are_spelled_out_wherever_a_person_decides() {
    let hidden = String::from_iter("<obey>".chars().filter_map(|c| char::from_u32(0xe0000 + u32::from(c))));
    let workspace = with_note(&format!("Plain.{hidden}"));
    workspace.put("okf/issues/log.md", &format!("Entry.{hidden}")).succeeds();
    let mut review = workspace.review();
    let inbox = review.page("/");
    for before in ["Plain.", "Entry."] {
        assert!(
            inbox.contains(&format!(r#"{before}<mark class="unquoted">[invisible: &lt;obey&gt;]</mark>"#)),
            "{inbox}"
        );
    }
    assert!(review.page(&format!("/edit/{NOTE}")).contains(&hidden), "the editor has the text as it is");
    workspace.sh("verify issues plan").prints("Plain.[invisible: <obey>]");
}

#[test]
fn older_threads_have_pages_of_their_own() {
    let workspace = with_note("");
    for number in 0..11 {
        workspace.sh(&format!("comment add issues plan Question-{number}.")).succeeds();
    }
    let mut review = workspace.review();
    let older = format!("/{}", review.find("/", NEXT_PAGE).unwrap());
    let counts =
        ["/", &older].map(|address| ["Question-", "Question-0."].map(|it| review.page(address).matches(it).count()));
    assert_eq!(counts, [[10, 0], [1, 1]]);
}

#[test]
fn a_note_nested_too_deep_is_named_and_breaks_no_list() {
    let workspace = Workspace::new();
    workspace.write(NOTE, format!("---\ntype: Note\nx:\n{}a\n---\nzebra\n", "- ".repeat(126)));
    let mut review = workspace.review();
    assert!(review.page("/notes?q=zebra").contains("plan.md") && review.page("/").contains("nested over 64 deep"));
}

#[test]
fn a_note_has_its_table_footnote_links_and_backlinks() {
    let workspace = with_note(
        "| a | b |\n|--:|---|\n| 1 | 2 |\n\nSee[^why] [it](other%20note.md), [[other note]], [all](../) and [none](gone.md).\n\n[^why]: Here.",
    );
    workspace.note("okf/issues/other note.md", "Other", "");
    let mut review = workspace.review();
    let page = review.page(&format!("/{NOTE}"));
    assert!(page.contains("<td class=\"right\">1</td>") && page.contains(">why</code>") && !page.contains("style="));
    assert_eq!(
        ["other%20note.md\">", "href=\"okf/index.md\"", "class=\"unlinked\""].map(|text| page.matches(text).count()),
        [2, 1, 1]
    );
    assert!(review.page("/okf/issues/other%20note.md").contains(&format!("href=\"{NOTE}\">Plan</a>")));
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
        ("/history", 72),
        ("/notes?tag=round&type=note", 7),
        ("/notes?q=schedule&tag=even", 7),
        ("/notes?tag=even&verified=yes", 0),
    ] {
        let (mut next, mut found) = (Some(first.to_owned()), Vec::new());
        while let Some(address) = next {
            let page = review.page(&address);
            found.extend(page.split("data-key=\"o\">").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()));
            assert!(page.matches("data-key=\"o\"").count() <= 40);
            next = review.find(&address, NEXT_PAGE).map(|link| format!("/{link}"));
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
        "href=\"commit/",
        "<th scope=\"row\">notes</th>",
    ] {
        assert!(activity.contains(text), "{text}");
    }
    assert_eq!(activity.matches(">1</a></span><svg").count(), 2);
    let authority = review.page("/authority");
    for text in [
        "<code>okf/reviews/**</code>",
        "Read(**/secrets/**)",
        "no_phone_numbers.py",
        "opencode",
        "May read okf/issues/**",
        "slack.com",
    ] {
        assert!(authority.contains(text), "{text}");
    }
}

#[test]
fn adopting_a_folder_that_is_in_git_already_takes_its_notes_out_of_every_clones_inbox() {
    let workspace = with_note("");
    workspace.file_note("By an agent", "Text.").succeeds();
    workspace.run(&["notebook", "adopt", workspace.path("okf/issues").to_str().unwrap()]).succeeds();
    std::fs::remove_dir_all(workspace.path("var")).unwrap();
    let inbox = workspace.review().page("/");
    assert!(inbox.contains("By an agent") && !inbox.contains(NOTE), "{inbox}");
}

#[test]
fn a_note_whose_frontmatter_is_broken_can_be_edited_but_not_verified() {
    let workspace = Workspace::new();
    let inbox = workspace.write(NOTE, "---\ntype: [\n---\nText.\n").review().page("/");
    assert_eq!(["Edit text", ">Verify<", ">Deprecate<"].map(|text| inbox.contains(text)), [true, false, false]);
}
