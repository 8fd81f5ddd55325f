//! The CPU inner loops of Groth16 on BLS12-381. Nothing here knows about Filecoin.

mod buckets;
pub mod curve;
mod digits;
pub mod fixed_base;
pub mod matrix;
pub mod msm;
pub mod ntt;
pub mod residue;
pub mod selection;
pub mod vector;

use std::sync::atomic::{AtomicBool, Ordering};

/// Asks running kernels to return early. Their output is then meaningless.
#[derive(Default)]
pub struct Stop(AtomicBool);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
