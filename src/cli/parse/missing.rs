//! What Pulumi's command line has and plumb's does not.

use clap::error::{ContextKind, Error, ErrorKind};

use crate::model::printable;

const CLOUD_ONLY: &str = "it manages Pulumi Cloud itself; use the `pulumi` command or the website";

const PUBLISHING: &str = "plumb uses packages, and publishes none; use the `pulumi` command";

/// Pulumi's commands and flags that plumb lacks, with what to do instead. `*` ends a prefix, and
/// before a word may stand the command that it belongs to.
const MISSING: &[(&[&str], &str)] = &[
    (&["org", "project", "deployment", "api", "insights", "schedule", "webhook"], CLOUD_ONLY),
    (&["template", "--teams", "--remote-stack-config"], CLOUD_ONLY),
    (&["package new", "package publish", "package remove", "package delete"], PUBLISHING),
    (&["pack-sdk", "publish-sdk", "get-mapping", "--overlays"], PUBLISHING),
    (&["--extension"], "plumb has no packages that extend another; add the provider itself"),
    (&["state promote"], "plumb has no snippets; declare the resource in the program"),
    (&["about env"], "the manual names the variables that plumb reads"),
    (&["about --transitive"], "ask the program's package manager for its libraries"),
    (&["gen-markdown", "generate-cli-spec"], "`plumb man` describes every command"),
    (&["new --ai", "new --language"], "name a template, its folder or its repository"),
    (&["up --secrets-provider", "watch --secrets-provider"], "give it to `plumb stack init NAME`"),
    (&["login --interactive"], "give the backend's URL"),
    (&["env --env"], "give the environment's name as an argument"),
    (&["env --organization"], "a self-managed backend has one organization"),
    (&["env --show-secrets"], "secrets stay encrypted in the editor; type a new one over its text"),
    (&["env --format", "env --pager"], "redirect what it prints"),
    (&["env --replace-with"], "change what imports the version first"),
    (&["env --preserve-*"], "a copy starts with one version, and without tags"),
    (&["env tag", "env settings", "env provider"], "use `pulumi env` on Pulumi Cloud"),
    (&["policy"], "pass a local policy pack to --policy-pack"),
    (&["console"], "`plumb` without a command opens plumb's own console"),
    (&["logs", "convert", "schema", "do"], "use the `pulumi` command, on the same stack"),
    (&["neo", "--neo*", "--copilot"], "plumb has no assistant"),
    (&["drift"], "`plumb drift` compares the state with the cloud"),
    (&["migrate"], "use `plumb stack export --show-secrets` and `plumb stack import --file FILE`"),
    (&["events", "replay-events"], "keep a run's events with --event-log"),
    (&["--remote*", "--suppress-stream-logs"], "plumb runs operations on this machine only"),
    (&["--disable-integrity-checking"], "`plumb state repair` mends an invalid state"),
    (&["--skip-config-validation"], "make the config agree with the types in Pulumi.yaml"),
    (&["--override-env"], "name the other environment in a file given to --config-file"),
    (&["--generate-resources"], "list the resources in a file given to --file"),
    (&["rotate", "referrer", "open-request", "--draft"], "use `pulumi env` on Pulumi Cloud"),
    (&["--lifetime", "env -l"], "what an environment on Pulumi Cloud issues lasts two hours"),
    (&["--default-org"], "set PULUMI_DEFAULT_ORGANIZATION"),
    (&["--use-language-version-tools"], "put the version that the project needs on the PATH"),
    (&["--runtime-options"], "add them under `runtime` in the new Pulumi.yaml"),
    (&["--insecure"], "add the server's certificate to the system's trust store"),
    (&["--tracing*", "--otel-traces", "--profiling", "--memprofilerate"], "use --verbose"),
    (&["view-trace", "convert-trace"], "use --verbose"),
];

/// `command` is the first word of the command.
pub fn name_what_is_missing(error: Error, command: &str) -> Error {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    word.and_then(|word| refuse_missing(command, &word.to_string(), None)).unwrap_or(error)
}

/// `None` unless `word` is one of those. `variable` is where it came from, if not the command line.
pub fn refuse_missing(command: &str, word: &str, variable: Option<&str>) -> Option<Error> {
    // Anything else that merely starts like a flag may be a secret.
    let is_name = word.chars().all(|it| it.is_ascii_lowercase() || it == '-');
    let matches = |entry: &&str| {
        let (owner, name) = entry.split_once(' ').unwrap_or((command, entry));
        let fits =
            name.strip_suffix('*').map_or(word == name, |it| is_name && word.starts_with(it));
        fits && owner == command
    };
    let (_, instead) = MISSING.iter().find(|(names, _)| names.iter().any(matches))?;
    let source = variable.map(|name| format!(", which {name} sets")).unwrap_or_default();
    let message =
        format!("plumb does not have Pulumi's `{}`{source}\nhint: {instead}\n", printable(word));
    Some(Error::raw(ErrorKind::UnknownArgument, message))
}
