//! WindowPoSt and WinningPoSt.

use anyhow::Result;
use blstrs::Scalar;

use super::merkle::{Path, REPLICA};
use super::{poseidon, Tape};

/// The circuit is nothing but a row of these.
pub fn sector(tape: &mut Tape, comm_r: Scalar, comm_c: Scalar, paths: &[Path]) -> Result<()> {
    let comm_r_last = tape.number(paths[0].root);
    tape.number(comm_c);
    tape.public(comm_r);
    poseidon::hash(tape, &[comm_c, comm_r_last])?;
    for path in paths {
        tape.number(path.leaf);
        path.open(tape, path.leaf, REPLICA)?;
    }
    Ok(())
}
