//! A function that a provider defines, such as `arn_parse`, in the shape of a Pulumi function.

use super::Kind;
use super::names::{camel, first_free, name_fields};
use crate::model::{Context, Result};
use crate::provider::terraform::values::{Field, Object, Type};
use crate::provider::terraform::wire;

pub struct Signature {
    /// One field for each parameter. A variadic one is a list.
    pub arguments: Kind,
    /// The fields of `arguments`, in the order of the call.
    pub order: Vec<String>,
    pub is_variadic: bool,
    /// A Pulumi function returns an object, so any other value is under [`Self::RESULT`].
    pub result: Kind,
    pub is_wrapped: bool,
}

impl Signature {
    pub const RESULT: &str = "result";

    pub fn token(package: &str, name: &str) -> String {
        format!("{package}:index/{0}:{0}", camel(name))
    }

    pub fn decode(name: &str, function: &wire::Function) -> Result<Self> {
        let kind = |fields| Kind {
            name: name.to_owned(),
            version: 0,
            ty: Type::Object(fields),
            auto_name: None,
            description: description_of(function).to_owned(),
            deprecated: !function.deprecation.is_empty(),
        };
        let parameters = parameters(function)?;
        let order = parameters.iter().map(|field| field.name.clone()).collect();

        let returned = type_of(function.result.as_ref().map_or(&[], |result| &result.r#type))?;
        let is_wrapped = !matches!(returned, Type::Object(_));
        let mut result = match returned {
            Type::Object(object) => object,
            other => Object::new(vec![Field::new(Self::RESULT, other)]),
        };
        name_fields(&mut result, None);
        for field in &mut result.fields {
            field.required = true;
            if is_wrapped {
                Self::RESULT.clone_into(&mut field.property);
            }
        }
        Ok(Self {
            arguments: kind(Object::new(parameters)),
            order,
            is_variadic: function.variadic.is_some(),
            result: kind(result),
            is_wrapped,
        })
    }
}

fn description_of(function: &wire::Function) -> &str {
    if function.description.is_empty() { &function.summary } else { &function.description }
}

fn type_of(notation: &[u8]) -> Result<Type> {
    Type::from_json(&serde_json::from_slice(notation).context("invalid function in the schema")?)
}

/// Parameters need no names in Terraform, nor different ones.
fn parameters(function: &wire::Function) -> Result<Vec<Field>> {
    let mut fields: Vec<Field> = Vec::new();
    for (index, parameter) in function.parameters.iter().chain(&function.variadic).enumerate() {
        let is_variadic = index == function.parameters.len();
        let wanted = match parameter.name.as_str() {
            "" => format!("arg{}", index + 1),
            name => camel(name),
        };
        let name = first_free(&wanted, "", |name| fields.iter().all(|field| field.name != name));
        let mut ty = type_of(&parameter.r#type)?;
        if let Some(object) = ty.object_mut() {
            name_fields(object, None);
        }
        let required = !is_variadic && !parameter.allows_null;
        fields.push(Field {
            required,
            optional: !required,
            description: parameter.description.clone(),
            ..Field::new(name, if is_variadic { Type::List(Box::new(ty)) } else { ty })
        });
    }
    Ok(fields)
}
