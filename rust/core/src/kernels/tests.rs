//! Every kernel that this processor has, against plain arithmetic and the portable kernel.

use std::array::from_fn;

use super::portable::Portable;
use super::{BLOCK, Codes, Kernel, LANES, Simd};
use crate::Random;

/// The bits that every exactly rounded method gives for these inputs.
#[inline(always)]
fn exercise<S: Simd>(simd: S, inputs: &[[f64; LANES]; LANES]) -> Vec<[u64; LANES]> {
    let vectors = inputs.map(|input| simd.load(&input));
    let [a, b, ..] = vectors;
    let results = [
        simd.add(a, b),
        simd.sub(a, b),
        simd.mul(a, b),
        simd.max(a, b),
        simd.widen(&inputs[2].map(|x| x as f32)),
        simd.splat(simd.sum(a)),
        simd.sums(vectors),
    ];
    results.iter().map(|&result| simd.array(result).map(f64::to_bits)).collect()
}

#[test]
fn arithmetic_rounds_as_in_the_portable_kernel() {
    let mut random = Random::from_number(0);
    for _ in 0..2000 {
        let inputs = from_fn(|_| from_fn(|_| random.normal() * (10.0 * random.normal()).exp()));
        for kernel in Kernel::available() {
            let found = super::dispatch!(kernel, |simd| exercise(simd, &inputs));
            assert_eq!(found, exercise(Portable, &inputs), "{kernel:?}");
        }
    }
}

#[test]
fn mul_add_is_exact_on_small_integers() {
    let a = from_fn(|i| i as f64);
    for kernel in Kernel::available() {
        let found = super::dispatch!(kernel, |simd| {
            simd.array(simd.mul_add(simd.load(&a), simd.splat(3.0), simd.splat(1.0)))
        });
        assert_eq!(found, a.map(|a| 3.0 * a + 1.0), "{kernel:?}");
    }
}

#[test]
fn reaching_marks_the_values_from_the_floor_up() {
    let mut random = Random::from_number(1);
    for _ in 0..500 {
        let values: [f32; BLOCK] = from_fn(|_| [-1.0, 0.0, 1.0, f32::INFINITY][random.below(4)]);
        let floor = [f32::NEG_INFINITY, 0.0, 0.5][random.below(3)];
        let expected = (0..BLOCK).filter(|&i| values[i] >= floor).map(|i| 1 << i).sum::<u16>();
        for kernel in Kernel::available() {
            let found = super::dispatch!(kernel, |simd| simd.reaching(&values, floor));
            assert_eq!(found, expected, "{kernel:?}");
        }
    }
}

#[test]
fn any_reaches_sees_every_lane() {
    for (lane, kernel) in
        (0..LANES).flat_map(|lane| Kernel::available().into_iter().map(move |k| (lane, k)))
    {
        let values = from_fn(|i| f64::from(i == lane));
        assert!(super::dispatch!(kernel, |simd| simd.any_reaches(&values, 1.0)), "{kernel:?}");
        assert!(!super::dispatch!(kernel, |simd| simd.any_reaches(&values, 1.5)), "{kernel:?}");
    }
}

#[test]
fn code_dots_are_exact_at_every_length_and_at_the_extremes() {
    let mut random = Random::from_number(2);
    for groups in (1..=20).chain([512]) {
        for extreme in [None, Some(127), Some(-127)] {
            let mut byte = |fixed: Option<u8>| fixed.unwrap_or_else(|| random.bits() as u8);
            let codes: Vec<_> =
                (0..groups).map(|_| Codes(from_fn(|_| byte(extreme.map(|_| 255))))).collect();
            let weights: Vec<[i8; LANES]> = (0..groups)
                .map(|_| from_fn(|_| extreme.unwrap_or((byte(None) as i8).max(-127))))
                .collect();
            let expected: [i32; BLOCK] = from_fn(|arm| {
                let code = |j: usize| codes[j / 8].0[4 * arm + j % 4] >> (j % 8 / 4 * 4) & 15;
                let products = weights.as_flattened().iter().enumerate();
                products.map(|(j, &weight)| i32::from(code(j)) * i32::from(weight)).sum()
            });
            for kernel in Kernel::available() {
                let found = super::dispatch!(kernel, |simd| simd.code_dots(&codes, &weights));
                assert_eq!(found, expected, "{kernel:?} on {groups} groups");
            }
        }
    }
}
