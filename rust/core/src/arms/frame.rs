//! Coordinates in which the arms are centred and their features have similar spread.
//!
//! The screen and the shortlist bound scores by Cauchy–Schwarz, which is tight only in such
//! coordinates. Any frame gives true bounds, so this one is fitted to a sample.

use super::extent::Extent;
use crate::Rows;

const SAMPLE: usize = 1024;

/// An arm x has the coordinates y = (x − `centre`) / `scale`, so that
/// ⟨x, θ⟩ = ⟨`centre`, θ⟩ + ⟨y, `scale` · θ⟩. Both are padded to whole groups.
#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
    pub padding: usize,
}

impl Frame {
    pub fn fit(rows: Rows, extent: &Extent) -> Self {
        let (dim, n) = (rows.dim(), rows.len().min(SAMPLE));
        let padded = dim.next_multiple_of(crate::kernels::LANES);
        let (mut centre, mut scale) = (vec![0.0; padded], vec![1.0; padded]);
        let (mut typical, mut farthest) = (vec![0.0; dim], vec![0.0f64; dim]);
        let mut x = vec![0.0; dim];
        // Multiples of the golden ratio, since a regular stride can fall in step with a table's order.
        let sample =
            || (0..n).map(|i| ((i as f64 * 0.618_033_988_75).fract() * rows.len() as f64) as usize);
        for row in sample() {
            rows.read(row, &mut x);
            centre.iter_mut().zip(&x).for_each(|(centre, x)| *centre += x / n as f64);
        }
        for (j, centre) in centre[..dim].iter_mut().enumerate() {
            *centre = centre.clamp(extent.low[j], extent.high[j]);
        }
        for row in sample() {
            rows.read(row, &mut x);
            for j in 0..dim {
                let distance = (x[j] - centre[j]).abs();
                typical[j] += distance / n as f64;
                farthest[j] = farthest[j].max(distance);
            }
        }
        for j in 0..dim {
            // The typical distance suits heavy tails, and the farthest suits rare indicators.
            let range = extent.high[j] - extent.low[j];
            let spread = typical[j] + farthest[j] / 16.0;
            let missed = spread <= range * 1e-9;
            scale[j] = if missed { range / 16.0 } else { spread }.clamp(1e-300, 1e300);
        }
        Self { centre, scale, padding: padded - dim }
    }
}
