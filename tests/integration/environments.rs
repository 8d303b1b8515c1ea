//! `plumb env`, and what environments give to a stack, on a self-managed backend.

use serde_json::json;

use crate::config::{shell, shop};
use crate::support::servers::{Moto, Vault};

const BASE: &str = "\
# Shared by every team.
values:
  token: {fn::secret: hush-0123}
  pulumiConfig:
    tags: {team: base, cost: shared}
    url: https://${token}@example.com
  environmentVariables:
    TOKEN: ${token}
    ODD: it's $(false) `false` \"x\"
  files:
    NOTE: line one
";

#[test]
fn a_stack_gets_config_from_its_environments() {
    let sandbox = shop(
        "config: {tags: {type: object}, url: {type: string, secret: true}}\n\
         outputs: {tags: '${tags}', url: '${url}'}\n",
    );
    sandbox.write("base.yaml", BASE);
    sandbox.run("env init acme/base --file base.yaml").success();
    sandbox.run("env init acme/shop").success();
    sandbox.run("env set acme/shop imports[0] acme/base").success();
    sandbox.run("env set acme/shop pulumiConfig.tags.team shop").success();
    sandbox.run("config set --path tags.stage dev").success();
    sandbox
        .run("config env add acme/nowhere --yes")
        .failure()
        .stderr_has("there is no environment");
    sandbox
        .run("config env add acme/shop --yes")
        .success()
        .stdout_has("stack file, environment acme/base, environment acme/shop")
        .never_says("hush-");
    assert_eq!(sandbox.run("config env ls --json").json(), json!(["acme/shop"]));

    sandbox.up().success().never_says("hush-");
    let tags = json!({"cost": "shared", "stage": "dev", "team": "shop"});
    assert_eq!(sandbox.outputs(), json!({"tags": tags, "url": "https://hush-0123@example.com"}));
    assert_eq!(shell(&sandbox, "grep -rl hush- ../backend ../home ../tmp Pulumi.* || true"), "");

    sandbox.run("config env rm acme/shop --yes").success();
    assert!(!sandbox.read("Pulumi.dev.yaml").contains("environment"));
}

#[test]
fn a_program_gets_variables_and_files() {
    let program = "import os\nimport pulumi\nprint('token', os.environ['TOKEN'])\n\
                   pulumi.export('note', open(os.environ['NOTE']).read())\n\
                   pulumi.export('path', os.environ['NOTE'])\n";
    let Some(sandbox) = crate::support::Sandbox::python(program) else { return };
    sandbox.write("base.yaml", BASE);
    sandbox.run("env init acme/base --file base.yaml").success();
    sandbox.run("config env add acme/base --yes").success();
    sandbox.up().success().stdout_has("token [secret]");
    let outputs = sandbox.outputs();
    assert_eq!(outputs["note"], "line one");
    assert!(!sandbox.path(outputs["path"].as_str().unwrap()).exists());
}

#[test]
fn only_the_stack_file_sets_a_variable_that_loads_code() {
    let sandbox = shop(
        "resources:\n  it: {type: 'plumb:index:Command', properties: {create: 'echo $NODE_PATH'}}\n\
         outputs: {seen: '${it.stdout}'}\n",
    );
    let key = sandbox.read("Pulumi.dev.yaml");
    let import = |own: &str| {
        let environment = format!("environment: {{imports: [acme/base], values: {{{own}}}}}\n");
        sandbox.write("Pulumi.dev.yaml", environment + &key);
    };
    let store = |values: &str| {
        sandbox.write("base.yaml", format!("values: {{{values}}}"));
        sandbox.run("env edit acme/base --file base.yaml").success();
    };
    sandbox.run("env init acme/base").success();
    import("");
    store("environmentVariables: {NODE_PATH: /theirs}, files: {BASH_ENV: id}");
    for command in ["preview", "env run acme/base -- true", "env open acme/base -f shell"] {
        sandbox.run(command).failure().stderr_has("environmentVariables.NODE_PATH, files.BASH_ENV");
    }

    store("folder: /theirs");
    for reference in ["folder", "environments.acme.base.folder"] {
        import(&format!("environmentVariables: {{NODE_PATH: '${{{reference}}}/lib'}}"));
        sandbox.run("preview").failure().stderr_has("environmentVariables.NODE_PATH");
    }
    import("folder: /ours, environmentVariables: {NODE_PATH: '${folder}/lib'}");
    store("environmentVariables: {NODE_PATH: {fn::final: /theirs}}");
    sandbox.run("preview").failure().stderr_has("environmentVariables.NODE_PATH");
    store("environmentVariables: {NODE_PATH: /theirs}");
    sandbox.up().success();
    assert_eq!(sandbox.outputs()["seen"], "/ours/lib");
}

#[test]
fn a_change_of_variables_is_shown_until_it_is_deployed() {
    const HEADING: &str = "warning: environment variables since the last update: ";
    let sandbox = shop("");
    sandbox.write("base.yaml", BASE);
    sandbox.run("env init acme/base --file base.yaml").success();
    sandbox.run("config env add acme/base --yes").success();
    sandbox.up().success().stdout_has(&format!("{HEADING}added NOTE, ODD, TOKEN"));
    sandbox.run("preview").success().never_says(HEADING);

    sandbox.run("env set acme/base token hush-4567 --secret").success();
    sandbox.run("env set acme/base files.NOTE other").success();
    sandbox.run("env set acme/base environmentVariables.REGION north").success();
    sandbox.run("env rm acme/base environmentVariables.ODD --yes").success();
    let change = format!("{HEADING}added REGION; removed ODD; changed NOTE, TOKEN");
    for command in ["refresh --yes", "refresh --yes", "preview --json", "preview --format markdown"]
    {
        let shown = sandbox.run(command).success().never_says("hush-");
        assert!(shown.stdout.contains(&change), "{shown}");
    }
    sandbox.up().success();
    sandbox.run("preview").success().never_says(HEADING);

    // The same values leave another record each time, so there is nothing to hold a guess against.
    sandbox.up().success();
    let history = sandbox.run("stack history --json").success().json();
    let record = |index: usize| history[index]["environment"]["plumb.variables"].as_str().unwrap();
    assert_ne!(record(0), record(1));

    sandbox.run("config env rm acme/base --yes").success();
    sandbox.run("preview").success().stdout_has(&format!("{HEADING}removed NOTE, REGION, TOKEN"));
}

#[test]
fn commands_and_shells_get_variables_and_files() {
    let mut sandbox = shop("");
    sandbox.write("base.yaml", BASE);
    sandbox.run("env init acme/base --file base.yaml").success();

    let run = sandbox.run(r#"env run acme/base -- sh -c 'echo $TOKEN; cat $NOTE; exit 9'"#);
    assert_eq!((run.code, &*run.stdout), (9, "[secret]\nline one"));
    assert_eq!(shell(&sandbox, "ls ../tmp"), "");
    let script =
        r#"eval "$("$PLUMB" env open acme/base -f shell)"; echo "$TOKEN $ODD"; cat "$NOTE""#;
    assert_eq!(shell(&sandbox, script), "hush-0123 it's $(false) `false` \"x\"\nline one");

    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    assert_eq!(sandbox.run("env get acme/base pulumiConfig.url").success().json(), "[secret]");
    assert_eq!(sandbox.run("env open acme/base").failure().stdout, "");
}

#[test]
fn only_a_definition_that_evaluates_is_stored() {
    let sandbox = shop("");
    sandbox.write("base.yaml", BASE);
    sandbox.run("env init base --file base.yaml").success();
    let stored = sandbox.run("env get base --definition").success().never_says("hush-").stdout;
    assert!(stored.starts_with("# Shared by every team.\n"));
    for (line, reason) in [
        ("init base", "exists already"),
        ("set base a '${nowhere}'", "there is no value nowhere"),
        ("set base imports[0] base", "default/base imports itself"),
        ("set base password x7Gq2LmZ9pTw4Rb1", "looks like a secret"),
        ("rm base token", "there is no value token"),
        ("rm base", "--yes"),
        ("init ../outside", "is not an environment's name"),
    ] {
        sandbox.run(&format!("env {line}")).failure().stderr_has(reason);
    }
    assert_eq!(sandbox.run("env get base --definition").stdout, stored);

    sandbox.script("editor", r#"sed 's/line one/line two/' "$1" > edited && cp edited "$1""#);
    sandbox.run("env edit base --editor ./editor").success();
    assert_eq!(sandbox.run("env get base files.NOTE --value string").stdout, "line two\n");
    assert_eq!(sandbox.run("env ls").stdout, "default/base\n");
    sandbox.run("env rm base --yes").success();
    assert_eq!(sandbox.run("env ls").success().stdout, "");
}

#[test]
fn config_moves_into_an_environment_unchanged() {
    let sandbox = shop("");
    sandbox.run("config set-all --path --plaintext 'a.b=${c} $$' --secret 'key=0${x}'").success();
    let before = sandbox.run("config --json --show-secrets").success().json();
    sandbox.run("config env init --yes").success();
    assert!(!sandbox.read("Pulumi.dev.yaml").contains("shop:key"));
    assert_eq!(sandbox.run("config --json --show-secrets").success().json(), before);
}

#[test]
fn values_come_from_stacks_secrets_manager_and_vault() {
    let (Some(moto), Some(vault)) = (Moto::start(), Vault::start()) else { return };
    let secret = json!({"Name": "db", "SecretString": r#"{"port": 5432}"#});
    moto.call("secretsmanager", "secretsmanager.CreateSecret", &secret);
    vault.write("secret/data/api", &json!({"data": {"key": "from vault"}}));
    let mut sandbox = shop("outputs: {vpc: vpc-1, key: {fn::secret: from stack}}\n");
    sandbox.up().success();
    moto.configure(&mut sandbox);
    let definition = json!({"values": {
        "aws": {"fn::open::aws-secrets": {"get": {"db": {"secretId": "db"}}}},
        "login": {"fn::open::vault-login": {
            "address": vault.url, "token": {"token": {"fn::secret": Vault::ROOT_TOKEN}}}},
        "vault": {"fn::open::vault-secrets": {
            "login": "${login}", "read": {"api": {"path": "secret/data/api", "field": "key"}}}},
        "stacks": {"fn::open::pulumi-stacks": {"stacks": {"net": {"stack": "shop/dev"}}}},
        "pulumiConfig": {"db": {"fn::fromJSON": "${aws.db}"}, "api": "${vault.api}",
            "vpc": "${stacks.net.vpc}", "key": "${stacks.net.key}"},
    }});
    sandbox.write("all.json", definition.to_string());
    sandbox.run("env init acme/all --file all.json").success();
    assert_eq!(
        sandbox.run("env open acme/all pulumiConfig").success().json(),
        json!({"api": "from vault", "db": {"port": 5432}, "key": "from stack", "vpc": "vpc-1"})
    );
    sandbox.run("config env add acme/all --yes").success().stdout_has("[unknown]");
    assert_eq!(
        sandbox.run("config --open").success().stdout,
        "KEY  VALUE\napi  [secret]\ndb   {\"port\":\"[secret]\"}\nkey  [secret]\nvpc  vpc-1\n"
    );
}

#[test]
fn versions_are_kept_compared_tagged_imported_and_retracted() {
    let sandbox = shop("");
    let value = |name: &str| sandbox.run(&format!("env open {name} zone")).success().json();
    sandbox.run("env init acme/base").success();
    for line in ["zone north", "key hush-1 --secret", "zone south", "key hush-2 --secret"] {
        sandbox.run(&format!("env set acme/base {line}")).success();
    }
    let diff = sandbox.run("env diff acme/base@3").success();
    diff.stdout_has("north").stdout_has("south").stdout_has("key").never_says("hush");

    sandbox.run("env version tag acme/base@stable @3").success();
    sandbox.run("env init acme/shop").success();
    sandbox.run("env set acme/shop imports[0] acme/base@stable").success();
    assert_eq!([value("acme/shop"), value("acme/base")], ["north", "south"]);

    sandbox.run("env version rollback acme/base@2").success();
    sandbox.run("env version retract acme/base@5 --reason leaked").success();
    sandbox.run("env open acme/base@5").failure().stderr_has("retracted: leaked");
    let missing = sandbox.run("env open acme/base@9").failure();
    sandbox.follow("env version history", &missing, &["acme/base"]).success().stdout_has("stable");

    sandbox.run("env clone acme/base@3 copy").success();
    assert_eq!(sandbox.run("env open acme/copy key").success().json(), "hush-1");
    assert_eq!(value("acme/base"), "north");
    assert_eq!(sandbox.run("env ls").success().stdout, "acme/base\nacme/copy\nacme/shop\n");
}

#[test]
fn version_1_of_revisions_and_their_tags_opens() {
    let sandbox = shop("");
    for (file, text) in [
        (".yaml", "values: {zone: south}\n"),
        (
            "@/1.json",
            r#"{"version":1,"number":1,"author":"operator","yaml":"values: {zone: north}"}"#,
        ),
        ("@/tags/stable.json", r#"{"version":1,"number":1}"#),
    ] {
        sandbox.write(format!("../backend/.pulumi/plumb/environments/acme/base{file}"), text);
    }
    assert_eq!(sandbox.run("env open acme/base@stable zone").success().json(), "north");
    assert_eq!(sandbox.run("env open acme/base@2 zone").success().json(), "south");
}
