//! Stack references as people type them: `stack`, `organization/stack` or all three names.

use crate::model::{Error, Result, check_name};

#[derive(Debug, PartialEq)]
pub struct Reference<'a> {
    pub organization: Option<&'a str>,
    project: Option<&'a str>,
    pub stack: &'a str,
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (organization, project, stack) = match text.split('/').collect::<Vec<_>>()[..] {
            [stack] => (None, None, stack),
            [organization, stack] => (Some(organization), None, stack),
            [organization, project, stack] => (Some(organization), Some(project), stack),
            _ => {
                return Err(Error::other(format!("{text:?} is not a stack name"))
                    .with_hint("write <stack> or <organization>/<project>/<stack>"));
            }
        };
        check_name("stack", stack)?;
        let given = |name: &&str| !name.is_empty();
        Ok(Self { organization: organization.filter(given), project: project.filter(given), stack })
    }

    pub fn project_or(&self, current: Option<&'a str>) -> Result<&'a str> {
        let project = self.project.or(current).ok_or_else(|| {
            let stack = self.stack;
            Error::other(format!("no Pulumi.yaml says which project {stack} is in"))
                .with_hint("run this in a project, or write <organization>/<project>/<stack>")
        })?;
        check_name("project", project).map(|()| project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_name_is_the_one_left_out() {
        let reference = Reference::parse("acme/dev").unwrap();
        assert_eq!((reference.organization, reference.stack), (Some("acme"), "dev"));
        assert_eq!(reference.project_or(Some("shop")).unwrap(), "shop");
        assert!(reference.project_or(None).is_err());
    }

    #[test]
    fn no_name_can_leave_its_folder() {
        for text in ["", "..", "o/../dev", "o/p/s/t", "de v", "o/p/", &"x".repeat(101)] {
            let parsed = Reference::parse(text).and_then(|r| r.project_or(Some("shop")));
            assert!(parsed.is_err(), "{text}");
        }
    }
}
