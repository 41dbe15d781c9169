//! Markdown with optional YAML frontmatter: notes, charters, profiles and skills.

use serde_yaml::{Mapping, Value};

use crate::yaml;

/// A document split into parts. Joined together they give the original text, except for blank lines above the
/// frontmatter.
pub struct Document<'a> {
    pub bom: &'a str,
    pub frontmatter: Option<Frontmatter<'a>>,
    pub body: &'a str,
}

pub struct Frontmatter<'a> {
    pub opening: &'a str,
    pub yaml: &'a str,
    /// Empty if the block never ends.
    pub closing: &'a str,
}

impl<'a> Document<'a> {
    pub fn split(text: &'a str) -> Self {
        let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
        let mut offset = 0;
        let mut lines = text.split_inclusive('\n').map(|line| {
            offset += line.len();
            (offset - line.len(), line)
        });
        let first_line = lines.find(|(_, line)| !line.trim().is_empty());
        let Some((start, opening)) = first_line.filter(|(_, line)| is_fence(line)) else {
            return Self { bom, frontmatter: None, body: text };
        };
        let (end, closing) = lines.find(|(_, line)| is_fence(line)).unwrap_or((text.len(), ""));
        let yaml = &text[start + opening.len()..end];
        let body = if closing.is_empty() { yaml } else { &text[end + closing.len()..] };
        Self { bom, frontmatter: Some(Frontmatter { opening, yaml, closing }), body }
    }

    /// The frontmatter, or why it isn't valid. Line numbers count from the top of the document.
    pub fn fields(&self) -> Result<Fields, String> {
        match &self.frontmatter {
            None if self.body.starts_with("---\r") => Err("its lines end in CR alone; save it with LF or CRLF".into()),
            None => Ok(Fields::default()),
            Some(block) if block.closing.is_empty() => Err("the frontmatter has no closing `---` line".into()),
            Some(block) => match yaml::parse(&format!("\n{}", block.yaml)) {
                Ok(Value::Mapping(mapping)) => Ok(Fields(mapping)),
                Ok(Value::Null) => Ok(Fields::default()),
                Ok(_) => Err("the frontmatter is not a set of `key: value` lines".into()),
                Err(cause) => Err(format!("the frontmatter is not valid YAML: {cause}")),
            },
        }
    }

    /// Reads as much of the frontmatter as possible. An entry that doesn't parse, such as a description with an
    /// unquoted `: `, is read as plain text.
    pub fn loose_fields(&self) -> Fields {
        self.fields().unwrap_or_else(|_| {
            let closed = self.frontmatter.iter().filter(|block| !block.closing.is_empty());
            let mut fields = Mapping::new();
            for (key, text) in closed.flat_map(Frontmatter::entries).filter_map(|(key, text)| Some((key?, text))) {
                let key = key.split(':').next().unwrap_or(key);
                let (_, value) = text.split_once(':').unwrap_or_default();
                let plain = || Mapping::from_iter([(key.into(), value.trim().into())]);
                fields.extend(yaml::parse(text).unwrap_or_else(|_| plain()));
            }
            Fields(fields)
        })
    }
}

impl<'a> Frontmatter<'a> {
    /// Splits the YAML into consecutive pieces. A top-level entry comes with its key, and a blank line or comment
    /// between entries comes with `None`.
    pub fn entries(&self) -> Vec<(Option<&'a str>, &'a str)> {
        let mut runs: Vec<(Option<&str>, usize, usize)> = Vec::new();
        let mut end = 0;
        for line in self.yaml.split_inclusive('\n') {
            let start = end;
            end += line.len();
            if line.trim().is_empty() || line.starts_with('#') {
                runs.push((None, start, end));
            } else if continues_entry(line)
                && let Some(owner) = runs.iter().rposition(|run| run.0.is_some())
            {
                runs.truncate(owner + 1);
                runs[owner].2 = end;
            } else {
                runs.push((Some(key_of(line)), start, end));
            }
        }
        runs.into_iter().map(|(key, start, end)| (key, &self.yaml[start..end])).collect()
    }
}

/// Returns the key that a line starts with. A colon is part of the key if it is in quotes, or has no space after it as
/// in `dc:title: …`.
fn key_of(line: &str) -> &str {
    let quote = line.chars().next().filter(|first| ['"', '\''].contains(first));
    let quoted = quote.and_then(|quote| line[1..].find(quote)).map_or(0, |length| length + 1);
    let ends_key = |at: &usize| *at >= quoted && line[at + 1..].starts_with([' ', '\t', '\r', '\n']);
    let end = line.match_indices(':').map(|(at, _)| at).find(ends_key).or(line.find(':'));
    line[..end.unwrap_or(0)].trim().trim_matches(['"', '\''])
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn continues_entry(line: &str) -> bool {
    line.starts_with([' ', '\t', ']', '}']) || line.starts_with("- ") || line.trim_end() == "-"
}

/// Parsed frontmatter, with accessors that tolerate the different ways in which people write it.
#[derive(Default, Clone)]
pub struct Fields(pub Mapping);

impl Fields {
    /// The value of `key`, in any letter case.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let in_other_case =
            || self.0.iter().find(|(name, _)| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(key)));
        self.0.get(key).or_else(|| in_other_case().map(|(_, value)| value))
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).and_then(scalar)
    }

    /// A YAML list, or one string with commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        match self.get(key) {
            Some(Value::Sequence(items)) => items.iter().filter_map(scalar).collect(),
            _ => {
                self.text(key).iter().flat_map(|text| text.split(',')).filter_map(|item| scalar(&item.into())).collect()
            }
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}
