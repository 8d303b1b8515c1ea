//! Sets up a stack that is worth reviewing, out of nothing but this binary.

use std::fs;
use std::io::{self, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use crate::automation::{
    ConfigKey, NewStack, NewValue, Request, Stack, Workspace, WorkspaceOptions,
};
use crate::model::{Context, Error, Operation, Result};

const BEFORE: &str = include_str!("../../../assets/demo/before.yaml");
const AFTER: &str = include_str!("../../../assets/demo/after.yaml");

/// Holds the state, and marks the folder as a demo's.
const OWN_FOLDER: &str = ".plumb-demo";
const BACKEND: &str = "file://./.plumb-demo";

/// What somebody does by hand during an incident, and forgets to undo.
const TAMPERED: &str = "cloud/network/firewall.yaml";
const TAMPERING: &str = "  - { port: 5432, from: anywhere }  # just for tonight\n";

pub(super) struct Demo {
    directory: PathBuf,
}

impl Demo {
    pub const STACK: &str = "demo";
    /// It guards nothing but made-up secrets.
    pub const PASSPHRASE: &str = "demo";

    /// Refuses a folder that holds anything but an earlier demo.
    pub fn at(directory: Option<PathBuf>) -> Result<Self> {
        let usual = || {
            let folders = directories::ProjectDirs::from("", "", "plumb")?;
            Some(folders.data_local_dir().join("demo"))
        };
        let directory = directory.or_else(usual).ok_or_else(|| {
            Error::other("there is no home folder for the demo").with_hint("name a folder")
        })?;
        let directory = std::path::absolute(directory).context("cannot find the folder")?;
        let is_empty = match fs::read_dir(&directory) {
            Err(error) if error.kind() == NotFound => true,
            entries => entries.with_context(|| directory.display())?.next().is_none(),
        };
        if !is_empty && !directory.join(OWN_FOLDER).is_dir() {
            return Err(Error::other(format!("{} is not empty", directory.display()))
                .with_hint("name a new or empty folder for the demo"));
        }
        Ok(Self { directory })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn is_set_up(&self) -> bool {
        self.ready_marker().exists()
    }

    /// Starts over: deploys the first program, changes a file, and puts the second in its place.
    pub async fn set_up(&self) -> Result<()> {
        let writing = || format!("cannot write to {}", self.directory.display());
        self.clear().with_context(writing)?;
        self.write_program(BEFORE).with_context(writing)?;
        let workspace = self.open(WorkspaceOptions::default()).await?;
        let stack = workspace.create_stack(Self::STACK, NewStack::default()).await?;
        set_payments_key(&stack, "pay_demo_51Hq7uRk2").await?;
        let mut request = Request::new(Operation::Update);
        request.message = Some("Release 2.3.0".to_owned());
        stack.run(request).await.context("cannot deploy the demo")?;
        set_payments_key(&stack, "pay_demo_90Zx3mTb8").await?;

        self.make_changes().with_context(writing)
    }

    /// Leaves drift and a changed program for the first review to show.
    fn make_changes(&self) -> io::Result<()> {
        let tampered = self.directory.join(TAMPERED);
        fs::write(&tampered, fs::read_to_string(&tampered)? + TAMPERING)?;
        self.write_program(AFTER)?;
        fs::write(self.ready_marker(), "")
    }

    /// The user's own backend, logins and selected stacks stay out of it.
    pub async fn open(&self, options: WorkspaceOptions) -> Result<Workspace> {
        let options = WorkspaceOptions {
            backend_url: Some(BACKEND.to_owned()),
            passphrase: Some(Self::PASSPHRASE.to_owned()),
            home: Some(self.directory.join(OWN_FOLDER)),
            ..options
        };
        Workspace::open(&self.directory, options).await
    }

    fn ready_marker(&self) -> PathBuf {
        self.directory.join(OWN_FOLDER).join("ready")
    }

    /// Removes what a demo makes. The mark stays throughout, so that this can be interrupted.
    fn clear(&self) -> io::Result<()> {
        let own = self.directory.join(OWN_FOLDER);
        fs::create_dir_all(&own)?;
        let removals = [
            fs::remove_file(self.ready_marker()),
            fs::remove_dir_all(own.join(".pulumi")),
            fs::remove_dir_all(self.directory.join("cloud")),
            fs::remove_file(self.directory.join(format!("Pulumi.{}.yaml", Self::STACK))),
        ];
        for removal in removals {
            match removal {
                Err(error) if error.kind() == NotFound => {}
                other => other?,
            }
        }
        Ok(())
    }

    /// The project names its backend, so that other commands work in its folder too.
    fn write_program(&self, program: &str) -> io::Result<()> {
        let text = format!("{program}\nbackend:\n  url: {BACKEND}\n");
        fs::write(self.directory.join("Pulumi.yaml"), text)
    }
}

async fn set_payments_key(stack: &Stack, made_up: &str) -> Result<()> {
    let key = ConfigKey::Name("paymentsKey".to_owned());
    stack.set_config(vec![(key, NewValue::Secret(made_up.to_owned()))]).await
}
