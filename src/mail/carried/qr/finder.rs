//! Finds the three squares in the corners of a QR code, whose rings measure 1:1:3:1:1 in any direction.

use image::GrayImage;

/// The centre of a square is three modules tall, so no square escapes this step.
const ROW_STEP: usize = 3;
pub const MAX_FINDERS: usize = 150;

/// A picture in two tones.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    pub picture: &'a GrayImage,
    pub threshold: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Finder {
    pub x: f32,
    pub y: f32,
    /// A seventh of its width along the picture's axes.
    pub module: f32,
    /// False in a code drawn light on dark.
    pub is_dark: bool,
}

impl Bitmap<'_> {
    pub fn is_dark(self, x: i32, y: i32) -> Option<bool> {
        let pixel = self
            .picture
            .get_pixel_checked(x.try_into().ok()?, y.try_into().ok()?)?;
        Some(pixel.0[0] < self.threshold)
    }

    pub fn finders(self) -> Vec<Finder> {
        let mut finders: Vec<Finder> = Vec::new();
        let rows = self
            .picture
            .chunks_exact(self.picture.width().max(1) as usize);
        for (y, row) in rows.enumerate().step_by(ROW_STEP) {
            let (mut runs, mut end) = ([0; 5], 0);
            for run in row.chunk_by(|a, b| (*a < self.threshold) == (*b < self.threshold)) {
                runs = [runs[1], runs[2], runs[3], runs[4], run.len() as i32];
                end += run.len() as i32;
                if !has_proportions(runs) {
                    continue;
                }
                let x = end - runs[4] - runs[3] - (runs[2] + 1) / 2;
                let Some(found) = self.confirm(x, y as i32, runs.iter().sum()) else {
                    continue;
                };
                let is_same = |known: &Finder| {
                    (known.x - found.x).abs().max((known.y - found.y).abs()) < 3.0 * known.module
                };
                if !finders.iter().any(is_same) {
                    finders.push(found);
                }
                if finders.len() >= MAX_FINDERS {
                    return finders;
                }
            }
        }
        finders
    }

    /// Measures down, across and diagonally through a likely centre.
    fn confirm(self, x: i32, y: i32, width: i32) -> Option<Finder> {
        let (down, height) = self.measure(x, y, (0, 1), width)?;
        let centre_y = y as f32 + down;
        let (across, width) = self.measure(x, centre_y as i32, (1, 0), width)?;
        let centre_x = x as f32 + across;
        self.measure(centre_x as i32, centre_y as i32, (1, 1), width)?;
        let module = (width + height) as f32 / 14.0;
        Some(Finder {
            x: centre_x,
            y: centre_y,
            module,
            is_dark: self.is_dark(x, y)?,
        })
    }

    /// The distance to the middle of the rings along one direction, and their whole length.
    fn measure(self, x: i32, y: i32, (dx, dy): (i32, i32), longest: i32) -> Option<(f32, i32)> {
        let centre = self.is_dark(x, y)?;
        let runs_towards = |sign: i32| {
            let mut step = 1;
            [centre, !centre, centre].map(|tone| {
                let start = step;
                while step <= longest
                    && self.is_dark(x + sign * dx * step, y + sign * dy * step) == Some(tone)
                {
                    step += 1;
                }
                step - start
            })
        };
        let (back, forth) = (runs_towards(-1), runs_towards(1));
        let runs = [back[2], back[1], back[0] + 1 + forth[0], forth[1], forth[2]];
        let middle = (2 * (forth[0] - back[0]) + forth[1] - back[1] + 2) as f32 / 4.0;
        has_proportions(runs).then(|| (middle, runs.iter().sum()))
    }
}

fn has_proportions(runs: [i32; 5]) -> bool {
    let total: i32 = runs.iter().sum();
    // In sevenths: each ring within 0.65 of one module, the centre within 1.1 of three.
    let is_ring = |index: usize| 20 * (7 * runs[index] - total).abs() < 13 * total;
    10 * (7 * runs[2] - 3 * total).abs() < 11 * total && [0, 1, 3, 4].into_iter().all(is_ring)
}
