//! Runs a bellperson circuit into one of our sinks.

pub mod bitmap;
pub mod ordinary;
pub mod recorder;
pub mod stream;

use anyhow::Result;
use bellpepper_core::{
    Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable,
};
use blstrs::Scalar;
use ff::Field;

pub type Row = [LinearCombination<Scalar>; 3];

pub trait Sink: Send {
    fn needs_values(&self) -> bool;
    /// `value` is zero unless the sink needs values.
    fn allocate(&mut self, public: bool, value: Scalar);
    fn row(&mut self, row: Row);
    /// A namespace at this depth opens or closes.
    fn boundary(&mut self, _depth: usize) {}
}

/// The one constraint system. Filecoin's circuits are large and generic, so a system per sink
/// would add minutes to the build.
///
/// It is not extensible, so that PoSt takes its serial path and numbers variables as the keys do.
struct System<'a> {
    sink: &'a mut dyn Sink,
    values: bool,
    inputs: usize,
    aux: usize,
    depth: usize,
}

type Assigned = Result<Scalar, SynthesisError>;

impl System<'_> {
    #[inline]
    fn assign(
        &mut self,
        public: bool,
        value: impl FnOnce() -> Assigned,
    ) -> Result<(), SynthesisError> {
        let value = if self.values { value()? } else { Scalar::ZERO };
        self.sink.allocate(public, value);
        Ok(())
    }
}

impl ConstraintSystem<Scalar> for System<'_> {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Assigned,
    {
        self.assign(false, value)?;
        self.aux += 1;
        Ok(Variable(Index::Aux(self.aux - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Assigned,
    {
        self.assign(true, value)?;
        self.inputs += 1;
        Ok(Variable(Index::Input(self.inputs - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        let zero = LinearCombination::zero;
        self.sink.row([a(zero()), b(zero()), c(zero())]);
    }

    fn push_namespace<NR, N>(&mut self, _: N) {
        self.depth += 1;
        self.sink.boundary(self.depth);
    }

    fn pop_namespace(&mut self) {
        self.sink.boundary(self.depth);
        self.depth -= 1;
    }

    fn get_root(&mut self) -> &mut Self {
        self
    }
}

type Body = dyn FnOnce(&mut System) -> Result<(), SynthesisError>;

/// A circuit, blank or assigned, with its type erased.
pub struct Synthesis(Box<Body>);

impl Synthesis {
    pub fn of(circuit: impl Circuit<Scalar> + 'static) -> Self {
        Self(Box::new(|system| circuit.synthesize(system)))
    }

    /// Does what bellperson does around a circuit: ONE comes first, and a row for each input last.
    pub fn run(self, sink: &mut dyn Sink) -> Result<()> {
        let values = sink.needs_values();
        let mut system = System { sink, values, inputs: 0, aux: 0, depth: 0 };
        system.alloc_input(|| "", || Ok(Scalar::ONE))?;
        (self.0)(&mut system)?;
        for input in 0..system.inputs {
            system.enforce(|| "", |a| a + Variable(Index::Input(input)), |b| b, |c| c);
        }
        Ok(())
    }
}
