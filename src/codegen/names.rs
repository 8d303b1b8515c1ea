//! Identifiers, strings and comments. A schema's text is data, and must stay so in generated code.

use std::collections::HashSet;

use crate::model::printable;

/// `b64Url` becomes `B64Url`. The result is an identifier in every language.
pub fn pascal(name: &str) -> String {
    let mut pascal = String::new();
    for word in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        pascal.extend([&word[..1].to_ascii_uppercase(), &word[1..]]);
    }
    if !pascal.starts_with(|c: char| c.is_ascii_alphabetic()) {
        pascal.insert(0, 'X');
    }
    pascal
}

/// `bucketARN` becomes `bucket_arn`, and `URLPath` becomes `url_path`.
pub fn snake(name: &str) -> String {
    let letters = pascal(name).into_bytes();
    let mut snake = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let ends_acronym = letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        if at > 0
            && letter.is_ascii_uppercase()
            && (!letters[at - 1].is_ascii_uppercase() || ends_acronym)
        {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase().into());
    }
    snake
}

/// A string literal in Python, JavaScript and Go alike.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{feff}', "\\ufeff")
}

/// A description's lines, none of which holds anything that some language takes for a line's end.
pub fn comment_lines(text: &str) -> Vec<String> {
    let line = |line: &str| {
        let line =
            printable(line).replace('\u{2028}', "\\u{2028}").replace('\u{2029}', "\\u{2029}");
        line.replace('\u{feff}', "").trim_end().to_owned()
    };
    // Pulumi's schemas follow the description with examples in every language.
    let text = text.split("{{% examples %}}").next().unwrap_or(text);
    text.split("\n## ").next().unwrap_or(text).trim().lines().map(line).collect()
}

/// Hands out names that are not taken.
#[derive(Default)]
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(String::from).collect())
    }

    /// `name`, with `padding` added until all the names that `forms` makes of it are free.
    pub fn claim(
        &mut self,
        mut name: String,
        padding: &str,
        forms: impl Fn(&str) -> Vec<String>,
    ) -> String {
        while forms(&name).iter().any(|form| self.0.contains(form)) {
            name.push_str(padding);
        }
        self.0.extend(forms(&name));
        name
    }

    pub fn claim_one(&mut self, name: String) -> String {
        self.claim(name, "_", |name| vec![name.to_owned()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_an_identifier() {
        let names = ["b64Url", "bucketARN", "URLPath", "x-y.z", "3d", "é"];
        assert_eq!(names.map(snake), ["b64_url", "bucket_arn", "url_path", "xyz", "x3d", "x"]);
        assert_eq!(names.map(pascal), ["B64Url", "BucketARN", "URLPath", "XYZ", "X3d", "X"]);
    }
}
