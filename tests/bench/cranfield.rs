//! The Cranfield collection as notes, and the score of a search on its labelled questions.

use std::fmt;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::measure::median;
use crate::support::{Client, Workspace, ranked, shared};

const DEPTH: usize = 10;

pub struct Cranfield {
    pub documents: Vec<Document>,
    pub questions: Vec<Question>,
}

#[derive(Deserialize)]
pub struct Document {
    id: u32,
    title: String,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Question {
    pub query: String,
    relevant: Vec<u32>,
}

/// nDCG@10, and the median time for a question.
pub struct Score {
    pub all: f64,
    /// On the odd-numbered questions, which the weights were chosen on, and on the even-numbered ones.
    halves: [f64; 2],
    pub time: Duration,
}

impl Cranfield {
    pub fn load() -> Option<Self> {
        fn lines<T: DeserializeOwned>(name: &str) -> Option<Vec<T>> {
            let text = std::fs::read_to_string(shared(name)?).unwrap();
            Some(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
        }
        Some(Self { documents: lines("cranfield/documents.jsonl")?, questions: lines("cranfield/queries.jsonl")? })
    }

    /// Writes a note for each abstract.
    pub fn write_to(&self, workspace: &Workspace, folder: &str) {
        for Document { id, title, text } in &self.documents {
            workspace.note(&format!("{folder}/{id}.md"), &json!(title).to_string(), text);
        }
    }

    /// `search` returns the paths that a question finds, best first.
    pub fn score(&self, mut search: impl FnMut(&str) -> Vec<String>) -> Score {
        let discount = |place: usize| (place as f64 + 2.0).log2().recip();
        let ask = |Question { query, relevant }: &Question| {
            let start = Instant::now();
            let (found, time) = (search(query), start.elapsed());
            let is_relevant =
                |path: &str| relevant.iter().any(|id| path.rsplit('/').next() == Some(&format!("{id}.md")));
            let places = found.iter().take(DEPTH).enumerate().filter(|(_, path)| is_relevant(path));
            let best: f64 = (0..DEPTH.min(relevant.len())).map(discount).sum();
            (places.map(|(place, _)| discount(place)).sum::<f64>() / best, time)
        };
        let (scores, times): (Vec<_>, Vec<_>) = self.questions.iter().map(ask).unzip();
        let mean = |first, step| {
            let chosen = scores.iter().skip(first).step_by(step);
            chosen.clone().sum::<f64>() / chosen.len() as f64
        };
        Score { all: mean(0, 1), halves: [mean(0, 2), mean(1, 2)], time: median(times) }
    }
}

pub fn search(client: &mut Client, question: &str) -> Vec<String> {
    let found = client.call("notebook_search", json!({"query": question}));
    assert_ne!(found["warnings"][0]["rule"], "model", "{found}");
    ranked(&found)
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { all, halves: [odd, even], time } = self;
        write!(formatter, "nDCG@10 {all:.4} (odd questions {odd:.4}, even {even:.4}), {time:.2?} for each")
    }
}
