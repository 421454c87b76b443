//! Learns the curves' covariance and the noise, by Adam's steps on the evidence of blocks of rows.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::backfit::{Backfit, Effect};
use super::covariance::{Centres, Covariance};
use super::lanes::{Lanes, Vector};
use super::layout::{Layout, Point};
use super::pace::{PER_STEP, Pace};
use crate::linalg::{Cholesky, Dense, add_scaled};
use crate::{Interrupt, Random, Result};

/// The settings, by their places. Each column's relevance follows them.
const CONSTANT: usize = 0;
const LINEAR: usize = 1;
const SIMILAR: usize = 2;
const NOISE: usize = 3;
const LENGTH: usize = 4;
const SETTINGS: usize = 5;
/// Their log-normal priors: the medians, and the standard deviations of the logs.
const MEDIANS: [f64; SETTINGS] = [0.1, 0.3, 0.5, 0.3, 1.0];
const SPREADS: [f64; SETTINGS] = [2.0, 2.0, 2.0, 2.0, 0.7];
const LEAST_NOISE: f64 = 1e-3;

const STEPS: i32 = 8;
const STEP_SIZE: f64 = 0.3;
/// The most rows in a block. A step takes blocks that cost about as much as `BLOCKS` full ones.
const BLOCK: usize = 128;
const BLOCKS: usize = 4;
/// Against the prior, a step's blocks weigh as this many rows would, if there are so many.
const EVIDENCE: usize = 2048;
/// A block of equal rewards is left out once their squares add up to this, or it has 32 of them.
const FLAT: f64 = 2.0;

/// The logs of the settings, and of each column's relevance by its name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    logs: [f64; SETTINGS],
    relevances: BTreeMap<(u32, u64), f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { logs: MEDIANS.map(f64::ln), relevances: BTreeMap::new() }
    }
}

impl Settings {
    pub fn is_sound(&self) -> bool {
        self.logs.iter().chain(self.relevances.values()).all(|log| log.abs() < 50.0)
    }
}

pub struct Tuner<'a> {
    layout: &'a Layout,
    points: &'a [Point],
    /// The logs of the settings, then of the relevances.
    logs: Vec<f64>,
    /// The usual distance between two points, if all columns are equally relevant.
    distance: f64,
}

impl<'a> Tuner<'a> {
    pub async fn new(
        settings: &Settings,
        layout: &'a Layout,
        points: &'a [Point],
        random: &mut Random,
        pace: &mut Pace,
    ) -> Self {
        let relevance = |name| settings.relevances.get(name).copied().unwrap_or(0.0);
        let relevances = layout.columns.iter().map(|column| relevance(&column.name));
        let logs = settings.logs.into_iter().chain(relevances).collect();
        let (pairs, mut total) = ((4 * points.len()).min(512), 0.0);
        let mut difference = vec![0.0; layout.columns.len()];
        for _ in 0..pairs {
            for sign in [1.0, -1.0] {
                for &(column, value) in &points[random.below(points.len())].entries {
                    difference[column as usize] += sign * value;
                }
            }
            total += difference.iter_mut().map(|x| std::mem::take(x).abs()).sum::<f32>();
            pace.spend(100 + 3 * difference.len()).await;
        }
        Self { layout, points, logs, distance: (f64::from(total) / pairs.max(1) as f64).max(0.1) }
    }

    pub fn covariance(&self) -> Covariance {
        let of = |setting: usize| self.logs[setting].exp() as f32;
        let weight = |log: &f64| ((log - self.logs[LENGTH]).exp() / self.distance) as f32;
        let weights = self.logs[SETTINGS..].iter().map(weight).collect();
        Covariance { constant: of(CONSTANT), linear: of(LINEAR), similar: of(SIMILAR), weights }
    }

    pub fn noise(&self) -> f64 {
        self.logs[NOISE].exp() + LEAST_NOISE
    }

    pub fn settings(&self) -> Settings {
        let names = self.layout.columns.iter().map(|column| column.name);
        let relevances = names.zip(self.logs[SETTINGS..].iter().copied()).collect();
        Settings { logs: std::array::from_fn(|i| self.logs[i]), relevances }
    }

    /// Improves the settings, given each arm's rows.
    pub async fn tune(
        &mut self,
        arms: &[&[usize]],
        backfit: &Backfit,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<()> {
        let blocks = blocks(arms, backfit, random, pace).await;
        let total: usize = blocks.iter().map(Vec::len).sum();
        let (mut turns, mut moments) = (blocks.iter().cycle(), vec![(0.0, 0.0); self.logs.len()]);
        let cost_of = |rows: usize| rows * (rows + 32);
        for step in 1..=STEPS {
            let (covariance, mut slopes, mut rows) =
                (self.covariance(), vec![0.0; moments.len()], 0);
            let mut cost = 0;
            while rows < total && cost < BLOCKS * cost_of(BLOCK) {
                let Some(block) = turns.next() else { break };
                self.add_slopes(block, &covariance, backfit, &mut slopes, pace).await?;
                (rows, cost) = (rows + block.len(), cost + cost_of(block.len()));
            }

            let weight = total.min(EVIDENCE).max(rows) as f64 / rows.max(1) as f64;
            for (i, (log, (first, second))) in self.logs.iter_mut().zip(&mut moments).enumerate() {
                let pull = MEDIANS.get(i).map_or(*log, |m| (*log - m.ln()) / SPREADS[i].powi(2));
                let slope = weight * slopes[i] - pull;
                (*first, *second) =
                    (0.6 * *first + 0.4 * slope, 0.8 * *second + 0.2 * slope * slope);
                let size = (*second / (1.0 - 0.8_f64.powi(step))).sqrt() + 0.5;
                *log += STEP_SIZE * *first / (1.0 - 0.6_f64.powi(step)) / size;
            }
            self.restrain();
        }
        Ok(())
    }

    /// Keeps similarity from growing so local that noise on rare rewards passes for signal.
    fn restrain(&mut self) {
        self.logs.iter_mut().for_each(|log| *log = log.clamp(-9.0, 9.0));
        let (settings, relevances) = self.logs.split_at_mut(SETTINGS);
        settings.iter_mut().for_each(|log| *log = log.min(3.0));
        settings[LENGTH] = settings[LENGTH].max(0.0);
        let mean = relevances.iter().map(|log| log.exp()).sum::<f64>() / relevances.len() as f64;
        let excess = (mean.ln() - settings[LENGTH] - LN_2).max(0.0);
        relevances.iter_mut().for_each(|log| *log -= excess);
    }

    /// Adds the slopes of one block's log evidence with respect to the logs.
    async fn add_slopes(
        &self,
        block: &[usize],
        covariance: &Covariance,
        backfit: &Backfit,
        slopes: &mut [f64],
        pace: &mut Pace,
    ) -> Result<()> {
        let (n, mut centres) = (block.len(), Centres::default());
        let queries: Vec<_> =
            block.iter().map(|&row| covariance.query(&self.points[row])).collect();
        queries.iter().for_each(|query| centres.push(query));
        let (mut matrix, mut solved, mut parts) = (Dense::zeros(n, n)?, vec![0.0; n], Vec::new());
        let (Covariance { constant, linear, similar, .. }, mut row) =
            (covariance, Vector::zeros(n));
        // A summary is not exact enough to count as very many rows.
        let count = |a: usize| backfit.count(block[a]).min(16.0);
        for (a, query) in queries.iter().enumerate() {
            let (mut dots, mut similarities) = (Vector::default(), Vector::default());
            centres.compare(query, &mut dots, &mut similarities);
            row.0.fill(Lanes::splat(*constant));
            row.add_scaled(*linear, &dots);
            row.add_scaled(*similar, &similarities);
            row.widen(1.0, matrix.row_mut(a));
            let seen = backfit.observation(block[a], Effect::CURVE);
            matrix.row_mut(a)[a] +=
                seen.noise - backfit.noise / backfit.count(block[a]) + self.noise() / count(a);
            solved[a] = seen.target;
            parts.push((dots, similarities));
        }
        let steps = n * queries[0].steps(n) + n * n * n / (3 * PER_STEP);
        pace.spend(1000 + steps).await;
        let mut inverse = invert(matrix, &mut solved)?;
        pace.spend(steps).await;

        // The slope with respect to the matrix is (ssᵀ − inverse)/2, where s is `solved`.
        let (mut excesses, change) = (vec![Lanes::ZERO; covariance.weights.len()], &mut row);
        let ones = Vector(vec![Lanes::splat(1.0); change.0.len()]);
        for (a, (dots, similarities)) in parts.iter().enumerate() {
            let doubled = inverse.row_mut(a);
            add_scaled(doubled, -solved[a], &solved);
            change.narrow(doubled);
            slopes[NOISE] -= 0.5 * self.logs[NOISE].exp() * doubled[a] / count(a);
            slopes[CONSTANT] -= 0.5 * f64::from(*constant) * change.dot(&ones);
            slopes[LINEAR] -= 0.5 * f64::from(*linear) * change.dot(dots);
            slopes[SIMILAR] -= 0.5 * f64::from(*similar) * change.dot(similarities);
            change.0.iter_mut().zip(&similarities.0).for_each(|(a, &b)| *a = *a * b);
            centres.add_excesses(&queries[a], change, &mut excesses);
        }
        for (j, (excess, weight)) in excesses.iter().zip(&covariance.weights).enumerate() {
            // A distance is the excess of one point over the other, and each pair comes twice.
            let slope = f64::from(similar * weight * excess.0.iter().sum::<f32>());
            slopes[SETTINGS + j] += slope;
            slopes[LENGTH] -= slope;
        }
        pace.spend(steps).await;
        Ok(())
    }
}

/// The inverse of a matrix given by its upper triangle. It also solves for `targets`.
fn invert(matrix: Dense, targets: &mut [f64]) -> Result<Dense> {
    let never = &mut Interrupt::never();
    let cholesky = Cholesky::new(matrix, 0.0, never)?;
    cholesky.solve(targets);
    cholesky.upper.inverse_of_upper(never)?.transposed()?.gram(&vec![1.0; targets.len()], never)
}

/// Random blocks of rows, each of one arm, with the larger ones likelier to come first.
async fn blocks(
    arms: &[&[usize]],
    backfit: &Backfit,
    random: &mut Random,
    pace: &mut Pace,
) -> Vec<Vec<usize>> {
    let total: usize = arms.iter().map(|rows| rows.len()).sum();
    let mut blocks = Vec::new();
    for rows in arms.iter().filter(|rows| !rows.is_empty()) {
        let (mut rows, count) = (rows.to_vec(), rows.len().div_ceil(BLOCK));
        let (length, share) = (rows.len() / count, STEPS as usize * BLOCKS * rows.len() / total);
        for block in 0..count.min(share.max(2)) {
            for i in block * length..(block + 1) * length {
                let other = i + random.below(rows.len() - i);
                rows.swap(i, other);
            }
            let block = rows[block * length..][..length].to_vec();
            let reward = backfit.reward(block[0]);
            let is_long = length as f64 * (reward * reward).max(1.0 / 16.0) >= FLAT;
            let is_flat = is_long && block.iter().all(|&row| backfit.reward(row) == reward);
            blocks.push((is_flat, -(1.0 - random.uniform()).ln() / length as f64, block));
            pace.spend(200 + 20 * length).await;
        }
    }
    // A run of equal rewards that chance would seldom give says that there is no noise, and that
    // an arm which has failed a few times fails everywhere. Short runs stay, or the noise is overrated.
    if blocks.iter().any(|block| !block.0) {
        blocks.retain(|block| !block.0);
    }
    blocks.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    blocks.into_iter().map(|block| block.2).collect()
}
