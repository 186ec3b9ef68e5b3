//! Reads the QR codes in a picture, at any size and angle, dark on light or light on dark.
//!
//! rqrr decodes the modules. They are located here: codes in mail are flat, so three corners fix
//! the grid, and rqrr's own search copies the whole picture for every guess.

mod finder;

use image::GrayImage;
use rqrr::{Grid, SimpleGrid};

use super::inspect::spend;
use crate::mail::Unread;
use finder::{Bitmap, Finder, MAX_FINDERS};

/// For black on white, for pale codes, and for dark grounds.
const THRESHOLDS: [u8; 3] = [128, 200, 64];

/// Adds what each code says to `codes`. Each guess at a grid is charged to `grids`.
pub fn read(picture: &GrayImage, grids: &mut usize, codes: &mut Vec<String>) -> Result<(), Unread> {
    let mut outcome = Ok(());
    for threshold in THRESHOLDS {
        let bitmap = Bitmap { picture, threshold };
        let finders = bitmap.finders();
        if finders.len() >= MAX_FINDERS {
            outcome = Err(Unread::OverBudget);
        }
        spend(grids, finders.len().pow(3) / 20_000)?;
        let mut is_used = vec![false; finders.len()];
        for (corners, side) in layouts(&finders) {
            if corners.iter().any(|&index| is_used[index]) {
                continue;
            }
            spend(grids, 1)?;
            let sides = [side, side + 4, side - 4]
                .into_iter()
                .filter(|side| (21..=177).contains(side));
            let mut texts =
                sides.filter_map(|side| decode(bitmap, corners.map(|index| finders[index]), side));
            if let Some(text) = texts.next() {
                corners.iter().for_each(|&index| is_used[index] = true);
                if !codes.contains(&text) {
                    codes.push(text);
                }
            }
        }
    }
    outcome
}

/// Triples that form a right angle with equal arms (corner, right, below), with the number of
/// modules a side; the smallest first, as neighbouring codes form larger ones between them.
fn layouts(finders: &[Finder]) -> Vec<([usize; 3], usize)> {
    let mut layouts = Vec::new();
    for (a, corner) in finders.iter().enumerate() {
        let is_alike = |(_, other): &(usize, &Finder)| {
            other.is_dark == corner.is_dark && (0.7..1.43).contains(&(other.module / corner.module))
        };
        for (b, right) in finders.iter().enumerate().filter(is_alike) {
            let (dx, dy) = (right.x - corner.x, right.y - corner.y);
            let arm = dx.hypot(dy);
            // Along the axes, the rings of a turned square measure wider than they are.
            let module = (corner.module + right.module) / 2.0 * dx.abs().max(dy.abs()) / arm;
            let version = ((arm / module - 10.0) / 4.0).round();
            if !(1.0..=41.0).contains(&version) {
                continue;
            }
            let is_below = |(_, below): &(usize, &Finder)| {
                (below.x - (corner.x - dy))
                    .abs()
                    .max((below.y - (corner.y + dx)).abs())
                    < arm * 0.15
            };
            let thirds = finders.iter().enumerate().filter(is_below).filter(is_alike);
            layouts.extend(
                thirds
                    .take(2)
                    .map(|(c, _)| ([a, b, c], 17 + 4 * version as usize)),
            );
        }
    }
    layouts.sort_by_key(|&(_, side)| side);
    layouts
}

fn decode(bitmap: Bitmap<'_>, [corner, right, below]: [Finder; 3], side: usize) -> Option<String> {
    let is_set = |column: usize, row: usize| {
        let [across, down] = [column, row].map(|index| (index as f32 - 3.0) / (side - 7) as f32);
        let x = corner.x + across * (right.x - corner.x) + down * (below.x - corner.x);
        let y = corner.y + across * (right.y - corner.y) + down * (below.y - corner.y);
        bitmap.is_dark(x as i32, y as i32) == Some(corner.is_dark)
    };
    // A dotted line joins the squares of a real code.
    let dots = (8..side - 8)
        .filter(|&at| is_set(at, 6) == (at % 2 == 0) || is_set(6, at) == (at % 2 == 0));
    if dots.count() * 5 < (side - 16) * 4 {
        return None;
    }
    let mut bytes = Vec::new();
    Grid::new(SimpleGrid::from_func(side, is_set))
        .decode_to(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}
