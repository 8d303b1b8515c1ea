//! Finds the advice in the source, and fails for any that does not parse or that no test follows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use super::follow::{placeholder, signature};
use crate::support::{Sandbox, files_below};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Advice that takes a server, an SDK or a terminal, with the test that has those and runs it.
const RUN_ELSEWHERE: &[(&str, &str)] = &[
    ("", "a_live_holder_is_waited_for_and_seen_to_die"),
    ("config rm", "changes_go_to_the_environment_and_never_to_a_file"),
    ("package lock", "another_platform_is_held_to_the_signed_checksum_or_has_to_be_pinned"),
    ("--from-mirrors", "another_platform_is_held_to_the_signed_checksum_or_has_to_be_pinned"),
    ("--assume-same", "a_delete_in_doubt_is_refused_and_either_flag_settles_it"),
    ("--assume-distinct", "a_delete_in_doubt_is_refused_and_either_flag_settles_it"),
    ("--skip-preview", "yes_does_not_destroy_what_its_preview_left_alone"),
    ("runs", "runs_are_listed_for_one_stack_or_all_and_go_with_their_stack"),
    ("attach", "a_hook_gets_the_facts_as_text_and_its_failure_is_a_warning"),
    ("--key", "two_listed_people_sign_from_a_file_and_an_agent_and_the_history_proves_it"),
    ("--oidc-org", "an_oidc_token_is_exchanged_for_an_access_token"),
    ("preview --watch", "watching_previews_each_save_without_the_lock_and_applies_nothing"),
    ("blame", "a_value_is_followed_through_a_refresh_and_a_rename"),
    ("--all", "what_is_for_one_stack_is_refused"),
    ("--tag", "paths_and_tags_choose_with_or_without_their_neighbours_deployed_or_not"),
    ("ci", "githubs_workflow_passes_actionlint_and_its_jobs_preview_deploy_and_check"),
    ("import", "the_imports_that_cancel_prints_restore_parents_providers_and_protection"),
];

/// What the product can print, by file: no tests or comments, and each string on one line.
fn product() -> BTreeMap<String, String> {
    let tests = Regex::new(r"(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*").unwrap();
    let unprinted = Regex::new(r"(?m)^\s*//.*$|\\\n\s*").unwrap();
    let mut texts = BTreeMap::new();
    for path in ["src", "assets"].iter().flat_map(|it| files_below(&Path::new(ROOT).join(it))) {
        let name = path.strip_prefix(ROOT).unwrap().display().to_string();
        // The code that completes advice has to spell how it begins.
        if ["/tests", "/simulation", "model/advice.rs"].iter().any(|it| name.contains(it)) {
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        texts.insert(name, unprinted.replace_all(&tests.replace(&text, ""), "").into_owned());
    }
    texts
}

/// Each advised command, with a file that has it. What a message fills in becomes a placeholder.
fn advised_commands() -> BTreeMap<String, String> {
    let advice = Regex::new(r##"`(plumb(?: [^`]*)?)`|(?:\\n +|:  +|"# )(plumb [^"\\]*)"##).unwrap();
    let filled_in = Regex::new(r"\{[^}]*\}").unwrap();
    let mut commands = BTreeMap::new();
    for (file, text) in product() {
        for found in advice.captures_iter(&text) {
            let command = found.get(1).or(found.get(2)).unwrap().as_str().replace("{flag}", "");
            commands.insert(filled_in.replace_all(&command, "VALUE").into_owned(), file.clone());
        }
    }
    commands
}

/// Each flag that a message says to pass, with a file that has it.
fn advised_flags() -> BTreeMap<String, String> {
    let quoted = Regex::new(r"`[^`\n]*`").unwrap();
    let advice =
        Regex::new(r"\b(?:pass|add|use|write|with|or|to)(?: a)? (--[a-z][a-z-]*)").unwrap();
    let mut flags = BTreeMap::new();
    for (file, text) in product().into_iter().filter(|(file, _)| file.starts_with("src")) {
        for found in advice.captures_iter(&quoted.replace_all(&text, "``")) {
            flags.insert(found[1].to_owned(), file.clone());
        }
    }
    flags
}

#[test]
fn every_advised_command_parses() {
    let sandbox = Sandbox::new();
    let commands = advised_commands();
    assert!(commands.len() > 40, "the search has broken: {commands:#?}");
    let mut faults = Vec::new();
    for (command, file) in commands {
        let words = command.split(' ').skip(1).map(|word| match placeholder(word) {
            Some("URN") => "urn:pulumi:dev::shop::a:b:C::d",
            Some(_) => "1",
            None => word,
        });
        // A command that parses ends at the missing folder, before it does anything.
        let outcome = sandbox.run(&format!("-C missing {}", Vec::from_iter(words).join(" ")));
        if outcome.code != 0 && !outcome.stderr.contains("cannot change to missing") {
            faults.push(format!("{file}: `{command}`: {}", outcome.stderr));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_advised_command_and_flag_is_run_by_a_test() {
    let files = files_below(&Path::new(ROOT).join("tests/integration"));
    let sources = files.iter().filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let tests: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();
    let following =
        Regex::new(r#"\.follow\(\s*"([^"]*)"|\.(?:retry_with|follow_flag)\(\s*"([a-z-]*)"#)
            .unwrap();
    let mut followed = BTreeSet::new();
    for found in following.captures_iter(&tests) {
        followed.insert(found.get(1).or(found.get(2)).unwrap().as_str());
    }
    for &(advice, test) in RUN_ELSEWHERE {
        assert!(tests.contains(&format!("fn {test}(")), "there is no test {test}");
        followed.insert(advice);
    }

    let commands = advised_commands().into_iter().map(|(it, file)| (signature(&it), file));
    let mut untested: BTreeMap<_, _> = commands.chain(advised_flags()).collect();
    untested.retain(|advice, _| !followed.contains(advice.as_str()));
    assert!(untested.is_empty(), "no test follows this advice: {untested:#?}");
}
