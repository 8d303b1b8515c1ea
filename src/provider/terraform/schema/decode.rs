//! From the schema that a provider sends to a tree of types.

use prost::Message;

use super::Kind;
use crate::model::{Context, Result};
use crate::provider::terraform::client::Protocol;
use crate::provider::terraform::values::{Field, Form, Object, Type};
use crate::provider::terraform::wire::{self, Nesting};

/// Its fields are still under Terraform's names.
pub fn decode(name: &str, bytes: &[u8], protocol: Protocol) -> Result<Kind> {
    let schema = wire::Schema::decode(bytes).context("invalid schema")?;
    let mut block = schema.block.unwrap_or_default();
    Ok(Kind {
        name: name.to_owned(),
        version: schema.version,
        auto_name: None,
        description: std::mem::take(&mut block.description),
        deprecated: block.deprecated,
        ty: Type::Object(object(block, protocol)?),
    })
}

fn object(block: wire::Block, protocol: Protocol) -> Result<Object> {
    let attributes = block.attributes.iter().map(|bytes| attribute(bytes, protocol));
    let blocks = block.blocks.into_iter().map(|nested| nested_block(nested, protocol));
    Ok(Object::new(attributes.chain(blocks).collect::<Result<_>>()?))
}

fn attribute(bytes: &[u8], protocol: Protocol) -> Result<Field> {
    let invalid = "invalid attribute in the schema";
    let attribute = wire::Attribute::decode(bytes).context(invalid)?;
    let (nested, write_only) = match protocol {
        Protocol::Five => (None, wire::AttributeTail5::decode(bytes).context(invalid)?.write_only),
        Protocol::Six => {
            let tail = wire::AttributeTail6::decode(bytes).context(invalid)?;
            (tail.nested_type, tail.write_only)
        }
    };
    let (form, ty) = match nested {
        Some(nested) => {
            let fields = nested.attributes.iter().map(|bytes| self::attribute(bytes, protocol));
            (Form::Nested, nest(Object::new(fields.collect::<Result<_>>()?), nested.nesting()))
        }
        None => {
            let mut ty =
                Type::from_json(&serde_json::from_slice(&attribute.r#type).context(invalid)?)?;
            if !attribute.required && !attribute.optional {
                mark_computed(&mut ty);
            }
            (Form::Attribute, ty)
        }
    };
    Ok(Field {
        form,
        required: attribute.required,
        optional: attribute.optional,
        computed: attribute.computed,
        sensitive: attribute.sensitive,
        write_only,
        deprecated: attribute.deprecated,
        description: attribute.description,
        ..Field::new(attribute.name, ty)
    })
}

/// The fields of a plain object have no flags on the wire, so they take their attribute's.
fn mark_computed(ty: &mut Type) {
    for field in ty.object_mut().into_iter().flat_map(|object| &mut object.fields) {
        field.optional = false;
        field.computed = true;
        mark_computed(&mut field.ty);
    }
}

fn nested_block(nested: wire::NestedBlock, protocol: Protocol) -> Result<Field> {
    let nesting = nested.nesting();
    let mut block = nested.block.unwrap_or_default();
    Ok(Field {
        form: if nesting == Nesting::Group { Form::Group } else { Form::Block },
        flattened: nested.max_items == 1 && matches!(nesting, Nesting::List | Nesting::Set),
        required: nested.min_items > 0,
        optional: nested.min_items == 0,
        deprecated: block.deprecated,
        description: std::mem::take(&mut block.description),
        ..Field::new(nested.name, nest(object(block, protocol)?, nesting))
    })
}

fn nest(object: Object, nesting: Nesting) -> Type {
    let object = Type::Object(object);
    match nesting {
        Nesting::List => Type::List(Box::new(object)),
        Nesting::Set => Type::Set(Box::new(object)),
        Nesting::Map => Type::Map(Box::new(object)),
        Nesting::Single | Nesting::Group | Nesting::Unset => object,
    }
}
