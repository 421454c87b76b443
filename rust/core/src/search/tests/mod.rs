//! The fast paths against a brute-force scan. `make test` repeats these under each kernel.

mod downdates;
mod screens;
mod searches;
mod storage;

use super::ArmSet;
use crate::linalg::rows::with_values;
use crate::{Among, Interrupt, Random, Rows, Values};

/// Makes feature `j` of arm `i`.
pub(crate) type Family = fn(&mut Random, usize, usize) -> f64;

pub(crate) const FAMILIES: [(&str, Family); 13] = [
    ("normal", |random, _, _| random.normal()),
    ("clustered", |random, i, j| ((i % 5 * 7 + j * j) as f64).sin() + 0.01 * random.normal()),
    ("heavy-tailed", |random, _, _| random.normal() / random.normal()),
    ("far from the origin", |random, _, _| 1e6 + random.normal()),
    ("one-hot", |random, _, j| f64::from(j == 0 || random.below(20) == 0)),
    ("rare indicators", |random, _, _| f64::from(random.below(2000) == 0)),
    ("near ties", |random, _, j| (j as f64 + 1.0) * (1.0 + 2e-16 * random.below(3) as f64)),
    ("exact ties", |random, _, _| random.below(2) as f64),
    ("mixed units", |random, _, j| random.normal() * 1e9f64.powi(j as i32 % 5 - 2)),
    ("huge", |random, _, _| 1e200 * random.normal()),
    ("tiny", |random, _, _| 1e-305 * random.normal()),
    ("sparse", |random, _, j| j as f64 + if random.below(40) == 0 { random.normal() } else { 0.0 }),
    ("close to ties", |random, _, j| (j as f64).sin() + 1e-9 * random.normal().powi(9)),
];

pub(crate) fn generate(family: Family, random: &mut Random, len: usize, dim: usize) -> Vec<f64> {
    (0..len * dim).map(|index| family(random, index / dim, index % dim)).collect()
}

pub(crate) fn matrix(values: &[f64], dim: usize) -> Rows<'_> {
    Rows::new(Values::F64(values), dim).unwrap()
}

/// A set in float32 if `narrow` and the values fit, and otherwise in float64.
pub(crate) fn build(values: &[f64], dim: usize, narrow: bool) -> ArmSet {
    let single: Vec<f32> = values.iter().map(|&x| x as f32).collect();
    let narrow = narrow && single.iter().all(|x| x.is_finite());
    let values = if narrow { Values::F32(&single) } else { Values::F64(values) };
    ArmSet::new(Rows::new(values, dim).unwrap(), "arms", &mut Interrupt::never()).unwrap()
}

pub(crate) fn normals(random: &mut Random, len: usize) -> Vec<f64> {
    (0..len).map(|_| random.normal()).collect()
}

fn add(arms: &mut ArmSet, values: &[f64]) {
    arms.add(matrix(values, arms.dim()), "features", &mut Interrupt::never()).unwrap();
}

/// A score as the documentation defines it.
pub(crate) fn score(arms: &ArmSet, row: usize, theta: &[f64]) -> f64 {
    let ((rows, row), mut lanes) = (arms.locate(row), [0.0; 8]);
    with_values!(rows, |values| {
        for (j, (&x, theta)) in values[row * theta.len()..].iter().zip(theta).enumerate() {
            lanes[j % 8] += Into::<f64>::into(x) * theta;
        }
    });
    let [a, b, c, d, e, f, g, h] = lanes;
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

fn scores(arms: &ArmSet, theta: &[f64]) -> Vec<f64> {
    (0..arms.active_rows().rows()).map(|row| score(arms, row, theta)).collect()
}

/// Searches for all of `thetas` in one call.
fn assert_exact(arms: &mut ArmSet, thetas: &[f64], k: usize, mask: Option<&[u8]>, label: &str) {
    let (len, dim) = (arms.active_rows().rows(), arms.dim());
    let is_eligible =
        |&row: &usize| arms.active_rows().is_active(row) && mask.is_none_or(|mask| mask[row] != 0);
    let mut rows: Vec<usize> = (0..len).filter(is_eligible).collect();
    let k = k.min(rows.len());
    let (mut found, among) =
        (vec![0; k * thetas.len() / dim], mask.map_or(Among::All, Among::Mask));
    arms.top_k(thetas, k, among, &mut found, &mut Interrupt::never()).unwrap();
    for (theta, found) in thetas.chunks(dim).zip(found.chunks(k)) {
        let scores = scores(arms, theta);
        let order =
            |a: &usize, b: &usize| scores[*b].partial_cmp(&scores[*a]).unwrap().then(a.cmp(b));
        rows.select_nth_unstable_by(k - 1, order);
        rows[..k].sort_by(order);
        let found: Vec<usize> = found.iter().map(|&row| row as usize).collect();
        assert_eq!(found, rows[..k], "{label}: {len} x {dim}");
    }
}
