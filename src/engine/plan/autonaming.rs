//! The `pulumi:autonaming` config key: how providers are asked to name what they create.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use ring::digest::{Context as Hasher, SHA256};
use serde::Deserialize;

use crate::model::{Context, Error, Result, Seed, Urn};
use crate::provider::{Autonaming, RunInfo};

const KEY: &str = "pulumi:autonaming";

static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:(hex|alphanum|string|num)\((\d{1,4})\)|([^}]*))\}").expect("a valid regex")
});

/// One level of the config: the whole stack, a package or a resource type.
#[derive(Default, Deserialize)]
pub struct Autonamer {
    mode: Option<Mode>,
    pattern: Option<String>,
    #[serde(default)]
    enforce: bool,
    #[serde(default)]
    providers: BTreeMap<String, Autonamer>,
    #[serde(default)]
    resources: BTreeMap<String, Autonamer>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Default,
    Verbatim,
    Disabled,
}

pub struct Naming {
    pub request: Autonaming,
    /// The replacement would get the same name, so the old object has to go first.
    pub collides: bool,
}

impl Autonamer {
    pub fn new(run: &RunInfo) -> Result<Self> {
        let Some(value) = run.config.get(KEY) else { return Ok(Self::default()) };
        if value.is_secret() {
            return Err(secret_in_names(KEY));
        }
        let mut root: Self = serde_json::from_str(&value.reveal_text()).context(KEY)?;
        root.expand_stack_expressions(run).map_err(|error| error.during(KEY))?;
        Ok(root)
    }

    fn expand_stack_expressions(&mut self, run: &RunInfo) -> Result<()> {
        if self.mode.is_some() && self.pattern.is_some() {
            return Err(Error::other("a mode and a pattern cannot be combined"));
        }
        let mut refusal = None;
        if let Some(pattern) = &mut self.pattern {
            let expanded = EXPRESSION.replace_all(pattern, |found: &Captures| {
                let name = found.get(3).map_or("", |name| name.as_str());
                match (name, name.strip_prefix("config.")) {
                    ("organization", _) => run.stack.organization.clone(),
                    ("project", _) => run.stack.project.clone(),
                    ("stack", _) => run.stack.stack.clone(),
                    (_, Some(key)) => config_text(run, key).unwrap_or_else(|error| {
                        refusal = Some(error);
                        String::new()
                    }),
                    _ => found[0].to_owned(),
                }
            });
            *pattern = expanded.into_owned();
        }
        if let Some(error) = refusal {
            return Err(error);
        }
        let mut below = self.providers.values_mut().chain(self.resources.values_mut());
        below.try_for_each(|level| level.expand_stack_expressions(run))
    }

    pub fn naming(&self, urn: &Urn, seed: &Seed) -> Option<Naming> {
        let package = self.providers.get(urn.type_token().split(':').next()?);
        let resource = package.and_then(|package| package.resources.get(urn.type_token()));
        let mut levels = [resource, package, Some(self)].into_iter().flatten();
        let level = levels.find(|level| level.mode.is_some() || level.pattern.is_some())?;
        let (request, collides) = match (level.mode, &level.pattern) {
            (Some(Mode::Verbatim), _) => (Autonaming::Enforce(urn.name().to_owned()), true),
            (Some(Mode::Disabled), _) => (Autonaming::Disable, true),
            (None, Some(pattern)) => {
                let (name, is_random) = generate(pattern, urn.name(), seed);
                let request = if level.enforce { Autonaming::Enforce } else { Autonaming::Propose };
                (request(name), !is_random)
            }
            _ => return None,
        };
        Some(Naming { request, collides })
    }
}

fn config_text(run: &RunInfo, key: &str) -> Result<String> {
    let own = format!("{}:{key}", run.stack.project);
    match run.config.get(&own).or_else(|| run.config.get(key)) {
        Some(value) if value.is_secret() => Err(secret_in_names(key)),
        Some(value) => Ok(value.reveal_text()),
        None => {
            Err(Error::other(format!("the pattern uses the config key {key}, which is not set")))
        }
    }
}

fn secret_in_names(key: &str) -> Error {
    Error::other(format!(
        "the config key {key} is secret, and names are stored and shown as they are"
    ))
    .with_hint("name resources from a plain value, or set this one again with --plaintext")
}

/// The name, and whether any of it is random. The same seed gives the same name.
fn generate(pattern: &str, name: &str, seed: &Seed) -> (String, bool) {
    let mut drawn = 0u64;
    let mut draw = |alphabet: &str, length: usize| -> String {
        let pick = |_| {
            drawn += 1;
            let mut hasher = Hasher::new(&SHA256);
            hasher.update(&seed.0);
            hasher.update(&drawn.to_be_bytes());
            let number = hasher.finish().as_ref()[..4].iter().fold(0, |n, b| n << 8 | *b as usize);
            char::from(alphabet.as_bytes()[number % alphabet.len()])
        };
        (0..length).map(pick).collect()
    };
    const HEX: &str = "0123456789abcdef";
    let generated = EXPRESSION.replace_all(pattern, |found: &Captures| {
        let length = found.get(2).and_then(|n| n.as_str().parse().ok()).unwrap_or(0);
        match (found.get(1).map(|kind| kind.as_str()), &found[0]) {
            (Some("hex"), _) => draw(HEX, length),
            (Some("num"), _) => draw("0123456789", length),
            (Some("string"), _) => draw("abcdefghijklmnopqrstuvwxyz", length),
            (Some(_), _) => draw("abcdefghijklmnopqrstuvwxyz0123456789", length),
            (None, "${uuid}") => [8, 4, 4, 4, 12].map(|length| draw(HEX, length)).join("-"),
            (None, "${name}") => name.to_owned(),
            (None, other) => other.to_owned(),
        }
    });
    (generated.into_owned(), drawn > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(config: serde_json::Value, type_token: &str) -> Option<(Autonaming, bool)> {
        let autonamer: Autonamer = serde_json::from_value(config).unwrap();
        let naming =
            autonamer.naming(&Urn::new("dev", "shop", type_token, "db"), &Seed([1; 32]))?;
        Some((naming.request, naming.collides))
    }

    #[test]
    fn the_most_specific_level_decides() {
        let config = || {
            serde_json::json!({"mode": "verbatim", "providers": {"aws": {
                "pattern": "${name}-x", "resources": {"aws:s3:Bucket": {"mode": "default"}}}}})
        };
        assert_eq!(request(config(), "gcp:a:B"), Some((Autonaming::Enforce("db".into()), true)));
        assert_eq!(request(config(), "aws:a:B"), Some((Autonaming::Propose("db-x".into()), true)));
        assert_eq!(request(config(), "aws:s3:Bucket"), None);
    }

    #[test]
    fn random_parts_follow_the_seed() {
        let name = |seed| generate("${name}-${hex(4)}${num(2)}-${uuid}", "db", &Seed([seed; 32]));
        let shape = Regex::new("^db-[0-9a-f]{4}[0-9]{2}-[0-9a-f-]{36}$").unwrap();
        assert!(shape.is_match(&name(1).0) && name(1).1, "{:?}", name(1));
        assert_eq!(name(1), name(1));
        assert_ne!(name(1), name(2));
    }
}
