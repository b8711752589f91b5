//! JSON Schema constraints.

use pyo3::prelude::*;

use super::errors::detached;
use super::matcher::PyConstraint;
use super::vocabulary::PyVocabulary;
use crate::json::JsonSchema;

#[pyfunction]
pub fn json_schema(py: Python<'_>, schema: &str, vocabulary: &PyVocabulary) -> PyResult<PyConstraint> {
    Ok(detached(py, || JsonSchema::new(schema, vocabulary.0.clone()).map(PyConstraint::new))??)
}
