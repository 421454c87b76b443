//! Lets a long call be stopped from outside.

use crate::{Error, Result};

/// Multiply-adds between polls: some tens of milliseconds of work at most.
const INTERVAL: usize = 1 << 25;

/// Counts work, and now and then asks whether to stop.
pub struct Interrupt<'a> {
    should_stop: Option<&'a mut dyn FnMut() -> bool>,
    spent: usize,
}

impl<'a> Interrupt<'a> {
    pub fn new(should_stop: &'a mut dyn FnMut() -> bool) -> Self {
        Self { should_stop: Some(should_stop), spent: 0 }
    }

    /// An interrupt that never stops the call.
    pub fn never() -> Self {
        Self { should_stop: None, spent: 0 }
    }

    /// Records about `work` multiply-adds.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(work);
        if self.spent >= INTERVAL {
            self.spent = 0;
            if self.should_stop.as_mut().is_some_and(|should_stop| should_stop()) {
                return Err(Error::Interrupted);
            }
        }
        Ok(())
    }
}
