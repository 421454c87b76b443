//! A round takes no memory from the allocator.

use linbandit_core::models::Fixed;
use linbandit_core::policies::rules::{Optimism, Rule, Thompson};
use linbandit_core::policies::shapes::{Catalogue, Scratch};
use linbandit_core::policies::{Learner, Selector};
use linbandit_core::{Among, ArmSet, Interrupt, Radius, Random, Rows, Scales, Values};

fn allocations(rule: &dyn Rule, len: usize, noise_sd: f64) -> u64 {
    let (mut random, interrupt, dim) = (Random::from_number(0), &mut Interrupt::never(), 12);
    let values: Vec<f64> = (0..len * dim).map(|_| random.normal()).collect();
    let arms =
        &mut ArmSet::new(Rows::new(Values::F64(&values), dim).unwrap(), "arms", interrupt).unwrap();
    let scales = Scales { noise_sd, prior_sd: 1.0, prior_mean: vec![0.0; dim], forgetting: 1.0 };
    let (model, scratch) = (&mut Fixed::new(scales).unwrap(), &mut Scratch::default());
    let (mut policy, mut selector) =
        (Catalogue { model, rule, scratch, arms }, Selector::new(random));
    let mut play = |rounds| {
        for _ in 0..rounds {
            let arm = selector.select(&mut policy, Among::All, interrupt).unwrap();
            policy.update(arm as usize, values[arm as usize * dim], interrupt).unwrap();
        }
    };
    // The buffers are made as they are first needed.
    play(300);
    allocation_counter::measure(|| play(3000)).count_total
}

#[test]
fn a_round_allocates_nothing_whether_it_scans_screens_or_renews_a_shortlist() {
    for (len, noise_sd) in [(100, 1.0), (5000, 1e4), (5000, 0.1)] {
        let radius = Radius { delta: 0.05, theta_bound: None };
        for rule in [
            &Thompson { exploration: 1.0 } as &dyn Rule,
            &Optimism { exploration: Some(2.0), radius },
        ] {
            assert_eq!(
                allocations(rule, len, noise_sd),
                0,
                "{:?}, {len} arms, {noise_sd}",
                rule.chance()
            );
        }
    }
}
