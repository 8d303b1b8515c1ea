//! A create that fails because its object is there already.

use crate::model::Step;

/// What clouds and providers say then, in lower case and without spaces.
const SIGNS: [&str; 8] = [
    "alreadyexist",
    "existsalready",
    "alreadyownedbyyou",
    "alreadyinuse",
    ".duplicate",
    "duplicatename",
    "resourceinuseexception",
    "queuenameexists",
];
/// The inputs that most often are the ID too.
const NAMES: [&str; 7] =
    ["bucket", "identifier", "clusterIdentifier", "functionName", "name", "path", "filename"];

/// No protocol has a code for it, so this goes by the message.
pub fn says_it_exists(message: &str) -> bool {
    let squeezed = message.to_lowercase().replace([' ', '_'], "");
    SIGNS.iter().any(|sign| squeezed.contains(sign))
}

/// A guess at the ID of the object that a create would make.
pub fn existing_id(step: &Step) -> Option<&str> {
    NAMES.iter().find_map(|name| step.new.as_ref()?.inputs.get(name)?.as_str())
}
