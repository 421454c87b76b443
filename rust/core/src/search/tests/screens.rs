//! Every bound holds for every arm, and on ordinary arms few pass.

use std::ops::Range;

use super::*;
use crate::kernels::PANEL;
use crate::kernels::aligned::Aligned;
use crate::search::screen::{Bounds, Direction, Panel, QuantizedTheta, Screen, Tile};
use crate::search::searcher::check;
use crate::search::sweep::BATCH;

/// A set's screen and one direction.
struct Aimed<'a> {
    screen: &'a Screen,
    quantized: QuantizedTheta,
    bounds: Bounds,
}

fn direction<'a>(arms: &ArmSet, theta: &'a Aligned) -> Direction<'a> {
    Direction {
        theta: theta.groups(),
        optimism: 0.0,
        rounding: check(&arms.extent, theta).unwrap(),
    }
}

fn random_theta(random: &mut Random, dim: usize) -> Aligned {
    let mut theta = Aligned::zeros(dim).unwrap();
    theta[..dim].fill_with(|| random.normal());
    theta
}

fn passing(bounds: &Bounds, level: f32) -> Vec<u32> {
    let mut passed = Vec::new();
    bounds.sift_many(level, &mut passed).unwrap();
    passed
}

impl<'a> Aimed<'a> {
    fn new(arms: &'a ArmSet, theta: &Aligned) -> Option<Self> {
        let (screen, mut quantized) = (arms.index.screen().unwrap(), QuantizedTheta::default());
        let mut bounds = Bounds::default();
        screen.aim(direction(arms, theta), &mut quantized).unwrap().then_some(())?;
        screen.bound(&quantized, 0..screen.len(), &[], &mut bounds).unwrap();
        Some(Self { screen, quantized, bounds })
    }

    /// Those of `slots` that no bound shows to score under `floor`.
    fn passing(&self, slots: Range<u32>, floor: f64) -> Vec<u32> {
        let (level, mut kept) = (self.quantized.level(floor), Vec::new());
        let mut passed = passing(&self.bounds, level);
        passed.retain(|slot| slots.contains(slot));
        let Some(codes) = self.screen.refiner(2) else { return passed };
        for slots in passed.chunks(BATCH) {
            codes.refine(&self.quantized, &self.bounds, level, slots, &mut kept);
        }
        kept
    }
}

#[test]
fn the_screen_never_drops_an_arm_that_reaches_the_floor() {
    let random = &mut Random::from_number(1);
    for (label, family) in FAMILIES {
        for dim in [1, 2, 7, 24, 97, 200, 257, 700] {
            let arms = build(&generate(family, random, 304, dim), dim, false);
            let theta = random_theta(random, dim);
            let Some(aimed) = Aimed::new(&arms, &theta) else {
                assert!(["tiny", "rare indicators", "one-hot"].contains(&label), "{label}");
                continue;
            };
            for (row, floor) in (0..).zip(scores(&arms, &theta[..dim])) {
                assert_eq!(aimed.passing(row..row + 1, floor), [row], "{label}: {dim} features");
            }
        }
    }
}

#[test]
fn a_panel_never_drops_an_arm_that_reaches_the_floor() {
    let random = &mut Random::from_number(15);
    // With few features and arms at the corners of a box, the bounds are nearly reached.
    let corners: Family = |random, _, _| [-1.0, 1.0][random.below(2)];
    for (label, family) in
        [FAMILIES[0], FAMILIES[2], FAMILIES[3], FAMILIES[11], ("corners", corners)]
    {
        for dim in [1, 2, 8, 47, 48, 128, 203, 385] {
            let arms = build(&generate(family, random, 304, dim), dim, false);
            let (screen, everything) =
                (arms.index.screen().unwrap(), arms.active_rows.eligible(Among::All).unwrap());
            let (mut panel, mut tile) = (Panel::default(), Tile::default());
            tile.load(screen, 0..304, &everything).unwrap();
            for lane in 0..PANEL {
                let (mut theta, mut quantized) =
                    (random_theta(random, dim), QuantizedTheta::default());
                if lane < 2 {
                    theta[..dim].fill([1.0, -1.0][lane]);
                }
                assert!(
                    screen
                        .aim_panel(direction(&arms, &theta), &mut quantized, &mut panel, lane)
                        .unwrap()
                );
                let scores = scores(&arms, &theta[..dim]);
                panel.levels[lane] =
                    quantized.level(scores.iter().copied().fold(f64::MIN, f64::max));
                assert_eq!(tile.multiply(screen, &panel, &everything) >> lane & 1, 1);
                let bounds = tile.bounds(screen, &quantized, lane, &everything).unwrap();
                for (row, floor) in (0..).zip(scores) {
                    let passed = passing(bounds, quantized.level(floor));
                    assert!(passed.contains(&row), "{label}: row {row} of {dim} features");
                }
            }
        }
    }
}

#[test]
fn the_screen_passes_under_one_percent_of_short_long_and_sparse_rows() {
    let (random, len) = (&mut Random::from_number(2), 8000);
    for ((label, family), dim) in [(FAMILIES[0], 64), (FAMILIES[0], 600), (FAMILIES[11], 600)] {
        let arms = build(&generate(family, random, len, dim), dim, true);
        let theta = random_theta(random, dim);
        let best = scores(&arms, &theta).into_iter().fold(f64::MIN, f64::max);
        let aimed = Aimed::new(&arms, &theta).unwrap();
        let passed = aimed.passing(0..len as u32, best).len();
        assert!((1..len / 100).contains(&passed), "{label}: {passed} of {dim} features passed");
        assert_eq!(aimed.screen.bytes_per_arm() < dim / 2, label == "sparse");
    }
}
