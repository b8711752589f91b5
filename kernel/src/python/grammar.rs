//! Grammars in Lark's syntax: their constraints, token classes and reports.

use pyo3::prelude::*;
use serde::Serialize;

use super::errors::detached;
use super::matcher::PyConstraint;
use super::vocabulary::PyVocabulary;
use crate::grammar::{ClassSource, GrammarLanguage, analysis};

/// With `classes` false every token is tried; otherwise they are `stored`, or found now.
#[pyfunction]
pub fn grammar(
    py: Python<'_>,
    text: &str,
    vocabulary: &PyVocabulary,
    classes: bool,
    stored: Option<&[u8]>,
) -> PyResult<PyConstraint> {
    let source =
        if classes { stored.map_or(ClassSource::Find, ClassSource::Stored) } else { ClassSource::None };
    Ok(detached(py, || GrammarLanguage::new(text, vocabulary.0.clone(), source).map(PyConstraint::new))??)
}

/// How many classes there are, and their stored form.
#[pyfunction]
pub fn grammar_classes(py: Python<'_>, text: &str, vocabulary: &PyVocabulary) -> PyResult<(usize, Vec<u8>)> {
    let find = || GrammarLanguage::new(text, vocabulary.0.clone(), ClassSource::Find);
    Ok(detached(py, || find().map(|language| (language.classes(), language.stored_classes())))??)
}

#[pyfunction]
pub fn analyze_grammar(py: Python<'_>, text: &str) -> PyResult<String> {
    Ok(detached(py, || analysis::analyze(text).map(json))??)
}

#[pyfunction]
pub fn optimize_grammar(py: Python<'_>, text: &str) -> PyResult<String> {
    Ok(detached(py, || analysis::optimize(text).map(json))??)
}

fn json(report: impl Serialize) -> String {
    serde_json::to_string(&report).expect("a report has only strings as keys")
}
