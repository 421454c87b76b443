//! Policies on a catalogue, against every score in full.

use crate::models::Fixed;
use crate::policies::rules::{Optimism, Thompson};
use crate::policies::shapes::{Catalogue, Scratch};
use crate::policies::{Learner, Selector};
use crate::search::tests::{FAMILIES, Family, build, generate, matrix, score};
use crate::{Among, Interrupt, Radius, Random, Scales};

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
            (policy.scores(interrupt).unwrap(), policy.scratch.widths.shortlist_hits());
        let top = selector.top_k(&mut policy, 1 + round % 3, Among::All, interrupt).unwrap();
        hits += policy.scratch.widths.shortlist_hits().saturating_sub(before);
        let found: Vec<f64> = top.iter().map(|&row| expected[row as usize]).collect();
        expected.select_nth_unstable_by(3, |a, b| b.total_cmp(a));
        expected[..3].sort_by(|a, b| b.total_cmp(a));
        assert_eq!(found, expected[..found.len()], "{label}, round {round}");
        let reward = score(policy.arms, top[0] as usize, &truth) + 0.5 * random.normal();
        policy.update(top[0] as usize, reward, interrupt).unwrap();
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
fn choices_made_together_are_those_made_one_by_one() {
    let (random, interrupt, dim) = (&mut Random::from_number(9), &mut Interrupt::never(), 56);
    for (label, family) in [0, 1, 2, 4, 6, 7, 10].map(|index| FAMILIES[index]) {
        let mut arms = build(&generate(family, random, 20_003, dim), dim, false);
        let step = if label == "normal" { 2 } else { 999 };
        arms.retire(&(0..20_003).step_by(step).collect::<Vec<_>>(), interrupt).unwrap();
        let scales =
            Scales { noise_sd: 1.0, prior_sd: 1.0, prior_mean: vec![0.0; dim], forgetting: 1.0 };
        let (model, scratch) = (&mut Fixed::new(scales).unwrap(), &mut Scratch::default());
        let mut policy =
            Catalogue { model, rule: &Thompson { exploration: 1.0 }, scratch, arms: &mut arms };
        let [mut one, mut other] = [(); 2].map(|()| Selector::new(Random::from_number(10)));
        let mut together = [0; 40];
        one.select_many(&mut policy, &mut together, interrupt).unwrap();
        let singly =
            [(); 40].map(|()| other.select(&mut policy, Among::All, interrupt).unwrap().into());
        assert_eq!(together, singly, "{label}");
        assert_eq!(one.random.state(), other.random.state(), "{label}");
    }
}
