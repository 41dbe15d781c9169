//! Reads the JSON files that describe a model, and refuses a kind of model that can't be run.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const MODULES: &str = "modules.json";
const POOLING: &str = "1_Pooling/config.json";
const PROMPTS: &str = "config_sentence_transformers.json";

/// The largest comes last, so that a download finds any other fault first.
pub const REQUIRED_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
pub const OPTIONAL_FILES: [&str; 3] = [MODULES, POOLING, PROMPTS];

pub struct Settings {
    pub shape: Shape,
    pub pooling: Pooling,
    /// Some models are trained with these words before each question and each passage.
    pub query_prompt: String,
    pub passage_prompt: String,
}

#[derive(Deserialize)]
pub struct Shape {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f32,
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy)]
pub enum Pooling {
    Mean,
    FirstToken,
}

#[derive(Deserialize, Default)]
struct Architecture {
    model_type: Option<String>,
    hidden_act: Option<String>,
    position_embedding_type: Option<String>,
}

#[derive(Deserialize)]
struct Module {
    r#type: String,
}

#[derive(Deserialize, Default)]
struct Prompts {
    #[serde(default)]
    prompts: HashMap<String, String>,
}

impl Settings {
    pub fn read(folder: &Path) -> Result<Self> {
        check_architecture(folder)?;
        let shape: Shape = read_json(folder, CONFIG)?.with_context(|| format!("there is no {CONFIG}"))?;
        ensure!(
            shape.hidden_size > 0 && shape.hidden_size.is_multiple_of(shape.num_attention_heads),
            "{CONFIG}: hidden_size must be a multiple of num_attention_heads"
        );
        ensure!(shape.max_position_embeddings >= 16, "{CONFIG}: max_position_embeddings must be at least 16");
        let Prompts { prompts } = read_json(folder, PROMPTS)?.unwrap_or_default();
        let prompt = |names: &[&str]| names.iter().find_map(|name| prompts.get(*name)).cloned().unwrap_or_default();
        Ok(Self {
            shape,
            pooling: read_pooling(folder)?,
            query_prompt: prompt(&["query"]),
            passage_prompt: prompt(&["document", "passage"]),
        })
    }
}

pub fn check_architecture(folder: &Path) -> Result<()> {
    let found: Architecture = read_json(folder, CONFIG)?.unwrap_or_default();
    for (key, value, wanted) in [
        ("model_type", found.model_type, "bert"),
        ("hidden_act", found.hidden_act, "gelu"),
        ("position_embedding_type", found.position_embedding_type, "absolute"),
    ] {
        if let Some(value) = value.filter(|value| value != wanted) {
            bail!("{CONFIG}: {key} is {value:?}, and only {wanted:?} can be run");
        }
    }
    for Module { r#type } in read_json::<Vec<_>>(folder, MODULES)?.unwrap_or_default() {
        let step = r#type.rsplit('.').next().unwrap_or_default();
        ensure!(["Transformer", "Pooling", "Normalize"].contains(&step), "{MODULES}: a {step:?} step can't be run");
    }
    Ok(())
}

fn read_pooling(folder: &Path) -> Result<Pooling> {
    let Some(settings) = read_json::<serde_json::Value>(folder, POOLING)? else { return Ok(Pooling::Mean) };
    let is_chosen = |mode: &str, key: &str| settings["pooling_mode"] == mode || settings[key] == true;
    match (is_chosen("mean", "pooling_mode_mean_tokens"), is_chosen("cls", "pooling_mode_cls_token")) {
        (true, false) => Ok(Pooling::Mean),
        (false, true) => Ok(Pooling::FirstToken),
        _ => bail!("{POOLING}: only pooling by the mean or by the first token can be run"),
    }
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
    match std::fs::read_to_string(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            let text = read.context(name.to_owned())?;
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context(name.to_owned())
        }
    }
}
