//! What SnarkPack needs apart from a proof type.

use anyhow::Result;
use bellperson::groth16::aggregate::{setup_fake_srs, AggregateProof};
use blstrs::Bls12;
use rand::rngs::OsRng;

/// The content of an `.srs` file for aggregates of up to `proofs`, from a secret that we knew.
pub fn development_srs(proofs: usize) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    setup_fake_srs::<Bls12, _>(&mut OsRng, proofs).write(&mut content)?;
    Ok(content)
}

/// Whether these bytes are one aggregate and no more. The crates ignore what follows it.
pub fn is_aggregate(mut bytes: &[u8]) -> bool {
    super::passes(|| Ok(AggregateProof::<Bls12>::read(&mut bytes).is_ok() && bytes.is_empty()))
}
