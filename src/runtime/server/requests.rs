//! Turns what a program sends into what the engine takes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use url::Url;

use super::callbacks::Callbacks;
use crate::model::{Context, Error, NameMap, PackageSpec, Result, StackFrame, UNKNOWN};
use crate::rpc::pulumi::alias::{self, spec::Parent};
use crate::rpc::{self, non_empty, parse_optional, pulumi};
use crate::runtime::{Invocation, ReadRegistration, Registration, ResourceKind};

pub(super) struct Translator {
    root: PathBuf,
    /// A package's reference is its index.
    packages: Mutex<Vec<PackageSpec>>,
    pub callbacks: Callbacks,
}

pub(super) fn unsupported(what: &str) -> Error {
    Error::other(format!("plumb does not support {what}"))
        .with_hint("the run has stopped because going on without it could change the wrong things")
}

impl Translator {
    pub fn new(root: &Path) -> Self {
        // Programs report their files with links resolved.
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Self { root, packages: Mutex::default(), callbacks: Callbacks::default() }
    }

    pub fn register_package(&self, request: pulumi::RegisterPackageRequest) -> Result<String> {
        if let Some(extension) = request.extension {
            return Err(unsupported("extension parameterization").during(extension.name));
        }
        let package = PackageSpec {
            plugin: request.name,
            parameterization: request.parameterization.map(Into::into),
            ..versioned(&request.version, request.download_url, request.checksums)
        };
        let mut packages = self.packages.lock();
        let index = packages.iter().position(|known| *known == package).unwrap_or_else(|| {
            packages.push(package);
            packages.len() - 1
        });
        Ok(index.to_string())
    }

    fn package(&self, reference: &str) -> Result<Option<PackageSpec>> {
        if reference.is_empty() {
            return Ok(None);
        }
        let packages = self.packages.lock();
        let found = reference.parse().ok().and_then(|index: usize| packages.get(index).cloned());
        found.map(Some).ok_or_else(|| Error::other(format!("unknown package {reference:?}")))
    }

    /// `from_node` says that the request may have its aliases the wrong way round.
    pub fn registration(
        &self,
        request: pulumi::RegisterResourceRequest,
        from_node: bool,
    ) -> Result<Registration> {
        let label = format!("{} {}", request.r#type, request.name);
        self.unlabelled_registration(request, from_node).context(label)
    }

    fn unlabelled_registration(
        &self,
        mut request: pulumi::RegisterResourceRequest,
        from_node: bool,
    ) -> Result<Registration> {
        if !request.state_migrations.is_empty() {
            return Err(unsupported("state migrations"));
        }
        if from_node && !request.alias_specs {
            for alias in &mut request.aliases {
                correct_old_node_alias(alias);
            }
        }
        let by_urn = request.alias_urns.into_iter();
        let by_urn = by_urn.map(|urn| pulumi::Alias { alias: Some(alias::Alias::Urn(urn)) });
        let has_order = request.delete_before_replace || request.delete_before_replace_defined;
        let options = pulumi::ResourceOptions {
            depends_on: request.dependencies,
            protect: request.protect,
            ignore_changes: request.ignore_changes,
            replace_on_changes: request.replace_on_changes,
            version: request.version,
            aliases: by_urn.chain(request.aliases).collect(),
            provider: request.provider,
            custom_timeouts: request.custom_timeouts,
            plugin_download_url: request.plugin_download_url,
            retain_on_delete: request.retain_on_delete,
            deleted_with: request.deleted_with,
            delete_before_replace: has_order.then_some(request.delete_before_replace),
            additional_secret_outputs: request.additional_secret_outputs,
            providers: request.providers,
            plugin_checksums: request.plugin_checksums,
            hooks: request.hooks,
            import: request.import_id,
            hide_diff: request.hide_diffs,
            replace_with: request.replace_with,
            replacement_trigger: request.replacement_trigger,
            parent: String::new(),
        };
        let mut options = options.into_model()?;
        options.env_var_mappings = request.env_var_mappings;
        let transforms = request.transforms.into_iter();
        Ok(Registration {
            type_token: request.r#type,
            name: request.name,
            kind: match (request.remote, request.custom) {
                (true, _) => ResourceKind::Remote,
                (false, true) => ResourceKind::Custom,
                (false, false) => ResourceKind::Component,
            },
            parent: parse_optional(&request.parent)?,
            inputs: rpc::decode(request.object)?,
            property_dependencies: rpc::decode_dependencies(request.property_dependencies)?,
            options,
            package: self.package(&request.package_ref)?,
            transforms: transforms
                .map(|callback| Ok(self.callbacks.function(Some(callback))? as _))
                .collect::<Result<_>>()?,
            source_position: request.source_position.and_then(|at| position(&at, &self.root)),
            apply_frame: request.stack_trace.and_then(|trace| {
                let places = trace.frames.into_iter().filter_map(|frame| frame.pc);
                let mut applies = places.filter(|at| StackFrame::is_apply(&at.uri));
                let source_position = applies.find_map(|at| position(&at, &self.root))?;
                Some(StackFrame { source_position })
            }),
        })
    }

    pub fn read(&self, request: pulumi::ReadResourceRequest) -> Result<ReadRegistration> {
        let resource = pulumi::RegisterResourceRequest {
            r#type: request.r#type,
            name: request.name,
            parent: request.parent,
            custom: true,
            object: request.properties,
            dependencies: request.dependencies,
            provider: request.provider,
            version: request.version,
            additional_secret_outputs: request.additional_secret_outputs,
            plugin_download_url: request.plugin_download_url,
            plugin_checksums: request.plugin_checksums,
            source_position: request.source_position,
            package_ref: request.package_ref,
            ..Default::default()
        };
        let from_node = false;
        let id = non_empty(request.id).filter(|id| id != UNKNOWN);
        Ok(ReadRegistration { id, resource: self.registration(resource, from_node)? })
    }

    pub fn invoke(&self, request: pulumi::ResourceInvokeRequest) -> Result<Invocation> {
        let named =
            versioned(&request.version, request.plugin_download_url, request.plugin_checksums);
        Ok(Invocation {
            args: rpc::decode(request.args).context(&request.tok)?,
            token: request.tok,
            arg_dependencies: NameMap::new(),
            depends_on: rpc::parse_all(&request.depends_on)?,
            parent: parse_optional(&request.parent)?,
            provider: parse_optional(&request.provider)?,
            package: self.package(&request.package_ref)?.unwrap_or(named),
        })
    }

    pub fn call(&self, request: pulumi::ResourceCallRequest) -> Result<Invocation> {
        let named =
            versioned(&request.version, request.plugin_download_url, request.plugin_checksums);
        Ok(Invocation {
            args: rpc::decode(request.args).context(&request.tok)?,
            token: request.tok,
            arg_dependencies: rpc::decode_dependencies(request.arg_dependencies)?,
            provider: parse_optional(&request.provider)?,
            package: self.package(&request.package_ref)?.unwrap_or(named),
            ..Invocation::default()
        })
    }
}

/// A package that the token of a request names.
pub(super) fn versioned(
    version: &str,
    download_url: String,
    checksums: BTreeMap<String, Vec<u8>>,
) -> PackageSpec {
    let version = non_empty(version.trim_start_matches('v').to_owned());
    PackageSpec {
        version,
        download_url: non_empty(download_url),
        checksums,
        ..PackageSpec::default()
    }
}

/// These SDKs said "no parent" for a parent that had not changed, and nothing for no parent.
fn correct_old_node_alias(alias: &mut pulumi::Alias) {
    let Some(alias::Alias::Spec(spec)) = &mut alias.alias else { return };
    spec.parent = match spec.parent.take() {
        Some(Parent::NoParent(_)) => None,
        Some(Parent::ParentUrn(urn)) if !urn.is_empty() => Some(Parent::ParentUrn(urn)),
        _ => Some(Parent::NoParent(true)),
    };
}

/// `project:///<path from the root>#<line>[,<column>]`
fn position(at: &pulumi::SourcePosition, root: &Path) -> Option<String> {
    let relative = Url::from_directory_path(root).ok()?.make_relative(&at.uri.parse().ok()?)?;
    let column = if at.column > 0 { format!(",{}", at.column) } else { String::new() };
    Some(format!("project:///{relative}#{}{column}", at.line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Alias, AliasParent};

    fn translator() -> Translator {
        Translator::new(Path::new("/no such/shop"))
    }

    #[test]
    fn positions_are_relative_to_the_project() {
        let at = |uri: &str, column| {
            let at = pulumi::SourcePosition { uri: uri.into(), line: 7, column };
            position(&at, Path::new("/no such/shop"))
        };
        assert_eq!(at("file:///no such/shop/a b.py", 0).unwrap(), "project:///a%20b.py#7");
        assert_eq!(at("file:///no%20such/lib/x.ts", 3).unwrap(), "project:///../lib/x.ts#7,3");
        assert_eq!(at("node:internal/main", 0), None);
    }

    #[test]
    fn only_old_node_sdks_have_their_alias_parents_turned_round() {
        let parent = |alias_specs, from_node| {
            let spec = alias::Spec { parent: Some(Parent::NoParent(true)), ..Default::default() };
            let aliases = vec![pulumi::Alias { alias: Some(alias::Alias::Spec(spec)) }];
            let request =
                pulumi::RegisterResourceRequest { aliases, alias_specs, ..Default::default() };
            match translator().registration(request, from_node).unwrap().options.aliases.remove(0) {
                Alias::Spec(spec) => spec.parent,
                Alias::Urn(urn) => panic!("{urn} is not a spec"),
            }
        };
        assert_eq!(parent(false, true), AliasParent::Unchanged);
        assert_eq!(parent(true, true), AliasParent::None);
        assert_eq!(parent(false, false), AliasParent::None);
    }

    #[test]
    fn what_plumb_lacks_is_refused_by_name() {
        let request = pulumi::RegisterResourceRequest {
            r#type: "a:b:Group".into(),
            name: "web".into(),
            state_migrations: vec![pulumi::Callback::default()],
            ..Default::default()
        };
        let error = translator().registration(request, false).err().unwrap();
        assert_eq!(error.message(), "a:b:Group web: plumb does not support state migrations");

        let extension =
            Some(pulumi::Parameterization { name: "crds".into(), ..Default::default() });
        let request = pulumi::RegisterPackageRequest { extension, ..Default::default() };
        let error = translator().register_package(request).unwrap_err();
        assert_eq!(error.message(), "crds: plumb does not support extension parameterization");
    }
}
