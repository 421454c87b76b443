//! The symmetric matrices of a refit. No multiply-add is fused, so every kernel gives the same bits.

use crate::kernels::aligned::{Aligned, Group};
use crate::kernels::{LANES, Simd, dispatch};
use crate::support::memory::filled;
use crate::{Interrupt, Result};

/// Once the rest of a matrix holds less than this share of its trace, it is rounding error.
const NEGLIGIBLE: f64 = 1e-13;

/// Row i is stored from the start of the [`Group`] that holds its diagonal entry, padded with zeros.
#[derive(Debug)]
pub(super) struct Symmetric {
    size: usize,
    groups: usize,
    values: Aligned,
}

/// A matrix in a basis in which it is tridiagonal, less any part of it that is negligible.
#[derive(Debug, Default)]
pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Entry k joins basis vector k to the one before. Entry 0 is the length of the starting vector.
    pub couplings: Vec<f64>,
}

impl Symmetric {
    pub fn zeros(size: usize) -> Result<Self> {
        let groups = size.div_ceil(LANES);
        Ok(Self {
            size,
            groups,
            values: Aligned::zeros(groups * (groups + 1) / 2 * LANES * LANES)?,
        })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { values: Aligned::copy_of(&self.values, self.values.len())?, ..*self })
    }

    /// The groups that row `i` takes up.
    #[inline(always)]
    fn place(&self, i: usize) -> std::ops::Range<usize> {
        let (block, len) = (i / LANES, self.groups - i / LANES);
        let start = LANES * block * (self.groups + len + 1) / 2 + i % LANES * len;
        start..start + len
    }

    /// Row `i` from its diagonal entry on.
    pub fn upper(&self, i: usize) -> &[f64] {
        &self.values.groups()[self.place(i)].as_flattened()[i % LANES..][..self.size - i]
    }

    pub fn upper_mut(&mut self, i: usize) -> &mut [f64] {
        let (place, len) = (self.place(i), self.size - i);
        &mut self.values.groups_mut()[place].as_flattened_mut()[i % LANES..][..len]
    }

    pub fn add_to_upper(&mut self, i: usize, entries: &[f64]) {
        self.upper_mut(i).iter_mut().zip(entries).for_each(|(own, entry)| *own += entry);
    }

    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// A ← `fade` · A + `weight` · x xᵀ.
    #[inline]
    pub fn add_outer(&mut self, fade: f64, weight: f64, x: &[Group]) {
        dispatch!(|simd| for i in 0..self.size {
            let (place, by) = (self.place(i), simd.splat(weight * x.as_flattened()[i]));
            for (a, x) in self.values.groups_mut()[place].iter_mut().zip(&x[i / LANES..]) {
                let faded = simd.mul(simd.splat(fade), simd.load(a));
                *a = simd.array(simd.add(faded, simd.mul(by, simd.load(x))));
            }
        });
    }

    /// Householder's reduction of a positive semi-definite matrix, whose first basis vector lies
    /// along `start`. At rank r it stops after about r steps.
    pub fn into_tridiagonal(
        mut self,
        start: &[f64],
        interrupt: &mut Interrupt,
    ) -> Result<Tridiagonal> {
        let size = self.size;
        for i in 0..size {
            for j in i - i % LANES..i {
                let (entry, first) = (self.upper(j)[i - j], self.place(i).start);
                self.values.groups_mut()[first][j % LANES] = entry;
            }
        }
        let mut reduced = Tridiagonal::default();
        let trace: f64 = (0..size).map(|i| self.upper(i)[0]).sum();
        let zeros = || Aligned::zeros(size);
        // The last reflection, A ← A − v wᵀ − w vᵀ, is applied in the pass that finds the next.
        let (mut v, mut w, mut next, mut image) = (zeros()?, zeros()?, zeros()?, zeros()?);
        next[..size].copy_from_slice(start);
        let mut rest = trace;
        for k in 0..size {
            if rest <= NEGLIGIBLE * trace {
                break;
            }
            interrupt.spend(2 * (size - k) * (size - k))?;
            reduced.couplings.push(into_reflection(&mut next[k..]));
            image.fill(0.0);
            dispatch!(|simd| self.reflect_and_multiply(simd, k, [&v, &w, &next], &mut image));
            std::mem::swap(&mut v, &mut next);
            let along: f64 = v[k..].iter().zip(&image[k..]).map(|(v, image)| v * image).sum();
            w.fill(0.0);
            (k..size).for_each(|j| w[j] = 2.0 * (image[j] - along * v[j]));
            next.fill(0.0);
            for (j, entry) in (k..).zip(self.upper(k)) {
                next[j] = entry - v[k] * w[j] - w[k] * v[j];
            }
            rest -= next[k];
            reduced.diagonal.push(std::mem::take(&mut next[k]));
        }
        Ok(reduced)
    }

    /// From row `first` on, subtracts v wᵀ + w vᵀ and then adds A x to `image`.
    #[inline(always)]
    fn reflect_and_multiply<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        [v, w, x]: [&Aligned; 3],
        image: &mut Aligned,
    ) {
        for i in first..self.size {
            let (place, block) = (self.place(i), i / LANES);
            let (vi, wi, mut dot) = (simd.splat(v[i]), simd.splat(w[i]), simd.splat(0.0));
            // The block on the diagonal is stored whole, so only later ones stand for two entries.
            let mut mirrored = simd.splat(0.0);
            let xi = simd.splat(x[i]);
            let vectors =
                v.groups()[block..].iter().zip(&w.groups()[block..]).zip(&x.groups()[block..]);
            let row =
                self.values.groups_mut()[place].iter_mut().zip(&mut image.groups_mut()[block..]);
            for ((a, image), ((v, w), x)) in row.zip(vectors) {
                let change = simd.add(simd.mul(vi, simd.load(w)), simd.mul(wi, simd.load(v)));
                let new = simd.sub(simd.load(a), change);
                dot = simd.add(dot, simd.mul(new, simd.load(x)));
                *image = simd.array(simd.add(simd.load(image), simd.mul(mirrored, new)));
                (*a, mirrored) = (simd.array(new), xi);
            }
            image[i] += simd.sum(dot);
        }
    }

    /// Factors a positive semi-definite A, plus `ridge` · I, as Uᵀ D U, and replaces `b` by
    /// D⁻¹ U⁻ᵀ b. Returns the entries of U right of its diagonal, row by row, and D.
    pub fn into_factor(
        mut self,
        ridge: f64,
        b: &mut [f64],
        interrupt: &mut Interrupt,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (size, mut upper, mut pivots) = (self.size, Vec::new(), filled(0.0, self.size)?);
        upper.try_reserve_exact(size * (size - 1) / 2)?;
        // No pivot is truly under the ridge, and one under its rounding error would be noise.
        (0..size).for_each(|i| pivots[i] = ridge.max(f64::EPSILON * self.upper(i)[0]));
        for first in (0..size).step_by(LANES) {
            let end = size.min(first + LANES);
            interrupt.spend(LANES * (size - first) * (size - first))?;
            for i in first..end {
                pivots[i] = pivots[i].max(self.upper(i)[0] + ridge);
                let start = upper.len();
                upper.extend(self.upper(i)[1..].iter().map(|entry| entry / pivots[i]));
                let solved = b[i];
                b[i + 1..].iter_mut().zip(&upper[start..]).for_each(|(b, u)| *b -= u * solved);
                b[i] = solved / pivots[i];
                dispatch!(|simd| self.eliminate::<_, 1>(simd, i, i + 1..end, &pivots));
            }
            dispatch!(|simd| self.eliminate::<_, LANES>(simd, first, end..size, &pivots));
        }
        Ok((upper, pivots))
    }

    /// Takes from each of `rows` what the `N` finished rows from `first` on explain.
    #[inline(always)]
    fn eliminate<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        rows: std::ops::Range<usize>,
        pivots: &[f64],
    ) {
        for i in rows {
            let (place, top) = (self.place(i), self.place(first));
            let (finished, row) = self.values.groups_mut()[..place.end].split_at_mut(place.start);
            let mut sources: [&[Group]; N] = [&[]; N];
            let mut factors = [simd.splat(0.0); N];
            for k in 0..N {
                sources[k] = &finished[top.end + k * top.len() - row.len()..][..row.len()];
                factors[k] = simd.splat(sources[k][0][i % LANES] / pivots[first + k]);
            }
            for (j, a) in row.iter_mut().enumerate() {
                let mut rest = simd.load(a);
                for k in 0..N {
                    rest = simd.sub(rest, simd.mul(factors[k], simd.load(&sources[k][j])));
                }
                *a = simd.array(rest);
            }
        }
    }
}

/// Replaces x by the unit v for which I − 2 v vᵀ maps it to the first axis, and returns its length.
fn into_reflection(x: &mut [f64]) -> f64 {
    let length = x.iter().map(|x| x * x).sum::<f64>().sqrt();
    if length < 1e-140 {
        x.fill(0.0);
        return 0.0;
    }
    let scale = (2.0 * length * (length + x[0].abs())).sqrt().recip();
    x[0] += length.copysign(x[0]);
    x.iter_mut().for_each(|x| *x *= scale);
    length
}
