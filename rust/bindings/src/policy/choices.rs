//! Where a policy's random choices come from.

use linbandit_core::Random;
use linbandit_core::policies::Selector;
use pyo3::prelude::*;

use crate::locks::generation;

/// A selector that either follows a seed, or takes its randomness from the system in each process
/// that uses it, so that forked workers do not all make the same choices.
pub struct Choices {
    selector: Selector,
    is_seeded: bool,
    /// The [`generation`] that last took randomness from the system.
    fresh_in: Option<u32>,
}

impl Choices {
    pub fn new(state: Option<[u8; 32]>) -> Self {
        let random = state.map_or(Random::from_number(0), Random::from_state);
        Self { selector: Selector::new(random), is_seeded: state.is_some(), fresh_in: None }
    }

    /// What [`Self::new`] needs in order to carry on.
    pub fn state(&self) -> Option<[u8; 32]> {
        self.is_seeded.then(|| self.selector.random.state())
    }

    #[inline]
    pub fn selector(&mut self, py: Python<'_>) -> PyResult<&mut Selector> {
        if !self.is_seeded && self.fresh_in != Some(generation()) {
            self.freshen(py)?;
        }
        Ok(&mut self.selector)
    }

    #[cold]
    fn freshen(&mut self, py: Python<'_>) -> PyResult<()> {
        let state = py.import("os")?.call_method1("urandom", (32,))?.extract()?;
        (self.selector.random, self.fresh_in) = (Random::from_state(state), Some(generation()));
        Ok(())
    }
}
