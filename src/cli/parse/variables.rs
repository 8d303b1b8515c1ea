//! `PULUMI_OPTION_<FLAG>`: any flag, given by an environment variable.

use std::any::TypeId;

use clap::error::{Error, ErrorKind};
use clap::{Arg, ArgAction};

use super::line::{Line, long_names, takes_value};
use super::missing::refuse_missing;

/// Flags of Pulumi's that plumb lacks, and without which a run would do something else.
const REFUSED: [&str; 2] = ["remote", "override-env"];

pub type Lookup<'f> = &'f dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct VariableFlags {
    /// To go in front of the command's own words.
    pub words: Vec<String>,
    pub variables: Vec<String>,
}

impl VariableFlags {
    /// As in Pulumi, a flag on the command line wins, unless it is a list: then it adds to it.
    pub fn read(line: &Line, lookup: Lookup) -> Result<Self, Error> {
        let value_of = |name: &str| {
            let variable = format!("PULUMI_OPTION_{}", name.to_uppercase().replace('-', "_"));
            let value = lookup(&variable).filter(|value| !value.is_empty())?;
            Some((variable, value))
        };
        if matches!(line.path[..], ["preview" | "up" | "refresh" | "destroy"]) {
            for name in REFUSED {
                if let Some((variable, value)) = value_of(name)
                    && boolean(&value) != Some(false)
                    && let Some(refusal) =
                        refuse_missing(line.command(), &format!("--{name}"), Some(&variable))
                {
                    return Err(refusal);
                }
            }
        }

        let mut found = Self::default();
        for flag in &line.arguments {
            let Some(long) = flag.get_long() else { continue };
            let Some((variable, value)) = long_names(flag).find_map(value_of) else { continue };
            if !is_list(flag) && line.has_flag(flag.get_id().as_str()) {
                continue;
            }
            let words = to_words(flag, long, value).ok_or_else(|| {
                let message =
                    format!("{variable} sets --{long}, so it must be true, false, 1 or 0\n");
                Error::raw(ErrorKind::InvalidValue, message)
            })?;
            found.words.extend(words);
            found.variables.push(variable);
        }
        Ok(found)
    }
}

fn is_list(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

/// `None` if the flag takes a boolean and `value` is none.
fn to_words(flag: &Arg, long: &str, value: String) -> Option<Vec<String>> {
    if !takes_value(flag) {
        return Some(if boolean(&value)? { vec![format!("--{long}")] } else { Vec::new() });
    }
    let values = if is_list(flag) {
        csv_fields(&value).unwrap_or(vec![value])
    } else if flag.get_value_parser().type_id() == TypeId::of::<bool>() {
        vec![boolean(&value)?.to_string()]
    } else {
        vec![value]
    };
    Some(values.iter().map(|value| format!("--{long}={value}")).collect())
}

fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// One record of CSV. `None` if a quote is out of place.
fn csv_fields(record: &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    let mut field = String::new();
    for piece in record.trim_end_matches(['\r', '\n']).split(',') {
        field.push_str(piece);
        if !field.matches('"').count().is_multiple_of(2) {
            field.push(',');
        } else if field.contains('"') {
            fields.push(field.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\""));
            field.clear();
        } else {
            fields.push(std::mem::take(&mut field));
        }
    }
    if field.is_empty() { Some(fields) } else { None }
}
