//! What each field of some records holds: how often it comes, its levels, a sample of its numbers.

use hashbrown::HashMap;

use super::pace::Pace;
use crate::Random;
use crate::records::{Record, Value};

/// Text with more levels than this is an id.
pub const MOST_LEVELS: usize = 48;
/// The most levels of one field that are counted.
const COUNTED_LEVELS: usize = 4096;
/// The most values of a number that are sampled, and of a long vector.
const SAMPLE: usize = 2048;
const LONG_SAMPLE: usize = 512;

#[derive(Default)]
pub struct Tally<'a> {
    /// How many records have the field.
    pub present: usize,
    /// How many there have been since the first that had it.
    pub age: usize,
    pub is_tags: bool,
    pub levels: HashMap<u64, usize>,
    /// Numbers or vectors, drawn evenly.
    sample: Vec<Value<'a>>,
}

impl<'a> Tally<'a> {
    /// Counts a value, and returns the steps that it took.
    fn add(&mut self, value: Value<'a>, random: &mut Random) -> usize {
        self.present += 1;
        let (levels, room) = match &value {
            Value::Level(level) => (std::slice::from_ref(level), 0),
            Value::Tags(tags) => (*tags, 0),
            Value::Vector(vector) if vector.len() > 32 => (&[][..], LONG_SAMPLE),
            _ => (&[][..], SAMPLE),
        };
        self.is_tags = matches!(value, Value::Tags(_));
        for level in levels {
            if let Some(count) = self.levels.get_mut(level) {
                *count += 1;
            } else if self.levels.len() < COUNTED_LEVELS {
                self.levels.insert(*level, 1);
            }
        }
        if self.sample.len() < room {
            self.sample.push(value);
        } else if room > 0
            && let Some(kept) = self.sample.get_mut(random.below(self.present))
        {
            *kept = value;
        }
        10 + 10 * levels.len()
    }

    /// How many numbers a value has: 1, a vector's length, or 0 for text.
    pub fn length(&self) -> usize {
        match self.sample.first() {
            Some(Value::Vector(vector)) => vector.len(),
            first => usize::from(first.is_some()),
        }
    }

    /// The sampled values of coordinate `j`, less those that are missing.
    pub fn coordinate(&self, j: usize) -> Vec<f64> {
        let values = self.sample.iter().filter_map(|value| numbers(value).get(j).copied());
        values.filter(|value| !value.is_nan()).collect()
    }
}

/// A number as a vector of one, and text as a vector of none.
#[inline]
pub fn numbers<'a>(value: &'a Value) -> &'a [f64] {
    match value {
        Value::Number(number) => std::slice::from_ref(number),
        Value::Vector(vector) => vector,
        _ => &[],
    }
}

/// A tally for each field, by its number. Later records are counted first, so theirs are the
/// levels kept if there are too many.
pub async fn take<'a>(
    records: &[&'a Record],
    random: &mut Random,
    pace: &mut Pace,
) -> Vec<Tally<'a>> {
    let mut tallies = Vec::<Tally>::new();
    for (age, record) in (1..).zip(records.iter().rev()) {
        let mut steps = 50;
        for (field, value) in record.values() {
            tallies.resize_with(tallies.len().max(field as usize + 1), Tally::default);
            tallies[field as usize].age = age;
            steps += tallies[field as usize].add(value, random);
        }
        pace.spend(steps).await;
    }
    tallies
}
