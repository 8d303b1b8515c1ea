//! `fn::invoke`: calls a provider's function.

use super::evaluate::Evaluator;
use super::expr::Invoke;
use super::types::Type;
use crate::model::{Context, Result, Scrubber, Value};
use crate::provider::Returned;
use crate::runtime::Invocation;
use crate::runtime::marks::{Marks, without_nulls};

impl Evaluator<'_> {
    pub async fn invoke_once(&self, call: &Invoke) -> Result<Value> {
        let address = std::ptr::from_ref(call).addr();
        if let Some(known) = self.invoked.lock().get(&address) {
            return Ok(known.clone());
        }
        let mut marks = Marks::default();
        let value = self.invoke(call, &mut marks).await?;
        let value = marks.put_on(value);
        self.memory.reserve().keep(&value, call.token.at)?;
        self.invoked.lock().insert(address, value.clone());
        Ok(value)
    }

    async fn invoke(&self, call: &Invoke, marks: &mut Marks) -> Result<Value> {
        let function =
            self.packages.function(&call.token).map_err(|fault| self.document.locate(fault))?;
        let mut invocation = Invocation {
            token: function.token.clone(),
            package: self.packages.spec(&call.token),
            ..Invocation::default()
        };
        let mut reserved = self.memory.reserve_for_sending();
        // Arguments go without their marks, as from Pulumi, so the engine cannot know these.
        let secrets = Scrubber::default();
        if let Some(expr) = &call.arguments {
            let wanted = Type::from_spec(&function.schema, &function.spec.inputs);
            let given = self.evaluate_as(expr, &wanted).await?;
            secrets.learn(&given.without_output_values(&mut Vec::new()));
            let arguments = without_nulls(&marks.strip(&given));
            reserved.add(&arguments, expr.at)?;
            match arguments {
                Value::Object(arguments) => invocation.args = arguments,
                Value::Unknown => {}
                _ => return Err(self.document.error(expr.at, "`arguments` takes a map")),
            }
        }
        if let Some(expr) = &call.depends_on {
            invocation.depends_on = self.option("dependsOn", expr).await?.urns()?;
            marks.dependencies.extend(invocation.depends_on.iter().cloned());
        }
        if let Some(expr) = &call.parent {
            let parent = self.option("parent", expr).await?.resource()?;
            let inherited = &self.resources.get(&parent).await?.providers;
            invocation.provider = inherited.get(call.token.package()).cloned();
            invocation.parent = Some(parent.urn);
        }
        if let Some(expr) = &call.provider {
            invocation.provider = Some(self.option("provider", expr).await?.provider()?);
        }
        if marks.unknown {
            return Ok(Value::Unknown);
        }

        let failed = || self.document.error(call.token.at, format!("`{}` failed", call.token.text));
        let answer = self.monitor.invoke(invocation).await;
        let answer =
            answer.and_then(Returned::accepted).map_err(|error| secrets.scrub_error(&error));
        let mut returned = answer.with_context(failed)?;
        marks.unknown |= returned.unknown;
        marks.secret |= returned.values.values().any(Value::contains_secret);
        let result = match &call.returned {
            Some(key) => returned.values.remove(key).unwrap_or_default(),
            None if function.spec.returns_single_value() => {
                returned.values.into_values().next().unwrap_or_default()
            }
            None => returned.values.into(),
        };
        Ok(marks.strip(&result))
    }
}
