//! SHA-256 (FIPS 180-4), with each variable that its circuit has.

use std::sync::LazyLock;

use blstrs::Scalar;

use super::words::Word;
use super::Tape;

static START: LazyLock<[Word; 8]> = LazyLock::new(|| roots_of_primes(2));
static ROUNDS: LazyLock<[Word; 64]> = LazyLock::new(|| roots_of_primes(3));

/// The first 32 bits after the point, which is how the standard defines its constants.
fn roots_of_primes<const N: usize>(degree: u32) -> [Word; N] {
    let mut primes = (2u128..).filter(|number| (2..*number).all(|factor| number % factor != 0));
    std::array::from_fn(|_| {
        let scaled = primes.next().expect("primes do not end") << (32 * degree);
        let refine = |root: u128, bit: u32| match (root | 1 << bit).pow(degree) <= scaled {
            true => root | 1 << bit,
            false => root,
        };
        Word::constant((0..36).rev().fold(0, refine) as u32)
    })
}

/// Splits a number into bits, and returns its bytes as a part of a message.
pub fn unpack(tape: &mut Tape, number: Scalar) -> [Word; 8] {
    tape.bits_of(number);
    let words: [u32; 8] = bytemuck::cast(number.to_bytes_le());
    // The top bit of the last byte is padding.
    let free = |at| if at == 7 { !0x80 } else { !0 };
    std::array::from_fn(|at| Word::variables(u32::from_be(words[at]), free(at)))
}

/// The digest as a number, without the top two bits of its last byte.
pub fn hash(tape: &mut Tape, mut message: Vec<Word>) -> Scalar {
    let bits = Word::constant(32 * message.len() as u32);
    message.push(Word::constant(1 << 31));
    message.resize((message.len() + 2).next_multiple_of(16) - 1, Word::constant(0));
    message.push(bits);
    let state = message.chunks(16).fold(*START, |state, block| compress(tape, state, block));
    let mut bytes: [u8; 32] = bytemuck::cast(state.map(|word| word.value.to_be()));
    bytes[31] &= 0x3f;
    tape.number(Scalar::from_bytes_le(&bytes).unwrap())
}

fn mix(tape: &mut Tape, word: Word, rotations: [u32; 2], third: Word) -> Word {
    word.rotated(rotations[0]).xor(word.rotated(rotations[1]), tape).xor(third, tape)
}

/// A round's new a or e stays a list of terms until it is needed.
fn settle(tape: &mut Tape, terms: &[Word]) -> Word {
    match terms {
        [only] => *only,
        _ => Word::sum(terms, tape),
    }
}

fn compress(tape: &mut Tape, state: [Word; 8], block: &[Word]) -> [Word; 8] {
    let mut w = block.to_vec();
    for at in 16..64 {
        let early = mix(tape, w[at - 15], [7, 18], w[at - 15].shifted(3));
        let late = mix(tape, w[at - 2], [17, 19], w[at - 2].shifted(10));
        w.push(Word::sum(&[w[at - 16], early, w[at - 7], late], tape));
    }
    let [a, mut b, mut c, mut d, e, mut f, mut g, mut h] = state;
    let (mut a_terms, mut e_terms) = (vec![a], vec![e]);
    for (constant, w) in ROUNDS.iter().zip(w) {
        let e = settle(tape, &e_terms);
        let of_e = mix(tape, e, [6, 11], e.rotated(25));
        let shared = [h, of_e, Word::choice(e, f, g, tape), *constant, w];
        let a = settle(tape, &a_terms);
        let of_a = mix(tape, a, [2, 13], a.rotated(22));
        let majority = Word::majority(a, b, c, tape);
        e_terms.splice(.., shared.into_iter().chain([d]));
        a_terms.splice(.., shared.into_iter().chain([of_a, majority]));
        (b, c, d, f, g, h) = (a, b, c, e, f, g);
    }
    let last: [&[Word]; 8] = [&a_terms, &[b], &[c], &[d], &e_terms, &[f], &[g], &[h]];
    std::array::from_fn(|at| Word::sum(&[last[at], &[state[at]]].concat(), tape))
}
