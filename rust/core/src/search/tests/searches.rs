//! Whole searches, on every path.

use super::*;
use crate::ActiveRows;
use crate::kernels::aligned::Aligned;
use crate::search::ranking::{Ranking, Ties};
use crate::search::{Index, rank_candidates};

const SCALES: [f64; 6] = [1.0, 1.0, 1e-200, 1e60, 1e-10, 0.0];

#[test]
fn every_tail_length_and_family_gives_the_rows_of_a_scan() {
    let random = &mut Random::from_number(0);
    for (label, family) in FAMILIES {
        for dim in (1..=33).chain([47, 49, 64, 77, 95, 97, 130, 263]) {
            let len = if dim % 4 == 0 { 1 + random.below(40) } else { 300 + dim };
            let mut arms = build(&generate(family, random, len, dim), dim, dim % 3 == 0);
            for scale in SCALES {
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
            let Index::Columns(columns) = &arms.index else {
                panic!("{len} x {dim} has no columns")
            };
            let best = columns.score(theta.groups(), &mut found);
            let expected = scores(&arms, &theta[..dim]);
            assert_eq!(found.as_flattened()[..len], expected, "{label}: {len} x {dim}");
            assert_eq!(best, expected.into_iter().fold(f64::MIN, f64::max), "{label}");
        }
    }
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
                (0..arms.active_rows().rows()).map(|_| 127 * random.below(3) as u8).collect();
            let before = arms.searcher.shortlist.hits;
            let (k, mask) = ([1, 1, 1, 4][round % 4], (round % 5 == 0).then_some(&mask[..]));
            assert_exact(&mut arms, &theta, k, mask, label);
            hits += arms.searcher.shortlist.hits.saturating_sub(before);
            if round % 37 == 0 {
                let mut leader = [0];
                arms.top_k(&theta, 1, Among::All, &mut leader, &mut Interrupt::never()).unwrap();
                arms.retire(&leader, &mut Interrupt::never()).unwrap();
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
    let random = &mut Random::from_number(4);
    for (dim, spread) in [(6, 0.0), (6, 1e-3), (100, 1e-3), (140, 1e-3)] {
        let first: Vec<f64> = (0..300 * dim).map(|_| 1.0 + spread * random.normal()).collect();
        let mut arms = build(&first, dim, false);
        for round in 0..400 {
            let scale = [1.0, 1e30, 1e-30][round % 3];
            let new: Vec<f64> = (0..dim)
                .map(|j| if j <= round / 60 { scale * random.normal() } else { 1.0 })
                .collect();
            arms.add(matrix(&new, dim), "features", &mut Interrupt::never()).unwrap();
            let thetas = normals(random, dim * if round % 50 == 0 { 9 } else { 1 });
            assert_exact(&mut arms, &thetas, 1 + round % 2, None, "growing");
        }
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

#[test]
fn long_rows_give_the_rows_of_a_scan_in_any_order_and_under_any_mask() {
    let random = &mut Random::from_number(11);
    for (label, family) in FAMILIES {
        let (len, dim) = (3000 + random.below(16), 96 + random.below(60));
        let (values, theta) = (generate(family, random, len, dim), normals(random, dim));
        let mut rows: Vec<_> = scores(&build(&values, dim, false), &theta)
            .into_iter()
            .zip(values.chunks(dim))
            .collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let sorted: Vec<f64> = rows.iter().flat_map(|(_, row)| *row).copied().collect();
        for mut arms in [build(&values, dim, true), build(&sorted, dim, false)] {
            for (k, share) in [(1, 1), (10, 1), (100, 2), (1, 3), (5, 40), (len, 1)] {
                let mask: Vec<u8> =
                    (0..len).map(|_| 255 * u8::from(random.below(share) == 0)).collect();
                assert_exact(&mut arms, &theta, k, Some(&mask), label);
            }
        }
    }
}

#[test]
fn more_long_rows_than_one_run_give_the_rows_of_a_scan() {
    let (random, dim) = (&mut Random::from_number(12), 96);
    let values: Vec<f64> = (0..170_001 * dim).map(|_| random.uniform()).collect();
    let mut arms = build(&values, dim, true);
    assert_exact(&mut arms, &normals(random, dim), 50, None, "uniform");
}

#[test]
fn many_directions_give_the_rows_of_a_scan() {
    let random = &mut Random::from_number(13);
    for (label, family) in FAMILIES {
        for (dim, count) in [(1, 8), (7, 9), (47, 270), (50, 16), (131, 25)] {
            // The codes are just large enough for panels.
            let len = 40_000 / (4 + dim / 2) + 1100 + random.below(16);
            let mut arms = build(&generate(family, random, len, dim), dim, dim % 2 == 0);
            // Equal weights come closest to overflowing the sums of 16 bits.
            let thetas: Vec<f64> = (0..count * dim)
                .map(|i| SCALES[i / dim % 6] * if i / dim % 5 == 0 { 1.0 } else { random.normal() })
                .collect();
            let mask: Vec<u8> = (0..len).map(|_| random.below(2) as u8).collect();
            assert_exact(&mut arms, &thetas, 1, None, label);
            assert_exact(&mut arms, &thetas, [1, 7][dim % 2], Some(&mask), label);
        }
    }
}

#[test]
fn candidates_are_ranked_in_place_as_a_set_of_them_would_be() {
    let (random, interrupt) = (&mut Random::from_number(14), &mut Interrupt::never());
    for (label, family) in FAMILIES {
        for (len, dim) in [(1, 3), (13, 9), (300, 20), (259, 101)] {
            let (mut values, mut theta) =
                (generate(family, random, len, dim), Aligned::zeros(dim).unwrap());
            theta[..dim].fill_with(|| random.normal());
            let (k, eligible) = (len.min(5), ActiveRows::new(len).eligible(Among::All).unwrap());
            let (mut expected, mut ranking) = (vec![0; k], Ranking::default());
            build(&values, dim, false)
                .top_k(&theta[..dim], k, Among::All, &mut expected, interrupt)
                .unwrap();
            ranking.start(k, Ties::Lowest).unwrap();
            rank_candidates(matrix(&values, dim), &theta, None, &eligible, &mut ranking, interrupt)
                .unwrap();
            let found: Vec<i64> =
                ranking.finish().unwrap().iter().map(|best| best.row.into()).collect();
            assert_eq!(found, expected, "{label}: {len} x {dim}");

            (values[len * dim - 1], theta[dim - 1]) = (f64::INFINITY, 0.0);
            let refused = rank_candidates(
                matrix(&values, dim),
                &theta,
                None,
                &eligible,
                &mut ranking,
                interrupt,
            );
            assert!(refused.unwrap_err().to_string().contains(&format!("row {}", len - 1)));
        }
    }
}
