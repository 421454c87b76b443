//! What every other module needs: errors, memory, threads, interrupts and random numbers.

pub mod error;
pub mod interrupt;
pub mod memory;
pub mod random;
pub mod threads;
