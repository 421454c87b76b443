//! The sum of effects: the model behind `Bandit`.
//!
//! A standardised reward is taken to be noise plus a sum of Bayesian linear regressions:
//!
//! | Effect | One for each | Learns |
//! |---|---|---|
//! | [`shared`] | model | what suits whom, also for new arms |
//! | [`curve`] | arm | anything in the context that is not linear |
//! | [`levels`] | arm | drift |
//! | [`taste`] | id | what one user likes, and makes of one arm |
//!
//! A [`Fit`] learns from each reward as it comes, and a [`Turn`] scores the arms. Now and then a
//! [`refit`](refit::refit) learns the features and the priors anew from the [`History`]. It runs a
//! slice at each update while the old fit goes on serving, and takes over once it has caught up.

mod archive;
mod axes;
mod backfit;
mod batch;
mod card;
mod catalogue;
mod census;
mod choice;
mod covariance;
mod curve;
mod fit;
mod history;
mod ids;
mod lanes;
mod layout;
mod levels;
mod pace;
mod place;
mod refit;
mod regression;
mod rewards;
mod shared;
mod state;
mod summaries;
mod table;
mod taste;
#[cfg(test)]
mod tests;
mod triangle;
mod tuning;

use std::sync::Arc;

use choice::Turn;
use history::Event;
use pace::PER_STEP;
use regression::Regression;
use state::State;

use crate::records::Record;
use crate::search::active_rows::Eligible;
use crate::search::ranking::Ranking;
use crate::{Error, Random, Result, ensure};

/// Starts what [`Effects::save`] writes. It changes whenever the rest does.
const FORMAT: u8 = 1;

/// Arms are known by their slots, which count from 0. The model depends only on its key, and on the
/// updates and changes of arms in their order.
pub struct Effects {
    state: State,
    turn: Turn,
}

impl Effects {
    pub fn new(key: u64) -> Self {
        Self::of(State::new(key))
    }

    fn of(state: State) -> Self {
        let mut effects = Self { state, turn: Turn::default() };
        effects.turn_to(&Record::default());
        effects
    }

    pub fn slots(&self) -> usize {
        self.state.fit().catalogue.slots()
    }

    /// Adds an arm in the next slot, or gives an old one new attributes and brings it back if it
    /// was retired. What was learnt about it is kept.
    pub fn set_arm(&mut self, slot: u32, attributes: &Record) -> Result<()> {
        self.take(Event::Set { slot, attributes: Arc::new(attributes.clone()) })
    }

    /// Notes that an arm is no longer on offer. Its late rewards are still learnt from.
    pub fn retire(&mut self, slot: u32) {
        self.state.take(Event::Retire { slot });
    }

    /// Forgets the arm in `slot`, so that another can have it. What it taught about attributes stays.
    pub fn clear_arm(&mut self, slot: u32) {
        self.state.take(Event::Clear { slot });
    }

    pub fn update(&mut self, slot: u32, reward: f64, context: &Record) -> Result<()> {
        self.take(Event::Reward { slot, reward, context: Arc::new(context.clone()) })
    }

    fn take(&mut self, event: Event) -> Result<()> {
        ensure!(event.is_sound(&mut self.slots()), "the slot, reward or record is out of range");
        self.state.take(event);
        Ok(())
    }

    /// Makes `context` the one that `rank` and `predict` are about. It must be called again after
    /// any update or change of arms.
    pub fn turn_to(&mut self, context: &Record) {
        self.turn.start(self.state.fit(), context);
    }

    /// Draws scores, and offers `ranking` every eligible arm that could enter it.
    pub fn rank(&mut self, eligible: &Eligible, random: &mut Random, ranking: &mut Ranking) {
        self.turn.rank(self.state.fit(), eligible, false, random, ranking);
    }

    /// The same by scoring every arm in full, to test `rank` against.
    pub fn rank_in_full(
        &mut self,
        eligible: &Eligible,
        random: &mut Random,
        ranking: &mut Ranking,
    ) {
        self.turn.rank(self.state.fit(), eligible, true, random, ranking);
    }

    /// The mean and the standard deviation of an arm's expected reward.
    pub fn predict(&mut self, slot: u32) -> (f64, f64) {
        let (fit, scale) = (self.state.fit(), self.state.fit().basis.scale);
        if scale.is_flat() {
            return (scale.mean, f64::INFINITY);
        }
        let belief = self.turn.predict(fit, slot);
        (scale.restore(belief.mean), scale.unit * belief.variance.sqrt())
    }

    /// The eligible arms that are owed a share of the choices whatever their scores, and that share.
    pub fn starved(&self, eligible: &Eligible) -> Option<(Vec<u32>, f64)> {
        choice::starved(self.state.fit(), eligible)
    }

    /// About how many multiply-adds a choice takes.
    pub fn work(&self) -> usize {
        let (fit, basis) = (self.state.fit(), &self.state.fit().basis);
        let centres = (fit.time as usize).min(curve::CENTRES * fit.shown.len());
        self.slots() * basis.coder.size() + centres * (16 + basis.layout.columns.len())
    }

    /// About how many the next update takes.
    pub fn update_work(&self) -> usize {
        let size = self.state.fit().shared.regression.size() + curve::CENTRES;
        let rounds = if self.state.is_refitting() { pace::ROUNDS_IN_SLICE } else { 1 };
        rounds * 3 * PER_STEP * Regression::steps(size)
    }

    /// Whether the last refit took a field of the contexts as an id.
    pub fn is_id(&self, field: u32) -> bool {
        self.state.fit().basis.layout.ids.contains(&field)
    }

    /// The same for a field of the arms' attributes.
    pub fn is_arm_id(&self, field: u32) -> bool {
        self.state.fit().basis.coder.layout.ids.contains(&field)
    }

    pub fn save(&self) -> Result<Vec<u8>> {
        postcard::to_allocvec(&(FORMAT, &self.state)).map_err(|_| Error::Memory)
    }

    /// A model that carries on exactly as the saved one would have.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::Value("the saved model is damaged".into());
        let Ok(((FORMAT, state), [])) = postcard::take_from_bytes::<(u8, State)>(bytes) else {
            return Err(damaged());
        };
        state.resume().map(Self::of).ok_or_else(damaged)
    }
}
