//! Proof of replication.

use anyhow::{Context, Result};
use blstrs::Scalar;
use storage_proofs_porep::stacked::TOTAL_PARENTS;

use super::merkle::{Path, DATA, REPLICA};
use super::words::Word;
use super::{poseidon, sha256, Tape};

/// A node's label in each layer, and the path from their hash.
pub struct Column {
    pub labels: Vec<Scalar>,
    pub path: Path,
}

pub struct Challenge {
    pub data: Path,
    pub replica: Path,
    pub column: Path,
    pub same_layer_parents: Vec<Column>,
    pub lower_layer_parents: Vec<Column>,
}

pub fn partition(
    tape: &mut Tape,
    [replica_id, comm_d, comm_r]: [Scalar; 3],
    challenges: &[Challenge],
) -> Result<()> {
    let first = challenges.first().context("the partition has no challenge")?;
    tape.public(replica_id);
    let replica_id = sha256::unpack(tape, replica_id);
    tape.public(comm_d);
    tape.public(comm_r);
    let (comm_r_last, comm_c) = (tape.number(first.replica.root), tape.number(first.column.root));
    poseidon::hash(tape, &[comm_c, comm_r_last])?;
    challenges.iter().try_for_each(|challenge| challenge.answer(tape, &replica_id))
}

impl Challenge {
    fn answer(&self, tape: &mut Tape, replica_id: &[Word]) -> Result<()> {
        let data = tape.number(self.data.leaf);
        self.data.open(tape, data, DATA)?;
        for parent in self.same_layer_parents.iter().chain(&self.lower_layer_parents) {
            tape.numbers(&parent.labels);
            let hash = poseidon::hash(tape, &parent.labels)?;
            parent.path.open(tape, hash, REPLICA)?;
        }
        let node = self.data.index();
        tape.bits(node, 64);
        tape.input(node.into());
        let layers = 0..self.same_layer_parents[0].labels.len();
        let labels: Vec<_> = layers.map(|at| self.label(tape, replica_id, node, at)).collect();
        let encoded = tape.number(labels[labels.len() - 1] + data);
        self.replica.open(tape, encoded, REPLICA)?;
        let hash = poseidon::hash(tape, &labels)?;
        self.column.open(tape, hash, REPLICA)
    }

    /// `layer` counts from zero here, and from one in the message.
    fn label(&self, tape: &mut Tape, replica_id: &[Word], node: u64, layer: usize) -> Scalar {
        let same = self.same_layer_parents.iter().map(|parent| parent.labels[layer]);
        let lower = self.lower_layer_parents.iter();
        let lower = lower.filter_map(|parent| Some(parent.labels[layer.checked_sub(1)?]));
        let parents: Vec<_> = same.chain(lower).map(|label| sha256::unpack(tape, label)).collect();

        let mut message = replica_id.to_vec();
        message.push(Word::constant(layer as u32 + 1));
        message.extend([node >> 32, node].map(|half| Word::variables(half as u32, !0)));
        message.resize(16, Word::constant(0));
        message.extend(parents.iter().cycle().take(TOTAL_PARENTS).flatten());
        sha256::hash(tape, message)
    }
}
