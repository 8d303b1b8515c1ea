//! Reads a package's shape from its generated Python SDK, which is all that most projects have of
//! it. The code is regular enough to be read line by line, and none of it is run.

use std::fs;
use std::path::Path;

use super::published::{Properties, Property, Published};
use crate::input::{Limit, read_optional_text, read_text};
use crate::model::{Context, Result};

const MANIFEST: &str = "pulumi-plugin.json";

pub fn read(folder: &Path) -> Result<Published> {
    // A folder without a manifest is no SDK, and is not searched.
    let manifest = read_optional_text(&folder.join(MANIFEST), Limit::WRITTEN)?;
    let Some(manifest) = manifest else { return Ok(Published::default()) };
    let manifest: serde_json::Value = serde_json::from_str(&manifest).context(MANIFEST)?;
    let name = manifest["name"].as_str().unwrap_or_default().to_owned();
    let mut published = Published { name, ..Published::default() };
    read_module(folder, "", &mut published)?;
    Ok(published)
}

fn read_module(folder: &Path, module: &str, published: &mut Published) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())?.flatten() {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        // Output types have everything that input types have. Only a provider's settings have none.
        let is_needed = name.ends_with(".py") && (name != "_inputs.py" || module.is_empty());
        if path.is_dir() {
            read_module(&path, &format!("{module}{name}."), published)?;
        } else if is_needed {
            read_file(&read_text(&path, Limit::GENERATED)?, module, &name, published);
        }
    }
    Ok(())
}

fn read_file(text: &str, module: &str, file_name: &str, published: &mut Published) {
    let mut classes: Vec<(&str, Properties)> = Vec::new();
    let mut resource = None;
    let mut function = None;
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(rest) = line.strip_prefix("class ") {
            classes.push((rest.split(['(', ':']).next().unwrap_or(rest), Properties::new()));
        } else if let Some(renamed) = line.strip_prefix("    @pulumi.getter") {
            let signature =
                lines.find_map(|line| line.strip_prefix("    def ")?.split_once("(self) -> "));
            if let (Some((name, annotation)), Some((_, class))) = (signature, classes.last_mut()) {
                class.insert(
                    between(renamed, '"').unwrap_or(name).to_owned(),
                    property(annotation, module),
                );
            }
        } else if let Some(rest) = line.strip_prefix("        super(")
            && let Some(class) = rest.strip_suffix(", __self__).__init__(")
        {
            resource =
                lines.next().and_then(|line| between(line, '\'')).map(|token| (class, token));
        } else if let Some(rest) = line.strip_prefix("    __ret__ = pulumi.runtime.invoke(") {
            function = between(rest, '\'');
        }
    }

    let class =
        |name: &str| classes.iter().find(|(class, _)| *class == name).map(|(_, p)| p.clone());
    if let Some((name, token)) = resource {
        let inputs = class(&format!("{name}InitArgs")).or_else(|| class(&format!("{name}Args")));
        let mut properties = class(name).unwrap_or_default();
        for output in properties.values_mut() {
            output.optional = false;
        }
        for (key, input) in inputs.unwrap_or_default() {
            let object =
                properties.get(&key).map_or(&input.object, |output| &output.object).clone();
            properties.insert(key, Property { object, ..input });
        }
        if token.contains(':') {
            published.resources.insert(token.to_owned(), properties);
        } else {
            published.settings = properties;
        }
    } else if let Some(token) = function {
        let result = classes.into_iter().find(|(class, _)| class.ends_with("Result"));
        published.functions.insert(token.to_owned(), result.unwrap_or_default().1);
    } else if matches!(file_name, "outputs.py" | "_inputs.py") {
        published
            .objects
            .extend(classes.into_iter().map(|(name, class)| (format!("{module}{name}"), class)));
    }
}

fn between(text: &str, quote: char) -> Option<&str> {
    text.split(quote).nth(1)
}

/// Reads an annotation such as `pulumi.Output[Optional[Sequence['outputs.Rule']]]`.
fn property(annotation: &str, module: &str) -> Property {
    let mut outermost = annotation;
    while let Some(("pulumi.Input" | "pulumi.Output" | "Optional", inner)) =
        outermost.split_once('[')
    {
        outermost = inner;
    }
    let class = between(annotation, '\'').map(|class| class.rsplit('.').next().unwrap_or(class));
    Property {
        list: outermost.starts_with("Sequence["),
        object: class.map(|class| format!("{module}{class}")),
        asset: outermost.contains("pulumi.Asset") || outermost.contains("pulumi.Archive"),
        document: outermost.starts_with("Union[")
            && class.is_some_and(|class| class.ends_with("Args")),
        optional: annotation.contains("Optional["),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(MANIFEST), "{}").unwrap();
        fs::File::create(folder.path().join("box.py")).unwrap().set_len(1 << 31).unwrap();
        let refusal = read(folder.path()).err().unwrap().to_string();
        assert!(refusal.contains("box.py: it is larger than 1024 MiB"), "{refusal}");
    }

    #[test]
    fn a_resource_has_its_inputs_and_outputs_under_their_wire_names() {
        let text = "\
class BoxArgs:
    @pulumi.getter(name=\"accessPolicy\")
    @_utilities.deprecated(\"no\")
    def access_policy(self) -> pulumi.Input[Optional[Union[_builtins.str, 'PolicyArgs']]]:
class Box(pulumi.CustomResource):
        super(Box, __self__).__init__(
            'x:shed/box:Box',
    @pulumi.getter
    def lids(self) -> pulumi.Output[Optional[Sequence['outputs.BoxLid']]]:
";
        let mut published = Published::default();
        read_file(text, "shed.", "box.py", &mut published);
        let found = &published.resources["x:shed/box:Box"];
        let lids =
            Property { list: true, object: Some("shed.BoxLid".into()), ..Property::default() };
        assert_eq!(found["lids"], lids);
        assert!(found["accessPolicy"].document && found["accessPolicy"].optional);
    }
}
