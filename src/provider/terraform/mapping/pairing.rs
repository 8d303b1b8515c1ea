//! Decides which Terraform resource each published token stands for.
//!
//! The names of a published SDK were chosen by people, and its schema does not say what they
//! replace. Most are the Terraform name split into a module and a type. The others are told by
//! their properties, which are nearly the same on both sides.

use std::collections::{BTreeMap, BTreeSet};

use crate::provider::terraform::schema::{singular, snake};

/// A resource or a data source on either side.
pub struct Outline {
    /// The token, or the Terraform name.
    pub key: String,
    /// The words of the name, and of a token's module, run together.
    name: String,
    /// The same without the module.
    member: String,
    properties: BTreeSet<String>,
}

/// What the two spellings of one property have in common.
pub fn stem(name: &str) -> String {
    singular(&snake(name)).replace('_', "")
}

fn squash(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

impl Outline {
    pub fn of_token<'a>(token: &str, properties: impl Iterator<Item = &'a str>) -> Self {
        let parts: Vec<_> = token.split([':', '/']).collect();
        let module = parts.get(1).copied().filter(|module| *module != "index").unwrap_or_default();
        let member = parts.last().copied().unwrap_or_default();
        let member = squash(member.strip_prefix("get").unwrap_or(member));
        Self::new(token, squash(module) + &member, member, properties)
    }

    pub fn of_terraform<'a>(
        name: &str,
        short: &str,
        properties: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self::new(name, squash(short), squash(name), properties)
    }

    fn new<'a>(
        key: &str,
        name: String,
        member: String,
        properties: impl Iterator<Item = &'a str>,
    ) -> Self {
        // Nearly every resource has these on one side or both, so they tell nothing.
        let telling = |stem: &String| !matches!(stem.as_str(), "id" | "timeout" | "region");
        Self {
            key: key.into(),
            name,
            member,
            properties: properties.map(stem).filter(telling).collect(),
        }
    }

    /// From 0 to 1.
    fn shared_properties(&self, other: &Self) -> f64 {
        let shared = self.properties.intersection(&other.properties).count();
        match self.properties.len() + other.properties.len() - shared {
            0 => 1.0,
            all => shared as f64 / all as f64,
        }
    }

    fn shared_name(&self, terraform: &Self) -> f64 {
        let likeness = |name| strsim::sorensen_dice(name, &terraform.name);
        let is_module = self.name.strip_suffix(&self.member) == Some(&terraform.name);
        if is_module { 1.0 } else { likeness(&self.name).max(0.95 * likeness(&self.member)) }
    }

    /// The share of the provider's properties that the token has. The SDK may be the newer.
    fn covers(&self, terraform: &Self) -> f64 {
        let missing = terraform.properties.difference(&self.properties).count();
        1.0 - missing as f64 / terraform.properties.len().max(1) as f64
    }
}

/// Tokens to Terraform names. A wrong pair would manage the wrong kind of thing, so a doubtful one
/// is left out.
pub fn pair(published: &[Outline], terraform: &[Outline]) -> BTreeMap<String, String> {
    // `random:index/randomId:RandomId` repeats the prefix of `random_id`.
    let spellings =
        terraform.iter().flat_map(|found| [(&found.member, found), (&found.name, found)]);
    let by_name: BTreeMap<_, _> = spellings.collect();
    let mut pairs = BTreeMap::new();
    for token in published {
        let named = by_name.get(&token.name).filter(|found| token.covers(found) >= 0.4);
        // A version suffix marks either a second token for one resource, or its successor.
        let named = named.or_else(|| {
            let name = token.name.strip_suffix("v2")?.to_owned();
            let has_twin =
                published.iter().any(|it| it.name == name && it.properties == token.properties);
            by_name.get(&name).filter(|found| has_twin || token.shared_properties(found) >= 0.9)
        });
        if let Some(found) = named {
            pairs.insert(token.key.clone(), found.key.clone());
        }
    }

    let mut taken: BTreeSet<_> = pairs.values().cloned().collect();
    let mut candidates = Vec::new();
    for token in published.iter().filter(|token| !pairs.contains_key(&token.key)) {
        for found in terraform.iter().filter(|found| !taken.contains(&found.key)) {
            let properties = token.shared_properties(found);
            if properties >= 0.6 {
                candidates.push((properties + token.shared_name(found), token, found));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (likeness, token, found) in candidates {
        let enough = if token.properties.len() >= 6 { 0.95 } else { 1.3 };
        // Only a near copy can be a second token for one resource.
        let is_copy = likeness >= 1.8 && token.properties.len() >= 6;
        if likeness >= enough
            && !pairs.contains_key(&token.key)
            && (taken.insert(found.key.clone()) || is_copy)
        {
            pairs.insert(token.key.clone(), found.key.clone());
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_version_with_more_properties_is_another_resource() {
        let (old, new) = ("acl body etag key size tags", "acl body checksum etag key size tags");
        let published = [
            Outline::of_token("x:s3/bucketObject:BucketObject", old.split(' ')),
            Outline::of_token("x:s3/bucketObjectv2:BucketObjectv2", new.split(' ')),
        ];
        let terraform = [
            Outline::of_terraform("x_s3_bucket_object", "s3_bucket_object", old.split(' ')),
            Outline::of_terraform("x_s3_object", "s3_object", new.split(' ')),
        ];
        let pairs = pair(&published, &terraform);
        assert_eq!(Vec::from_iter(pairs.values()), ["x_s3_bucket_object", "x_s3_object"]);
    }

    #[test]
    fn tokens_are_paired_by_name_then_by_properties_or_not_at_all() {
        let token = |token, properties: &str| Outline::of_token(token, properties.split(' '));
        let resource = |name: &str, properties: &str| {
            Outline::of_terraform(name, &name[2..], properties.split(' '))
        };
        let published = [
            token("x:sqs/queue:Queue", "name delaySeconds"),
            token("x:sqs/queueV2:QueueV2", "name delaySeconds"),
            token("x:rds/instance:Instance", "engine port securityGroups"),
            token("x:ec2/instance:Instance", "ami securityGroups"),
            token("x:new/widget:Widget", "name arn"),
        ];
        let terraform = [
            resource("x_sqs_queue", "id name delay_seconds"),
            resource("x_db_instance", "engine port security_group timeouts"),
            resource("x_instance", "ami security_groups"),
            resource("x_old_lamp", "name arn"),
        ];
        let pairs = pair(&published, &terraform);
        assert_eq!(
            Vec::from_iter(pairs.values()),
            ["x_instance", "x_db_instance", "x_sqs_queue", "x_sqs_queue"]
        );
    }
}
