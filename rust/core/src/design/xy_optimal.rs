//! The XY-optimal design (Soare, Lazaric and Munos 2014): the weights that minimise the largest
//! variance of some directions. Both the arms and the directions are kept in working sets.

use super::Design;
use super::allocation::{Allocation, normalise};
use super::directions::{Directions, Targets};
use super::pairs::Effort;
use super::progress::Progress;
use super::span::{Span, TOO_LARGE};
use super::subproblem::{Solution, Subproblem};
use super::working_set::{evenly_spaced, promising, thin};
use super::{interior_point, multiplicative};
use crate::linalg::{descending, largest, whitener};
use crate::{Interrupt, Result, ensure};

/// The share by which the bound is lowered, so that rounding cannot lift it above the optimum.
const ROUNDING: f64 = 1e-12;
/// A weight is light if it is under this share of the mean weight.
const LIGHT: f64 = 0.1;

/// Weights whose largest variance among `targets` is within the share `tolerance` of the least.
/// They span the arms even where the optimum does not.
///
/// If rounding error stops the search short of that, the certificate is wider but still true.
pub fn xy_optimal(
    span: &Span,
    targets: Targets,
    tolerance: f64,
    interrupt: &mut Interrupt,
) -> Result<Design> {
    let (directions, unit) = Directions::new(targets, span, interrupt)?;
    if span.rank() == 0 {
        return Design::trivial(&[0], 0);
    }
    let mut search = Search::new(span, &directions, tolerance, interrupt)?;
    if search.priorities.len() == 0 {
        return Design::trivial(&span.pivots, span.rank());
    }
    let mut progress = Progress::default();
    let (mut best, mut value, mut bound) = (search.weights.try_clone()?, f64::INFINITY, 0.0_f64);
    let mut gap = 1.0_f64;
    loop {
        let target = f64::max(0.8 * tolerance, 0.2 * gap.min(1.0));
        let solution = search.solve(target, progress.idle_rounds(), interrupt)?;
        let (largest_variance, mut new_directions) =
            search.rate(&search.weights, solution.value, interrupt)?;
        let gains = span.arms.squared_norms(&solution.dual.root, interrupt)?;
        if largest_variance < value {
            (best, value) = (search.weights.try_clone()?, largest_variance);
        }
        bound = bound.max(solution.dual.bound(largest(&gains)) * (1.0 - ROUNDING));
        gap = value / bound - 1.0;
        let mut stalled = progress.has_stalled(gap);
        if (gap <= tolerance || stalled) && search.effort == Effort::Quick {
            // The values so far are only estimates, and from here on none is.
            (search.effort, progress, stalled) = (Effort::Thorough, Progress::default(), false);
            (value, new_directions) = search.rate(&best, value, interrupt)?;
            gap = value / bound - 1.0;
        }
        if gap <= tolerance || stalled {
            break;
        }
        // A search that is not advancing keeps all that it has, so it cannot cycle.
        if progress.idle_rounds() < 2 {
            search.prune(&solution, &gains, interrupt)?;
        }
        search.admit(new_directions, &gains, solution.dual.mean_gain)?;
    }
    let (allocation, value) =
        search.thin(best, value, bound * (1.0 + 0.99 * tolerance), interrupt)?;
    let (value, bound) = (unit * value, unit * bound.min(value));
    ensure!(value.is_finite(), "{TOO_LARGE}");
    Ok(Design { allocation, rank: span.rank(), value, bound })
}

/// The working sets, and what has been spent on them.
struct Search<'a> {
    span: &'a Span<'a>,
    directions: &'a Directions<'a>,
    tolerance: f64,
    effort: Effort,
    weights: Allocation,
    priorities: Allocation,
    /// The arms that were admitted last.
    newcomers: Vec<usize>,
    work: f64,
}

impl<'a> Search<'a> {
    fn new(
        span: &'a Span<'a>,
        directions: &'a Directions<'a>,
        tolerance: f64,
        interrupt: &mut Interrupt,
    ) -> Result<Self> {
        let mut weights = Allocation::default();
        let sample = evenly_spaced(span.arms.len(), 2 * batch(span.rank()));
        weights.admit(sample.chain(span.pivots.iter().copied()), 1.0)?;
        normalise(&mut weights.weights);
        let effort = if directions.are_many_pairs() { Effort::Quick } else { Effort::Thorough };
        let (priorities, newcomers) = (Allocation::default(), Vec::new());
        let mut search =
            Self { span, directions, tolerance, effort, weights, priorities, newcomers, work: 0.0 };
        search.priorities = Allocation::uniform(search.rate(&search.weights, 0.0, interrupt)?.1)?;
        Ok(search)
    }

    fn subproblem(&self, weights: &Allocation, interrupt: &mut Interrupt) -> Result<Subproblem> {
        Ok(Subproblem {
            arms: self.span.arms.gather(&weights.rows, interrupt)?,
            directions: self.directions.gather(&self.priorities.rows, interrupt)?,
        })
    }

    /// Optimises the working sets: by first-order steps until those have cost as much as
    /// Newton's method would, and from then on by that.
    fn solve(
        &mut self,
        target: f64,
        idle_rounds: usize,
        interrupt: &mut Interrupt,
    ) -> Result<Solution> {
        let (arms, directions, rank) =
            (self.weights.len(), self.priorities.len(), self.span.rank());
        // First-order steps spread weight over near copies of an arm, which then cannot be pruned.
        // Newton's method needs only the heaviest, or more if the search is not advancing.
        let needed = arms.min((3 * batch(rank)).max(256) * (2 + idle_rounds) / 2);
        let step_cost = multiplicative::step_cost(arms, directions, rank);
        let steps_left = (interior_point::cost(needed, directions, rank) - self.work) / step_cost;
        if steps_left < 1.0 && needed < arms {
            self.keep_heaviest(needed, interrupt)?;
        }
        let problem = self.subproblem(&self.weights, interrupt)?;
        let solution = if steps_left < 1.0 {
            interior_point::solve(&problem, (0.1 * target).min(self.tolerance), interrupt)?
        } else {
            let settings = multiplicative::Settings {
                target,
                max_steps: (steps_left as usize).clamp(10, 50 * (1 + idle_rounds)),
                boldness: 1.0 / (1.0 + 0.2 * idle_rounds as f64),
            };
            let (weights, priorities) = (&self.weights.weights, &self.priorities.weights);
            let (solution, steps) =
                multiplicative::solve(&problem, weights, priorities, &settings, interrupt)?;
            self.work += steps as f64 * step_cost;
            solution
        };
        self.weights.weights.copy_from_slice(&solution.weights);
        self.priorities.weights.copy_from_slice(&solution.priorities);
        Ok(solution)
    }

    /// Keeps the pivots, the newcomers, and the others of most leverage, to about `count` in all.
    fn keep_heaviest(&mut self, count: usize, interrupt: &mut Interrupt) -> Result<()> {
        let arms = self.span.arms.gather(&self.weights.rows, interrupt)?;
        let whitener = whitener(&arms, &self.weights.weights, interrupt)?;
        let mut leverages = arms.squared_norms_times(&whitener, interrupt)?;
        leverages.iter_mut().zip(&self.weights.weights).for_each(|(v, weight)| *v *= weight);
        let least = leverages[descending(&leverages)?[count - self.newcomers.len()]];
        self.weights.retain(|i, row, _| {
            leverages[i] >= least
                || self.newcomers.contains(&row)
                || self.span.pivots.contains(&row)
        })
    }

    /// The value of `weights` over all directions, given that it is about `known` or more, and
    /// the directions that come close to that.
    fn rate(
        &self,
        weights: &Allocation,
        known: f64,
        interrupt: &mut Interrupt,
    ) -> Result<(f64, Vec<usize>)> {
        let arms = self.span.arms.gather(&weights.rows, interrupt)?;
        let whitener = whitener(&arms, &weights.weights, interrupt)?;
        self.directions.worst(
            &whitener,
            0.99 * known,
            batch(self.span.rank()),
            self.effort,
            interrupt,
        )
    }

    /// Drops the arms and directions that have little weight and are far from deserving more.
    fn prune(
        &mut self,
        solution: &Solution,
        gains: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let far = 1.0 - (2.0 * solution.gap()).max(0.1);
        if far <= 0.0 {
            return Ok(());
        }
        let Subproblem { arms, directions } = self.subproblem(&self.weights, interrupt)?;
        let whitener = whitener(&arms, &solution.weights, interrupt)?;
        let variances = directions.times(&whitener, interrupt)?.squared_norms()?;
        let light = LIGHT / self.priorities.len() as f64;
        self.priorities
            .retain(|j, _, priority| priority > light || variances[j] > far * solution.value)?;
        // An arm of tiny weight still matters if little else measures its direction.
        let variances = arms.times(&whitener, interrupt)?.squared_norms()?;
        let light = LIGHT * arms.columns() as f64 / arms.rows() as f64;
        self.weights.retain(|i, row, weight| {
            weight * variances[i] > light
                || gains[row] > far * solution.dual.mean_gain
                || self.span.pivots.contains(&row)
        })
    }

    /// Admits the given directions, and the arms whose gain is above `mean_gain`.
    fn admit(&mut self, directions: Vec<usize>, gains: &[f64], mean_gain: f64) -> Result<()> {
        self.newcomers = promising(gains, mean_gain, batch(self.span.rank()))?;
        for (set, new) in
            [(&mut self.weights, &self.newcomers), (&mut self.priorities, &directions)]
        {
            set.admit(new.iter().copied(), LIGHT / set.len() as f64)?;
        }
        Ok(())
    }

    /// Drops light arms from a design of the given value, as far as `limit` allows.
    fn thin(
        &self,
        design: Allocation,
        value: f64,
        limit: f64,
        interrupt: &mut Interrupt,
    ) -> Result<(Allocation, f64)> {
        let Subproblem { arms, directions } = self.subproblem(&design, interrupt)?;
        // Directions outside the working set may object, and then less is dropped.
        for share in [0.9, 0.1] {
            let thinned =
                thin(&design, &arms, &directions, value + share * (limit - value), interrupt)?;
            let (thinned_value, _) =
                self.rate(&thinned, value / (1.0 + self.tolerance), interrupt)?;
            if thinned_value <= limit {
                return Ok((thinned, thinned_value));
            }
        }
        Ok((design, value))
    }
}

/// The most arms or directions to admit at once: about as many as an optimum can need.
fn batch(rank: usize) -> usize {
    (rank * rank / 2 + 16).min(32 * rank)
}
