//! Scores the arms in one context.
//!
//! The shared effect and the tastes together are one direction among profiles, which is drawn at
//! random. An arm's score is how far it lies along that, plus the mean of its own effects, plus a
//! multiple of their standard deviation. Only a curve's doubt is costly, so it is worked out in the
//! order of the scores' upper bounds, and only until no other arm can win.

use super::catalogue::Direction;
use super::covariance::Query;
use super::fit::{Arm, Fit};
use super::knob;
use super::lanes::Vector;
use super::layout::Point;
use super::regression::{Estimate, Workspace};
use super::taste::Taste;
use crate::Random;
use crate::kernels::dispatch;
use crate::records::Record;
use crate::search::active_rows::Eligible;
use crate::search::ranking::Ranking;

/// With fewer arms than this, those that have had very few rewards are owed a share of the choices.
const FEW_ARMS: usize = 50;

/// One arm's own effects in the context.
#[derive(Debug, Clone, Copy, Default)]
struct Card {
    /// The turn that it is for.
    turn: u64,
    /// All but the curve's doubt.
    known: Estimate,
    /// What the curve's doubt is multiplied by.
    scale: f64,
    /// Bounds on the standard deviation, which are equal once it is worked out.
    widths: (f64, f64),
}

/// An arm whose score may be among the best.
#[derive(Debug, Clone, Copy)]
struct Contender {
    slot: u32,
    mean: f64,
    highest: f64,
}

/// A context, and what has been worked out for it. Nothing in it affects the model.
#[derive(Debug, Default)]
pub struct Turn {
    number: u64,
    point: Point,
    context: Vector,
    /// The tastes of the context's ids come first; the others are spare.
    tastes: Vec<Taste>,
    ids: usize,
    /// The mean direction.
    theta: Vector,
    /// The covariance of the shared effect's direction, once a prediction has needed it.
    covariance: Vec<Vector>,
    /// By place among the arms shown.
    cards: Vec<Card>,
    contenders: Vec<Contender>,
    drawn: Vector,
    direction: Direction,
    work: Workspace,
}

impl Turn {
    pub fn start(&mut self, fit: &Fit, record: &Record) {
        let basis = &fit.basis;
        self.number += 1;
        self.cards.resize(fit.shown.len(), Card::default());
        self.covariance.clear();
        basis.layout.place(record, &mut self.point);
        basis.axes.project(&self.point, &mut self.context);
        self.theta.reset(basis.coder.size());
        fit.shared.add_mean(&self.context, &mut self.theta);
        self.tastes.resize_with(basis.ids.len(), Taste::default);
        self.ids = 0;
        for (field, recent) in basis.ids.iter().zip(&fit.pairs) {
            if let Some(id) = field.id_in(record) {
                let taste = &mut self.tastes[self.ids];
                taste.infer(field.pairs(id, recent), field.priors, &fit.catalogue);
                self.theta.add_scaled(1.0, &taste.regression.mean);
                self.ids += 1;
            }
        }
    }

    /// Offers `ranking` every eligible arm that could enter it, or with `in_full` all of them. The
    /// order is the same either way, but a sole winner may be given less than its score.
    pub fn rank(
        &mut self,
        fit: &Fit,
        eligible: &Eligible,
        in_full: bool,
        random: &mut Random,
        ranking: &mut Ranking,
    ) {
        if fit.basis.scale.is_flat() {
            return eligible.rows().for_each(|slot| ranking.offer(slot, 0.0));
        }
        let z = random.normal();
        let optimism = if knob("abs", 0.0) > 0.0 {
            (knob("opt", 1.0) + knob("abs", 0.0) * z).abs()
        } else {
            z.max(knob("opt", 1.0))
        };
        self.draw_direction(fit, random);
        let Self { point, tastes, ids, cards, contenders, direction, work, .. } = self;
        let (query, tastes) = (fit.basis.covariance.query(point), &mut tastes[..*ids]);
        let unshown = Card::new(fit, &Arm::default(), None, &query, tastes);
        let unshown = optimism * unshown.widths.1;

        contenders.clear();
        dispatch!(|_simd| for slot in eligible.rows() {
            let along = fit.catalogue.profiles.along(slot as usize, direction);
            let place = fit.places[slot as usize] as usize;
            if let Some(card) = cards.get_mut(place) {
                if card.turn != self.number {
                    let new = Card::new(fit, &fit.shown[place], Some(slot), &query, tastes);
                    *card = Card { turn: self.number, ..new };
                }
                let mean = along + card.known.mean;
                let highest = mean + optimism * card.widths.1;
                contenders.push(Contender { slot, mean, highest });
            } else if in_full || along + unshown >= ranking.floor() {
                ranking.offer(slot, along + unshown);
            }
        });

        let (mut rest, mut batch) = (&mut contenders[..], 2 * ranking.k() + 6);
        let mut is_first = true;
        while !rest.is_empty() {
            let order = |a: &Contender, b: &Contender| b.highest.total_cmp(&a.highest);
            if batch < rest.len() {
                rest.select_nth_unstable_by(batch, order);
            }
            let (next, later) = rest.split_at_mut(batch.min(rest.len()));
            next.sort_unstable_by(order);
            for (i, &Contender { slot, mean, highest }) in next.iter().enumerate() {
                let place = fit.places[slot as usize] as usize;
                if !in_full {
                    if highest < ranking.floor() {
                        return;
                    }
                    let lowest = mean + optimism * cards[place].widths.0;
                    let rival = next.get(i + 1).map_or(f64::MIN, |rival| rival.highest);
                    let is_sole = std::mem::take(&mut is_first) && ranking.k() == 1;
                    if is_sole && lowest > rival.max(ranking.floor()) {
                        return ranking.offer(slot, lowest);
                    }
                }
                let width = cards[place].width(&fit.shown[place], &query, work);
                ranking.offer(slot, mean + optimism * width);
                ranking.trim();
            }
            (rest, batch) = (later, 4 * batch);
        }
    }

    fn draw_direction(&mut self, fit: &Fit, random: &mut Random) {
        self.drawn.0.clone_from(&self.theta.0);
        if fit.basis.coder.size() > 1 {
            let (drawn, work) = (&mut self.drawn, &mut self.work);
            fit.shared.add_deviation(knob("draw", 0.5) as f32, &self.context, drawn, random, work);
            for taste in &self.tastes[..self.ids] {
                taste.regression.deviate(random, work);
                drawn.add_scaled(knob("drawtaste", 0.5) as f32, &work.spare);
            }
        }
        fit.catalogue.profiles.aim(&self.drawn, &mut self.direction);
    }

    /// The belief about an arm's mean reward, in standard units.
    pub fn predict(&mut self, fit: &Fit, slot: u32) -> Estimate {
        if self.covariance.is_empty() {
            self.covariance = fit.shared.covariance(&self.context, &mut self.work);
        }
        let (query, tastes) =
            (fit.basis.covariance.query(&self.point), &mut self.tastes[..self.ids]);
        let unshown = Arm::default();
        let arm = fit.shown.get(fit.places[slot as usize] as usize).unwrap_or(&unshown);
        let mut card = Card::new(fit, arm, Some(slot), &query, tastes);
        let mut variance = card.width(arm, &query, &mut self.work).powi(2);
        for taste in tastes {
            let (both, pair) =
                (taste.forecast(slot, &fit.catalogue), taste.pair_effect(slot, &fit.catalogue));
            variance += both.variance - pair.variance;
        }
        let profile = &mut self.work.features;
        fit.catalogue.profiles.read(slot as usize, profile);
        let terms = self.covariance.iter().zip(profile.iter());
        variance += terms.map(|(row, own)| f64::from(own) * row.dot(profile)).sum::<f64>();
        Estimate { mean: card.known.mean + self.theta.dot(profile), variance: variance.max(0.0) }
    }
}

impl Card {
    /// The card of the arm in `slot`, or with none, of any arm that was never shown.
    #[inline(never)]
    fn new(fit: &Fit, arm: &Arm, slot: Option<u32>, query: &Query, tastes: &mut [Taste]) -> Self {
        let mut known = arm.level.at(fit.time, fit.basis.rate);
        known.mean += arm.curve.mean(query);
        for taste in tastes {
            known = known + taste.pair_effect(slot.unwrap_or(u32::MAX), &fit.catalogue);
        }
        // An arm whose forecasts have erred more than the others' is more doubtful than they are.
        let pooled = fit.basis.misfit;
        let scale = ((arm.misfit + knob("pool", 4.0) * pooled) / (arm.rows + knob("pool", 4.0)))
            .max(knob("scalefloor", 0.3) * pooled);
        let widths = (known.variance.sqrt(), (known.variance + scale * query.variance).sqrt());
        Self { turn: 0, known, scale, widths }
    }

    fn width(&mut self, arm: &Arm, query: &Query, work: &mut Workspace) -> f64 {
        if self.widths.0 < self.widths.1 {
            let width = (self.known.variance + self.scale * arm.curve.variance(query, work)).sqrt();
            self.widths = (width, width);
        }
        self.widths.0
    }
}

/// The eligible arms with under √(t/20K) of t rewards, among K arms, and the share of the choices
/// that they are owed.
pub fn starved(fit: &Fit, eligible: &Eligible) -> Option<(Vec<u32>, f64)> {
    let (time, arms) = (fit.time as f64, fit.catalogue.live as f64);
    if fit.catalogue.live >= FEW_ARMS || fit.basis.scale.is_flat() {
        return None;
    }
    let pulls =
        |slot: u32| fit.shown.get(fit.places[slot as usize] as usize).map_or(0.0, |arm| arm.pulls);
    let slots: Vec<_> = eligible
        .rows()
        .filter(|&slot| pulls(slot).powi(2) < knob("starve", 0.05) * time / arms)
        .collect();
    let share = (2.0 * slots.len() as f64 / (time * arms).sqrt()).min(0.5);
    (!slots.is_empty()).then_some((slots, share))
}
