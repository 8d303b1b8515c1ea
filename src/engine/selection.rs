//! The flags that name resources, such as `--target`, `--exclude` and `--replace`.

use std::collections::{BTreeSet, HashSet};

use regex::RegexSet;

use super::Options;
use crate::model::{Context, Error, ErrorKind, InstanceId, Instances, Result, Urn};

#[derive(Default)]
pub struct Selection {
    mode: Mode,
    named: Patterns,
    with_dependents: bool,
    replace: Patterns,
    assume_same: Patterns,
    assume_distinct: Patterns,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Everything,
    Only,
    Except,
}

#[derive(Default)]
struct Patterns {
    literals: BTreeSet<Urn>,
    globs: RegexSet,
}

/// A `*` that is part of a name, as [`Urn::to_pattern`] writes it.
const PLAIN_STAR: &str = r"\*";

fn glob_as_regex(glob: &str) -> String {
    regex::escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
}

impl Patterns {
    fn new(patterns: &[String]) -> Result<Self> {
        let mut literals = BTreeSet::new();
        let mut globs = Vec::new();
        for pattern in patterns {
            let parts = pattern.split(PLAIN_STAR);
            if parts.clone().any(|part| part.contains('*')) {
                let parts: Vec<_> = parts.map(glob_as_regex).collect();
                globs.push(format!("(?s)^{}$", parts.join(&regex::escape("*"))));
            } else {
                literals.insert(pattern.replace(PLAIN_STAR, "*").parse()?);
            }
        }
        Ok(Self { literals, globs: RegexSet::new(globs).context("cannot use the targets")? })
    }

    fn contains(&self, urn: &Urn) -> bool {
        self.literals.contains(urn) || self.globs.is_match(urn.as_str())
    }

    fn all_exist(&self, flag: &str, exists: impl Fn(&Urn) -> bool) -> Result<()> {
        let Some(missing) = self.literals.iter().find(|urn| !exists(urn)) else { return Ok(()) };
        Err(Error::other(format!("{flag} names {missing}, which could not be found in the stack"))
            .with_hint("`plumb stack --show-urns` lists the URNs; quote one that holds a $"))
    }
}

impl Selection {
    pub fn new(options: &Options) -> Result<Self> {
        let (mode, named, with_dependents) = match (&options.targets[..], &options.excludes[..]) {
            ([], []) => (Mode::Everything, &options.targets, false),
            (_, []) => (Mode::Only, &options.targets, options.target_dependents),
            ([], _) => (Mode::Except, &options.excludes, options.exclude_dependents),
            _ => {
                let problem = "--target and --exclude cannot be combined";
                return Err(Error::new(ErrorKind::Usage, problem));
            }
        };
        let named = Patterns::new(named)?;
        let replace = Patterns::new(&options.replace)?;
        let assume_same = Patterns::new(&options.assume_same)?;
        let assume_distinct = Patterns::new(&options.assume_distinct)?;
        Ok(Self { mode, named, with_dependents, replace, assume_same, assume_distinct })
    }

    pub fn is_targeting(&self) -> bool {
        self.mode == Mode::Only
    }

    pub fn is_excluding(&self) -> bool {
        self.mode == Mode::Except
    }

    /// Whether the flags name a resource, given whether they name something it needs.
    pub fn marks(&self, urn: &Urn, needs_marked: impl FnOnce() -> bool) -> bool {
        self.named.contains(urn) || self.with_dependents && needs_marked()
    }

    pub fn includes(&self, marked: bool) -> bool {
        match self.mode {
            Mode::Everything => true,
            Mode::Only => marked,
            Mode::Except => !marked,
        }
    }

    /// The instances that the flags leave out, going by their recorded edges.
    pub fn left_out(&self, graph: &Instances) -> HashSet<InstanceId> {
        if self.mode == Mode::Everything {
            return HashSet::new();
        }
        let named = graph.iter().filter(|(_, instance)| self.named.contains(&instance.record.urn));
        let named = named.map(|(id, _)| id);
        let marked = if self.with_dependents { graph.needing(named) } else { named.collect() };
        graph.iter().map(|(id, _)| id).filter(|id| !self.includes(marked.contains(id))).collect()
    }

    pub fn replaces(&self, urn: &Urn) -> bool {
        self.replace.contains(urn) && !urn.is_root_stack()
    }

    pub fn assumes_same(&self, urn: &Urn) -> bool {
        self.assume_same.contains(urn)
    }

    /// Where both flags name a resource, its object is kept.
    pub fn assumes_distinct(&self, urn: &Urn) -> bool {
        self.assume_distinct.contains(urn) && !self.assumes_same(urn)
    }

    /// A mistyped URN would otherwise do nothing or, as an exclusion, far too much.
    pub fn check_named(&self, exists: impl Fn(&Urn) -> bool) -> Result<()> {
        self.named.all_exist(if self.is_excluding() { "--exclude" } else { "--target" }, exists)
    }

    pub fn check_replaced(&self, exists: impl Fn(&Urn) -> bool) -> Result<()> {
        self.replace.all_exist("--replace", exists)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_star_stops_at_a_colon_and_two_do_not() {
        let urn = Urn::new("dev", "shop", "a:b:C$d:e:F", "web.1");
        let matches = |glob: &str| Patterns::new(&[glob.into()]).unwrap().contains(&urn);
        assert!(matches("**::web.*") && matches("urn:pulumi:*::*::a:b:C$d:*:F::web.1"));
        assert!(!matches("*::web.1") && !matches("**::web-*") && !matches("**::web"));
    }

    #[test]
    fn a_urn_as_a_pattern_names_that_resource_alone() {
        let urns = ["*.shop", "www.shop", "**", r"\*.shop", r"a\b", "*"]
            .map(|name| Urn::new("dev", "shop", "a:b:C", name));
        let matching = |pattern: String| {
            let patterns = Patterns::new(&[pattern]).unwrap();
            urns.iter().filter(|urn| patterns.contains(urn)).collect::<Vec<_>>()
        };
        for urn in &urns {
            assert_eq!(matching(urn.to_pattern()), [urn]);
        }
        assert_eq!(matching(r"**::\*.*".into()), [&urns[0]]);
    }
}
