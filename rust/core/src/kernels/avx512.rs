//! AVX-512, with or without the VNNI integer dot product. A vector is one register.
//!
//! Safety, for every block below: a token exists only after `detect` found the instructions, and
//! each load reads through a reference to exactly as many bytes.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::avx2::{Avx2, words};
use super::{AHEAD, BLOCK, ByteCodes, Codes, LANES, LineWeights, PANEL, Simd};

#[derive(Debug, Clone, Copy)]
pub struct Avx512<const VNNI: bool>(Avx2);

impl<const VNNI: bool> Avx512<VNNI> {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && (!VNNI || is_x86_feature_detected!("avx512vnni"));
        Avx2::detect().filter(|_| found).map(Self)
    }

    /// [`Simd::code_dots`] without VNNI.
    #[inline(always)]
    fn code_dots_by_pairs(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK] {
        unsafe {
            let (nibble, ones) = (_mm512_set1_epi8(15), _mm512_set1_epi16(1));
            let mut dots = _mm512_setzero_si512();
            // Four lines add sixteen products of at most 15 × 127 to a lane, which fit in 16 bits.
            for (codes, weights) in codes.chunks(4).zip(weights.chunks(4)) {
                let mut partial = _mm512_setzero_si512();
                for (codes, weights) in codes.iter().zip(weights) {
                    self.prefetch(std::slice::from_ref(codes), AHEAD);
                    let ([for_low, for_high], bytes) =
                        (words(weights), transmute::<[u8; 64], __m512i>(codes.0));
                    let low = _mm512_and_si512(bytes, nibble);
                    let high = _mm512_and_si512(_mm512_srli_epi16::<4>(bytes), nibble);
                    let low = _mm512_maddubs_epi16(low, _mm512_set1_epi32(for_low));
                    let high = _mm512_maddubs_epi16(high, _mm512_set1_epi32(for_high));
                    partial = _mm512_add_epi16(partial, _mm512_add_epi16(low, high));
                }
                dots = _mm512_add_epi32(dots, _mm512_madd_epi16(partial, ones));
            }
            transmute(dots)
        }
    }

    /// Adds neighbouring lanes, and interleaves the results for `a` and `b`.
    #[inline(always)]
    fn fold_lanes(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { _mm512_add_pd(_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)) }
    }

    /// Adds neighbouring pairs of lanes, and puts the results for `a` before those for `b`.
    #[inline(always)]
    fn fold_pairs(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe {
            _mm512_add_pd(_mm512_shuffle_f64x2::<0x88>(a, b), _mm512_shuffle_f64x2::<0xDD>(a, b))
        }
    }
}

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    type Vector = __m512d;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,popcnt")]
        fn plain<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi1,popcnt")]
        fn vnni<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        unsafe { if VNNI { vnni(body) } else { plain(body) } }
    }

    #[inline(always)]
    fn splat(self, value: f64) -> __m512d {
        unsafe { _mm512_set1_pd(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f64; LANES]) -> __m512d {
        unsafe { _mm512_loadu_pd(values.as_ptr()) }
    }

    #[inline(always)]
    fn widen(self, values: &[f32; LANES]) -> __m512d {
        unsafe { _mm512_cvtps_pd(_mm256_loadu_ps(values.as_ptr())) }
    }

    #[inline(always)]
    fn array(self, a: __m512d) -> [f64; LANES] {
        unsafe { transmute(a) }
    }

    #[inline(always)]
    fn add(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { _mm512_add_pd(a, b) }
    }

    #[inline(always)]
    fn sub(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { _mm512_sub_pd(a, b) }
    }

    #[inline(always)]
    fn mul(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { _mm512_mul_pd(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512d, b: __m512d, c: __m512d) -> __m512d {
        unsafe { _mm512_fmadd_pd(a, b, c) }
    }

    #[inline(always)]
    fn max(self, a: __m512d, b: __m512d) -> __m512d {
        unsafe { _mm512_max_pd(a, b) }
    }

    #[inline(always)]
    fn sums(self, [a, b, c, d, e, f, g, h]: [__m512d; LANES]) -> __m512d {
        let first = self.fold_pairs(self.fold_lanes(a, b), self.fold_lanes(c, d));
        let second = self.fold_pairs(self.fold_lanes(e, f), self.fold_lanes(g, h));
        self.fold_pairs(first, second)
    }

    #[inline(always)]
    fn reaching(self, values: &[f32; BLOCK], floor: f32) -> u16 {
        unsafe {
            _mm512_cmp_ps_mask::<_CMP_GE_OQ>(
                _mm512_loadu_ps(values.as_ptr()),
                _mm512_set1_ps(floor),
            )
        }
    }

    #[inline(always)]
    fn scale_dots(self, dots: [i32; BLOCK], steps: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let dots: __m512i = transmute(dots);
            let steps: __m512 = transmute(steps);
            transmute(_mm512_mul_ps(_mm512_cvtepi32_ps(dots), steps))
        }
    }

    #[inline(always)]
    fn add_scaled(self, sums: [f32; BLOCK], factor: f32, terms: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let [sums, terms]: [__m512; 2] = transmute([sums, terms]);
            transmute(_mm512_add_ps(sums, _mm512_mul_ps(_mm512_set1_ps(factor), terms)))
        }
    }

    #[inline(always)]
    fn larger(self, a: [f32; BLOCK], b: [f32; BLOCK]) -> [f32; BLOCK] {
        unsafe {
            let [a, b]: [__m512; 2] = transmute([a, b]);
            transmute(_mm512_max_ps(a, b))
        }
    }

    #[inline(always)]
    fn low_bytes(self, a: __m512d) -> [u8; LANES] {
        unsafe { _mm_cvtsi128_si64(_mm512_cvtepi64_epi8(_mm512_castpd_si512(a))).to_le_bytes() }
    }

    #[inline(always)]
    fn nonzero_bytes(self, bytes: &[u8; 64]) -> u64 {
        self.0.nonzero_bytes(bytes)
    }

    #[inline(always)]
    fn any_reaches(self, values: &[f64; LANES], floor: f64) -> bool {
        self.0.any_reaches(values, floor)
    }

    #[inline(always)]
    fn code_dots(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK] {
        if !VNNI {
            return self.code_dots_by_pairs(codes, weights);
        }
        unsafe {
            let nibble = _mm512_set1_epi8(15);
            let (mut low, mut high) = (_mm512_setzero_si512(), _mm512_setzero_si512());
            for (codes, weights) in codes.iter().zip(weights) {
                self.prefetch(std::slice::from_ref(codes), AHEAD);
                let [for_low, for_high] = words(weights);
                let bytes: __m512i = transmute(codes.0);
                // The high halves stay in place, and their sum is shifted once at the end.
                let lows = _mm512_and_si512(nibble, bytes);
                let highs = _mm512_andnot_si512(nibble, bytes);
                low = _mm512_dpbusd_epi32(low, lows, _mm512_set1_epi32(for_low));
                high = _mm512_dpbusd_epi32(high, highs, _mm512_set1_epi32(for_high));
            }
            transmute(_mm512_add_epi32(low, _mm512_srai_epi32::<4>(high)))
        }
    }

    #[inline(always)]
    fn row_dot(self, codes: &[[u8; 64]], weights: &[LineWeights]) -> i32 {
        self.0.row_dot(codes, weights)
    }

    #[inline(always)]
    fn byte_dots(
        self,
        codes: &[ByteCodes],
        weights: &[[[i8; LANES]; PANEL]],
        start: &[i32; PANEL],
    ) -> [[i32; BLOCK]; PANEL] {
        unsafe {
            let (mut dots, ones) = ([_mm512_setzero_si512(); PANEL], _mm512_set1_epi16(1));
            for (dots, &start) in dots.iter_mut().zip(start) {
                *dots = _mm512_set1_epi32(start);
            }
            for (codes, weights) in codes.iter().zip(weights) {
                let [low, high]: [__m512i; 2] = transmute(codes.0);
                for (dots, weights) in dots.iter_mut().zip(weights) {
                    let [for_low, for_high] = words(weights);
                    let (for_low, for_high) =
                        (_mm512_set1_epi32(for_low), _mm512_set1_epi32(for_high));
                    *dots = if VNNI {
                        _mm512_dpbusd_epi32(
                            _mm512_dpbusd_epi32(*dots, low, for_low),
                            high,
                            for_high,
                        )
                    } else {
                        let low = _mm512_maddubs_epi16(low, for_low);
                        let high = _mm512_maddubs_epi16(high, for_high);
                        _mm512_add_epi32(
                            *dots,
                            _mm512_madd_epi16(_mm512_add_epi16(low, high), ones),
                        )
                    };
                }
            }
            transmute(dots)
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, values: &[T], index: usize) {
        self.0.prefetch(values, index);
    }
}
