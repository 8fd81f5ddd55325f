//! Bitmaps over variables.

/// A growing bitmap; bit i is bit `i % 64` of word `i / 64`.
#[derive(Default)]
pub struct Bitmap {
    pub words: Vec<u64>,
    pub len: usize,
}

impl Bitmap {
    #[inline]
    pub fn push(&mut self, bit: bool) {
        if self.len.is_multiple_of(64) {
            self.words.push(0);
        }
        self.words[self.len / 64] |= u64::from(bit) << (self.len % 64);
        self.len += 1;
    }

    /// The lowest `count` bits of `word`.
    #[inline]
    pub fn push_many(&mut self, word: u64, count: u32) {
        let kept = u128::from(word) & ((1 << count) - 1);
        let (first, placed) = (self.len / 64, kept << (self.len % 64));
        self.len += count as usize;
        self.words.resize(self.len.div_ceil(64), 0);
        for (word, part) in self.words[first..].iter_mut().zip([placed, placed >> 64]) {
            *word |= part as u64;
        }
    }

    pub fn set(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }

    pub fn bits(&self) -> impl Iterator<Item = bool> + '_ {
        (0..self.len).map(|index| self.words[index / 64] >> (index % 64) & 1 == 1)
    }
}
