//! A program that prints without end, and a terminal that nobody reads.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::terminal::{ESC, Terminal};
use super::{file, local, program};
use crate::support::{Sandbox, wait_until};

/// Which needs the lock.
fn is_unlocked(sandbox: &Sandbox) -> bool {
    sandbox.run("refresh --yes").code == 0
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_fills_no_memory_blocks_no_key_and_hides_no_error() {
    let flood = "pulumi.log.error('the needle')\n\
                 for line in range(100_000):\n    print(line, 'x' * 2000)\n\
                 raise SystemExit(1)";
    let Some(sandbox) = Sandbox::python(&program(flood)) else { return };
    let mut console = Terminal::open(&sandbox, "");
    console.sees("xxxx").press("6").sees("times in UTC");
    let mut slowest = Duration::ZERO;
    while !console.frame().contains("The preview failed") {
        for (key, shown) in [("2", "Resources"), ("1", "Steps")] {
            std::thread::sleep(Duration::from_millis(100));
            let pressed = Instant::now();
            console
                .send(key)
                .until(shown, |it| it.contains(shown) || it.contains("preview failed"));
            slowest = slowest.max(pressed.elapsed());
        }
    }
    console.press(ESC).press("6/").answer("needle").sees("✗ the needle");

    let status =
        std::fs::read_to_string(format!("/proc/{}/status", console.working_pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_mb = peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024;
    println!("peak memory {peak_mb} MB, slowest key {slowest:?}");
    assert!(peak_mb < 250 && slowest < Duration::from_secs(2), "{peak_mb} MB, {slowest:?}");
    assert_ne!(console.quit(), 0);
}

#[test]
fn a_run_ends_and_unlocks_while_the_terminal_is_stuck() {
    let wait = "touch began; until test -e gate; do sleep 0.1; done";
    let slow = format!("  slow: {{type: plumb:Command, properties: {{create: '{wait}'}}}}\n");
    let sandbox = local(&(slow + &file("after", "${slow.id}")));
    let mut console = Terminal::reviewing(&sandbox, "");
    console.press("ay");
    wait_until("the command begins", || sandbox.path("began").exists());
    console.get_stuck();
    sandbox.write("gate", "");
    wait_until("the stack is unlocked", || is_unlocked(&sandbox));
    assert_eq!(sandbox.names().len(), 2);
    assert_eq!(console.read_on().sees("The update succeeded").quit(), 0);
}

#[test]
fn a_signal_ends_a_console_whose_terminal_is_stuck() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let sandbox = local(&file("one", "1"));
        let mut console = Terminal::reviewing(&sandbox, "");
        console.get_stuck();
        assert!(!is_unlocked(&sandbox));
        assert_eq!(console.signal(signal).wait(), 8, "{signal}");
        assert!(is_unlocked(&sandbox));
    }
}
