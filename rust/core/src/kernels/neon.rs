//! NEON on 64-bit Arm. A vector is four registers.
//!
//! Safety, for every block below: a token exists only after `detect` found the instructions, and
//! each load reads through a reference to exactly as many bytes.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use super::{BLOCK, Codes, LANES, Simd};

#[derive(Debug, Clone, Copy)]
pub struct Neon(());

type Vector = [float64x2_t; 4];

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    type Vector = Vector;

    /// NEON is part of the baseline on this architecture, so there is nothing to enable.
    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Vector {
        unsafe { [vdupq_n_f64(value); 4] }
    }

    #[inline(always)]
    fn load(self, values: &[f64; LANES]) -> Vector {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn widen(self, values: &[f32; LANES]) -> Vector {
        from_fn(|i| unsafe { vcvt_f64_f32(vld1_f32(values[2 * i..].as_ptr())) })
    }

    #[inline(always)]
    fn array(self, a: Vector) -> [f64; LANES] {
        unsafe { transmute(a) }
    }

    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| unsafe { vaddq_f64(a[i], b[i]) })
    }

    #[inline(always)]
    fn sub(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| unsafe { vsubq_f64(a[i], b[i]) })
    }

    #[inline(always)]
    fn mul(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| unsafe { vmulq_f64(a[i], b[i]) })
    }

    #[inline(always)]
    fn mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        from_fn(|i| unsafe { vfmaq_f64(c[i], a[i], b[i]) })
    }

    #[inline(always)]
    fn max(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| unsafe { vmaxq_f64(a[i], b[i]) })
    }

    #[inline(always)]
    fn sums(self, vectors: [Vector; LANES]) -> Vector {
        let halves =
            vectors.map(|[a, b, c, d]| unsafe { vpaddq_f64(vpaddq_f64(a, b), vpaddq_f64(c, d)) });
        from_fn(|i| unsafe { vpaddq_f64(halves[2 * i], halves[2 * i + 1]) })
    }

    #[inline(always)]
    fn reaching(self, values: &[f32; BLOCK], floor: f32) -> u16 {
        const BITS: [u32; 4] = [1, 2, 4, 8];
        unsafe {
            let mut bits = vdupq_n_u32(0);
            for four in values.as_chunks::<4>().0.iter().rev() {
                let reached = vcgeq_f32(vld1q_f32(four.as_ptr()), vdupq_n_f32(floor));
                bits = vsliq_n_u32::<4>(vandq_u32(reached, vld1q_u32(BITS.as_ptr())), bits);
            }
            vaddvq_u32(bits) as u16
        }
    }

    #[inline(always)]
    fn code_dots(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK] {
        unsafe {
            let mut dots = [vdupq_n_s32(0); 4];
            // Eight lines add sixteen products of at most 15 × 127 to a lane, which fit in 16 bits.
            for (codes, weights) in codes.chunks(8).zip(weights.chunks(8)) {
                let mut partial = [[vdupq_n_s16(0); 2]; 4];
                for (codes, &weights) in codes.iter().zip(weights) {
                    let words: [i32; 2] = transmute(weights);
                    let weights = words.map(|word| vreinterpretq_s8_s32(vdupq_n_s32(word)));
                    let quarters: [uint8x16_t; 4] = transmute(codes.0);
                    for ([first, second], bytes) in partial.iter_mut().zip(quarters) {
                        let nibbles = [vandq_u8(bytes, vdupq_n_u8(15)), vshrq_n_u8::<4>(bytes)];
                        for (nibbles, weights) in nibbles.into_iter().zip(weights) {
                            let nibbles = vreinterpretq_s8_u8(nibbles);
                            *first = vmlal_s8(*first, vget_low_s8(nibbles), vget_low_s8(weights));
                            *second = vmlal_high_s8(*second, nibbles, weights);
                        }
                    }
                }
                for (dots, [first, second]) in dots.iter_mut().zip(partial) {
                    *dots = vaddq_s32(*dots, vpaddq_s32(vpaddlq_s16(first), vpaddlq_s16(second)));
                }
            }
            transmute(dots)
        }
    }
}
