//! Allocation that reports a refusal, where the standard library would abort the process.

use crate::Result;

/// `collect`, for any iterator whose length grows with the input.
pub trait TryCollect: Iterator + Sized {
    fn try_collect_vec(self) -> Result<Vec<Self::Item>> {
        let mut items = Vec::new();
        self.try_append_to(&mut items)?;
        Ok(items)
    }

    fn try_append_to(self, items: &mut Vec<Self::Item>) -> Result<()> {
        let (least, most) = self.size_hint();
        items.try_reserve(least)?;
        if most == Some(least) {
            items.extend(self);
            return Ok(());
        }
        for item in self {
            items.try_reserve(1)?;
            items.push(item);
        }
        Ok(())
    }
}

impl<I: Iterator> TryCollect for I {}

/// `to_vec`, likewise.
pub fn copied<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// `vec![value; len]`, likewise.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len)?;
    values.resize(len, value);
    Ok(values)
}

/// `values.resize(len, T::default())`, likewise.
pub(crate) fn resize<T: Clone + Default>(values: &mut Vec<T>, len: usize) -> Result<()> {
    values.try_reserve(len.saturating_sub(values.len()))?;
    values.resize(len, T::default());
    Ok(())
}
