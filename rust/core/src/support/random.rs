//! The random number generator. It is a named one, so that a saved state keeps its meaning.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

/// xoshiro256++.
#[derive(Debug, Clone)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn from_state(state: [u8; 32]) -> Self {
        Self(Xoshiro256PlusPlus::from_seed(state))
    }

    pub fn from_number(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn state(&self) -> [u8; 32] {
        self.0.state()
    }

    /// A generator whose stream does not overlap this one's, which is not advanced.
    pub fn aside(&self) -> Self {
        let mut other = self.clone();
        other.0.jump();
        other
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// Uniform on [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// Uniform on `0..bound`, which must not be empty.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound as u64) as usize
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    #[inline(never)]
    pub fn fill_normal(&mut self, out: &mut [f64]) {
        // A local copy of the state stays in registers.
        let mut local = self.0.clone();
        out.fill_with(|| StandardNormal.sample(&mut local));
        self.0 = local;
    }
}
