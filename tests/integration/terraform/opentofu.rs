//! OpenTofu, as the maker of states to adopt and as a peer to time.

use std::path::PathBuf;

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
pub struct OpenTofu {
    pub binary: PathBuf,
    pub folder: TempDir,
}

impl OpenTofu {
    pub fn install() -> Option<PathBuf> {
        Some(tools::conda("opentofu", &["opentofu=1.11.5"])?.join("bin/tofu"))
    }

    pub fn init(binary: PathBuf, sandbox: &mut Sandbox, resources: &str) -> Self {
        let tofu = Self { binary, folder: TempDir::new().unwrap() };
        std::fs::write(tofu.folder.path().join("main.tf"), [PROVIDERS, resources].concat())
            .unwrap();
        sandbox.env("CHECKPOINT_DISABLE", "1");
        let mirror = &sandbox.environment()["PLUMB_TERRAFORM_MIRROR"];
        tofu.run(sandbox, &format!("init '-plugin-dir={}'", mirror.display()));
        tofu
    }

    /// The arguments of a command on this configuration.
    pub fn line(&self, command: &str) -> String {
        format!("'-chdir={}' {command}", self.folder.path().display())
    }

    #[track_caller]
    pub fn run(&self, sandbox: &Sandbox, command: &str) -> Outcome {
        let arguments = shlex::split(&self.line(command)).unwrap();
        Running::start(sandbox.tool(&self.binary).args(arguments)).finish().success()
    }
}
