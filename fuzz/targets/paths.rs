//! The input is a path, and on a second line, one to join to it.
#![no_main]

use std::path::{Component, Path};

use gate::{BadPath, Kind, WsPath, floor, fold};
use openstation_fuzz::{ROOT, anchors};
use unicode_normalization::UnicodeNormalization;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (first, second) = input.split_once('\n').unwrap_or((input, ""));
    check_fold(first);
    let Some(base) = check_join(&WsPath::default(), first) else { return };
    assert_eq!(anchors().resolve(&format!("{ROOT}/{base}")).as_ref(), Ok(&base));
    assert_eq!(anchors().resolve(&format!("{ROOT}x/{base}")), Err(BadPath::Outside));
    let Some(path) = check_join(&base, second) else { return };
    let rest = Path::new(path.as_str()).strip_prefix(base.as_str()).ok().and_then(Path::to_str);
    assert_eq!(path.below(&base), rest.filter(|rest| !rest.is_empty()));
    check_floor(&path);
});

fn check_join(base: &WsPath, text: &str) -> Option<WsPath> {
    let expected = by_components(&Path::new(base.as_str()).join(text));
    let Ok(path) = base.join(text) else {
        let is_long = |parts: Vec<String>| text.len() > 4096 || parts.len() > 64 || parts.join("/").len() > 1024;
        assert!(text.contains('\0') || expected.is_none_or(is_long), "a good path was refused");
        return None;
    };
    assert_eq!(path.as_str(), expected.expect("it escapes").join("/"));
    assert!(!path.as_str().contains('\0') && path.as_str().len() <= 1024 && path.parts().count() <= 64);
    assert_eq!(WsPath::parse(&path.to_string()).as_ref(), Ok(&path));
    assert_eq!(path.parent().join(path.name()).as_ref(), Ok(&path));
    Some(path)
}

fn by_components(path: &Path) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => parts.push(name.to_str()?.into()),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts)
}

fn check_fold(text: &str) {
    let folded = fold(text);
    // Changing the case of a Greek iota subscript moves it past other marks, unless they are in order.
    let decomposed: String = text.replace('\u{200c}', "").nfd().collect();
    let cases = [decomposed.to_lowercase(), decomposed.to_uppercase()];
    let cases = cases.into_iter().filter(|_| !decomposed.contains('\u{345}'));
    for respelt in cases.chain([folded.clone(), text.nfc().collect(), decomposed.clone(), format!("\u{feff}{text}")]) {
        assert_eq!(fold(&respelt), folded, "as {respelt:?}");
    }
    assert_eq!(text.split('/').map(fold).collect::<Vec<_>>(), folded.split('/').collect::<Vec<_>>());
}

fn check_floor(path: &WsPath) {
    let parts: Vec<_> = path.parts().map(fold).collect();
    let parts: Vec<_> = parts.iter().map(String::as_str).collect();
    let is_private = match parts[..] {
        ["var" | ".env" | ".mcp.json" | "opencode.json", ..] | [".claude", "settings.local.json", ..] => true,
        [top, ..] => top.starts_with(".env.") || parts.contains(&".git"),
        [] => false,
    };
    assert_eq!(floor::why_unreadable(&fold(path.as_str())).is_some(), is_private);
    let is_in_okf = Path::new(path.as_str()).starts_with("okf");
    assert_eq!(floor::why_unwritable(path, Kind::Folder).is_none(), is_in_okf);
    assert_eq!(floor::why_unwritable(path, Kind::File).is_none(), is_in_okf && parts.len() > 1);
}
