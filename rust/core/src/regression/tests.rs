//! Each fast path against the plain one. The dense solves that check the plain one are in Python.

use super::*;
use crate::kernels::LANES;
use crate::{Random, Values};

const DIMS: [usize; 8] = [1, 7, 32, 33, 41, 56, 70, 139];

/// Rows that share a direction, with features of very different sizes.
fn features(len: usize, dim: usize, random: &mut Random) -> Vec<f64> {
    (0..len * dim).map(|i| (1.0 + random.normal()) * 10f64.powi((i % dim % 5) as i32 - 2)).collect()
}

fn rows(values: &[f64], dim: usize) -> Rows<'_> {
    Rows::new(Values::F64(values), dim).unwrap()
}

fn trained(dim: usize, forgetting: f64, count: usize) -> Posterior {
    let random = &mut Random::from_number(0);
    let prior_mean = (0..dim).map(|_| random.normal()).collect();
    let mut posterior =
        Posterior::new(Scales { noise_sd: 0.5, prior_sd: 2.0, prior_mean, forgetting }).unwrap();
    let values = features(count, dim, random);
    for row in 0..count {
        posterior
            .update((rows(&values, dim), row), random.normal(), 1.5, &mut Interrupt::never())
            .unwrap();
    }
    posterior
}

#[test]
fn a_width_has_the_same_bits_alone_in_a_lane_and_in_a_batch() {
    let (random, interrupt) = (&mut Random::from_number(1), &mut Interrupt::never());
    for (dim, count) in DIMS.into_iter().flat_map(|dim| [(dim, 0), (dim, 20)]) {
        let (mut posterior, values) = (trained(dim, 1.0, count), features(203, dim, random));
        let (gaussian, all) = (posterior.gaussian(interrupt).unwrap(), rows(&values, dim));
        let mut together = [0.0; 203];
        gaussian.widths(all, &mut together, interrupt).unwrap();
        for len in [1, 3, 8, 9, 31] {
            let mut some = vec![0.0; len];
            gaussian.widths(all.slice(170..170 + len), &mut some, interrupt).unwrap();
            assert_eq!(some, together[170..170 + len], "{dim} features, {len} rows");
        }
    }
}

#[test]
fn many_draws_have_the_bits_of_single_ones() {
    let interrupt = &mut Interrupt::never();
    for (dim, forgetting) in DIMS.into_iter().flat_map(|dim| [(dim, 1.0), (dim, 0.999)]) {
        let (mut one, mut other) = (trained(dim, forgetting, 20), trained(dim, forgetting, 20));
        let padded = dim.next_multiple_of(LANES);
        let (mut singly, mut together) = (vec![0.0; 29 * padded], vec![0.0; 29 * padded]);
        let random = &mut Random::from_number(2);
        other.draw_many(0.7, &mut random.clone(), |_, _| {}, &mut together, interrupt).unwrap();
        for theta in singly.chunks_mut(padded) {
            one.draw_into(0.7, random, theta, interrupt).unwrap();
        }
        assert_eq!(singly, together, "{dim} features, forgetting {forgetting}");
    }
}

#[test]
fn a_few_updates_at_once_have_the_bits_of_single_ones() {
    let (random, interrupt) = (&mut Random::from_number(3), &mut Interrupt::never());
    for dim in DIMS {
        let (mut one, mut other) = (trained(dim, 1.0, 0), trained(dim, 1.0, 0));
        let values = features(11, dim, random);
        let seen = (0..11).map(|row| (row, row as f64, (row % 3) as f64));
        other.update_many(rows(&values, dim), seen.clone(), interrupt).unwrap();
        for (row, reward, weight) in seen {
            one.update((rows(&values, dim), row), reward, weight, interrupt).unwrap();
        }
        assert_eq!(one.knowledge(), other.knowledge());
    }
}

/// Just before the prior is restored, when the most of it is missing.
fn most_faded(dim: usize) -> [Posterior; 2] {
    [trained(dim, 0.999, 30), trained(dim, 0.98, 11)]
}

#[test]
fn conjugate_gradients_give_the_draw_that_the_whole_prior_gives() {
    let interrupt = &mut Interrupt::never();
    for mut posterior in [33, 70, 139].into_iter().flat_map(most_faded) {
        let dim = posterior.dim();
        let [mut iterated, mut exact] = [(); 2].map(|()| Aligned::zeros(dim).unwrap());
        posterior.draw_into(1.0, &mut Random::from_number(4), &mut iterated, interrupt).unwrap();
        assert!(posterior.prior_share < 0.971 && !posterior.is_restored);
        posterior.gaussian(interrupt).unwrap();
        posterior.draw_into(1.0, &mut Random::from_number(4), &mut exact, interrupt).unwrap();
        let mut covariance = vec![0.0; dim * dim];
        posterior.gaussian(interrupt).unwrap().covariance(&mut covariance, interrupt).unwrap();
        for j in 0..dim {
            assert!((iterated[j] - exact[j]).abs() < 1e-8 * covariance[j * dim + j].sqrt());
        }
    }
}

#[test]
fn draws_in_two_parts_have_the_mean_and_spread_of_the_posterior() {
    let (dim, count, interrupt) = (40, 20_000, &mut Interrupt::never());
    let ([_, mut posterior], random) = (most_faded(dim), &mut Random::from_number(5));
    let mut draws = vec![0.0; count * dim];
    posterior.draw_many(1.0, random, |_, _| {}, &mut draws, interrupt).unwrap();
    let (gaussian, mut covariance) = (posterior.gaussian(interrupt).unwrap(), vec![0.0; dim * dim]);
    gaussian.covariance(&mut covariance, interrupt).unwrap();
    // Without the missing fifth of the prior, most variances would be a quarter too large.
    for (j, mean) in gaussian.mean().unwrap().into_iter().enumerate() {
        let errors =
            draws.chunks(dim).map(|draw| (draw[j] - mean) / covariance[j * dim + j].sqrt());
        assert!((errors.clone().sum::<f64>() / count as f64).abs() < 0.03);
        assert!((errors.map(|error| error * error).sum::<f64>() / count as f64 - 1.0).abs() < 0.04);
    }
}
