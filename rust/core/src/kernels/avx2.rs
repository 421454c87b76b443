//! AVX2 with FMA. A vector is two registers.
//!
//! Safety, for every block below: a token exists only after `detect` found the instructions, and
//! each load reads through a reference to exactly as many bytes.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{AHEAD, BLOCK, ByteCodes, Codes, LANES, LineWeights, PANEL, Simd};

#[derive(Debug, Clone, Copy)]
pub struct Avx2(());

type Vector = [__m256d; 2];
type Floats = [__m256; 2];

/// Eight weights as two words. Read one by one, each goes from memory straight into every lane.
#[inline(always)]
pub(super) fn words(weights: &[i8; LANES]) -> [i32; 2] {
    let first = weights.as_ptr().cast::<i32>();
    unsafe { [first.read_unaligned(), first.add(1).read_unaligned()] }
}

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt");
        found.then_some(Self(()))
    }

    /// Up to four lines add sixteen products of at most 15 × 127 to a lane, which fit in 16 bits.
    #[inline(always)]
    fn add_code_dots(self, codes: &[Codes], weights: &[[i8; LANES]], dots: &mut [__m256i; 2]) {
        unsafe {
            let (nibble, ones) = (_mm256_set1_epi8(15), _mm256_set1_epi16(1));
            let mut partial = [_mm256_setzero_si256(); 2];
            for (codes, weights) in codes.iter().zip(weights) {
                self.prefetch(std::slice::from_ref(codes), AHEAD);
                let [for_low, for_high] = words(weights);
                let halves: [__m256i; 2] = transmute(codes.0);
                for (partial, bytes) in partial.iter_mut().zip(halves) {
                    let low = _mm256_and_si256(bytes, nibble);
                    let high = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble);
                    let low = _mm256_maddubs_epi16(low, _mm256_set1_epi32(for_low));
                    let high = _mm256_maddubs_epi16(high, _mm256_set1_epi32(for_high));
                    *partial = _mm256_add_epi16(*partial, _mm256_add_epi16(low, high));
                }
            }
            for (dots, partial) in dots.iter_mut().zip(partial) {
                *dots = _mm256_add_epi32(*dots, _mm256_madd_epi16(partial, ones));
            }
        }
    }

    /// The sums of four registers.
    #[inline(always)]
    fn sums_of_four(self, a: __m256d, b: __m256d, c: __m256d, d: __m256d) -> __m256d {
        unsafe {
            let ab = _mm256_add_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let cd = _mm256_add_pd(_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            _mm256_add_pd(_mm256_permute2f128_pd::<0x21>(ab, cd), _mm256_blend_pd::<0b1100>(ab, cd))
        }
    }
}

impl Simd for Avx2 {
    type Vector = Vector;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi1,popcnt")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Vector {
        unsafe { [_mm256_set1_pd(value); 2] }
    }

    #[inline(always)]
    fn load(self, values: &[f64; LANES]) -> Vector {
        unsafe { [_mm256_loadu_pd(values.as_ptr()), _mm256_loadu_pd(values[4..].as_ptr())] }
    }

    #[inline(always)]
    fn widen(self, values: &[f32; LANES]) -> Vector {
        unsafe {
            let (low, high) = (_mm_loadu_ps(values.as_ptr()), _mm_loadu_ps(values[4..].as_ptr()));
            [_mm256_cvtps_pd(low), _mm256_cvtps_pd(high)]
        }
    }

    #[inline(always)]
    fn array(self, a: Vector) -> [f64; LANES] {
        unsafe { transmute(a) }
    }

    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        unsafe { [_mm256_add_pd(a[0], b[0]), _mm256_add_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn sub(self, a: Vector, b: Vector) -> Vector {
        unsafe { [_mm256_sub_pd(a[0], b[0]), _mm256_sub_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn mul(self, a: Vector, b: Vector) -> Vector {
        unsafe { [_mm256_mul_pd(a[0], b[0]), _mm256_mul_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn mul_add(self, a: Vector, b: Vector, c: Vector) -> Vector {
        unsafe { [_mm256_fmadd_pd(a[0], b[0], c[0]), _mm256_fmadd_pd(a[1], b[1], c[1])] }
    }

    #[inline(always)]
    fn max(self, a: Vector, b: Vector) -> Vector {
        unsafe { [_mm256_max_pd(a[0], b[0]), _mm256_max_pd(a[1], b[1])] }
    }

    #[inline(always)]
    fn sums(self, [a, b, c, d, e, f, g, h]: [Vector; LANES]) -> Vector {
        self.add(
            [self.sums_of_four(a[0], b[0], c[0], d[0]), self.sums_of_four(e[0], f[0], g[0], h[0])],
            [self.sums_of_four(a[1], b[1], c[1], d[1]), self.sums_of_four(e[1], f[1], g[1], h[1])],
        )
    }

    #[inline(always)]
    fn reaching(self, values: &[f32; BLOCK], floor: f32) -> u16 {
        unsafe {
            let floor = _mm256_set1_ps(floor);
            let low = _mm256_cmp_ps::<_CMP_GE_OQ>(_mm256_loadu_ps(values.as_ptr()), floor);
            let high = _mm256_cmp_ps::<_CMP_GE_OQ>(_mm256_loadu_ps(values[8..].as_ptr()), floor);
            (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16
        }
    }

    #[inline(always)]
    fn scale_dots(self, dots: [i32; BLOCK], steps: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let dots: [__m256i; 2] = transmute(dots);
            let steps: Floats = transmute(steps);
            let low = _mm256_mul_ps(_mm256_cvtepi32_ps(dots[0]), steps[0]);
            transmute([low, _mm256_mul_ps(_mm256_cvtepi32_ps(dots[1]), steps[1])])
        }
    }

    #[inline(always)]
    fn add_scaled(self, sums: [f32; BLOCK], factor: f32, terms: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let [sums, terms]: [Floats; 2] = transmute([sums, terms]);
            let factor = _mm256_set1_ps(factor);
            let low = _mm256_add_ps(sums[0], _mm256_mul_ps(factor, terms[0]));
            transmute([low, _mm256_add_ps(sums[1], _mm256_mul_ps(factor, terms[1]))])
        }
    }

    #[inline(always)]
    fn larger(self, a: [f32; BLOCK], b: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let [a, b]: [Floats; 2] = transmute([a, b]);
            transmute([_mm256_max_ps(a[0], b[0]), _mm256_max_ps(a[1], b[1])])
        }
    }

    #[inline(always)]
    fn low_bytes(self, [a, b]: Vector) -> [u8; LANES] {
        // Each 128 bits send their bytes 0 and 8 to a pair of places of their own, and clear the rest.
        let to = |pair: u32| !(0xF7FF_i64 << (16 * pair));
        unsafe {
            let a = _mm256_shuffle_epi8(
                _mm256_castpd_si256(a),
                _mm256_set_epi64x(-1, to(1), -1, to(0)),
            );
            let b = _mm256_shuffle_epi8(
                _mm256_castpd_si256(b),
                _mm256_set_epi64x(-1, to(3), -1, to(2)),
            );
            let [low, high]: [__m128i; 2] = transmute(_mm256_or_si256(a, b));
            _mm_cvtsi128_si64(_mm_or_si128(low, high)).to_le_bytes()
        }
    }

    #[inline(always)]
    fn nonzero_bytes(self, bytes: &[u8; 64]) -> u64 {
        unsafe {
            let ([low, high], zero) =
                (transmute::<[u8; 64], [__m256i; 2]>(*bytes), _mm256_setzero_si256());
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, zero)) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, zero)) as u32;
            !(u64::from(high) << 32 | u64::from(low))
        }
    }

    #[inline(always)]
    fn any_reaches(self, values: &[f64; LANES], floor: f64) -> bool {
        unsafe {
            let ([low, high], floor) = (self.load(values), _mm256_set1_pd(floor));
            let low = _mm256_cmp_pd::<_CMP_GE_OQ>(low, floor);
            _mm256_movemask_pd(_mm256_or_pd(low, _mm256_cmp_pd::<_CMP_GE_OQ>(high, floor))) != 0
        }
    }

    #[inline(always)]
    fn code_dots(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK] {
        let ((fours, rest), (weights, rest_weights)) =
            (codes.as_chunks::<4>(), weights.as_chunks::<4>());
        let mut dots = unsafe { [_mm256_setzero_si256(); 2] };
        for (codes, weights) in fours.iter().zip(weights) {
            self.add_code_dots(codes, weights, &mut dots);
        }
        if !rest.is_empty() {
            self.add_code_dots(rest, rest_weights, &mut dots);
        }
        unsafe { transmute(dots) }
    }

    #[inline(always)]
    fn row_dot(self, codes: &[[u8; 64]], weights: &[LineWeights]) -> i32 {
        unsafe {
            let (nibble, ones) = (_mm256_set1_epi8(15), _mm256_set1_epi16(1));
            let mut dots = _mm256_setzero_si256();
            for (&codes, weights) in codes.iter().zip(weights) {
                let halves: [__m256i; 2] = transmute(codes);
                let [for_low, for_high]: [[__m256i; 2]; 2] = transmute(weights.0);
                let mut partial = _mm256_setzero_si256();
                for half in 0..2 {
                    let low = _mm256_and_si256(halves[half], nibble);
                    let high = _mm256_and_si256(_mm256_srli_epi16::<4>(halves[half]), nibble);
                    let low = _mm256_maddubs_epi16(low, for_low[half]);
                    let high = _mm256_maddubs_epi16(high, for_high[half]);
                    partial = _mm256_add_epi16(partial, _mm256_add_epi16(low, high));
                }
                dots = _mm256_add_epi32(dots, _mm256_madd_epi16(partial, ones));
            }
            transmute::<__m256i, [i32; 8]>(dots).iter().sum()
        }
    }

    #[inline(always)]
    fn byte_dots(
        self,
        codes: &[ByteCodes],
        weights: &[[[i8; LANES]; PANEL]],
        start: &[i32; PANEL],
    ) -> [[i32; BLOCK]; PANEL] {
        // As many directions as leave registers for the codes. Each weight serves all the arms,
        // since spreading it over a register takes a unit that could be adding.
        const SOME: usize = 4;
        unsafe {
            let (mut all, ones) = ([[_mm256_setzero_si256(); 2]; PANEL], _mm256_set1_epi16(1));
            for part in 0..PANEL / SOME {
                let mut dots = [[_mm256_setzero_si256(); 2]; SOME];
                for i in 0..SOME {
                    dots[i] = [_mm256_set1_epi32(start[part * SOME + i]); 2];
                }
                for (codes, weights) in codes.iter().zip(weights) {
                    let [low, high]: &[[__m256i; 2]; 2] = transmute(codes);
                    for (i, dots) in dots.iter_mut().enumerate() {
                        let [for_low, for_high] = words(&weights[part * SOME + i]);
                        for side in 0..2 {
                            let low = _mm256_maddubs_epi16(low[side], _mm256_set1_epi32(for_low));
                            let high =
                                _mm256_maddubs_epi16(high[side], _mm256_set1_epi32(for_high));
                            let sums = _mm256_madd_epi16(_mm256_add_epi16(low, high), ones);
                            dots[side] = _mm256_add_epi32(dots[side], sums);
                        }
                    }
                }
                all.as_chunks_mut().0[part] = dots;
            }
            transmute(all)
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, values: &[T], index: usize) {
        // A prefetch never faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast()) }
    }
}
