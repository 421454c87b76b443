//! Makes a new fit from the history. It is a function of its arguments alone, so a refit that was
//! under way when a model was saved can be run again to the same point.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::axes::{self, Axes};
use super::backfit::{Backfit, Effect};
use super::catalogue::{Catalogue, Coder, Profiles};
use super::covariance::Covariance;
use super::curve::{CENTRES, Curve};
use super::fit::{Arm, Basis, Fit, UNSHOWN};
use super::history::{GONE, History, Notes, Row, Rows};
use super::ids::{self, IdField, IdFit};
use super::knob;
use super::layout::{Layout, Point, sample};
use super::levels::{Starts, Track, likeliest_rate};
use super::pace::{PER_STEP, Pace};
use super::regression::Regression;
use super::rewards::{Moments, Scale, cut};
use super::shared::{self, Shared};
use super::summaries::{Merger, draw, fair_share, interest, recent_rows};
use super::tuning::Tuner;
use crate::{Random, Result};

/// The new fit, and the rows to keep.
pub async fn refit(history: History, previous: Arc<Basis>, key: u64) -> Result<(Fit, Rows)> {
    let (history, all) = (&history, &history.rows.all[..]);
    let (random, pace) = (&mut Random::from_number(key ^ history.time), &mut Pace::new());

    pace.suit(history.arms.len() * 5);
    let coder = Coder::fit(&history.arms, &previous.coder, random, pace).await?;
    let catalogue = Catalogue::of(&history.arms, &coder, pace).await?;
    let table = Table::of(history, &previous, &coder, random, pace).await?;
    let (scale, old_rewards) = table.scale(&previous, pace).await;
    let mut ids = Vec::new();
    for (place, &field) in table.layout.ids.iter().take(ids::MOST_FIELDS).enumerate() {
        let field = previous.ids.get(place).cloned().unwrap_or_else(|| IdField::new(field));
        ids.push(IdFit::new(field, Effect::id(place), history, &catalogue, pace).await);
    }
    let mut backfit = Backfit::new(all.len(), ids.len(), previous.noise);
    for row in all {
        backfit.push(row, scale.standardise(row.reward));
        pace.spend(50).await;
    }

    // The effects, each fitted to what the others leave.
    let Table { layout, axes, points, profiles, .. } = &table;
    let (tracks, mut shared_priors) = (table.tracks(&previous.starts), previous.shared_priors);
    let mut tuner = Tuner::new(&previous.settings, layout, points, random, pace).await;
    let (mut shared, mut covariance, mut shown, mut rate) = Default::default();
    let is_plain = ids.is_empty() && coder.size() == 1;
    for sweep in 0..if is_plain { 1 } else { knob("sweeps", 1.0) as usize } {
        if !is_plain {
            shared =
                Shared::fit(axes, points, profiles, &mut shared_priors, &mut backfit, pace).await?;
        }
        for id in &mut ids {
            id.sweep(&mut backfit, pace).await;
        }
        rate = likeliest_rate(&tracks, all, &backfit, pace).await;
        for track in &tracks {
            track.follow(rate, all, &mut backfit, pace).await;
        }
        if sweep == 0 {
            if !scale.is_flat() {
                let recent: Vec<_> = tracks.iter().map(|track| track.rows).collect();
                tuner.tune(&recent, &backfit, random, pace).await?;
            }
            backfit.noise = tuner.noise().max(table.unexplained);
            covariance = tuner.covariance();
            // With less doubt about an arm's constant, one unlucky reward could shut it out.
            covariance.constant = f32::max(
                covariance.constant,
                knob("bfloor", 1.0) as f32 / catalogue.live.max(1) as f32,
            );
        }
        let fitted = table.fit_curves(&covariance, &mut backfit, random, pace).await?;
        pace.discard(std::mem::replace::<Vec<Arm>>(&mut shown, fitted), 500).await;
    }
    if is_plain || knob("last", 0.0) > 0.0 {
        shared =
            Shared::fit(axes, points, profiles, &mut shared_priors, &mut backfit, pace).await?;
    }

    // What the rows before the cut taught is handed over, and they are merged.
    let mut starts = Starts::new();
    let mut places = vec![UNSHOWN; catalogue.slots()];
    for (place, ((&slot, _), track)) in table.arms().zip(&tracks).enumerate() {
        let (old, new) = track.rows.split_at(track.rows.partition_point(|&row| row < table.cut));
        let start = Track { rows: old, ..*track }.follow(rate, all, &mut backfit, pace).await;
        shown[place].level = Track { start, rows: new }.follow(rate, all, &mut backfit, pace).await;
        starts.extend((start.time > 0).then_some((slot, start)));
        places[slot as usize] = place as u32;
    }
    let (mut fields, mut pairs) = (Vec::new(), Vec::new());
    for id in ids {
        let (field, recent) = id.finish(table.cut, &backfit, pace).await;
        fields.push(field);
        pairs.push(recent);
    }
    let merger = Merger { rows: all, points, covariance: &covariance, backfit: &backfit, scale };
    let rows = table.rows_to_keep(&merger, random, pace).await?;

    let sum = |part: fn(&Arm) -> f64| shown.iter().map(part).sum::<f64>() + 2.0;
    let (misfit, settings) = (sum(|arm| arm.misfit) / sum(|arm| arm.rows), tuner.settings());
    drop(tracks);
    let Table { layout, axes, points, .. } = table;
    pace.discard(points, 40).await;
    let basis = Arc::new(Basis {
        scale,
        layout,
        axes,
        coder,
        settings,
        covariance,
        noise: backfit.noise,
        misfit,
        shared_priors,
        ids: fields,
        rate,
        starts,
        old_rewards,
        gap: gap(rows.all.len()) as u64,
    });
    let time = history.time;
    Ok((Fit { basis, catalogue, shared, places, shown, pairs, time, staleness: 0 }, rows))
}

/// The next refit comes when the rows have grown by half.
fn gap(rows: usize) -> usize {
    ((rows as f64 * knob("gap", 0.5)) as usize).max(2)
}

/// The rows, in the forms that the effects are fitted to.
struct Table<'a> {
    history: &'a History,
    layout: Layout,
    axes: Axes,
    points: Vec<Point>,
    profiles: Profiles,
    /// The rows of each slot, in order.
    slots: BTreeMap<u32, Vec<usize>>,
    /// How many rows stay recent, and the first of them.
    recent: usize,
    cut: usize,
    /// The least that the noise can be, given the errors of late.
    unexplained: f64,
}

impl<'a> Table<'a> {
    async fn of(
        history: &'a History,
        previous: &Basis,
        coder: &Coder,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Self> {
        let Rows { all, summaries } = &*history.rows;
        let (mut contexts, mut slots) =
            (Vec::with_capacity(all.len()), BTreeMap::<_, Vec<_>>::new());
        let (lately, mut unexplained, mut numbers) = ((all.len() + summaries) / 2, 0.0, 0);
        for (i, row) in all.iter().enumerate() {
            contexts.push(&*row.context);
            slots.entry(history.slot_of(row)).or_default().push(i);
            numbers += row.context.numbers() + row.attributes.numbers();
            if i >= lately && all.len() > 20 {
                unexplained += f64::from(row.notes.unexplained) / (all.len() - lately) as f64;
            }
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
        Ok(Self { history, layout, axes, points, profiles, slots, recent, cut, unexplained })
    }

    /// The slot and the rows of each arm that has any.
    fn arms(&self) -> impl Iterator<Item = (&u32, &Vec<usize>)> {
        self.slots.range(..GONE)
    }

    /// Those of `rows` that are not summaries.
    fn recent<'b>(&self, rows: &'b [usize]) -> &'b [usize] {
        &rows[rows.partition_point(|&row| row < self.history.rows.summaries)..]
    }

    fn tracks(&self, starts: &Starts) -> Vec<Track<'_>> {
        let start = |slot: &u32| {
            let since = self.history.arms[*slot as usize].since;
            starts.get(slot).copied().filter(|start| start.time >= since).unwrap_or_default()
        };
        self.arms()
            .map(|(slot, rows)| Track { start: start(slot), rows: self.recent(rows) })
            .collect()
    }

    /// The scale of all rewards so far, and the moments of those before the cut.
    async fn scale(&self, previous: &Basis, pace: &mut Pace) -> (Scale, Moments) {
        let (Rows { all, summaries }, bounds) = (&*self.history.rows, self.history.bounds());
        let (mut moments, mut old) = (previous.old_rewards, previous.old_rewards);
        for (i, row) in all.iter().enumerate().skip(*summaries) {
            moments.add(cut(row.reward, bounds));
            old = if i < self.cut { moments } else { old };
            pace.spend(15).await;
        }
        (Scale::new(bounds, moments), old)
    }

    async fn fit_curves(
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

    async fn rows_to_keep(
        &self,
        merger: &Merger<'_>,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Rows> {
        let (all, backfit) = (&self.history.rows.all, merger.backfit);
        let noted = |i: usize, row: Row| {
            let [shared, curve] = [Effect::SHARED, Effect::CURVE].map(|e| backfit.forecast(i, e));
            Row { notes: Notes { shared, curve, ..row.notes }, ..row }
        };
        let old = |rows: &Vec<usize>| rows.partition_point(|&row| row < self.cut);
        let counts: Vec<_> = self.slots.values().map(old).collect();
        let (share, mut kept) = (fair_share(&counts, self.recent / 2), Vec::new());
        // With room for the rows that come before the next refit, no update has to move these.
        kept.try_reserve_exact(all.len() + 2 * gap(all.len()))?;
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
