//! The built-in functions that compute a plain value from a plain value.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use ring::digest;
use unicode_segmentation::UnicodeSegmentation;

use super::expr::Function;
use super::memory::{LARGEST, text_size};
use super::types::{Type, Written};
use crate::input::{self, Limit};
use crate::model::{Archive, ArchiveSource, Asset, AssetSource, Error, Result, Value};
use crate::yaml::Position;
use crate::{asset, blocking, json};

/// `None` for a function that hands its argument, or a part of it, on as it is.
pub fn argument_type(function: Function, at: Position) -> Option<Type> {
    use Function::*;
    let pair = |types: [Type; 2]| {
        Type::Items(types.map(|found| Written { at, found, constant: None }).into())
    };
    match function {
        Secret | Unsecret | Select | SingleOrNone | Length => None,
        ToJson | AssetArchive | ResourceName | ResourceType => Some(Type::Any),
        Join => Some(pair([Type::String, Type::List(Type::String.into())])),
        Split | StackReference => Some(pair([Type::String, Type::String])),
        _ => Some(Type::String),
    }
}

/// The memory that the result will take, for a function that can make it larger than its argument.
/// Counting stops once it is past [`LARGEST`].
pub fn predict_size(function: Function, argument: &Value) -> usize {
    let length = |value: &Value| bytes(value).map_or(0, <[u8]>::len);
    match (function, argument.as_array()) {
        (Function::Split, Some([Value::String(separator), Value::String(whole)])) => {
            let mut size = 0;
            for part in whole.split(separator.as_str()) {
                size += text_size(part.len());
                if size > LARGEST {
                    break;
                }
            }
            size
        }
        (Function::Join, Some([separator, Value::Array(items)])) => {
            let separators = length(separator).saturating_mul(items.len().saturating_sub(1));
            text_size(separators.saturating_add(items.iter().map(length).sum()))
        }
        (Function::ToBase64, _) => text_size(length(argument).div_ceil(3) * 4),
        (Function::ToJson, _) => text_size(json_length(argument)),
        _ => 0,
    }
}

fn json_length(value: &Value) -> usize {
    let quoted = |text: &str| json::measure_text(text, true).0 + 2;
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => 2 + items.iter().map(|it| json_length(it) + 1).sum::<usize>(),
        Value::Object(map) => {
            2 + map.iter().map(|(key, it)| quoted(key) + json_length(it) + 2).sum::<usize>()
        }
        // No number is longer.
        _ => 25,
    }
}

/// An error continues a sentence that starts with the function's name. `is_secret` keeps a path
/// out of it.
pub async fn apply(
    function: Function,
    argument: Value,
    directory: &Path,
    is_secret: bool,
) -> Result<Value, String> {
    use Function::*;
    let asset = |source| Asset { hash: None, source: Some(source) }.into();
    let archive = |source| Archive { hash: None, source: Some(source) }.into();
    let path = || text(&argument).map(|name| directory.join(name));
    let content = |path: &Path| input::read(path, Limit::VALUE);
    Ok(match (function, argument.as_array()) {
        (Secret | Unsecret | StackReference, _) => argument.clone(),
        (Join, Some([separator, items])) => join(separator, list(items)?)?.into(),
        (Split, Some([separator, whole])) => match (text(separator)?, text(whole)?) {
            ("", whole) => Vec::from_iter(whole.chars().map(|it| it.to_string().into())).into(),
            (separator, whole) => Vec::from_iter(whole.split(separator).map(Value::from)).into(),
        },
        (Select, Some([index, items])) => {
            let items = list(items)?;
            let index = index.as_number().filter(|it| *it >= 0.0 && it.fract() == 0.0);
            let index = index.ok_or("takes an index that is a whole number, from 0")?;
            let beyond = || format!("has an index beyond its list of {}", items.len());
            items.get(index as usize).ok_or_else(beyond)?.clone()
        }
        (Join | Split | Select, _) => return Err(wrong("a list of two values", &argument)),
        (SingleOrNone, _) => match list(&argument)? {
            [] => Value::Null,
            [only] => only.clone(),
            many => return Err(format!("takes at most one item, not {}", many.len())),
        },
        (Length, _) => {
            let length = match &argument {
                Value::Array(items) => items.len(),
                Value::Object(map) => map.len(),
                Value::String(text) => text.graphemes(true).count(),
                other => return Err(wrong("a list, a map or a string", other)),
            };
            Value::Number(length as f64)
        }
        (ToJson, _) => to_json(&argument)?.into(),
        (ToBase64, _) => BASE64_STANDARD.encode(bytes(&argument)?).into(),
        (FromBase64, _) => {
            let decoded = BASE64_STANDARD.decode(text(&argument)?.replace(['\r', '\n'], ""));
            let decoded = decoded.map_err(|_| "takes base64, which this is not")?;
            String::from_utf8(decoded).map_err(|_| "gives bytes that are not UTF-8")?.into()
        }
        (Sha1, _) => {
            hex::encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes(&argument)?)).into()
        }
        (ReadFile, _) => String::from_utf8(read(path()?, content, is_secret).await?)
            .map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::String),
        (FileBase64, _) => BASE64_STANDARD.encode(read(path()?, content, is_secret).await?).into(),
        (FileBase64Sha256, _) => {
            BASE64_STANDARD.encode(read(path()?, hash, is_secret).await?).into()
        }
        (StringAsset, _) => asset(AssetSource::Text(text(&argument)?.to_owned())),
        (FileAsset, _) => asset(AssetSource::Path(location(&argument)?)),
        (RemoteAsset, _) => asset(AssetSource::Uri(location(&argument)?)),
        (FileArchive, _) => archive(ArchiveSource::Path(location(&argument)?)),
        (RemoteArchive, _) => archive(ArchiveSource::Uri(location(&argument)?)),
        (AssetArchive, _) => {
            let members = argument.as_object().ok_or_else(|| wrong("a map", &argument))?;
            let is_member = |it: &&Value| matches!(it, Value::Asset(_) | Value::Archive(_));
            if let Some(other) = members.values().find(|member| !is_member(member)) {
                return Err(wrong("assets and archives", other));
            }
            archive(ArchiveSource::Members(members.clone()))
        }
        (ResourceName | ResourceType, _) => match &argument {
            Value::Reference(resource) if function == ResourceName => resource.urn.name().into(),
            Value::Reference(resource) => resource.urn.type_token().into(),
            other => return Err(wrong("a resource", other)),
        },
    })
}

fn hash(path: &Path) -> Result<Vec<u8>> {
    let digits = input::scan(path, Limit::GENERATED, |content| asset::sha256(content))?;
    hex::decode(digits).map_err(Error::other)
}

async fn read(
    path: PathBuf,
    reader: fn(&Path) -> Result<Vec<u8>>,
    is_secret: bool,
) -> Result<Vec<u8>, String> {
    let name = path.display().to_string();
    blocking::run(move || reader(&path)).await.map_err(|error| {
        if is_secret { error.message().replace(&name, "its file") } else { error.to_string() }
    })
}

fn join(separator: &Value, items: &[Value]) -> Result<String, String> {
    let separator = if separator.is_null() { "" } else { text(separator)? };
    Ok(items.iter().map(text).collect::<Result<Vec<_>, _>>()?.join(separator))
}

fn wrong(wanted: &str, found: &Value) -> String {
    format!("takes {wanted}, not {}", found.kind())
}

fn text(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| wrong("a string", value))
}

fn location(value: &Value) -> Result<String, String> {
    match text(value)? {
        "" => Err("takes a string that is not empty".to_owned()),
        location => Ok(location.to_owned()),
    }
}

fn bytes(value: &Value) -> Result<&[u8], String> {
    if let Value::Bytes(bytes) = value { Ok(bytes) } else { text(value).map(str::as_bytes) }
}

fn list(value: &Value) -> Result<&[Value], String> {
    value.as_array().ok_or_else(|| wrong("a list", value))
}

/// The text is an input of some resource, so it is the text that Go would write.
fn to_json(value: &Value) -> Result<String, String> {
    let quoted = |text: &str| crate::model::go_json(&text).map_err(|error| error.to_string());
    Ok(match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) if !number.is_finite() => return Err("takes finite numbers".into()),
        Value::Number(number) if number.abs() >= 1e21 => format!("{number:e}").replace('e', "e+"),
        Value::Number(number) if number.abs() < 1e-6 && *number != 0.0 => format!("{number:e}"),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text)?,
        Value::Array(items) => {
            format!("[{}]", items.iter().map(to_json).collect::<Result<Vec<_>, _>>()?.join(","))
        }
        Value::Object(map) => {
            let entries =
                map.iter().map(|(key, it)| Ok(format!("{}:{}", quoted(key)?, to_json(it)?)));
            format!("{{{}}}", entries.collect::<Result<Vec<_>, String>>()?.join(","))
        }
        other => return Err(wrong("what JSON can hold", other)),
    })
}
