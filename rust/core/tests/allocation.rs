//! A round takes no memory from the allocator.

use linbandit_core::policies::{Linear, Memory, Rule, Selector};
use linbandit_core::{Among, ArmSet, Interrupt, Model, Posterior, Random, Rows, Values};

fn allocations(rule: Rule, len: usize, noise_sd: f64) -> u64 {
    let (mut random, interrupt, dim) = (Random::from_number(0), &mut Interrupt::never(), 12);
    let values: Vec<f64> = (0..len * dim).map(|_| random.normal()).collect();
    let arms =
        &mut ArmSet::new(Rows::new(Values::F64(&values), dim).unwrap(), "arms", interrupt).unwrap();
    let model = Model { noise_sd, prior_sd: 1.0, prior_mean: vec![0.0; dim], forgetting: 1.0 };
    let (posterior, memory) = (&mut Posterior::new(model).unwrap(), &mut Memory::default());
    let (mut policy, mut selector) =
        (Linear { rule, memory, posterior, arms }, Selector::new(random));
    let mut play = |rounds| {
        for _ in 0..rounds {
            let arm = selector.select(&mut policy, Among::All, interrupt).unwrap();
            Selector::update(&mut policy, arm.into(), values[arm as usize * dim], interrupt)
                .unwrap();
        }
    };
    // The buffers are made as they are first needed.
    play(300);
    allocation_counter::measure(|| play(3000)).count_total
}

#[test]
fn a_round_allocates_nothing_whether_it_scans_screens_or_renews_a_shortlist() {
    for (len, noise_sd) in [(100, 1.0), (5000, 1e4), (5000, 0.1)] {
        for rule in [Rule::Thompson(1.0), Rule::Optimistic(2.0)] {
            assert_eq!(allocations(rule, len, noise_sd), 0, "{rule:?}, {len} arms, {noise_sd}");
        }
    }
}
