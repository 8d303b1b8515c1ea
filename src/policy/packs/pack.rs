//! One running policy pack.

use serde_json::json;
use tonic::transport::Channel;

use super::settings::Settings;
use super::{PackContext, PackRequest, subject};
use crate::environment::{Exported, Opened};
use crate::model::{Context, Enforcement, Error, PropertyMap, Result, Urn, Value, Violation};
use crate::plugin::{Language, Launch, Launcher, POLICY_MANIFEST, Role, Server, Sources};
use crate::policy::Subject;
use crate::provider::RunInfo;
use crate::rpc::pulumi::EnforcementLevel;
use crate::rpc::pulumi::analyzer_client::AnalyzerClient;
use crate::rpc::{self, MESSAGE_LIMIT, pulumi};
use crate::yaml::Document;

pub(super) struct Pack {
    server: Server,
    name: String,
    version: String,
    /// Its environments' files.
    _exported: Exported,
}

impl Pack {
    pub async fn start(
        context: PackContext<'_>,
        request: &PackRequest,
        engine: &str,
    ) -> Result<Self> {
        let (sources, version, mut settings) = find(context, request).await?;
        let environment = match &settings.environments[..] {
            [] => Opened::default(),
            names => context.environments.open(names).await?,
        };
        let exported = environment.export()?;
        let launcher = context.launcher.clone().with_environment(exported.variables.clone());
        let launch = command(&launcher, &sources, context.run, engine).await?;
        let name = format!("the policy pack {}", request.name());
        let server = Server::start(&launcher, name, launch).await?;
        let mut pack =
            Self { server, name: String::new(), version: String::new(), _exported: exported };

        let info = pack.handshake(&sources, context, engine).await?;
        // An organization's settings may be for another version, and are not the operator's to mend.
        if matches!(request, PackRequest::Local { .. }) {
            settings.check_names(&info)?;
        }
        settings.add_beneath(&environment.policy_config(), &info.name)?;
        if info.supports_config {
            let policy_config = settings.reconcile(&info)?;
            let request = pulumi::ConfigureAnalyzerRequest { policy_config };
            pack.server.ask("Configure", pack.client().configure(request)).await?;
        } else if !settings.is_empty() {
            return Err(Error::other("it is too old to take a configuration"));
        }
        pack.name = info.name;
        pack.version = version.unwrap_or(info.version);
        Ok(pack)
    }

    async fn handshake(
        &self,
        sources: &Sources,
        PackContext { run, tags, .. }: PackContext<'_>,
        engine: &str,
    ) -> Result<pulumi::AnalyzerInfo> {
        let handshake = pulumi::HandshakeRequest {
            engine_address: engine.to_owned(),
            root_directory: Some(sources.root.display().to_string()),
            program_directory: Some(sources.directory.display().to_string()),
        };
        self.server.ask_optional("Handshake", self.client().handshake(handshake)).await?;
        let (config, config_secret_keys) = rpc::config_texts(&run.config);
        let stack = pulumi::ConfigureStackRequest {
            organization: run.stack.organization.clone(),
            project: run.stack.project.clone(),
            stack: run.stack.stack.clone(),
            dry_run: run.preview,
            config,
            config_secret_keys,
            tags: tags.clone(),
        };
        self.server.ask_optional("ConfigureStack", self.client().configure_stack(stack)).await?;
        self.server.ask("GetAnalyzerInfo", self.client().get_analyzer_info(())).await
    }

    fn client(&self) -> AnalyzerClient<Channel> {
        AnalyzerClient::new(self.server.channel()).max_decoding_message_size(MESSAGE_LIMIT)
    }

    fn activity(&self) -> String {
        format!("policy pack {}", self.name)
    }

    pub async fn remediate(
        &self,
        subject: &Subject,
        inputs: &mut PropertyMap,
    ) -> Result<Vec<Violation>> {
        let request = subject::describe(subject, inputs)?;
        let answer = self.server.ask_optional("Remediate", self.client().remediate(request)).await;
        let mut found = Vec::new();
        for remedy in answer.with_context(|| self.activity())?.unwrap_or_default().remediations {
            let (enforcement, message) = if !remedy.diagnostic.is_empty() {
                (Enforcement::Advisory, remedy.diagnostic)
            } else if adopt(inputs, remedy.properties)? {
                (Enforcement::Remediated, remedy.description)
            } else {
                continue;
            };
            let urn = Some(subject.resource.urn.clone());
            found.push(self.violation(urn, remedy.policy_name, enforcement, message));
        }
        Ok(found)
    }

    pub async fn analyze(&self, subject: &Subject, inputs: &PropertyMap) -> Result<Vec<Violation>> {
        let request = subject::describe(subject, &subject::public(inputs))?;
        let answer = self.server.ask("Analyze", self.client().analyze(request)).await;
        Ok(self.violations(answer.with_context(|| self.activity())?, Some(&subject.resource.urn)))
    }

    pub async fn analyze_stack(
        &self,
        request: pulumi::AnalyzeStackRequest,
    ) -> Result<Vec<Violation>> {
        let answer =
            self.server.ask_optional("AnalyzeStack", self.client().analyze_stack(request)).await;
        Ok(self.violations(answer.with_context(|| self.activity())?.unwrap_or_default(), None))
    }

    fn violations(&self, answer: pulumi::AnalyzeResponse, about: Option<&Urn>) -> Vec<Violation> {
        let violation = |found: pulumi::analyze_response::Diagnostic| {
            let enforcement = match EnforcementLevel::try_from(found.enforcement_level) {
                Ok(EnforcementLevel::Disabled) => return None,
                Ok(EnforcementLevel::Advisory) => Enforcement::Advisory,
                // What a remediation left unfixed blocks, and so does a level we do not know.
                _ => Enforcement::Mandatory,
            };
            let urn = about.cloned().or_else(|| found.urn.parse().ok());
            let message = rpc::non_empty(found.message).unwrap_or(found.description);
            Some(self.violation(urn, found.policy_name, enforcement, message))
        };
        answer.diagnostics.into_iter().filter_map(violation).collect()
    }

    fn violation(
        &self,
        urn: Option<Urn>,
        policy: String,
        enforcement: Enforcement,
        message: String,
    ) -> Violation {
        let pack = self.name.clone();
        let pack_version = self.version.clone();
        Violation { urn, pack, pack_version, policy, enforcement, message }
    }
}

/// The pack's code, the version that it goes by if that is not its own, and its settings.
async fn find(
    PackContext { launcher, run, .. }: PackContext<'_>,
    request: &PackRequest,
) -> Result<(Sources, Option<String>, Settings)> {
    match request {
        PackRequest::Local { path, config } => {
            let manifest = path.join(POLICY_MANIFEST);
            if !manifest.is_file() {
                return Err(Error::other(format!("there is no {POLICY_MANIFEST} there")));
            }
            let document = Document::read(&manifest)?;
            let version = document.root.text_at("version").map_err(|it| document.locate(it))?;
            let settings = config.as_deref().map(Settings::read).transpose()?;
            Ok((Sources::of_document(&manifest, &document)?, version, settings.unwrap_or_default()))
        }
        PackRequest::Required(required) => {
            let tag = rpc::non_empty(required.version_tag.clone());
            let version = tag.unwrap_or_else(|| required.version.to_string());
            let label = format!("{}-{}-v{version}", run.stack.organization, required.name);
            let sources =
                launcher.installer().install_policy_pack(&label, &required.pack_location).await?;
            Ok((sources, Some(version), Settings::of_required(required)?))
        }
    }
}

async fn command(
    launcher: &Launcher,
    sources: &Sources,
    run: &RunInfo,
    engine: &str,
) -> Result<Launch> {
    let mut launch = sources.launch(launcher, Role::PolicyPack).await?;
    launch.command.arg(engine);
    if matches!(sources.language(), Some(Language::Python | Language::Node)) {
        launch.command.arg(&sources.directory);
    }
    let facts = [
        ("ORGANIZATION", &run.stack.organization),
        ("PROJECT", &run.stack.project),
        ("STACK", &run.stack.stack),
        ("DRY_RUN", &run.preview.to_string()),
    ];
    for (name, value) in facts {
        launch.command.env(format!("PULUMI_{name}"), value);
        launch.command.env(format!("PULUMI_NODEJS_{name}"), value);
    }
    launch.command.env("PULUMI_CONFIG", json!(rpc::config_texts(&run.config).0).to_string());
    Ok(launch)
}

/// Takes over a remediation's inputs, and says whether any differ. What the pack did not change
/// keeps its original form, and what was secret stays so.
fn adopt(inputs: &mut PropertyMap, remediated: Option<rpc::Struct>) -> Result<bool> {
    if remediated.is_none() {
        return Ok(false);
    }
    let as_sent = rpc::decode(Some(subject::DIALECT.encode(inputs)?))?;
    let mut remediated = rpc::decode(remediated)?;
    for (key, value) in &mut remediated {
        let (Some(original), Some(sent)) = (inputs.get(key), as_sent.get(key)) else { continue };
        if value == sent || *value == sent.reveal_deeply() {
            value.clone_from(original);
        } else if has_lost_a_secret(value, sent) {
            *value = Value::secret(std::mem::take(value));
        }
    }
    let has_changed = *inputs != remediated;
    *inputs = remediated;
    Ok(has_changed)
}

/// The SDKs hand a policy plain values, so copying a map drops the marks directly inside it.
fn has_lost_a_secret(remediated: &Value, sent: &Value) -> bool {
    sent.any(&mut |part| part.is_secret() && !remediated.any(&mut |kept| kept == part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remediation_cannot_strip_a_secret_of_its_mark() {
        let map = |kept: Value, changed: Value| {
            PropertyMap::from([("kept".into(), kept), ("changed".into(), changed)])
        };
        let mut inputs = map(Value::secret("a"), Value::secret("b"));
        let answer = subject::DIALECT.encode(&map("a".into(), "b!".into())).unwrap();
        assert!(adopt(&mut inputs, Some(answer.clone())).unwrap());
        assert_eq!(inputs, map(Value::secret("a"), Value::secret("b!")));
        assert!(!adopt(&mut inputs, Some(answer)).unwrap());
    }

    #[test]
    fn one_secret_that_keeps_its_mark_does_not_vouch_for_another() {
        let adopted = |items: &[Value]| {
            let map = |items: &[Value]| PropertyMap::from([("list".into(), items.to_vec().into())]);
            let mut inputs = map(&[Value::secret("a"), Value::secret("b")]);
            adopt(&mut inputs, Some(subject::DIALECT.encode(&map(items)).unwrap())).unwrap();
            inputs["list"].to_masked_json()
        };
        let [a, b] = ["a", "b"].map(Value::secret);
        assert_eq!(adopted(&["a".into(), b.clone(), 1.into()]), "[secret]");
        assert_eq!(adopted(&[1.into(), a, b]), json!([1, "[secret]", "[secret]"]));
    }
}
