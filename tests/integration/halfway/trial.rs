//! Fails and kills a command at each of its writes in turn, and checks what an operator then finds.

use plumb::automation::{Access, Workspace, WorkspaceOptions};
use plumb::model::Result;
use tokio::runtime::Runtime;

use super::picture::{Files, Picture};
use super::tracer::{Fault, Traced, trace};
use crate::support::{PASSPHRASE, Running, Sandbox};

/// Every command gets it on stdin, where a change of key looks for one.
const NEW_PASSPHRASE: &str = "another sesame";
/// An error says that it left everything as it was, or else how to go on.
const UNDONE: [&str; 4] =
    ["nothing was changed", "was not created", "no config was copied", "no stack was moved"];
const UNFINISHED: [&str; 3] = ["put right", "again", "`plumb cancel"];
/// Other advice is an undo, or holds a placeholder.
const WAYS_ON: [&str; 3] = ["cancel", "stack select", "state upgrade"];

struct Trial<'a> {
    sandbox: Sandbox,
    line: &'a str,
    stack: &'a str,
    start: Files,
    before: Picture,
    after: Picture,
    runtime: Runtime,
    /// Kept, since its keys take long to derive.
    with_old_passphrase: Workspace,
}

/// `stack` is the one to cancel after a kill.
pub fn at_every_write(sandbox: Sandbox, line: &str, stack: &str) {
    inject_at_every_write(&Fault::ALL, sandbox, line, stack);
}

pub fn inject_at_every_write(faults: &[Fault], sandbox: Sandbox, line: &str, stack: &str) {
    let start = Files::of(&sandbox);
    let clean = trace(&sandbox, line, NEW_PASSPHRASE, None);
    assert_eq!(clean.code, Some(0), "{}", clean.said);
    let (before, after) = (start.picture(&start), Files::of(&sandbox).picture(&start));
    assert_ne!(before.substance, after.substance);
    assert!(!clean.writes.is_empty());
    println!("{line}: {} writes", clean.writes.len());

    let runtime = Runtime::new().unwrap();
    let with_old_passphrase = runtime.block_on(open(&sandbox, PASSPHRASE));
    let mut trial =
        Trial { sandbox, line, stack, start, before, after, runtime, with_old_passphrase };
    for (number, file) in clean.writes.iter().enumerate() {
        for &fault in faults {
            // Only a store that is far away can lose an answer.
            if fault != Fault::LostAnswer || file.starts_with("backend") {
                println!("{fault:?} at write {number}, of {}", file.display());
                trial.run(fault, number);
            }
        }
    }
}

async fn open(sandbox: &Sandbox, passphrase: &str) -> Workspace {
    let mut options = WorkspaceOptions::default();
    options.backend_url = Some(format!("file://{}/backend", sandbox.root().display()));
    options.home = Some(sandbox.root().join("home/.pulumi"));
    options.passphrase = Some(passphrase.to_owned());
    Workspace::open(sandbox.path(""), options).await.unwrap()
}

async fn open_everything(workspace: &Workspace, name: &str) -> Result<()> {
    let stack = workspace.stack(Some(name)).await?;
    stack.decrypt(stack.state().await?).await?;
    stack.config(Access::EVERYTHING).await.map(drop)
}

impl Trial<'_> {
    fn run(&mut self, fault: Fault, number: usize) {
        self.start.put_back(&self.sandbox);
        self.sandbox.env("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE);
        let failed = trace(&self.sandbox, self.line, NEW_PASSPHRASE, Some((fault, number)));
        println!("{}", failed.said);
        self.check_report(&failed);
        self.check_owners();
        let mut passphrase = self.passphrase();
        if passphrase.is_none() {
            // A key that another stack has is not stored under the new one.
            assert!(self.sandbox.path("Pulumi.twin.yaml").exists(), "no one key opens everything");
            self.cancel();
            passphrase = self.passphrase();
        }
        assert!(passphrase.is_some(), "no one key opens everything");
        let has_acted = self.follow_advice(&failed.said);

        let mut tries = 0;
        while self.picture() != self.after && tries < 3 {
            if has_acted || tries > 0 {
                passphrase = self.passphrase();
            }
            self.sandbox.env("PULUMI_CONFIG_PASSPHRASE", passphrase.unwrap());
            let again = trace(&self.sandbox, self.line, NEW_PASSPHRASE, None);
            println!("again: {}", again.said);
            self.follow_advice(&again.said);
            tries += 1;
        }
        if fault == Fault::Kill && !Files::of(&self.sandbox).leftovers().is_empty() {
            self.cancel();
        }
        let files = Files::of(&self.sandbox);
        assert_eq!(files.picture(&self.start), self.after);
        assert_eq!(files.leftovers(), [""; 0]);
        assert!(files.owners().values().all(|owners| owners.len() == 1));
        if has_acted || tries > 0 {
            assert!(self.passphrase().is_some(), "no one key opens everything");
        }
    }

    fn picture(&self) -> Picture {
        Files::of(&self.sandbox).picture(&self.start)
    }

    fn check_report(&self, failed: &Traced) {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| failed.said.contains(phrase));
        let now = self.picture().substance;
        match failed.code {
            None => {}
            Some(0) => assert_eq!(now, self.after.substance, "it succeeded"),
            Some(_) if says(&UNDONE) => assert_eq!(now, self.before.substance),
            Some(_) => assert!(says(&UNFINISHED), "the error does not say what it left"),
        }
    }

    /// No object is lost, and while one has two owners neither of them runs.
    fn check_owners(&self) {
        let now = Files::of(&self.sandbox).owners();
        for id in self.start.owners().keys() {
            let is_kept_in_the_end = self.after.substance.values().any(|text| text.contains(id));
            assert!(now.contains_key(id) || !is_kept_in_the_end, "no stack has {id}");
        }
        let mut shared: Vec<_> = now.into_values().filter(|owners| owners.len() > 1).collect();
        shared.dedup();
        for stack in shared.concat() {
            let name = stack.trim_start_matches("shop/");
            self.sandbox.run(&format!("stack -s {name}")).success().stderr_has("is unfinished");
            self.sandbox
                .run(&format!("destroy --yes -s {name}"))
                .failure()
                .stderr_has("currently locked");
        }
    }

    /// The one that opens the state and the config of the stack.
    fn passphrase(&self) -> Option<&'static str> {
        self.runtime.block_on(async {
            let stacks = self.with_old_passphrase.stacks(false).await.unwrap();
            let mut passphrase = PASSPHRASE;
            for stack in stacks {
                if open_everything(&self.with_old_passphrase, &stack.name).await.is_err() {
                    let with_new = open(&self.sandbox, NEW_PASSPHRASE).await;
                    open_everything(&with_new, &stack.name).await.ok()?;
                    passphrase = NEW_PASSPHRASE;
                }
            }
            Some(passphrase)
        })
    }

    fn cancel(&self) {
        self.sandbox.run(&format!("cancel {} --yes", self.stack)).success();
    }

    /// Runs the commands that `text` gives as the way on, and returns whether there were any.
    fn follow_advice(&self, text: &str) -> bool {
        let quoted = text.split('`').filter_map(|part| part.strip_prefix("plumb "));
        let is_way_on = |line: &&str| WAYS_ON.iter().any(|start| line.starts_with(start));
        let mut lines: Vec<_> = quoted.filter(is_way_on).collect();
        lines.dedup();
        for line in &lines {
            let mut command = self.sandbox.command(line);
            let advised = Running::start(command.env("PULUMI_SKIP_CONFIRMATIONS", "1"));
            println!("advice: {}", advised.finish().success());
        }
        !lines.is_empty()
    }
}
