//! Lowered bounds, against a covariance that is written out in full.

use super::*;
use crate::Result;
use crate::kernels::aligned::{Aligned, Group};
use crate::search::downdates::Downdates;
use crate::search::{Stamp, Widths};

const DIM: usize = 30;

struct Covariance([[f64; DIM]; DIM]);

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Covariance {
    fn times(&self, x: &[f64]) -> [f64; DIM] {
        self.0.map(|row| dot(&row, x))
    }

    fn width(&self, x: &[f64]) -> f64 {
        dot(x, &self.times(x)).sqrt()
    }

    /// Sherman and Morrison's update.
    fn observe(&mut self, x: &[f64], noise_variance: f64) {
        let (gain, total) = (self.times(x), noise_variance + self.width(x).powi(2));
        for (row, a) in self.0.iter_mut().zip(gain) {
            row.iter_mut().zip(gain).for_each(|(entry, b)| *entry -= a * b / total);
        }
    }
}

impl Widths for Covariance {
    fn of_all(&self, _: Rows, _: &mut [f64], _: &mut Interrupt) -> Result<()> {
        unreachable!("lowering a bound computes no width")
    }

    fn of_listed(&self, _: Rows, _: &[u32], _: &mut Aligned) -> Result<Group> {
        unreachable!("lowering a bound computes no width")
    }

    fn read_scaled(&self, rows: Rows, row: usize, z: &mut Aligned) -> Result<()> {
        z.clear_to(DIM).map(|()| rows.read(row, z))
    }

    fn covariance_times(&self, z: &[f64], out: &mut Aligned) -> Result<()> {
        out.clear_to(DIM).map(|()| out[..DIM].copy_from_slice(&self.times(z)))
    }

    fn widest(&self) -> f64 {
        1.0
    }

    fn condition(&self) -> f64 {
        1.0
    }

    fn stamp(&self) -> Stamp {
        Stamp { epoch: 0, count: 0, forgetting: 1.0 }
    }
}

#[test]
fn after_one_observation_a_lowered_bound_is_the_new_width() {
    let values = normals(&mut Random::from_number(21), 50 * DIM);
    let (rows, arms) = (matrix(&values, DIM), values.as_chunks::<DIM>().0);
    let prior = std::array::from_fn(|i| std::array::from_fn(|j| 0.49 * f64::from(i == j)));
    let (mut covariance, mut downdates) = (Covariance(prior), Downdates::default());
    let old: Vec<f64> = arms.iter().map(|x| covariance.width(x)).collect();
    let mut x = Aligned::default();
    // The probe is not the row that is observed, and the last step observes three.
    for (step, observed) in [1, 1, 1, 1, 3].into_iter().enumerate() {
        downdates.set_probe(&covariance, rows, step).unwrap();
        arms[10 + step..][..observed].iter().for_each(|x| covariance.observe(x, 4.5));
        downdates.record(&covariance, 50).unwrap();
        for (row, (arm, &old)) in arms.iter().zip(&old).enumerate() {
            covariance.read_scaled(rows, row, &mut x).unwrap();
            let lowered = downdates.lower(row as u32, old as f32, x.groups());
            let excess = f64::from(lowered) - covariance.width(arm);
            assert!(excess > 0.0 && (excess < 1e-4 * old || observed > 1), "{step}, {row}");
        }
    }
}
