//! Paints a page's filled shapes, since many generators draw a QR code as little squares.

use image::{GrayImage, Luma};

use crate::mail::Unread;
use crate::mail::carried::inspect::spend;

/// No code has fewer short edges than this.
const FEWEST_DETAILS: usize = 150;
const LONGEST_SIDE: f32 = 1400.0;
/// A code's modules, in points, are smaller; backgrounds and rules are not.
const LONGEST_DETAIL: f32 = 20.0;
/// What one crossing of an edge and a row costs, in pixels.
const CROSSING_COST: usize = 16;

pub type Point = [f32; 2];

pub struct Shape {
    pub outlines: Vec<Vec<Point>>,
    pub shade: u8,
    pub is_even_odd: bool,
}

fn edges(outline: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    outline
        .iter()
        .copied()
        .zip(outline.iter().copied().cycle().skip(1))
}

/// The part of the page that holds fine, square-cornered detail; `None` if there is too little.
pub fn paint(shapes: &[Shape], allowance: &mut usize) -> Result<Option<GrayImage>, Unread> {
    let is_detail = |(from, to): &(Point, Point)| {
        let (dx, dy) = ((to[0] - from[0]).abs(), (to[1] - from[1]).abs());
        dx.min(dy) < 0.01 && (0.6..LONGEST_DETAIL).contains(&dx.max(dy))
    };
    let outlines = shapes.iter().flat_map(|shape| &shape.outlines);
    let details: Vec<Point> = outlines
        .flat_map(|outline| edges(outline))
        .filter(is_detail)
        .map(|edge| edge.0)
        .collect();
    if details.len() < FEWEST_DETAILS {
        return Ok(None);
    }
    let along = |axis: usize| details.iter().map(move |point| point[axis]);
    let low = [0, 1].map(|axis| along(axis).fold(f32::MAX, f32::min) - LONGEST_DETAIL);
    let size = [0, 1].map(|axis| along(axis).fold(f32::MIN, f32::max) + LONGEST_DETAIL - low[axis]);
    let scale = (LONGEST_SIDE / size[0].max(size[1])).min(4.0);
    let [width, height] = size.map(|side| (side * scale).min(LONGEST_SIDE) as u32);
    spend(allowance, (width * height) as usize)?;
    let mut canvas = GrayImage::from_pixel(width, height, Luma([u8::MAX]));
    // A page's y axis points up.
    let place = |[x, y]: Point| [(x - low[0]) * scale, height as f32 - (y - low[1]) * scale];
    for shape in shapes {
        fill(&mut canvas, shape, place, allowance)?;
    }
    Ok(Some(canvas))
}

fn fill(
    canvas: &mut GrayImage,
    shape: &Shape,
    place: impl Fn(Point) -> Point,
    allowance: &mut usize,
) -> Result<(), Unread> {
    let (width, height) = (canvas.width() as usize, canvas.height() as usize);
    let mut crossings = Vec::new();
    for (from, to) in shape.outlines.iter().flat_map(|outline| edges(outline)) {
        let (from, to) = (place(from), place(to));
        let [top, bottom] =
            [from[1].min(to[1]), from[1].max(to[1])].map(|y| (y.round() as usize).min(height));
        spend(allowance, CROSSING_COST * (bottom - top))?;
        crossings.extend((top..bottom).map(|y| {
            let x = from[0] + (to[0] - from[0]) * (y as f32 + 0.5 - from[1]) / (to[1] - from[1]);
            (
                y,
                (x.round() as usize).min(width),
                if from[1] < to[1] { 1 } else { -1 },
            )
        }));
    }
    crossings.sort_unstable();
    let pixels: &mut [u8] = canvas;
    for row in crossings.chunk_by(|a, b| a.0 == b.0) {
        let mut winding = 0_i32;
        for &[(y, start, turn), (_, end, _)] in row.array_windows() {
            winding += turn;
            if winding != 0 && (!shape.is_even_odd || winding % 2 != 0) {
                spend(allowance, (end - start) / 16)?;
                pixels[y * width..][start..end].fill(shape.shade);
            }
        }
    }
    Ok(())
}
