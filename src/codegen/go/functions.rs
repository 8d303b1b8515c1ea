//! Functions and the methods of resources, in Go.

use super::file::File;
use super::spelling::{RESERVED, Use, fields};
use crate::codegen::emit;
use crate::codegen::names::{Scope, quoted, title, uncapitalized};
use crate::codegen::schema::{Docs, Function, Property, Returns};

const OPTIONS: &str = "opts ...pulumi.InvokeOption";

pub fn function(file: &mut File<'_>, function: &Function) {
    let name = file.names.function(&function.name);
    let token = quoted(&function.name.token);
    let structs = [format!("{name}Args"), format!("{name}OutputArgs")];
    file.arguments([&structs[0], &structs[1]], &Docs::default(), &function.inputs);
    let (value, output) = match &function.returns {
        Returns::Nothing => ("struct{}".to_owned(), String::new()),
        Returns::Properties(properties) => result(file, &format!("{name}Result"), properties),
        Returns::Value(ty) => {
            let mut spelled = |used| file.types().annotation(ty, true, used);
            (spelled(Use::Plain), spelled(Use::Output))
        }
    };
    let is_wrapped = function.returns.is_wrapped();
    if function.is_plain {
        let (parameters, given) = parameters(file, function, &structs[0], Use::Plain);
        let (returned, body) = match &function.returns {
            Returns::Nothing => {
                let call = format!("internal.Invoke[{value}](ctx, {token}, {given}, opts)");
                ("error".to_owned(), format!("_, err := {call}\n\treturn err"))
            }
            _ => {
                let (star, call) = if is_wrapped { ("", "InvokeSingle") } else { ("*", "Invoke") };
                let call = format!("internal.{call}[{value}](ctx, {token}, {given}, opts)");
                (format!("({star}{value}, error)"), format!("return {call}"))
            }
        };
        file.describe(&function.docs);
        emit!(file.code, "func {name}(ctx *pulumi.Context, {parameters}{OPTIONS}) {returned} {{");
        emit!(file.code, "\t{body}\n}}");
    }
    if !output.is_empty() {
        let (parameters, given) = parameters(file, function, &structs[1], Use::Input);
        let call = if is_wrapped {
            format!("InvokeSingleOutput[{value}, ")
        } else {
            "InvokeOutput[".into()
        };
        file.describe(&function.docs);
        emit!(
            file.code,
            "func {name}Output(ctx *pulumi.Context, {parameters}{OPTIONS}) {output} {{"
        );
        emit!(file.code, "\treturn internal.{call}{output}](ctx, {token}, {given}, opts)\n}}");
    }
}

/// Declares the struct of a result and its output, and returns their names.
fn result(file: &mut File<'_>, name: &str, properties: &[Property]) -> (String, String) {
    let output = format!("{name}Output");
    file.code.push('\n');
    file.structure(name, None, properties, Use::Plain);
    file.output(&output, name);
    file.accessors([&output, name], properties, Use::Plain);
    (name.to_owned(), output)
}

/// A function's own parameters, each followed by a comma, and an expression for its `arguments`.
fn parameters(
    file: &mut File<'_>,
    function: &Function,
    arguments: &str,
    used: Use,
) -> (String, String) {
    let (parameters, given) = if function.is_positional {
        let mut scope = Scope::reserving(RESERVED.split_whitespace());
        let (mut parameters, mut values) = (String::new(), Vec::new());
        for (field, input) in fields(&function.inputs) {
            let name = scope.claim_one(uncapitalized(&field));
            parameters.push_str(&format!("{name} {}, ", file.types().of_property(input, used)));
            values.push(format!("{field}: {name}"));
        }
        (parameters, format!("{arguments}{{{}}}", values.join(", ")))
    } else if used == Use::Plain {
        (format!("args *{arguments}, "), "internal.OrZero(args)".to_owned())
    } else {
        (format!("args {arguments}, "), "args".to_owned())
    };
    (parameters, with_defaults(file, function, given))
}

fn with_defaults(file: &File<'_>, function: &Function, given: String) -> String {
    if file.package.has_defaults(&function.inputs) {
        return format!("*internal.PointerTo({given}).Defaults()");
    }
    given
}

pub fn method(file: &mut File<'_>, owner: &str, own_name: &str, function: &Function) {
    let (name, token) = (title(own_name), quoted(&function.name.token));
    let stem = format!("{owner}{name}");
    let (mut parameter, mut given) = (String::new(), "nil".to_owned());
    if !function.inputs.is_empty() {
        let structs = [format!("plain{stem}Args"), format!("{stem}Args")];
        file.arguments([&structs[0], &structs[1]], &Docs::default(), &function.inputs);
        parameter = format!(", args *{stem}Args");
        given = with_defaults(file, function, "internal.OrZero(args)".to_owned());
    }
    let arguments = format!("(ctx, {token}, {given}, r)");
    let wrapper;
    let (properties, is_lifted) = match &function.returns {
        Returns::Value(ty) if function.is_plain => {
            wrapper = [Property::required(Returns::WRAPPER, ty.clone())];
            (&wrapper[..], true)
        }
        other => (other.properties(), function.name.package.go.lifts_single_results),
    };
    let (returned, body) = match &function.returns {
        Returns::Nothing => {
            let call = format!("internal.Call[pulumi.AnyOutput]{arguments}");
            ("error".to_owned(), format!("_, err := {call}\n\treturn err"))
        }
        Returns::Value(ty) if properties.is_empty() => {
            let output = file.types().annotation(ty, true, Use::Output);
            let call = if function.returns.is_wrapped() { "CallSingle" } else { "Call" };
            (format!("({output}, error)"), format!("return internal.{call}[{output}]{arguments}"))
        }
        _ => {
            let (value, output) = result(file, &format!("{stem}Result"), properties);
            let (whole, call, used, access) = if function.is_plain {
                (
                    &value,
                    format!("internal.CallPlain[{value}, {output}]{arguments}"),
                    Use::Plain,
                    "",
                )
            } else {
                (&output, format!("internal.Call[{output}]{arguments}"), Use::Output, "()")
            };
            match &fields(properties)[..] {
                [(field, only)] if is_lifted => {
                    let ty = file.types().of_property(only, used);
                    let check = format!("if err != nil {{\n\t\treturn *new({ty}), err\n\t}}");
                    let body =
                        format!("out, err := {call}\n\t{check}\n\treturn out.{field}{access}, nil");
                    (format!("({ty}, error)"), body)
                }
                _ => (format!("({whole}, error)"), format!("return {call}")),
            }
        }
    };
    file.describe(&function.docs);
    emit!(file.code, "func (r *{owner}) {name}(ctx *pulumi.Context{parameter}) {returned} {{");
    emit!(file.code, "\t{body}\n}}");
}
