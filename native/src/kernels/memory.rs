//! Hints about memory that is about to be used.

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T1};
        // SAFETY: the address lies within `value`, and a prefetch reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>((value as *const T).cast::<i8>().add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// For tables that are read at random: small pages would add a miss of the TLB to each read.
pub fn huge_vector<T: Clone>(value: T, len: usize, capacity: usize) -> Vec<T> {
    const HUGE_PAGE: usize = 2 << 20;
    let mut vector: Vec<T> = Vec::with_capacity(capacity);
    let start = (vector.as_ptr() as usize).next_multiple_of(HUGE_PAGE);
    let end = (vector.as_ptr() as usize + len * size_of::<T>()) / HUGE_PAGE * HUGE_PAGE;
    if start < end {
        // SAFETY: the range is the vector's own, and advice changes no contents.
        unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
    }
    vector.resize(len, value);
    vector
}
