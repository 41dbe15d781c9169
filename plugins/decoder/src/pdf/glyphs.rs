//! Runs a page's drawing instructions, and notes where each glyph lands.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::WritingMode;
use hayro_interpret::hayro_syntax::content::TypedIter;
use hayro_interpret::hayro_syntax::object::{Dict, Stream};
use hayro_interpret::hayro_syntax::page::{Page, Resources};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, Paint, SoftMask, TransformExt, interpret,
};

use super::meaning::{self, Meanings};
use super::{content, strings};

/// A page of small print has about a twentieth of this.
const MAX_GLYPHS: usize = 250_000;
/// Glyphs are measured in thousandths of the font's size.
const EM: f64 = 1000.0;

/// Positions are in points, on a page that is turned so that the glyph's line runs to the right and `baseline` grows
/// downwards.
#[derive(Default)]
pub struct Glyph {
    pub text: String,
    /// How far its line is turned clockwise, in degrees.
    pub direction: u16,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    pub follows_space: bool,
    pub font: u64,
    /// Its number, if it is from a Type 3 font.
    pub bitmap_code: Option<u8>,
}

#[derive(Default)]
pub struct Drawn {
    pub glyphs: Vec<Glyph>,
    pub has_pictures: bool,
    pub has_shapes: bool,
    pub problem: Option<&'static str>,
}

struct Collector<'m> {
    drawn: Drawn,
    meanings: &'m mut Meanings,
    page: Rect,
    stretched_fonts: HashSet<u64>,
    /// For each open span of marked content, the text that stands for it and the index of its first glyph.
    spans: Vec<Option<(String, usize)>>,
}

/// Keeps the fonts that one page has parsed for the next.
#[derive(Default)]
pub struct Reader<'a> {
    cache: InterpreterCache<'a>,
    meanings: Meanings,
}

impl<'a> Reader<'a> {
    /// Leaves out what lies off the page, which nobody sees.
    pub fn page(&mut self, page: &Page<'a>, instructions: &[u8]) -> Drawn {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        self.run(page, instructions, page.resources(), page.initial_transform(true).to_kurbo(), bounds)
    }

    /// Reads what an annotation shows, in its own coordinates.
    pub fn appearance(&mut self, page: &Page<'a>, appearance: &Stream<'a>) -> Drawn {
        let resources = Resources::new(appearance.dict().get("Resources").unwrap_or_default());
        let everywhere = Rect::new(-1e6, -1e6, 1e6, 1e6);
        self.run(page, &content::join([appearance.clone()]).0, &resources, Affine::FLIP_Y, everywhere)
    }

    fn run(
        &mut self,
        page: &Page<'a>,
        instructions: &[u8],
        resources: &Resources<'a>,
        start: Affine,
        bounds: Rect,
    ) -> Drawn {
        let has_bad_font = Arc::new(AtomicBool::new(false));
        let flag = has_bad_font.clone();
        let warning_sink = Arc::new(move |warning| {
            flag.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Ordering::Relaxed);
        });
        let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };

        let mut context = Context::new(start, bounds, &self.cache, page.xref(), settings);
        let meanings = &mut self.meanings;
        let mut collector = Collector {
            drawn: Drawn::default(),
            meanings,
            page: bounds,
            stretched_fonts: HashSet::new(),
            spans: Vec::new(),
        };
        interpret(TypedIter::new(instructions), resources, &mut context, &mut collector);

        if has_bad_font.load(Ordering::Relaxed) {
            collector.drawn.problem = Some("one of its fonts is damaged, so text may be missing or wrong");
        }
        collector.drawn
    }
}

/// Where a point lies once the page is turned for text that runs in this direction.
pub fn turn(point: Point, direction: u16) -> Point {
    if direction == 0 { point } else { Affine::rotate(-f64::from(direction).to_radians()) * point }
}

/// The text of a crooked scan counts as straight.
fn direction(along: Vec2) -> u16 {
    let degrees = along.atan2().to_degrees();
    let square = (degrees / 90.0).round() * 90.0;
    (if (degrees - square).abs() < 8.0 { square } else { degrees.round() }).rem_euclid(360.0) as u16
}

/// Type 3 fonts can't be told apart.
fn font_of(glyph: &font::Glyph) -> u64 {
    match glyph {
        font::Glyph::Outline(glyph) => glyph.identifier().font_key() as u64,
        font::Glyph::Type3(_) => 0,
    }
}

fn advance(glyph: &font::Glyph) -> f64 {
    let width = match glyph {
        font::Glyph::Outline(glyph) => glyph.advance_width(),
        font::Glyph::Type3(glyph) => glyph.advance_width(),
    };
    width.map_or(EM / 2.0, f64::from)
}

/// A Type 3 font may be drawn at any scale, so an odd one's height is judged from its widths.
fn height(run: &GlyphRun) -> f64 {
    let Some(font::Glyph::Type3(_)) = run.glyphs().first().map(|glyph| &**glyph) else { return EM };
    let mean = run.glyphs().iter().map(|glyph| advance(glyph).abs()).sum::<f64>() / run.glyphs().len() as f64;
    if mean == 0.0 || (0.15 * EM..1.5 * EM).contains(&mean) { EM } else { 2.0 * mean }
}

impl Collector<'_> {
    /// Each glyph of a stand-in font is stretched to the missing font's width, which its advance already allows for.
    fn is_stretched(&mut self, run: &GlyphRun) -> bool {
        let [first, others @ ..] = run.glyphs() else { return false };
        let font = font_of(first);
        if others.iter().any(|other| other.transform().as_coeffs()[..2] != first.transform().as_coeffs()[..2]) {
            self.stretched_fonts.insert(font);
        }
        self.stretched_fonts.contains(&font)
    }
}

impl<'a> Device<'a> for Collector<'_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let (height, is_stretched) = (height(run), self.is_stretched(run));
        for glyph in run.glyphs() {
            if self.drawn.glyphs.len() == MAX_GLYPHS {
                self.drawn.problem = Some("it has more than 250,000 characters, and the rest were left out");
                return;
            }
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let (across, up, origin) = (Vec2::new(a, b), Vec2::new(c, d), Point::new(x, y));
            let size = up.hypot() * height;
            if !(size.is_normal() && self.page.inflate(size, size).contains(origin)) {
                continue;
            }
            let (direction, width) = match run.writing_mode() {
                WritingMode::Vertical => (direction(-up), size),
                WritingMode::Horizontal if is_stretched => (direction(across), up.hypot() * advance(glyph)),
                WritingMode::Horizontal => (direction(across), across.hypot() * advance(glyph)),
            };
            let start = turn(origin, direction);
            self.drawn.glyphs.push(Glyph {
                text: self.meanings.of(glyph),
                direction,
                left: start.x as f32,
                right: (start.x + width.max(0.0)) as f32,
                baseline: start.y as f32,
                size: size as f32,
                follows_space: false,
                font: font_of(glyph),
                bitmap_code: matches!(**glyph, font::Glyph::Type3(_)).then(|| glyph.char_code() as u8),
            });
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| strings::get(properties, "ActualText"));
        self.spans.push(text.map(|text| (text, self.drawn.glyphs.len())));
    }

    /// Writers give a span its own text where glyphs don't map to letters one by one, as with emoji and Devanagari.
    fn end_marked_content(&mut self) {
        let Some(Some((text, start))) = self.spans.pop() else { return };
        let Some([first, others @ ..]) = self.drawn.glyphs.get_mut(start..) else { return };
        for other in others {
            (first.left, first.right) = (first.left.min(other.left), first.right.max(other.right));
        }
        first.text = meaning::plain(&text);
        self.drawn.glyphs.truncate(start + 1);
    }

    fn draw_image(&mut self, _: Image<'a, '_>, _: ImageDrawProps<'a>) {
        self.drawn.has_pictures = true;
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.drawn.has_shapes = true;
    }

    /// A blank page often has a plain rectangle as its background.
    fn draw_rect(&mut self, _: &Rect, props: DrawProps<'a>, _: &DrawMode) {
        self.drawn.has_shapes |= matches!(props.paint, Paint::Pattern(_));
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_transparency_group(&mut self) {}
}
