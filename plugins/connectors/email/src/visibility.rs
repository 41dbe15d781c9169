//! Tracks whether a mail's styles hide the text at the current place. People paste from web pages, and what they can't
//! see there mustn't become their orders.

use std::collections::{BTreeMap, HashMap};

use cssparser::color::{parse_hash_color, parse_named_color};
use cssparser::{Delimiter, ParseError, Parser, Token};

/// Elements whose content a mail program doesn't show.
const UNSHOWN: [&str; 8] = ["datalist", "desc", "dialog", "metadata", "noembed", "noframes", "rp", "template"];
const MIN_PIXELS: f32 = 4.0;
const MIN_OPACITY: f32 = 0.1;
const OFF_SCREEN_PIXELS: f32 = -500.0;
/// Two colours look the same if each channel differs by less than this.
const MIN_CONTRAST: u8 = 20;
const BLACK: Color = Color::Solid([0; 3]);
const WHITE: Color = Color::Solid([255; 3]);

#[derive(Clone, Copy, PartialEq)]
enum Color {
    Solid([u8; 3]),
    Transparent,
}

#[derive(Default, Clone, Copy, PartialEq)]
struct Style {
    is_removed: bool,
    is_flat: bool,
    is_clipped: bool,
    is_tiny: Option<bool>,
    color: Option<Color>,
    background: Option<Color>,
}

#[derive(Default)]
pub struct Visibility {
    /// The style sheets' rules, by `tag`, `.class` or `#id`.
    rules: HashMap<String, Style>,
    /// The numbers of the open elements, by name. An end tag closes only its own kind, so a stray one reveals nothing.
    open: HashMap<String, Vec<usize>>,
    last_number: usize,
    /// What each open element sets, by its number. The last entry is the one that applies.
    removed: BTreeMap<usize, ()>,
    tiny: BTreeMap<usize, bool>,
    colors: BTreeMap<usize, Color>,
    backgrounds: BTreeMap<usize, Color>,
}

impl Visibility {
    /// Takes the rules that apply always, and whose selector names a single element.
    pub fn add_sheet(&mut self, css: &str) {
        let (mut parser, mut selectors) = (Parser::new(css), String::new());
        while let Ok(token) = parser.next_including_whitespace() {
            match token {
                Token::Ident(name) => selectors += &name.to_ascii_lowercase(),
                Token::IDHash(id) => selectors += &format!("#{}", id.to_ascii_lowercase()),
                Token::Delim('.') => selectors.push('.'),
                Token::Comma => selectors.push(','),
                Token::WhiteSpace(_) | Token::CDO | Token::CDC => selectors.push(' '),
                Token::Semicolon => selectors.clear(),
                Token::CurlyBracketBlock => {
                    let style = inside(&mut parser, Style::parse);
                    for selector in selectors.split(',').map(str::trim).filter(|it| !it.contains([' ', '?'])) {
                        let key = &selector[selector.rfind(['.', '#']).unwrap_or(0)..];
                        let rule = self.rules.entry(key.into()).or_default();
                        *rule = style.over(*rule);
                    }
                    selectors.clear();
                }
                _ => selectors.push('?'),
            }
        }
    }

    pub fn open(&mut self, name: &str, attribute: impl Fn(&str) -> Option<String>) {
        let value = |key: &str| attribute(key).unwrap_or_default().to_ascii_lowercase();
        let color = |key: &str| read_color(&mut Parser::new(&value(key)));
        let from_markup = Style {
            is_removed: attribute("hidden").is_some() || UNSHOWN.contains(&name),
            color: color("color"),
            background: color("bgcolor"),
            ..Style::default()
        };
        let classes = value("class");
        let keys = [name.to_owned()].into_iter().chain(classes.split(' ').map(|class| format!(".{class}")));
        let rules = keys.chain([format!("#{}", value("id"))]).filter_map(|key| self.rules.get(&key));
        let from_sheets = rules.fold(from_markup, |below, rule| rule.over(below));
        let style = Style::parse(&mut Parser::new(&value("style"))).over(from_sheets);
        if style == Style::default() && !self.open.contains_key(name) {
            return;
        }
        self.last_number += 1;
        let number = self.last_number;
        self.open.entry(name.into()).or_default().push(number);
        self.removed.extend((style.is_removed || (style.is_flat && style.is_clipped)).then_some((number, ())));
        self.tiny.extend(style.is_tiny.map(|is_tiny| (number, is_tiny)));
        self.colors.extend(style.color.map(|color| (number, color)));
        self.backgrounds.extend(style.background.filter(|it| *it != Color::Transparent).map(|it| (number, it)));
    }

    pub fn close(&mut self, name: &str) {
        let Some(number) = self.open.get_mut(name).and_then(Vec::pop) else { return };
        self.removed.remove(&number);
        self.tiny.remove(&number);
        self.colors.remove(&number);
        self.backgrounds.remove(&number);
    }

    pub fn hides_everything(&self) -> bool {
        !self.removed.is_empty()
    }

    pub fn hides_text(&self) -> bool {
        let latest = |colors: &BTreeMap<usize, Color>| colors.values().next_back().copied();
        let blends_in = match (latest(&self.colors).unwrap_or(BLACK), latest(&self.backgrounds).unwrap_or(WHITE)) {
            (Color::Solid(ink), Color::Solid(paper)) => (0..3).all(|at| ink[at].abs_diff(paper[at]) < MIN_CONTRAST),
            _ => true,
        };
        self.hides_everything() || blends_in || self.tiny.values().next_back() == Some(&true)
    }
}

impl Style {
    fn parse(parser: &mut Parser<'_>) -> Self {
        let mut style = Self::default();
        while !parser.is_exhausted() {
            let _ = parser.parse_until_after(Delimiter::Semicolon, |parser| {
                let property = parser.expect_ident()?.to_ascii_lowercase();
                parser.expect_colon()?;
                style.set(&property, parser);
                Ok::<_, ParseError<()>>(())
            });
        }
        style
    }

    fn set(&mut self, property: &str, parser: &mut Parser<'_>) {
        match property {
            "color" => return self.color = read_color(parser),
            "background" | "background-color" => return self.background = read_color(parser),
            _ => {}
        }
        let (word, amount, unit) = match parser.next() {
            Ok(Token::Ident(word)) => (word.to_ascii_lowercase(), f32::NAN, String::new()),
            Ok(Token::Number { value, .. }) => (String::new(), *value, String::new()),
            Ok(Token::Percentage { unit_value, .. }) => (String::new(), *unit_value, "%".into()),
            Ok(Token::Dimension { value, unit, .. }) => (String::new(), *value, unit.to_ascii_lowercase()),
            _ => return,
        };
        let pixels = match &*unit {
            "%" if property != "font-size" => amount * 500.0,
            "%" | "em" | "rem" => amount * 16.0,
            "in" | "cm" => amount * 38.0,
            _ => amount,
        };
        match (property, &*word) {
            ("display", "none") | ("visibility", "hidden" | "collapse") => self.is_removed = true,
            ("opacity", _) => self.is_removed |= amount < MIN_OPACITY,
            ("left" | "top" | "text-indent" | "margin-left", _) => self.is_removed |= pixels < OFF_SCREEN_PIXELS,
            ("height" | "max-height" | "width" | "max-width", _) => self.is_flat |= pixels < MIN_PIXELS,
            ("overflow", "hidden" | "clip") => self.is_clipped = true,
            ("font-size", _) if pixels < MIN_PIXELS => self.is_tiny = Some(true),
            // A size that depends on a tiny one is tiny too.
            ("font-size", "inherit" | "larger" | "smaller" | "unset") => {}
            ("font-size", _) if unit != "em" && unit != "%" => self.is_tiny = Some(false),
            _ => {}
        }
    }

    fn over(self, below: Self) -> Self {
        Self {
            is_removed: self.is_removed || below.is_removed,
            is_flat: self.is_flat || below.is_flat,
            is_clipped: self.is_clipped || below.is_clipped,
            is_tiny: self.is_tiny.or(below.is_tiny),
            color: self.color.or(below.color),
            background: self.background.or(below.background),
        }
    }
}

/// Returns the first colour in a value.
fn read_color(parser: &mut Parser<'_>) -> Option<Color> {
    loop {
        let found = match parser.next().ok()? {
            Token::Ident(name) if name.eq_ignore_ascii_case("transparent") => Some((0, 0, 0, 0.0)),
            Token::Ident(name) => parse_named_color(name).ok().map(|(red, green, blue)| (red, green, blue, 1.0)),
            Token::Hash(digits) | Token::IDHash(digits) => parse_hash_color(digits.as_bytes()).ok(),
            Token::Function(name) if name.to_ascii_lowercase().starts_with("rgb") => inside(parser, read_channels),
            _ => None,
        };
        if let Some((red, green, blue, opacity)) = found {
            return Some(if opacity < MIN_OPACITY { Color::Transparent } else { Color::Solid([red, green, blue]) });
        }
    }
}

fn read_channels(parser: &mut Parser<'_>) -> Option<(u8, u8, u8, f32)> {
    let mut numbers = Vec::new();
    while let Ok(token) = parser.next() {
        match token {
            Token::Number { value, .. } => numbers.push(*value),
            Token::Percentage { unit_value, .. } => {
                numbers.push(unit_value * if numbers.len() < 3 { 255.0 } else { 1.0 })
            }
            _ => {}
        }
    }
    let [red, green, blue, ref rest @ ..] = numbers[..] else { return None };
    Some((red as u8, green as u8, blue as u8, rest.first().copied().unwrap_or(1.0)))
}

/// Reads the block or function that has just opened.
fn inside<T: Default>(parser: &mut Parser<'_>, read: impl FnOnce(&mut Parser<'_>) -> T) -> T {
    parser.parse_nested_block(|parser| Ok::<_, ParseError<()>>(read(parser))).unwrap_or_default()
}
