use super::*;
use crate::cli::Cli;

#[derive(Debug, Parser)]
#[command(args_override_self = true)]
struct Flags {
    #[arg(short, long)]
    yes: bool,
    #[arg(short, long)]
    force: bool,
    #[arg(short, long)]
    message: Option<String>,
    #[arg(long)]
    target_replace: Vec<String>,
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    refresh: Option<bool>,
}

fn flags(line: &str) -> Result<Flags, Error> {
    with_variables(line, &[])
}

/// Each variable is named without `PULUMI_OPTION_`.
fn with_variables<T: Parser>(line: &str, variables: &[(&str, &str)]) -> Result<T, Error> {
    let lookup = |name: &str| {
        let name = name.strip_prefix("PULUMI_OPTION_")?;
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
    };
    parse_with(line.split(' ').map(OsString::from).collect(), &lookup)
}

fn plumb(line: &str, variables: &[(&str, &str)]) -> Result<Cli, Error> {
    with_variables(&format!("plumb {line}"), variables)
}

#[test]
fn a_switch_takes_true_or_false() {
    let lines = ["x --yes=true", "x --yes=False", "x --yes --yes=0", "x --yes=false --yes"];
    assert_eq!(lines.map(|line| flags(line).unwrap().yes), [true, false, false, true]);
    assert_eq!(flags("x --message=false").unwrap().message.as_deref(), Some("false"));
    assert!(flags("x --yes=perhaps").is_err());
}

#[test]
fn false_also_overrules_the_letter() {
    let Flags { yes, force, message, .. } = flags("x -y -fymy --yes=false").unwrap();
    assert_eq!((yes, force, message.as_deref()), (false, true, Some("y")));
}

#[test]
fn a_missing_flag_is_named() {
    let refusal = flags("x --remote-env=A=b").unwrap_err().to_string();
    assert!(refusal.contains("plumb does not have Pulumi's `--remote-env`"), "{refusal}");
}

#[test]
fn a_variable_sets_a_flag_unless_the_command_line_does() {
    let variables = [("YES", "TRUE"), ("FORCE", "0"), ("MESSAGE", "-a, b"), ("REFRESH", "1")];
    let set: Flags = with_variables("x", &variables).unwrap();
    assert_eq!((set.yes, set.force, set.refresh), (true, false, Some(true)));
    assert_eq!(set.message.as_deref(), Some("-a, b"));

    let set: Flags = with_variables("x --yes=false -fm c --refresh=false", &variables).unwrap();
    assert_eq!((set.yes, set.force, set.refresh), (false, true, Some(false)));
    assert_eq!(set.message.as_deref(), Some("c"));
}

#[test]
fn a_list_in_a_variable_is_csv_and_the_command_line_adds_to_it() {
    let list = |line, value| {
        with_variables::<Flags>(line, &[("TARGET_REPLACE", value)]).unwrap().target_replace
    };
    assert_eq!(list("x --target-replace d", r#"a,"b,""c""""#), ["a", r#"b,"c""#, "d"]);
    assert_eq!(list("x", r#"a="b",c"#), [r#"a="b",c"#]);
    assert_eq!(list("x", ""), [""; 0]);
}

#[test]
fn a_variable_reaches_any_command_that_has_its_flag() {
    let variables = [("STACK", "dev"), ("TARGET", "a"), ("NON_INTERACTIVE", "true")];
    for (line, stack) in [("state unprotect --all", "dev"), ("-s prod up", "prod"), ("-Q", "dev")] {
        let global = plumb(line, &variables).unwrap().global;
        assert_eq!((global.stack.as_deref(), global.non_interactive), (Some(stack), true));
    }
}

#[test]
fn a_variable_that_cannot_be_followed_is_named() {
    for (name, value) in [("PREVIEW_ONLY", "yes"), ("PARALLEL", "many"), ("OVERRIDE_ENV", "a=b")] {
        let refusal = plumb("up", &[(name, value)]).err().unwrap().to_string();
        assert!(refusal.contains(&format!("PULUMI_OPTION_{name}")), "{refusal}");
    }
}

#[test]
fn a_word_that_may_be_a_secret_is_neither_dropped_nor_repeated() {
    let values = ["--hush", "-hush", "-shush", "-Chush", "-Qhush", "-fhush", "-v5", "-5hush"];
    let others = ["-h", "--help", "a hush", "--secret=hush", "-v hush"];
    let mut lines = Vec::new();
    for command in ["config set --secret token", "env set a/b token --secret"] {
        lines.extend(values.iter().chain(&others).map(|value| format!("{command} {value}")));
    }
    let more = [
        "config set-all --secret token hush",
        "config set-all --secret -hush=x",
        "config set-all --secret a=b --hush",
        "env set a/b --secret hush[",
        "up --config token hush",
        "preview -c token -hush",
        "login https://example.com hush",
    ];
    for line in lines.iter().map(String::as_str).chain(more) {
        let refusal = plumb(line, &[]).err().expect(line);
        assert_eq!(refusal.exit_code(), 2, "{line}");
        assert!(!refusal.to_string().contains("ush"), "{line}: {refusal}");
    }
}

#[test]
fn a_value_with_a_dash_is_refused_by_its_key_with_the_way_to_write_it() {
    let refusal = plumb("config set options -Xmx1g", &[]).err().unwrap().to_string();
    assert!(refusal.contains("'options'") && refusal.contains("KEY -- VALUE"), "{refusal}");
    for line in ["set k -- -Xmx1g", "set k -5", "set k -s dev --secret", "set k v -sdev"] {
        assert!(plumb(&format!("config {line}"), &[]).is_ok(), "{line}");
    }
    assert_eq!(plumb("config set --help", &[]).err().unwrap().exit_code(), 0);
}

#[test]
fn each_command_and_flag_of_pulumis_is_built_or_refused_by_name() {
    let mut unknown = Vec::new();
    let mut is_built = |line: String| {
        let Err(error) = plumb(line.trim(), &[]) else { return true };
        let is_named = error.to_string().contains("plumb does not have Pulumi's");
        let is_unknown =
            matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
                && !error.to_string().contains("the value of");
        unknown.extend((is_unknown && !is_named).then_some(line));
        !is_unknown
    };
    let listed = include_str!("../../../tests/fixtures/pulumi-commands.txt");
    for line in listed.lines().filter_map(|line| line.strip_prefix("pulumi")) {
        let (flags, words): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|word| word.starts_with("--"));
        let command = words.join(" ");
        if is_built(format!("{command} --help")) {
            for flag in flags {
                is_built(format!("{command} {} --help", flag.replace('=', "=1")));
            }
        }
    }
    assert_eq!(unknown, [""; 0]);
}

#[test]
fn pulumis_other_names_for_commands_are_taken() {
    for line in ["esc ls", "create yaml", "setup yaml", "env update a/b", "state modify", "-e up"] {
        assert!(plumb(line, &[]).is_ok(), "{line}");
    }
}
