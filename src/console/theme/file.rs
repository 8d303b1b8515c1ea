//! Theme files: a palette, roles, and perhaps a parent.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::{Table, Value};

use super::{DEFAULT, Theme};
use crate::input::{self, Limit};
use crate::model::{Context, Error, Result};

const VERSION: u32 = 1;

pub(super) const BUNDLED: [(&str, &str); 5] = [
    (DEFAULT, include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("colorblind", include_str!("../../../themes/colorblind.toml")),
    ("ansi", include_str!("../../../themes/ansi.toml")),
    ("mono", include_str!("../../../themes/mono.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    inherits: Option<String>,
    #[serde(default)]
    palette: BTreeMap<String, String>,
    #[serde(default)]
    roles: Table,
}

/// A role as written. Its colours are looked up last, so a child's palette recolours its parent.
#[derive(Default, Deserialize)]
struct RoleStyle {
    fg: Option<String>,
    bg: Option<String>,
    #[serde(default)]
    modifiers: Vec<String>,
}

pub(super) fn load(name: &str, user_dir: Option<&Path>) -> Result<HashMap<String, Style>> {
    let known = role_styles(parse(BUNDLED[0].1)?.roles)?;
    let mut palette = BTreeMap::new();
    let mut roles = BTreeMap::new();
    for (origin, file) in with_ancestors(name, user_dir)?.into_iter().rev() {
        palette.extend(file.palette);
        for (role, written) in role_styles(file.roles).context(&origin)? {
            check_role(&role, &known).context(&origin)?;
            roles.insert(role, written);
        }
    }
    let resolve = |(role, written): (String, RoleStyle)| {
        let style = written.resolve(&palette).context(format_args!("theme {name}, role {role}"))?;
        Ok((role, style))
    };
    roles.into_iter().map(resolve).collect()
}

/// The theme and its ancestors, each with where it came from. A name that comes up again means
/// the bundled theme, so that a user's `dark` can inherit from ours.
fn with_ancestors(name: &str, mut user_dir: Option<&Path>) -> Result<Vec<(String, File)>> {
    let mut files = Vec::new();
    let mut seen = Vec::new();
    let mut next = Some(name.to_owned());
    while let Some(name) = next {
        let repeated = seen.contains(&name);
        let mut own = None;
        if let Some(dir) = user_dir
            && !repeated
        {
            let path = dir.join(format!("{name}.toml"));
            let text = input::read_optional_text(&path, Limit::WRITTEN)?;
            own = text.map(|text| (path.display().to_string(), text));
        }
        let (origin, text) = match (own, BUNDLED.iter().find(|(bundled, _)| *bundled == name)) {
            (Some(own), _) => own,
            (None, Some((_, text))) => {
                user_dir = None;
                (format!("theme {name}"), (*text).to_owned())
            }
            (None, None) if repeated => {
                return Err(Error::other(format!("theme {name} inherits from itself")));
            }
            (None, None) => {
                return Err(Error::other(format!("there is no theme named {name:?}"))
                    .with_hint(format!("choose from {}", Theme::names(user_dir).join(", "))));
            }
        };
        let file = parse(&text).context(&origin)?;
        next = file.inherits.clone();
        seen.push(name);
        files.push((origin, file));
    }
    Ok(files)
}

fn parse(text: &str) -> Result<File> {
    let file: File = toml::from_str(text).map_err(Error::other)?;
    match file.version {
        None | Some(VERSION) => Ok(file),
        Some(other) => Err(Error::other(format!("theme format {other} is not supported"))
            .with_hint(format!("this plumb reads version {VERSION}"))),
    }
}

/// TOML reads an unquoted `op.create` as nested tables, so those are joined up again.
fn role_styles(roles: Table) -> Result<BTreeMap<String, RoleStyle>> {
    let mut role_styles = BTreeMap::new();
    let mut open: Vec<(String, Value)> = roles.into_iter().collect();
    while let Some((role, value)) = open.pop() {
        let written = match value {
            Value::String(color) => RoleStyle { fg: Some(color), ..RoleStyle::default() },
            Value::Table(table) => {
                let (own, below): (Table, Table) = table
                    .into_iter()
                    .partition(|(key, _)| matches!(key.as_str(), "fg" | "bg" | "modifiers"));
                let only_a_prefix = own.is_empty() && !below.is_empty();
                open.extend(below.into_iter().map(|(key, value)| (format!("{role}.{key}"), value)));
                if only_a_prefix {
                    continue;
                }
                own.try_into().context(format_args!("role {role}"))?
            }
            _ => {
                return Err(Error::other(format!("role {role} is neither a colour nor a style"))
                    .with_hint(r#"write "red", or { fg = "red", modifiers = ["bold"] }"#));
            }
        };
        role_styles.insert(role, written);
    }
    Ok(role_styles)
}

fn check_role(role: &str, known: &BTreeMap<String, RoleStyle>) -> Result<()> {
    let covers = |name: &String| {
        name.strip_prefix(role).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if known.keys().any(covers) {
        return Ok(());
    }
    let nearest = known.keys().min_by_key(|name| strsim::damerau_levenshtein(name, role));
    Err(Error::other(format!("there is no role named {role:?}"))
        .with_hint(format!("the nearest is {}", nearest.map_or("", String::as_str))))
}

impl RoleStyle {
    fn resolve(&self, palette: &BTreeMap<String, String>) -> Result<Style> {
        let color = |name: &String| {
            let text = palette.get(name).unwrap_or(name);
            text.parse::<Color>().map_err(|_| {
                Error::other(format!("{text:?} is not a colour")).with_hint(
                    r##"use a palette name, "#rrggbb", "0" to "255", or a name like "red""##,
                )
            })
        };
        let mut style = Style::new();
        style.fg = self.fg.as_ref().map(color).transpose()?;
        style.bg = self.bg.as_ref().map(color).transpose()?;
        for name in &self.modifiers {
            let modifier = Modifier::from_name(&name.to_uppercase()).ok_or_else(|| {
                Error::other(format!("{name:?} is not a modifier"))
                    .with_hint("use bold, dim, italic, underlined, reversed or crossed_out")
            })?;
            style = style.add_modifier(modifier);
        }
        Ok(style)
    }
}
