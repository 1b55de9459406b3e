//! Each time is a median, in milliseconds, as a client sees it.

use std::time::Instant;

pub fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn repeat(rounds: usize, mut work: impl FnMut(usize)) -> f64 {
    median((0..rounds).map(|round| timed(|| work(round))))
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn report(measure: &str, result: String, target: &str) {
    println!("| {measure} | {result} | {target} |");
}
