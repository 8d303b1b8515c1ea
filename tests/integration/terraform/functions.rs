//! The functions that a provider defines itself.

use serde_json::json;

use super::{python_project, yaml_project};

const PROGRAM: &str = r#"
variables:
  parsed: {fn::time:rfc3339Parse: {timestamp: "2026-03-01T12:00:00Z"}}
  hidden: {fn::time:durationParse: {duration: {fn::secret: 90m}}}
  found: {fn::local:direxists: {path: .}}
outputs:
  day: ${parsed.weekdayName}
  hours: ${hidden.hours}
  found: ${found}
"#;

#[test]
fn a_result_is_an_object_or_a_value_and_is_secret_if_an_argument_is() {
    let Some(sandbox) = yaml_project(&["time", "local"], PROGRAM) else { return };
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"day": "Sunday", "hours": 1.5, "found": true}));
    assert_eq!(sandbox.run("stack output --json").success().json()["hours"], "[secret]");

    sandbox.edit("Main.yaml", "90m", "hush-hush");
    sandbox.run("preview").failure().stdout_has("duration").never_says("hush-hush");
    sandbox.write("Main.yaml", PROGRAM.replace("2026-03-01T12:00:00Z", "noon"));
    sandbox.run("preview").failure().stdout_has("not a valid RFC3339 timestamp");
}

#[test]
fn an_sdk_takes_the_arguments_by_position() {
    let Some((mut sandbox, _)) = python_project() else { return };
    for provider in ["time", "local"] {
        let add = format!("package add --no-install terraform-provider hashicorp/{provider}");
        sandbox.run(&add).success();
    }
    let program = r#"
import pulumi, pulumi_local, pulumi_time
made = pulumi_time.Static("made", rfc3339="2026-03-01T12:00:00Z")
pulumi.export("year", pulumi_time.unix_timestamp_parse_output(made.unix).year)
pulumi.export("found", pulumi_local.direxists("absent"))
"#;
    sandbox.write("__main__.py", program);
    sandbox.env("PYTHONPATH", "sdks/time:sdks/local").up().success();
    assert_eq!(sandbox.outputs(), json!({"year": 2026, "found": false}));
}
