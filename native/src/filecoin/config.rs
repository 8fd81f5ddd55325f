//! The crates' configuration for each registered proof type, resized for the test sizes.

use anyhow::{anyhow, Result};
use filecoin_proofs::{PoRepConfig, PoStConfig, SectorSize};
use filecoin_proofs_api::{RegisteredPoStProof, RegisteredSealProof, RegisteredUpdateProof};
use serde::de::DeserializeOwned;
use storage_proofs_core::api_version::ApiVersion;

fn registered<T: DeserializeOwned>(name: &str) -> Result<T> {
    serde_json::from_value(name.into()).map_err(|_| anyhow!("unknown proof type {name}"))
}

fn resized(config: PoRepConfig, size: u64) -> Result<PoRepConfig> {
    if u64::from(config.sector_size) == size {
        return Ok(config);
    }
    PoRepConfig::new_groth16_with_features(
        size,
        config.porep_id,
        config.api_version,
        config.api_features,
    )
}

pub fn seal(name: &str, size: u64) -> Result<PoRepConfig> {
    resized(registered::<RegisteredSealProof>(name)?.as_v1_config(), size)
}

pub fn update(name: &str, size: u64) -> Result<PoRepConfig> {
    resized(registered::<RegisteredUpdateProof>(name)?.as_v1_config(), size)
}

pub fn post(name: &str, size: u64) -> Result<PoStConfig> {
    // The test sizes have the 2KiB type's sector and challenge counts.
    let config = registered::<RegisteredPoStProof>(name)?.as_v1_config();
    Ok(PoStConfig { sector_size: SectorSize(size), ..config })
}

/// How the sectors of PoSt and SnapDeals samples are sealed; neither proof depends on it.
/// The id is no registered one, whose graph the crates would compare with a published digest.
pub fn any_seal(size: u64) -> PoRepConfig {
    PoRepConfig::new_groth16(size, [0xff; 32], ApiVersion::V1_1_0)
}
