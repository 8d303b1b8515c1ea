//! The ranges of Pulumi releases that projects and programs ask for.

use std::cmp::Ordering;

use semver::Version;

use crate::model::{Error, PULUMI_VERSION, Result};

/// Fails unless the release that plumb follows is in a range such as `>=3.100.0 <4.0.0 || 2.x`.
pub fn check_pulumi_version(range: &str) -> Result<()> {
    let ours = PULUMI_VERSION.parse().map_err(Error::other)?;
    if is_in_range(range, &ours)? {
        return Ok(());
    }
    Err(Error::other(format!(
        "Pulumi {range:?} is required, and plumb follows Pulumi {PULUMI_VERSION}"
    )))
}

pub fn is_in_range(range: &str, version: &Version) -> Result<bool> {
    contains(range, version).ok_or_else(|| {
        Error::other(format!("{range:?} is not a range of versions"))
            .with_hint("write a range like \">=3.100.0 <4.0.0\"")
    })
}

fn contains(range: &str, version: &Version) -> Option<bool> {
    let mut is_inside = false;
    for alternative in range.split("||") {
        let mut rest = alternative.trim();
        let mut holds = true;
        loop {
            let (operator, after) = rest.split_at(rest.find(|c| !"<>=! ".contains(c))?);
            let (bound, after) = after.split_once(' ').unwrap_or((after, ""));
            let order = compare(version, bound.trim_end_matches(','))?;
            holds &= match operator.trim() {
                "" | "=" | "==" => order.is_eq(),
                "!" | "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                ">=" => order.is_ge(),
                _ => return None,
            };
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        is_inside |= holds;
    }
    Some(is_inside)
}

/// A bound such as `3.x` or `3.100` equals every version that starts so.
fn compare(version: &Version, bound: &str) -> Option<Ordering> {
    let bound = bound.strip_prefix('v').unwrap_or(bound);
    if let Ok(exact) = bound.parse() {
        return Some(version.cmp_precedence(&exact));
    }
    let given = bound.split('.').take_while(|part| *part != "x").map(|part| part.parse().ok());
    let given: Vec<u64> = given.collect::<Option<_>>()?;
    Some([version.major, version.minor, version.patch].get(..given.len())?.cmp(&given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_in_pulumi() {
        let holds = |range| contains(range, &Version::new(3, 260, 0));
        for range in [">=3.0.0", ">= 3.1.0 <4.0.0", "<2.0.0 || 3.x", "!3.1.0", "3.260.0", "<=3.x"] {
            assert_eq!(holds(range), Some(true), "{range}");
        }
        for range in [">3.260.0", ">=3.0.0 !=3.260.0", "2.x", ">3.x", "3.260.0-alpha"] {
            assert_eq!(holds(range), Some(false), "{range}");
        }
        for range in ["", "latest", ">=", "=>3.0.0", "3.0.0 ||"] {
            assert_eq!(holds(range), None, "{range}");
        }
    }
}
