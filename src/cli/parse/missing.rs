//! What Pulumi's command line has and plumb's does not.

use clap::error::{ContextKind, Error, ErrorKind};

use crate::model::printable;

const CLOUD_ONLY: &str = "it manages Pulumi Cloud itself; use the `pulumi` command or the website";

/// Pulumi's commands and flags that plumb lacks, with what to do instead. `*` ends a prefix.
const MISSING: &[(&[&str], &str)] = &[
    (&["org", "project", "deployment", "api", "insights", "schedule", "webhook"], CLOUD_ONLY),
    (&["template", "--teams", "--oidc-*"], CLOUD_ONLY),
    (&["policy"], "pass a local policy pack to --policy-pack"),
    (&["console"], "`plumb` without a command opens plumb's own console"),
    (&["watch", "logs", "convert", "schema", "do"], "use the `pulumi` command, on the same stack"),
    (&["neo", "--neo*"], "plumb has no assistant"),
    (&["edit"], "edit what `plumb stack export` prints, for `plumb stack import --file FILE`"),
    (&["drift"], "`plumb drift` compares the state with the cloud"),
    (&["migrate"], "use `plumb stack export --show-secrets` and `plumb stack import --file FILE`"),
    (&["events", "replay-events"], "keep a run's events with --event-log"),
    (&["--remote*", "--suppress-stream-logs"], "plumb runs operations on this machine only"),
    (&["--attach-debugger"], "attach to a provider with PULUMI_DEBUG_PROVIDERS"),
    (&["--disable-integrity-checking"], "`plumb state repair` mends an invalid state"),
    (&["--skip-config-validation"], "make the config agree with the types in Pulumi.yaml"),
    (&["--override-env"], "name the other environment in a file given to --config-file"),
    (&["--generate-resources"], "list the resources in a file given to --file"),
    (&["rotate", "referrer", "open-request", "--draft"], "use `pulumi env` on Pulumi Cloud"),
    (&["--lifetime"], "what an environment on Pulumi Cloud issues lasts two hours"),
    (&["--default-org"], "set PULUMI_DEFAULT_ORGANIZATION"),
    (&["--use-language-version-tools"], "put the version that the project needs on the PATH"),
    (&["--runtime-options"], "add them under `runtime` in the new Pulumi.yaml"),
    (&["--insecure"], "add the server's certificate to the system's trust store"),
    (&["--tracing*", "--otel-traces", "--profiling", "--memprofilerate"], "use --verbose"),
    (&["view-trace", "convert-trace"], "use --verbose"),
];

pub fn name_what_is_missing(error: Error) -> Error {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    word.and_then(|word| refuse_missing(&word.to_string(), None)).unwrap_or(error)
}

/// `None` unless `word` is one of those. `variable` is where it came from, if not the command line.
pub fn refuse_missing(word: &str, variable: Option<&str>) -> Option<Error> {
    // Anything else that merely starts like a flag may be a secret.
    let is_name = word.chars().all(|it| it.is_ascii_lowercase() || it == '-');
    let matches = |name: &&str| match name.strip_suffix('*') {
        Some(prefix) => is_name && word.starts_with(prefix),
        None => word == *name,
    };
    let (_, instead) = MISSING.iter().find(|(names, _)| names.iter().any(matches))?;
    let source = variable.map(|name| format!(", which {name} sets")).unwrap_or_default();
    let message =
        format!("plumb does not have Pulumi's `{}`{source}\nhint: {instead}\n", printable(word));
    Some(Error::raw(ErrorKind::UnknownArgument, message))
}
