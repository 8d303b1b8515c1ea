//! Identifiers, strings and comments. A schema's text is data, and must stay so in generated code.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::schema::Docs;
use crate::model::printable;

/// Published Python SDKs split these before an `s` that follows capitals.
const SPLIT_BEFORE_S: [&str; 3] = ["openXJsonSerDe", "GetPublicIPs", "GetUptimeCheckIPs"];

/// With `_` for each character that no identifier has, and before a leading digit.
pub fn identifier(name: &str) -> String {
    let made = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if made.starts_with(|c: char| !c.is_ascii_digit()) { made } else { format!("_{made}") }
}

pub fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

pub fn uncapitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
}

/// `b64-url` becomes `B64Url`. The result is a public name in every language.
pub fn title(name: &str) -> String {
    let words: String = name.trim_start_matches('$').split(['-', '/']).map(capitalized).collect();
    let made = identifier(&words);
    if made.starts_with('_') { format!("X{made}") } else { made }
}

/// `bucketARN` becomes `bucket_arn`, `URLPath` `url_path` and `podCIDRs` `pod_cidrs`.
pub fn snake(name: &str) -> String {
    let takes_plural = !SPLIT_BEFORE_S.contains(&name);
    let letters = identifier(name).into_bytes();
    let has_prefix = letters.len() > name.chars().count();
    let mut snake = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let ends_acronym = letters.get(at + 1).is_some_and(|next| {
            !(next.is_ascii_uppercase() || next.is_ascii_digit() || *next == b's' && takes_plural)
        });
        if at > usize::from(has_prefix)
            && letter.is_ascii_uppercase()
            && (!letters[at - 1].is_ascii_uppercase() || ends_acronym)
        {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase().into());
    }
    snake
}

/// With one `_` for each run of them.
pub fn single_underscores(name: &str) -> String {
    let mut letters: Vec<_> = name.chars().collect();
    letters.dedup_by(|a, b| *a == '_' && *b == '_');
    letters.into_iter().collect()
}

/// A string literal in Python, JavaScript and Go alike.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{feff}', "\\ufeff")
}

/// A description's lines, none of which holds anything that some language takes for a line's end.
pub fn comment_lines(text: &str) -> Vec<String> {
    /// A link to another part of the schema, and the tags around a name's spellings.
    static MARKUP: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\{\{% ref \S*[/:](\w+) %\}\}|<span pulumi-lang-[^>]*>([^<]*)</span>").ok()
    });
    let line = |line: &str| {
        let line =
            printable(line).replace('\u{2028}', "\\u{2028}").replace('\u{2029}', "\\u{2029}");
        line.replace('\u{feff}', "").trim_end().to_owned()
    };
    // Pulumi's schemas follow the description with examples in every language.
    let text = text.split("{{% examples %}}").next().unwrap_or(text);
    let text = text.split("\n## ").next().unwrap_or(text).trim();
    let text = MARKUP.as_ref().map_or(text.into(), |markup| markup.replace_all(text, "$1$2"));
    text.lines().map(line).collect()
}

/// The description, and then any deprecation after `marker`.
pub fn doc_lines(docs: &Docs, marker: &str) -> Vec<String> {
    let mut lines = comment_lines(&docs.text);
    if let Some(reason) = &docs.deprecation {
        lines.extend((!lines.is_empty()).then(String::new));
        lines.extend(comment_lines(&format!("{marker} {reason}")));
    }
    lines
}

/// Hands out names that are not taken.
#[derive(Default)]
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(String::from).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `name`, with `padding` added until all the names that `forms` make of it are free. In a
    /// form, `{}` stands for the name.
    pub fn claim(&mut self, mut name: String, padding: &str, forms: &[&str]) -> String {
        while forms.iter().any(|form| self.has(&form.replace("{}", &name))) {
            name.push_str(padding);
        }
        self.0.extend(forms.iter().map(|form| form.replace("{}", &name)));
        name
    }

    pub fn claim_one(&mut self, name: String) -> String {
        self.claim(name, "_", &["{}"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_the_identifier_that_pulumis_sdks_have() {
        let names = ["b64Url", "bucketARN", "URLPath", "podCIDRs", "SHA256Sum", "x-y.z", "3d", "é"];
        assert_eq!(
            names.map(snake),
            ["b64_url", "bucket_arn", "url_path", "pod_cidrs", "sha256_sum", "x_y_z", "_3d", "_"]
        );
        assert_eq!(["b64Url", "x-y.z", "$ref", "3d"].map(title), ["B64Url", "XY_z", "Ref", "X_3d"]);
    }

    #[test]
    fn a_description_loses_its_markup_and_examples() {
        let text = "Set <span pulumi-lang-go=\"`Acl`\">`acl`</span> of a \
                    {{% ref #/resources/x:index:Bucket %}}.\n\n## Example\nnew Bucket()";
        assert_eq!(comment_lines(text), ["Set `acl` of a Bucket."]);
    }
}
