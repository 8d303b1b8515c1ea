//! Tells what an expression is, and finds declarations and variables.

use super::Script;
use super::tokens::{Kind, Language, Token, bracketed, items, outermost};
use crate::model::Value;
use crate::rewrite::Declaration;

pub enum Expression<'t> {
    Plain(Value),
    /// In braces, or as a call's keyword arguments. Each of these has its brackets.
    Map(&'t [Token]),
    List(&'t [Token]),
    /// `json.dumps` or `JSON.stringify` of this.
    Json(&'t [Token]),
    Variable(&'t str),
    /// Reads the config key of this name.
    Config(&'t str),
    Other,
}

pub struct Entry<'t> {
    pub key: &'t str,
    pub value: &'t [Token],
}

impl Script {
    pub(super) fn word(&self, token: &Token) -> &str {
        &self.text[token.range.clone()]
    }

    pub(super) fn expression<'t>(&'t self, mut tokens: &'t [Token]) -> Expression<'t> {
        if let Some((cast, _)) = outermost(tokens).find(|(_, it)| self.word(it) == "as") {
            tokens = &tokens[..cast];
        }
        let number = |token| self.word(token).replace('_', "").parse::<f64>().ok();
        let plain = match tokens {
            [Token { kind: Kind::Text(text), .. }] => text.as_deref().map(Value::from),
            [only @ Token { kind: Kind::Number, .. }] => number(only).map(Value::from),
            [sign, last @ Token { kind: Kind::Number, .. }] if sign.is(b'-') => {
                number(last).map(|it| (-it).into())
            }
            [only @ Token { kind: Kind::Name, .. }] => match self.word(only) {
                "True" | "true" => Some(true.into()),
                "False" | "false" => Some(false.into()),
                "None" | "null" | "undefined" => Some(Value::Null),
                name => return Expression::Variable(name),
            },
            _ => return self.compound(tokens),
        };
        plain.map_or(Expression::Other, Expression::Plain)
    }

    fn compound<'t>(&'t self, tokens: &'t [Token]) -> Expression<'t> {
        let callee = tokens.iter().take_while(|it| it.kind == Kind::Name || it.is(b'.')).count();
        let Some(inside) = bracketed(&tokens[callee..]) else { return Expression::Other };
        let after = &tokens[callee + inside.len()..];
        let name = tokens[..callee].last().map_or("", |last| self.word(last));
        let first = items(inside).first().copied().unwrap_or_default();
        let is_loop = outermost(&inside[1..]).any(|(_, token)| self.word(token) == "for");
        let has_default = after.first().is_some_and(|it| matches!(self.word(it), "or" | "?" | "|"));
        match (name, first) {
            (_, [Token { kind: Kind::Text(Some(key)), .. }])
                if callee > 1 && reads_config(name) && (after.is_empty() || has_default) =>
            {
                Expression::Config(key)
            }
            _ if !after.is_empty() || is_loop => Expression::Other,
            ("", _) if inside[0].is(b'{') => Expression::Map(inside),
            ("", _) if inside[0].is(b'[') => Expression::List(inside),
            _ if !inside[0].is(b'(') => Expression::Other,
            ("dumps" | "stringify" | "json_dumps" | "jsonStringify", _) => Expression::Json(first),
            _ if name == "dict" || name.ends_with("Args") => Expression::Map(inside),
            _ => Expression::Other,
        }
    }

    /// `None` for an item without a plain key: a spread, or an argument that goes by its position.
    pub(super) fn entry<'t>(&'t self, item: &'t [Token], is_call: bool) -> Option<Entry<'t>> {
        let is_bare = is_call || self.language == Language::JavaScript;
        let key = match &item[0].kind {
            Kind::Name if is_bare => self.word(&item[0]),
            Kind::Text(Some(key)) if !is_call => key,
            _ => return None,
        };
        match item {
            [Token { kind: Kind::Name, .. }] if !is_call => Some(Entry { key, value: item }),
            [_, mark, value @ ..] if mark.is(if is_call { b'=' } else { b':' }) => {
                Some(Entry { key, value })
            }
            _ => None,
        }
    }

    /// The brackets of the one call on that line to the resource's class.
    pub(super) fn arguments(&self, at: &Declaration) -> Option<&[Token]> {
        let class = at.type_token.rsplit(':').next()?;
        let mut lines = self.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(at.line.checked_sub(1)?).map(str::len).sum();
        let line = start..start + lines.next()?.len();
        let first = self.tokens.partition_point(|token| token.range.start < line.start);
        let on_line = (first..self.tokens.len())
            .take_while(|it| line.contains(&self.tokens[*it].range.start));
        let named = on_line.filter(|it| self.word(&self.tokens[*it]) == class);
        let mut calls =
            named.filter_map(|it| bracketed(&self.tokens[it + 1..]).filter(|it| it[0].is(b'(')));
        calls.next().filter(|_| calls.next().is_none())
    }

    /// The value of a variable that one statement sets, and how often it is used, but for exports.
    pub(super) fn variable(&self, name: &str) -> Option<(&[Token], usize)> {
        let mut values = Vec::new();
        let mut uses = 0;
        for (at, token) in self.tokens.iter().enumerate() {
            let is_member =
                at > 0 && self.tokens[at - 1].is(b'.') && !self.tokens[at.max(2) - 2].is(b'.');
            if token.kind == Kind::Text(None) {
                uses += self.word(token).matches(name).count();
            } else if token.kind != Kind::Name || self.word(token) != name || is_member {
                continue;
            } else if let Some(value) = self.assigned_at(at) {
                values.push(value);
            } else if !self.is_key(at) && !self.is_exported(token) {
                uses += 1;
            }
        }
        if let [value] = values[..] { Some((value, uses)) } else { None }
    }

    /// How often the config key is read.
    pub(super) fn reads_of(&self, key: &str) -> usize {
        let is_read = |call: &&[Token]| {
            reads_config(self.word(&call[0]))
                && matches!(&call[2].kind, Kind::Text(Some(it)) if it == key)
        };
        self.tokens.windows(3).filter(is_read).count()
    }

    /// What the statement that starts with the name at `at` assigns to it.
    fn assigned_at(&self, at: usize) -> Option<&[Token]> {
        let before = at.checked_sub(1).map(|it| &self.tokens[it]);
        let starts_statement = match (self.language, before) {
            (Language::JavaScript, Some(before)) => {
                matches!(self.word(before), "const" | "let" | "var")
            }
            (Language::Python, Some(before)) => {
                self.is_on_new_line(before, &self.tokens[at])
                    && !before.is(b',')
                    && !before.is(b'(')
            }
            (language, None) => language == Language::Python,
        };
        if !starts_statement {
            return None;
        }
        let rest = &self.tokens[at..];
        let ends = |(at, token): &(usize, &Token)| {
            *at > 0
                && (token.is(b';')
                    || self.is_on_new_line(&rest[at - 1], token) && token.kind == Kind::Name)
        };
        let statement = &rest[..outermost(rest).find(ends).map_or(rest.len(), |(end, _)| end)];
        let (equals, _) = outermost(statement).find(|(_, token)| token.is(b'='))?;
        (equals == 1 || statement[1].is(b':')).then(|| &statement[equals + 1..])
    }

    fn is_on_new_line(&self, before: &Token, token: &Token) -> bool {
        self.text[before.range.end..token.range.start].contains('\n')
    }

    /// Whether the name at `at` is that of an entry or of an argument.
    fn is_key(&self, at: usize) -> bool {
        let mark = if self.language == Language::Python { b'=' } else { b':' };
        let follows_separator = at > 0 && b",({".iter().any(|it| self.tokens[at - 1].is(*it));
        let is_marked = |offset: usize| self.tokens.get(at + offset).is_some_and(|it| it.is(mark));
        follows_separator && is_marked(1) && !is_marked(2)
    }

    fn is_exported(&self, token: &Token) -> bool {
        let line = self.text[..token.range.start].rsplit('\n').next().unwrap_or_default();
        line.starts_with("pulumi.export(")
            || (line.starts_with("export const") && !line.contains("new "))
    }
}

/// Such as `require`, `get_int` and `getNumber`.
fn reads_config(method: &str) -> bool {
    let kind = method.strip_prefix("get").or(method.strip_prefix("require"));
    let kinds = ["", "int", "float", "bool", "object", "number", "boolean"];
    kind.is_some_and(|kind| {
        kinds.iter().any(|it| it.eq_ignore_ascii_case(kind.trim_start_matches('_')))
    })
}
