//! Records that mean something else in another project's folder.

use std::path::Path;

use crate::model::{Error, Resource, Result, Value};

/// Gives a built-in file or folder its absolute path, so that it stays the same one. `directory` is
/// where its program runs.
pub(super) fn make_absolute(record: &mut Resource, directory: &Path) {
    if relative_input(record) != Some("path") {
        return;
    }
    let Some(absolute) = directory.join(&record.id).to_str().map(str::to_owned) else { return };
    for properties in [&mut record.inputs, &mut record.outputs] {
        if let Some(path) = properties.get_mut("path") {
            let value = Value::from(absolute.as_str());
            *path = if path.is_secret() { Value::secret(value) } else { value };
        }
    }
    record.id = absolute;
}

/// Refuses a record that starts from its project's folder. Its secrets must be open.
pub(super) fn refuse_move(record: &Resource) -> Result<()> {
    let Some(input) = relative_input(record) else { return Ok(()) };
    Err(Error::other(format!(
        "{} cannot move to another project: its `{input}` is relative to the project's folder, so \
         there it would name other files",
        record.urn
    ))
    .with_hint(format_args!(
        "give it an absolute `{input}` and update first; or forget it here with `plumb state \
         delete URN`, and import or declare it in the other project"
    )))
}

fn relative_input(record: &Resource) -> Option<&'static str> {
    let input = match record.type_token.as_str() {
        "plumb:index:File" | "plumb:index:Directory" => "path",
        "plumb:index:Command" | "command:local:Command" => "dir",
        token if token.starts_with("local:") => "filename",
        _ => return None,
    };
    let is_relative = match record.inputs.get(input).map(Value::reveal_deeply) {
        Some(Value::String(path)) => !path.starts_with('/'),
        // A command runs in the project's folder by default, and `delete` runs as it was recorded.
        _ => record.inputs.contains_key("delete"),
    };
    if is_relative { Some(input) } else { None }
}
