//! Pulumi Cloud as a backend.

mod cipher;
mod config;
mod events;
mod journal;
mod lease;
mod recover;
mod stack;
mod tags;
mod update;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::OnceCell;

pub use self::cipher::service_cipher;
use self::lease::{CloudLease, KnownPolicies};
use self::stack::{CloudStack, LocalRescues, holder_in};
use super::backend::{already_exists, refuse_removal_while_creating, still_has_resources};
use super::blob::Blobs;
use super::lease::unsaved_run;
use super::reference::Reference;
use super::{
    Backend, Environments, Holder, Lease, LeaseRequest, Page, Recovery, Removal, Settings,
    StackSummary, Stored, TagChanges, Tags, Update, User,
};
use crate::cloud::{
    self, Client, EncryptionClient, EnvironmentClient, RequiredPolicy, StackClient,
};
use crate::model::{Error, ErrorKind, Result, Snapshot, StackIdentity, check_name};
use crate::secrets::Cipher;

pub struct CloudBackend {
    client: Client,
    environments: EnvironmentClient,
    local: Arc<dyn Blobs>,
    default_organization: OnceCell<String>,
    known_policies: KnownPolicies,
}

impl CloudBackend {
    pub fn open(settings: &Settings, local: Arc<dyn Blobs>) -> Result<Self> {
        let token = settings.access_token.as_deref().ok_or_else(|| {
            Error::new(
                ErrorKind::Authentication,
                format!("you are not logged in to {}", settings.url),
            )
            .with_hint("run `plumb login`, or set PULUMI_ACCESS_TOKEN")
        })?;
        let chosen = settings.variable("PULUMI_DEFAULT_ORGANIZATION").map(String::from);
        // People know the address of the web site, which is not that of the API.
        let url = match settings.url.strip_prefix("https://app.pulumi.com") {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => "https://api.pulumi.com",
            _ => &settings.url,
        };
        let client = Client::new(url, token, settings.renewal.clone(), settings.retry()?);
        Ok(Self {
            environments: EnvironmentClient::new(client.clone()),
            client,
            local,
            default_organization: OnceCell::new_with(
                chosen.or(settings.default_organization.clone()),
            ),
            known_policies: KnownPolicies::default(),
        })
    }

    fn stack(&self, stack: &StackIdentity) -> CloudStack {
        CloudStack {
            api: StackClient { client: self.client.clone(), stack: stack.clone() },
            environments: self.environments.clone(),
            rescues: LocalRescues::new(self.local.clone(), self.client.url(), stack),
        }
    }

    fn encryption(&self, stack: &StackIdentity) -> EncryptionClient {
        EncryptionClient { client: self.client.clone(), stack: stack.clone() }
    }

    async fn default_organization(&self) -> Result<&str> {
        let ask = || self.client.default_organization();
        self.default_organization.get_or_try_init(ask).await.map(String::as_str)
    }
}

#[async_trait]
impl Backend for CloudBackend {
    fn url(&self) -> &str {
        self.client.url()
    }

    async fn user(&self) -> Result<User> {
        let user = self.client.user().await?;
        let organizations = user.organizations.into_iter().map(|it| it.github_login).collect();
        Ok(User { name: user.github_login, organizations })
    }

    async fn parse_reference(&self, text: &str, project: Option<&str>) -> Result<StackIdentity> {
        let reference = Reference::parse(text)?;
        let project = reference.project_or(project)?.into();
        let organization = match reference.organization {
            Some(name) => name,
            None => self.default_organization().await?,
        };
        check_name("organization", organization)?;
        Ok(StackIdentity {
            organization: organization.into(),
            project,
            stack: reference.stack.into(),
        })
    }

    async fn short_name(&self, stack: &StackIdentity, project: Option<&str>) -> Result<String> {
        Ok(if project != Some(&stack.project) {
            stack.to_string()
        } else if stack.organization == self.default_organization().await? {
            stack.stack.clone()
        } else {
            format!("{}/{}", stack.organization, stack.stack)
        })
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackSummary>> {
        let listed =
            cloud::list_stacks(&self.client, project).await?.into_iter().map(|it| StackSummary {
                last_update: it
                    .last_update
                    .filter(|time| *time > 0)
                    .and_then(|time| Timestamp::from_second(time).ok()),
                resource_count: it.resource_count,
                locked: it.last_update == Some(0),
                stack: StackIdentity {
                    organization: it.org_name,
                    project: it.project_name,
                    stack: it.stack_name,
                },
            });
        let mut stacks: Vec<_> = listed.collect();
        stacks.sort_by(|a, b| a.stack.cmp(&b.stack));
        Ok(stacks)
    }

    async fn possible_readers(&self, stack: &StackIdentity) -> Result<Option<Vec<StackIdentity>>> {
        Ok(Some(self.stack(stack).api.readers().await?))
    }

    async fn exists(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(self.stack(stack).find().await?.is_some())
    }

    async fn create(&self, stack: &StackIdentity, initial: Option<&Snapshot>) -> Result<()> {
        self.stack(stack).create(initial).await
    }

    async fn remove(&self, name: &StackIdentity, removal: Removal) -> Result<()> {
        let stack = self.stack(name);
        if !removal.force {
            if stack.rescues.exist().await {
                return Err(unsaved_run());
            }
            refuse_removal_while_creating(name, &stack.load().await?.snapshot)?;
        }
        let Err(failure) = stack.api.delete(removal.force).await else { return Ok(()) };
        // The service tells this refusal from others only in words.
        if failure.is(400) && failure.error.message().contains("still contains resources") {
            return Err(still_has_resources(name));
        }
        Err(stack.explain(failure))
    }

    async fn rename(&self, from: &StackIdentity, to: &StackIdentity) -> Result<()> {
        if from.organization != to.organization {
            return Err(Error::other("a rename cannot move a stack to another organization")
                .with_hint("transfer it in Pulumi Cloud"));
        }
        if self.exists(to).await? {
            return Err(already_exists(to));
        }
        let stack = self.stack(from);
        if let Err(failure) = stack.api.rename(to).await {
            // Perhaps only the answer got lost.
            let is_done = failure.is_transient() && self.exists(to).await == Ok(true);
            if !is_done {
                return Err(stack.explain(failure));
            }
        }
        self.environments.note_config_environment(to, self.environments.config_environment(from));
        Ok(())
    }

    async fn tags(&self, stack: &StackIdentity) -> Result<Tags> {
        Ok(self.stack(stack).details().await?.tags)
    }

    async fn change_tags(&self, stack: &StackIdentity, changes: &TagChanges) -> Result<()> {
        tags::change(&self.stack(stack), changes).await
    }

    async fn load(&self, stack: &StackIdentity) -> Result<Stored> {
        self.stack(stack).load().await
    }

    async fn holders(&self, stack: &StackIdentity) -> Result<Vec<Holder>> {
        let details = self.stack(stack).find().await?;
        Ok(details.iter().filter_map(holder_in).collect())
    }

    async fn lease(
        &self,
        stack: &StackIdentity,
        request: LeaseRequest,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let policies = self.known_policies.clone();
        let (lease, stored) = CloudLease::take(self.stack(stack), request, policies).await?;
        Ok((Arc::new(lease), stored))
    }

    async fn history(&self, name: &StackIdentity, page: Option<Page>) -> Result<Vec<Update>> {
        let stack = self.stack(name);
        let page = page.filter(|page| page.size > 0).map(|page| (page.size, page.number.max(1)));
        let answer = stack.api.history::<Update>(page).await;
        let updates = answer.map_err(|failure| stack.explain(failure))?.into_iter();
        Ok(updates.map(|it| Update { config: config::from_entries(it.config), ..it }).collect())
    }

    async fn snapshot_at(&self, stack: &StackIdentity, version: u64) -> Result<Snapshot> {
        self.stack(stack).snapshot_at(version).await
    }

    async fn recover(&self, stack: &StackIdentity) -> Result<Recovery> {
        recover::recover(self, &self.stack(stack)).await
    }

    async fn has_unsaved_run(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(self.stack(stack).rescues.exist().await)
    }

    async fn kept_runs(&self, stack: &StackIdentity) -> Result<Vec<Snapshot>> {
        Ok(self.stack(stack).rescues.kept_states().await)
    }

    fn environments(&self) -> Environments {
        Environments::Service(self.environments.clone())
    }

    async fn required_policies(&self, name: &StackIdentity) -> Result<Vec<RequiredPolicy>> {
        let stack = self.stack(name);
        let packs = stack.api.required_policies().await.map_err(|it| stack.explain(it))?;
        self.known_policies.lock().extend(packs.iter().cloned());
        Ok(packs)
    }

    fn cipher(&self, stack: &StackIdentity) -> Option<Arc<dyn Cipher>> {
        Some(Arc::new(cipher::CloudCipher(self.encryption(stack))))
    }
}
