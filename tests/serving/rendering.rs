use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use super::{ADMIN, Team};
use crate::support::eventually;

const END: &str = "END";

impl Team {
    /// The posts that the parrot's answer becomes, on Slack and on Telegram.
    fn render(&self, markdown: &str) -> [Vec<Value>; 2] {
        self.slack.made.lock().clear();
        self.telegram.made.lock().clear();
        for text in [markdown, "new", END, "new"] {
            self.slack.dm(ADMIN.0, text);
            self.telegram.dm(ADMIN.1, text);
        }
        let before_end = |mut posts: Vec<Value>| {
            let end = posts.iter().position(|post| post["text"] == END).filter(|end| end + 2 == posts.len())?;
            posts.truncate(end - 1);
            Some(posts)
        };
        [
            eventually("Slack's posts", || before_end(self.slack.calls("chat.postMessage"))),
            eventually("Telegram's posts", || before_end(self.telegram.calls("sendMessage"))),
        ]
    }
}

fn texts(posts: &[Value]) -> Vec<&str> {
    posts.iter().map(|post| post["text"].as_str().unwrap()).collect()
}

#[test]
fn markdown_is_spelled_for_each_service_and_text_stays_text() {
    let (team, _model) = Team::with_parrot();
    let _serve = team.workspace.start_serving();

    let [slack, telegram] =
        team.render("# Plan\n\n😀 **Ship** `it`, see [the list](https://example.com/a?b&c).\n\n- one\n- two");
    assert_eq!(
        texts(&slack),
        ["*Plan*\n\n😀 *Ship* `it`, see <https://example.com/a?b&amp;c|the list>.\n\n• one\n• two"]
    );
    assert_eq!(texts(&telegram), ["Plan\n\n😀 Ship it, see the list.\n\n• one\n• two"]);
    assert_eq!(telegram[0]["entities"][1], json!({"type": "bold", "offset": 9, "length": 4}));

    assert_eq!(texts(&team.render("https://./@sam")[1]), ["https://./@\u{2060}sam"]);
    let awkward = "https://example.com/?a_b=1 and Sam <sam@example.com>, at https://example.com/@sam";
    assert_eq!(texts(&team.render(awkward)[1]), [awkward]);

    let [slack, telegram] = team.render("Hi <!channel> <@U0000000002> @all <b>x</b> [Sam](tg://user?id=1)");
    assert_eq!(
        texts(&slack),
        ["Hi &lt;!channel&gt; &lt;@U0000000002&gt; @all &lt;b&gt;x&lt;/b&gt; Sam (tg://user?id=1)"]
    );
    assert_eq!(texts(&telegram), ["Hi <!channel> <@\u{2060}U0000000002> @\u{2060}all <b>x</b> Sam (tg://user?id=1)"]);
    assert_eq!((&telegram[0]["entities"], telegram[0].get("parse_mode")), (&json!([]), None));
}

#[test]
fn a_long_reply_arrives_whole_in_valid_parts() {
    let (team, _model) = Team::with_parrot();
    let _serve = team.workspace.start_serving();
    for long in ["x".repeat(4097), "😀".repeat(2049)] {
        for posts in team.render(&long) {
            assert_eq!((posts.len(), texts(&posts).concat()), (2, long.clone()));
        }
    }
    let [slack, telegram] = team.render(&format!("```\n{}```", "let x = 1;\n".repeat(500)));
    assert!(
        slack.len() == 2 && texts(&slack).iter().all(|part| part.starts_with("```\nlet") && part.ends_with("1;\n```"))
    );
    assert!(telegram.len() == 2 && telegram.iter().all(|post| post["entities"][0]["type"] == "pre"));
    assert_eq!(texts(&telegram).concat().matches("let x = 1;").count(), 500);
}

#[test]
fn no_markdown_loses_words_overflows_or_pings() {
    let (team, _model) = Team::with_parrot();
    let _serve = team.workspace.start_serving();
    let marks = [
        "**",
        "_",
        "`",
        "\n```\n",
        "\n\n",
        "\n- ",
        "\n> ",
        "<!here>",
        "<",
        "&",
        "[a](https://e.com/|<!here>)",
        "|",
        "😀",
    ];
    let piece = (prop::sample::select(marks.to_vec()), 0..300_usize);
    let config = Config { cases: 24, failure_persistence: None, max_shrink_iters: 30, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let property = |pieces: Vec<(&str, usize)>| {
        let markdown: String = pieces.iter().map(|(mark, words)| format!("{mark}{}", "я ".repeat(*words))).collect();
        let [slack, telegram] = team.render(&format!("Start {markdown}"));
        for posts in [&slack, &telegram] {
            prop_assert_eq!(texts(posts).concat().matches('я').count(), markdown.matches('я').count());
        }
        for part in texts(&slack) {
            prop_assert!(part.chars().count() <= 3000 && !part.replace("<https://", "").contains('<'), "{}", part);
        }
        Ok(())
    };
    runner.run(&prop::collection::vec(piece, 0..30), property).unwrap();
}
