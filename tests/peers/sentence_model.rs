//! The real default model, beside onnxruntime and through the binary. An unoptimised build is slow at it, so the texts
//! are few and short.

use std::path::PathBuf;

use embedding::Model;

use crate::support::Workspace;
use crate::support::onnxruntime::{embed, largest_difference};

fn models() -> PathBuf {
    std::env::var_os("OPENSTATION_TEST_MODELS").expect("set OPENSTATION_TEST_MODELS as .ci/run does").into()
}

#[test]
#[ignore = "needs the models and onnxruntime that .ci/run installs"]
fn the_vectors_are_onnxruntimes() {
    let texts = ["", "Why did we go with a monorepo?", "Café `retry_count` = 3 · 東京 🙂\n\u{0}ÅNGSTRÖM [SEP] naïve"];
    let ours = Model::load(&models().join("english")).unwrap().embed_passages(&texts).unwrap();
    assert!(largest_difference(&ours, &embed(&models(), &texts, 2).vectors) < 1e-5);
}

#[test]
#[ignore = "needs the models that .ci/run installs"]
fn the_last_incident_finds_the_outage_and_a_rewording_is_warned_of() {
    let workspace = Workspace::new();
    workspace.note(
        "okf/issues/outage.md",
        "Checkout outage on 3 March",
        "The site was down for two hours after a failed deploy.",
    );
    workspace.note("okf/issues/lunch.md", "Team lunch", "We order pizza on the last Friday of each month.");
    workspace.run(&["embed", models().join("english").to_str().unwrap()]).succeeds();
    assert_eq!(workspace.search("the last incident")[0], "okf/issues/outage.md");
    let again = workspace.file_note("March 3 checkout downtime", "A bad deploy took the site down for 2 hours.");
    again.succeeds().prints("okf/issues/outage.md already says much the same");
}
