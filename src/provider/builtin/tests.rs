use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::*;
use crate::model::{Asset, AssetSource, Seed, Value};

struct Fixture {
    folder: TempDir,
    provider: Builtin,
    urn: Urn,
}

/// A string that starts with `hush` is secret.
fn inputs(json: Json) -> PropertyMap {
    fn mark(value: &Value) -> Value {
        match value.as_str() {
            Some(text) if text.starts_with("hush") => Value::secret(text),
            _ => value.map_children(&mut mark),
        }
    }
    mark(&json.into()).as_object().unwrap().clone()
}

fn message(error: CallError) -> String {
    let CallError::Refused(error) = error else { panic!("{error:?}") };
    error.to_string()
}

impl Fixture {
    fn new(type_name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let provider = Builtin::new(Some(folder.path().into()), BTreeMap::new());
        Self {
            folder,
            provider,
            urn: Urn::new("dev", "p", &format!("plumb:index:{type_name}"), "a"),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    async fn failures(&self, news: Json) -> Vec<String> {
        let (news, seed) = (&inputs(news), &Seed([0; 32]));
        let request = CheckRequest { urn: &self.urn, olds: news, news, seed, autonaming: None };
        let failures = self.provider.check(request).await.unwrap().failures;
        failures.iter().map(|it| format!("{} {}", it.property, it.reason)).collect()
    }

    async fn create(&self, inputs: &PropertyMap) -> Result<Live, String> {
        let request = CreateRequest {
            urn: &self.urn,
            secret_outputs: &[],
            inputs,
            timeout: 0.0,
            preview: false,
        };
        self.provider.create(request).await.map_err(message)
    }

    async fn read(&self, id: &str, old: Option<(&PropertyMap, &Live)>) -> Option<Live> {
        let (inputs, outputs) = old.map(|(inputs, live)| (inputs, &live.outputs)).unzip();
        let request =
            ReadRequest { urn: &self.urn, id, inputs, outputs, timeout: 0.0, old_views: &[] };
        self.provider.read(request).await.unwrap()
    }

    async fn update(
        &self,
        old: &Live,
        old_inputs: &PropertyMap,
        news: &PropertyMap,
    ) -> Result<Live, String> {
        let request = UpdateRequest {
            urn: &self.urn,
            secret_outputs: &[],
            id: &old.id,
            old_inputs,
            old_outputs: &old.outputs,
            news,
            ignore_changes: &[],
            timeout: 0.0,
            preview: false,
            old_views: &[],
        };
        self.provider.update(request).await.map_err(message)
    }

    async fn delete(&self, live: &Live) -> Result<(), String> {
        let Live { id, outputs, .. } = live;
        let request = DeleteRequest {
            urn: &self.urn,
            secret_outputs: &[],
            id,
            inputs: outputs,
            outputs,
            timeout: 0.0,
            old_views: &[],
        };
        self.provider.delete(request).await.map(drop).map_err(message)
    }

    fn changes(&self, olds: &PropertyMap, news: &PropertyMap) -> Vec<(String, bool)> {
        let changes = schema::changes(&self.urn, olds, news).into_iter();
        changes.map(|change| (change.path.to_string(), change.forces_replace)).collect()
    }
}

#[tokio::test]
async fn an_edited_file_has_drifted_until_it_is_updated() {
    let fixture = Fixture::new("File");
    let wanted = inputs(json!({"path": "etc/motd", "content": "hello"}));
    let made = fixture.create(&wanted).await.unwrap();
    let found = fixture.read(&made.id, Some((&wanted, &made))).await.unwrap();
    assert_eq!((&found.outputs, found.inputs.as_ref()), (&made.outputs, Some(&wanted)));

    fs::write(fixture.path("etc/motd"), "edited").unwrap();
    fs::set_permissions(fixture.path("etc/motd"), Permissions::from_mode(0o666)).unwrap();
    let drifted = fixture.read(&made.id, Some((&wanted, &made))).await.unwrap().inputs.unwrap();
    assert_eq!(drifted, inputs(json!({"path": "etc/motd", "content": "edited", "mode": "0666"})));
    assert_eq!(
        fixture.changes(&drifted, &wanted),
        [("content".into(), false), ("mode".into(), false)]
    );

    fixture.update(&made, &drifted, &wanted).await.unwrap();
    assert_eq!(fixture.read(&made.id, None).await.unwrap().outputs, made.outputs);
    fixture.delete(&made).await.unwrap();
    assert_eq!(fixture.read(&made.id, None).await, None);
    fixture.delete(&made).await.unwrap();
}

#[tokio::test]
async fn a_secret_file_is_private_and_stays_secret_when_edited_or_imported() {
    let fixture = Fixture::new("File");
    let wanted = inputs(json!({"path": "key", "content": "hush-1"}));
    let made = fixture.create(&wanted).await.unwrap();
    assert_eq!(disk::mode_of(&fs::metadata(fixture.path("key")).unwrap()), 0o600);
    fs::write(fixture.path("key"), "hush-2").unwrap();
    for old in [Some((&wanted, &made)), None] {
        let found = fixture.read("key", old).await.unwrap();
        assert!(["content", "sha256", "size"].iter().all(|name| found.outputs[*name].is_secret()));
    }
}

#[tokio::test]
async fn a_file_copies_an_asset_and_records_binary_drift_by_hash() {
    let fixture = Fixture::new("File");
    fs::write(fixture.path("logo"), [0xff, 0]).unwrap();
    let source = Asset { hash: None, source: Some(AssetSource::Path("logo".into())) };
    let mut wanted =
        PropertyMap::from([("path".into(), "copy".into()), ("source".into(), source.into())]);
    crate::asset::hash_all(&mut wanted, fixture.folder.path()).await.unwrap();
    let made = fixture.create(&wanted).await.unwrap();
    assert_eq!(fs::read(fixture.path("copy")).unwrap(), [0xff, 0]);
    assert_eq!(
        fixture.changes(&fixture.read("copy", None).await.unwrap().inputs.unwrap(), &wanted),
        []
    );

    fs::write(fixture.path("logo"), "swapped").unwrap();
    let error = fixture.update(&made, &wanted, &wanted).await.unwrap_err();
    assert_eq!(error, "the source of copy changed during the run");
}

#[tokio::test]
async fn nothing_foreign_is_overwritten_or_removed() {
    let files = Fixture::new("File");
    fs::write(files.path("theirs"), "keep").unwrap();
    let over = inputs(json!({"path": "theirs", "content": "x"}));
    assert_eq!(files.create(&over).await.unwrap_err(), "theirs already exists");
    let own = inputs(json!({"path": "ours", "content": "x"}));
    let made = files.create(&own).await.unwrap();
    fs::remove_file(files.path("ours")).unwrap();
    symlink("theirs", files.path("ours")).unwrap();
    assert!(files.update(&made, &own, &own).await.is_err() && files.delete(&made).await.is_err());
    assert_eq!(fs::read_to_string(files.path("ours")).unwrap(), "keep");

    let folders = Fixture::new("Directory");
    let made = folders.create(&inputs(json!({"path": "out"}))).await.unwrap();
    assert_eq!(folders.create(&made.outputs).await.unwrap_err(), "out already exists");
    fs::write(folders.path("out/theirs"), "keep").unwrap();
    assert_eq!(folders.delete(&made).await.unwrap_err(), "out is not empty, so it is left alone");
    fs::remove_file(folders.path("out/theirs")).unwrap();
    folders.delete(&made).await.unwrap();
    assert!(!folders.path("out").exists());
}

#[tokio::test]
async fn without_its_project_nothing_relative_is_deleted() {
    let cases =
        [("File", json!({"path": "a", "content": ""})), ("Command", json!({"delete": "true"}))];
    for (type_name, wanted) in cases {
        let mut fixture = Fixture::new(type_name);
        let made = fixture.create(&inputs(wanted)).await.unwrap();
        fixture.provider.directory = None;
        assert!(fixture.delete(&made).await.unwrap_err().contains("a project that is not here"));
    }
}

#[tokio::test]
async fn bad_inputs_fail_their_check() {
    let cases = [
        ("File", json!({"content": "x"}), "path is required"),
        ("File", json!({"path": "a"}), " give either `content` or `source`"),
        (
            "File",
            json!({"path": "hush", "content": ""}),
            "path cannot be secret, because it is the resource's ID",
        ),
        ("Directory", json!({"path": "a", "mode": 493}), "mode must be in quotes, as in \"0644\""),
        (
            "Directory",
            json!({"path": "a", "mode": "rwx"}),
            "mode must be permissions in octal, such as \"0644\"",
        ),
        ("RandomPassword", json!({"length": 1e9}), "length must be from 1 to 4096"),
        (
            "RandomString",
            json!({"length": 4, "lower": false, "upper": false, "numeric": false}),
            " every class of characters is off",
        ),
        ("RandomInteger", json!({"min": 2, "max": 1}), "min is greater than `max`"),
        ("Command", json!({"run": "ls"}), "run is not a property of this type"),
    ];
    for (type_name, news, expected) in cases {
        assert_eq!(Fixture::new(type_name).failures(news).await, [expected]);
    }
}

#[tokio::test]
async fn a_password_has_each_class_and_is_not_its_own_id() {
    let fixture = Fixture::new("RandomPassword");
    let wanted = inputs(json!({"length": 4, "special": true}));
    for _ in 0..20 {
        let made = fixture.create(&wanted).await.unwrap();
        let password = made.outputs["result"].reveal().as_str().unwrap();
        let classes = [
            u8::is_ascii_lowercase,
            u8::is_ascii_uppercase,
            u8::is_ascii_digit,
            u8::is_ascii_punctuation,
        ];
        assert!(classes.iter().all(|class| password.as_bytes().iter().any(class)), "{password}");
        assert!(made.outputs["result"].is_secret() && made.id != password);
    }
}

#[tokio::test]
async fn an_integer_reaches_both_ends_of_its_range() {
    let (fixture, wanted) = (Fixture::new("RandomInteger"), inputs(json!({"min": -1, "max": 1})));
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..200 {
        seen.insert(
            Inputs(&fixture.create(&wanted).await.unwrap().outputs).integer("result").unwrap(),
        );
    }
    assert_eq!(Vec::from_iter(seen), [-1, 0, 1]);
}

#[tokio::test]
async fn a_command_runs_for_each_operation_but_not_for_a_new_delete_script() {
    let fixture = Fixture::new("Command");
    let script = "echo $WHO $(cat) | tee -a log; sleep 600 &";
    let first = inputs(json!({"create": script, "stdin": "in", "environment": {"WHO": "me"}}));
    let made = fixture.create(&first).await.unwrap();
    assert_eq!(made.outputs["stdout"], "me in".into());
    let mut second = first.clone();
    second.insert("delete".into(), "echo gone >> log".into());
    let made = fixture.update(&made, &first, &second).await.unwrap();
    let mut third = second.clone();
    third.insert("stdin".into(), Value::secret("again"));
    let made = fixture.update(&made, &second, &third).await.unwrap();
    assert_eq!(made.outputs["stdout"], Value::secret("me again"));
    fixture.delete(&made).await.unwrap();
    assert_eq!(fs::read_to_string(fixture.path("log")).unwrap(), "me in\nme again\ngone\n");
}

#[tokio::test]
async fn a_failed_command_says_why_without_its_secrets() {
    let failing = json!({"create": "echo use $KEY; echo bad $KEY >&2; exit 3", "environment": {"KEY": "hush-key"}});
    let error = Fixture::new("Command").create(&inputs(failing)).await.unwrap_err();
    assert_eq!(error, "`create` failed: exit status: 3\nuse [secret]\nbad [secret]");
}

#[tokio::test]
async fn a_failed_command_keeps_both_ends_of_a_long_output() {
    let failing = json!({"create": "seq 400000; exit 1"});
    let error = Fixture::new("Command").create(&inputs(failing)).await.unwrap_err();
    assert!(error.starts_with("`create` failed: exit status: 1\n1\n2\n"), "{error}");
    assert!(error.contains("\n50\n[lines left out]\n399851\n") && error.ends_with("\n400000"));
}

#[tokio::test]
async fn a_cancelled_command_keeps_its_output() {
    let fixture = Fixture::new("Command");
    let endless = inputs(json!({"create": "echo waiting; touch started; sleep 600"}));
    let cancelling = async {
        let mut is_started = false;
        // One round more, in which the output is read.
        while !is_started {
            is_started = fixture.path("started").exists();
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        fixture.provider.cancel().await;
    };
    let (outcome, ()) = tokio::join!(fixture.create(&endless), cancelling);
    assert_eq!(outcome.unwrap_err(), "`create` failed: it was cancelled\nwaiting");
}

#[tokio::test]
async fn a_command_ends_when_it_is_cancelled_or_out_of_time() {
    let (fixture, endless) = (Fixture::new("Command"), inputs(json!({"create": "sleep 600"})));
    let request = CreateRequest {
        urn: &fixture.urn,
        secret_outputs: &[],
        inputs: &endless,
        timeout: 0.01,
        preview: false,
    };
    let error = message(fixture.provider.create(request).await.unwrap_err());
    assert_eq!(error, "`create` failed: it did not end within 0.01 seconds");
    let (outcome, ()) = tokio::join!(fixture.create(&endless), fixture.provider.cancel());
    assert_eq!(outcome.unwrap_err(), "`create` failed: it was cancelled");
}
