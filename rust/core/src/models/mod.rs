//! What is known. A [`Model`] takes observations and gives a [`Belief`].

mod belief;
mod draws;
pub mod effects;
mod fixed;
pub mod outliers;
mod scaling;
mod self_scaling;

pub use belief::Belief;
pub use fixed::Fixed;
pub use scaling::Scaling;
pub use self_scaling::{Drift, Learnt, SavedMoments, SelfScaling};

use crate::search::Stamp;
use std::ops::Range;

use crate::support::memory::TryCollect;
use crate::{ArmSet, Error, Interrupt, Knowledge, Posterior, Result, Rows, Scales};

/// What is known about one or more θs of the same length, which are called its parts.
///
/// Most policies have one part. A disjoint policy has one for each arm, in a single model, so that
/// the parts can pool what they learn about scales.
pub trait Model: Send {
    fn dim(&self) -> usize;

    fn parts(&self) -> usize;

    /// About how many multiply-adds a question may take.
    fn work(&self) -> usize;

    /// About how many the next update may take.
    fn update_work(&self) -> usize {
        self.work()
    }

    /// The number of observations of `part`.
    fn count(&self, part: usize) -> u64;

    fn version(&self) -> Version;

    /// The scales of `part`, as given or as estimated.
    fn scales(&self, part: usize) -> Scales;

    fn is_self_scaling(&self) -> bool {
        false
    }

    fn belief(&mut self, part: usize, interrupt: &mut Interrupt) -> Result<Belief<'_>>;

    /// The regression behind `part`'s belief, and the units that it runs in.
    fn regression(&mut self, part: usize) -> (&mut Posterior, Option<&Scaling>);

    fn update(&mut self, rows: Rows, seen: Observation, interrupt: &mut Interrupt) -> Result<()>;

    /// Learns from all of `batch`, or from none.
    fn update_many(&mut self, batch: &Observations, interrupt: &mut Interrupt) -> Result<()>;

    /// Adds the observations behind `other` to those of `part`.
    fn merge(&mut self, part: usize, other: State, interrupt: &mut Interrupt) -> Result<()>;

    fn state(&self, part: usize) -> Result<State>;

    /// Makes `state` that of `part`.
    fn replace(&mut self, part: usize, state: State, interrupt: &mut Interrupt) -> Result<()>;

    /// Adds a part, and changes no other. Without a state it starts from the first part's prior.
    fn push(&mut self, state: Option<State>) -> Result<()>;

    /// Tells the model each feature's least and greatest value in a catalogue.
    fn expect_between(&mut self, _low: &[f64], _high: &[f64]) {}

    /// Whether its beliefs mean anything yet. Until they do, a policy chooses uniformly.
    fn is_informed(&self) -> bool {
        true
    }

    /// The count under which a part is starved, and is owed a share of the rounds.
    fn starved_below(&self) -> f64 {
        0.0
    }

    /// True once only, after the data have contradicted the model's settings.
    fn take_misfit(&mut self) -> bool {
        false
    }
}

/// Tells whoever keeps something that was worked out from a model whether it still holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    /// While it stays the same, a change to one part leaves the others as they were.
    pub epoch: u64,
    /// Grows with every change.
    pub changes: u64,
}

/// A model of one part.
pub fn from_state(state: State) -> Result<Box<dyn Model>> {
    Ok(match state.learnt {
        None => Box::new(Fixed::from_state(state)?),
        Some(_) => Box::new(SelfScaling::from_state(state)?),
    })
}

/// The error for a state that belongs to the other kind of model.
fn mixed() -> Error {
    let message = "auto must be the same for both posteriors; one with no scales given is \
        self-scaling, unless it is built with auto=False";
    Error::Value(message.into())
}

/// Tells `model` what range of features `arms` has.
#[inline]
pub fn expect(model: &mut dyn Model, arms: &ArmSet) {
    let (low, high) = arms.extent();
    model.expect_between(low, high);
}

/// Everything about one part, for a copy or a file.
#[derive(Debug)]
pub struct State {
    pub scales: Scales,
    pub knowledge: Knowledge,
    /// Only for [`SelfScaling`], whose other two fields are in its scaled units.
    pub learnt: Option<Learnt>,
}

/// Row `row` of some matrix paid `reward`.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub part: usize,
    pub row: usize,
    pub reward: f64,
    pub weight: f64,
}

/// The part that each observation of a batch is about.
#[derive(Debug, Clone, Copy)]
pub enum PartOf<'a> {
    All(usize),
    Each(&'a [u32]),
}

/// One observation for each reward. Every list is as long as `rewards`, and its indices in range.
#[derive(Debug, Clone, Copy)]
pub struct Observations<'a> {
    pub part: PartOf<'a>,
    pub rows: Rows<'a>,
    /// The row behind each reward; without it, the rows in order.
    pub picks: Option<&'a [u32]>,
    pub rewards: &'a [f64],
    /// Without them, 1.
    pub weights: Option<&'a [f64]>,
}

impl Observations<'_> {
    /// The observations in `range`.
    fn slice(&self, range: Range<usize>) -> Self {
        let part = match self.part {
            PartOf::Each(parts) => PartOf::Each(&parts[range.clone()]),
            all => all,
        };
        let (rows, picks) = match self.picks {
            Some(picks) => (self.rows, Some(&picks[range.clone()])),
            None => (self.rows.slice(range.clone()), None),
        };
        let weights = self.weights.map(|weights| &weights[range.clone()]);
        Self { part, rows, picks, rewards: &self.rewards[range], weights }
    }

    /// Calls `take` with each part that occurs, and its own observations in their order.
    fn for_each_part(
        &self,
        mut take: impl FnMut(usize, &Observations) -> Result<()>,
    ) -> Result<()> {
        let parts = match self.part {
            PartOf::All(part) => return take(part, self),
            PartOf::Each(parts) => parts,
        };
        let mut order = (0..parts.len()).try_collect_vec()?;
        order.sort_unstable_by_key(|&i| (parts[i], i));
        for share in order.chunk_by(|&i, &j| parts[i] == parts[j]) {
            let (part, own) = (parts[share[0]] as usize, share.iter().map(|&i| self.get(i)));
            let picks = own.clone().map(|seen| seen.row as u32).try_collect_vec()?;
            let rewards = own.clone().map(|seen| seen.reward).try_collect_vec()?;
            let weights = own.map(|seen| seen.weight).try_collect_vec()?;
            let (picks, weights) = (Some(&*picks), Some(&*weights));
            let own = Observations {
                part: PartOf::All(part),
                rows: self.rows,
                picks,
                rewards: &rewards,
                weights,
            };
            take(part, &own)?;
        }
        Ok(())
    }

    /// Each one's row, reward and weight.
    fn triples(&self) -> impl ExactSizeIterator<Item = (usize, f64, f64)> + Clone {
        self.iter().map(|seen| (seen.row, seen.reward, seen.weight))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Observation> + Clone {
        (0..self.rewards.len()).map(|i| self.get(i))
    }

    #[inline]
    pub fn get(&self, i: usize) -> Observation {
        Observation {
            part: match self.part {
                PartOf::All(part) => part,
                PartOf::Each(parts) => parts[i] as usize,
            },
            row: self.picks.map_or(i, |picks| picks[i] as usize),
            reward: self.rewards[i],
            weight: self.weights.map_or(1.0, |weights| weights[i]),
        }
    }
}
