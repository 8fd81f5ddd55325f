//! Valid vanilla proofs for sectors that were never sealed.
//!
//! A vanilla proof opens only the challenged nodes, so trees that are constant elsewhere will do.
//! The chain is safe from this because it draws the challenges after it has the commitment.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use blstrs::Scalar;
use filecoin_hashers::{HashFunction, Hasher};
use filecoin_proofs::{
    DefaultPieceDomain, DefaultPieceHasher, DefaultTreeDomain, FallbackPoStSectorProof,
    MerkleTreeTrait, TreeRHasher, VanillaSealProof,
};
use sha2::{Digest, Sha256};
use storage_proofs_core::drgraph::Graph;
use storage_proofs_core::sector::SectorId;
use storage_proofs_porep::stacked::{
    self, Column, ColumnProof, EncodingProof, LabelingProof, ReplicaColumnProof, TOTAL_PARENTS,
};
use storage_proofs_post::fallback;
use storage_proofs_update::{self as update, ChallengeProof, PartitionProof};
use typenum::{U0, U2};

use super::sparse_tree::{random, SparseTree};
use super::{Bytes32, Shape, Statement};

type Label = DefaultTreeDomain;
type DataTree = SparseTree<DefaultPieceHasher, U2, U0, U0>;
type ReplicaTree<Tree> = SparseTree<
    TreeRHasher,
    <Tree as MerkleTreeTrait>::Arity,
    <Tree as MerkleTreeTrait>::SubTreeArity,
    <Tree as MerkleTreeTrait>::TopTreeArity,
>;

fn comm_r(comm_c: Label, comm_r_last: Label) -> Label {
    <TreeRHasher as Hasher>::Function::hash2(&comm_c, &comm_r_last)
}

fn bytes(value: impl Into<Scalar>) -> Bytes32 {
    value.into().to_bytes_le()
}

/// The proof, and the sector's comm_r.
pub fn post<Tree: Shape>(
    nodes: usize,
    sector_id: SectorId,
    challenges: &[u64],
) -> (FallbackPoStSectorProof<Tree>, Bytes32) {
    let leaves = challenges.iter().map(|at| (*at as usize, random())).collect();
    let (tree, comm_c) = (ReplicaTree::<Tree>::new(nodes, vec![random()], leaves), random());
    let inclusion_proofs = challenges.iter().map(|at| tree.proof(*at as usize)).collect();
    let sector = fallback::SectorProof { inclusion_proofs, comm_c, comm_r_last: tree.root() };
    let comm_r = comm_r(comm_c, tree.root());
    let vanilla_proof = fallback::Proof { sectors: vec![sector] };
    (FallbackPoStSectorProof { sector_id, comm_r, vanilla_proof }, bytes(comm_r))
}

/// The challenges follow from the new replica, so all of it must be right. With constant old and
/// new data, it is constant in each of its 2^h regions.
pub fn update<Tree: Shape>(
    params: &update::PublicParams,
    h: usize,
    statement: &mut Statement,
) -> Vec<PartitionProof<Tree>> {
    let (nodes, none) = (params.sector_nodes, BTreeMap::new);
    let (key, data, comm_c): (Label, DefaultPieceDomain, Label) = (random(), random(), random());
    let old = ReplicaTree::<Tree>::new(nodes, vec![key], none());
    let tree_d = DataTree::new(nodes, vec![data], BTreeMap::new());
    let comm_r_old = comm_r(comm_c, old.root());
    let phi = update::phi(&tree_d.root(), &comm_r_old);
    let encoded =
        |region| (Scalar::from(key) + Scalar::from(data) * update::rho(&phi, region)).into();
    let new = ReplicaTree::<Tree>::new(nodes, (0..1 << h).map(encoded).collect(), none());
    let comm_r_new = comm_r(comm_c, new.root());
    (statement.comm_r_old, statement.comm_r_new) = (bytes(comm_r_old), bytes(comm_r_new));
    statement.comm_d_new = bytes(tree_d.root());

    let apex = params.challenge_bit_len - params.partition_bit_len - params.apex_leaf_bit_len;
    let opening = |at: u32| ChallengeProof {
        proof_r_old: old.proof(at as usize),
        proof_d_new: tree_d.proof(at as usize),
        proof_r_new: new.proof(at as usize),
    };
    let partition = |k| PartitionProof {
        comm_c,
        apex_leafs: vec![tree_d.node(apex, 0); params.apex_leaf_count],
        challenge_proofs: update::Challenges::new(nodes, comm_r_new, k).map(opening).collect(),
    };
    (0..params.partition_count).map(partition).collect()
}

/// The labels of the challenged nodes and of their parents, which may be anything.
struct Labels {
    /// For each challenged node: those of its own layer, then those of the layer before.
    parents: BTreeMap<usize, (Vec<usize>, Vec<usize>)>,
    columns: BTreeMap<usize, Vec<Label>>,
}

impl Labels {
    fn new<Tree: Shape>(
        params: &stacked::PublicParams<Tree>,
        replica_id: Label,
        challenged: BTreeSet<usize>,
    ) -> Result<Self> {
        let (mut parents, mut columns) = (BTreeMap::new(), BTreeMap::new());
        for node in challenged {
            let mut all = vec![0; params.graph.degree()];
            params.graph.parents(node, &mut all)?;
            let mut near: Vec<usize> = all.into_iter().map(|parent| parent as usize).collect();
            for at in near.iter().chain([&node]) {
                columns.insert(*at, (0..params.num_layers).map(|_| random()).collect());
            }
            let far = near.split_off(params.graph.base_graph().degree());
            parents.insert(node, (near, far));
        }
        let mut labels = Self { parents, columns };
        // In sealing's order, since one challenged node may be the parent of another.
        for layer in 0..params.num_layers {
            for node in labels.parents.keys().copied().collect::<Vec<_>>() {
                let label = labels.derive(replica_id, node, layer);
                labels.columns.entry(node).and_modify(|column| column[layer] = label);
            }
        }
        Ok(labels)
    }

    fn preimage(&self, node: usize, layer: usize) -> Vec<Label> {
        let (near, far) = &self.parents[&node];
        let near = near.iter().map(|at| self.columns[at][layer]);
        let far = far.iter().filter(|_| layer > 0).map(|at| self.columns[at][layer - 1]);
        near.chain(far).cycle().take(TOTAL_PARENTS).collect()
    }

    fn derive(&self, replica_id: Label, node: usize, layer: usize) -> Label {
        let place = [&(layer as u32 + 1).to_be_bytes()[..], &(node as u64).to_be_bytes(), &[0; 20]];
        let start = Sha256::new().chain_update(bytes(replica_id)).chain_update(place.concat());
        let parents = self.preimage(node, layer).into_iter().map(bytes);
        let mut digest: Bytes32 = parents.fold(start, Sha256::chain_update).finalize().into();
        digest[31] &= 0x3f;
        Scalar::from_bytes_le(&digest).expect("254 bits are below the order").into()
    }
}

/// Interactive PoRep, whose challenges depend on comm_d and the seed, but not on comm_r.
pub fn porep<Tree: Shape>(
    params: &stacked::PublicParams<Tree>,
    partitions: usize,
    statement: &mut Statement,
    replica_id: impl FnOnce(DefaultPieceDomain) -> Label,
) -> Result<Vec<Vec<VanillaSealProof<Tree>>>> {
    let (nodes, last) = (params.graph.size(), params.num_layers - 1);
    let data: DefaultPieceDomain = random();
    let tree_d = DataTree::new(nodes, vec![data], BTreeMap::new());
    let replica_id = replica_id(tree_d.root());
    let inputs = stacked::PublicInputs::<_, DefaultPieceDomain> {
        replica_id,
        seed: Some(statement.seed),
        tau: None,
        k: None,
    };
    let challenges: Vec<Vec<usize>> =
        (0..partitions).map(|k| inputs.challenges(&params.challenges, nodes, Some(k))).collect();
    let labels = Labels::new(params, replica_id, challenges.iter().flatten().copied().collect())?;

    let hashed = |(at, rows): (&usize, &Vec<Label>)| {
        Ok((*at, Column::<TreeRHasher>::new(*at as u32, rows.clone())?.hash().into()))
    };
    let hashes = labels.columns.iter().map(hashed).collect::<Result<_>>()?;
    let tree_c = ReplicaTree::<Tree>::new(nodes, vec![random()], hashes);
    let encoded =
        |at: &usize| (*at, (Scalar::from(labels.columns[at][last]) + Scalar::from(data)).into());
    let replica = labels.parents.keys().map(encoded).collect();
    let tree_r = ReplicaTree::<Tree>::new(nodes, vec![random()], replica);
    (statement.comm_d, statement.comm_r) =
        (bytes(tree_d.root()), bytes(comm_r(tree_c.root(), tree_r.root())));

    let column =
        |at: &usize| ColumnProof::new(*at as u32, labels.columns[at].clone(), tree_c.proof(*at));
    let opening = |&node: &usize| VanillaSealProof::<Tree> {
        comm_d_proofs: tree_d.proof(node),
        comm_r_last_proof: tree_r.proof(node),
        replica_column_proofs: ReplicaColumnProof {
            c_x: column(&node),
            drg_parents: labels.parents[&node].0.iter().map(column).collect(),
            exp_parents: labels.parents[&node].1.iter().map(column).collect(),
        },
        labeling_proofs: (0..=last)
            .map(|layer| {
                LabelingProof::new(layer as u32 + 1, node as u64, labels.preimage(node, layer))
            })
            .collect(),
        encoding_proof: EncodingProof::new(
            last as u32 + 1,
            node as u64,
            labels.preimage(node, last),
        ),
    };
    Ok(challenges.iter().map(|partition| partition.iter().map(opening).collect()).collect())
}
