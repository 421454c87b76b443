//! Plain Rust: the definition that the other kernels are tested against.

use std::array::from_fn;

use super::{BLOCK, Codes, LANES, Simd};

#[derive(Debug, Clone, Copy)]
pub struct Portable;

type Vector = [f64; LANES];

impl Simd for Portable {
    type Vector = Vector;

    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Vector {
        [value; LANES]
    }

    #[inline(always)]
    fn load(self, values: &[f64; LANES]) -> Vector {
        *values
    }

    #[inline(always)]
    fn widen(self, values: &[f32; LANES]) -> Vector {
        from_fn(|i| values[i].into())
    }

    #[inline(always)]
    fn array(self, a: Vector) -> [f64; LANES] {
        a
    }

    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn sub(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| a[i] - b[i])
    }

    #[inline(always)]
    fn mul(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        from_fn(|i| a[i] * b[i] + c[i])
    }

    #[inline(always)]
    fn max(self, a: Vector, b: Vector) -> Vector {
        from_fn(|i| if a[i] > b[i] { a[i] } else { b[i] })
    }

    #[inline(always)]
    fn sums(self, vectors: [Vector; LANES]) -> Vector {
        from_fn(|i| self.sum(vectors[i]))
    }

    #[inline(always)]
    fn reaching(self, values: &[f32; BLOCK], floor: f32) -> u16 {
        (0..BLOCK).fold(0, |bits, i| bits | u16::from(values[i] >= floor) << i)
    }

    #[inline(always)]
    fn code_dots(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK] {
        let mut dots = [0; BLOCK];
        // Sixteen products of at most 15 × 127 fit in 16 bits.
        for (codes, weights) in codes.chunks(8).zip(weights.chunks(8)) {
            let mut partial = [[0i16; 8]; BLOCK / 2];
            for (codes, weights) in codes.iter().zip(weights) {
                let low: [i16; 8] = from_fn(|j| weights[j % 4].into());
                let high: [i16; 8] = from_fn(|j| weights[4 + j % 4].into());
                for (partial, bytes) in partial.iter_mut().zip(codes.0.as_chunks::<8>().0) {
                    let bytes = bytes.map(i16::from);
                    *partial = from_fn(|j| {
                        partial[j] + (bytes[j] & 15) * low[j] + (bytes[j] >> 4) * high[j]
                    });
                }
            }
            for (dot, partial) in dots.iter_mut().zip(partial.as_flattened().as_chunks::<4>().0) {
                *dot += partial.iter().map(|&sum| i32::from(sum)).sum::<i32>();
            }
        }
        dots
    }
}
