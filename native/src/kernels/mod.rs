//! The CPU inner loops of Groth16 on BLS12-381. Nothing here knows about Filecoin.

mod buckets;
pub mod control;
pub mod curve;
mod digits;
pub mod fixed_base;
pub mod floor;
pub mod matrix;
mod memory;
pub mod msm;
pub mod ntt;
pub mod residue;
pub mod selection;
mod tiled_ntt;
mod twiddles;
pub mod vector;
pub mod wide;
mod words;
