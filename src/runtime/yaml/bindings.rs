//! The value of each name, and the way back from a reference, through variables, to the expression
//! that gives its value.

use std::sync::OnceLock;

use super::expr::{Expr, Form, Function};
use super::graph::Graph;
use super::interpolation::Access;
use super::template::{Body, Template};
use crate::model::{PropertyPath, Segment, Value};
use crate::runtime::marks::Marks;
use crate::yaml::{Document, Node, Position};

/// The last expression on the way.
#[derive(Clone, Copy)]
pub struct Source<'e> {
    pub expr: &'e Expr,
    /// It gives the very value, and not one that the value is a part of.
    pub is_exact: bool,
}

impl<'e> Source<'e> {
    pub fn exact(self) -> Option<&'e Expr> {
        if self.is_exact { Some(self.expr) } else { None }
    }
}

pub struct Bindings<'a> {
    pub document: &'a Document,
    template: &'a Template,
    graph: &'a Graph,
    /// By declaration, with all marks lifted to the top. A resource is a [`Value::Reference`].
    values: Vec<OnceLock<(Value, Marks)>>,
    /// By declaration, once a command has asked.
    uses_outputs: OnceLock<Vec<bool>>,
    /// That of the document, once an error has asked.
    root: OnceLock<Node>,
}

impl<'a> Bindings<'a> {
    pub fn new(document: &'a Document, template: &'a Template, graph: &'a Graph) -> Self {
        let values = template.declarations.iter().map(|_| OnceLock::new()).collect();
        Self {
            document,
            template,
            graph,
            values,
            uses_outputs: OnceLock::new(),
            root: OnceLock::new(),
        }
    }

    pub fn path_to(&self, position: Position) -> PropertyPath {
        self.root.get_or_init(|| self.document.root_again()).path_to(position)
    }

    pub fn set(&self, declaration: usize, value: &Value) {
        let mut marks = Marks::default();
        let plain = marks.strip(value);
        self.values[declaration].get_or_init(|| (plain, marks));
    }

    pub fn get(&self, name: &str) -> Option<&(Value, Marks)> {
        self.values[self.graph.find(name)?].get()
    }

    /// The source of what is at `path` in the value of `expr`.
    pub fn trace<'e>(&'e self, mut expr: &'e Expr, path: &[Segment]) -> Source<'e> {
        let mut ahead = Vec::from_iter(path.iter().rev().cloned());
        while let Some(next) = self.step_back(expr, &mut ahead) {
            expr = next;
        }
        Source { expr, is_exact: ahead.is_empty() }
    }

    /// `None` if the reference names a resource.
    pub fn trace_access<'e>(&'e self, access: &Access) -> Option<Source<'e>> {
        Some(self.trace(self.variable(&access.root)?, &access.path))
    }

    /// `ahead` is the path that is still to be followed, with its next segment last.
    fn step_back<'e>(&'e self, expr: &'e Expr, ahead: &mut Vec<Segment>) -> Option<&'e Expr> {
        let inner = match (&expr.form, ahead.last()) {
            (Form::Access(access), _) => {
                let variable = self.variable(&access.root)?;
                ahead.extend(access.path.iter().rev().cloned());
                return Some(variable);
            }
            (Form::Call(Function::Secret | Function::Unsecret, argument), _) => {
                return Some(argument);
            }
            (Form::Call(Function::Select, argument), _) => {
                let [index, list] = argument.as_pair()?;
                ahead.push(Segment::Index(self.written_index(index)?));
                return Some(list);
            }
            (Form::List(items), Some(Segment::Index(index))) => items.get(*index)?,
            (Form::Map(pairs), Some(Segment::Key(key))) => {
                &pairs.iter().find(|(name, _)| name.as_text() == Some(key))?.1
            }
            _ => return None,
        };
        ahead.pop();
        Some(inner)
    }

    /// An index that is written in the program or in config.
    fn written_index(&self, expr: &Expr) -> Option<usize> {
        let Form::Access(access) = &expr.form else {
            return Some(expr.as_constant()?.as_number()? as usize);
        };
        let (value, _) = self.get(&access.root)?;
        Some(value.as_number()? as usize)
    }

    fn variable(&self, name: &str) -> Option<&Expr> {
        match &self.template.declarations[self.graph.find(name)?].body {
            Body::Variable(expr) => Some(expr),
            Body::Resource(_) => None,
        }
    }

    /// Whether anything in it comes from a resource, another stack or a provider's function.
    pub fn uses_outputs(&self, expr: &Expr) -> bool {
        let by_declaration = self.uses_outputs.get_or_init(|| {
            let mut found = vec![true; self.template.declarations.len()];
            for &index in &self.graph.order {
                if let Body::Variable(expr) = &self.template.declarations[index].body {
                    found[index] = self.uses_any(expr, &found);
                }
            }
            found
        });
        self.uses_any(expr, by_declaration)
    }

    fn uses_any(&self, expr: &Expr, by_declaration: &[bool]) -> bool {
        let mut uses = false;
        expr.walk(&mut |part| {
            uses |= matches!(part.form, Form::Invoke(_) | Form::Call(Function::StackReference, _));
        });
        expr.for_each_name(&mut |name, _| {
            uses |= self.graph.find(name).is_none_or(|index| by_declaration[index]);
        });
        uses
    }

    /// A reference for messages, with what it stands for if that is written elsewhere.
    pub fn name_of(&self, access: &Access) -> String {
        match self.trace_access(access).and_then(Source::exact).map(|source| &source.form) {
            Some(Form::Access(source)) => format!("`{access}`, which is `{source}`,"),
            Some(Form::Call(Function::StackReference, argument)) => {
                let output = argument.as_pair().and_then(|[_, output]| output.as_text());
                format!("`{access}`, the output `{}` of a stack,", output.unwrap_or_default())
            }
            _ => format!("`{access}`"),
        }
    }
}
