//! Resource names: `urn:pulumi:<stack>::<project>::<qualified type>::<name>`.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::str::FromStr;
use std::sync::LazyLock;

use arcstr::ArcStr;
use foldhash::quality::RandomState;
use serde::{Deserialize, Serialize, Serializer};

use super::{Error, Result};

pub(crate) const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
pub(crate) const ROOT_STACK_TYPE: &str = "pulumi:pulumi:Stack";
pub(crate) const PROVIDER_TYPE_PREFIX: &str = "pulumi:providers:";
const PREFIX: &str = "urn:pulumi:";

/// A well-formed URN. Cloning one is cheap.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Urn {
    /// A step looks its URN up in dozens of tables, so the text is hashed only once.
    hash: u64,
    text: ArcStr,
}

impl Urn {
    /// `qualified_type` is the ancestors' types and the resource's own, joined by `$`.
    pub fn new(stack: &str, project: &str, qualified_type: &str, name: &str) -> Self {
        Self::of(&format!("{PREFIX}{stack}::{project}::{qualified_type}::{name}"))
    }

    fn of(text: &str) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self { hash: HASHER.hash_one(text), text: text.into() }
    }

    fn check(text: &str) -> Result<Self> {
        match text.strip_prefix(PREFIX) {
            Some(rest) if rest.splitn(4, "::").count() == 4 => Ok(Self::of(text)),
            _ => Err(Error::other(format!("{text:?} is not a URN"))
                .with_hint("a URN reads urn:pulumi:<stack>::<project>::<type>::<name>")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Names this resource and no other where a `*` is a wildcard, as in a target.
    pub fn to_pattern(&self) -> String {
        self.as_str().replace('*', r"\*")
    }

    fn part(&self, index: usize) -> &str {
        let rest = (0..index).fold(&self.as_str()[PREFIX.len()..], |rest, _| split_part(rest).1);
        if index < 3 { split_part(rest).0 } else { rest }
    }

    pub fn stack(&self) -> &str {
        self.part(0)
    }

    pub fn project(&self) -> &str {
        self.part(1)
    }

    pub fn qualified_type(&self) -> &str {
        self.part(2)
    }

    /// The resource's own type, without its ancestors'.
    pub fn type_token(&self) -> &str {
        self.qualified_type().rsplit('$').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.part(3)
    }

    pub fn is_root_stack(&self) -> bool {
        self.qualified_type() == ROOT_STACK_TYPE
    }

    pub(crate) fn is_stack_reference(&self) -> bool {
        self.type_token() == STACK_REFERENCE
    }

    pub fn is_provider(&self) -> bool {
        self.type_token().starts_with(PROVIDER_TYPE_PREFIX)
    }

    /// The root stack or a default provider, which no user's code declares.
    pub(crate) fn is_implicit(&self) -> bool {
        self.is_root_stack() || self.is_default_provider()
    }

    /// A provider that the engine registered itself. These are left out of displays and counts.
    pub fn is_default_provider(&self) -> bool {
        let name = self.name();
        self.qualified_type().starts_with(PROVIDER_TYPE_PREFIX)
            && self.is_provider()
            && (name == "default" || name.starts_with("default_"))
    }

    #[must_use]
    pub fn with_name(&self, name: &str) -> Self {
        Self::new(self.stack(), self.project(), self.qualified_type(), name)
    }

    /// The same type and name below another parent.
    #[must_use]
    pub fn with_parent(&self, parent: Option<&Urn>) -> Self {
        let qualified = Self::qualify(parent, self.type_token());
        Self::new(self.stack(), self.project(), &qualified, self.name())
    }

    pub(crate) fn qualify(parent: Option<&Urn>, type_token: &str) -> String {
        match parent.filter(|parent| !parent.is_root_stack()) {
            Some(parent) => format!("{}${type_token}", parent.qualified_type()),
            None => type_token.to_owned(),
        }
    }
}

/// As `split_once("::")`, without setting up a substring search: every step asks for parts often.
fn split_part(text: &str) -> (&str, &str) {
    let end = text.as_bytes().windows(2).position(|pair| pair == b"::");
    end.map_or((text, ""), |end| (&text[..end], &text[end + 2..]))
}

thread_local! {
    /// A record names its parent, its provider and its neighbours, most of which the records before
    /// it named too. They share one text, which also need not be checked again.
    static RECENT: RefCell<[Option<Urn>; 8]> = RefCell::default();
}

impl FromStr for Urn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        RECENT.with_borrow_mut(|recent| {
            let known =
                recent.iter().position(|urn| urn.as_ref().is_some_and(|urn| urn.as_str() == text));
            let urn = match known.and_then(|place| recent[place].clone()) {
                Some(urn) => urn,
                None => Self::check(text)?,
            };
            let place = known.unwrap_or(recent.len() - 1);
            recent[..=place].rotate_right(1);
            recent[0] = Some(urn.clone());
            Ok(urn)
        })
    }
}

impl TryFrom<String> for Urn {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// The hash differs from one process to the next, so nothing stored may depend on it.
impl Hash for Urn {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Ord for Urn {
    fn cmp(&self, other: &Self) -> Ordering {
        if ArcStr::ptr_eq(&self.text, &other.text) {
            return Ordering::Equal;
        }
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Urn {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Urn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The three names that identify a stack. On self-managed backends the organization is always
/// the word `organization`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StackIdentity {
    pub organization: String,
    pub project: String,
    pub stack: String,
}

impl StackIdentity {
    pub fn urn(&self, parent: Option<&Urn>, type_token: &str, name: &str) -> Urn {
        Urn::new(&self.stack, &self.project, &Urn::qualify(parent, type_token), name)
    }

    pub fn root_urn(&self) -> Urn {
        self.urn(None, ROOT_STACK_TYPE, &format!("{}-{}", self.project, self.stack))
    }
}

impl fmt::Display for StackIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.organization, self.project, self.stack)
    }
}

/// The names of stacks and projects become parts of paths and URLs, so nothing else may pass.
pub(crate) fn is_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !matches!(name, "." | "..")
}

pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    Err(Error::other(format!("{name:?} is not a valid {kind} name"))
        .with_hint("use 1 to 100 letters, digits, hyphens, underscores and periods"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_root_stack_is_left_out_of_a_qualified_type() {
        let root = Urn::new("dev", "shop", ROOT_STACK_TYPE, "shop-dev");
        let group = Urn::new("dev", "shop", &Urn::qualify(Some(&root), "a:b:Group"), "g");
        assert_eq!(Urn::qualify(Some(&group), "a:b:Thing"), "a:b:Group$a:b:Thing");
    }

    #[test]
    fn a_urn_that_is_read_again_and_again_has_one_text() {
        let read = |name: usize| format!("urn:pulumi:a::b::c::{name}").parse::<Urn>().unwrap();
        let parent = read(0);
        for child in 1..100 {
            assert_eq!(read(child).name(), child.to_string());
            assert!(ArcStr::ptr_eq(&read(0).text, &parent.text));
        }
    }

    #[test]
    fn a_urn_that_is_made_is_found_by_one_that_is_read() {
        let made = std::collections::HashSet::from([Urn::new("a", "b", "c", "d")]);
        assert!(made.contains(&"urn:pulumi:a::b::c::d".parse().unwrap()));
        assert!(!made.contains(&"urn:pulumi:a::b::c::e".parse().unwrap()));
    }

    #[test]
    fn text_with_too_few_parts_is_refused() {
        assert!("urn:pulumi:dev::shop::a:b:Thing".parse::<Urn>().is_err());
        assert!("dev::shop::a:b:Thing::name".parse::<Urn>().is_err());
    }

    proptest! {
        #[test]
        fn parts_end_at_the_first_three_separators(text in "[aé$:]{0,20}") {
            let parts: Vec<_> = text.splitn(4, "::").collect();
            match format!("{PREFIX}{text}").parse::<Urn>() {
                Ok(urn) => {
                    prop_assert_eq!(parts, [urn.stack(), urn.project(), urn.qualified_type(), urn.name()]);
                }
                Err(_) => prop_assert!(parts.len() < 4),
            }
        }

        #[test]
        fn any_name_comes_back_whole(name in "(\\PC|::)*") {
            let urn: Urn = Urn::new("dev", "shop", "a:b:C$d:e:F", &name).as_str().parse().unwrap();
            prop_assert_eq!((urn.name(), urn.type_token()), (name.as_str(), "d:e:F"));
        }
    }
}
