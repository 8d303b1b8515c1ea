//! OpenTofu, as the maker of states to adopt and as a peer to time.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Outcome, Running, Sandbox, tools};

const PROVIDERS: &str = r#"
terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}
"#;

/// A configuration in a folder outside the sandbox, on the sandbox's providers.
pub struct OpenTofu<'a> {
    binary: PathBuf,
    sandbox: &'a Sandbox,
    pub folder: TempDir,
}

impl<'a> OpenTofu<'a> {
    pub fn install() -> Option<PathBuf> {
        Some(tools::conda("opentofu", &["opentofu=1.11.5"])?.join("bin/tofu"))
    }

    pub fn init(binary: PathBuf, sandbox: &'a Sandbox, resources: &str) -> Self {
        let tofu = Self { binary, sandbox, folder: TempDir::new().unwrap() };
        std::fs::write(tofu.folder.path().join("main.tf"), [PROVIDERS, resources].concat())
            .unwrap();
        let mirror = &sandbox.environment()["PLUMB_TERRAFORM_MIRROR"];
        tofu.run(&format!("init '-plugin-dir={}'", mirror.display()));
        tofu
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.tool(&self.binary);
        command.current_dir(&self.folder).env("CHECKPOINT_DISABLE", "1");
        command.args(shlex::split(line).unwrap());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        Running::start(&mut self.command(line)).finish().success()
    }
}
