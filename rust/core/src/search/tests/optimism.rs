//! Searches that add widths, against every width in full.

use super::*;
use crate::kernels::aligned::Aligned;
use crate::models::{Fixed, Model, Observation};
use crate::policies::Selector;
use crate::policies::rules::Optimism;
use crate::policies::shapes::{Catalogue, Scratch};
use crate::search::downdates::Downdates;
use crate::{Radius, Scales};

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
        let reward = score(policy.arms, top[0] as usize, &truth) + 0.5 * random.normal();
        Selector::update(&mut policy, top[0], reward, interrupt).unwrap();
        if round % 25 == 24 {
            policy.arms.retire(&top, &mut Interrupt::never()).unwrap();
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
fn bounds_that_are_lowered_between_rounds_never_hide_the_largest_upper_bound() {
    let proven = &Optimism { exploration: None, ..TWO_WIDTHS };
    for (label, family) in [0, 1, 2, 3, 7, 11].map(|index| FAMILIES[index]) {
        for (dim, forgetting) in [(27, 1.0), (40, 0.98), (97, 1.0)] {
            assert_largest_bounds(family, label, proven, forgetting, (700, dim, 40));
        }
    }
}

#[test]
fn after_one_observation_a_lowered_bound_is_the_new_width() {
    let (random, interrupt, dim) = (&mut Random::from_number(21), &mut Interrupt::never(), 30);
    let values = normals(random, 50 * dim);
    let (rows, mut x) = (matrix(&values, dim), Aligned::default());
    let scales =
        Scales { noise_sd: 3.0, prior_sd: 0.7, prior_mean: vec![0.0; dim], forgetting: 1.0 };
    let (mut model, mut downdates) = (Fixed::new(scales).unwrap(), Downdates::default());
    let (mut old, mut new) = ([0.0; 50], [0.0; 50]);
    model.belief(0, interrupt).unwrap().widths(rows, &mut old, interrupt).unwrap();
    // The probe is not the row that is observed, and the last step observes three.
    for (step, observed) in [1, 1, 1, 1, 3].into_iter().enumerate() {
        downdates.set_probe(&model.belief(0, interrupt).unwrap(), rows, step).unwrap();
        for row in 10 + step..10 + step + observed {
            model
                .update(rows, Observation { part: 0, row, reward: 1.0, weight: 2.0 }, interrupt)
                .unwrap();
        }
        let belief = model.belief(0, interrupt).unwrap();
        downdates.record(&belief, 50).unwrap();
        belief.widths(rows, &mut new, interrupt).unwrap();
        for row in 0..50 {
            belief.read_scaled(rows, row, &mut x).unwrap();
            let excess =
                f64::from(downdates.lower(row as u32, old[row] as f32, x.groups())) - new[row];
            assert!(
                excess > 0.0 && (excess < 1e-4 * old[row] || observed > 1),
                "{step}, {row}: {excess}"
            );
        }
    }
}
