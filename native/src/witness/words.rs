//! Words of 32 bits in a circuit, where a gate with a constant input needs no variable.

use std::ops::Not;

use super::Tape;

/// Each bit is a constant, a variable or a variable's negation.
#[derive(Clone, Copy)]
pub struct Word {
    pub value: u32,
    /// The bits that are not constants.
    free: u32,
    /// The negations, and the constants that are one.
    flipped: u32,
}

impl Not for Word {
    type Output = Self;

    fn not(self) -> Self {
        Self { value: !self.value, flipped: !self.flipped, ..self }
    }
}

impl Word {
    pub fn constant(value: u32) -> Self {
        Self { value, free: 0, flipped: value }
    }

    /// The bits outside `free` are constant zeros.
    pub fn variables(value: u32, free: u32) -> Self {
        Self { value, free, flipped: 0 }
    }

    pub fn rotated(self, by: u32) -> Self {
        self.map(|bits| bits.rotate_right(by))
    }

    pub fn shifted(self, by: u32) -> Self {
        self.map(|bits| bits >> by)
    }

    pub fn xor(self, other: Self, tape: &mut Tape) -> Self {
        let out = Self {
            value: self.value ^ other.value,
            free: self.free | other.free,
            flipped: self.flipped ^ other.flipped,
        };
        tape.bits_in(out.stored(), (self.free & other.free).into());
        out
    }

    /// `b` where `a` is set, and else `c`.
    pub fn choice(a: Self, b: Self, c: Self, tape: &mut Tape) -> Self {
        let gate = Gate::of((a.value & b.value) | (!a.value & c.value))
            .or_where(b.ones(), !Gate::and(!a, !c))
            .or_where(c.ones(), !Gate::and(a, !b))
            .or_where(c.zeros(), Gate::and(a, b))
            .or_where(b.zeros(), Gate::and(!a, c))
            .or_where(a.zeros(), Gate { out: c, new: 0 });
        tape.bits_in(gate.out.stored(), gate.new.into());
        gate.out
    }

    pub fn majority(a: Self, b: Self, c: Self, tape: &mut Tape) -> Self {
        let gate = Gate::of((a.value & (b.value | c.value)) | (b.value & c.value))
            .or_where(a.ones(), !Gate::and(!b, !c))
            .or_where(b.ones(), !Gate::and(!a, !c))
            .or_where(c.ones(), !Gate::and(!a, !b))
            .or_where(c.zeros(), Gate::and(a, b))
            .or_where(b.zeros(), Gate::and(a, c))
            .or_where(a.zeros(), Gate::and(b, c));
        // With no constant input, a second variable follows each bit.
        let values = spread(gate.out.stored() as u32) | spread(b.value & c.value) << 1;
        tape.bits_in(values, spread(gate.new) | spread(a.free & b.free & c.free) << 1);
        gate.out
    }

    /// The carries are variables too: as many as the number of terms could need.
    pub fn sum(terms: &[Self], tape: &mut Tape) -> Self {
        let total: u64 = terms.iter().map(|term| u64::from(term.value)).sum();
        if terms.iter().all(|term| term.free == 0) {
            return Self::constant(total as u32);
        }
        tape.bits(total, (terms.len() as u64 * u64::from(u32::MAX)).ilog2() + 1);
        Self::variables(total as u32, !0)
    }

    fn map(self, change: impl Fn(u32) -> u32) -> Self {
        Self { value: change(self.value), free: change(self.free), flipped: change(self.flipped) }
    }

    fn stored(self) -> u64 {
        (self.value ^ self.flipped).into()
    }

    fn ones(self) -> u32 {
        !self.free & self.value
    }

    fn zeros(self) -> u32 {
        !self.free & !self.value
    }
}

/// An output whose new variables are not on the tape yet.
#[derive(Clone, Copy)]
struct Gate {
    out: Word,
    new: u32,
}

impl Not for Gate {
    type Output = Self;

    fn not(self) -> Self {
        Self { out: !self.out, ..self }
    }
}

impl Gate {
    fn of(value: u32) -> Self {
        Self { out: Word::variables(value, !0), new: !0 }
    }

    fn and(a: Word, b: Word) -> Self {
        let (new, zeros) = (a.free & b.free, a.zeros() | b.zeros());
        let (free, flipped) = ((a.free | b.free) & !zeros, a.flipped & b.flipped & !new);
        Self { out: Word { value: a.value & b.value, free, flipped }, new }
    }

    /// Of several special cases that apply to a bit, the last one given wins.
    fn or_where(self, mask: u32, other: Self) -> Self {
        let pick = |own: u32, others: u32| (own & !mask) | (others & mask);
        let (free, flipped) =
            (pick(self.out.free, other.out.free), pick(self.out.flipped, other.out.flipped));
        Self { out: Word { free, flipped, ..self.out }, new: pick(self.new, other.new) }
    }
}

/// Bit i moves to 2i.
fn spread(bits: u32) -> u64 {
    let step = |wide: u64, by: u32| (wide | wide << by) & (u64::MAX / ((1 << by) + 1));
    [16, 8, 4, 2, 1].into_iter().fold(bits.into(), step)
}
