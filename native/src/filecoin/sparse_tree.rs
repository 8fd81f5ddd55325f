//! Merkle trees of any size that are constant but for a few leaves.

use std::collections::{BTreeMap, BTreeSet};

use filecoin_hashers::{Domain, Hasher, PoseidonArity};
use storage_proofs_core::merkle::{InclusionPath, MerkleProof, PathElement};

pub fn random<D: Domain>() -> D {
    D::random(&mut rand::thread_rng())
}

struct Level<D> {
    len: usize,
    /// The value of each of so many equal runs of nodes.
    fill: Vec<D>,
    exceptions: BTreeMap<usize, D>,
}

impl<D: Copy> Level<D> {
    fn usual(&self, index: usize) -> D {
        self.fill[index / (self.len / self.fill.len())]
    }

    fn node(&self, index: usize) -> D {
        self.exceptions.get(&index).copied().unwrap_or_else(|| self.usual(index))
    }
}

pub struct SparseTree<H: Hasher, Base, Sub, Top> {
    /// From the leaves to the root.
    levels: Vec<Level<H::Domain>>,
    shape: std::marker::PhantomData<(Base, Sub, Top)>,
}

impl<H, Base, Sub, Top> SparseTree<H, Base, Sub, Top>
where
    H: Hasher,
    Base: PoseidonArity,
    Sub: PoseidonArity,
    Top: PoseidonArity,
{
    /// The number of values in `fill` is a power of two, and each covers an equal run of leaves.
    pub fn new(len: usize, fill: Vec<H::Domain>, exceptions: BTreeMap<usize, H::Domain>) -> Self {
        let upper = [Sub::to_usize(), Top::to_usize()].into_iter().filter(|arity| *arity > 0);
        let base_levels = (len / upper.clone().product::<usize>()).ilog(Base::to_usize());
        let mut levels = vec![Level { len, fill, exceptions }];
        for arity in std::iter::repeat_n(Base::to_usize(), base_levels as usize).chain(upper) {
            levels.push(Self::above(&levels[levels.len() - 1], arity));
        }
        Self { levels, shape: Default::default() }
    }

    fn above(below: &Level<H::Domain>, arity: usize) -> Level<H::Domain> {
        let parent = |index: usize, child: &dyn Fn(usize) -> H::Domain| {
            // The crates' own way from a leaf to a root, for one step.
            let siblings = (1..arity).map(|place| child(index * arity + place)).collect();
            let step = PathElement::<H, Base>::from((siblings, 0));
            InclusionPath::from(vec![step]).root(child(index * arity))
        };
        let len = below.len / arity;
        let runs = below.fill.len().min(len);
        let unusual: BTreeSet<usize> = below.exceptions.keys().map(|at| at / arity).collect();
        Level {
            len,
            fill: (0..runs).map(|run| parent(run * (len / runs), &|at| below.usual(at))).collect(),
            exceptions: unusual.into_iter().map(|i| (i, parent(i, &|at| below.node(at)))).collect(),
        }
    }

    pub fn node(&self, height: usize, index: usize) -> H::Domain {
        self.levels[height].node(index)
    }

    pub fn root(&self) -> H::Domain {
        self.node(self.levels.len() - 1, 0)
    }

    pub fn proof(&self, leaf: usize) -> MerkleProof<H, Base, Sub, Top> {
        let step = |pair: &[Level<H::Domain>]| {
            let (index, arity) =
                (leaf / (self.levels[0].len / pair[0].len), pair[0].len / pair[1].len);
            let family = index - index % arity..index - index % arity + arity;
            (family.filter(|at| *at != index).map(|at| pair[0].node(at)).collect(), index % arity)
        };
        MerkleProof::from_parts(
            self.node(0, leaf),
            self.root(),
            self.levels.windows(2).map(step).collect(),
        )
    }
}
