//! What each stack's job runs, and which jobs come before it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::automation::{Estate, Request, Standing, upstream_first};
use crate::cli::output;
use crate::model::{Context, Error, Operation, Result};

/// Its commands are lines of shell, for the top folder of the repository.
pub struct Job {
    /// Letters, digits and hyphens.
    pub id: String,
    pub name: String,
    pub needs: Vec<String>,
    /// With the stacks that it reads, so that it sees what the same change does to those.
    pub preview: Vec<String>,
    /// The last line lacks the requester's name.
    pub update: Vec<String>,
    pub drift: Vec<String>,
}

pub struct Approval<'a> {
    pub approvers: Option<&'a Path>,
    pub needed: Option<u16>,
}

/// Each after those that it needs.
pub async fn of(estate: &Estate, approval: &Approval<'_>) -> Result<Vec<Job>> {
    let members = estate.members();
    let needs = needs(estate).await?;
    let ids = ids(estate);
    let root = estate.directory();
    let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let from_top = |path: &Path| {
        Path::new(".")
            .join(path.strip_prefix(top).unwrap_or(path))
            .components()
            .collect::<PathBuf>()
    };
    let folder = |member: usize| word(from_top(&root.join(&members[member].path)));
    let stack = format!("--stack={}", word(estate.name()));
    let mut rules = String::new();
    if let Some(approvers) = approval.approvers {
        let path = from_top(&std::path::absolute(approvers).context("cannot find the approvers")?);
        let start = if path.is_relative() { "\"$PWD\"/" } else { "" };
        rules += &format!(" --approvers {start}{}", word(path.strip_prefix(".").unwrap_or(&path)));
    }
    rules.extend(approval.needed.map(|count| format!(" --approvals {count}")));

    let mut jobs = Vec::new();
    let mut upstream = vec![None::<BTreeSet<usize>>; members.len()];
    for member in upstream_first(&needs).into_iter().filter(|it| members[*it].stack.is_ok()) {
        let direct: Vec<_> =
            needs[member].iter().copied().filter(|it| members[*it].stack.is_ok()).collect();
        let mut all = BTreeSet::from([member]);
        for &need in &direct {
            all.extend(upstream[need].as_ref().ok_or_else(|| {
                let names = [member, need].map(|it| members[it].name()).join(" and ");
                Error::other(format!("stack references form a cycle through {names}"))
                    .with_hint("remove one of the references")
            })?);
        }
        let install = |member: &usize| format!("plumb -C {} install", folder(*member));
        let paths: String =
            all.iter().map(|it| format!(" --path={}", word(&members[*it].path))).collect();
        let plumb = format!("exec plumb -C {}", folder(member));
        let preview = format!("plumb -C {} preview --all {stack}{paths}", word(from_top(root)));
        jobs.push(Job {
            id: ids[member].clone(),
            name: members[member].name(),
            needs: direct.iter().map(|need| ids[*need].clone()).collect(),
            preview: all.iter().map(install).chain([preview]).collect(),
            update: vec![
                install(&member),
                format!(
                    "{plumb} up {stack} --diff --wait-for-approval --approval-timeout 2h{rules}"
                ),
            ],
            drift: vec![install(&member), format!("{plumb} drift {stack}")],
        });
        upstream[member] = Some(all);
    }
    if jobs.is_empty() {
        return Err(Error::other("there is no stack to write a job for"));
    }
    Ok(jobs)
}

/// What each program reads. If one cannot be previewed here, its state has to tell.
async fn needs(estate: &Estate) -> Result<Vec<BTreeSet<usize>>> {
    let mut run = estate.start(&Request::new(Operation::Update).previewed()).await;
    while let Some((member, report)) = run.next_ended().await {
        report.plan = None;
        run.take_log(member);
    }
    let previews = run.finish().await;
    let statuses = estate.overview().await;
    let mut needs: Vec<_> = previews.members.iter().map(|member| member.needs.clone()).collect();
    for member in previews.order().into_iter().filter(|it| estate.members()[*it].stack.is_ok()) {
        let previewed = &previews.members[member];
        if previewed.standing == Standing::Succeeded {
            continue;
        }
        let why = format!(
            "the preview of {} {}",
            previewed.name,
            previews.why_not(member).unwrap_or_default()
        );
        if statuses[member].resource_count == 0 {
            return Err(Error::other(format!("cannot tell the order: {why}"))
                .with_hint("the order comes from `plumb preview --all`, so make that succeed"));
        }
        output::warn(format_args!("{why}; its job goes by the references in its state"));
        needs[member].extend(&statuses[member].needs);
    }
    Ok(needs)
}

fn ids(estate: &Estate) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut ids = Vec::new();
    for member in estate.members() {
        let name = member.name().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("stack-{}", &name[..name.len().min(80)]);
        let mut numbered =
            (1..).map(|count| if count == 1 { name.clone() } else { format!("{name}-{count}") });
        ids.extend(numbered.find(|id| taken.insert(id.clone())));
    }
    ids
}

/// One word of shell. A CI service fills in `${{ }}` and `$[[ ]]` even between quotes, so a quote
/// follows each dollar sign.
fn word(text: impl AsRef<Path>) -> String {
    let text = text.as_ref().to_string_lossy();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "./_-".contains(c)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''").replace('$', "$''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_is_text_to_the_service_and_to_the_shell() {
        let name = "it's ${{ secrets.KEY }} $[[ inputs.x ]] `id` $(id)";
        assert_eq!(shlex::split(&word(name)).unwrap(), [name]);
        assert!(!word(name).contains("${{") && !word(name).contains("$[["));
    }
}
