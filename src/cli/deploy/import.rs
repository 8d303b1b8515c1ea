//! `import`: adopts cloud objects that exist already.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;

use super::args::{ConsentArgs, RunArgs};
use super::flow::Done;
use super::import_file;
use crate::automation::{ImportSpec, Language};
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
    parent: Option<(Option<String>, Urn)>,
    /// Its provider's URN
    #[arg(long, value_name = "[NAME=]URN", value_parser = named_urn)]
    provider: Option<(Option<String>, Urn)>,
    /// Keep only these inputs
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    properties: Vec<String>,
    /// Protect what is imported, so that an update without it in the program cannot delete it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    protect: bool,
    /// Print declarations of what was imported, in the project's language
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

/// In front of the URN may stand what the program calls the resource.
fn named_urn(text: &str) -> Result<(Option<String>, Urn)> {
    match text.split_once('=').filter(|_| !text.starts_with("urn:")) {
        Some((variable, urn)) => Ok((Some(variable.to_owned()), urn.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

impl ImportArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let out = self.out.filter(|_| self.generate_code);
        let runtime = stack.project().ok().and_then(|project| project.runtime.as_ref());
        let language = runtime.map_or(Ok(Language::Yaml), |runtime| runtime.name.parse());
        if let (Some(_), Some(runtime), Err(_)) = (&out, runtime, &language) {
            let message = format!("plumb writes no declarations in {}", runtime.name);
            return Err(Error::new(ErrorKind::Usage, message)
                .with_hint("leave out --out to see them as YAML, or pass --generate-code=false"));
        }
        if let Some(path) = &out {
            check_output(path).map_err(|error| error.during("nothing was imported"))?;
        }
        self.consent.check(context)?;
        let mut request = self.run.request(Operation::Import);
        let named = [&self.parent, &self.provider].into_iter().flatten().cloned();
        let mut variables: BTreeMap<_, _> =
            named.filter_map(|(name, urn)| Some((urn, name?))).collect();
        request.imports = match &self.file {
            Some(path) => import_file::read(path, &stack.urn_identity(), &mut variables)?,
            None if self.from.is_some() => {
                let path = PathBuf::from(self.type_token.unwrap_or_default());
                stack.imports_from_terraform(&path, progress::show_warnings()).await?
            }
            None => vec![ImportSpec {
                type_token: self.type_token.unwrap_or_default(),
                name: self.name.unwrap_or_default(),
                id: self.id.unwrap_or_default(),
                parent: self.parent.map(|(_, urn)| urn),
                provider: self.provider.map(|(_, urn)| urn),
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
        if out.is_none() && !(self.generate_code && is_text) {
            return Ok(());
        }
        let language = language.unwrap_or(Language::Yaml);
        let (code, failure) = match stack.declarations(&outcome, language, variables.clone()).await
        {
            Ok(code) => (code, None),
            // YAML needs no schema, and still says what the inputs are.
            Err(error) => {
                (stack.declarations(&outcome, Language::Yaml, variables).await?, Some(error))
            }
        };
        let shown = format!(
            "Declare this in the program, or the next update will want to delete it:\n\n{code}"
        );
        let written = match (failure, &out) {
            (Some(error), Some(_)) => Err(error),
            (None, Some(path)) => write_output(path, code.as_bytes(), SHARED),
            (failure, None) => {
                let language = language.as_str();
                failure.inspect(|error| {
                    output::warn(format_args!("cannot write {language}: {error}"))
                });
                output::line(&shown)
            }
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
