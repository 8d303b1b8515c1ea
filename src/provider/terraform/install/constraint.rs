//! Terraform's version constraints, such as `>= 1.2, < 2` and `~> 3.1`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use semver::Version;

use crate::model::{Error, Result};

/// How a version may compare with each bound.
pub struct Constraint(Vec<(&'static [Ordering], Version)>);

impl Constraint {
    /// Empty text admits every release.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = || {
            Error::other(format!("{text:?} is not a version or a constraint"))
                .with_hint("write one like 3.9.0, \"~> 3.9\" or \">= 3.1, < 4\"")
        };
        let mut bounds: Vec<(&[Ordering], _)> = Vec::new();
        for term in text.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            let number = term.trim_start_matches(['=', '!', '<', '>', '~', ' ']);
            let operator = term[..term.len() - number.len()].trim();
            let number = number.trim_start_matches('v');
            let parts = number.split('.').count();
            let padded = format!("{number}{}", ".0".repeat(3usize.saturating_sub(parts)));
            let version = Version::parse(&padded).map_err(|_| invalid())?;
            if operator == "~>" {
                let end = match parts {
                    ..3 => Version::new(version.major.saturating_add(1), 0, 0),
                    _ => Version::new(version.major, version.minor.saturating_add(1), 0),
                };
                bounds.push((&[Less], end));
            }
            let allowed: &[Ordering] = match operator {
                "" | "=" => &[Equal],
                "!=" => &[Less, Greater],
                "<" => &[Less],
                "<=" => &[Less, Equal],
                ">" => &[Greater],
                ">=" | "~>" => &[Greater, Equal],
                _ => return Err(invalid()),
            };
            bounds.push((allowed, version));
        }
        Ok(Self(bounds))
    }

    pub fn exact(&self) -> Option<&Version> {
        if let [([Equal], version)] = &self.0[..] { Some(version) } else { None }
    }

    /// A pre-release has to be asked for by name.
    pub fn admits(&self, version: &Version) -> bool {
        (version.pre.is_empty() || self.exact().is_some())
            && self.0.iter().all(|(allowed, bound)| allowed.contains(&version.cmp(bound)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_that_fits_is_as_in_terraform() {
        let versions =
            ["1.2.0", "1.2.9", "1.3.0", "2.0.0", "2.1.0-beta"].map(|v| Version::parse(v).unwrap());
        for (constraint, newest) in [
            ("", "2.0.0"),
            ("v1.2", "1.2.0"),
            ("~> 1.2", "1.3.0"),
            ("~>1.2.0", "1.2.9"),
            (">= 1, < 2, != 1.3.0", "1.2.9"),
            ("2.1.0-beta", "2.1.0-beta"),
        ] {
            let parsed = Constraint::parse(constraint).unwrap();
            assert_eq!(versions.iter().rfind(|v| parsed.admits(v)).unwrap().to_string(), newest);
        }
        assert!(["latest", "=> 1", "1.x"].iter().all(|text| Constraint::parse(text).is_err()));
    }
}
