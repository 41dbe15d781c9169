//! How well and how quickly searches rank the Cranfield collection, beside basic-memory with the same model.

use std::fs;
use std::path::Path;
use std::time::Instant;

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::basic_memory::{self, ADDRESS};
use crate::cranfield::{Cranfield, Score, search};
use crate::measure::{peer, report, resident_mb};
use crate::support::{Chat, Client, Workspace, copy_tree, run as run_command};

const NOTES: &str = "okf/issues/abstracts";
const THEIR_SWITCHES: [(&str, &str); 3] = [
    // Its default floor suits its own default model, and with this one would drop good results.
    ("BASIC_MEMORY_SEMANTIC_MIN_SIMILARITY", "0"),
    ("BASIC_MEMORY_SEMANTIC_EMBEDDING_MODEL", "sentence-transformers/all-MiniLM-L6-v2"),
    ("BASIC_MEMORY_DEFAULT_SEARCH_TYPE", "hybrid"),
];

pub fn run() {
    let (Some(cranfield), Some(models)) = (Cranfield::load(), peer("OPENSTATION_BENCH_MODELS")) else { return };
    let workspace = Workspace::new();
    cranfield.write_to(&workspace, NOTES);
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    let by_words = cranfield.score(|question| search(&mut client, question));
    report_score("Cranfield by words", &by_words, 0.404);

    let start = Instant::now();
    let embedded = workspace.run(&["embed", models.join("english").to_str().unwrap()]).succeeds().stdout;
    println!("`embed` took {:.1?}: {}", start.elapsed(), embedded.lines().last().unwrap());
    let mut client = workspace.connect(&served, "opencode");
    let ours = cranfield.score(|question| search(&mut client, question));
    report_score("Cranfield by words and meaning", &ours, 0.44);
    println!("`serve` then takes {:.0} MB", resident_mb(&served.process));

    let Some(program) = peer("OPENSTATION_BENCH_BASIC_MEMORY") else { return };
    let _peer = start_with_model(&program, &workspace, &models);
    for mode in ["hybrid", "vector"] {
        // Each side gets a new connection, since both servers close one that has been idle.
        let mut their_client = Client::new(ADDRESS, "");
        their_client.initialize("1");
        let theirs = cranfield.score(|question| their_search(&mut their_client, question, mode));
        let mut client = workspace.connect(&served, "opencode");
        let ours = cranfield.score(|question| search(&mut client, question));
        println!("basic-memory's {mode} search: {theirs}");
        if mode == "hybrid" {
            report("Its score, against ours", theirs.all / ours.all, 1.0);
            let figures = format!("Our time, against its: {:.2?} against {:.2?}", ours.time, theirs.time);
            report(&figures, ours.time.div_duration_f64(theirs.time), 0.2);
        }
    }
}

fn report_score(work: &str, score: &Score, least: f64) {
    println!("{work}: {score} (target {least}: {})", if score.all >= least { "met" } else { "MISSED" });
}

fn their_search(client: &mut Client, question: &str, mode: &str) -> Vec<String> {
    let arguments = json!({"query": question, "search_type": mode, "output_format": "json"});
    let found = client.call("search_notes", arguments);
    let results = found["result"]["results"].as_array().unwrap_or_else(|| panic!("{found}"));
    IndexSet::<_>::from_iter(results.iter().map(|hit| hit["file_path"].as_str().unwrap().to_owned()))
        .into_iter()
        .collect()
}

/// Its model is put where its library would have downloaded it, since it gets no network.
fn start_with_model(program: &Path, workspace: &Workspace, models: &Path) -> Chat {
    let cache = workspace.home.join("fastembed");
    let (model, commit) = (cache.join("models--Qdrant--all-MiniLM-L6-v2-onnx"), "0".repeat(40));
    let snapshot = model.join("snapshots").join(&commit);
    copy_tree(&models.join("onnx"), &snapshot);
    fs::rename(snapshot.join("onnx/model.onnx"), snapshot.join("model.onnx")).unwrap();
    fs::create_dir(model.join("refs")).unwrap();
    fs::write(model.join("refs/main"), commit).unwrap();
    // This export would pad and cut every text to 128 tokens, which would make it both slower and worse.
    let mut tokenizer: Value = serde_json::from_slice(&fs::read(snapshot.join("tokenizer.json")).unwrap()).unwrap();
    (tokenizer["padding"], tokenizer["truncation"]) = (Value::Null, Value::Null);
    fs::write(snapshot.join("tokenizer.json"), tokenizer.to_string()).unwrap();

    copy_tree(&workspace.path(NOTES), &basic_memory::notes_folder(workspace));
    let command = || {
        let mut command = basic_memory::command(program, workspace);
        command.envs(THEIR_SWITCHES).env("FASTEMBED_CACHE_PATH", &cache);
        command
    };
    let start = Instant::now();
    run_command(command().arg("reindex"), "").succeeds().prints("1400 entities embedded");
    println!("basic-memory's `reindex` took {:.0?}", start.elapsed());
    let peer = basic_memory::serve(command());
    basic_memory::let_it_settle();
    peer
}
