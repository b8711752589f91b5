//! How a name finds its column. Relations hold every column, hidden ones too, since a hidden
//! column captures a name in the engine just as a granted one does.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field {
    /// As stored or as written.
    pub name: Name,
    /// Empty for an expression that no name refers to.
    pub key: Name,
    pub readable: bool,
    /// The engine made the name up, as PostgreSQL does for `count(*)`. It yields to any other.
    pub implicit: bool,
}

/// A relation's columns, in order.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields {
    list: Vec<Field>,
    by_key: Vec<u32>,
}

impl Fields {
    pub fn new(list: Vec<Field>) -> Arc<Self> {
        let mut by_key: Vec<u32> =
            (0..list.len() as u32).filter(|&at| !list[at as usize].key.is_empty()).collect();
        by_key.sort_by(|&a, &b| list[a as usize].key.cmp(&list[b as usize].key));
        Arc::new(Self { list, by_key })
    }

    pub fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = usize> + 'a {
        let start = self.by_key.partition_point(|&at| self.list[at as usize].key.as_str() < key);
        self.by_key[start..].iter().map(|&at| at as usize).take_while(move |&at| self.list[at].key == key)
    }

    /// Ascending.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.by_key.iter().map(|&at| &self.list[at as usize].key)
    }

    pub fn find(&self, key: &str) -> Found<usize> {
        Found::among(self.named(key).map(|at| (at, &self.list[at])))
    }
}

impl std::ops::Deref for Fields {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.list
    }
}

/// One entry of a FROM clause.
#[derive(Clone, Debug, Hash)]
pub struct Relation {
    /// What qualifies its columns. Empty for a subquery with no alias.
    pub key: Name,
    pub fields: Arc<Fields>,
    /// Columns that `USING` merged into another relation's. Only a qualified name reaches them.
    pub merged: SmallVec<[usize; 2]>,
}

impl Relation {
    pub fn new(key: Name, fields: Arc<Fields>) -> Self {
        Self { key, fields, merged: SmallVec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<T> {
    Missing,
    One(T),
    /// A column that the role may not read has this name.
    Hidden,
    Ambiguous,
}

impl<T> Found<T> {
    fn among<'a>(candidates: impl Iterator<Item = (T, &'a Field)>) -> Self {
        let (mut written, mut implicit) = (Self::Missing, Self::Missing);
        for (place, field) in candidates {
            if !field.readable {
                return Self::Hidden;
            }
            let found = if field.implicit { &mut implicit } else { &mut written };
            *found = if matches!(found, Self::Missing) { Self::One(place) } else { Self::Ambiguous };
        }
        if matches!(written, Self::Missing) { implicit } else { written }
    }
}

/// The relation and column that an unqualified name means among these relations.
pub fn unqualified<'a, T: Copy>(
    relations: impl Iterator<Item = (T, &'a Relation)>,
    key: &'a str,
) -> Found<(T, usize)> {
    Found::among(relations.flat_map(|(id, relation)| {
        let columns = relation.fields.named(key).filter(|column| !relation.merged.contains(column));
        columns.map(move |column| ((id, column), &relation.fields[column]))
    }))
}
