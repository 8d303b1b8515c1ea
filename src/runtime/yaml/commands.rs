//! Keeps what resources, stacks and functions put into a built-in command from becoming its code.

use super::bindings::Bindings;
use super::evaluate::Evaluator;
use super::expr::{Expr, Form, Function};
use super::interpolation::{Access, Part, to_text};
use super::memory::MemoryBudget;
use super::shell::{self, Piece};
use super::types::Type;
use crate::model::{Error, PropertyMap, PropertyPath, Result, Segment, Value};
use crate::runtime::marks::Marks;
use crate::yaml::Position;

pub const COMMAND: &str = "plumb:index:Command";
const SCRIPTS: [&str; 3] = ["create", "update", "delete"];

/// A part of a script that is yet to be split into pieces.
enum Pending<'e> {
    Expr(&'e Expr),
    Access(&'e Access, Position),
    Piece(Piece),
}

pub struct ScriptQuoter<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub bindings: &'a Bindings<'a>,
    pub memory: &'a MemoryBudget<'a>,
}

impl ScriptQuoter<'_> {
    /// `properties` gave the `inputs`.
    pub async fn quote_outputs(&self, properties: &Expr, inputs: &mut PropertyMap) -> Result<()> {
        let interpreter = inputs.get("interpreter").map(|it| Marks::default().strip(it));
        let words = interpreter.as_ref().and_then(Value::as_array).unwrap_or_default();
        // An argument of the interpreter may be code in any language.
        for (index, word) in words.iter().enumerate().skip(1) {
            let path = PropertyPath::key("interpreter").child(Segment::Index(index));
            let pieces = self.pieces_at(properties, &path, word).await?;
            shell::unquoted(&pieces).map_err(|why| self.refusal(properties, &path, why))?;
        }
        let words = Vec::from_iter(words.iter().map(|word| word.as_str().unwrap_or_default()));
        let is_shell = interpreter.is_none() || shell::is_shell(&words);

        for name in SCRIPTS {
            let Some(input) = inputs.get_mut(name) else { continue };
            let path = PropertyPath::key(name);
            let mut marks = Marks::default();
            let value = marks.strip(input);
            let pieces = self.pieces_at(properties, &path, &value).await?;
            if pieces.is_empty() {
                continue;
            }
            let script = if is_shell { shell::quoted(&pieces) } else { shell::unquoted(&pieces) };
            let script = script.map_err(|why| self.refusal(properties, &path, why))?;
            *input = marks.put_on(script.into());
        }
        Ok(())
    }

    fn refusal(&self, properties: &Expr, path: &PropertyPath, place: &str) -> Error {
        let message =
            format!("`{path}` has an output that could become code, as it stands {place}");
        self.bindings
            .document
            .error(self.bindings.trace(properties, &path.0).expr.at, message)
            .with_hint("hand it over in `environment` or `stdin`")
    }

    /// The pieces of an input's `value`. There are none unless it is text with outputs in it.
    async fn pieces_at(
        &self,
        properties: &Expr,
        path: &PropertyPath,
        value: &Value,
    ) -> Result<Vec<Piece>> {
        let source = self.bindings.trace(properties, &path.0);
        let Some(text) = value.as_str() else { return Ok(Vec::new()) };
        if !self.bindings.uses_outputs(source.expr) {
            return Ok(Vec::new());
        }
        if !source.is_exact {
            return Ok(vec![Piece::Output(text.to_owned())]);
        }
        let mut pieces = Vec::new();
        let mut pending = vec![Pending::Expr(source.expr)];
        // Empty pieces add nothing to the text, so its size does not bound their number.
        let mut reserved = self.memory.reserve();
        while let Some(next) = pending.pop() {
            reserved.add_bytes(size_of::<Pending<'_>>(), source.expr.at)?;
            match next {
                Pending::Expr(expr) => pending.extend(self.split(expr).await?.into_iter().rev()),
                Pending::Access(access, at) => pending.push(self.look_up(access, at).await?),
                Pending::Piece(piece) => pieces.push(piece),
            }
        }
        Ok(pieces)
    }

    async fn look_up<'e>(&'e self, access: &Access, at: Position) -> Result<Pending<'e>> {
        let source = self.bindings.trace_access(access);
        if let Some(expr) = source.and_then(|source| source.exact()) {
            return Ok(Pending::Expr(expr));
        }
        let text = self.evaluator.access_text(access, at, &mut Marks::default()).await?;
        Ok(piece(text, source.is_none_or(|source| self.bindings.uses_outputs(source.expr))))
    }

    /// Interpolation and `fn::join` keep their parts apart. Anything else makes one piece.
    async fn split<'e>(&'e self, expr: &'e Expr) -> Result<Vec<Pending<'e>>> {
        let source = self.bindings.trace(expr, &[]);
        let is_output = self.bindings.uses_outputs(source.expr);
        match source.exact().map(|exact| &exact.form) {
            Some(Form::Text(parts)) if is_output => {
                let pending = |part: &'e Part| match part {
                    Part::Text(text) => piece(text.clone(), false),
                    Part::Access(access) => Pending::Access(access, source.expr.at),
                };
                return Ok(parts.iter().map(pending).collect());
            }
            Some(Form::Call(Function::Join, argument)) if is_output => {
                if let Some([separator, list]) = argument.as_pair() {
                    return self.split_join(separator, list).await;
                }
            }
            _ => {}
        }
        let value = self.plain_value(expr, &Type::String).await?;
        Ok(vec![piece(to_text(&value).unwrap_or_default(), is_output)])
    }

    async fn split_join<'e>(
        &'e self,
        separator: &'e Expr,
        list: &'e Expr,
    ) -> Result<Vec<Pending<'e>>> {
        let source = self.bindings.trace(list, &[]);
        let items: Vec<_> = match source.exact().map(|exact| &exact.form) {
            Some(Form::List(items)) => items.iter().map(Pending::Expr).collect(),
            _ => {
                let is_output = self.bindings.uses_outputs(source.expr);
                let values = self.plain_value(list, &Type::Any).await?;
                let values = values.as_array().unwrap_or_default().iter();
                values.map(|item| piece(to_text(item).unwrap_or_default(), is_output)).collect()
            }
        };
        Ok(items.into_iter().flat_map(|item| [Pending::Expr(separator), item]).skip(1).collect())
    }

    async fn plain_value(&self, expr: &Expr, wanted: &Type) -> Result<Value> {
        Ok(Marks::default().strip(&self.evaluator.evaluate_as(expr, wanted).await?))
    }
}

fn piece<'e>(text: String, is_output: bool) -> Pending<'e> {
    Pending::Piece(if is_output { Piece::Output(text) } else { Piece::Code(text) })
}
