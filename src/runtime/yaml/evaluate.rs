//! Gives expressions their values.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::expr::{Expr, Form, Function, Invoke};
use super::functions;
use super::interpolation::{Access, Part, spell};
use super::scope::{Deployed, Scope};
use super::trace::Source;
use super::types::Type;
use super::weight::Scales;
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
        self.give_types(Some(expr), &self.evaluate(expr).await?, wanted)
    }

    /// Evaluates what goes into a larger value.
    async fn part(&self, expr: &Expr, scales: &mut Scales<'_>) -> Result<Value> {
        let value = self.evaluate(expr).await?;
        scales.add(&value, expr.at)?;
        Ok(value)
    }

    async fn text(&self, parts: &[Part], at: Position, marks: &mut Marks) -> Result<Value> {
        let (mut text, mut scales) = (String::new(), self.scales());
        for part in parts {
            match part {
                Part::Text(written) => {
                    scales.add_bytes(written.len(), at)?;
                    text.push_str(written);
                }
                Part::Access(access) => {
                    let spelt = self.spell_access(access, at, marks).await?;
                    scales.add_bytes(spelt.len(), at)?;
                    text.push_str(&spelt);
                }
            }
        }
        Ok(text.into())
    }

    /// How a reference reads inside a string. It is empty while it is unknown.
    pub async fn spell_access(
        &self,
        access: &Access,
        at: Position,
        marks: &mut Marks,
    ) -> Result<String> {
        let value = marks.strip(&self.access(access, at).await?);
        let source = self.trace_access(access).and_then(Source::exact);
        match (&value, source.map(|source| &source.form)) {
            (Value::Unknown, _) => Ok(String::new()),
            (_, Some(Form::Untyped(untyped))) => Ok(untyped.text.clone()),
            (Value::Null, _) => Err(self.missing(access, at)),
            _ => spell(&value).ok_or_else(|| {
                let (name, kind) = (self.name_of(access), value.kind());
                self.fault(at, format!("{name} is {kind}, which cannot be part of a string"))
                    .with_hint("make text of it with fn::toJSON, fn::join or fn::toBase64")
            }),
        }
    }

    fn missing(&self, access: &Access, at: Position) -> Error {
        self.fault(at, format!("{} has no value", self.name_of(access)))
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
        let (mut values, mut scales) = (Vec::with_capacity(items.len()), self.scales());
        for item in items {
            values.push(self.part(item, &mut scales).await?);
        }
        Ok(values.into())
    }

    async fn map(&self, pairs: &[(Expr, Expr)], marks: &mut Marks) -> Result<Value> {
        let (mut map, mut scales) = (PropertyMap::new(), self.scales());
        for (key, item) in pairs {
            let value = self.part(item, &mut scales).await?;
            let name =
                self.give_types(Some(key), &self.part(key, &mut scales).await?, &Type::String);
            match marks.strip(&name?) {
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
        let mut scales = self.scales();
        let mut value = marks.strip(&self.part(argument, &mut scales).await?);
        if let Some(wanted) = functions::argument_type(function, argument.at) {
            value = self.give_types(Some(argument), &value, &wanted)?;
        }
        match function {
            Function::Secret => marks.secret = true,
            Function::Unsecret => marks.secret = false,
            _ => {}
        }
        if marks.unknown {
            return Ok(Value::Unknown);
        }
        self.scales().add_bytes(functions::predict_weight(function, &value), argument.at)?;
        let wrong = |why: &str| self.fault(argument.at, format!("`{}` {why}", function.name()));
        match (function, value.as_array()) {
            (Function::StackReference, Some([Value::String(stack), Value::String(output)])) => {
                let reference = self.read_stack(stack).await?;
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
            Function::ReadFile | Function::FileBase64 => Some(self.known.reading.lock().await),
            _ => None,
        };
        functions::apply(function, argument, self.directory, is_secret).await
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

    async fn invoke_once(&self, call: &Invoke) -> Result<Value> {
        let address = std::ptr::from_ref(call).addr();
        if let Some(known) = self.known.invoked.lock().await.get(&address) {
            return Ok(known.clone());
        }
        let mut marks = Marks::default();
        let value = self.invoke(call, &mut marks).await?;
        let value = marks.put_on(value);
        let mut scales = self.scales();
        scales.add(&value, call.token.at)?;
        scales.keep();
        self.known.invoked.lock().await.insert(address, value.clone());
        Ok(value)
    }

    async fn invoke(&self, call: &Invoke, marks: &mut Marks) -> Result<Value> {
        let blame = |fault| self.document.blame(fault);
        let function = self.packages.function(&call.token).map_err(blame)?;
        let mut invocation = Invocation {
            token: function.token.clone(),
            package: self.packages.spec(&call.token),
            ..Invocation::default()
        };
        let mut scales = self.scales_for_sending();
        if let Some(expr) = &call.arguments {
            let wanted = Type::from_spec(&function.schema, &function.spec.inputs);
            let arguments = without_nulls(&marks.strip(&self.evaluate_as(expr, &wanted).await?));
            scales.add(&arguments, expr.at)?;
            match arguments {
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
