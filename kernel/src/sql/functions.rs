//! The functions that a role may call, and how many arguments each takes.

use std::collections::BTreeMap;

use super::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Use {
    Aggregate,
    Window,
    Scalar,
    /// In FROM.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub usage: Use,
    pub min: usize,
    pub max: usize,
}

impl Signature {
    /// A user's function, of which we know only the name.
    const UNKNOWN: [Self; 2] = [
        Self { usage: Use::Scalar, min: 0, max: usize::MAX },
        Self { usage: Use::Table, min: 0, max: usize::MAX },
    ];

    pub fn takes(&self, arguments: usize) -> bool {
        (self.min..=self.max).contains(&arguments)
    }
}

/// By lower-case name. Each name's signatures are in the order of `Use`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Functions(BTreeMap<Name, Vec<Signature>>);

impl Functions {
    /// From a dialect's sections of `name/2`, `name/1-3` and `name/1-`.
    pub fn built_in<I: Iterator<Item = &'static str>>(section: impl Fn(&str) -> I) -> Self {
        let mut functions = Self::default();
        let sections = [
            ("aggregate", Use::Aggregate),
            ("window", Use::Window),
            ("scalar", Use::Scalar),
            ("table", Use::Table),
        ];
        for (header, usage) in sections {
            for entry in section(header) {
                let (name, arity) = entry.split_once('/').expect("an entry has an arity");
                let (min, max) = arity.split_once('-').unwrap_or((arity, arity));
                let min = min.parse().expect("an arity is a number");
                let signature = Signature { usage, min, max: max.parse().unwrap_or(usize::MAX) };
                functions.0.entry(name.into()).or_default().push(signature);
            }
        }
        functions
    }

    /// A role's choice among these built-ins and its own functions. A denial wins.
    pub fn select(&self, defaults: bool, allow: &[Name], deny: &[Name]) -> Self {
        let mut chosen = if defaults { self.0.clone() } else { BTreeMap::new() };
        for name in allow {
            chosen.insert(name.clone(), self.get(name).unwrap_or(&Signature::UNKNOWN).to_vec());
        }
        chosen.retain(|name, _| !deny.contains(name));
        Self(chosen)
    }

    pub fn get(&self, name: &str) -> Option<&[Signature]> {
        self.0.get(name).map(Vec::as_slice)
    }

    /// Sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &[Signature])> {
        self.0.iter().map(|(name, signatures)| (name, signatures.as_slice()))
    }
}
