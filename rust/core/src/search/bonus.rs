//! Adds a multiple of each arm's width to its score. A width costs O(d²), so it is computed only
//! where a bound on it does not already rule the arm out.

use super::Widths;
use super::downdates::Downdates;
use super::features::Slotted;
use crate::kernels::LANES;
use crate::kernels::aligned::Aligned;
use crate::search::active_rows::Eligible;
use crate::search::ranking::Ranking;
use crate::{Interrupt, Result, Rows, Values};

/// Over this many features, widths are quicker by the hundred than by [`LANES`].
const MANY_FROM_DIM: usize = 32;

/// Adds `optimism` · width(x) to each score.
#[derive(Clone, Copy)]
pub(crate) struct WidthBonus<'a> {
    pub optimism: f64,
    pub widths: &'a dyn Widths,
}

/// A [`WidthBonus`], with what is known of the widths.
pub(super) struct Bonus<'a> {
    pub optimism: f64,
    pub widths: &'a dyn Widths,
    /// An upper bound on the width in each slot.
    pub width_bounds: &'a [f32],
    pub downdates: &'a Downdates,
}

/// What one thread learns about widths during a search.
#[derive(Debug, Default)]
pub(super) struct Renewals {
    /// Slots, each with its width or a better bound on it.
    pub widths: Vec<(u32, f32)>,
    /// Slots whose width has no bound, each with its mean.
    unknown: Vec<(u32, f64)>,
    buffer: Aligned,
}

impl Bonus<'_> {
    /// Offers those of the slots in `means` that could enter the ranking.
    pub fn offer(
        &self,
        arms: Slotted,
        means: impl Iterator<Item = (u32, f64)>,
        eligible: &Eligible,
        ranking: &mut Ranking,
        renewals: &mut Renewals,
    ) -> Result<()> {
        let (mut waiting, mut count) = ([(0, 0.0); LANES], 0);
        renewals.unknown.clear();
        for (slot, mean) in means {
            let could_enter =
                |width: f32| mean + self.optimism * f64::from(width) >= ranking.floor();
            let bound = self.width_bounds[slot as usize];
            if !(could_enter(bound) && eligible.has_slot(slot)) {
                continue;
            }
            if let Some(lowered) = self.lower(arms, slot, bound, &mut renewals.buffer)?
                && !could_enter(lowered)
            {
                renewals.widths.try_reserve(1)?;
                renewals.widths.push((slot, lowered));
                continue;
            }
            if bound == f32::INFINITY && arms.dim() > MANY_FROM_DIM && ranking.has_floor() {
                renewals.unknown.try_reserve(1)?;
                renewals.unknown.push((slot, mean));
                continue;
            }
            (waiting[count], count) = ((slot, mean), count + 1);
            if count == LANES {
                self.offer_in_full(arms, &waiting, ranking, renewals)?;
                count = 0;
            }
        }
        self.offer_in_full(arms, &waiting[..count], ranking, renewals)?;
        self.offer_unknown(arms, ranking, renewals)
    }

    /// A better bound on a width than `bound`, if one can be had in O(d). `z` is a buffer.
    #[inline]
    fn lower(&self, arms: Slotted, slot: u32, bound: f32, z: &mut Aligned) -> Result<Option<f32>> {
        if !self.downdates.could_lower(slot, bound) {
            return Ok(None);
        }
        let (rows, row) = arms.locate(slot);
        self.widths.read_scaled(rows, row, z)?;
        Ok(Some(self.downdates.lower(slot, bound, z.groups())))
    }

    /// Computes widths that had no bound. A floor would spare few of them, so they go together.
    fn offer_unknown(
        &self,
        arms: Slotted,
        ranking: &mut Ranking,
        renewals: &mut Renewals,
    ) -> Result<()> {
        let (Renewals { widths, unknown, buffer }, dim) = (renewals, arms.dim());
        if unknown.is_empty() {
            return Ok(());
        }
        buffer.clear_to(unknown.len() * (dim + 1))?;
        let (values, fresh) = buffer.split_at_mut(unknown.len() * dim);
        for (&(slot, _), x) in unknown.iter().zip(values.chunks_exact_mut(dim)) {
            arms.read(slot as usize, x);
        }
        let rows = Rows::of_shape(Values::F64(values), unknown.len(), dim);
        self.widths.of_all(rows, &mut fresh[..unknown.len()], &mut Interrupt::never())?;
        widths.try_reserve(unknown.len())?;
        for (&(slot, mean), &width) in unknown.iter().zip(&*fresh) {
            ranking.offer(arms.slots.row(slot), mean + self.optimism * width);
            widths.push((slot, width as f32));
        }
        Ok(())
    }

    /// Computes the widths of up to [`LANES`] slots.
    fn offer_in_full(
        &self,
        arms: Slotted,
        means: &[(u32, f64)],
        ranking: &mut Ranking,
        renewals: &mut Renewals,
    ) -> Result<()> {
        renewals.widths.try_reserve(LANES)?;
        let rows_before_part = |slot: u32| arms.slots.row(slot) as usize - arms.locate(slot).1;
        for means in means.chunk_by(|a, b| rows_before_part(a.0) == rows_before_part(b.0)) {
            let mut listed = [0; LANES];
            for (place, &(slot, _)) in listed.iter_mut().zip(means) {
                *place = arms.locate(slot).1 as u32;
            }
            let (rows, listed) = (arms.locate(means[0].0).0, &listed[..means.len()]);
            let widths = self.widths.of_listed(rows, listed, &mut renewals.buffer)?;
            for (&(slot, mean), width) in means.iter().zip(widths) {
                ranking.offer(arms.slots.row(slot), mean + self.optimism * width);
                renewals.widths.push((slot, width as f32));
            }
        }
        Ok(())
    }
}
