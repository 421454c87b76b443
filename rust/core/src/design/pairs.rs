//! The pairs of points that lie furthest apart, found without storing any pair.

use std::ops::Range;

use crate::kernels::dispatch;
use crate::linalg::{Dense, descending, for_each_block, largest_products, position_of_largest};
use crate::support::memory::{TryCollect, filled};
use crate::{Interrupt, Result};

/// Points on each side of one tile of pairs.
const TILE: usize = 96;
/// So few tiles are searched in one go, which finds each point a better partner.
const FEW: usize = 21;
pub const QUICK: usize = FEW * TILE;

#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub squared_distance: f64,
    /// The positions of the two points, the lower first.
    pub ends: (usize, usize),
}

/// How many of the longest points are tried against all the others.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// [`QUICK`] of them, in linear time.
    Quick,
    /// As many as could be in the furthest pair, which for points of one length is all.
    Thorough,
}

/// Far pairs, at most one for each point. A thorough search finds the furthest of all. Pairs whose
/// squared distance is under `level` may be left at zero. The mean of the points must be zero.
pub fn furthest(
    points: &Dense,
    level: f64,
    effort: Effort,
    interrupt: &mut Interrupt,
) -> Result<Vec<Pair>> {
    let sorted = Sorted::of(points)?;
    let mut pairs = filled(Pair::default(), points.rows())?;
    // The longest point is at least its own length from some other, as their mean is zero.
    let mut floor = level.max(sorted.norms[0]);
    let (mut done, tiles) = (0, sorted.tiles.len());
    while done < tiles && (done < FEW || effort == Effort::Thorough) {
        let end = if tiles <= FEW { tiles } else { tiles.min(4 * done + 1) };
        sorted.try_tiles(done..end, level, floor, &mut pairs, interrupt)?;
        // The best pair so far rules out more and more, even among points of nearly one length.
        floor = pairs.iter().fold(floor, |floor, pair| floor.max(pair.squared_distance));
        done = end;
    }
    Ok(pairs)
}

/// Points from the longest down.
struct Sorted<'a> {
    points: &'a Dense,
    order: Vec<usize>,
    norms: Vec<f64>,
    /// A column (y, ‖y‖²) for each point. Its product with (−2x, 1) is ‖x − y‖² − ‖x‖².
    tiles: Vec<Dense>,
}

impl<'a> Sorted<'a> {
    fn of(points: &'a Dense) -> Result<Self> {
        let (norms, dim) = (points.squared_norms()?, points.columns());
        let order = descending(&norms)?;
        let mut tiles = Vec::new();
        tiles.try_reserve_exact(order.len().div_ceil(TILE))?;
        for rows in order.chunks(TILE) {
            let entry = |k: usize, j: usize| *points.row(rows[j]).get(k).unwrap_or(&norms[rows[j]]);
            tiles.push(Dense::from_fn(dim + 1, rows.len(), entry)?);
        }
        Ok(Self { points, norms: order.iter().map(|&i| norms[i]).try_collect_vec()?, order, tiles })
    }

    /// Tries each point against the longer points in `tiles`, but for those that the triangle
    /// inequality keeps within `floor`.
    fn try_tiles(
        &self,
        tiles: Range<usize>,
        level: f64,
        floor: f64,
        pairs: &mut [Pair],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (dim, reach) = (self.points.columns(), floor.sqrt() * (1.0 - 1e-12));
        let length = |tile: usize| self.norms[tile * TILE].sqrt();
        let work = TILE * TILE * tiles.len() * (dim + 8);
        for_each_block(pairs, TILE, work, interrupt, |own, pairs| {
            let in_reach = |&tile: &usize| tile <= own && length(own) + length(tile) >= reach;
            if !in_reach(&tiles.start) {
                return Ok(());
            }
            let first = own * TILE;
            let mut near = Dense::zeros(TILE, dim + 1)?;
            for (i, &row) in self.order[first..][..pairs.len()].iter().enumerate() {
                let near = near.row_mut(i);
                near.iter_mut().zip(self.points.row(row)).for_each(|(to, x)| *to = -2.0 * x);
                near[dim] = 1.0;
            }
            let (mut best, mut best_tiles) = ([f64::NEG_INFINITY; TILE], [own; TILE]);
            for tile in tiles.clone().take_while(in_reach).filter(|&tile| tile < own) {
                let products = largest_products::<TILE>(&near, &self.tiles[tile]);
                dispatch!(|_simd| for i in 0..TILE {
                    best_tiles[i] = if products[i] > best[i] { tile } else { best_tiles[i] };
                    best[i] = if products[i] > best[i] { products[i] } else { best[i] };
                });
            }
            // A point's own tile also holds shorter points, so it is kept out of the comparison.
            let within = (tiles.contains(&own) && in_reach(&own))
                .then(|| largest_products::<TILE>(&near, &self.tiles[own]));
            for (i, pair) in pairs.iter_mut().enumerate() {
                for (product, tile) in [(best[i], best_tiles[i])]
                    .into_iter()
                    .chain(within.as_ref().map(|all| (all[i], own)))
                {
                    if self.norms[first + i] + product > pair.squared_distance.max(level) {
                        self.try_tile(first + i, near.row(i), tile, pair);
                    }
                }
            }
            Ok(())
        })
    }

    /// Offers point `i`, which is `near` in the form (−2x, 1), each longer point of one tile.
    fn try_tile(&self, i: usize, near: &[f64], tile: usize, pair: &mut Pair) {
        let mut products = [0.0; TILE];
        self.tiles[tile].combine_rows(near, &mut products);
        let longer = &products[..TILE.min(i - tile * TILE)];
        if longer.is_empty() {
            return;
        }
        let j = position_of_largest(longer);
        let squared_distance = self.norms[i] + longer[j];
        if squared_distance > pair.squared_distance {
            let (a, b) = (self.order[i], self.order[tile * TILE + j]);
            *pair = Pair { squared_distance, ends: (a.min(b), a.max(b)) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn the_furthest_pair_is_that_of_brute_force() {
        let random = &mut Random::from_number(0);
        for (count, dim, on_sphere) in
            [(2, 1, false), (200, 9, false), (2500, 3, true), (2101, 10, true)]
        {
            let mut points = Dense::zeros(count, dim).unwrap();
            (0..count).for_each(|i| random.fill_normal(points.row_mut(i)));
            if on_sphere {
                let norms = points.squared_norms().unwrap();
                points = points.with_rows_scaled(|i| norms[i].sqrt().recip());
            }
            let mean = |k| (0..count).map(|i| points.row(i)[k]).sum::<f64>() / count as f64;
            let mean: Vec<f64> = (0..dim).map(mean).collect();
            let points = Dense::from_fn(count, dim, |i, k| points.row(i)[k] - mean[k]).unwrap();
            let distance = |(i, j): (usize, usize)| -> f64 {
                points.row(i).iter().zip(points.row(j)).map(|(x, y)| (x - y).powi(2)).sum()
            };
            let all = (0..count).flat_map(|i| (0..i).map(move |j| (i, j)));
            let expected = all.map(distance).fold(0.0, f64::max);

            let pairs = furthest(&points, 0.0, Effort::Thorough, &mut Interrupt::never()).unwrap();
            let found = pairs.iter().map(|pair| pair.squared_distance).fold(0.0, f64::max);
            assert!((found - expected).abs() < 1e-12 * expected);
            for pair in pairs {
                assert!((pair.squared_distance - distance(pair.ends)).abs() < 1e-12 * expected);
            }
        }
    }
}
