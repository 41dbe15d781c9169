//! The sentence model beside onnxruntime, and searching by meaning among very many passages.

use std::path::Path;
use std::time::{Duration, Instant};

use embedding::Model;

use crate::cranfield::{Cranfield, search};
use crate::measure::{median, peer, report, resident_mb, times};
use crate::support::{Client, Workspace, onnxruntime};

const TEXTS: usize = 400;
const PASSAGES: usize = 100_000;

pub fn run() {
    let (Some(cranfield), Some(models)) = (Cranfield::load(), peer("OPENSTATION_BENCH_MODELS")) else { return };
    beside_onnxruntime(&cranfield, &models);
    among_many_passages(&cranfield, &models);
}

fn beside_onnxruntime(cranfield: &Cranfield, models: &Path) {
    let texts = Vec::from_iter(cranfield.documents.iter().take(TEXTS).map(|document| &*document.text));
    let (model, mut vectors) = (Model::load(&models.join("english")).unwrap(), Vec::new());
    let (mut ours, mut theirs, mut difference) = (Vec::new(), Vec::new(), 0.0_f32);
    for batch_size in [1, 4, 32] {
        ours.extend(times(1, || vectors = model.embed_passages(&texts).unwrap()));
        let embedded = onnxruntime::embed(models, &texts, batch_size);
        difference = difference.max(onnxruntime::largest_difference(&vectors, &embedded.vectors));
        theirs.push(Duration::from_secs_f64(embedded.seconds));
    }
    let (ours, theirs) = (median(ours), theirs.into_iter().min().unwrap());
    let figures =
        format!("Embedding {TEXTS} abstracts, against onnxruntime's best batch size: {ours:.2?} against {theirs:.2?}");
    report(&figures, ours.div_duration_f64(theirs), 2.0);
    assert!(difference < 1e-4, "a number of a vector differs by {difference}");
    println!("The largest difference in any number of those vectors: {difference:.1e}");
}

/// The notes are copies of the abstracts. Each copy reuses the first one's vectors, and is searched like any other.
fn among_many_passages(cranfield: &Cranfield, models: &Path) {
    let workspace = Workspace::new();
    let embed = || {
        let said = workspace.run(&["embed", models.join("english").to_str().unwrap()]).succeeds().stdout;
        said.rsplit(' ').nth(2).unwrap().parse::<usize>().unwrap()
    };
    cranfield.write_to(&workspace, "okf/issues/0");
    (1..PASSAGES.div_ceil(embed())).for_each(|copy| cranfield.write_to(&workspace, &format!("okf/issues/{copy}")));
    let passages = embed();

    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    let start = Instant::now();
    search(&mut client, "first");
    println!(
        "The first search among {passages} passages: {:.2?}; `serve` then takes {:.0} MB",
        start.elapsed(),
        resident_mb(&served.process)
    );
    let questions = Vec::from_iter(cranfield.questions.iter().take(50).map(|question| &*question.query));
    let kinds = [("Cranfield's questions", &questions[..]), ("A rare word", &["helicopter"; 50])];
    let with_model = kinds.map(|(_, questions)| median_time(&mut client, questions));
    workspace.sh("embed --off").succeeds();
    for ((kind, questions), ours) in kinds.into_iter().zip(with_model) {
        let by_words = median_time(&mut client, questions);
        let allowed = (5 * by_words).max(Duration::from_millis(100));
        let figures =
            format!("{kind} among them: {ours:.2?}, and {by_words:.2?} by words alone; against {allowed:.0?}");
        report(&figures, ours.div_duration_f64(allowed), 1.0);
    }
}

fn median_time(client: &mut Client, questions: &[&str]) -> Duration {
    median(questions.iter().flat_map(|question| times(1, || assert_eq!(search(client, question).len(), 10))).collect())
}
