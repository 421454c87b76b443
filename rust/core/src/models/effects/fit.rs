//! A fitted sum of effects, and how it learns from one more event.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::archive::Pairs;
use super::axes::Axes;
use super::catalogue::{Catalogue, Coder};
use super::covariance::Covariance;
use super::curve::Curve;
use super::history::{Event, Notes};
use super::ids::IdField;
use super::lanes::Vector;
use super::layout::{Layout, Point};
use super::levels::{Level, Starts};
use super::pace::Pace;
use super::regression::{Estimate, Observation, Workspace};
use super::rewards::{Moments, Scale};
use super::shared::{self, Shared};
use super::taste::{self, Pair, Taste};
use super::tuning::Settings;
use crate::records::Record;

/// A row brings the next refit this much nearer if it has a field or a category that the layout
/// lacks, or if its squared error is more than `SURPRISE` times its variance.
const NOVELTY: u64 = 6;
const SURPRISE: f64 = 25.0;
/// The place of a slot whose arm has had no reward.
pub const UNSHOWN: u32 = u32::MAX;

/// What a refit settles, and no event changes. The next refit starts from it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Basis {
    pub scale: Scale,
    pub layout: Layout,
    pub axes: Axes,
    pub coder: Coder,
    pub settings: Settings,
    pub covariance: Covariance,
    pub noise: f64,
    /// The mean of the squared errors over their variances, in all arms.
    pub misfit: f64,
    pub shared_priors: shared::Priors,
    pub ids: Vec<IdField>,
    /// The levels' rate, and where they stood before the recent rows.
    pub rate: f64,
    pub starts: Starts,
    /// The moments of the rewards before the recent rows.
    pub old_rewards: Moments,
    /// How many rewards the next refit waits for.
    pub gap: u64,
}

impl Default for Basis {
    fn default() -> Self {
        Self {
            scale: Scale::default(),
            layout: Layout::default(),
            axes: Axes::default(),
            coder: Coder::default(),
            settings: Settings::default(),
            covariance: Covariance { constant: 1.0, ..Covariance::default() },
            noise: 1.0,
            misfit: 1.0,
            shared_priors: shared::START,
            ids: Vec::new(),
            rate: 0.0,
            starts: Starts::new(),
            old_rewards: Moments::default(),
            gap: 2,
        }
    }
}

/// What is known of one arm alone.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Arm {
    pub curve: Curve,
    pub level: Level,
    pub pulls: f64,
    /// How many recent rows it has, and the sum of their squared errors over their variances.
    pub rows: f64,
    pub misfit: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Fit {
    pub basis: Arc<Basis>,
    pub catalogue: Catalogue,
    pub shared: Shared,
    /// For each slot, its place in `shown`, or [`UNSHOWN`].
    pub places: Vec<u32>,
    pub shown: Vec<Arm>,
    /// For each field of ids, the pairs of the ids in recent rows.
    pub pairs: Vec<Pairs>,
    /// How many rewards there have been.
    pub time: u64,
    /// The rewards since the refit, with the novel ones counted several times.
    pub staleness: u64,
}

/// Room to work in.
#[derive(Debug, Default)]
pub struct Scratch {
    point: Point,
    context: Vector,
    profile: Vector,
    shared: Workspace,
    curve: Workspace,
    taste: Taste,
    /// Each id of the context: its field's place, itself, and its forecast.
    ids: Vec<(usize, u64, Estimate)>,
}

impl Fit {
    /// What is known of the arm in `slot`, if it has had a reward.
    pub fn arm(&self, slot: u32) -> Option<&Arm> {
        self.shown.get(self.places[slot as usize] as usize)
    }

    /// Takes in a sound event. The notes are empty unless it is a reward.
    pub fn apply(&mut self, event: &Event, scratch: &mut Scratch) -> Notes {
        match *event {
            Event::Reward { slot, reward, ref context } => {
                return self.learn(slot, reward, context, scratch);
            }
            Event::Set { slot, ref attributes } => {
                let is_new = self.catalogue.set(slot as usize, &self.basis.coder, attributes);
                self.places.resize(self.catalogue.slots(), UNSHOWN);
                self.staleness += NOVELTY * u64::from(is_new);
            }
            Event::Retire { slot } => self.catalogue.set_retired(slot as usize, true),
            Event::Clear { slot } => {
                self.catalogue.since[slot as usize] = self.time;
                if let Some(arm) = self.shown.get_mut(self.places[slot as usize] as usize) {
                    *arm = Arm::default();
                }
            }
        }
        Notes::default()
    }

    /// Each effect learns from what the others leave of the reward, with their doubt as more noise.
    fn learn(&mut self, slot: u32, reward: f64, record: &Record, scratch: &mut Scratch) -> Notes {
        let Self { basis, catalogue, places, shown, time, .. } = self;
        if places[slot as usize] == UNSHOWN {
            places[slot as usize] = shown.len() as u32;
            shown.push(Arm::default());
        }
        let arm = &mut shown[places[slot as usize] as usize];
        let is_new = basis.layout.place(record, &mut scratch.point);
        let now = std::mem::replace(time, *time + 1);
        self.staleness += if is_new { NOVELTY } else { 1 };
        arm.pulls += 1.0;
        if basis.scale.is_flat() {
            return Notes { error: 1.0, ..Notes::default() };
        }

        basis.axes.project(&scratch.point, &mut scratch.context);
        catalogue.profiles.read(slot as usize, &mut scratch.profile);
        let shared = self.shared.forecast(&scratch.context, &scratch.profile, &mut scratch.shared);
        let curve = arm.curve.prepare(&basis.covariance.query(&scratch.point), &mut scratch.curve);
        let level = arm.level.at(now, basis.rate);
        scratch.ids.clear();
        for (place, field) in basis.ids.iter().enumerate() {
            if let Some(id) = field.id_in(record) {
                scratch.taste.infer(field.pairs(id, &self.pairs[place]), field.priors, catalogue);
                scratch.ids.push((place, id, scratch.taste.forecast(slot, catalogue)));
            }
        }
        let sum = scratch.ids.iter().fold(shared + curve + level, |sum, id| sum + id.2);
        let error = basis.scale.standardise(reward) - sum.mean;
        let seen_by = |own: Estimate| Observation {
            target: own.mean + error,
            noise: basis.noise + (sum.variance - own.variance).max(0.0),
        };

        self.shared.regression.learn(seen_by(shared), &mut scratch.shared);
        arm.curve.learn(seen_by(curve), &mut scratch.curve);
        arm.level = Level::after(level, now, seen_by(level));
        for &(place, id, own) in &scratch.ids {
            let archived = || basis.ids[place].archive.pairs(id).to_vec();
            let pairs = self.pairs[place].entry(id).or_insert_with(archived);
            taste::add(pairs, slot, now, seen_by(own), catalogue);
        }
        arm.rows += 1.0;
        let surprise = error * error / (basis.noise + sum.variance);
        arm.misfit += surprise;
        self.staleness += NOVELTY * u64::from(surprise > SURPRISE);
        let unexplained = (error * error - 2.0 * sum.variance) as f32;
        Notes { error: error.abs() as f32, unexplained, curve }
    }

    /// Frees its memory a little at a time.
    pub async fn discard(self, pace: &mut Pace) {
        pace.discard(self.shown, 500).await;
        pace.discard(self.pairs.into_iter().flatten(), 100).await;
        let ids = Arc::into_inner(self.basis).map_or(Vec::new(), |basis| basis.ids);
        for archive in ids.into_iter().filter_map(|field| Arc::into_inner(field.archive)) {
            pace.discard(archive.shards, 5000).await;
        }
    }

    pub fn is_sound(&self) -> bool {
        let Self { basis, catalogue, places, shown, .. } = self;
        let is_sound = |arm: &Arm| {
            arm.curve.is_sound(basis.layout.columns.len())
                && arm.level.is_sound()
                && [arm.pulls, arm.rows, arm.misfit].iter().all(|x| (0.0..1e300).contains(x))
        };
        basis.is_sound()
            && catalogue.is_sound(&basis.coder)
            && self.shared.is_sound(basis.axes.size(), basis.coder.size())
            && places.len() == catalogue.slots()
            && places.iter().all(|&place| place == UNSHOWN || (place as usize) < shown.len())
            && shown.iter().all(is_sound)
            && self.pairs.len() == basis.ids.len()
            && self.pairs.iter().flat_map(Pairs::values).flatten().all(Pair::is_sound)
            && self.staleness < 1 << 62
    }
}

impl Basis {
    fn is_sound(&self) -> bool {
        let mut variances = self.shared_priors.iter().chain([&self.noise, &self.misfit]);
        self.scale.is_sound()
            && self.layout.is_sound()
            && self.axes.is_sound(&self.layout)
            && self.coder.is_sound()
            && self.settings.is_sound()
            && self.covariance.is_sound(self.layout.columns.len())
            && variances.all(|variance| (1e-30..1e30).contains(variance))
            && self.ids.iter().all(IdField::is_sound)
            && (0.0..1.0).contains(&self.rate)
            && self.starts.values().all(Level::is_sound)
    }
}
