//! Turns definitions into values: imports, references and merging.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value as Json, json};

use super::definition::{Call, Definition, versioned_name};
use super::host::Host;
use super::item::{Data, Item, join};
use super::template::{self, Part};
use super::{functions, sources};
use crate::model::{Context, Error, PropertyPath, Result, Segment};
use crate::yaml::{Kind, Meaning, Node};

/// Of values inside values, references to references and imports of imports, taken together.
/// Each level takes about 22 kB of a thread's stack in a debug build.
pub(super) const MAX_DEPTH: usize = 50;
const MAX_WEIGHT: usize = 256 << 20;

/// How far an evaluation goes. What it leaves out is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// Whether secrets are decrypted and shown.
    pub decrypt: bool,
    /// Whether `fn::open` asks other services, which may need the environment's secrets.
    pub open: bool,
}

impl Access {
    /// Needs no key and no other service.
    pub const NOTHING: Self = Self { decrypt: false, open: false };
    pub const EVERYTHING: Self = Self { decrypt: true, open: true };
}

pub(super) struct Evaluator<'h> {
    host: &'h dyn Host,
    access: Access,
    root_name: String,
    /// `None` while one is being evaluated.
    environments: HashMap<String, Option<Arc<Item>>>,
    depth: usize,
    weight: usize,
}

/// One definition under evaluation.
struct Scope<'d> {
    definition: &'d Definition,
    name: Arc<str>,
    /// The imports, merged.
    base: Item,
    imports: Item,
    /// By place under `values`; `None` while one is being evaluated.
    done: HashMap<Vec<Segment>, Option<Item>>,
}

impl<'h> Evaluator<'h> {
    pub fn new(host: &'h dyn Host, access: Access, root_name: &str) -> Self {
        let root_name = root_name.to_owned();
        Self { host, access, root_name, environments: HashMap::new(), depth: 0, weight: 0 }
    }

    /// The stored environment of this name.
    pub fn import<'a>(&'a mut self, name: &'a str) -> BoxFuture<'a, Result<Arc<Item>>> {
        async move {
            let name = versioned_name(name)?;
            if let Some(known) = self.environments.get(&name) {
                return known.clone().ok_or_else(|| Error::other(format!("{name} imports itself")));
            }
            let definition = self.host.definition(&name).await?;
            self.descend()?;
            let item = Arc::new(self.environment(&name, &definition).await?);
            self.depth -= 1;
            self.environments.insert(name, Some(item.clone()));
            Ok(item)
        }
        .boxed()
    }

    pub async fn environment(&mut self, name: &str, definition: &Definition) -> Result<Item> {
        self.environments.insert(name.to_owned(), None);
        let mut base = Item::from(json!({}));
        let mut imports = BTreeMap::new();
        for import in &definition.imports {
            let imported = self.import(&import.name).await;
            let imported =
                imported.context(definition.document.error(import.position, "in an import"))?;
            if import.merge {
                base = self.copy(&imported)?.over(&base);
            }
            imports.insert(import.name.clone(), self.copy(&imported)?);
        }
        let Some(values) = &definition.values else { return Ok(base) };
        let imports = Data::Map(imports).into();
        let mut scope =
            Scope { definition, name: name.into(), base, imports, done: HashMap::new() };
        self.value(&mut scope, values, Some(Vec::new())).await
    }

    /// One value of a definition, as it would be if the definition imported nothing.
    pub async fn without_imports(
        &mut self,
        definition: &Definition,
        path: &[Segment],
    ) -> Result<Option<Item>> {
        let base = Item::from(json!({}));
        let imports = base.clone();
        let mut scope = Scope { definition, name: "".into(), base, imports, done: HashMap::new() };
        self.look_up_own(&mut scope, path).await
    }

    /// `place` is absent inside a function's argument, which no reference can name.
    fn value<'a>(
        &'a mut self,
        scope: &'a mut Scope<'_>,
        node: &'a Node,
        place: Option<Vec<Segment>>,
    ) -> BoxFuture<'a, Result<Item>> {
        async move {
            let Some(place) = place else {
                let item = self.compute(scope, node, None).await?;
                // What a reference or a function gives has been counted.
                if is_map_literal(node) {
                    self.spend(item.own_weight()).map_err(|error| scope.locate(node, error))?;
                }
                return Ok(item);
            };
            match scope.done.get(&place) {
                Some(Some(item)) => return self.copy(item).map_err(|it| scope.locate(node, it)),
                Some(None) => {
                    let message = format!("{} depends on itself", PropertyPath(place));
                    return Err(scope.locate(node, Error::other(message)));
                }
                None => scope.done.insert(place.clone(), None),
            };
            self.spend(weigh_place(&place)).map_err(|error| scope.locate(node, error))?;
            let mut item = self.compute(scope, node, Some(&place)).await?;
            if !is_map_literal(node) {
                item.for_each(&mut |part| part.source = Some(scope.name.clone()));
            }
            let is_in_list = place.iter().any(|segment| matches!(segment, Segment::Index(_)));
            if !is_in_list && let Some(base) = scope.base.get(&place) {
                item = item.over(base);
            }
            let kept = self.copy(&item).map_err(|error| scope.locate(node, error))?;
            scope.done.insert(place, Some(kept));
            Ok(item)
        }
        .boxed()
    }

    async fn compute(
        &mut self,
        scope: &mut Scope<'_>,
        node: &Node,
        place: Option<&[Segment]>,
    ) -> Result<Item> {
        self.descend().map_err(|error| scope.locate(node, error))?;
        let below = |segment| place.map(|place| [place, &[segment]].concat());
        let item = match (&node.kind, Call::of(node)) {
            (_, Some(call)) => self.call(scope, node, call).await?,
            (Kind::Scalar(scalar), _) if scalar.meaning() == Meaning::Text => {
                self.interpolate(scope, node, &scalar.text).await?
            }
            (Kind::Scalar(scalar), _) => scalar.into(),
            (Kind::List(nodes), _) => {
                let mut items = Vec::new();
                for (index, node) in nodes.iter().enumerate() {
                    items.push(self.value(scope, node, below(Segment::Index(index))).await?);
                }
                Data::List(items).into()
            }
            (Kind::Map(entries), _) => {
                let mut map = BTreeMap::new();
                for entry in entries.iter() {
                    let place = below(Segment::Key(entry.key.clone()));
                    map.insert(entry.key.clone(), self.value(scope, &entry.value, place).await?);
                }
                Data::Map(map).into()
            }
        };
        self.depth -= 1;
        Ok(item)
    }

    async fn call(&mut self, scope: &mut Scope<'_>, node: &Node, call: Call<'_>) -> Result<Item> {
        if call.name == "secret" {
            let keyring =
                if self.access == Access::NOTHING { None } else { Some(self.host.keyring()) };
            let text = match call.ciphertext() {
                Some(text) => scope.definition.decrypt(text, keyring).await,
                None => call.argument.text().map(|it| Some(it.to_owned())).map_err(Error::other),
            };
            let text = text.map_err(|error| scope.locate(node, error))?;
            return Ok(text
                .map(|text| Item::from(Json::from(text)))
                .unwrap_or_default()
                .secret(true));
        }
        let argument = self.value(scope, call.argument, None).await?;
        let result = match call.name.strip_prefix("open") {
            Some(_) if !self.access.open => Ok(Item::default()),
            Some(source) => {
                sources::open(source.trim_start_matches(':'), &argument, self.host).await
            }
            None => functions::apply(call.name, argument),
        };
        let result = result.and_then(|item| self.copy(&item));
        result.map_err(|error| scope.locate(node, error.during(format_args!("fn::{}", call.name))))
    }

    async fn interpolate(
        &mut self,
        scope: &mut Scope<'_>,
        node: &Node,
        text: &str,
    ) -> Result<Item> {
        let mut items = Vec::new();
        for part in template::parse(text).map_err(|error| scope.locate(node, error))? {
            items.push(match part {
                Part::Text(text) => Json::from(text).into(),
                Part::Reference(path) => self.look_up(scope, node, &path).await?,
            });
        }
        if items.len() == 1 {
            return Ok(items.remove(0));
        }
        let text = join(items.iter().map(|item| item.to_text(true)), "");
        let text = text.map_err(|error| scope.locate(node, error))?;
        functions::derive(&Data::List(items).into(), |_| Ok(text.into()))
    }

    async fn look_up(
        &mut self,
        scope: &mut Scope<'_>,
        at: &Node,
        path: &PropertyPath,
    ) -> Result<Item> {
        let found = match (path.root_key().unwrap_or_default(), &path.0[1..]) {
            ("imports", below) => scope.imports.get(below).cloned(),
            ("context", below) => {
                let context = json!({
                    "currentEnvironment": {"name": &*scope.name},
                    "rootEnvironment": {"name": self.root_name},
                    "pulumi": {
                        "user": {"login": self.host.user().await?},
                        "organization": {"login": "organization"},
                    },
                });
                Item::from(context).get(below).cloned()
            }
            ("environments", [Segment::Key(project), Segment::Key(name), below @ ..]) => {
                let imported = self.import(&format!("{project}/{name}")).await;
                imported.map_err(|error| scope.locate(at, error))?.get(below).cloned()
            }
            _ => self.look_up_own(scope, &path.0).await?,
        };
        let found = found.ok_or_else(|| Error::other(format!("there is no value {path}")));
        found.and_then(|item| self.copy(&item)).map_err(|error| scope.locate(at, error))
    }

    /// Evaluates no more than the path leads to, so that a value may refer to its sibling.
    async fn look_up_own(
        &mut self,
        scope: &mut Scope<'_>,
        path: &[Segment],
    ) -> Result<Option<Item>> {
        let Some(mut node) = scope.definition.values.as_ref() else { return Ok(None) };
        let mut depth = 0;
        while let Some(segment) = path.get(depth) {
            let next = match (&node.kind, segment) {
                (Kind::List(items), Segment::Index(index)) => items.get(*index),
                (Kind::Map(entries), Segment::Key(key)) if is_map_literal(node) => {
                    entries.iter().find(|entry| entry.key == *key).map(|entry| &entry.value)
                }
                _ => break,
            };
            match (next, segment) {
                (Some(next), _) => node = next,
                (None, Segment::Key(_)) => return Ok(scope.base.get(path).cloned()),
                (None, Segment::Index(_)) => return Ok(None),
            }
            depth += 1;
        }
        let (place, below) = path.split_at(depth);
        if let Some(Some(item)) = scope.done.get(place) {
            return Ok(item.get(below).cloned());
        }
        Ok(self.value(scope, node, Some(place.to_vec())).await?.get(below).cloned())
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }

    /// References can double a value at each step, so every copy is counted.
    fn copy(&mut self, item: &Item) -> Result<Item> {
        self.spend(item.weight())?;
        if item.height() > MAX_DEPTH { Err(too_deep()) } else { Ok(item.clone()) }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.weight += bytes;
        if self.weight > MAX_WEIGHT {
            return Err(Error::other(format!("the values grow past {} MiB", MAX_WEIGHT >> 20)));
        }
        Ok(())
    }
}

/// Each value is remembered under its whole path.
fn weigh_place(place: &[Segment]) -> usize {
    let key_length = |segment: &Segment| match segment {
        Segment::Key(key) => key.len(),
        Segment::Index(_) => 0,
    };
    size_of_val(place) + place.iter().map(key_length).sum::<usize>()
}

impl Scope<'_> {
    fn locate(&self, node: &Node, error: Error) -> Error {
        let position = node.position;
        let name = &self.definition.document.name;
        error.during(format_args!("{name}:{}:{}", position.line, position.column))
    }
}

pub(super) fn too_deep() -> Error {
    Error::other(format!("values, references and imports are nested more than {MAX_DEPTH} deep"))
}

fn is_map_literal(node: &Node) -> bool {
    matches!(node.kind, Kind::Map(_)) && Call::of(node).is_none()
}

#[cfg(test)]
mod tests;
