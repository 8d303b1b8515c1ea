//! Functions and the methods of resources, in Python.

use super::file::{File, with_default};
use super::spelling::{Use, named, parameter, unreserved};
use crate::codegen::emit;
use crate::codegen::names::{quoted, snake, title};
use crate::codegen::schema::{Docs, Function, Kind, Property, Returns};

/// Returns the names that it defines.
pub fn function(file: &mut File<'_>, function: &Function, name: &str) -> Vec<String> {
    let mut defined = Vec::new();
    let result = format!("{}Result", function.name.member);
    let (plain, later) = match &function.returns {
        Returns::Nothing => ("None".to_owned(), "None".to_owned()),
        Returns::Value(ty) => {
            let annotation = file.types.annotation(ty, Use::Output);
            (annotation.clone(), annotation)
        }
        Returns::Properties(properties) => {
            file.output_class(&result, &Docs::default(), properties);
            emit!(file.code, "\n\nclass Awaitable{result}({result}):");
            emit!(file.code, "    def __await__(self) -> _typing.Generator[None, None, {result}]:");
            emit!(file.code, "        return _support.ready({result}, self)");
            defined.extend([result.clone(), format!("Awaitable{result}")]);
            (format!("Awaitable{result}"), result)
        }
    };
    let inputs: Vec<_> = named(&function.inputs)
        .into_iter()
        .map(|(name, input)| (parameter(&name), input))
        .collect();
    let given = arguments(file, &inputs);
    let token = quoted(&function.name.token);
    let single = if function.returns.is_wrapped() { "_single" } else { "" };
    let both = "_typing.Union[_pulumi.InvokeOptions, _pulumi.InvokeOutputOptions]";
    for (suffix, used, options, value, returned) in [
        ("", Use::Plain, "_pulumi.InvokeOptions", &plain, plain.clone()),
        ("_output", Use::Given, both, &later, format!("_pulumi.Output[{later}]")),
    ] {
        if used == Use::Plain && !function.is_plain {
            continue;
        }
        emit!(file.code, "\n\ndef {name}{suffix}(");
        for (name, input) in &inputs {
            let annotation = file.types.optional(&input.ty, used);
            emit!(file.code, "    {name}: {annotation} = None,");
        }
        emit!(file.code, "    opts: _typing.Optional[{options}] = None,\n) -> {returned}:");
        file.docstring("    ", &function.docs, &inputs);
        let decoded_as = if function.returns.is_wrapped() { "None" } else { value };
        emit!(
            file.code,
            "    return _support.invoke{suffix}{single}({token}, {given}, opts, {decoded_as})"
        );
        defined.push(format!("{name}{suffix}"));
    }
    defined
}

/// Continues the class `owner`.
pub fn method(file: &mut File<'_>, owner: &str, name: &str, function: &Function) {
    let result = format!("{}Result", title(name));
    let wrapper;
    let properties = match &function.returns {
        Returns::Value(ty) => {
            wrapper = [Property::required(Returns::WRAPPER, ty.clone())];
            &wrapper[..]
        }
        other => other.properties(),
    };
    let lifts = function.name.package.python.lifts_single_results;
    let lifted = match (&function.returns, &named(properties)[..]) {
        (Returns::Value(_), [(name, only)]) => Some((name.clone(), *only)),
        (_, [(name, only)]) if lifts => Some((name.clone(), *only)),
        _ => None,
    };
    let mut class = "None".to_owned();
    if !properties.is_empty() {
        file.nested(|file| file.output_class(&result, &Docs::default(), properties));
        class = format!("{owner}.{result}");
    }
    let value = match &lifted {
        Some((_, only)) => file.types.of_property(only, Use::Output),
        None => class.clone(),
    };
    let is_output = !function.is_plain && !properties.is_empty();
    let returned = if is_output { format!("_pulumi.Output[{value}]") } else { value };

    let inputs = named(&function.inputs);
    let given = arguments(file, &inputs);
    emit!(file.code, "\n    def {}(\n        __self__,", unreserved(snake(name)));
    file.keywords(&inputs, Use::Given);
    emit!(file.code, "    ) -> {returned}:");
    file.docstring("        ", &function.docs, &inputs);
    let token = quoted(&function.name.token);
    let call = match (&function.returns, function.is_plain) {
        (Returns::Value(_), false) if function.returns.is_wrapped() => {
            return emit!(
                file.code,
                "        return _support.call_single({token}, {given}, __self__)"
            );
        }
        (_, true) => format!("_support.call_plain({token}, {given}, __self__, {class})"),
        (_, false) => format!("_support.call({token}, {given}, __self__, {class})"),
    };
    match lifted {
        _ if properties.is_empty() => emit!(file.code, "        {call}"),
        Some((only, _)) if function.is_plain => emit!(file.code, "        return {call}.{only}"),
        Some((only, _)) => emit!(file.code, "        return {call}.apply(lambda it: it.{only})"),
        None => emit!(file.code, "        return {call}"),
    }
}

/// A dictionary of the parameters, by their names in the schema.
fn arguments(file: &mut File<'_>, inputs: &[(String, &Property)]) -> String {
    let mut entries = Vec::new();
    for (name, input) in inputs {
        let mut value = with_default(name, input);
        // Pulumi renames the keys of a dictionary only inside an object of a known class.
        let levels: Vec<_> = std::iter::successors(Some(&input.ty), |ty| ty.item()).collect();
        if let Some(Kind::Object(object)) = levels.last().map(|ty| &ty.kind) {
            let class = file.types.input_class(object);
            value = format!("_support.as_objects({value}, {class}, {})", levels.len() - 1);
        }
        entries.push(format!("{}: {value}", quoted(&input.name)));
    }
    format!("{{{}}}", entries.join(", "))
}
