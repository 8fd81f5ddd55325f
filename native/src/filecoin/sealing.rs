//! Seals real sectors of random data, for samples.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use filecoin_proofs::{
    add_piece, seal_pre_commit_phase1, seal_pre_commit_phase2, PieceInfo, PoRepConfig,
    SealPreCommitOutput,
};
use rand::RngCore;

use super::{Shape, Statement};

/// The files of one replica.
pub struct Sector {
    pub data: PathBuf,
    pub replica: PathBuf,
    pub cache: PathBuf,
    pub pieces: [PieceInfo; 1],
}

impl Sector {
    /// Random data that fills a sector, and a blank replica.
    pub fn stage(config: &PoRepConfig, directory: &Path) -> Result<Self> {
        let [data, replica, cache] = ["data", "replica", "cache"].map(|name| directory.join(name));
        fs::create_dir_all(&cache)?;
        File::create(&replica)?.set_len(config.sector_size.into())?;
        let length = config.unpadded_bytes_amount();
        let random: &mut dyn RngCore = &mut rand::thread_rng();
        let (piece, _) = add_piece(random.take(length.into()), File::create(&data)?, length, &[])?;
        Ok(Self { data, replica, cache, pieces: [piece] })
    }

    pub fn seal<Tree: Shape>(
        &self,
        config: &PoRepConfig,
        statement: &Statement,
        number: u64,
    ) -> Result<SealPreCommitOutput> {
        let labels = seal_pre_commit_phase1::<_, _, _, Tree>(
            config,
            &self.cache,
            &self.data,
            &self.replica,
            statement.prover_id,
            number.into(),
            statement.ticket,
            &self.pieces,
        )?;
        seal_pre_commit_phase2(config, labels, &self.cache, &self.replica)
    }
}
