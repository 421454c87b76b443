//! All that the model is, and when its refits start, advance and take over.

use std::collections::VecDeque;
use std::mem::{replace, take};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit::{Fit, Scratch};
use super::history::{Event, History, Rows};
use super::pace::{Pace, ROUNDS_IN_SLICE, Task};
use super::refit::refit;
use crate::Result;

#[derive(Serialize, Deserialize)]
pub struct State {
    key: u64,
    /// The fit that serves. It has seen every event.
    fit: Fit,
    /// It has seen every event but those that are waiting.
    history: History,
    /// The events since a refit began that the new fit has yet to see.
    waiting: VecDeque<Event>,
    stage: Stage,
    #[serde(skip)]
    scratch: Scratch,
    /// Frees what is no longer needed, a slice at each update.
    #[serde(skip)]
    sweepers: VecDeque<Task<()>>,
}

#[derive(Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    Idle,
    /// Only the count of slices is saved, since running them again gives the same.
    Fitting {
        slices: u64,
        #[serde(skip)]
        task: Option<Task<Result<(Fit, Rows)>>>,
    },
    CatchingUp(Box<Fit>),
}

impl State {
    pub fn new(key: u64) -> Self {
        let (fit, history, waiting, stage, scratch, sweepers) = Default::default();
        Self { key, fit, history, waiting, stage, scratch, sweepers }
    }

    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    pub fn is_refitting(&self) -> bool {
        !matches!(self.stage, Stage::Idle)
    }

    /// Takes in a sound event.
    pub fn take(&mut self, event: Event) {
        let is_reward = matches!(event, Event::Reward { .. });
        let notes = self.fit.apply(&event, &mut self.scratch);
        if self.is_refitting() {
            self.waiting.push_back(event);
        } else {
            self.history.add(event, notes);
            if is_reward && self.is_due() {
                self.stage = Stage::Fitting { slices: 0, task: Some(self.start()) };
            }
        }
        if is_reward {
            self.sweep();
            self.advance();
        }
        self.catch_up();
    }

    fn is_due(&self) -> bool {
        let basis = &self.fit.basis;
        self.fit.staleness >= basis.gap || basis.scale.is_outdated(self.history.bounds())
    }

    fn start(&self) -> Task<Result<(Fit, Rows)>> {
        Task::new(refit(self.history.clone(), self.fit.basis.clone(), self.key))
    }

    fn advance(&mut self) {
        let Stage::Fitting { slices, task: Some(task) } = &mut self.stage else { return };
        *slices += 1;
        match task.advance() {
            None => {}
            Some(Ok((fit, rows))) => {
                self.stage = Stage::CatchingUp(Box::new(fit));
                let old = Arc::into_inner(replace(&mut self.history.rows, Arc::new(rows)));
                let old = old.unwrap_or_default().all;
                self.sweepers.push_back(Task::new(async { Pace::new().discard(old, 100).await }));
            }
            // Memory was refused. The old fit serves on, and another refit is tried later.
            Some(Err(_)) => {
                (self.stage, self.fit.staleness) = (Stage::Idle, 0);
                self.waiting
                    .drain(..)
                    .for_each(|event| self.history.add(event, Default::default()));
            }
        }
    }

    fn catch_up(&mut self) {
        let Stage::CatchingUp(next) = &mut self.stage else { return };
        for event in self.waiting.drain(..self.waiting.len().min(ROUNDS_IN_SLICE)) {
            let notes = next.apply(&event, &mut self.scratch);
            self.history.add(event, notes);
        }
        if self.waiting.is_empty()
            && let Stage::CatchingUp(next) = take(&mut self.stage)
        {
            let old = replace(&mut self.fit, *next);
            self.sweepers.push_back(Task::new(async { old.discard(&mut Pace::new()).await }));
        }
    }

    fn sweep(&mut self) {
        if self.sweepers.front_mut().is_some_and(|sweeper| sweeper.advance().is_some()) {
            self.sweepers.pop_front();
        }
    }

    /// Checks a state that was read from bytes, and brings its refit back to where it was.
    pub fn resume(mut self) -> Option<Self> {
        self.is_sound().then_some(())?;
        if let Stage::Fitting { slices, .. } = self.stage {
            let mut task = self.start();
            (0..slices).all(|_| task.advance().is_none()).then_some(())?;
            self.stage = Stage::Fitting { slices, task: Some(task) };
        }
        Some(self)
    }

    fn is_sound(&self) -> bool {
        let Self { fit, history, waiting, .. } = self;
        let is_at = |fit: &Fit, slots, time| {
            fit.is_sound() && fit.catalogue.slots() == slots && fit.time == time
        };
        let rewards = waiting.iter().filter(|event| matches!(event, Event::Reward { .. })).count();
        let mut slots = history.arms.len();
        history.is_sound()
            && match &self.stage {
                Stage::Idle => waiting.is_empty(),
                Stage::Fitting { .. } => !history.rows.all.is_empty(),
                Stage::CatchingUp(next) => is_at(next, slots, history.time),
            }
            && waiting.iter().all(|event| event.is_sound(&mut slots))
            && is_at(fit, slots, history.time + rewards as u64)
    }
}
