//! Pictures made of table cells or block characters, which is how a QR code gets by without an image.

use image::{GrayImage, Luma};

const WHITE: u8 = u8::MAX;
const MAX_SIDE: usize = 1_000;
/// The smallest code takes more block characters or cells than this.
pub const FEWEST_MARKS: usize = 100;

/// Lines of cells, each with the shade of its upper and its lower half.
#[derive(Default)]
pub struct Sketch {
    lines: Vec<Vec<[u8; 2]>>,
    line: Vec<[u8; 2]>,
}

impl Sketch {
    pub fn has_blocks(text: &str) -> bool {
        // What the UTF-8 of every block character starts with.
        memchr::memmem::find_iter(text.as_bytes(), b"\xE2\x96")
            .nth(FEWEST_MARKS)
            .is_some()
    }

    pub fn of_text(text: &str) -> Self {
        let mut sketch = Self::default();
        sketch.write(text, 0, WHITE);
        sketch
    }

    pub(super) fn write(&mut self, text: &str, ink: u8, paper: u8) {
        for c in text.chars() {
            match c {
                '\n' => self.end_line(),
                '\r' => {}
                '█' | '▓' | '■' | '▇' | '▉' => self.push([ink, ink], 1),
                '▀' => self.push([ink, paper], 1),
                '▄' => self.push([paper, ink], 1),
                _ => self.push([paper, paper], 1),
            }
        }
    }

    pub(super) fn push(&mut self, cell: [u8; 2], count: usize) {
        self.line
            .resize(self.line.len().saturating_add(count).min(MAX_SIDE), cell);
    }

    /// Short and blank lines are dropped: markup leaves many between those of the drawing.
    pub(super) fn end_line(&mut self) {
        let is_drawn = self.line.len() >= 21 && self.line.iter().any(|&cell| cell != [WHITE; 2]);
        if is_drawn && self.lines.len() < MAX_SIDE {
            self.lines.push(self.line.clone());
        }
        self.line.clear();
    }

    /// Once with square cells, and once with cells twice as tall as wide.
    pub fn drawings(mut self) -> [GrayImage; 2] {
        self.end_line();
        let width = self.lines.iter().map(Vec::len).max().unwrap_or_default() as u32;
        [1, 2].map(|rows| {
            GrayImage::from_fn(width, self.lines.len() as u32 * rows, |x, y| {
                let cell = self.lines[(y / rows) as usize].get(x as usize);
                Luma([cell.map_or(WHITE, |cell| cell[(y % rows) as usize])])
            })
        })
    }
}
