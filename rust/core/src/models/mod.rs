//! What is known. A [`Model`] takes observations and gives a [`Belief`].

mod belief;
mod draws;
pub mod effects;
mod fixed;
mod observations;
pub mod outliers;
mod scaling;
mod self_scaling;

pub use belief::Belief;
pub use fixed::Fixed;
pub use observations::{Observation, Observations, PartOf};
pub use scaling::Scaling;
pub use self_scaling::{Drift, Learnt, SavedMoments, SelfScaling};

use crate::search::Stamp;
use crate::{ArmSet, Error, Interrupt, Knowledge, Posterior, Result, Rows, Scales};

/// What is known about one or more θs of the same length, which are called its parts.
///
/// Most policies have one part. A disjoint policy has one for each arm, in a single model, so that
/// the parts can pool what they learn about scales.
pub trait Model: Send {
    fn outline(&self) -> Outline;

    /// About how many multiply-adds the next update may take.
    fn update_work(&self) -> usize {
        self.outline().work
    }

    /// The number of observations of `part`.
    fn count(&self, part: usize) -> u64;

    /// The scales of `part`, as given or as estimated.
    fn scales(&self, part: usize) -> Scales;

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

    /// True once only, after the data have contradicted the model's settings.
    fn take_misfit(&mut self) -> bool {
        false
    }
}

/// The plain facts about a model. The methods below say what each means.
#[derive(Debug, Clone, Copy)]
pub struct Outline {
    dim: usize,
    parts: usize,
    work: usize,
    version: Version,
    is_informed: bool,
    /// The observations of all the parts, if their scales are learnt from them.
    pooled_count: Option<u64>,
}

impl dyn Model + '_ {
    #[inline]
    pub fn dim(&self) -> usize {
        self.outline().dim
    }

    #[inline]
    pub fn parts(&self) -> usize {
        self.outline().parts
    }

    /// About how many multiply-adds a question may take.
    #[inline]
    pub fn work(&self) -> usize {
        self.outline().work
    }

    #[inline]
    pub fn version(&self) -> Version {
        self.outline().version
    }

    pub fn is_self_scaling(&self) -> bool {
        self.outline().pooled_count.is_some()
    }

    /// Whether its beliefs mean anything yet. Until they do, a policy chooses uniformly.
    #[inline]
    pub fn is_informed(&self) -> bool {
        self.outline().is_informed
    }

    /// The count under which a part is starved, and is owed a share of the rounds: √(t / K) with
    /// learnt scales, where an early estimate could otherwise shut an arm out for good.
    pub fn starved_below(&self) -> f64 {
        let Outline { parts, is_informed, pooled_count, .. } = self.outline();
        pooled_count.filter(|_| is_informed).map_or(0.0, |t| (t as f64 / parts as f64).sqrt())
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
