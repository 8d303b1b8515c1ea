//! Runs the target that `FUZZ_TARGET` names. Without that variable, lists the targets.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs, process};

use plumb::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        for target in TARGETS {
            println!("{}", target.name);
        }
        process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn write_seeds() {
    let corpus = format!("corpus/{}", TARGET.name);
    fs::create_dir_all(&corpus).expect("cannot make the corpus");
    for (index, seed) in TARGET.seeds.iter().enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});
