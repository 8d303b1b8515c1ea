//! Who ran an update, from which commit and in which CI job, under Pulumi's names for these.

use std::collections::BTreeMap;
use std::path::Path;

use crate::automation::git;
use crate::model::PULUMI_VERSION;

/// The variable that tells a CI system, its name, and the variables of its build and branch.
const CI_SYSTEMS: [[&str; 4]; 6] = [
    ["GITHUB_ACTIONS", "GitHub", "GITHUB_RUN_ID", "GITHUB_REF"],
    ["GITLAB_CI", "GitLab CI/CD", "CI_PIPELINE_ID", "CI_COMMIT_REF_NAME"],
    ["CIRCLECI", "CircleCI", "CIRCLE_BUILD_NUM", "CIRCLE_BRANCH"],
    ["BUILDKITE", "Buildkite", "BUILDKITE_BUILD_ID", "BUILDKITE_BRANCH"],
    ["JENKINS_URL", "Jenkins", "BUILD_NUMBER", "BRANCH_NAME"],
    ["TF_BUILD", "Azure Pipelines", "BUILD_BUILDID", "BUILD_SOURCEBRANCH"],
];

/// Lists new files whatever the user's settings, since a program may read them. Leaves out a backend
/// inside the repository, where a run's own lock would show.
const STATUS: [&str; 6] = [
    "status",
    "--porcelain",
    "--untracked-files=normal",
    "--",
    ":/",
    ":(top,exclude,glob)**/.pulumi/**",
];

/// The facts, and the subject of the commit.
pub async fn gather(directory: &Path) -> (BTreeMap<String, String>, Option<String>) {
    let mut facts = BTreeMap::new();
    let mut note = |key: &str, value: Option<&str>| {
        let value = value.filter(|value| !value.is_empty());
        facts.extend(value.map(|value| (key.to_owned(), value.to_owned())));
    };
    note("pulumi.version", Some(&format!("v{PULUMI_VERSION}")));
    note("plumb.version", Some(env!("CARGO_PKG_VERSION")));
    note("exec.user", whoami::username().ok().as_deref());

    let variable = |name: &str| std::env::var(name).ok();
    if let Some([_, name, build, branch]) = CI_SYSTEMS.iter().find(|ci| variable(ci[0]).is_some()) {
        note("ci.system", Some(name));
        note("ci.build.id", variable(build).as_deref());
        note("ci.build.url", build_url(variable).as_deref());
        note("git.headName", variable(branch).as_deref());
    }

    let mut subject = None;
    if directory.ancestors().any(|folder| folder.join(".git").exists()) {
        let format = "--format=%H%n%an%n%ae%n%cn%n%ce%n%s";
        let log = ["log", "-1", "--no-show-signature", format];
        let (commit, branch, changes) = tokio::join!(
            git(directory, &log),
            git(directory, &["symbolic-ref", "HEAD"]),
            git(directory, &STATUS),
        );
        let mut lines = commit.as_deref().unwrap_or_default().lines();
        for key in ["head", "author", "author.email", "committer", "committer.email"] {
            note(&format!("git.{key}"), lines.next());
        }
        subject = lines.next().map(str::to_owned);
        note("git.headName", branch.as_deref());
        note("git.dirty", changes.map(|list| if list.is_empty() { "false" } else { "true" }));
    }
    (facts, subject)
}

fn build_url(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    if let [Some(server), Some(repository), Some(run)] =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(&variable)
    {
        return Some(format!("{server}/{repository}/actions/runs/{run}"));
    }
    ["CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILDKITE_BUILD_URL", "BUILD_URL"]
        .into_iter()
        .find_map(variable)
}

pub async fn git(directory: &Path, arguments: &[&str]) -> Option<String> {
    git::text(directory, arguments).await.ok()
}
