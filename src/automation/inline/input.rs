//! What a resource or a function can be given.

use futures::future::{BoxFuture, ready};

use super::{Output, Resource};
use crate::model::{PropertyMap, Reference, Result, Value};
use crate::runtime::marks::Marks;

/// Anything that converts to a [`Value`], JSON included; an [`Output`] of such a thing; a
/// [`Resource`]; or a list or map of inputs.
pub struct Input(pub(super) BoxFuture<'static, Result<Value>>);

impl Input {
    pub fn list(items: impl IntoIterator<Item: Into<Input>>) -> Self {
        let items = Vec::from_iter(items.into_iter().map(|item| item.into().0));
        Self(Box::pin(async { futures::future::try_join_all(items).await.map(Value::Array) }))
    }

    pub fn map<K: Into<String>, V: Into<Input>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        let entries = Vec::from_iter(entries.into_iter().map(|(key, it)| (key.into(), it.into())));
        Self(Box::pin(async { resolve_all(entries).await.map(Value::Object) }))
    }
}

pub(super) async fn resolve_all(entries: Vec<(String, Input)>) -> Result<PropertyMap> {
    let mut resolved = PropertyMap::new();
    for (key, input) in entries {
        resolved.insert(key, input.0.await?);
    }
    Ok(resolved)
}

impl<T: Into<Value>> From<T> for Input {
    fn from(value: T) -> Self {
        Self(Box::pin(ready(Ok(value.into()))))
    }
}

impl<T: Into<Value> + Clone + Send + Sync + 'static> From<Output<T>> for Input {
    fn from(output: Output<T>) -> Self {
        Self(Box::pin(async {
            let mut marks = Marks::default();
            let value = output.resolve_into(&mut marks).await?;
            Ok(marks.put_on(value.map_or(Value::Unknown, Into::into)))
        }))
    }
}

impl<T: Into<Value> + Clone + Send + Sync + 'static> From<&Output<T>> for Input {
    fn from(output: &Output<T>) -> Self {
        output.clone().into()
    }
}

impl From<&Resource> for Input {
    fn from(resource: &Resource) -> Self {
        let reference = resource.state.apply(|state| Reference {
            urn: state.urn.clone(),
            id: state.id.clone(),
            package_version: String::new(),
        });
        reference.into()
    }
}
