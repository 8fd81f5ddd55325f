//! Synthesis as bellperson does it, every row built and evaluated: the yardstick for the PCE.

use anyhow::Result;
use blstrs::Scalar;

use super::stream::{Output, Stream};
use super::{Row, Sink, Synthesis};

struct Evaluator<'a> {
    inputs: Vec<Scalar>,
    aux: Vec<Scalar>,
    rows: Stream<'a>,
}

impl Sink for Evaluator<'_> {
    fn needs_values(&self) -> bool {
        true
    }

    fn allocate(&mut self, public: bool, value: Scalar) {
        if public { &mut self.inputs } else { &mut self.aux }.push(value);
    }

    fn row(&mut self, row: Row) {
        for side in row {
            self.rows.push(&side.eval(&self.inputs, &self.aux));
        }
    }
}

/// Streams the values of A, B and C, row by row.
pub fn rows(circuit: Synthesis, output: Output) -> Result<()> {
    let mut evaluator =
        Evaluator { inputs: Vec::new(), aux: Vec::new(), rows: Stream::new(output) };
    circuit.run(&mut evaluator)?;
    evaluator.rows.finish()
}
