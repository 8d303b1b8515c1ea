//! The stack and the folder that the command line named, for the commands that are advised.

use std::path::Path;

use parking_lot::Mutex;

use super::context::GlobalArgs;
use crate::model::AdviceScope;

static SCOPE: Mutex<AdviceScope> = Mutex::new(AdviceScope::NONE);

pub(super) fn follow(args: &GlobalArgs) {
    let text = |path: &Path| path.display().to_string();
    *SCOPE.lock() = AdviceScope {
        stack: args.stack.clone(),
        folder: args.cwd.as_deref().map(text),
        config_file: args.config_file.as_deref().map(text),
    };
}

/// For a stack that is named by an argument.
pub(super) fn name_stack(name: &str) {
    SCOPE.lock().stack = Some(name.to_owned());
}

/// For a command that goes on in another folder.
pub(super) fn name_folder(folder: &Path) {
    SCOPE.lock().folder = Some(folder.display().to_string());
}

/// `text`, with each `plumb …` between backticks completed.
pub(super) fn scoped(text: &str) -> String {
    SCOPE.lock().apply(text)
}

/// A whole command line, completed.
pub(super) fn command(line: &str) -> String {
    SCOPE.lock().complete(line)
}
