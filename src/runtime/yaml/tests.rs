//! Whole programs, run against a monitor that answers each resource with its inputs.

use std::sync::Mutex;

use serde_json::{Value as Json, json};

use super::*;
use crate::model::{ConfigValue, Error, ErrorKind, PropertyMap, StackIdentity, Urn, Value};
use crate::provider::Returned;
use crate::runtime::{
    ErrorCallback, Hook, Invocation, InvokeTransform, Outcome, ReadRegistration, Registered,
    Transform,
};

#[derive(Default)]
struct Recorder {
    preview: bool,
    registered: Mutex<Vec<Registration>>,
    invoked: Mutex<Vec<Invocation>>,
    outputs: Mutex<Option<PropertyMap>>,
    warnings: Mutex<Vec<String>>,
}

fn identity() -> StackIdentity {
    StackIdentity { organization: "acme".into(), project: "shop".into(), stack: "dev".into() }
}

#[async_trait]
impl Monitor for Recorder {
    async fn register(&self, request: Registration) -> Result<Registered> {
        let outcome = match &*request.name {
            "skipped" => Outcome::NotCreated,
            "broken" => Outcome::Failed,
            _ => Outcome::Done,
        };
        let exists = !self.preview && outcome == Outcome::Done;
        let plain =
            |(key, it): (&String, &Value)| (key.clone(), it.without_output_values(&mut vec![]));
        let answer = Registered {
            urn: identity().urn(request.parent.as_ref(), &request.type_token, &request.name),
            id: if exists { format!("{}-1", request.name) } else { String::new() },
            outputs: request.inputs.iter().map(plain).collect(),
            dependencies: Default::default(),
            outcome,
        };
        self.registered.lock().unwrap().push(request);
        Ok(answer)
    }

    async fn read(&self, request: ReadRegistration) -> Result<Registered> {
        let outputs =
            PropertyMap::from([("host".into(), "db".into()), ("key".into(), Value::secret("k"))]);
        let answer = self.register(request.resource).await?;
        let outputs = [("outputs".into(), outputs.into())].into();
        Ok(Registered { id: request.id.unwrap_or_default(), outputs, ..answer })
    }

    async fn register_outputs(&self, _: Urn, outputs: PropertyMap) -> Result<()> {
        *self.outputs.lock().unwrap() = Some(outputs);
        Ok(())
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Returned> {
        let values = invocation.args.clone();
        self.invoked.lock().unwrap().push(invocation);
        Ok(Returned { values, ..Returned::default() })
    }

    async fn schema(&self, _: &PackageSpec) -> Result<Arc<str>> {
        Ok(include_str!("tests/schema.json").into())
    }

    fn log(&self, diagnostic: Diagnostic) {
        self.warnings.lock().unwrap().push(diagnostic.message);
    }

    async fn call(&self, _: Invocation) -> Result<Returned> {
        unreachable!("YAML has no methods")
    }

    fn add_hook(&self, _: String, _: Hook) -> Result<()> {
        unreachable!("YAML has no hooks")
    }

    fn add_error_hook(&self, _: String, _: Arc<dyn ErrorCallback>) -> Result<()> {
        unreachable!("YAML has no hooks")
    }

    fn doubt_end(&self, _: Error) {}
    fn add_transform(&self, _: Arc<dyn Transform>) {}
    fn add_invoke_transform(&self, _: Arc<dyn InvokeTransform>) {}
    fn reject(&self, _: &Error) {}
    async fn finish(&self) {}
}

impl Recorder {
    async fn play(&self, program: &str, config: &[(&str, Value)]) -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("Pulumi.yaml");
        std::fs::write(&path, "name: shop\nruntime: yaml\n").unwrap();
        let config =
            config.iter().map(|(key, it)| (format!("shop:{key}"), ConfigValue(it.clone())));
        let info = RunInfo {
            stack: identity(),
            config: config.collect(),
            preview: self.preview,
            parallel: 1,
            address: String::new(),
        };
        let project = Arc::new(Project::load(&path)?);
        interpret(Document::parse("Main.yaml", program)?, &project, &info, self).await
    }

    fn resource(&self, name: &str) -> Registration {
        self.registered.lock().unwrap().iter().find(|it| it.name == name).unwrap().clone()
    }

    fn outputs(&self) -> Json {
        Value::from(self.outputs.lock().unwrap().clone().unwrap()).to_masked_json()
    }
}

async fn run(program: &str) -> Recorder {
    let recorder = Recorder::default();
    recorder.play(program, &[]).await.unwrap();
    recorder
}

async fn refusal(program: &str) -> String {
    let error = Recorder::default().play(program, &[]).await.unwrap_err();
    error.hint().map_or(error.to_string(), |hint| format!("{error}; {hint}"))
}

fn names(urns: &[Urn]) -> Vec<&str> {
    urns.iter().map(Urn::name).collect()
}

mod mistakes;
mod resources;
mod values;
