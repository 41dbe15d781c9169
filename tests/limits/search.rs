//! What a search may ask, and how much it gives.

use serde_json::json;

use super::{KIB, assert_cases, letters, result, words};
use crate::support::{StdioClient, Workspace, ranked, unmarked};

#[test]
fn a_query_its_filters_and_its_page() {
    assert_cases(
        &Workspace::wide_open(),
        &[
            (4 * KIB, "query is over 4096 bytes", "notebook_search", |size| json!({"query": letters(size)})),
            (
                KIB,
                "the filters are over 1024 bytes",
                "notebook_search",
                |size| json!({"query": "a", "tags": [letters(size - r#"[[],[""],[],null]"#.len())]}),
            ),
            (200, "from 1 to 200", "notebook_list", |limit| json!({"limit": limit})),
        ],
    );
}

#[test]
fn terms_results_and_titles() {
    let workspace = Workspace::wide_open();
    words(51).iter().for_each(|word| _ = workspace.note(&format!("okf/issues/{word}.md"), &letters(1001), "zebra"));
    let mut client = StdioClient::connect(&workspace);
    let mut search = |query: &str| result(&mut client, "notebook_search", json!({"query": query, "limit": 51}));

    let by_name = ranked(&search(&words(49).join(" ")));
    assert!(by_name.len() == 48 && !by_name.contains(&"okf/issues/w48.md".into()), "{by_name:?}");
    let all = search("zebra");
    assert_eq!((ranked(&all).len(), &all["limit"]), (50, &json!(50)));
    assert_eq!(unmarked(&all["groups"][0]["results"][0]["title"]).len(), 1000);
}
