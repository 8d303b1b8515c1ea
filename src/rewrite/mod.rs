//! Works out how a program's text has to change for a resource to get other inputs. It changes
//! plain values only, and leaves comments and layout as they are.

mod script;
mod yaml;

use std::ops::Range;

use serde_json::Value as Json;

use self::script::Script;
use self::yaml::Template;
use crate::model::{Error, PropertyMap, PropertyPath, Result, Segment, Value};

pub const COMPUTED: &str = "the program computes it";

/// One file of a program.
pub enum Program {
    Yaml(Template),
    Script(Script),
}

/// Where a resource is declared.
pub struct Declaration<'d> {
    /// Counts from 1.
    pub line: usize,
    pub type_token: &'d str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// In Python or TypeScript, by bytes.
    Splice(Range<usize>, String),
    /// In YAML. `None` removes the entry.
    Set(Vec<Segment>, Option<Json>),
    /// The program reads this key, and `below` it has `old`.
    Config { key: String, below: Vec<Segment>, old: Value, new: Value },
}

/// What it takes to change one place in a resource's inputs.
#[derive(Debug)]
pub struct Rewrite {
    pub path: PropertyPath,
    /// Or why it has to be done by hand.
    pub edits: Result<Vec<Edit>, &'static str>,
    /// The variable or config key that the value comes through, if that has several uses, and how many.
    pub shared: Option<(String, usize)>,
}

impl Program {
    /// `None` for a language that cannot be rewritten.
    pub fn parse(name: &str, text: &str) -> Result<Option<Self>> {
        Ok(match name.rsplit('.').next() {
            Some("yaml" | "yml") => Some(Self::Yaml(Template::parse(text)?)),
            Some("py") => Some(Self::Script(Script::python(text))),
            Some("ts" | "mts" | "js" | "mjs" | "cjs") => {
                Some(Self::Script(Script::javascript(text)))
            }
            _ => None,
        })
    }

    /// `given` are the inputs that the text gives now.
    pub fn rewrites(
        &self,
        at: &Declaration,
        given: &PropertyMap,
        wanted: &PropertyMap,
    ) -> Vec<Rewrite> {
        let [given, wanted] = [given, wanted].map(|inputs| Value::Object(inputs.clone()));
        let mut found = Found::default();
        let change = Change {
            old: &given,
            new: &wanted,
            path: PropertyPath::default(),
            shared: None,
            depth: 0,
        };
        match self {
            Self::Yaml(template) => template.rewrite_resource(at, &change, &mut found),
            Self::Script(script) => script.rewrite_resource(at, &change, &mut found),
        }
        found.0
    }

    /// The text with those of `edits` that are for it.
    pub fn edited(&self, edits: &[&Edit]) -> Result<String> {
        match self {
            Self::Yaml(template) => template.edited(edits),
            Self::Script(script) => {
                script.edited(edits).ok_or_else(|| Error::other("two changes are in one place"))
            }
        }
    }
}

/// A value that is to change, on its way down to the text that gives it.
#[derive(Clone)]
struct Change<'v> {
    old: &'v Value,
    new: &'v Value,
    path: PropertyPath,
    shared: Option<(String, usize)>,
    /// How many variables have been followed.
    depth: usize,
}

impl<'v> Change<'v> {
    const MOST_FOLLOWED: usize = 8;

    /// Its entries or items that differ. Null stands for an entry that is not there.
    fn parts(&self) -> Vec<(Segment, Change<'v>)> {
        static NOTHING: Value = Value::Null;
        let mut sides = Vec::new();
        match (self.old, self.new) {
            (Value::Object(old), Value::Object(new)) => {
                for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(key))) {
                    let [old, new] = [old, new].map(|map| map.get(key).unwrap_or(&NOTHING));
                    sides.push((Segment::Key(key.clone()), old, new));
                }
            }
            (Value::Array(old), Value::Array(new)) => {
                let items = old.iter().zip(new).enumerate();
                sides.extend(items.map(|(index, (old, new))| (Segment::Index(index), old, new)));
            }
            _ => {}
        }
        sides.retain(|(_, old, new)| !old.same_as(new));
        let part = |(at, old, new): (Segment, _, _)| {
            (at.clone(), Change { old, new, path: self.path.child(at), ..self.clone() })
        };
        sides.into_iter().map(part).collect()
    }

    /// The same place, for other values, such as those inside a JSON text.
    fn of<'o>(&self, old: &'o Value, new: &'o Value) -> Change<'o> {
        Change { old, new, path: self.path.clone(), shared: self.shared.clone(), depth: self.depth }
    }

    /// `None` once so many have been followed that they must be a loop.
    fn through(&self, name: &str, uses: usize) -> Option<Self> {
        let mut change = self.clone();
        change.depth += 1;
        if uses > change.shared.as_ref().map_or(1, |(_, most)| *most) {
            change.shared = Some((name.to_owned(), uses));
        }
        (change.depth <= Self::MOST_FOLLOWED).then_some(change)
    }

    /// Both values as the JSON that their texts hold.
    fn as_documents(&self) -> Option<[Value; 2]> {
        let parse =
            |value: &Value| serde_json::from_str::<Json>(value.as_str()?).ok().map(Value::from);
        Some([parse(self.old)?, parse(self.new)?])
    }

    fn in_config(&self, key: &str, below: Vec<Segment>) -> Edit {
        Edit::Config { key: key.to_owned(), below, old: self.old.clone(), new: self.new.clone() }
    }
}

#[derive(Default)]
struct Found(Vec<Rewrite>);

impl Found {
    fn add(&mut self, change: &Change, edits: Result<Vec<Edit>, &'static str>) {
        self.0.push(Rewrite { path: change.path.clone(), edits, shared: change.shared.clone() });
    }
}

/// For a list that grows or shrinks: the old items that go, and the new ones in their place.
fn splice_of<'v>(old: &[Value], new: &'v [Value]) -> (Range<usize>, &'v [Value]) {
    let start = old.iter().zip(new).take_while(|(old, new)| old.same_as(new)).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(old, new)| old.same_as(new)).count();
    (start..old.len() - end, &new[start..new.len() - end])
}

#[cfg(test)]
mod tests;
