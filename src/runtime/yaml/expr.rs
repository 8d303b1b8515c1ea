//! Expressions: YAML values with references and `fn::` calls in them.

use super::faults::{Faults, unknown_name};
use super::fields::Fields;
use super::interpolation::{self, Access, Part};
use super::untyped::Untyped;
use crate::model::Value;
use crate::yaml::{Entry, Fault, Kind, Meaning, Node, Position};

const PREFIX: &str = "fn::";

pub struct Expr {
    pub at: Position,
    pub form: Form,
}

pub enum Form {
    Literal(Value),
    Untyped(Box<Untyped>),
    /// A string that is one reference and nothing else, and so keeps its type.
    Access(Access),
    Text(Vec<Part>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Call(Function, Box<Expr>),
    Invoke(Box<Invoke>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    AssetArchive,
    FileArchive,
    FileAsset,
    FileBase64,
    FileBase64Sha256,
    FromBase64,
    Join,
    Length,
    ReadFile,
    RemoteArchive,
    RemoteAsset,
    ResourceName,
    ResourceType,
    Secret,
    Select,
    Sha1,
    SingleOrNone,
    Split,
    StackReference,
    StringAsset,
    ToBase64,
    ToJson,
    Unsecret,
}

const FUNCTIONS: [(&str, Function); 23] = [
    ("fn::assetArchive", Function::AssetArchive),
    ("fn::fileArchive", Function::FileArchive),
    ("fn::fileAsset", Function::FileAsset),
    ("fn::filebase64", Function::FileBase64),
    ("fn::filebase64sha256", Function::FileBase64Sha256),
    ("fn::fromBase64", Function::FromBase64),
    ("fn::join", Function::Join),
    ("fn::length", Function::Length),
    ("fn::readFile", Function::ReadFile),
    ("fn::remoteArchive", Function::RemoteArchive),
    ("fn::remoteAsset", Function::RemoteAsset),
    ("fn::pulumiResourceName", Function::ResourceName),
    ("fn::pulumiResourceType", Function::ResourceType),
    ("fn::secret", Function::Secret),
    ("fn::select", Function::Select),
    ("fn::sha1", Function::Sha1),
    ("fn::singleOrNone", Function::SingleOrNone),
    ("fn::split", Function::Split),
    ("fn::stackReference", Function::StackReference),
    ("fn::stringAsset", Function::StringAsset),
    ("fn::toBase64", Function::ToBase64),
    ("fn::toJSON", Function::ToJson),
    ("fn::unsecret", Function::Unsecret),
];

impl Function {
    pub fn name(self) -> &'static str {
        FUNCTIONS.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }

    /// How the argument is written, for a function that takes two.
    fn pair(self) -> Option<&'static str> {
        match self {
            Self::Join => Some("[separator, list]"),
            Self::Split => Some("[separator, string]"),
            Self::Select => Some("[index, list]"),
            Self::StackReference => Some("[stack, output]"),
            _ => None,
        }
    }
}

/// A call of a provider's function.
pub struct Invoke {
    pub token: Token,
    pub arguments: Option<Expr>,
    /// The one field of the result that is wanted.
    pub returned: Option<String>,
    pub parent: Option<Expr>,
    pub provider: Option<Expr>,
    pub depends_on: Option<Expr>,
}

/// A resource type or a function as the program spells it, and the plugin that it asks for.
#[derive(Clone)]
pub struct Token {
    pub at: Position,
    pub text: String,
    pub version: Option<String>,
    pub download_url: Option<String>,
}

impl Token {
    pub fn parse(node: &Node, options: &Fields<'_>) -> Result<Self, Fault> {
        let text = node.text()?;
        if !is_token(text) {
            return Err(node
                .fault(format!("{text:?} names nothing that a package could hold"))
                .with_hint("write it as <package>:<name> or <package>:<module>:<name>"));
        }
        Ok(Self {
            at: node.position,
            text: text.to_owned(),
            version: options.get("version").map_or(Ok(None), parse_version)?,
            download_url: options.text("pluginDownloadURL")?,
        })
    }

    pub fn package(&self) -> &str {
        self.provided_package().unwrap_or_else(|| self.text.split(':').next().unwrap_or_default())
    }

    /// For the type of a provider, the package that it provides.
    pub fn provided_package(&self) -> Option<&str> {
        self.text.strip_prefix(crate::model::PROVIDER_TYPE_PREFIX)
    }
}

fn is_token(text: &str) -> bool {
    (2..=3).contains(&text.split(':').count())
}

/// As in Pulumi, `4.18` stands for `4.18.0`.
fn parse_version(node: &Node) -> Result<Option<String>, Fault> {
    let text = node.text()?.trim_start_matches('v');
    if text.is_empty() {
        return Ok(None);
    }
    let zeros = ".0".repeat(2_usize.saturating_sub(text.matches('.').count()));
    match semver::Version::parse(&format!("{text}{zeros}")) {
        Ok(version) => Ok(Some(version.to_string())),
        Err(_) => Err(node.fault("expected a version such as 1.2.3")),
    }
}

impl Expr {
    pub fn literal(at: Position, value: impl Into<Value>) -> Self {
        Self { at, form: Form::Literal(value.into()) }
    }

    /// `${name}`
    pub fn reference(at: Position, name: &str) -> Self {
        Self { at, form: Form::Access(Access { root: name.to_owned(), path: Vec::new() }) }
    }

    /// What is wrong goes to `faults`, and leaves a null in its place.
    pub fn parse(node: &Node, faults: &mut Faults) -> Self {
        let form = match &node.kind {
            Kind::Scalar(scalar) if scalar.meaning() == Meaning::Text => {
                parse_text(&scalar.text, node.position)
            }
            Kind::Scalar(scalar) => Ok(match (Untyped::of_number(scalar), scalar.meaning()) {
                (Some(number), _) => Form::Untyped(Box::new(number)),
                (None, Meaning::Float(number)) => Form::Literal(number.into()),
                (None, _) => Form::Literal(node.to_value()),
            }),
            Kind::List(items) => {
                Ok(Form::List(items.iter().map(|item| Self::parse(item, faults)).collect()))
            }
            Kind::Map(entries) => match &entries[..] {
                [only] if is_reserved(&only.key) => parse_call(only, faults),
                _ => Ok(parse_map(entries, faults)),
            },
        };
        Self { at: node.position, form: faults.keep(form).unwrap_or(Form::Literal(Value::Null)) }
    }

    /// A map whose keys are names, and never references or calls.
    pub fn parse_named(node: &Node, faults: &mut Faults) -> Self {
        let Kind::Map(entries) = &node.kind else { return Self::parse(node, faults) };
        let pair = |entry: &Entry| {
            (Self::literal(entry.position, &*entry.key), Self::parse(&entry.value, faults))
        };
        Self { at: node.position, form: Form::Map(entries.iter().map(pair).collect()) }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Form::Literal(value) = &self.form { value.as_str() } else { None }
    }

    /// Its value, if that takes no evaluation.
    pub fn as_constant(&self) -> Option<&Value> {
        match &self.form {
            Form::Literal(value) => Some(value),
            Form::Untyped(untyped) => Some(&untyped.value),
            _ => None,
        }
    }

    /// The two values of a function that takes two.
    pub fn as_pair(&self) -> Option<&[Expr; 2]> {
        if let Form::List(items) = &self.form { items[..].try_into().ok() } else { None }
    }

    /// Visits everything inside this expression, and then the expression.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.form {
            Form::Literal(_) | Form::Untyped(_) | Form::Access(_) | Form::Text(_) => {}
            Form::List(items) => {
                for item in items {
                    item.walk(visit);
                }
            }
            Form::Map(pairs) => {
                for (key, item) in pairs {
                    key.walk(visit);
                    item.walk(visit);
                }
            }
            Form::Call(_, argument) => argument.walk(visit),
            Form::Invoke(call) => {
                let parts = [&call.arguments, &call.parent, &call.provider, &call.depends_on];
                for part in parts.into_iter().flatten() {
                    part.walk(visit);
                }
            }
        }
        visit(self);
    }

    /// Visits each name that this expression refers to.
    pub fn for_each_name<'a>(&'a self, visit: &mut impl FnMut(&'a str, Position)) {
        self.walk(&mut |expr| match &expr.form {
            Form::Access(access) => visit(&access.root, expr.at),
            Form::Text(parts) => {
                for part in parts {
                    if let Part::Access(access) = part {
                        visit(&access.root, expr.at);
                    }
                }
            }
            _ => {}
        });
    }
}

fn parse_text(text: &str, at: Position) -> Result<Form, Fault> {
    let mut parts = interpolation::parse(text).map_err(|why| {
        Fault::new(at, why).with_hint("write `$${` where you mean the characters `${`")
    })?;
    if parts.len() > 1 {
        return Ok(Form::Text(parts));
    }
    Ok(match parts.pop() {
        Some(Part::Access(access)) => Form::Access(access),
        Some(Part::Text(text)) => Form::Literal(text.into()),
        None => Form::Literal("".into()),
    })
}

fn is_reserved(key: &str) -> bool {
    key.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

fn parse_map(entries: &[Entry], faults: &mut Faults) -> Form {
    let pair = |entry: &Entry| {
        let key = &entry.key;
        let at = entry.position;
        if is_reserved(key) && entries.len() > 1 {
            let message = format!("`{key}` is not called, because its map has other keys");
            faults.warn_with(|| Fault::new(at, message));
        }
        let form = faults.keep(parse_text(key, at)).unwrap_or(Form::Literal(Value::Null));
        (Expr { at, form }, Expr::parse(&entry.value, faults))
    };
    Form::Map(entries.iter().map(pair).collect())
}

fn parse_call(entry: &Entry, faults: &mut Faults) -> Result<Form, Fault> {
    let Entry { key, value: node, .. } = entry;
    if let Some((name, function)) = FUNCTIONS.iter().find(|it| it.0.eq_ignore_ascii_case(key)) {
        if let Some(pair) = function.pair()
            && !node.items().is_ok_and(|items| items.len() == 2)
        {
            return Err(node.fault(format!("`{name}` takes a list of two values: {pair}")));
        }
        return Ok(Form::Call(*function, Box::new(Expr::parse(node, faults))));
    }
    if key.eq_ignore_ascii_case("fn::invoke") {
        return parse_invoke(node, faults);
    }
    let token = &key[PREFIX.len()..];
    if is_token(token) {
        return Ok(parse_short_invoke(token, entry, faults));
    }
    faults.warn_with(|| {
        let message = format!("`{key}` is not a function, and is passed on as a key");
        let known = FUNCTIONS.iter().map(|(name, _)| *name).chain(["fn::invoke"]);
        unknown_name(entry.position, message, key, known)
    });
    Ok(parse_map(std::slice::from_ref(entry), faults))
}

/// `fn::<token>: <arguments>`
fn parse_short_invoke(token: &str, entry: &Entry, faults: &mut Faults) -> Form {
    let node = &entry.value;
    let at = entry.position;
    let has_arguments = matches!(node.kind, Kind::Map(_));
    if !has_arguments && !node.is_null() {
        let fault = node.fault(format!("`{}` takes only a map, so this is ignored", entry.key));
        faults.warn_with(|| fault.with_hint("give it to `fn::invoke` as `arguments`"));
    }
    Form::Invoke(Box::new(Invoke {
        token: Token { at, text: token.to_owned(), version: None, download_url: None },
        arguments: if has_arguments { Some(Expr::parse(node, faults)) } else { None },
        returned: None,
        parent: None,
        provider: None,
        depends_on: None,
    }))
}

fn parse_invoke(node: &Node, faults: &mut Faults) -> Result<Form, Fault> {
    const OPTIONS: &[&str] = &["parent", "provider", "dependsOn", "version", "pluginDownloadURL"];
    let fields = Fields::of(Some(node))?;
    fields.expect(&["function", "arguments", "options", "return"], faults);
    let options = Fields::of(fields.get("options"))?;
    options.expect(OPTIONS, faults);
    let function = fields.get("function");
    let function = function.ok_or_else(|| node.fault("`fn::invoke` needs a `function`"))?;
    Ok(Form::Invoke(Box::new(Invoke {
        token: Token::parse(function, &options)?,
        arguments: fields.expr("arguments", faults),
        returned: fields.text("return")?,
        parent: options.expr("parent", faults),
        provider: options.expr("provider", faults),
        depends_on: options.expr("dependsOn", faults),
    })))
}
