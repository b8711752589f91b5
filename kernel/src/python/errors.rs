//! Kernel errors and panics as ordinary Python exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

use crate::error::Error;

pyo3::import_exception!(gridsql.errors, ConstraintError);
pyo3::import_exception!(gridsql.errors, KernelError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        ConstraintError::new_err(error.0)
    }
}

/// Runs `work`, and turns a panic into a `KernelError`. PyO3's own `PanicException` is not an
/// `Exception`, so it would pass every handler and take a server down with one request.
#[inline]
pub fn guarded<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        KernelError::new_err(format!("the kernel hit a bug, please report it: {cause}"))
    })
}

/// `guarded`, with the GIL released.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    guarded(|| py.detach(work))
}
