//! Slices over Python buffers. The caller must leave a buffer alone while a kernel has it.

use bytemuck::Pod;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

pub fn require(condition: bool, message: &'static str) -> PyResult<()> {
    condition.then_some(()).ok_or_else(|| PyValueError::new_err(message))
}

fn shape_error<T>(_: T) -> PyErr {
    PyValueError::new_err("the buffer does not hold whole elements")
}

pub fn read<T: Element + Pod, U: Pod>(buffer: &PyBuffer<T>) -> PyResult<&[U]> {
    require(buffer.is_c_contiguous(), "the buffer is not contiguous")?;
    if buffer.item_count() == 0 {
        return Ok(&[]);
    }
    // SAFETY: `PyBuffer` checked type and alignment, and keeps the memory alive.
    let items =
        unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast::<T>(), buffer.item_count()) };
    bytemuck::try_cast_slice(items).map_err(shape_error)
}

pub fn write<T: Element + Pod, U: Pod>(buffer: &mut PyBuffer<T>) -> PyResult<&mut [U]> {
    require(buffer.is_c_contiguous(), "the buffer is not contiguous")?;
    require(!buffer.readonly(), "the buffer is read-only")?;
    if buffer.item_count() == 0 {
        return Ok(&mut []);
    }
    // SAFETY: as in `read`, and the buffer is writable. Callers never pass one array as both an
    // input and the output; where a slip is easy, `require_apart` checks that.
    let items = unsafe {
        std::slice::from_raw_parts_mut(buffer.buf_ptr().cast::<T>(), buffer.item_count())
    };
    bytemuck::try_cast_slice_mut(items).map_err(shape_error)
}

pub fn require_apart<T: Element>(first: &PyBuffer<T>, second: &PyBuffer<T>) -> PyResult<()> {
    let end = |buffer: &PyBuffer<T>| buffer.buf_ptr() as usize + buffer.len_bytes();
    let apart = end(first) <= second.buf_ptr() as usize || end(second) <= first.buf_ptr() as usize;
    require(apart, "the buffers overlap")
}

pub fn to_bytes<'py, T: Pod>(py: Python<'py>, items: &[T]) -> Bound<'py, PyBytes> {
    PyBytes::new(py, bytemuck::cast_slice(items))
}
