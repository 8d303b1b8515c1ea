//! The test provider. `tests/fixtures/yard/provider.py` describes its rules.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::{Sandbox, tools};

const PROVIDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/yard/provider.py");

/// The provider's cloud.
pub struct Yard {
    folder: PathBuf,
}

impl Sandbox {
    /// Installs the provider as version 1.0.0, and puts the Python SDK's interpreter on the `PATH`.
    pub fn with_yard(mut self) -> Option<Self> {
        self.add_to_path(tools::python_sdk()?.join("bin"));
        let plugin = "../home/.pulumi/plugins/resource-yard-v1.0.0/pulumi-resource-yard";
        self.script(plugin, &self.yard().launcher()?);
        for name in ["objects", "faults"] {
            fs::create_dir_all(self.yard().folder.join(name)).unwrap();
        }
        Some(self)
    }

    /// Adds the source plugin `pallets` to the project. `tests/fixtures/yard/pallets.py` is its code.
    pub fn add_pallets(&self) {
        self.write("Pulumi.yaml", self.read("Pulumi.yaml") + "packages: {pallets: ./pallets}\n");
        self.write("pallets/PulumiPlugin.yaml", "runtime: python\n");
        self.write("pallets/__main__.py", include_str!("../../fixtures/yard/pallets.py"));
        std::os::unix::fs::symlink(tools::python_sdk().unwrap(), self.path("pallets/venv"))
            .unwrap();
    }

    pub fn yard(&self) -> Yard {
        Yard { folder: self.root().join("yard") }
    }
}

impl Yard {
    /// A line of shell that becomes the provider.
    pub fn launcher(&self) -> Option<String> {
        let python = tools::python_sdk()?.join("bin/python");
        let words = [python.to_str()?, "-u", PROVIDER, self.folder.to_str()?];
        Some(format!("exec {} \"$@\"", shlex::try_join(words).unwrap()))
    }

    /// Every changing call that has begun, in order, such as `create a` or `delete a`.
    pub fn calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.join("calls")).unwrap_or_default();
        log.lines().map(Into::into).collect()
    }

    /// The calls since the last time, sorted.
    pub fn take_calls(&self) -> Vec<String> {
        let mut calls = self.calls();
        fs::write(self.folder.join("calls"), "").unwrap();
        calls.sort();
        calls
    }

    pub fn has_begun(&self, call: &str) -> bool {
        self.calls().iter().any(|begun| begun == call)
    }

    /// Makes a call, such as `create a`, go wrong from now on. An empty `fault` ends that.
    pub fn fault(&self, call: &str, fault: &str) {
        let staged = self.folder.join("fault");
        fs::write(&staged, fault).unwrap();
        fs::rename(staged, self.folder.join("faults").join(call)).unwrap();
    }

    /// The inputs of each object, by ID.
    pub fn objects(&self) -> BTreeMap<String, Value> {
        let files = fs::read_dir(self.folder.join("objects")).unwrap().map(Result::unwrap);
        let object = |file: fs::DirEntry| {
            let inputs = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
            (file.file_name().into_string().unwrap(), inputs)
        };
        files.map(object).collect()
    }
}
