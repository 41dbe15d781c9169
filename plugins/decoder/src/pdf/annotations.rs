//! Reads what is laid over a page: form fields, comments and links.

use std::collections::HashSet;
use std::iter::successors;

use hayro_interpret::TransformExt;
use hayro_interpret::hayro_syntax::object::{Array, Dict, Name, Object, Rect};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo;

use super::fragments::{Directions, Fragment};
use super::glyphs::{Glyph, Reader};
use super::{fragments, garbled, meaning, rows, strings};

/// Each is compared with all the page's text, so their number is bounded.
const MAX_ANNOTATIONS: usize = 2000;
/// A field's parents may form a loop.
const MAX_PARENTS: usize = 32;
const FIELD_FONT_SIZE: f32 = 10.0;

const HIDDEN_OR_NOT_SHOWN: u32 = 1 << 1 | 1 << 5;
const PASSWORD_OR_PUSH_BUTTON: u32 = 1 << 13 | 1 << 16;

/// Puts each filled field after the text that is nearest to it, since its name is often meaningless.
pub fn place_fields<'a>(page: &Page<'a>, reader: &mut Reader<'a>, directions: &mut Directions) {
    let to_page = page.initial_transform(true).to_kurbo();
    for widget in visible(page).filter(|annotation| kind(annotation) == "Widget") {
        let text = field(&widget, || shown(page, reader, &widget));
        let (Some(text), Some(Rect { x0, y0, x1, y1 })) = (text, widget.get("Rect")) else { continue };
        let area = to_page.transform_rect_bbox(kurbo::Rect::new(x0, y0, x1, y1));
        let field = Fragment::new(Glyph {
            text,
            left: area.x0 as f32,
            right: area.x1 as f32,
            baseline: (area.center().y as f32).min(area.y0 as f32 + FIELD_FONT_SIZE) + 0.3 * FIELD_FONT_SIZE,
            size: FIELD_FONT_SIZE,
            follows_space: true,
            ..Glyph::default()
        });
        let distance = |other: &Fragment| {
            let across = (field.left - other.right).max(other.left - field.right).max(0.0);
            across + 30.0 * (field.baseline - other.baseline).abs()
        };
        let fragments = directions.entry(0).or_default();
        let nearest = fragments.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        fragments.insert(nearest.map_or(0, |(index, _)| index + 1), field);
    }
}

/// Lists the comments, and the addresses of links that `text` doesn't spell out.
pub fn remarks<'a>(page: &Page<'a>, reader: &mut Reader<'a>, text: &str) -> String {
    let mut addresses = HashSet::new();
    let remark = |annotation: Dict<'a>| match kind(&annotation).as_str() {
        "Widget" | "Popup" => None,
        "Link" => {
            let address = line(&annotation.get::<Dict>("A")?, "URI")?;
            let is_new = addresses.insert(address.clone()) && !text.contains(&address);
            is_new.then(|| format!("[Link: {address}]"))
        }
        "FileAttachment" => {
            let file = annotation.get::<Dict>("FS").unwrap_or_default();
            let name = line(&file, "UF").or_else(|| line(&file, "F")).unwrap_or_else(|| "unnamed".into());
            Some(format!("[Attached file, not read: {name}]"))
        }
        "Stamp" | "Watermark" => {
            let words = shown(page, reader, &annotation).or_else(|| line(&annotation, "Contents"));
            let words = words.or_else(|| line(&annotation, "Name"));
            Some(words.map_or("[Stamp]".into(), |words| format!("[Stamp: {words}]")))
        }
        _ => {
            let author = line(&annotation, "T").map(|name| format!(" by {name}")).unwrap_or_default();
            Some(format!("[Comment{author}: {}]", line(&annotation, "Contents")?))
        }
    };
    visible(page).filter_map(remark).collect::<Vec<_>>().join("\n")
}

fn visible<'a>(page: &Page<'a>) -> impl Iterator<Item = Dict<'a>> {
    let all = page.raw().get::<Array>("Annots").map(|array| array.filter_iter::<Dict>().collect::<Vec<_>>());
    let is_shown = |annotation: &Dict| annotation.get::<u32>("F").unwrap_or(0) & HIDDEN_OR_NOT_SHOWN == 0;
    all.into_iter().flatten().filter(is_shown).take(MAX_ANNOTATIONS)
}

fn kind(annotation: &Dict) -> String {
    strings::get(annotation, "Subtype").unwrap_or_default()
}

/// The words that an annotation draws.
fn shown<'a>(page: &Page<'a>, reader: &mut Reader<'a>, annotation: &Dict<'a>) -> Option<String> {
    let mut glyphs = reader.appearance(page, &annotation.get::<Dict>("AP")?.get("N")?).glyphs;
    garbled::review(&mut glyphs);
    let lines: Vec<_> = fragments::by_direction(glyphs).into_values().map(rows::write).collect();
    on_one_line(&lines.join(" ").split_whitespace().collect::<Vec<_>>().join(" "))
}

fn field(widget: &Dict, shown: impl FnOnce() -> Option<String>) -> Option<String> {
    let lineage: Vec<_> = successors(Some(widget.clone()), |field| field.get("Parent")).take(MAX_PARENTS).collect();
    let inherited = |key: &str| lineage.iter().find_map(|field| field.get::<Object>(key));
    if lineage.iter().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0) & PASSWORD_OR_PUSH_BUTTON != 0 {
        return None;
    }
    let value = match strings::text(&inherited("FT")?)?.as_str() {
        "Btn" => {
            let state = widget.get::<Name>("AS").or_else(|| inherited("V")?.into_name());
            return Some(if state.is_none_or(|state| state.as_str() == "Off") { "[ ]" } else { "[x]" }.into());
        }
        // Nothing here checks a signature, so it is only said to be there.
        "Sig" => inherited("V").and_then(Object::into_dict).map(|_| shown().unwrap_or("has a signature".into()))?,
        "Ch" => match inherited("V")? {
            Object::Array(choices) => {
                let labels = choices.filter_iter::<Object>().filter_map(|choice| label(&choice, inherited("Opt")));
                labels.collect::<Vec<_>>().join(", ")
            }
            choice => label(&choice, inherited("Opt"))?,
        },
        _ => inherited("V").and_then(|value| strings::text(&value)).or_else(shown)?,
    };
    let value = on_one_line(&value)?;
    Some(match lineage.iter().find_map(|field| line(field, "T")) {
        Some(name) => format!("[{name}: {value}]"),
        None => format!("[{value}]"),
    })
}

/// A list stores the code of a choice, and its options pair each code with what a person sees.
fn label(value: &Object, options: Option<Object>) -> Option<String> {
    let code = strings::text(value)?;
    let Some(Object::Array(options)) = options else { return Some(code) };
    let shown = options.filter_iter::<Array>().find_map(|pair| {
        let mut texts = pair.filter_iter::<Object>().filter_map(|it| strings::text(&it));
        if texts.next()? == code { texts.next() } else { None }
    });
    Some(shown.unwrap_or(code))
}

fn line(dict: &Dict, key: &str) -> Option<String> {
    on_one_line(&strings::get(dict, key)?)
}

fn on_one_line(text: &str) -> Option<String> {
    Some(meaning::plain(text).trim().to_owned()).filter(|text| !text.is_empty())
}
