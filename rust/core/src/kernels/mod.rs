//! The instruction sets, and the one run-time choice between them.
//!
//! Hot loops are written once, in safe code, against [`Simd`]: eight `f64` lanes on every machine.
//! [`dispatch!`] compiles such a loop for each instruction set. A token that implements `Simd`
//! exists only if the processor has its instructions, which is what makes its methods safe.
//!
//! In such a loop, indices are safer than `array::map`, `from_fn` or `skip`, which may not be inlined.
//!
//! Every method but `mul_add` rounds alike in every kernel, so code that avoids `mul_add` gives
//! the same bits on every machine.
#![allow(unsafe_code)]

pub mod aligned;
mod append_only;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pages;
mod portable;
pub mod reserve;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

pub use append_only::AppendOnly;
pub use pages::prefer_huge_pages;

/// Lanes in a [`Simd::Vector`].
pub const LANES: usize = 8;
/// Arms whose 4-bit codes are stored side by side.
pub const BLOCK: usize = 16;
/// Directions whose weights are stored side by side.
pub const PANEL: usize = 16;
/// How many lines ahead of [`Simd::code_dots`] its codes are requested.
#[cfg(target_arch = "x86_64")]
const AHEAD: usize = 64;

/// Eight features of [`BLOCK`] arms, four bits each, in one cache line. Byte `4 * arm + j` holds
/// feature `j` in its low half and feature `4 + j` in its high half.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Codes(pub [u8; 4 * BLOCK]);

/// Eight features of [`BLOCK`] arms, a byte each. Byte `4 * arm + j` of half `h` holds feature
/// `4 * h + j`.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct ByteCodes(pub [[u8; 4 * BLOCK]; 2]);

/// The weights for 64 bytes of one arm's 4-bit codes: for their low halves, then for their high.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct LineWeights(pub [[i8; 64]; 2]);

/// Of eight features, these fours share a 16-bit sum in [`Simd::byte_dots`].
pub const FOURS: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];
/// The most that the positive weights of one such four may add up to, and likewise the negative.
/// 255 times this fits 16 bits, where x86 without VNNI would otherwise saturate or wrap.
pub const FOUR_LIMIT: i32 = 128;

/// One instruction set.
pub trait Simd: Copy + Send + Sync {
    type Vector: Copy;

    /// Calls `body` with this set's instructions enabled. Only inlined code gains from them, so
    /// whatever `body` calls in a hot loop, closures included, must be `#[inline(always)]`.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, value: f64) -> Self::Vector;
    fn load(self, values: &[f64; LANES]) -> Self::Vector;
    fn widen(self, values: &[f32; LANES]) -> Self::Vector;
    fn array(self, a: Self::Vector) -> [f64; LANES];
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, rounded once where the hardware can and twice elsewhere.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// The larger in each lane. Neither may be NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Lane `i` is `self.sum(vectors[i])`.
    fn sums(self, vectors: [Self::Vector; LANES]) -> Self::Vector;
    /// Bit `i` is set if `values[i] >= floor`.
    fn reaching(self, values: &[f32; BLOCK], floor: f32) -> u16;
    /// Each arm's dot product of codes (0 to 15) and `weights`, exactly.
    fn code_dots(self, codes: &[Codes], weights: &[[i8; LANES]]) -> [i32; BLOCK];

    /// The dot product of one arm's codes (0 to 15, two in each byte) and `weights`, exactly.
    #[inline(always)]
    fn row_dot(self, codes: &[[u8; 64]], weights: &[LineWeights]) -> i32 {
        let mut dot = 0;
        for (codes, LineWeights([low, high])) in codes.iter().zip(weights) {
            for j in 0..64 {
                let code = i16::from(codes[j]);
                dot +=
                    i32::from((code & 15) * i16::from(low[j]) + (code >> 4) * i16::from(high[j]));
            }
        }
        dot
    }

    /// For each direction and arm, `start` plus the dot product of codes and `weights`. It is exact
    /// if the weights keep to [`FOUR_LIMIT`], and with VNNI for any weights.
    #[inline(always)]
    fn byte_dots(
        self,
        codes: &[ByteCodes],
        weights: &[[[i8; LANES]; PANEL]],
        start: &[i32; PANEL],
    ) -> [[i32; BLOCK]; PANEL] {
        let mut dots = start.map(|start| [start; BLOCK]);
        for (ByteCodes(halves), weights) in codes.iter().zip(weights) {
            let mut features = [[0i16; BLOCK]; LANES];
            for (j, feature) in features.iter_mut().enumerate() {
                for (arm, code) in feature.iter_mut().enumerate() {
                    *code = halves[j / 4][4 * arm + j % 4].into();
                }
            }
            for (dots, weights) in dots.iter_mut().zip(weights) {
                for [a, b, c, d] in FOURS {
                    for (arm, dot) in dots.iter_mut().enumerate() {
                        let product = |j: usize| features[j][arm] * i16::from(weights[j]);
                        *dot += i32::from(product(a) + product(b) + product(c) + product(d));
                    }
                }
            }
        }
        dots
    }

    // The compiler would vectorise the next three across the blocks of a caller's loop, with gathers
    // that are many times slower. Kernels that have gathers therefore spell them out.

    /// `dots` times `steps`, in each lane.
    #[inline(always)]
    fn scale_dots(self, dots: [i32; BLOCK], mut steps: [f32; BLOCK]) -> [f32; BLOCK] {
        steps.iter_mut().zip(&dots).for_each(|(step, &dot)| *step *= dot as f32);
        steps
    }

    /// `sums` plus `factor` times `terms`, in each lane.
    #[inline(always)]
    fn add_scaled(self, mut sums: [f32; BLOCK], factor: f32, terms: [f32; BLOCK]) -> [f32; BLOCK] {
        sums.iter_mut().zip(&terms).for_each(|(sum, term)| *sum += factor * term);
        sums
    }

    /// The larger in each lane, or `b` if either is NaN.
    #[inline(always)]
    fn larger(self, a: [f32; BLOCK], mut b: [f32; BLOCK]) -> [f32; BLOCK] {
        b.iter_mut().zip(&a).for_each(|(b, &a)| *b = if a > *b { a } else { *b });
        b
    }

    /// The lowest eight bits of each lane.
    #[inline(always)]
    fn low_bytes(self, a: Self::Vector) -> [u8; LANES] {
        let (a, mut bytes) = (self.array(a), [0; LANES]);
        bytes.iter_mut().zip(&a).for_each(|(byte, lane)| *byte = lane.to_bits() as u8);
        bytes
    }

    /// Bit `i` is set unless byte `i` is 0.
    #[inline(always)]
    fn nonzero_bytes(self, bytes: &[u8; 64]) -> u64 {
        const LOW: u64 = u64::from_ne_bytes([0x7F; 8]);
        bytes.as_chunks().0.iter().rev().fold(0, |bits, &eight| {
            // The sum carries into the top bit of a byte that has any other bit set, and the
            // product moves the eight top bits side by side.
            let eight = u64::from_le_bytes(eight);
            let tops = (((eight & LOW) + LOW) | eight) & !LOW;
            bits << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }

    /// Whether any of `values` is at least `floor`.
    #[inline(always)]
    fn any_reaches(self, values: &[f64; LANES], floor: f64) -> bool {
        values.iter().fold(false, |any, &value| any | (value >= floor))
    }

    /// Asks for the cache line at `values[index]`, which need not exist.
    #[inline(always)]
    fn prefetch<T>(self, _values: &[T], _index: usize) {}

    /// Asks for `len` values from `start` on.
    #[inline(always)]
    fn prefetch_all<T>(self, values: &[T], start: usize, len: usize) {
        let mut offset = 0;
        while offset < len {
            self.prefetch(values, start + offset);
            offset += 64 / size_of::<T>();
        }
    }

    /// The largest lane. None may be NaN.
    #[inline(always)]
    fn largest(self, a: Self::Vector) -> f64 {
        let (a, max) = (self.array(a), |a: f64, b: f64| if a > b { a } else { b });
        max(max(max(a[0], a[4]), max(a[1], a[5])), max(max(a[2], a[6]), max(a[3], a[7])))
    }

    /// The sum of the lanes, as a balanced tree of neighbours.
    #[inline(always)]
    fn sum(self, a: Self::Vector) -> f64 {
        let a = self.array(a);
        ((a[0] + a[1]) + (a[2] + a[3])) + ((a[4] + a[5]) + (a[6] + a[7]))
    }
}

/// A precision in which features are stored.
pub trait Element: Copy + Default + Into<f64> + Send + Sync {
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector;
}

impl Element for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector {
        simd.widen(values)
    }
}

impl Element for f64 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self; LANES]) -> S::Vector {
        simd.load(values)
    }
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy)]
pub enum Kernel {
    Portable(portable::Portable),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512<false>),
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(avx512::Avx512<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
}

impl Kernel {
    /// Every kernel that this processor can run, slowest first.
    pub fn available() -> Vec<Self> {
        let kernels = [
            Some(Self::Portable(portable::Portable)),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Self::Avx512Vnni),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Self::Neon),
        ];
        kernels.into_iter().flatten().collect()
    }

    /// The available kernel that `LINBANDIT_KERNEL` names, or else the fastest.
    #[inline]
    pub fn current() -> Self {
        static CURRENT: OnceLock<Kernel> = OnceLock::new();
        *CURRENT.get_or_init(|| {
            let wanted = std::env::var("LINBANDIT_KERNEL").unwrap_or_default();
            let kernels = Self::available();
            let named = kernels.iter().find(|kernel| kernel.name() == wanted);
            *named.unwrap_or(&kernels[kernels.len() - 1])
        })
    }

    /// Whether [`Simd::byte_dots`] needs its weights to keep to [`FOUR_LIMIT`].
    pub(crate) fn limits_fours(self) -> bool {
        self.name() != "avx512-vnni"
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(_) => "avx512-vnni",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }
}

/// Evaluates `$body` with `$simd` bound to the token of `$kernel`, by default the current one.
macro_rules! dispatch {
    (@enter $simd:ident, $body:expr) => {
        $crate::kernels::Simd::enter($simd, #[inline(always)] || $body)
    };
    (|$simd:ident| $body:expr) => {
        $crate::kernels::dispatch!($crate::Kernel::current(), |$simd| $body)
    };
    ($kernel:expr, |$simd:ident| $body:expr) => {
        match $kernel {
            $crate::Kernel::Portable($simd) => $crate::kernels::dispatch!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx2($simd) => $crate::kernels::dispatch!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx512($simd) => $crate::kernels::dispatch!(@enter $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Kernel::Avx512Vnni($simd) => $crate::kernels::dispatch!(@enter $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::Kernel::Neon($simd) => $crate::kernels::dispatch!(@enter $simd, $body),
        }
    };
}
pub(crate) use dispatch;

/// Evaluates `$body`, compiled apart for each short length of the slice `$groups`. A loop over a
/// few vectors gains much from a length that the compiler knows.
macro_rules! with_short_length {
    ($groups:ident, $body:expr) => {
        $crate::kernels::with_short_length!($groups, $body, 1 2 3 4 8)
    };
    ($groups:ident, $body:expr, $($length:literal)*) => {
        match $groups.len() {
            $($length => {
                let $groups = &$groups[..$length];
                $body
            })*
            _ => $body,
        }
    };
}
pub(crate) use with_short_length;
