//! Searches for many directions in one pass. Their bounds are then a matrix product, which reads
//! the codes from memory once and keeps the processor's multipliers busy.

use std::ops::Range;

use super::ArmSet;
use super::features::Slotted;
use super::screen::{Bounds, Direction, Panel, QuantizedTheta, Screen, Tile};
use super::searcher::{SHORTLIST_FROM, check};
use super::sweep::{Scratch, Sweep, WAVE};
use crate::kernels::aligned::Aligned;
use crate::kernels::{BLOCK, PANEL};
use crate::search::active_rows::{Among, Eligible};
use crate::search::ranking::{Ranking, Ties};
use crate::support::memory::TryCollect;
use crate::{Error, Interrupt, Result, threads};

/// The fewest directions that repay a whole panel, and the most that share a pass.
const FEWEST: usize = 8;
const MOST: usize = 256;
/// Codes of fewer bytes stay in the first-level cache, where single searches are as quick.
const SMALL_BYTES: usize = 32 << 10;
/// The most rows that the rankings of one pass may hold.
const MOST_RANKED: usize = 1 << 20;
/// The most slots that one direction puts off.
const MOST_DEFERRED: usize = 256;
/// Slots in a tile, unless their codes would take more bytes than suit a second-level cache.
const TILE: usize = 1024;
const TILE_BYTES: usize = 192 << 10;
/// The fewest multiply-adds worth waking a thread for.
const WORK_PER_THREAD: usize = 1 << 24;

/// The buffers of a search for many directions, kept for the next.
#[derive(Debug, Default)]
pub(super) struct Batch {
    teams: Vec<Team>,
    threads: Vec<(Tile, Scratch)>,
    single: Query,
}

/// The search under one θ.
#[derive(Debug, Default)]
struct Query {
    theta: Aligned,
    ranking: Ranking,
    quantized: QuantizedTheta,
    /// Slots that passed, with their bounds. A later floor will rule most of them out unscored.
    deferred: Vec<(u32, f32)>,
    /// The largest bound so far.
    record: f32,
}

/// The queries that share a panel.
#[derive(Debug, Default)]
struct Team {
    queries: [Query; PANEL],
    panel: Panel,
}

/// What to search for.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// One after another.
    thetas: &'a [f64],
    /// One for each θ. Without them, the lowest row wins a tie.
    ties: &'a [Ties],
    k: usize,
    eligible: &'a Eligible,
}

impl Query {
    #[inline]
    fn start(&mut self, request: Request, index: usize, dim: usize) -> Result<()> {
        self.record = f32::NEG_INFINITY;
        self.theta.clear_to(dim)?;
        self.theta[..dim].copy_from_slice(&request.thetas[index * dim..][..dim]);
        self.ranking.start(request.k, request.ties.get(index).copied().unwrap_or_default())
    }

    #[inline]
    fn finish<T: From<u32>>(&mut self, out: &mut [T]) -> Result<()> {
        out.iter_mut().zip(self.ranking.finish()?).for_each(|(out, best)| *out = best.row.into());
        Ok(())
    }

    /// In a search for the best one, leaves in `passed` only the slots likely to raise the floor.
    fn defer(&mut self, passed: &mut Vec<u32>, bounds: &Bounds) -> Result<()> {
        if self.ranking.k() == 1 && self.deferred.len() < MOST_DEFERRED {
            self.deferred.try_reserve(passed.len())?;
            passed.retain(|&slot| {
                let (bound, record) = (bounds.of(slot), self.record);
                if bound > record {
                    self.record = bound;
                } else {
                    self.deferred.push((slot, bound));
                }
                bound > record
            });
        }
        Ok(())
    }

    fn score_deferred(
        &mut self,
        arms: Slotted,
        eligible: &Eligible,
        Scratch { scorer, passed, .. }: &mut Scratch,
    ) -> Result<()> {
        let level = self.quantized.level(self.ranking.floor());
        let reaching = self.deferred.drain(..).filter(|&(_, bound)| bound >= level);
        passed.clear();
        reaching.map(|(slot, _)| slot).try_append_to(passed)?;
        Self::sweep(&self.theta, arms, eligible).listed(passed, &mut self.ranking, scorer)
    }

    fn sweep<'a>(theta: &'a Aligned, arms: Slotted<'a>, eligible: &'a Eligible) -> Sweep<'a> {
        Sweep { arms, theta: theta.groups(), bonus: None, eligible, screen: None }
    }
}

impl ArmSet {
    /// For each θ in `thetas`, writes the best `k` rows into `out`, the lowest first among equals.
    pub fn top_k(
        &mut self,
        thetas: &[f64],
        k: usize,
        among: Among,
        out: &mut [i64],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let eligible = &self.active_rows.eligible(among)?;
        eligible.check_k(k)?;
        self.rank_many(Request { thetas, ties: &[], k, eligible }, out, interrupt)
    }

    /// As [`Self::top_k`], where each θ has its own way of breaking `ties`.
    pub(crate) fn best_of_each(
        &mut self,
        (thetas, ties): (&[f64], &[Ties]),
        k: usize,
        eligible: &Eligible,
        out: &mut [u32],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        self.rank_many(Request { thetas, ties, k, eligible }, out, interrupt)
    }

    fn rank_many<T: From<u32>>(
        &mut self,
        request: Request,
        out: &mut [T],
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (mut batch, dim, k) =
            (self.searcher.batch.take().unwrap_or_default(), self.dim(), request.k);
        let (count, mut done) = ((request.thetas.len() / dim).min(out.len() / k), 0);
        while done < count {
            let together = (count - done).min(MOST).min(MOST_RANKED / k);
            if together >= FEWEST && self.batching_pays(request) {
                self.rank_together(&mut batch, request, done..done + together, interrupt)?;
                let queries = batch.teams.iter_mut().flat_map(|team| &mut team.queries);
                for (query, out) in queries.zip(out[done * k..].chunks_mut(k)).take(together) {
                    query.finish(out)?;
                }
                done += together;
            } else {
                let query = &mut batch.single;
                query.start(request, done, dim)?;
                self.rank(&query.theta, request.eligible, &mut query.ranking, interrupt)?;
                query.finish(&mut out[done * k..])?;
                done += 1;
            }
        }
        // Only small buffers are worth keeping.
        self.searcher.batch = (k * count.min(MOST) <= MOST * PANEL).then_some(batch);
        Ok(())
    }

    /// Whether searches like the last would be quicker together than one by one.
    fn batching_pays(&self, request: Request) -> bool {
        let list = &self.searcher.shortlist;
        let is_large = |screen: &Screen| screen.len() * screen.bytes_per_arm() >= SMALL_BYTES;
        self.index.screen().is_some_and(|screen| screen.takes_panels() && is_large(screen))
            && request.eligible.few().is_none()
            && !(list.is_serving || list.is_due)
    }

    /// Gives the first queries of `batch` what [`Self::rank`] would for these of the directions.
    fn rank_together(
        &mut self,
        batch: &mut Batch,
        request: Request,
        indices: Range<usize>,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        let (count, dim, eligible) = (indices.len().div_ceil(PANEL), self.dim(), request.eligible);
        batch.teams.try_reserve(count.saturating_sub(batch.teams.len()))?;
        batch.teams.resize_with(count.max(batch.teams.len()), Team::default);
        let teams = &mut batch.teams[..count];
        for (team, first) in teams.iter_mut().zip(indices.clone().step_by(PANEL)) {
            team.panel.levels = [f32::NAN; PANEL];
            team.queries.iter_mut().for_each(|query| query.deferred.clear());
            for (lane, index) in (first..indices.end).take(PANEL).enumerate() {
                team.queries[lane].start(request, index, dim)?;
                if !self.enlist(team, lane, eligible)? {
                    let Query { theta, ranking, .. } = &mut team.queries[lane];
                    self.rank(theta, eligible, ranking, interrupt)?;
                }
            }
        }
        let Some(screen) = self.index.screen().filter(|_| teams.iter().any(Team::is_searching))
        else {
            return Ok(());
        };
        let arms = Slotted { features: &self.features, slots: self.active_rows.slots() };
        let work_per_slot = count * PANEL * dim;
        let parts = (arms.len() * work_per_slot / WORK_PER_THREAD).clamp(1, threads::count());
        batch.threads.resize_with(parts.max(batch.threads.len()), Default::default);
        let shares = teams.chunks_mut(count.div_ceil(parts)).zip(&mut batch.threads);
        let mut shares: Vec<_> = shares.map(|share| (share, None::<Error>)).collect();
        let len = TILE.min(TILE_BYTES / dim).next_multiple_of(BLOCK);
        let (tiles, wave) = (screen.len().div_ceil(len), (4 * WAVE).div_ceil(len * work_per_slot));
        for first in (0..tiles).step_by(wave) {
            threads::for_each(&mut shares, |_, ((teams, (tile, scratch)), error)| {
                let visits = (first..tiles.min(first + wave)).try_for_each(|turn| {
                    let start = scattered(turn, tiles) * len;
                    tile.load(screen, start..screen.len().min(start + len), eligible)?;
                    let mut teams = teams.iter_mut().filter(|team| team.is_searching());
                    teams.try_for_each(|team| team.visit(tile, screen, arms, eligible, scratch))
                });
                *error = visits.err();
            });
            shares.iter_mut().try_for_each(|(_, error)| error.take().map_or(Ok(()), Err))?;
            interrupt.spend(wave.min(tiles) * len * work_per_slot)?;
        }
        for ((teams, (_, scratch)), _) in shares {
            for query in teams.iter_mut().flat_map(|team| &mut team.queries) {
                query.score_deferred(arms, eligible, scratch)?;
            }
        }
        Ok(())
    }

    /// Puts a query on its team's panel, and scores the slots that no tile will hold. Returns false
    /// if it must be searched for alone.
    fn enlist(&mut self, team: &mut Team, lane: usize, eligible: &Eligible) -> Result<bool> {
        let Query { theta, ranking, quantized, .. } = &mut team.queries[lane];
        let rounding = check(&self.extent, theta)?;
        let Some(screen) = self.index.screen().filter(|_| !self.extent.is_level(theta)) else {
            return Ok(false);
        };
        let direction = Direction { theta: theta.groups(), optimism: 0.0, rounding };
        if !screen.aim_panel(direction, quantized, &mut team.panel, lane)? {
            return Ok(false);
        }
        let arms = Slotted { features: &self.features, slots: self.active_rows.slots() };
        let scorer = &mut self.searcher.thread_scratch.main.scorer;
        Query::sweep(theta, arms, eligible).scan(screen.len()..arms.len(), ranking, scorer)?;
        team.panel.levels[lane] = quantized.level(ranking.floor());
        if arms.len() >= SHORTLIST_FROM {
            // If this makes a new shortlist due, the next search is a single one, and makes it.
            self.searcher.shortlist.record(theta, &screen.frame, arms.len(), None)?;
        }
        Ok(true)
    }
}

impl Team {
    fn is_searching(&self) -> bool {
        self.panel.levels.iter().any(|level| !level.is_nan())
    }

    fn visit(
        &mut self,
        tile: &mut Tile,
        screen: &Screen,
        arms: Slotted,
        eligible: &Eligible,
        Scratch { scorer, passed, .. }: &mut Scratch,
    ) -> Result<()> {
        let mut lanes = tile.multiply(screen, &self.panel, eligible);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            let query = &mut self.queries[lane];
            let bounds = tile.bounds(screen, &query.quantized, lane, eligible)?;
            let sweep = Query::sweep(&query.theta, arms, eligible);
            passed.clear();
            if sweep.sift(bounds, &query.quantized, &mut query.ranking, passed, scorer)? {
                query.defer(passed, bounds)?;
                let sweep = Query::sweep(&query.theta, arms, eligible);
                sweep.listed(passed, &mut query.ranking, scorer)?;
            } else {
                sweep.scan(bounds.run(), &mut query.ranking, scorer)?;
            }
            self.panel.levels[lane] = query.quantized.level(query.ranking.floor());
            lanes &= lanes - 1;
        }
        Ok(())
    }
}

/// A permutation of the numbers under `count` that spreads its first ones over all of them. In that
/// order floors rise early, even if the arms are sorted.
fn scattered(turn: usize, count: usize) -> usize {
    // A prime that is larger than any count.
    (turn as u64 * 2_654_435_761 % count as u64) as usize
}
