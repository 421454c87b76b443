//! What the model learns and keeps. Here only 300 rows stay recent, so most rows are summarised.

use super::Effects;
use super::lanes::{Lanes, Vector};
use super::regression::{Observation, Regression, Workspace};
use crate::linalg::{Cholesky, Dense};
use crate::records::{Record, Value};
use crate::search::ranking::{Ranking, Ties};
use crate::{ActiveRows, Among, Interrupt, Random};

fn record(values: &[Option<Value>]) -> Record {
    let mut record = Record::default();
    for (field, value) in (0..).zip(values) {
        value.iter().for_each(|&value| record.push(field, value));
    }
    record
}

fn number(x: f64) -> Option<Value<'static>> {
    Some(Value::Number(x))
}

fn level(n: usize) -> Option<Value<'static>> {
    Some(Value::Level(Random::from_number(n as u64).bits()))
}

fn with_arms(count: u32) -> Effects {
    let mut model = Effects::new(1);
    (0..count).for_each(|slot| model.set_arm(slot, &Record::default()).unwrap());
    model
}

fn mean(model: &mut Effects, slot: u32, context: &Record) -> f64 {
    model.turn_to(context);
    model.predict(slot).0
}

/// Plays a round in which only the arm `right` pays, and returns whether it was chosen.
fn play(model: &mut Effects, context: &Record, right: u32, random: &mut Random) -> bool {
    let eligible = ActiveRows::new(model.slots()).eligible(Among::All).unwrap();
    let mut ranking = Ranking::default();
    ranking.start(1, Ties::Shuffled(random.bits())).unwrap();
    model.turn_to(context);
    model.rank(&eligible, random, &mut ranking);
    let slot = ranking.finish().unwrap()[0].row;
    model.update(slot, f64::from(slot == right), context).unwrap();
    slot == right
}

#[test]
fn decay_is_the_exponential() {
    for x in (0..3000).map(|i| i as f32 / 100.0) {
        let ratio = f64::from(Lanes::splat(x).decay().0[5]) / f64::from(-x).exp();
        assert!((ratio - 1.0).abs() < 3e-6, "at {x}");
    }
}

#[test]
fn a_regression_row_by_row_solves_the_normal_equations() {
    let (random, mut work) = (&mut Random::from_number(0), Workspace::default());
    for size in [1, 7, 16, 41] {
        let mut regression = Regression::default();
        regression.reset(size, |_| 1.0);
        let (mut precision, mut moment) = (Dense::identity(size).unwrap(), vec![0.0; size]);
        let mut x = vec![0.0; size];
        for _ in 0..60 {
            random.fill_normal(&mut x);
            let seen = Observation { target: random.normal(), noise: 0.1 + random.uniform() };
            work.features.narrow(&x);
            regression.forecast(&mut work);
            regression.learn(seen, &mut work);
            for i in 0..size {
                moment[i] += x[i] * seen.target / seen.noise;
                (0..size).for_each(|j| precision.row_mut(i)[j] += x[i] * x[j] / seen.noise);
            }
        }
        let (cholesky, mut solved) =
            (Cholesky::new(precision, 0.0, &mut Interrupt::never()).unwrap(), x.clone());
        cholesky.solve(&mut moment);
        cholesky.solve(&mut solved);
        let at_x = |other: &[f64]| x.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
        let forecast = regression.forecast(&mut work);
        assert!((forecast.mean - at_x(&moment)).abs() < 1e-4);
        assert!((forecast.variance / at_x(&solved) - 1.0).abs() < 1e-4);

        // The other products and solves agree with the one just checked.
        let mut side_by_side = vec![Lanes::ZERO; 48];
        (0..size).for_each(|j| side_by_side[j] = Lanes::splat(x[j] as f32));
        let square = regression.factor.squared_lengths(&side_by_side).0[3];
        assert!((f64::from(square) / forecast.variance - 1.0).abs() < 1e-5);
        let mut back = Vector::default();
        regression.factor.solve(&work.image, &mut back);
        assert!((0..size).all(|j| (f64::from(back[j]) - x[j]).abs() < 1e-3));
    }
}

#[test]
fn old_rows_are_merged_and_what_they_taught_stays() {
    let (mut model, random) = (with_arms(2), &mut Random::from_number(0));
    let truth = |x: f64, user: usize| (6.0 * x).sin() + if user == 0 { 1.0 } else { 0.0 };
    let context = |x, user| record(&[number(x), level(user)]);
    let mut sizes = Vec::new();
    for t in 0..12_000 {
        // Arm 0 and user 0 are seen only at the start.
        let (slot, user) =
            if t < 2000 { (t % 2, random.below(60)) } else { (1, 1 + random.below(59)) };
        let (x, taste) = (random.uniform(), user % 2);
        let reward = if slot == 0 { truth(x, taste) } else { 0.0 } + 0.3 * random.normal();
        model.update(slot, reward, &context(x, user)).unwrap();
        sizes.extend((t % 100 == 0).then(|| model.save().unwrap().len()));
    }
    for (x, user) in [(0.25, 0), (0.75, 0), (0.25, 1), (0.5, 1), (0.75, 1)] {
        let error = mean(&mut model, 0, &context(x, user)) - truth(x, user);
        assert!(error.abs() < 0.3, "{error} at {x} for user {user}");
    }
    assert!(sizes[90..].iter().min().unwrap() * 4 < sizes[30..60].iter().min().unwrap() * 5);
}

#[test]
fn a_field_that_comes_after_one_arm_has_always_won_is_learnt() {
    let (mut model, random) = (with_arms(2), &mut Random::from_number(0));
    let mut hits = 0;
    for t in 0..4000 {
        let late = (t >= 3000).then(|| random.normal());
        let context = record(&[number(random.normal()), late.and_then(number)]);
        let is_right = play(&mut model, &context, late.is_none_or(|x| x > 0.0).into(), random);
        hits += usize::from(t >= 3500 && is_right);
    }
    assert!(hits > 450, "{hits} of 500");
}

#[test]
fn a_missing_id_is_informative() {
    let (mut model, random) = (with_arms(2), &mut Random::from_number(0));
    let mut hits = 0;
    for t in 0..1000 {
        let id = level(t).filter(|_| random.below(2) == 0);
        let is_right = play(&mut model, &record(&[id]), id.is_none().into(), random);
        hits += usize::from(t >= 500 && is_right);
    }
    assert!(model.is_id(0) && hits > 490, "{hits} of 500");
}

#[test]
fn an_arm_never_shown_is_forecast_from_its_attributes_also_after_the_others_have_gone() {
    let (mut model, random) = (Effects::new(1), &mut Random::from_number(0));
    for t in 0..3000 {
        let (slot, size) = (t % 50, random.normal());
        if t >= 50 {
            model.clear_arm(slot);
        }
        model.set_arm(slot, &record(&[number(size)])).unwrap();
        let x = random.normal();
        model.update(slot, x * size + 0.3 * random.normal(), &record(&[number(x)])).unwrap();
    }
    model.set_arm(50, &record(&[number(1.0)])).unwrap();
    for x in [-1.0, 1.0] {
        let forecast = mean(&mut model, 50, &record(&[number(x)]));
        assert!((forecast - x).abs() < 0.2, "{forecast} at {x}");
    }
}
