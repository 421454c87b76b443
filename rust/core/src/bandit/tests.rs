//! Records, arms, refits and saves in any order.

use super::{Bandit, Id};
use crate::policies::Policy;
use crate::records::{Batch, Given, Line, Raws};
use crate::search::ranking::{Ranking, Ties};
use crate::{Among, Interrupt, Random};

/// A record with a value of each kind, of which any may be missing. More fields come as `t` grows.
fn record(random: &mut Random, t: usize) -> (Raws, f64) {
    let (x, user) = (random.normal(), format!("u{}", random.below(90)));
    let tags = ["a", "b", "c", "d"][random.below(4)..].to_vec();
    let values = [
        ("x", Given::Float(if random.below(200) == 0 { 1e200 } else { x })),
        ("user", Given::Text(&user)),
        ("tags", Given::Tags(tags)),
        ("vector", Given::Floats((0..3).map(|_| random.normal()).collect())),
        ("late", Given::Int(random.below(3) as i64)),
    ];
    let mut raws = Raws::default();
    for (key, value) in values.into_iter().take(2 + t / 100).filter(|_| random.below(8) > 0) {
        raws.push(&Line { depth: 0, key: Some(key), value }).unwrap();
    }
    raws.finish().unwrap();
    (raws, x)
}

fn set_arm(bandits: &mut [Bandit], arm: usize, attributes: Raws) {
    for bandit in bandits {
        bandit.set_arm(&Id::Int(arm as i128), attributes.get(0)).unwrap();
    }
}

/// The best `k` under one draw: as a choice finds them, and by scoring every arm in full.
fn best(bandit: &mut Bandit, context: &Raws, among: Among, k: usize, draw: u64) -> [Vec<u32>; 2] {
    let never = &mut Interrupt::never();
    let mut policy = bandit.choosing(Batch::Packed(context), never).unwrap();
    let eligible = policy.active_rows().eligible(among).unwrap();
    [false, true].map(|in_full| {
        let (mut ranking, random) = (Ranking::default(), &mut Random::from_number(draw));
        ranking.start(k.min(eligible.count()), Ties::Shuffled(draw)).unwrap();
        match in_full {
            true => policy.bandit.model.rank_in_full(&eligible, random, &mut ranking),
            false => policy.rank(&eligible, random, &mut ranking, never).unwrap(),
        }
        ranking.finish().unwrap().iter().map(|entry| entry.row).collect()
    })
}

#[test]
fn pruning_and_saving_change_no_choice() {
    for (seed, n_arms) in [(0, 2), (1, 7), (2, 300)] {
        let random = &mut Random::from_number(seed);
        // Only the first is ever saved, and only the first makes choices that are thrown away.
        let mut twins = [Bandit::new(seed), Bandit::new(seed)];
        (0..n_arms).for_each(|arm| set_arm(&mut twins, arm, record(random, 200).0));
        for t in 0..800 {
            if random.below(25) == 0 {
                set_arm(&mut twins, random.below(n_arms + 5), record(random, 200 + t).0);
            }
            let present: Vec<i64> = twins[0].arms.present().map(i64::from).collect();
            let some = [(); 20].map(|()| present[random.below(present.len())]);
            let among = if random.below(3) == 0 { Among::Rows(&some) } else { Among::All };
            let (k, draw, (context, x)) = (1 + random.below(5), random.bits(), record(random, t));
            if t % 7 == 0 {
                best(&mut twins[0], &record(random, 999).0, Among::All, 1, 0);
            }
            let [[pruned, in_full], [unsaved, _]] =
                twins.each_mut().map(|twin| best(twin, &context, among, k, draw));
            assert_eq!(pruned, in_full, "seed {seed}, round {t}");
            assert_eq!(pruned, unsaved, "seed {seed}, round {t}");

            let slot = pruned[0];
            if present.len() > 1 && random.below(40) == 0 {
                twins.iter_mut().for_each(|twin| twin.delete_arm(slot).unwrap());
            }
            let reward = (x * f64::from(slot % 3)).sin() + 0.3 * random.normal();
            for twin in &mut twins {
                twin.update(
                    &[Some(slot)],
                    &[reward],
                    Batch::Packed(&context),
                    &mut Interrupt::never(),
                )
                .unwrap();
            }
            if random.below(50) == 0 {
                let [catalogue, model] = twins[0].save().unwrap();
                twins[0] = Bandit::load(&catalogue, &model).unwrap();
            }
        }
        assert!(twins[0].save() == twins[1].save(), "seed {seed}");
    }
}
