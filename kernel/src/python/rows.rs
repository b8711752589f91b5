//! A caller's int32 buffer as rows of mask words.
//!
//! This calls the buffer protocol directly: PyO3's `PyBuffer` boxes its view, and that allocation
//! is a visible share of a step.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use pyo3::{ffi, intern, prelude::*};

use crate::error::Error;

struct Export<'a>(&'a mut ffi::Py_buffer);

impl Drop for Export<'_> {
    fn drop(&mut self) {
        // SAFETY: the view was filled by `PyObject_GetBuffer`, and the GIL is held again by now.
        unsafe { ffi::PyBuffer_Release(self.0) }
    }
}

/// Calls `write(words, width)` on the memory of `object`, whose rows must hold at least `needed`
/// words each.
#[inline]
pub fn with_rows<T>(
    object: &Bound<'_, PyAny>,
    needed: usize,
    write: impl FnOnce(&mut [u32], usize) -> PyResult<T>,
) -> PyResult<T> {
    let mut view = MaybeUninit::uninit();
    let tensor;
    if !export(object, &mut view) {
        tensor = tensor_as_array(object)?;
        if !export(&tensor, &mut view) {
            return Err(unusable(object, PyErr::fetch(object.py())));
        }
    }
    // SAFETY: `export` succeeded, so the view is filled.
    let view = Export(unsafe { view.assume_init_mut() });
    let width = width(view.0, needed)?;
    // SAFETY: the exporter keeps `len` writable, contiguous bytes alive until the view is released,
    // and `width` has checked that they are aligned 32-bit integers.
    write(unsafe { std::slice::from_raw_parts_mut(view.0.buf.cast(), view.0.len as usize / 4) }, width)
}

/// `with_rows` for exactly one row.
#[inline]
pub fn with_row<T>(
    object: &Bound<'_, PyAny>,
    needed: usize,
    write: impl FnOnce(&mut [u32]) -> PyResult<T>,
) -> PyResult<T> {
    with_rows(object, needed, |words, width| {
        if words.len() != width {
            return Err(Error(format!("expected one row, not {}; pass rows[i]", words.len() / width)).into());
        }
        write(words)
    })
}

#[inline]
fn export(object: &Bound<'_, PyAny>, view: &mut MaybeUninit<ffi::Py_buffer>) -> bool {
    let flags = ffi::PyBUF_WRITABLE | ffi::PyBUF_FORMAT | ffi::PyBUF_C_CONTIGUOUS;
    // SAFETY: both pointers are valid, and `object` shows that the GIL is held.
    unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), flags) == 0 }
}

/// A torch tensor exports no buffer, but its `numpy()` shares its memory.
#[cold]
fn tensor_as_array<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let refusal = PyErr::fetch(object.py());
    match object.getattr(intern!(object.py(), "numpy")) {
        Ok(numpy) => numpy.call0().map_err(|cause| unusable(object, cause)),
        Err(_) => Err(unusable(object, refusal)),
    }
}

#[cold]
fn unusable(object: &Bound<'_, PyAny>, cause: PyErr) -> PyErr {
    Error(format!("a row must be a writable, contiguous int32 buffer: {}", cause.value(object.py()))).into()
}

#[inline]
fn width(view: &ffi::Py_buffer, needed: usize) -> Result<usize, Error> {
    // SAFETY: a format is null (bytes) or a C string that lives as long as the view.
    let format = if view.format.is_null() { c"B" } else { unsafe { CStr::from_ptr(view.format) } };
    let integers = matches!(
        format.to_bytes(),
        [b'i' | b'I' | b'l' | b'L'] | [b'@' | b'=' | b'<', b'i' | b'I' | b'l' | b'L']
    );
    if !integers || view.itemsize != 4 {
        return Err(Error(format!(
            "a row must hold int32, not {}-byte items of format {format:?}",
            view.itemsize
        )));
    }
    let width = match view.ndim {
        // SAFETY: a contiguous view has a shape of `ndim` sizes.
        2.. => unsafe { *view.shape.add(view.ndim as usize - 1) },
        _ => view.len / 4,
    } as usize;
    if width < needed {
        return Err(Error(format!("a row of {width} int32 is too narrow: the vocabulary needs {needed}")));
    }
    if view.buf.is_null() || !view.buf.cast::<u32>().is_aligned() {
        return Err(Error::new("a row must start at a multiple of four bytes"));
    }
    Ok(width)
}
