//! Turns errors and panics into ordinary exceptions.

use std::panic::{catch_unwind, AssertUnwindSafe};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(_native, NativeError, PyException, "The Rust side refused or failed.");

/// Runs `work` without the GIL. The Filecoin crates panic on some malformed data, and PyO3's
/// own exception for a panic would slip past `except Exception`.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> anyhow::Result<T> + Send,
) -> PyResult<T> {
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => {
            Err(error.downcast().unwrap_or_else(|error| NativeError::new_err(format!("{error:#}"))))
        }
        Err(panic) => {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(NativeError::new_err(text.unwrap_or("panic").to_string()))
        }
    }
}

/// `detached`, for work that has no error of its own.
pub fn run<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    detached(py, || Ok(work()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The message travels in the exception. Many Lotus hosts set RUST_BACKTRACE=1 for good.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|level| level != "full") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    module.add("NativeError", module.py().get_type::<NativeError>())
}
