//! A sentence model of a few kilobytes, which knows a few groups of synonyms and no other word, and a hub that has it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Workspace;
use super::server::{Response, Server};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

const SYNONYMS: [&str; 4] = ["incident outage downtime", "salary wage pay", "holiday vacation leave", "zebra horse"];
const WIDTH: usize = 2 * SYNONYMS.len();
const POSITIONS: usize = 512;

/// Each file's name and content. The layers pass their input through, so a text's vector is the sum of its groups.
pub fn files() -> BTreeMap<String, Vec<u8>> {
    let (mut vocabulary, mut rows) = (Map::from_iter([("[UNK]".into(), json!(0))]), vec![0.0_f32; WIDTH]);
    for (group, words) in SYNONYMS.iter().enumerate() {
        for word in words.split(' ') {
            vocabulary.insert(word.into(), json!(vocabulary.len()));
            rows.extend((0..WIDTH).map(|at| if at / 2 == group { [1.0, -1.0][at % 2] } else { 0.0 }));
        }
    }
    let config = json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2,
        "num_hidden_layers": 1, "max_position_embeddings": POSITIONS, "layer_norm_eps": 1e-12,
    });
    let normalizer = json!({
        "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true,
    });
    let model = json!({
        "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        "vocab": vocabulary,
    });
    let tokenizer = json!({
        "version": "1.0", "truncation": null, "padding": null, "added_tokens": [], "normalizer": normalizer,
        "pre_tokenizer": {"type": "BertPreTokenizer"}, "post_processor": null, "decoder": null, "model": model,
    });
    BTreeMap::from([
        ("config.json".into(), config.to_string().into()),
        ("tokenizer.json".into(), tokenizer.to_string().into()),
        ("model.safetensors".into(), weights(rows)),
    ])
}

fn weights(word_rows: Vec<f32>) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::<u8>::new());
    let mut add = |name: &str, shape: &[usize], numbers: &[f32]| {
        let start = data.len();
        data.extend(numbers.iter().cycle().take(shape.iter().product()).flat_map(|number| number.to_le_bytes()));
        header.insert(name.into(), json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}));
    };
    add("embeddings.word_embeddings.weight", &[word_rows.len() / WIDTH, WIDTH], &word_rows);
    add("embeddings.position_embeddings.weight", &[POSITIONS, WIDTH], &[0.0]);
    add("embeddings.token_type_embeddings.weight", &[2, WIDTH], &[0.0]);
    for norm in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        add(&format!("{norm}.LayerNorm.weight"), &[WIDTH], &[1.0]);
        add(&format!("{norm}.LayerNorm.bias"), &[WIDTH], &[0.0]);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|part| format!("attention.{part}"));
    for linear in attention.iter().map(String::as_str).chain(["intermediate.dense", "output.dense"]) {
        add(&format!("encoder.layer.0.{linear}.weight"), &[WIDTH, WIDTH], &[0.0]);
        add(&format!("encoder.layer.0.{linear}.bias"), &[WIDTH], &[0.0]);
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

pub fn write_to(folder: &Path) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    files().into_iter().for_each(|(name, content)| fs::write(folder.join(name), content).unwrap());
    folder.into()
}

/// A hub that has these files under every name but `nobody/nothing`.
pub fn hub(workspace: &mut Workspace, files: BTreeMap<String, Vec<u8>>) -> Server {
    let server = Server::start(move |request| match request.url.split_once(&format!("/resolve/{COMMIT}/")) {
        _ if request.url.contains("nobody/nothing") => Response::new(401, ""),
        Some((_, name)) => Response { bytes: files[name].clone(), ..Response::new(200, "") },
        None => {
            let listed = Vec::from_iter(files.keys().map(|name| json!({"rfilename": name})));
            Response::new(200, json!({"sha": COMMIT, "siblings": listed}))
        }
    });
    workspace.set_env("HF_ENDPOINT", &server.url);
    server
}

impl Workspace {
    /// Installs the small model, and embeds the notes.
    pub fn embed(&self) -> &Self {
        self.run(&["embed", write_to(&self.home.join("small-model")).to_str().unwrap()]).succeeds();
        self
    }
}
