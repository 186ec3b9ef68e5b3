//! Principal components, ordinary or spherical.

use nalgebra::DMatrix;

const VARIANCE_KEPT: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pca {
    Ordinary,
    /// Every row is put on the unit sphere first, so that none can pull an axis towards itself.
    Spherical,
}

impl Pca {
    /// The unit directions in which centred `rows` vary most, the greatest first. The study keeps
    /// the lowest eigenvalues, which would keep the noise.
    pub fn axes(self, rows: &[Vec<f32>]) -> Vec<Vec<f32>> {
        let width = rows.first().map_or(0, Vec::len);
        if width == 0 {
            return Vec::new();
        }
        let values = rows.iter().flatten().map(|&value| f64::from(value));
        let mut points = DMatrix::from_iterator(width, rows.len(), values);
        if self == Self::Spherical {
            for mut point in points.column_iter_mut() {
                point.try_normalize_mut(1e-9);
            }
        }
        let eigen = (&points * points.transpose()).symmetric_eigen();
        let mut order = Vec::from_iter(0..width);
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let mut wanted = VARIANCE_KEPT * eigen.eigenvalues.sum();
        let kept = order.into_iter().take_while(|&axis| {
            let is_wanted = wanted > 0.0;
            wanted -= eigen.eigenvalues[axis];
            is_wanted
        });
        let axis =
            |axis| Vec::from_iter(eigen.eigenvectors.column(axis).iter().map(|&it| it as f32));
        kept.map(axis).collect()
    }
}
