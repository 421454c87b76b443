//! Solving with a factor's triangle.
//!
//! A vector gets the same bits whether it is solved alone or among others. A narrow factor gives
//! the same bits under every kernel too. A wide one uses `mul_add`, for the speed of a matrix
//! product, so there the portable kernel rounds differently from the rest.

use super::factor::Factor;
use crate::kernels::aligned::Group;
use crate::kernels::{LANES, Simd, dispatch};
use crate::linalg::{divide_rows, tile_width};
use crate::{Interrupt, Result};

/// The most features of a narrow factor.
const NARROW: usize = 32;

/// `a · b + c`.
#[inline(always)]
fn mul_add<S: Simd, const WIDE: bool>(
    simd: S,
    a: S::Vector,
    b: S::Vector,
    c: S::Vector,
) -> S::Vector {
    if WIDE { simd.mul_add(a, b, c) } else { simd.add(simd.mul(a, b), c) }
}

impl Factor {
    #[inline(always)]
    pub fn is_wide(&self) -> bool {
        self.dim() > NARROW
    }

    /// Replaces v by U⁻¹ v.
    #[inline(always)]
    pub fn solve<S: Simd>(&self, simd: S, v: &mut [Group]) {
        if self.is_wide() {
            return self.solve_each(v);
        }
        // A last group of one entry, such as an intercept, is solved as it stands.
        for group in (0..v.len() - usize::from(self.dim() % LANES == 1)).rev() {
            self.solve_group::<S, false, 1>(simd, group, v);
        }
    }

    /// [`Self::solve`] for each of some vectors that lie end to end, in one pass over U.
    #[inline(never)]
    pub fn solve_each(&self, vectors: &mut [Group]) {
        let n = self.target.len() / LANES;
        if !self.is_wide() {
            return dispatch!(|simd| for group in (0..n).rev() {
                for v in vectors.chunks_exact_mut(n) {
                    self.solve_group::<_, false, 1>(simd, group, v);
                }
            });
        }
        let in_threes = if tile_width() == 3 { vectors.len() / (3 * n) * 3 * n } else { 0 };
        let (threes, others) = vectors.split_at_mut(in_threes);
        dispatch!(|simd| for group in (0..n).rev() {
            for three in threes.chunks_exact_mut(3 * n) {
                self.solve_group::<_, true, 3>(simd, group, three);
            }
            for v in others.chunks_exact_mut(n) {
                self.solve_group::<_, true, 1>(simd, group, v);
            }
        });
    }

    /// One group of each of `COUNT` vectors, whose later groups are solved.
    #[inline(always)]
    fn solve_group<S: Simd, const WIDE: bool, const COUNT: usize>(
        &self,
        simd: S,
        group: usize,
        vectors: &mut [Group],
    ) {
        let n = vectors.len() / COUNT;
        let (rows, mut solved) = (self.rows_from(group, n), [&vectors[..0]; COUNT]);
        for k in 0..COUNT {
            solved[k] = &vectors[k * n + group..][..n - group];
        }
        let mut dots = [[simd.splat(0.0); LANES]; COUNT];
        for later in 1..n - group {
            for i in 0..LANES {
                let entries = simd.load(&rows[i][later]);
                for k in 0..COUNT {
                    let v = simd.load(&solved[k][later]);
                    dots[k][i] = mul_add::<S, WIDE>(simd, entries, v, dots[k][i]);
                }
            }
        }
        let mut parts = [[0.0; LANES]; COUNT];
        for k in 0..COUNT {
            parts[k] = simd.array(simd.sub(simd.load(&solved[k][0]), simd.sums(dots[k])));
        }
        for (k, mut part) in parts.into_iter().enumerate() {
            for i in (0..LANES).rev() {
                for j in (i + 1..LANES).rev() {
                    part[i] -= rows[i][0][j] * part[j];
                }
            }
            vectors[k * n + group] = part;
        }
    }

    /// Replaces v by V⁻¹ v.
    pub fn divide(&self, v: &mut [Group]) {
        dispatch!(|simd| {
            self.whiten(simd, v);
            for (v, pivot) in v.as_flattened_mut().iter_mut().zip(&*self.diagonal) {
                *v /= pivot;
            }
        });
        self.solve_each(v);
    }

    /// Replaces x by U⁻ᵀ x, and returns xᵀ V⁻¹ x.
    #[inline(always)]
    pub fn whiten<S: Simd>(&self, simd: S, x: &mut [Group]) -> f64 {
        if self.is_wide() {
            return self.whiten_wide(x);
        }
        let mut total = 0.0;
        for group in 0..x.len() {
            let (rows, mut part) = (self.rows_from(group, x.len()), x[group]);
            for (i, pivot) in self.diagonal.groups()[group].iter().enumerate() {
                for j in i + 1..LANES {
                    part[j] -= part[i] * rows[i][0][j];
                }
                total += part[i] * pivot.recip() * part[i];
            }
            eliminate::<S, false>(simd, part, rows, &mut x[group..]);
        }
        total
    }

    #[inline(never)]
    fn whiten_wide(&self, x: &mut [Group]) -> f64 {
        dispatch!(|simd| {
            let mut total = simd.splat(0.0);
            for group in 0..x.len() {
                let (rows, mut part) = (self.rows_from(group, x.len()), x[group]);
                if !self.is_diagonal() {
                    let mut rest = simd.load(&part);
                    for i in 0..LANES {
                        part[i] = simd.array(rest)[i];
                        rest = simd.mul_add(simd.splat(-part[i]), simd.load(&rows[i][0]), rest);
                    }
                    eliminate::<_, true>(simd, part, rows, &mut x[group..]);
                }
                let reciprocals = self.diagonal.groups()[group].map(f64::recip);
                total = add_leverage(simd, total, simd.load(&part), simd.load(&reciprocals));
            }
            simd.sum(total)
        })
    }

    /// The eight rows of U in `group`, from that group on.
    #[inline(always)]
    fn rows_from(&self, group: usize, n: usize) -> [&[Group]; LANES] {
        let upper = self.upper().data().as_chunks().0;
        let mut rows = [&upper[..0]; LANES];
        for i in 0..LANES {
            rows[i] = &upper[(group * LANES + i) * n + group..][..n - group];
        }
        rows
    }

    /// [`Self::whiten`] for each of some rows that lie end to end. The factor must be wide.
    pub fn whiten_each(
        &self,
        rows: &mut [f64],
        leverages: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        if !self.is_diagonal() {
            divide_rows(rows, self.upper(), interrupt)?;
        }
        let reciprocals = self.reciprocals()?;
        let (rows, reciprocals) = (rows.as_chunks().0, reciprocals.groups());
        dispatch!(
            |simd| for (row, leverage) in rows.chunks_exact(reciprocals.len()).zip(leverages) {
                let mut total = simd.splat(0.0);
                for j in 0..reciprocals.len() {
                    total =
                        add_leverage(simd, total, simd.load(&row[j]), simd.load(&reciprocals[j]));
                }
                *leverage = simd.sum(total);
            }
        );
        interrupt.spend(8 * LANES * rows.len())
    }

    /// [`Self::whiten`] for one vector in each lane. `columns[j]` holds their feature `j`.
    #[inline(always)]
    pub fn whiten_lanes<S: Simd>(&self, simd: S, columns: &mut [Group]) -> S::Vector {
        if !self.is_wide() {
            self.eliminate_lanes::<S, false>(simd, columns);
            let mut total = simd.splat(0.0);
            for (column, pivot) in columns.iter().zip(&self.diagonal[..self.dim()]) {
                total = add_leverage(simd, total, simd.load(column), simd.splat(pivot.recip()));
            }
            return total;
        }
        self.eliminate_lanes::<S, true>(simd, columns);
        let mut totals = [simd.splat(0.0); LANES];
        for (columns, pivots) in columns.as_chunks::<LANES>().0.iter().zip(self.diagonal.groups()) {
            let reciprocals = pivots.map(f64::recip);
            for j in 0..LANES {
                totals[j] = add_leverage(
                    simd,
                    totals[j],
                    simd.load(&columns[j]),
                    simd.splat(reciprocals[j]),
                );
            }
        }
        // The order of `Simd::sum`.
        let [a, b, c, d, e, f, g, h] = totals;
        simd.add(simd.add(simd.add(a, b), simd.add(c, d)), simd.add(simd.add(e, f), simd.add(g, h)))
    }

    #[inline(always)]
    fn eliminate_lanes<S: Simd, const WIDE: bool>(&self, simd: S, columns: &mut [Group]) {
        // Rows of U applied in one pass over the columns; more would not fit in AVX2's registers.
        const STEP: usize = 4;
        if self.is_diagonal() {
            return;
        }
        for first in (0..self.dim()).step_by(STEP) {
            let (head, tail) = columns[first..].split_at_mut(STEP);
            let mut negated = [simd.splat(0.0); STEP];
            let mut rows: [&[f64]; STEP] = [&[]; STEP];
            for i in 0..STEP {
                rows[i] = &self.upper().row(first + i)[first..][..STEP + tail.len()];
                let mut lead = simd.load(&head[i]);
                for j in 0..i {
                    lead = mul_add::<S, WIDE>(simd, negated[j], simd.splat(rows[j][i]), lead);
                }
                (negated[i], head[i]) = (simd.mul(simd.splat(-1.0), lead), simd.array(lead));
            }
            for (k, column) in tail.iter_mut().enumerate() {
                let mut rest = simd.load(column);
                for i in 0..STEP {
                    rest =
                        mul_add::<S, WIDE>(simd, negated[i], simd.splat(rows[i][STEP + k]), rest);
                }
                *column = simd.array(rest);
            }
        }
    }
}

/// Stores the solved group `part` at the start of `x`, and takes it from the later groups.
#[inline(always)]
fn eliminate<S: Simd, const WIDE: bool>(
    simd: S,
    part: Group,
    rows: [&[Group]; LANES],
    x: &mut [Group],
) {
    x[0] = part;
    for later in 1..x.len() {
        let mut rest = simd.load(&x[later]);
        for i in 0..LANES {
            rest = mul_add::<S, WIDE>(simd, simd.splat(-part[i]), simd.load(&rows[i][later]), rest);
        }
        x[later] = simd.array(rest);
    }
}

#[inline(always)]
fn add_leverage<S: Simd>(
    simd: S,
    total: S::Vector,
    z: S::Vector,
    reciprocals: S::Vector,
) -> S::Vector {
    simd.add(total, simd.mul(simd.mul(z, reciprocals), z))
}
