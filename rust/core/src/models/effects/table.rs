//! The kept rows, in the forms that a refit needs.

use std::collections::BTreeMap;

use super::axes::{self, Axes};
use super::backfit::{Backfit, Effect};
use super::catalogue::{Coder, Profiles};
use super::covariance::Covariance;
use super::curve::{CENTRES, Curve};
use super::fit::{Arm, Basis};
use super::history::{GONE, History, Notes, Row, Rows};
use super::layout::{Layout, Point, sample};
use super::levels::{Starts, Track};
use super::pace::{PER_STEP, Pace};
use super::regression::Regression;
use super::rewards::{Moments, Scale, cut};
use super::summaries::{Merger, draw, fair_share, interest, recent_rows};
use super::{ids, shared};
use crate::{Random, Result};

pub struct Table<'a> {
    history: &'a History,
    pub layout: Layout,
    pub axes: Axes,
    pub points: Vec<Point>,
    profiles: Profiles,
    /// The rows of each slot, in order.
    slots: BTreeMap<u32, Vec<usize>>,
    /// How many rows may stay recent, and the first that does.
    recent: usize,
    pub cut: usize,
    pub scale: Scale,
    /// The moments of the rewards before the cut.
    pub old_rewards: Moments,
    /// The last fit's unit of reward, in this one's.
    ratio: f64,
}

impl<'a> Table<'a> {
    pub async fn of(
        history: &'a History,
        previous: &Basis,
        coder: &Coder,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Self> {
        let Rows { all, summaries } = &*history.rows;
        let (mut contexts, mut slots) =
            (Vec::with_capacity(all.len()), BTreeMap::<_, Vec<_>>::new());
        let mut numbers = 0;
        for (i, row) in all.iter().enumerate() {
            contexts.push(&*row.context);
            slots.entry(history.slot_of(row)).or_default().push(i);
            numbers += row.context.numbers() + row.attributes.numbers();
            pace.spend(80).await;
        }
        let room = shared::room_for_axes(coder.size(), all.len());
        let (each, centres) = (numbers / all.len().max(1), all.len().min(CENTRES * slots.len()));
        let solving = Regression::steps((1 + each.min(room)) * coder.size())
            + Regression::steps(all.len().min(CENTRES) * each.min(1));
        pace.suit(5 * history.arms.len() + centres * each / PER_STEP + 3 * solving);

        let layout = Layout::fit(&contexts, &previous.layout, ids::MOST_FIELDS, random, pace).await;
        let (mut points, mut point) = (Vec::with_capacity(all.len()), Point::default());
        let mut profiles = Profiles::new(coder, all.len())?;
        for (i, row) in all.iter().enumerate() {
            layout.place(&row.context, &mut point);
            points.push(point.clone());
            profiles.set(i, coder, &row.attributes);
            pace.spend(point.steps() + profiles.steps(coder)).await;
        }
        let some = sample(all.len(), axes::SAMPLE, random).into_iter().map(|row| &points[row]);
        let axes = Axes::fit(&layout, &some.collect::<Vec<_>>(), room, random, pace).await?;
        let recent = recent_rows(all.len(), numbers);
        let cut = all.len().saturating_sub(recent).max(*summaries);
        let (scale, old_rewards) = scale(history, previous.old_rewards, cut, pace).await;
        let ratio = if scale.is_flat() { 0.0 } else { previous.scale.unit / scale.unit };
        Ok(Self {
            history,
            layout,
            axes,
            points,
            profiles,
            slots,
            recent,
            cut,
            scale,
            old_rewards,
            ratio,
        })
    }

    /// Where backfitting starts, and the least that the noise can be, given the errors of late.
    pub async fn backfit(&self, ids: usize, noise: f64, pace: &mut Pace) -> (Backfit, f64) {
        let Rows { all, summaries } = &*self.history.rows;
        let (mut backfit, mut unexplained) = (Backfit::new(all.len(), ids, noise), 0.0);
        let lately = (all.len() + summaries) / 2;
        for (i, row) in all.iter().enumerate() {
            let notes = row.notes.rescaled(self.ratio);
            backfit.push(self.scale.standardise(row.reward), row.count, notes.curve);
            if i >= lately && all.len() > 20 {
                unexplained += f64::from(notes.unexplained) / (all.len() - lately) as f64;
            }
            pace.spend(50).await;
        }
        (backfit, unexplained.min(2.0))
    }

    /// The rows as the shared effect sees them, after a fit whose curves had `covariance`.
    pub fn for_shared(&self, covariance: &Covariance) -> shared::Rows<'_> {
        // Two contexts are about half similar, and the level adds a little.
        let spread = f64::from(covariance.constant + 0.5 * covariance.similar) + 0.02;
        let Self { axes, points, profiles, slots, .. } = self;
        shared::Rows { axes, points, profiles, slots, spread }
    }

    /// How many rewards the next refit waits for: half as many as the rows `kept`, or all as many
    /// once some are summaries, but no more than the newest field has had.
    pub fn gap(&self, kept: &Rows) -> u64 {
        let (rows, newest) = (kept.all.len(), self.layout.newest);
        let usual = if kept.summaries == 0 { rows / 2 } else { rows };
        newest.clamp(rows / 16, usual).max(2) as u64
    }

    /// What to multiply archived means by. Past these bounds, the old unit was absurd or there was none.
    pub fn ratio(&self) -> f64 {
        self.ratio.clamp(1e-6, 4.0)
    }

    /// The slot and the rows of each arm that has any.
    pub fn arms(&self) -> impl Iterator<Item = (&u32, &Vec<usize>)> {
        self.slots.range(..GONE)
    }

    /// Those of `rows` that are not summaries.
    fn recent<'b>(&self, rows: &'b [usize]) -> &'b [usize] {
        &rows[rows.partition_point(|&row| row < self.history.rows.summaries)..]
    }

    pub fn tracks(&self, starts: &Starts) -> Vec<Track<'_>> {
        let start = |slot: &u32| {
            let since = self.history.arms[*slot as usize].since;
            starts
                .get(slot)
                .copied()
                .filter(|start| start.time >= since)
                .unwrap_or_default()
                .rescaled(self.ratio())
        };
        self.arms()
            .map(|(slot, rows)| Track { start: start(slot), rows: self.recent(rows) })
            .collect()
    }

    /// Each arm's curve, in the order of [`Self::arms`].
    pub async fn fit_curves(
        &self,
        covariance: &Covariance,
        backfit: &mut Backfit,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Vec<Arm>> {
        let (all, mut arms) = (&self.history.rows.all, Vec::with_capacity(self.slots.len()));
        for (_, rows) in self.arms() {
            let centres = draw(rows, 2 * CENTRES, |row| interest(&all[row]), random, pace).await;
            let curve = Curve::fit(rows, &centres, &self.points, covariance, backfit, pace).await?;
            let mut arm = Arm { curve, ..Arm::default() };
            for &row in rows {
                arm.pulls += all[row].count;
                if row >= self.history.rows.summaries {
                    let error = backfit.error(row);
                    arm.rows += 1.0;
                    arm.misfit += error.mean * error.mean / error.variance;
                }
                pace.spend(30).await;
            }
            arms.push(arm);
        }
        Ok(arms)
    }

    /// The summaries of the rows before the cut, and the rows after it.
    pub async fn rows_to_keep(
        &self,
        covariance: &Covariance,
        backfit: &Backfit,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Rows> {
        let all = &self.history.rows.all;
        let merger =
            Merger { rows: all, points: &self.points, covariance, backfit, scale: self.scale };
        let noted = |i: usize, row: Row| {
            let curve = backfit.forecast(i, Effect::CURVE);
            Row { notes: Notes { curve, ..row.notes.rescaled(self.ratio) }, ..row }
        };
        let old = |rows: &Vec<usize>| rows.partition_point(|&row| row < self.cut);
        let counts: Vec<_> = self.slots.values().map(old).collect();
        let (share, mut kept) = (fair_share(&counts, self.recent / 2), Vec::new());
        // With room for the rows that come before the next refit, no update has to move these.
        kept.try_reserve_exact(3 * all.len())?;
        for ((&slot, rows), count) in self.slots.iter().zip(counts) {
            let summaries = merger.merge(slot, &rows[..count], share, random, pace).await;
            kept.extend(summaries.into_iter().map(|(i, summary)| noted(i, summary)));
        }
        let summaries = kept.len();
        for (i, row) in all.iter().enumerate().skip(self.cut) {
            kept.push(noted(i, row.clone()));
            pace.spend(100).await;
        }
        Ok(Rows { all: kept, summaries })
    }
}

/// The scale of all rewards so far, and the moments of those before the row `first_kept`.
async fn scale(
    history: &History,
    mut moments: Moments,
    first_kept: usize,
    pace: &mut Pace,
) -> (Scale, Moments) {
    let (Rows { all, summaries }, bounds, mut old) = (&*history.rows, history.bounds(), moments);
    for (i, row) in all.iter().enumerate().skip(*summaries) {
        moments.add(cut(row.reward, bounds));
        old = if i < first_kept { moments } else { old };
        pace.spend(15).await;
    }
    (Scale::new(bounds, moments), old)
}
