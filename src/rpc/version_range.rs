//! Version ranges as Pulumi writes them: `>=3.0.0 <4.0.0 || 5.x`.

use semver::{Version, VersionReq};

use crate::model::{Error, Result};

/// Conditions joined by spaces must all hold, and `||` separates alternatives.
pub(crate) fn contains(range: &str, version: &str) -> Result<bool> {
    let invalid = || Error::other(format!("{range:?} is not a version range"));
    let version = Version::parse(version).map_err(Error::other)?;
    let mut contained = false;
    for alternative in range.split("||") {
        let (mut rest, mut all_hold) = (alternative.trim(), true);
        loop {
            let (operator, after) = rest.split_at(rest.find(char::is_numeric).ok_or_else(invalid)?);
            let (bound, after) = after.split_once(' ').unwrap_or((after, ""));
            all_hold &= holds(&version, operator.trim(), bound).ok_or_else(invalid)?;
            rest = after.trim_start();
            if rest.is_empty() {
                break;
            }
        }
        contained |= all_hold;
    }
    Ok(contained)
}

fn holds(version: &Version, operator: &str, bound: &str) -> Option<bool> {
    let (operator, wanted) = match operator {
        "" | "=" | "==" => ("=", true),
        "!" | "!=" => ("=", false),
        "<" | "<=" | ">" | ">=" => (operator, true),
        _ => return None,
    };
    Some(VersionReq::parse(&format!("{operator}{bound}")).ok()?.matches(version) == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_in_pulumi() {
        for (range, expected) in [
            (">=3.0.0", true),
            (">= 3.0.0 < 3.260.0", false),
            ("<3.0.0 || 3.x", true),
            ("3.1.0", false),
            (">3.0.0 !3.260.0", false),
            (">=3.260.0-alpha.1", true),
        ] {
            assert_eq!(contains(range, "3.260.0").unwrap(), expected, "{range}");
        }
        for range in ["", "latest", "~3.1.0", ">=3.0.0 ||"] {
            assert!(contains(range, "3.260.0").is_err(), "{range}");
        }
    }
}
