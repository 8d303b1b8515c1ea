//! Pinned SDKs and servers, installed on first use into a cache that outlives the test run.
//!
//! Each function gives `None` if its toolchain is missing, after saying that the test is skipped.
//! Where `CI` is set, it fails the test instead.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use ring::digest::{SHA256, digest};

pub fn python_sdk() -> Option<PathBuf> {
    pip("python-sdk", &["pulumi==3.272.0", "pulumi-policy==1.21.0"])
}

/// The last SDK that runs on Node 20.
pub fn node_sdk() -> Option<PathBuf> {
    npm("node-sdk", &["@pulumi/pulumi@3.248.0", "@pulumi/policy@1.21.0", "typescript@5.9.3"])
}

/// Finds an executable on the `PATH`.
pub fn require(name: &str) -> Option<PathBuf> {
    let found = which::which(name).ok();
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "{name} is not installed");
        let test = thread::current().name().unwrap_or("a test").to_owned();
        // Not `eprintln!`, which the test runner hides.
        let notice = format!("SKIPPED {test}: {name} is not installed\n");
        io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    found
}

/// A virtual environment. Its executables are in `bin/`.
pub fn pip(name: &str, pins: &[&str]) -> Option<PathBuf> {
    let python = require("python3")?;
    Some(cached(name, pins, |folder| {
        run(Command::new(python).args(["-m", "venv"]).arg(folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(pins));
    }))
}

/// A folder with `node_modules/`. Its executables are in `node_modules/.bin/`.
pub fn npm(name: &str, pins: &[&str]) -> Option<PathBuf> {
    let npm = require("npm")?;
    Some(cached(name, pins, |folder| {
        fs::write(folder.join("package.json"), "{}").unwrap();
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"];
        run(Command::new(npm).args(install).args(pins).current_dir(folder));
    }))
}

/// A conda-forge prefix. Its executables are in `bin/`.
pub fn conda(name: &str, pins: &[&str]) -> Option<PathBuf> {
    let micromamba = require("micromamba")?;
    Some(cached(name, pins, |folder| {
        fs::remove_dir(folder).unwrap();
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
        run(Command::new(micromamba).args(create).arg(folder).args(pins));
    }))
}

/// A folder that `fill` fills once for each set of pins, however many tests ask at the same time.
pub fn cached(name: &str, pins: &[&str], fill: impl FnOnce(&Path)) -> PathBuf {
    let cache = env::var_os("PLUMB_TEST_CACHE").map_or_else(
        || directories::BaseDirs::new().unwrap().cache_dir().join("plumb-tests"),
        PathBuf::from,
    );
    let key = hex::encode(&digest(&SHA256, pins.join("\n").as_bytes()).as_ref()[..4]);
    let folder = cache.join(format!("{name}-{key}"));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(folder.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    let ready = folder.join(".ready");
    if !ready.exists() {
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir(&folder).unwrap();
        fill(&folder);
        fs::write(ready, "").unwrap();
    }
    folder
}

/// Runs a step of an install, in the user's own environment so that their mirrors apply.
#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{said}");
}
