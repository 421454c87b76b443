//! What one id, such as a user, makes of the arms.
//!
//! It has a taste, which is a regression on the arms' profiles, and an effect for each arm on top.
//! All that is stored is its pairs: for each arm that it has met, the mean of what the other effects
//! left. Both are worked out from those, so neither depends on how a refit lays out the profiles.

use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;

use super::regression::{Estimate, Evidence, Observation, Regression, Workspace};

/// The prior variances of an id's constant, of each other coefficient, and of a pair's effect.
pub type Priors = [f64; 3];
pub const START: Priors = [0.02; 3];
/// The most pairs of one id. The lightest makes way for a new one.
const MOST_PAIRS: usize = 512;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Pair {
    pub slot: u32,
    /// The precision of `mean`.
    pub weight: f32,
    mean: f32,
    /// When it was last seen.
    pub time: u64,
}

impl Pair {
    /// Whether its slot still holds the same arm.
    pub fn is_current(&self, catalogue: &Catalogue) -> bool {
        catalogue.since.get(self.slot as usize).is_some_and(|&since| self.time >= since)
    }

    /// The same in new units of reward, of which an old one is `ratio`.
    pub fn rescaled(self, ratio: f64) -> Self {
        let weight = (f64::from(self.weight) / (ratio * ratio)).clamp(1e-20, 1e20) as f32;
        Self { weight, mean: self.mean * ratio as f32, ..self }
    }

    /// The share of its departure from the taste that is put down to the pair's own effect.
    fn share(&self, priors: &Priors) -> f64 {
        let ratio = priors[2] * f64::from(self.weight);
        ratio / (1.0 + ratio)
    }

    pub fn is_sound(&self) -> bool {
        self.weight > 0.0 && (self.weight + self.mean).is_finite()
    }
}

/// Adds an observation to an id's pairs, which are in order of slot.
pub fn add(pairs: &mut Vec<Pair>, slot: u32, time: u64, seen: Observation, catalogue: &Catalogue) {
    let mut new = Pair { slot, weight: seen.noise.recip() as f32, mean: seen.target as f32, time };
    match pairs.binary_search_by_key(&slot, |pair| pair.slot) {
        Ok(i) => {
            if pairs[i].is_current(catalogue) {
                let (old, weight) = (pairs[i], pairs[i].weight + new.weight);
                (new.mean, new.weight) =
                    (old.mean + (new.mean - old.mean) * new.weight / weight, weight);
            }
            pairs[i] = new;
        }
        Err(i) => {
            pairs.insert(i, new);
            if pairs.len() > MOST_PAIRS {
                let others = (0..pairs.len()).filter(|&other| other != i);
                let lightest = others.min_by(|&a, &b| pairs[a].weight.total_cmp(&pairs[b].weight));
                pairs.remove(lightest.unwrap_or(i));
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Taste {
    priors: Priors,
    pub regression: Regression,
    /// The pairs that it was worked out from.
    pairs: Vec<Pair>,
    work: Workspace,
}

impl Taste {
    /// Makes this the taste of an id with `pairs`.
    pub fn infer(&mut self, pairs: &[Pair], priors: Priors, catalogue: &Catalogue) {
        self.priors = priors;
        self.regression.reset(catalogue.profiles.size(), |i| priors[i.min(1)]);
        self.pairs.clear();
        self.pairs.extend(pairs.iter().filter(|pair| pair.is_current(catalogue)));
        for pair in &self.pairs {
            catalogue.profiles.read(pair.slot as usize, &mut self.work.features);
            self.regression.forecast(&mut self.work);
            let noise = priors[2] + f64::from(pair.weight).recip();
            self.regression.learn(Observation { target: pair.mean.into(), noise }, &mut self.work);
        }
    }

    /// About the steps that each pair adds to that.
    pub fn steps(catalogue: &Catalogue) -> usize {
        4 * Regression::steps(catalogue.profiles.size())
    }

    #[inline]
    pub fn pair(&self, slot: u32) -> Option<Pair> {
        self.pairs.binary_search_by_key(&slot, |pair| pair.slot).ok().map(|i| self.pairs[i])
    }

    /// The pair's own effect, if the taste is taken to be its mean. No slot means a new arm.
    #[inline]
    pub fn pair_effect(&mut self, slot: Option<u32>, catalogue: &Catalogue) -> Estimate {
        let Some(pair) = slot.and_then(|slot| self.pair(slot)) else {
            return Estimate { mean: 0.0, variance: self.priors[2] };
        };
        catalogue.profiles.read(pair.slot as usize, &mut self.work.features);
        let departure = f64::from(pair.mean) - self.regression.mean.dot(&self.work.features);
        let share = pair.share(&self.priors);
        Estimate { mean: share * departure, variance: (1.0 - share) * self.priors[2] }
    }

    /// The belief about taste and pair together.
    pub fn forecast(&mut self, slot: u32, catalogue: &Catalogue) -> Estimate {
        let (taste, share) = self.at(slot, catalogue);
        let variance = (1.0 - share).powi(2) * taste.variance;
        Estimate { variance, ..taste } + self.pair_effect(Some(slot), catalogue)
    }

    /// The belief about the taste alone, and the pair's share.
    fn at(&mut self, slot: u32, catalogue: &Catalogue) -> (Estimate, f64) {
        catalogue.profiles.read(slot as usize, &mut self.work.features);
        let share = self.pair(slot).map_or(0.0, |pair| pair.share(&self.priors));
        (self.regression.forecast(&mut self.work), share)
    }

    /// Adds what this id says about the priors.
    pub fn testify(&mut self, evidence: &mut [Evidence; 3], catalogue: &Catalogue) {
        let variances = &mut self.work.spare;
        self.regression.variances(variances);
        for i in 0..self.regression.size() {
            let (mean, variance) = (self.regression.mean[i].into(), variances[i].into());
            evidence[i.min(1)].add(Estimate { mean, variance }, self.priors[i.min(1)]);
        }
        for i in 0..self.pairs.len() {
            let (taste, share) = self.at(self.pairs[i].slot, catalogue);
            let mut effect = self.pair_effect(Some(self.pairs[i].slot), catalogue);
            effect.variance += share * share * taste.variance;
            evidence[2].add(effect, self.priors[2]);
        }
    }
}
