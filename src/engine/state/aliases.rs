//! The URNs that a resource may have had before.

use crate::engine::program::Goal;
use crate::model::{Alias, AliasParent, Urn};

/// The goal's own aliases, then those it inherits. `former` gives the alias under which a declared
/// resource was found.
pub fn resolve<'a>(goal: &Goal, former: impl Fn(&Urn) -> Option<&'a Urn>) -> Vec<Urn> {
    let urn = &goal.record.urn;
    let parent = goal.record.parent.as_ref();
    let own = goal.aliases.iter().map(|alias| match alias {
        Alias::Urn(urn) => urn.clone(),
        Alias::Spec(spec) => {
            let parent = match &spec.parent {
                AliasParent::Unchanged => parent,
                AliasParent::None => None,
                AliasParent::Was(parent) => former(parent).or(Some(parent)),
            };
            let type_token = spec.type_token.as_deref().unwrap_or(urn.type_token());
            Urn::new(
                spec.stack.as_deref().unwrap_or(urn.stack()),
                spec.project.as_deref().unwrap_or(urn.project()),
                &Urn::qualify(parent, type_token),
                spec.name.as_deref().unwrap_or(urn.name()),
            )
        }
    });
    let mut aliases: Vec<Urn> = own.collect();
    if let Some(parent) = parent
        && let Some(was) = former(parent)
    {
        let names = std::iter::once(urn).chain(&aliases);
        let below_former: Vec<_> = names.map(|name| inherited(name, parent, was)).collect();
        aliases.extend(below_former);
    }
    aliases
}

/// What `child` was called when `parent` was `former`. Components name their children after
/// themselves, so a name that starts with the parent's started with the former one.
pub fn inherited(child: &Urn, parent: &Urn, former: &Urn) -> Urn {
    let child = child.with_parent(Some(former));
    match child.name().strip_prefix(parent.name()) {
        Some(rest) => child.with_name(&format!("{}{rest}", former.name())),
        None => child,
    }
}
