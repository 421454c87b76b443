//! Sharing a loop among threads while staying open to Ctrl-C.

use crate::support::memory::TryCollect;
use crate::{Interrupt, Result, threads};

/// Multiply-adds for each thread between two looks at the interrupt.
const WAVE: usize = 1 << 27;
/// Multiply-adds under which waking other threads costs more than it saves.
const WORTH_SHARING: usize = 1 << 22;

/// Calls `fill(index, block)` on each block of `len` items of `out`. A block takes about `work`
/// multiply-adds. If blocks fail, the error is that of the first.
pub fn for_each_block<T: Send>(
    out: &mut [T],
    len: usize,
    work: usize,
    interrupt: &mut Interrupt,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let total = out.len().div_ceil(len).saturating_mul(work);
    if total < WORTH_SHARING {
        out.chunks_mut(len).enumerate().try_for_each(|(index, block)| fill(index, block))?;
        return interrupt.spend(total);
    }
    let per_wave = WAVE.div_ceil(work) * threads::count();
    for (wave, out) in out.chunks_mut(per_wave * len).enumerate() {
        let mut blocks = out.chunks_mut(len).map(|block| (block, Ok(()))).try_collect_vec()?;
        threads::for_each(&mut blocks, |index, (block, outcome)| {
            *outcome = fill(wave * per_wave + index, block);
        });
        interrupt.spend(blocks.len() * work)?;
        blocks.into_iter().try_for_each(|(_, outcome)| outcome)?;
    }
    Ok(())
}
