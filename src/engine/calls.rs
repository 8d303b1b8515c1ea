//! Requests that make no step of their own: functions, methods and remote components.

use std::collections::BTreeMap;

use super::goal::{Goal, package_of, plain_inputs};
use super::providers::{BUILTIN_PACKAGE, GET_RESOURCE, Session};
use super::roster::Standing;
use super::run::Run;
use crate::asset;
use crate::model::{
    Error, Instances, PROVIDER_TYPE_PREFIX, PackageSpec, PropertyMap, ProviderRef, Resource,
    Result, Urn, Value,
};
use crate::provider::{CallRequest, ConstructRequest, Returned};
use crate::runtime::{Invocation, Outcome, Registered, Registration};

fn not_called() -> Returned {
    Returned { unknown: true, ..Returned::default() }
}

impl Run {
    pub async fn invoke(&self, mut invocation: Invocation) -> Result<Returned> {
        let package = package_of(&invocation.token).to_owned();
        let inherited = self.heritage(invocation.parent.as_ref()).providers.get(&package).cloned();
        invocation.provider = invocation.provider.or(inherited);
        invocation.args = plain_inputs(&invocation.args, &mut BTreeMap::new());
        let transforms = self.callbacks.lock().invoke_transforms.clone();
        for transform in transforms {
            transform
                .apply(&mut invocation)
                .await
                .map_err(|error| error.during("a transform failed"))?;
        }
        self.providers.undecrypted.check(&invocation.args)?;
        self.reporter.learn_secrets(&invocation.args);
        asset::hash_all(&mut invocation.args, &self.program_directory).await?;

        let session = self.session_for(&invocation).await?;
        if invocation.token == GET_RESOURCE {
            return self.get_resource(&invocation.args);
        }
        let Some(session) = session.filter(|_| self.all_exist(&invocation.depends_on)) else {
            return Ok(not_called());
        };
        let call = session.provider.invoke(&invocation.token, &invocation.args, self.info.preview);
        let returned = self
            .scheduler
            .invoke(call)
            .await?
            .map_err(|error| error.during(format_args!("invoking {}", invocation.token)))?;
        self.reporter.learn_secrets(&returned.values);
        Ok(returned)
    }

    pub async fn call(&self, mut invocation: Invocation) -> Result<Returned> {
        if let Some(Value::Reference(receiver)) = invocation.args.get("__self__") {
            let own = if invocation.token.starts_with(PROVIDER_TYPE_PREFIX) {
                Some(ProviderRef {
                    urn: receiver.urn.clone(),
                    id: receiver.id.clone().unwrap_or_default(),
                })
            } else {
                self.heritage(Some(&receiver.urn))
                    .providers
                    .get(package_of(&invocation.token))
                    .cloned()
            };
            invocation.provider = invocation.provider.or(own);
        }
        let Some(session) = self.session_for(&invocation).await? else { return Ok(not_called()) };
        let Invocation { token, args, mut arg_dependencies, .. } = invocation;
        self.providers.undecrypted.check(&args)?;
        self.reporter.learn_secrets(&plain_inputs(&args, &mut arg_dependencies));
        let request = CallRequest {
            run: &self.info,
            token: &token,
            args: &args,
            arg_dependencies: &arg_dependencies,
        };
        let returned = self.scheduler.unless_halted(session.provider.call(request)).await?;
        let mut returned =
            returned.map_err(|error| error.during(format_args!("calling {token}")))?;
        returned.values = plain_inputs(&returned.values, &mut returned.dependencies);
        self.reporter.learn_secrets(&returned.values);
        Ok(returned)
    }

    /// The provider registers the component and its children itself, through the monitor. It holds
    /// no worker meanwhile, since those children need theirs.
    pub async fn construct(&self, urn: Urn, mut registration: Registration) -> Result<Registered> {
        let provider = registration.options.provider.clone();
        let session = self.session_of(provider.as_ref()).await?;
        let Some(session) = session.filter(|session| !session.unknown) else {
            return self.construct_nothing(urn, registration).await;
        };
        _ = plain_inputs(&registration.inputs, &mut registration.property_dependencies);
        self.callbacks.lock().constructing.insert(urn, registration.transforms.clone());
        let request = ConstructRequest {
            run: &self.info,
            type_token: &registration.type_token,
            name: &registration.name,
            parent: registration.parent.as_ref(),
            inputs: &registration.inputs,
            input_dependencies: &registration.property_dependencies,
            options: &registration.options,
        };
        let mut made = self.scheduler.unless_halted(session.provider.construct(request)).await??;
        let outputs = plain_inputs(&made.outputs, &mut made.dependencies);
        self.reporter.learn_secrets(&outputs);
        let outcome = match self.books().roster.standing(&made.urn) {
            Some(Standing::NotCreated { .. }) => Outcome::NotCreated,
            Some(Standing::Failed) => Outcome::DependencyFailed,
            _ => Outcome::Done,
        };
        Ok(Registered {
            urn: made.urn,
            id: String::new(),
            outputs,
            dependencies: made.dependencies,
            outcome,
        })
    }

    /// Declares a component whose provider cannot be asked for its children.
    async fn construct_nothing(&self, urn: Urn, registration: Registration) -> Result<Registered> {
        let mut record = Resource { parent: registration.parent, ..Resource::new(urn) };
        if !self.info.preview {
            // The provider was not created, and this edge leaves the component out with it.
            record.dependencies.extend(registration.options.provider.map(|provider| provider.urn));
        }
        self.declare(Goal { aliases: registration.options.aliases, ..Goal::new(record) }).await
    }

    async fn session_for(&self, invocation: &Invocation) -> Result<Option<Session>> {
        if invocation.provider.is_some() {
            return self.session_of(invocation.provider.as_ref()).await;
        }
        let mut package = invocation.package.clone();
        if package.plugin.is_empty() {
            package.plugin = package_of(&invocation.token).to_owned();
        }
        if package.plugin == BUILTIN_PACKAGE {
            package = PackageSpec::named(BUILTIN_PACKAGE);
        }
        let _busy = self.scheduler.busy();
        self.session_of(Some(&self.default_provider(package).await?)).await
    }

    /// `None` if the provider was not created.
    async fn session_of(&self, provider: Option<&ProviderRef>) -> Result<Option<Session>> {
        let (standing, instance) = {
            let books = self.books();
            let standing = provider.and_then(|provider| books.roster.standing(&provider.urn));
            (standing, provider.and_then(|provider| books.roster.provider(&books.ledger, provider)))
        };
        if matches!(standing, Some(Standing::NotCreated { .. } | Standing::Failed)) {
            return Ok(None);
        }
        let slot = self.provider_slot(instance)?;
        self.scheduler.unless_cancelled(self.providers.session(&slot)).await?.map(Some)
    }

    /// Whether these resources, and everything below the components among them, have been created.
    fn all_exist(&self, urns: &[Urn]) -> bool {
        let books = self.books();
        let ledger = &books.ledger;
        let mut roots = Vec::new();
        for declaration in urns.iter().filter_map(|urn| books.roster.get(urn)) {
            match declaration.standing {
                Standing::NotCreated { .. } | Standing::Failed => return false,
                _ => roots.extend(declaration.instance),
            }
        }
        let below = Instances::reach(roots, |id| ledger.members(id));
        below
            .into_iter()
            .filter_map(|id| ledger.record(id))
            .all(|record| !record.custom || !record.id.is_empty())
    }

    fn get_resource(&self, args: &PropertyMap) -> Result<Returned> {
        let urn: Urn = args.get("urn").and_then(Value::as_str).unwrap_or_default().parse()?;
        let books = self.books();
        let declaration = books
            .roster
            .get(&urn)
            .ok_or_else(|| Error::other(format!("unknown resource {urn}")))?;
        let absent = Resource::new(urn.clone());
        let record =
            declaration.instance.and_then(|id| books.ledger.record(id)).map_or(&absent, |r| r);
        let provider = record.provider.as_ref().map(ProviderRef::to_string).unwrap_or_default();
        let values = [
            ("urn", urn.as_str().into()),
            ("id", record.id.as_str().into()),
            ("provider", provider.into()),
            ("state", record.outputs.clone().into()),
        ];
        let values = values.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        Ok(Returned { values, ..Returned::default() })
    }
}
