//! Witness-only synthesis: no constraint is built, and values are packed as they come.

use anyhow::{ensure, Result};
use blst::blst_fr;
use blstrs::Scalar;
use ff::Field;

use super::bitmap::Bitmap;
use super::stream::{Output, Stream};
use super::{Needs, Sink, Synthesis};

struct Packer<'a> {
    ones: Bitmap,
    whole: Bitmap,
    values: Stream<'a>,
    inputs: Vec<Scalar>,
}

impl Packer<'_> {
    #[inline]
    fn pack(&mut self, value: Scalar) {
        let limbs = blst_fr::from(value).l;
        let (zero, one) = (limbs == [0; 4], limbs == blst_fr::from(Scalar::ONE).l);
        self.ones.push(one);
        self.whole.push(!(zero | one));
        if !(zero | one) {
            self.values.push(&value);
        }
    }
}

impl Sink for Packer<'_> {
    fn needs(&self) -> Needs {
        Needs::Values
    }

    fn allocate(&mut self, public: bool, value: Scalar) {
        if public {
            self.inputs.push(value);
        } else {
            self.pack(value);
        }
    }
}

/// Streams the values other than zero and one, and returns the bitmaps `ones` and `whole`.
///
/// Circuits allocate their inputs anywhere, but a witness starts with them. So they are
/// taken from the verifier's side, and compared with the circuit's afterwards.
pub fn pack(circuit: Synthesis, inputs: &[Scalar], output: Output) -> Result<(Bitmap, Bitmap)> {
    let mut packer = Packer {
        ones: Bitmap::default(),
        whole: Bitmap::default(),
        values: Stream::new(output),
        inputs: Vec::new(),
    };
    [Scalar::ONE].iter().chain(inputs).for_each(|input| packer.pack(*input));
    circuit.run(&mut packer)?;
    packer.values.finish()?;
    ensure!(packer.inputs[1..] == *inputs, "the vanilla proof answers other public inputs");
    Ok((packer.ones, packer.whole))
}
