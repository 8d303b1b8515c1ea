//! Sets up three projects that read one another, each in `dev` and `prod`.

use std::fs;

use super::folder::DemoFolder;
use crate::automation::{ConfigKey, Estate, NewStack, NewValue, Request, Workspace};
use crate::model::{Context, Operation, Result};

pub const STACK: &str = "dev";
const STACKS: [&str; 2] = [STACK, "prod"];
const BACKEND: &str = "file://../.plumb-estate-demo";
const PROJECTS: [(&str, &str); 3] = [
    ("network", include_str!("../../../assets/demo/estate/network.yaml")),
    ("platform", include_str!("../../../assets/demo/estate/platform.yaml")),
    ("apps", include_str!("../../../assets/demo/estate/apps.yaml")),
];

/// Starts over: deploys both estates, and then changes the network of `dev` and edits a file by hand.
pub async fn set_up(folder: &DemoFolder) -> Result<()> {
    let writing = || folder.cannot_write();
    let config_files =
        PROJECTS.map(|(project, _)| STACKS.map(|stack| format!("{project}/Pulumi.{stack}.yaml")));
    folder.clear(config_files.as_flattened()).with_context(writing)?;
    for (project, program) in PROJECTS {
        folder.write_program(project, program, BACKEND).with_context(writing)?;
        let workspace = workspace(folder, project).await?;
        for stack in STACKS {
            workspace.create_stack(stack, NewStack::default()).await?;
        }
    }
    set_config(folder, ("apps", "prod"), &[("replicas", "4")]).await?;
    for stack in STACKS {
        let estate = Estate::open(&folder.path, stack, folder.options(BACKEND, false)).await?;
        let deployed = estate.start(&Request::new(Operation::Update)).await.finish().await;
        deployed.check().context("cannot deploy the demo")?;
    }
    set_config(folder, ("network", STACK), &[("cidr", "10.8.0.0/16"), ("domain", "shop.test")])
        .await?;
    fs::write(folder.path.join("cloud/dev/platform/registry.json"), r#"{"region":"us-east"}"#)
        .with_context(writing)?;
    folder.mark_ready().with_context(writing)
}

pub async fn open(folder: &DemoFolder, read_only: bool) -> Result<Estate> {
    Estate::open(&folder.path, STACK, folder.options(BACKEND, read_only)).await
}

async fn workspace(folder: &DemoFolder, project: &str) -> Result<Workspace> {
    Workspace::open(folder.path.join(project), folder.options(BACKEND, false)).await
}

async fn set_config(
    folder: &DemoFolder,
    (project, stack): (&str, &str),
    values: &[(&str, &str)],
) -> Result<()> {
    let entry = |(key, value): &(&str, &str)| {
        (ConfigKey::Name((*key).into()), NewValue::Text((*value).into()))
    };
    let stack = workspace(folder, project).await?.stack(Some(stack)).await?;
    stack.set_config(values.iter().map(entry).collect()).await
}
