//! Pruned rankings, against every score in full.

use super::*;
use crate::models::{Fixed, SelfScaling};
use crate::policies::rules::{Optimism, Thompson};
use crate::search::ranking::Ties;
use crate::search::tests::{FAMILIES, Family, generate, matrix, normals};
use crate::{Among, Radius, Scales};

const RADIUS: Radius = Radius { delta: 0.05, theta_bound: None };
const RULES: [&dyn Rule; 4] = [
    &Thompson { exploration: 1.0 },
    &Optimism { exploration: None, radius: RADIUS },
    &Thompson { exploration: 0.0 },
    &Optimism { exploration: Some(3.0), radius: RADIUS },
];

fn model(is_self_scaling: bool, dim: usize, forgetting: f64) -> Box<dyn Model> {
    let scales = Scales { noise_sd: 0.5, prior_sd: 2.0, prior_mean: vec![0.1; dim], forgetting };
    match is_self_scaling {
        true => Box::new(SelfScaling::new(dim, None, forgetting).unwrap()),
        false => Box::new(Fixed::new(scales).unwrap()),
    }
}

/// Plays with every kind of change, and returns the share of the widths that late rounds computed.
fn play(model: &mut dyn Model, (label, family): (&str, Family), level: f64, rounds: usize) -> f64 {
    let (random, interrupt) = (&mut Random::from_number(0), &mut Interrupt::never());
    let (dim, scratch, mut shares) = (model.dim(), &mut Scratch::default(), Vec::new());
    let (contexts, slopes) = (generate(family, random, rounds, dim), normals(random, 64));
    (1..30).for_each(|_| model.push(None).unwrap());
    for (round, x) in contexts.chunks(dim).enumerate() {
        let (rule, rows, n_arms) = (RULES[round / 50 % 4], matrix(x, dim), model.parts());
        if round % 50 == 0 {
            scratch.forget_rule();
        }
        let mask: Vec<u8> = (0..n_arms).map(|_| u8::from(random.below(4) > 0)).collect();
        let among = if round % 3 == 0 { Among::Mask(&mask) } else { Among::All };
        let mut policy = Disjoint::new(model, rule, scratch, rows).unwrap();
        let (eligible, ties) = (policy.active_rows.eligible(among).unwrap(), random.bits());
        let [pruned, in_full] = [false, true].map(|is_in_full| {
            let (mut ranking, mut random) = (Ranking::default(), random.clone());
            ranking.start([1, 1, 1, 3][round % 4], Ties::Shuffled(ties)).unwrap();
            if is_in_full {
                policy.scores(&eligible, interrupt).unwrap();
            }
            policy.rank(&eligible, &mut random, &mut ranking, interrupt).unwrap();
            (ranking.finish().unwrap().to_vec(), random.state())
        });
        assert_eq!(pruned, in_full, "{label}, {dim} features, round {round}");
        shares.push(policy.scratch.pruning.computed as f64 / n_arms as f64);
        let (arm, other) = ([pruned.0[0].row as usize, round / 2 % n_arms][round % 2], round % 29);
        let is_absurd = round == 150 && level != 0.0;
        let noise = if is_absurd { 1e7 } else { 0.5 * random.normal() };
        let reward = level + slopes[arm] * x[arm % dim].clamp(-9.0, 9.0) + noise;
        policy.update(arm, reward, interrupt).unwrap();
        if let Some(counts) = scratch.pruning.summary.counts(model) {
            assert!((0..n_arms).all(|arm| counts[arm] == model.count(arm)), "{label}, {round}");
        }
        let seen = Observation { part: other, row: 0, reward: level + 2.0, weight: 3.0 };
        match round % 97 {
            10 | 50 => model.update(rows, seen, interrupt).unwrap(),
            20 if n_arms < 35 => model.push(None).unwrap(),
            30 if round < 300 => {
                model.replace(other, model.state(arm).unwrap(), interrupt).unwrap()
            }
            // A model that forgets refuses to merge.
            40 if round < 300 => _ = model.merge(other, model.state(arm).unwrap(), interrupt),
            _ => {}
        }
    }
    shares[rounds / 2..].iter().sum::<f64>() / (rounds / 2) as f64
}

#[test]
fn bounds_never_change_a_ranking_whatever_happens_to_the_model() {
    for family in FAMILIES.into_iter().filter(|family| family.0 != "huge") {
        for (dim, forgetting, level) in [(1, 1.0, 0.0), (4, 0.95, 5.0), (9, 1.0, 1e13)] {
            for is_self_scaling in [false, true] {
                play(&mut *model(is_self_scaling, dim, forgetting), family, level, 600);
            }
        }
    }
}

#[test]
fn once_the_arms_have_learnt_few_widths_are_computed() {
    for is_self_scaling in [false, true] {
        let share = play(&mut *model(is_self_scaling, 5, 1.0), FAMILIES[0], 0.0, 3000);
        assert!(share > 0.0 && share < 0.15, "{share}");
    }
}
