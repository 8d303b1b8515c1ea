//! Who may approve: a file in OpenSSH's allowed_signers format.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use petgraph::unionfind::UnionFind;
use regex::Regex;
use ssh_key::{PublicKey, SshSig};

use super::NAMESPACE;
use super::key::fingerprint;
use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Result, Signer};

/// Lines that share a name or a key are one person.
#[derive(Clone, Debug)]
pub struct Approvers {
    lines: Vec<Line>,
}

#[derive(Clone, Debug)]
struct Line {
    /// Patterns, less the negated ones. There is at least one.
    names: Vec<String>,
    key: PublicKey,
    is_for_approvals: bool,
    valid_after: Timestamp,
    valid_before: Timestamp,
    /// The place of the first line of the same person.
    person: usize,
}

/// Known by the first name that the list has for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Person(pub String);

impl Approvers {
    pub fn read(path: &Path) -> Result<Self> {
        let text = input::read_text(path, Limit::WRITTEN)?;
        Self::parse(&text)
            .with_context(|| format!("cannot use the approvers in {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = Vec::new();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                lines.push(Line::parse(line).map_err(|why| {
                    Error::new(ErrorKind::Usage, format!("line {number}: {why}"))
                        .with_hint("each line is a name, any options, and a public key")
                })?);
            }
        }
        group_by_person(&mut lines);
        Ok(Self { lines })
    }

    /// Whose signature on `message` this is, or why it does not count.
    pub(crate) fn check(&self, message: &[u8], signature: &str, at: Timestamp) -> Result<Person> {
        let signature = SshSig::from_pem(signature.trim());
        let signature = signature.map_err(|_| Error::other("its signature cannot be read"))?;
        let key = PublicKey::from(signature.public_key().clone());
        if key.verify(NAMESPACE, message, &signature).is_err() {
            return Err(Error::other("its signature is not for what it says"));
        }
        let listed: Vec<_> =
            self.lines.iter().filter(|it| it.key.key_data() == key.key_data()).collect();
        let key = fingerprint(&key);
        match listed.iter().find(|line| line.is_valid(at)) {
            Some(line) => Ok(self.person_of(line)),
            None if listed.is_empty() => Err(Error::other(format!("{key} is no approver's key"))),
            None => Err(Error::other(format!("{key} is listed for another time or purpose"))),
        }
    }

    /// In doubt a name is taken to be theirs: case is ignored, and so is a missing `@domain`.
    pub(crate) fn is_called(&self, person: &Person, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        let theirs = self.lines.iter().filter(|line| self.person_of(line) == *person);
        theirs.flat_map(|line| &line.names).map(|it| it.to_lowercase()).any(|pattern| {
            let is_in_short = pattern.split('@').next() == Some(&name)
                || name.split('@').next() == Some(&pattern);
            is_in_short || matches(&pattern, &name)
        })
    }

    /// The keys that are valid `at` that time.
    pub(crate) fn signers(&self, at: Timestamp) -> Vec<Signer> {
        let valid = self.lines.iter().filter(|line| line.is_valid(at));
        valid
            .map(|it| Signer { name: self.person_of(it).0, fingerprint: fingerprint(&it.key) })
            .collect()
    }

    fn person_of(&self, line: &Line) -> Person {
        Person(self.lines[line.person].names[0].clone())
    }
}

fn group_by_person(lines: &mut [Line]) {
    let mut people = UnionFind::<usize>::new(lines.len());
    let mut first_with = HashMap::new();
    for (place, line) in lines.iter().enumerate() {
        let names = line.names.iter().map(|name| name.to_lowercase());
        for mark in names.chain([fingerprint(&line.key)]) {
            people.union(*first_with.entry(mark).or_insert(place), place);
        }
    }
    let mut firsts = HashMap::new();
    for (place, line) in lines.iter_mut().enumerate() {
        line.person = *firsts.entry(people.find(place)).or_insert(place);
    }
}

impl Line {
    fn parse(text: &str) -> Result<Self, String> {
        let fields = split_outside_quotes(text, char::is_whitespace);
        let key_at =
            |place: usize| PublicKey::from_openssh(&fields.get(place..place + 2)?.join(" ")).ok();
        let (key, options) = match (key_at(0), key_at(1), key_at(2)) {
            (Some(_), ..) => return Err("the key has no name in front of it".into()),
            (_, Some(key), _) => (key, ""),
            (.., Some(key)) => (key, fields[1]),
            _ => return Err("it has no public key that can be read".into()),
        };
        let names = fields[0].trim_matches('"').split(',').map(str::trim);
        let names = names.filter(|name| !name.is_empty() && !name.starts_with('!'));
        let mut line = Self {
            names: names.map(str::to_owned).collect(),
            key,
            is_for_approvals: true,
            valid_after: Timestamp::MIN,
            valid_before: Timestamp::MAX,
            person: 0,
        };
        if line.names.is_empty() {
            return Err("it names nobody".into());
        }
        for option in split_outside_quotes(options, |c| c == ',') {
            line.take_option(option)?;
        }
        Ok(line)
    }

    fn take_option(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = value.trim_matches('"');
        let time = || parse_time(value).ok_or(format!("{value:?} is not YYYYMMDD[HHMM[SS]][Z]"));
        match name.to_lowercase().as_str() {
            "namespaces" => self.is_for_approvals = is_in_list(value, NAMESPACE),
            "valid-after" => self.valid_after = time()?,
            "valid-before" => self.valid_before = time()?,
            "cert-authority" => return Err("plumb takes keys, and no certificate authority".into()),
            _ => {
                return Err(format!("{name:?} is no option; join several names with commas alone"));
            }
        }
        Ok(())
    }

    fn is_valid(&self, at: Timestamp) -> bool {
        self.is_for_approvals && (self.valid_after..=self.valid_before).contains(&at)
    }
}

fn split_outside_quotes(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = text.split(|c| {
        if c == '"' {
            is_quoted = !is_quoted;
        }
        !is_quoted && is_separator(c)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn parse_time(text: &str) -> Option<Timestamp> {
    let (digits, zone) = match text.strip_suffix(['Z', 'z']) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (text, TimeZone::system()),
    };
    if ![8, 12, 14].contains(&digits.len()) {
        return None;
    }
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok()?;
    zone.to_timestamp(time).ok()
}

/// A pattern that starts with `!` overrules the others.
fn is_in_list(patterns: &str, text: &str) -> bool {
    let is_denied = |pattern: &str| pattern.strip_prefix('!').is_some_and(|it| matches(it, text));
    patterns.split(',').any(|it| matches(it, text)) && !patterns.split(',').any(is_denied)
}

fn matches(pattern: &str, text: &str) -> bool {
    let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signing::SigningKey;

    fn list(text: &str) -> Result<Approvers> {
        let with_key = |text: String, seed| {
            text.replace(&format!("KEY{seed}"), &SigningKey::from_seed(seed).1)
        };
        Approvers::parse(&(1..=4).fold(text.to_owned(), with_key))
    }

    fn signer(approvers: &Approvers, seed: u8) -> String {
        let signature = SigningKey::from_seed(seed).0.sign(b"yes").unwrap();
        let found = approvers.check(b"yes", &signature, "2026-03-01T12:00:00Z".parse().unwrap());
        found.map_or_else(|error| error.message()[51..].to_owned(), |person| person.0)
    }

    #[test]
    fn lines_that_share_a_name_or_a_key_are_one_person() {
        let text = "# Leads\r\n\r\nlead@example.com KEY1 laptop\r\n\t\"Lead@example.com,l\"  KEY2\r\n\
                    ops KEY3\r\nother-name KEY3\r\n";
        let approvers = list(text).unwrap();
        let signers = [1, 2, 3, 4].map(|seed| signer(&approvers, seed));
        assert_eq!(
            signers,
            ["lead@example.com", "lead@example.com", "ops", "is no approver's key"]
        );

        let is_lead = |name| approvers.is_called(&Person("lead@example.com".into()), name);
        assert_eq!(
            ["LEAD", "l", "l@example.org", "ops", "lea"].map(is_lead),
            [true, true, true, false, false]
        );
        assert!(approvers.is_called(&Person("ops".into()), "other-name"));
    }

    #[test]
    fn options_limit_a_key() {
        let text = "a namespaces=\"git,plumb-*\",VALID-AFTER=\"20260301Z\" KEY1\n\
                    b namespaces=\"git\" KEY2\n\
                    c valid-before=202603011159Z KEY3\n\
                    d namespaces=\"*,!plumb-approval\" KEY4";
        let approvers = list(text).unwrap();
        let refused = "is listed for another time or purpose";
        assert_eq!(
            [1, 2, 3, 4].map(|seed| signer(&approvers, seed)),
            ["a", refused, refused, refused]
        );
    }

    #[test]
    fn a_signature_counts_only_for_its_message() {
        let signature = SigningKey::from_seed(1).0.sign(b"yes").unwrap();
        let refusal = list("a KEY1").unwrap().check(b"yes!", &signature, Timestamp::now());
        assert_eq!(refusal.unwrap_err().message(), "its signature is not for what it says");
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        for (text, expected) in [
            ("a KEY1\nKEY2 b@laptop", "line 2: the key has no name in front of it"),
            ("a ssh-ed25519 AAAA", "line 1: it has no public key"),
            ("a, b KEY1", "line 1: \"b\" is no option"),
            ("*@example.com cert-authority KEY1", "line 1: plumb takes keys"),
            ("a valid-before=2026-03-01 KEY1", "line 1: \"2026-03-01\" is not YYYYMMDD"),
        ] {
            let error = list(text).unwrap_err();
            assert!(error.message().starts_with(expected), "{error}");
        }
    }
}
