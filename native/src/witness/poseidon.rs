//! Poseidon, with each variable that its circuit has. The constants are neptune's.

use anyhow::{bail, Result};
use blstrs::Scalar;
use ff::Field;
use filecoin_hashers::{POSEIDON_CONSTANTS_11, POSEIDON_CONSTANTS_2, POSEIDON_CONSTANTS_8};
use neptune::poseidon::{Arity, PoseidonConstants};

use super::Tape;

/// Of a tree's node, a column or a pair of commitments.
pub fn hash(tape: &mut Tape, inputs: &[Scalar]) -> Result<Scalar> {
    Ok(match inputs.len() {
        2 => hash_with(tape, &POSEIDON_CONSTANTS_2, inputs),
        8 => hash_with(tape, &POSEIDON_CONSTANTS_8, inputs),
        11 => hash_with(tape, &POSEIDON_CONSTANTS_11, inputs),
        other => bail!("no circuit hashes {other} values"),
    })
}

pub fn hash_with<A: Arity<Scalar>>(
    tape: &mut Tape,
    constants: &PoseidonConstants<Scalar, A>,
    inputs: &[Scalar],
) -> Scalar {
    let mut keys = constants.compressed_round_constants.iter().copied();
    let mut key = || keys.next().unwrap_or(Scalar::ZERO); // The last round has none.
    let (half, dense) = (constants.half_full_rounds, &constants.mds_matrices.m);

    // The tag is a constant and the inputs are variables already, so this round has fewer.
    let tagged = [constants.domain_tag].into_iter().chain(inputs.iter().copied());
    let mut state: Vec<Scalar> = tagged.map(|value| value + key()).collect();
    state[0] = state[0].square().square() * state[0] + key();
    state[1..].iter_mut().for_each(|value| *value = fifth_power(tape, *value, key()));
    state = times(&state, dense);

    for round in 1..2 * half {
        if round == half {
            for sparse in &constants.sparse_matrixes {
                let first = substitute(tape, state[0], key());
                state[0] = first;
                state[0] = state.iter().zip(&sparse.w_hat).map(|(a, b)| a * b).sum();
                state[1..].iter_mut().zip(&sparse.v_rest).for_each(|(a, b)| *a += first * b);
            }
        }
        state.iter_mut().for_each(|value| *value = substitute(tape, *value, key()));
        state = times(&state, if round == half - 1 { &constants.pre_sparse_matrix } else { dense });
    }
    tape.number(state[1])
}

fn substitute(tape: &mut Tape, value: Scalar, key: Scalar) -> Scalar {
    tape.number(value);
    fifth_power(tape, value, key)
}

fn fifth_power(tape: &mut Tape, value: Scalar, key: Scalar) -> Scalar {
    let square = tape.number(value.square());
    let fourth = tape.number(square.square());
    tape.number(fourth * value + key)
}

fn times(state: &[Scalar], matrix: &[Vec<Scalar>]) -> Vec<Scalar> {
    let column = |at: usize| state.iter().zip(matrix).map(|(value, row)| value * row[at]).sum();
    (0..state.len()).map(column).collect()
}
