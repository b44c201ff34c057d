//! Timing for calls that wait on a server.

pub mod shop;

use std::time::{Duration, Instant};

/// The median time of each of `N` variants. They take turns, so that a noisy machine slows them all alike, and in a new
/// order each round, since a call is slower after one that has pushed it out of the caches. `call` gets the variant and
/// the round; a tenth more rounds go first, untimed.
pub async fn medians<const N: usize>(rounds: usize, mut call: impl AsyncFnMut(usize, usize)) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    let (mut order, mut random) = (std::array::from_fn::<_, N, _>(|variant| variant), fastrand::Rng::with_seed(1));
    for round in 0..rounds + rounds / 10 {
        random.shuffle(&mut order);
        for variant in order {
            let start = Instant::now();
            call(variant, round).await;
            times[variant].extend((round >= rounds / 10).then(|| start.elapsed()));
        }
    }
    times.map(|mut times| *times.select_nth_unstable(rounds / 2).1)
}

/// Prints a time beside its baseline.
pub fn report(name: &str, time: Duration, baseline: Duration) {
    println!("{name:<52} {time:>9.2?} / {baseline:>9.2?} = {:.2}", time.div_duration_f64(baseline));
}
