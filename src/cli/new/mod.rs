//! `plumb new`

mod built_in;
mod foreign;
mod templates;

use std::path::PathBuf;

use clap::Args;

use self::templates::Template;
use super::config::split_pair;
use super::plugin::InstallArgs;
use super::{Context, advice, output};
use crate::automation::{ConfigKey, NewStack, NewValue};
use crate::blocking;
use crate::model::{Context as _, Error, ErrorKind, Result};

#[derive(Args)]
pub(super) struct NewArgs {
    /// yaml, python, typescript or go; or the folder or the git URL of a template
    template: Option<String>,
    /// The project's name [default: its folder's]
    #[arg(short, long)]
    name: Option<String>,
    /// [default: the template's]
    #[arg(short, long)]
    description: Option<String>,
    /// Where to put the project [default: here]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Write into a folder that is not empty, over files of the same names
    #[arg(short, long)]
    force: bool,
    /// Only write the files: create no stack, and install nothing
    #[arg(short, long)]
    generate_only: bool,
    /// `passphrase`, or a key such as awskms://alias/pulumi
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
    /// Config for the new stack
    #[arg(short, long, value_name = "KEY=VALUE", conflicts_with = "generate_only")]
    config: Vec<String>,
    /// The keys of --config are paths into maps and lists
    #[arg(long, requires = "config")]
    config_path: bool,
    /// List the templates
    #[arg(short, long)]
    list_templates: bool,
    /// Nothing is asked but a passphrase, and only a URL is fetched.
    #[arg(short, long, short_aliases = ['o', 't'], hide = true, aliases = ["offline", "template-mode"])]
    yes: bool,
}

impl NewArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.list_templates {
            return list_templates();
        }
        let Some(template) = &self.template else {
            list_templates()?;
            let unnamed = Error::new(ErrorKind::Usage, "no template is named");
            return Err(unnamed.with_hint("try `plumb new yaml`"));
        };
        context.check_writable()?;
        let key = if self.config_path { ConfigKey::Path } else { ConfigKey::Name };
        let mut config = Vec::new();
        for pair in &self.config {
            let (name, text) = split_pair(pair)?;
            config.push((key(name.into()), NewValue::Text(text.into())));
        }
        let directory = std::path::absolute(self.dir.as_deref().unwrap_or(".".as_ref()))
            .context("cannot find the folder")?;
        let folder_name = directory.file_name().unwrap_or_default().to_string_lossy();
        let name = self.name.unwrap_or_else(|| folder_name.replace(' ', "-"));
        let template = Template::find(template).await?;
        let (defaults, needed) = template.config();
        let is_given = |key: &String| self.config.iter().any(|pair| is_same_key(pair, key, &name));
        let defaults = defaults.into_iter().filter(|(key, _)| !is_given(key));
        config.splice(0..0, defaults.map(|(key, value)| (ConfigKey::Name(key), value)));
        let needed: Vec<_> = needed.into_iter().filter(|key| !is_given(key)).collect();
        for (key, value) in &mut config {
            if let (ConfigKey::Name(key), NewValue::Text(text)) = (&*key, &*value)
                && template.is_secret(key)
            {
                *value = NewValue::Secret(text.clone());
            }
        }
        blocking::run({
            let (directory, name) = (directory.clone(), name.clone());
            move || template.write(&directory, &name, self.description.as_deref(), self.force)
        })
        .await?;
        output::note(format_args!("Created project '{name}' in {}", directory.display()));
        if self.generate_only {
            return Ok(());
        }

        std::env::set_current_dir(&directory).with_context(|| directory.display())?;
        if self.dir.is_some() {
            advice::name_folder(&directory);
        }
        let stack = context.args.stack.as_deref().unwrap_or("dev");
        let mut init = format!("plumb stack init {}", output::shell_word(stack));
        if let Some(provider) = &self.secrets_provider {
            init += &format!(" --secrets-provider {}", output::shell_word(provider));
        }
        let then = if config.is_empty() { "" } else { ", and then set its config" };
        let unfinished = || format!("the files are written; finish with `{init}`{then}");
        let workspace = context.workspace().await.with_context(unfinished)?;
        let options = NewStack { secrets_provider: self.secrets_provider };
        output::warn_if_applied(workspace.create_stack(stack, options).await)
            .with_context(unfinished)?;
        let created = workspace.stack(Some(stack)).await?;
        created.select()?;
        output::note(format_args!("Created stack '{stack}' in {}", workspace.backend_url()));
        if !config.is_empty() {
            created.set_config(config).await?;
        }
        if !needed.is_empty() {
            output::warn(format_args!("the template has no value for {}", needed.join(", ")));
        }
        let installed = InstallArgs::default().run().await;
        installed.context("the project is made; finish with `plumb install`")?;
        output::note("Run `plumb` in the project's folder to review and deploy it.");
        Ok(())
    }
}

/// A key without a namespace is in the project's.
fn is_same_key(pair: &str, key: &str, project: &str) -> bool {
    let own = format!("{project}:");
    let given = pair.split('=').next().unwrap_or(pair);
    given.strip_prefix(&own).unwrap_or(given) == key.strip_prefix(&own).unwrap_or(key)
}

fn list_templates() -> Result<()> {
    let rows = built_in::ALL.map(|it| [it.name.to_owned(), it.summary.to_owned()]);
    output::table(["TEMPLATE", "WHAT IT IS"], &rows)
}
