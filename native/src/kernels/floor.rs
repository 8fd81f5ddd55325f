//! Times bare multiplications, which no stage can beat.

use std::hint::black_box;
use std::time::Instant;

use blst::blst_fp;
use blstrs::Scalar;

use super::curve::Coordinate;
use super::residue::Residue;
use super::wide::{Kernels, Products, LANES};

/// Independent chains, so that it is throughput and not latency that counts.
const CHAINS: usize = 4;

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// For `count` products of coordinates, and for as many of scalars, on this thread.
pub fn seconds(count: usize, kernels: Kernels) -> (f64, f64) {
    if kernels.are_wide() {
        let time = |scalars| timed(|| kernels.run(Products { rounds: count / LANES, scalars }));
        return (time(false), time(true));
    }
    let (mut coordinates, mut scalars) = ([blst_fp::small(1); CHAINS], [Residue::ONE; CHAINS]);
    let (rounds, factor) = (0..count / CHAINS, Scalar::from(7));
    let seconds = (
        timed(|| rounds.clone().for_each(|_| coordinates = coordinates.map(|x| x.mul(&x)))),
        timed(|| rounds.for_each(|_| scalars = scalars.map(|x| x.times(&factor)))),
    );
    black_box((coordinates, scalars));
    seconds
}
