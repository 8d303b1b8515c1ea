//! What a command costs in its own process, without the programs and plugins that it starts.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fmt, fs};

use crate::support::{Outcome, PLUMB, Running, Sandbox};

/// The unit of the times in `/proc`, on every architecture in use.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Cost {
    /// Each figure is the middle one of its kind.
    pub fn median(runs: &[Self]) -> Self {
        Self::combine(runs, |mut all| {
            all.sort_by(f64::total_cmp);
            all[all.len() / 2]
        })
    }

    pub fn mean(runs: &[Self]) -> Self {
        Self::combine(runs, |all| all.iter().sum::<f64>() / all.len() as f64)
    }

    fn combine(runs: &[Self], how: fn(Vec<f64>) -> f64) -> Self {
        let of = |figure: fn(&Self) -> f64| how(runs.iter().map(figure).collect());
        Self {
            seconds: of(|run| run.seconds),
            cpu_seconds: of(|run| run.cpu_seconds),
            peak_mib: of(|run| run.peak_mib),
        }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, cpu_seconds, peak_mib } = self;
        write!(f, "{seconds:.2} s, {cpu_seconds:.2} s CPU, {peak_mib:.0} MiB")
    }
}

/// `PLUMB_BINARY`, or else the one that was built with these tests.
pub fn plumb() -> PathBuf {
    env::var_os("PLUMB_BINARY").map_or(PLUMB.into(), PathBuf::from)
}

/// Runs a command that must succeed.
#[track_caller]
pub fn measure(sandbox: &Sandbox, binary: &Path, line: &str) -> (Cost, Outcome) {
    let began = Instant::now();
    let running = Running::start(sandbox.tool(binary).args(shlex::split(line).unwrap()));
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", running.pid())).unwrap();
    let mut peak_kib = 0.0;
    loop {
        let status = read("status");
        let field = |name| status.lines().find_map(|row| row.strip_prefix(name)).map(str::trim);
        // Until it is waited for, a process that has ended still shows its own time.
        if field("State:").is_some_and(|state| state.starts_with('Z'))
            && field("Threads:") == Some("1")
        {
            break;
        }
        peak_kib =
            field("VmHWM:").map_or(peak_kib, |kib| kib.trim_end_matches(" kB").parse().unwrap());
        sleep((began.elapsed() / 100).clamp(Duration::from_millis(1), Duration::from_millis(10)));
    }
    let seconds = began.elapsed().as_secs_f64();
    let stat = read("stat");
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    let cost = Cost { seconds, cpu_seconds: ticks / TICKS_A_SECOND, peak_mib: peak_kib / 1024.0 };
    (cost, running.finish().success())
}
