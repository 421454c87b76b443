//! The arms as a fit sees them. An arm's profile ψ is a 1 and then its attributes, a byte each, so
//! that a choice can scan millions of them.

use serde::{Deserialize, Serialize};

use super::axes::{self, Axes};
use super::history::Listing;
use super::lanes::{Vector, WIDTH};
use super::layout::{Layout, Point, sample};
use super::pace::Pace;
use crate::kernels::{Simd, dispatch};
use crate::records::Record;
use crate::{Random, Result};

/// The most numbers in a profile, beside the 1.
const MOST_AXES: usize = 64;
/// The most arms from which attributes are laid out.
const SAMPLE: usize = 1 << 15;
const LARGEST_CODE: f32 = 127.0;

/// Turns attributes into codes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Coder {
    pub layout: Layout,
    axes: Axes,
}

impl Coder {
    pub async fn fit(
        arms: &[Listing],
        previous: &Self,
        random: &mut Random,
        pace: &mut Pace,
    ) -> Result<Self> {
        let records = sample(arms.len(), SAMPLE, random).into_iter();
        let records: Vec<&Record> = records.map(|slot| &*arms[slot].attributes).collect();
        let layout = Layout::fit(&records, &previous.layout, 0, random, pace).await;
        let mut points = Vec::new();
        for row in sample(records.len(), axes::SAMPLE, random) {
            let mut point = Point::default();
            layout.place(records[row], &mut point);
            pace.spend(point.steps()).await;
            points.push(point);
        }
        let points: Vec<_> = points.iter().collect();
        let axes = Axes::fit(&layout, &points, MOST_AXES, random, pace).await?;
        Ok(Self { layout, axes })
    }

    /// The length of a profile, with its 1.
    pub fn size(&self) -> usize {
        self.axes.size()
    }

    pub fn is_sound(&self) -> bool {
        self.layout.is_sound() && self.axes.is_sound(&self.layout) && self.size() <= 1 + MOST_AXES
    }
}

/// Profiles, by number.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Profiles {
    /// What one unit of each code is worth.
    units: Vec<f32>,
    /// Each profile's codes, padded with zeros to whole groups.
    codes: Vec<[i8; WIDTH]>,
    #[serde(skip)]
    scratch: (Point, Vector),
}

/// A direction among profiles, in whole numbers.
#[derive(Debug, Default)]
pub struct Direction {
    weights: Vec<i16>,
    unit: f64,
}

impl Profiles {
    pub fn new(coder: &Coder, capacity: usize) -> Result<Self> {
        let units = coder.axes.reaches.iter().map(|reach| reach / LARGEST_CODE).collect();
        let mut profiles = Self { units, ..Self::default() };
        profiles.codes.try_reserve_exact(capacity * profiles.groups())?;
        Ok(profiles)
    }

    /// The length of a profile, with its 1.
    pub fn size(&self) -> usize {
        1 + self.units.len()
    }

    #[inline(always)]
    fn groups(&self) -> usize {
        self.units.len().div_ceil(WIDTH)
    }

    #[inline(always)]
    fn codes(&self, number: usize) -> &[i8] {
        self.codes[number * self.groups()..][..self.groups()].as_flattened()
    }

    /// Sets a profile, or adds the next. Returns whether the attributes are new to the layout.
    pub fn set(&mut self, number: usize, coder: &Coder, attributes: &Record) -> bool {
        let (groups, (point, vector)) = (self.groups(), &mut self.scratch);
        let is_new = coder.layout.place(attributes, point);
        coder.axes.project(point, vector);
        self.codes.resize(self.codes.len().max((number + 1) * groups), [0; WIDTH]);
        let codes = self.codes[number * groups..].as_flattened_mut();
        for (j, (code, unit)) in codes.iter_mut().zip(&self.units).enumerate() {
            let units = vector[1 + j] / unit;
            *code = (units + 0.5_f32.copysign(units)) as i8;
        }
        is_new
    }

    /// About the steps that the last `set` took.
    pub fn steps(&self, coder: &Coder) -> usize {
        self.scratch.0.steps() + coder.axes.steps(&self.scratch.0)
    }

    #[inline]
    pub fn read(&self, number: usize, out: &mut Vector) {
        out.reset(self.size());
        out[0] = 1.0;
        for (j, (&code, unit)) in self.codes(number).iter().zip(&self.units).enumerate() {
            out[1 + j] = f32::from(code) * unit;
        }
    }

    /// Rounds `theta` to a direction. Its first number is left out, since it moves all arms alike.
    pub fn aim(&self, theta: &Vector, out: &mut Direction) {
        let weights = || self.units.iter().enumerate().map(|(j, unit)| theta[1 + j] * unit);
        let unit = weights().fold(1e-30_f32, |most, weight| most.max(weight.abs())) / 32_000.0;
        out.unit = unit.into();
        out.weights.clear();
        out.weights.extend(weights().map(|weight| (weight / unit) as i16));
        out.weights.resize(self.groups() * WIDTH, 0);
    }

    /// Fills `out` with how far each of some profiles lies along `direction`.
    pub fn along(&self, numbers: &[u32], direction: &Direction, out: &mut [f64]) {
        match self.groups() {
            0 => out[..numbers.len()].fill(0.0),
            1 => self.along_with::<16>(numbers, direction, out),
            2 => self.along_with::<32>(numbers, direction, out),
            3 => self.along_with::<48>(numbers, direction, out),
            _ => self.along_with::<MOST_AXES>(numbers, direction, out),
        }
    }

    fn along_with<const LENGTH: usize>(
        &self,
        numbers: &[u32],
        direction: &Direction,
        out: &mut [f64],
    ) {
        let (profiles, mut weights) =
            (self.codes.as_flattened().as_chunks::<LENGTH>().0, [0; LENGTH]);
        weights.copy_from_slice(&direction.weights);
        dispatch!(|simd| for (out, &number) in out.iter_mut().zip(numbers) {
            simd.prefetch(profiles, number as usize + 32);
            let (codes, mut sum) = (&profiles[number as usize], 0);
            for j in 0..LENGTH {
                sum += i32::from(codes[j]) * i32::from(weights[j]);
            }
            *out = f64::from(sum) * direction.unit;
        });
    }
}

/// Every slot's arm.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Catalogue {
    pub profiles: Profiles,
    /// When each slot was last cleared. What was seen there earlier is about another arm.
    pub since: Vec<u64>,
    is_retired: Vec<bool>,
    /// How many arms are not retired.
    pub live: usize,
}

impl Catalogue {
    pub async fn of(arms: &[Listing], coder: &Coder, pace: &mut Pace) -> Result<Self> {
        let mut catalogue = Self { profiles: Profiles::new(coder, arms.len())?, ..Self::default() };
        for (slot, arm) in arms.iter().enumerate() {
            catalogue.set(slot, coder, &arm.attributes);
            catalogue.since[slot] = arm.since;
            catalogue.set_retired(slot, arm.is_retired);
            pace.spend(catalogue.profiles.steps(coder)).await;
        }
        Ok(catalogue)
    }

    pub fn slots(&self) -> usize {
        self.since.len()
    }

    /// As [`Profiles::set`]. The arm is then not retired.
    pub fn set(&mut self, slot: usize, coder: &Coder, attributes: &Record) -> bool {
        if slot == self.slots() {
            self.since.push(0);
            self.is_retired.push(true);
        }
        self.set_retired(slot, false);
        self.profiles.set(slot, coder, attributes)
    }

    pub fn set_retired(&mut self, slot: usize, is_retired: bool) {
        self.live = self.live + usize::from(self.is_retired[slot]) - usize::from(is_retired);
        self.is_retired[slot] = is_retired;
    }

    pub fn is_sound(&self, coder: &Coder) -> bool {
        let profiles = &self.profiles;
        profiles.size() == coder.size()
            && profiles.units.iter().all(|unit| unit.is_finite())
            && profiles.codes.len() == self.slots() * profiles.groups()
            && self.is_retired.len() == self.slots()
            && self.live == self.is_retired.iter().filter(|&&is_retired| !is_retired).count()
    }
}
