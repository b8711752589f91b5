//! A compiled schema: nodes, each a set of values, and the shapes of arrays and objects in them.

use std::sync::Arc;

use super::sizes::{Sizes, Weights};
use super::state::{Scalar, Written};
use crate::error::{Error, Result};
use crate::json::numbers::{Digits, Range};
use crate::json::strings::{Cursor, Spelling, Text};

/// Values and characters in the smallest instance of any part of a schema.
const MAX_LEAST_SIZE: u64 = 1 << 20;

/// Node 0 is the root.
#[derive(Default)]
pub struct Program {
    pub nodes: Vec<Node>,
    pub arrays: Vec<ArrayShape>,
    pub objects: Vec<ObjectShape>,
}

#[derive(Default)]
pub struct Node {
    /// `null`, `false` and `true`.
    pub literals: [bool; 3],
    pub numbers: Vec<Range>,
    pub texts: Vec<Arc<Text>>,
    /// These three are sorted.
    pub words: Vec<Arc<str>>,
    pub arrays: Vec<u32>,
    pub objects: Vec<u32>,
    /// Whether it has any value.
    pub alive: bool,
}

pub struct ArrayShape {
    pub prefix: Vec<u32>,
    pub rest: u32,
    /// Each needs an item of its own after the prefix, and `min` counts them.
    pub wanted: Vec<u32>,
    pub min: u32,
    pub max: u32,
    /// Only with no prefix, nothing wanted, and scalar items.
    pub unique: bool,
}

pub struct ObjectShape {
    /// One for each name, then one for each set of keys.
    pub members: Vec<Member>,
    /// Sorted.
    pub names: Vec<Arc<str>>,
    /// None of them stands for a name. A required one takes one key, and the others any number.
    pub keys: Vec<Arc<Text>>,
    pub min: u32,
    pub max: u32,
}

pub struct Member {
    pub value: u32,
    pub required: bool,
}

impl ObjectShape {
    pub fn required(&self) -> u32 {
        self.members.iter().filter(|member| member.required).count() as u32
    }

    pub fn keys_of(&self, slot: usize) -> Option<&Text> {
        Some(&self.keys[slot.checked_sub(self.names.len())?])
    }

    /// Whether `key` is not open to the sets of keys.
    pub fn is_taken(&self, key: &str, written: &Written) -> bool {
        self.names.binary_search_by(|name| (**name).cmp(key)).is_ok() || written.has_string(key)
    }

    /// How many more members `slot` has keys for, counting no further than `enough`.
    pub fn capacity(&self, slot: usize, written: &Written, enough: usize) -> usize {
        match self.keys_of(slot) {
            None => enough.min(1),
            Some(keys) if keys.endless => enough,
            Some(keys) => keys
                .completions(Cursor::default())
                .filter(|key| !self.is_taken(key, written))
                .take(enough)
                .count(),
        }
    }
}

impl Node {
    /// A scalar of each kind, range and pattern here, and every word, less those `written` already.
    pub fn scalars<'a>(&'a self, written: &'a Written) -> impl Iterator<Item = Scalar> + 'a {
        let literals = (0..3).filter(|&index| self.literals[index as usize]).map(Scalar::Literal);
        let numbers = self.numbers.iter().filter_map(|range| {
            let text =
                Digits::default().completion(range, Some(&|value| written.has(&Scalar::Number(value))))?;
            Some(Scalar::Number(text.bytes().try_fold(Digits::default(), Digits::push)?.value()))
        });
        let words = self.words.iter().map(|word| Scalar::String(word.clone()));
        let texts = self.texts.iter().filter_map(|text| {
            let string =
                text.unused(Cursor::default(), Spelling::Between, |string| written.has_string(string))?;
            Some(Scalar::String(string.into()))
        });
        literals.chain(numbers).chain(words).chain(texts).filter(|scalar| !written.has(scalar))
    }

    pub fn has_scalars(&self) -> bool {
        self.literals != [false; 3]
            || !self.numbers.is_empty()
            || !self.words.is_empty()
            || !self.texts.is_empty()
    }
}

impl Program {
    #[inline]
    pub fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }

    /// Drops every shape that has no instance, so that the machine never enters one.
    pub fn pruned(mut self) -> Result<Self> {
        let too_large = || {
            Error(format!(
                "cannot enforce `minItems`, `minLength` or `required`: they ask for more than \
                 {MAX_LEAST_SIZE} values and characters"
            ))
        };
        let least = |node: &Node| node.texts.iter().map(|text| u64::from(text.min)).fold(1, u64::max);
        if self.nodes.iter().any(|node| least(node) > MAX_LEAST_SIZE) {
            return Err(too_large());
        }
        for array in self.arrays.iter_mut().filter(|array| array.unique) {
            let items = &self.nodes[array.rest as usize];
            let more = |written: Written, _| items.scalars(&written).next().map(|item| written.push(item));
            if (0..array.min).try_fold(Written::default(), more).is_none() {
                array.max = 0;
            }
        }
        let weights = Weights {
            scalars: self.nodes.iter().map(|node| node.has_scalars().then(|| least(node))).collect(),
            keys: self.objects.iter().map(|shape| vec![0; shape.members.len()]).collect(),
            items: vec![0; self.arrays.len()],
        };
        let (sizes, settled) = Sizes::new(&self, weights);
        if !settled {
            return Err(Error::new("cannot enforce `$ref`: its chains of required members are too long"));
        }
        if sizes.arrays.iter().chain(&sizes.objects).flatten().any(|&size| size > MAX_LEAST_SIZE) {
            return Err(too_large());
        }
        for (node, size) in self.nodes.iter_mut().zip(&sizes.nodes) {
            node.arrays.retain(|&shape| sizes.arrays[shape as usize].is_some());
            node.objects.retain(|&shape| sizes.objects[shape as usize].is_some());
            node.alive = size.is_some();
        }
        if !self.nodes[0].alive {
            return Err(Error::new(
                "no JSON value is valid under this schema, so there is nothing to generate",
            ));
        }
        Ok(self)
    }
}
