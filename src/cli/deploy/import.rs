//! `import`: adopts cloud objects that exist already.

use std::path::PathBuf;

use clap::Args;

use super::args::{ConsentArgs, RunArgs};
use super::declarations::declarations;
use super::flow::Done;
use super::import_file;
use crate::automation::ImportSpec;
use crate::cli::context::Context;
use crate::cli::report::{Format, ViewArgs};
use crate::cli::{output, progress};
use crate::model::{Error, ErrorKind, Operation, Result, Urn};
use crate::project::{SHARED, check_output, write_output};

#[derive(Args)]
// Here `-f` is `--file`.
#[command(mut_arg("skip_preview", |arg| arg.short(None)))]
pub(in crate::cli) struct ImportArgs {
    /// Such as aws:s3/bucket:Bucket
    #[arg(value_name = "TYPE", required_unless_present_any = ["file", "from"])]
    type_token: Option<String>,
    /// The name that the program will give it
    #[arg(required_unless_present_any = ["file", "from"])]
    name: Option<String>,
    /// Its ID in the cloud
    #[arg(required_unless_present_any = ["file", "from"])]
    id: Option<String>,
    /// A JSON file that lists the resources, in Pulumi's format
    #[arg(short, long, conflicts_with_all = ["type_token", "parent", "provider", "properties"])]
    file: Option<PathBuf>,
    /// Adopt what a Terraform state manages. Its file takes the place of TYPE
    #[arg(long, value_name = "terraform", value_parser = ["terraform"], requires = "type_token")]
    #[arg(conflicts_with_all = ["file", "name", "parent", "provider", "properties"])]
    from: Option<String>,
    /// Its parent's URN
    #[arg(long, value_name = "[NAME=]URN", value_parser = named_urn)]
    parent: Option<Urn>,
    /// Its provider's URN
    #[arg(long, value_name = "[NAME=]URN", value_parser = named_urn)]
    provider: Option<Urn>,
    /// Keep only these inputs
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    properties: Vec<String>,
    /// Protect what is imported, so that an update without it in the program cannot delete it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    protect: bool,
    /// Print declarations of what was imported, in Pulumi YAML
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    generate_code: bool,
    /// Write the declarations to this file
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    view: ViewArgs,
}

/// Pulumi takes a variable name for its generated code in front of the URN.
fn named_urn(text: &str) -> Result<Urn> {
    let named = text.split_once('=').filter(|_| !text.starts_with("urn:"));
    named.map_or(text, |(_, urn)| urn).parse()
}

impl ImportArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let out = self.out.filter(|_| self.generate_code);
        let runtime = stack.project().ok().and_then(|project| project.runtime.as_ref());
        if out.is_some() && runtime.is_none_or(|runtime| runtime.name != "yaml") {
            let message = "plumb writes declarations for --out only in Pulumi YAML";
            return Err(Error::new(ErrorKind::Usage, message)
                .with_hint("leave out --out to see them as YAML, or pass --generate-code=false"));
        }
        if let Some(path) = &out {
            check_output(path).map_err(|error| error.during("nothing was imported"))?;
        }
        self.consent.check(context)?;
        let mut request = self.run.request(Operation::Import);
        request.imports = match &self.file {
            Some(path) => import_file::read(path, &stack.urn_identity())?,
            None if self.from.is_some() => {
                let path = PathBuf::from(self.type_token.unwrap_or_default());
                stack.imports_from_terraform(&path, progress::show_warnings()).await?
            }
            None => vec![ImportSpec {
                type_token: self.type_token.unwrap_or_default(),
                name: self.name.unwrap_or_default(),
                id: self.id.unwrap_or_default(),
                parent: self.parent,
                provider: self.provider,
                properties: self.properties,
                ..ImportSpec::default()
            }],
        };
        request.imports.iter_mut().for_each(|spec| spec.protect = self.protect);

        let view = self.view.view(context);
        let is_text = view.format == Format::Text;
        let Done::Plain(_, outcome) = self.consent.flow(request, view)?.run(context).await? else {
            return Ok(());
        };
        let code = declarations(&outcome.plan);
        let shown = format!(
            "Declare this in the program, or the next update will want to delete it:\n\n{code}"
        );
        let written = match &out {
            Some(path) => write_output(path, code.as_bytes(), SHARED),
            None if self.generate_code && is_text => output::line(&shown),
            None => Ok(()),
        };
        match written {
            Err(error) if !outcome.summary.preview => {
                // The import cannot be run again for its code.
                output::note(shown);
                Err(error
                    .during("the import was applied, but its code is not saved")
                    .with_hint("copy the code from above; do not import again"))
            }
            written => written,
        }
    }
}
