//! Makes a new fit from the history. It is a function of its arguments alone, so a refit that was
//! under way when a model was saved can be run again to the same point.

use std::sync::Arc;

use super::backfit::Effect;
use super::catalogue::{Catalogue, Coder};
use super::fit::{Arm, Basis, Fit, UNSHOWN};
use super::history::{History, Rows};
use super::ids::{self, IdField, IdFit};
use super::levels::{Starts, Track, likeliest_rate};
use super::pace::Pace;
use super::rewards::Scale;
use super::shared::Shared;
use super::table::Table;
use super::tuning::Tuner;
use crate::{Random, Result};

/// The new fit, and the rows to keep.
pub async fn refit(history: History, previous: Arc<Basis>, key: u64) -> Result<(Fit, Rows)> {
    let (history, all) = (&history, &history.rows.all[..]);
    let (random, pace) = (&mut Random::from_number(key ^ history.time), &mut Pace::new());

    // The features of the arms and of the contexts.
    pace.suit(5 * history.arms.len());
    let coder = Coder::fit(&history.arms, &previous.coder, random, pace).await?;
    let catalogue = Catalogue::of(&history.arms, &coder, pace).await?;
    let table = Table::of(history, &previous, &coder, random, pace).await?;
    let mut ids = Vec::new();
    for (place, &field) in table.layout.ids.iter().take(ids::MOST_FIELDS).enumerate() {
        let field = previous.ids.get(place).cloned().unwrap_or_else(|| IdField::new(field));
        let (effect, ratio) = (Effect::id(place), table.ratio());
        ids.push(IdFit::new(field, effect, ratio, history, &catalogue, pace).await);
    }

    // The effects, each fitted to what the others leave.
    let (mut backfit, least_noise) = table.backfit(ids.len(), previous.noise, pace).await;
    let (rows, mut shared_priors) =
        (table.for_shared(&previous.covariance), previous.shared_priors);
    let shared = Shared::fit(rows, &mut shared_priors, &mut backfit, pace).await?;
    for id in &mut ids {
        id.sweep(&mut backfit, pace).await;
    }
    let tracks = table.tracks(&previous.starts);
    let rate = likeliest_rate(&tracks, all, &backfit, pace).await;
    for track in &tracks {
        track.follow(rate, all, &mut backfit, pace).await;
    }
    let mut tuner =
        Tuner::new(&previous.settings, &table.layout, &table.points, random, pace).await;
    if !table.scale.is_flat() {
        let arms: Vec<_> = table.arms().map(|(_, rows)| &rows[..]).collect();
        tuner.tune(&arms, &backfit, random, pace).await?;
    }
    let (settings, mut covariance) = (tuner.settings(), tuner.covariance());
    covariance.constant = covariance.constant.max(least_constant(catalogue.live, &table.scale));
    backfit.noise = tuner.noise().max(least_noise);
    let mut shown = table.fit_curves(&covariance, &mut backfit, random, pace).await?;
    if !ids.is_empty() {
        for id in &mut ids {
            id.sweep(&mut backfit, pace).await;
        }
        pace.discard(shown, 500).await;
        shown = table.fit_curves(&covariance, &mut backfit, random, pace).await?;
    }

    // The rows before the cut hand over what they taught, and are merged.
    let (mut starts, mut places) = (Starts::new(), vec![UNSHOWN; catalogue.slots()]);
    for (place, ((&slot, _), track)) in table.arms().zip(tracks).enumerate() {
        let (old, new) = track.rows.split_at(track.rows.partition_point(|&row| row < table.cut));
        let start = Track { rows: old, ..track }.follow(rate, all, &mut backfit, pace).await;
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
    let rows = table.rows_to_keep(&covariance, &backfit, random, pace).await?;

    let sum = |part: fn(&Arm) -> f64| shown.iter().map(part).sum::<f64>() + 2.0;
    let (misfit, gap) = (sum(|arm| arm.misfit) / sum(|arm| arm.rows), table.gap(&rows));
    let Table { layout, axes, points, scale, old_rewards, .. } = table;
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
        gap,
    });
    let time = history.time;
    Ok((Fit { basis, catalogue, shared, places, shown, pairs, time, staleness: 0 }, rows))
}

/// The least prior variance of an arm's constant.
///
/// With under 1/K, one unlucky reward could shut an arm out. And where most rewards are the lowest,
/// as with clicks, a few arms are often several times as good as most, which a normal prior that
/// fits the many would miss. There arms may differ by somewhat more than the mean exceeds the lowest.
fn least_constant(arms: usize, scale: &Scale) -> f32 {
    let height = Some(scale.height()).filter(|&height| height < 1.0).unwrap_or(0.0);
    (2.0 * height * height).min(0.25).max(1.0 / arms.max(1) as f64) as f32
}
