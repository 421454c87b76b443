//! Sets that grow, shrink and share their memory.

use super::*;
use crate::Error;

fn values(arms: &ArmSet) -> Vec<f64> {
    let Values::F64(values) = arms.rows().unwrap().values() else { panic!("expected float64") };
    values.to_vec()
}

fn address(arms: &ArmSet, row: usize) -> *const f64 {
    let (rows, row) = arms.locate(row);
    let Values::F64(values) = rows.values() else { panic!("expected float64") };
    &values[row * rows.dim()]
}

#[test]
fn snapshots_that_grow_and_shrink_apart_each_keep_their_own_rows() {
    let (random, interrupt) = (&mut Random::from_number(16), &mut Interrupt::never());
    for ((label, family), dim) in
        [(FAMILIES[0], 5), (FAMILIES[7], 3), (FAMILIES[0], 99), (FAMILIES[11], 90)]
    {
        let first = generate(family, random, 700, dim);
        let mut sets = vec![(build(&first, dim, false), first, vec![true; 700])];
        for _ in 0..250 {
            let which = random.below(sets.len());
            let (arms, expected, active) = &mut sets[which];
            let (count, action) = ([1, 3, 17, 150][random.below(4)], random.below(10));
            match action {
                0..4 => {
                    let new = generate(family, random, count, dim);
                    add(arms, &new);
                    expected.extend(new);
                    active.resize(active.len() + count, true);
                }
                4..7 => {
                    let rows: Vec<i64> =
                        (0..3 * count).map(|_| 1 + random.below(active.len() - 1) as i64).collect();
                    arms.retire(&rows, interrupt).unwrap();
                    rows.iter().for_each(|&row| active[row as usize] = false);
                }
                7 => {
                    let mut spoilt = generate(family, random, count, dim);
                    spoilt[count * dim - 1] = f64::NAN;
                    assert!(arms.add(matrix(&spoilt, dim), "features", interrupt).is_err());
                }
                8 => assert_eq!(&values(arms), expected, "{label}"),
                _ => {}
            }
            assert_eq!(&arms.active_rows().flags().unwrap(), active, "{label}");
            let mask: Vec<u8> =
                (0..active.len()).map(|row| (row % (1 + count) == 0).into()).collect();
            let thetas = normals(random, dim * if action == 0 { 8 } else { 1 });
            assert_exact(arms, &thetas, 1 + action % 3, (action % 2 == 1).then_some(&mask), label);
            if action == 9 {
                let twin = (arms.snapshot(), expected.clone(), active.clone());
                sets.truncate(3);
                sets.insert(0, twin);
            }
        }
        sets.iter().for_each(|(arms, expected, _)| assert_eq!(&values(arms), expected, "{label}"));
    }
}

#[test]
fn neither_of_two_sets_that_share_rows_moves_them_to_add_more() {
    let random = &mut Random::from_number(17);
    let mut one = build(&normals(random, 4000 * 3), 3, false);
    let (mut other, before) = (one.snapshot(), address(&one, 0));
    for _ in 0..500 {
        add(&mut one, &normals(random, 3));
        add(&mut other, &normals(random, 3));
    }
    assert_eq!([address(&one, 0), address(&other, 0)], [before; 2]);
}

#[test]
fn an_interrupted_add_leaves_the_set_as_it_was() {
    let (random, dim) = (&mut Random::from_number(18), 128);
    let mut arms = build(&normals(random, 40_000 * dim), dim, true);
    // Copying these stays under the work between two polls, and coding them passes it.
    let (new, stop) = (vec![9.0; 39_000 * dim], &mut || true);
    let outcome = arms.add(matrix(&new, dim), "features", &mut Interrupt::new(stop));
    assert_eq!(outcome, Err(Error::Interrupted));
    add(&mut arms, &normals(random, 40 * dim));
    assert_exact(&mut arms, &vec![1.0; dim], 3, None, "interrupted");
    assert_eq!(arms.rows().unwrap().len(), 40_040);
}

#[test]
fn a_set_that_turns_over_searches_few_more_rows_than_are_active() {
    let (random, interrupt, dim) = (&mut Random::from_number(19), &mut Interrupt::never(), 4);
    for live in [1, 100, 400] {
        let (mut arms, mut best) = (build(&normals(random, live * dim), dim, false), [0]);
        for _ in 0..3000 {
            let theta = normals(random, dim);
            add(&mut arms, &normals(random, dim));
            arms.top_k(&theta, 1, Among::All, &mut best, interrupt).unwrap();
            arms.retire(&best, interrupt).unwrap();
            assert!(arms.searched_rows() <= live + (live / 2).max(64));
        }
        assert_exact(&mut arms, &normals(random, 9 * dim), 2, None, "turning over");
    }
}

#[test]
fn a_random_pick_is_the_same_however_the_rows_came_to_be_retired() {
    let (random, interrupt) = (&mut Random::from_number(20), &mut Interrupt::never());
    let first = normals(random, 5000);
    for kept in [2, 50] {
        let retired: Vec<i64> = (0..5000).filter(|row| row % kept != 0).collect();
        let (mut at_once, mut by_turns) = (build(&first, 1, false), build(&first, 1, false));
        at_once.retire(&retired, interrupt).unwrap();
        retired.iter().for_each(|&row| by_turns.retire(&[row], interrupt).unwrap());
        assert_ne!(at_once.searched_rows(), by_turns.searched_rows());
        let picks = [at_once, by_turns].map(|arms| {
            let (eligible, random) =
                (arms.active_rows().eligible(Among::All).unwrap(), &mut Random::from_number(0));
            (0..2000).map(|_| eligible.pick(random)).collect::<Vec<_>>()
        });
        assert_eq!(picks[0], picks[1]);
        assert!(picks[0].iter().all(|&row| i64::from(row) % kept == 0));
        assert!(kept == 2 || (0..5000).step_by(50).all(|row| picks[0].contains(&row)));
    }
}
