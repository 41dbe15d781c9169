//! Writes links: a new one, or an old one's new target in the way that the old one was written.

use std::ops::Range;

use gate::WsPath;
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::resolve::Route;
use super::{Found, Link, Reference, Style};

/// These would end a URL, or change its meaning, somewhere in Markdown, HTML or YAML.
const UNSAFE_IN_URL: &str = " %()<>#?:|\"'`\\[]";
const UNSAFE_IN_ANGLE_BRACKETS: &str = "%<>#?:|`\\";
const UNSAFE_IN_WIKILINK: [char; 3] = ['#', '|', '^'];

/// A relative link to `target`, for a note in `folder`.
pub fn link(folder: &WsPath, target: &WsPath, label: &str) -> String {
    format!("[{}]({})", plain(label), url(folder, target))
}

/// The address in such a link.
pub fn url(folder: &WsPath, target: &WsPath) -> String {
    encode(&relative(folder, target), |c| !c.is_ascii() || UNSAFE_IN_URL.contains(c))
}

/// Escapes text so that Markdown shows it as it is, on one line.
pub fn plain(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\[]<>`*_&".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// The ways to name `wanted` in a link in `holder`, starting with the one most like `old`.
pub(super) fn targets(old: &Reference, holder: &WsPath, wanted: &Found, is_name_unique: bool) -> Vec<String> {
    use Route::*;
    let (is_absolute, is_name) = (old.target.starts_with('/'), !old.target.contains('/'));
    let routes: &[Route] = match (old.style, wanted.route) {
        (Style::Canvas, _) => &[FromNotebook],
        (_, FromOwnFolder) => &[FromOwnFolder],
        (_, FromWorkspace) => &[FromWorkspace],
        (_, FromOkf) if is_absolute => &[FromOkf],
        (_, bundle @ FromBundle(_)) => &[bundle, FromNotebook, FromOkf],
        _ if is_absolute => &[FromNotebook, FromOkf],
        (Style::Path, _) => &[FromNotebook, FromOwnFolder],
        (Style::Url, _) if is_name && is_name_unique => &[ByName, FromNotebook, FromOwnFolder],
        (Style::Url, _) => &[FromNotebook, FromOwnFolder],
        (Style::Wiki, _) if is_name && is_name_unique => &[ByName, FromNotebook, FromOkf],
        (Style::Wiki, _) => &[FromNotebook, FromOkf, ByName],
    };
    let spell = |route: &Route| match (route, route.start(holder)) {
        (FromOwnFolder, Some(folder)) => Some(like(old, relative(&folder, &wanted.path))),
        (_, Some(start)) => Some(format!("{}{}", if is_absolute { "/" } else { "" }, wanted.path.below(&start)?)),
        (_, None) => Some(wanted.path.name().into()),
    };
    // A path that starts with a dot has only one meaning, so it is the last resort.
    let last_resort = (old.style != Style::Canvas).then(|| with_leading_dot(relative(&holder.parent(), &wanted.path)));
    let has_extension = old.target.to_lowercase().ends_with(".md");
    let endings = |path: String| match path.strip_suffix(".md") {
        _ if wanted.is_folder && old.target.ends_with('/') => vec![path + "/"],
        Some(stem) if !has_extension => vec![stem.into(), path],
        _ => vec![path],
    };
    let mut targets = Vec::from_iter(routes.iter().filter_map(spell).chain(last_resort).flat_map(endings));
    targets.retain(|target| old.style != Style::Wiki || !target.contains(UNSAFE_IN_WIKILINK));
    targets
}

/// For a note that moves from `source` to `holder`, a target that names the same place as `old`, if that is a relative
/// path. `carry` says where a place moves to.
pub(super) fn rebased(
    old: &Reference,
    source: &WsPath,
    holder: &WsPath,
    carry: impl Fn(&WsPath) -> WsPath,
) -> Option<String> {
    // Other text that leads nowhere may be a name for Obsidian to find, or a site without its `https://`.
    let starts_with_folder = old.target.split_once('/').is_some_and(|(first, _)| !first.contains('.'));
    let looks_relative = old.style == Style::Url && (starts_with_folder || old.target.ends_with(".md"));
    if old.target.starts_with('/') || !(old.is_relative() || looks_relative) {
        return None;
    }
    // A path may climb out of the workspace, so the workspace is imagined to lie that deep in other folders.
    let above = WsPath::parse(&"\u{1}/".repeat(old.target.matches("..").count())).ok()?;
    let [from, to] = [source, holder].map(|file| above.join(file.parent().as_str()).ok());
    let place = from?.join(&old.target).ok()?;
    let place = match place.below(&above).and_then(|inside| WsPath::parse(inside).ok()) {
        Some(inside) => above.join(carry(&inside).as_str()).ok()?,
        None => place,
    };
    let to = to?;
    let ending = if old.target.ends_with('/') { "/" } else { "" };
    (to.join(&old.target).ok()? != place).then(|| like(old, relative(&to, &place)) + ending)
}

/// `target` as it must be written in the place of the link's own.
pub(super) fn escaped(link: &Link, text: &str, target: &str) -> String {
    let target = if link.reference.style == Style::Url {
        let old = &text[link.span.clone()];
        let encodes_accents = old.is_ascii() && !percent_decode_str(old).decode_utf8_lossy().is_ascii();
        let unsafe_here = if link.is_in_angle_brackets { UNSAFE_IN_ANGLE_BRACKETS } else { UNSAFE_IN_URL };
        // An author who wrote brackets, apostrophes or question marks as they are gets them so again.
        let is_as_before = |c| old.contains(c) && target.matches(c).count() == old.matches(c).count();
        let is_kept = |c| {
            if "()".contains(c) { is_as_before('(') && is_as_before(')') } else { "'?".contains(c) && is_as_before(c) }
        };
        encode(target, |c| (unsafe_here.contains(c) && !is_kept(c)) || (encodes_accents && !c.is_ascii()))
    } else {
        target.into()
    };
    match link.quote {
        Some('"') => target.replace('\\', "\\\\").replace('"', "\\\""),
        Some(_) => target.replace('\'', "''"),
        None => target,
    }
}

/// The insertion that keeps an alias as what the link shows, unless the link has a label already.
pub(super) fn alias_as_label(link: &Link, text: &str) -> Option<(Range<usize>, String)> {
    let end = link.whole.end - "]]".len();
    let separator = if link.is_in_table { "\\|" } else { "|" };
    let has_label = text.get(link.span.end..end)?.contains('|');
    (!has_label).then(|| (end..end, format!("{separator}{}", &text[link.span.clone()])))
}

fn relative(folder: &WsPath, target: &WsPath) -> String {
    let shared = folder.parts().zip(target.parts()).take_while(|(a, b)| a == b).count();
    let up = folder.parts().skip(shared).map(|_| "..");
    let path = Vec::from_iter(up.chain(target.parts().skip(shared))).join("/");
    if path.is_empty() { ".".into() } else { path }
}

/// Gives a relative path a leading `./` if the old one had that, or if it would otherwise be taken for a name.
fn like(old: &Reference, path: String) -> String {
    if old.target.starts_with("./") || old.style == Style::Wiki { with_leading_dot(path) } else { path }
}

fn with_leading_dot(path: String) -> String {
    if matches!(path.split('/').next(), Some("." | "..")) { path } else { format!("./{path}") }
}

fn encode(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut encoded = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe(character) || character.is_control() {
            true => encoded.extend(character.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte)),
            false => encoded.push(character),
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::find;

    #[test]
    fn a_written_link_leads_to_its_target_whatever_the_label() {
        let [note, target] = ["okf/team/plans/a.md", "okf/team/q (1)#?.md"].map(|path| WsPath::parse(path).unwrap());
        let found = find(&note, &link(&note.parent(), &target, "a](evil.md) [b\n<i>"));
        assert_eq!(Vec::from_iter(found.iter().map(|link| &link.reference.target)), ["../q (1)#?.md"]);
    }
}
