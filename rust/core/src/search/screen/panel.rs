//! Bounds for many directions at once: a matrix product of a [`Tile`] of arms, which stays in the
//! cache, with each [`Panel`] of directions.

use std::ops::Range;

use super::bounds::{Block, Bounds};
use super::dense::SEGMENT;
use super::quantized_theta::{Direction, QuantizedTheta};
use super::{Coding, Screen};
use crate::Result;
use crate::kernels::{BLOCK, ByteCodes, LANES, PANEL, Simd, dispatch};
use crate::search::active_rows::Eligible;
use crate::support::memory::filled;

/// Up to [`PANEL`] rounded directions, side by side.
#[derive(Debug, Default)]
pub(crate) struct Panel {
    /// For each direction, the least bound that is of interest; NaN if none is.
    pub levels: [f32; PANEL],
    /// For dense arms.
    weights: Vec<[[i8; LANES]; PANEL]>,
    starts: Vec<[i32; PANEL]>,
    /// For sparse arms.
    table: Vec<Block>,
    shift: f32,
}

/// A run of arms, ready for any number of panels.
#[derive(Debug, Default)]
pub(crate) struct Tile {
    run: Range<usize>,
    codes: Vec<ByteCodes>,
    /// For each block and segment. Those of the slots that are not eligible are struck out.
    steps: Vec<Block>,
    /// Each block's bounds under each direction of the last panel.
    products: Vec<[Block; PANEL]>,
    bounds: Bounds,
}

impl Screen {
    /// Whether panels can bound every arm.
    pub fn takes_panels(&self) -> bool {
        self.tally.uncoded == 0 || matches!(self.coding, Coding::Sparse(_))
    }

    /// Rounds `direction` into `lane` of `panel`. Returns false if its scale is too extreme.
    pub fn aim_panel(
        &self,
        direction: Direction,
        quantized: &mut QuantizedTheta,
        panel: &mut Panel,
        lane: usize,
    ) -> Result<bool> {
        match &self.coding {
            Coding::Dense(dense) => {
                let groups = direction.theta.len();
                if panel.weights.len() != groups {
                    panel.starts = filled([0; PANEL], groups.div_ceil(SEGMENT))?;
                    panel.weights = filled([[0; LANES]; PANEL], groups)?;
                }
                let starts = (&mut panel.starts[..], lane);
                if !dense.aim_at_bytes(&self.frame, direction, quantized, starts)? {
                    return Ok(false);
                }
                let pairs = panel.weights.iter_mut().zip(&quantized.weights);
                pairs.for_each(|(to, &from)| to[lane] = from);
            }
            Coding::Sparse(sparse) => {
                if !sparse.aim(&self.frame, direction, quantized)? {
                    return Ok(false);
                }
                if panel.table.len() != self.frame.dim() + 2 {
                    panel.table = filled(Block([0.0; PANEL]), self.frame.dim() + 2)?;
                }
                panel.shift = quantized.shift;
                let pairs = panel.table.iter_mut().zip(&quantized.table);
                pairs.for_each(|(to, &from)| to.0[lane] = from);
            }
        }
        Ok(true)
    }
}

impl Tile {
    /// Moves to `run`, which is whole blocks.
    pub fn load(&mut self, screen: &Screen, run: Range<usize>, eligible: &Eligible) -> Result<()> {
        self.run = run;
        let Coding::Dense(dense) = &screen.coding else { return Ok(()) };
        let (blocks, groups) = (self.blocks(), screen.frame.scale.groups().len());
        let segments = groups.div_ceil(SEGMENT);
        if self.products.len() < blocks.len() || self.codes.len() < blocks.len() * groups {
            self.codes = filled(ByteCodes([[0; 4 * BLOCK]; 2]), blocks.len() * groups)?;
            self.steps = filled(Block::LEAST, blocks.len() * segments)?;
            self.products = filled([Block::LEAST; PANEL], blocks.len())?;
        }
        let places = self.codes.chunks_exact_mut(groups).zip(self.steps.chunks_exact_mut(segments));
        dispatch!(|simd| for (block, (codes, steps)) in blocks.zip(places) {
            dense.unpack(simd, block, codes, steps);
            steps[0].strike(eligible.barred(block));
        });
        Ok(())
    }

    fn blocks(&self) -> Range<usize> {
        self.run.start / BLOCK..self.run.end / BLOCK
    }

    /// A bit for each direction of `panel` for which some bound reaches its level.
    pub fn multiply(&mut self, screen: &Screen, panel: &Panel, eligible: &Eligible) -> u16 {
        if let Coding::Sparse(sparse) = &screen.coding {
            let largest = sparse.largest_bounds(&panel.table, panel.shift, self.blocks(), eligible);
            let reaches = |lane: usize| u16::from(largest[lane] >= panel.levels[lane]) << lane;
            return (0..PANEL).map(reaches).sum();
        }
        let steps = self.steps.chunks_exact(panel.starts.len());
        let arms = self.codes.chunks_exact(panel.weights.len()).zip(steps);
        let products = &mut self.products[..self.run.len() / BLOCK];
        dispatch!(|simd| {
            let (mut largest, mut lanes) = ([Block::LEAST; PANEL], 0);
            for ((codes, steps), products) in arms.zip(products) {
                let segments = codes.chunks(SEGMENT).zip(panel.weights.chunks(SEGMENT));
                for (index, (codes, weights)) in segments.enumerate() {
                    let dots = simd.byte_dots(codes, weights, &panel.starts[index]);
                    let (Block(step), is_last) = (steps[index], index + 1 == steps.len());
                    for lane in 0..PANEL {
                        let mut bounds = simd.scale_dots(dots[lane], step);
                        if index > 0 {
                            bounds = simd.add_scaled(bounds, 1.0, products[lane].0);
                        }
                        products[lane].0 = bounds;
                        if is_last {
                            largest[lane].0 = simd.larger(bounds, largest[lane].0);
                        }
                    }
                }
            }
            for (lane, (largest, &level)) in largest.iter().zip(&panel.levels).enumerate() {
                lanes |= u16::from(simd.reaching(&largest.0, level) != 0) << lane;
            }
            lanes
        })
    }

    /// The bounds of one direction of the last panel. Slots that are not eligible are struck out.
    pub fn bounds(
        &mut self,
        screen: &Screen,
        quantized: &QuantizedTheta,
        lane: usize,
        eligible: &Eligible,
    ) -> Result<&mut Bounds> {
        let bounds = &mut self.bounds;
        if let Coding::Sparse(_) = screen.coding {
            screen.bound(quantized, self.run.clone(), &[], bounds)?;
            bounds.strike_all_but(eligible);
        } else {
            let pairs = bounds.cover(self.run.clone())?.iter_mut().zip(&self.products);
            dispatch!(|_simd| for (bound, products) in pairs {
                *bound = products[lane];
            });
        }
        Ok(bounds)
    }
}
