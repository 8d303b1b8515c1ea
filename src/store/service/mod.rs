//! Pulumi Cloud as a backend.

mod cipher;
mod config;
mod lease;
mod recover;
mod remote;
mod session;
mod tags;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use self::cipher::ServiceCipher;
use self::lease::{Announced, ServiceLease};
use self::remote::{Remote, holder_in};
use super::backend::{
    already_exists, no_version, refuse_removal_while_creating, still_has_resources,
};
use super::blob::Blobs;
use super::lease::unsettled;
use super::reference::Reference;
use super::{
    Backend, Environments, Holder, Lease, LeaseRequest, Page, Recovery, Removal, Settings,
    StackSummary, Stored, TagChanges, Tags, Update, User,
};
use crate::cloud::{Client, RequiredPolicy};
use crate::model::{Error, ErrorKind, Result, Snapshot, StackIdentity, check_name};
use crate::secrets::Cipher;

pub struct Service {
    client: Client,
    local: Arc<dyn Blobs>,
    default_organization: OnceCell<String>,
    announced: Announced,
}

impl Service {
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
        Ok(Self {
            client: Client::new(url, token, settings.retry()?),
            local,
            default_organization: OnceCell::new_with(
                chosen.or(settings.default_organization.clone()),
            ),
            announced: Announced::default(),
        })
    }

    fn remote(&self, stack: &StackIdentity) -> Remote {
        Remote { client: self.client.clone(), local: self.local.clone(), stack: stack.clone() }
    }

    async fn default_organization(&self) -> Result<&str> {
        let ask = || self.client.default_organization();
        self.default_organization.get_or_try_init(ask).await.map(String::as_str)
    }
}

#[async_trait]
impl Backend for Service {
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
        let listed = self.client.list_stacks(project).await?.into_iter().map(|it| StackSummary {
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

    async fn exists(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(self.client.stack(stack).await?.is_some())
    }

    async fn create(&self, stack: &StackIdentity, initial: Option<&Snapshot>) -> Result<()> {
        let state = match initial {
            Some(snapshot) => Some(self.remote(stack).export_of(snapshot).await?),
            None => None,
        };
        self.client.create_stack(stack, state).await.map_err(|failure| match failure.is(409) {
            true => already_exists(stack),
            false => failure.error.during(format!("cannot create {stack}")),
        })
    }

    async fn remove(&self, stack: &StackIdentity, removal: Removal) -> Result<()> {
        if !removal.force {
            let remote = self.remote(stack);
            if !remote.rescues().await.is_empty() {
                return Err(unsettled());
            }
            refuse_removal_while_creating(stack, &remote.load().await?.snapshot)?;
        }
        self.client.delete_stack(stack, removal.force).await.map_err(|failure| {
            match failure.is(400) && failure.error.message().contains("still contains resources") {
                true => still_has_resources(stack),
                false => self.remote(stack).explain(failure),
            }
        })
    }

    async fn rename(&self, from: &StackIdentity, to: &StackIdentity) -> Result<()> {
        if from.organization != to.organization {
            return Err(Error::other("a rename cannot move a stack to another organization")
                .with_hint("transfer it in Pulumi Cloud"));
        }
        if self.exists(to).await? {
            return Err(already_exists(to));
        }
        self.client.rename_stack(from, to).await.map_err(|it| self.remote(from).explain(it))?;
        self.client.note_config_environment(to, self.client.config_environment(from));
        Ok(())
    }

    async fn tags(&self, stack: &StackIdentity) -> Result<Tags> {
        Ok(self.remote(stack).details().await?.tags)
    }

    async fn change_tags(&self, stack: &StackIdentity, changes: &TagChanges) -> Result<()> {
        self.remote(stack).change_tags(changes).await
    }

    async fn load(&self, stack: &StackIdentity) -> Result<Stored> {
        self.remote(stack).load().await
    }

    async fn holders(&self, stack: &StackIdentity) -> Result<Vec<Holder>> {
        let details = self.client.stack(stack).await?;
        Ok(Vec::from_iter(details.as_ref().and_then(holder_in)))
    }

    async fn lease(
        &self,
        stack: &StackIdentity,
        request: LeaseRequest,
    ) -> Result<(Arc<dyn Lease>, Stored)> {
        let remote = self.remote(stack);
        let (lease, stored) = ServiceLease::take(remote, request, self.announced.clone()).await?;
        Ok((Arc::new(lease), stored))
    }

    async fn history(&self, stack: &StackIdentity, page: Option<Page>) -> Result<Vec<Update>> {
        let page = page.filter(|page| page.size > 0).map(|page| (page.size, page.number.max(1)));
        let updates = self.client.history::<Update>(stack, page).await;
        let updates = updates.map_err(|failure| self.remote(stack).explain(failure))?.into_iter();
        Ok(updates.map(|it| Update { config: config::from_entries(it.config), ..it }).collect())
    }

    async fn snapshot_at(&self, stack: &StackIdentity, version: u64) -> Result<Snapshot> {
        let remote = self.remote(stack);
        match self.client.export(stack, Some(version)).await {
            Err(failure) if failure.is(404) => remote.details().await.and(Err(no_version(version))),
            export => remote.decode(&export.map_err(|failure| failure.error)?),
        }
    }

    async fn recover(&self, stack: &StackIdentity) -> Result<Recovery> {
        self.recover_stack(stack).await
    }

    async fn has_unsaved_run(&self, stack: &StackIdentity) -> Result<bool> {
        Ok(!self.remote(stack).rescues().await.is_empty())
    }

    async fn kept_runs(&self, stack: &StackIdentity) -> Result<Vec<Snapshot>> {
        Ok(self.kept_on_this_machine(stack).await)
    }

    fn environments(&self) -> Environments {
        Environments::Service(self.client.clone())
    }

    async fn required_policies(&self, stack: &StackIdentity) -> Result<Vec<RequiredPolicy>> {
        let asked = self.client.required_policies(stack).await;
        let packs = asked.map_err(|failure| self.remote(stack).explain(failure))?;
        self.announced.lock().await.extend(packs.iter().cloned());
        Ok(packs)
    }

    fn cipher(&self, stack: &StackIdentity) -> Option<Arc<dyn Cipher>> {
        Some(Arc::new(ServiceCipher { client: self.client.clone(), stack: stack.clone() }))
    }
}
