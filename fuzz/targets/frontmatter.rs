//! The input is a key, then on the next line a value for it, then a document.
#![no_main]

use formats::Document;
use formats::frontmatter::{edit, format_value};
use formats::yaml::{self, Source, Step};
use serde_json::json;
use serde_yaml::Value;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [key, value, text] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let document = Document::split(text);
    check_parts(text, &document);
    assert_eq!(yaml::parse(&format_value(&json!(value))).ok(), Some(Value::from(value)).filter(|_| is_shallow(value)));
    check_edit(text, key, Some(value));
    check_edit(text, key, None);
    check_configuration(document.frontmatter.map_or(text, |block| block.yaml), key, value);
});

/// Brackets count towards the limit on nesting even in quotes.
fn is_shallow(value: &str) -> bool {
    yaml::parse::<Value>(&value.replace(|c| !"[]{}".contains(c), "")).err().is_none_or(|why| !why.contains("nested"))
}

fn check_parts(text: &str, document: &Document) {
    let loose = document.loose_fields();
    assert!(document.fields().ok().is_none_or(|fields| fields.0 == loose.0));
    let Some(block) = &document.frontmatter else { return assert_eq!([document.bom, document.body].concat(), text) };
    let body = if block.closing.is_empty() { "" } else { document.body };
    let above = text[document.bom.len()..].strip_suffix(&[block.opening, block.yaml, block.closing, body].concat());
    assert_eq!(above.map(str::trim), Some(""));
    assert_eq!(block.entries().into_iter().map(|(_, entry)| entry).collect::<String>(), block.yaml);
}

fn check_edit(text: &str, key: &str, value: Option<&str>) {
    let changes = [(key, value.map(|value| format_value(&json!(value))))];
    let Ok(edited) = edit(text, &changes) else { return };
    let (old, new) = (Document::split(text), Document::split(&edited.text));
    assert_eq!((old.bom, old.body), (new.bom, new.body));

    let fields = new.fields().unwrap();
    assert_eq!(fields.get(key), value.map(Value::from).as_ref());
    let others = |document: &Document| {
        let is_other = |name: &Value| name.as_str().is_none_or(|name| !name.eq_ignore_ascii_case(key));
        document.fields().unwrap().0.into_iter().filter(|(name, _)| is_other(name)).collect::<Vec<_>>()
    };
    assert_eq!(others(&old), others(&new));

    // What the parser reads as another key keeps its bytes, in order.
    let mut rest = new.frontmatter.unwrap().yaml;
    for (_, entry) in old.frontmatter.iter().flat_map(|block| block.entries()) {
        let alone = format!("---\n{entry}---\n");
        if Document::split(&alone).fields().is_ok_and(|fields| !fields.0.is_empty() && fields.get(key).is_none()) {
            rest = rest.split_once(entry).expect("an untouched entry changed").1;
        }
    }
    assert_eq!(edit(&edited.text, &changes).map(|again| again.text), Ok(edited.text), "a second edit differs");
}

fn check_configuration(text: &str, key: &str, value: &str) {
    let (source, read) = Source::read::<Value>("file", text.into());
    assert!(read.is_some() || !source.into_problems().is_empty(), "it failed without saying why");

    let Some(added) = yaml::insert(text, &[Step::Key(key), Step::End], &value.into()) else { return };
    let parsed: Value = yaml::parse(&added).unwrap();
    assert_eq!(parsed[key].as_sequence().and_then(|items| items.last()), Some(&value.into()));
    if let Some(removed) = yaml::remove(&added, &[key], None) {
        assert!(yaml::parse::<Value>(&removed).unwrap().get(key).is_none());
    }
    yaml::remove(&added, &[key], Some(value)).inspect(|removed| _ = yaml::parse::<Value>(removed).unwrap());
}
