//! The log file. Only plumb's own messages go there: a library's could hold a secret.

use tracing::Level;
use tracing_appender::non_blocking::WorkerGuard;
use tracing_appender::rolling::{Builder, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::context::GlobalArgs;
use crate::automation::log_directory;

const DAYS_KEPT: usize = 7;

/// A command is more important than its log, so a folder that cannot be written means no log.
/// Dropping what this returns writes the lines that still wait for stderr.
pub(super) fn start(args: &GlobalArgs) -> Option<WorkerGuard> {
    let verbose = args.verbose.is_some_and(|level| level > 0);
    let level = if verbose { Level::DEBUG } else { Level::INFO };
    let layer = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let mut flush = None;
    let layer = if args.logtostderr {
        // A reader of stderr that is stuck must not hold up a run.
        let (writer, guard) = tracing_appender::non_blocking(std::io::stderr());
        flush = Some(guard);
        layer.with_writer(writer).boxed()
    } else {
        let directory = log_directory()?;
        std::fs::create_dir_all(&directory).ok()?;
        let files = Builder::new().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
        let files = files.filename_prefix("plumb").filename_suffix("log");
        layer.with_writer(files.build(directory).ok()?).boxed()
    };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(ours))
        .ok();
    flush
}
