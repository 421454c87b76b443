//! Every kernel that this processor has, against plain arithmetic and the portable kernel.

use std::array::from_fn;

use super::portable::Portable;
use super::{BLOCK, ByteCodes, Codes, FOUR_LIMIT, FOURS, Kernel, LANES, LineWeights, PANEL, Simd};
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
        simd.load(&simd.low_bytes(a).map(f64::from)),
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

#[test]
fn row_dots_are_exact_at_every_length_and_at_the_extremes() {
    let mut random = Random::from_number(3);
    for lines in [1, 2, 3, 7, 32] {
        for extreme in [None, Some(127), Some(-127)] {
            let codes: Vec<[u8; 64]> = (0..lines)
                .map(|_| from_fn(|_| extreme.map_or(random.bits() as u8, |_| 255)))
                .collect();
            let mut weight = || extreme.unwrap_or((random.bits() as i8).max(-127));
            let weights: Vec<_> =
                (0..lines).map(|_| LineWeights(from_fn(|_| from_fn(|_| weight())))).collect();
            let product = |i: usize| {
                let (line, byte, half) = (i / 128, i % 64, i / 64 % 2);
                i32::from(codes[line][byte] >> (4 * half) & 15)
                    * i32::from(weights[line].0[half][byte])
            };
            let expected: i32 = (0..128 * lines).map(product).sum();
            for kernel in Kernel::available() {
                let found = super::dispatch!(kernel, |simd| simd.row_dot(&codes, &weights));
                assert_eq!(found, expected, "{kernel:?} on {lines} lines");
            }
        }
    }
}

#[test]
fn byte_dots_take_any_weights_in_a_kernel_that_says_so() {
    let (codes, weights) = ([ByteCodes([[255; 64]; 2]); 512], [[[127; LANES]; PANEL]; 512]);
    for kernel in Kernel::available().into_iter().filter(|kernel| !kernel.limits_fours()) {
        let found = super::dispatch!(kernel, |simd| simd.byte_dots(&codes, &weights, &[0; PANEL]));
        assert_eq!(found, [[255 * 127 * 4096; BLOCK]; PANEL], "{kernel:?}");
    }
}

#[test]
fn byte_dots_neither_saturate_nor_wrap_at_the_limit_of_the_weights() {
    let mut random = Random::from_number(4);
    let half = (FOUR_LIMIT / 2) as i8;
    let fours = [
        [half, half, 0, 0],
        [-half, 0, -half, 0],
        [127, 1, -127, -1],
        [half / 2; 4],
        [5, -90, 33, 0],
    ];
    for groups in [1, 2, 5, 512] {
        for is_extreme in [false, true] {
            let mut byte = || if is_extreme { 255 } else { random.bits() as u8 };
            let codes: Vec<_> =
                (0..groups).map(|_| ByteCodes(from_fn(|_| from_fn(|_| byte())))).collect();
            let mut weights = vec![[[0; LANES]; PANEL]; groups];
            for weights in weights.as_flattened_mut() {
                for places in FOURS {
                    let (four, turn) = (fours[random.below(fours.len())], random.below(4));
                    (0..4).for_each(|j| weights[places[j]] = four[(j + turn) % 4]);
                }
            }
            let start: [i32; PANEL] = from_fn(|_| random.bits() as i16 as i32);
            let expected: [[i32; BLOCK]; PANEL] = from_fn(|lane| {
                from_fn(|arm| {
                    let code = |j: usize| i32::from(codes[j / 8].0[j % 8 / 4][4 * arm + j % 4]);
                    let product = |j: usize| code(j) * i32::from(weights[j / 8][lane][j % 8]);
                    start[lane] + (0..8 * groups).map(product).sum::<i32>()
                })
            });
            for kernel in Kernel::available() {
                let found =
                    super::dispatch!(kernel, |simd| simd.byte_dots(&codes, &weights, &start));
                assert_eq!(found, expected, "{kernel:?} on {groups} groups");
            }
        }
    }
}

#[test]
fn nonzero_bytes_sees_every_value_in_every_place() {
    for shift in 0..256 {
        let bytes: [u8; 64] = from_fn(|i| if (i + shift) % 3 == 0 { 0 } else { (i + shift) as u8 });
        let expected = (0..64).map(|i| u64::from(bytes[i] != 0) << i).sum::<u64>();
        for kernel in Kernel::available() {
            assert_eq!(super::dispatch!(kernel, |simd| simd.nonzero_bytes(&bytes)), expected);
        }
    }
}

#[test]
fn arithmetic_on_bounds_is_that_of_each_lane_and_passes_over_nan() {
    let mut random = Random::from_number(5);
    let [mut a, b]: [[f32; BLOCK]; 2] = from_fn(|_| from_fn(|_| random.normal() as f32));
    let dots: [i32; BLOCK] = from_fn(|_| random.bits() as i32);
    for kernel in Kernel::available() {
        a[3] = 1.0;
        let scaled = super::dispatch!(kernel, |simd| simd.scale_dots(dots, a));
        assert_eq!(scaled, from_fn(|i| dots[i] as f32 * a[i]), "{kernel:?}");
        let sums = super::dispatch!(kernel, |simd| simd.add_scaled(a, 0.3, b));
        assert_eq!(sums, from_fn(|i| a[i] + 0.3 * b[i]), "{kernel:?}");
        a[3] = f32::NAN;
        let larger = super::dispatch!(kernel, |simd| simd.larger(a, b));
        assert_eq!(larger, from_fn(|i| a[i].max(b[i])), "{kernel:?}");
    }
}
