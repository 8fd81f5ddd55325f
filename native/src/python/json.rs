//! The JSON reader as Python functions.

use std::collections::HashMap;

use pyo3::exceptions::PyEOFError;
use pyo3::prelude::*;

use super::errors::detached;
use crate::json;

#[pyfunction]
fn json_extent(
    py: Python,
    text: &[u8],
    levels: usize,
    max_depth: usize,
) -> PyResult<(usize, usize)> {
    detached(py, || match json::measure(text, levels, max_depth) {
        Ok(extent) => Ok((extent.depth, extent.values)),
        Err(error) if error.is_eof() => Err(PyEOFError::new_err(error.to_string()).into()),
        Err(error) => Err(error.into()),
    })
}

#[pyfunction]
fn json_members(py: Python, text: &[u8]) -> PyResult<HashMap<String, (usize, usize)>> {
    detached(py, || Ok(json::members(text)?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(json_extent, module)?)?;
    module.add_function(wrap_pyfunction!(json_members, module)?)
}
