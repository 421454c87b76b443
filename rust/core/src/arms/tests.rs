//! The fast paths against a brute-force scan. `make test` repeats these under each kernel.

use super::ArmSet;
use super::bounds::Bounds;
use super::quantized_theta::QuantizedTheta;
use crate::aligned::Aligned;
use crate::models::Fixed;
use crate::policies::Selector;
use crate::policies::rules::{Optimism, Thompson};
use crate::policies::shapes::{Catalogue, Scratch};
use crate::{Among, Interrupt, Radius, Random, Rows, Scales, Values};

/// Makes feature `j` of arm `i`.
type Family = fn(&mut Random, usize, usize) -> f64;

const FAMILIES: [(&str, Family); 11] = [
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
];

fn generate(family: Family, random: &mut Random, len: usize, dim: usize) -> Vec<f64> {
    (0..len * dim).map(|index| family(random, index / dim, index % dim)).collect()
}

fn matrix(values: &[f64], dim: usize) -> Rows<'_> {
    Rows::new(Values::F64(values), dim).unwrap()
}

/// A set in float32 if `narrow` and the values fit, and otherwise in float64.
fn build(values: &[f64], dim: usize, narrow: bool) -> ArmSet {
    let single: Vec<f32> = values.iter().map(|&x| x as f32).collect();
    let narrow = narrow && single.iter().all(|x| x.is_finite());
    let values = if narrow { Values::F32(&single) } else { Values::F64(values) };
    ArmSet::new(Rows::new(values, dim).unwrap(), "arms", &mut Interrupt::never()).unwrap()
}

/// Scores as the documentation defines them.
fn scores(arms: &ArmSet, theta: &[f64]) -> Vec<f64> {
    let mut x = vec![0.0; theta.len()];
    let score = |row| {
        arms.rows().read(row, &mut x);
        let mut lanes = [0.0; 8];
        (0..x.len()).for_each(|j| lanes[j % 8] += x[j] * theta[j]);
        let [a, b, c, d, e, f, g, h] = lanes;
        ((a + b) + (c + d)) + ((e + f) + (g + h))
    };
    (0..arms.rows().len()).map(score).collect()
}

fn assert_exact(arms: &mut ArmSet, theta: &[f64], k: usize, mask: Option<&[u8]>, label: &str) {
    let scores = scores(arms, theta);
    let eligible =
        |&row: &usize| arms.active_rows().is_active(row) && mask.is_none_or(|mask| mask[row] != 0);
    let mut expected: Vec<usize> = (0..scores.len()).filter(eligible).collect();
    let k = k.min(expected.len());
    let order = |a: &usize, b: &usize| scores[*b].partial_cmp(&scores[*a]).unwrap().then(a.cmp(b));
    expected.select_nth_unstable_by(k - 1, order);
    expected[..k].sort_by(order);
    let (mut found, among) = (vec![0; k], mask.map_or(Among::All, Among::Mask));
    arms.top_k(theta, k, among, &mut found, &mut Interrupt::never()).unwrap();
    let found: Vec<usize> = found.iter().map(|&row| row as usize).collect();
    assert_eq!(found, expected[..k], "{label}: {} x {}", scores.len(), theta.len());
}

/// The rows that the screen cannot show to score under `floor`.
fn passing(arms: &ArmSet, quantized: &QuantizedTheta, floor: f64) -> Vec<u32> {
    let (len, everything) = (arms.rows().len(), arms.active_rows().eligible(Among::All).unwrap());
    let (mut bounds, mut passed) = (Bounds::default(), Vec::new());
    for start in (0..len).step_by(Bounds::MOST) {
        let run = start..len.min(start + Bounds::MOST);
        arms.screen.as_ref().unwrap().bound(quantized, run, &[], &mut bounds);
        bounds.sift(quantized.level(floor), len, &everything, &mut passed);
    }
    passed
}

#[test]
fn every_tail_length_and_family_gives_the_rows_of_a_scan() {
    let random = &mut Random::from_number(0);
    for (label, family) in FAMILIES {
        for dim in (1..=33).chain([64, 77, 130]) {
            let len = if dim % 4 == 0 { 1 + random.below(40) } else { 300 + dim };
            let mut arms = build(&generate(family, random, len, dim), dim, dim % 3 == 0);
            for scale in [1.0, 1.0, 1e-200, 1e60, 1e-10, 0.0] {
                let theta: Vec<f64> = (0..dim).map(|_| scale * random.normal()).collect();
                assert_exact(&mut arms, &theta, 1, None, label);
                assert_exact(&mut arms, &theta, 1 + random.below(30), None, label);
            }
        }
    }
}

#[test]
fn a_small_sets_columns_give_the_very_scores_of_a_scan() {
    let random = &mut Random::from_number(8);
    for (label, family) in FAMILIES {
        for dim in 1..=40 {
            let len = 1 + random.below(90);
            let arms = build(&generate(family, random, len, dim), dim, dim % 2 == 0);
            let (mut theta, mut found) = (Aligned::zeros(dim).unwrap(), [[0.0; 8]; 12]);
            theta[..dim].fill_with(|| random.normal());
            let best = arms.columns.as_ref().unwrap().score(theta.groups(), &mut found);
            let expected = scores(&arms, &theta[..dim]);
            assert_eq!(found.as_flattened()[..len], expected, "{label}: {len} x {dim}");
            assert_eq!(best, expected.into_iter().fold(f64::MIN, f64::max), "{label}");
        }
    }
}

#[test]
fn the_screen_never_drops_an_arm_that_reaches_the_floor() {
    let random = &mut Random::from_number(1);
    for (label, family) in FAMILIES {
        for dim in [1, 2, 7, 24] {
            let arms = build(&generate(family, random, 300, dim), dim, false);
            let (screen, mut theta) = (arms.screen.as_ref().unwrap(), Aligned::zeros(dim).unwrap());
            theta[..dim].fill_with(|| random.normal());
            let rounding = super::extent::rounding(arms.extent.reach(&theta), dim);
            let mut quantized = QuantizedTheta::default();
            if !quantized.aim(&screen.frame, theta.groups(), 0.0, rounding) {
                assert!(["tiny", "rare indicators", "one-hot"].contains(&label), "{label}");
                continue;
            }
            for (row, &floor) in scores(&arms, &theta[..dim]).iter().enumerate() {
                let passed = passing(&arms, &quantized, floor);
                assert!(passed.contains(&(row as u32)), "{label}: row {row} of {dim} features");
            }
        }
    }
}

#[test]
fn the_screen_passes_under_one_percent_of_normal_arms() {
    let (random, len, dim) = (&mut Random::from_number(2), 20_000, 64);
    let arms = build(&generate(FAMILIES[0].1, random, len, dim), dim, true);
    let (screen, mut theta) = (arms.screen.as_ref().unwrap(), Aligned::zeros(dim).unwrap());
    theta.fill_with(|| random.normal());
    let mut quantized = QuantizedTheta::default();
    assert!(quantized.aim(&screen.frame, theta.groups(), 0.0, 0.0));
    let best = scores(&arms, &theta).into_iter().fold(f64::MIN, f64::max);
    let passed = passing(&arms, &quantized, best);
    assert!((1..len / 100).contains(&passed.len()), "{} passed", passed.len());
}

#[test]
fn the_shortlist_stays_exact_through_drift_masks_and_changing_arms() {
    let random = &mut Random::from_number(3);
    for (label, family) in FAMILIES {
        let (dim, mut hits) = (5, 0);
        let mut arms = build(&generate(family, random, 4100, dim), dim, false);
        let mut centre: Vec<f64> = (0..dim).map(|_| random.normal()).collect();
        for round in 0..500 {
            let (spread, scale) = ([0.001, 0.03, 0.2][round % 3], random.normal().exp());
            let theta: Vec<f64> =
                centre.iter().map(|c| scale * (c + spread * random.normal())).collect();
            let mask: Vec<u8> =
                (0..arms.rows().len()).map(|_| 127 * random.below(3) as u8).collect();
            let before = arms.searcher.shortlist.hits;
            let (k, mask) = ([1, 1, 1, 4][round % 4], (round % 5 == 0).then_some(&mask[..]));
            assert_exact(&mut arms, &theta, k, mask, label);
            hits += arms.searcher.shortlist.hits.saturating_sub(before);
            if round % 37 == 0 {
                let mut leader = [0];
                arms.top_k(&theta, 1, Among::All, &mut leader, &mut Interrupt::never()).unwrap();
                arms.retire(&leader).unwrap();
                let length = if round > 400 { 1000.0 } else { 1.0 };
                let new: Vec<f64> =
                    generate(family, random, 3, dim).iter().map(|x| x * length).collect();
                arms.add(matrix(&new, dim), "features", &mut Interrupt::never()).unwrap();
            }
            centre.iter_mut().for_each(|c| *c += 0.003 * random.normal());
        }
        assert!(label != "normal" || hits > 100, "the shortlist settled only {hits} searches");
    }
}

#[test]
fn arms_added_one_by_one_outside_the_frame_are_found() {
    let (random, dim) = (&mut Random::from_number(4), 6);
    let mut arms = build(&vec![1.0; 300 * dim], dim, false);
    for round in 0..400 {
        let scale = [1.0, 1e30, 1e-30][round % 3];
        let new: Vec<f64> =
            (0..dim).map(|j| if j <= round / 60 { scale * random.normal() } else { 1.0 }).collect();
        arms.add(matrix(&new, dim), "features", &mut Interrupt::never()).unwrap();
        let theta: Vec<f64> = (0..dim).map(|_| random.normal()).collect();
        assert_exact(&mut arms, &theta, 1 + round % 2, None, "growing");
    }
}

#[test]
fn a_search_shared_between_threads_gives_the_rows_of_a_scan() {
    let (random, dim) = (&mut Random::from_number(5), 2);
    for (label, family) in [FAMILIES[0], FAMILIES[7]] {
        let mut arms = build(&generate(family, random, 1_800_003, dim), dim, true);
        for k in [1, 20] {
            assert_exact(&mut arms, &[random.normal(), random.normal()], k, None, label);
        }
    }
}

const TWO_WIDTHS: Optimism =
    Optimism { exploration: Some(2.0), radius: Radius { delta: 0.05, theta_bound: None } };

/// Plays LinUCB against its scores in full, and returns how many searches the shortlist settled.
fn assert_largest_bounds(
    family: Family,
    label: &str,
    rule: &Optimism,
    forgetting: f64,
    (len, dim, rounds): (usize, usize, usize),
) -> usize {
    let (random, interrupt) = (&mut Random::from_number(6), &mut Interrupt::never());
    let mut arms = build(&generate(family, random, len, dim), dim, true);
    let truth: Vec<f64> = (0..dim).map(|_| random.normal()).collect();
    let scales = Scales { noise_sd: 0.5, prior_sd: 1.0, prior_mean: vec![0.0; dim], forgetting };
    let (model, scratch) = (&mut Fixed::new(scales).unwrap(), &mut Scratch::default());
    let mut policy = Catalogue { model, rule, scratch, arms: &mut arms };
    let (mut selector, mut hits) = (Selector::new(Random::from_number(7)), 0);
    for round in 0..rounds {
        let (mut expected, before) =
            (policy.scores(interrupt).unwrap(), policy.scratch.widths.shortlist.hits);
        let top = selector.top_k(&mut policy, 1 + round % 3, Among::All, interrupt).unwrap();
        hits += policy.scratch.widths.shortlist.hits.saturating_sub(before);
        let found: Vec<f64> = top.iter().map(|&row| expected[row as usize]).collect();
        expected.select_nth_unstable_by(3, |a, b| b.total_cmp(a));
        expected[..3].sort_by(|a, b| b.total_cmp(a));
        assert_eq!(found, expected[..found.len()], "{label}, round {round}");
        let reward = scores(policy.arms, &truth)[top[0] as usize] + 0.5 * random.normal();
        Selector::update(&mut policy, top[0], reward, interrupt).unwrap();
        if round % 25 == 24 {
            policy.arms.retire(&top).unwrap();
            let new = generate(family, random, 5, dim);
            policy.arms.add(matrix(&new, dim), "features", interrupt).unwrap();
        }
    }
    hits
}

#[test]
fn old_widths_never_hide_the_largest_upper_bound() {
    for &(label, family) in &FAMILIES[..9] {
        for (dim, forgetting) in [(3, 1.0), (11, 1.0), (4, 0.9)] {
            assert_largest_bounds(family, label, &TWO_WIDTHS, forgetting, (600, dim, 120));
        }
    }
}

#[test]
fn a_shortlist_of_upper_bounds_stays_exact_as_the_radius_and_the_widths_grow() {
    let proven = &Optimism { exploration: None, ..TWO_WIDTHS };
    for &(label, family) in &FAMILIES[..9] {
        for (rule, forgetting) in [(&TWO_WIDTHS, 1.0), (proven, 1.0), (proven, 0.97)] {
            let hits = assert_largest_bounds(family, label, rule, forgetting, (4100, 4, 250));
            assert!(label != "normal" || hits > 10, "the shortlist settled only {hits} searches");
        }
    }
}

#[test]
fn choices_made_together_are_those_made_one_by_one() {
    let (random, interrupt, dim) = (&mut Random::from_number(9), &mut Interrupt::never(), 24);
    for (label, family) in [0, 1, 2, 6, 7, 10].map(|index| FAMILIES[index]) {
        let mut arms = build(&generate(family, random, 270_003, dim), dim, false);
        arms.retire(
            &(0..270_003).step_by(if label == "normal" { 3 } else { 99_999 }).collect::<Vec<_>>(),
        )
        .unwrap();
        assert!(arms.batching_pays(&arms.active_rows().eligible(Among::All).unwrap()), "{label}");
        let scales =
            Scales { noise_sd: 1.0, prior_sd: 1.0, prior_mean: vec![0.0; dim], forgetting: 1.0 };
        let (model, scratch) = (&mut Fixed::new(scales).unwrap(), &mut Scratch::default());
        let mut policy =
            Catalogue { model, rule: &Thompson { exploration: 1.0 }, scratch, arms: &mut arms };
        let [mut one, mut other] = [(); 2].map(|()| Selector::new(Random::from_number(10)));
        let mut together = [0; 7];
        one.select_many(&mut policy, &mut together, interrupt).unwrap();
        let singly =
            [(); 7].map(|()| other.select(&mut policy, Among::All, interrupt).unwrap().into());
        assert_eq!(together, singly, "{label}");
        assert_eq!(one.random.state(), other.random.state(), "{label}");
    }
}
