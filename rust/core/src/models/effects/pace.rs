//! Cuts a long job into slices, so that no call waits for all of it.
//!
//! A job is an `async fn` that reports its work to a [`Pace`]. There is no executor and no clock:
//! [`Task::advance`] runs it for one slice, and where a slice ends depends only on the work reported.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Work is counted in steps of about a nanosecond, which is this many multiply-adds in a kernel.
pub const PER_STEP: usize = 16;
/// The fewest steps in a slice.
const LEAST_SLICE: usize = 60_000;
/// A slice has the work of about this many rounds.
pub const ROUNDS_IN_SLICE: usize = 24;

#[derive(Debug)]
pub struct Pace {
    slice: usize,
    spent: usize,
}

impl Pace {
    pub fn new() -> Self {
        Self { slice: LEAST_SLICE, spent: 0 }
    }

    /// Suits the slices to rounds that take `steps`.
    pub fn suit(&mut self, steps: usize) {
        self.slice = LEAST_SLICE.max(ROUNDS_IN_SLICE * steps);
    }

    /// Counts `steps`, and pauses if they end the slice.
    #[inline]
    pub async fn spend(&mut self, steps: usize) {
        self.spent += steps;
        if self.spent >= self.slice {
            self.spent = 0;
            // glibc tidies up small freed blocks only at the next large request, all at once.
            drop(std::hint::black_box(Vec::<u8>::with_capacity(2048)));
            let mut has_paused = false;
            let pause = |_: &mut Context| match std::mem::replace(&mut has_paused, true) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            };
            poll_fn(pause).await;
        }
    }

    /// Frees `items` one by one, at `steps` each.
    pub async fn discard(&mut self, items: impl IntoIterator, steps: usize) {
        for item in items {
            drop(item);
            self.spend(steps).await;
        }
    }
}

/// A job that has been started.
pub struct Task<T>(Pin<Box<dyn Future<Output = T> + Send>>);

impl<T> Task<T> {
    pub fn new(job: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Box::pin(job))
    }

    /// Runs one slice. Once it has given the result, it must not be called again.
    pub fn advance(&mut self) -> Option<T> {
        match self.0.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => Some(result),
            Poll::Pending => None,
        }
    }
}
