//! Gives expressions their values.

use std::collections::HashMap;
use std::path::Path;

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::bindings::{Bindings, Source};
use super::expr::{Expr, Form, Function};
use super::functions;
use super::interpolation::{Access, Part, to_text};
use super::memory::{MemoryBudget, Reservation};
use super::packages::Packages;
use super::resources::Resources;
use super::types::Type;
use crate::model::{Context, Error, PropertyMap, Result, Segment, Value};
use crate::runtime::Monitor;
use crate::runtime::marks::Marks;
use crate::yaml::{Document, Position};

pub struct Evaluator<'a> {
    pub document: &'a Document,
    pub packages: &'a Packages,
    pub monitor: &'a dyn Monitor,
    pub bindings: &'a Bindings<'a>,
    pub memory: &'a MemoryBudget<'a>,
    pub resources: &'a Resources<'a>,
    pub directory: &'a Path,
    pub preview: bool,
    /// What each `fn::invoke` gave, by its address, since a command is evaluated twice.
    pub invoked: Mutex<HashMap<usize, Value>>,
    /// Held while a file is read, so that each is counted before the next is read.
    pub reading: tokio::sync::Mutex<()>,
}

impl Evaluator<'_> {
    /// A list or map keeps the marks of each part where they are. Everything else gathers them.
    pub fn evaluate<'e>(&'e self, expr: &'e Expr) -> BoxFuture<'e, Result<Value>> {
        Box::pin(async move {
            let mut marks = Marks::default();
            let value = match &expr.form {
                Form::Literal(value) => return Ok(value.clone()),
                Form::Untyped(untyped) => return Ok(untyped.value.clone()),
                Form::Access(access) => return self.access(access, expr.at).await,
                Form::Text(parts) => self.text(parts, expr.at, &mut marks).await?,
                Form::List(items) => self.list(items).await?,
                Form::Map(pairs) => self.map(pairs, &mut marks).await?,
                Form::Call(function, argument) => {
                    Box::pin(self.call(*function, argument, &mut marks)).await?
                }
                Form::Invoke(call) => return Box::pin(self.invoke_once(call)).await,
            };
            Ok(marks.put_on(value))
        })
    }

    /// Evaluates what goes to a place of a known type, or leaves the program.
    pub async fn evaluate_as(&self, expr: &Expr, wanted: &Type) -> Result<Value> {
        self.bindings.give_types(Some(expr), &self.evaluate(expr).await?, wanted)
    }

    /// Evaluates what goes into a larger value.
    async fn part(&self, expr: &Expr, reserved: &mut Reservation<'_>) -> Result<Value> {
        let value = self.evaluate(expr).await?;
        reserved.add(&value, expr.at)?;
        Ok(value)
    }

    async fn text(&self, parts: &[Part], at: Position, marks: &mut Marks) -> Result<Value> {
        let mut text = String::new();
        let mut reserved = self.memory.reserve();
        for part in parts {
            match part {
                Part::Text(written) => {
                    reserved.add_bytes(written.len(), at)?;
                    text.push_str(written);
                }
                Part::Access(access) => {
                    let value = self.access_text(access, at, marks).await?;
                    reserved.add_bytes(value.len(), at)?;
                    text.push_str(&value);
                }
            }
        }
        Ok(text.into())
    }

    /// How a reference reads inside a string. It is empty while it is unknown.
    pub async fn access_text(
        &self,
        access: &Access,
        at: Position,
        marks: &mut Marks,
    ) -> Result<String> {
        let value = marks.strip(&self.access(access, at).await?);
        let source = self.bindings.trace_access(access).and_then(Source::exact);
        match (&value, source.map(|source| &source.form)) {
            (Value::Unknown, _) => Ok(String::new()),
            (_, Some(Form::Untyped(untyped))) => Ok(untyped.text.clone()),
            (Value::Null, _) => Err(self.missing(access, at)),
            _ => to_text(&value).ok_or_else(|| {
                let name = self.bindings.name_of(access);
                let kind = value.kind();
                self.document
                    .error(at, format!("{name} is {kind}, which cannot be part of a string"))
                    .with_hint("make text of it with fn::toJSON, fn::join or fn::toBase64")
            }),
        }
    }

    fn missing(&self, access: &Access, at: Position) -> Error {
        self.document
            .error(at, format!("{} has no value", self.bindings.name_of(access)))
            .with_hint("check its name, and that whatever should give it has been deployed")
    }

    /// The error for a reference in a function's argument that has no value, if there is one.
    async fn missing_in(&self, argument: &Expr) -> Option<Error> {
        let mut accesses = Vec::new();
        argument.walk(&mut |part| {
            if let Form::Access(access) = &part.form {
                accesses.push((access, part.at));
            }
        });
        for (access, at) in accesses {
            if Marks::default().look_through(&self.access(access, at).await.ok()?).is_null() {
                return Some(self.missing(access, at));
            }
        }
        None
    }

    async fn list(&self, items: &[Expr]) -> Result<Value> {
        let mut values = Vec::with_capacity(items.len());
        let mut reserved = self.memory.reserve();
        for item in items {
            values.push(self.part(item, &mut reserved).await?);
        }
        Ok(values.into())
    }

    async fn map(&self, pairs: &[(Expr, Expr)], marks: &mut Marks) -> Result<Value> {
        let mut map = PropertyMap::new();
        let mut reserved = self.memory.reserve();
        for (key, item) in pairs {
            let value = self.part(item, &mut reserved).await?;
            let untyped = self.part(key, &mut reserved).await?;
            match marks.strip(&self.bindings.give_types(Some(key), &untyped, &Type::String)?) {
                Value::String(name) => {
                    map.insert(name, value);
                }
                Value::Unknown => {
                    marks.strip(&value);
                }
                other => {
                    let message = format!("a key must be a string, not {}", other.kind());
                    return Err(self.document.error(key.at, message));
                }
            }
        }
        let has_marked_key = marks.secret || marks.unknown || !marks.dependencies.is_empty();
        Ok(if has_marked_key { marks.strip(&map.into()) } else { map.into() })
    }

    async fn call(&self, function: Function, argument: &Expr, marks: &mut Marks) -> Result<Value> {
        let mut reserved = self.memory.reserve();
        let mut value = marks.strip(&self.part(argument, &mut reserved).await?);
        if let Some(wanted) = functions::argument_type(function, argument.at) {
            value = self.bindings.give_types(Some(argument), &value, &wanted)?;
        }
        match function {
            Function::Secret => marks.secret = true,
            Function::Unsecret => marks.secret = false,
            _ => {}
        }
        if marks.unknown {
            return Ok(Value::Unknown);
        }
        self.memory.reserve().add_bytes(functions::predict_size(function, &value), argument.at)?;
        let wrong =
            |why: &str| self.document.error(argument.at, format!("`{}` {why}", function.name()));
        match (function, value.as_array()) {
            (Function::StackReference, Some([Value::String(stack), Value::String(output)])) => {
                let reference = self.resources.read_stack(stack).await?;
                let path = ["outputs", output].map(|key| Segment::Key(key.to_owned()));
                self.follow(&reference, &path, marks).await.with_context(|| wrong("failed"))
            }
            (Function::StackReference, _) => Err(wrong("takes two strings")),
            _ => match self.apply(function, value, marks.secret).await {
                Ok(result) => Ok(result),
                Err(why) => Err(self.missing_in(argument).await.unwrap_or_else(|| wrong(&why))),
            },
        }
    }

    async fn apply(
        &self,
        function: Function,
        argument: Value,
        is_secret: bool,
    ) -> Result<Value, String> {
        let _turn = match function {
            Function::ReadFile | Function::FileBase64 => Some(self.reading.lock().await),
            _ => None,
        };
        functions::apply(function, argument, self.directory, is_secret).await
    }

    async fn access(&self, access: &Access, at: Position) -> Result<Value> {
        let known = self.bindings.get(&access.root);
        let (root, marks) =
            known.ok_or_else(|| self.document.error(at, format!("{access} has no value")))?;
        let mut marks = marks.clone();
        let value = self.follow(root, &access.path, &mut marks).await;
        Ok(marks.put_on(value.with_context(|| self.document.error(at, format!("`{access}`")))?))
    }

    async fn follow(&self, root: &Value, path: &[Segment], marks: &mut Marks) -> Result<Value> {
        let (mut value, mut rest) = descend(root, path, marks)?;
        while let (Value::Reference(resource), [Segment::Key(key), below @ ..]) = (&value, rest) {
            marks.dependencies.insert(resource.urn.clone());
            (value, rest) = match (&**key, resource.id.as_deref()) {
                ("urn", _) => descend(&resource.urn.as_str().into(), below, marks)?,
                ("id", Some("")) => descend(&Value::Unknown, below, marks)?,
                ("id", Some(id)) => descend(&id.into(), below, marks)?,
                _ => {
                    let deployed = Box::pin(self.resources.get(resource)).await?;
                    descend(deployed.output(key, self.preview), below, marks)?
                }
            };
        }
        marks.unknown |= value.contains_unknown();
        Ok(value)
    }
}

/// Follows a path to its end, or as far as a resource, and gives what is left of it.
fn descend<'p>(
    mut value: &Value,
    mut path: &'p [Segment],
    marks: &mut Marks,
) -> Result<(Value, &'p [Segment])> {
    loop {
        value = marks.look_through(value);
        let [segment, rest @ ..] = path else { return Ok((value.clone(), path)) };
        value = match (value, segment) {
            _ if marks.unknown => return Ok((Value::Unknown, &[])),
            (Value::Reference(_), Segment::Key(_)) => return Ok((value.clone(), path)),
            (Value::Object(map), Segment::Key(key)) => match map.get(key) {
                Some(item) => item,
                None if value.contains_unknown() => &Value::Unknown,
                None => &Value::Null,
            },
            (Value::Array(items), Segment::Index(index)) => items.get(*index).ok_or_else(|| {
                Error::other(format!("index {index} is beyond a list of {}", items.len()))
            })?,
            (_, Segment::Key(key)) => {
                return Err(Error::other(format!("cannot take `{key}` from {}", value.kind())));
            }
            (_, Segment::Index(_)) => {
                return Err(Error::other(format!("cannot index {}", value.kind())));
            }
        };
        path = rest;
    }
}
