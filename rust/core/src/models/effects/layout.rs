//! Turns a record into a point: a number for each column, most of which may be zero.
//!
//! A number or a vector's coordinate has a column for its [`Place`], and a level or a tag has a
//! column that is on or off. Columns are scaled together to a total variance of 1.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::census::{self, MOST_LEVELS, Tally, numbers};
use super::pace::Pace;
use super::place::Place;
use crate::Random;
use crate::records::{Record, Value};

/// The most columns for levels and tags, which go to the commonest.
const LEVEL_COLUMNS: usize = 512;
/// The most fields of numbers or vectors that have columns, likewise.
const NUMBER_FIELDS: usize = 1024;
/// However long a vector is, it has no more of the variance than this many numbers.
const VECTOR_WEIGHT: f32 = 16.0;
/// The most records from which the columns' means and variances are taken.
const SAMPLE: usize = 4096;
/// The name, within its field, of the column that says whether a number or an id is missing.
const MISSING: u64 = u64::MAX;

#[derive(Debug, Clone, Default)]
pub struct Point {
    /// The columns that are not zero, in order, with their values. None is negative.
    pub entries: Vec<(u32, f32)>,
    /// Taking both points' offsets from their dot product gives that of the centred points.
    pub offset: f32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Column {
    /// The field, and the level or coordinate. It names the same thing in every layout.
    pub name: (u32, u64),
    /// The largest value.
    pub height: f32,
    pub mean: f32,
}

/// How a field is placed. Its columns follow those of the field before.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Field {
    is_seen: bool,
    first_column: u32,
    /// The levels or tags that have columns, in increasing order.
    levels: Vec<u64>,
    places: Vec<Place>,
    /// Whether most records have it. If so, missing numbers take their usual places; if not, 0.
    is_common: bool,
    /// Whether a last column marks the rarer case, of missing and present.
    has_mark: bool,
}

impl Field {
    fn note_presence(&mut self, tally: &Tally, records: usize) {
        (self.is_common, self.has_mark) = (2 * tally.present > records, tally.present < records);
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    fields: Vec<Field>,
    pub columns: Vec<Column>,
    /// The fields that have had many levels, in the order in which they were found to.
    pub ids: Vec<u32>,
    /// How many records there have been since the newest field came, of those that come often.
    pub newest: usize,
    /// Half the squared length of the mean point.
    half_square: f32,
}

impl Layout {
    /// Lays out `records`. The first `id_effects` ids get no columns, since they have effects of
    /// their own; later ones get columns for their commonest levels.
    pub async fn fit(
        records: &[&Record],
        previous: &Self,
        id_effects: usize,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Self {
        let tallies = census::take(records, random, pace).await;
        let often = tallies.iter().filter(|tally| 8 * tally.present > tally.age);
        let newest = often.map(|tally| tally.age).min().unwrap_or(records.len());
        let mut layout = Self { newest, ids: previous.ids.clone(), ..Self::default() };
        for (field, tally) in (0..).zip(&tallies) {
            if !tally.is_tags && tally.levels.len() > MOST_LEVELS && !layout.ids.contains(&field) {
                layout.ids.push(field);
            }
            layout.fields.push(Field { is_seen: tally.present > 0, ..Field::default() });
        }
        layout.choose_levels(&tallies, id_effects, pace).await;
        layout.fit_places(&tallies, records.len(), pace).await;
        for &id in &layout.ids {
            if let Some((field, tally)) =
                layout.fields.get_mut(id as usize).zip(tallies.get(id as usize))
            {
                field.note_presence(tally, records.len());
            }
        }
        layout.name_columns();
        layout.standardise(records, random, pace).await;
        layout
    }

    async fn choose_levels(&mut self, tallies: &[Tally<'_>], id_effects: usize, pace: &mut Pace) {
        let mut commonest = Vec::new();
        for (field, tally) in (0..).zip(tallies) {
            if self.ids.iter().take(id_effects).any(|&id| id == field) {
                continue;
            }
            // Among many levels, one that came once says nothing about another record.
            let least = if tally.levels.len() > MOST_LEVELS { 2 } else { 1 };
            let levels = tally.levels.iter().filter(|&(_, &count)| count >= least);
            commonest.extend(levels.map(|(&level, &count)| (Reverse(count), field, level)));
            if commonest.len() > LEVEL_COLUMNS {
                commonest.select_nth_unstable(LEVEL_COLUMNS);
                commonest.truncate(LEVEL_COLUMNS);
            }
            pace.spend(20 * tally.levels.len()).await;
        }
        commonest.sort_unstable_by_key(|&(_, _, level)| level);
        for (_, field, level) in commonest {
            self.fields[field as usize].levels.push(level);
        }
    }

    async fn fit_places(&mut self, tallies: &[Tally<'_>], records: usize, pace: &mut Pace) {
        let mut numeric: Vec<_> = (0..tallies.len()).filter(|&i| tallies[i].length() > 0).collect();
        numeric.sort_by_key(|&i| Reverse(tallies[i].present));
        for i in numeric.into_iter().take(NUMBER_FIELDS) {
            let (field, tally) = (&mut self.fields[i], &tallies[i]);
            field.note_presence(tally, records);
            for j in 0..tally.length() {
                let mut values = tally.coordinate(j);
                field.places.push(Place::fit(&mut values));
                pace.spend(50 * values.len()).await;
            }
        }
    }

    fn name_columns(&mut self) {
        for (number, field) in (0..).zip(&mut self.fields) {
            field.first_column = self.columns.len() as u32;
            let column = |name, height| Column { name: (number, name), height, mean: 0.0 };
            let height = (VECTOR_WEIGHT / field.places.len() as f32).min(1.0).sqrt();
            self.columns.extend(field.levels.iter().map(|&level| column(level, 1.0)));
            self.columns.extend((0..field.places.len() as u64).map(|j| column(j, height)));
            self.columns.extend(field.has_mark.then(|| column(MISSING, 1.0)));
        }
    }

    async fn standardise(&mut self, records: &[&Record], random: &mut Random, pace: &mut Pace) {
        let (mut sums, mut squares) = (vec![0.0; self.columns.len()], 0.0);
        let (rows, mut point) = (sample(records.len(), SAMPLE, random), Point::default());
        for &row in &rows {
            self.place(records[row], &mut point);
            for &(column, value) in &point.entries {
                sums[column as usize] += f64::from(value);
                squares += f64::from(value * value);
            }
            pace.spend(point.steps()).await;
        }
        let n = rows.len().max(1) as f64;
        let square = sums.iter().map(|sum| (sum / n).powi(2)).sum::<f64>();
        // The floor keeps values small enough for single precision.
        let unit = (squares / n - square).max(1e-3 * square).max(0.01).sqrt();
        for (column, sum) in self.columns.iter_mut().zip(sums) {
            (column.height, column.mean) = (column.height / unit as f32, (sum / n / unit) as f32);
        }
        self.half_square = (0.5 * square / (unit * unit)) as f32;
    }

    /// Places `record`, and returns whether it has a field or a category that this layout lacks.
    pub fn place(&self, record: &Record, point: &mut Point) -> bool {
        let Point { entries, offset } = point;
        entries.clear();
        *offset = -self.half_square;
        let mut put = |column: usize, place: f32| {
            if place > 0.0 {
                let Column { height, mean, .. } = self.columns[column];
                entries.push((column as u32, place * height));
                *offset += place * height * mean;
            }
        };
        let (mut values, mut is_new) = (record.values().peekable(), false);
        for (number, field) in (0..).zip(&self.fields) {
            let first = field.first_column as usize;
            let value = values.next_if(|value| value.0 == number).map(|value| value.1);
            let column_of = |level| field.levels.binary_search(level).ok().map(|i| first + i);
            match &value {
                Some(_) if !field.is_seen => is_new = true,
                Some(Value::Level(level)) => match column_of(level) {
                    Some(column) => put(column, 1.0),
                    None => is_new |= !self.ids.contains(&number),
                },
                Some(Value::Tags(tags)) => {
                    tags.iter().flat_map(column_of).for_each(|c| put(c, 1.0))
                }
                Some(value) => {
                    for (j, (place, &x)) in field.places.iter().zip(numbers(value)).enumerate() {
                        put(first + j, place.of(x));
                    }
                }
                None if field.is_common => {
                    is_new |= !field.has_mark;
                    (first..).zip(&field.places).for_each(|(j, place)| put(j, place.usual));
                }
                None => {}
            }
            if value.is_some() != field.is_common && field.has_mark {
                put(first + field.levels.len() + field.places.len(), 1.0);
            }
        }
        is_new || values.peek().is_some()
    }

    pub fn is_sound(&self) -> bool {
        let fits = |field: &Field| {
            let width = field.levels.len() + field.places.len() + usize::from(field.has_mark);
            field.first_column as usize + width <= self.columns.len()
                && field.places.iter().all(Place::is_sound)
        };
        self.fields.iter().all(fits)
            && self.half_square.is_finite()
            && self.columns.iter().all(|column| (column.height + column.mean).is_finite())
    }
}

impl Point {
    /// About the steps that it took to place.
    pub fn steps(&self) -> usize {
        100 + 12 * self.entries.len()
    }
}

/// At most `most` of `0..len`, in order: one at random from each of that many stretches.
pub fn sample(len: usize, most: usize, random: &mut Random) -> Vec<usize> {
    let n = len.min(most);
    let stretches = (0..n).map(|i| i * len / n..(i + 1) * len / n);
    stretches.map(|stretch| stretch.start + random.below(stretch.len())).collect()
}
