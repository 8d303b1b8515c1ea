//! One config value. Unlike a [`Value`], it keeps 64-bit integers exact.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::ConfigPath;
use crate::model::{ConfigValue, Error, MASK, Result, Secret, Segment, Value, go_json};
use crate::yaml::{Kind, Node, Scalar};

const LONGEST_GAP: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// Null, a boolean, a number or a string.
    Plain(Json),
    /// A number without quotes that may be meant as text, as it was written. It is shown and
    /// copied as that text, and no program gets it unless the project declares it a string.
    Ambiguous(String),
    /// The ciphertext of a string. A state encrypts JSON instead, so the two do not mix.
    Encrypted(String),
    Secret(Secret),
    List(Vec<Setting>),
    Map(IndexMap<String, Setting>),
}

impl Setting {
    pub const NULL: Self = Self::Plain(Json::Null);

    pub fn secret(text: &str) -> Self {
        Self::Secret(Secret::new(text.into()))
    }

    /// What `--path` makes of a typed value: a boolean or an integer where that loses nothing.
    pub fn guess(text: &str) -> Self {
        let exact = text.parse::<Json>().ok().filter(|json| {
            (json.is_boolean() || json.is_i64())
                && !would_be_rounded(json)
                && json.to_string().as_str() == text
        });
        Self::Plain(exact.unwrap_or_else(|| text.into()))
    }

    /// A whole number goes without a fraction, which would reach the program as text.
    pub fn from_float(float: f64, path: &ConfigPath) -> Result<Self> {
        if float.abs() >= Value::FIRST_ROUNDED {
            return Err(Error::other(format!("{path} is too large for a float to hold exactly"))
                .with_hint("store it as an integer or a string"));
        }
        Ok(Self::Plain(if float.fract() == 0.0 { json!(float as i64) } else { json!(float) }))
    }

    /// Reads a key's value in a stack file, where `{secure: <ciphertext>}` is a secret.
    pub fn from_stack_file(node: &Node) -> Self {
        let mut value = Self::from_yaml(node);
        value.find_ciphertexts();
        value
    }

    /// Reads a key's value, in which no shape has a special meaning.
    pub fn from_yaml(node: &Node) -> Self {
        fn part(node: &Node) -> Setting {
            match &node.kind {
                Kind::Scalar(scalar) => Setting::from_inner_scalar(scalar),
                Kind::List(items) => Setting::List(items.iter().map(part).collect()),
                Kind::Map(entries) => Setting::Map(
                    entries.iter().map(|it| (it.key.clone(), part(&it.value))).collect(),
                ),
            }
        }
        node.as_scalar().map_or_else(|| part(node), Self::from_scalar)
    }

    /// A program gets this as text. As written, that serves whether a number was meant or not,
    /// unless the program would parse it to another number than YAML does.
    pub fn from_scalar(scalar: &Scalar) -> Self {
        let json = scalar.to_json();
        if !json.is_number() || json.to_string().as_str() == &*scalar.text {
            Self::Plain(json)
        } else if scalar.is_decimal_number() {
            Self::Plain(Json::from(&*scalar.text))
        } else {
            Self::Ambiguous(scalar.text.to_string())
        }
    }

    /// A program gets this inside JSON, where Go writes `1.0` as `1`.
    pub fn from_inner_scalar(scalar: &Scalar) -> Self {
        match scalar.number() {
            _ if scalar.is_ambiguous() => Self::Ambiguous(scalar.text.to_string()),
            Some(number) if number.fract() == 0.0 && number.abs() < Value::FIRST_ROUNDED => {
                Self::Plain(json!(number as i64))
            }
            _ => Self::Plain(scalar.to_json()),
        }
    }

    fn find_ciphertexts(&mut self) {
        match self {
            Self::List(items) => {
                for item in items {
                    item.find_ciphertexts();
                }
            }
            Self::Map(map) => match map.get("secure") {
                Some(Self::Plain(Json::String(text))) if map.len() == 1 => {
                    *self = Self::Encrypted(text.clone());
                }
                _ => {
                    for item in map.values_mut() {
                        item.find_ciphertexts();
                    }
                }
            },
            _ => {}
        }
    }

    /// The places of the ambiguous numbers in this value, which is at `path`.
    pub(super) fn ambiguous_places(&self, path: &ConfigPath) -> Vec<ConfigPath> {
        let below = |segment, item: &Self| {
            let mut path = path.clone();
            path.below.push(segment);
            item.ambiguous_places(&path)
        };
        match self {
            Self::Ambiguous(_) => vec![path.clone()],
            Self::List(items) => {
                (0..).zip(items).flat_map(|(at, item)| below(Segment::Index(at), item)).collect()
            }
            Self::Map(map) => {
                map.iter().flat_map(|(key, item)| below(Segment::Key(key.clone()), item)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Reads the shape of a stack file, where `{secure: <ciphertext>}` is a secret.
    pub fn from_stored(json: &Json) -> Self {
        let mut value = Self::from_data(json);
        value.find_ciphertexts();
        value
    }

    /// Reads data in which no shape has a special meaning.
    pub fn from_data(json: &Json) -> Self {
        match json {
            Json::Array(items) => Self::List(items.iter().map(Self::from_data).collect()),
            Json::Object(map) => {
                Self::Map(map.iter().map(|(k, v)| (k.clone(), Self::from_data(v))).collect())
            }
            _ => Self::Plain(json.clone()),
        }
    }

    /// The inverse of [`Self::from_stored`].
    pub fn to_stored(&self) -> Result<Json> {
        match self {
            Self::Plain(json) => Ok(json.clone()),
            Self::Ambiguous(text) => Ok(text.as_str().into()),
            Self::Encrypted(text) => Ok(json!({"secure": text})),
            Self::Secret(_) => Err(Error::other("a secret was about to be written unencrypted")),
            Self::List(items) => items.iter().map(Self::to_stored).collect(),
            Self::Map(map) => match map.get("secure") {
                Some(Self::Plain(Json::String(_))) if map.len() == 1 => Err(Error::other(
                    "a map whose only key is `secure` is reserved for encrypted values",
                )),
                _ => map.iter().map(|(key, item)| Ok((key.clone(), item.to_stored()?))).collect(),
            },
        }
    }

    /// A copy with `[secret]` in the place of each secret.
    pub fn masked(&self) -> Self {
        let mut copy = self.clone();
        let mut leaves = Vec::new();
        copy.collect_leaves(&mut leaves);
        for leaf in leaves.into_iter().filter(|leaf| leaf.is_secret()) {
            *leaf = Self::Secret(Secret::sealed(MASK));
        }
        copy
    }

    pub fn is_secret(&self) -> bool {
        self.any(&|it| matches!(it, Self::Encrypted(_) | Self::Secret(_)))
    }

    pub fn is_structured(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub(super) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::List(items) => items.iter().any(|item| item.any(test)),
            Self::Map(map) => map.values().any(|item| item.any(test)),
            leaf => test(leaf),
        }
    }

    pub(super) fn collect_leaves<'s>(&'s mut self, leaves: &mut Vec<&'s mut Self>) {
        match self {
            Self::List(items) => {
                for item in items {
                    item.collect_leaves(leaves);
                }
            }
            Self::Map(map) => {
                for item in map.values_mut() {
                    item.collect_leaves(leaves);
                }
            }
            leaf => leaves.push(leaf),
        }
    }

    /// The inverse of [`Self::from_data`]. It reveals open secrets, and masks the others.
    pub fn reveal_data(&self) -> Json {
        match self {
            Self::Plain(json) => json.clone(),
            Self::Ambiguous(text) => text.as_str().into(),
            Self::Encrypted(_) => MASK.into(),
            Self::Secret(secret) => secret.reveal().map_or(MASK.into(), Value::to_masked_json),
            Self::List(items) => items.iter().map(Self::reveal_data).collect(),
            Self::Map(map) => map.iter().map(|(key, it)| (key.clone(), it.reveal_data())).collect(),
        }
    }

    /// With keys sorted, as Go writes them.
    pub fn reveal_json(&self) -> Json {
        let mut json = self.reveal_data();
        json.sort_all_objects();
        json
    }

    /// What a program gets: a scalar's text, or JSON.
    pub fn reveal_text(&self) -> String {
        match self.reveal_json() {
            Json::Null => String::new(),
            Json::String(text) => text,
            json => go_json(&json).unwrap_or_default(),
        }
    }

    /// An encrypted part becomes a secret that stays masked.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Plain(json) => json.clone().into(),
            Self::Ambiguous(text) => text.as_str().into(),
            Self::Encrypted(_) => Value::Secret(Secret::sealed(MASK)),
            Self::Secret(secret) => Value::Secret(secret.clone()),
            Self::List(items) => Value::Array(items.iter().map(Self::to_value).collect()),
            Self::Map(map) => {
                Value::Object(map.iter().map(|(key, it)| (key.clone(), it.to_value())).collect())
            }
        }
    }

    /// A list or map with an integer that a float would round goes as its JSON text.
    pub fn to_config_value(&self) -> ConfigValue {
        let is_large = |it: &Self| matches!(it, Self::Plain(json) if would_be_rounded(json));
        let is_closed = self.any(&|it| match it {
            Self::Secret(secret) => secret.reveal().is_none(),
            _ => matches!(it, Self::Encrypted(_)),
        });
        ConfigValue(if is_closed || self.is_structured() && !self.any(&is_large) {
            self.to_value()
        } else if self.is_secret() {
            Value::secret(self.reveal_text())
        } else {
            self.reveal_text().into()
        })
    }

    pub fn get(&self, below: &[Segment]) -> Option<&Self> {
        below.iter().try_fold(self, |value, segment| match (value, segment) {
            (Self::Map(map), Segment::Key(key)) => map.get(key),
            (Self::List(items), Segment::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    /// Sets a place in the value of `path.key`, making the lists and maps on the way.
    pub fn set(&mut self, path: &ConfigPath, new: Self) -> Result<()> {
        let mut place = self;
        for (depth, segment) in path.below.iter().enumerate() {
            if *place == Self::NULL || depth == 0 && !place.is_structured() {
                *place = match segment {
                    Segment::Key(_) => Self::Map(IndexMap::new()),
                    // A new list may be filled in any order, as in Pulumi.
                    Segment::Index(index) if *index <= LONGEST_GAP => {
                        Self::List(vec![Self::NULL; *index])
                    }
                    Segment::Index(_) => Self::List(Vec::new()),
                };
            }
            let refuse = |why: &str| {
                Err(Error::other(format!("cannot set {path}: {} {why}", path.prefix(depth))))
            };
            place = match (place, segment) {
                (Self::Map(map), Segment::Key(key)) => map.entry(key.clone()).or_insert(Self::NULL),
                (Self::List(items), Segment::Index(index)) => {
                    if *index > items.len() {
                        return refuse(&format!("can only grow at index {}", items.len()));
                    }
                    items.resize(items.len().max(index + 1), Self::NULL);
                    &mut items[*index]
                }
                (_, Segment::Key(_)) => return refuse("is not a map"),
                (_, Segment::Index(_)) => return refuse("is not a list"),
            };
        }
        *place = new;
        Ok(())
    }

    pub fn remove(&mut self, below: &[Segment]) {
        match (self, below) {
            (Self::Map(map), [Segment::Key(key)]) => {
                map.shift_remove(key);
            }
            (Self::List(items), [Segment::Index(index)]) if *index < items.len() => {
                items.remove(*index);
            }
            (Self::Map(map), [Segment::Key(key), rest @ ..]) => {
                if let Some(item) = map.get_mut(key) {
                    item.remove(rest);
                }
            }
            (Self::List(items), [Segment::Index(index), rest @ ..]) => {
                if let Some(item) = items.get_mut(*index) {
                    item.remove(rest);
                }
            }
            _ => {}
        }
    }

    /// Maps merge at every depth; anything else hides what is beneath it.
    pub fn lay_over(&mut self, base: &Self) {
        let (Self::Map(ours), Self::Map(theirs)) = (self, base) else { return };
        for (key, value) in theirs {
            ours.entry(key.clone())
                .and_modify(|it| it.lay_over(value))
                .or_insert_with(|| value.clone());
        }
    }
}

fn would_be_rounded(json: &Json) -> bool {
    !json.is_f64() && json.as_f64().is_some_and(|number| number.abs() >= Value::FIRST_ROUNDED)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    fn read(text: &str) -> Setting {
        Setting::from_stack_file(&yaml::parse(text).unwrap())
    }

    #[test]
    fn scalars_reach_the_program_as_written() {
        let long = "123456789012345678901";
        for text in ["yes", "1.10", "1.0", "007", "012345678901", "1e3", "+49", "2024-01-02", long]
        {
            assert!(matches!(read(text), Setting::Plain(_)), "{text}");
            assert_eq!(read(text).reveal_text(), text);
        }
        for text in ["010", "0x1F", "0o17", "1_000"] {
            assert_eq!(read(text), Setting::Ambiguous(text.into()));
        }
        for (written, text) in [
            ("True", "true"),
            ("", ""),
            ("'010'", "010"),
            ("12345678901234567890", "12345678901234567890"),
            ("[0x1F, 1e3, 2024-01-02]", r#"[31,1000,"2024-01-02"]"#),
            ("{y: 1.0, w: null, q: <}", r#"{"q":"\u003c","w":null,"y":1}"#),
            ("[9007199254740993]", "[9007199254740993]"),
        ] {
            assert_eq!(read(written).to_config_value().reveal_text(), text, "{written}");
        }
    }

    #[test]
    fn a_float_is_stored_as_it_reads_or_refused() {
        let path = ConfigPath::whole("p:k".into());
        let stored = |float| Setting::from_float(float, &path).map(|it| it.reveal_text());
        assert_eq!([stored(1e3).unwrap(), stored(0.5).unwrap()], ["1000", "0.5"]);
        assert!(stored(9007199254740992.0).unwrap_err().message().starts_with("p:k is too large"));
    }

    #[test]
    fn only_exact_booleans_and_integers_are_guessed() {
        assert_eq!(Setting::guess("true"), Setting::Plain(json!(true)));
        assert_eq!(Setting::guess("-12"), Setting::Plain(json!(-12)));
        for text in ["True", "007", "+49", "1.5", " 1", "null", "9007199254740993"] {
            assert_eq!(Setting::guess(text), Setting::Plain(text.into()));
        }
    }

    #[test]
    fn a_path_cannot_skip_an_index_or_run_through_a_scalar() {
        let set = |path| {
            let mut value = read("{a: [1], s: {secure: x}}");
            value.set(&ConfigPath::parse(path, "p", true)?, Setting::guess("2"))?;
            Ok::<_, Error>(value.reveal_text())
        };
        assert_eq!(set("k.a[1].b").unwrap(), r#"{"a":[1,{"b":2}],"s":"[secret]"}"#);
        assert_eq!(set("k.n[1]").unwrap(), r#"{"a":[1],"n":[null,2],"s":"[secret]"}"#);
        assert!(set("k.n[99999999999]").is_err());
        let refusal = |path| set(path).unwrap_err().to_string();
        assert_eq!(refusal("k.a[2]"), "cannot set p:k.a[2]: p:k.a can only grow at index 1");
        assert_eq!(refusal("k.s.secure"), "cannot set p:k.s.secure: p:k.s is not a map");
    }

    #[test]
    fn plain_data_cannot_take_the_shape_of_a_secret() {
        let mut value = read("{secure: 'yes', other: 1}");
        value.remove(&[Segment::Key("other".into())]);
        assert!(value.to_stored().unwrap_err().message().contains("reserved"));
    }
}
