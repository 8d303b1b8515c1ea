//! The project file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value as Json};

use super::config::Declaration;
use super::files::{self, cleaned};
use super::{PackageSource, Plugins, check_pulumi_version};
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};
use crate::yaml::{Document, Fault, Kind, Node};

pub const PLUGIN_MANIFEST: &str = "PulumiPlugin.yaml";
const FILE_NAMES: [&str; 3] = ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"];
const PROGRAM: [&str; 2] = ["resources", "variables"];

#[derive(Clone, Debug)]
pub struct Project {
    pub name: String,
    /// Of the project file, absolute.
    pub path: PathBuf,
    pub runtime: Option<Runtime>,
    /// A folder or a file, relative to [`Self::root`].
    pub main: Option<String>,
    pub description: Option<String>,
    pub backend_url: Option<String>,
    /// `options.refresh: always`
    pub always_refresh: bool,
    pub packages: BTreeMap<String, PackageSource>,
    pub plugins: Plugins,
    /// The file, perhaps without a large YAML program: most commands have no use for that.
    document: Document,
    is_whole: bool,
    /// The file with that program, from when it is first asked for until a run takes it.
    parsed: Arc<Mutex<Option<Document>>>,
    pub(super) declarations: Vec<Declaration>,
    stack_config_dir: Option<String>,
    required_pulumi_version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runtime {
    pub name: String,
    pub options: Map<String, Json>,
}

impl Runtime {
    /// Reads the value of a `runtime` key.
    pub fn from_node(node: &Node) -> Result<Self, Fault> {
        if let Kind::Scalar(_) = node.kind {
            return Ok(Self { name: node.text()?.to_owned(), options: Map::new() });
        }
        node.allow_only(&["name", "options"])?;
        let name = node.text_at("name")?.ok_or_else(|| node.fault("the runtime has no `name`"))?;
        let options = node.entries_at("options")?;
        let options = options.iter().map(|it| (it.key.clone(), it.value.to_json())).collect();
        Ok(Self { name, options })
    }
}

impl Project {
    /// The project that `dir` is in. Having none is no error, but a broken one is.
    pub fn find_optional(dir: &Path) -> Result<Option<Self>> {
        absolute(dir)?.ancestors().find_map(Self::file_in).map(|path| Self::load(&path)).transpose()
    }

    /// The project file in this very folder.
    pub fn file_in(dir: &Path) -> Option<PathBuf> {
        FILE_NAMES.iter().map(|name| dir.join(name)).find(|path| path.is_file())
    }

    /// For a command that needs a project, where [`Self::find_optional`] found none.
    pub fn missing(dir: &Path) -> Error {
        Error::other(format!("there is no Pulumi.yaml in {} or above it", dir.display()))
            .with_hint("go to a project's folder, or name it with --cwd")
    }

    /// The file may be a plugin's manifest, which names a runtime and packages in the same way.
    pub fn load(path: &Path) -> Result<Self> {
        let path = absolute(path)?;
        let text = input::read_text(&path, Limit::WRITTEN)?;
        Self::outline(&path.display().to_string(), &text, path.clone())
    }

    fn outline(name: &str, text: &str, path: PathBuf) -> Result<Self> {
        let (outline, is_whole) = Document::outline(name, text, &PROGRAM)?;
        Ok(Self { is_whole, ..Self::from_document(outline, path)? })
    }

    /// Stands for a project in a folder that has none. `runtime` may be empty.
    pub fn implied(folder: &Path, runtime: &str) -> Result<Self> {
        let text = serde_json::json!({"name": "plumb", "runtime": runtime}).to_string();
        let document = Document::parse(FILE_NAMES[0], &text)?;
        Self::from_document(document, absolute(folder)?.join(FILE_NAMES[0]))
    }

    /// The project or the plugin that `dir` is in, whichever is nearer.
    pub fn find_with_plugins(dir: &Path) -> Result<Option<Self>> {
        let plugin_in = |dir: &Path| Some(dir.join(PLUGIN_MANIFEST)).filter(|path| path.is_file());
        let found = absolute(dir)?.ancestors().find_map(|at| Self::file_in(at).or(plugin_in(at)));
        found.map(|path| Self::load(&path)).transpose()
    }

    /// The project as its file is now. A large YAML program is parsed again only if it has changed.
    pub fn reread(self: &Arc<Self>) -> Result<Arc<Self>> {
        let text = input::read_text(&self.path, Limit::WRITTEN)?;
        if *text == *self.document.text {
            return Ok(self.clone());
        }
        Self::outline(&self.document.name, &text, self.path.clone()).map(Arc::new)
    }

    fn from_document(document: Document, path: PathBuf) -> Result<Self> {
        Self::interpret(&document, path).map_err(|fault| document.locate(fault))
    }

    fn interpret(document: &Document, path: PathBuf) -> Result<Self, Fault> {
        let root = &document.root;
        let is_plugin = path.ends_with(PLUGIN_MANIFEST);
        let name = if is_plugin { "plugin".to_owned() } else { project_name(root)? };
        let (old_config_dir, declared) = match root.get("config") {
            Some(node) if node.as_scalar().is_some() => (Some(node), &[][..]),
            _ => (None, root.entries_at("config")?),
        };
        if let Some(old) = old_config_dir
            && root.get("stackConfigDir").is_some()
        {
            let fault = old.fault("both `config` and `stackConfigDir` name a folder");
            return Err(fault.with_hint("keep only `stackConfigDir`"));
        }
        let folder_key = if old_config_dir.is_some() { "config" } else { "stackConfigDir" };
        let declarations = declared.iter().map(|entry| Declaration::from_entry(entry, &name));
        Ok(Self {
            runtime: runtime_of(root)?,
            main: root.text_at("main")?,
            description: root.text_at("description")?,
            backend_url: only_setting(root, "backend", "url")?
                .map(|url| url.text().map(str::to_owned))
                .transpose()?
                .filter(|url| !url.is_empty()),
            always_refresh: match only_setting(root, "options", "refresh")? {
                Some(value) if value.text()? != "always" => {
                    return Err(value.fault("`refresh` can only be `always`"));
                }
                value => value.is_some(),
            },
            packages: PackageSource::all_in(root)?,
            plugins: Plugins::from_project(root, path.parent().unwrap_or(&path))?,
            declarations: declarations.collect::<Result<_, _>>()?,
            stack_config_dir: root.text_at(folder_key)?,
            required_pulumi_version: root.text_at("requiredPulumiVersion")?,
            document: document.clone(),
            is_whole: true,
            parsed: Arc::default(),
            name,
            path,
        })
    }

    /// The whole file, which holds the program too if the runtime is YAML.
    pub fn document(&self) -> Result<Document> {
        let whole = self.take_document()?;
        *self.parsed.lock() = Some(whole.clone());
        Ok(whole)
    }

    /// The same for its last reader, since a large program takes many times its size once parsed.
    pub(crate) fn take_document(&self) -> Result<Document> {
        if self.is_whole {
            return Ok(self.document.clone());
        }
        let parsed = self.parsed.lock().take();
        parsed.map_or_else(|| Document::parse(&self.document.name, &self.document.text), Ok)
    }

    /// The folder of the project file.
    pub fn root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The folder that the program runs in, and its entry point there: `.` or a file's name.
    pub fn program(&self) -> Result<(PathBuf, String)> {
        let main = cleaned(&self.root().join(self.main.as_deref().unwrap_or(".")));
        let found = main
            .metadata()
            .with_context(|| format!("{}: `main` names {}", self.document.name, main.display()))?;
        Ok(match (main.parent(), main.file_name()) {
            (Some(folder), Some(file)) if !found.is_dir() => {
                (folder.to_owned(), file.to_string_lossy().into_owned())
            }
            _ => (main, ".".to_owned()),
        })
    }

    /// Where the program runs. A `main` that does not exist is reported when the program starts,
    /// and a destroy needs none.
    pub fn program_directory(&self) -> PathBuf {
        self.program().map_or(self.root().into(), |(folder, _)| folder)
    }

    /// `stack` is the stack's own name, without organization or project.
    pub fn stack_file_path(&self, stack: &str) -> PathBuf {
        let extension = self.path.extension().unwrap_or_default().to_string_lossy();
        let folder = self.root().join(self.stack_config_dir.as_deref().unwrap_or("."));
        cleaned(&folder.join(format!("Pulumi.{}.{extension}", stack.replace('/', "-"))))
    }

    /// Fails if `requiredPulumiVersion` rules out the release that plumb follows.
    pub fn check_required_version(&self) -> Result<()> {
        let Some(range) = &self.required_pulumi_version else { return Ok(()) };
        check_pulumi_version(range).context(&self.document.name)
    }

    /// Writes an entry under `packages` into the project file, and gives the project as it is then.
    pub fn record_package(&self, name: &str, source: &PackageSource) -> Result<Self> {
        let _lock = files::lock_folder_of(&self.path);
        let current = Self::load(&self.path)?.document()?;
        let mut data = current.root.to_json();
        data["packages"][name] = source.to_json();
        let document = files::revise(&current, &self.path, &data)?;
        let revised = Self::from_document(document, self.path.clone())?;
        files::write_atomically(&self.path, revised.document.text.as_bytes(), files::SHARED)?;
        Ok(revised)
    }
}

fn project_name(root: &Node) -> Result<String, Fault> {
    let entries = root.entries()?;
    let Some(node) = root.get("name") else {
        let fault = root.fault("the project has no `name`");
        return Err(match entries.iter().find(|it| it.key != "name" && it.resembles("name")) {
            Some(entry) => fault.with_hint(format!("is {:?} meant to be `name`?", entry.key)),
            None => fault.with_hint("add a line such as `name: my-project`"),
        });
    };
    let name = node.text()?;
    // As in Pulumi, it is the backend that restricts a name, once a stack is asked for.
    if name.is_empty() || name.contains(char::is_control) {
        return Err(node.fault("the project's `name` must be one line of text"));
    }
    Ok(name.to_owned())
}

/// A runtime without a name is as good as none: only running the program needs one.
fn runtime_of(root: &Node) -> Result<Option<Runtime>, Fault> {
    match root.get("runtime") {
        Some(node) if matches!(node.kind, Kind::Map(_)) && node.get("name").is_none() => {
            node.allow_only(&["name", "options"]).map(|()| None)
        }
        node => node.map(Runtime::from_node).transpose(),
    }
}

/// The value in a section that has just one key.
fn only_setting<'n>(root: &'n Node, section: &str, key: &str) -> Result<Option<&'n Node>, Fault> {
    let Some(section) = root.get(section) else { return Ok(None) };
    section.allow_only(&[key])?;
    Ok(section.get(key))
}

/// Names the working folder as the shell does, symbolic links and all. Pulumi does the same, and
/// files the selected stack under a hash of this path.
fn absolute(path: &Path) -> Result<PathBuf> {
    let path =
        std::path::absolute(path).with_context(|| format!("cannot find {}", path.display()))?;
    let as_named = std::env::var_os("PWD").map(PathBuf::from).and_then(|named| {
        let working = std::env::current_dir().ok()?;
        let below = path.strip_prefix(&working).ok()?;
        let is_plain = named.is_absolute()
            && named.canonicalize().ok()? == working
            && !below.starts_with("..");
        if is_plain { Some(named.join(below)) } else { None }
    });
    Ok(cleaned(&as_named.unwrap_or(path)))
}

#[cfg(test)]
impl Project {
    /// A project at `/shop/Pulumi.yaml`.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::from_document(Document::parse("Pulumi.yaml", text)?, "/shop/Pulumi.yaml".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_section_is_read() {
        let project = Project::from_text(
            "name: shop\nruntime: {name: python, options: {virtualenv: venv}}\nconfig: ../conf\n\
             backend: {url: 's3://state'}\noptions: {refresh: always}\nours: kept\n\
             packages: {a: b@1.10}\nplugins: {providers: [{name: yard, path: ./bin}]}",
        )
        .unwrap();
        assert_eq!(project.runtime.as_ref().unwrap().options["virtualenv"], "venv");
        assert_eq!(project.stack_file_path("dev"), Path::new("/conf/Pulumi.dev.yaml"));
        assert_eq!(project.backend_url.as_deref(), Some("s3://state"));
        assert!(project.always_refresh);
        assert_eq!(project.packages["a"].version.as_deref(), Some("1.10"));
        assert_eq!(project.plugins.providers[0].path, Path::new("/shop/bin"));
    }

    #[test]
    fn mistakes_are_named_with_their_place() {
        for (text, message, hint) in [
            ("", "1:1: the project has no `name`", "add a line such as `name: my-project`"),
            ("Name: a", "1:1: the project has no `name`", r#"is "Name" meant to be `name`?"#),
            ("name: a\nbackend:\n  uri: x", r#"3:3: unknown key "uri""#, "did you mean `url`?"),
            ("name: a\noptions: {refresh: true}", "2:20: `refresh` can only be `always`", ""),
            ("- name: a", "1:1: expected a map, found a list", ""),
        ] {
            let error = Project::from_text(text).unwrap_err();
            assert_eq!(error.message(), format!("Pulumi.yaml:{message}"));
            assert_eq!(error.hint().unwrap_or_default(), hint);
        }
        assert!(Project::from_text("name: ''").is_err());
    }

    #[test]
    fn what_pulumi_opens_is_opened() {
        assert_eq!(Project::from_text("name: my shop/é").unwrap().name, "my shop/é");
        assert_eq!(Project::from_text("name: a\nruntime: {options: {}}").unwrap().runtime, None);
        let project = Project::from_text("name: a\nplugins: {providers: [{name: b, path: ''}]}");
        assert_eq!(project.unwrap().plugins.providers[0].path, Path::new("/shop"));
    }

    #[test]
    fn a_large_program_is_not_kept_until_it_is_asked_for_and_then_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("Pulumi.yaml");
        let resources = String::from_iter((0..50_000).map(|n| format!("  r{n}: {{type: a}}\n")));
        let text = format!("resources:\n  first: &about shop\n{resources}name: *about\n");
        std::fs::write(&file, text).unwrap();
        let project = Project::load(&file).unwrap();
        let count = |document: &Document| document.root.entries_at("resources").unwrap().len();
        assert_eq!((project.name.as_str(), count(&project.document)), ("shop", 0));
        assert_eq!(count(&project.document().unwrap()), 50_001);
        for _ in 0..2 {
            assert_eq!(count(&project.take_document().unwrap()), 50_001);
            assert!(project.parsed.lock().is_none());
        }
    }

    #[test]
    fn the_search_climbs_and_a_recorded_package_leaves_the_rest_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("Pulumi.yml");
        std::fs::write(&file, "name: shop # ours\n").unwrap();
        let project = Project::find_optional(&folder.path().join("deep/er")).unwrap().unwrap();
        let source = PackageSource {
            source: "terraform-provider".into(),
            parameters: vec!["hashicorp/time".into(), "1.10".into()],
            ..PackageSource::default()
        };
        assert_eq!(project.record_package("time", &source).unwrap().packages["time"], source);
        assert_eq!(
            std::fs::read_to_string(file).unwrap(),
            "name: shop # ours\npackages:\n  time:\n    source: terraform-provider\n    \
             parameters:\n      - hashicorp/time\n      - \"1.10\"\n"
        );
    }
}
