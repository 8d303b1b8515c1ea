//! Gives expressions their values.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::expr::{Expr, Form, Function, Invoke};
use super::functions;
use super::interpolation::{Access, Part, spell};
use super::scope::{Deployed, Scope};
use super::weight::{Scales, beyond_limits};
use crate::model::{Context, Error, PropertyMap, Reference, Result, Segment, Value};
use crate::provider::Returned;
use crate::runtime::Invocation;
use crate::runtime::marks::{Marks, without_nulls};
use crate::yaml::Position;

impl Scope<'_> {
    /// A list or map keeps the marks of each part where they are. Everything else gathers them.
    pub fn evaluate<'e>(&'e self, expr: &'e Expr) -> BoxFuture<'e, Result<Value>> {
        Box::pin(async move {
            let mut marks = Marks::default();
            let value = match &expr.form {
                Form::Literal(value) => return Ok(value.clone()),
                Form::Access(access) => return self.access(access, expr.at).await,
                Form::Text(parts) => self.text(parts, expr.at, &mut marks).await?,
                Form::List(items) => self.list(items).await?,
                Form::Map(pairs) => self.map(pairs, &mut marks).await?,
                Form::Call(function, argument) => {
                    Box::pin(self.call(*function, argument, &mut marks)).await?
                }
                Form::Invoke(call) => Box::pin(self.invoke(call, &mut marks)).await?,
            };
            Ok(marks.put_on(value))
        })
    }

    /// Evaluates what goes into a larger value.
    async fn part(&self, expr: &Expr, scales: &mut Scales) -> Result<Value> {
        let value = self.evaluate(expr).await?;
        if scales.can_take(&value) { Ok(value) } else { Err(self.too_large(expr.at)) }
    }

    fn too_large(&self, at: Position) -> Error {
        self.fault(at, format!("what is made here {}", beyond_limits()))
    }

    async fn text(&self, parts: &[Part], at: Position, marks: &mut Marks) -> Result<Value> {
        let (mut text, mut scales) = (String::new(), Scales::default());
        for part in parts {
            match part {
                Part::Text(written) => text.push_str(written),
                Part::Access(access) => {
                    let value = self.access(access, at).await?;
                    if !scales.can_take(&value) {
                        return Err(self.too_large(at));
                    }
                    text.push_str(&spell(&marks.strip(&value)));
                }
            }
        }
        Ok(text.into())
    }

    async fn list(&self, items: &[Expr]) -> Result<Value> {
        let (mut values, mut scales) = (Vec::with_capacity(items.len()), Scales::default());
        for item in items {
            values.push(self.part(item, &mut scales).await?);
        }
        Ok(values.into())
    }

    async fn map(&self, pairs: &[(Expr, Expr)], marks: &mut Marks) -> Result<Value> {
        let (mut map, mut scales) = (PropertyMap::new(), Scales::default());
        for (key, item) in pairs {
            let value = self.part(item, &mut scales).await?;
            match marks.strip(&self.part(key, &mut scales).await?) {
                Value::String(name) => drop(map.insert(name, value)),
                Value::Unknown => drop(marks.strip(&value)),
                other => {
                    let message = format!("a key must be a string, not {}", other.kind());
                    return Err(self.fault(key.at, message));
                }
            }
        }
        let has_marked_key = marks.secret || marks.unknown || !marks.dependencies.is_empty();
        Ok(if has_marked_key { marks.strip(&map.into()) } else { map.into() })
    }

    async fn call(&self, function: Function, argument: &Expr, marks: &mut Marks) -> Result<Value> {
        let value = marks.strip(&self.part(argument, &mut Scales::default()).await?);
        match function {
            Function::Secret => marks.secret = true,
            Function::Unsecret => marks.secret = false,
            _ => {}
        }
        if marks.unknown {
            return Ok(Value::Unknown);
        }
        let wrong = |why: &str| self.fault(argument.at, format!("`{}` {why}", function.name()));
        match (function, value.as_array()) {
            (Function::StackReference, Some([Value::String(stack), Value::String(output)])) => {
                let reference = self.read_stack(stack).await?;
                let path = ["outputs", output].map(|key| Segment::Key(key.to_owned()));
                self.follow(&reference, &path, marks).await.with_context(|| wrong("failed"))
            }
            (Function::StackReference, _) => Err(wrong("takes two strings")),
            _ => functions::apply(function, value, self.directory, marks.secret)
                .await
                .map_err(|why| wrong(&why)),
        }
    }

    async fn access(&self, access: &Access, at: Position) -> Result<Value> {
        let known = self.graph.find(&access.root).and_then(|it| self.known.values[it].get());
        let (root, marks) =
            known.ok_or_else(|| self.fault(at, format!("{access} has no value")))?;
        let mut marks = marks.clone();
        let value = self.follow(root, &access.path, &mut marks).await;
        Ok(marks.put_on(value.with_context(|| self.fault(at, format!("`{access}`")))?))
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
                    let deployed = Box::pin(self.deployed(resource)).await?;
                    descend(deployed.output(key, self.preview), below, marks)?
                }
            };
        }
        marks.unknown |= value.contains_unknown();
        Ok(value)
    }

    /// One of the program's own resources, or one that a component has handed out.
    pub async fn deployed(&self, resource: &Reference) -> Result<Arc<Deployed>> {
        if let Some(own) = self.known.resources.lock().await.get(&resource.urn) {
            return Ok(own.clone());
        }
        let invocation = Invocation {
            token: "pulumi:pulumi:getResource".to_owned(),
            args: [("urn".to_owned(), resource.urn.as_str().into())].into(),
            ..Invocation::default()
        };
        let state = self.monitor.invoke(invocation).await?.values.remove("state");
        let outputs = state.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        let is_incomplete = resource.id.as_deref() == Some("");
        Ok(Arc::new(Deployed { outputs, is_incomplete, ..Deployed::default() }))
    }

    async fn invoke(&self, call: &Invoke, marks: &mut Marks) -> Result<Value> {
        let blame = |fault| self.document.blame(fault);
        let function = self.packages.function(&call.token).map_err(blame)?;
        let mut invocation = Invocation {
            token: function.token.clone(),
            package: self.packages.spec(&call.token),
            ..Invocation::default()
        };
        if let Some(expr) = &call.arguments {
            match without_nulls(&marks.strip(&self.evaluate(expr).await?)) {
                Value::Object(arguments) => invocation.args = arguments,
                Value::Unknown => {}
                _ => return Err(self.fault(expr.at, "`arguments` takes a map")),
            }
        }
        if let Some(expr) = &call.depends_on {
            invocation.depends_on = self.option("dependsOn", expr).await?.urns()?;
            marks.dependencies.extend(invocation.depends_on.iter().cloned());
        }
        if let Some(expr) = &call.parent {
            let parent = self.option("parent", expr).await?.resource()?;
            let inherited = &self.deployed(&parent).await?.providers;
            invocation.provider = inherited.get(call.token.package()).cloned();
            invocation.parent = Some(parent.urn);
        }
        if let Some(expr) = &call.provider {
            invocation.provider = Some(self.option("provider", expr).await?.provider()?);
        }
        if marks.unknown {
            return Ok(Value::Unknown);
        }

        let failed = || self.fault(call.token.at, format!("`{}` failed", call.token.text));
        let answer = self.monitor.invoke(invocation).await;
        let mut returned = answer.and_then(Returned::accepted).with_context(failed)?;
        marks.unknown |= returned.unknown;
        marks.secret |= returned.values.values().any(Value::contains_secret);
        Ok(marks.strip(&match &call.returned {
            Some(key) => returned.values.remove(key).unwrap_or_default(),
            None if function.spec.returns_single_value() => {
                returned.values.into_values().next().unwrap_or_default()
            }
            None => returned.values.into(),
        }))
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
