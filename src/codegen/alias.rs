//! The resource option that says what a resource was before, in each language.

use super::names::quoted;
use crate::model::Urn;

pub struct Former<'a> {
    /// Its whole URN.
    pub urn: &'a Urn,
    /// Set if it had another name.
    pub name: Option<&'a str>,
    /// Set if it had another parent, or `Some(None)` if it had none.
    pub parent: Option<Option<&'a Urn>>,
}

/// `runtime` is as a project file names it.
pub fn alias(runtime: &str, former: &Former) -> String {
    let quote = |text: &str| match runtime {
        "yaml" => quoted(&text.replace('$', "$$")),
        _ => quoted(text),
    };
    // `%` stands for the name, or for the parent's URN.
    let fields = |name: &str, parent: &str, no_parent: &str| {
        let name = former.name.map(|it| name.replace('%', &quote(it)));
        let parent = former.parent.map(|it| match it {
            Some(urn) => parent.replace('%', &quote(urn.as_str())),
            None => no_parent.to_owned(),
        });
        name.into_iter().chain(parent).collect::<Vec<_>>().join(", ")
    };
    match (runtime, former.name) {
        ("python", _) => format!(
            "opts=pulumi.ResourceOptions(aliases=[pulumi.Alias({})])",
            fields("name=%", "parent=%", "parent=pulumi.ROOT_STACK_RESOURCE")
        ),
        ("nodejs" | "bun", _) => format!(
            "{{ aliases: [{{ {} }}] }}",
            fields("name: %", "parent: %", "parent: pulumi.rootStackResource")
        ),
        ("go", _) => format!(
            "pulumi.Aliases([]pulumi.Alias{{{{{}}}}})",
            fields(
                "Name: pulumi.String(%)",
                "ParentURN: pulumi.URN(%)",
                "NoParent: pulumi.Bool(true)"
            )
        ),
        ("dotnet", _) => format!(
            "Aliases = {{ new Alias {{ {} }} }}",
            fields("Name = %", "ParentUrn = %", "NoParent = true")
        ),
        ("java", Some(name)) if former.parent.is_none() => {
            format!(".aliases(Alias.builder().name({}).build())", quote(name))
        }
        ("java", _) => format!(".aliases(Alias.withUrn({}))", quote(former.urn.as_str())),
        ("yaml", _) => format!(
            "options: {{ aliases: [{{ {} }}] }}",
            fields("name: %", "parent: %", "noParent: true")
        ),
        _ => format!("the alias {}", quote(former.urn.as_str())),
    }
}
