//! The winners of many draws among independent normal scores.
//!
//! Generating the variates would cost far more than comparing them, so each arm reads its own from
//! a random place in a fixed table of shuffled quantiles. In any one draw the arms' variates are
//! then independent, and each is within 2⁻¹⁶ of normal in every quantile.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::rules::Normal;
use super::selector::TOGETHER;
use crate::Random;
use crate::kernels::dispatch;
use crate::search::active_rows::Eligible;

const QUANTILES: usize = 1 << 15;

/// The first [`TOGETHER`] entries come again at the end, so that a read may start anywhere.
static TABLE: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let mut table: Vec<f32> = upper_quantiles().flat_map(|q| [q as f32, -q as f32]).collect();
    let mut random = Random::from_number(0);
    (1..table.len()).rev().for_each(|i| table.swap(i, random.below(i + 1)));
    table.extend_from_within(..TOGETHER);
    table
});

/// The middles of the positive half of the quantiles, by summing the density in short steps.
fn upper_quantiles() -> impl Iterator<Item = f64> {
    const STEP: f64 = 1e-4;
    let density = |x: f64| (-0.5 * x * x).exp() / TAU.sqrt();
    let (mut x, mut mass) = (0.0, 0.0);
    (0..QUANTILES / 2).map(move |i| {
        let wanted = (i as f64 + 0.5) / QUANTILES as f64;
        while mass < wanted {
            mass += STEP * density(x + STEP / 2.0);
            x += STEP;
        }
        x - (mass - wanted) / density(x)
    })
}

/// Fills `out`, of at most [`TOGETHER`] entries. Returns false, having done nothing, if a score is
/// so nearly fixed that ties would have to be broken.
pub(super) fn draw_winners(
    scores: &[Normal],
    eligible: &Eligible,
    random: &mut Random,
    out: &mut [u32],
) -> bool {
    let varies = |Normal { mean, sd }: Normal| sd > 1e-9 * mean.abs();
    if !eligible.rows().all(|arm| varies(scores[arm as usize])) {
        return false;
    }
    let (mut best, mut winners) = ([f64::NEG_INFINITY; TOGETHER], [0_u64; TOGETHER]);
    let table = &*TABLE;
    dispatch!(|_simd| for arm in eligible.rows() {
        let Normal { mean, sd } = scores[arm as usize];
        let variates = &table[random.below(QUANTILES)..][..out.len()];
        for ((best, winner), &variate) in best.iter_mut().zip(&mut winners).zip(variates) {
            let score = mean + sd * f64::from(variate);
            (*best, *winner) = if score > *best { (score, arm.into()) } else { (*best, *winner) };
        }
    });
    out.iter_mut().zip(winners).for_each(|(out, winner)| *out = winner as u32);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_the_normal_quantiles() {
        let under = |x: f32| TABLE[..QUANTILES].iter().filter(|&&q| q < x).count() as f64;
        for (x, share) in [(-3.0, 0.001_349_898), (0.0, 0.5), (1.0, 0.841_344_746)] {
            assert!((under(x) - share * QUANTILES as f64).abs() <= 0.5, "{x}");
        }
    }
}
