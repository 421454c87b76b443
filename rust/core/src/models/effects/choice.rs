//! Scores the arms in one context.
//!
//! The shared effect and the tastes together are one direction among profiles, which is perturbed
//! at random. An arm's score is how far it lies along that, plus the mean of its own effects, plus a
//! multiple of their standard deviation. Only a curve is costly, so curves are worked out in the
//! order of the scores' upper bounds, and only until no other arm can win.

use std::collections::BinaryHeap;

use super::card::{Card, Contender, FEW_ARMS, Known, Rule};
use super::catalogue::Direction;
use super::fit::{Arm, Fit, UNSHOWN};
use super::lanes::Vector;
use super::layout::Point;
use super::regression::{Estimate, Workspace};
use super::taste::Taste;
use crate::Random;

use crate::records::Record;
use crate::search::active_rows::Eligible;
use crate::search::ranking::Ranking;

/// The size of the perturbation, as a share of a draw from the shared effect's posterior.
const DRAW: f32 = 0.25;
/// Profiles that are scanned together.
const BATCH: usize = 512;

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
    /// By place among the arms shown, each with the number of the turn that it is for.
    cards: Vec<(u64, Card)>,
    contenders: Vec<Contender>,
    drawn: Vector,
    direction: Direction,
    /// A batch of slots, and how far each lies along it.
    slots: Vec<u32>,
    alongs: Vec<f64>,

    work: Workspace,
}

impl Turn {
    pub fn start(&mut self, fit: &Fit, record: &Record) {
        let basis = &fit.basis;
        self.number += 1;
        self.cards.resize(fit.shown.len(), Default::default());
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
        // Scores leave out what all arms have in common.
        let least = -fit.basis.scale.height() - f64::from(self.theta[0]);
        let rule = Rule { optimism: random.normal().max(1.0), least };
        self.drawn.0.clone_from(&self.theta.0);
        if fit.basis.coder.size() > 1 {
            fit.shared.add_deviation(DRAW, &self.context, &mut self.drawn, random, &mut self.work);
        }
        fit.catalogue.profiles.aim(&self.drawn, &mut self.direction);
        if in_full {
            return eligible
                .rows()
                .for_each(|slot| ranking.offer(slot, self.score(fit, slot, rule)));
        }
        self.scan(fit, eligible, rule, ranking);
        let mut heap = BinaryHeap::from(std::mem::take(&mut self.contenders));
        self.settle(fit, &mut heap, rule, ranking);
        self.contenders = heap.into_vec();
    }

    /// Offers the arms that were never shown, and makes contenders of the others.
    fn scan(&mut self, fit: &Fit, eligible: &Eligible, rule: Rule, ranking: &mut Ranking) {
        let Self {
            number, point, tastes, ids, cards, contenders, direction, slots, alongs, ..
        } = self;
        let (query, tastes) = (fit.basis.covariance.query(point), &mut tastes[..*ids]);
        let unshown = Card::new(fit, &Arm::default(), None, &query, tastes);
        contenders.clear();
        // Where most arms are eligible, it is quicker to scan all, and ask only about the few that count.
        let scans_all = 2 * eligible.count() > fit.places.len();
        let is_eligible = |slot| !scans_all || eligible.contains(slot);
        let (mut all, mut listed) = (0..fit.places.len() as u32, eligible.rows());
        loop {
            slots.clear();
            match scans_all {
                true => slots.extend(all.start..all.end.min(all.start + BATCH as u32)),
                false => slots.extend(listed.by_ref().take(BATCH)),
            }
            all.start += BATCH as u32;
            alongs.resize(slots.len(), 0.0);
            fit.catalogue.profiles.along(slots, direction, alongs);
            let (bar, places) = (unshown.bar(ranking.floor(), rule), &fit.places[..]);
            let counts =
                |&(&slot, &along): &(&u32, &f64)| along > bar || places[slot as usize] != UNSHOWN;
            for (&slot, &along) in slots.iter().zip(&*alongs).filter(counts) {
                let place = places[slot as usize] as usize;
                match cards.get_mut(place) {
                    _ if !is_eligible(slot) => {}
                    None => ranking.offer(slot, unshown.highest(along, rule)),
                    Some((turn, card)) => {
                        if std::mem::replace(turn, *number) != *number {
                            *card = Card::new(fit, &fit.shown[place], Some(slot), &query, tastes);
                        }
                        contenders.push(Contender {
                            highest: card.highest(along, rule),
                            along,
                            slot,
                        });
                    }
                }
            }
            if slots.len() < BATCH {
                return;
            }
        }
    }

    /// Tightens the highest bound, again and again, until no contender can enter `ranking`.
    fn settle(
        &mut self,
        fit: &Fit,
        heap: &mut BinaryHeap<Contender>,
        rule: Rule,
        ranking: &mut Ranking,
    ) {
        let query = fit.basis.covariance.query(&self.point);
        // Where one arm is wanted, the first to lead by its mean may win without its width.
        let (mut leader, mut lowest, mut may_lead) = (None, f64::NEG_INFINITY, ranking.k() == 1);
        ranking.trim();
        while let Some(arm) = heap.pop().filter(|arm| arm.highest >= ranking.floor().max(lowest)) {
            let place = fit.places[arm.slot as usize] as usize;
            let card = &mut self.cards[place].1;
            if card.known == Known::Both {
                ranking.offer(arm.slot, arm.highest);
                ranking.trim();
            } else if card.known == Known::Mean && std::mem::take(&mut may_lead) {
                (leader, lowest) = (Some(arm), card.lowest(arm.along, rule));
            } else {
                card.refine(&fit.shown[place], &query, &mut self.work);
                heap.push(Contender { highest: card.highest(arm.along, rule), ..arm });
            }
            if ranking.floor() >= lowest {
                heap.extend(leader.take());
            }
        }
        if let Some(arm) = leader {
            ranking.offer(arm.slot, lowest);
        }
    }

    /// An arm's score, worked out afresh.
    fn score(&mut self, fit: &Fit, slot: u32, rule: Rule) -> f64 {
        let mut along = [0.0];
        fit.catalogue.profiles.along(&[slot], &self.direction, &mut along);
        self.full_card(fit, slot).highest(along[0], rule)
    }

    fn full_card(&mut self, fit: &Fit, slot: u32) -> Card {
        let (query, unshown) = (fit.basis.covariance.query(&self.point), Arm::default());
        let arm = fit.arm(slot).unwrap_or(&unshown);
        let mut card = Card::new(fit, arm, Some(slot), &query, &mut self.tastes[..self.ids]);
        while card.known != Known::Both {
            card.refine(arm, &query, &mut self.work);
        }
        card
    }

    /// The belief about an arm's mean reward, in standard units.
    pub fn predict(&mut self, fit: &Fit, slot: u32) -> Estimate {
        if self.covariance.is_empty() {
            self.covariance = fit.shared.covariance(&self.context, &mut self.work);
        }
        let card = self.full_card(fit, slot);
        let mut variance = card.width * card.width;
        for taste in &mut self.tastes[..self.ids] {
            let (both, pair) = (
                taste.forecast(slot, &fit.catalogue),
                taste.pair_effect(Some(slot), &fit.catalogue),
            );
            variance += both.variance - pair.variance;
        }
        let profile = &mut self.work.features;
        fit.catalogue.profiles.read(slot as usize, profile);
        let terms = self.covariance.iter().zip(profile.iter());
        variance += terms.map(|(row, own)| f64::from(own) * row.dot(profile)).sum::<f64>();
        Estimate { mean: card.mean + self.theta.dot(profile), variance: variance.max(0.0) }
    }
}

/// The eligible arms with under √(t/20K) of t rewards, among K arms, and the share of the choices
/// that they are owed.
pub fn starved(fit: &Fit, eligible: &Eligible) -> Option<(Vec<u32>, f64)> {
    let (time, arms) = (fit.time as f64, fit.catalogue.live as f64);
    if fit.catalogue.live >= FEW_ARMS || fit.basis.scale.is_flat() {
        return None;
    }
    let pulls = |slot: u32| fit.arm(slot).map_or(0.0, |arm| arm.pulls);
    let slots: Vec<_> =
        eligible.rows().filter(|&slot| pulls(slot).powi(2) < 0.05 * time / arms).collect();
    let share = (2.0 * slots.len() as f64 / (time * arms).sqrt()).min(0.5);
    (!slots.is_empty()).then_some((slots, share))
}
