//! Turns a bound statement into the one that may run.

use std::collections::BTreeMap;

use super::bind::{self, Bound};
use super::problem::{Code, Problem};
use super::role::{Grant, Role, Verb};
use super::tree::Tree;
use super::{Name, parser};

#[derive(Clone, Debug)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

pub type Attributes = BTreeMap<Name, Value>;

/// Whether a grant's row filter and masks can be applied; if not, why.
pub fn validate(role: &Role, grant: &Grant) -> Result<(), String> {
    for text in grant.row_filter.iter().chain(grant.masks.iter().map(|(_, mask)| mask)) {
        let tree = parser::expression(role.catalog.dialect, text).map_err(|problem| problem.message)?;
        bind::expression(role, grant.table, &tree).map_err(|problems| problems[0].message.clone())?;
    }
    Ok(())
}

/// The columns of a filtered table that the mask never writes, since they hold the caller's value.
/// `None` when the filter rules this verb out.
pub fn pinned_columns(_role: &Role, grant: &Grant, verb: Verb) -> Option<Vec<usize>> {
    (grant.row_filter.is_none() || verb == Verb::Delete).then(Vec::new)
}

pub fn secure(role: &Role, tree: &Tree, bound: &Bound, _attributes: &Attributes) -> Result<String, Problem> {
    let mut grants = bound.uses.iter().filter_map(|used| role.grant(used.table));
    if grants.any(|grant| grant.row_filter.is_some() || !grant.masks.is_empty()) {
        return Err(Problem::new(
            Code::Unsupported,
            tree.root().span(),
            "row filters and masks are not supported",
        ));
    }
    Ok(tree.root().text().into())
}
