//! Which rows may be chosen.

use std::sync::Arc;

use crate::error::filled;
use crate::ranking::{Ranking, Ties};
use crate::{Error, Interrupt, Random, Result, ensure};

/// Rows are listed, rather than masked, when they are at most one in this many.
const SPARSE: usize = 16;

/// A caller's restriction of one choice.
#[derive(Debug, Clone, Copy)]
pub enum Among<'a> {
    All,
    Rows(&'a [i64]),
    /// One byte for each row. Any but 0 allows it, as in NumPy.
    Mask(&'a [u8]),
}

/// How many rows there are, and which are retired.
#[derive(Debug, Clone)]
pub struct ActiveRows {
    len: usize,
    active: usize,
    /// Rows past its end are active, so a set with none retired takes no memory.
    retired: Option<Arc<Vec<bool>>>,
}

/// The rows that one choice may return. There is at least one.
#[derive(Debug)]
pub enum Eligible {
    /// In increasing order.
    Few(Vec<u32>),
    Many(ActiveRows),
}

impl ActiveRows {
    pub fn new(len: usize) -> Self {
        Self { len, active: len, retired: None }
    }

    pub fn rows(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_active(&self, row: usize) -> bool {
        self.retired.as_ref().is_none_or(|retired| retired.get(row) != Some(&true))
    }

    /// `row` as an index, or an error that calls it `name`.
    #[inline]
    pub fn index(&self, row: i64, name: &str) -> Result<usize> {
        usize::try_from(row).ok().filter(|&index| index < self.len).ok_or_else(|| {
            Error::Index(format!("{name} must be from 0 to {}, not {row}", self.len - 1))
        })
    }

    pub(crate) fn grow(&mut self, by: usize) {
        self.len += by;
        self.active += by;
    }

    pub fn retire(&mut self, rows: &[i64]) -> Result<()> {
        self.check(rows, "rows")?;
        if rows.is_empty() {
            return Ok(());
        }
        let retired = Arc::make_mut(self.retired.get_or_insert_default());
        retired.try_reserve(self.len - retired.len())?;
        retired.resize(self.len, false);
        for &row in rows {
            self.active -= usize::from(!std::mem::replace(&mut retired[row as usize], true));
        }
        Ok(())
    }

    fn check(&self, rows: &[i64], name: &str) -> Result<()> {
        for (position, &row) in rows.iter().enumerate() {
            self.index(row, name).map_err(|error| error.in_row(position))?;
        }
        Ok(())
    }

    /// The active rows among those given.
    #[inline]
    pub fn eligible(&self, among: Among) -> Result<Eligible> {
        ensure!(self.active > 0, "every arm is retired; add one before choosing");
        let eligible = match among {
            Among::All => return Ok(Eligible::Many(self.clone())),
            Among::Rows(rows) => self.listed(rows)?,
            Among::Mask(mask) => self.masked(mask)?,
        };
        ensure!(eligible.count() > 0, "every arm in among is retired");
        Ok(eligible)
    }

    fn listed(&self, rows: &[i64]) -> Result<Eligible> {
        ensure!(!rows.is_empty(), "among is empty; give at least one row, or None for all");
        self.check(rows, "among")?;
        if rows.len() > self.len / SPARSE {
            let mut mask = filled(0, self.len)?;
            rows.iter().for_each(|&row| mask[row as usize] = 1);
            return self.masked(&mask);
        }
        let active = rows.iter().filter(|&&row| self.is_active(row as usize));
        let mut few: Vec<u32> = active.map(|&row| row as u32).collect();
        few.sort_unstable();
        few.dedup();
        Ok(Eligible::Few(few))
    }

    fn masked(&self, mask: &[u8]) -> Result<Eligible> {
        let len = self.len;
        ensure!(mask.len() == len, "among, as a mask, must have length {len}, not {}", mask.len());
        ensure!(mask.iter().any(|&byte| byte != 0), "among is empty: the mask has no true entry");
        let mut barred: Vec<bool> = mask.iter().map(|&byte| byte == 0).collect();
        if let Some(retired) = &self.retired {
            barred.iter_mut().zip(retired.iter()).for_each(|(barred, retired)| *barred |= retired);
        }
        let active = barred.iter().map(|&barred| u32::from(!barred)).sum::<u32>() as usize;
        let many = Eligible::Many(Self { len, active, retired: Some(Arc::new(barred)) });
        Ok(if active > len / SPARSE { many } else { Eligible::Few(many.rows().collect()) })
    }
}

impl Eligible {
    pub fn count(&self) -> usize {
        match self {
            Self::Few(rows) => rows.len(),
            Self::Many(active_rows) => active_rows.active,
        }
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        match self {
            Self::Few(rows) => rows.binary_search(&row).is_ok(),
            Self::Many(active_rows) => {
                (row as usize) < active_rows.len && active_rows.is_active(row as usize)
            }
        }
    }

    /// Refuses to rank more rows than there are.
    pub(crate) fn check_k(&self, k: usize) -> Result<()> {
        let count = self.count();
        ensure!(
            (1..=count).contains(&k),
            "k must be from 1 to {count}, the number of arms available, not {k}"
        );
        Ok(())
    }

    /// Whether no row is left out.
    pub(crate) fn is_everything(&self) -> bool {
        matches!(self, Self::Many(active_rows) if active_rows.active == active_rows.len)
    }

    /// In increasing order.
    pub fn rows(&self) -> impl Iterator<Item = u32> {
        let (few, many) = match self {
            Self::Few(rows) => (&rows[..], 0..0),
            Self::Many(active_rows) => (&[][..], 0..active_rows.len as u32),
        };
        few.iter().copied().chain(many.filter(|&row| self.contains(row)))
    }

    /// One row, uniformly.
    pub(crate) fn pick(&self, random: &mut Random) -> u32 {
        match self {
            Self::Few(rows) => rows[random.below(rows.len())],
            Self::Many(active_rows) => loop {
                let row = random.below(active_rows.len);
                if active_rows.is_active(row) {
                    return row as u32;
                }
            },
        }
    }

    /// Ranks the rows when all have the same score, without visiting them if it can.
    pub(crate) fn rank_as_equals(
        &self,
        ranking: &mut Ranking,
        interrupt: &mut Interrupt,
    ) -> Result<()> {
        match (ranking.ties(), ranking.k()) {
            (Ties::Lowest, k) => self.rows().take(k).for_each(|row| ranking.offer(row, 0.0)),
            (Ties::Shuffled(key), 1) => {
                ranking.offer(self.pick(&mut Random::from_number(key)), 0.0)
            }
            (Ties::Shuffled(_), _) => {
                for row in self.rows() {
                    interrupt.spend(8)?;
                    ranking.offer(row, 0.0);
                }
            }
        }
        Ok(())
    }
}
